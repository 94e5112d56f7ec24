"""Axes of spread: directions along which one class varies more, relative to the noise.

They are the extreme solutions of the generalised eigenproblem ``H v = lambda C v``. Here
``H = sum_i p_i r_i r_i'``, the ``r_i`` are the trials minus their class means, and ``C`` is the
shrunk covariance of the trials. A spatial filter ``v`` has the topography ``C v``. Lanczos' method
finds the lowest and the highest ``lambda`` without forming ``H``.
"""

from typing import NamedTuple

import numpy as np

from .jit import argsort, combine, dot, jitable, mix, project, take, times, unit
from .regression import Regression, covariance_coefs, deviation_slope, z_score

# Lanczos steps for the axes, and for their z-scores. An axis that stands out from the noise
# converges within this many.
_N_STEPS, _N_ROUGH_STEPS = 14, 8
# Multiplies the Ledoit-Wolf ridge, which is optimal for the covariance itself. A filter uses the
# inverse, which magnifies the errors of the weak axes, and so needs more.
_RIDGE_FACTOR = 10
_ROUNDING = 1e-5  # relative rounding error of a float32 sum


class Covariance(NamedTuple):
    """The covariance ``points.T @ points`` plus a ridge, in factorised form.

    ``root`` is the Cholesky factor of the smaller of ``points.T @ points`` and
    ``points @ points.T``, with the ridge added.
    """

    points: np.ndarray
    root: np.ndarray


class _Fit(NamedTuple):
    """The regression of some trials on their centred levels."""

    levels: np.ndarray
    weights: np.ndarray
    slope: np.ndarray
    residuals: np.ndarray


@jitable
def ledoit_wolf_ridge(fourth_moment: float, power: float, n_trials: float, size: int) -> float:
    """Return what Ledoit and Wolf's shrinkage adds to the diagonal of a covariance of trace 1.

    ``fourth_moment`` is the mean of ``|x| ** 4``, ``power`` is the sum of the covariance's squared
    entries, and ``size`` is the number of features.
    """
    error = (fourth_moment - power) / n_trials
    structure = max(power - 1 / size - error, _ROUNDING * power, _ROUNDING / size)
    return max(error / structure / size, _ROUNDING)


@jitable
def find_axes(
    points: np.ndarray, coefs: np.ndarray, regression: Regression, covariance: Covariance
) -> np.ndarray:
    """Return the axis of spread of each class, (2, n_features).

    ``points`` are normalized trials, and ``coefs`` the ``p`` of a kernel-space pattern. An axis is
    a topography, scaled by how much larger its source's standard deviation is in that class.
    """
    residuals = _regress(points, regression, np.arange(len(points))).residuals
    # Remove the part of the SVM's output that is linear in the residuals: it adds only noise to H.
    linear = project(residuals, _solve(covariance, combine(coefs, residuals)))
    for i in range(len(linear)):
        linear[i] *= regression.weights[i]
    linear = unit(linear)
    coefs = mix(1.0, coefs, -dot(coefs, linear), linear)
    axes, filters = _extreme_axes(residuals, coefs, covariance, _N_STEPS)
    for side in range(2):
        slope = deviation_slope(project(residuals, filters[side]), regression)
        for j in range(axes.shape[1]):
            axes[side, j] *= max(0.0, (2 * side - 1) * slope)
    return axes


@jitable
def find_evidence(points: np.ndarray, regression: Regression, covariance: Covariance) -> np.ndarray:
    """Return z-scores of how well the shift and each class's axis separate held-out trials.

    The SVM has seen every label, so the filters are made from the labels of half of the trials, and
    tested on the other half.
    """
    evidence, (first, second) = np.zeros(3), _halve(points, regression.groups)
    if not len(second):
        return evidence
    train, test = _regress(points, regression, first), _regress(points, regression, second)
    for _ in range(2):
        shift_filter = _solve(covariance, train.slope)
        values = project(test.residuals, shift_filter)
        values = mix(1.0, values, dot(test.slope, shift_filter), test.levels)
        # For the shift, both folds test the same product of two slopes, so their z-scores are
        # averaged. For a spread they are separate tests, and are combined as such.
        evidence[0] += z_score(values, test.levels, test.weights) / 2
        contrast = covariance_coefs(train.levels, train.weights)
        filters = _extreme_axes(train.residuals, contrast, covariance, _N_ROUGH_STEPS)[1]
        for side in range(2):
            values = project(test.residuals, filters[side])
            for i in range(len(values)):
                values[i] = (2 * side - 1) * abs(values[i])
            evidence[1 + side] += z_score(values, test.levels, test.weights) / np.sqrt(2)
        train, test = test, train
    return evidence


