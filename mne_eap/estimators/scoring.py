"""Scores of fitted windows."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import check_scoring

from ..boundary.labels import check_labels
from ..core.svm import class_pairs
from .kernel_model import KernelModel
from .preprocessing import forward
from .reading import libsvm_sign, unwrap
from .svc import CompiledSVC

Scorer = Callable[[KernelModel, np.ndarray], Any]


def make_window_scorer(scoring: Any, example: KernelModel, y: np.ndarray) -> Scorer:
    """Return a function of a window's model and its test trials.

    Accuracy and AUC are computed here: scikit-learn's checks take longer than the prediction.
    """
    if hasattr(example, "classes_"):
        y = check_labels(y)
        _check_known(y, example.classes_)
        if scoring == "roc_auc":
            groups = _auc_groups(y, example.classes_)
            if example._compiled or len(example.classes_) > 2:
                return partial(_pairwise_auc, groups)
        if scoring == "accuracy" or (scoring is None and example._compiled):
            return partial(_accuracy, y)
    return partial(_call_scorer, check_scoring(example.model_, scoring), y)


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
    names, counts = np.unique(y, return_counts=True)
    if len(names) != len(classes) or (len(classes) > 2 and (names != classes).any()):
        found = dict(zip(names.tolist(), counts.tolist(), strict=True))
        raise ValueError(
            f"roc_auc needs test trials of each of the classes {classes.tolist()}, but their "
            f"counts are {found}. Use fewer folds, stratified by y, or score accuracy."
        )
    return [np.flatnonzero(y == name) for name in names]


def _call_scorer(scorer: Any, y: np.ndarray, model: KernelModel, trials: np.ndarray) -> Any:
    return scorer(model.model_, trials, y)


def _accuracy(y: np.ndarray, model: KernelModel, trials: np.ndarray) -> float:
    return float(np.mean(model._respond("predict", trials) == y))


def _pairwise_auc(groups: list[np.ndarray], model: KernelModel, trials: np.ndarray) -> float:
    """Average the AUC of each pair's SVM on the trials of its two classes."""
    *steps, (_, svm) = unwrap(model.model_)
    decisions = _pairwise_decisions(svm, forward(steps, trials))
    areas = []
    for values, (first, second) in zip(decisions.T, class_pairs(len(groups)), strict=True):
        lower, upper = np.sort(values[groups[first]]), values[groups[second]]
        # Ties count half.
        below = np.searchsorted(lower, upper, "left") + np.searchsorted(lower, upper, "right")
        areas.append(below.sum() / (2 * len(lower) * len(upper)))
    return sum(areas) / len(areas)


def _pairwise_decisions(svm: BaseEstimator, trials: np.ndarray) -> np.ndarray:
    if isinstance(svm, CompiledSVC):
        return svm.machine_.decide(trials)
    if not hasattr(svm, "decision_function_shape"):
        raise ValueError(
            f"roc_auc for more than two classes needs an SVC or NuSVC, not {type(svm).__name__}."
        )
    pairwise = copy.copy(svm).set_params(decision_function_shape="ovo")
    return libsvm_sign(len(svm.classes_)) * pairwise.decision_function(trials)
