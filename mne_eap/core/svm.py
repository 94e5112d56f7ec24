"""Fitting SVMs for many windows, kernels and targets at once, with either solver."""

import math
from collections.abc import Sequence

import numpy as np

from . import least_squares, smo
from .design import starts_of
from .jit import dot, jit
from .kernels import (
    EVERY_SVM,
    POWER,
    Coefs,
    Kernel,
    Support,
    expand,
    gram_matrices,
    inner_products,
    kernel_sums,
    offsets,
)
from .least_squares import LeastSquares, check_budget, gram_or_features, is_primal
from .models import DualModel, check_finite
from .normalization import NormalizedTrials
from .smo import Dual, DualSolution

_CACHE_BYTES = 2**21  # total size of the Gram matrices that are computed and solved together
_MIN_SIZE, _MAX_SIZE = 16, 2048  # trials in a working set; more would not fit in the CPU cache

type Setting = tuple[Kernel, Dual | LeastSquares]


def fit_svms(
    trials: NormalizedTrials, settings: Sequence[Setting], budget: float
) -> list[DualModel]:
    """Fit a model for each ``(kernel, problem)`` in ``settings``.

    Windows are solved in float32, and again in float64 if the rounding error exceeds the tolerance.
    If any problem has a tolerance of 0, all are solved in float64 only. The Gram matrices in
    memory at any time take at most ``budget`` bytes.
    """
    if is_exact := not all(problem.tol for _, problem in settings):
        settings = [(kernel, problem._replace(tol=0.0)) for kernel, problem in settings]
        trials = trials.with_points(np.float64)
    models = []
    for (kernel, problem), solution in zip(settings, _solve(trials, settings, budget), strict=True):
        points = trials.points
        if not is_exact and len(imprecise := _find_imprecise(kernel, trials, problem, solution)):
            precise = trials.with_points(np.float64)
            exact = problem if isinstance(problem, Dual) else problem._replace(tol=0.0)
            (refitted,) = _solve(precise.take(imprecise), [(kernel.take(imprecise), exact)], budget)
            for old, new in zip(solution, refitted, strict=True):
                old[imprecise] = new
            points = precise.points
        check_finite(kernel, solution.intercepts)
        coefs = Coefs(problem.starts, problem.rows, solution.coefs)
        models.append(DualModel.of(kernel, trials._replace(points=points), coefs, solution))
    return models


