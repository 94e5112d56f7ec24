"""What is decoded: the trials of each SVM, with their classes or their continuous target."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

_N_BINS = 4  # of a continuous target; more would leave each too few trials for its quantiles


class Design(NamedTuple):
    """One SVM for each pair of classes, or one for a regression, laid end to end.

    SVM ``k`` has the entries ``starts[k]:starts[k + 1]`` of the four arrays that follow.
    """

    classes: np.ndarray | None  # sorted; None for a regression
    starts: np.ndarray
    rows: np.ndarray  # the trials, ascending within each SVM
    values: np.ndarray  # each one's index into the classes, or its target
    groups: np.ndarray  # 1 for the second class of the pair, or the target's quartile; none empty
    weights: np.ndarray  # positive
    unit: float = 1.0  # the standard deviation of a continuous target

    @property
    def n_svms(self) -> int:
        """The number of SVMs."""
        return len(self.starts) - 1

    @property
    def levels(self) -> np.ndarray:
        """What a pattern is the slope on: 0 and 1 for a pair, or the standardised target."""
        return self.values / self.unit if self.classes is None else 1.0 * self.groups

    def permuted(self, orders: np.ndarray) -> Design:
        """Return the SVMs of each of ``orders`` in turn; label ``k`` goes to trial ``order[k]``."""
        moved = orders[:, self.rows]
        entries = np.argsort(moved + orders.shape[1] * svm_indices(self.starts), axis=1)
        rows = np.take_along_axis(moved, entries, axis=1).ravel()
        values, groups, weights = (each[entries.ravel()] for each in self[3:6])
        starts = starts_of(np.tile(np.diff(self.starts), len(orders)))
        return Design(self.classes, starts, rows, values, groups, weights, self.unit)


def starts_of(sizes: np.ndarray | list[int]) -> np.ndarray:
    """Return where parts of these sizes start when laid end to end, and where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes)])


def svm_indices(starts: np.ndarray) -> np.ndarray:
    """Return the SVM that each entry belongs to."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def class_pairs(n_classes: int) -> list[tuple[int, int]]:
    """List the pairs of classes in libsvm's order: (0, 1), (0, 2), ..., (1, 2), ..."""
    return list(combinations(range(n_classes), 2))


def compare_classes(classes: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Design:
    """Split the trials of positive weight into pairs of classes; ``labels`` index ``classes``.

    ``weights`` of shape (n_sets, n_trials) give the pairs of each set in turn.
    """
    parts = []
    for own in np.atleast_2d(weights):
        for first, second in class_pairs(len(classes)):
            rows = np.flatnonzero(((labels == first) | (labels == second)) & (own > 0))
            parts.append((rows, labels[rows], (labels[rows] == second).astype(np.intp), own[rows]))
    rows, values, groups, weights = map(np.concatenate, zip(*parts, strict=True))
    return Design(
        classes, starts_of([len(each[0]) for each in parts]), rows, values, groups, weights
    )


def compare_values(values: np.ndarray, weights: np.ndarray) -> Design:
    """Standardise a continuous target, and group its trials of positive weight by quartile."""
    rows = np.flatnonzero(weights > 0)
    values, weights = values[rows], weights[rows]
    # By mean rank, so that equal values stay together and the extremes never do.
    bins = ((rankdata(values) - 0.5) * _N_BINS / len(values)).astype(np.intp)
    unit = float(np.sqrt(np.cov(values, aweights=weights, ddof=0)))
    groups = np.unique(bins, return_inverse=True)[1]
    return Design(None, starts_of([len(rows)]), rows, values, groups, weights, unit)
