"""Functions that inspect scikit-learn estimators: their steps, wrappers and kernels."""

from typing import Any

import mne
import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC, SVR, NuSVC, NuSVR

from ..core.design import Design, pairs_of_class
from ..core.kernels import KERNEL_NAMES, LINEAR, POLY, Kernel
from ..core.normalization import NormalizedTrials, weigh_moments

_SIGNAL_STEPS = (
    *(mne.decoding.CSP, mne.decoding.SSD, mne.decoding.XdawnTransformer),
    *(mne.decoding.PSDEstimator, mne.decoding.TimeFrequency),
    *(mne.decoding.TemporalFilter, mne.decoding.FilterEstimator),
)

Steps = list[tuple[str, Any]]


class LeastSquaresMachine(BaseEstimator):
    """A base of :class:`LeastSquaresSVC`, to recognise that class without a circular import."""


class PatternError(ValueError, AttributeError):
    """Raised when a model can decode but has no pattern.

    Like ``NotFittedError`` it is also an ``AttributeError``, so ``hasattr`` returns False.
    """


def steps_of(model: BaseEstimator) -> Steps:
    """List a pipeline's steps, except None and "passthrough". Any other model is one step."""
    steps = model.steps if isinstance(model, Pipeline) else [(type(model).__name__.lower(), model)]
    return [(name, step) for name, step in steps if step is not None and step != "passthrough"]


def with_steps(template: BaseEstimator, steps: list[Any]) -> BaseEstimator:
    """Return a model like ``template``, with ``steps`` in place of ``steps_of(template)``."""
    if not isinstance(template, Pipeline):
        return steps[0]
    new = dict(zip(dict(steps_of(template)), steps, strict=True))
    return Pipeline(list((dict(template.steps) | new).items()))


def spaces_of(search: BaseEstimator) -> list[Any]:
    """List the grids or distributions that a search draws from."""
    space = getattr(search, "param_grid", getattr(search, "param_distributions", {}))
    return space if isinstance(space, list) else [space]


def is_own_splitter(cv: Any) -> bool:
    """Whether ``cv`` is a splitter from outside scikit-learn, which might use X or the groups."""
    return hasattr(cv, "get_n_splits") and not type(cv).__module__.startswith("sklearn.")


def needs_groups(cv: Any) -> bool:
    """Whether ``cv`` says that it splits by groups."""
    routing = getattr(cv, "get_metadata_routing", None)
    return routing is not None and bool(routing().consumes("split", ["groups"]))


