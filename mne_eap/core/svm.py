"""One-against-one SVMs for any number of classes, over one Gram matrix."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from . import smo
from .cloud import Cloud, Trials
from .jit import brief_jit, jit
from .kernels import POWER, Form, Kernel, kernel_matrix

_BLOCK_SIZE = 2**21  # kernel values held at once while predicting


class Pair(NamedTuple):
    """Two classes, the trials of either, and which of those belong to the second."""

    first: int
    second: int
    rows: np.ndarray
    is_second: np.ndarray


def class_pairs(n_classes: int) -> list[tuple[int, int]]:
    """List the pairs of classes in libsvm's order: (0, 1), (0, 2), ..., (1, 2), ..."""
    return list(combinations(range(n_classes), 2))


def make_pairs(labels: np.ndarray, n_classes: int, weights: np.ndarray) -> list[Pair]:
    """Split the trials of positive weight into pairs of classes."""
    pairs = []
    for first, second in class_pairs(n_classes):
        rows = np.flatnonzero(((labels == first) | (labels == second)) & (weights > 0))
        pairs.append(Pair(first, second, rows, labels[rows] == second))
    return pairs


class Problem(NamedTuple):
    """What is asked of the solver. ``costs`` is ``C`` for each trial."""

    pairs: list[Pair]
    costs: np.ndarray
    tol: float
    max_iter: int


class Machine(NamedTuple):
    """Fitted SVMs, one for each pair; a positive decision value favours its second class."""

    kernel: Kernel
    support: Cloud
    coefs: np.ndarray  # (n_pairs, n_support)
    intercepts: np.ndarray  # (n_pairs,)

    def decide(self, trials: np.ndarray) -> np.ndarray:
        """Return decision values of shape (n_trials, n_pairs), computed in float64."""
        return self.outputs(trials) + self.intercepts

    def outputs(self, trials: np.ndarray) -> np.ndarray:
        """Return the decision values less the intercepts, beside which they can vanish."""
        form = self.kernel.on(self.support)
        support = self.support.points.astype(np.float64, copy=False)
        points = self.support.locate(trials)
        step = max(1, _BLOCK_SIZE // max(1, len(support)))
        outputs = [
            kernel_matrix(form, points[start : start + step], support) @ self.coefs.T
            for start in range(0, len(points), step)
        ]
        return np.concatenate(outputs)

    def intercept_shift(self) -> np.ndarray:
        """Return how far the intercepts lie above those of the uncentred kernel."""
        if self.kernel.name != "linear":
            return np.zeros(len(self.coefs))
        return self.support.radius * self.coefs @ (self.support.points @ self.support.centre)


class Fit(NamedTuple):
    """A machine, all its trials, those that support it, and each pair's solution on its rows."""

    machine: Machine
    cloud: Cloud
    support_rows: np.ndarray
    solutions: list[smo.Solution]


def fit_machine(trials: Trials, kernel: Kernel, problem: Problem) -> Fit:
    """Fit in float32, or in float64 where rounding would show."""
    for dtype in (np.float32, np.float64):
        cloud = trials.cloud(dtype)
        solutions, precise = _solve_cloud(cloud, kernel.on(cloud), problem)
        if precise:
            break
    intercepts = [solution.intercept for solution in solutions]
    if not all(map(math.isfinite, intercepts)):
        raise ValueError(
            f"The SVM with the {kernel.name} kernel overflowed. Scale the data, or lower C, "
            "gamma or degree."
        )
    coefs = np.zeros((len(solutions), len(cloud.points)))
    for pair_coefs, pair, solution in zip(coefs, problem.pairs, solutions, strict=True):
        pair_coefs[pair.rows] = solution.coefs
    rows, points, coefs = _keep_support(cloud.points, coefs)
    machine = Machine(
        kernel, Cloud(cloud.centre, cloud.radius, points), coefs, np.array(intercepts)
    )
    return Fit(machine, cloud, rows, solutions)


def solve_pairs(gram: np.ndarray, problem: Problem) -> list[smo.Solution]:
    """Solve every pair on one Gram matrix, which further problems can share."""
    solutions = []
    for pair in problem.pairs:
        block, costs = gram, problem.costs
        if len(pair.rows) < len(gram):
            block, costs = _submatrix(gram, pair.rows), costs[pair.rows]
        solutions.append(smo.solve(block, pair.is_second, costs, problem.tol, problem.max_iter))
    return solutions


def vote(decisions: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Count the wins of each class and sum its margins, both (n_trials, n_classes)."""
    firsts, seconds = np.eye(n_classes)[np.transpose(class_pairs(n_classes))]
    second_wins = decisions >= 0
    return second_wins @ seconds + ~second_wins @ firsts, decisions @ (seconds - firsts)


def _solve_cloud(cloud: Cloud, form: Form, problem: Problem) -> tuple[list[smo.Solution], bool]:
    """Return the solutions, and whether float32 is precise enough for them."""
    gram = kernel_matrix(form, cloud.points, cloud.points)
    solutions = solve_pairs(gram, problem)
    return solutions, all(
        _rounding_error(form, gram, pair.rows, solution) <= problem.tol
        for pair, solution in zip(problem.pairs, solutions, strict=True)
    )


@brief_jit
def _rounding_error(
    form: Form, gram: np.ndarray, rows: np.ndarray, solution: smo.Solution
) -> float:
    """Estimate the error that a float32 Gram matrix leaves in the outputs."""
    largest, power, lowest, highest = 0.0, 0.0, np.inf, -np.inf
    for k, row in enumerate(rows):
        size = abs(gram[row, row]) * form.degree if form.profile == POWER else 1 + form.scale
        largest, power = max(largest, size), power + size * solution.coefs[k] ** 2
        lowest, highest = min(lowest, solution.outputs[k]), max(highest, solution.outputs[k])
    if not np.isfinite(solution.intercept):
        return np.inf
    # Outputs that hardly vary must still be resolved: the pattern is made of them.
    return 2.0**-24 * np.sqrt(largest * power) / min(1.0, highest - lowest)


@brief_jit
def _keep_support(points: np.ndarray, coefs: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the rows that have a coefficient in any pair, their points and coefficients."""
    rows, count = np.empty(len(points), np.intp), 0
    for row in range(len(points)):
        rows[count], used = row, False
        for pair in range(len(coefs)):
            used |= coefs[pair, row] != 0
        count += used
    kept_points = np.empty((count, points.shape[1]), points.dtype)
    kept_coefs = np.empty((len(coefs), count))
    for k in range(count):
        point = points[rows[k]]
        for feature in range(len(point)):
            kept_points[k, feature] = point[feature]
        for pair in range(len(coefs)):
            kept_coefs[pair, k] = coefs[pair, rows[k]]
    return rows[:count], kept_points, kept_coefs


@jit
def _submatrix(gram: np.ndarray, rows: np.ndarray) -> np.ndarray:
    block = np.empty((len(rows), len(rows)), gram.dtype)
    for i in range(len(rows)):
        source = gram[rows[i]]
        for j in range(len(rows)):
            block[i, j] = source[np.uint64(rows[j])]
    return block
