"""Fitted SVMs, and what they say about new trials."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from . import smo
from .design import class_pairs
from .jit import brief_jit
from .kernels import (
    POWER,
    Form,
    Kernel,
    apply_kernel,
    inner_products,
    kernel_matrix,
    kernel_sums,
    offsets,
)
from .normalization import Cloud, Trials

_MIN_SIZE, _MAX_SIZE = 16, 2048  # trials in a working set; more would leave the cache


class Machine(NamedTuple):
    """SVMs with one kernel. For a pair of classes, a positive value favours the second."""

    kernel: Kernel
    support: Cloud
    coefs: np.ndarray  # (n_svms, n_support)
    intercepts: np.ndarray  # (n_svms,)

    def decide(self, trials: np.ndarray, quick: bool = False) -> np.ndarray:
        """Return decision values of shape (n_trials, n_svms); see :meth:`outputs`."""
        return self.outputs(trials, quick) + self.intercepts

    def outputs(self, trials: np.ndarray, quick: bool = False) -> np.ndarray:
        """Return the decision values less the intercepts, beside which they can vanish.

        They are computed in float64, or if ``quick`` in the precision that sufficed to fit.
        """
        if self.kernel.name == "linear":
            return (trials - self.support.centre) @ self.weights().T
        form, support = self.kernel.on(self.support), self.support.points
        if quick and support.dtype == np.float32:
            with np.errstate(over="ignore", invalid="ignore"):
                points = self.support.locate(trials, np.float32)
                outputs = kernel_sums(form, points, support, self.coefs)
            if np.isfinite(outputs).all():  # a huge trial can overflow a polynomial
                return outputs
        support = support.astype(np.float64, copy=False)
        return kernel_sums(form, self.support.locate(trials), support, self.coefs)

    def weights(self) -> np.ndarray:
        """Return the weights of linear SVMs, shape (n_svms, n_features)."""
        return self.support.radius * self.coefs @ self.support.points

    def intercept_shift(self) -> np.ndarray:
        """Return how far the intercepts lie above those of the uncentred kernel."""
        if self.kernel.name != "linear":
            return np.zeros(len(self.coefs))
        return self.weights() @ self.support.centre


def vote(decisions: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Count the wins of each class and sum its margins, both (..., n_classes)."""
    firsts, seconds = np.eye(n_classes)[np.transpose(class_pairs(n_classes))]
    second_wins = decisions >= 0
    return second_wins @ seconds + ~second_wins @ firsts, decisions @ (seconds - firsts)


class Problem(NamedTuple):
    """The SVMs to fit with one kernel: for each, its trials and its dual problem on them."""

    duals: list[tuple[np.ndarray, smo.Dual]]
    tol: float
    max_iter: int


class Fit(NamedTuple):
    """A machine, all its trials, those that support it, and each SVM's solution on its rows."""

    machine: Machine
    cloud: Cloud
    support_rows: np.ndarray
    solutions: list[smo.Solution]

    def select(self, svms: slice) -> "Fit":
        """Return some of the SVMs; the support vectors of the others stay, with no weight."""
        kernel, support, coefs, intercepts = self.machine
        machine = Machine(kernel, support, coefs[svms], intercepts[svms])
        return self._replace(machine=machine, solutions=self.solutions[svms])


def fit_machines(
    trials: Trials, settings: list[tuple[Kernel, Problem]], budget: float
) -> Iterator[Fit]:
    """Fit each problem with its kernel: in float32, or in float64 where rounding would show.

    The Gram matrices held at once take at most ``budget`` bytes.
    """
    space = _Workspace(trials, np.float32, len(settings) > 1, budget)
    for kernel, problem in settings:
        used, form = space, kernel.on(space.cloud)
        solutions = space.solve(form, problem)
        if not _is_precise(form, space.cloud.points, problem, solutions):
            used = _Workspace(trials, np.float64, False, budget - space.n_bytes)
            solutions = used.solve(form, problem)
        yield _assemble(kernel, used.cloud, problem, solutions)


class _Workspace:
    """A cloud in one precision; if ``shared``, it keeps its inner products for the next kernel."""

    def __init__(self, trials: Trials, dtype: DTypeLike, shared: bool, budget: float) -> None:
        self.cloud = trials.cloud(dtype)
        points = self.cloud.points
        self._gram_bytes = points.itemsize * len(points) ** 2
        shared = shared and 3 * self._gram_bytes <= budget
        self._inner = inner_products(points) if shared else None
        self.n_bytes = shared * self._gram_bytes
        self._budget = budget - self.n_bytes

    def solve(self, form: Form, problem: Problem) -> list[smo.Solution]:
        points, (duals, tol, max_iter) = self.cloud.points, problem
        largest_part = max(len(rows) % len(points) for rows, _ in duals)
        spare = self._budget - self._gram_bytes - points.itemsize * largest_part**2
        if spare < 0:
            return [
                solve_blockwise(form, points[rows], dual, tol, max_iter, self._budget)
                for rows, dual in duals
            ]
        inner = inner_products(points) if self._inner is None else self._inner
        gram = inner if self._inner is None else np.empty_like(inner)
        apply_kernel(form, points, points, True, inner, gram)
        solutions, block, block_rows = [], gram, None
        for rows, dual in duals:
            if rows is not block_rows:
                block = gram  # frees the last one first
                block = smo.submatrix(gram, rows) if len(rows) < len(gram) else gram
                block_rows = rows
            solutions.append(smo.solve(block, dual, tol, max_iter, spare))
        return solutions


