"""The channels and windows that a decoder uses, and finding them again in new data."""

import math
import unicodedata
from dataclasses import dataclass, replace
from typing import Any

import mne
import numpy as np
from numpy.typing import ArrayLike

from ..core.signs import Sliding
from .bands import Band, filter_bands, read_bands
from .hdf5 import stored
from .messages import advise, check_memory, option, warn
from .trials import NAMES, SFREQ, Sources, TrialData
from .windows import WindowedData, Windows, count_features, make_windows


@stored("Layout")
@dataclass(frozen=True)
class FeatureLayout:
    """The channels, frequencies and windows that a decoder was fitted on."""

    shape: tuple[int, ...]  # of one trial before picking
    picks: np.ndarray
    info: mne.Info | None  # of the picked channels
    tmin: float
    windows: Windows
    request: tuple[Any, Any, Any]  # the window, step and intervals that were asked for
    all_names: list[str]  # of the channels before picking; empty for a bare array
    freqs: np.ndarray | None
    sources: Sources | None  # the picked sources, if the input has sources instead of channels
    # The picked channels plus the reference sensors of CTF compensation.
    with_references: mne.Info | None = None
    features: str = "mean"  # "mean", "samples" or "covariance"
    bands: list[Band] | None = None  # the bands to filter into; ``freqs`` then holds their centres

    sfreq, names = SFREQ, NAMES

    @classmethod
    def of(
        cls,
        trial_data: TrialData,
        picks: Any,
        window: float | None,
        step: float | None,
        intervals: ArrayLike | None,
        features: str = "mean",
        bands: Any = None,
    ) -> FeatureLayout:
        """Make the layout of ``trial_data`` from the user's choice of channels and windows."""
        shape = trial_data.data.shape[1:]
        indices, info = resolve_picks(trial_data.info, picks, shape[0])
        request, freqs = (window, step, intervals), trial_data.freqs
        windows = make_windows(shape[-1], trial_data.tmin, trial_data.sfreq, *request, features)
        if len(shape) > 2 and (features == "covariance" or bands is not None):
            raise ValueError(
                "Covariances and bands need time-domain signals, as channels by times, but these "
                f"trials have shape {shape}. Instead of an EpochsTFR, pass the Epochs that it was "
                "computed from."
            )
        if len(shape) > 2 and features == "samples" and freqs is None:
            raise ValueError(f"features='samples' needs channels by times; got shape {shape}.")
        if bands is not None:
            bands = read_bands(bands, trial_data.sfreq, shape[-1])
            freqs = np.array([(band.low + band.high) / 2 for band in bands])
        layout = cls(
            shape=shape,
            picks=indices,
            info=info,
            tmin=trial_data.tmin,
            windows=windows,
            request=request,
            all_names=list(trial_data.names or []),
            freqs=freqs,
            sources=None if trial_data.sources is None else trial_data.sources.take(indices),
            with_references=keep_references(trial_data.info, indices),
            features=features,
            bands=bands,
        )
        layout._warn_if_averaged_out()
        return layout

    def _warn_if_averaged_out(self) -> None:
        for band in self.bands or []:
            if self.features == "mean" and band.low * self.windows.widths.max() >= self.sfreq:
                warn(
                    f"Averaging over a window removes the oscillations of the band {band.name!r}. "
                    "To decode their power, pass "
                    + advise("features='covariance'.", "--features covariance.")
                )
                return

    def check_size(self, n_trials: int, n_channels: int) -> None:
        """Refuse covariances between more channels than memory can hold."""
        if self.features == "covariance":
            request = f"The covariances of {n_channels} channels in {n_trials} trials"
            fix = f"Choose fewer channels with {option('picks')}, or run a searchlight."
            check_memory((n_trials + 8) * n_channels**2, f"{request}, in one window,", fix)

    def check_one_length(self, other: FeatureLayout) -> None:
        """With ``features="samples"``, refuse training and test windows of different lengths."""
        widths = np.union1d(self.windows.widths, other.windows.widths).tolist()
        if self.features == "samples" and len(widths) > 1:
            raise ValueError(
                "With features='samples', a model can only be tested on windows of its own length, "
                f"but these have {widths} samples."
            )

    @property
    def pattern_shape(self) -> tuple[int, ...]:
        """The shape of one window's pattern. Samples are padded to the longest window."""
        samples = [int(self.windows.widths.max())] * (self.features == "samples")
        return (len(self.picks), *(self.shape[1:-1] if self.freqs is None else ()), *samples)

    @property
    def n_features(self) -> int:
        """The largest number of features that a window of all the picked channels has."""
        return count_features(self.features, self.feature_sets()[0].size, self.windows.spans)

    @property
    def sliding(self) -> Sliding | None:
        """How consecutive windows line up in time; None for intervals, which do not slide."""
        if self.windows.intervals is not None:
            return None
        return Sliding(
            self.pattern_shape[-1] if self.features == "samples" else 1, self.windows.stride
        )

    @property
    def is_power(self) -> bool:
        """Whether the trials came as time-frequency values, which are not in volts and tesla."""
        return self.freqs is not None and self.bands is None

    @property
    def grid(self) -> tuple[int, ...]:
        """The shape of the grid of separately decoded cells: ([n_freqs, ]n_windows)."""
        return (*(() if self.freqs is None else self.freqs.shape), len(self.windows.spans))

    def feature_sets(self, patches: list[np.ndarray] | None = None) -> list[np.ndarray]:
        """List the sets of features that are decoded separately within a window.

        There is a set for each frequency and patch, ordered by frequency first. Each set indexes
        the flattened picked features. If ``patches`` is None, all the channels form one patch.
        """
        shape = (len(self.picks), *(self.shape[1:-1] if self.freqs is None else self.freqs.shape))
        features = np.arange(math.prod(shape)).reshape(shape)
        of_freqs = [features] if self.freqs is None else list(features.T)
        return of_freqs if patches is None else [each[own] for each in of_freqs for own in patches]

    @property
    def row_order(self) -> np.ndarray | slice:
        """The picked channels in the order that their MNE object has them."""
        return slice(None) if self.sources is None else self.sources.order

    @property
    def pattern_info(self) -> mne.Info | None:
        """The channels of a pattern's MNE object.

        A forward model of compensated CTF data needs the reference sensors, so they come last.
        """
        whole, info = self.with_references, self.info
        if whole is None or info is None or "mag" not in info.get_channel_types():
            return info
        references = [
            whole.ch_names[row] for row in mne.pick_types(whole, ref_meg=True, exclude=())
        ]
        names = list(dict.fromkeys(info.ch_names + references))
        return mne.pick_info(whole, match_names(names, whole.ch_names), verbose="error")

    def pad(self, values: np.ndarray) -> np.ndarray:
        """Add rows of zeros for the channels that only ``pattern_info`` has."""
        n_more = 0 if (info := self.pattern_info) is None else info["nchan"] - len(values)
        return np.concatenate([values, np.zeros((n_more, *values.shape[1:]), values.dtype)])

    def take(self, rows: np.ndarray) -> FeatureLayout:
        """Return the layout of a subset of the picked channels."""
        info = None if self.info is None else mne.pick_info(self.info, rows, verbose="error")
        sources = None if self.sources is None else self.sources.take(rows)
        return replace(self, picks=self.picks[rows], info=info, sources=sources)

    def at_times_of(self, trial_data: TrialData) -> FeatureLayout:
        """Apply the same window settings to trials that may start and end at other times."""
        n_times = trial_data.data.shape[-1]
        tmin = self.tmin if self.sfreq is None or trial_data.sfreq is None else trial_data.tmin
        windows = make_windows(n_times, tmin, self.sfreq, *self.request, self.features)
        return replace(self, shape=(*self.shape[:-1], n_times), tmin=tmin, windows=windows)

    def extract(self, trial_data: TrialData, rows: np.ndarray | None = None) -> WindowedData:
        """Return this layout's channels and windows for the trials ``rows``; refuse NaN or inf."""
        data, channels = trial_data.data, self.match_channels(trial_data)
        rows = np.arange(len(data)) if rows is None else rows
        if data.shape[2:] != self.shape[1:]:
            raise ValueError(
                f"X has trials of shape {data.shape[1:]}, but the decoder was fitted on "
                f"{self.shape}: the number of samples must match."
            )
        self._check_times(trial_data)
        self._check_finite(data, rows, channels)
        features = np.arange(np.prod(data.shape[1:-1])).reshape(data.shape[1:-1])[channels]
        flat = data.reshape(len(data), -1, data.shape[-1])
        return WindowedData(flat, rows, features, self.windows.spans, self.features)

    def filter(self, windows: WindowedData) -> WindowedData:
        """Filter the output of :meth:`extract` into the bands, if there are any."""
        return windows if self.bands is None else filter_bands(windows, self.bands, self.sfreq)

    def match_channels(self, trial_data: TrialData) -> np.ndarray:
        """Return the index in ``trial_data`` of each picked channel."""
        if trial_data.info is not None and self.info is not None:
            check_still_good(self.info, trial_data.info)
        if (wanted := self.names) is not None and (offered := trial_data.names) is not None:
            return match_names(wanted, offered)
        count = trial_data.data.shape[1]
        if count == self.shape[0]:
            return self.picks
        if count == len(self.picks) and trial_data.info is None:
            return np.arange(count)
        if trial_data.info is not None and len(self.picks) == self.shape[0]:
            good, _ = resolve_picks(trial_data.info, None, count)
            if len(good) == len(self.picks):
                return good
        raise ValueError(
            f"X has {count} features, but EAPSlidingEstimator is expecting {self.shape[0]} "
            f"features as input: all the channels that fit saw, or the {len(self.picks)} it picked."
        )

    def _check_times(self, trial_data: TrialData) -> None:
        freqs = (self.freqs, trial_data.freqs)
        if freqs[0] is not None and freqs[1] is not None and not np.allclose(freqs[0], freqs[1]):
            raise ValueError(f"The frequencies differ: {freqs[0]} Hz against {freqs[1]} Hz.")
        if (old := self.sfreq) is None or (new := trial_data.sfreq) is None:
            return
        if not np.isclose(old, new) or abs(trial_data.tmin - self.tmin) * old > 0.5:
            raise ValueError(
                f"The Epochs start at {trial_data.tmin:g} s and are sampled at {new:g} Hz, but the "
                f"decoder was fitted on {self.tmin:g} s and {old:g} Hz (for an array, set by tmin "
                "and info). Crop or resample them to match."
            )

    def _check_finite(self, data: np.ndarray, rows: np.ndarray, channels: np.ndarray) -> None:
        # A filter would spread a NaN from any sample into the windows.
        used = np.full(data.shape[-1], self.bands is not None)
        for start, stop in self.windows.spans:
            used[start:stop] = True
        # A sum over trials finds NaN and infinity in one pass, without a mask as large as the
        # input.
        with np.errstate(invalid="ignore", over="ignore"):
            suspects = np.argwhere(~np.isfinite(data.sum(axis=0)[channels]) & used)
        for row, *rest in suspects:
            values = data[(slice(None), channels[row], *rest)]
            for trial in rows[~np.isfinite(values[rows])]:
                where = f"channel {channels[row]}, sample {rest[-1]}"
                if self.sfreq is not None and (names := self.names) is not None:
                    time = self.tmin + rest[-1] / self.sfreq
                    where = f"channel {names[row]}, sample {rest[-1]} ({time:.4g} s)"
                raise ValueError(
                    f"{advise('X', 'The file')} contains "
                    f"{'NaN' if np.isnan(values[trial]) else 'infinity'} in trial {trial}, "
                    f"{where}. Drop the trial, or leave the channel out."
                )


