"""``GridSearchCV`` and ``RandomizedSearchCV`` on the compiled engine."""

import copy
import time
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, ParameterGrid, ParameterSampler, check_cv
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ..core.kernels import KERNEL_NAMES
from ..core.normalization import Trials
from ..core.svm import Fit, Problem, fit_machines
from ..io.labels import Targets, count_classes, read_classes, read_values
from ..io.messages import advise
from .inspection import Steps, kernel_of, steps_of, with_steps
from .preprocessing import check_scalers, fit_scalers, forward
from .recipe import Engine, Recipe, Solved, compile_svm
from .scoring import Decided, Metric, make_metric
from .svm import gram_budget

_COSTS = [0.3, 1.0, 3.0, 10.0]

# gamma is in units of 1 / n_channels, which is gamma="scale" on standardised data.
_GRIDS: dict[str, dict[str, list[Any]]] = {
    "rbf": {"C": _COSTS, "gamma": [0.1, 0.3, 1.0, 3.0]},
    # Without coef0 an odd polynomial or a sigmoid cannot see an effect of spread.
    "poly": {"C": _COSTS, "gamma": [0.3, 1.0], "degree": [2, 3], "coef0": [1.0]},
    # Larger values of gamma make the sigmoid far from positive definite.
    "sigmoid": {"C": [1.0, 3.0, 10.0, 30.0], "gamma": [0.03, 0.1, 0.3], "coef0": [-1.0]},
}


class Unsuited(Exception):
    """The search has a candidate or a fold that only scikit-learn knows how to pass over."""


class _Family(NamedTuple):
    """The candidates that have one kernel, and their problems as one."""

    members: list[int]
    recipes: list[Recipe]
    problem: Problem  # pair by pair, so that the members share each pair's Gram matrix

    @classmethod
    def of(cls, members: list[int], recipes: list[Recipe]) -> "_Family":
        by_pair = zip(*(recipe.problem.duals for recipe in recipes), strict=True)
        duals = [dual for pair in by_pair for dual in pair]
        return cls(members, recipes, recipes[0].problem._replace(duals=duals))


class _Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray
    families: list[_Family]
    metric: Metric


class _FamilyAnswers(Decided):
    """The responses of a family to one fold's test trials, with a set for each member."""

    def __init__(self, family: _Family, steps: Steps, fit: Fit, raw: np.ndarray, seen: np.ndarray):
        self._recipes, self._steps, self._fit, self._raw = family.recipes, steps, fit, raw
        values = fit.machine.decide(seen, quick=True)
        decisions = values.reshape(len(seen), -1, len(self._recipes)).transpose(2, 0, 1)
        super().__init__(self._recipes[0].svm, decisions)

    def call(self, scorer: Callable[..., Any], y: np.ndarray) -> Sequence[Any]:
        scores = []
        for index, recipe in enumerate(self._recipes):
            own = self._fit.select(slice(index, None, len(self._recipes)))
            model = recipe.assemble(Engine(self._steps, copy.copy(recipe.svm).adopt(own)))
            scores.append(scorer(model, self._raw.copy(), y))
        return scores


