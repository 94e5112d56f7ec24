"""The solver for a squared loss: the least-squares SVM, and kernel ridge regression.

The coefficients ``c`` and the intercept ``b`` solve ``(K + diag(1 / costs)) c + b = targets`` with
``sum(c) = 0`` (Suykens and Vandewalle 1999, doi:10.1023/A:1018628609742). Kernel ridge has no
``b``, and no such constraint.
"""

import math
from typing import NamedTuple

import numpy as np

from .jit import add, combine, dot, jit, jitable, mix, times
from .kernels import LINEAR, Kernel, gram_matrices
from .lapack import solve_symmetric
from .normalization import NormalizedTrials
from .smo import DualSolution, submatrix

_N_MATRICES = 3  # the kernel, the system of equations and its factors are held at once
_TRIALS_PER_STEP = 5  # a factorisation takes as long as a fifth as many steps as there are trials
_LEAST_ITERATED = 200  # trials; fewer are factorised as fast
# Over the kernel's trace. A ridge below its rounding error would leave copies of a trial singular.
# In the primal, a coefficient is a cost times a residual, whose rounding error must stay small.
_MOST_DUAL_COST, _MOST_PRIMAL_COST = 2.0**52, 2.0**36
_TOL = 1e-3  # as for SVC
_RESIDUAL = 0.01  # of that


class LeastSquares(NamedTuple):
    """Several problems on one set of trials, laid end to end as in a design."""

    starts: np.ndarray
    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    costs: np.ndarray  # (n_svms,): a trial's cost is this times its weight
    has_intercept: bool
    tol: float = 0.0  # the error to accept in an output, in ``unit``; 0 asks for a factorisation
    unit: float = 1.0  # the standard deviation of a continuous target

    def subset(self, svm: int) -> LeastSquares:
        """Return one problem, with its trials numbered anew."""
        entries = slice(*self.starts[svm : svm + 2])
        targets, weights = self.targets[entries], self.weights[entries]
        starts, rows = np.array([0, len(targets)]), np.arange(len(targets))
        return LeastSquares(starts, rows, targets, weights, self.costs[[svm]], *self[5:])

    def relaxed(self, n_trials: int) -> LeastSquares:
        """Allow float32 and conjugate gradients, if the problems differ in their cost alone."""
        suits = self.starts[1] == n_trials >= _LEAST_ITERATED
        return self._replace(tol=_TOL * (suits and self.share("rows", "targets", "weights")))

    def share(self, *names: str) -> bool:
        """Whether all the problems have the same values in these fields."""
        if np.ptp(np.diff(self.starts)):
            return False
        tables = (getattr(self, name).reshape(len(self.costs), -1) for name in names)
        return all((each == each[0]).all() for each in tables)


def most_trials(budget: float) -> int:
    """Return the number of trials whose system of equations fits into ``budget`` bytes."""
    return math.isqrt(int(budget / 8 / _N_MATRICES))


def check_budget(n_trials: int, budget: float) -> None:
    """Refuse a system of equations that does not fit."""
    if n_trials > most_trials(budget):
        needed = math.ceil(8 * _N_MATRICES * n_trials**2 / 2**20)
        raise ValueError(
            f"The least-squares solver needs {needed:,} MiB for {n_trials:,} training trials, and "
            f"has {budget / 2**20:,.0f} MiB. Use SVC, which is faster at this size and needs less, "
            f"or call sklearn.set_config(working_memory={needed})."
        )


def is_primal(kernel: Kernel, trials: NormalizedTrials, problem: LeastSquares) -> bool:
    """Whether an equation for each feature will do, and makes fewer than one for each trial."""
    return kernel.kind == LINEAR and trials.points.shape[2] < np.diff(problem.starts).min()


def kernels_of(kernel: Kernel, trials: NormalizedTrials, problem: LeastSquares) -> np.ndarray:
    """Return the kernel of each window, in the smaller of the forms that :func:`solve` takes."""
    if is_primal(kernel, trials, problem):
        return trials.radius.reshape(-1, 1, 1) * trials.points
    return gram_matrices(kernel, trials)


