"""Whitening (multivariate noise normalisation). It uses no labels, so permutations share it."""

import math
from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ..core.normalization import divide, moments, normalize
from ..core.spread import ledoit_wolf_ridge
from ..io.windows import BLOCK_VALUES, WindowedData

# Windows are pooled until there are this many observations (trials times windows) for each feature,
# within these limits on the number of windows.
_TRIALS_PER_FEATURE, _MIN_WINDOWS, _MAX_WINDOWS = 20, 8, 32
# With more than _MAX_FEATURES, as in source space, only the _N_AXES strongest axes are whitened.
_MAX_FEATURES, _N_AXES = 512, 128


class Whitener(NamedTuple):
    """Scales the features, then multiplies each principal axis by a gain.

    There is one transform for each feature set, along the first axis of each array. In a block, the
    feature sets of one window are consecutive.
    """

    deviations: np.ndarray  # (n_sets, 1, n_features)
    axes: np.ndarray  # (n_sets, n_features, n_axes)
    gains: np.ndarray  # (n_sets, 1, n_axes); any other axis has a gain of 1
    matrix: np.ndarray | None  # the whole transform as one matrix; None if that is too large

    def whiten(self, values: np.ndarray) -> np.ndarray:
        """Whiten trials of shape (n_windows * n_sets, n_trials, ...)."""
        # Multiply window by window, so that rounding does not depend on the size of the block.
        rows = self._by_set(values)
        if self.matrix is not None:
            return (rows @ self.matrix).reshape(values.shape)
        return self._amplify(divide(rows, self.deviations), self.gains).reshape(values.shape)

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Undo :meth:`whiten`."""
        rows = self._amplify(self._by_set(values), 1 / self.gains) * self.deviations
        return rows.reshape(values.shape)

    def identity(self) -> Whitener:
        """Return a whitener that changes nothing, for trials that are already whitened."""
        return Whitener(
            np.ones(self.deviations.shape), self.axes[..., :0], self.gains[..., :0], None
        )

    def of_window(self, index: int) -> Whitener:
        """Return the whitener for the feature set of window ``index`` of a block."""
        own = slice(index % len(self.axes), index % len(self.axes) + 1)
        return Whitener._make(None if each is None else each[own] for each in self)

    def _by_set(self, values: np.ndarray) -> np.ndarray:
        n_sets, _, n_features = self.deviations.shape
        return values.reshape(len(values) // n_sets, n_sets, -1, n_features)

    def _amplify(self, rows: np.ndarray, gains: np.ndarray) -> np.ndarray:
        # Rotate back to the channels, so that each feature stays close to its channel. Given
        # principal components, a later scaler would amplify those that re-referencing or SSS has
        # reduced to nearly zero.
        return rows + (rows @ self.axes * (gains - 1)) @ self.axes.mT


def pool_windows(windows: WindowedData | np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the trials ``rows`` in a few evenly spaced windows, to estimate a covariance from.

    The result has shape (n_windows, n_trials, n_sets, ...).
    """
    shape = windows.features.shape if isinstance(windows, WindowedData) else windows.shape[2:]
    size = math.prod(shape[1:])
    count = max(_TRIALS_PER_FEATURE * size // len(rows), _MIN_WINDOWS)
    count = min(count, _MAX_WINDOWS, len(windows), max(1, 2 * BLOCK_VALUES // (size * len(rows))))
    chosen = np.linspace(0, len(windows) - 1, count).round().astype(int)
    if isinstance(windows, WindowedData):
        return windows.of_trials(rows).of_windows(chosen)[:]
    return windows[chosen].take(rows, axis=1)


def fit_whitener(block: np.ndarray, ridge: float | None = None) -> Whitener:
    """Fit a whitener to the shrunk covariance, pooled over the windows of ``block``.

    ``block`` has shape (n_windows, n_trials, n_sets, ...). ``ridge`` is added to the diagonal of
    the covariance, in units of the features' mean variance. None uses Ledoit and Wolf's shrinkage.
    """
    n_trials, n_sets = block.shape[1:3]
    values = np.ascontiguousarray(block.reshape(*block.shape[:3], -1).transpose(2, 0, 1, 3))
    (mean, variance), size = moments(values), values.shape[-1]
    # Standardise the channels first, because shrinkage pulls them all towards the same variance.
    # Then scale the windows to equal power, so that an artefact in one cannot dominate.
    deviations = np.sqrt(variance.mean(axis=1, keepdims=True))
    factor = divide(np.ones(mean.shape), deviations).reshape(-1, size)
    known_moments = (mean.reshape(-1, size), variance.reshape(-1, size))
    points = normalize(values.reshape(-1, n_trials, size), known_moments, factor=factor).points
    points = points.reshape(values.shape)
    squares = np.vecdot(points, points).astype(np.float64)
    total = np.maximum(squares.sum(axis=(1, 2)), 1)[:, np.newaxis]  # a flat window adds nothing
    pooled = points.reshape(n_sets, -1, size)
    if size <= _MAX_FEATURES:
        products = points.mT @ points
        variances, axes = np.linalg.eigh(products.sum(axis=1, dtype=float) / total[..., np.newaxis])
    else:
        products = points @ points.mT if n_trials < size else points.mT @ points
        parts = [randomized_svd(each, _N_AXES, random_state=0)[1:] for each in pooled]
        roots, rows = (np.array(each, np.float64) for each in zip(*parts, strict=True))
        variances, axes = roots**2 / total, rows.mT
    # Shrink as for a single window: the windows hold the same trials, so are not independent.
    fourth_moments = np.sum(squares**2, axis=(1, 2)) / total[:, 0]
    powers = np.vecdot(products, products).sum(axis=(1, 2), dtype=float) / total[:, 0] / n_trials
    n_varying = np.maximum(np.count_nonzero(deviations, axis=(1, 2)), 1)
    statistics = zip(fourth_moments, powers, n_varying, strict=True)
    ridges = np.array(
        [
            ledoit_wolf_ridge(moment, power, n_trials, n) if ridge is None else ridge / n
            for moment, power, n in statistics
        ]
    )
    variances = np.maximum(variances, 0) + ridges[:, np.newaxis]
    floor = variances.min(axis=1, keepdims=True)
    # Scale the whitened features to a variance near 1, which an estimator may rely on.
    level = np.sqrt(floor[:, 0] * n_varying / (1 + n_varying * ridges)).reshape(-1, 1, 1)
    if ridge is not None:  # a large fixed ridge would leave the variance far below 1
        kept = 1 - np.sum((variances - ridges[:, np.newaxis]) * (1 - floor / variances), axis=1)
        level = np.sqrt(kept).reshape(-1, 1, 1)
    gains = np.sqrt(floor / variances)[:, np.newaxis]
    whitener = Whitener(deviations * level, axes, gains, None)
    if size > _MAX_FEATURES:
        return whitener
    return whitener._replace(matrix=whitener.whiten(np.tile(np.eye(size), (n_sets, 1, 1))))
