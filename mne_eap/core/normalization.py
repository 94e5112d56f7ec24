"""Trials as a cloud of points, centred and normalised so that float32 can hold them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .jit import jit


class Trials(NamedTuple):
    """Trials with their moments. A scaling is noted, and applied only on the way to a cloud.

    Trial ``i`` is ``mean + (values[i] - origin) * factor``.
    """

    values: np.ndarray  # (n_trials, n_features), float64
    origin: np.ndarray
    factor: np.ndarray
    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None = None) -> "Trials":
        """Measure float64 ``values``, as they are."""
        mean, variance = _moments(values, np.ones(len(values)) if weights is None else weights)
        return cls(values, mean, np.ones(len(mean)), mean, variance)

    def scaled(self, offset: np.ndarray, factor: np.ndarray) -> "Trials":
        """Return ``(trials - offset) * factor``."""
        mean, variance = (self.mean - offset) * factor, self.variance * factor**2
        return Trials(self.values, self.origin, self.factor * factor, mean, variance)

    def subset(self, rows: np.ndarray, weights: np.ndarray) -> "Trials":
        """Return some of the trials, with moments weighted by ``weights``."""
        part = Trials.of(self.values[rows], weights).scaled(self.origin, self.factor)
        return part._replace(mean=part.mean + self.mean)

    def columns(self, features: np.ndarray) -> "Trials":
        """Return some of the features."""
        return Trials(*(each.take(features, axis=-1) for each in self))

    def cloud(self, dtype: DTypeLike = np.float32) -> "Cloud":
        """Centre and normalise the trials."""
        radius = float(self.variance.sum()) ** 0.5 or 1.0
        points = shift_and_scale(self.values, self.origin, self.factor / radius, dtype)
        return Cloud(self.mean, radius, points)


class Cloud(NamedTuple):
    """Trial ``i`` is ``centre + radius * points[i]``; the points have an RMS length of 1."""

    centre: np.ndarray
    radius: float
    points: np.ndarray

    def locate(self, values: np.ndarray, dtype: DTypeLike = np.float64) -> np.ndarray:
        """Return other trials as points in this cloud's coordinates."""
        factor = np.full(len(self.centre), 1 / self.radius)
        return shift_and_scale(values, self.centre, factor, dtype)

    def restore(self, points: np.ndarray) -> np.ndarray:
        """Undo :meth:`locate`."""
        return self.centre + self.radius * points.astype(np.float64, copy=False)


def shift_and_scale(
    values: np.ndarray, offset: np.ndarray, factor: np.ndarray, dtype: DTypeLike = np.float64
) -> np.ndarray:
    """Return ``(values - offset) * factor``, computed in float64 and in one pass."""
    result = np.empty(values.shape, dtype)
    _shift_and_scale(values, offset, factor, result)
    return result


@jit
def _shift_and_scale(
    values: np.ndarray, offset: np.ndarray, factor: np.ndarray, out: np.ndarray
) -> None:
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            out[i, j] = (values[i, j] - offset[j]) * factor[j]


@jit
def _moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n_trials, n_features = values.shape
    mean, variance = np.zeros(n_features), np.zeros(n_features)
    total = 0.0
    # Measured from the first trial, an offset cancels nothing and a flat feature has no variance.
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


def divide(values: np.ndarray, by: np.ndarray) -> np.ndarray:
    """Divide, with zero wherever ``by`` is zero."""
    return values / np.where(by > 0, by, np.inf)


def rescale(sizes: np.ndarray, axis: int) -> np.ndarray:
    """Scale ``sizes`` from 0 to 1 along an axis, as the paper does with its importances."""
    sizes = sizes - sizes.min(axis=axis, keepdims=True)
    return divide(sizes, sizes.max(axis=axis, keepdims=True))
