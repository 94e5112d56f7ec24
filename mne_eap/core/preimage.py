"""Pre-images of the kernel-space pattern ``W = sum_i p_i phi(z_i)``.

The search maximises the witness function ``g(x) = <W, phi(x)> = sum_i p_i k(x, z_i)`` on normalized
points, by conjugate gradients along great circles of a sphere. No step lowers the objective.
"""

from typing import NamedTuple

import numpy as np

from .artefacts import CleanTrials, DesignArrays, clean_trials
from .design import Design
from .jit import combine, dot, jit, jitable, mix, project, take, times, unit
from .kernels import LINEAR, RBF, Expansion, Kernel, expand, offsets, profile_slopes, profile_values
from .normalization import NormalizedTrials
from .pattern import design_arrays, split_svms
from .regression import covariance_coefs

# The radius of the search, in units of the trials' RMS distance from their mean. It is large enough
# to contain the RBF kernel's unconstrained pre-image.
_RADIUS = 2.0
_TOL = 4e-3  # radians
_MAX_ITER = 500


class Witness(NamedTuple):
    """The function ``g``: a kernel, float32 points, their offsets and the coefficients ``p``."""

    kernel: Expansion
    points: np.ndarray
    offsets: np.ndarray
    coefs: np.ndarray


class SearchResult(NamedTuple):
    """The result of a search for a pre-image."""

    point: np.ndarray
    n_iter: int
    converged: bool


