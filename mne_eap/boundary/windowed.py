"""Trials that are averaged over windows only when they are needed."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ..core.averaging import average_windows

_BLOCK_WINDOWS = 8  # fewer would waste part of each cache line of samples
_BLOCK_VALUES = 2**22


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

    def of_trials(self, trials: np.ndarray) -> "WindowedData":
        """Narrow to some of the trials, with no copy."""
        return replace(self, rows=self.rows[trials])

    def of_windows(self, windows: slice | np.ndarray) -> "WindowedData":
        """Narrow to some of the windows, with no copy."""
        return replace(self, spans=self.spans[windows])

    def thinned(self, most: int) -> "WindowedData":
        """Narrow to at most ``most`` windows, spread over the epoch."""
        return self.of_windows(
            np.linspace(0, len(self) - 1, min(len(self), most)).round().astype(int)
        )

    def of_channels(self, channels: np.ndarray) -> "WindowedData":
        """Narrow to some of the channels, with no copy."""
        return replace(self, features=self.features[channels])

    def __reduce__(self) -> tuple[Any, ...]:
        """Send another process only these averages, not the recording behind them."""
        data = np.moveaxis(self[:].reshape(len(self), len(self.rows), -1), 0, -1)
        features = np.arange(self.features.size).reshape(self.features.shape)
        spans = np.arange(len(self))[:, np.newaxis] + [0, 1]
        return WindowedData, (np.ascontiguousarray(data), np.arange(len(data)), features, spans)

    def blocks(self, n_workers: int = 1, most: int = _BLOCK_WINDOWS) -> list[slice]:
        """Split the windows into runs of bounded size, enough of them to share out evenly."""
        size = min(most, _BLOCK_VALUES // (self.rows.size * self.features.size))
        return split_evenly(len(self), max(1, size), n_workers)


def split_evenly(count: int, size: int, n_workers: int = 1) -> list[slice]:
    """Split ``range(count)`` into runs of at most ``size``, as many for each worker."""
    n_runs = min(count, n_workers * math.ceil(math.ceil(count / size) / n_workers))
    edges = np.arange(n_runs + 1) * count // n_runs
    return [slice(start, stop) for start, stop in pairwise(edges.tolist())]
