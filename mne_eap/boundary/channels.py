"""Which channels to use."""

import unicodedata
from typing import Any

import mne
import numpy as np

from .options import option


def resolve_picks(
    info: mne.Info | None, picks: Any, n_channels: int
) -> tuple[np.ndarray, mne.Info | None]:
    """Return the indices of the picked channels, and their ``Info`` if there is one."""
    if info is None:
        return _index_picks(picks, n_channels), None
    if info["nchan"] != n_channels:
        raise ValueError(
            f"info describes {info['nchan']} channels, but X has {n_channels}. Pick the same "
            "channels in both, for instance with epochs.pick() before get_data()."
        )
    carrier = mne.EvokedArray(np.zeros((n_channels, 1)), info, verbose="error")
    if picks is None:
        picks = _good_data_channels(info)
    picked = carrier.pick(picks, exclude="bads", verbose="error").info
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
    """Refuse channels that have gone bad since the decoder was fitted on them."""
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
    """Spell a channel's name so that FIF can hold it."""
    return unicodedata.normalize("NFKC", name).encode("ascii", "backslashreplace").decode()