def find_preimages(
    kernel: Kernel, trials: NormalizedTrials, design: Design, outputs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the most typical point of each class, for each SVM in each window.

    ``outputs`` (n_windows, n_entries) are the SVMs' outputs on their training trials. Return the
    points in the units of ``trials.values``, (n_windows, n_svms, 2, n_features), then the number of
    iterations and whether both searches converged, each (n_windows, n_svms).
    """
    shape = (len(outputs), design.n_svms)
    found = (
        np.empty((*shape, 2, trials.values.shape[2])),
        np.zeros(shape, int),
        np.ones(shape, bool),
    )
    for span in split_svms(trials, design):
        _find_all(kernel, trials, design_arrays(design), outputs, span, found)
    return found


@jit
def _find_all(
    kernel: Kernel,
    trials: NormalizedTrials,
    entries: DesignArrays,
    outputs: np.ndarray,
    span: tuple[int, int],
    out: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    found, n_iter, converged = out
    for index in range(span[0], span[1]):
        window, svm = divmod(index, len(entries[0]) - 1)
        clean = clean_trials(trials, window, entries, svm, kernel.kind == LINEAR)
        kept, mean, radius, points, regression = clean
        # Cap gamma: an RBF kernel narrower than the radius gives g a peak at every trial.
        gamma = min(kernel.gamma[window], 1 / radius**2 if kernel.kind == RBF else np.inf)
        expansion = expand(kernel, gamma, scaled_mean(clean, trials, window), radius)
        coefs = unit(covariance_coefs(take(outputs[window], kept), regression.weights))
        point_offsets = offsets(expansion, points)
        for side in range(2):
            witness = Witness(expansion, points, point_offsets, times(2.0 * side - 1, coefs))
            starts = (combine(witness.coefs, points), _extreme_trial(witness))
            search = find_preimage(witness, starts, _TOL, _MAX_ITER)
            for j in range(len(mean)):
                found[window, svm, side, j] = (
                    mean[j] + radius * search.point[j] / trials.factor[window, j]
                )
            n_iter[window, svm] += search.n_iter
            converged[window, svm] &= search.converged


@jitable
def scaled_mean(clean: CleanTrials, trials: NormalizedTrials, window: int) -> np.ndarray:
    """Return the mean of the ``clean`` trials after the window's scaler."""
    centre = mix(1.0, clean.mean, -1.0, trials.mean[window])
    for j in range(len(centre)):
        centre[j] = trials.centre[window, j] + centre[j] * trials.factor[window, j]
    return centre


@jitable
def _extreme_trial(witness: Witness) -> np.ndarray:
    """Return the direction of the trial with the largest coefficient times squared norm.

    It starts the search when the class means do not differ. The coefficients alone would not single
    out a trial, because all the trials on the margin have the same one.
    """
    highest, chosen = 0.0, 0
    for i, point in enumerate(witness.points):
        score = witness.coefs[i] * dot(point, point)
        if score > highest:
            highest, chosen = score, i
    return times(highest, witness.points[chosen])


@jitable
def find_preimage(
    witness: Witness, starts: tuple[np.ndarray, np.ndarray], tol: float, max_iter: int
) -> SearchResult:
    """Maximise ``g(x)`` inside a ball, from the better of two starting directions.

    The ball is the projection of a sphere in one more dimension, on which the search needs no
    bounds. So the state is a unit vector: its last entry is the "height", and ``x`` is the radius
    times the other entries. The search stops when a step turns the state by less than ``tol``
    radians.
    """
    n_features = len(starts[0])
    state, terms, value = np.zeros(n_features + 1), np.zeros(len(witness.coefs)), -np.inf
    for start in starts:
        length = np.sqrt(dot(start, start))
        if length > 0:
            candidate = np.empty(n_features + 1)
            for k in range(n_features):
                candidate[k] = start[k] / length / _RADIUS
            candidate[-1] = np.sqrt(1 - 1 / _RADIUS**2)
            candidate_terms = _linear_terms(witness, candidate)
            candidate_value = _objective(witness, candidate_terms, candidate[-1])
            if candidate_value > value:
                state, terms, value = candidate, candidate_terms, candidate_value

    direction, gradient = np.zeros(n_features + 1), np.zeros(n_features + 1)
    angle, n_iter, converged = 0.25, 0, False
    while not converged and n_iter < max_iter:
        previous, gradient = gradient, _gradient(witness, terms, state)
        direction = _conjugate(state, gradient, previous, direction)
        length = np.sqrt(dot(direction, direction))
        if not 0 < length < np.inf:
            converged = length == 0
            break
        tangent = times(1 / length, direction)
        tangent_terms = _linear_terms(witness, tangent)
        circle = (terms, tangent_terms, state[-1], tangent[-1])
        slope = dot(gradient, tangent)
        angle, value = _line_search(witness, circle, value, slope, angle)
        cos, sin = np.cos(angle), np.sin(angle)
        direction = mix(length * cos, tangent, -length * sin, state)
        state, terms = mix(cos, state, sin, tangent), mix(cos, terms, sin, tangent_terms)
        n_iter += 1
        converged = angle < tol
    return SearchResult(times(_RADIUS, state[:-1]), n_iter, converged)


@jitable
def _conjugate(
    state: np.ndarray, gradient: np.ndarray, previous: np.ndarray, direction: np.ndarray
) -> np.ndarray:
    """Return the Polak-Ribiere direction, or the gradient if that is not an ascent direction."""
    squared_norm = dot(gradient, gradient)
    beta = (squared_norm - dot(gradient, previous)) / dot(previous, previous)
    if not (0 < beta < 1e6 and squared_norm + beta * dot(direction, gradient) > 0.1 * squared_norm):
        beta = 0.0
    direction = mix(1.0, gradient, beta, direction)
    return mix(1.0, direction, -dot(direction, state), state)


@jitable
def _line_search(
    witness: Witness,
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
        reached = _objective(witness, moved, cos * height + sin * tangent_height)
        if reached > best_value:
            best_angle, best_value = angle, reached
        elif best_angle > 0:
            break
        # Next try the peak of the parabola fitted to the start's value and slope and to this value.
        deficit = slope * angle - (reached - value)
        peak = slope * angle**2 / (2 * deficit) if deficit > 0 else np.inf
        peak = min(max(peak, angle / 10), 4 * angle, np.pi / 2)
        if best_angle > 0 and abs(peak - angle) < 0.1 * angle:
            break
        angle = peak
    return best_angle, best_value


@jitable
def _linear_terms(witness: Witness, state: np.ndarray) -> np.ndarray:
    """Return the part of each kernel argument that is linear in the state.

    The line search takes linear combinations of these terms, so it needs no product with the
    points.
    """
    kernel = witness.kernel
    terms, shared = project(witness.points, state), dot(kernel.linear, state)
    for i in range(len(terms)):
        terms[i] = _RADIUS * (kernel.scale * terms[i] + shared)
    return terms


@jitable
def _arguments(witness: Witness, terms: np.ndarray, height: float) -> np.ndarray:
    """Return the argument of the kernel's profile between ``x`` and each point."""
    offset = witness.kernel.constant + witness.kernel.quadratic * _RADIUS**2 * (1 - height**2)
    arguments = np.empty(len(terms))
    for i in range(len(terms)):
        arguments[i] = terms[i] + witness.offsets[i] + offset
    return arguments


@jitable
def _objective(witness: Witness, terms: np.ndarray, height: float) -> float:
    values, kernel = np.empty(len(terms)), witness.kernel
    profile_values(kernel.profile, kernel.degree, _arguments(witness, terms, height), values)
    return dot(witness.coefs, values)


@jitable
def _gradient(witness: Witness, terms: np.ndarray, state: np.ndarray) -> np.ndarray:
    """Return the objective's gradient in the plane tangent to the state."""
    kernel, weighted_slopes, total = witness.kernel, np.empty(len(terms)), 0.0
    profile_slopes(
        kernel.profile, kernel.degree, _arguments(witness, terms, state[-1]), weighted_slopes
    )
    for i in range(len(weighted_slopes)):
        weighted_slopes[i] *= witness.coefs[i]
        total += weighted_slopes[i]
    gradient, weighted_points = np.empty(len(state)), combine(weighted_slopes, witness.points)
    for k in range(len(weighted_points)):
        gradient[k] = _RADIUS * (kernel.scale * weighted_points[k] + total * kernel.linear[k])
    gradient[-1] = -2 * kernel.quadratic * _RADIUS**2 * state[-1] * total
    return mix(1.0, gradient, -dot(gradient, state), state)
