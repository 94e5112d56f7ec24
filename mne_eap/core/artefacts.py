"""Select the trials from which an SVM's pattern is computed, leaving out artefacts."""

from typing import NamedTuple

import numpy as np

from .jit import argsort, dot, jitable, take
from .normalization import NormalizedTrials, normalize_subset
from .regression import Regression, make_regression

# The starts, rows, levels, groups and weights of a Design, for compiled code.
DesignArrays = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class CleanTrials(NamedTuple):
    """One SVM's trials in one window, normalized by their own weighted mean and RMS length."""

    entries: np.ndarray  # the trials' indices in the design's arrays
    mean: np.ndarray
    radius: float
    points: np.ndarray
    regression: Regression


@jitable
def clean_trials(
    trials: NormalizedTrials, window: int, entries: DesignArrays, svm: int, keep_all: bool
) -> CleanTrials:
    """Return the trials of one SVM in one window, without artefacts unless ``keep_all``."""
    starts, rows, levels, groups, weights = entries
    values, factor = trials.values[window], trials.factor[window]
    mean, radius, points = trials.mean[window], trials.radius[window], trials.points[window]
    start, stop = starts[svm], starts[svm + 1]
    is_normalized = stop - start == len(points)
    for entry in range(start, stop):
        is_normalized &= weights[entry] == weights[start]
    if not is_normalized:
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
    """Mark the outliers among the centred ``points`` (n_trials, n_features).

    An outlier lies more than ``4 + 2 / n_features`` times its group's median distance from the
    centre. The second term keeps Gaussian noise in few dimensions below the limit. If over a tenth
    of a group exceeds the limit, that is taken to be an effect, and none of the group is marked.
    """
    n, n_features = points.shape
    squared_norms, marked = np.empty(n), np.zeros(n, np.bool_)
    n_groups = 0
    for i in range(n):
        squared_norms[i], n_groups = dot(points[i], points[i]), max(n_groups, groups[i] + 1)
    order, members = argsort(squared_norms), np.empty(n, np.intp)
    for group in range(n_groups):
        count = 0
        for trial in order:
            members[count] = trial
            count += groups[trial] == group
        limit = (4 + 2 / n_features) ** 2 * squared_norms[members[count // 2]]
        if squared_norms[members[count - 1 - count // 10]] <= limit:
            for trial in members[:count]:
                marked[trial] = squared_norms[trial] > limit
    return marked
