"""Results as HDF5 files. Nothing is pickled, and a write either finishes or changes nothing.

The tag of each ``stored`` class and the names of its parameters are part of the file format. A new
parameter needs a default, which older files then get.
"""

import io
import json
import os
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from inspect import signature
from pathlib import Path
from typing import Any

import h5io
import h5py
import mne
import numpy as np

FileName = str | os.PathLike[str]

FORMAT = 6
_TITLE = "mne_eap"
# HDF5 ignores a "user block" at the start of a file. Ours holds a checksum of the rest.
_USER_BLOCK, _SIGNATURE = 512, b"mne_eap CRC-32 "

_SCALARS = (str, bool, int, float, type(None))
_STORED: dict[str, type] = {}
SCALAR_ESTIMATES = (mne.SourceEstimate, mne.VolSourceEstimate, mne.MixedSourceEstimate)
_ESTIMATES = {each.__name__: each for each in SCALAR_ESTIMATES}


@contextmanager
def drafts_for(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder whose files move into ``folder``, if all of them get written."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as scratch:
        yield Path(scratch)
        for draft in Path(scratch).iterdir():
            draft.replace(folder / draft.name)


def check_writable(folder: Path) -> None:
    """Refuse, before any long work, a folder that cannot be made or written to."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(f"{folder} cannot be a folder, because {nearest} is a file.")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise OSError(f"Nothing can be written to {nearest}: {error.strerror}.") from error


class SaveMixin:
    """Adds ``save`` to a result, which :func:`read_result` can then open."""

    def save(self, fname: FileName, *, overwrite: bool = False) -> None:
        """Write the whole result as HDF5, for :func:`read_result`.

        Parameters
        ----------
        fname : path-like
            The file to write. By convention its name ends in ``.h5``.
        overwrite : bool
            Whether to replace an existing file. If writing fails, the existing file is unchanged.
        """
        file = Path(fname).expanduser().resolve()
        if file.is_dir():
            raise IsADirectoryError(f"{file} is a folder. Name a file, such as result.h5.")
        if file.exists() and not overwrite:
            raise FileExistsError(f"{file} exists. Pass overwrite=True to replace it.")
        if not file.parent.is_dir():
            raise FileNotFoundError(f"There is no folder {file.parent}.")
        packed = _pack(serialize(self))
        content = {"format": FORMAT, "result": packed, "checksum": checksum(packed)}
        # On a full disk HDF5 cannot close its file and crashes at exit, so write to memory first.
        with h5py.File(buffer := io.BytesIO(), "w", userblock_size=_USER_BLOCK) as image:
            h5io.write_hdf5(image, content, title=_TITLE, compression=1)
        buffer.seek(0)
        buffer.write(_header(buffer.getvalue()))
        with drafts_for(file.parent) as scratch:
            (scratch / file.name).write_bytes(buffer.getbuffer())


def read_result(fname: FileName) -> Any:
    """Open a result that was saved by this release of mne-eap or an earlier one.

    Parameters
    ----------
    fname : path-like
        The file that ``save`` wrote.

    Returns
    -------
    result : DecodingResult | SearchlightResult | GroupResult | other result
        The result, of the same class as the one that was saved.
    """
    file = Path(fname).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"There is no file {file}.")
    try:
        _check_header(file.read_bytes())  # first, because a damaged file can make HDF5 hang
        content = h5io.read_hdf5(file, title=_TITLE)
        if (version := content["format"]) <= FORMAT:
            if checksum(content["result"]) != content["checksum"]:
                raise ValueError("its checksum does not match")
            return deserialize(_unpack(content["result"]) if version >= 6 else content["result"])
    except PermissionError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise ValueError(
            f"{file} is not a result of mne-eap, or it is cut short or damaged: {error}"
        ) from error
    raise ValueError(
        f"{file} has format {version}, and this mne-eap reads up to {FORMAT}. Upgrade mne-eap."
    )


def _header(data: bytes) -> bytes:
    return _SIGNATURE + b"%08x" % zlib.crc32(memoryview(data)[_USER_BLOCK:])


def _check_header(data: bytes) -> None:
    """Refuse a file that does not match its header. Formats 1 to 5 have no header."""
    if data.startswith(_SIGNATURE) and not data.startswith(_header(data)):
        raise ValueError("its checksum does not match")


def _pack(serialized: Any) -> dict[str, Any]:
    """Store all but the arrays as one JSON text, since each HDF5 object takes a millisecond."""
    arrays: list[np.ndarray] = []

    def refer_to(array: np.ndarray) -> dict[str, int]:
        arrays.append(array)
        return {"array index": len(arrays) - 1}

    text = json.dumps(serialized, default=refer_to)
    return {"json": np.frombuffer(text.encode(), np.uint8), "arrays": arrays}


def _unpack(packed: dict[str, Any]) -> Any:
    """Undo :func:`_pack`."""

    def look_up(entry: dict[str, Any]) -> Any:
        return packed["arrays"][entry["array index"]] if "array index" in entry else entry

    return json.loads(packed["json"].tobytes(), object_hook=look_up)


def stored[Class: type](tag: str) -> Callable[[Class], Class]:
    """Register a class for saving, under the name ``tag`` in files.

    Each parameter of the class's constructor must also be an attribute of its instances.
    """

    def register(cls: Class) -> Class:
        _STORED[tag] = cls
        return cls

    return register


def serialize(value: Any) -> Any:
    """Convert ``value`` to arrays and JSON's types. Each dict names the original ``"type"``."""
    for tag, kind in _STORED.items():
        if isinstance(value, kind):
            names = signature(kind).parameters
            return {"type": tag} | {
                name.lstrip("_"): serialize(getattr(value, name)) for name in names
            }
    if isinstance(value, np.generic):
        return serialize(value.item())
    if isinstance(value, _SCALARS):
        return value
    if isinstance(value, Exception):
        return str(value)
    if isinstance(value, np.ndarray):
        return _serialize_array(value)
    if isinstance(value, mne.Info):
        # JSON is used because FIF refuses some names and dates. It is stored as bytes to get
        # compressed.
        text = json.dumps(value.to_json_dict())
        return {"type": "json info", "bytes": np.frombuffer(text.encode(), np.uint8)}
    if isinstance(value, dict):  # JSON would turn its keys into strings
        return {"type": "dict", "keys": serialize([*value]), "values": serialize([*value.values()])}
    if isinstance(value, tuple):
        return {"type": "tuple", "items": serialize(list(value))}
    if isinstance(value, list):
        return _serialize_list(value)
    for name, estimate in _ESTIMATES.items():
        if isinstance(value, type) and issubclass(value, estimate):
            return {"type": "estimate", "name": name}
    return repr(value)  # such as a pipeline step that a search chose


def _serialize_array(array: np.ndarray) -> Any:
    if array.dtype.kind in "biuf":
        return array
    items = serialize(array.ravel().tolist())
    return {
        "type": "array",
        "dtype": array.dtype.str,
        "shape": serialize([*array.shape]),
        "items": items,
    }


def _serialize_list(items: list[Any]) -> Any:
    # A dataset for each of thousands of patches would take seconds to write.
    forms = {(each.dtype, each.shape[1:]) if _has_rows(each) else None for each in items}
    if len(forms) == 1 and None not in forms:
        lengths = np.array([len(each) for each in items])
        return {"type": "arrays", "rows": serialize(np.concatenate(items)), "lengths": lengths}
    return [serialize(each) for each in items]


def _has_rows(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0


def deserialize(serialized: Any) -> Any:
    """Undo :func:`serialize`."""
    if isinstance(serialized, list):
        return [deserialize(each) for each in serialized]
    if not isinstance(serialized, dict):
        return serialized
    parts = {name: deserialize(each) for name, each in serialized.items()}
    match parts["type"]:
        case "dict":
            return dict(zip(parts["keys"], parts["values"], strict=True))
        case "json":  # formats 1 to 5, as is the next
            return json.loads(parts["text"])
        case "json tuples":
            return list(map(tuple, json.loads(parts["text"])))
        case "tuple":
            return tuple(parts["items"])
        case "array":
            return np.fromiter(parts["items"], parts["dtype"]).reshape(parts["shape"])
        case "arrays":
            return np.split(parts["rows"], np.cumsum(parts["lengths"])[:-1])
        case "estimate":
            return _ESTIMATES[parts["name"]]
        case "json info":
            return mne.Info.from_json_dict(json.loads(parts["bytes"].tobytes()))
        case "info":  # format 1
            with tempfile.TemporaryDirectory() as folder:
                parts["fif"].tofile(file := Path(folder, "info.fif"))
                return mne.io.read_info(file, verbose="error")
    kind = _STORED[parts["type"]]
    names = [name for name in signature(kind).parameters if name.lstrip("_") in parts]
    return getattr(kind, "_from_file", kind)(**{name: parts[name.lstrip("_")] for name in names})


def checksum(serialized: Any, running: int = 0) -> int:
    """Return the CRC-32 of what a file stores as its result. HDF5 itself does not detect damage."""
    if isinstance(serialized, dict):
        serialized = [part for key in sorted(serialized) for part in (key, serialized[key])]
    if isinstance(serialized, list):
        return reduce(lambda total, each: checksum(each, total), serialized, running)
    data = serialized.tobytes() if isinstance(serialized, np.ndarray) else serialized.encode()
    return zlib.crc32(data, running)
