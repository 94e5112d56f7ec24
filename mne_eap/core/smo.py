"""Sequential minimal optimisation (SMO) on a Gram matrix, with libsvm's stopping rule.

The variables are the signed dual coefficients, and each step is two branch-free passes over the
trials. Steps follow libsvm's second-order working-set selection. So where there are several optima,
as there can be with the sigmoid kernel, this solver usually reaches the same one as libsvm,
although rounding can lead it to another.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from .jit import jit, jitable

MAX_ITER = 10_000_000  # libsvm's own limit
_STEPS_PER_TRIAL = 4  # steps per trial in a compiled call; shrinking and Ctrl-C act between calls
_MIN_STEPS = 2000  # per compiled call; with fewer, Python's overhead would dominate
_VALUES_PER_CALL = 2**26  # Gram matrix entries per call, over all SVMs; takes under a second
# A subproblem is solved to this fraction of the whole problem's KKT violation. More precision would
# be undone by the next subproblem.
_SUBPROBLEM_TOL = 0.1
_MIN_CURVATURE = 1e-12  # libsvm's substitute where the kernel is not positive definite
_ROUNDING = 1e-12  # relative rounding error that a coefficient can accumulate over the steps
_INDEX_MASK = (1 << 20) - 1
_MAGNITUDE_MASK = (1 << 63) - 1


class Problem(Protocol):
    """The problems of several SVMs, for either solver, concatenated as in a ``Design``."""

    @property
    def starts(self) -> np.ndarray:
        """Where the entries of each SVM start, and where the last end."""

    @property
    def rows(self) -> np.ndarray:
        """The trial of each entry."""


class Dual(NamedTuple):
    """The dual problems of several SVMs on one set of trials, concatenated as in a ``Design``.

    Each minimises ``c.K.c / 2 - targets.c + epsilon * sum|c|`` subject to ``lower <= c <= upper``
    and ``sum(c) = 0``. A classifier has targets of -1 and 1, an ``epsilon`` of 0, and one bound of
    each trial at zero. A trial with both bounds at zero is held out, but its output is still
    computed.
    """

    starts: np.ndarray
    rows: np.ndarray
    targets: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    epsilon: np.ndarray  # (n_svms,)
    tol: float  # the largest violation of the optimality (KKT) conditions to accept
    max_iter: int = MAX_ITER

    def entries(self, svm: int) -> slice:
        """Return the entries of one SVM."""
        return slice(self.starts[svm], self.starts[svm + 1])

    def subset(self, svm: int, trials: slice | np.ndarray = slice(None)) -> Dual:
        """Return the problem of one SVM on some of its trials, renumbered from 0."""
        targets, lower, upper = (each[self.entries(svm)][trials] for each in self[2:5])
        starts, rows = np.array([0, len(targets)]), np.arange(len(targets))
        return Dual(starts, rows, targets, lower, upper, self.epsilon[[svm]], *self[-2:])


class DualSolution(NamedTuple):
    """Solved SVMs. Their decision values on the training trials are ``outputs + intercepts``."""

    coefs: np.ndarray  # (n_windows, n_entries)
    outputs: np.ndarray  # (n_windows, n_entries)
    intercepts: np.ndarray  # (n_windows, n_svms), as are the next two
    n_iter: np.ndarray
    converged: np.ndarray

    @classmethod
    def zeros(cls, n_windows: int, problem: Problem) -> DualSolution:
        """Return an all-zero solution, from which a solver starts."""
        shapes = [(n_windows, len(problem.rows))] * 2 + [(n_windows, len(problem.starts) - 1)] * 3
        return cls(*map(np.zeros, shapes, (float, float, float, np.intp, bool), strict=True))

    def view(self, window: int, svm: int, problem: Problem) -> DualSolution:
        """Return the solution of one SVM in one window, as views of these arrays."""
        parts = [slice(*problem.starts[svm : svm + 2])] * 2 + [slice(svm, svm + 1)] * 3
        return DualSolution(
            *(each[window, part][np.newaxis] for each, part in zip(self, parts, strict=True))
        )

    def is_unfinished(self, dual: Dual) -> np.ndarray:
        """Mark the SVMs that need more steps: not converged, still finite, below ``max_iter``."""
        return ~self.converged & np.isfinite(self.intercepts) & (self.n_iter < dual.max_iter)


def solve(
    gram: np.ndarray, dual: Dual, spare: float = math.inf, start: DualSolution | None = None
) -> DualSolution:
    """Solve every problem of ``dual`` on the Gram matrix of every window.

    Parameters
    ----------
    gram : array, shape (n_windows, n_trials, n_trials)
        The kernel between the trials, float32 or float64. It is not changed.
    dual : Dual
        The problems.
    spare : float
        Bytes of memory for copies of submatrices. A third of one Gram matrix is plenty.
    start : DualSolution | None
        A warm start: coefficients within the bounds, and their outputs. It is updated in place.
        None starts from zeros.
    """
    solution, n_svms = start or DualSolution.zeros(len(gram), dual), len(dual.epsilon)
    size = max(1, _VALUES_PER_CALL // (len(gram) * np.diff(dual.starts).max() ** 2))
    for first in range(0, n_svms, size):
        _advance_all(gram, dual, first, min(first + size, n_svms), solution)
    if not solution.converged.all():
        for window, svm in np.argwhere(solution.is_unfinished(dual)):
            rows = dual.rows[dual.entries(svm)]
            svm_gram = (
                gram[window] if len(rows) == gram.shape[1] else jit(submatrix)(gram[window], rows)
            )
            _solve_by_shrinking(svm_gram, dual.subset(svm), spare, solution.view(window, svm, dual))
    return solution


def _solve_by_shrinking(gram: np.ndarray, dual: Dual, spare: float, solution: DualSolution) -> None:
    """Solve one slowly converging problem by shrinking.

    Most steps are taken on the subproblem of the trials that are in a pair that violates the KKT
    conditions.
    """
    coefs, outputs = solution.coefs[0], solution.outputs[0]
    while solution.is_unfinished(dual).item():
        rise_below, fall_above = jit(kkt_bounds)(dual, 0, coefs)
        shortfall, excess = rise_below - outputs, outputs - fall_above
        rows = np.flatnonzero((shortfall + excess.max() > 0) | (excess + shortfall.max() > 0))
        still_spare = spare - gram.itemsize * len(rows) ** 2
        if 2 * len(rows) <= len(gram) and still_spare >= 0:
            violation = shortfall.max() + excess.max()
            part = solve_subproblem(
                jit(submatrix)(gram, rows), dual, solution, rows, violation, still_spare
            )
            _set_coefs(gram, rows, part.coefs[0], coefs, outputs)
        _advance_all(gram[np.newaxis], dual, 0, 1, solution)


def solve_subproblem(
    gram: np.ndarray,
    dual: Dual,
    solution: DualSolution,
    rows: np.ndarray,
    violation: float,
    spare: float = math.inf,
    max_iter: int = MAX_ITER,
) -> DualSolution:
    """Solve the subproblem of one SVM on the trials ``rows``, with the other coefficients fixed.

    ``gram`` is the Gram matrix of ``rows``, and ``violation`` is the largest KKT violation among
    all the trials. Return the subproblem's solution, and add its steps to ``solution.n_iter``.
    """
    part = dual.subset(0, rows)._replace(
        tol=max(dual.tol / 2, _SUBPROBLEM_TOL * violation),
        max_iter=min(max_iter, dual.max_iter - solution.n_iter.item()),
    )
    start = DualSolution.zeros(1, part)
    start.coefs[:], start.outputs[:] = solution.coefs[:, rows], solution.outputs[:, rows]
    solution.n_iter[:] += np.maximum(1, solve(gram[np.newaxis], part, spare, start).n_iter)
    return start


@jitable
def submatrix(gram: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the Gram matrix of some of the trials."""
    block = np.empty((len(rows), len(rows)), gram.dtype)
    for i in range(len(rows)):
        source = gram[rows[i]]
        for j in range(len(rows)):
            block[i, j] = source[np.uint64(rows[j])]
    return block


