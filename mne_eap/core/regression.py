"""Regression on the labels of one SVM's trials. For two classes, a slope is a mean difference."""

from typing import NamedTuple

import numpy as np

from .jit import dot, jitable, times


class Regression(NamedTuple):
    """Precomputed terms of a weighted least-squares regression on one SVM's ``Design.levels``."""

    levels: np.ndarray  # centred on their weighted mean
    groups: np.ndarray
    weights: np.ndarray
    slope_coefs: np.ndarray  # ``slope_coefs @ values`` is the slope of the values on the levels
    group_slope_coefs: np.ndarray  # the same, for values that are given one per group


@jitable
def make_regression(levels: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> Regression:
    """Set up the regression on ``levels``. Each argument has shape (n_trials,)."""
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
    slope_coefs = times(1 / dot(moments, centred), moments)
    return Regression(centred, groups, weights, slope_coefs, times(1 / between, sums))


@jitable
def covariance_coefs(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the ``p`` for which ``p @ others`` is the covariance of ``values`` with ``others``.

    For an SVM's outputs, this is the ``p`` of its kernel-space pattern ``sum_i p_i phi(z_i)``.
    """
    total, mean = 0.0, 0.0
    # Subtracting the first value gives exact zeros if the values are constant.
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
    """Return the covariance of ``values`` with ``levels``, over its standard error under chance."""
    coefs, centred = covariance_coefs(levels, weights), covariance_coefs(values, weights)
    error = np.sqrt(dot(coefs, coefs) * dot(centred, values))
    return dot(coefs, values) / error if error > 0 else 0.0


@jitable
def deviation_slope(residuals: np.ndarray, regression: Regression) -> float:
    """Return the slope on the levels of each group's RMS of ``residuals`` (n_trials,)."""
    squares, totals = np.zeros((2, len(regression.group_slope_coefs)))
    for trial, group in enumerate(regression.groups):
        squares[group] += regression.weights[trial] * residuals[trial] ** 2
        totals[group] += regression.weights[trial]
    slope = 0.0
    for group in range(len(totals)):
        slope += regression.group_slope_coefs[group] * np.sqrt(squares[group] / totals[group])
    return slope
