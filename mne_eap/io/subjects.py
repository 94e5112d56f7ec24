"""The trials of several subjects as one set, for decoding across them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import mne
import numpy as np

from ..core.normalization import divide
from .features import match_names
from .messages import check_memory
from .trials import TrialData, pool_infos, read_trials


def pool_subjects(subjects: Mapping[Any, Any], info: mne.Info | None, tmin: float) -> TrialData:
    """Copy the subjects' trials into one array, on the channels that all of them have."""
    parts = [read_trials(each, info, tmin) for each in subjects.values()]
    if not parts:
        raise ValueError("The dict of subjects is empty.")
    first, names = parts[0], [str(name) for name in subjects]
    for name, part in zip(names, parts, strict=True):
        if _describe_axes(part) != _describe_axes(first):
            raise ValueError(
                f"The trials of {names[0]!r} have {_describe_axes(first)}, and those of {name!r} "
                f"{_describe_axes(part)}. Crop or resample them to match."
            )
    channels = [part.names or list(map(str, range(part.data.shape[1]))) for part in parts]
    in_all = set(channels[0]).intersection(*channels)
    shared = [name for name in channels[0] if name in in_all]
    if not shared or (first.names is None and len(set(map(len, channels))) > 1):
        raise ValueError(
            "The subjects' channels cannot be matched. Give the channels the same names in every "
            "subject."
        )
    rows = [match_names(shared, own) for own in channels]
    counts = [len(each.data) for each in parts]
    shape = (sum(counts), len(shared), *first.data.shape[2:])
    check_memory(
        np.prod(shape) / 2, f"Pooling {len(parts)} subjects", "Crop or resample the epochs."
    )
    data = np.empty(shape)
    for out, part, own in zip(np.split(data, np.cumsum(counts)[:-1]), parts, rows, strict=True):
        out[:] = part.data[:, own]

    def join(name: str) -> Any:
        values = [getattr(part, name) for part in parts]
        return None if any(each is None for each in values) else np.concatenate(values)

    if (info := first.info) is not None:
        info = pool_infos([part.info for part in parts if part.info is not None])
        info = mne.pick_info(info, rows[0], verbose="error")
    return replace(
        first,
        data=data,
        info=info,
        sources=first.sources and first.sources.take(rows[0]),
        event_names=join("event_names"),
        survivors=join("survivors"),
        tables=tuple(table for part in parts for table in part.tables),
        events=join("events"),
        has_true_onsets=all(part.has_true_onsets for part in parts),
        subjects=np.repeat(names, counts),
    )


def _describe_axes(trials: TrialData) -> str:
    text = f"{trials.data.shape[-1]} samples"
    if trials.sfreq is not None:
        text += f" at {trials.sfreq:.5g} Hz from sample {round(trials.tmin * trials.sfreq)}"
    if trials.freqs is not None:
        text += f", at the frequencies {trials.freqs.round(3).tolist()}"
    return text


def have_one_label(subjects: np.ndarray, y: np.ndarray) -> list[tuple[str, bool]]:
    """Return each subject's name, and whether all of that subject's trials have one label."""
    names = np.unique(subjects).tolist()
    return [(name, len(np.unique(y[subjects == name])) == 1) for name in names]


def scale_subjects(trials: TrialData, rows: np.ndarray, centre: bool, size: Any = None) -> Any:
    """Scale each subject's trials in ``rows`` to a common standard deviation, in place.

    Each channel is scaled separately, and no labels are used. Only the deviations from a subject's
    mean response are scaled; if ``centre`` is true, that mean is removed. ``size`` is the target
    standard deviation, and is returned. It defaults to the mean over the subjects, so that the
    trials keep their units.
    """
    assert trials.subjects is not None
    members = [rows[trials.subjects[rows] == name] for name in np.unique(trials.subjects[rows])]
    deviations = []
    with np.errstate(invalid="ignore"):  # channels and samples that are not decoded may hold NaN
        for own in members:
            values = trials.data[own]
            variances = np.nan_to_num((values - values[0]).var(axis=0), posinf=0)
            deviations.append(np.sqrt(variances.mean(axis=-1, keepdims=True)))
        size = np.mean(deviations, axis=0) if size is None else size
        for own, deviation in zip(members, deviations, strict=True):
            values = trials.data[own]
            mean = values.mean(axis=0)
            trials.data[own] = (values - mean) * divide(size, deviation) + (not centre) * mean
    return size
