"""The default model: an RBF SVM that chooses whether to whiten the channels."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.validation import check_is_fitted, validate_data

from ..core.design import Design
from ..core.kernels import RBF, Kernel
from ..core.models import DualModel
from ..core.normalization import moments, normalize
from ..core.selection import favours_spread
from ..core.svm import fit_svms
from ..io.labels import check_labels, read_classes
from .budget import gram_budget
from .compiled import find_windows
from .fitter import NOT_REQUESTED, BlockResult, Predict
from .patterns import Patterns, Request, Space, explain, warn_unless_converged
from .preprocessing import fit_scaler, make_scaler
from .svm import (
    CompiledSVC,
    check_params,
    decide_variants,
    make_predictor,
    make_problem,
    weigh_classes,
)
from .whitening import Whitener, fit_whitener

STANDARDISED, WHITENED = range(2)
# The two candidate SVMs, in the order above: gamma times the trials' total variance, and a factor
# on C. In white noise (whitened channels), a nearly linear kernel finds a shift best. In correlated
# noise (standardised channels), a strongly regularised SVM would follow the noise.
GAMMAS, COSTS = (1.0, 0.3), (3.0, 1.0)
_CHOICES = ({"whiten": False}, {"whiten": True})


class AdaptiveSVC(ClassifierMixin, BaseEstimator):
    """An RBF-kernel SVM that chooses between whitened and standardised channels.

    This is the default model of every decoder. It normally whitens the channels, which evens out
    the strong and the weak directions of the noise and suits evoked responses. But whitening can
    hide a "spread": a difference between the conditions in trial-to-trial variance, such as
    activity that is not phase-locked. So the model standardises the channels instead if that
    predicts the training labels clearly better.

    In :func:`decode`, :func:`searchlight` and the sliding estimators, the covariance matrix for
    whitening is pooled over several time windows of the training trials. Used on its own, in a
    pipeline or in a parameter search, the model estimates the covariance from the one window that
    it is given.

    With ``features="samples"`` or ``"covariance"``, the decoders replace this model with an ``SVC``
    that suits those features. That ``SVC`` gets the same ``class_weight`` and a multiple of ``C``.

    Parameters
    ----------
    C : float
        The cost of a margin violation, as in :class:`sklearn.svm.SVC`. The SVM uses ``C`` on
        whitened channels and ``3 * C`` on standardised channels.
    class_weight : "balanced" | dict | None
        The factor by which ``C`` is multiplied for each class. The default weights the classes
        inversely to their sizes, so that they count equally.

    Attributes
    ----------
    classes_ : ndarray, shape (n_classes,)
        The class labels, sorted.
    best_params_ : dict
        ``{"whiten": True}`` if the channels were whitened, and ``{"whiten": False}`` if they were
        standardised.
    best_estimator_ : sklearn.pipeline.Pipeline
        The fitted pipeline: a step that whitens or standardises the channels, then the ``SVC``.
    """

    def __init__(self, C: float = 1.0, *, class_weight: Any = "balanced") -> None:
        self.C = C
        self.class_weight = class_weight

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose between whitening and standardising, and fit the SVM.

        Parameters
        ----------
        X : array, shape (n_trials, n_features)
            The training trials, in any units.
        y : array, shape (n_trials,)
            The class labels.
        sample_weight : array, shape (n_trials,) | None
            The weight of each trial in the SVM, and in the choice between whitening and
            standardising. The whitening and the standardising themselves are unweighted.

        Returns
        -------
        self : AdaptiveSVC
            The fitted estimator.
        """
        trials, y = validate_data(self, X, y, dtype=np.float64, order="C", copy=True)
        fitter = AdaptiveFitter(self, y := check_labels(y), read_classes(y, sample_weight), True)
        fitted = fitter.fit_block(trials[np.newaxis], patterns=None)
        warn_unless_converged(fitted.converged, fitted.patterns)
        (estimator,) = fitter.make_estimators(fitted)
        self.best_estimator_: Pipeline = estimator.best_estimator_
        self.best_params_, self.classes_ = estimator.best_params_, estimator.classes_
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the class of each trial, shape (n_trials,)."""
        trials = self._check(X)
        return self.best_estimator_.predict(trials)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return decision values, with the same shape and sign as those of ``SVC``."""
        trials = self._check(X)
        return self.best_estimator_.decision_function(trials)

    def _check(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)


