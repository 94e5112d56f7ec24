"""The preprocessing steps before an SVM: fitting, applying and inverting them."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from mne.decoding import Scaler, Vectorizer
from scipy.sparse import issparse
from scipy.special import ndtri
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils import check_array

from ..core.normalization import moments
from .inspection import PatternError, Steps

_SCALERS = (StandardScaler, RobustScaler, MinMaxScaler, MaxAbsScaler)
# A ratio of channel amplitudes above this suggests different units. Data in volts and in tesla
# differ by about 1e7, and channels of one type by about 1e2.
_UNIT_GAP = 1e4
# A channel below this fraction of the largest holds only rounding error, not data in another unit.
_FLAT = 1e-12


def is_lone_scaler(steps: Steps) -> bool:
    """Whether ``steps`` is empty, or is a single scaler that :func:`fit_scaler` supports."""
    return len(steps) < 2 and all(
        type(step) in _SCALERS and not getattr(step, "clip", False) for _, step in steps
    )


def are_unsupervised(steps: Steps) -> bool:
    """Whether all the steps are known to ignore the labels when they are fitted."""
    return all(type(step) in (*_SCALERS, PCA, Scaler, Vectorizer) for _, step in steps)


def fit_scaler(
    scaler: Any, block: np.ndarray, mean: np.ndarray, variance: np.ndarray
) -> tuple[dict[str, np.ndarray | None], Any, Any]:
    """Fit a scaler to all the windows of ``block`` at once.

    The scaler's own ``fit`` would take longer than fitting the SVM. Return the fitted attributes,
    each of shape (n_windows, n_features), and the ``offset`` and ``factor`` of the transform
    ``(values - offset) * factor``.
    """

    def or_one(scale: np.ndarray) -> np.ndarray:
        return np.where(scale < 10 * np.finfo(float).eps, 1.0, scale)

    if type(scaler) is StandardScaler:
        is_constant = variance <= (block.shape[1] * np.finfo(float).eps * mean) ** 2
        scale = np.where(is_constant, 1.0, np.sqrt(variance)) if scaler.with_std else None
        centre = mean if scaler.with_mean else None
        attributes = {
            "mean_": mean if scaler.with_mean or scaler.with_std else None,
            "var_": variance if scaler.with_std else None,
            "scale_": scale,
        }
    elif type(scaler) is RobustScaler:
        quantiles = np.array([*scaler.quantile_range, 50]) / 100
        low, high, median = np.quantile(np.sort(block.mT, axis=2), quantiles, axis=2)
        scale = or_one(high - low) / (np.ptp(ndtri(quantiles[:2])) if scaler.unit_variance else 1)
        centre = median if scaler.with_centering else None
        scale = scale if scaler.with_scaling else None
        attributes = {"center_": centre, "scale_": scale}
    elif type(scaler) is MinMaxScaler:
        low, high = block.min(axis=1), block.max(axis=1)
        factor = np.ptp(scaler.feature_range) / or_one(high - low)
        centre, scale = low - scaler.feature_range[0] / factor, 1 / factor
        attributes = {"data_min_": low, "data_max_": high, "data_range_": high - low}
        attributes |= {"scale_": factor, "min_": -centre * factor}
    else:
        largest = np.abs(block).max(axis=1)
        centre, scale = None, or_one(largest)
        attributes = {"max_abs_": largest, "scale_": scale}
    return attributes, 0.0 if centre is None else centre, 1.0 if scale is None else 1 / scale


def make_scaler(
    template: Any, attributes: dict[str, np.ndarray | None], window: int, shape: tuple[int, ...]
) -> Any:
    """Build one window's fitted scikit-learn scaler. ``shape`` is (n_trials, n_features)."""
    scaler = copy.copy(template)
    scaler.n_samples_seen_, scaler.n_features_in_ = shape
    for name, values in attributes.items():
        setattr(scaler, name, None if values is None else values[window])
    return scaler


def fit_steps(templates: Steps, trials: np.ndarray, y: np.ndarray) -> tuple[Steps, np.ndarray]:
    """Fit copies of the steps as a pipeline would; return them and the transformed trials."""
    steps: Steps = []
    values = trials.copy()  # a step with copy=False would overwrite the trials
    for name, template in templates:
        if not steps and trials.ndim == 2 and is_lone_scaler([(name, template)]):
            attributes = fit_scaler(template, trials[np.newaxis], *moments(trials[np.newaxis]))[0]
            step = make_scaler(template, attributes, 0, trials.shape)
            values = step.transform(values)
        elif hasattr(step := clone(template), "fit_transform"):
            values = step.fit_transform(values, y)
        else:
            values = step.fit(values, y).transform(values)
        steps.append((name, step))
    return steps, check_features(as_array(values))