def find_search(model: BaseEstimator) -> tuple[str, Any]:
    """Return the parameter prefix of the last step, and that step if it is a search, else None."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        prefix, search = find_search(last)
        return f"{name}__{prefix}", search
    return "", model if _is_search(model) else None


def _is_search(model: BaseEstimator) -> bool:
    return all(hasattr(model, name) for name in ("estimator", "cv", "refit"))


def groups_key(model: BaseEstimator) -> str:
    """Return the name of the fit parameter that passes groups to the search in ``model``."""
    return ("" if get_config()["enable_metadata_routing"] else find_search(model)[0]) + "groups"


def is_tuned_by_groups(model: BaseEstimator) -> bool:
    """Whether ``model`` ends in a search that splits by groups."""
    return needs_groups(getattr(find_search(model)[1], "cv", None))


def chosen_params(model: BaseEstimator) -> dict[str, Any] | None:
    """Return the ``best_params_`` of the search that ends a fitted model, or None."""
    return getattr(find_search(model)[1], "best_params_", None)


def first_step(model: Any) -> Any:
    """Return the step that first receives the trials, inside any pipeline, union or wrapper."""
    inner = getattr(model, "estimator", None) or getattr(model, "regressor", None)
    if isinstance(model, Pipeline):
        inner = steps_of(model)[0][1]
    elif isinstance(model, FeatureUnion):
        inner = model.transformer_list[0][1]
    elif members := getattr(model, "estimators", None):
        inner = members[0][1]
    elif not hasattr(inner, "fit"):
        inner = getattr(model, "model", None)
    return first_step(inner) if hasattr(inner, "fit") else model


def find_signal_step(model: BaseEstimator) -> Any:
    """Return a step that is known to work on the time courses within a window, or None."""
    for step in (model, *model.get_params().values()):
        if isinstance(step, _SIGNAL_STEPS) or type(step).__module__.startswith("pyriemann."):
            return step
    return None


def expects_2d(model: BaseEstimator) -> bool:
    """Whether the first step is known to need input of shape (n_trials, n_features).

    That holds for scikit-learn's estimators, this package's, and MNE's ``LinearModel``.
    """
    step = first_step(model)
    if isinstance(step, FunctionTransformer):  # the user's function may expect any shape
        return False
    modules = {each.__module__ for each in type(step).__mro__ if "fit" in vars(each)}
    return isinstance(step, mne.decoding.LinearModel) or any(
        each.startswith(("sklearn.", "mne_eap.")) for each in modules
    )


def scales_by_channel_type(model: BaseEstimator) -> bool:
    """Whether ``model`` has an ``mne.decoding.Scaler`` that assumes volts and tesla."""
    return any(
        isinstance(step, mne.decoding.Scaler) and not isinstance(step.scalings, str)
        for step in model.get_params().values()
    )


def has_channel_scaler(model: BaseEstimator) -> bool:
    """Whether ``model`` has an ``mne.decoding.Scaler`` that is tied to a set of channels."""
    steps = model.get_params().values()
    return any(isinstance(step, mne.decoding.Scaler) and step.info is not None for step in steps)


def weight_key(model: BaseEstimator) -> str:
    """Return the name of the fit parameter that passes sample weights to the last step."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return f"{name}__{weight_key(last)}"
    if _is_search(model):
        return weight_key(model.estimator)
    return "sample_weight"


def restrict_scalers(model: BaseEstimator, info: mne.Info | None) -> BaseEstimator:
    """Return ``model`` with the info of any ``mne.decoding.Scaler`` cut to the picked channels."""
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


def narrow_scalers(model: BaseEstimator, channels: np.ndarray, n_channels: int) -> BaseEstimator:
    """Return ``model`` with the info of any ``mne.decoding.Scaler`` cut to ``channels``.

    ``channels`` are indices into the ``n_channels`` decoded channels, such as those of a patch.
    """
    changes = {}
    for name, step in model.get_params().items():
        if isinstance(step, mne.decoding.Scaler) and step.info is not None:
            if step.info["nchan"] != n_channels:
                raise ValueError(
                    f"The info of the Scaler has {step.info['nchan']} channels, but {n_channels} "
                    "are decoded. Give the Scaler the info of the trials that you decode."
                )
            changes[f"{name}__info"] = mne.pick_info(step.info, channels, verbose="error")
    return clone(model).set_params(**changes)


def inner_model(step: BaseEstimator) -> BaseEstimator:
    """Return the fitted model inside a search or another wrapper, or else ``step`` itself."""
    if isinstance(step, CalibratedClassifierCV) and len(step.calibrated_classifiers_) == 1:
        return step.calibrated_classifiers_[0].estimator
    if isinstance(step, TransformedTargetRegressor):
        return step.regressor_
    return getattr(step, "best_estimator_", getattr(step, "model_", step))


def unwrap(model: BaseEstimator) -> Steps:
    """List the steps of a fitted model in order, looking inside pipelines and wrappers."""
    steps: Steps = []
    for name, step in steps_of(model):
        inner = inner_model(step)
        steps += (
            unwrap(inner) if inner is not step or isinstance(step, Pipeline) else [(name, step)]
        )
    return steps


def is_kernel_machine(step: BaseEstimator) -> bool:
    """Whether a step is a model that has a kernel with the parameters of ``SVC``'s."""
    return isinstance(step, SVC | NuSVC | SVR | NuSVR) or is_least_squares(step)


def is_least_squares(step: BaseEstimator) -> bool:
    """Whether a step is a kernel model with a squared loss."""
    return isinstance(step, KernelRidge | LeastSquaresMachine)