@jit
def _set_coefs(
    gram: np.ndarray, rows: np.ndarray, new: np.ndarray, coefs: np.ndarray, outputs: np.ndarray
) -> None:
    """Give ``rows`` new coefficients, and update all the outputs in float64."""
    for index, row in enumerate(rows):
        step, coefs[row] = new[index] - coefs[row], new[index]
        for k in range(len(outputs)):
            outputs[k] += step * gram[row, k]


@jit
def _advance_all(
    gram: np.ndarray, dual: Dual, first: int, stop: int, solution: DualSolution
) -> None:
    """Take a limited number of SMO steps for the SVMs ``first:stop`` in every window."""
    for window in range(len(gram)):
        for svm in range(first, stop):
            start, end = dual.starts[svm], dual.starts[svm + 1]
            svm_gram = gram[window]
            if end - start < len(svm_gram):
                svm_gram = submatrix(svm_gram, dual.rows[start:end])
            steps_left = dual.max_iter - solution.n_iter[window, svm]
            coefs, outputs = solution.coefs[window][start:end], solution.outputs[window][start:end]
            taken, solution.converged[window, svm], solution.intercepts[window, svm] = _advance(
                svm_gram,
                dual,
                svm,
                min(steps_left, max(_MIN_STEPS, _STEPS_PER_TRIAL * len(svm_gram))),
                coefs,
                outputs,
            )
            solution.n_iter[window, svm] += taken


