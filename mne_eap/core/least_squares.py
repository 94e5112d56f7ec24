"""The solver for a squared loss: the least-squares SVM, and kernel ridge regression.

The dual coefficients ``c`` and the intercept ``b`` solve ``(K + diag(1 / costs)) c + b = targets``
with ``sum(c) = 0`` (Suykens and Vandewalle 1999, doi:10.1023/A:1018628609742). A trial's cost is
``C`` times its weight. Kernel ridge has no ``b``, and no constraint on the sum.
"""

import math
from typing import NamedTuple

import numpy as np

from .jit import add, combine, dot, jit, jitable, mix, times
from .kernels import LINEAR, Kernel, gram_matrices
from .lapack import solve_symmetric
from .normalization import NormalizedTrials
from .smo import DualSolution, submatrix

_N_MATRICES = 3  # the Gram matrix, the system matrix and its factors are in memory at once
_TRIALS_PER_STEP = 5  # a factorisation takes as long as n_trials / 5 conjugate-gradient steps
_MIN_TRIALS_TO_ITERATE = 200  # with fewer trials, factorising is as fast as iterating
# Upper limits on a cost times the Gram matrix's trace. In the dual, a ridge (1 / cost) below the
# matrix's rounding error would make the system singular if trials are duplicated. In the primal, a
# coefficient is a cost times a residual, so a large cost amplifies the residual's rounding error.
_MAX_DUAL_COST, _MAX_PRIMAL_COST = 2.0**52, 2.0**36
_TOL = 1e-3  # as for SVC
_RESIDUAL = 0.01  # conjugate gradients stop at an RMS residual of this fraction of the tolerance


class LeastSquares(NamedTuple):
    """Several least-squares problems on one set of trials, concatenated as in a ``Design``."""

    starts: np.ndarray
    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    costs: np.ndarray  # (n_svms,): each problem's C, which is 1 / alpha for kernel ridge
    has_intercept: bool
    tol: float = 0.0  # tolerated error of an output, in multiples of ``unit``; 0 to factorise
    unit: float = 1.0  # the standard deviation of a continuous target

    def subset(self, svm: int) -> LeastSquares:
        """Return one problem, with its trials renumbered from 0."""
        entries = slice(*self.starts[svm : svm + 2])
        targets, weights = self.targets[entries], self.weights[entries]
        starts, rows = np.array([0, len(targets)]), np.arange(len(targets))
        return LeastSquares(starts, rows, targets, weights, self.costs[[svm]], *self[5:])

    def relaxed(self, n_trials: int) -> LeastSquares:
        """Set a tolerance, which allows float32 and conjugate gradients, where they are faster.

        The problems must differ only in ``C`` and use all ``n_trials`` trials, which must be many.
        """
        can_iterate = self.starts[1] == n_trials >= _MIN_TRIALS_TO_ITERATE
        return self._replace(
            tol=_TOL * (can_iterate and self.have_same("rows", "targets", "weights"))
        )

    def have_same(self, *names: str) -> bool:
        """Whether all the problems have the same values in these fields."""
        if np.ptp(np.diff(self.starts)):
            return False
        tables = (getattr(self, name).reshape(len(self.costs), -1) for name in names)
        return all((each == each[0]).all() for each in tables)


def max_trials(budget: float) -> int:
    """Return the number of trials whose system of equations fits into ``budget`` bytes."""
    return math.isqrt(int(budget / 8 / _N_MATRICES))


def check_budget(n_trials: int, budget: float) -> None:
    """Raise a ValueError if the system of equations needs more than ``budget`` bytes."""
    if n_trials > max_trials(budget):
        needed = math.ceil(8 * _N_MATRICES * n_trials**2 / 2**20)
        raise ValueError(
            f"The least-squares solver needs {needed:,} MiB for {n_trials:,} training trials, and "
            f"has {budget / 2**20:,.0f} MiB. Use SVC, which is faster at this size and needs less, "
            f"or call sklearn.set_config(working_memory={needed})."
        )


