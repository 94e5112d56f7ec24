"""Pre-images of the kernel-space pattern ``W = sum_i p_i phi(z_i)``.

Both searches maximise the witness ``g(x) = <W, phi(x)> = sum_i p_i k(x, z_i)``, on normalized
points, by conjugate gradients along great circles. No step lowers the objective.
"""

from typing import NamedTuple

import numpy as np

from .jit import combine, dot, jit, jitable, mix, project, times
from .kernels import POLY, RBF, SIGMOID, Expansion, offsets, profile_slopes, profile_values

# In RMS distances of the trials from their mean.
BALL_RADIUS = 2.0  # wide enough to hold the RBF kernel's unconstrained pre-image
MIRROR_RADIUS = 0.5  # further out, the RBF kernel sees too few trials
MAX_ITER = 500

# For Algorithm 1.
_MAX_FIXED_POINT_ITER = 1000
_MIN_CHANGE = 1e-3
_FAR_AWAY = 100  # RMS distances from the mean; a saturated kernel can seem to converge there
_COLLAPSED = 1e-9  # nearer than this, the direction from the mean is rounding error


class Witness(NamedTuple):
    """The function ``g``: a kernel, float32 points, their offsets and the coefficients ``p``."""

    kernel: Expansion
    points: np.ndarray
    offsets: np.ndarray
    coefs: np.ndarray


class Search(NamedTuple):
    """Where a search ended."""

    point: np.ndarray
    n_iter: int
    converged: bool


@jitable
def find_preimage(
    witness: Witness,
    starts: tuple[np.ndarray, np.ndarray],
    mirrored: bool,
    tol: float,
    max_iter: int,
) -> Search:
    """Climb from the better of two directions until a step turns by less than ``tol`` radians.

    It maximises ``g(x)`` inside a ball. If ``mirrored``, it maximises ``g(x) + g(-x)`` on a sphere,
    which gives the axis along which the class varies more.

    A ball is the shadow of a sphere of one more dimension, so the state is a unit vector whose
    last entry is a height, and ``x`` is ``radius`` times the rest. A height of 0 stays 0.
    """
    start_length, radius = (MIRROR_RADIUS, MIRROR_RADIUS) if mirrored else (1.0, BALL_RADIUS)
    n_sides = 1 + mirrored
    n_features = len(starts[0])
    state, terms, value = np.zeros(n_features + 1), np.zeros(len(witness.coefs)), -np.inf
    for start in starts:
        length = np.sqrt(dot(start, start))
        if length > 0:
            trial = np.empty(n_features + 1)
            for k in range(n_features):
                trial[k] = start[k] / length * (start_length / radius)
            trial[-1] = np.sqrt(1 - (start_length / radius) ** 2)
            trial_terms = _linear_terms(witness, radius, trial)
            trial_value = _objective(witness, radius, n_sides, trial_terms, trial[-1])
            if trial_value > value:
                state, terms, value = trial, trial_terms, trial_value

    heading, gradient = np.zeros(n_features + 1), np.zeros(n_features + 1)
    angle, n_iter, converged = 0.25, 0, False
    while not converged and n_iter < max_iter:
        previous, gradient = gradient, _gradient(witness, radius, n_sides, terms, state)
        heading = _conjugate(state, gradient, previous, heading)
        length = np.sqrt(dot(heading, heading))
        if not 0 < length < np.inf:
            converged = length == 0
            break
        tangent = times(1 / length, heading)
        tangent_terms = _linear_terms(witness, radius, tangent)
        circle = (terms, tangent_terms, state[-1], tangent[-1])
        slope = dot(gradient, tangent)
        angle, value = _line_search(witness, radius, n_sides, circle, value, slope, angle)
        cos, sin = np.cos(angle), np.sin(angle)
        heading = mix(length * cos, tangent, -length * sin, state)
        state, terms = mix(cos, state, sin, tangent), mix(cos, terms, sin, tangent_terms)
        n_iter += 1
        converged = angle < tol
    return Search(times(radius, state[:-1]), n_iter, converged)


@jitable
def _conjugate(
    state: np.ndarray, gradient: np.ndarray, previous: np.ndarray, heading: np.ndarray
) -> np.ndarray:
    """Return the Polak-Ribiere direction, or the gradient where that does not lead uphill."""
    size = dot(gradient, gradient)
    memory = (size - dot(gradient, previous)) / dot(previous, previous)
    if not (0 < memory < 1e6 and size + memory * dot(heading, gradient) > 0.1 * size):
        memory = 0.0
    heading = mix(1.0, gradient, memory, heading)
    return mix(1.0, heading, -dot(heading, state), state)


