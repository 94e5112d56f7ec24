"""Trials that share samples. They are found in the data, since an array has no events."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..boundary.windowed import WindowedData, split_evenly
from ..core.scaling import divide

_N_CHANNELS, _N_SAMPLES = 4, 10  # that are compared; so many values do not match by chance
_N_HASHED = 32  # channels that identify a trial
_TOLERANCE = 1e-3  # of a typical second difference, which leaves room for storage as float32
_CHUNK = 2**14  # samples of one channel that are held at once


class Overlaps(NamedTuple):
    """Pairs of trials, of which the later holds the last samples of the earlier."""

    pairs: np.ndarray  # (2, n_pairs): the earlier trials, then the later ones
    lags: np.ndarray  # the samples from the end of one to the end of the other

    def nearest(self) -> np.ndarray:
        """Return the pairs of each earlier trial with the later one that it overlaps most."""
        pairs = self.pairs[:, np.argsort(self.lags, kind="stable")]
        return pairs[:, np.unique(pairs[0], return_index=True)[1]]


def fingerprint(windows: WindowedData) -> list[int | None]:
    """Return a hash of each trial; None if its values are so few that they can recur by chance."""
    windows = replace(windows, features=windows.features.flat[_spread(windows, _N_HASHED)])
    values = windows[:].swapaxes(0, 1).reshape(len(windows.rows), -1)
    low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    varied = ((low < values) & (values < high)).any(axis=1)
    return [hash(each.tobytes()) if ok else None for each, ok in zip(values, varied, strict=True)]


def find_originals(windows: WindowedData) -> np.ndarray:
    """Return, for each trial, the index of the first that is the same."""
    firsts: dict[int, int] = {}
    hashes = enumerate(fingerprint(windows.thinned(max(4, 4 * _N_HASHED // windows.features.size))))
    return np.array([k if each is None else firsts.setdefault(each, k) for k, each in hashes])


def find_overlaps(earlier: WindowedData, later: WindowedData) -> Overlaps:
    """Find the last samples of each of the ``earlier`` trials in the ``later`` ones."""
    n_times, none = later.data.shape[-1], Overlaps(np.empty((2, 0), np.intp), np.empty(0, np.intp))
    if min(n_times, earlier.data.shape[-1]) < _N_SAMPLES:
        return none
    channels = _spread(earlier, _N_CHANNELS)
    ends = _second_differences(earlier, earlier.rows, channels, slice(-_N_SAMPLES, None))
    # One mixture of the channels, with weights that whole numbers cannot cancel.
    weights = divide(np.sqrt(2.0 + channels), np.median(np.abs(ends), axis=(0, 2)))
    ends = weights @ ends
    tolerance = _TOLERANCE * np.median(np.abs(ends))
    sought = np.flatnonzero(np.abs(ends[:, -1]) > tolerance)  # a flat end would match any other
    if not sought.size:
        return none
    sought = sought[np.argsort(ends[sought, -1])]
    borders = (ends[sought[1:], -1] + ends[sought[:-1], -1]) / 2

    found = []
    for chunk in split_evenly(len(later.rows), max(1, _CHUNK // n_times)):
        signal = weights @ _second_differences(later, later.rows[chunk], channels, slice(None))
        spans = np.lib.stride_tricks.sliding_window_view(signal, ends.shape[1], axis=1)
        nearest = sought[np.searchsorted(borders, spans[..., -1])]
        trials, starts = np.nonzero(np.abs(spans[..., 0] - ends[nearest, 0]) < tolerance)
        sources = nearest[trials, starts]
        same = np.abs(spans[trials, starts] - ends[sources]).max(axis=1) < tolerance
        found.append(
            np.array([sources, chunk.start + trials, spans.shape[1] - 1 - starts])[:, same]
        )
    table = np.hstack(found)
    return Overlaps(table[:2], table[2])


def _spread(windows: WindowedData, most: int) -> np.ndarray:
    """Return the indices of a few channels from all over the head."""
    count = windows.features.size
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def _second_differences(
    windows: WindowedData, rows: np.ndarray, channels: np.ndarray, samples: slice
) -> np.ndarray:
    """Return what neither baseline correction nor detrending changes in each epoch."""
    values = windows.data[rows[:, np.newaxis], windows.features.flat[channels], samples]
    return np.diff(np.where(np.isfinite(values), values, 0).astype(np.float64), 2)
