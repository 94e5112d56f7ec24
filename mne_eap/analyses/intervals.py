"""Time intervals from the global field power."""

from collections.abc import Sequence
from typing import Any

import mne
import numpy as np
from scipy.signal import find_peaks

from ..core.normalization import divide
from ..io.features import resolve_picks
from ..io.windows import are_same_times, make_windows
from ..results.result import check_level


def find_intervals(
    evoked: mne.Evoked | Sequence[mne.Evoked],
    tmin: float | None = 0.0,
    tmax: float | None = None,
    *,
    picks: Any = None,
    prominence: float = 0.1,
) -> list[tuple[float, float]]:
    """Find the components of an evoked response, as intervals between minima of its GFP.

    The global field power (GFP) is the standard deviation over EEG channels, and the RMS over
    channels of any other type. The GFP of each channel type and subject is divided by its own peak,
    and then all are averaged.

    Parameters
    ----------
    evoked : mne.Evoked | list of mne.Evoked
        The evoked response, or one for each subject. It should be the average over all the
        conditions, as from ``epochs.average()``. Intervals that are chosen from a difference
        between conditions would bias the decoding of that difference.
    tmin, tmax : float | None
        The time range in which to look for peaks, in seconds. None means the start or the end of
        the epoch. Intervals are cropped to this range.
    picks : str | array-like | slice | None
        The channels to use. If None, the good data channels are used.
    prominence : float
        How far a peak must rise above the minima on either side, as a fraction of the highest GFP.
        Smaller peaks neither get an interval of their own nor split one.

    Returns
    -------
    intervals : list of (float, float)
        The start and stop of each component in seconds, to pass as ``intervals`` to :func:`decode`.
    """
    responses = list(evoked) if isinstance(evoked, Sequence) else [evoked]
    if not responses or not all(isinstance(each, mne.Evoked) for each in responses):
        raise TypeError("evoked must be an Evoked, such as epochs.average(), or a list of them.")
    check_level(prominence, "prominence")
    times, sfreq = responses[0].times, responses[0].info["sfreq"]
    if not all(are_same_times(each.times, times) for each in responses):
        raise ValueError("The responses differ in their times. Crop or resample them to match.")
    tmin = max(0.0, times[0]) if tmin == 0 else tmin
    limits = np.array([tmin, tmax], object)
    span = slice(*make_windows(len(times), times[0], sfreq, None, None, limits).spans[0])
    power = np.mean([_field_power(each, picks, span) for each in responses], axis=0)
    ripple = prominence * power[span].max()
    peaks = find_peaks(power, prominence=ripple)[0]
    bounds, intervals = [0, *peaks, len(power) - 1], []
    for before, peak, after in zip(bounds[:-2], peaks, bounds[2:], strict=True):
        if span.start <= peak < span.stop:
            start = max(
                span.start, peak - _distance_to_minimum(power[before : peak + 1][::-1], ripple)
            )
            stop = min(span.stop - 1, peak + _distance_to_minimum(power[peak : after + 1], ripple))
            intervals.append((float(times[start]), float(times[stop])))
    return intervals


def _field_power(evoked: mne.Evoked, picks: Any, span: slice) -> np.ndarray:
    rows, _ = resolve_picks(evoked.info, picks, len(evoked.data))
    data, kinds = evoked.data[rows], np.array(evoked.get_channel_types())[rows]
    if (broken := rows[~np.isfinite(data).all(axis=1)]).size:
        raise ValueError(f"Channel {evoked.ch_names[broken[0]]} contains NaN or infinity.")
    if np.count_nonzero(eeg := kinds == "eeg") > 1:
        data[eeg] -= data[eeg].mean(axis=0)
    powers = np.array([np.linalg.norm(data[kinds == kind], axis=0) for kind in np.unique(kinds)])
    return divide(powers, powers[:, span].max(axis=1, keepdims=True)).mean(axis=0)


def _distance_to_minimum(slope: np.ndarray, ripple: float) -> int:
    """Count the samples from a peak to the first minimum within ``ripple`` of the lowest value."""
    # A steadily falling tail has no minimum, so it ends where the remaining fall is negligible.
    stops = (np.diff(slope, append=np.inf) >= 0) | (slope < slope.min() + ripple / 10)
    return int(np.argmax(stops & (slope < slope.min() + ripple)))
