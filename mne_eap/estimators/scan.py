"""One window, scaled once and fitted many times: on patches of it, and with labels moved."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.design import Comparison
from ..core.normalization import Trials
from ..core.svm import Fit, Machine, fit_machines
from .explainer import Seen
from .explanation import Explanation
from .inspection import Steps, kernel_of
from .preprocessing import fit_scalers, forward
from .recipe import Recipe
from .svm import gram_budget
from .trainer import Trainer


class Scanned(NamedTuple):
    """A machine for each patch, with an SVM for each order and pair."""

    scalers: Steps
    patches: list[np.ndarray]
    machines: list[Machine]
    solved: list[bool]

    def decide(self, trials: np.ndarray) -> np.ndarray:
        """Return decision values of shape (n_patches, n_trials, n_orders * n_pairs)."""
        seen, parts = forward(self.scalers, trials), zip(self.machines, self.patches, strict=True)
        return np.array(
            [each.decide(seen.take(patch, axis=1), quick=True) for each, patch in parts]
        )


class Scan:
    """A trainer's SVM, posed for each of ``orders``: label ``k`` goes to trial ``order[k]``.

    The usual scalers treat each channel apart and ignore the labels, so one fit of them serves
    every patch and order, and a patch's Gram matrix serves every order.
    """

    def __init__(self, trainer: Trainer, orders: np.ndarray) -> None:
        assert isinstance(trainer.recipe, Recipe)
        self._trainer, self._recipe, self._orders = trainer, trainer.recipe, orders
        problem = self._recipe.problem
        moves = ((_move(rows, order), dual) for order in orders for rows, dual in problem.duals)
        duals = [(rows, dual.subset(ranks)) for (rows, ranks), dual in moves]
        self._problem = problem._replace(duals=duals)

    def fit(self, trials: np.ndarray, patches: list[np.ndarray]) -> Scanned:
        """Fit each patch, a list of columns of ``trials``."""
        scalers, scaled = fit_scalers(self._recipe.scalers, Trials.of(trials))
        scanned = Scanned(scalers, patches, [], [])
        for patch in patches:
            fit = self._solve(scaled.columns(patch))
            scanned.machines.append(fit.machine)
            scanned.solved.append(all(solution.converged for solution in fit.solutions))
        return scanned

    def explain(self, seed: int, trials: np.ndarray) -> Iterator[Explanation]:
        """Fit all the columns, and yield the patterns of each order."""
        assert self._trainer.targets is not None
        raw, comparisons = Trials.of(trials), self._trainer.targets.comparisons
        scalers, scaled = fit_scalers(self._recipe.scalers, raw)
        fit, deviations, n_pairs = self._solve(scaled), np.sqrt(raw.variance), len(comparisons)
        for index, order in enumerate(self._orders):
            seen = Seen.of(scaled, fit.select(slice(index * n_pairs, (index + 1) * n_pairs)))
            moves = ((_move(each.rows, order), each) for each in comparisons)
            moved = [
                Comparison(rows, each.design.reordered(ranks), each.unit)
                for (rows, ranks), each in moves
            ]
            yield self._trainer.explainer.explain(seen, scalers, deviations, seed, moved)

    def _solve(self, trials: Trials) -> Fit:
        setting = (kernel_of(self._recipe.svm, trials), self._problem)
        return next(fit_machines(trials, [setting], gram_budget()))


def _move(rows: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the trials that get the labels of ``rows``, sorted, and whose label each gets."""
    ranks = np.argsort(order[rows])
    return order[rows][ranks], ranks
