"""The choice of a fitter for a model."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.svm import SVR

from ..io.features import FeatureLayout
from ..io.labels import check_labels, check_values, read_classes, read_values
from ..io.messages import warn
from . import inspection
from .adaptive import AdaptiveFitter, AdaptiveSVC, make_svc
from .compiled import CompiledFitter, suits_solver
from .fitter import Fitter, SklearnFitter
from .preprocessing import is_lone_scaler
from .scoring import resolve_searches
from .search import ChannelGrid, SearchFitter, UnsupportedSearch
from .svm import check_params
from .window_fitters import CovarianceFitter, SamplesFitter

# The parameters of the SVCs that replace AdaptiveSVC for samples and for covariances. They assume
# features whose variances sum to 1, and are rescaled by _make_scaled.
SAMPLES_SVM, COVARIANCE_SVM = {"gamma": 0.3, "C": 3.0}, {"C": 10.0}
_TUNABLE = ("C", "alpha", "kernel", "gamma", "degree", "coef0", "epsilon", "class_weight")


def make_window_fitter(
    model: BaseEstimator,
    y: ArrayLike,
    layout: FeatureLayout,
    params: dict[str, Any],
    check: bool = True,
    whiten: bool = False,
) -> Fitter:
    """Return the fitter for the windows of ``layout``.

    ``whiten`` applies only to ``features="samples"``; the runner whitens the means of windows. See
    :func:`make_fitter` for ``params`` and ``check``.
    """
    shape, step = layout.pattern_shape, inspection.find_signal_step(model)
    if step is not None and shape[1:] in ((), (1,)):
        given = {
            "mean": "the window's mean",
            "covariance": "a vector made from the window's covariance",
            "samples": "only one sample",
        }
        raise ValueError(
            f"{type(step).__name__} needs the time samples of a window, but would be given "
            f"{given[layout.features]}. Pass features='samples', with a window or intervals "
            "longer than one sample."
        )
    if layout.features == "mean":
        return make_fitter(model, y, 1 + len(shape), params, check)
    flatten = layout.features == "covariance" or inspection.expects_2d(model)
    make = partial(_make_scaled, model, y, layout.features, 2 if flatten else 3, params)
    if layout.features == "covariance":
        return CovarianceFitter(make, layout.n_features, check)
    return SamplesFitter(make, shape, check, flatten, whiten or type(model) is AdaptiveSVC)


def _make_scaled(
    model: BaseEstimator,
    y: ArrayLike,
    features: str,
    n_dims: int,
    params: dict[str, Any],
    n_features: int,
    check: bool,
) -> Fitter:
    """Return a fitter for windows with ``n_features`` features.

    The default model is replaced with an ``SVC`` whose ``gamma`` or ``C`` is scaled to that number.
    A grid from :func:`make_grid_search` is rescaled too.
    """
    prefix, search = inspection.find_search(model)
    if type(model) is AdaptiveSVC:
        svm = make_svc(model)
        if check:
            check_params(svm)
        if features == "covariance":
            model = svm.set_params(kernel="linear", C=svm.C * COVARIANCE_SVM["C"] / n_features)
        else:
            gamma = SAMPLES_SVM["gamma"] / n_features
            model = svm.set_params(gamma=gamma, C=svm.C * SAMPLES_SVM["C"])
    elif isinstance(grid := getattr(search, "param_grid", None), ChannelGrid):
        model = clone(model).set_params(**{f"{prefix}param_grid": grid.for_features(n_features)})
    return make_fitter(model, y, n_dims, params, check)


def make_fitter(
    model: BaseEstimator, y: ArrayLike, n_dims: int, params: dict[str, Any], check: bool = True
) -> Fitter:
    """Return the fastest fitter that gives the same results as ``model``.

    ``n_dims`` is the number of axes of one window's array, including the axis of trials. ``params``
    are passed to the model's ``fit``. ``check=False`` skips checking the model and the labels, to
    save time if they have already been checked.
    """
    routed = get_config()["enable_metadata_routing"] and isinstance(model, Pipeline)
    key = "sample_weight" if routed else inspection.weight_key(model)
    params = {key if name == "sample_weight" else name: value for name, value in params.items()}
    y, design, steps = np.asarray(y), None, inspection.steps_of(model)
    if is_classifier(model):
        y = check_labels(y) if check else y
        design = read_classes(y, params.get(key))
    elif is_regressor(model):
        design = read_values(y := check_values(y), params.get(key))
        _warn_if_out_of_scale(steps[-1][1], float(y.std()))
    if check:
        model = resolve_searches(model, None if design is None else design.classes)

    fitter, groups_key = None, inspection.groups_key(model)
    if design is not None and y.ndim == 1:
        if type(model) is AdaptiveSVC and n_dims == 2 and set(params) <= {key}:
            return AdaptiveFitter(model, y, design, check)
        if _suits_engine(model, len(y)) and set(params) <= (set() if routed else {key}):
            if check:
                check_params(steps[-1][1])
            fitter = CompiledFitter(model, y, design)
        elif _suits_engine_search(model, len(y)) and set(params) <= {groups_key}:
            with suppress(UnsupportedSearch):
                fitter = SearchFitter(model, y, design, params.get(groups_key))
    # If a window has too many axes for the model, let scikit-learn raise its usual error.
    if fitter is None or (n_dims > 2 and is_lone_scaler(fitter.steps)):
        return SklearnFitter(model, y, design, params)
    if check and fitter.steps and is_lone_scaler(fitter.steps[:1]):
        clone(fitter.steps[0][1]).fit(np.eye(2))  # validates the scaler's parameters
    return fitter


def _suits_engine(model: BaseEstimator, n_trials: int) -> bool:
    """Whether the engine can fit the last step of an unfitted ``model``."""
    return suits_solver(_last_step(model), n_trials)


def _suits_engine_search(model: BaseEstimator, n_trials: int) -> bool:
    """Whether ``model`` ends in a parameter search that the engine can run.

    The engine must support the searched model and the options of the search. Only the last step may
    be tuned, so that the candidates can share inner products.
    """
    search = _last_step(model)
    if type(search) not in (GridSearchCV, RandomizedSearchCV):
        return False
    inner = search.estimator
    prefix = f"{inner.steps[-1][0]}__" if isinstance(inner, Pipeline) else ""
    tunable, spaces = {prefix + name for name in _TUNABLE}, inspection.spaces_of(search)
    return (
        _suits_engine(inner, n_trials)
        and all(isinstance(part, dict) and set(part) <= tunable for part in spaces)
        and (search.scoring is None or isinstance(search.scoring, str) or callable(search.scoring))
        and search.refit is True
        and not (search.verbose or search.return_train_score)
        and not inspection.is_own_splitter(search.cv)
    )


def _last_step(model: BaseEstimator) -> Any:
    """Return the last step, or None for a pipeline that is subclassed, cached or verbose."""
    if isinstance(model, Pipeline) and (
        type(model) is not Pipeline or model.memory or model.verbose
    ):
        return None
    return inspection.steps_of(model)[-1][1]


def _warn_if_out_of_scale(regressor: BaseEstimator, deviation: float) -> None:
    """Warn if ``SVR``'s default ``epsilon`` or ``C``, both in units of y, does not suit y."""
    if (
        isinstance(regressor, SVR)
        and deviation
        and (deviation < regressor.epsilon == 0.1 or (deviation > 30 and regressor.C == 1))
    ):
        warn(
            "SVR's default epsilon and C suit a y whose standard deviation is near 1, but the "
            "standard deviation of this y is far from 1. Scale y, or wrap the model in "
            "TransformedTargetRegressor(model, transformer=StandardScaler())."
        )
