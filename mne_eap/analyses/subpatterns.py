"""Subpatterns: groups of trials within one condition that have different patterns."""

from typing import Any

import mne
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_classifier

from ..core.artefacts import find_artefacts
from ..core.design import classification_design
from ..core.jit import jit
from ..core.normalization import divide, moments
from ..core.parts import select_part
from ..core.subgroups import NO_GROUP, find_subgroups, make_filters
from ..estimators.adaptive import or_default
from ..estimators.factory import make_fitter
from ..estimators.inspection import restrict_scalers
from ..estimators.kernel_model import Seed
from ..estimators.parallel import one_blas_thread
from ..estimators.patterns import (
    Patterns,
    Request,
    explain_model,
    require_pattern,
    warn_unless_converged,
)
from ..estimators.sliding import Data
from ..io.features import FeatureLayout
from ..io.labels import select_trials
from ..io.trials import TrialData, read_epochs_or_array
from ..results.subpatterns import Projector, SubpatternResult


@one_blas_thread()  # as in every other fit, so that rounding errors are the same
def find_subpatterns(
    epochs: Data,
    y: ArrayLike | None = None,
    *,
    contrast: tuple[Any, Any],
    interval: float | tuple[float, float] | None = None,
    estimator: BaseEstimator | None = None,
    picks: Any = None,
    info: mne.Info | None = None,
    tmin: float = 0.0,
    rng: Seed = 0,
) -> SubpatternResult:
    """Find groups of trials within one condition that have distinct activation patterns.

    One SVM is fitted to two conditions in one time window. If the trials of the first condition
    fall into groups that differ from the second condition in different directions, each group gets
    its own pattern.

    Parameters
    ----------
    epochs : mne.Epochs | array, shape (n_trials, n_channels[, n_times])
        The trials, which are not modified.
    y : array, shape (n_trials,) | str | None
        The class label of each trial. A string names a column of the metadata. If None, the event
        names of the epochs are the labels.
    contrast : tuple of two conditions
        The condition to split into groups, followed by the condition to compare it with. Each
        selects trials as in :func:`decode`.
    interval : float | (float, float) | None
        The time to analyse, or the start and stop of a window to average, in seconds. It may be
        None only if the trials have a single sample.
    estimator : estimator | None
        Any classifier that :class:`KernelModel` accepts. If None, :class:`AdaptiveSVC` is used.
    picks, info, tmin
        As for :class:`EAPSlidingEstimator`.
    rng : int | numpy.random.Generator | None
        The seed or generator for the test of whether there are groups, and for the clustering.

    Returns
    -------
    result : SubpatternResult
        The groups and their patterns, largest group first. If no distinct groups are found, the
        whole condition is the only group.
    """
    trial_data = read_epochs_or_array(epochs, info=info, tmin=tmin, allow_2d=True)
    layout = _one_window(trial_data, picks, interval)
    model = restrict_scalers(clone(or_default(estimator)), layout.info)
    if not is_classifier(model) or not isinstance(contrast, tuple | list) or len(contrast) != 2:
        raise ValueError(
            "find_subpatterns needs a classifier and a contrast of two conditions: the one to "
            f"split, then the one to compare with. Got {contrast!r} and {type(model).__name__}."
        )
    rows, labels, conditions = select_trials(trial_data, y, contrast, classify=True)
    assert conditions is not None
    trials, inside = layout.extract(trial_data, rows)[:][0], labels == conditions[0]
    if trial_data.survivors is not None:  # index the caller's Epochs as they were before rejection
        rows = np.flatnonzero(trial_data.survivors)[rows]
    everyone = rows[inside]
    kept = ~jit(find_artefacts)(_standardise(trials, trials)[0].astype(np.float32), 1 * inside)
    rows, trials, inside = rows[kept], trials[kept], inside[kept]

    fitter = make_fitter(model, labels[kept], 2, {})
    fitted = fitter.fit_block(trials[np.newaxis], patterns=Request(preimages=True))
    warn_unless_converged(fitted.converged, fitted.patterns)
    found = require_pattern(fitted.patterns)
    points, baseline, scales = _standardise(trials, trials[~inside])
    groups = find_subgroups(points, inside, np.random.default_rng(rng))
    is_second = conditions[0] > conditions[1]
    if groups.max() > 0:
        found = _explain_groups(
            next(fitter.make_estimators(fitted)), trials, fitter.y, ~inside, groups
        )
    # Groups always get their shift. An undivided condition gets an axis of spread only if that axis
    # carries the effect and this condition is the one that varies more.
    signed = bool(groups.max() > 0 or select_part(found.evidence[0, 0]) != 2 * is_second - 1)
    patterns = (found.shifts if signed else found.carrying())[0] * (1 if is_second else -1)

    filters = make_filters(points, inside, patterns * scales)
    projector = Projector(baseline, filters * scales, patterns)
    members = [rows[groups == group] for group in range(len(patterns))]
    unassigned = np.setdiff1d(everyone, rows[groups != NO_GROUP])
    preimages = found.preimages[0, :, int(is_second)]
    return SubpatternResult(layout, conditions, members, unassigned, preimages.T, signed, projector)


def _standardise(trials: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, ...]:
    """Centre ``trials`` on the mean of ``others`` and scale them; also return mean and scales."""
    baseline, deviations = moments(others)[0], np.sqrt(moments(trials)[1])
    scales = divide(np.ones(1), deviations)
    return (trials - baseline) * scales, baseline, scales


def _one_window(trial_data: TrialData, picks: Any, interval: Any) -> FeatureLayout:
    if trial_data.data.ndim != 3:
        raise ValueError(f"Expected trials x channels x times; got {trial_data.data.shape}.")
    intervals = None if interval is None else [interval if np.ndim(interval) else (interval,) * 2]
    layout = FeatureLayout.of(trial_data, picks, None, None, intervals)
    if layout.grid != (1,):
        raise ValueError(
            "interval must be one time or one span in seconds, such as (0.145, 0.19); got "
            f"{interval!r}."
        )
    return layout


def _explain_groups(
    model: BaseEstimator, trials: np.ndarray, y: np.ndarray, others: np.ndarray, groups: np.ndarray
) -> Patterns:
    """Return the pattern and pre-images of each group against the other class, for this SVM."""
    members = groups == np.arange(groups.max() + 1)[:, np.newaxis]
    weights = members / members.sum(axis=1, keepdims=True) + others / others.sum()
    design = classification_design(*np.unique(y, return_inverse=True), weights)
    # Use -1 and +1 in place of the SVM's decision values. Those also follow noise that resembles
    # one group, which would mix that group's topography into the other groups' patterns.
    return explain_model(
        model, trials, design, Request(preimages=True), outputs=2.0 * design.groups - 1
    )
