"""One reader for every format, and what to say about a file that it cannot read."""

from functools import partial
from pathlib import Path

import mne

from ..boundary.files import FileName
from ..boundary.options import option
from ..boundary.wording import list_some
from .eeglab import read_eeglab
from .fieldtrip import read_fieldtrip
from .fif import read_fif
from .kit import read_kit

_READERS = {".fif": read_fif, ".fif.gz": read_fif, ".set": read_eeglab, ".mat": read_fieldtrip}
_KIT = (".sqd", ".con", ".raw")


def read_epochs(fname: FileName, *, events: FileName | None = None) -> mne.BaseEpochs:
    """Read epochs from MNE, EEGLAB, FieldTrip or KIT, with their conditions as event names.

    Parameters
    ----------
    fname : path-like
        The file, whose ending tells its format.

        - ``.fif``, ``.fif.gz``: MNE. Of a split file, name the first part.
        - ``.set``: EEGLAB. An epoch is named by its event at 0 ms, with ERPLAB's bins as tags such
          as ``"B1"``. That event's other fields are the ``metadata``.
        - ``.mat``: FieldTrip. An epoch is named by the first column of ``trialinfo``, and the
          ``metadata`` have all of them, as ``trialinfo1``, ``trialinfo2`` and so on.
        - ``.sqd``, ``.con``, ``.raw``: KIT. An epoch is named by its code in ``events``.
    events : path-like | None
        For KIT, a file that ``mne.read_events`` reads, with a row for each epoch. None looks for
        ``NAME-eve.txt``, ``NAME-eve.fif`` or ``NAME.eve`` beside the epochs.

    Returns
    -------
    epochs : mne.Epochs
        In memory, in volts and tesla.
    """
    file = Path(fname).expanduser()
    kit = partial(read_kit, events=None if events is None else Path(events).expanduser())
    readers = _READERS | dict.fromkeys(_KIT, kit)
    reader = next((read for end, read in readers.items() if file.name.lower().endswith(end)), None)
    if not file.exists():
        raise FileNotFoundError(f"{file} does not exist. {_list_files(file.parent)}")
    if not file.is_file() or reader is None:
        raise ValueError(
            f"{file} is not a file that ends in {', '.join(readers)}. "
            f"{_list_files(file if file.is_dir() else file.parent)}"
        )
    if events is not None and reader is not kit:
        raise ValueError(f"{option('events')} is for KIT files. {file} lists its own conditions.")
    try:
        with mne.use_log_level("error"):
            return reader(file)
    except Exception as error:  # a damaged file can trip MNE's readers anywhere
        raise ValueError(
            f"{file} cannot be read as epochs: {str(error).rstrip('.')}. {_list_files(file.parent)}"
        ) from error


def _list_files(folder: Path) -> str:
    if not folder.is_dir():
        return f"There is no folder {folder}."
    names = (each.name for each in folder.iterdir())
    found = sorted(name for name in names if name.lower().endswith((*_READERS, *_KIT)))
    return f"The files in {folder.absolute()} that may hold epochs are: {list_some(found)}"