class Search:
    """A search that suits the engine, posed for one set of targets and any number of windows.

    In each inner fold, all the candidates share one matrix of inner products, and those with
    the same kernel share a Gram matrix. Folds and random candidates are drawn once.
    """

    def __init__(
        self, model: BaseEstimator, y: np.ndarray, targets: Targets, groups: ArrayLike | None
    ) -> None:
        self.model = model
        *self.scalers, (self.name, self.search) = steps_of(model)
        inner = self.search.estimator
        *self.inner_scalers, (_, svm) = steps_of(inner)
        check_scalers(self.scalers + self.inner_scalers)
        self.candidates = _list_candidates(self.search)
        changes = [
            {name.rpartition("__")[2]: value for name, value in candidate.items()}
            for candidate in self.candidates
        ]
        if not changes or any(
            each.get("kernel", svm.kernel) not in KERNEL_NAMES for each in changes
        ):
            raise Unsuited
        try:
            self.svms = [compile_svm(svm, targets, **each) for each in changes]
        except ValueError as error:
            raise Unsuited from error
        self.recipes = [Recipe(inner, targets, each) for each in self.svms]
        self.scorer = check_scoring(inner, self.search.scoring)
        splitter = check_cv(
            copy.deepcopy(self.search.cv), y, classifier=targets.classes is not None
        )
        try:
            splits = list(splitter.split(np.zeros((len(y), 1)), y, groups))
        except ValueError as error:
            fix = advise(str(error), "They are too few for --tune.")
            raise ValueError(f"The search cannot split {len(y)} training trials. {fix}") from error
        self.folds = [self._pose(y, targets.classes, train, test) for train, test in splits]
        self.n_kernels = sum(len(fold.families) for fold in self.folds)
        self.columns = {
            f"param_{name}": np.ma.array(
                column, mask=[name not in each for each in self.candidates]
            )
            for name, column in tabulate(self.candidates).items()
        }

    def _pose(
        self, y: np.ndarray, classes: np.ndarray | None, train: np.ndarray, test: np.ndarray
    ) -> _Fold:
        if classes is not None and len(np.unique(y[train])) < len(classes):
            raise ValueError(
                f"A fold of the search would train on {count_classes(y[train])} alone, out of "
                f"{count_classes(y)}. "
                + advise("Give the search fewer folds, stratified by y.", "Leave out --tune.")
            )
        targets = read_values(y[train]) if classes is None else read_classes(y[train])
        if targets is None:
            raise Unsuited
        recipes = [Recipe(self.search.estimator, targets, svm) for svm in self.svms]
        kernels: dict[tuple[Any, ...], list[int]] = {}
        for index, svm in enumerate(self.svms):
            kernels.setdefault((svm.kernel, svm.gamma, svm.degree, svm.coef0), []).append(index)
        families = [_Family.of(each, [recipes[k] for k in each]) for each in kernels.values()]
        metric = make_metric(self.search.scoring, self.svms[0], classes, y[test])
        return _Fold(train, test, families, metric)

    def fit(self, raw: Trials) -> Solved:
        """Score every candidate in every fold, and fit the best to the whole window."""
        steps = fit_scalers(self.scalers, raw)[0]
        trials = Trials.of(forward(steps, raw.values)) if steps else raw
        tables, converged = zip(
            *(self._try(fold, trials.values) for fold in self.folds), strict=True
        )
        search = self._summarise(*np.stack(tables, axis=-1))
        start = time.perf_counter()
        best = self.recipes[search.best_index_].fit(trials)
        search.best_estimator_, search.refit_time_ = best.model, time.perf_counter() - start
        return best._replace(
            model=with_steps(self.model, [*steps, (self.name, search)]),
            engine=Engine(steps + best.engine.scalers, best.engine.svm),
            converged=best.converged and all(converged),
        )

    def _try(self, fold: _Fold, values: np.ndarray) -> tuple[np.ndarray, bool]:
        """Return each candidate's score, fit time and score time, and whether all converged."""
        table, converged, start = np.empty((3, len(self.candidates))), True, time.perf_counter()
        steps, train = fit_scalers(self.inner_scalers, Trials.of(values[fold.train]))
        test = values[fold.test]
        seen = forward(steps, test)
        settings = [(kernel_of(each.recipes[0].svm, train), each.problem) for each in fold.families]
        fits = fit_machines(train, settings, gram_budget())
        for family, fit in zip(fold.families, fits, strict=True):
            fitted, members = time.perf_counter(), family.members
            table[0, members] = fold.metric(_FamilyAnswers(family, steps, fit, test, seen))
            converged &= all(solution.converged for solution in fit.solutions)
            # Shared work is split evenly.
            table[1, members], start = (fitted - start) / len(members), time.perf_counter()
            table[2, members] = (start - fitted) / len(members)
        return table, converged

    def _summarise(
        self, scores: np.ndarray, fit_times: np.ndarray, score_times: np.ndarray
    ) -> BaseEstimator:
        """Return a copy of the search with scikit-learn's fitted attributes, short of the refit."""
        results: dict[str, Any] = self.columns | {"params": self.candidates}
        results |= {f"split{index}_test_score": column for index, column in enumerate(scores.T)}
        tables = {"fit_time": fit_times, "score_time": score_times, "test_score": scores}
        for name, table in tables.items():
            results |= {f"mean_{name}": table.mean(axis=1), f"std_{name}": table.std(axis=1)}
        means = scores.mean(axis=1)
        if np.isnan(means).all():
            raise ValueError("The search cannot choose: its scoring is NaN for every candidate.")
        losses = np.where(np.isnan(means), np.inf, -means)
        results["rank_test_score"] = np.searchsorted(np.sort(losses), losses).astype(np.int32) + 1

        search = copy.copy(self.search)
        search.cv_results_, search.best_index_ = results, losses.argmin()
        search.best_params_ = dict(self.candidates[search.best_index_])
        search.best_score_ = means[search.best_index_]
        search.scorer_, search.n_splits_, search.multimetric_ = self.scorer, len(self.folds), False
        return search


