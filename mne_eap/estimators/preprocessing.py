"""Through the steps before an SVM, and back."""

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.preprocessing import FunctionTransformer, RobustScaler, StandardScaler

from ..core.normalization import Trials, shift_and_scale
from .inspection import USUAL_SCALERS, PatternError, Steps

_UNIT_GAP = 1e4  # between channel sizes: volts and tesla differ by 1e7, channels of a type by 1e2
_FLAT = 1e-12  # of the largest channel: rounding error, not another unit


def check_scalers(templates: Steps) -> None:
    """Have scikit-learn check the parameters, which :func:`fit_scalers` does not."""
    for _, template in templates:
        clone(template).fit(np.eye(2))


def fit_scalers(templates: Steps, raw: Trials) -> tuple[Steps, Trials]:
    """Fit copies of usual scalers, one after another; return them and the scaled trials."""
    steps: Steps = []
    trials = raw
    for name, template in templates:
        if type(template) is StandardScaler:
            steps.append((name, _fit_standard_scaler(template, trials)))
            trials = trials.scaled(*_affine(steps[-1][1]))
        else:
            fit = _fit_robust_scaler if type(template) is RobustScaler else type(template).fit
            steps.append((name, fit(clone(template), forward(steps, raw.values))))
            trials = Trials.of(forward(steps, raw.values))
    return steps, trials


def _fit_standard_scaler(template: StandardScaler, trials: Trials) -> StandardScaler:
    """Fit from known moments: ``StandardScaler.fit`` would take as long as the SVM."""
    scaler = StandardScaler(
        copy=template.copy, with_mean=template.with_mean, with_std=template.with_std
    )
    rounding = len(trials.values) * 2.0**-52
    is_constant = trials.variance <= (rounding * trials.mean) ** 2
    scaler.n_samples_seen_, scaler.n_features_in_ = trials.values.shape
    scaler.mean_ = trials.mean if scaler.with_mean or scaler.with_std else None
    scaler.var_ = trials.variance if scaler.with_std else None
    scaler.scale_ = (
        np.where(is_constant, 1.0, np.sqrt(trials.variance)) if scaler.with_std else None
    )
    return scaler


def _fit_robust_scaler(scaler: RobustScaler, values: np.ndarray) -> RobustScaler:
    """Fit all features at once: ``RobustScaler.fit`` loops over them, and would outlast the SVM."""
    if scaler.unit_variance:
        return scaler.fit(values)
    by_feature = np.sort(values.T, axis=1)
    low, high, median = np.percentile(by_feature, [*scaler.quantile_range, 50], axis=1)
    is_constant = high - low < 10 * np.finfo(np.float64).eps
    scaler.n_features_in_ = values.shape[1]
    scaler.center_ = median if scaler.with_centering else None
    scaler.scale_ = np.where(is_constant, 1.0, high - low) if scaler.with_scaling else None
    return scaler


def forward(steps: Steps, trials: np.ndarray) -> np.ndarray:
    """Send float64 ``trials`` through fitted steps, without writing to them."""
    for _, step in steps:
        if type(step) is StandardScaler:
            trials = shift_and_scale(trials, *_affine(step))
        else:
            result = step.transform(trials.copy())
            trials = np.ascontiguousarray(result.toarray() if issparse(result) else result, float)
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


def check_units(steps: Steps, trials: np.ndarray, deviations: np.ndarray) -> None:
    """Refuse steps that leave channels in a much smaller unit unseen by the SVM."""
    if steps and type(steps[0][1]) is StandardScaler and steps[0][1].with_std:
        return
    live = np.sort(deviations[deviations > _FLAT * deviations.max()])
    gaps = live[1:] / live[:-1]
    if not (gaps > _UNIT_GAP).any():
        return
    n_small = gaps.argmax() + 1
    if n_small == 1 and len(live) > 2:
        return  # one dead channel, such as a reference
    muted = np.where(deviations <= live[n_small - 1], trials[0], trials)
    seen = forward(steps, trials)
    influence = np.linalg.norm(forward(steps, muted) - seen)
    # No influence at all is a choice: a step selected other channels.
    if 0 < influence < np.linalg.norm(seen - seen.mean(axis=0)) / _UNIT_GAP:
        raise ValueError(
            f"{n_small} of the {deviations.size} channels are at least {gaps.max():.0e} times "
            "smaller than the others, as tesla are beside volts, and the estimator does not scale "
            "them, so it would not see them. Scale first, as in "
            "make_pipeline(StandardScaler(), SVC()), or pick one channel type."
        )


def _affine(scaler: StandardScaler) -> tuple[np.ndarray, np.ndarray]:
    n_features = scaler.n_features_in_
    offset = scaler.mean_ if scaler.with_mean else np.zeros(n_features)
    return offset, 1 / scaler.scale_ if scaler.with_std else np.ones(n_features)
