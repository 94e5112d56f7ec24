"""The choice of a fitter for a model."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.svm import SVR

from ..io.labels import check_labels, check_values, read_classes, read_values
from ..io.messages import warn
from . import inspection
from .adaptive import AdaptiveFitter, AdaptiveSVC
from .compiled import CompiledFitter
from .fitter import Fitter, SklearnFitter
from .preprocessing import is_lone_scaler
from .scoring import resolve_searches
from .search import SearchFitter, UnsupportedSearch
from .svm import check_params


def make_fitter(
    model: BaseEstimator, y: ArrayLike, n_dims: int, params: dict[str, Any], check: bool = True
) -> Fitter:
    """Return the fastest fitter that gives the results of ``model``.

    ``n_dims`` counts the axes of a window, that of the trials too, and ``params`` are for the
    model's ``fit``. ``check=False`` saves time where the model and the labels were checked before.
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
        if inspection.suits_engine(model) and set(params) <= (set() if routed else {key}):
            if check:
                check_params(steps[-1][1], design.classes)
            fitter = CompiledFitter(model, y, design)
        elif inspection.suits_engine_search(model) and set(params) <= {groups_key}:
            with suppress(UnsupportedSearch):
                fitter = SearchFitter(model, y, design, params.get(groups_key))
    # scikit-learn has the words for a window with too many axes.
    if fitter is None or (n_dims > 2 and is_lone_scaler(fitter.steps)):
        return SklearnFitter(model, y, design, params)
    if check and fitter.steps and is_lone_scaler(fitter.steps[:1]):
        clone(fitter.steps[0][1]).fit(np.eye(2))  # checks its parameters
    return fitter


def _warn_if_out_of_scale(machine: BaseEstimator, deviation: float) -> None:
    """Say when ``SVR``'s defaults, which are in the units of y, would leave it nothing to fit."""
    if (
        isinstance(machine, SVR)
        and deviation
        and (deviation < machine.epsilon == 0.1 or (deviation > 30 and machine.C == 1))
    ):
        warn(
            "SVR's default epsilon and C suit a y whose standard deviation is near 1, and this "
            "one's is far from that. Scale y, or wrap the model in "
            "TransformedTargetRegressor(model, transformer=StandardScaler())."
        )
