"""The fit interface, and its implementation for any scikit-learn estimator."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from ..core.design import Design
from ..core.models import DualModel, HatModel
from .inspection import PatternError, chosen_params, inner_model, steps_of
from .outputs import has_decisions, pair_values
from .patterns import Patterns, Request, check_model, explain_model
from .whitening import Whitener

# What a model's method of that name returns. "pairwise" is (..., n_pairs) decision values, each
# positive for the second class of its pair, or a regressor's predictions. With ``svms``, a second
# argument picks the pairs that are wanted of each trial, (n_variants or 1, n_trials, n_wanted).
Predict = Callable[..., np.ndarray]

NOT_REQUESTED = PatternError("There is no pattern, because the analysis ran with patterns=False.")


class BlockResult(NamedTuple):
    """What a fitter made of a block of windows. Each array has the windows first, unless noted."""

    converged: np.ndarray  # of the solver
    patterns: Patterns | PatternError = NOT_REQUESTED
    best_params: Sequence[dict[str, Any] | None] = ()  # what a search chose
    # A task adds these.
    scores: np.ndarray | None = None  # (n_permutations, n_windows, [n_test_windows, ]n_metrics)
    decisions: np.ndarray | None = None  # (n_windows, n_test_examples, n_pairs)
    aucs: np.ndarray | None = None  # (n_windows, n_pairs)
    predictions: np.ndarray | None = None  # (n_windows, n_test_examples): indices of classes
    # The models. Only their fitter reads the fields after this one.
    has_decisions: bool = True  # whether they give more than labels
    # What scikit-learn fitted in each window: the whole model, or the steps before the SVM.
    estimators: Sequence[Any] = ()
    svms: Sequence[DualModel | HatModel] = ()
    scaler: dict[str, Any] | None = None  # the attributes of one that the engine fitted
    candidates: np.ndarray | None = None  # (n_variants, n_windows): which SVM of a search each has
    tuning: np.ndarray | None = None  # (n_windows, 3, n_candidates, n_folds): scores and times
    whitener: Whitener | None = None
    feature_map: Any = None  # from a window's samples or covariance to what the model was given

    def without_models(self) -> BlockResult:
        """Return the results alone."""
        return BlockResult(*self[:7])


class Fitter(Protocol):
    """Fits one model to one set of labels, in any number of windows.

    A window is any table of trials by features, so a patch or a frequency is one too.
    """

    model: BaseEstimator
    y: np.ndarray
    classes: np.ndarray | None
    releases_gil: bool  # whether threads can fit at the same time
    shares_gram: bool  # whether fit_block takes permutations
    shares_factors: bool  # whether they then share one factorisation, and cost little each
    whitens: bool  # whether it uses a whitener

    @property
    def design(self) -> Design | None:
        """The trials of each SVM, if ``y`` is one target that varies."""

    def fit_block(
        self,
        block: np.ndarray,
        *,
        patterns: Request | None,
        permutations: np.ndarray | None = None,
        whitener: Whitener | None = None,
    ) -> BlockResult:
        """Fit each window of ``block`` (n_windows, n_trials, ...): finite, float64 and C-ordered.

        ``patterns=None`` finds none. With ``permutations``, each window gets a variant of the model
        for each of their rows, in which label ``k`` goes to trial ``row[k]``. A fitter that
        ``whitens`` does so by ``whitener``, or else by the covariance of the block.
        """

    def predictor(self, fitted: BlockResult, trials: np.ndarray, quick: bool = True) -> Predict:
        """Return the outputs for ``trials``, each of shape (n_variants, n_windows, n_trials, ...).

        ``trials`` has a table for each window, or one for all. ``quick`` allows float32.
        """

    def make_estimators(self, fitted: BlockResult) -> Iterator[BaseEstimator]:
        """Return the scikit-learn model of each window, of one variant after another."""


class SklearnFitter:
    """Has scikit-learn fit a copy of the model to each window."""

    releases_gil = shares_gram = shares_factors = whitens = False

    def __init__(
        self, model: BaseEstimator, y: np.ndarray, design: Design | None, params: dict[str, Any]
    ) -> None:
        self.model, self.y, self.design, self.params = model, y, design, params
        self.classes = None if design is None else design.classes

    def fit_block(
        self,
        block: np.ndarray,
        *,
        patterns: Request | None,
        permutations: np.ndarray | None = None,
        whitener: Whitener | None = None,
    ) -> BlockResult:
        """Fit each window; see :class:`Fitter`."""
        assert permutations is None
        # A step with copy=False would overwrite the trials.
        models = [clone(self.model).fit(each.copy(), self.y, **self.params) for each in block]
        for model in models:
            check_searches_chose(model)
        found: Patterns | PatternError = NOT_REQUESTED
        if patterns is not None:
            try:
                found = Patterns.join(
                    [
                        explain_model(model, block[k], self.design, patterns.take([k]))
                        for k, model in enumerate(models)
                    ]
                )
            except PatternError as error:
                found = PatternError(*error.args)
        else:
            with suppress(PatternError):
                for model, window in zip(models, block, strict=True):
                    check_model(model, window)
        converged = np.ones(len(block), bool)  # libsvm gives its own warning
        choices, all_have_decisions = (
            list(map(chosen_params, models)),
            all(map(has_decisions, models)),
        )
        return BlockResult(
            converged, found, choices, has_decisions=all_have_decisions, estimators=models
        )

    def predictor(self, fitted: BlockResult, trials: np.ndarray, quick: bool = True) -> Predict:
        """Return the models' outputs; see :class:`Fitter`."""

        def predict(method: str) -> np.ndarray:
            outputs = []
            for window, model in enumerate(fitted.estimators):
                test = trials[window % len(trials)].copy()
                outputs.append(
                    pair_values(model, test)
                    if method == "pairwise"
                    else getattr(model, method)(test)
                )
            return np.array([outputs])

        return predict

    def make_estimators(self, fitted: BlockResult) -> Iterator[BaseEstimator]:
        """Return the model of each window."""
        return iter(fitted.estimators)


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
