"""An SVM solver on a Gram matrix: second-order SMO with libsvm's stopping rule.

The variables are the signed coefficients, and each step is two branch-free passes over the
trials. Steps are chosen as libsvm chooses them, which usually leads to its optimum where there
are several, as there can be with the sigmoid kernel; rounding can part the two paths.
"""

import math
from typing import NamedTuple

import numpy as np

from .jit import jit

MAX_ITER = 10_000_000  # libsvm's own limit
_STEPS_PER_TRIAL = 4  # between chances to shrink the problem, and to notice Ctrl-C
_SLACK = 0.1  # of the violation: solving a part further is undone by the next
_MIN_CURVATURE = 1e-12  # libsvm's stand-in where the kernel is not positive definite
_ROUNDING = 1e-12  # of a coefficient: what the rounding of earlier steps can add up to
_INDEX_MASK = (1 << 20) - 1
_MAGNITUDE_MASK = (1 << 63) - 1


class Dual(NamedTuple):
    """Minimise ``c.K.c / 2 - targets.c + epsilon * sum|c|`` within bounds, with ``sum(c) = 0``.

    A classifier has targets of -1 and 1, no ``epsilon``, and one bound of each trial at zero.
    """

    targets: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    epsilon: float

    @classmethod
    def of_classes(cls, is_second: np.ndarray, costs: np.ndarray) -> "Dual":
        """Pose a C-SVC; ``costs`` is ``C`` for each trial."""
        lower, upper = np.where(is_second, 0.0, -costs), np.where(is_second, costs, 0.0)
        return cls(2.0 * is_second - 1, lower, upper, 0.0)

    def subset(self, rows: np.ndarray) -> "Dual":
        """Return the terms of some of the trials."""
        return Dual(self.targets[rows], self.lower[rows], self.upper[rows], self.epsilon)


class Solution(NamedTuple):
    """An SVM whose decision values on its trials are ``outputs + intercept``."""

    coefs: np.ndarray
    outputs: np.ndarray
    intercept: float
    n_iter: int
    converged: bool


def solve(
    gram: np.ndarray,
    dual: Dual,
    tol: float,
    max_iter: int = MAX_ITER,
    spare: float = math.inf,
    start: tuple[np.ndarray, np.ndarray] | None = None,
) -> Solution:
    """Solve the dual problem of an SVM.

    Parameters
    ----------
    gram : array, shape (n_trials, n_trials)
        The kernel between the trials, float32 or float64. It is not changed.
    dual : Dual
        The problem. A trial with both bounds at 0 is held out, but still gets its output.
    tol : float
        The largest violation of the optimality conditions to accept.
    max_iter : int
        The most steps to take.
    spare : float
        The bytes that copies of parts of ``gram`` may take; a third of its size is plenty.
    start : tuple of two arrays of shape (n_trials,) | None
        Coefficients within the bounds, and their outputs. None is zeros.
    """
    coefs, outputs = np.zeros((2, len(gram))) if start is None else np.array(start)
    n_iter = 0
    while True:
        budget = min(max_iter - n_iter, _STEPS_PER_TRIAL * len(gram))
        taken, converged, intercept = _advance(gram, dual, tol, budget, coefs, outputs)
        n_iter += taken
        if converged or n_iter >= max_iter or not math.isfinite(intercept):
            return Solution(coefs, outputs, intercept, n_iter, converged)

        # Hard problems are decided among a few trials: those that some step could still move.
        rising, falling = aims(dual, coefs)
        shortfall, excess = rising - outputs, outputs - falling
        rows = np.flatnonzero((shortfall + excess.max() > 0) | (excess + shortfall.max() > 0))
        left = spare - gram.itemsize * len(rows) ** 2
        if 2 * len(rows) <= len(gram) and left >= 0:
            part = solve(
                submatrix(gram, rows),
                dual.subset(rows),
                part_tolerance(tol, shortfall.max() + excess.max()),
                max_iter - n_iter,
                left,
                (coefs[rows], outputs[rows]),
            )
            _move(gram, rows, part.coefs, coefs, outputs)
            n_iter += part.n_iter