def check_features(features: np.ndarray) -> np.ndarray:
    """Raise ``SVC``'s usual error unless ``features`` is a finite, non-empty 2D array."""
    if features.ndim != 2 or not features.size or not np.isfinite(features).all():
        check_array(features, input_name="X", estimator="the SVM")
    return features


def forward(steps: Steps, trials: np.ndarray) -> np.ndarray:
    """Transform a copy of ``trials`` with the fitted steps."""
    values = trials.copy()
    for _, step in steps:
        values = step.transform(values)
    return as_array(values)


def backward(steps: Steps, points: np.ndarray) -> np.ndarray:
    """Inverse-transform a copy of ``points`` with the fitted steps, last step first."""
    for _, step in reversed(steps):
        points = np.array(step.inverse_transform(points.copy()), np.float64)
    return points


def as_array(values: Any) -> np.ndarray:
    """Return the output of a step, which may be sparse or a data frame, as a float64 array."""
    return np.require(values.toarray() if issparse(values) else values, float, ["C", "W", "E"])


def check_invertible(steps: Steps, trials: np.ndarray) -> None:
    """Raise ``PatternError`` if a step's ``inverse_transform`` is missing or does not undo it."""
    examples = trials[:: max(1, len(trials) // 8)]
    for count, (name, step) in enumerate(steps, 1):
        message = f"There is no pattern, because the step {name!r} ({type(step).__name__}) "
        # Without an inverse_func, FunctionTransformer's inverse_transform just returns its input.
        lacks_inverse = (
            isinstance(step, FunctionTransformer) and step.func and not step.inverse_func
        )
        if lacks_inverse or not hasattr(step, "inverse_transform"):
            raise PatternError(
                message + "cannot be inverted. Scores and predictions still work; for a "
                "pattern, use steps that have an inverse_transform."
            )
        if type(step) in (*_SCALERS, PCA):
            continue
        transformed = forward(steps[:count], examples)
        try:
            round_trip = forward(
                steps[:count], backward(steps[:count], transformed).reshape(examples.shape)
            )
        except (ValueError, AttributeError) as error:
            raise PatternError(message + f"cannot be inverted: {error}") from error
        if (
            not np.linalg.norm(round_trip - transformed)
            <= 1e-3 * np.linalg.norm(transformed) + 1e-9
        ):
            raise PatternError(message + "is not undone by its inverse_transform.")


def standardises_first(steps: Steps) -> bool:
    """Whether the first step scales every channel to unit variance, so that units cannot matter."""
    return bool(steps) and type(steps[0][1]) is StandardScaler and steps[0][1].with_std


def check_units(
    transform: Callable[[np.ndarray], np.ndarray], trials: np.ndarray, deviations: np.ndarray
) -> None:
    """Raise an error if ``transform`` leaves channels in a much smaller unit without effect."""
    sizes = np.sort(deviations[deviations > _FLAT * deviations.max()])
    gaps = sizes[1:] / sizes[:-1]
    if not (gaps > _UNIT_GAP).any():
        return
    n_small = gaps.argmax() + 1
    if n_small == 1 and len(sizes) > 2:
        return  # a single nearly flat channel, such as a reference, is not a different unit
    small_held_constant = np.where(deviations <= sizes[n_small - 1], trials[0], trials)
    transformed = transform(trials)
    influence = np.linalg.norm(transform(small_held_constant) - transformed)
    # An influence of exactly zero is deliberate: a step has selected other channels.
    if 0 < influence < np.linalg.norm(transformed - transformed.mean(axis=0)) / _UNIT_GAP:
        raise ValueError(
            f"{n_small} of the {deviations.size} channels are at least {gaps.max():.0e} times "
            "smaller than the others, as when MEG (tesla) is mixed with EEG (volts). The estimator "
            "does not scale them, so it would in effect ignore them. Scale first, as in "
            "make_pipeline(StandardScaler(), SVC()), or pick one channel type."
        )
