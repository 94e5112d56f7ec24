"""The one fit routine: a window of trials in, a fitted model and its patterns out."""

import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.pipeline import Pipeline

from ..boundary.labels import check_labels, read_classes
from ..core.cloud import Cloud, Trials
from ..core.pattern import Contrast, paper_pattern, robust_pattern
from ..core.svm import Machine, Pair, make_pairs
from . import reading
from .explanation import Explanation, warn_unless_converged
from .preprocessing import check_invertible, check_units, fit_scalers, forward
from .reading import PatternError, Steps
from .svc import CompiledSVC

METHODS = ("robust", "paper")


class Fitted(NamedTuple):
    """A fitted model, with its explanation or the reason why it has none."""

    model: BaseEstimator
    explanation: Explanation | str
    solved: bool = True  # libsvm gives its own warning


class _Seen(NamedTuple):
    """The trials as an SVM saw them, and each pair's outputs (no intercept) on its rows."""

    trials: Trials
    cloud: Cloud
    machine: Machine
    pairs: list[Pair]
    outputs: list[np.ndarray]


class Trainer:
    """Fits a model to one set of labels, for any number of windows.

    All that does not depend on the data is checked and prepared once, here.
    """

    def __init__(
        self, model: BaseEstimator, y: ArrayLike, n_dims: int, method: str, params: dict[str, Any]
    ) -> None:
        if method not in METHODS:
            raise ValueError(f"method must be one of {METHODS}; got {method!r}.")
        self.model, self.method, self.y = model, method, np.asarray(y)
        routed = get_config()["enable_metadata_routing"] and isinstance(model, Pipeline)
        key = "sample_weight" if routed else reading.weight_key(model)
        self.params = {key if name == "sample_weight" else name: v for name, v in params.items()}
        self.classes, self.weighted = None, self.params.get(key) is not None
        if is_classifier(model):
            self.y = check_labels(y)
            self.classes = read_classes(self.y, self.params.get(key))

        self.compiled = (
            n_dims == 2
            and set(self.params) <= (set() if routed else {key})
            and reading.suits_engine(model)
            # Beyond this libsvm fits, which needs no whole Gram matrix.
            and 4 * len(self.y) ** 2 <= get_config()["working_memory"] * 2**20
        )
        if self.compiled and self.classes is not None:
            *self.scalers, (self.svm_name, svm) = reading.steps_of(model)
            for _, scaler in self.scalers:
                clone(scaler).fit(np.eye(2))  # checks its parameters
            self.svm = CompiledSVC(**svm.get_params())
            self.problem = self.svm.pose(self.classes)

    def fit(self, seed: int, trials: np.ndarray) -> Fitted:
        """Fit finite, C-ordered float64 ``trials``; ``seed`` starts Algorithm 1."""
        raw = Trials.of(trials.reshape(len(trials), -1))
        deviations = np.sqrt(raw.variance).reshape(trials.shape[1:])
        if self.compiled:
            steps, scaled = fit_scalers(self.scalers, raw)
            check_units(steps, trials, deviations)
            svm = copy.copy(self.svm)
            machine, cloud, _, solutions = svm.solve(scaled, self.problem)
            outputs = [solution.outputs for solution in solutions]
            seen = _Seen(scaled, cloud, machine, self.problem.pairs, outputs)
            is_pipeline = isinstance(self.model, Pipeline)
            model = Pipeline([*steps, (self.svm_name, svm)]) if is_pipeline else svm
            return Fitted(model, self._explain(seen, steps, deviations, seed), not svm.fit_status_)

        # A step with copy=False would overwrite the trials.
        model = clone(self.model).fit(trials.copy(), self.y, **self.params)
        *steps, (_, svm) = reading.unwrap(model)
        try:
            reading.check_explainable(svm)
            check_units(steps, trials, deviations)
            check_invertible(steps, trials)
            seen = self._read_fitted(svm, forward(steps, trials))
            return Fitted(model, self._explain(seen, steps, deviations, seed))
        except PatternError as error:
            return Fitted(model, str(error))

    def report(self, fits: list[Fitted]) -> None:
        """Warn about what did not converge."""
        explanations = [fit.explanation for fit in fits if not isinstance(fit.explanation, str)]
        explained = [bool(each.diagnostics["converged"].all()) for each in explanations]
        warn_unless_converged([fit.solved for fit in fits], explained, self.method)

    def _read_fitted(self, svm: BaseEstimator, values: np.ndarray) -> _Seen:
        assert self.classes is not None
        names, indices, weights = self.classes
        trials = Trials.of(values)
        machine = reading.machine_of(svm, reading.kernel_of(svm, trials))
        all_outputs = machine.outputs(values)
        pairs = make_pairs(indices, len(names), weights)
        outputs = [all_outputs[pair.rows, index] for index, pair in enumerate(pairs)]
        return _Seen(trials, trials.cloud(), machine, pairs, outputs)

    def _explain(self, seen: _Seen, steps: Steps, deviations: np.ndarray, seed: int) -> Explanation:
        assert self.classes is not None
        patterns, (kernel, _, _, intercepts) = [], seen.machine
        for pair, outputs, intercept in zip(seen.pairs, seen.outputs, intercepts, strict=True):
            cloud, weights = seen.cloud, self.classes.weights
            if len(pair.rows) < len(weights) or self.weighted:
                weights = weights[pair.rows]
                cloud = seen.trials.subset(pair.rows, weights).cloud()
            contrast = Contrast(cloud, outputs, intercept, pair.is_second, weights)
            if self.method == "paper":
                patterns.append(paper_pattern(kernel, contrast, np.random.default_rng(seed)))
            else:
                patterns.append(robust_pattern(kernel, contrast))
        return Explanation.of(patterns, steps, deviations)
