"""The pattern of one SVM: a direction and an amplitude."""

from typing import NamedTuple

import numpy as np

from .design import Design
from .jit import argsort, combine, dot, jit, project, times, unit
from .kernels import EXP, POWER, Form, Kernel, offsets
from .normalization import Cloud, Trials
from .preimage import MAX_ITER, Witness, find_mirrored, find_preimage, fixed_point

# In radians. A mirrored pre-image is sought roughly, and finished only if it is chosen.
_TOL = 4e-3
_ROUGH_TOL = 0.05

# A pattern has a sign if it is mostly shift, or if its shift is beyond doubt.
SIGNED_SHARE = 0.5
_SIGNED_STANDARD_ERRORS = 3.5


class Separation(NamedTuple):
    """Summaries of the slopes of the quantiles; for two classes, of their differences."""

    shift: float  # their mean: the least-squares slope, or the difference of the class means
    distance: float  # their mean size: for two classes, the Wasserstein-1 distance
    amplitude: float  # their RMS: for two classes, the Wasserstein-2 distance
    standard_error: float  # of the shift
    widening: float  # their trend over the quantiles: positive if the higher level is the wider


class Contrast(NamedTuple):
    """Trials, their design, and an SVM whose decision values are ``outputs + intercept``."""

    cloud: Cloud  # about their weighted mean
    outputs: np.ndarray
    intercept: float
    margin: float  # 1 for a classifier; a regression has none, which is infinity
    design: Design


class Pattern(NamedTuple):
    """A pattern, the change for one unit of the design, in the space that the SVM saw."""

    centre: np.ndarray
    vector: np.ndarray
    shift: np.ndarray  # the same if that is a signed shift; else the shift that it was chosen over
    preimages: np.ndarray  # (2, n_features): of the first class, then the second
    shift_share: float
    signed: bool
    second_wider: bool
    mirrored: bool
    n_iter: int
    converged: bool
    n_artefacts: int = 0


@jit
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


def robust_pattern(kernel: Kernel, contrast: Contrast) -> Pattern:
    """Take the pre-image, linear or mirrored, along which the classes differ most."""
    # The linear kernel's pattern stays Haufe's, with every trial and every output as it is.
    n_artefacts = 0
    if kernel.name == "linear":
        contrast = contrast._replace(margin=np.inf)
    else:
        contrast, n_artefacts = _without_artefacts(contrast)
    cloud, outputs, intercept, margin, design = contrast
    if kernel.name == "rbf":
        # A kernel narrower than the cloud gives a witness with a peak at every trial.
        kernel = kernel._replace(gamma=min(kernel.gamma, cloud.radius**-2))
    form, bounds = kernel.on(cloud), (-margin - intercept, margin - intercept)
    linear_shift, direction, separation, *course = _choose_direction(
        form, _sees_spread(form), _float32(cloud), outputs, bounds, design
    )
    pattern = _pattern(cloud, separation.amplitude * direction, separation, *course)
    shift = cloud.radius * linear_shift if pattern.mirrored else pattern.shift
    return pattern._replace(shift=shift, n_artefacts=n_artefacts)


def paper_pattern(kernel: Kernel, contrast: Contrast, rng: np.random.Generator) -> Pattern:
    """Take the one pre-image of the paper's Algorithm 1, at the length that it has."""
    cloud, outputs, _, _, design = contrast
    cloud = cloud._replace(points=cloud.points.astype(np.float64))
    coefs = kernel_pattern(outputs, design.weights)
    point, n_iter, converged = fixed_point(kernel, cloud, coefs, rng)
    separation = separate(cloud.points @ point, design)
    return _pattern(cloud, point, separation, np.array([point, point]), False, n_iter, converged)


def _float32(cloud: Cloud) -> np.ndarray:
    return cloud.points.astype(np.float32, copy=False)


def _without_artefacts(contrast: Contrast) -> tuple[Contrast, int]:
    cloud, outputs, intercept, margin, design = contrast
    marked = find_artefacts(_float32(cloud), design.groups, len(design.group_leverage))
    if count := int(np.count_nonzero(marked)):
        kept = ~marked
        design = Design.of(design.levels[kept], design.groups[kept], design.weights[kept])
        cloud = Trials.of(cloud.restore(cloud.points[kept]), design.weights).cloud()
        contrast = Contrast(cloud, outputs[kept], intercept, margin, design)
    return contrast, count


