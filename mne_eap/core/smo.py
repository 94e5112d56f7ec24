"""A C-SVC solver on a Gram matrix: second-order SMO with libsvm's stopping rule.

It follows Fan, Chen and Lin (2005), JMLR 6:1889-1918. The variables are the signed
coefficients ``y * alpha``, and each step is two branch-free passes over the trials.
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
    gram: np.ndarray, signs: np.ndarray, costs: np.ndarray, tol: float, max_iter: int = MAX_ITER
) -> Solution:
    """Solve the dual problem of a two-class SVM.

    Parameters
    ----------
    gram : array, shape (n_trials, n_trials)
        The kernel between the trials, float32 or float64. It is not changed.
    signs : array, shape (n_trials,)
        The class of each trial, 1.0 or -1.0.
    costs : array, shape (n_trials,)
        ``C`` for each trial. A trial of cost 0 is held out, but still gets its output.
    tol : float
        The largest violation of the optimality conditions to accept.
    max_iter : int
        The most steps to take.
    """
    coefs, outputs = np.zeros(len(signs)), np.zeros(len(signs))
    n_iter, converged, intercept = 0, False, 0.0
    while not converged:
        budget = min(max_iter - n_iter, _WORK_PER_CALL // len(signs))
        taken, converged, intercept = _advance(gram, signs, costs, tol, budget, coefs, outputs)
        n_iter += taken
        if n_iter >= max_iter or not np.isfinite(intercept):
            break
    return Solution(coefs, outputs, intercept, n_iter, converged)


@jit
def _advance(
    gram: np.ndarray,
    signs: np.ndarray,
    costs: np.ndarray,
    tol: float,
    budget: int,
    coefs: np.ndarray,
    outputs: np.ndarray,
) -> tuple[int, bool, float]:
    """Take up to ``budget`` steps in place; return their number, success and the intercept."""
    n = len(signs)
    diagonal, lower, upper = np.empty(n), np.empty(n), np.empty(n)
    # The sign where a coefficient can rise (or fall); elsewhere an infinity that never wins.
    rising, falling = np.empty(n), np.empty(n)
    for k in range(n):
        diagonal[k] = gram[k, k]
        lower[k], upper[k] = min(0.0, signs[k] * costs[k]), max(0.0, signs[k] * costs[k])
        rising[k] = signs[k] if coefs[k] < upper[k] else -np.inf
        falling[k] = signs[k] if coefs[k] > lower[k] else np.inf

    taken, step, i, j = 0, 0.0, 0, 0
    while True:
        i = _update_and_pick_first(outputs, step, gram[i], gram[j], rising)
        highest = rising[i] - outputs[i]
        j, violation = _pick_second(outputs, highest, gram[i], diagonal[i], diagonal, falling)
        if not tol <= violation < np.inf or taken == budget:
            break
        gap = highest - (falling[j] - outputs[j])
        room_i, room_j = upper[i] - coefs[i], coefs[j] - lower[j]
        step = min(gap / _curvature(diagonal[i], diagonal[j], gram[i, j]), room_i, room_j)
        # Land exactly on a bound, so that rounding cannot leave a coefficient free.
        coefs[i] = upper[i] if step == room_i else coefs[i] + step
        coefs[j] = lower[j] if step == room_j else coefs[j] - step
        for k in (i, j):
            rising[k] = signs[k] if coefs[k] < upper[k] else -np.inf
            falling[k] = signs[k] if coefs[k] > lower[k] else np.inf
        taken += 1
    intercept = _intercept(outputs, rising, falling) if violation < np.inf else np.nan
    return taken, violation < tol, intercept


@jit
def _update_and_pick_first(
    outputs: np.ndarray, step: float, row_i: np.ndarray, row_j: np.ndarray, rising: np.ndarray
) -> int:
    """Apply the last step, and find the trial that most wants its coefficient raised."""
    best = -_MAGNITUDE_MASK
    for k in range(len(outputs)):
        outputs[k] += step * (np.float64(row_i[k]) - np.float64(row_j[k]))
        bits = _bits(rising[k] - outputs[k])
        ordered = bits ^ _MAGNITUDE_MASK if bits < 0 else bits
        best = max(best, (ordered & ~_INDEX_MASK) | k)
    return best & _INDEX_MASK


@jit
def _pick_second(
    outputs: np.ndarray,
    highest: float,
    row_i: np.ndarray,
    diagonal_i: float,
    diagonal: np.ndarray,
    falling: np.ndarray,
) -> tuple[int, float]:
    """Find the partner that lowers the objective most, and the largest violation."""
    best, widest = 0, 0
    for k in range(len(outputs)):
        gap = highest - (falling[k] - outputs[k])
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
        highest = max(highest, rising[k] - outputs[k])
        lowest = min(lowest, falling[k] - outputs[k])
        if rising[k] == falling[k]:
            total += rising[k] - outputs[k]
            n_free += 1
    return total / n_free if n_free else (highest + lowest) / 2
