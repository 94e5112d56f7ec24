"""EEGLAB epochs, named by the event that each is locked to."""

from pathlib import Path
from typing import Any

import mne
import numpy as np
from pymatreader import read_mat


def read_eeglab(file: Path, verbose: str) -> mne.BaseEpochs:
    """Read a ``.set`` file. MNE names an epoch after all its events, the next trial's too."""
    epochs = mne.read_epochs_eeglab(file, verbose=verbose)
    content = read_mat(file, variable_names=["EEG", "epoch"])
    table = content.get("EEG", content)["epoch"]
    rows = zip(table["eventtype"], table["eventlatency"], strict=True)
    names = [_name(*row, 1e3 / epochs.info["sfreq"]) for row in rows]
    epochs.event_id = {name: code for code, name in enumerate(sorted(set(names)), 1)}
    epochs.events[:, 2] = [epochs.event_id[name] for name in names]
    return epochs


def _name(types: Any, latencies: Any, sample: float) -> str:
    """Join the events within a ``sample`` of the one nearest to 0 ms, as tags."""
    types, lags = np.atleast_1d(np.array(types, object)), np.abs(np.ravel(latencies))
    locked = types[lags < lags.min() + sample] if len(lags) else ["no event"]
    return "/".join(each if isinstance(each, str) else f"{each:.15g}" for each in locked)
