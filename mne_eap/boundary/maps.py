"""Maps as MNE objects."""

from dataclasses import replace
from typing import Any, NamedTuple

import mne
import numpy as np
from mne.time_frequency import AverageTFRArray

from .channels import as_ascii
from .labels import find_pair
from .layout import Layout
from .unitless import Measure, UnitlessEvoked, UnitlessTFR


class Subject(NamedTuple):
    """What a map is of: its row among the pairs, its sign, its name and its number of trials."""

    pair: int
    sign: int
    name: str
    nave: int


def find_subject(y: np.ndarray, classes: np.ndarray | None, contrast: Any) -> Subject:
    """Describe a contrast between ``classes``, or the slope on a continuous ``y``."""
    if classes is None:
        if contrast is not None:
            raise ValueError(f"A regression has one pattern and no contrast; got {contrast!r}.")
        return Subject(0, 1, "change per unit of y", len(y))
    pair, sign, labels = find_pair(classes, contrast)
    # The effective number of averages in a difference, as in mne.combine_evoked.
    nave = 1 / sum(1 / np.count_nonzero(y == label) for label in labels)
    return Subject(pair, sign, "{} - {}".format(*labels), max(1, round(nave)))


def make_map(
    maps: np.ndarray,
    layout: Layout,
    interval: int | None,
    comment: str,
    nave: int,
    measure: Measure | None = None,
) -> Any:
    """Wrap ``maps`` (n_channels, [n_freqs, ]n_windows), or one interval, in MNE's object for them.

    They are in the units of the input, unless they show a ``measure``.
    """
    if layout.sfreq is None:
        raise ValueError(
            "An Evoked needs channel names and a sampling rate: fit on Epochs, or pass info and "
            "tmin with the array. The bare values are in the patterns and scores attributes."
        )
    if maps.ndim != 1 + len(layout.grid):
        raise ValueError(
            f"An Evoked holds channels by times, but these maps have shape {maps.shape}. The "
            "bare values are in the patterns attribute."
        )
    windows = layout.windows
    chosen = windows.select(interval)
    maps, times = maps[..., chosen].copy(), windows.times[chosen]
    if layout.sources is not None:
        return layout.sources.make_estimate(maps, times[0], windows.stride)
    if windows.intervals is not None:
        comment += ", {:g} to {:g} s".format(*windows.intervals[chosen][0])

    info, maps = (layout.pattern_info, layout.pad(maps)) if measure is None else (layout.info, maps)
    assert info is not None
    info = info.copy()
    # read_evokeds would apply a projector that the decoder's data never went through.
    info["projs"][:] = [each for each in info["projs"] if each["active"] and measure is None]
    # MNE finds a time by rounding it to a multiple of the step. From exactly halfway between two,
    # it would often draw the window beside the one that was asked for.
    if np.isclose(times[0] * layout.sfreq / windows.stride % 1, 0.5, rtol=0, atol=1e-9):
        times = times + 1e-10
    # EvokedArray rounds tmin to its grid, and decimate() forgets a shift_time() unless a change
    # of rate follows. So the time axis is made on zeros, by way of a higher rate.
    zeros = np.zeros((len(maps), len(times) * windows.stride))
    kind = mne.EvokedArray if measure is None else UnitlessEvoked
    with mne.use_log_level("error"):
        evoked = kind(zeros, info, comment=comment, nave=nave).shift_time(times[0])
        evoked.resample(2 * layout.sfreq, npad=0).resample(layout.sfreq / windows.stride, npad=0)
    if layout.freqs is None:
        result, evoked.data = evoked, maps
    else:
        spectral = AverageTFRArray if measure is None else UnitlessTFR
        result = spectral(evoked.info, maps, times, layout.freqs, nave=nave, comment=comment)
    if measure is not None:
        result.measure = measure
    return result


def make_course(
    scores: np.ndarray, layout: Layout, interval: int | None, nave: int, measure: Measure
) -> Any:
    """Wrap ``scores`` ([n_freqs, ]n_windows), which belong to no sensor, as one channel."""
    # A time-frequency plot needs a type that MNE counts as data, and does not scale it.
    name, kind = as_ascii(measure.name), "misc" if layout.freqs is None else "eeg"
    info = None if layout.sfreq is None else mne.create_info([name], layout.sfreq, kind)
    alone = replace(layout, info=info, sources=None)
    return make_map(scores[np.newaxis], alone, interval, measure.name, nave, measure)
