"""The pattern of one two-class SVM: a direction and an amplitude."""

from typing import NamedTuple

import numpy as np

from .algorithm1 import fixed_point
from .amplitude import Separation, separate
from .cloud import Cloud
from .jit import jit
from .kernels import EXP, POWER, Form, Kernel, offsets
from .preimage import MAX_ITER, Witness, find_mirrored, find_preimage
from .vectors import combine, dot, project, times, unit

# In radians. A mirrored pre-image is sought roughly, and finished only if it is chosen.
_TOL = 4e-3
_ROUGH_TOL = 0.05


class Contrast(NamedTuple):
    """The trials of two classes about their weighted mean, and an SVM's outputs on them."""

    cloud: Cloud
    outputs: np.ndarray
    is_second: np.ndarray
    weights: np.ndarray


class Pattern(NamedTuple):
    """A pattern, second class minus first, in the space that the SVM saw."""

    centre: np.ndarray
    vector: np.ndarray
    preimages: np.ndarray  # (2, n_features): of the first class, then the second
    shift_share: float
    mirrored: bool
    n_iter: int
    converged: bool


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
    cloud, outputs, is_second, weights = contrast
    form = kernel.on(cloud)
    points = cloud.points.astype(np.float32, copy=False)
    direction, separation, preimages, mirrored, n_iter, converged = _choose_direction(
        form, _sees_spread(form), points, outputs, is_second, weights
    )
    vector = separation.amplitude * direction
    return _pattern(cloud, vector, separation, preimages, mirrored, n_iter, converged)


def paper_pattern(kernel: Kernel, contrast: Contrast, rng: np.random.Generator) -> Pattern:
    """Take the one pre-image of the paper's Algorithm 1, at the length that it has."""
    cloud, outputs, is_second, weights = contrast
    cloud = cloud._replace(points=cloud.points.astype(np.float64))
    point, n_iter, converged = fixed_point(kernel, cloud, kernel_pattern(outputs, weights), rng)
    separation = separate(cloud.points @ point, is_second, weights)
    return _pattern(cloud, point, separation, np.array([point, point]), False, n_iter, converged)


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
    shift, _, amplitude = separation
    share = min(1.0, (shift / amplitude) ** 2) if amplitude else 0.0
    vector = vector * (cloud.radius if shift >= 0 else -cloud.radius)
    return Pattern(
        cloud.centre, vector, cloud.restore(preimages), share, mirrored, n_iter, converged
    )


@jit
def _choose_direction(
    form: Form,
    sees_spread: bool,
    points: np.ndarray,
    outputs: np.ndarray,
    is_second: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, Separation, np.ndarray, bool, int, bool]:
    """Return the unit direction, the separation along it, both pre-images and how it went."""
    coefs, point_offsets = unit(kernel_pattern(outputs, weights)), offsets(form, points)
    linear = unit(combine(coefs, points))
    direction, best = linear, separate(project(points, linear), is_second, weights)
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
            separation = separate(project(points, unit(axis.point)), is_second, weights)
            if separation.distance > best.distance:
                direction, best, winner = axis.point, separation, sign

    if winner:
        witness = Witness(form, points, point_offsets, times(winner, coefs))
        axis = find_mirrored(witness, direction, times(0.0, direction), _TOL, MAX_ITER)
        n_iter, converged = n_iter + axis.n_iter, converged and axis.converged
        direction = unit(axis.point)
        best = separate(project(points, direction), is_second, weights)
    return direction, best, preimages, winner != 0, n_iter, converged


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
