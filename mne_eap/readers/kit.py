"""KIT epochs, whose events are in a file of their own."""

from pathlib import Path

import mne
import numpy as np

from ..boundary.options import option

_DIRECTORY_ENTRY = 128  # the byte that says where the acquisition's settings are
_SETTINGS = np.dtype([("kind", "<i4"), ("sfreq", "<f8"), ("n_times", "<i4"), ("n_before", "<i4")])
_EPOCHS = 3  # the kind of acquisition


def read_kit(file: Path, events: Path | None) -> mne.BaseEpochs:
    """Read epochs, with time zero at the trigger. MNE's reader puts it at the first sample."""
    offset = np.fromfile(file, "<u4", 1, offset=_DIRECTORY_ENTRY)[0]
    settings = np.fromfile(file, _SETTINGS, 1, offset=offset)[0]
    if settings["kind"] != _EPOCHS:
        raise ValueError("it holds no KIT epochs")
    beside = (file.with_name(file.stem + end) for end in ("-eve.txt", "-eve.fif", ".eve"))
    if (events := events or next(filter(Path.exists, beside), None)) is None:
        raise ValueError(
            f"a KIT file does not list its conditions. Name an events file with "
            f"{option('events')}, or put one beside it as {file.stem}-eve.txt"
        )
    epochs = mne.read_epochs_kit(file, events).drop_bad()
    return epochs.shift_time(-settings["n_before"] / settings["sfreq"])
