"""``GridSearchCV`` and ``RandomizedSearchCV`` on the compiled engine, and a ready-made grid."""

import copy
import time
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, ParameterGrid, ParameterSampler, check_cv
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ..core.design import Design
from ..core.least_squares import LeastSquares
from ..core.svm import fit_svms
from ..io.labels import count_classes, read_classes, read_values
from ..io.messages import advise
from .budget import gram_budget
from .compiled import CompiledFitter, suits_solver
from .fitter import BlockResult
from .inspection import solver_kernel, steps_of, with_steps
from .preprocessing import fit_steps
from .scoring import Metric, make_metric, predict_sets, score
from .svm import check_params

_COSTS = [0.3, 1.0, 3.0, 10.0]


# gamma is in units of 1 / n_channels, the value of gamma="scale" on standardised data.
_GRIDS: dict[str, dict[str, list[Any]]] = {
    "rbf": {"C": _COSTS, "gamma": [0.1, 0.3, 1.0, 3.0]},
    # Without coef0, an odd polynomial or a sigmoid cannot detect a difference in variance.
    "poly": {"C": _COSTS, "gamma": [0.3, 1.0], "degree": [2, 3], "coef0": [1.0]},
    # Larger values of gamma make the sigmoid far from positive definite.
    "sigmoid": {"C": [1.0, 3.0, 10.0, 30.0], "gamma": [0.03, 0.1, 0.3], "coef0": [-1.0]},
}


class ChannelGrid(dict[str, list[Any]]):
    """A ``param_grid`` in which the parameter named ``scaled`` is divided by ``n_channels``."""

    def __init__(self, grid: Any, scaled: str, n_channels: int) -> None:
        super().__init__(grid)
        self.scaled, self.n_channels = scaled, n_channels

    def for_features(self, n_features: int) -> dict[str, list[Any]]:
        """Return the grid with that parameter divided by ``n_features`` instead."""
        ratio = self.n_channels / n_features
        return {
            name: [each * ratio for each in values] if name == self.scaled else values
            for name, values in self.items()
        }


class UnsupportedSearch(Exception):
    """The engine cannot fit a candidate or an inner fold, so scikit-learn must run the search."""


