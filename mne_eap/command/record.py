"""The record in each output folder of a study: its input, its settings and the files written."""

import hashlib
import json
import shutil
from argparse import Namespace
from pathlib import Path
from typing import Any

import joblib
import mne

from ..io.hdf5 import drafts_for
from ..version import __version__
from .outputs import FILES, Decoded, check_folder, write_outputs

RECORD = "record.json"
_NOT_SETTINGS = ("command", "files", "out", "overwrite", "jobs", "quiet", "events")


def settings_of(options: Namespace) -> dict[str, Any]:
    """Return the options that affect a subject's result, as they are stored in a record."""
    given = {name: each for name, each in vars(options).items() if name not in _NOT_SETTINGS}
    return json.loads(json.dumps(given | {"version": __version__}))


def digest(epochs: mne.BaseEpochs) -> str:
    """Return a hash of the epochs' content.

    Hashing the input file would miss data stored in companion files, such as split FIF files.
    """
    info, table = epochs.info, epochs.metadata
    channels = [(each["ch_name"], int(each["kind"]), each["loc"].tolist()) for each in info["chs"]]
    described = (epochs.event_id, channels, info["bads"], info["sfreq"], epochs.tmin)
    text = repr(described) + ("" if table is None else table.to_csv())
    return joblib.hash((epochs.get_data(copy=False), epochs.events, text), "sha1")


def read_record(folder: Path) -> dict[str, Any] | None:
    """Return a folder's record, or None if it has none that can be read."""
    try:
        record = json.loads((folder / RECORD).read_text("utf-8"))
        return {name: record[name] for name in ("file", "digest", "settings", "written")}
    except FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError:
        return None


def write_folder(
    result: Decoded, source: str, folder: Path, record: dict[str, Any], note: str = ""
) -> None:
    """Write a result's output files and their record. See ``write_outputs`` for the parameters."""
    for draft in folder.glob(".draft-*"):  # left by a run that was killed
        shutil.rmtree(draft, ignore_errors=True)
    # A record that lists no files lets the next run recognise and redo an interrupted folder.
    _write_record(folder, record, [])
    _write_record(folder, record, write_outputs(result, source, folder, note=note))


def _write_record(folder: Path, record: dict[str, Any], written: list[str]) -> None:
    hashes = {name: _hash(folder / name) for name in written}
    with drafts_for(folder) as scratch:
        (scratch / RECORD).write_text(json.dumps(record | {"written": hashes}, indent=1), "utf-8")


def is_complete(folder: Path, record: dict[str, Any]) -> bool:
    """Return whether a folder's run finished and its files have not changed since."""
    files = {folder / name: each for name, each in record["written"].items()}
    return bool(files) and all(
        file.is_file() and _hash(file) == each for file, each in files.items()
    )


def _hash(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def check_study_folder(out: Path, names: list[str], options: Namespace) -> None:
    """Raise an error if the study would replace unrelated files or mix different settings."""
    for name in names:
        has_record = read_record(out / name) is not None
        check_folder(out / name, list(FILES.values()), options.overwrite or has_record)
    settings = settings_of(options)
    for file in [] if options.overwrite else sorted(out.glob(f"*/{RECORD}")):
        if (record := read_record(file.parent)) is None:
            continue
        if other := [
            name for name, each in settings.items() if record["settings"].get(name) != each
        ]:
            changes = ", ".join(
                f"{'--' * (name != 'version')}{name.replace('_', '-')} was "
                f"{record['settings'].get(name)}, and is now {settings[name]}"
                for name in other
            )
            raise ValueError(
                f"{file.parent} was made with other settings: {changes}. Pass another --out, or "
                "--overwrite to decode every subject again."
            )
