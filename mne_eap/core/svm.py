"""One-against-one SVMs for any number of classes, over one Gram matrix."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from . import smo
from .cloud import Cloud, Moments
from .jit import jit
from .kernels import POWER, Form, Kernel, apply_kernel, kernel_matrix, offsets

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
        form = self.kernel.on(self.support)
        support = self.support.points.astype(np.float64, copy=False)
        points = self.support.locate(trials)
        step = max(1, _BLOCK_SIZE // max(1, len(support)))
        outputs = [
            kernel_matrix(form, points[start : start + step], support) @ self.coefs.T
            for start in range(0, len(points), step)
        ]
        return np.concatenate(outputs) + self.intercepts

    def intercept_shift(self) -> np.ndarray:
        """Return how far the intercepts lie above those of the uncentred kernel."""
        if self.kernel.name != "linear":
            return np.zeros(len(self.coefs))
        return self.support.radius * self.coefs @ (self.support.points @ self.support.centre)


class Fit(NamedTuple):
    """A machine, the trials that support it, and each pair's solution on its own rows."""

    machine: Machine
    support_rows: np.ndarray
    solutions: list[smo.Solution]


def fit_machine(trials: np.ndarray, moments: Moments, kernel: Kernel, problem: Problem) -> Fit:
    """Fit float64 ``trials`` in float32, or in float64 where rounding would show."""
    for dtype in (np.float32, np.float64):
        cloud = Cloud.of(trials, moments, dtype)
        form = kernel.on(cloud)
        gram = cloud.points @ cloud.points.T
        point_offsets = offsets(form, cloud.points)
        apply_kernel(form, gram, point_offsets, point_offsets, gram)
        solutions = solve_pairs(gram, problem)
        size = np.abs(gram.diagonal(), dtype=np.float64)
        del gram
        if all(
            _float32_suffices(form, size[pair.rows], solution, problem.tol)
            for pair, solution in zip(problem.pairs, solutions, strict=True)
        ):
            break

    coefs = np.zeros((len(solutions), len(trials)))
    for pair_coefs, pair, solution in zip(coefs, problem.pairs, solutions, strict=True):
        pair_coefs[pair.rows] = solution.coefs
    intercepts = np.array([solution.intercept for solution in solutions])
    if not (np.isfinite(intercepts).all() and np.isfinite(coefs).all()):
        raise ValueError(
            f"The SVM with the {kernel.name} kernel overflowed. Scale the data, or lower C, "
            "gamma or degree."
        )
    rows = np.flatnonzero(coefs.any(axis=0))
    support = cloud._replace(points=cloud.points[rows])
    return Fit(Machine(kernel, support, coefs[:, rows], intercepts), rows, solutions)


def solve_pairs(gram: np.ndarray, problem: Problem) -> list[smo.Solution]:
    """Solve every pair on one Gram matrix, which further problems can share."""
    solutions = []
    for pair in problem.pairs:
        block = gram if len(pair.rows) == len(gram) else _submatrix(gram, pair.rows)
        # libsvm calls the first class positive. Starting as it does leads to its optimum
        # where there are several, as there can be with the sigmoid kernel.
        signs = np.where(pair.is_second, -1.0, 1.0)
        coefs, outputs, intercept, *status = smo.solve(
            block, signs, problem.costs[pair.rows], problem.tol, problem.max_iter
        )
        solutions.append(smo.Solution(-coefs, -outputs, -intercept, *status))
    return solutions


def vote(decisions: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Count the wins of each class and sum its margins, both (n_trials, n_classes)."""
    firsts, seconds = np.eye(n_classes)[np.transpose(class_pairs(n_classes))]
    second_wins = decisions >= 0
    return second_wins @ seconds + ~second_wins @ firsts, decisions @ (seconds - firsts)


def _float32_suffices(form: Form, size: np.ndarray, solution: smo.Solution, tol: float) -> bool:
    """Compare the rounding error to expect in the outputs with the solver's tolerance."""
    if not np.isfinite(solution.intercept + size.max()):
        return False
    if form.profile == POWER:
        error = form.degree * np.sqrt(size.max() * (size @ solution.coefs**2))
    else:
        error = (1 + form.scale) * np.sqrt(solution.coefs @ solution.coefs)
    # Outputs that hardly vary must still be resolved: the pattern is made of them.
    return error * 2.0**-24 <= tol * min(1.0, np.ptp(solution.outputs))


@jit
def _submatrix(gram: np.ndarray, rows: np.ndarray) -> np.ndarray:
    block = np.empty((len(rows), len(rows)), gram.dtype)
    for i in range(len(rows)):
        source = gram[rows[i]]
        for j in range(len(rows)):
            block[i, j] = source[np.uint64(rows[j])]
    return block