class SearchFitter(CompiledFitter):
    """Scores every candidate in every inner fold, and refits the best on all the training trials.

    In an inner fold, all the candidates share one matrix of inner products, and those with the same
    kernel share a Gram matrix. The inner folds and any random candidates are drawn once, for all
    the windows.
    """

    def __init__(
        self, model: BaseEstimator, y: np.ndarray, design: Design, groups: ArrayLike | None
    ) -> None:
        *self.outer_steps, (_, self.search) = steps_of(model)
        *inner_steps, (_, svm) = steps_of(self.search.estimator)
        self.candidates = _list_candidates(self.search)
        svms, params = [], svm.get_params()
        checked: set[str] = set()  # each parameter value is checked once, not in every combination
        for candidate in self.candidates:
            changes = {key.rpartition("__")[2]: value for key, value in candidate.items()}
            if not set(changes) <= set(params):
                raise UnsupportedSearch
            svms.append(type(svm)(**params | changes))
            if not suits_solver(svms[-1], len(y)):
                raise UnsupportedSearch
            if not checked or not checked.issuperset(map(repr, changes.items())):
                checked.update(map(repr, changes.items()))
                try:
                    check_params(svms[-1])
                except ValueError as error:
                    raise UnsupportedSearch from error
        if not svms:
            raise UnsupportedSearch
        # Rename any step inside the search that has the same name as a step outside it.
        inner_steps = [
            (f"{name}_" if name in dict(self.outer_steps) else name, step)
            for name, step in inner_steps
        ]
        super().__init__(model, y, design, svms, self.outer_steps + inner_steps)
        kernels: dict[tuple[Any, ...], list[int]] = {}
        for index, each in enumerate(svms):
            kernels.setdefault((each.kernel, each.gamma, each.degree, each.coef0), []).append(index)
        self.by_kernel = list(kernels.values())
        self.scorer = check_scoring(self.search.estimator, self.search.scoring)
        splitter = check_cv(copy.deepcopy(self.search.cv), y, classifier=self.classes is not None)
        try:
            splits = list(splitter.split(np.zeros((len(y), 1)), y, groups))
        except ValueError as error:
            fix = advise(str(error), "That is too few trials for --tune.")
            raise ValueError(f"The search cannot split {len(y)} training trials. {fix}") from error
        self.folds = [self._prepare_fold(train, test) for train, test in splits]

    def _prepare_fold(self, train: np.ndarray, test: np.ndarray) -> tuple[Any, ...]:
        """Return an inner fold's training indices, test indices, fitter and metric."""
        y, classes = self.y, self.classes
        if classes is not None and len(np.unique(y[train])) < len(classes):
            raise ValueError(
                "An inner fold of the search lacks a class: it would train on "
                f"{count_classes(y[train])}, out of {count_classes(y)}. "
                + advise("Give the search fewer folds, stratified by y.", "Leave out --tune.")
            )
        if (design := (read_values if classes is None else read_classes)(y[train])) is None:
            raise UnsupportedSearch
        fitter = CompiledFitter(
            self.search.estimator, y[train], design, self.svms, sharing=self.by_kernel
        )
        # These fits only rank the candidates, so they need not be exact.
        fitter.problems = [
            each.relaxed(len(y[train])) if isinstance(each, LeastSquares) else each
            for each in fitter.problems
        ]
        metric = make_metric(self.search.scoring, self.svms[0], classes, y[test])
        rows = np.arange(len(y))
        return rows[train], rows[test], fitter, metric

    def _choose(self, block: np.ndarray) -> BlockResult:
        """Run the search, and return an initial result that names each window's best candidate."""
        converged = np.ones(len(block), bool)
        tuning = np.empty((len(block), 3, len(self.svms), len(self.folds)))
        # Steps before the search may keep a different number of features in each window, so with
        # such steps the windows are searched one at a time.
        for windows in np.arange(len(block)).reshape(len(block) if self.outer_steps else 1, -1):
            values = block
            if self.outer_steps:
                values = fit_steps(self.outer_steps, block[windows[0]], self.y)[1][np.newaxis]
            for index, fold in enumerate(self.folds):
                tuning[windows, :, :, index], solved = self._score_candidates(values, *fold)
                converged[windows] &= solved
        means = tuning[:, 0].mean(axis=2)
        if np.isnan(means).all(axis=1).any():
            raise ValueError(
                "The search cannot choose parameters: its scoring is NaN for every candidate. Use "
                "a metric that suits these classes, and inner folds that contain trials of every "
                "class."
            )
        best = np.where(np.isnan(means), -np.inf, means).argmax(axis=1)
        choices = [self.candidates[k] for k in best]
        return BlockResult(
            converged, best_params=choices, candidates=best[np.newaxis], tuning=tuning
        )

    def _score_candidates(
        self,
        block: np.ndarray,
        train: np.ndarray,
        test: np.ndarray,
        fitter: CompiledFitter,
        metric: Metric,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each candidate's score, fit time and score time, and which windows converged."""
        table, start = np.empty((len(block), 3, len(self.svms))), time.perf_counter()
        fitted = BlockResult(np.ones(len(block), bool))
        fitted, batches, _ = fitter.preprocess(block.take(train, axis=1), fitted)
        models = []
        for trials in batches:
            kernels = [
                solver_kernel(self.svms[members[0]], trials, fitter.design)
                for members in self.by_kernel
            ]
            models.append(
                fit_svms(trials, list(zip(kernels, fitter.problems, strict=True)), gram_budget())
            )
        fit_end, held_out = time.perf_counter(), block.take(test, axis=1)[:, np.newaxis]
        for members, svms in zip(self.by_kernel, zip(*models, strict=True), strict=True):
            kernel_fit = fitted._replace(
                svms=svms, candidates=np.outer(members, np.ones(len(block), int))
            )
            scores = score(
                [metric], fitter, kernel_fit, held_out, predict_sets(fitter, kernel_fit, held_out)
            )
            table[:, 0, members] = scores.reshape(len(members), len(block)).T
            fitted.converged[:] &= np.concatenate(
                [each.solution.converged.all(axis=1) for each in svms]
            )
        # The candidates and windows share their work, so each is given an equal part of the time.
        table[:, 1], table[:, 2] = np.diff([start, fit_end, time.perf_counter()]) / table[:, 0].size
        return table, fitted.converged

    def _assemble(
        self, steps: list[BaseEstimator], fitted: BlockResult, window: int
    ) -> BaseEstimator:
        """Build one window's estimator, with a copy of the search that has fitted attributes."""
        assert fitted.tuning is not None
        scores, fit_times, score_times = fitted.tuning[window]
        results: dict[str, Any] = {
            f"param_{name}": np.ma.array(
                column, mask=[name not in each for each in self.candidates]
            )
            for name, column in tabulate(self.candidates).items()
        }
        results |= {f"split{index}_test_score": column for index, column in enumerate(scores.T)}
        tables = {"fit_time": fit_times, "score_time": score_times, "test_score": scores}
        for name, table in tables.items():
            results |= {f"mean_{name}": table.mean(axis=1), f"std_{name}": table.std(axis=1)}
        means = scores.mean(axis=1)
        losses = np.where(np.isnan(means), np.inf, -means)
        results["rank_test_score"] = np.searchsorted(np.sort(losses), losses).astype(np.int32) + 1

        search, best, n_outer = copy.copy(self.search), losses.argmin(), len(self.outer_steps)
        search.best_estimator_ = with_steps(search.estimator, steps[n_outer:])
        search.cv_results_ = results | {"params": list(map(dict, self.candidates))}
        search.best_index_, search.best_score_ = best, means[best]
        search.best_params_, search.refit_time_ = (
            dict(self.candidates[best]),
            fit_times[best].mean(),
        )
        search.scorer_, search.n_splits_, search.multimetric_ = self.scorer, len(self.folds), False
        return with_steps(self.model, [*steps[:n_outer], search])


def _list_candidates(search: BaseEstimator) -> list[dict[str, Any]]:
    if type(search) is GridSearchCV:
        return list(ParameterGrid(search.param_grid))
    seed = copy.deepcopy(search.random_state)  # leaves the user's generator as it is, like clone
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
    """Return a grid search over an SVM's parameters, to use as the estimator of any decoder.

    Parameters
    ----------
    n_channels : int
        The number of channels that are decoded. It sets the scale of ``gamma``, or of ``C`` for the
        linear kernel. It need not be exact, so a few bad channels do not matter. With
        ``features="samples"`` or ``"covariance"``, the decoder rescales the grid to the number of
        features.
    kernel : "rbf" | "poly" | "sigmoid" | "linear"
        The kernel whose parameters are tuned.
    cv : int | splitter
        The inner cross-validation, which splits the training trials: a number of folds or a
        scikit-learn splitter.
    scoring : str | callable
        The metric that the search maximises. The default suits classes of unequal size.

    Returns
    -------
    search : sklearn.model_selection.GridSearchCV
        An unfitted search over a pipeline of ``StandardScaler`` and ``SVC``, with
        ``class_weight="balanced"``. Its ``param_grid`` lists each parameter's values in increasing
        order, so that a tie goes to the smoothest model.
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
    grid = ChannelGrid(grid, "svc__C" if kernel == "linear" else "svc__gamma", n_channels)
    return GridSearchCV(model, grid, scoring=scoring, cv=cv)