def is_primal(kernel: Kernel, trials: NormalizedTrials, problem: LeastSquares) -> bool:
    """Whether to solve in the primal: the kernel is linear, with fewer features than trials."""
    return kernel.kind == LINEAR and trials.points.shape[2] < np.diff(problem.starts).min()


def gram_or_features(kernel: Kernel, trials: NormalizedTrials, problem: LeastSquares) -> np.ndarray:
    """Return the input of :func:`solve`: the centred trials if primal, else the Gram matrices."""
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
        n_shared = len(problem.costs) if problem.have_same("rows", "weights", "costs") else 1
        _factorise_all(kernels.astype(np.float64, copy=False), problem, n_shared, solution)
    return solution


@jit
def _factorise_all(
    kernels: np.ndarray, problem: LeastSquares, n_shared: int, solution: DualSolution
) -> None:
    """Solve by factorisation, once for every ``n_shared`` consecutive problems.

    The problems that share a factorisation must differ only in their targets.
    """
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

    Return the dual coefficients ``c``, the intercepts and, if ``with_outputs``, the outputs
    ``K c``.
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
        costs[i] = min(costs[i], (_MAX_DUAL_COST if is_gram else _MAX_PRIMAL_COST) / (trace or 1.0))
    if not is_gram:
        return _solve_primal(kernel, rows, costs, targets, total)
    gram = kernel if len(rows) == len(kernel) else submatrix(kernel, rows)
    coefs, intercepts = _solve_dual(gram, costs, problem.has_intercept, targets, total)
    # Compute K c directly. Deriving it from the equations would subtract from the targets, and lose
    # small outputs to rounding.
    return coefs, intercepts, np.dot(coefs, gram) if with_outputs else coefs[:0]


@jitable
def _solve_dual(
    gram: np.ndarray, costs: np.ndarray, has_intercept: bool, targets: np.ndarray, total: float
) -> tuple[np.ndarray, np.ndarray]:
    """Solve the dual system, with one equation for each trial.

    An extra right-hand side of ones gives the intercepts.
    """
    n, count = len(gram), len(targets)
    # A centred Gram matrix is singular, so a constant is added, which the intercept absorbs.
    constant = has_intercept * abs(np.trace(gram)) / n
    system, rhs = np.empty((n, n)), np.ones((count + 1, n))
    for i in range(n):
        for j in range(n):
            system[i, j] = gram[i, j] + constant
        system[i, i] += 1 / costs[i]
    for k in range(count):
        for i in range(n):
            rhs[k, i] = targets[k, i]
    solutions, intercepts = solve_symmetric(system, rhs), np.zeros(count)
    for k in range(count * has_intercept):
        excess = (solutions[k].sum() - total) / solutions[count].sum()
        add(solutions[k], -excess, solutions[count])
        intercepts[k] = excess + constant * total
    return solutions[:count], intercepts


