"""The fit interface, and its implementation for any scikit-learn estimator."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Any, NamedTuple, Protocol

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.pipeline import Pipeline

from ..core.design import Design, class_pairs
from ..core.svm import DualModel
from .inspection import PatternError, chosen_params, inner_model, libsvm_sign, steps_of, unwrap
from .patterns import Patterns, check_kernel_model, explain_model
from .preprocessing import forward

# What a model's method of that name returns. "pairwise" is (..., n_pairs) decision values, each
# positive for the second class of its pair, or a regressor's predictions.
Predict = Callable[[str], np.ndarray]

NOT_SOUGHT = PatternError("There is no pattern, because the analysis ran with patterns=False.")


class BlockResult(NamedTuple):
    """What a fitter made of a block of windows. Each array has the windows first, unless noted."""

    converged: np.ndarray  # of the solver
    patterns: Patterns | PatternError = NOT_SOUGHT
    best_params: Sequence[dict[str, Any] | None] = ()  # what a search chose
    # A task adds these.
    scores: np.ndarray | None = None  # (n_permutations, n_windows, [n_test_windows, ]n_metrics)
    decisions: np.ndarray | None = None  # (n_windows, n_test_examples, n_pairs)
    # The models. Only their fitter reads the fields after this one.
    has_decisions: bool = True  # whether they give more than labels
    estimators: Sequence[
        Any
    ] = ()  # what scikit-learn fitted: the model, or its steps before the SVM
    svms: Sequence[DualModel] = ()
    scaler: dict[str, Any] | None = None  # the attributes of one that the engine fitted
    candidates: np.ndarray | None = None  # (n_variants, n_windows): which SVM of a search each has
    tuning: np.ndarray | None = None  # (n_windows, 3, n_candidates, n_folds): scores and times

    def without_models(self) -> "BlockResult":
        """Return the results alone."""
        return BlockResult(*self[:5])


class Fitter(Protocol):
    """Fits one model to one set of labels, in any number of windows.

    A window is any table of trials by features, so a patch or a frequency is one too.
    """

    model: BaseEstimator
    y: np.ndarray
    classes: np.ndarray | None
    releases_gil: bool  # whether threads can fit at the same time
    shares_gram: bool  # whether fit_block takes permutations

    def fit_block(
        self,
        block: np.ndarray,
        *,
        patterns: bool = True,
        seeds: Sequence[int] | None = None,
        permutations: np.ndarray | None = None,
    ) -> BlockResult:
        """Fit each window of ``block`` (n_windows, n_trials, ...): finite, float64 and C-ordered.

        ``seeds``, one for each window, ask for the patterns of the paper's Algorithm 1. With
        ``permutations``, each window gets a variant of the model for each of their rows, in which
        label ``k`` goes to trial ``row[k]``.
        """

    def predictor(self, fitted: BlockResult, trials: np.ndarray, quick: bool = True) -> Predict:
        """Return the outputs for ``trials``, each of shape (n_variants, n_windows, n_trials, ...).

        ``trials`` has a table for each window, or one for all. ``quick`` allows float32.
        """

    def make_estimators(self, fitted: BlockResult) -> Iterator[BaseEstimator]:
        """Return the scikit-learn model of each window, of one variant after another."""


class SklearnFitter:
    """Has scikit-learn fit a copy of the model to each window."""

    releases_gil = shares_gram = False

    def __init__(
        self, model: BaseEstimator, y: np.ndarray, design: Design | None, params: dict[str, Any]
    ) -> None:
        self.model, self.y, self.design, self.params = model, y, design, params
        self.classes = None if design is None else design.classes

    def fit_block(
        self,
        block: np.ndarray,
        *,
        patterns: bool = True,
        seeds: Sequence[int] | None = None,
        permutations: np.ndarray | None = None,
    ) -> BlockResult:
        """Fit each window; see :class:`Fitter`."""
        assert permutations is None
        # A step with copy=False would overwrite the trials.
        models = [clone(self.model).fit(each.copy(), self.y, **self.params) for each in block]
        for model in models:
            check_searches_chose(model)
        found: Patterns | PatternError = NOT_SOUGHT
        if patterns:
            try:
                parts = zip_longest(models, block, seeds or [])
                found = Patterns.join(
                    [
                        explain_model(model, window, self.design, seed)
                        for model, window, seed in parts
                    ]
                )
            except PatternError as error:
                found = PatternError(*error.args)
        else:
            with suppress(PatternError):
                for model, window in zip(models, block, strict=True):
                    check_kernel_model(model, window)
        converged = np.ones(len(block), bool)  # libsvm gives its own warning
        choices, graded = list(map(chosen_params, models)), all(map(has_decisions, models))
        return BlockResult(converged, found, choices, has_decisions=graded, estimators=models)

    def predictor(self, fitted: BlockResult, trials: np.ndarray, quick: bool = True) -> Predict:
        """Return the models' outputs; see :class:`Fitter`."""

        def predict(method: str) -> np.ndarray:
            outputs = []
            for window, model in enumerate(fitted.estimators):
                own = trials[window % len(trials)].copy()
                outputs.append(
                    pair_values(model, own) if method == "pairwise" else getattr(model, method)(own)
                )
            return np.array([outputs])

        return predict

    def make_estimators(self, fitted: BlockResult) -> Iterator[BaseEstimator]:
        """Return the model of each window."""
        return iter(fitted.estimators)


def has_decisions(model: BaseEstimator) -> bool:
    """Whether a model gives more than labels, so that :func:`pair_values` can read it."""
    graded = hasattr(model, "decision_function") or hasattr(model, "predict_proba")
    return graded or not is_classifier(model)


def pair_values(model: BaseEstimator, trials: np.ndarray) -> np.ndarray:
    """Return the decision values of a model that scikit-learn fitted, (n_trials, n_pairs)."""
    if not is_classifier(model):
        return np.reshape(model.predict(trials), (len(trials), -1))
    n_classes = len(model.classes_)
    *steps, (_, last) = unwrap(model)
    if n_classes > 2 and hasattr(last, "decision_function_shape"):
        pairwise = copy.copy(last).set_params(decision_function_shape="ovo")
        return libsvm_sign(n_classes) * pairwise.decision_function(forward(steps, trials))
    method = "decision_function" if hasattr(model, "decision_function") else "predict_proba"
    values = getattr(model, method)(trials)
    if values.ndim == 1:
        return values[:, np.newaxis]
    firsts, seconds = np.transpose(class_pairs(n_classes))
    return values[:, seconds] - values[:, firsts]


def check_searches_chose(model: BaseEstimator) -> None:
    """Refuse a fitted search that, having no score to go by, took its first candidate."""
    for _, step in steps_of(model):
        if hasattr(step, "best_params_") and np.isnan(getattr(step, "best_score_", 0.0)):
            raise ValueError(
                f"The search cannot choose: its scoring ({step.scoring!r}) is NaN for every "
                "candidate. Use a metric that suits these classes, and folds that hold each."
            )
        if (inner := inner_model(step)) is not step or isinstance(step, Pipeline):
            check_searches_chose(inner)
        elif isinstance(members := getattr(step, "estimators_", None), list):
            for member in members:
                check_searches_chose(member)
