"""Frequency bands, and trials that are filtered into them."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import mne
import numpy as np
from scipy import fft

from .hdf5 import stored
from .messages import advise, check_memory, option
from .windows import WindowedData, split_evenly

_CACHE_VALUES = 2**17


@stored("Band")
class Band(NamedTuple):
    """A pass band in Hz, and the length of its filter in seconds."""

    name: str
    low: float
    high: float
    duration: float


def read_bands(bands: Any, sfreq: float | None, n_times: int) -> list[Band]:
    """Check ``bands``, a dict or a list of (low, high), against the epochs."""
    if sfreq is None:
        raise ValueError("bands needs the sampling rate: pass Epochs, or info with the array.")
    try:
        named = isinstance(bands, Mapping)
        pairs = [tuple(each) for each in (bands.values() if named else bands)]
    except TypeError:
        pairs = []
    if not pairs or not all(len(p) == 2 and all(isinstance(x, Real) for x in p) for p in pairs):
        raise ValueError(
            "bands must give the low and the high edge of each band in Hz, as in "
            f"{{'alpha': (8, 13)}}; got {bands!r}."
        )
    names = list(map(str, bands)) if named else [name_band(*each) for each in pairs]
    if len(set(names)) < len(names):
        raise ValueError(f"{option('bands')} has the same band twice: {names}.")
    found = []
    for name, (low, high) in zip(names, pairs, strict=True):
        if not 0 <= low < high < sfreq / 2:
            raise ValueError(
                f"The band {name!r} must run from low to high and lie between 0 and {sfreq / 2:g} "
                f"Hz (half the sampling rate); got {low:g} to {high:g} Hz."
            )
        n_taps = len(_design_filter(low, high, sfreq))
        if n_taps > n_times:
            raise ValueError(
                f"The epochs are too short for the band {name!r}: its filter is "
                f"{n_taps / sfreq:.3g} s long, but the epochs last {n_times / sfreq:.3g} s. Cut "
                "longer epochs, or filter the continuous recording and leave out "
                f"{advise('bands', '--band')}."
            )
        found.append(Band(name, float(low), float(high), n_taps / sfreq))
    return found


def name_band(low: float, high: float) -> str:
    """Name a band by its edges."""
    return f"{low:.4g}-{high:.4g} Hz"


def _design_filter(low: float, high: float, sfreq: float) -> np.ndarray:
    return mne.filter.create_filter(None, sfreq, low or None, high, verbose="error")


def filter_bands(windows: WindowedData, bands: list[Band], sfreq: float) -> WindowedData:
    """Filter the trials as ``Epochs.filter`` would, giving features (n_channels, n_bands).

    This is faster than MNE, which would compute a separate FFT for each channel, trial and band.
    """
    n_channels, n_times = windows.features.size, windows.data.shape[-1]
    shape = (len(windows.rows), n_channels, len(bands), n_times)
    request = f"Filtering into {len(bands)} bands"
    check_memory(
        np.prod(shape) / 4, request, "Decode fewer bands at a time, or resample the epochs."
    )
    filters = [_design_filter(band.low, band.high, sfreq) for band in bands]
    margin = max(map(len, filters)) // 2
    size = fft.next_fast_len(n_times + 2 * margin, real=True)
    responses = [fft.rfft(each, size).astype(np.complex64) for each in filters]
    filtered = np.empty(shape, np.float32)
    for trials in split_evenly(len(filtered), _CACHE_VALUES // (n_channels * size)):
        signals = windows.data[windows.rows[trials, np.newaxis], windows.features]
        padded = np.pad(signals.astype(np.float64), [(0, 0), (0, 0), (margin, margin)], "edge")
        # Filter the offset separately, so that it causes no rounding error and a flat channel stays
        # flat.
        offsets = padded[..., :1]
        spectra = fft.rfft((padded - offsets).astype(np.float32), size)
        for index, taps in enumerate(filters):
            start = margin + len(taps) // 2
            own = fft.irfft(spectra * responses[index], size)[..., start : start + n_times]
            filtered[trials, :, index] = own + (offsets * taps.sum()).astype(np.float32)
    features = np.arange(n_channels * len(bands)).reshape(n_channels, -1)
    data = filtered.reshape(len(filtered), -1, n_times)
    return WindowedData(data, np.arange(len(data)), features, windows.spans, windows.kind)
