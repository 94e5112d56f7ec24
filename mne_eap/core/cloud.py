"""Trials as a cloud of points, centred and normalised so that float32 can hold them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .jit import jit


class Moments(NamedTuple):
    """The mean and variance of each feature, both of shape (n_features,)."""

    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, trials: np.ndarray, weights: np.ndarray | None = None) -> "Moments":
        """Measure float64 ``trials`` of shape (n_trials, n_features)."""
        return cls(*_moments(trials, np.ones(len(trials)) if weights is None else weights))

    @property
    def pooled_variance(self) -> float:
        """The variance of all values taken together."""
        return float(self.variance.mean() + self.mean.var())


class Cloud(NamedTuple):
    """Trial ``i`` is ``centre + radius * points[i]``; the points have an RMS length of 1."""

    centre: np.ndarray
    radius: float
    points: np.ndarray

    @classmethod
    def of(cls, trials: np.ndarray, moments: Moments, dtype: DTypeLike = np.float32) -> "Cloud":
        """Normalise float64 ``trials`` of shape (n_trials, n_features)."""
        radius = float(np.sqrt(moments.variance.sum())) or 1.0
        return cls(moments.mean, radius, _locate(trials, moments.mean, radius, dtype))

    def locate(self, trials: np.ndarray) -> np.ndarray:
        """Return other trials as float64 points in this cloud's coordinates."""
        return _locate(trials, self.centre, self.radius, np.float64)

    def restore(self, points: np.ndarray) -> np.ndarray:
        """Undo :meth:`locate`."""
        return self.centre + self.radius * points.astype(np.float64)


def _locate(trials: np.ndarray, centre: np.ndarray, radius: float, dtype: DTypeLike) -> np.ndarray:
    points = np.empty(trials.shape, dtype)
    shift_and_scale(trials, centre, np.full(len(centre), 1 / radius), points)
    return points


@jit
def shift_and_scale(
    trials: np.ndarray, offset: np.ndarray, factor: np.ndarray, out: np.ndarray
) -> None:
    """Write ``(trials - offset) * factor`` to ``out`` in one pass."""
    for i in range(trials.shape[0]):
        for j in range(trials.shape[1]):
            out[i, j] = (trials[i, j] - offset[j]) * factor[j]


@jit
def _moments(trials: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n_trials, n_features = trials.shape
    mean, variance = np.zeros(n_features), np.zeros(n_features)
    total = 0.0
    # Measured from the first trial, a flat feature gets its exact mean and no variance.
    for i in range(n_trials):
        total += weights[i]
        for j in range(n_features):
            mean[j] += weights[i] * (trials[i, j] - trials[0, j])
    for j in range(n_features):
        mean[j] = trials[0, j] + mean[j] / total
    for i in range(n_trials):
        share = weights[i] / total
        for j in range(n_features):
            variance[j] += share * (trials[i, j] - mean[j]) ** 2
    return mean, variance
