"""Scores of responses. The usual ones are computed here, for many sets of trials at once."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, Protocol

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from ..boundary.labels import check_labels, count_classes
from ..boundary.options import advise
from ..core.metrics import correlations, mean_pairwise_auc
from .compiled import CompiledSVM
from .reading import find_search, steps_of
from .responses import has_decisions
from .scorers import MADE_SCORER, pairwise_auc, resolve_scorer

_RESPONSES = ("decision_function", "predict_proba")


class Answers(Protocol):
    """What a metric needs; see :class:`~mne_eap.estimators.responses.Responses`."""

    def __len__(self) -> int:
        """Return the number of sets."""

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

    def __len__(self) -> int:
        return len(self._decisions)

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
    """Whether a metric is the user's own function, which is given the fitted model."""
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
        if scoring in ("roc_auc", pairwise_auc) and has_decisions(model):
            return partial(_pairwise_auc, _auc_groups(y, classes))
        if scoring == "accuracy":
            return partial(_accuracy, y)
        if scoring == "balanced_accuracy":
            return partial(_balanced_accuracy, y, [y == name for name in np.unique(y)])
    elif scoring in ("r2", "pearson") and y.ndim == 1 and y.dtype.kind in "fiu" and np.ptp(y) > 0:
        return partial(_r2 if scoring == "r2" else _pearson, y.astype(np.float64))
    scorer = check_scoring(model, resolve_scorer(scoring, classes))
    if isinstance(scorer, MADE_SCORER):
        return partial(_score_responses, scorer, _Replay(model, classes), y)
    return partial(_call_scorer, scorer, y)


def _model_has(name: str) -> Callable[["_Replay"], bool]:
    return lambda self: name in self.methods


class _Replay:
    """Stands in for a model before a scorer, so that many sets can be predicted in one call.

    In place of trials it is given a function that looks up the responses to them.
    """

    def __init__(self, model: BaseEstimator, classes: np.ndarray | None) -> None:
        self.classes_, self.tags = classes, get_tags(model)
        self.methods = [name for name in _RESPONSES if hasattr(model, name)]

    def __sklearn_tags__(self) -> Tags:
        return self.tags

    def predict(self, look_up: Callable[[str], np.ndarray]) -> np.ndarray:
        return look_up("predict")

    @available_if(_model_has("decision_function"))
    def decision_function(self, look_up: Callable[[str], np.ndarray]) -> np.ndarray:
        return look_up("decision_function")

    @available_if(_model_has("predict_proba"))
    def predict_proba(self, look_up: Callable[[str], np.ndarray]) -> np.ndarray:
        return look_up("predict_proba")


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
            f"{advise('roc_auc', 'The AUC')} needs test trials of each of the classes "
            f"{classes.tolist()}, but their counts are {count_classes(y)}. "
            + advise(
                "Use fewer folds, stratified by y, or score accuracy.",
                "Lower --folds, or pass --groups whose groups each hold both conditions.",
            )
        )
    return [np.flatnonzero(y == name) for name in names]


def _call_scorer(scorer: Any, y: np.ndarray, answers: Answers) -> np.ndarray:
    return np.array(answers.call(scorer, y))


def _score_responses(scorer: Any, model: _Replay, y: np.ndarray, answers: Answers) -> np.ndarray:
    respond = cache(answers.of)

    def look_up(index: int, method: str) -> np.ndarray:
        return respond(method)[index]

    return np.array([scorer(model, partial(look_up, index), y) for index in range(len(answers))])


def _accuracy(y: np.ndarray, answers: Answers) -> np.ndarray:
    return np.mean(answers.of("predict") == y, axis=1)


def _balanced_accuracy(y: np.ndarray, members: list[np.ndarray], answers: Answers) -> np.ndarray:
    correct = answers.of("predict") == y
    return np.mean([correct[:, rows].mean(axis=1) for rows in members], axis=0)


def _r2(y: np.ndarray, answers: Answers) -> np.ndarray:
    errors = answers.of("predict").reshape(-1, len(y)) - y
    return 1 - np.mean(errors**2, axis=1) / y.var()


def _pearson(y: np.ndarray, answers: Answers) -> np.ndarray:
    return correlations(answers.of("predict").reshape(-1, len(y)), y)


def _pairwise_auc(members: list[np.ndarray], answers: Answers) -> np.ndarray:
    return mean_pairwise_auc(answers.decisions(), members)
