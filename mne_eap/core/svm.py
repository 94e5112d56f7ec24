"""SVMs for many windows, kernels and targets at once, and their decision values."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from . import smo
from .design import class_pairs, starts_of, svm_indices
from .jit import dot, jit
from .kernels import (
    KERNEL_NAMES,
    LINEAR,
    POWER,
    Kernel,
    expand,
    gram_matrices,
    inner_products,
    kernel_sums,
    offsets,
)
from .normalization import NormalizedTrials
from .smo import Dual, DualSolution

_CACHE_BYTES = 2**21  # of the Gram matrices that are made and solved together
_MIN_SIZE, _MAX_SIZE = 16, 2048  # trials in a working set; more would leave the cache


class Solver(Protocol):
    """Solves many problems on each Gram matrix: one for each pair, permutation or value of C."""

    def __call__(self, gram: np.ndarray, dual: Dual, spare: float) -> DualSolution:
        """Solve on ``gram`` (n_windows, n_trials, n_trials), with ``spare`` bytes to work in."""


class DualModel(NamedTuple):
    """The fitted SVMs of several windows. For a pair, a positive value favours the second class.

    Window ``k`` has the entries ``starts[k]:starts[k + 1]`` of ``rows``, ``support`` and ``coefs``.
    """

    kernel: Kernel
    normalization: NormalizedTrials  # without the trials
    solution: DualSolution
    starts: np.ndarray
    rows: np.ndarray  # the trials that support any of the window's SVMs
    support: np.ndarray  # their points
    coefs: np.ndarray  # (n_svms, n_support)

    def decide(self, test: np.ndarray, quick: bool = False) -> np.ndarray:
        """Return decision values of shape (n_windows, n_trials, n_svms).

        ``test`` has the trials of each window of the block, or one set for all. The values are
        computed in float64, or if ``quick`` in the precision that sufficed to fit.
        """
        trials, intercepts = self.normalization, self.solution.intercepts[:, np.newaxis]
        if self.kernel.kind == LINEAR:
            sources = trials.windows * (len(test) > 1)
            weights = self.weights() * trials.factor[:, np.newaxis]
            parts = zip(sources, trials.mean, weights, strict=True)
            return np.array([(test[k] - mean) @ own.T for k, mean, own in parts]) + intercepts
        for dtype in (self.support.dtype, np.float64)[not quick :]:
            support, coefs = (each.astype(dtype, copy=False) for each in (self.support, self.coefs))
            outputs = kernel_sums(self.kernel, trials, support, self.starts, coefs, test)
            if np.isfinite(outputs).all():  # a huge trial can overflow a polynomial in float32
                break
        return outputs + intercepts

    def weights(self) -> np.ndarray:
        """Return the weights of linear SVMs after the scaler, (n_windows, n_svms, n_features)."""
        spans = map(slice, self.starts[:-1], self.starts[1:], strict=True)
        sums = np.array([self.coefs[:, span] @ self.support[span] for span in spans])
        return self.normalization.radius.reshape(-1, 1, 1) * sums

    def of_window(self, index: int, svms: slice) -> DualModel:
        """Return some SVMs of one window, as a model of the trials after the scaler."""
        window, entries = slice(index, index + 1), slice(*self.starts[index : index + 2])
        trials = self.normalization.take(window)
        solution = DualSolution(*(each[window] for each in self.solution))
        return DualModel(
            self.kernel.take(window),
            trials._replace(mean=trials.centre, factor=np.ones(trials.factor.shape)),
            DualSolution(*solution[:2], *(each[:, svms] for each in solution[2:])),
            starts_of([entries.stop - entries.start]),
            self.rows[entries],
            self.support[entries],
            np.ascontiguousarray(self.coefs[svms, entries]),
        )


def fit_svms(
    trials: NormalizedTrials,
    settings: list[tuple[Kernel, Dual]],
    budget: float,
    solver: Solver = smo.solve,
) -> list[DualModel]:
    """Fit each set of problems with its kernel: in float32, or in float64 where rounding shows.

    The Gram matrices held at once take at most ``budget`` bytes.
    """
    models = []
    for (kernel, dual), solution in zip(
        settings, _solve(trials, settings, budget, solver), strict=True
    ):
        points = trials.points
        if len(again := np.flatnonzero(~_is_precise(kernel, trials, dual, solution))):
            precise, setting = trials.with_points(np.float64), (kernel.take(again), dual)
            (exact,) = _solve(precise.take(again), [setting], budget, solver)
            for old, new in zip(solution, exact, strict=True):
                old[again] = new
            points = precise.points
        if not np.isfinite(solution.intercepts).all():
            raise ValueError(
                f"The SVM with the {KERNEL_NAMES[kernel.kind]} kernel overflowed. Scale the data, "
                "or lower C, gamma or degree."
            )
        models.append(_keep_support(kernel, trials, points, dual, solution))
    return models


def _solve(
    trials: NormalizedTrials, settings: list[tuple[Kernel, Dual]], budget: float, solver: Solver
) -> list[DualSolution]:
    """Solve a few windows at a time. The kernels share their inner products if there is room."""
    (n_windows, n_trials, _), itemsize = trials.points.shape, trials.points.itemsize
    gram_bytes = itemsize * n_trials**2
    size = int(max(1, min(_CACHE_BYTES, budget / 3) // gram_bytes))
    shared = len(settings) > 1 and 3 * gram_bytes <= budget
    largest_part = (np.diff(settings[0][1].starts) % n_trials).max()
    spare = budget - (1 + shared) * size * gram_bytes - itemsize * largest_part**2
    if spare < 0:
        return [_solve_blockwise(kernel, trials, dual, budget) for kernel, dual in settings]
    parts: list[list[DualSolution]] = [[] for _ in settings]
    for start in range(0, n_windows, size):
        windows = slice(start, start + size)
        own = trials.take(windows)
        inner = inner_products(own.points) if shared else None
        for part, (kernel, dual) in zip(parts, settings, strict=True):
            part.append(solver(gram_matrices(kernel.take(windows), own, inner), dual, spare))
    return [DualSolution(*map(np.concatenate, zip(*part, strict=True))) for part in parts]


def _solve_blockwise(
    kernel: Kernel, trials: NormalizedTrials, dual: Dual, budget: float
) -> DualSolution:
    """Solve problems with more trials than a Gram matrix has room for."""
    size = int(np.clip(math.sqrt(budget / 2 / trials.points.itemsize), _MIN_SIZE, _MAX_SIZE))
    solution = DualSolution.zeros(len(trials.points), dual)
    for window, svm in np.ndindex(solution.intercepts.shape):
        own, rows = trials.take(slice(window, window + 1)), dual.rows[dual.entries(svm)]
        own = own._replace(values=own.values.take(rows, 1), points=own.points.take(rows, 1))
        part = solution.view(window, svm, dual)
        _solve_working_sets(kernel.take(np.array([window])), own, dual.subset(svm), size, part)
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
        support, weights = block[0, moves != 0], moves[np.newaxis, moves != 0].astype(block.dtype)
        starts = starts_of([len(support)])
        with np.errstate(over="ignore", invalid="ignore"):
            outputs += kernel_sums(kernel, trials, support, starts, weights, trials.values).ravel()
        coefs[rows], outputs[rows] = part.coefs[0], part.outputs[0]


@jit
def _is_precise(
    kernel: Kernel, trials: NormalizedTrials, dual: Dual, solution: DualSolution
) -> np.ndarray:
    """Mark the windows whose outputs float32 leaves within the solver's tolerance."""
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
        for svm in range(len(dual.epsilon)):
            largest, power, lowest, highest = 0.0, 0.0, np.inf, -np.inf
            for entry in range(dual.starts[svm], dual.starts[svm + 1]):
                size, output = sizes[dual.rows[entry]], solution.outputs[window, entry]
                largest, lowest, highest = (
                    max(largest, size),
                    min(lowest, output),
                    max(highest, output),
                )
                power += size * solution.coefs[window, entry] ** 2
            # Outputs that hardly vary must still be resolved: the pattern is made of them.
            error = 2.0**-24 * np.sqrt(largest * power) / min(1.0, highest - lowest)
            precise[window] &= error <= dual.tol and np.isfinite(solution.intercepts[window, svm])
    return precise


def _keep_support(
    kernel: Kernel, trials: NormalizedTrials, points: np.ndarray, dual: Dual, solution: DualSolution
) -> DualModel:
    """Keep, of each window, the trials that have a coefficient in any SVM."""
    n_windows, n_trials, n_features = points.shape
    coefs = np.zeros((len(dual.epsilon), n_windows, n_trials))
    coefs[svm_indices(dual.starts), :, dual.rows] = solution.coefs.T
    used = coefs.any(axis=0)
    kept, none = np.flatnonzero(used), (n_windows, 0, n_features)
    return DualModel(
        kernel,
        trials._replace(values=np.empty(none), points=np.empty(none, np.float32)),
        solution,
        starts_of(used.sum(axis=1)),
        kept % n_trials,
        points.reshape(-1, n_features).take(kept, axis=0),
        coefs.reshape(-1, used.size).take(kept, axis=1),
    )


def vote(decisions: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Count the wins of each class and sum its margins, both (..., n_classes)."""
    firsts, seconds = np.eye(n_classes)[np.transpose(class_pairs(n_classes))]
    second_wins = decisions >= 0
    return second_wins @ seconds + ~second_wins @ firsts, decisions @ (seconds - firsts)
