"""The importances that several explainers give to the features of one model."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING

import mne
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted, check_X_y

from ..boundary.files import Savable
from ..boundary.labels import check_labels, count_classes, read_classes
from ..boundary.plain import stored
from ..boundary.tables import html_table
from ..core.cloud import Trials
from ..core.scaling import rescale
from ..estimators.kernel_model import Seed
from ..plots.importances import plot_importances
from .explainers import LOCAL, METHODS, Task, import_optional
from .measures import score_importance

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@stored
@dataclass(frozen=True, repr=False, eq=False)
class ExplainerComparison(Savable):
    """What :func:`compare_explainers` found. Each attribute has an entry for each method.

    Attributes
    ----------
    importances : dict of ndarray, each of shape (n_features,)
        The absolute value of the explanation, scaled from 0 to 1.
    seconds : dict of float
        The time that it took. The first call of ``"eap"`` in a process also loads compiled code.
    n_explained : dict of int
        The number of trials that it explained in that time.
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

    def to_data_frame(self) -> pd.DataFrame:
        """Return the importances, with a row for each feature and a column for each method."""
        return pd.DataFrame(self.importances).rename_axis("feature")

    def plot(
        self,
        info: mne.Info,
        *,
        truth: ArrayLike | None = None,
        ch_type: str | None = None,
        axes: "Sequence[Axes] | None" = None,
        show: bool = True,
    ) -> "Figure":
        """Draw the importances side by side, after the ``truth`` (n_features,) if it is known.

        The other parameters, and the figure, are those of :func:`plot_importances`.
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
    """Explain one fitted classifier in several ways, each as an importance from 0 to 1.

    Every method works on standardised features, so channel types can be mixed.

    Parameters
    ----------
    model : estimator
        A :class:`KernelModel`, or a model that it takes, fitted to two classes. It is not changed.
        The other explainers call it many times, and a ``KernelModel`` answers sooner.
    X : array, shape (n_trials, n_features)
        The trials that it was fitted on.
    y : array, shape (n_trials,)
        Their labels.
    methods : list of str | "all"
        ``"eap"``: the default pattern, as in ``importances_``.
        ``"algorithm1"``: the paper's pre-image, as with ``method="paper"``.
        ``"haufe"``: the covariance of each feature with the decision values.
        ``"gradient"``: the RMS slope of the decision function, by central differences.
        ``"permutation"``: scikit-learn's loss of accuracy, over 5 shuffles of each feature.
        ``"lime"`` and ``"shap"``: the mean absolute LIME weight and kernel SHAP value of the
        decision function. These two need the ``explainers`` extra.
    n_explained : int
        The most trials that LIME and SHAP explain, drawn at random.
    n_background : int
        The most trials that SHAP takes as its background, drawn at random.
    rng : int | numpy.random.Generator | None
        Seeds those draws and the explainers.

    Returns
    -------
    comparison : ExplainerComparison
        The importances and the times.
    """
    methods = list(METHODS) if methods == "all" else np.atleast_1d(methods).tolist()
    for method in methods:
        if method not in METHODS:
            raise ValueError(f"methods must be among {list(METHODS)}, or 'all'; got {method!r}.")
        if method in LOCAL:
            import_optional(method)
    task = _pose(model, X, y, n_explained, n_background, np.random.default_rng(rng))

    importances, seconds, counts = {}, {}, {}
    for method in methods:
        start = time.perf_counter()
        importances[method] = rescale(np.abs(METHODS[method](task)), axis=0)
        seconds[method] = time.perf_counter() - start
        counts[method] = len(task.explained if method in LOCAL else task.trials)
    return ExplainerComparison(importances, seconds, counts)


def _pose(
    model: BaseEstimator,
    X: ArrayLike,
    y: ArrayLike,
    n_explained: int,
    n_background: int,
    rng: np.random.Generator,
) -> Task:
    check_is_fitted(model)
    trials, labels = check_X_y(X, check_labels(y), dtype=np.float64, order="C")
    if not is_classifier(model) or len(model.classes_) != 2:
        raise ValueError("Explainers are compared on a classifier of two classes.")
    targets = read_classes(labels)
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
    raw, seed = Trials.of(trials), int(rng.integers(2**32))
    return Task(
        model, trials, targets, raw.mean, np.sqrt(raw.variance), explained, background, seed
    )
