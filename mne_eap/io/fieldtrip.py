"""Reading FieldTrip epochs.

MNE's reader needs the ``Info`` of the original recording. Without it, that reader treats microvolts
as volts, treats reference sensors as MEG channels, and rotates topomaps in CTF coordinates by 90
degrees.
"""

import re
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd
from mne.io.constants import FIFF
from pymatreader import read_mat

from .labels import name_events, spell
from .messages import warn
from .text import list_some
from .windows import are_same_times

Structure = dict[str, Any]

_TYPES = {"meggrad": "mag", "megmag": "mag", "megplanar": "grad"}
_TYPES |= {"refmag": "ref_meg", "refgrad": "ref_meg"} | {k: k for k in ("eeg", "eog", "ecg", "emg")}
_COILS = {"meggrad": FIFF.FIFFV_COIL_AXIAL_GRAD_5CM, "megmag": FIFF.FIFFV_COIL_POINT_MAGNETOMETER}
_ELECTRODE = re.compile(r"(EEG ?|[A-H])\d+|[ACFIMNOPT]{1,3}(\d\d?h?|z)", re.IGNORECASE)
_UNITS = {"mV": 1e-3, "fT": 1e-15, "pT": 1e-12, "fT/cm": 1e-13, "T/cm": 1e2, "T/mm": 1e3}
# EEG in volts has a standard deviation in this range; smaller values are tesla, and larger ones µV.
_LEAST_VOLTS, _MOST_VOLTS = 1e-9, 0.01
# Whether x points to the nose in each coordinate system. In MNE's, it points to the right ear.
_NOSE_FIRST = dict.fromkeys(["ctf", "4d", "bti", "eeglab", "als", "yokogawa"], True)
_NOSE_FIRST |= dict.fromkeys(["neuromag", "itab", "ras", "mni", "spm", "acpc", "tal"], False)


def read_fieldtrip(file: Path) -> mne.BaseEpochs:
    """Read the one FieldTrip structure in a ``.mat`` file; ``trialinfo[:, 0]`` names the trials."""
    structures = {
        name: each
        for name, each in read_mat(file, ignore_fields=["previous"]).items()
        if isinstance(each, dict) and {"trial", "time", "label"} <= set(each)
    }
    if len(structures) != 1:
        found = list(structures) or "none"
        raise ValueError(f"it needs one FieldTrip structure of trials, but has {found}")
    (structure,) = structures.values()
    if not isinstance(structure.get("trialinfo"), np.ndarray):
        raise ValueError("it has no matrix trialinfo, so the conditions are unknown")
    names = np.atleast_1d(structure["label"]).tolist()
    times = _read_times(structure["time"])
    data = np.array(structure["trial"], np.float64).reshape(-1, len(names), len(times))
    info = _make_info(structure, names, np.ptp(times), data)
    _convert_units(data, info, _by_label(structure, ["hdr"], "chanunit"))
    for key in ("elec", "grad"):
        _place_sensors(info, key, _part(structure, key))

    table = structure["trialinfo"].reshape(len(data), -1)
    onsets = np.reshape(structure.get("sampleinfo", 0 * table), (len(data), -1))[:, 0]
    if len(np.unique(onsets)) < len(onsets):  # in appended runs, the sample numbers restart at 1
        onsets = np.arange(len(data))
    events, event_id = name_events(onsets.astype(int), [*map(spell, table[:, 0])])
    metadata = pd.DataFrame({f"trialinfo{k}": each for k, each in enumerate(table.T, 1)})
    return mne.EpochsArray(data, info, events, 0, event_id, metadata=metadata).shift_time(times[0])


def _read_times(time: Any) -> np.ndarray:
    """Return the one time axis of all the trials."""
    axes = time if isinstance(time, list) else np.atleast_2d(time)
    first = np.ravel(axes[0])
    if not all(are_same_times(np.ravel(each), first) for each in axes):
        raise ValueError(
            "its trials differ in their times. Give them one time axis with ft_redefinetrial"
        )
    return first


def _part(structure: Structure, name: str) -> Structure:
    """Return the ``hdr``, ``elec`` or ``grad`` field, or an empty one if it is missing or []."""
    part = structure.get(name)
    return part if isinstance(part, dict) and "label" in part else {"label": []}


def _by_label(structure: Structure, parts: list[str], key: str) -> dict[str, str]:
    """Map each channel name to its ``key`` in ``parts``; a later part takes precedence."""
    found: dict[str, str] = {}
    for part in (_part(structure, name) for name in parts):
        texts = zip(np.atleast_1d(part["label"]), np.atleast_1d(part.get(key, [])), strict=False)
        found |= {name: text for name, text in texts if text != "unknown"}
    return found


