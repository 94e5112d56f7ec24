"""The ``Fitter`` interface, and the fitter that works with any scikit-learn estimator."""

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

# predict(method) returns what the model's method of that name would, such as "predict". The extra
# method "pairwise" returns decision values of shape (..., n_pairs), each positive for the second
# class of its pair, or a regressor's predictions.
# For models that the engine fitted, an optional second argument lists the pairs to evaluate for
# each trial, with shape (n_variants or 1, n_trials, n_wanted).
Predict = Callable[..., np.ndarray]

NOT_REQUESTED = PatternError("There is no pattern, because the analysis ran with patterns=False.")


class BlockResult(NamedTuple):
    """The result of fitting a block of windows. Unless noted, an array's first axis is windows."""

    converged: np.ndarray  # whether the solver converged
    patterns: Patterns | PatternError = NOT_REQUESTED
    best_params: Sequence[dict[str, Any] | None] = ()  # the parameters that a search chose
    # The results on the test set, which the runner's Task fills in.
    scores: np.ndarray | None = None  # (n_permutations, n_windows, [n_test_windows, ]n_metrics)
    decisions: np.ndarray | None = None  # (n_windows, n_test_examples, n_pairs)
    aucs: np.ndarray | None = None  # (n_windows, n_pairs)
    predictions: np.ndarray | None = None  # (n_windows, n_test_examples): indices of classes
    # The fitted models. The fields after has_decisions are for the fitter that made them.
    has_decisions: bool = True  # whether the models give decision values, not just labels
    # What scikit-learn fitted in each window: the whole model, or the steps before the SVM.
    estimators: Sequence[Any] = ()
    svms: Sequence[DualModel | HatModel] = ()
    scaler: dict[str, Any] | None = None  # the attributes of a scaler that the engine fitted
    candidates: np.ndarray | None = None  # (n_variants, n_windows): the chosen candidate
    # A search's scores, fit times and score times, shape (n_windows, 3, n_candidates, n_folds).
    tuning: np.ndarray | None = None
    whitener: Whitener | None = None
    feature_map: Any = None  # turns a window's samples or covariance into the model's features

    def without_models(self) -> BlockResult:
        """Return a copy without the fitted models."""
        return BlockResult(*self[:7])


class Fitter(Protocol):
    """Fits one model to one set of labels, in any number of windows.

    A window is any array of trials by features, so a searchlight patch or a frequency counts as a
    window too.
    """

    model: BaseEstimator
    y: np.ndarray
    classes: np.ndarray | None
    releases_gil: bool  # whether several threads can fit at the same time
    shares_gram: bool  # whether fit_block accepts permutations, which share a Gram matrix
    shares_factors: bool  # whether permutations also share a factorisation, and so are cheap
    whitens: bool  # whether fit_block uses its whitener argument

    @property
    def design(self) -> Design | None:
        """The trials and targets of each SVM; None unless ``y`` is one non-constant target."""

    def fit_block(
        self,
        block: np.ndarray,
        *,
        patterns: Request | None,
        permutations: np.ndarray | None = None,
        whitener: Whitener | None = None,
    ) -> BlockResult:
        """Fit the model to each window of a block.

        Parameters
        ----------
        block : array, shape (n_windows, n_trials, ...)
            The training trials. They must be finite, float64 and C-ordered.
        patterns : Request | None
            Which patterns to compute. None computes no patterns.
        permutations : array, shape (n_permutations, n_trials) | None
            If given, each window gets one variant of the model for each row. In that variant, trial
            ``row[k]`` has the label ``y[k]``.
        whitener : Whitener | None
            The whitener for a fitter whose ``whitens`` is true. If None, such a fitter estimates
            one from the block.
        """

    def predictor(self, fitted: BlockResult, trials: np.ndarray, quick: bool = True) -> Predict:
        """Return a function that gives the fitted models' outputs for ``trials``.

        ``trials`` has shape (n_windows, n_trials, ...), or (1, n_trials, ...) to test every
        window's model on the same data. The outputs have shape
        (n_variants, n_windows, n_trials, ...). ``quick`` allows them to be computed in float32.
        """

    def make_estimators(self, fitted: BlockResult) -> Iterator[BaseEstimator]:
        """Yield a fitted estimator for each window of the first variant, then of the next."""


class SklearnFitter:
    """Fits a clone of the model to each window, with the model's own ``fit``."""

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
        """Return a prediction function; see :class:`Fitter`."""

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
    """Raise an error if a fitted search in ``model`` scored NaN for every candidate.

    scikit-learn would use the first candidate in that case.
    """
    for _, step in steps_of(model):
        if hasattr(step, "best_params_") and np.isnan(getattr(step, "best_score_", 0.0)):
            raise ValueError(
                f"The search cannot choose parameters: its scoring ({step.scoring!r}) is NaN for "
                "every candidate. Use a metric that suits these classes, and inner folds that "
                "contain trials of every class."
            )
        if (inner := inner_model(step)) is not step or isinstance(step, Pipeline):
            check_searches_chose(inner)
        elif isinstance(members := getattr(step, "estimators_", None), list):
            for member in members:
                check_searches_chose(member)