def resolve_picks(
    info: mne.Info | None, picks: Any, n_channels: int
) -> tuple[np.ndarray, mne.Info | None]:
    """Return the indices of the picked channels, and their ``Info`` if there is one."""
    if info is None:
        return _index_picks(picks, n_channels), None
    if info["nchan"] != n_channels:
        raise ValueError(
            f"info describes {info['nchan']} channels, not {n_channels}. Pick the same "
            "channels in both, for instance with epochs.pick() before get_data()."
        )
    dummy = mne.EvokedArray(np.zeros((n_channels, 1)), info, verbose="error")
    if picks is None:
        picks = _good_data_channels(info)
    picked = dummy.pick(picks, exclude="bads", verbose="error").info
    return match_names(picked.ch_names, info.ch_names), picked


def _good_data_channels(info: mne.Info) -> list[int]:
    # MNE counts reference magnetometers as data, but they record the room.
    picks = mne.pick_types(
        info,
        meg=True,
        ref_meg=False,
        eeg=True,
        csd=True,
        seeg=True,
        ecog=True,
        dbs=True,
        fnirs=True,
    )
    if not len(picks):
        types = sorted(set(info.get_channel_types()))
        raise ValueError(
            f"There is no good data channel: the types are {types}, and {len(info['bads'])} "
            f"channels are marked bad. Choose channels with {option('picks')}."
        )
    return picks.tolist()


