"""The trials that a pattern is made of: those of one SVM, without a few that lie far out."""

from typing import NamedTuple

import numpy as np

from .jit import argsort, dot, jitable, take
from .normalization import NormalizedTrials, normalize_subset
from .regression import Regression, make_regression

# The starts, rows, levels, groups and weights of a design.
Entries = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class CleanTrials(NamedTuple):
    """One SVM's trials in one window, centred and normalized anew."""

    entries: np.ndarray  # their indices in the design
    mean: np.ndarray
    radius: float
    points: np.ndarray
    regression: Regression


@jitable
def clean_trials(
    trials: NormalizedTrials, window: int, entries: Entries, svm: int, keep_all: bool
) -> CleanTrials:
    """Take the trials of one SVM, and leave out the artefacts unless ``keep_all``."""
    starts, rows, levels, groups, weights = entries
    values, factor = trials.values[window], trials.factor[window]
    mean, radius, points = trials.mean[window], trials.radius[window], trials.points[window]
    start, stop = starts[svm], starts[svm + 1]
    is_whole = stop - start == len(points)
    for entry in range(start, stop):
        is_whole &= weights[entry] == weights[start]
    if not is_whole:
        mean, radius, points = normalize_subset(
            values, factor, rows[start:stop], weights[start:stop]
        )

    is_artefact = find_artefacts(points, groups[start:stop])
    kept, count = np.empty(len(points), np.intp), 0
    for i in range(len(points)):
        kept[count] = start + i
        count += keep_all or not is_artefact[i]
    kept = kept[:count]
    regression = make_regression(take(levels, kept), take(groups, kept), take(weights, kept))
    if count < len(points):
        mean, radius, points = normalize_subset(
            values, factor, take(rows, kept), regression.weights
        )
    return CleanTrials(kept, mean, radius, points, regression)


@jitable
def find_artefacts(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Mark the trials that lie far out from the centre, if they are few in their group.

    Far is four times the group's median distance, and a little more in so few dimensions that
    normal noise would reach that. Beyond a tenth of the group, they are an effect.
    """
    n, n_features = points.shape
    squares, marked = np.empty(n), np.zeros(n, np.bool_)
    n_groups = 0
    for i in range(n):
        squares[i], n_groups = dot(points[i], points[i]), max(n_groups, groups[i] + 1)
    order, members = argsort(squares), np.empty(n, np.intp)
    for group in range(n_groups):
        count = 0
        for trial in order:
            members[count] = trial
            count += groups[trial] == group
        limit = (4 + 2 / n_features) ** 2 * squares[members[count // 2]]
        if squares[members[count - 1 - count // 10]] <= limit:
            for trial in members[:count]:
                marked[trial] = squares[trial] > limit
    return marked