def _make_info(
    structure: Structure, names: list[str], duration: float, data: np.ndarray
) -> mne.Info:
    """Give each channel the type that the structure states, or else that its name suggests."""
    stated = _by_label(structure, ["elec", "hdr", "grad"], "chantype")
    electrodes, kinds = np.atleast_1d(_part(structure, "elec")["label"]).tolist(), []
    for name, values in zip(names, data.swapaxes(0, 1), strict=True):
        if "EOG" in name.upper():
            kinds.append("eog")
        elif name in stated:
            kinds.append(_TYPES.get(stated[name], "misc"))
        elif name in electrodes or _ELECTRODE.fullmatch(name):
            kinds.append("misc" if 0 < _finite_std(values) < _LEAST_VOLTS else "eeg")
        else:
            kinds.append("misc")
    unknown = [
        name
        for name, kind in zip(names, kinds, strict=True)
        if kind == "misc" and name not in stated
    ]
    if unknown:
        warn(f"Channels of no known type are left out unless picked: {list_some(unknown)}.")
    info = mne.create_info(names, round((data.shape[-1] - 1) / duration, 6), kinds)
    for channel in info["chs"]:  # otherwise MNE would assume that every magnetometer is Neuromag's
        channel["coil_type"] = _COILS.get(stated.get(channel["ch_name"], ""), channel["coil_type"])
    return info


def _finite_std(values: np.ndarray) -> float:
    """Return the standard deviation, ignoring the NaNs with which FieldTrip marks artefacts."""
    finite = values[np.isfinite(values)]
    return float(finite.std()) if finite.size else 0.0


def _convert_units(data: np.ndarray, info: mne.Info, units: dict[str, str]) -> None:
    """Scale ``data`` in place to volts and tesla.

    ``units`` must come from the header, because only the header's units describe the data. Where
    they give no known factor, the amplitude of the EEG decides between volts and microvolts.
    """
    sizes = [_finite_std(data[:, row]) for row in mne.pick_types(info, eeg=True)]
    in_microvolts = bool(sizes) and np.median(sizes) > _MOST_VOLTS
    for row, (name, kind) in enumerate(zip(info.ch_names, info.get_channel_types(), strict=True)):
        is_microvolts = in_microvolts and kind in ("eeg", "eog", "ecg", "emg")
        data[:, row] *= _UNITS.get(units.get(name, ""), 1e-6 if is_microvolts else 1.0)


def _place_sensors(info: mne.Info, key: str, sensors: Structure) -> None:
    """Set the positions in metres, with the nose at the top of a map."""
    names = np.atleast_1d(sensors["label"]).tolist()
    positions: Any = next((sensors[k] for k in ("chanpos", "elecpos", "pnt") if k in sensors), [])
    if not names or np.size(positions) != 3 * len(names):
        return
    positions = np.reshape(positions, (-1, 3))
    # A head's radius is near 0.1 m, which gives the unit where none is stated.
    radius = np.nanmedian(np.linalg.norm(positions, axis=1))
    metres = {"m": 1.0, "dm": 0.1, "cm": 0.01, "mm": 0.001}.get(str(sensors.get("unit")))
    positions = positions * (metres or 10 ** -np.round(np.log10(10 * radius)))
    maker = re.sub(r"\d+.*", "", str(sensors.get("type")))
    system = str(sensors.get("coordsys", maker))
    # Neuromag's dewar and head axes point the same way.
    system = maker if (system, maker) == ("dewar", "neuromag") else system
    nose_first = _NOSE_FIRST.get(system.lower(), _infer_nose_first(names, positions))
    if nose_first is None:
        warn(f"The {key} structure names no known coordsys, so its positions are left out.")
        return
    rotation = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]]) if nose_first else np.eye(3)
    axes = np.reshape(sensors.get("chanori", 0 * positions), (-1, 3))
    for name, position, axis in zip(names, positions @ rotation, axes @ rotation, strict=True):
        if name in info.ch_names:
            info["chs"][info.ch_names.index(name)]["loc"][:] = np.r_[position, np.zeros(6), axis]


def _infer_nose_first(names: list[str], positions: np.ndarray) -> bool | None:
    """Tell whether x points to the nose, from 10-20 names: even numbers lie on the right."""
    found = [re.fullmatch(r"(?:Fp|AF|F[CT]?|CP?|TP?|PO?|O)(\d+)", name) for name in names]
    sides = np.array([0 if match is None else 1 - 2 * (int(match[1]) % 2) for match in found])
    if np.count_nonzero(sides) < 4:
        return None
    agreement = sides @ np.sign(np.nan_to_num(positions[:, :2])) / np.count_nonzero(sides)
    return False if agreement[0] > 0.9 else True if agreement[1] < -0.9 else None
