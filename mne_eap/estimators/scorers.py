"""Scorers for the names that mean more here than in scikit-learn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from ..core.metrics import correlations, mean_pairwise_auc
from .reading import inner_model, steps_of
from .responses import pair_values

# Metrics of one class against the other, which scikit-learn takes to be labelled 1.
ONE_SIDED = ("f1", "precision", "recall", "jaccard", "average_precision")
# What make_scorer returns. It asks a model only for its responses.
MADE_SCORER = type(metrics.get_scorer("accuracy"))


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
