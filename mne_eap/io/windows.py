"""Time windows, and the place where a window of samples becomes a trial's features."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.jit import jit
from .hdf5 import stored
from .messages import advise, option

BLOCK_WINDOWS = 8  # fewer would waste part of each cache line of samples
BLOCK_VALUES = 2**22


@stored("Windows")
@dataclass(frozen=True)
class Windows:
    """Spans of samples to average."""

    spans: np.ndarray  # (n_windows, 2): the first sample and the one after the last
    times: np.ndarray  # (n_windows,): their centres, in seconds
    stride: int = 1  # samples from one sliding window to the next
    intervals: list[tuple[float, float]] | None = None  # in seconds, if they do not slide

    def select(self, interval: int | None) -> slice:
        """Return the windows that make one ``Evoked``: all that slide, or one interval."""
        if self.intervals is None:
            if interval is not None:
                raise ValueError(f"interval={interval!r} was given, but no intervals were fitted.")
            return slice(None)
        count = len(self.intervals)
        index = 0 if interval is None and count == 1 else interval
        if not (isinstance(index, Integral) and -count <= int(index) < count):
            choices = ", ".join(
                f"{k} for {a:g} to {b:g} s" for k, (a, b) in enumerate(self.intervals)
            )
            raise ValueError(f"interval must be {choices}; got {interval!r}.")
        return slice(index % count, index % count + 1)


def are_same_times(times: np.ndarray, others: np.ndarray) -> bool:
    """Whether two time axes differ by no more than storage in FIF would make them."""
    return times.shape == others.shape and np.allclose(times, others, atol=1e-6)


def make_windows(
    n_times: int,
    tmin: float,
    sfreq: float | None,
    window: float | None,
    step: float | None,
    intervals: ArrayLike | None,
) -> Windows:
    """Round times to the nearest sample. With no ``sfreq``, times count samples."""
    if sfreq is None and any(value is not None for value in (window, step, intervals)):
        raise ValueError(
            "window, step and intervals are in seconds, which needs the sampling rate: fit on "
            "Epochs, or pass info and tmin with the array."
        )
    sfreq = sfreq or 1.0
    stride, given = 1, None
    if intervals is None:
        width = _count_samples(window, "window", n_times, sfreq)
        stride = _count_samples(step, "step", n_times, sfreq)
        spans = np.arange(0, n_times - width + 1, stride)[:, np.newaxis] + [0, width]
    elif window is not None or step is not None:
        raise ValueError(
            f"Give either {option('intervals')}, or {option('window')} and {option('step')}, "
            "not both."
        )
    else:
        given = _read_intervals(intervals, tmin, tmin + (n_times - 1) / sfreq)
        spans = np.array([_span(start, stop, n_times, tmin, sfreq) for start, stop in given])
    return Windows(spans, tmin + (spans.sum(axis=1) - 1) / 2 / sfreq, stride, given)


def _count_samples(duration: float | None, name: str, n_times: int, sfreq: float) -> int:
    if duration is None:
        return 1
    if not (isinstance(duration, Real) and 0.5 < duration * sfreq < n_times + 0.5):
        raise ValueError(
            f"{option(name)} is in seconds and must lie between one sample ({1 / sfreq:.4g} s) and "
            f"the whole epoch ({n_times / sfreq:.4g} s); got {duration!r}."
        )
    return round(duration * sfreq)


def _read_intervals(intervals: ArrayLike, tmin: float, tmax: float) -> list[tuple[float, float]]:
    try:
        bounds = [
            (tmin if start is None else float(start), tmax if stop is None else float(stop))
            for start, stop in np.array(intervals, dtype=object, ndmin=2)
        ]
        if bounds and np.isfinite(bounds).all():
            return bounds
    except TypeError, ValueError:
        pass
    raise ValueError(
        f"{option('intervals')} must be pairs of start and stop in seconds, such as "
        f"{advise('[(0.08, 0.135)]', '0.08 0.135')}; got {intervals!r}."
    )


def _span(start: float, stop: float, n_times: int, tmin: float, sfreq: float) -> tuple[int, int]:
    # Counted from time zero, so that halves round as they do in Epochs.crop.
    origin = round(tmin * sfreq)
    lag = round(tmin * sfreq - origin, 3)
    first, last = (round(time * sfreq - lag) - origin for time in (start, stop))
    if not (start <= stop and first >= 0 and last < n_times):
        raise ValueError(
            f"{option('intervals')} must be in seconds, start before stop, and lie within the "
            f"epoch, {tmin:.4g} to {tmin + (n_times - 1) / sfreq:.4g} s; got ({start:g}, {stop:g})."
        )
    return first, last + 1


@dataclass(frozen=True)
class WindowedData:
    """A recording's picked channels, averaged over windows on demand."""

    data: np.ndarray  # (n_trials, n_all_features, n_times)
    rows: np.ndarray  # indices into its first axis
    features: np.ndarray  # indices into its second axis, in the shape of one trial's window
    spans: np.ndarray

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, windows: slice) -> np.ndarray:
        """Return a new float64 array of shape (n_windows, n_trials, n_channels, ...)."""
        block = average_windows(self.data, self.rows, self.features.ravel(), self.spans[windows])
        return block.reshape(*block.shape[:2], *self.features.shape)

    def of_trials(self, trials: np.ndarray) -> WindowedData:
        """Narrow to some of the trials, with no copy."""
        return replace(self, rows=self.rows[trials])

    def of_windows(self, windows: slice | np.ndarray) -> WindowedData:
        """Narrow to some of the windows, with no copy."""
        return replace(self, spans=self.spans[windows])

    def thinned(self, most: int) -> WindowedData:
        """Narrow to at most ``most`` windows, spread over the epoch."""
        return self.of_windows(
            np.linspace(0, len(self) - 1, min(len(self), most)).round().astype(int)
        )

    def of_features(self, indices: np.ndarray) -> WindowedData:
        """Narrow to some of the flattened features, in the shape of ``indices``, with no copy."""
        return replace(self, features=self.features.take(indices))

    def __reduce__(self) -> tuple[Any, ...]:
        """Send another process only these averages, not the recording behind them."""
        data = np.moveaxis(self[:].reshape(len(self), len(self.rows), -1), 0, -1)
        features = np.arange(self.features.size).reshape(self.features.shape)
        spans = np.arange(len(self))[:, np.newaxis] + [0, 1]
        return WindowedData, (np.ascontiguousarray(data), np.arange(len(data)), features, spans)

    def blocks(self, most: int = BLOCK_WINDOWS) -> list[slice]:
        """Split the windows into runs of at most ``most``, and of bounded memory."""
        return split_evenly(
            len(self), min(most, BLOCK_VALUES // (self.rows.size * self.features.size))
        )


def split_evenly(count: int, size: int, multiple: int = 1) -> list[slice]:
    """Split ``range(count)`` into runs of at most ``size``, a ``multiple`` of them if possible."""
    n_runs = min(count, multiple * math.ceil(math.ceil(count / max(1, size)) / multiple))
    edges = np.arange(n_runs + 1) * count // n_runs
    return [slice(start, stop) for start, stop in pairwise(edges.tolist())]


def average_windows(
    data: np.ndarray, rows: np.ndarray, features: np.ndarray, spans: np.ndarray
) -> np.ndarray:
    """Average ``data`` (n_all_trials, n_all_features, n_times) over each span [start, stop).

    The result is a new float64 array of shape (n_spans, len(rows), len(features)).
    """
    windows = np.empty((len(spans), len(rows), len(features)))
    _average(data, *(index.astype(np.uint64) for index in (rows, features, spans)), windows)
    return windows


@jit
def _average(
    data: np.ndarray, rows: np.ndarray, features: np.ndarray, spans: np.ndarray, out: np.ndarray
) -> None:
    # Trial by trial: neighbouring windows then share the cache lines that the first one loads.
    for trial, row in enumerate(rows):
        for window in range(len(spans)):
            start, stop = spans[window, 0], spans[window, 1]
            for k in range(len(features)):
                out[window, trial, k] = data[row, features[k], start]
            for sample in range(start + np.uint64(1), stop):
                for k in range(len(features)):
                    out[window, trial, k] += data[row, features[k], sample]
            if stop - start > 1:
                for k in range(len(features)):
                    out[window, trial, k] /= stop - start
