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

FORMAT = 5
_TITLE = "mne_eap"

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
        serialized = serialize(self)
        content = {"format": FORMAT, "result": serialized, "checksum": checksum(serialized)}
        # On a full disk HDF5 cannot close its file and crashes at exit, so write to memory first.
        with h5py.File(buffer := io.BytesIO(), "w") as image:
            h5io.write_hdf5(image, content, title=_TITLE)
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
        content = h5io.read_hdf5(file, title=_TITLE)
        if (version := content["format"]) <= FORMAT:
            if checksum(content["result"]) != content["checksum"]:
                raise ValueError("its checksum does not match")
            return deserialize(content["result"])
    except PermissionError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise ValueError(
            f"{file} is not a result of mne-eap, or it is cut short or damaged: {error}"
        ) from error
    raise ValueError(
        f"{file} has format {version}, and this mne-eap reads up to {FORMAT}. Upgrade mne-eap."
    )


def stored[Class: type](tag: str) -> Callable[[Class], Class]:
    """Register a class for saving, under the name ``tag`` in files.

    Each parameter of the class's constructor must also be an attribute of its instances.
    """

    def register(cls: Class) -> Class:
        _STORED[tag] = cls
        return cls

    return register


def serialize(value: Any) -> Any:
    """Convert ``value`` to types that HDF5 can hold. Each dict names the original ``"type"``."""
    for tag, kind in _STORED.items():
        if isinstance(value, kind):
            names = signature(kind).parameters
            return {"type": tag} | {
                name.lstrip("_"): serialize(getattr(value, name)) for name in names
            }
    if isinstance(value, np.generic):
        return serialize(value.item())
    if isinstance(value, str | Exception):
        return value if isinstance(value, str) else str(value)
    if isinstance(value, _SCALARS):  # h5io has no booleans and no long integers
        return {"type": "json", "text": json.dumps(value)}
    if isinstance(value, np.ndarray):
        return _serialize_array(value)
    if isinstance(value, mne.Info):
        # JSON is used because FIF refuses some names and dates. It is stored as bytes to get
        # compressed.
        text = json.dumps(value.to_json_dict())
        return {"type": "json info", "bytes": np.frombuffer(text.encode(), np.uint8)}
    if isinstance(value, dict):  # HDF5 would sort the keys, and read a slash as a path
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
    # A dataset for each of thousands of labels or patches would take seconds to write.
    if all(type(each) in _SCALARS for each in items):
        return {"type": "json", "text": json.dumps(items)}
    if all(type(each) is tuple and all(type(x) in _SCALARS for x in each) for each in items):
        return {"type": "json tuples", "text": json.dumps(items)}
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
        case "json":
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
    """Return the CRC-32 of the output of :func:`serialize`. HDF5 itself does not detect damage."""
    if isinstance(serialized, dict):
        serialized = [part for key in sorted(serialized) for part in (key, serialized[key])]
    if isinstance(serialized, list):
        return reduce(lambda total, each: checksum(each, total), serialized, running)
    data = serialized.tobytes() if isinstance(serialized, np.ndarray) else serialized.encode()
    return zlib.crc32(data, running)
