"""FIF epochs, which MNE splits over several files if they are large."""

import re
from pathlib import Path

import mne

_LATER_PART = re.compile(r"(?P<stem>.*)-[1-9]\d*(?P<end>\.fif(\.gz)?)")
_LATER_BIDS_PART = re.compile(r"(?<=_split-)(?!0*1_)\d+(?=_)")


def read_fif(file: Path) -> mne.BaseEpochs:
    """Read all the parts, given the first."""
    try:
        epochs = mne.read_epochs(file)
    except FileNotFoundError as error:
        raise ValueError(f"it is split, and its part {error.filename} is missing") from error
    except Exception as error:
        # mne.what takes damaged epochs for a file of no evoked responses.
        kind = mne.what(file)
        if kind in ("unknown", "epochs") or (kind == "evoked" and not mne.read_evokeds(file)):
            raise
        raise ValueError(f"it holds {kind} data") from error
    # A later part does not refer to the one before it, but it logs those trials as ignored.
    n_earlier = epochs.drop_log[: epochs.selection.min()].count(("IGNORED",))
    if n_earlier >= len(epochs) and (first := _name_first_part(file)) is not None:
        raise ValueError(f"it is a later part of a split file. Name the first part, {first}")
    return epochs


def _name_first_part(file: Path) -> str | None:
    """Return the first part's name, if that of ``file`` is what MNE gives a later one."""
    if _LATER_BIDS_PART.search(file.name):
        return _LATER_BIDS_PART.sub("01", file.name)
    if match := _LATER_PART.fullmatch(file.name):
        first = file.with_name(match["stem"] + match["end"])
        if match["stem"].endswith(("-epo", "_epo")) or first.exists():
            return first.name
    return None