def solve(kernels: np.ndarray, problem: LeastSquares) -> DualSolution:
    """Solve every problem in every window.

    ``kernels`` are Gram matrices, (n_windows, n_trials, n_trials). A linear kernel with more trials
    than features can be given as the trials themselves, (n_windows, n_trials, n_features).
    """
    solution = DualSolution.zeros(len(kernels), problem)
    if problem.tol and kernels.shape[1] == kernels.shape[2]:
        _iterate_all(kernels, problem, solution)
    else:
        n_shared = len(problem.costs) if problem.share("rows", "weights", "costs") else 1
        _factorise_all(kernels.astype(np.float64, copy=False), problem, n_shared, solution)
    return solution


@jit
def _factorise_all(
    kernels: np.ndarray, problem: LeastSquares, n_shared: int, solution: DualSolution
) -> None:
    """Solve each run of ``n_shared`` problems, which differ only in their targets, at once."""
    for window in range(len(kernels)):
        for svm in range(0, len(problem.costs), n_shared):
            start, stop = problem.starts[svm], problem.starts[svm + 1]
            size = stop - start
            targets = problem.targets[start : start + n_shared * size].reshape(n_shared, size)
            coefs, intercepts, outputs = solve_system(
                kernels[window], problem, svm, targets, 0.0, True
            )
            for k in range(n_shared):
                solution.intercepts[window, svm + k] = intercepts[k]
                solution.converged[window, svm + k] = True
                for i in range(size):
                    solution.coefs[window, start + k * size + i] = coefs[k, i]
                    solution.outputs[window, start + k * size + i] = outputs[k, i]


