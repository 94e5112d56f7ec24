"""Result files, and writes that either finish or change nothing."""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5io
import h5py

from .plain import checksum, from_plain, to_plain

FileName = str | os.PathLike[str]

FORMAT = 2
_TITLE = "mne_eap"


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


class Savable:
    """What :func:`read_result` can open again."""

    def save(self, fname: FileName, *, overwrite: bool = False) -> None:
        """Write the whole result as HDF5, for :func:`read_result`.

        Parameters
        ----------
        fname : path-like
            The file, by convention ending in ``.h5``.
        overwrite : bool
            Whether to replace a file that exists. If writing fails, that file stays as it was.
        """
        file = Path(fname).expanduser().resolve()
        if file.is_dir():
            raise IsADirectoryError(f"{file} is a folder. Name a file, such as result.h5.")
        if file.exists() and not overwrite:
            raise FileExistsError(f"{file} exists. Pass overwrite=True to replace it.")
        if not file.parent.is_dir():
            raise FileNotFoundError(f"There is no folder {file.parent}.")
        plain = to_plain(self)
        content = {"format": FORMAT, "result": plain, "checksum": checksum(plain)}
        # HDF5 cannot close a file on a full disk, and crashes at exit. So it writes to memory.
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
        Of the kind that was saved.
    """
    file = Path(fname).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"There is no file {file}.")
    try:
        content = h5io.read_hdf5(file, title=_TITLE)
        if (version := content["format"]) <= FORMAT:
            if checksum(content["result"]) != content["checksum"]:
                raise ValueError("its checksum does not match")
            return from_plain(content["result"])
    except PermissionError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise ValueError(
            f"{file} is not a result of mne-eap, or it is cut short or damaged: {error}"
        ) from error
    raise ValueError(
        f"{file} has format {version}, and this mne-eap reads up to {FORMAT}. Upgrade mne-eap."
    )
