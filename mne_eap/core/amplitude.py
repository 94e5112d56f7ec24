"""How far apart two classes lie along a direction."""

from typing import NamedTuple

import numpy as np

from .jit import jit


class Separation(NamedTuple):
    """Summaries of the differences between the quantiles of two classes, second minus first."""

    shift: float  # their mean: the difference of the class means
    distance: float  # their mean size: the Wasserstein-1 distance
    amplitude: float  # their RMS: the Wasserstein-2 distance


@jit
def separate(projections: np.ndarray, is_second: np.ndarray, weights: np.ndarray) -> Separation:
    """Compare two classes; each argument has shape (n_trials,), and weights are positive."""
    order = _argsort(projections)
    n = len(order)
    values, cumulative = np.empty((2, n)), np.empty((2, n))
    counts, totals = np.zeros(2, np.int64), np.zeros(2)
    for trial in order:
        group = 1 if is_second[trial] else 0
        totals[group] += weights[trial]
        values[group, counts[group]] = projections[trial]
        cumulative[group, counts[group]] = totals[group]
        counts[group] += 1

    # Both quantile functions are staircases: integrate from one step of either to the next.
    shift, distance, power, level, i, j = 0.0, 0.0, 0.0, 0.0, 0, 0
    while i < counts[0] and j < counts[1]:
        first_level, second_level = cumulative[0, i] / totals[0], cumulative[1, j] / totals[1]
        width = min(first_level, second_level) - level
        difference = values[1, j] - values[0, i]
        shift += width * difference
        distance += width * abs(difference)
        power += width * difference**2
        level = min(first_level, second_level)
        i += not first_level > second_level
        j += not second_level > first_level
    return Separation(shift, distance, np.sqrt(power))


@jit
def _argsort(values: np.ndarray) -> np.ndarray:
    """Deal into as many bins as values, then insert: several times faster than numba's sort."""
    n, lowest, highest = len(values), np.inf, -np.inf
    for value in values:
        lowest, highest = min(lowest, value), max(highest, value)
    bins, starts, order = np.empty(n, np.intp), np.zeros(n + 1, np.intp), np.empty(n, np.intp)
    for i in range(n):
        position = (values[i] - lowest) / (highest - lowest)
        bins[i] = int(position * (n - 1)) if 0 < position <= 1 else 0
        starts[bins[i] + 1] += 1
    for i in range(n):
        starts[i + 1] += starts[i]
    for i in range(n):
        order[starts[bins[i]]] = i
        starts[bins[i]] += 1
    for i in range(1, n):
        moving, slot = order[i], i
        while slot > 0 and values[order[slot - 1]] > values[moving]:
            order[slot] = order[slot - 1]
            slot -= 1
        order[slot] = moving
    return order
