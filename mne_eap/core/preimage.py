"""Pre-images of the kernel-space pattern ``W = sum_i p_i phi(z_i)``.

The search maximises the witness ``g(x) = <W, phi(x)> = sum_i p_i k(x, z_i)``, on normalized points,
by conjugate gradients along great circles. No step lowers the objective.
"""

from typing import NamedTuple

import numpy as np

from .artefacts import CleanTrials, Entries, clean_trials
from .design import Design
from .jit import combine, dot, jit, jitable, mix, project, take, times, unit
from .kernels import LINEAR, RBF, Expansion, Kernel, expand, offsets, profile_slopes, profile_values
from .normalization import NormalizedTrials
from .pattern import entries_of, split_svms
from .regression import covariance_coefs

# In RMS distances of the trials from their mean: enough for the RBF kernel's unbounded pre-image.
_RADIUS = 2.0
_TOL = 4e-3  # radians
_MAX_ITER = 500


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


def find_preimages(
    kernel: Kernel, trials: NormalizedTrials, design: Design, outputs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the point that most typifies each class of each SVM, from its solution's outputs.

    Return the points in the units of ``trials.values``, (n_windows, n_svms, 2, n_features), and the
    number of steps and whether they sufficed, each (n_windows, n_svms).
    """
    shape = (len(outputs), design.n_svms)
    found = (
        np.empty((*shape, 2, trials.values.shape[2])),
        np.zeros(shape, int),
        np.ones(shape, bool),
    )
    for span in split_svms(trials, design):
        _find_all(kernel, trials, entries_of(design), outputs, span, found)
    return found


@jit
def _find_all(
    kernel: Kernel,
    trials: NormalizedTrials,
    entries: Entries,
    outputs: np.ndarray,
    span: tuple[int, int],
    out: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    found, n_iter, converged = out
    for index in range(span[0], span[1]):
        window, svm = divmod(index, len(entries[0]) - 1)
        clean = clean_trials(trials, window, entries, svm, kernel.kind == LINEAR)
        kept, mean, radius, points, regression = clean
        # An RBF kernel narrower than the trials' spread gives a witness with a peak at every trial.
        gamma = min(kernel.gamma[window], 1 / radius**2 if kernel.kind == RBF else np.inf)
        expansion = expand(kernel, gamma, centre_of(clean, trials, window), radius)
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
def centre_of(clean: CleanTrials, trials: NormalizedTrials, window: int) -> np.ndarray:
    """Send the mean of some of a window's trials through its scaler."""
    centre = mix(1.0, clean.mean, -1.0, trials.mean[window])
    for j in range(len(centre)):
        centre[j] = trials.centre[window, j] + centre[j] * trials.factor[window, j]
    return centre


@jitable
def _extreme_trial(witness: Witness) -> np.ndarray:
    """Return an extreme trial of the class, to start a search where the means do not differ.

    The coefficients alone would not do: all trials on the margin have the same one.
    """
    highest, chosen = 0.0, 0
    for i, point in enumerate(witness.points):
        leverage = witness.coefs[i] * dot(point, point)
        if leverage > highest:
            highest, chosen = leverage, i
    return times(highest, witness.points[chosen])


@jitable
def find_preimage(
    witness: Witness, starts: tuple[np.ndarray, np.ndarray], tol: float, max_iter: int
) -> Search:
    """Climb from the better of two directions until a step turns by less than ``tol`` radians.

    It maximises ``g(x)`` inside a ball. A ball is the shadow of a sphere of one more dimension, so
    the state is a unit vector whose last entry is a height, and ``x`` is the radius times the rest.
    """
    n_features = len(starts[0])
    state, terms, value = np.zeros(n_features + 1), np.zeros(len(witness.coefs)), -np.inf
    for start in starts:
        length = np.sqrt(dot(start, start))
        if length > 0:
            trial = np.empty(n_features + 1)
            for k in range(n_features):
                trial[k] = start[k] / length / _RADIUS
            trial[-1] = np.sqrt(1 - 1 / _RADIUS**2)
            trial_terms = _linear_terms(witness, trial)
            trial_value = _objective(witness, trial_terms, trial[-1])
            if trial_value > value:
                state, terms, value = trial, trial_terms, trial_value

    heading, gradient = np.zeros(n_features + 1), np.zeros(n_features + 1)
    angle, n_iter, converged = 0.25, 0, False
    while not converged and n_iter < max_iter:
        previous, gradient = gradient, _gradient(witness, terms, state)
        heading = _conjugate(state, gradient, previous, heading)
        length = np.sqrt(dot(heading, heading))
        if not 0 < length < np.inf:
            converged = length == 0
            break
        tangent = times(1 / length, heading)
        tangent_terms = _linear_terms(witness, tangent)
        circle = (terms, tangent_terms, state[-1], tangent[-1])
        slope = dot(gradient, tangent)
        angle, value = _line_search(witness, circle, value, slope, angle)
        cos, sin = np.cos(angle), np.sin(angle)
        heading = mix(length * cos, tangent, -length * sin, state)
        state, terms = mix(cos, state, sin, tangent), mix(cos, terms, sin, tangent_terms)
        n_iter += 1
        converged = angle < tol
    return Search(times(_RADIUS, state[:-1]), n_iter, converged)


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
        # The peak of the parabola through the start, its slope and this point.
        sag = slope * angle - (reached - value)
        peak = slope * angle**2 / (2 * sag) if sag > 0 else np.inf
        peak = min(max(peak, angle / 10), 4 * angle, np.pi / 2)
        if best_angle > 0 and abs(peak - angle) < 0.1 * angle:
            break
        angle = peak
    return best_angle, best_value


@jitable
def _linear_terms(witness: Witness, state: np.ndarray) -> np.ndarray:
    """Return the part of each kernel argument that is linear in the state.

    A line search mixes these, and so never touches the points.
    """
    kernel = witness.kernel
    terms, shared = project(witness.points, state), dot(kernel.linear, state)
    for i in range(len(terms)):
        terms[i] = _RADIUS * (kernel.scale * terms[i] + shared)
    return terms


@jitable
def _arguments(witness: Witness, terms: np.ndarray, height: float) -> np.ndarray:
    """Return the kernel's argument between ``x`` and each point."""
    own = witness.kernel.constant + witness.kernel.quadratic * _RADIUS**2 * (1 - height**2)
    arguments = np.empty(len(terms))
    for i in range(len(terms)):
        arguments[i] = terms[i] + witness.offsets[i] + own
    return arguments


@jitable
def _objective(witness: Witness, terms: np.ndarray, height: float) -> float:
    values, kernel = np.empty(len(terms)), witness.kernel
    profile_values(kernel.profile, kernel.degree, _arguments(witness, terms, height), values)
    return dot(witness.coefs, values)


@jitable
def _gradient(witness: Witness, terms: np.ndarray, state: np.ndarray) -> np.ndarray:
    """Return the objective's gradient in the plane tangent to the state."""
    kernel, pulls, total = witness.kernel, np.empty(len(terms)), 0.0
    profile_slopes(kernel.profile, kernel.degree, _arguments(witness, terms, state[-1]), pulls)
    for i in range(len(pulls)):
        pulls[i] *= witness.coefs[i]
        total += pulls[i]
    gradient, pulled = np.empty(len(state)), combine(pulls, witness.points)
    for k in range(len(pulled)):
        gradient[k] = _RADIUS * (kernel.scale * pulled[k] + total * kernel.linear[k])
    gradient[-1] = -2 * kernel.quadratic * _RADIUS**2 * state[-1] * total
    return mix(1.0, gradient, -dot(gradient, state), state)
