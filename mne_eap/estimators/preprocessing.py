"""Through the steps before an SVM, and back."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from ..core.cloud import Moments, shift_and_scale
from .reading import USUAL_SCALERS, PatternError, Steps

_UNIT_GAP = 1e4  # between channel sizes: volts and tesla differ by 1e7, channels of a type by 1e2
_FLAT = 1e-12  # of the largest channel: rounding error, not another unit


def fit_scaler(
    template: Any, trials: np.ndarray, moments: Moments
) -> tuple[Any, np.ndarray, Moments]:
    """Fit a copy of a usual scaler; return it, the scaled trials and their moments."""
    if type(template) is not StandardScaler:
        scaler = clone(template).fit(trials)
        scaled = forward([("", scaler)], trials)
        return scaler, scaled, Moments.of(scaled)

    # StandardScaler.fit alone would take as long as the SVM.
    scaler = StandardScaler(
        copy=template.copy, with_mean=template.with_mean, with_std=template.with_std
    )
    mean, variance = moments
    rounding = len(trials) * np.finfo(np.float64).eps
    is_constant = variance <= rounding * variance + (rounding * mean) ** 2
    scaler.n_samples_seen_, scaler.n_features_in_ = trials.shape
    scaler.mean_ = mean if scaler.with_mean or scaler.with_std else None
    scaler.var_ = variance if scaler.with_std else None
    scaler.scale_ = np.where(is_constant, 1.0, np.sqrt(variance)) if scaler.with_std else None
    offset, factor = _affine(scaler)
    scaled_moments = Moments((mean - offset) * factor, variance * factor**2)
    return scaler, forward([("", scaler)], trials), scaled_moments


def forward(steps: Steps, trials: np.ndarray) -> np.ndarray:
    """Send float64 ``trials`` through fitted steps, without writing to them."""
    for _, step in steps:
        if type(step) is StandardScaler:
            source, trials = trials, np.empty(trials.shape)
            shift_and_scale(source, *_affine(step), trials)
        else:
            trials = np.ascontiguousarray(step.transform(trials.copy()), np.float64)
    return trials


def backward(steps: Steps, points: np.ndarray) -> np.ndarray:
    """Send ``points`` back through fitted steps, without writing to them."""
    for _, step in reversed(steps):
        if type(step) is StandardScaler:
            offset, factor = _affine(step)
            points = points / factor + offset
        else:
            points = np.array(step.inverse_transform(points.copy()), np.float64)
    return points


def check_invertible(steps: Steps, trials: np.ndarray) -> None:
    """Refuse a step whose ``inverse_transform`` is missing or does not undo it."""
    probes = trials[:: max(1, len(trials) // 8)]
    for name, step in steps:
        blame = f"There is no pattern, because the step {name!r} ({type(step).__name__}) "
        # With no inverse_func, FunctionTransformer passes the identity off as its inverse.
        one_way = isinstance(step, FunctionTransformer) and step.func and not step.inverse_func
        if one_way or not hasattr(step, "inverse_transform"):
            raise PatternError(blame + "cannot be inverted. Decoding works without one.")
        alone = [(name, step)]
        before, probes = probes, forward(alone, probes)
        if type(step) in USUAL_SCALERS:
            continue
        try:
            again = forward(alone, backward(alone, probes).reshape(before.shape))
        except (ValueError, AttributeError) as error:
            raise PatternError(blame + f"cannot be inverted: {error}") from error
        if not np.linalg.norm(again - probes) <= 1e-3 * np.linalg.norm(probes) + 1e-9:
            raise PatternError(blame + "is not undone by its inverse_transform.")


def check_units(steps: Steps, trials: np.ndarray, moments: Moments) -> None:
    """Refuse steps that leave channels in a much smaller unit unseen by the SVM."""
    if steps and type(steps[0][1]) is StandardScaler and steps[0][1].with_std:
        return
    sizes = np.sqrt(moments.variance)
    live = np.sort(sizes[sizes > _FLAT * sizes.max()])
    gaps = live[1:] / live[:-1]
    if not (gaps > _UNIT_GAP).any():
        return
    n_small = gaps.argmax() + 1
    if n_small == 1 and len(live) > 2:
        return  # one dead channel, such as a reference
    muted = np.where(sizes <= live[n_small - 1], moments.mean, trials.reshape(len(trials), -1))
    seen = forward(steps, trials)
    influence = np.linalg.norm(forward(steps, muted.reshape(trials.shape)) - seen)
    # No influence at all is a choice: a step selected other channels.
    if 0 < influence < np.linalg.norm(seen - seen.mean(axis=0)) / _UNIT_GAP:
        raise ValueError(
            f"{n_small} of the {len(sizes)} channels are at least {gaps.max():.0e} times smaller "
            "than the others, as tesla are beside volts, and the estimator does not scale them, "
            "so it would not see them. Scale first, as in make_pipeline(StandardScaler(), SVC()), "
            "or pick one channel type."
        )


def _affine(scaler: StandardScaler) -> tuple[np.ndarray, np.ndarray]:
    n_features = scaler.n_features_in_
    offset = scaler.mean_ if scaler.with_mean else np.zeros(n_features)
    return offset, 1 / scaler.scale_ if scaler.with_std else np.ones(n_features)
