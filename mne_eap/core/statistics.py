"""The area under the ROC curve, Pearson's r and corrected p-values, for many sets at once."""

import numpy as np

from .design import class_pairs
from .jit import jit
from .normalization import divide


@jit
def areas_under_curve(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return, for each row, how often a value of ``second`` exceeds one of ``first``.

    Both are sorted along their rows, of shape (n_sets, n_first) and (n_sets, n_second). Ties
    count half.
    """
    areas, n_first = np.empty(len(first)), first.shape[1]
    for row in range(len(first)):
        below, up_to, total = 0, 0, 0
        for value in second[row]:
            while below < n_first and first[row, below] < value:
                below += 1
            while up_to < n_first and first[row, up_to] <= value:
                up_to += 1
            total += below + up_to
        areas[row] = total / (2 * n_first * second.shape[1])
    return areas


def mean_pairwise_auc(decisions: np.ndarray, members: list[np.ndarray]) -> np.ndarray:
    """Average each pair's AUC on its own trials, for ``decisions`` (n_sets, n_trials, n_pairs).

    ``members`` lists the trials of each class.
    """
    if not np.isfinite(decisions).all():
        raise ValueError("roc_auc is undefined: the model's decision values hold NaN or infinity.")
    total = np.zeros(1)
    for pair, classes in enumerate(class_pairs(len(members))):
        sides = (np.sort(decisions[..., pair].take(members[k], axis=1)) for k in classes)
        total = total + areas_under_curve(*(np.ascontiguousarray(side, float) for side in sides))
    return total / decisions.shape[-1]


def correlations(predictions: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return Pearson's r of each row of ``predictions`` with ``y``; 0 if either is constant."""
    # Taking away one of the values first leaves a constant at exactly zero.
    predictions, y = predictions.astype(np.float64) - predictions[:, :1], y - y[0]
    predictions, y = predictions - predictions.mean(axis=1, keepdims=True), y - y.mean()
    sizes = np.linalg.norm(predictions, axis=1) * np.linalg.norm(y)
    return np.clip(divide(predictions @ y, sizes), -1, 1)


def corrected_p_values(observed: np.ndarray, maxima: np.ndarray) -> np.ndarray:
    """Return how often a permutation's largest statistic reaches each of ``observed``."""
    # Equal scores can differ by rounding, and must count as equal.
    n_below = np.searchsorted(np.sort(maxima), observed - 1e-9 * np.abs(observed))
    return np.where(np.isnan(observed), np.nan, (len(maxima) - n_below + 1) / (len(maxima) + 1))
