"""A comparison of the feature importances that EAP and other explainers give for one model."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import mne
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import spearmanr
from sklearn.base import BaseEstimator, is_classifier
from sklearn.inspection import permutation_importance
from sklearn.metrics import roc_auc_score
from sklearn.utils.validation import check_is_fitted, check_X_y

from .core.design import Design
from .core.normalization import divide, moments, rescale
from .estimators.kernel_model import Seed
from .estimators.patterns import Request, explain_model, warn_unless_converged
from .io.hdf5 import SaveMixin, stored
from .io.labels import check_labels, count_classes, read_classes
from .io.text import html_table, join
from .results.methods import PAPER
from .viz.topomaps import plot_importances

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_STEP = 1e-3  # the step of the central differences, in standard deviations


class ExplainerInput(NamedTuple):
    """The input of every explainer. Explainers return maps over the standardised features."""

    model: BaseEstimator
    trials: np.ndarray
    y: np.ndarray
    design: Design
    mean: np.ndarray
    deviations: np.ndarray
    explained: np.ndarray  # indices of the trials that LIME and SHAP explain
    background: np.ndarray  # indices of the trials that SHAP uses to fill in missing features
    seed: int

    @property
    def standardised(self) -> np.ndarray:
        """The z-scored trials. SHAP would treat values as small as those in tesla as all equal."""
        return divide(self.trials - self.mean, self.deviations)

    def decide(self, standardised: np.ndarray) -> np.ndarray:
        """Return the model's decision values for standardised trials."""
        return self.model.decision_function(self.mean + standardised * self.deviations)


def _eap(given: ExplainerInput, method: str) -> np.ndarray:
    request = Request(seeds=[given.seed] if method == "paper" else None)
    found = explain_model(given.model, given.trials, given.design, request)
    warn_unless_converged(np.ones(1, bool), found, method)
    return divide(found.carrying()[0, 0], given.deviations)


def _haufe(given: ExplainerInput) -> np.ndarray:
    points = given.standardised
    return given.decide(points) @ points


def _gradient(given: ExplainerInput) -> np.ndarray:
    points = given.standardised
    steps = _STEP * np.eye(points.shape[1])
    return np.array(
        [
            np.linalg.norm(given.decide(points + step) - given.decide(points - step))
            for step in steps
        ]
    )


def _permutation(given: ExplainerInput) -> np.ndarray:
    found = permutation_importance(
        given.model, given.trials, given.y, scoring="accuracy", random_state=given.seed
    )
    return found.importances_mean


def _lime(given: ExplainerInput) -> np.ndarray:
    points, n_features = given.standardised, given.trials.shape[1]
    # LIME's defaults (quartile bins, sampled around the mean) recover simulated effects less well.
    explainer = import_optional("lime").LimeTabularExplainer(
        points,
        mode="regression",
        discretize_continuous=False,
        sample_around_instance=True,
        random_state=given.seed,
    )
    sizes = np.zeros(n_features)
    for point in points[given.explained]:
        found = explainer.explain_instance(point, given.decide, num_features=n_features)
        for feature, weight in found.as_map()[1]:
            sizes[feature] += abs(weight)
    return sizes


def _shap(given: ExplainerInput) -> np.ndarray:
    points = given.standardised
    with _global_seed(given.seed):
        explainer = import_optional("shap").KernelExplainer(given.decide, points[given.background])
        values = explainer.shap_values(points[given.explained], silent=True)
    return np.abs(values).mean(axis=0)


@contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    """Seed NumPy's global generator, the only one that SHAP draws from, and then restore it."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002


def import_optional(method: str) -> Any:
    """Import the optional package that the explainer ``"lime"`` or ``"shap"`` needs."""
    try:
        return import_module(LOCAL[method])
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"The method {method!r} needs a package that is missing: pip install {method}."
        ) from error


LOCAL = {"lime": "lime.lime_tabular", "shap": "shap"}
METHODS: dict[str, Callable[[ExplainerInput], np.ndarray]] = {
    "eap": partial(_eap, method="robust"),
    "algorithm1": partial(_eap, method="paper"),
    "haufe": _haufe,
    "gradient": _gradient,
    "permutation": _permutation,
    "lime": _lime,
    "shap": _shap,
}


@stored("ExplainerComparison")
@dataclass(frozen=True, repr=False, eq=False)
class ExplainerComparison(SaveMixin):
    """The result of :func:`compare_explainers`. Each attribute is a dict keyed by method.

    Attributes
    ----------
    importances : dict of ndarray, each of shape (n_features,)
        The absolute value of each method's explanation, rescaled to run from 0 to 1.
    seconds : dict of float
        The run time of each method, in seconds. The first call of ``"eap"`` in a process includes
        the time to load compiled code.
    n_explained : dict of int
        The number of trials that each method explained in that time.
    """

    importances: dict[str, np.ndarray]
    seconds: dict[str, float]
    n_explained: dict[str, int]

    def __repr__(self) -> str:
        return f"<ExplainerComparison | {', '.join(self.importances)}>"

    def _repr_html_(self) -> str:
        rows = {
            method: f"{self.n_explained[method]} trials in {seconds:.2g} s"
            for method, seconds in self.seconds.items()
        }
        return html_table("ExplainerComparison", rows)

    def describe_methods(self) -> str:
        """Return a paragraph that describes the comparison, for the methods section of a paper."""
        words = {
            "eap": f"the activation pattern in kernel space ({PAPER}) as implemented in mne-eap",
            "algorithm1": f"the pre-image of Algorithm 1 ({PAPER})",
            "haufe": "each feature's covariance with the decision values (Haufe's pattern)",
            "gradient": "the RMS gradient of the decision function",
            "permutation": "the loss of accuracy when a feature was shuffled",
            "lime": "the mean absolute LIME weight over {} trials",
            "shap": "the mean absolute kernel SHAP value over {} trials",
        }
        methods = join([words[name].format(self.n_explained[name]) for name in self.importances])
        return (
            "The importance of each standardised feature for one fitted classifier was estimated "
            f"using {methods}. The absolute values from each method were rescaled to range from 0 "
            "to 1."
        )

    def to_data_frame(self) -> pd.DataFrame:
        """Return the importances, with a row for each feature and a column for each method."""
        return pd.DataFrame(self.importances).rename_axis("feature")

    def plot(
        self,
        info: mne.Info,
        *,
        truth: ArrayLike | None = None,
        ch_type: str | None = None,
        axes: Sequence[Axes] | None = None,
        show: bool = True,
    ) -> Figure:
        """Plot each method's importances as a topomap, side by side.

        If ``truth`` is given, it is the true topography, of shape (n_features,), and is drawn
        first. The other parameters and the returned figure are as for :func:`plot_importances`.
        """
        maps = ({} if truth is None else {"Truth": truth}) | self.importances
        return plot_importances(maps, info, ch_type=ch_type, axes=axes, show=show)

    def score(
        self, weights: ArrayLike, relevant: ArrayLike | None = None
    ) -> dict[str, dict[str, float]]:
        """Return :func:`score_importance` for each method, given the true ``weights``."""
        return {
            method: score_importance(importance, weights, relevant)
            for method, importance in self.importances.items()
        }


def compare_explainers(
    model: BaseEstimator,
    X: ArrayLike,
    y: ArrayLike,
    methods: str | Sequence[str] = ("eap", "algorithm1", "haufe", "gradient", "permutation"),
    *,
    n_explained: int = 100,
    n_background: int = 50,
    rng: Seed = None,
) -> ExplainerComparison:
    """Compute feature importances, from 0 to 1, for one fitted classifier with several methods.

    Every method works on standardised features, so channel types can be mixed.

    Parameters
    ----------
    model : estimator
        A :class:`KernelModel`, or an estimator that ``KernelModel`` accepts, fitted to two classes.
        It is not modified. The methods other than EAP call it many times, and a ``KernelModel``
        predicts faster than the plain estimator.
    X : array, shape (n_trials, n_features)
        The trials that the model was fitted on.
    y : array, shape (n_trials,)
        The class label of each trial.
    methods : list of str | "all"
        The methods to compare.
        ``"eap"`` is the default pattern, as in ``importances_`` of :class:`KernelModel`.
        ``"algorithm1"`` is the pre-image of Zhang et al. (2024), as with ``method="paper"``.
        ``"haufe"`` is the covariance of each feature with the decision values.
        ``"gradient"`` is the RMS gradient of the decision function, by central differences.
        ``"permutation"`` is scikit-learn's permutation importance: the mean loss of accuracy over 5
        shuffles of each feature.
        ``"lime"`` and ``"shap"`` are the mean absolute LIME weight and kernel SHAP value of the
        decision function. These two need the ``explainers`` extra.
    n_explained : int
        The maximum number of trials that LIME and SHAP explain, drawn at random.
    n_background : int
        The maximum number of trials in SHAP's background set, drawn at random.
    rng : int | numpy.random.Generator | None
        The seed or generator for drawing those trials and for the explainers.

    Returns
    -------
    comparison : ExplainerComparison
        The importances and the run time of each method.
    """
    methods = list(METHODS) if methods == "all" else np.atleast_1d(methods).tolist()
    for method in methods:
        if method not in METHODS:
            raise ValueError(f"methods must be among {list(METHODS)}, or 'all'; got {method!r}.")
        if method in LOCAL:
            import_optional(method)
    given = _prepare_input(model, X, y, n_explained, n_background, np.random.default_rng(rng))

    importances, seconds, counts = {}, {}, {}
    for method in methods:
        start = time.perf_counter()
        importances[method] = rescale(np.abs(METHODS[method](given)), axis=0)
        seconds[method] = time.perf_counter() - start
        counts[method] = len(given.explained if method in LOCAL else given.trials)
    return ExplainerComparison(importances, seconds, counts)


def _prepare_input(
    model: BaseEstimator,
    X: ArrayLike,
    y: ArrayLike,
    n_explained: int,
    n_background: int,
    rng: np.random.Generator,
) -> ExplainerInput:
    check_is_fitted(model)
    trials, labels = check_X_y(X, check_labels(y), dtype=np.float64, order="C")
    if not is_classifier(model) or len(model.classes_) != 2:
        raise ValueError("model must be a classifier that was fitted to two classes.")
    design = read_classes(labels)
    if not np.array_equal(np.unique(labels), model.classes_):
        raise ValueError(
            f"The model was fitted on the classes {model.classes_.tolist()}, but y holds "
            f"{count_classes(labels)}."
        )
    if trials.shape[1] != model.n_features_in_:
        raise ValueError(
            f"X has {trials.shape[1]} features, but the model was fitted on {model.n_features_in_}."
        )
    for name, count in (("n_explained", n_explained), ("n_background", n_background)):
        if not isinstance(count, Integral) or count < 1:
            raise ValueError(f"{name} must be a number of trials, 1 or more; got {count!r}.")
    explained, background = (
        rng.permutation(len(trials))[:count] for count in (n_explained, n_background)
    )
    (mean, variance), seed = moments(trials), int(rng.integers(2**32))
    return ExplainerInput(
        model, trials, labels, design, mean, np.sqrt(variance), explained, background, seed
    )


def score_importance(
    importance: ArrayLike, weights: ArrayLike, relevant: ArrayLike | None = None
) -> dict[str, float]:
    """Score how well feature importances recover a known topography.

    The two measures are those of Zhang et al. (2024), doi:10.1016/j.eswa.2024.123993.

    Parameters
    ----------
    importance : array, shape (n_features,)
        The importance of each feature. Signs and the overall scale are ignored.
    weights : array, shape (n_features,)
        The true topography, with all features in the same unit.
    relevant : array of bool, shape (n_features,) | None
        A mask of the features that truly carry the effect. None selects the features whose absolute
        weight is at least half of the largest.

    Returns
    -------
    scores : dict
        ``"rank_correlation"`` is Spearman's correlation between the absolute importances and the
        absolute weights. ``"roc_auc"`` measures how well the importances separate the relevant
        features from the others. A constant importance scores 0 and 0.5 respectively.
    """
    found, true = (np.abs(np.asarray(each, np.float64)) for each in (importance, weights))
    if found.ndim != 1 or found.shape != true.shape or not np.isfinite([found, true]).all():
        raise ValueError(
            "importance and weights must each hold one finite value for each feature; their shapes "
            f"are {found.shape} and {true.shape}."
        )
    hits = true >= true.max() / 2 if relevant is None else np.asarray(relevant)
    if hits.shape != true.shape or set(hits.tolist()) != {False, True} or not np.ptp(true):
        raise ValueError(
            "The absolute weights must not all be equal, and relevant must be a mask that selects "
            f"some but not all of the {len(true)} features. By default, relevant selects the "
            "features with at least half the largest absolute weight."
        )
    correlation = spearmanr(found, true).statistic if np.ptp(found) else 0.0
    return {"rank_correlation": float(correlation), "roc_auc": float(roc_auc_score(hits, found))}