def can_predict(model: BaseEstimator) -> bool:
    """Whether ``predict`` works. An ``SVC`` with ``break_ties`` and the "ovo" shape raises."""
    last = steps_of(model)[-1][1]
    return not (getattr(last, "break_ties", False) and last.decision_function_shape == "ovo")


def check_explainable(svm: BaseEstimator) -> None:
    """Raise ``PatternError`` unless a fitted last step is linear or has a supported kernel."""
    if isinstance(svm, CalibratedClassifierCV):
        raise PatternError(
            "There is no pattern, because CalibratedClassifierCV fitted several models. "
            "Create it with ensemble=False."
        )
    if not is_kernel_machine(svm):
        if hasattr(svm, "coef_"):
            return
        raise PatternError(
            "A pattern needs an SVC, NuSVC, LeastSquaresSVC, SVR, NuSVR, KernelRidge or a linear "
            f"model as the last step, not {type(svm).__name__}."
        )
    if kernel_name(svm) not in KERNEL_NAMES:
        raise PatternError(
            f"A pattern needs one of the kernels {KERNEL_NAMES}, not {svm.kernel!r}."
        )
    if kernel_name(svm) == "poly" and svm.degree % 1:
        raise PatternError(
            f"A pattern needs a polynomial kernel of integer degree, not {svm.degree}."
        )


def kernel_name(svm: BaseEstimator) -> Any:
    """Return the kernel's name as ``SVC`` spells it; ``KernelRidge`` also accepts "polynomial"."""
    return "poly" if svm.kernel == "polynomial" else svm.kernel


def kernel_of(svm: BaseEstimator, trials: NormalizedTrials, design: Design) -> Kernel:
    """Return a model's kernel, with ``gamma`` computed for each window as scikit-learn would."""
    n_windows, n_features = trials.centre.shape
    if not is_kernel_machine(svm):
        return Kernel(LINEAR, np.ones(n_windows), 1, 0.0)
    if svm.gamma == "scale":
        # 1 / gamma is n_features times the variance of all the values taken together.
        centre, scatter = trials.centre, trials.radius**2
        if is_least_squares(svm):  # unlike in libsvm, a weight counts as copies of a trial
            centre, scatter = weigh_moments(trials, design.trial_weights(trials.points.shape[1]))
        offsets = centre - centre.sum(axis=1, keepdims=True) / n_features
        gamma = 1 / (scatter + np.vecdot(offsets, offsets))
    else:
        gamma = np.full(
            n_windows, 1 / n_features if svm.gamma in ("auto", None) else svm.gamma, float
        )
    return Kernel(KERNEL_NAMES.index(kernel_name(svm)), gamma, int(svm.degree), float(svm.coef0))


def solver_kernel(svm: BaseEstimator, trials: NormalizedTrials, design: Design) -> Kernel:
    """Return the kernel of :func:`kernel_of` in the form that the solvers need.

    The solvers centre the trials for a linear kernel, which is harmless only if the model has an
    intercept. ``KernelRidge`` has none, so its linear kernel becomes a polynomial of degree 1.
    """
    if isinstance(svm, KernelRidge) and svm.kernel == "linear":
        return Kernel(POLY, np.ones(len(trials.radius)), 1, 0.0)
    return kernel_of(svm, trials, design)


def libsvm_sign(n_classes: int) -> int:
    """Return the factor that converts our pairwise decision values to scikit-learn's.

    Ours are positive for a pair's second class, and libsvm's for its first. scikit-learn flips
    libsvm's sign only if there are two classes.
    """
    return 1 if n_classes == 2 else -1


def libsvm_layout(
    labels: np.ndarray, n_classes: int
) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """Return ``sign, pair, row, vector``, which locate our coefficients in libsvm's layout.

    ``labels`` holds the class index of each support vector. Then ``coefs[pair, vector]`` equals
    ``sign * dual_coef_[row, vector]``. The three index arrays are sorted by pair.
    """
    pairs = pairs_of_class(labels, n_classes)
    vector, row = np.divmod(np.argsort(pairs, axis=None, kind="stable"), n_classes - 1)
    pair = pairs[vector, row]
    return libsvm_sign(n_classes), pair, row, vector
