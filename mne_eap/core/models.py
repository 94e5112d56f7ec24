"""Fitted SVMs and their decision values. For a pair, a positive value favours the second class."""

from typing import NamedTuple

import numpy as np

from .design import starts_of
from .jit import jit
from .kernels import (
    EVERY_SVM,
    KERNEL_NAMES,
    LINEAR,
    Coefs,
    Kernel,
    Support,
    kernel_sums,
    linear_weights,
    vectors_of,
)
from .least_squares import LeastSquares, check_budget, is_primal, kernels_of, solve_system
from .normalization import NormalizedTrials
from .smo import DualSolution


class DualModel(NamedTuple):
    """The SVMs of several windows. Each has coefficients for its own trials alone."""

    kernel: Kernel
    normalization: NormalizedTrials  # without the trials
    solution: DualSolution
    support: Support  # of any of a window's SVMs
    coefs: Coefs

    @classmethod
    def of(
        cls, kernel: Kernel, trials: NormalizedTrials, coefs: Coefs, solution: DualSolution
    ) -> DualModel:
        """Keep, of each window, the trials that have a coefficient in any SVM."""
        n_windows, n_trials, n_features = trials.points.shape
        used = _mark_support(coefs, n_trials)
        kept, none = np.flatnonzero(used), (n_windows, 0, n_features)
        points = trials.points.reshape(-1, n_features)
        points = points if used.all() else points.take(kept, axis=0)
        support = Support(starts_of(used.sum(axis=1)), kept % n_trials, points)
        without = trials._replace(values=np.empty(none), points=np.empty(none, np.float32))
        return cls(kernel, without, solution, support, coefs)

    def decide(
        self, test: np.ndarray, quick: bool = False, wanted: np.ndarray | None = None
    ) -> np.ndarray:
        """Return decision values of shape (n_windows, n_trials, n_svms).

        ``test`` has the trials of each window of the block, or one set for all. With ``wanted``
        (n_trials, n_wanted), each trial meets only the SVMs in its row. The values are computed in
        float64, or if ``quick`` in the precision that sufficed to fit.
        """
        trials, intercepts, points = (
            self.normalization,
            self.solution.intercepts,
            self.support.points,
        )
        if self.kernel.kind == LINEAR and wanted is None and intercepts.size < len(points):
            sources = trials.windows * (len(test) > 1)
            weights = self.weights() * trials.factor[:, np.newaxis]
            parts = zip(sources, trials.mean, weights, strict=True)
            outputs = np.array([(test[k] - mean) @ own.T for k, mean, own in parts])
            return outputs + intercepts[:, np.newaxis]
        for dtype in (points.dtype, np.float64)[not quick :]:
            support = self.support._replace(points=points.astype(dtype, copy=False))
            svms = EVERY_SVM if wanted is None else wanted
            outputs = kernel_sums(self.kernel, trials, support, self.coefs, test, svms).mT
            if np.isfinite(outputs).all():  # a huge trial can overflow a polynomial in float32
                break
        outputs += intercepts[:, np.newaxis] if wanted is None else intercepts[:, wanted]
        return outputs

    def weights(self) -> np.ndarray:
        """Return the weights of linear SVMs after the scaler, (n_windows, n_svms, n_features)."""
        return self.normalization.radius.reshape(-1, 1, 1) * linear_weights(
            self.support, self.coefs
        )

    def of_window(self, index: int, svms: slice) -> DualModel:
        """Return a run of one window's SVMs, as a model of the trials after the scaler."""
        window, vectors = slice(index, index + 1), slice(*self.support.starts[index : index + 2])
        trials, starts = (
            self.normalization.take(window),
            self.coefs.starts[svms.start : svms.stop + 1],
        )
        entries = slice(starts[0], starts[-1])
        parts = zip(self.solution, [entries] * 2 + [svms] * 3, strict=True)
        solution = DualSolution(*(each[window, own].copy() for each, own in parts))
        rows = self.support.rows[vectors]
        return DualModel(
            self.kernel.take(window),
            trials._replace(mean=trials.centre, factor=np.ones(trials.factor.shape)),
            solution,
            Support(starts_of([len(rows)]), rows, vectors_of(self.support, index)),
            Coefs(starts - starts[0], self.coefs.rows[entries], solution.coefs),
        )


@jit
def _mark_support(coefs: Coefs, n_trials: int) -> np.ndarray:
    used = np.zeros((len(coefs.values), n_trials), np.bool_)
    for window in range(len(used)):
        for entry, row in enumerate(coefs.rows):
            used[window, row] |= coefs.values[window, entry] != 0
    return used


class HatModel(NamedTuple):
    """The least-squares models of several windows for many targets, without their coefficients.

    A test trial's decision value is a weighted sum of the targets. Its weights, a row of the hat
    matrix, solve the model's own equations with that trial's kernel values in place of the targets.
    So one factorisation serves all the permutations (Treder 2018, arXiv:1803.10016).
    """

    kernel: Kernel
    normalization: NormalizedTrials
    problem: LeastSquares  # one, on all the trials
    targets: np.ndarray  # (n_svms, n_trials)
    budget: float

    def decide(self, test: np.ndarray, quick: bool = False, wanted: None = None) -> np.ndarray:
        """Return decision values as :meth:`DualModel.decide` does, always in float64."""
        rows, starts = self.problem.rows, self.problem.starts
        if not is_primal(self.kernel, self.normalization, self.problem):
            check_budget(len(rows), self.budget)
        each_trial = Coefs(np.arange(len(rows) + 1), rows, np.ones((1, len(rows))))
        decisions = np.empty((len(self.kernel.gamma), len(self.targets), test.shape[1]))
        for index, out in enumerate(decisions):
            window = slice(index, index + 1)
            kernel, trials = self.kernel.take(window), self.normalization.take(window)
            trials = trials.with_points(np.float64)
            support = Support(starts, rows, trials.points[0])
            values = kernel_sums(kernel, trials, support, each_trial, test, EVERY_SVM)[0]
            check_finite(kernel, values)
            (matrix,) = kernels_of(kernel, trials, self.problem)
            hat, intercepts, _ = solve_system(matrix, self.problem, 0, values.T.copy(), 1.0, False)
            check_finite(kernel, intercepts)
            np.matmul(self.targets, hat.T, out=out)
        return decisions.mT


def check_finite(kernel: Kernel, values: np.ndarray) -> None:
    """Refuse a solution that overflowed."""
    if not np.isfinite(values).all():
        raise ValueError(
            f"The SVM with the {KERNEL_NAMES[kernel.kind]} kernel overflowed. Scale the data, "
            "or lower C, gamma or degree."
        )


def vote(decisions: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Count the wins of each class and sum its margins, both (..., n_classes)."""
    by_pair = np.ascontiguousarray(decisions.mT, np.float64)
    found = _vote(by_pair.reshape(-1, *by_pair.shape[-2:]), n_classes)
    wins, margins = found.reshape(2, *by_pair.shape[:-2], *found.shape[2:]).mT
    return wins, margins


@jit
def _vote(decisions: np.ndarray, n_classes: int) -> np.ndarray:
    found = np.zeros((2, len(decisions), n_classes, decisions.shape[2]))
    for index in range(len(decisions)):
        wins, margins, pair = found[0, index], found[1, index], 0
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                values, pair = decisions[index, pair], pair + 1
                for i in range(len(values)):
                    wins[first, i] += values[i] < 0
                    wins[second, i] += values[i] >= 0
                for i in range(len(values)):
                    margins[first, i] -= values[i]
                    margins[second, i] += values[i]
    return found
