"""Multivariate noise normalisation."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.covariance import ledoit_wolf

from ..core.normalization import divide, moments
from ..io.windows import WindowedData
from .patterns import Patterns

_MAX_WINDOWS = 32  # spread over the epoch; their neighbours would add time and little else
_FLOOR = 1e-6  # of the largest variance, for trials so few that they ask for no shrinkage


class Whitener(NamedTuple):
    """The map ``x @ matrix`` that makes noise white, its inverse, and the channels' sizes."""

    matrix: np.ndarray
    inverse: np.ndarray
    deviations: np.ndarray

    def whiten(self, windows: np.ndarray) -> np.ndarray:
        """Map trials of shape (n_windows, n_trials, ...)."""
        return _multiply(windows, self.matrix)

    def restore(self, found: Patterns) -> Patterns:
        """Bring the patterns and their shifts back to the sensors."""
        deviations = self.deviations.reshape(found.deviations.shape[1:])
        return found._replace(
            patterns=_multiply(found.patterns, self.inverse),
            shifts=_multiply(found.shifts, self.inverse),
            deviations=np.broadcast_to(deviations, found.deviations.shape),
        )


def _multiply(values: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    # Window by window, so that rounding does not depend on how the windows were shared out.
    return (values.reshape(*values.shape[:2], -1) @ matrix).reshape(values.shape)


def fit_whitener(windows: WindowedData, y: np.ndarray, classify: bool) -> Whitener:
    """Average, over windows, the Ledoit-Wolf covariance of what ``y`` leaves unexplained."""
    windows = windows.thinned(_MAX_WINDOWS)
    design = y[:, np.newaxis] == np.unique(y) if classify else np.vander(y - y.mean(), 2)
    basis = np.linalg.qr(design.astype(np.float64))[0]

    def each_window() -> Iterator[np.ndarray]:
        for block in windows.blocks():
            yield from windows[block].reshape(-1, len(y), windows.features.size)

    # Shrinkage pulls all channels to one size, so they must first be free of their units.
    deviations = np.sqrt(sum(moments(each)[1] for each in each_window()) / len(windows))
    live = deviations > 0
    matrix, inverse = np.zeros((2, len(live), len(live)))
    if live.any():
        covariance = np.zeros((live.sum(), live.sum()))
        for values in each_window():
            values = divide(values - values[0], deviations)[:, live]
            covariance += ledoit_wolf(values - basis @ (basis.T @ values), assume_centered=True)[0]
        variances, axes = np.linalg.eigh(covariance / len(windows))
        roots = np.sqrt(np.maximum(variances, _FLOOR * max(1.0, variances[-1])))
        # The symmetric root keeps each feature close to its channel. Principal axes would let a
        # later scaler blow up the directions that a reference or SSS has emptied.
        matrix[np.ix_(live, live)] = (axes / roots) @ axes.T / deviations[live, np.newaxis]
        inverse[np.ix_(live, live)] = (axes * roots) @ axes.T * deviations[live]
    return Whitener(matrix, inverse, deviations)
