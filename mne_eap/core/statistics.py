"""The area under the ROC curve, Pearson's r and corrected p-values, for many sets at once."""

from itertools import pairwise

import numpy as np

from .design import class_pairs, starts_of
from .jit import jit
from .normalization import divide


def pairwise_aucs(decisions: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the AUC of each pair of classes on its own trials, (n_sets, n_pairs).

    ``decisions`` (n_sets, n_trials, n_classes - 1) holds each trial's decision values from the
    pairs that include its class, and ``labels`` index the classes. The AUC is NaN if either class
    has no trials.
    """
    starts = starts_of(np.bincount(labels, minlength=decisions.shape[2] + 1))
    values = decisions.mT.take(np.argsort(labels, kind="stable"), axis=2).astype(float, copy=False)
    for start, stop in pairwise(starts.tolist()):
        values[..., start:stop].sort()
    return _areas_under_curve(values, starts, class_pairs(len(starts) - 1))


@jit
def _areas_under_curve(values: np.ndarray, starts: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return how often a pair's second class has the larger value. Ties count half."""
    areas = np.empty((len(values), len(pairs)))
    for row in range(len(values)):
        for pair in range(len(pairs)):
            a, b = pairs[pair, 0], pairs[pair, 1]
            first = values[row, b - 1][starts[a] : starts[a + 1]]
            second = values[row, a][starts[b] : starts[b + 1]]
            below, up_to, total = 0, 0, 0
            for value in second:
                while below < len(first) and first[below] < value:
                    below += 1
                while up_to < len(first) and first[up_to] <= value:
                    up_to += 1
                total += below + up_to
            is_defined = (
                len(first) and len(second) and not np.isnan(abs(first[-1]) + abs(second[-1]))
            )
            areas[row, pair] = total / (2 * len(first) * len(second)) if is_defined else np.nan
    return areas


def mean_pairwise_auc(decisions: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Average :func:`pairwise_aucs` over the pairs."""
    if not np.isfinite(decisions).all():
        raise ValueError("roc_auc is undefined: the model's decision values hold NaN or infinity.")
    return pairwise_aucs(decisions, labels).mean(axis=1)


def correlations(predictions: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return Pearson's r of each row of ``predictions`` with ``y``; 0 if either is constant."""
    # Subtracting the first value makes a constant input exactly zero.
    predictions, y = predictions.astype(np.float64) - predictions[:, :1], y - y[0]
    predictions, y = predictions - predictions.mean(axis=1, keepdims=True), y - y.mean()
    norms = np.linalg.norm(predictions, axis=1) * np.linalg.norm(y)
    return np.clip(divide(predictions @ y, norms), -1, 1)


def corrected_p_values(observed: np.ndarray, maxima: np.ndarray) -> np.ndarray:
    """Return max-statistic permutation p-values, which control the family-wise error rate.

    ``maxima`` holds each permutation's largest statistic. The observed data count as one more
    permutation.
    """
    # Equal scores can differ by rounding, and must count as equal.
    n_below = np.searchsorted(np.sort(maxima), observed - 1e-9 * np.abs(observed))
    return np.where(np.isnan(observed), np.nan, (len(maxima) - n_below + 1) / (len(maxima) + 1))