@jitable
def _line_search(
    witness: Witness,
    radius: float,
    n_sides: int,
    circle: tuple[np.ndarray, np.ndarray, float, float],
    value: float,
    slope: float,
    angle: float,
) -> tuple[float, float]:
    """Return an angle along ``circle`` that raises the objective (or 0), and the new value."""
    terms, tangent_terms, height, tangent_height = circle
    best_angle, best_value = 0.0, value
    for _ in range(12):
        cos, sin = np.cos(angle), np.sin(angle)
        moved = mix(cos, terms, sin, tangent_terms)
        reached = _objective(witness, radius, n_sides, moved, cos * height + sin * tangent_height)
        if reached > best_value:
            best_angle, best_value = angle, reached
        elif best_angle > 0:
            break
        # The peak of the parabola through the start, its slope and this point.
        sag = slope * angle - (reached - value)
        peak = slope * angle**2 / (2 * sag) if sag > 0 else np.inf
        peak = min(max(peak, angle / 10), 4 * angle, np.pi / 2)
        if best_angle > 0 and abs(peak - angle) < 0.1 * angle:
            break
        angle = peak
    return best_angle, best_value


@jitable
def _linear_terms(witness: Witness, radius: float, state: np.ndarray) -> np.ndarray:
    """Return the part of each kernel argument that is linear in the state.

    A line search mixes these, and so never touches the points.
    """
    kernel = witness.kernel
    terms, shared = project(witness.points, state), dot(kernel.linear, state)
    for i in range(len(terms)):
        terms[i] = radius * (kernel.scale * terms[i] + shared)
    return terms


@jitable
def _arguments(
    witness: Witness, radius: float, side: float, terms: np.ndarray, height: float
) -> np.ndarray:
    """Return the kernel's argument between ``side * x`` and each point."""
    own = witness.kernel.constant + witness.kernel.quadratic * radius**2 * (1 - height**2)
    arguments = np.empty(len(terms))
    for i in range(len(terms)):
        arguments[i] = side * terms[i] + witness.offsets[i] + own
    return arguments


@jitable
def _objective(
    witness: Witness, radius: float, n_sides: int, terms: np.ndarray, height: float
) -> float:
    values, total = np.empty(len(terms)), 0.0
    for flip in range(n_sides):
        arguments = _arguments(witness, radius, 1.0 - 2 * flip, terms, height)
        profile_values(witness.kernel.profile, witness.kernel.degree, arguments, values)
        total += dot(witness.coefs, values)
    return total


@jitable
def _gradient(
    witness: Witness, radius: float, n_sides: int, terms: np.ndarray, state: np.ndarray
) -> np.ndarray:
    """Return the objective's gradient in the plane tangent to the state."""
    kernel, n = witness.kernel, len(terms)
    slopes, pulls, radial = np.empty(n), np.zeros(n), 0.0
    for flip in range(n_sides):
        side = 1.0 - 2 * flip
        arguments = _arguments(witness, radius, side, terms, state[-1])
        profile_slopes(kernel.profile, kernel.degree, arguments, slopes)
        radial += dot(witness.coefs, slopes)
        for i in range(n):
            pulls[i] += side * witness.coefs[i] * slopes[i]

    gradient, pulled, total = np.empty(len(state)), combine(pulls, witness.points), 0.0
    for i in range(n):
        total += pulls[i]
    for k in range(len(pulled)):
        gradient[k] = radius * (kernel.scale * pulled[k] + total * kernel.linear[k])
    gradient[-1] = -2 * kernel.quadratic * radius**2 * state[-1] * radial
    return mix(1.0, gradient, -dot(gradient, state), state)


def fixed_point(
    kind: int,
    witness: Witness,
    centre: np.ndarray,
    radius: float,
    rng: np.random.Generator,
) -> Search:
    """Run Algorithm 1 of doi:10.1016/j.eswa.2024.123993, with its misprints corrected.

    It iterates Eq. 7, 8 or 9 from a standard normal start, on float64 points that stand for the
    trials ``centre + radius * x``. If the iteration diverges, the result is the centre.
    """
    kernel, points, point_offsets, coefs = witness
    if not coefs.any():
        return Search(np.zeros_like(centre), 0, True)
    values, slopes = np.empty((2, len(coefs) + 1))
    # Eqs. 8 and 9 measure the trials from the origin; the other kernels do not mind.
    origin = -centre / radius * (kind in (POLY, SIGMOID))
    point = (rng.standard_normal(len(centre)) - centre) / radius
    errors: list[float] = []
    converged = False
    with np.errstate(all="ignore"):
        for n_iter in range(_MAX_FIXED_POINT_ITER + 1):
            own = jit(offsets)(kernel, point[np.newaxis])[0]
            inner = np.append(points @ point, point @ point)
            arguments = kernel.scale * inner + np.append(point_offsets, own) + own
            jit(profile_values)(kernel.profile, kernel.degree, arguments, values)
            error = values[-1] - 2 * coefs @ values[:-1]  # Eq. 6
            converged = any(abs(old - error) <= _MIN_CHANGE * abs(old) for old in errors[-2:])
            if converged or not np.isfinite(error) or n_iter == _MAX_FIXED_POINT_ITER:
                break
            errors.append(error)
            jit(profile_slopes)(kernel.profile, kernel.degree, arguments, slopes)
            pulls = coefs * slopes[:-1]
            denominator = pulls.sum() if kind == RBF else slopes[-1]
            point = origin + (pulls @ points - pulls.sum() * origin) / denominator
        if not _COLLAPSED < np.linalg.norm(point) < _FAR_AWAY:
            return Search(np.zeros_like(point), n_iter, False)
    return Search(point, n_iter, converged)
