"""The fitters for ``features="samples"`` and ``features="covariance"``.

Each turns a window into features, passes them to the model's own fitter, and maps the pattern back
to the sensors.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from mne.decoding import Vectorizer
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from ..core.covariance import TangentSpace, covariance_roots, fit_tangent_space
from ..core.design import svm_indices
from ..core.models import DualModel
from ..core.normalization import moments
from ..core.parts import NO_SHIFT
from ..core.topographies import find_topographies
from .fitter import BlockResult, Fitter, Predict
from .inspection import PatternError
from .patterns import Patterns, Request
from .whitening import Whitener, fit_whitener, pool_windows

# The ridge for whitening, in units of the mean variance. It is large because, with many samples,
# only the strongest axes of the noise need damping; amplifying the weak axes would add more noise
# than signal.
SAMPLES_RIDGE = 3.0


class _WindowFitter:
    """Keeps an inner fitter for each number of features, which ``gamma`` or ``C`` may depend on."""

    whitens = False

    def __init__(self, make: Callable[..., Fitter], n_features: int, check: bool) -> None:
        first = make(n_features, check)
        self._make, self._fitters = make, {n_features: first}
        self.model, self.y, self.classes = first.model, first.y, first.classes
        self.design, self.releases_gil = first.design, first.releases_gil
        self.shares_gram, self.shares_factors = first.shares_gram, first.shares_factors

    def _fitter_for(self, n_features: int) -> Fitter:
        if n_features not in self._fitters:
            self._fitters[n_features] = self._make(n_features, False)
        return self._fitters[n_features]


class SamplesFitter(_WindowFitter):
    """Fits blocks of shape (n_windows, n_trials, n_channels, n_samples)."""

    def __init__(
        self,
        make: Callable[..., Fitter],
        shape: tuple[int, ...],
        check: bool,
        flatten: bool,
        whiten: bool,
    ) -> None:
        """``shape`` is (n_channels, n_samples) of the longest window.

        The patterns of shorter windows are padded with zeros to that shape.
        """
        super().__init__(make, shape[0] * shape[1], check)
        self.width, self.flatten, self.whiten = shape[1], flatten, whiten

    def fit_block(
        self,
        block: np.ndarray,
        *,
        patterns: Request | None,
        permutations: np.ndarray | None = None,
        whitener: Whitener | None = None,
    ) -> BlockResult:
        """Fit each window; see :class:`~mne_eap.estimators.fitter.Fitter`."""
        shape, fitter, whitener = block.shape[2:], self._fitter_for(block[0, 0].size), None
        if self.whiten:
            by_sample = block.transpose(3, 1, 0, 2)
            pooled = pool_windows(by_sample, np.arange(len(self.y)))
            whitener = fit_whitener(pooled, SAMPLES_RIDGE)
        features = self._features(block, whitener)
        fitted = fitter.fit_block(features, patterns=patterns, permutations=permutations)
        if isinstance(found := fitted.patterns, Patterns):
            maps = [each.reshape(*each.shape[:-1], *shape) for each in found.flatten()[:4]]
            if whitener is not None:
                maps[:3] = [_by_channel(whitener.restore, each) for each in maps[:3]]
                variance = moments(block.reshape(*block.shape[:2], -1))[1]
                maps[3] = np.sqrt(variance).reshape(maps[3].shape)
            padding = (0, self.width - shape[1])
            maps = [np.pad(each, [(0, 0)] * (each.ndim - 1) + [padding]) for each in maps]
            fitted = fitted._replace(patterns=Patterns._make([*maps, *found[4:]]))
        return fitted._replace(feature_map=(shape, whitener))

    def _features(self, block: np.ndarray, whitener: Whitener | None) -> np.ndarray:
        if whitener is not None:
            block = np.broadcast_to(block, (len(whitener.axes), *block.shape[1:]))
            block = _by_channel(whitener.whiten, block)
        return block.reshape(*block.shape[:2], -1) if self.flatten else block

    def predictor(self, fitted: BlockResult, trials: np.ndarray, quick: bool = True) -> Predict:
        """Return a prediction function; see :class:`~mne_eap.estimators.fitter.Fitter`."""
        features = self._features(trials, fitted.feature_map[1])
        return self._fitter_for(trials[0, 0].size).predictor(fitted, features, quick)

    def make_estimators(self, fitted: BlockResult) -> Iterator[BaseEstimator]:
        """Return models that take (n_trials, n_channels, n_samples)."""
        shape, whitener = fitted.feature_map
        for index, model in enumerate(self._fitter_for(np.prod(shape)).make_estimators(fitted)):
            steps = []
            if whitener is not None:
                window_whitener = whitener.of_window(index)
                functions = (
                    partial(_by_channel, each)
                    for each in (window_whitener.whiten, window_whitener.restore)
                )
                steps.append(("whitener", FunctionTransformer(*functions, check_inverse=False)))
            if self.flatten:
                steps.append(("vectorizer", Vectorizer().fit(np.zeros((1, *shape)))))
            yield _prepend(steps, model)


def _by_channel(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    """Apply a spatial transform to each sample of ``values`` (..., n_channels, n_samples)."""
    return np.ascontiguousarray(function(values.mT).mT) if values.size else values


class CovarianceFitter(_WindowFitter):
    """Fits blocks of shape (n_windows, n_trials, rank, n_channels).

    Each trial is a root of its covariance matrix: a matrix ``R`` such that ``R.T @ R`` is the
    covariance.
    """

    def fit_block(
        self,
        block: np.ndarray,
        *,
        patterns: Request | None,
        permutations: np.ndarray | None = None,
        whitener: Whitener | None = None,
    ) -> BlockResult:
        """Fit each window; see :class:`~mne_eap.estimators.fitter.Fitter`."""
        space, features = fit_tangent_space(block)
        fitter = self._fitter_for(features.shape[2])
        fitted = fitter.fit_block(features, patterns=None, permutations=permutations)
        fitted = fitted._replace(feature_map=space)
        if patterns is None:
            return fitted
        if self.design is None or not fitted.has_decisions:
            cause = (
                "A pattern needs y to be a single target that is not constant, and a model with "
                "decision values or probabilities."
            )
            return fitted._replace(patterns=PatternError(cause))
        design = self.design if permutations is None else self.design.permuted(permutations)
        outputs = np.empty((len(block), len(design.rows)))
        solved = [each for each in fitted.svms if isinstance(each, DualModel)]
        for model in solved:
            outputs[model.normalization.windows] = model.solution.outputs
        if not solved:
            values = fitter.predictor(fitted, features)("pairwise")
            variants, pairs = np.divmod(svm_indices(design.starts), self.design.n_svms)
            outputs[:] = values[variants, :, design.rows, pairs].T
        axes, evidence = find_topographies(
            space, block, features, *patterns.select(design, outputs), patterns.n_components
        )
        zeros = np.zeros(evidence.shape[:2], int)
        found = Patterns(
            shifts=np.zeros(axes[:, :, 0].shape),
            axes=axes,
            preimages=axes[:, :, :2],
            deviations=space.deviations,
            evidence=np.insert(evidence, 0, NO_SHIFT, axis=2),
            n_artefacts=zeros,
            n_iter=zeros,
            converged=zeros == 0,
        )
        return fitted._replace(patterns=found)

    def predictor(self, fitted: BlockResult, trials: np.ndarray, quick: bool = True) -> Predict:
        """Return a prediction function; see :class:`~mne_eap.estimators.fitter.Fitter`."""
        features = fitted.feature_map.transform(trials)
        return self._fitter_for(features.shape[2]).predictor(fitted, features, quick)

    def make_estimators(self, fitted: BlockResult) -> Iterator[BaseEstimator]:
        """Return models that take covariance roots, which is what a scorer passes to them.

        :func:`take_samples` converts them into models that take time samples.
        """
        space = fitted.feature_map
        for index, model in enumerate(
            self._fitter_for(space.centre.shape[1]).make_estimators(fitted)
        ):
            transform = partial(_to_tangent_vectors, space.of_window(index % len(space.centre)))
            yield _prepend([("tangentspace", FunctionTransformer(transform))], model)


def _to_tangent_vectors(space: TangentSpace, roots: np.ndarray) -> np.ndarray:
    return space.transform(np.asarray(roots, np.float32)[np.newaxis])[0]


def _to_roots(trials: np.ndarray) -> np.ndarray:
    rows, channels = map(np.arange, trials.shape[:2])
    span = np.array([[0, trials.shape[2]]])
    return covariance_roots(trials, rows, channels[np.newaxis], span)[0, :, 0]


def take_samples(model: BaseEstimator) -> BaseEstimator:
    """Make a model of covariances take trials of shape (n_trials, n_channels, n_samples)."""
    return _prepend([("covariance", FunctionTransformer(_to_roots))], model)


def _prepend(steps: list[tuple[str, Any]], model: BaseEstimator) -> BaseEstimator:
    """Return ``model`` after some fitted ``steps``."""
    if not steps:
        return model
    model_steps = (
        model.steps if type(model) is Pipeline else [(type(model).__name__.lower(), model)]
    )
    return Pipeline(
        [(name + "_" * (name in dict(model_steps)), step) for name, step in steps] + model_steps
    )
