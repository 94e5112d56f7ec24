"""FieldTrip epochs, with the types, units and positions that MNE's reader leaves as they come."""

import re
import warnings
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd
from pymatreader import read_mat

from ..boundary.positions import read_positions
from ..boundary.verbosity import warn
from .events import name_events, spell

_TESLA = {"fT": 1e-15, "pT": 1e-12, "fT/cm": 1e-13, "T/cm": 1e2, "T/mm": 1e3}
_MOST_VOLTS = 0.01  # no EEG varies by so much, and all EEG varies by more microvolts
_ELECTRODE = re.compile(r"(EEG ?|[A-H])\d+|(Fp|AF|F|FC|FT|C|T|CP|TP|P|PO|O|I)(\d+|z)", re.I)
# Whether x points to the nose in each coordinate system. In MNE's, it points to the right ear.
_NOSE_FIRST = dict.fromkeys(["ctf", "4d", "bti", "eeglab", "als", "yokogawa"], True)
_NOSE_FIRST |= dict.fromkeys(["neuromag", "itab", "ras", "mni", "spm", "acpc", "tal"], False)


def read_fieldtrip(file: Path) -> mne.BaseEpochs:
    """Read the one structure of trials in a ``.mat`` file, named by its first ``trialinfo``."""
    structures = {
        name: each
        for name, each in read_mat(file, ignore_fields=["previous"]).items()
        if isinstance(each, dict) and {"trial", "time", "label"} <= set(each)
    }
    if len(structures) != 1:
        raise ValueError(
            f"it needs one FieldTrip structure of trials, but has {list(structures) or 'none'}"
        )
    ((name, structure),) = structures.items()
    if "trialinfo" not in structure:
        raise ValueError("it has no trialinfo, so the conditions are unknown")
    with warnings.catch_warnings():  # they are about the types and positions, which are set below
        warnings.simplefilter("ignore", RuntimeWarning)
        epochs = mne.read_epochs_fieldtrip(file, None, name)
    _set_types_and_units(epochs, structure)
    _turn_to_mne(epochs.info, structure)

    table = np.reshape(structure["trialinfo"], (len(epochs), -1))
    onsets = np.reshape(structure.get("sampleinfo", epochs.events), (len(epochs), -1))[:, 0]
    if len(np.unique(onsets)) < len(onsets):  # runs that were appended each count from 1
        onsets = np.arange(len(epochs))
    epochs.events, epochs.event_id = name_events(onsets.astype(int), [*map(spell, table[:, 0])])
    epochs.metadata = pd.DataFrame({f"trialinfo{k}": each for k, each in enumerate(table.T, 1)})
    return epochs


def _by_label(structure: dict[str, Any], key: str) -> dict[str, str]:
    """Return what the header and the sensor descriptions say of each channel."""
    parts = [structure.get(name, {}) for name in ("hdr", "elec", "grad")]
    columns = [map(np.atleast_1d, (part["label"], part[key])) for part in parts if key in part]
    return {
        name: text
        for pair in columns
        for name, text in zip(*pair, strict=True)
        if text != "unknown"
    }


def _set_types_and_units(epochs: mne.BaseEpochs, structure: dict[str, Any]) -> None:
    stated, kinds = _by_label(structure, "chantype"), epochs.get_channel_types()
    changes = {}
    for name, kind in zip(epochs.ch_names, kinds, strict=True):
        if "EOG" in name.upper() or stated.get(name) in ("eog", "ecg", "emg"):
            changes[name] = "eog" if "EOG" in name.upper() else stated[name]
        elif kind == "misc" and stated.get(name, _ELECTRODE.fullmatch(name) and "eeg") == "eeg":
            changes[name] = "eeg"
    epochs.set_channel_types(changes, on_unit_change="ignore")

    units, data = _by_label(structure, "chanunit"), epochs.get_data(copy=False)
    for row in mne.pick_types(epochs.info, meg=True):
        data[:, row] *= _TESLA.get(units.get(epochs.ch_names[row], ""), 1.0)
    if (rows := mne.pick_types(epochs.info, eeg=True)).size:
        # An electrode's description often says volts beside data in microvolts, so size decides.
        in_volts = np.nanmedian(np.std(data[:, rows], axis=(0, 2))) < _MOST_VOLTS
        header = _by_label({"hdr": structure.get("hdr", {})}, "chanunit")
        for row in mne.pick_types(epochs.info, eeg=True, eog=True):
            in_millivolts = header.get(epochs.ch_names[row]) == "mV"
            data[:, row] *= 1e-3 if in_millivolts else 1.0 if in_volts else 1e-6


def _turn_to_mne(info: mne.Info, structure: dict[str, Any]) -> None:
    """Turn the sensors so that the nose is at the top of a map, or drop unknown positions."""
    positions, placed = read_positions(info)
    for key in ("elec", "grad"):
        sensors = structure.get(key, {})
        rows = np.flatnonzero(placed & np.isin(info.ch_names, sensors.get("label", [])))
        if not rows.size:
            continue
        system = str(sensors.get("coordsys", re.sub(r"\d+.*", "", str(sensors.get("type")))))
        nose_first = _NOSE_FIRST.get(system.lower())
        if nose_first is None:
            nose_first = _judge_by_names(np.array(info.ch_names)[rows], positions[rows])
        if nose_first is None:
            warn(f"The {key} structure names no known coordsys, so its positions are left out.")
        for row in rows:
            vectors = info["chs"][row]["loc"].reshape(4, 3)
            if nose_first is None:
                vectors[:] = np.nan
            elif nose_first:
                vectors[:, :2] = vectors[:, 1::-1] * [-1, 1]


def _judge_by_names(names: np.ndarray, positions: np.ndarray) -> bool | None:
    """Tell whether x points to the nose, from 10-20 names: even numbers lie on the right."""
    found = [re.fullmatch(r"(?:Fp|AF|F[CT]?|CP?|TP?|PO?|O)(\d+)", name) for name in names]
    sides = np.array([0 if match is None else 1 - 2 * (int(match[1]) % 2) for match in found])
    if np.count_nonzero(sides) < 4:
        return None
    agreement = sides @ np.sign(positions[:, :2]) / np.count_nonzero(sides)
    return False if agreement[0] > 0.9 else True if agreement[1] < -0.9 else None