def _solve(
    trials: NormalizedTrials, settings: Sequence[Setting], budget: float
) -> list[DualSolution]:
    """Solve a few windows at a time. The kernels share their inner products if memory allows."""
    (n_windows, n_trials, _), itemsize = trials.points.shape, trials.points.itemsize
    gram_bytes, first = itemsize * n_trials**2, settings[0][1]
    size = int(max(1, min(_CACHE_BYTES, budget / 3) // gram_bytes))
    # The bytes that a solver needs for its copies of the Gram matrix. SMO makes no copy for an SVM
    # that has all the trials, hence the modulo.
    copies = itemsize * (np.diff(first.starts) % n_trials).max() ** 2
    if isinstance(first, LeastSquares):
        copies = 8 * (2 * np.diff(first.starts).max() ** 2 + n_trials**2 * (itemsize < 8))
    shared = len(settings) > 1 and 3 * gram_bytes + copies <= budget
    spare = budget - (1 + shared) * size * gram_bytes - copies
    parts: list[list[DualSolution]] = [[] for _ in settings]
    for start in range(0, n_windows, size):
        windows = slice(start, start + size)
        batch = trials.take(windows)
        inner = inner_products(batch.points) if shared else None
        for part, (kernel, problem) in zip(parts, settings, strict=True):
            kernel = kernel.take(windows)
            if isinstance(problem, LeastSquares) and is_primal(kernel, batch, problem):
                part.append(least_squares.solve(gram_or_features(kernel, batch, problem), problem))
            elif spare < 0:
                part.append(_solve_separately(kernel, batch, problem, budget))
            elif isinstance(problem, LeastSquares):
                part.append(least_squares.solve(gram_matrices(kernel, batch, inner), problem))
            else:
                part.append(smo.solve(gram_matrices(kernel, batch, inner), problem, spare))
    return [DualSolution(*map(np.concatenate, zip(*part, strict=True))) for part in parts]


def _solve_separately(
    kernel: Kernel, trials: NormalizedTrials, problem: Dual | LeastSquares, budget: float
) -> DualSolution:
    """Solve each SVM on its own trials, when the Gram matrix of all trials exceeds the budget."""
    size = int(np.clip(math.sqrt(budget / 2 / trials.points.itemsize), _MIN_SIZE, _MAX_SIZE))
    solution = DualSolution.zeros(len(trials.points), problem)
    for window, svm in np.ndindex(solution.intercepts.shape):
        span, rows = slice(window, window + 1), problem.rows[slice(*problem.starts[svm : svm + 2])]
        svm_trials, part = trials.take(span), solution.view(window, svm, problem)
        svm_trials = svm_trials._replace(
            values=svm_trials.values.take(rows, 1), points=svm_trials.points.take(rows, 1)
        )
        if isinstance(problem, Dual):
            _solve_working_sets(kernel.take(span), svm_trials, problem.subset(svm), size, part)
            continue
        check_budget(len(rows), budget)
        gram = gram_matrices(kernel.take(span), svm_trials.with_points(np.float64))
        for old, new in zip(part, least_squares.solve(gram, problem.subset(svm)), strict=True):
            old[:] = new
    return solution


def _solve_working_sets(
    kernel: Kernel, trials: NormalizedTrials, dual: Dual, size: int, solution: DualSolution
) -> None:
    """Solve one SVM, ``size`` trials at a time, until all its trials meet the stopping rule."""
    coefs, outputs, previous = solution.coefs[0], solution.outputs[0], np.empty(0, np.intp)
    while True:
        rise_below, fall_above = jit(smo.kkt_bounds)(dual, 0, coefs)
        solution.intercepts[:] = jit(smo.find_intercept)(outputs, rise_below, fall_above)
        with np.errstate(invalid="ignore"):
            shortfall, excess = rise_below - outputs, outputs - fall_above
            violation = shortfall.max() + excess.max()
        solution.converged[:] = violation < dual.tol
        if not solution.is_unfinished(dual).item():
            return

        # The working set is the worst KKT violators in either direction, plus those of the previous
        # iteration. Without this overlap, two sets could alternate forever.
        worst = np.union1d(*(np.argsort(-each)[: size // 4] for each in (shortfall, excess)))
        rows, previous = np.union1d(worst, previous), worst
        block = trials.points.take(rows, axis=1)
        gram = gram_matrices(kernel, trials._replace(points=block))[0]
        part = smo.solve_subproblem(gram, dual, solution, rows, violation, max_iter=100 * len(rows))
        moves = part.coefs[0] - coefs[rows]
        moved = np.flatnonzero(moves)
        starts = starts_of([len(moved)])
        steps = (
            Support(starts, moved, block[0, moved]),
            Coefs(starts, moved, moves[np.newaxis, moved]),
        )
        with np.errstate(over="ignore", invalid="ignore"):
            outputs += kernel_sums(kernel, trials, *steps, trials.values, EVERY_SVM).ravel()
        coefs[rows], outputs[rows] = part.coefs[0], part.outputs[0]


def _find_imprecise(
    kernel: Kernel, trials: NormalizedTrials, problem: Dual | LeastSquares, solution: DualSolution
) -> np.ndarray:
    """Return the windows to solve again, because their error in float32 exceeds the tolerance."""
    unit = 1.0 if isinstance(problem, Dual) else problem.unit
    precise = _is_precise(kernel, trials, problem.starts, problem.rows, solution, problem.tol, unit)
    if isinstance(problem, LeastSquares):  # factorise where conjugate gradients did not converge
        precise &= solution.converged.all(axis=1)
    return np.flatnonzero(~precise)


@jit
def _is_precise(
    kernel: Kernel,
    trials: NormalizedTrials,
    starts: np.ndarray,
    rows: np.ndarray,
    solution: DualSolution,
    tol: float,
    unit: float,
) -> np.ndarray:
    """Mark the windows in which every SVM's estimated float32 rounding error is within ``tol``."""
    precise = np.empty(len(trials.points), np.bool_)
    for window in range(len(precise)):
        expansion = expand(
            kernel, kernel.gamma[window], trials.centre[window], trials.radius[window]
        )
        points, precise[window] = trials.points[window], True
        sizes = offsets(expansion, points) if expansion.profile == POWER else np.empty(len(points))
        for i in range(len(points)):
            if expansion.profile == POWER:
                argument = expansion.scale * dot(points[i], points[i]) + 2 * sizes[i]
                sizes[i] = expansion.degree * abs(argument) ** expansion.degree
            else:
                sizes[i] = 1 + expansion.scale
        for svm in range(len(starts) - 1):
            largest, power, lowest, highest = 0.0, 0.0, np.inf, -np.inf
            for entry in range(starts[svm], starts[svm + 1]):
                size, output = sizes[rows[entry]], solution.outputs[window, entry]
                largest, lowest, highest = (
                    max(largest, size),
                    min(lowest, output),
                    max(highest, output),
                )
                power += size * solution.coefs[window, entry] ** 2
            # The error is relative to the range of the outputs if that is small, because the
            # pattern is computed from their differences.
            error = 2.0**-24 * np.sqrt(largest * power) / min(unit, highest - lowest)
            precise[window] &= error <= tol and np.isfinite(solution.intercepts[window, svm])
    return precise
