"""Slopes on the labels of one SVM's trials. For two classes, a slope is their difference."""

from typing import NamedTuple

import numpy as np

from .jit import dot, jitable, times


class Regression(NamedTuple):
    """The least-squares regression of any values on the levels of one SVM's trials."""

    levels: np.ndarray  # less their weighted mean
    groups: np.ndarray
    weights: np.ndarray
    leverage: np.ndarray  # ``leverage @ values`` is the slope
    group_leverage: np.ndarray  # the same for one value from each group


@jitable
def make_regression(levels: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> Regression:
    """Prepare the slopes on ``levels``; each argument has shape (n_trials,)."""
    total, n_groups = 0.0, 0
    for trial in range(len(levels)):
        total, n_groups = total + weights[trial], max(n_groups, groups[trial] + 1)
    mean, centred, moments = (
        dot(weights, levels) / total,
        np.empty(len(levels)),
        np.empty(len(levels)),
    )
    sums, totals, between = np.zeros(n_groups), np.zeros(n_groups), 0.0
    for trial in range(len(levels)):
        centred[trial] = levels[trial] - mean
        moments[trial] = weights[trial] * centred[trial]
        sums[groups[trial]] += moments[trial]
        totals[groups[trial]] += weights[trial]
    for group in range(n_groups):
        between += sums[group] ** 2 / totals[group]
    leverage = times(1 / dot(moments, centred), moments)
    return Regression(centred, groups, weights, leverage, times(1 / between, sums))


@jitable
def covariance_coefs(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the ``p`` for which ``p @ others`` is the covariance of ``values`` with ``others``.

    For an SVM's outputs, this is the ``p`` of its kernel-space pattern ``sum_i p_i phi(z_i)``.
    """
    total, mean = 0.0, 0.0
    # Measured from the first value, constant values give exact zeros.
    for i in range(len(values)):
        total += weights[i]
        mean += weights[i] * (values[i] - values[0])
    mean = values[0] + mean / total
    coefs = np.empty(len(values))
    for i in range(len(values)):
        coefs[i] = weights[i] / total * (values[i] - mean)
    return coefs


@jitable
def z_score(values: np.ndarray, levels: np.ndarray, weights: np.ndarray) -> float:
    """Return the covariance of ``values`` with ``levels``, in its standard errors under chance."""
    coefs, centred = covariance_coefs(levels, weights), covariance_coefs(values, weights)
    error = np.sqrt(dot(coefs, coefs) * dot(centred, values))
    return dot(coefs, values) / error if error > 0 else 0.0


@jitable
def deviation_slope(residuals: np.ndarray, regression: Regression) -> float:
    """Return how fast the RMS of ``residuals`` (n_trials,) grows with the levels."""
    squares, totals = np.zeros((2, len(regression.group_leverage)))
    for trial, group in enumerate(regression.groups):
        squares[group] += regression.weights[trial] * residuals[trial] ** 2
        totals[group] += regression.weights[trial]
    slope = 0.0
    for group in range(len(totals)):
        slope += regression.group_leverage[group] * np.sqrt(squares[group] / totals[group])
    return slope
