"""From one Wakeman-Henson run to epochs, as in doi:10.1016/j.eswa.2024.123993."""

from pathlib import Path

import mne
import numpy as np
import pandas as pd

from .catalogue import Run

VERSION = 1  # names the cached epochs: raise it with any change to what this module makes

_FIRST_TRIGGERS = {"famous": 5, "unfamiliar": 13, "scrambled": 17}
_SHOWINGS = ("first", "immediate", "delayed")  # a condition's three triggers, in order
_STIMULUS_BITS = 255  # the buttons set higher bits, which can overlap a stimulus
_DELAY = 0.0345  # seconds from the trigger to the picture
_NOT_EEG = ("EEG061", "EEG062", "EEG063", "EEG064")  # HEOG, VEOG, ECG and an unused input
_SFREQ = 220


def make_epochs(file: Path, run: Run) -> mne.Epochs:
    """Return the run's trials on 102 magnetometers and 70 EEG channels."""
    raw = mne.io.read_raw_fif(file)
    events, metadata = _find_pictures(raw)
    raw.pick(mne.pick_types(raw.info, meg="mag", eeg=True, exclude=list(_NOT_EEG))).load_data()
    # MaxFilter can write zeros where it has no head position.
    gaps, flat = mne.preprocessing.annotate_amplitude(
        raw, flat=0, bad_percent=100, min_duration=0.05, picks="mag"
    )
    raw.set_annotations(raw.annotations + gaps)
    raw.filter(1, 40, fir_design="firwin", skip_by_annotation=("bad_acq_skip", "bad_flat"))
    # Before the average, which would spread their noise over every channel.
    raw.info["bads"] = sorted({*raw.info["bads"], *run.bads, *flat})
    if raw.info["bads"]:
        raw.interpolate_bads()
    raw.set_eeg_reference("average")
    epochs = mne.Epochs(
        raw,
        events,
        {name: code for code, name in enumerate(_FIRST_TRIGGERS, 1)},
        tmin=-0.5,
        tmax=1.0,
        baseline=(None, 0),
        decim=round(raw.info["sfreq"] / _SFREQ),
        metadata=metadata.assign(run=run.number),
        proj=False,
        preload=True,
    )
    return epochs.set_annotations(None)


def _find_pictures(raw: mne.io.BaseRaw) -> tuple[np.ndarray, pd.DataFrame]:
    """Return events at the pictures' onsets, coded by condition, and which showing each is."""
    events = mne.find_events(
        raw, "STI101", min_duration=0.003, shortest_event=1, mask=_STIMULUS_BITS, uint_cast=True
    )
    meanings = {
        first + offset: (code, showing)
        for code, first in enumerate(_FIRST_TRIGGERS.values(), 1)
        for offset, showing in enumerate(_SHOWINGS)
    }
    events = mne.pick_events(events, list(meanings))
    events[:, 2], showings = zip(*(meanings[trigger] for trigger in events[:, 2]), strict=True)
    events[:, 0] += round(_DELAY * raw.info["sfreq"])
    return events, pd.DataFrame({"showing": showings})