@jitable
def _solve_primal(
    trials: np.ndarray, rows: np.ndarray, costs: np.ndarray, targets: np.ndarray, total: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Solve the primal system, with one equation for each feature and one for the intercept."""
    n, n_features = len(rows), trials.shape[1]
    features, weighted = np.ones((n, n_features + 1)), np.empty((n, n_features + 1))
    for i in range(n):
        for j in range(n_features):
            features[i, j] = trials[rows[i], j]
        for j in range(n_features + 1):
            weighted[i, j] = costs[i] * features[i, j]
    system, rhs = np.dot(features.T, weighted), np.dot(targets, weighted)
    for j in range(n_features):
        system[j, j] += 1
    for k in range(len(rhs)):
        rhs[k, n_features] -= total
    weights = solve_symmetric(system, rhs)
    intercepts, coefs = np.empty(len(weights)), np.empty(targets.shape)
    for k in range(len(weights)):
        intercepts[k], weights[k, n_features] = weights[k, n_features], 0.0
    outputs = np.dot(weights, features.T)
    for k in range(len(weights)):
        for i in range(n):
            coefs[k, i] = costs[i] * (targets[k, i] - intercepts[k] - outputs[k, i])
    return coefs, intercepts, outputs


@jit
def _iterate_all(grams: np.ndarray, problem: LeastSquares, solution: DualSolution) -> None:
    """Solve problems that differ only in ``C``, by one run of multi-shift conjugate gradients.

    Let ``S = diag(sqrt_weights)``, ``A = S K S`` and ``c = S u``. Each problem is then
    ``(A + I / C) u = S targets``. Systems that differ only in their ridge have parallel residuals,
    so they can share each product with ``A``. The intercept is handled by projecting out the
    direction of ``sqrt_weights``.
    """
    n, costs = grams.shape[1], problem.costs
    sqrt_weights, rhs, ridges = np.empty(n), np.empty(n), np.empty(len(costs))
    for i in range(n):
        sqrt_weights[i] = np.sqrt(problem.weights[i])
        rhs[i] = sqrt_weights[i] * problem.targets[i]
    for k in range(len(costs)):
        ridges[k] = 1 / costs[k]
    normal = times(problem.has_intercept / np.sqrt(dot(sqrt_weights, sqrt_weights)), sqrt_weights)
    add(rhs, -dot(normal, rhs), normal)
    threshold = (_RESIDUAL * problem.tol * problem.unit) ** 2 * dot(sqrt_weights, sqrt_weights)
    for window in range(len(grams)):
        gram = grams[window]
        found, converged = _conjugate_gradients(gram, sqrt_weights, normal, rhs, ridges, threshold)
        for k in range(len(costs)):
            outputs, intercept = _multiply(gram, sqrt_weights, found[k]), 0.0
            for i in range(n):
                solution.coefs[window, k * n + i] = sqrt_weights[i] * found[k][i]
                solution.outputs[window, k * n + i] = outputs[i] / sqrt_weights[i]
                intercept += normal[i] ** 2 * (problem.targets[i] - outputs[i] / sqrt_weights[i])
            solution.intercepts[window, k], solution.converged[window, k] = intercept, converged


@jitable
def _conjugate_gradients(
    gram: np.ndarray,
    sqrt_weights: np.ndarray,
    normal: np.ndarray,
    rhs: np.ndarray,
    ridges: np.ndarray,
    threshold: float,
) -> tuple[np.ndarray, bool]:
    """Return ``u`` for each ridge, and whether the squared residual norm reached ``threshold``."""
    solutions, directions = np.zeros((len(ridges), len(rhs))), np.zeros((len(ridges), len(rhs)))
    residual, direction, min_ridge = rhs.copy(), np.zeros(len(rhs)), ridges.min()
    # The iteration runs on the system with the smallest ridge. System k's residual is ratios[k]
    # times that system's, and gains[k] is the factor by which ratios[k] changed in the last step.
    ratios, gains = np.ones(len(ridges)), np.ones(len(ridges))
    squared_norm, step, beta = dot(residual, residual), 1.0, 0.0
    for _ in range(len(ridges) * len(rhs) // _TRIALS_PER_STEP):
        if not squared_norm > threshold:
            break
        direction = mix(beta, direction, 1.0, residual)
        product = _multiply(gram, sqrt_weights, direction)
        add(product, -dot(normal, product), normal)
        add(product, min_ridge, direction)
        last_step, step = step, squared_norm / dot(direction, product)
        for k in range(len(ridges)):
            for i in range(len(rhs)):
                directions[k, i] = gains[k] ** 2 * beta * directions[k, i] + ratios[k] * residual[i]
            gains[k] = 1 / (1 + step * (ridges[k] - min_ridge + beta / last_step * (1 - gains[k])))
            ratios[k] *= gains[k]
            add(solutions[k], step * gains[k], directions[k])
        add(residual, -step, product)
        last_squared_norm, squared_norm = squared_norm, dot(residual, residual)
        beta = squared_norm / last_squared_norm
    return solutions, squared_norm <= threshold


@jitable
def _multiply(gram: np.ndarray, sqrt_weights: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Return ``A @ vector``, where ``A`` is ``gram`` scaled by ``sqrt_weights`` on both sides."""
    scaled = np.empty(len(vector))
    for i in range(len(vector)):
        scaled[i] = sqrt_weights[i] * vector[i]
    result = combine(scaled, gram)
    for i in range(len(vector)):
        result[i] *= sqrt_weights[i]
    return result
