"""The pattern of an SVM: a direction from its pre-images, and an amplitude from the trials."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .design import Design
from .jit import argsort, combine, dot, jit, jitable, mix, project, take, times, unit
from .kernels import EXP, LINEAR, POWER, RBF, Expansion, Kernel, expand, offsets
from .normalization import NormalizedTrials, normalize_subset
from .preimage import MAX_ITER, Witness, find_preimage, fixed_point

DIAGNOSTICS = {
    "shift_share": float,
    "signed": bool,
    "second_wider": bool,
    "mirrored": bool,
    "n_artefacts": int,
    "n_iter": int,
    "converged": bool,
}

# In radians. A mirrored pre-image is sought roughly, and finished only if it is chosen.
_TOL = 4e-3
_ROUGH_TOL = 0.05

# A pattern has a sign if it is mostly shift, or if its shift is beyond doubt.
SIGNED_SHARE = 0.5
_SIGNED_STANDARD_ERRORS = 3.5

_VALUES_PER_CALL = 2**25  # of the trials, over all SVMs: such a call ends within a second


class Regression(NamedTuple):
    """The least-squares regression of any values on the levels of one SVM's trials."""

    levels: np.ndarray  # less their weighted mean
    groups: np.ndarray
    weights: np.ndarray
    leverage: np.ndarray  # ``leverage @ values`` is the slope
    group_leverage: np.ndarray  # the same for one value from each group


class Separation(NamedTuple):
    """Summaries of the slopes of the quantiles; for two classes, of their differences."""

    shift: float  # their mean: the least-squares slope, or the difference of the class means
    distance: float  # their mean size: for two classes, the Wasserstein-1 distance
    amplitude: float  # their RMS: for two classes, the Wasserstein-2 distance
    standard_error: float  # of the shift
    widening: float  # their trend over the quantiles: positive if the higher level is the wider