def _list_candidates(search: BaseEstimator) -> list[dict[str, Any]]:
    if type(search) is GridSearchCV:
        return list(ParameterGrid(search.param_grid))
    seed = copy.deepcopy(search.random_state)  # as a clone of the search would have it
    return list(ParameterSampler(search.param_distributions, search.n_iter, random_state=seed))


def tabulate(rows: Sequence[Any]) -> dict[str, np.ndarray]:
    """Turn dicts of parameters into a column for each parameter, with None where it is absent."""
    columns = {}
    for name in sorted({name for row in rows for name in row}):
        values = [row.get(name) for row in rows]
        numeric = all(isinstance(value, int | float | np.number) for value in values)
        columns[name] = np.array(values) if numeric else np.fromiter(values, object)
    return columns


def make_grid_search(
    n_channels: int, kernel: str = "rbf", *, cv: Any = 5, scoring: Any = "balanced_accuracy"
) -> GridSearchCV:
    """Return a search over an SVM's parameters, to use as the estimator of any decoder.

    Parameters
    ----------
    n_channels : int
        The number of channels that are decoded, which sets the scale of ``gamma``. A few bad
        channels more or less do not matter.
    kernel : "rbf" | "poly" | "sigmoid" | "linear"
        The kernel to tune.
    cv : int | splitter
        The inner folds.
    scoring : str | callable
        What the search maximises. The default suits classes of unequal size.

    Returns
    -------
    search : sklearn.model_selection.GridSearchCV
        Over ``StandardScaler`` and ``SVC``, with ``class_weight="balanced"``. Its ``param_grid``
        holds the values, smallest first, so a tie goes to the smoothest model.
    """
    if not isinstance(n_channels, Integral) or n_channels < 1:
        raise ValueError(f"n_channels must be the number of channels; got {n_channels!r}.")
    if kernel == "linear":
        grid = {"C": [cost / n_channels for cost in (0.1, 1.0, 10.0)]}
    elif kernel in _GRIDS:
        grid = _GRIDS[kernel] | {"gamma": [each / n_channels for each in _GRIDS[kernel]["gamma"]]}
    else:
        raise ValueError(f"kernel must be one of {[*_GRIDS, 'linear']}; got {kernel!r}.")
    model = make_pipeline(StandardScaler(), SVC(kernel=kernel, class_weight="balanced"))
    grid = {f"svc__{name}": list(values) for name, values in grid.items()}
    return GridSearchCV(model, grid, scoring=scoring, cv=cv)