@jitable
def _halve(points: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split the trials into two halves, stratified by group, and return their indices.

    Trials are assigned alternately in order of their norm, so that the split does not depend on
    their order, and duplicates fall in the same half.
    """
    n = len(points)
    squared_norms, order, n_first, n_second = np.empty(n), np.empty(n, np.intp), 0, 0
    for i in range(n):
        squared_norms[i] = dot(points[i], points[i])
    last, n_distinct = np.zeros(n), np.zeros(n, np.intp)
    for trial in argsort(squared_norms):
        group = groups[trial]
        n_distinct[group] += squared_norms[trial] > last[group]
        last[group], is_first = squared_norms[trial], n_distinct[group] % 2
        order[n_first if is_first else n - 1 - n_second] = trial
        n_first, n_second = n_first + is_first, n_second + 1 - is_first
    return order[:n_first], order[n_first:] if n_first else order[:0]


@jitable
def _regress(points: np.ndarray, regression: Regression, rows: np.ndarray) -> _Fit:
    """Regress the trials ``rows`` of ``points`` on their levels."""
    levels, weights = take(regression.levels, rows), take(regression.weights, rows)
    coefs, total = covariance_coefs(levels, weights), 0.0
    variance, mean_coefs, slope_coefs = (
        dot(coefs, levels),
        np.zeros(len(points)),
        np.zeros(len(points)),
    )
    for weight in weights:
        total += weight
    middle = dot(weights, levels) / total
    for i, row in enumerate(rows):
        levels[i] -= middle
        mean_coefs[row], slope_coefs[row] = (
            weights[i] / total,
            coefs[i] / variance if variance else 0.0,
        )
    mean, slope = combine(mean_coefs, points), combine(slope_coefs, points)
    residuals = np.empty((len(rows), len(slope)), np.float32)
    for i, row in enumerate(rows):
        # Divide by sqrt(1 - leverage), as for studentised residuals. Otherwise subtracting its mean
        # would make the smaller class seem to vary less.
        residual_share = 1 - mean_coefs[row] - slope_coefs[row] * levels[i]
        gain, level = 1 / np.sqrt(residual_share) if residual_share > _ROUNDING else 0.0, levels[i]
        for j in range(len(slope)):
            residuals[i, j] = gain * (points[row, j] - mean[j] - level * slope[j])
    return _Fit(levels, weights, slope, residuals)


@jitable
def shrunk_covariance(points: np.ndarray, weights: np.ndarray) -> Covariance:
    """Factorise the shrunk covariance of centred ``points`` whose weighted RMS norm is 1."""
    (n_trials, n_features), total, fourth_moment = points.shape, 0.0, 0.0
    for weight in weights:
        total += weight
    scaled = np.empty(points.shape, np.float32)
    for i in range(n_trials):
        fourth_moment += weights[i] / total * dot(points[i], points[i]) ** 2
        gain = np.float32(np.sqrt(weights[i] / total))
        for j in range(n_features):
            scaled[i, j] = gain * points[i, j]
    product, power = (
        np.empty((min(n_trials, n_features), min(n_trials, n_features)), np.float32),
        0.0,
    )
    if n_features <= n_trials:
        np.dot(scaled.T, scaled, product)
    else:
        np.dot(scaled, scaled.T, product)
    for row in product:
        power += dot(row, row)
    ridge = ledoit_wolf_ridge(fourth_moment, power, total**2 / dot(weights, weights), n_features)
    for j in range(len(product)):
        product[j, j] += _RIDGE_FACTOR * ridge
    return Covariance(scaled, np.linalg.cholesky(product))


@jitable
def _solve(covariance: Covariance, vector: np.ndarray) -> np.ndarray:
    """Return the inverse of the covariance times ``vector``, up to a constant factor."""
    points, root = covariance
    is_wide = len(root) < len(vector)
    values = (project(points, vector) if is_wide else vector).astype(np.float32)
    for i in range(len(root)):
        values[i] = (values[i] - dot(values[:i], root[i])) / root[i, i]
    for i in range(len(root) - 1, -1, -1):
        values[i] /= root[i, i]
        value, row = values[i], root[i]
        for j in range(i):
            values[j] -= value * row[j]
    solved = times(1.0, values)
    return mix(1.0, vector, -1.0, combine(solved, points)) if is_wide else solved  # by Woodbury


@jitable
def _extreme_axes(
    residuals: np.ndarray, coefs: np.ndarray, covariance: Covariance, n_steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the topographies and the filters of the lowest and the highest ``lambda``.

    Each is (2, n_features). The inner product of a filter with its own topography is 1.
    """
    n_features, longest, start = residuals.shape[1], 0.0, 0
    for i in range(len(residuals)):
        square = dot(residuals[i], residuals[i])
        if square > longest:
            longest, start = square, i
    basis, filters = np.empty((n_steps, n_features)), np.empty((n_steps, n_features))
    reduced, vector = np.zeros((n_steps, n_steps)), times(1.0, residuals[start])
    count, floor = 0, 0.0
    while count < min(n_steps, n_features):
        solved = _solve(covariance, vector)
        length = np.sqrt(dot(vector, solved))
        if not length > floor:
            break
        for j in range(n_features):
            basis[count, j], filters[count, j] = vector[j] / length, solved[j] / length
        source = project(residuals, filters[count])
        for i in range(len(source)):
            source[i] *= coefs[i]
        vector = combine(source, residuals)
        for k in range(count, -1, -1):
            overlap = dot(vector, filters[k])
            reduced[count, k], floor = overlap, max(floor, _ROUNDING * abs(overlap))
            for j in range(n_features):
                vector[j] -= overlap * basis[k, j]
        count += 1

    topographies, extreme_filters = np.zeros((2, n_features)), np.zeros((2, n_features))
    if floor > 0:
        eigenvectors = np.linalg.eigh(reduced[:count, :count])[1]
        for side in range(2):
            for k in range(count):
                weight = eigenvectors[k, side * (count - 1)]
                for j in range(n_features):
                    topographies[side, j] += weight * basis[k, j]
                    extreme_filters[side, j] += weight * filters[k, j]
    return topographies, extreme_filters