def _assemble(kernel: Kernel, cloud: Cloud, problem: Problem, solutions: list[smo.Solution]) -> Fit:
    intercepts = [solution.intercept for solution in solutions]
    if not all(map(math.isfinite, intercepts)):
        raise ValueError(
            f"The SVM with the {kernel.name} kernel overflowed. Scale the data, or lower C, "
            "gamma or degree."
        )
    coefs = np.zeros((len(solutions), len(cloud.points)))
    for own_coefs, (rows, _), solution in zip(coefs, problem.duals, solutions, strict=True):
        own_coefs[rows] = solution.coefs
    rows, points, coefs = _keep_support(cloud.points, coefs)
    support = Cloud(cloud.centre, cloud.radius, points)
    return Fit(Machine(kernel, support, coefs, np.array(intercepts)), cloud, rows, solutions)


def _is_precise(
    form: Form, points: np.ndarray, problem: Problem, solutions: list[smo.Solution]
) -> bool:
    """Whether the error that float32 leaves in the outputs is within the solver's tolerance."""
    sizes = np.full(len(points), 1 + form.scale)
    if form.profile == POWER:
        own = form.scale * np.vecdot(points, points).astype(np.float64) + 2 * offsets(form, points)
        with np.errstate(over="ignore"):
            sizes = form.degree * np.abs(own) ** form.degree
    return all(
        _rounding_error(sizes, rows, solution) <= problem.tol
        for (rows, _), solution in zip(problem.duals, solutions, strict=True)
    )


@brief_jit
def _rounding_error(sizes: np.ndarray, rows: np.ndarray, solution: smo.Solution) -> float:
    largest, power, lowest, highest = 0.0, 0.0, np.inf, -np.inf
    for k, row in enumerate(rows):
        largest, power = max(largest, sizes[row]), power + sizes[row] * solution.coefs[k] ** 2
        lowest, highest = min(lowest, solution.outputs[k]), max(highest, solution.outputs[k])
    if not np.isfinite(solution.intercept):
        return np.inf
    # Outputs that hardly vary must still be resolved: the pattern is made of them.
    return 2.0**-24 * np.sqrt(largest * power) / min(1.0, highest - lowest)


@brief_jit
def _keep_support(points: np.ndarray, coefs: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the rows that have a coefficient in any SVM, their points and coefficients."""
    rows, count = np.empty(len(points), np.intp), 0
    for row in range(len(points)):
        rows[count], used = row, False
        for svm in range(len(coefs)):
            used |= coefs[svm, row] != 0
        count += used
    kept_points = np.empty((count, points.shape[1]), points.dtype)
    kept_coefs = np.empty((len(coefs), count))
    for k in range(count):
        point = points[rows[k]]
        for feature in range(len(point)):
            kept_points[k, feature] = point[feature]
        for svm in range(len(coefs)):
            kept_coefs[svm, k] = coefs[svm, rows[k]]
    return rows[:count], kept_points, kept_coefs


def solve_blockwise(
    form: Form, points: np.ndarray, dual: smo.Dual, tol: float, max_iter: int, budget: float
) -> smo.Solution:
    """Solve one working set of trials after another, each with a Gram matrix within ``budget``.

    The stopping rule is that of :func:`smo.solve`, over all the trials.
    """
    size = int(np.clip(math.sqrt(budget / 2 / points.itemsize), _MIN_SIZE, _MAX_SIZE))
    coefs, outputs = np.zeros((2, len(points)))
    n_iter, newest = 0, np.empty(0, np.intp)
    while True:
        rising, falling = smo.aims(dual, coefs)
        intercept = smo.find_intercept(outputs, rising, falling)
        if not math.isfinite(intercept):
            return smo.Solution(coefs, outputs, intercept, n_iter, False)
        shortfall, excess = rising - outputs, outputs - falling
        violation = shortfall.max() + excess.max()
        if violation < tol or n_iter >= max_iter:
            return smo.Solution(coefs, outputs, intercept, n_iter, bool(violation < tol))

        # The worst on either side, with the last such choice: two sets would take turns forever.
        worst = np.union1d(*(np.argsort(-each)[: size // 4] for each in (shortfall, excess)))
        rows, newest = np.union1d(worst, newest), worst
        block = points[rows]
        part = smo.solve(
            kernel_matrix(form, block, block),
            dual.subset(rows),
            smo.part_tolerance(tol, violation),
            min(max_iter - n_iter, 100 * len(rows)),
            start=(coefs[rows], outputs[rows]),
        )
        moves = part.coefs - coefs[rows]
        with np.errstate(over="ignore", invalid="ignore"):
            outputs += kernel_sums(form, points, block[moves != 0], moves[None, moves != 0])[:, 0]
        coefs[rows], outputs[rows] = part.coefs, part.outputs
        n_iter += max(1, part.n_iter)
