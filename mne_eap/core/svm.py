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
from .least_squares import LeastSquares, check_budget, is_primal, kernels_of
from .models import DualModel, check_finite
from .normalization import NormalizedTrials
from .smo import Dual, DualSolution

_CACHE_BYTES = 2**21  # of the Gram matrices that are made and solved together
_MIN_SIZE, _MAX_SIZE = 16, 2048  # trials in a working set; more would leave the cache

type Setting = tuple[Kernel, Dual | LeastSquares]


def fit_svms(
    trials: NormalizedTrials, settings: Sequence[Setting], budget: float
) -> list[DualModel]:
    """Fit each set of problems with its kernel: in float32, or in float64 where rounding shows.

    The Gram matrices held at once take at most ``budget`` bytes.
    """
    if is_exact := not all(problem.tol for _, problem in settings):
        settings = [(kernel, problem._replace(tol=0.0)) for kernel, problem in settings]
        trials = trials.with_points(np.float64)
    models = []
    for (kernel, problem), solution in zip(settings, _solve(trials, settings, budget), strict=True):
        points = trials.points
        if not is_exact and len(again := _find_imprecise(kernel, trials, problem, solution)):
            precise = trials.with_points(np.float64)
            exact = problem if isinstance(problem, Dual) else problem._replace(tol=0.0)
            (better,) = _solve(precise.take(again), [(kernel.take(again), exact)], budget)
            for old, new in zip(solution, better, strict=True):
                old[again] = new
            points = precise.points
        check_finite(kernel, solution.intercepts)
        coefs = Coefs(problem.starts, problem.rows, solution.coefs)
        models.append(DualModel.of(kernel, trials._replace(points=points), coefs, solution))
    return models


def _solve(
    trials: NormalizedTrials, settings: Sequence[Setting], budget: float
) -> list[DualSolution]:
    """Solve a few windows at a time. The kernels share their inner products if there is room."""
    (n_windows, n_trials, _), itemsize = trials.points.shape, trials.points.itemsize
    gram_bytes, first = itemsize * n_trials**2, settings[0][1]
    size = int(max(1, min(_CACHE_BYTES, budget / 3) // gram_bytes))
    # What a solver copies of the Gram matrix.
    copies = itemsize * (np.diff(first.starts) % n_trials).max() ** 2
    if isinstance(first, LeastSquares):
        copies = 8 * (2 * np.diff(first.starts).max() ** 2 + n_trials**2 * (itemsize < 8))
    shared = len(settings) > 1 and 3 * gram_bytes + copies <= budget
    spare = budget - (1 + shared) * size * gram_bytes - copies
    parts: list[list[DualSolution]] = [[] for _ in settings]
    for start in range(0, n_windows, size):
        windows = slice(start, start + size)
        own = trials.take(windows)
        inner = inner_products(own.points) if shared else None
        for part, (kernel, problem) in zip(parts, settings, strict=True):
            kernel = kernel.take(windows)
            if isinstance(problem, LeastSquares) and is_primal(kernel, own, problem):
                part.append(least_squares.solve(kernels_of(kernel, own, problem), problem))
            elif spare < 0:
                part.append(_solve_apart(kernel, own, problem, budget))
            elif isinstance(problem, LeastSquares):
                part.append(least_squares.solve(gram_matrices(kernel, own, inner), problem))
            else:
                part.append(smo.solve(gram_matrices(kernel, own, inner), problem, spare))
    return [DualSolution(*map(np.concatenate, zip(*part, strict=True))) for part in parts]


def _solve_apart(
    kernel: Kernel, trials: NormalizedTrials, problem: Dual | LeastSquares, budget: float
) -> DualSolution:
    """Solve each SVM on its own trials, where the Gram matrix of all the trials has no room."""
    size = int(np.clip(math.sqrt(budget / 2 / trials.points.itemsize), _MIN_SIZE, _MAX_SIZE))
    solution = DualSolution.zeros(len(trials.points), problem)
    for window, svm in np.ndindex(solution.intercepts.shape):
        span, rows = slice(window, window + 1), problem.rows[slice(*problem.starts[svm : svm + 2])]
        own, part = trials.take(span), solution.view(window, svm, problem)
        own = own._replace(values=own.values.take(rows, 1), points=own.points.take(rows, 1))
        if isinstance(problem, Dual):
            _solve_working_sets(kernel.take(span), own, problem.subset(svm), size, part)
            continue
        check_budget(len(rows), budget)
        gram = gram_matrices(kernel.take(span), own.with_points(np.float64))
        for old, new in zip(part, least_squares.solve(gram, problem.subset(svm)), strict=True):
            old[:] = new
    return solution


def _solve_working_sets(
    kernel: Kernel, trials: NormalizedTrials, dual: Dual, size: int, solution: DualSolution
) -> None:
    """Solve one SVM, ``size`` trials at a time, until all its trials meet the stopping rule."""
    coefs, outputs, newest = solution.coefs[0], solution.outputs[0], np.empty(0, np.intp)
    while True:
        rising, falling = jit(smo.kkt_bounds)(dual, 0, coefs)
        solution.intercepts[:] = jit(smo.find_intercept)(outputs, rising, falling)
        with np.errstate(invalid="ignore"):
            shortfall, excess = rising - outputs, outputs - falling
            violation = shortfall.max() + excess.max()
        solution.converged[:] = violation < dual.tol
        if not solution.is_unfinished(dual).item():
            return

        # The worst on either side, with the last such choice: two sets would take turns forever.
        worst = np.union1d(*(np.argsort(-each)[: size // 4] for each in (shortfall, excess)))
        rows, newest = np.union1d(worst, newest), worst
        block = trials.points.take(rows, axis=1)
        gram = gram_matrices(kernel, trials._replace(points=block))[0]
        part = smo.solve_part(gram, dual, solution, rows, violation, max_iter=100 * len(rows))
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
    """Return the windows whose outputs float32 does not leave within the solver's tolerance."""
    unit = 1.0 if isinstance(problem, Dual) else problem.unit
    precise = _is_precise(kernel, trials, problem.starts, problem.rows, solution, problem.tol, unit)
    if isinstance(problem, LeastSquares):  # what did not converge is factorised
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
    precise = np.empty(len(trials.points), np.bool_)
    for window in range(len(precise)):
        own = expand(kernel, kernel.gamma[window], trials.centre[window], trials.radius[window])
        points, precise[window] = trials.points[window], True
        sizes = offsets(own, points) if own.profile == POWER else np.empty(len(points))
        for i in range(len(points)):
            if own.profile == POWER:
                argument = own.scale * dot(points[i], points[i]) + 2 * sizes[i]
                sizes[i] = own.degree * abs(argument) ** own.degree
            else:
                sizes[i] = 1 + own.scale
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
            # Outputs that hardly vary must still be resolved: the pattern is made of them.
            error = 2.0**-24 * np.sqrt(largest * power) / min(unit, highest - lowest)
            precise[window] &= error <= tol and np.isfinite(solution.intercepts[window, svm])
    return precise
