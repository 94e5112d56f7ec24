"""Scorers for the names that mean more here than in scikit-learn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Protocol

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.metrics import check_scoring
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from ..core.statistics import correlations, mean_pairwise_auc
from ..io.labels import check_labels, count_classes
from ..io.messages import advise
from .inspection import find_search, inner_model, steps_of
from .responses import has_decisions, pair_values
from .svm import CompiledSVM

# Metrics of one class against the other, which scikit-learn takes to be labelled 1.
ONE_SIDED = ("f1", "precision", "recall", "jaccard", "average_precision")
# What make_scorer returns. It asks a model only for its responses.
MADE_SCORER = type(metrics.get_scorer("accuracy"))

_RESPONSES = ("decision_function", "predict_proba")


def choose_positive(classes: np.ndarray, preferred: Any = None) -> Any:
    """Return the class that ``"f1"`` is about: ``preferred``, or else 1, or else the last."""
    names = classes.tolist()
    return next(each for each in (preferred, 1, names[-1]) if each in names)


def resolve_scorer(scoring: Any, classes: np.ndarray | None, positive: Any = None) -> Any:
    """Return ``scoring`` in a form that scikit-learn computes as this package does."""
    if isinstance(scoring, OneSided):
        scoring, positive = scoring.name, scoring.positive
    if not isinstance(scoring, str):
        return scoring
    if scoring == "pearson":
        return metrics.make_scorer(pearson)
    if classes is not None and len(classes) > 2 and scoring == "roc_auc":
        return pairwise_auc
    if classes is not None and len(classes) == 2 and scoring in ONE_SIDED:
        graded = scoring == "average_precision"
        return metrics.make_scorer(
            getattr(metrics, f"{scoring}_score"),
            response_method=("decision_function", "predict_proba") if graded else "predict",
            pos_label=choose_positive(classes, positive),
        )
    return scoring


@dataclass(frozen=True)
class OneSided:
    """Such a metric for a search, whose classes a wrapper like ``BaggingClassifier`` may recode."""

    name: str
    positive: Any

    def __call__(
        self, model: Any, X: np.ndarray, y: np.ndarray, sample_weight: Any = None
    ) -> float:
        """Score a fitted model."""
        scorer = metrics.get_scorer(resolve_scorer(self, model.classes_))
        return scorer(
            model, X, y, **({} if sample_weight is None else {"sample_weight": sample_weight})
        )


def resolve_searches(
    model: BaseEstimator, classes: np.ndarray | None, positive: Any = None
) -> BaseEstimator:
    """Return ``model`` with the ``scoring`` of any search in it resolved."""

    def resolve(scoring: Any) -> Any:
        if scoring in ONE_SIDED and classes is not None and len(classes) == 2:
            return OneSided(scoring, positive)
        return resolve_scorer(scoring, classes) if isinstance(scoring, str) else scoring

    changes = {}
    for key, given in model.get_params().items():
        if key.rpartition("__")[2] != "scoring":
            continue
        if isinstance(given, list | tuple | set):
            given = {name: name for name in given}
        if isinstance(given, dict):
            resolved = {name: resolve(each) for name, each in given.items()}
        else:
            resolved = resolve(given)
        if resolved != given:
            changes[key] = resolved
    return clone(model).set_params(**changes) if changes else model


def pearson(y: np.ndarray, predictions: np.ndarray) -> float:
    """Return the correlation of ``predictions`` with ``y``."""
    return float(correlations(np.reshape(predictions, (1, len(y))), np.ravel(y))[0])


def pairwise_auc(model: BaseEstimator, X: np.ndarray, y: np.ndarray) -> float:
    """Return the mean AUC over the pairs of classes; NaN if ``y`` lacks a class."""
    members = [np.flatnonzero(y == name) for name in model.classes_]
    if not all(map(len, members)):
        return np.nan
    return float(mean_pairwise_auc(pair_values(model, X)[np.newaxis], members)[0])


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