def find_patterns(
    kernel: Kernel,
    trials: NormalizedTrials,
    design: Design,
    outputs: np.ndarray,
    intercepts: np.ndarray,
    seeds: Sequence[int] | None = None,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Find the pattern of each SVM of ``design`` in each window, from its solution's outputs.

    ``seeds``, one for each window, choose the paper's Algorithm 1 and start it.

    Returns
    -------
    points : array, shape (n_windows, n_svms, 5, n_features)
        In the units of ``trials.values``: the mean of the SVM's trials; that plus the pattern; that
        plus its signed shift; and the pre-images of the first and the second class.
    diagnostics : dict of array, each of shape (n_windows, n_svms)
    """
    points = np.empty((*intercepts.shape, 5, trials.values.shape[2]))
    table = np.empty((*intercepts.shape, len(DIAGNOSTICS)))
    entries = (design.starts, design.rows, design.levels, design.groups, design.weights)
    if seeds is None:
        # The linear kernel's pattern stays Haufe's, with every output as it is.
        margin = np.inf if design.classes is None or kernel.kind == LINEAR else 1.0
        weighted, count = bool((design.weights != 1).any()), intercepts.size
        size = max(1, _VALUES_PER_CALL // trials.values[0].size)
        for first in range(0, count, size):
            span = (first, min(first + size, count))
            fit = (outputs, intercepts, margin)
            _find_robust(kernel, trials, entries, weighted, fit, span, points, table)
    else:
        for window, svm in np.ndindex(intercepts.shape):
            own = slice(*design.starts[svm : svm + 2])
            rows, *columns = (each[own] for each in entries[1:])
            _find_by_algorithm1(
                kernel.take(slice(window, window + 1)),
                trials.take(slice(window, window + 1)),
                rows,
                jit(make_regression)(*columns),
                outputs[window, own],
                np.random.default_rng(seeds[window]),
                (points[window, svm], table[window, svm]),
            )
    return points, {
        key: table[..., k].astype(kind) for k, (key, kind) in enumerate(DIAGNOSTICS.items())
    }


@jit
def _find_robust(
    kernel: Kernel,
    trials: NormalizedTrials,
    entries: tuple[np.ndarray, ...],
    weighted: bool,
    fit: tuple[np.ndarray, np.ndarray, float],
    span: tuple[int, int],
    found: np.ndarray,
    table: np.ndarray,
) -> None:
    """Take the pre-image, linear or mirrored, along which the classes differ most.

    ``span`` counts the SVMs of one window after another.
    """
    (starts, rows, levels, groups, weights), (outputs, intercepts, margin) = entries, fit
    for index in range(span[0], span[1]):
        window, svm = divmod(index, len(starts) - 1)
        values, factor = trials.values[window], trials.factor[window]
        mean, radius, points = trials.mean[window], trials.radius[window], trials.points[window]
        start, stop = starts[svm], starts[svm + 1]
        if weighted or stop - start < len(points):
            mean, radius, points = normalize_subset(
                values, factor, rows[start:stop], weights[start:stop]
            )

        # The linear kernel's pattern has every trial, as Haufe's does.
        is_artefact = find_artefacts(points, groups[start:stop])
        kept, count = np.empty(len(points), np.intp), 0
        for i in range(len(points)):
            kept[count] = start + i
            count += kernel.kind == LINEAR or not is_artefact[i]
        kept, n_artefacts = kept[:count], len(points) - count
        regression = make_regression(take(levels, kept), take(groups, kept), take(weights, kept))
        if n_artefacts:
            mean, radius, points = normalize_subset(
                values, factor, take(rows, kept), regression.weights
            )

        # An RBF kernel narrower than the trials' spread gives a witness with a peak at every trial.
        gamma = min(kernel.gamma[window], 1 / radius**2 if kernel.kind == RBF else np.inf)
        expansion = expand(kernel, gamma, _centre(trials, window, mean), radius)
        bounds = (-margin - intercepts[window, svm], margin - intercepts[window, svm])
        linear_shift, direction, separation, preimages, mirrored, n_iter, converged = (
            _choose_direction(expansion, points, take(outputs[window], kept), bounds, regression)
        )
        vectors = (times(separation.amplitude, direction), linear_shift, preimages[0], preimages[1])
        search = (1.0 * mirrored, 1.0 * n_artefacts, 1.0 * n_iter, 1.0 * converged)
        out = (found[window, svm], table[window, svm])
        _write_pattern(mean, times(1 / radius, factor), vectors, separation, search, out)


def _find_by_algorithm1(
    kernel: Kernel,
    trials: NormalizedTrials,
    rows: np.ndarray,
    regression: Regression,
    outputs: np.ndarray,
    rng: np.random.Generator,
    out: tuple[np.ndarray, np.ndarray],
) -> None:
    """Take the one pre-image of the paper's Algorithm 1 in one window, at its own length."""
    factor, weights = trials.factor[0], regression.weights
    mean, radius, points = jit(normalize_subset)(trials.values[0], factor, rows, weights)
    centre, points = jit(_centre)(trials, 0, mean), points.astype(np.float64)
    expansion = jit(expand)(kernel, kernel.gamma[0], centre, radius)
    witness = Witness(
        expansion, points, jit(offsets)(expansion, points), jit(kernel_pattern)(outputs, weights)
    )
    point, n_iter, converged = fixed_point(kernel.kind, witness, centre, radius, rng)
    separation, search = (
        jit(separate)(points @ point, regression),
        (0.0, 0.0, 1.0 * n_iter, 1.0 * converged),
    )
    jit(_write_pattern)(mean, factor / radius, (point,) * 4, separation, search, out)


@jitable
def _centre(trials: NormalizedTrials, window: int, mean: np.ndarray) -> np.ndarray:
    """Send the ``mean`` of some of a window's trials through its scaler."""
    centre = mix(1.0, mean, -1.0, trials.mean[window])
    for j in range(len(centre)):
        centre[j] = trials.centre[window, j] + centre[j] * trials.factor[window, j]
    return centre


@jitable
def _write_pattern(
    mean: np.ndarray,
    factor: np.ndarray,
    vectors: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    separation: Separation,
    search: tuple[float, float, float, float],
    out: tuple[np.ndarray, np.ndarray],
) -> None:
    """Give a pattern the sign of the shift along it, and undo the normalization by ``factor``.

    ``vectors`` are the pattern, the linear shift and the two pre-images. ``search`` holds the last
    four diagnostics.
    """
    (pattern, linear_shift, first, second), (points, diagnostics) = vectors, out
    shift, _, amplitude, standard_error, widening = separation
    share = min(1.0, (shift / amplitude) ** 2) if amplitude else 0.0
    signed = share >= SIGNED_SHARE or abs(shift) > _SIGNED_STANDARD_ERRORS * standard_error
    pattern = times(1.0 if shift >= 0 else -1.0, pattern)
    # For an axis of spread, the signed part is the shift that it was chosen over.
    signed_part = linear_shift if search[0] else times(1.0 if signed else np.sqrt(share), pattern)
    for k, vector in enumerate((times(0.0, mean), pattern, signed_part, first, second)):
        for j in range(len(mean)):
            points[k, j] = mean[j] + vector[j] / factor[j]
    diagnostics[0], diagnostics[1], diagnostics[2] = share, signed, widening > 0
    diagnostics[3], diagnostics[4], diagnostics[5], diagnostics[6] = search


@jitable
def kernel_pattern(outputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the ``p`` of ``W = sum_i p_i phi(z_i)``, the covariance of phi with the outputs."""
    total, mean = 0.0, 0.0
    # Measured from the first output, constant outputs give exact zeros.
    for i in range(len(outputs)):
        total += weights[i]
        mean += weights[i] * (outputs[i] - outputs[0])
    mean = outputs[0] + mean / total
    coefs = np.empty(len(outputs))
    for i in range(len(outputs)):
        coefs[i] = weights[i] / total * (outputs[i] - mean)
    return coefs


@jitable
def _choose_direction(
    kernel: Expansion,
    points: np.ndarray,
    outputs: np.ndarray,
    bounds: tuple[float, float],
    regression: Regression,
) -> tuple[np.ndarray, np.ndarray, Separation, np.ndarray, bool, int, bool]:
    """Return the linear shift; the unit direction, its separation, pre-images and how it went."""
    coefs, point_offsets = (
        unit(kernel_pattern(outputs, regression.weights)),
        offsets(kernel, points),
    )
    # Beyond its margin nothing holds an SVM's output down, and noise can drive it far.
    clipped = np.empty(len(outputs))
    for i in range(len(outputs)):
        clipped[i] = min(max(outputs[i], bounds[0]), bounds[1])
    linear = unit(combine(kernel_pattern(clipped, regression.weights), points))
    direction, best = linear, separate(project(points, linear), regression)
    linear_shift = times(best.shift, linear)
    preimages, winner = np.zeros((2, len(linear))), 0.0
    trials, n_iter, converged = _extreme_trials(points, coefs), 0, True

    for side in range(2):
        sign = 2.0 * side - 1
        witness = Witness(kernel, points, point_offsets, times(sign, coefs))
        trial = trials[side]
        preimage = find_preimage(witness, (times(sign, linear), trial), False, _TOL, MAX_ITER)
        for k in range(len(linear)):
            preimages[side, k] = preimage.point[k]
        n_iter, converged = n_iter + preimage.n_iter, converged and preimage.converged
        if _sees_spread(kernel):
            axis = find_preimage(witness, (preimage.point, trial), True, _ROUGH_TOL, MAX_ITER)
            n_iter += axis.n_iter
            separation = separate(project(points, unit(axis.point)), regression)
            if separation.distance > best.distance:
                direction, best, winner = axis.point, separation, sign

    if winner:
        witness = Witness(kernel, points, point_offsets, times(winner, coefs))
        axis = find_preimage(witness, (direction, times(0.0, direction)), True, _TOL, MAX_ITER)
        n_iter, converged = n_iter + axis.n_iter, converged and axis.converged
        direction = unit(axis.point)
        best = separate(project(points, direction), regression)
    return linear_shift, direction, best, preimages, winner != 0, n_iter, converged


@jitable
def _extreme_trials(points: np.ndarray, coefs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return an extreme trial of each class, to start a search where the means do not differ.

    The coefficients alone would not do: all trials on the margin have the same one.
    """
    lowest, highest, first, second = 0.0, 0.0, 0, 0
    for i in range(len(coefs)):
        leverage = coefs[i] * dot(points[i], points[i])
        if leverage < lowest:
            lowest, first = leverage, i
        if leverage > highest:
            highest, second = leverage, i
    return times(abs(lowest), points[first]), times(highest, points[second])


@jitable
def _sees_spread(kernel: Expansion) -> bool:
    """Whether the witness has an even part. Without one, a search would climb rounding error."""
    if kernel.profile == EXP or (kernel.profile == POWER and kernel.degree % 2 == 0):
        return True
    largest = 0.0
    for value in kernel.linear:
        largest = max(largest, abs(value))
    is_linear = kernel.profile == POWER and kernel.degree == 1
    return not is_linear and abs(kernel.constant) + largest > 1e-6 * kernel.scale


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
def separate(projections: np.ndarray, regression: Regression) -> Separation:
    """Measure how the quantiles of ``projections`` (n_trials,) change with the levels."""
    levels, groups, weights, leverage, group_leverage = regression
    n, n_groups = len(projections), len(group_leverage)
    shift, total, mean = dot(leverage, projections), 0.0, dot(weights, projections)
    for trial in range(n):
        total += weights[trial]
    # Quantiles are taken about the line, or its rise within a wide group would count as spread.
    residuals, variance = np.empty(n), 0.0
    for trial in range(n):
        residuals[trial] = projections[trial] - mean / total - shift * levels[trial]
        variance += (leverage[trial] * residuals[trial]) ** 2

    values, cumulative = np.empty((n_groups, n)), np.empty((n_groups, n))
    counts, totals, sums = np.zeros(n_groups, np.intp), np.zeros(n_groups), np.zeros(n_groups)
    for trial in argsort(residuals):
        group = groups[trial]
        totals[group] += weights[trial]
        sums[group] += weights[trial] * residuals[trial]
        values[group, counts[group]] = group_leverage[group] * residuals[trial]
        cumulative[group, counts[group]] = totals[group]
        counts[group] += 1
    base = shift
    for group in range(n_groups):
        base -= group_leverage[group] * sums[group] / totals[group]
        for k in range(counts[group] - 1):
            cumulative[group, k] /= totals[group]
        cumulative[group, counts[group] - 1] = 1.0

    # The quantile functions are staircases: integrate from one step of any to the next.
    distance, power, level, steps = 0.0, 0.0, 0.0, np.zeros(n_groups, np.intp)
    widening = 0.0
    while level < 1:
        slope, reached = base, 1.0
        for group in range(n_groups):
            slope += values[group, steps[group]]
            reached = min(reached, cumulative[group, steps[group]])
        distance += (reached - level) * abs(slope)
        power += (reached - level) * slope**2
        widening += (reached - level) * (reached + level - 1) * slope
        level = reached
        for group in range(n_groups):
            steps[group] += not cumulative[group, steps[group]] > level
    return Separation(shift, distance, np.sqrt(power), np.sqrt(variance), widening)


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
