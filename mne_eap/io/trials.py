"""Epochs, time-frequency power, source estimates and arrays, read into one form."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import mne
import numpy as np
import pandas as pd
from mne.time_frequency import EpochsTFR
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from .hdf5 import SCALAR_ESTIMATES, stored
from .messages import option

# Arrays of these dtypes are not converted, so that a large input is not copied.
_DTYPES = [np.float64, np.float32, np.int64, np.int32, np.int16]


@stored("Sources")
@dataclass(frozen=True)
class Sources:
    """The vertices of a source estimate, which take the place of channels."""

    kind: type
    subject: str | None
    sfreq: float
    n_spaces: int  # two hemispheres, and any volumes
    points: np.ndarray  # (n_sources, 2): the space and the vertex

    @classmethod
    def of(cls, estimate: Any) -> Sources:
        """Describe a scalar source estimate."""
        counts = [len(each) for each in estimate.vertices]
        points = np.column_stack(
            [np.repeat(np.arange(len(counts)), counts), np.concatenate(estimate.vertices)]
        )
        return cls(type(estimate), estimate.subject, 1 / estimate.tstep, len(counts), points)

    @property
    def names(self) -> list[str]:
        """A name for each source, such as ``"lh 841"``, to use like a channel name."""
        surfaces = [] if self.kind is mne.VolSourceEstimate else ["lh", "rh"]
        spaces = surfaces + [f"volume {k}" for k in range(self.n_spaces - len(surfaces))]
        return [f"{spaces[space]} {vertex}" for space, vertex in self.points.tolist()]

    @property
    def order(self) -> np.ndarray:
        """The indices that sort the sources by space and vertex, as a source estimate requires."""
        return np.lexsort(self.points.T[::-1])

    def take(self, rows: np.ndarray) -> Sources:
        """Return a subset of the sources."""
        return replace(self, points=self.points[rows])

    def make_estimate(self, maps: np.ndarray, tmin: float, stride: int) -> Any:
        """Wrap ``maps`` of shape (n_sources, n_windows), which lie ``stride`` samples apart."""
        spaces, vertices = self.points.T
        by_space = [np.sort(vertices[spaces == space]) for space in range(self.n_spaces)]
        return self.kind(maps[self.order], by_space, tmin, stride / self.sfreq, self.subject)


def _get_sfreq(self: Any) -> float | None:
    if self.info is not None:
        return self.info["sfreq"]
    return None if self.sources is None else self.sources.sfreq


def _get_names(self: Any) -> list[str] | None:
    if self.info is not None:
        return self.info.ch_names
    return None if self.sources is None else self.sources.names


# Properties for any class with ``info`` and ``sources``. Both are None for a plain array.
SFREQ = property(_get_sfreq, doc="The sampling rate.")
NAMES = property(_get_names, doc="The name of each channel or source.")


@dataclass(frozen=True)
class TrialData:
    """Trials with what is known about them. ``data`` may be the caller's: never write to it."""

    data: np.ndarray  # (n_trials, n_channels, ..., n_times)
    info: mne.Info | None = None
    tmin: float = 0.0
    event_names: np.ndarray | None = None  # None unless the input was Epochs
    # A mask of the events that were not rejected when the Epochs were loaded.
    survivors: np.ndarray | None = None
    was_2d: bool = False
    is_fold: bool = False  # the input was a list of one-trial Epochs, as cross-validation makes
    tables: tuple[Any, ...] = (None,)  # the metadata of each Epochs object in the input
    freqs: np.ndarray | None = None  # of the third axis, if the input was an EpochsTFR
    sources: Sources | None = None  # in place of info
    # For each trial: its onset, its index among all the events (including ignored ones), and its
    # code.
    events: np.ndarray | None = None
    # Onsets are only certain to be real in Epochs that were cut from a recording.
    # concatenate_epochs, EpochsArray and the readers of other formats fill in placeholders.
    has_true_onsets: bool = False
    subjects: np.ndarray | None = None  # of each trial, if several were pooled

    sfreq, names = SFREQ, NAMES

    @cached_property
    def metadata(self) -> Any:
        """The metadata of all the trials as one table, or None if any trials have none."""
        return None if any(each is None for each in self.tables) else pd.concat(self.tables)

    def column(self, column: str, name: str) -> Any:
        """Return a column of the metadata. ``name`` is the parameter to cite in an error."""
        columns = [] if self.metadata is None else list(self.metadata)
        if column not in columns:
            raise ValueError(
                f"{option(name, repr(column))} is not a column of the metadata, whose columns are: "
                f"{columns or 'none'}."
            )
        return self.metadata[column].reset_index(drop=True)

    def per_trial(self, values: ArrayLike, name: str) -> np.ndarray:
        """Line up ``values``, given for each trial or for each event, with the trials.

        A string names a column of the metadata.
        """
        if isinstance(values, str):
            return self.column(values, name).to_numpy()
        array = np.asarray(values)
        if array.ndim == 0:
            raise ValueError(f"{name} must hold one value for each trial; got {values!r}.")
        if self.survivors is not None and len(array) == len(self.survivors):
            return array[self.survivors]
        if len(array) != len(self.data):
            raise ValueError(f"{name} has {len(array)} values for {len(self.data)} trials.")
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
        """Return :meth:`labels`, but refuse a fold that looks unstratified for lack of ``y``."""
        labels = self.labels(y)
        if y is None and self.is_fold:
            shares = np.unique(labels, return_counts=True)[1] / len(labels)
            # The class changes less than a quarter as often as it would in shuffled trials.
            if np.mean(labels[1:] != labels[:-1]) < (1 - shares @ shares) / 4:
                raise ValueError(
                    "The trials come in blocks of one class, and a cross-validation cannot "
                    "stratify its folds without y. Pass y, for instance epochs.events[:, 2]."
                )
        return labels