@jit
def solve_system(
    kernel: np.ndarray,
    problem: LeastSquares,
    svm: int,
    targets: np.ndarray,
    total: float,
    with_outputs: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Solve one problem for each row of ``targets``, with ``sum(c) = total``, by one factorisation.

    Return the coefficients, the intercepts and, if asked, ``K c``.
    """
    start, stop = problem.starts[svm], problem.starts[svm + 1]
    rows, costs = problem.rows[start:stop], times(problem.costs[svm], problem.weights[start:stop])
    is_gram = kernel.shape[0] == kernel.shape[1]
    trace = 0.0
    for row in rows:
        trace += float(abs(kernel[row, row])) if is_gram else dot(kernel[row], kernel[row])
    if not np.isfinite(trace):
        return np.zeros(targets.shape), np.full(len(targets), np.nan), np.zeros(targets.shape)
    for i in range(len(rows)):
        costs[i] = min(
            costs[i], (_MOST_DUAL_COST if is_gram else _MOST_PRIMAL_COST) / (trace or 1.0)
        )
    if not is_gram:
        return _solve_primal(kernel, rows, costs, targets, total)
    gram = kernel if len(rows) == len(kernel) else submatrix(kernel, rows)
    coefs, intercepts = _solve_dual(gram, costs, problem.has_intercept, targets, total)
    # Not from the equations: beside the targets, small outputs would be lost to rounding.
    return coefs, intercepts, np.dot(coefs, gram) if with_outputs else coefs[:0]


@jitable
def _solve_dual(
    gram: np.ndarray, costs: np.ndarray, has_intercept: bool, targets: np.ndarray, total: float
) -> tuple[np.ndarray, np.ndarray]:
    """Solve an equation for each trial. The solution for targets of 1 then gives the intercept."""
    n, count = len(gram), len(targets)
    # The intercept absorbs a constant, without which a centred kernel would be singular.
    constant = has_intercept * abs(np.trace(gram)) / n
    system, sides = np.empty((n, n)), np.ones((count + 1, n))
    for i in range(n):
        for j in range(n):
            system[i, j] = gram[i, j] + constant
        system[i, i] += 1 / costs[i]
    for k in range(count):
        for i in range(n):
            sides[k, i] = targets[k, i]
    found, intercepts = solve_symmetric(system, sides), np.zeros(count)
    for k in range(count * has_intercept):
        excess = (found[k].sum() - total) / found[count].sum()
        add(found[k], -excess, found[count])
        intercepts[k] = excess + constant * total
    return found[:count], intercepts


@jitable
def _solve_primal(
    trials: np.ndarray, rows: np.ndarray, costs: np.ndarray, targets: np.ndarray, total: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Solve an equation for each feature, and a last one for the intercept."""
    n, size = len(rows), trials.shape[1]
    features, weighted = np.ones((n, size + 1)), np.empty((n, size + 1))
    for i in range(n):
        for j in range(size):
            features[i, j] = trials[rows[i], j]
        for j in range(size + 1):
            weighted[i, j] = costs[i] * features[i, j]
    system, sides = np.dot(features.T, weighted), np.dot(targets, weighted)
    for j in range(size):
        system[j, j] += 1
    for k in range(len(sides)):
        sides[k, size] -= total
    found = solve_symmetric(system, sides)
    intercepts, coefs = np.empty(len(found)), np.empty(targets.shape)
    for k in range(len(found)):
        intercepts[k], found[k, size] = found[k, size], 0.0
    outputs = np.dot(found, features.T)
    for k in range(len(found)):
        for i in range(n):
            coefs[k, i] = costs[i] * (targets[k, i] - intercepts[k] - outputs[k, i])
    return coefs, intercepts, outputs


@jit
def _iterate_all(grams: np.ndarray, problem: LeastSquares, solution: DualSolution) -> None:
    """Solve problems that differ only in their cost, by one run of conjugate gradients.

    With ``c = roots * u``, each is ``(A + I / cost) u = roots * targets`` for one matrix ``A``. The
    residuals of such shifted systems stay parallel, so they share each product with ``A``. The
    intercept is a projection away from ``roots``.
    """
    n, costs = grams.shape[1], problem.costs
    roots, sides, shifts = np.empty(n), np.empty(n), np.empty(len(costs))
    for i in range(n):
        roots[i] = np.sqrt(problem.weights[i])
        sides[i] = roots[i] * problem.targets[i]
    for k in range(len(costs)):
        shifts[k] = 1 / costs[k]
    normal = times(problem.has_intercept / np.sqrt(dot(roots, roots)), roots)
    add(sides, -dot(normal, sides), normal)
    goal = (_RESIDUAL * problem.tol * problem.unit) ** 2 * dot(roots, roots)
    for window in range(len(grams)):
        gram = grams[window]
        found, converged = _conjugate_gradients(gram, roots, normal, sides, shifts, goal)
        for k in range(len(costs)):
            outputs, intercept = _multiply(gram, roots, found[k]), 0.0
            for i in range(n):
                solution.coefs[window, k * n + i] = roots[i] * found[k][i]
                solution.outputs[window, k * n + i] = outputs[i] / roots[i]
                intercept += normal[i] ** 2 * (problem.targets[i] - outputs[i] / roots[i])
            solution.intercepts[window, k], solution.converged[window, k] = intercept, converged


@jitable
def _conjugate_gradients(
    gram: np.ndarray,
    roots: np.ndarray,
    normal: np.ndarray,
    sides: np.ndarray,
    shifts: np.ndarray,
    goal: float,
) -> tuple[np.ndarray, bool]:
    """Return ``u`` for each shift, and whether the squared residuals came down to ``goal``."""
    found, directions = np.zeros((len(shifts), len(sides))), np.zeros((len(shifts), len(sides)))
    residual, direction, least = sides.copy(), np.zeros(len(sides)), shifts.min()
    # Each system's residual is its ratio times that of the least shift; a gain is a ratio's change.
    ratios, gains = np.ones(len(shifts)), np.ones(len(shifts))
    square, step, turn = dot(residual, residual), 1.0, 0.0
    for _ in range(len(shifts) * len(sides) // _TRIALS_PER_STEP):
        if not square > goal:
            break
        direction = mix(turn, direction, 1.0, residual)
        product = _multiply(gram, roots, direction)
        add(product, -dot(normal, product), normal)
        add(product, least, direction)
        last_step, step = step, square / dot(direction, product)
        for k in range(len(shifts)):
            for i in range(len(sides)):
                directions[k, i] = gains[k] ** 2 * turn * directions[k, i] + ratios[k] * residual[i]
            gains[k] = 1 / (1 + step * (shifts[k] - least + turn / last_step * (1 - gains[k])))
            ratios[k] *= gains[k]
            add(found[k], step * gains[k], directions[k])
        add(residual, -step, product)
        last_square, square = square, dot(residual, residual)
        turn = square / last_square
    return found, square <= goal


@jitable
def _multiply(gram: np.ndarray, roots: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Return ``A @ vector``."""
    scaled = np.empty(len(vector))
    for i in range(len(vector)):
        scaled[i] = roots[i] * vector[i]
    result = combine(scaled, gram)
    for i in range(len(vector)):
        result[i] *= roots[i]
    return result
