"""Epochs files, and what to say about a file that is none."""

from pathlib import Path

import mne
import numpy as np

from .eeglab import read_eeglab

_READERS = {".fif": mne.read_epochs, ".fif.gz": mne.read_epochs, ".set": read_eeglab}
_MOST_LISTED = 20


def read_epochs_file(file: Path) -> mne.BaseEpochs:
    """Read FIF or EEGLAB epochs."""
    reader = next((read for end, read in _READERS.items() if file.name.lower().endswith(end)), None)
    if not file.is_file() or reader is None:
        fault = "is not a .fif or .set file" if file.exists() else "does not exist"
        raise ValueError(f"{file} {fault}. {_list_files(file if file.is_dir() else file.parent)}")
    try:
        return reader(file, verbose="error")
    except Exception as error:  # a damaged file can trip MNE's readers anywhere
        kind = mne.what(file) if reader is mne.read_epochs else "unknown"
        cause = error if kind in ("unknown", "epochs") else f"it holds {kind} data"
        raise ValueError(
            f"{file} cannot be read as epochs: {str(cause).rstrip('.')}. {_list_files(file.parent)}"
        ) from error


def _list_files(folder: Path) -> str:
    if not folder.is_dir():
        return f"There is no folder {folder}."
    names = sorted(
        each.name for each in folder.iterdir() if each.name.lower().endswith((*_READERS,))
    )
    return f"The FIF and EEGLAB files in {folder.absolute()} are: {_list(names)}"


def _list(names: list[str]) -> str:
    return (", ".join(names[:_MOST_LISTED]) or "none") + ", ..." * (len(names) > _MOST_LISTED)


def read_column(epochs: mne.BaseEpochs, name: str) -> np.ndarray:
    """Return a column of the metadata."""
    columns = [] if epochs.metadata is None else list(epochs.metadata)
    if name not in columns:
        raise ValueError(f"The metadata have no column {name!r}; they have {columns or 'none'}.")
    return epochs.metadata[name].to_numpy()


def check_picks(epochs: mne.BaseEpochs, picks: list[str]) -> None:
    """Refuse picks unless all are types, or all are names, that the epochs have."""
    kinds = epochs.get_channel_types(unique=True)
    kinds = sorted({*kinds, "meg"} if {"mag", "grad"} & set(kinds) else kinds)
    if not (set(picks) <= set(kinds) or set(picks) <= set(epochs.ch_names)):
        raise ValueError(
            f"--picks takes either types ({_list(kinds)}) or names ({_list(epochs.ch_names)}); "
            f"got {' '.join(picks)}."
        )