@jitable
def _advance(
    gram: np.ndarray, dual: Dual, svm: int, max_steps: int, coefs: np.ndarray, outputs: np.ndarray
) -> tuple[int, bool, float]:
    """Take up to ``max_steps`` steps in place. Return (n_steps, converged, intercept)."""
    start, epsilon, tol = dual.starts[svm], dual.epsilon[svm], dual.tol
    targets, lower, upper = dual.targets[start:], dual.lower[start:], dual.upper[start:]
    rise_below, fall_above = kkt_bounds(dual, svm, coefs)
    diagonal = np.empty(len(coefs))
    for k in range(len(coefs)):
        diagonal[k] = gram[k, k]

    # Each step moves weight from coefficient i to coefficient j.
    taken, step, i, j = 0, 0.0, 0, 0
    while True:
        i = _update_and_pick_first(outputs, step, gram[i], gram[j], fall_above)
        excess = outputs[i] - fall_above[i]
        j, violation = _pick_second(outputs, excess, gram[i], diagonal[i], diagonal, rise_below)
        if not tol <= violation < np.inf or taken == max_steps:
            break
        gap = excess - (outputs[j] - rise_below[j])
        # The objective has a kink at zero, so a step ends there as it does at a bound.
        floor, ceiling = 0.0 if coefs[i] > 0 else lower[i], 0.0 if coefs[j] < 0 else upper[j]
        room_i, room_j = coefs[i] - floor, ceiling - coefs[j]
        step = min(gap / _curvature(diagonal[i], diagonal[j], gram[i, j]), room_i, room_j)
        # Land exactly on a bound, so that rounding cannot leave a coefficient free.
        reach = step + _ROUNDING * (step + abs(coefs[i]) + abs(coefs[j]))
        coefs[i] = floor if room_i <= reach else coefs[i] - step
        coefs[j] = ceiling if room_j <= reach else coefs[j] + step
        for k in (i, j):
            rise_below[k], fall_above[k] = _kkt_bound(
                targets[k], lower[k], upper[k], epsilon, coefs[k]
            )
        taken += 1
    return taken, violation < tol, find_intercept(outputs, rise_below, fall_above)


