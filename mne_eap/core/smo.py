"""A C-SVC solver on a Gram matrix: second-order SMO with libsvm's stopping rule.

The variables are the signed coefficients ``y * alpha``, and each step is two branch-free passes
over the trials. Steps are chosen as libsvm chooses them, which usually leads to its optimum where
there are several, as there can be with the sigmoid kernel; rounding can part the two paths.
"""

from typing import NamedTuple

import numpy as np

from .jit import jit

MAX_ITER = 10_000_000  # libsvm's own limit
_WORK_PER_CALL = 100_000_000  # trials visited between chances to notice Ctrl-C
_MIN_CURVATURE = 1e-12  # libsvm's stand-in where the kernel is not positive definite
_INDEX_MASK = (1 << 20) - 1
_MAGNITUDE_MASK = (1 << 63) - 1


class Solution(NamedTuple):
    """A two-class SVM whose decision values on its trials are ``outputs + intercept``."""

    coefs: np.ndarray
    outputs: np.ndarray
    intercept: float
    n_iter: int
    converged: bool


def solve(
    gram: np.ndarray, is_second: np.ndarray, costs: np.ndarray, tol: float, max_iter: int = MAX_ITER
) -> Solution:
    """Solve the dual problem of a two-class SVM.

    Parameters
    ----------
    gram : array, shape (n_trials, n_trials)
        The kernel between the trials, float32 or float64. It is not changed.
    is_second : array of bool, shape (n_trials,)
        Which trials are of the class that gets positive decision values.
    costs : array, shape (n_trials,)
        ``C`` for each trial. A trial of cost 0 is held out, but still gets its output.
    tol : float
        The largest violation of the optimality conditions to accept.
    max_iter : int
        The most steps to take.
    """
    coefs, outputs = np.zeros(len(costs)), np.zeros(len(costs))
    n_iter, converged, intercept = 0, False, 0.0
    while not converged:
        budget = min(max_iter - n_iter, _WORK_PER_CALL // len(costs))
        taken, converged, intercept = _advance(gram, is_second, costs, tol, budget, coefs, outputs)
        n_iter += taken
        if n_iter >= max_iter or not np.isfinite(intercept):
            break
    return Solution(coefs, outputs, intercept, n_iter, converged)


@jit
def _advance(
    gram: np.ndarray,
    is_second: np.ndarray,
    costs: np.ndarray,
    tol: float,
    budget: int,
    coefs: np.ndarray,
    outputs: np.ndarray,
) -> tuple[int, bool, float]:
    """Take up to ``budget`` steps in place; return their number, success and the intercept."""
    n = len(costs)
    diagonal, signs, lower, upper = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    # The sign where a coefficient can rise (or fall); elsewhere an infinity that never wins.
    rising, falling = np.empty(n), np.empty(n)
    for k in range(n):
        diagonal[k], signs[k] = gram[k, k], 1.0 if is_second[k] else -1.0
        lower[k], upper[k] = min(0.0, signs[k] * costs[k]), max(0.0, signs[k] * costs[k])
        rising[k] = signs[k] if coefs[k] < upper[k] else -np.inf
        falling[k] = signs[k] if coefs[k] > lower[k] else np.inf

    # Each step moves weight from coefficient i to coefficient j.
    taken, step, i, j = 0, 0.0, 0, 0
    while True:
        i = _update_and_pick_first(outputs, step, gram[i], gram[j], falling)
        excess = outputs[i] - falling[i]
        j, violation = _pick_second(outputs, excess, gram[i], diagonal[i], diagonal, rising)
        if not tol <= violation < np.inf or taken == budget:
            break
        gap = excess - (outputs[j] - rising[j])
        room_i, room_j = coefs[i] - lower[i], upper[j] - coefs[j]
        step = min(gap / _curvature(diagonal[i], diagonal[j], gram[i, j]), room_i, room_j)
        # Land exactly on a bound, so that rounding cannot leave a coefficient free.
        coefs[i] = lower[i] if step == room_i else coefs[i] - step
        coefs[j] = upper[j] if step == room_j else coefs[j] + step
        for k in (i, j):
            rising[k] = signs[k] if coefs[k] < upper[k] else -np.inf
            falling[k] = signs[k] if coefs[k] > lower[k] else np.inf
        taken += 1
    return taken, violation < tol, _intercept(outputs, rising, falling)


@jit
def _update_and_pick_first(
    outputs: np.ndarray, step: float, row_i: np.ndarray, row_j: np.ndarray, falling: np.ndarray
) -> int:
    """Apply the last step, and find the trial that most wants its coefficient lowered."""
    best = -_MAGNITUDE_MASK - 1
    for k in range(len(outputs)):
        outputs[k] += step * (np.float64(row_j[k]) - np.float64(row_i[k]))
        bits = _bits(outputs[k] - falling[k])
        ordered = bits ^ _MAGNITUDE_MASK if bits < 0 else bits
        best = max(best, (ordered & ~_INDEX_MASK) | k)
    return best & _INDEX_MASK


@jit
def _pick_second(
    outputs: np.ndarray,
    excess: float,
    row_i: np.ndarray,
    diagonal_i: float,
    diagonal: np.ndarray,
    rising: np.ndarray,
) -> tuple[int, float]:
    """Find the partner that lowers the objective most, and the largest violation."""
    best, widest = 0, 0
    for k in range(len(outputs)):
        gap = excess - (outputs[k] - rising[k])
        gain = gap * abs(gap) / _curvature(diagonal_i, diagonal[k], row_i[k])
        best = max(best, (_bits(gain) & ~_INDEX_MASK) | k)
        widest = max(widest, _bits(gap))
    return best & _INDEX_MASK, np.int64(widest).view(np.float64)


@jit
def _bits(value: float) -> int:
    # Positive floats order as their bits do. With the index in the lowest bits, an argmax
    # becomes an integer maximum, which vectorises and breaks ties as libsvm does.
    return np.float64(value).view(np.int64)  # type: ignore[return-value]


@jit
def _curvature(diagonal_i: float, diagonal_j: float, between: float) -> float:
    curvature = diagonal_i + diagonal_j - 2.0 * between
    return curvature if curvature > 0 else _MIN_CURVATURE


@jit
def _intercept(outputs: np.ndarray, rising: np.ndarray, falling: np.ndarray) -> float:
    """Average over the free trials, or take the middle of the range that the others allow."""
    total, n_free, highest, lowest = 0.0, 0, -np.inf, np.inf
    for k in range(len(outputs)):
        if not np.isfinite(outputs[k]):
            return np.nan
        highest = max(highest, rising[k] - outputs[k])
        lowest = min(lowest, falling[k] - outputs[k])
        if rising[k] == falling[k]:
            total += rising[k] - outputs[k]
            n_free += 1
    return total / n_free if n_free else (highest + lowest) / 2