def read_epochs_or_array(
    X: Any,
    *,
    info: mne.Info | None = None,
    tmin: float = 0.0,
    axis: int = -1,
    allow_2d: bool = False,
) -> TrialData:
    """Read ``X``; ``info`` and ``tmin`` describe an array, and must not contradict Epochs."""
    if info is not None and not isinstance(info, mne.Info):
        raise TypeError(f"info must be an mne.Info, such as epochs.info; got {type(info)}.")
    # Cross-validation splits Epochs into a list of one-trial Epochs.
    parts = list(X) if isinstance(X, list | tuple) else [X]
    if parts and all(isinstance(part, mne.BaseEpochs) for part in parts):
        if axis not in (-1, 2):
            raise ValueError(f"Epochs slide over time; for axis={axis} pass epochs.get_data().")
        own = pool_infos([part.info for part in parts])
        if info is not None and (info.ch_names, {*info["bads"]}) != (own.ch_names, {*own["bads"]}):
            raise ValueError("info has other channels or bads than the Epochs. Leave info out.")
        if tmin != 0 and not np.isclose(tmin, parts[0].tmin, atol=0.5 / parts[0].info["sfreq"]):
            raise ValueError(f"tmin={tmin} s, but the Epochs start at {parts[0].tmin:g} s.")
        return _read_epochs(parts, own)
    if any(hasattr(part, "ch_names") or hasattr(part, "vertices") for part in parts):
        raise TypeError(
            f"Expected Epochs or an array, as from get_data(); got {type(parts[0]).__name__}. "
            "decode and searchlight also take an EpochsTFR or a list of source estimates."
        )

    data = check_array(X, dtype=_DTYPES, allow_nd=True, ensure_all_finite=False, input_name="X")
    was_2d = data.ndim == 2
    if was_2d and not allow_2d:
        raise ValueError(
            f"The data need 3 dimensions or more (trials, channels, times); got {data.shape}."
        )
    data = data[..., np.newaxis] if was_2d else data
    if axis in (0, -data.ndim):
        raise ValueError("axis must not be the trial axis (0).")
    data = np.moveaxis(data, axis, -1)
    if data.size == 0:
        raise ValueError(f"The data are empty: their shape is {data.shape}.")
    return TrialData(data, info, float(tmin), was_2d=was_2d)


def pool_infos(infos: list[mne.Info]) -> mne.Info:
    """Return the first ``Info``, in which a channel is bad if it is in any."""
    first = infos[0]
    bads = {name for each in infos for name in each["bads"]}
    if bads == set(first["bads"]):
        return first
    pooled = first.copy()
    pooled["bads"] = [name for name in first.ch_names if name in bads]
    return pooled


