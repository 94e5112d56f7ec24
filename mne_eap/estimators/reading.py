"""The one place that looks inside a scikit-learn estimator."""

from typing import Any

import mne
import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVC, NuSVC

from ..core.cloud import Trials
from ..core.kernels import KERNEL_NAMES, Kernel
from ..core.svm import Machine, class_pairs

USUAL_SCALERS = (StandardScaler, RobustScaler, MinMaxScaler, MaxAbsScaler)

Steps = list[tuple[str, Any]]


class PatternError(ValueError, AttributeError):
    """The model decodes but has no pattern. Like ``NotFittedError``, it suits ``hasattr``."""


def or_default(model: BaseEstimator | None) -> BaseEstimator:
    """Return ``model``, or the default one."""
    if model is None:
        return make_pipeline(StandardScaler(), SVC())
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "get_params")):
        raise TypeError(
            f"The estimator must be a scikit-learn estimator, such as SVC(); got {model!r}."
        )
    return model


def steps_of(model: BaseEstimator) -> Steps:
    """List a pipeline's working steps; a lone estimator is its own only step."""
    steps = model.steps if isinstance(model, Pipeline) else [(type(model).__name__.lower(), model)]
    return [(name, step) for name, step in steps if step is not None and step != "passthrough"]


def suits_engine(model: BaseEstimator) -> bool:
    """Whether the compiled engine can honour every parameter of an unfitted ``model``."""
    if isinstance(model, Pipeline) and (
        type(model) is not Pipeline or model.memory or model.verbose
    ):
        return False
    *scalers, svm = (step for _, step in steps_of(model))
    return (
        type(svm) is SVC
        and svm.kernel in KERNEL_NAMES
        and svm.get_params().get("probability", False) in (False, "deprecated")
        and not svm.verbose
        and all(type(scaler) in USUAL_SCALERS for scaler in scalers)
    )


def weight_key(model: BaseEstimator) -> str:
    """Name the fit parameter that carries sample weights to the last step."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return f"{name}__{weight_key(last)}"
    if hasattr(model, "refit"):
        return weight_key(model.estimator)
    return "sample_weight"


def restrict_scalers(model: BaseEstimator, info: mne.Info | None) -> BaseEstimator:
    """Return ``model`` with any ``mne.decoding.Scaler`` told of the picked channels only."""
    if info is None:
        return model
    changes = {
        f"{name}__info": info
        for name, step in model.get_params().items()
        if isinstance(step, mne.decoding.Scaler)
        and step.info is not None
        and set(info.ch_names) <= set(step.info.ch_names)
    }
    return clone(model).set_params(**changes) if changes else model


def unwrap(model: BaseEstimator) -> Steps:
    """List the steps that data pass in a fitted model, through pipelines and wrappers."""
    steps: Steps = []
    for name, step in steps_of(model):
        inner = getattr(step, "best_estimator_", getattr(step, "model_", step))
        if isinstance(step, CalibratedClassifierCV) and len(step.calibrated_classifiers_) == 1:
            inner = step.calibrated_classifiers_[0].estimator
        steps += (
            unwrap(inner) if inner is not step or isinstance(step, Pipeline) else [(name, step)]
        )
    return steps


def check_explainable(svm: BaseEstimator) -> None:
    """Refuse a last step that is not an SVM classifier with a built-in kernel."""
    if isinstance(svm, CalibratedClassifierCV):
        raise PatternError("CalibratedClassifierCV holds several SVMs; pass it ensemble=False.")
    if not isinstance(svm, SVC | NuSVC):
        raise PatternError(
            f"A pattern needs an SVC or NuSVC as the last step, not {type(svm).__name__}. For "
            "other linear models, use mne.decoding.LinearModel."
        )
    if svm.kernel not in KERNEL_NAMES:
        raise PatternError(
            f"A pattern needs one of the kernels {KERNEL_NAMES}, not {svm.kernel!r}."
        )


def kernel_of(svm: SVC | NuSVC, trials: Trials) -> Kernel:
    """Resolve an SVM's kernel as scikit-learn does, on its training trials."""
    gamma, n_features = svm.gamma, len(trials.mean)
    if gamma == "scale":
        # n_features times the variance of all values taken together.
        offsets = trials.mean - trials.mean.sum() / n_features
        gamma = 1 / (trials.variance.sum() + offsets @ offsets or 1.0)
    elif gamma == "auto":
        gamma = 1 / n_features
    return Kernel(svm.kernel, float(gamma), int(svm.degree), float(svm.coef0))


def machine_of(svm: SVC | NuSVC, kernel: Kernel) -> Machine:
    """Read what libsvm fitted, so that BLAS can evaluate it."""
    n_classes = len(svm.classes_)
    labels = np.repeat(np.arange(n_classes), svm.n_support_)
    sign, pair, row, vector = libsvm_layout(labels, n_classes)
    coefs = np.zeros((len(svm.intercept_), len(labels)))
    coefs[pair, vector] = sign * svm.dual_coef_[row, vector]
    vectors = np.ascontiguousarray(svm.support_vectors_, np.float64)
    support = Trials.of(vectors).cloud(np.float64)
    machine = Machine(kernel, support, coefs, sign * svm.intercept_)
    return machine._replace(intercepts=machine.intercepts + machine.intercept_shift())


def libsvm_sign(n_classes: int) -> int:
    """Return the sign of scikit-learn's pairwise values, which it flips for two classes only."""
    return 1 if n_classes == 2 else -1


def libsvm_layout(
    labels: np.ndarray, n_classes: int
) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """Relate ``coefs[pair, vector]`` to ``sign * dual_coef_[row, vector]``."""
    firsts, seconds = np.transpose(class_pairs(n_classes))
    pair, vector = np.nonzero((firsts[:, None] == labels) | (seconds[:, None] == labels))
    row = np.where(labels[vector] == firsts[pair], seconds[pair] - 1, firsts[pair])
    return libsvm_sign(n_classes), pair, row, vector
