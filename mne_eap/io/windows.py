"""Time windows, and the conversion of each window's samples into features."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.covariance import covariance_roots
from ..core.jit import jit
from ..core.normalization import divide
from .hdf5 import stored
from .messages import advise, option

FEATURES = ("mean", "samples", "covariance")
BLOCK_WINDOWS = 8  # fewer would waste part of each cache line of samples
BLOCK_VALUES = 2**22


@stored("Windows")
@dataclass(frozen=True)
class Windows:
    """The time windows, as ranges of samples that are decoded separately."""

    spans: np.ndarray  # (n_windows, 2): the first sample and the one after the last
    times: np.ndarray  # (n_windows,): their centres, in seconds
    stride: int = 1  # samples from one sliding window to the next
    intervals: list[tuple[float, float]] | None = None  # in seconds, if they do not slide

    @property
    def widths(self) -> np.ndarray:
        """The number of samples in each window."""
        return np.diff(self.spans).ravel()

    def select(self, interval: int | None) -> slice:
        """Return the windows of one ``Evoked``: all the sliding windows, or one interval."""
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
    """Whether two time axes are equal, up to the rounding caused by saving as FIF."""
    return times.shape == others.shape and np.allclose(times, others, atol=1e-6)


def make_windows(
    n_times: int,
    tmin: float,
    sfreq: float | None,
    window: float | None,
    step: float | None,
    intervals: ArrayLike | None,
    features: str = "mean",
) -> Windows:
    """Make sliding windows or intervals, with times rounded to the nearest sample.

    If ``sfreq`` is None, times are counted in samples.
    """
    if not isinstance(features, str) or features not in FEATURES:
        raise ValueError(f"features must be one of {FEATURES}; got {features!r}.")
    if sfreq is None and any(value is not None for value in (window, step, intervals)):
        raise ValueError(
            "window, step and intervals are in seconds, which needs the sampling rate: fit on "
            "Epochs, or pass info and tmin with the array."
        )
    if sfreq is None and features == "covariance":
        raise ValueError(
            "A covariance needs a window, which is in seconds: pass Epochs, or info with the "
            "array, and then window or intervals."
        )
    sfreq = sfreq or 1.0
    stride, given = 1, None
    if intervals is None:
        width = _count_samples(window, "window", n_times, sfreq)
        if features == "samples" and window is None:
            if step is not None:
                raise ValueError(
                    f"With features='samples', {option('step')} also needs {option('window')}."
                )
            width = n_times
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
    if features == "covariance" and np.diff(spans).min() < 2:
        raise ValueError(
            "A covariance needs a window of several samples, ideally a few cycles of the "
            f"oscillation. Pass {option('window', 0.5)} with a {option('step')}, or pass "
            f"{option('intervals')}."
        )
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
    # Count from time zero, so that a time halfway between samples rounds as in Epochs.crop.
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
    """The picked channels of some trials. Indexing computes the features of those windows."""

    data: np.ndarray  # (n_trials, n_all_features, n_times)
    rows: np.ndarray  # indices into its first axis
    features: np.ndarray  # indices into its second axis, in the shape of one trial's window
    spans: np.ndarray
    kind: str = "mean"  # one of FEATURES

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, windows: slice) -> np.ndarray:
        """Return a new array of shape (n_windows, n_trials, *features.shape), in float64.

        For ``kind="samples"`` there is a last axis of samples, so the windows must have the same
        length. For ``kind="covariance"``, the covariances are between the channels along the last
        axis of ``features``, and are returned as matrix square roots in float32.
        """
        spans, shape = self.spans[windows], self.features.shape
        if self.kind == "covariance":
            block = covariance_roots(
                self.data, self.rows, self.features.reshape(-1, shape[-1]), spans
            )
            return block.reshape(*block.shape[:2], *shape[:-1], *block.shape[3:])
        if self.kind == "samples":
            return np.array([self._crop(*span) for span in spans], np.float64, order="C")
        block = average_windows(self.data, self.rows, self.features.ravel(), spans)
        return block.reshape(*block.shape[:2], *shape)

    def _crop(self, start: int, stop: int) -> np.ndarray:
        rows = self.rows.reshape(-1, *[1] * self.features.ndim)
        return self.data[rows, self.features, start:stop]

    def count_values(self, n_channels: int) -> int:
        """Return the largest number of features that ``n_channels`` channels give in a window."""
        return count_features(self.kind, n_channels, self.spans)

    @property
    def is_ragged(self) -> bool:
        """Whether the windows differ in their number of features."""
        return self.kind == "samples" and bool(np.ptp(np.diff(self.spans)))

    def levels(self) -> np.ndarray:
        """Return each channel's mean in each window or, for covariances, its log power."""
        if self.kind != "covariance":
            return replace(self, kind="mean")[:]
        powers = np.array([self._crop(*span).var(axis=-1, dtype=float) for span in self.spans])
        return np.log1p(100 * divide(powers, powers.mean(axis=1, keepdims=True)))

    def of_trials(self, trials: np.ndarray) -> WindowedData:
        """Select some of the trials, without copying the data."""
        return replace(self, rows=self.rows[trials])

    def of_windows(self, windows: slice | np.ndarray) -> WindowedData:
        """Select some of the windows, without copying the data."""
        return replace(self, spans=self.spans[windows])

    def thinned(self, most: int) -> WindowedData:
        """Select at most ``most`` windows, evenly spaced over the epoch."""
        return self.of_windows(
            np.linspace(0, len(self) - 1, min(len(self), most)).round().astype(int)
        )

    def of_features(self, indices: np.ndarray) -> WindowedData:
        """Select flattened features, in the shape of ``indices``, without copying the data."""
        return replace(self, features=self.features.take(indices))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the data that these windows need, so that little is sent to workers."""
        if self.kind == "mean":
            data = np.moveaxis(self[:], 0, -1)
            spans = np.arange(len(self))[:, np.newaxis] + [0, 1]
        else:
            data = self._crop(self.spans.min(), self.spans.max())
            spans = self.spans - self.spans.min()
        data = np.ascontiguousarray(data.reshape(len(data), -1, data.shape[-1]))
        features = np.arange(self.features.size).reshape(self.features.shape)
        return WindowedData, (data, np.arange(len(data)), features, spans, self.kind)

    def blocks(self, most: int = BLOCK_WINDOWS) -> list[slice]:
        """Split the windows into blocks of at most ``most``, or fewer if memory requires it."""
        n_values = self.rows.size * self.count_values(self.features.size)
        return split_evenly(len(self), min(most, BLOCK_VALUES // n_values))


def count_features(kind: str, n_channels: int, spans: np.ndarray) -> int:
    """Return the largest number of features that ``n_channels`` give in any of ``spans``."""
    if kind == "covariance":
        return n_channels * (n_channels + 1) // 2
    return n_channels * (int(np.diff(spans).max()) if kind == "samples" else 1)


def split_evenly(count: int, size: int, multiple: int = 1) -> list[slice]:
    """Split ``range(count)`` into nearly equal slices of at most ``size`` items.

    If possible, the number of slices is a multiple of ``multiple``.
    """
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
    # Loop over trials first, so that neighbouring windows reuse the same cache lines.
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
