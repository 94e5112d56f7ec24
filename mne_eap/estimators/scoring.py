"""Scores of responses. The usual ones are computed here, for many sets of trials at once."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring

from ..boundary.labels import check_labels, count_classes
from ..core.design import class_pairs
from ..core.metrics import areas_under_curve
from .compiled import CompiledSVM
from .reading import find_search, steps_of
from .responses import has_decisions


class Answers(Protocol):
    """What a metric needs; see :class:`~mne_eap.estimators.responses.Responses`."""

    def of(self, method: str) -> np.ndarray:
        """Return the result of a method, shape (n_sets, n_trials, ...)."""

    def decisions(self) -> np.ndarray:
        """Return the decision values, shape (n_sets, n_trials, n_pairs)."""

    def call(self, scorer: Callable[..., Any], y: np.ndarray) -> Sequence[Any]:
        """Return a scorer's result for each set."""


class Decided:
    """The answers of compiled SVMs, of which only the decision values were kept."""

    def __init__(self, svm: CompiledSVM, decisions: np.ndarray) -> None:
        self._svm, self._decisions = svm, decisions

    def of(self, method: str) -> np.ndarray:
        """Return the result of a method, shape (n_sets, n_trials, ...)."""
        return self._svm.interpret(method, self._decisions)

    def decisions(self) -> np.ndarray:
        """Return the decision values, shape (n_sets, n_trials, n_pairs)."""
        return self._decisions

    def call(self, scorer: Callable[..., Any], y: np.ndarray) -> Sequence[Any]:
        """Refuse; see :func:`needs_model`."""
        raise TypeError("A scorer needs the models.")


Metric = Callable[[Answers], np.ndarray]


def needs_model(metric: Metric) -> bool:
    """Whether a metric is scikit-learn's to compute, for which decision values are not enough."""
    return isinstance(metric, partial) and metric.func is _call_scorer


def make_metric(
    scoring: Any, model: BaseEstimator, classes: np.ndarray | None, y: np.ndarray
) -> Metric:
    """Return a function that scores each set of responses to trials with the targets ``y``.

    ``model`` is, fitted or not, of the kind to be scored, and ``classes`` are those it learns.
    """
    scoring = own_scoring(model) if scoring is None else scoring
    if classes is not None:
        y = check_labels(y)
        _check_known(y, classes)
        if scoring == "roc_auc" and has_decisions(model):
            return partial(_pairwise_auc, _auc_groups(y, classes))
        if scoring == "accuracy":
            return partial(_accuracy, y)
        if scoring == "balanced_accuracy":
            return partial(_balanced_accuracy, y, [y == name for name in np.unique(y)])
    elif scoring == "r2" and y.ndim == 1 and y.dtype.kind in "fiu" and np.ptp(y) > 0:
        return partial(_r2, y.astype(np.float64))
    return partial(_call_scorer, check_scoring(model, scoring), y)


def own_scoring(model: BaseEstimator) -> Any:
    """Return the scorer that ``model.score`` applies, or None if it follows a rule of its own."""
    search = find_search(model)[1]
    if (scoring := getattr(search, "scoring", None)) is not None:
        return scoring if isinstance(scoring, str) or callable(scoring) else None
    last = steps_of(
        model if search is None else getattr(search, "best_estimator_", search.estimator)
    )[-1][1]
    usual = {ClassifierMixin.score: "accuracy", RegressorMixin.score: "r2"}
    return usual.get(getattr(type(last), "score", None))


def _check_known(y: np.ndarray, classes: np.ndarray) -> None:
    """Let other codes stand in for the training codes, as MNE does; names have no such order."""
    named = y.dtype.kind in "US" or classes.dtype.kind in "US"
    if named and not set(y.tolist()) <= set(classes.tolist()):
        raise ValueError(
            f"y holds {np.unique(y).tolist()}, but the decoder was fitted on {classes.tolist()}. "
            "Label both sets of trials in the same way."
        )


def _auc_groups(y: np.ndarray, classes: np.ndarray) -> list[np.ndarray]:
    """Return the test trials of each class."""
    names = np.unique(y)
    if len(names) != len(classes) or (len(classes) > 2 and (names != classes).any()):
        raise ValueError(
            f"roc_auc needs test trials of each of the classes {classes.tolist()}, but their "
            f"counts are {count_classes(y)}. Use fewer folds, stratified by y, or score accuracy."
        )
    return [np.flatnonzero(y == name) for name in names]


def _call_scorer(scorer: Any, y: np.ndarray, answers: Answers) -> np.ndarray:
    return np.array(answers.call(scorer, y))


def _accuracy(y: np.ndarray, answers: Answers) -> np.ndarray:
    return np.mean(answers.of("predict") == y, axis=1)


def _balanced_accuracy(y: np.ndarray, members: list[np.ndarray], answers: Answers) -> np.ndarray:
    correct = answers.of("predict") == y
    return np.mean([correct[:, rows].mean(axis=1) for rows in members], axis=0)


def _r2(y: np.ndarray, answers: Answers) -> np.ndarray:
    errors = answers.of("predict").reshape(-1, len(y)) - y
    return 1 - np.mean(errors**2, axis=1) / y.var()


def _pairwise_auc(groups: list[np.ndarray], answers: Answers) -> np.ndarray:
    """Average the AUC of each pair's decision values on the trials of its two classes."""
    decisions, total = answers.decisions(), np.zeros(1)
    if not np.isfinite(decisions).all():
        raise ValueError("roc_auc is undefined: the model's decision values hold NaN or infinity.")
    for pair, members in enumerate(class_pairs(len(groups))):
        sides = (np.sort(decisions[..., pair].take(groups[k], axis=1)) for k in members)
        total = total + areas_under_curve(*(np.ascontiguousarray(side, float) for side in sides))
    return total / decisions.shape[-1]
