"""The decision values of any model that scikit-learn fitted, for each pair of classes."""

import copy

import numpy as np
from mne.decoding import LinearModel
from sklearn.base import BaseEstimator, is_classifier

from ..core.design import class_pairs
from .inspection import libsvm_sign, steps_of, unwrap
from .preprocessing import forward
from .svm import CompiledSVM


def has_decisions(model: BaseEstimator) -> bool:
    """Whether a model gives continuous outputs, which :func:`pair_values` needs."""
    has_method = hasattr(model, "decision_function") or hasattr(model, "predict_proba")
    # MNE's LinearModel(None) has these methods only after fit has created its default model.
    has_method |= isinstance(last := steps_of(model)[-1][1], LinearModel) and last.model is None
    return has_method or not is_classifier(model)


def pair_values(model: BaseEstimator, trials: np.ndarray) -> np.ndarray:
    """Return the decision values of a model that scikit-learn fitted, shape (n_trials, n_pairs).

    A positive value favours the second class of a pair. For a regressor, return its predictions.
    """
    if not is_classifier(model):
        return np.reshape(model.predict(trials), (len(trials), -1))
    n_classes = len(model.classes_)
    *steps, (_, last) = unwrap(model)
    if n_classes > 2 and isinstance(last, CompiledSVM):
        return last._pair_values(forward(steps, trials))
    if n_classes > 2 and hasattr(last, "decision_function_shape"):
        pairwise = copy.copy(last).set_params(decision_function_shape="ovo")
        return libsvm_sign(n_classes) * pairwise.decision_function(forward(steps, trials))
    method = "decision_function" if hasattr(model, "decision_function") else "predict_proba"
    values = getattr(model, method)(trials)
    if values.ndim == 1:
        return values[:, np.newaxis]
    firsts, seconds = class_pairs(n_classes).T
    return values[:, seconds] - values[:, firsts]
