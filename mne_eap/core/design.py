"""The decoding problem: which trials each SVM is trained on, and their classes or targets."""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from .jit import jit

_N_BINS = 4  # quantile bins of a continuous target; more would leave too few trials in each


class Design(NamedTuple):
    """The training trials of several SVMs: one for each pair of classes, or one for a regression.

    An "entry" is one trial of one SVM. ``rows``, ``values``, ``groups`` and ``weights`` concatenate
    the entries of all the SVMs, and SVM ``k`` has the entries ``starts[k]:starts[k + 1]``.
    """

    classes: np.ndarray | None  # sorted; None for a regression
    starts: np.ndarray
    rows: np.ndarray  # trial indices, ascending within each SVM
    values: np.ndarray  # the trial's index into ``classes``, or its target
    # 0 or 1 for the first or second class of the pair, or the target's quartile. No group is empty.
    groups: np.ndarray
    weights: np.ndarray  # positive
    unit: float = 1.0  # the standard deviation of a continuous target

    @property
    def n_svms(self) -> int:
        """The number of SVMs."""
        return len(self.starts) - 1

    @property
    def levels(self) -> np.ndarray:
        """The regressor for patterns: 0 or 1 for a pair of classes, or the target over its SD."""
        return self.values / self.unit if self.classes is None else 1.0 * self.groups

    def permuted(self, orders: np.ndarray) -> Design:
        """Return a design with a copy of all the SVMs for each permutation of the labels.

        In each row ``order`` of ``orders``, trial ``order[k]`` gets the label of trial ``k``.
        """
        moved = orders[:, self.rows]
        entries = np.argsort(moved + orders.shape[1] * svm_indices(self.starts), axis=1)
        rows = np.take_along_axis(moved, entries, axis=1).ravel()
        values, groups, weights = (each[entries.ravel()] for each in self[3:6])
        starts = starts_of(np.tile(np.diff(self.starts), len(orders)))
        return Design(self.classes, starts, rows, values, groups, weights, self.unit)

    def take(self, svms: np.ndarray) -> tuple[Design, np.ndarray]:
        """Return the design of some of the SVMs, and the indices of its entries in this one."""
        sizes = np.diff(self.starts)[svms]
        starts = starts_of(sizes)
        entries = np.arange(starts[-1]) + np.repeat(self.starts[svms] - starts[:-1], sizes)
        rows, values, groups, weights = (each[entries] for each in self[2:6])
        return Design(self.classes, starts, rows, values, groups, weights, self.unit), entries

    def trial_weights(self, n_trials: int) -> np.ndarray:
        """Return the weight of each trial."""
        weights = np.zeros(n_trials)
        weights[self.rows] = self.weights
        return weights


@jit
def permute_labels(labels: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """Return the permuted labels, (n_permutations, n_trials).

    In each row ``order`` of ``orders``, trial ``order[k]`` gets ``labels[k]``.
    """
    moved = np.empty(orders.shape, labels.dtype)
    for index in range(len(orders)):
        for k in range(len(labels)):
            moved[index, orders[index, k]] = labels[k]
    return moved


def starts_of(sizes: np.ndarray | list[int]) -> np.ndarray:
    """Return the start index of each concatenated part of these sizes, then the total size."""
    return np.concatenate([[0], np.cumsum(sizes)])


def svm_indices(starts: np.ndarray) -> np.ndarray:
    """Return the SVM that each entry belongs to."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def class_pairs(n_classes: int) -> np.ndarray:
    """List the pairs of classes in libsvm's and SciPy's order: (0, 1), (0, 2), ..., (1, 2), ..."""
    return np.transpose(np.triu_indices(n_classes, 1))


def pair_indices(first: np.ndarray, second: np.ndarray, n_classes: int) -> np.ndarray:
    """Return the index in :func:`class_pairs` of two distinct classes, given in either order."""
    low, high = np.minimum(first, second), np.maximum(first, second)
    return low * (2 * n_classes - low - 3) // 2 + high - 1


def pairs_of_class(labels: np.ndarray, n_classes: int) -> np.ndarray:
    """Return the ascending indices of the pairs with each trial's class, (..., n_classes - 1)."""
    classes, others = np.arange(n_classes)[:, np.newaxis], np.arange(n_classes - 1)
    return pair_indices(classes, others + (others >= classes), n_classes)[labels]


def classification_design(classes: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Design:
    """Return the one-vs-one design of the trials with a positive weight.

    ``labels`` index ``classes``. If ``weights`` has shape (n_sets, n_trials), the design has all
    the pairs for the first set of weights, then all for the second, and so on.
    """
    weights, pairs = np.atleast_2d(weights), class_pairs(len(classes))
    sets, trials = np.nonzero(weights > 0)
    svms = (pairs_of_class(labels[trials], len(classes)) + len(pairs) * sets[:, np.newaxis]).ravel()
    svms, rows = np.divmod(
        np.sort(svms * len(labels) + trials.repeat(len(classes) - 1)), len(labels)
    )
    (sets, pair), values = np.divmod(svms, len(pairs)), labels[rows]
    starts = starts_of(np.bincount(svms, minlength=len(weights) * len(pairs)))
    return Design(
        classes, starts, rows, values, 1 * (values == pairs[pair, 1]), weights[sets, rows]
    )


def regression_design(values: np.ndarray, weights: np.ndarray) -> Design:
    """Return the regression design of the trials with a positive weight, grouped by quartile."""
    rows = np.flatnonzero(weights > 0)
    values, weights = values[rows], weights[rows]
    # With mean ranks, tied values share a bin, and the lowest and highest values never do.
    bins = ((rankdata(values) - 0.5) * _N_BINS / len(values)).astype(np.intp)
    unit = float(np.sqrt(np.cov(values, aweights=weights, ddof=0)))
    groups = np.unique(bins, return_inverse=True)[1]
    return Design(None, starts_of([len(rows)]), rows, values, groups, weights, unit)
