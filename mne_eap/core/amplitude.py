"""How far apart two classes lie along a direction."""

from typing import NamedTuple

import numpy as np

from .jit import jit
from .vectors import argsort


class Separation(NamedTuple):
    """Summaries of the differences between the quantiles of two classes, second minus first."""

    shift: float  # their mean: the difference of the class means
    distance: float  # their mean size: the Wasserstein-1 distance
    amplitude: float  # their RMS: the Wasserstein-2 distance
    standard_error: float  # of the shift


@jit
def separate(projections: np.ndarray, is_second: np.ndarray, weights: np.ndarray) -> Separation:
    """Compare two classes; each argument has shape (n_trials,), and weights are positive."""
    order = argsort(projections)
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
    return Separation(
        shift, distance, np.sqrt(power), _standard_error(projections, is_second, weights)
    )


@jit
def _standard_error(projections: np.ndarray, is_second: np.ndarray, weights: np.ndarray) -> float:
    totals, sums, variance = np.zeros(2), np.zeros(2), 0.0
    for trial in range(len(weights)):
        group = 1 if is_second[trial] else 0
        totals[group] += weights[trial]
        sums[group] += weights[trial] * projections[trial]
    for trial in range(len(weights)):
        group = 1 if is_second[trial] else 0
        deviation = projections[trial] - sums[group] / totals[group]
        variance += (weights[trial] / totals[group] * deviation) ** 2
    return np.sqrt(variance)