@jitable
def kkt_bounds(dual: Dual, svm: int, coefs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the range of each trial's decision value that satisfies the KKT conditions.

    A coefficient should rise if the decision value is below the first array, and fall if it is
    above the second. Where the coefficient is at a bound and cannot move that way, the limit is
    infinite.
    """
    start, epsilon = dual.starts[svm], dual.epsilon[svm]
    targets, lower, upper = dual.targets[start:], dual.lower[start:], dual.upper[start:]
    rise_below, fall_above = np.empty(len(coefs)), np.empty(len(coefs))
    for k in range(len(coefs)):
        rise_below[k], fall_above[k] = _kkt_bound(targets[k], lower[k], upper[k], epsilon, coefs[k])
    return rise_below, fall_above


@jitable
def _kkt_bound(
    target: float, lower: float, upper: float, epsilon: float, coef: float
) -> tuple[float, float]:
    rise_below = target + epsilon if coef < 0 else target - epsilon
    fall_above = target - epsilon if coef > 0 else target + epsilon
    return rise_below if coef < upper else -np.inf, fall_above if coef > lower else np.inf


@jitable
def _update_and_pick_first(
    outputs: np.ndarray, step: float, row_i: np.ndarray, row_j: np.ndarray, fall_above: np.ndarray
) -> int:
    """Apply the last step to ``outputs``, and pick the trial whose coefficient is to fall.

    This is the trial whose output exceeds ``fall_above`` the most.
    """
    best = -_MAGNITUDE_MASK - 1
    for k in range(len(outputs)):
        outputs[k] += step * (np.float64(row_j[k]) - np.float64(row_i[k]))
        bits = _bits(outputs[k] - fall_above[k])
        ordered = bits ^ _MAGNITUDE_MASK if bits < 0 else bits
        best = max(best, (ordered & ~_INDEX_MASK) | k)
    return best & _INDEX_MASK


@jitable
def _pick_second(
    outputs: np.ndarray,
    excess: float,
    row_i: np.ndarray,
    diagonal_i: float,
    diagonal: np.ndarray,
    rise_below: np.ndarray,
) -> tuple[int, float]:
    """Return the second trial of the pair that lowers the objective most, and the KKT violation."""
    best, max_gap = 0, 0
    for k in range(len(outputs)):
        gap = excess - (outputs[k] - rise_below[k])
        gain = gap * abs(gap) / _curvature(diagonal_i, diagonal[k], row_i[k])
        best = max(best, (_bits(gain) & ~_INDEX_MASK) | k)
        max_gap = max(max_gap, _bits(gap))
    return best & _INDEX_MASK, np.int64(max_gap).view(np.float64)


@jitable
def _bits(value: float) -> int:
    # Positive floats sort in the same order as their bit patterns. With the index in the lowest
    # bits, an argmax becomes an integer maximum, which vectorises and breaks ties as libsvm does.
    return np.float64(value).view(np.int64)  # type: ignore[return-value]


@jitable
def _curvature(diagonal_i: float, diagonal_j: float, between: float) -> float:
    curvature = diagonal_i + diagonal_j - 2.0 * between
    return curvature if curvature > 0 else _MIN_CURVATURE


@jitable
def find_intercept(outputs: np.ndarray, rise_below: np.ndarray, fall_above: np.ndarray) -> float:
    """Return the intercept: its mean over the free support vectors, as in libsvm.

    If none is free, return the middle of the range that the KKT conditions allow.
    """
    total, n_free, highest, lowest = 0.0, 0, -np.inf, np.inf
    for k in range(len(outputs)):
        if not np.isfinite(outputs[k]):
            return np.nan
        highest = max(highest, rise_below[k] - outputs[k])
        lowest = min(lowest, fall_above[k] - outputs[k])
        if rise_below[k] == fall_above[k]:
            total += rise_below[k] - outputs[k]
            n_free += 1
    return total / n_free if n_free else (highest + lowest) / 2
