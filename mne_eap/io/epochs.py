"""Files of epochs: one reader for every format, and errors that say why a file cannot be read."""

import re
from functools import partial
from pathlib import Path

import mne
import numpy as np

from .eeglab import read_eeglab
from .fieldtrip import read_fieldtrip
from .hdf5 import FileName
from .messages import option
from .text import list_some

_KIT = (".sqd", ".con", ".raw")

_LATER_PART = re.compile(r"(?P<stem>.*)-[1-9]\d*(?P<end>\.fif(\.gz)?)")
_LATER_BIDS_PART = re.compile(r"(?<=_split-)(?!0*1_)\d+(?=_)")

_DIRECTORY_ENTRY = 128  # the position in a KIT file of the offset of the acquisition settings
_SETTINGS = np.dtype([("kind", "<i4"), ("sfreq", "<f8"), ("n_times", "<i4"), ("n_before", "<i4")])
_EPOCHS = 3  # the value of "kind" in a file of epochs


def read_epochs(fname: FileName, *, events: FileName | None = None) -> mne.BaseEpochs:
    """Read epochs from MNE, EEGLAB, FieldTrip or KIT, with their conditions as event names.

    Parameters
    ----------
    fname : path-like
        The file to read. Its extension determines the format.

        - ``.fif``, ``.fif.gz``: MNE. If the file is split, give the first part.
        - ``.set``: EEGLAB. Each epoch is named after its event at 0 ms, and ERPLAB's bins become
          tags such as ``"B1"``. The other fields of that event become the ``metadata``.
        - ``.mat``: FieldTrip. Each epoch is named after the first column of ``trialinfo``. The
          ``metadata`` hold all the columns, as ``trialinfo1``, ``trialinfo2`` and so on.
        - ``.sqd``, ``.con``, ``.raw``: KIT. Each epoch is named after its code in ``events``.
    events : path-like | None
        For KIT only: a file that ``mne.read_events`` can read, with one row for each epoch. If
        None, ``NAME-eve.txt``, ``NAME-eve.fif`` or ``NAME.eve`` is looked for in the same folder,
        where ``NAME`` is ``fname`` without its extension.

    Returns
    -------
    epochs : mne.Epochs
        The epochs, loaded into memory, in volts and tesla.
    """
    file = Path(fname).expanduser()
    kit = partial(read_kit, events=None if events is None else Path(events).expanduser())
    readers = _READERS | dict.fromkeys(_KIT, kit)
    reader = next((read for end, read in readers.items() if file.name.lower().endswith(end)), None)
    if not file.exists():
        raise FileNotFoundError(f"{file} does not exist. {_list_files(file.parent)}")
    if not file.is_file() or reader is None:
        raise ValueError(
            f"{file} is not a file that ends in {', '.join(readers)}. For another format, or a "
            "continuous recording, make Epochs in MNE and save them as FIF. "
            f"{_list_files(file if file.is_dir() else file.parent)}"
        )
    if events is not None and reader is not kit:
        raise ValueError(f"{option('events')} is for KIT files. {file} lists its own conditions.")
    try:
        with mne.use_log_level("error"):
            return reader(file)
    except Exception as error:  # MNE's readers can raise any exception on a damaged file
        raise ValueError(
            f"{file} cannot be read as epochs: {str(error).rstrip('.')}. {_list_files(file.parent)}"
        ) from error


def _list_files(folder: Path) -> str:
    if not folder.is_dir():
        return f"There is no folder {folder}."
    names = (each.name for each in folder.iterdir())
    found = sorted(name for name in names if name.lower().endswith((*_READERS, *_KIT)))
    return f"The files in {folder.absolute()} that may hold epochs are: {list_some(found)}"


def read_fif(file: Path) -> mne.BaseEpochs:
    """Read a FIF file of epochs. If it is split, ``file`` must be the first part."""
    try:
        epochs = mne.read_epochs(file)
    except FileNotFoundError as error:
        raise ValueError(f"it is split, and its part {error.filename} is missing") from error
    except Exception as error:
        # mne.what reports damaged epochs as "evoked", although the file holds no evoked response.
        kind = mne.what(file)
        if kind in ("unknown", "epochs") or (kind == "evoked" and not mne.read_evokeds(file)):
            raise
        raise ValueError(f"it holds {kind} data") from error
    # A later part has no link to earlier parts, but its drop log lists their trials as ignored.
    n_earlier = epochs.drop_log[: epochs.selection.min()].count(("IGNORED",))
    if n_earlier >= len(epochs) and (first := _name_first_part(file)) is not None:
        raise ValueError(f"it is a later part of a split file. Name the first part, {first}")
    return epochs


def _name_first_part(file: Path) -> str | None:
    """Return the name of the first part, if ``file`` is named like a later part of a split file."""
    if _LATER_BIDS_PART.search(file.name):
        return _LATER_BIDS_PART.sub("01", file.name)
    if match := _LATER_PART.fullmatch(file.name):
        first = file.with_name(match["stem"] + match["end"])
        if match["stem"].endswith(("-epo", "_epo")) or first.exists():
            return first.name
    return None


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


_READERS = {".fif": read_fif, ".fif.gz": read_fif, ".set": read_eeglab, ".mat": read_fieldtrip}
