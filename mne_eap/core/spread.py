"""The axes along which one class varies more than the other, in the metric of the noise.

They are the extreme solutions of ``H v = lambda C v``, where ``H = sum_i p_i r_i r_i'``, ``r`` are
the trials less their class means, and ``C`` is the shrunk covariance of the trials. A filter ``v``
has the topography ``C v``. Lanczos' method finds both extremes without forming ``H``.
"""

from typing import NamedTuple

import numpy as np

from .jit import argsort, combine, dot, jitable, mix, project, take, times, unit
from .regression import Regression, covariance_coefs, deviation_slope, z_score

# Of Lanczos' method. An axis that stands out from noise converges within them.
_N_STEPS, _N_ROUGH_STEPS = 14, 8
# On Ledoit and Wolf's ridge, which suits a covariance. A filter magnifies the errors of weak axes.
_RIDGE_FACTOR = 10
_ROUNDING = 1e-5  # of float32 sums, relative to their size


class Covariance(NamedTuple):
    """``points.T @ points`` plus a ridge, held as the Cholesky factor of the smaller product."""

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

    ``fourth_moment`` is the mean of ``|x| ** 4``, and ``power`` the covariance's sum of squares.
    """
    error = (fourth_moment - power) / n_trials
    structure = max(power - 1 / size - error, _ROUNDING * power, _ROUNDING / size)
    return max(error / structure / size, _ROUNDING)


@jitable
def find_axes(
    points: np.ndarray, coefs: np.ndarray, regression: Regression, covariance: Covariance
) -> np.ndarray:
    """Return the axis of each class, (2, n_features).

    ``points`` are normalized trials, and ``coefs`` the ``p`` of a kernel-space pattern. An axis has
    the size by which its source's standard deviation is larger in that class.
    """
    residuals = _regress(points, regression, np.arange(len(points))).residuals
    # Within the classes, the linear part of the SVM's output adds only noise to H.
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
    own, other = _regress(points, regression, first), _regress(points, regression, second)
    for _ in range(2):
        shift_filter = _solve(covariance, own.slope)
        values = project(other.residuals, shift_filter)
        values = mix(1.0, values, dot(other.slope, shift_filter), other.levels)
        # For the shift both turns test the same product of two slopes. For spread they do not.
        evidence[0] += z_score(values, other.levels, other.weights) / 2
        contrast = covariance_coefs(own.levels, own.weights)
        filters = _extreme_axes(own.residuals, contrast, covariance, _N_ROUGH_STEPS)[1]
        for side in range(2):
            values = project(other.residuals, filters[side])
            for i in range(len(values)):
                values[i] = (2 * side - 1) * abs(values[i])
            evidence[1 + side] += z_score(values, other.levels, other.weights) / np.sqrt(2)
        own, other = other, own
    return evidence


@jitable
def _halve(points: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the trials of two halves, each with half of every group.

    They are dealt out by length, so that their order does not matter and copies stay together.
    """
    n = len(points)
    squares, order, n_first, n_second = np.empty(n), np.empty(n, np.intp), 0, 0
    for i in range(n):
        squares[i] = dot(points[i], points[i])
    last, turns = np.zeros(n), np.zeros(n, np.intp)
    for trial in argsort(squares):
        group = groups[trial]
        turns[group] += squares[trial] > last[group]
        last[group], is_first = squares[trial], turns[group] % 2
        order[n_first if is_first else n - 1 - n_second] = trial
        n_first, n_second = n_first + is_first, n_second + 1 - is_first
    return order[:n_first], order[n_first:] if n_first else order[:0]


@jitable
def _regress(points: np.ndarray, regression: Regression, rows: np.ndarray) -> _Fit:
    """Regress some of the points on their levels."""
    levels, weights = take(regression.levels, rows), take(regression.weights, rows)
    coefs, total = covariance_coefs(levels, weights), 0.0
    variance, shares, leverage = dot(coefs, levels), np.zeros(len(points)), np.zeros(len(points))
    for weight in weights:
        total += weight
    middle = dot(weights, levels) / total
    for i, row in enumerate(rows):
        levels[i] -= middle
        shares[row], leverage[row] = weights[i] / total, coefs[i] / variance if variance else 0.0
    mean, slope = combine(shares, points), combine(leverage, points)
    residuals = np.empty((len(rows), len(slope)), np.float32)
    for i, row in enumerate(rows):
        # Without this gain, taking its mean away would make a small class seem the narrower.
        left = 1 - shares[row] - leverage[row] * levels[i]
        gain, level = 1 / np.sqrt(left) if left > _ROUNDING else 0.0, levels[i]
        for j in range(len(slope)):
            residuals[i, j] = gain * (points[row, j] - mean[j] - level * slope[j])
    return _Fit(levels, weights, slope, residuals)


@jitable
def shrunk_covariance(points: np.ndarray, weights: np.ndarray) -> Covariance:
    """Factorise the Ledoit-Wolf covariance of points whose weighted RMS length is 1."""
    (n_trials, size), total, fourth_moment = points.shape, 0.0, 0.0
    for weight in weights:
        total += weight
    scaled = np.empty(points.shape, np.float32)
    for i in range(n_trials):
        fourth_moment += weights[i] / total * dot(points[i], points[i]) ** 2
        gain = np.float32(np.sqrt(weights[i] / total))
        for j in range(size):
            scaled[i, j] = gain * points[i, j]
    product, power = np.empty((min(n_trials, size), min(n_trials, size)), np.float32), 0.0
    if size <= n_trials:
        np.dot(scaled.T, scaled, product)
    else:
        np.dot(scaled, scaled.T, product)
    for row in product:
        power += dot(row, row)
    ridge = ledoit_wolf_ridge(fourth_moment, power, total**2 / dot(weights, weights), size)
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

    Each is (2, n_features), and a filter passes its own topography with a gain of 1.
    """
    size, longest, start = residuals.shape[1], 0.0, 0
    for i in range(len(residuals)):
        square = dot(residuals[i], residuals[i])
        if square > longest:
            longest, start = square, i
    basis, filters = np.empty((n_steps, size)), np.empty((n_steps, size))
    reduced, vector = np.zeros((n_steps, n_steps)), times(1.0, residuals[start])
    count, floor = 0, 0.0
    while count < min(n_steps, size):
        solved = _solve(covariance, vector)
        length = np.sqrt(dot(vector, solved))
        if not length > floor:
            break
        for j in range(size):
            basis[count, j], filters[count, j] = vector[j] / length, solved[j] / length
        source = project(residuals, filters[count])
        for i in range(len(source)):
            source[i] *= coefs[i]
        vector = combine(source, residuals)
        for k in range(count, -1, -1):
            overlap = dot(vector, filters[k])
            reduced[count, k], floor = overlap, max(floor, _ROUNDING * abs(overlap))
            for j in range(size):
                vector[j] -= overlap * basis[k, j]
        count += 1

    topographies, extremes = np.zeros((2, size)), np.zeros((2, size))
    if floor > 0:
        mixtures = np.linalg.eigh(reduced[:count, :count])[1]
        for side in range(2):
            for k in range(count):
                share = mixtures[k, side * (count - 1)]
                for j in range(size):
                    topographies[side, j] += share * basis[k, j]
                    extremes[side, j] += share * filters[k, j]
    return topographies, extremes
