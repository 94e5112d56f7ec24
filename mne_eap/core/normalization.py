"""Centre trials and scale them to an RMS norm of 1, so that float32 is precise enough."""

from typing import Any, NamedTuple

import numpy as np

from .jit import jit, jitable, times


class NormalizedTrials(NamedTuple):
    """The training trials of several windows, with the windows along the first axis of each array.

    The SVM sees trial ``i`` as ``centre + radius * points[i]``, where
    ``points[i] = (values[i] - mean) * factor / radius``. The pipeline's scaler is folded into
    ``factor`` and ``centre``, so it needs no separate pass over the data.
    """

    windows: np.ndarray  # each window's index in the block of windows
    values: np.ndarray  # (n_windows, n_trials, n_features), float64, before the scaler
    mean: np.ndarray  # (n_windows, n_features)
    factor: np.ndarray  # (n_windows, n_features): what the scaler multiplies by
    centre: np.ndarray  # (n_windows, n_features): the mean after the scaler
    radius: np.ndarray  # (n_windows,): the RMS distance of the scaled trials from the centre
    points: np.ndarray  # shaped like the values; float32, or float64 if more precision is needed

    def take(self, windows: slice | np.ndarray) -> NormalizedTrials:
        """Return some of the windows."""
        return NormalizedTrials(*(each[windows] for each in self))

    def with_points(self, dtype: type) -> NormalizedTrials:
        """Compute the points from the values, in the precision ``dtype``."""
        points: np.ndarray = np.empty(self.values.shape, dtype)
        _normalize_all(self.values, self.mean, self.factor / self.radius[:, np.newaxis], points)
        return self._replace(points=points)


def normalize(
    values: np.ndarray,
    known_moments: tuple[np.ndarray, np.ndarray] | None = None,
    offset: Any = 0.0,
    factor: Any = 1.0,
) -> NormalizedTrials:
    """Normalize ``(values - offset) * factor``; ``values`` is (n_windows, n_trials, n_features)."""
    mean, variance = known_moments or moments(values)
    factor = factor * np.ones(mean.shape)
    radius = np.sqrt(np.vecdot(variance * factor, factor))
    radius[radius == 0] = 1.0
    windows, centre = np.arange(len(values)), (mean - offset) * factor
    trials = NormalizedTrials(windows, values, mean, factor, centre, radius, values)
    return trials.with_points(np.float32)


@jitable
def normalize_subset(
    values: np.ndarray, factor: np.ndarray, rows: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, float, np.ndarray]:
    """Return the weighted mean, the radius and the points of the trials ``rows`` of one window."""
    subset = np.empty((len(rows), len(factor)))
    for i in range(len(rows)):
        for j in range(len(factor)):
            subset[i, j] = values[rows[i], j]
    (mean, variance), total = weighted_moments(subset, weights), 0.0
    for j in range(len(factor)):
        total += variance[j] * factor[j] ** 2
    radius, points = np.sqrt(total) if total > 0 else 1.0, np.empty(subset.shape, np.float32)
    centre_and_scale(subset, mean, times(1 / radius, factor), points)
    return mean, radius, points


@jit
def _normalize_all(
    values: np.ndarray, mean: np.ndarray, factor: np.ndarray, out: np.ndarray
) -> None:
    for window in range(len(values)):
        centre_and_scale(values[window], mean[window], factor[window], out[window])


@jitable
def centre_and_scale(
    values: np.ndarray, offset: np.ndarray, factor: np.ndarray, out: np.ndarray
) -> None:
    """Write ``(values - offset) * factor`` to ``out``, computing it in float64."""
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            out[i, j] = (values[i, j] - offset[j]) * factor[j]


def moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and variance over the trials of ``values`` (..., n_trials, n_features)."""
    *leading, n_trials, n_features = values.shape
    both = _moments_of_all(values.reshape(-1, n_trials, n_features), np.ones(n_trials))
    mean, variance = both.reshape(2, *leading, n_features)
    return mean, variance


@jit
def _moments_of_all(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    both = np.empty((2, len(values), values.shape[2]))
    for window in range(len(values)):
        mean, variance = weighted_moments(values[window], weights)
        for j in range(len(mean)):
            both[0, window, j], both[1, window, j] = mean[j], variance[j]
    return both


@jitable
def weighted_moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the variance of ``values`` (n_trials, n_features) over the trials."""
    n_trials, n_features = values.shape
    mean, variance = np.zeros(n_features), np.zeros(n_features)
    total = 0.0
    # Subtracting the first trial avoids cancellation when there is a large offset, and gives a flat
    # feature a variance of exactly zero.
    for i in range(n_trials):
        weight = weights[i]
        total += weight
        for j in range(n_features):
            deviation = values[i, j] - values[0, j]
            mean[j] += weight * deviation
            variance[j] += weight * deviation**2
    for j in range(n_features):
        variance[j] = max(0.0, variance[j] / total - (mean[j] / total) ** 2)
        mean[j] = values[0, j] + mean[j] / total
    return mean, variance


def weigh_moments(trials: NormalizedTrials, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre and the squared radius of ``trials``, recomputed with trial weights."""
    if not np.ptp(weights):
        return trials.centre, trials.radius**2
    mean, variance = _moments_of_all(trials.values, weights)
    scatter = np.vecdot(variance * trials.factor, trials.factor)
    return trials.centre + (mean - trials.mean) * trials.factor, np.where(scatter, scatter, 1.0)


def divide(values: np.ndarray, by: np.ndarray) -> np.ndarray:
    """Divide, with zero wherever ``by`` is zero."""
    return values / np.where(by > 0, by, np.inf)


def rescale(sizes: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    """Min-max scale ``sizes`` to [0, 1] along an axis, as the paper does with its importances."""
    sizes = sizes - sizes.min(axis=axis, keepdims=True)
    return divide(sizes, sizes.max(axis=axis, keepdims=True))