def _pattern(
    cloud: Cloud,
    vector: np.ndarray,
    separation: Separation,
    preimages: np.ndarray,
    mirrored: bool,
    n_iter: int,
    converged: bool,
) -> Pattern:
    """Leave the cloud's coordinates, and give ``vector`` the sign of the shift along it."""
    shift, _, amplitude, standard_error, widening = separation
    share = min(1.0, (shift / amplitude) ** 2) if amplitude else 0.0
    signed = share >= SIGNED_SHARE or abs(shift) > _SIGNED_STANDARD_ERRORS * standard_error
    vector = vector * (cloud.radius if shift >= 0 else -cloud.radius)
    course = (share, signed, widening > 0, mirrored, n_iter, converged)
    signed_part = vector if signed else vector * share**0.5
    return Pattern(cloud.centre, vector, signed_part, cloud.restore(preimages), *course)


@jit
def _choose_direction(
    form: Form,
    sees_spread: bool,
    points: np.ndarray,
    outputs: np.ndarray,
    bounds: tuple[float, float],
    design: Design,
) -> tuple[np.ndarray, np.ndarray, Separation, np.ndarray, bool, int, bool]:
    """Return the linear shift; the unit direction, its separation, pre-images and how it went."""
    coefs, point_offsets = unit(kernel_pattern(outputs, design.weights)), offsets(form, points)
    # Beyond its margin nothing holds an SVM's output down, and noise can drive it far.
    clipped = np.empty(len(outputs))
    for i in range(len(outputs)):
        clipped[i] = min(max(outputs[i], bounds[0]), bounds[1])
    linear = unit(combine(kernel_pattern(clipped, design.weights), points))
    direction, best = linear, separate(project(points, linear), design)
    linear_shift = times(best.shift, linear)
    preimages, winner = np.zeros((2, len(linear))), 0.0
    trials, n_iter, converged = _telling_trials(points, coefs), 0, True

    for side in range(2):
        sign = 2.0 * side - 1
        witness = Witness(form, points, point_offsets, times(sign, coefs))
        trial = trials[side]
        preimage = find_preimage(witness, times(sign, linear), trial, _TOL, MAX_ITER)
        for k in range(len(linear)):
            preimages[side, k] = preimage.point[k]
        n_iter, converged = n_iter + preimage.n_iter, converged and preimage.converged
        if sees_spread:
            axis = find_mirrored(witness, preimage.point, trial, _ROUGH_TOL, MAX_ITER)
            n_iter += axis.n_iter
            separation = separate(project(points, unit(axis.point)), design)
            if separation.distance > best.distance:
                direction, best, winner = axis.point, separation, sign

    if winner:
        witness = Witness(form, points, point_offsets, times(winner, coefs))
        axis = find_mirrored(witness, direction, times(0.0, direction), _TOL, MAX_ITER)
        n_iter, converged = n_iter + axis.n_iter, converged and axis.converged
        direction = unit(axis.point)
        best = separate(project(points, direction), design)
    return linear_shift, direction, best, preimages, winner != 0, n_iter, converged


@jit
def _telling_trials(points: np.ndarray, coefs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a trial of each class as a start that needs no shift of the mean.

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


def _sees_spread(form: Form) -> bool:
    """Whether the witness has an even part. Without one, a search would climb rounding error."""
    if form.profile == EXP or (form.profile == POWER and form.degree % 2 == 0):
        return True
    is_linear = form.profile == POWER and form.degree == 1
    return not is_linear and bool(abs(form.base) + np.abs(form.tilt).max() > 1e-6 * form.scale)


@jit
def separate(projections: np.ndarray, design: Design) -> Separation:
    """Relate ``projections`` of shape (n_trials,) to the design."""
    levels, groups, weights, leverage, group_leverage = design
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


@jit
def find_artefacts(points: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """Mark the trials that lie far out from the centre, if they are few in their group.

    Far is four times the group's median distance, and a little more in so few dimensions that
    normal noise would reach that. Beyond a tenth of the group, they are an effect.
    """
    n, n_features = points.shape
    squares, marked = np.empty(n), np.zeros(n, np.bool_)
    for i in range(n):
        squares[i] = dot(points[i], points[i])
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