def or_default(model: BaseEstimator | None) -> BaseEstimator:
    """Return ``model``, or an :class:`AdaptiveSVC` if it is None."""
    if model is None:
        return AdaptiveSVC()
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "get_params")):
        raise TypeError(
            f"The estimator must be a scikit-learn estimator, such as SVC(); got {model!r}."
        )
    return model


def make_svc(model: AdaptiveSVC) -> SVC:
    """Return an ``SVC`` with the parameters of ``model``."""
    # Without break_ties, every tied vote would go to the class that sorts first.
    return SVC(**model.get_params(), break_ties=True)


class AdaptiveFitter:
    """Fits :class:`AdaptiveSVC`.

    For each window and permutation it chooses one of the two candidates, standardised or whitened
    channels, and solves only the SVM of that candidate.
    """

    releases_gil = shares_gram = whitens = True
    shares_factors = False

    def __init__(self, model: AdaptiveSVC, y: np.ndarray, design: Design, check: bool) -> None:
        self.model, self.y, self.design, self.classes = model, y, design, design.classes
        if check:
            check_params(make_svc(model))
        self.svms = [make_svc(model).set_params(C=each * model.C) for each in COSTS]
        self.class_weights = weigh_classes(self.svms[0], self.classes, y)
        members = np.zeros((len(self.class_weights), len(y)))
        members[design.values, design.rows] = design.weights
        self.members = members / members.sum(axis=1, keepdims=True)

    def fit_block(
        self,
        block: np.ndarray,
        *,
        patterns: Request | None,
        permutations: np.ndarray | None = None,
        whitener: Whitener | None = None,
    ) -> BlockResult:
        """Fit each window; see :class:`~mne_eap.estimators.fitter.Fitter`."""
        whitener = whitener or fit_whitener(block[:, :, np.newaxis])
        members = self.members[np.newaxis]
        if permutations is not None:
            members = self.members[:, np.argsort(permutations, axis=1)].swapaxes(0, 1)
        mean, variance = moments(block)
        scaler, *affine = fit_scaler(StandardScaler(), block, mean, variance)
        batches = [normalize(block, (mean, variance), *affine), normalize(whitener.whiten(block))]
        candidates = np.where(
            favours_spread(batches[0], batches[1], members), STANDARDISED, WHITENED
        )

        converged, svms, parts = np.ones(len(block), bool), [], []
        for candidate, windows, variants in _group_by_candidate(candidates):
            trials, design = batches[candidate].take(windows), self.design
            if permutations is not None:
                design = design.permuted(permutations[variants])
            dual = make_problem([self.svms[candidate]], [self.class_weights], design)
            kernel = Kernel(RBF, GAMMAS[candidate] / trials.radius**2, 3, 0.0)
            (model,) = fit_svms(trials, [(kernel, dual)], gram_budget())
            svms.append(model)
            converged[windows] &= model.solution.converged.all(axis=1)
            if patterns is not None:
                standardised = (
                    trials if candidate == STANDARDISED else batches[STANDARDISED].take(windows)
                )
                found = explain(
                    kernel,
                    Space(trials, [], whitener if candidate == WHITENED else None),
                    design,
                    model.solution.outputs,
                    np.sqrt(variance[windows]),
                    patterns.take(trials.windows),
                    Space(standardised, []),
                )
                parts.append((windows, variants, found))
        return BlockResult(
            converged,
            self._gather(parts, candidates) if parts else NOT_REQUESTED,
            [_CHOICES[each] for each in candidates[0]],
            svms=svms,
            scaler=scaler,
            candidates=candidates,
            whitener=whitener,
        )

    def _gather(
        self, parts: list[tuple[Any, np.ndarray, Patterns]], candidates: np.ndarray
    ) -> Patterns:
        """Merge the patterns of the groups from :func:`_group_by_candidate` into one result."""
        n_variants, n_windows = candidates.shape
        n_pairs = parts[0][2].shifts.shape[1] // len(parts[0][1])
        svm_indices, fields = np.arange(n_variants * n_pairs).reshape(n_variants, -1), {}
        for windows, variants, found in parts:
            for name, values in found._asdict().items():
                svms = [] if name == "deviations" else [svm_indices[variants].ravel()]
                if name not in fields:
                    shape = (
                        n_windows,
                        *[svm_indices.size] * len(svms),
                        *values.shape[1 + len(svms) :],
                    )
                    fields[name] = np.empty(shape, values.dtype)
                fields[name][np.ix_(np.arange(n_windows)[windows], *svms)] = values
        return Patterns(**fields)

    def predictor(self, fitted: BlockResult, trials: np.ndarray, quick: bool = True) -> Predict:
        """Return a prediction function; see :class:`~mne_eap.estimators.fitter.Fitter`."""
        candidates, n_pairs = fitted.candidates, self.design.n_svms
        assert candidates is not None
        assert fitted.whitener is not None
        tests = [trials, fitted.whitener.whiten(trials)]

        def decide(wanted: np.ndarray | None) -> np.ndarray:
            if len(fitted.svms) == 1:
                return decide_variants(
                    fitted.svms[0], tests[candidates[0, 0]], quick, n_pairs, wanted
                )
            width = n_pairs if wanted is None else wanted.shape[2]
            decisions = np.empty((*candidates.shape, trials.shape[1], width))
            for model, (candidate, _, variants) in zip(
                fitted.svms, _group_by_candidate(candidates), strict=True
            ):
                group_wanted = None if wanted is None else wanted[variants % len(wanted)]
                values = decide_variants(model, tests[candidate], quick, n_pairs, group_wanted)
                decisions[np.ix_(variants, model.normalization.windows)] = values
            return decisions

        return make_predictor(self.svms[0], self.classes, decide)

    def make_estimators(self, fitted: BlockResult) -> Iterator[BaseEstimator]:
        """Build the fitted estimator of each window, for a fit without permutations."""
        places = find_windows(fitted)
        for window, params in enumerate(fitted.best_params):
            model, index = places[window]
            estimator = clone(self.model)
            estimator.best_estimator_ = self._assemble(
                model.of_window(index, slice(0, self.design.n_svms)), fitted, window
            )
            estimator.best_params_, estimator.classes_ = dict(params or {}), self.classes
            estimator.n_features_in_ = model.support.points.shape[1]
            yield estimator

    def _assemble(self, model: DualModel, fitted: BlockResult, window: int) -> Pipeline:
        """Build one window's scikit-learn pipeline: its scaler or whitener, then its SVM."""
        assert fitted.candidates is not None
        assert fitted.scaler is not None
        assert fitted.whitener is not None
        candidate = fitted.candidates[0, window]
        svm = CompiledSVC(
            **self.svms[candidate].get_params() | {"gamma": float(model.kernel.gamma[0])}
        )
        svm.set_fitted(model, self.y, self.classes, self.class_weights)
        if candidate == STANDARDISED:
            scaler = make_scaler(StandardScaler(), fitted.scaler, window, svm.shape_fit_)
            return Pipeline([("standardscaler", scaler), ("svc", svm)])
        whitener = fitted.whitener.of_window(window)
        step = FunctionTransformer(whitener.whiten, whitener.restore, check_inverse=False)
        return Pipeline([("whitener", step), ("svc", svm)])


def _group_by_candidate(
    candidates: np.ndarray,
) -> Iterator[tuple[int, slice | np.ndarray, np.ndarray]]:
    """Split ``candidates`` (n_variants, n_windows) into groups that can be solved together.

    Yield ``(candidate, windows, variants)``, where each of the windows chose that candidate in each
    of the variants.
    """
    groups: dict[tuple[int, ...], list[int]] = {}
    for window, column in enumerate(candidates.T.tolist()):
        groups.setdefault(tuple(column), []).append(window)
    for choices, windows in groups.items():
        for candidate in set(choices):
            # Indexing with a slice avoids copying the trials.
            selection = slice(None) if len(groups) == 1 else np.array(windows)
            yield candidate, selection, np.flatnonzero(np.array(choices) == candidate)
