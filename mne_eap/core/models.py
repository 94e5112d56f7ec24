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
    support_vectors,
)
from .least_squares import LeastSquares, check_budget, gram_or_features, is_primal, solve_system
from .normalization import NormalizedTrials
from .smo import DualSolution


class DualModel(NamedTuple):
    """The fitted SVMs of several windows. Each SVM has coefficients only for its own trials."""

    kernel: Kernel
    normalization: NormalizedTrials  # the mean and scaling only; its values and points are empty
    solution: DualSolution
    support: Support  # the support vectors of all of a window's SVMs
    coefs: Coefs

    @classmethod
    def of(
        cls, kernel: Kernel, trials: NormalizedTrials, coefs: Coefs, solution: DualSolution
    ) -> DualModel:
        """Build a model that keeps only each window's support vectors, of any of its SVMs."""
        n_windows, n_trials, n_features = trials.points.shape
        used = _mark_support(coefs, n_trials)
        kept, empty_shape = np.flatnonzero(used), (n_windows, 0, n_features)
        points = trials.points.reshape(-1, n_features)
        points = points if used.all() else points.take(kept, axis=0)
        support = Support(starts_of(used.sum(axis=1)), kept % n_trials, points)
        normalization = trials._replace(
            values=np.empty(empty_shape), points=np.empty(empty_shape, np.float32)
        )
        return cls(kernel, normalization, solution, support, coefs)

    def decide(
        self, test: np.ndarray, quick: bool = False, wanted: np.ndarray | None = None
    ) -> np.ndarray:
        """Return decision values of shape (n_windows, n_trials, n_svms).

        ``test`` holds a set of trials for each window of the block, or one set for all. ``wanted``
        (n_trials, n_wanted) lists the SVMs to evaluate for each trial, and the result then has
        ``n_wanted`` in place of ``n_svms``. The values are computed in float64, or if ``quick`` in
        the precision of the fit.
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
            outputs = np.array([(test[k] - mean) @ coef.T for k, mean, coef in parts])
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
        """Return a slice of one window's SVMs, as a model that takes already scaled trials."""
        window, vectors = slice(index, index + 1), slice(*self.support.starts[index : index + 2])
        trials, starts = (
            self.normalization.take(window),
            self.coefs.starts[svms.start : svms.stop + 1],
        )
        entries = slice(starts[0], starts[-1])
        parts = zip(self.solution, [entries] * 2 + [svms] * 3, strict=True)
        solution = DualSolution(*(each[window, part].copy() for each, part in parts))
        rows = self.support.rows[vectors]
        return DualModel(
            self.kernel.take(window),
            trials._replace(mean=trials.centre, factor=np.ones(trials.factor.shape)),
            solution,
            Support(starts_of([len(rows)]), rows, support_vectors(self.support, index)),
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
    """Least-squares models of several windows that predict for many sets of training targets.

    No dual coefficients are computed. A test trial's decision value is a weighted sum of the
    training targets. The weights are a row of the hat matrix, and solve the model's equations with
    the test trial's kernel values in place of the targets. So one factorisation serves all the
    permutations (Treder 2018, arXiv:1803.10016).
    """

    kernel: Kernel
    normalization: NormalizedTrials
    problem: LeastSquares  # a single problem, on all the trials
    targets: np.ndarray  # (n_svms, n_trials)
    budget: float  # bytes of memory for the system of equations

    def decide(self, test: np.ndarray, quick: bool = False, wanted: None = None) -> np.ndarray:
        """Return decision values as :meth:`DualModel.decide` does, always in float64."""
        rows, starts = self.problem.rows, self.problem.starts
        if not is_primal(self.kernel, self.normalization, self.problem):
            check_budget(len(rows), self.budget)
        identity = Coefs(np.arange(len(rows) + 1), rows, np.ones((1, len(rows))))
        decisions = np.empty((len(self.kernel.gamma), len(self.targets), test.shape[1]))
        for index, out in enumerate(decisions):
            window = slice(index, index + 1)
            kernel, trials = self.kernel.take(window), self.normalization.take(window)
            trials = trials.with_points(np.float64)
            support = Support(starts, rows, trials.points[0])
            values = kernel_sums(kernel, trials, support, identity, test, EVERY_SVM)[0]
            check_finite(kernel, values)
            (matrix,) = gram_or_features(kernel, trials, self.problem)
            hat, intercepts, _ = solve_system(matrix, self.problem, 0, values.T.copy(), 1.0, False)
            check_finite(kernel, intercepts)
            np.matmul(self.targets, hat.T, out=out)
        return decisions.mT


def check_finite(kernel: Kernel, values: np.ndarray) -> None:
    """Raise a ValueError if ``values`` overflowed to infinity or NaN."""
    if not np.isfinite(values).all():
        raise ValueError(
            f"The SVM with the {KERNEL_NAMES[kernel.kind]} kernel overflowed. Scale the data, "
            "or lower C, gamma or degree."
        )


def vote(decisions: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each class's one-vs-one votes and summed decision values, both (..., n_classes)."""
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