def _read_epochs(parts: list[mne.BaseEpochs], info: mne.Info) -> TrialData:
    first = parts[0]
    arrays, names, survivors, all_loaded = [], [], [], []
    for part in parts:
        if part.ch_names != first.ch_names or not np.array_equal(part.times, first.times):
            raise ValueError("The Epochs in the list differ in their channels or times.")
        # Loading drops rejected trials, so load a copy to leave the caller's Epochs unchanged.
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
    return TrialData(
        data,
        info,
        first.tmin,
        np.array(names),
        np.concatenate(survivors),
        is_fold=len(parts) == len(data) > 1,
        tables=tuple(each.metadata for each in all_loaded),
        **_read_events(all_loaded),
    )


def _read_events(parts: list[Any]) -> dict[str, Any]:
    """Return the fields ``events`` and ``has_true_onsets`` for one or more Epochs objects.

    If the objects were not selected from the same list of events, their onsets are offset so that
    each object follows the one before.
    """
    events = [np.array(part.events, np.int64) for part in parts]
    numbers = np.concatenate([part.selection for part in parts])
    are_distinct = len(set(numbers)) == len(numbers)
    is_one = are_distinct and len({len(part.drop_log) for part in parts}) == 1
    if not is_one:
        for before, own in pairwise(events):
            own[:, 0] += before[:, 0].max() + 1
    table = np.concatenate(events)
    table[:, 1] = numbers
    are_true = is_one and all(isinstance(each, mne.Epochs) for each in parts)
    return {"events": table, "has_true_onsets": are_true}


def read_trials(X: Any, info: mne.Info | None = None, tmin: float = 0.0) -> TrialData:
    """Read Epochs, an array, an ``EpochsTFR`` or a source estimate for each trial."""
    X = list(X) if isinstance(X, Generator | map) else X
    listed = isinstance(X, list | tuple) and len(X) > 0
    if hasattr(X, "vertices"):
        raise TypeError(
            "Decoding needs a source estimate for each trial, as apply_inverse_epochs returns, "
            "but this is a single one."
        )
    if not (isinstance(X, EpochsTFR) or (listed and hasattr(X[0], "vertices"))):
        return read_epochs_or_array(X, info=info, tmin=tmin)
    if info is not None or tmin != 0:
        raise ValueError(
            "info and tmin are only for arrays, and these trials have their own. Leave them out."
        )
    return _read_estimates(X) if listed else _read_power(X)


def _read_power(tfr: EpochsTFR) -> TrialData:
    if np.iscomplexobj(tfr.data) or tfr.data.ndim != 4:
        raise ValueError(
            "The EpochsTFR is complex or has an axis of tapers. Compute it with output='power'."
        )
    if len(tfr.data) == 0:
        raise ValueError("The EpochsTFR holds no trials.")
    info, steps = tfr.info, np.diff(tfr.times) * tfr.info["sfreq"]
    stride = max(1, round(steps[0])) if len(steps) else 1
    if not np.allclose(steps, stride, rtol=1e-3, atol=0):
        raise ValueError(
            f"The times of the EpochsTFR are not evenly spaced samples at {info['sfreq']:g} Hz. "
            "Give it an info with their sampling rate."
        )
    if stride > 1:  # an EpochsTFRArray of decimated power, with the info of the Epochs
        dummy = mne.EvokedArray(np.zeros((info["nchan"], stride)), info, verbose="error")
        info = dummy.decimate(stride, verbose="error").info
    name_of = {code: name for name, code in tfr.event_id.items()}
    names = np.array([name_of[code] for code in tfr.events[:, 2]])
    freqs = np.array(tfr.freqs)
    return TrialData(
        tfr.data,
        info,
        tfr.times[0],
        names,
        tables=(tfr.metadata,),
        freqs=freqs,
        **_read_events([tfr]),
    )


def _read_estimates(estimates: Any) -> TrialData:
    first = estimates[0]
    for trial, each in enumerate(estimates):
        if not isinstance(each, SCALAR_ESTIMATES) or np.iscomplexobj(each.data):
            raise TypeError(
                f"Trial {trial} is a {type(each).__name__} that does not have one real number for "
                "each source and time. Use pick_ori='normal', or take the magnitude."
            )
        if not (
            each.data.shape == first.data.shape
            and np.allclose(each.times, first.times, rtol=0, atol=first.tstep / 100)
            and all(map(np.array_equal, each.vertices, first.vertices, strict=False))
        ):
            raise ValueError(f"The source estimates 0 and {trial} differ in vertices or times.")
    data = np.stack([each.data for each in estimates])
    return TrialData(data, tmin=first.tmin, sources=Sources.of(first))
