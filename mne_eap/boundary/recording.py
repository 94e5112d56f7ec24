"""Epochs, lists of Epochs and arrays, read into one form."""

from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from .sources import Sources
from .timing import Timing

# Kept as they are, so that a large input is not copied.
_DTYPES = [np.float64, np.float32, np.int64, np.int32, np.int16]


class Described:
    """What has channels by ``info`` or points by ``sources``; a bare array has neither."""

    info: mne.Info | None
    sources: Sources | None

    @property
    def sfreq(self) -> float | None:
        """The sampling rate."""
        if self.info is not None:
            return self.info["sfreq"]
        return None if self.sources is None else self.sources.sfreq

    @property
    def names(self) -> list[str] | None:
        """The name of each channel or source."""
        if self.info is not None:
            return self.info.ch_names
        return None if self.sources is None else self.sources.names


@dataclass(frozen=True)
class Recording(Described):
    """Trials with what is known about them. ``data`` may be the caller's: never write to it."""

    data: np.ndarray  # (n_trials, n_channels, ..., n_times)
    info: mne.Info | None = None
    tmin: float = 0.0
    event_names: np.ndarray | None = None  # None unless the input was Epochs
    survivors: np.ndarray | None = None  # mask over the events, if loading rejected some
    was_2d: bool = False
    is_fold: bool = False  # it came from a cross-validation of Epochs
    metadata: Any = None  # the table of Epochs that came in one piece
    freqs: np.ndarray | None = None  # of the third axis, if the input was an EpochsTFR
    sources: Sources | None = None  # in place of info
    timing: Timing | None = None  # None for an array

    def per_trial(self, values: ArrayLike, name: str) -> np.ndarray:
        """Line up ``values``, given for each trial or for each event, with the trials."""
        array = np.asarray(values)
        if array.ndim == 0:
            raise ValueError(f"{name} must hold one value for each trial; got {values!r}.")
        if self.survivors is not None and len(array) == len(self.survivors):
            return array[self.survivors]
        if len(array) != len(self.data):
            raise ValueError(f"{name} has {len(array)} values, but X has {len(self.data)} trials.")
        return array

    def labels(self, y: ArrayLike | None) -> np.ndarray:
        """Return ``y``, or else the event names, lined up with the trials."""
        if y is not None:
            return self.per_trial(y, "y")
        if self.event_names is None:
            raise ValueError(
                "Only Epochs have events, so this estimator requires y to be passed, but the "
                "target y is None."
            )
        return self.event_names

    def training_labels(self, y: ArrayLike | None) -> np.ndarray:
        """Return :meth:`labels`, unless they show that a cross-validation ignored them."""
        labels = self.labels(y)
        if y is None and self.is_fold:
            shares = np.unique(labels, return_counts=True)[1] / len(labels)
            # Under a quarter of the changes of class that shuffled trials would have.
            if np.mean(labels[1:] != labels[:-1]) < (1 - shares @ shares) / 4:
                raise ValueError(
                    "The trials come in blocks of one class, and a cross-validation cannot "
                    "stratify its folds without y. Pass it, for instance epochs.events[:, 2]."
                )
        return labels


def read_recording(
    X: Any,
    *,
    info: mne.Info | None = None,
    tmin: float = 0.0,
    axis: int = -1,
    allow_2d: bool = False,
) -> Recording:
    """Read ``X``; ``info`` and ``tmin`` describe an array, and must not contradict Epochs."""
    if info is not None and not isinstance(info, mne.Info):
        raise TypeError(f"info must be an mne.Info, such as epochs.info; got {type(info)}.")
    # Cross-validation splits Epochs into a list of one-trial Epochs.
    parts = list(X) if isinstance(X, list | tuple) else [X]
    if parts and all(isinstance(part, mne.BaseEpochs) for part in parts):
        if axis not in (-1, 2):
            raise ValueError(f"Epochs slide over time; for axis={axis} pass epochs.get_data().")
        own = _pool_infos([part.info for part in parts])
        if info is not None and (info.ch_names, {*info["bads"]}) != (own.ch_names, {*own["bads"]}):
            raise ValueError("info has other channels or bads than the Epochs. Leave info out.")
        if tmin != 0 and not np.isclose(tmin, parts[0].tmin, atol=0.5 / parts[0].info["sfreq"]):
            raise ValueError(f"tmin={tmin} s, but the Epochs start at {parts[0].tmin:g} s.")
        return _read_epochs(parts, own)
    if any(hasattr(part, "ch_names") or hasattr(part, "vertices") for part in parts):
        raise TypeError(
            f"X must be Epochs or an array, as from get_data(); got {type(parts[0]).__name__}. "
            "decode and searchlight also take an EpochsTFR or a list of source estimates."
        )

    data = check_array(X, dtype=_DTYPES, allow_nd=True, ensure_all_finite=False, input_name="X")
    was_2d = data.ndim == 2
    if was_2d and not allow_2d:
        raise ValueError(
            f"X must have at least 3 dimensions (trials, channels, times); got shape {data.shape}."
        )
    data = data[..., np.newaxis] if was_2d else data
    if axis in (0, -data.ndim):
        raise ValueError("axis must not be the trial axis (0).")
    data = np.moveaxis(data, axis, -1)
    if data.size == 0:
        raise ValueError(f"X is empty: its shape is {data.shape}.")
    return Recording(data, info, float(tmin), was_2d=was_2d)


def _pool_infos(infos: list[mne.Info]) -> mne.Info:
    """Return the first ``Info``, in which a channel is bad if it is in any."""
    first = infos[0]
    bads = {name for each in infos for name in each["bads"]}
    if bads == set(first["bads"]):
        return first
    pooled = first.copy()
    pooled["bads"] = [name for name in first.ch_names if name in bads]
    return pooled


def _read_epochs(parts: list[mne.BaseEpochs], info: mne.Info) -> Recording:
    first = parts[0]
    arrays, names, survivors, all_loaded = [], [], [], []
    for part in parts:
        if part.ch_names != first.ch_names or not np.array_equal(part.times, first.times):
            raise ValueError("The Epochs in X differ in their channels or times.")
        # Loading drops rejected trials, which is not ours to do to the caller's object.
        loaded = part if part.preload else part.copy().load_data()
        if len(loaded.events) == 0:
            raise ValueError("The Epochs hold no trials; epochs.drop_log says what dropped them.")
        name_of = {code: name for name, code in loaded.event_id.items()}
        all_loaded.append(loaded)
        arrays.append(loaded.get_data(copy=False))
        names += [name_of[code] for code in loaded.events[:, 2]]
        survivors.append(np.isin(part.selection, loaded.selection))
    data = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
    if np.iscomplexobj(data):
        raise ValueError("The Epochs are complex. Decode their envelope or their real part.")
    return Recording(
        data,
        info,
        first.tmin,
        np.array(names),
        np.concatenate(survivors),
        is_fold=len(parts) == len(data) > 1,
        metadata=loaded.metadata if len(parts) == 1 else None,
        timing=Timing.of(all_loaded),
    )