def part_tolerance(tol: float, violation: float) -> float:
    """Return how far to solve some of the trials, given the ``violation`` among all."""
    return max(tol / 2, _SLACK * violation)


@jit
def submatrix(gram: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the Gram matrix of some of the trials."""
    block = np.empty((len(rows), len(rows)), gram.dtype)
    for i in range(len(rows)):
        source = gram[rows[i]]
        for j in range(len(rows)):
            block[i, j] = source[np.uint64(rows[j])]
    return block


@jit
def _move(
    gram: np.ndarray, rows: np.ndarray, new: np.ndarray, coefs: np.ndarray, outputs: np.ndarray
) -> None:
    """Give ``rows`` new coefficients, and update all the outputs in float64."""
    for index, row in enumerate(rows):
        step, coefs[row] = new[index] - coefs[row], new[index]
        for k in range(len(outputs)):
            outputs[k] += step * gram[row, k]


@jit
def _advance(
    gram: np.ndarray, dual: Dual, tol: float, budget: int, coefs: np.ndarray, outputs: np.ndarray
) -> tuple[int, bool, float]:
    """Take up to ``budget`` steps in place; return their number, success and the intercept."""
    targets, lower, upper, epsilon = dual
    rising, falling = aims(dual, coefs)
    diagonal = np.empty(len(coefs))
    for k in range(len(coefs)):
        diagonal[k] = gram[k, k]

    # Each step moves weight from coefficient i to coefficient j.
    taken, step, i, j = 0, 0.0, 0, 0
    while True:
        i = _update_and_pick_first(outputs, step, gram[i], gram[j], falling)
        excess = outputs[i] - falling[i]
        j, violation = _pick_second(outputs, excess, gram[i], diagonal[i], diagonal, rising)
        if not tol <= violation < np.inf or taken == budget:
            break
        gap = excess - (outputs[j] - rising[j])
        # The objective has a kink at zero, so a step ends there as it does at a bound.
        floor, ceiling = 0.0 if coefs[i] > 0 else lower[i], 0.0 if coefs[j] < 0 else upper[j]
        room_i, room_j = coefs[i] - floor, ceiling - coefs[j]
        step = min(gap / _curvature(diagonal[i], diagonal[j], gram[i, j]), room_i, room_j)
        # Land exactly on a bound, so that rounding cannot leave a coefficient free.
        reach = step + _ROUNDING * (step + abs(coefs[i]) + abs(coefs[j]))
        coefs[i] = floor if room_i <= reach else coefs[i] - step
        coefs[j] = ceiling if room_j <= reach else coefs[j] + step
        for k in (i, j):
            rising[k], falling[k] = _aim(targets[k], lower[k], upper[k], epsilon, coefs[k])
        taken += 1
    return taken, violation < tol, find_intercept(outputs, rising, falling)


@jit
def aims(dual: Dual, coefs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the decision values below which each coefficient should rise, and above which fall.

    Where a bound forbids the move, the value is an infinity that never wins.
    """
    targets, lower, upper, epsilon = dual
    rising, falling = np.empty(len(coefs)), np.empty(len(coefs))
    for k in range(len(coefs)):
        rising[k], falling[k] = _aim(targets[k], lower[k], upper[k], epsilon, coefs[k])
    return rising, falling


@jit
def _aim(
    target: float, lower: float, upper: float, epsilon: float, coef: float
) -> tuple[float, float]:
    rising = target + epsilon if coef < 0 else target - epsilon
    falling = target - epsilon if coef > 0 else target + epsilon
    return rising if coef < upper else -np.inf, falling if coef > lower else np.inf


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
def find_intercept(outputs: np.ndarray, rising: np.ndarray, falling: np.ndarray) -> float:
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