def _index_picks(picks: Any, n_channels: int) -> np.ndarray:
    try:
        indices = np.atleast_1d(np.arange(n_channels)[slice(None) if picks is None else picks])
    except IndexError:
        indices = np.empty(0, int)
    if indices.size == 0:
        raise ValueError(
            f"Without info, picks must be indices of the {n_channels} channels; got {picks!r}. "
            "Fit on Epochs or pass info to pick by name or type."
        )
    return indices


def match_names(wanted: list[str], offered: list[str]) -> np.ndarray:
    """Return the index in ``offered`` of each channel of ``wanted``."""
    index = {name: row for row, name in enumerate(offered)}
    if missing := [name for name in wanted if name not in index]:
        raise ValueError(
            f"The trials lack channels that the decoder was fitted on: {missing[:20]}."
        )
    return np.array([index[name] for name in wanted])


def check_still_good(wanted: mne.Info, offered: mne.Info) -> None:
    """Refuse new data that mark as bad a channel that was good when the decoder was fitted."""
    if bad := sorted(set(wanted.ch_names) & set(offered["bads"]) - set(wanted["bads"])):
        raise ValueError(
            f"The decoder was fitted on channels that these Epochs mark as bad: {bad}. "
            "Interpolate them, or mark them bad before fitting."
        )


def keep_references(info: mne.Info | None, picks: np.ndarray) -> mne.Info | None:
    """Return the picked channels and the reference sensors, if CTF's compensation is applied."""
    if info is None or not (info["comps"] and info.compensation_grade):
        return None
    references = mne.pick_types(info, ref_meg=True, exclude=())
    return mne.pick_info(info, np.union1d(picks, references), verbose="error")


def as_ascii(name: str) -> str:
    """Convert a channel name to ASCII, which the FIF format requires."""
    return unicodedata.normalize("NFKC", name).encode("ascii", "backslashreplace").decode()
