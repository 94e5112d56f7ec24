"""The dataset's files on disk."""

import logging
import shutil
from pathlib import Path

import mne
import pooch

from ..boundary.files import FileName
from ..boundary.verbosity import logger
from .catalogue import NAME, Run

Place = FileName | None


def find_root(path: Place) -> Path:
    """Return the dataset's folder: ``path`` itself if it is one, or else the one within it."""
    if path is None:
        general = mne.get_config("MNE_DATA", "~/mne_data")
        path = mne.get_config(f"MNE_DATASETS_{NAME.upper()}_PATH", general)
    folder = Path(path).expanduser().absolute()
    is_root = folder.name == NAME or (folder / "derivatives" / "meg_derivatives").is_dir()
    return folder if is_root and not (folder / NAME).is_dir() else folder / NAME


def provide(runs: list[Run], root: Path, download: bool) -> list[Path]:
    """Return the file of each run, checked if it was there and downloaded if not."""
    missing = [run for run in runs if not _is_on_disk(run, root / run.path)]
    if missing:
        size = sum(run.size for run in missing)
        what = f"{len(missing)} of the runs ({size / 1e9:.2g} GB)"
        if not download:
            raise FileNotFoundError(
                f"{root} lacks {what}, such as {missing[0].path}. Download them with "
                "fetch_wakeman_henson, or give the path of a copy."
            )
        root.mkdir(parents=True, exist_ok=True)
        if (free := shutil.disk_usage(root).free) < size:
            raise OSError(f"{root} has {free / 1e9:.2g} GB free, too little to download {what}.")
        logger.info(f"Downloading {what} to {root}")
    for run in missing:
        _download(run, root / run.path)
    return [root / run.path for run in runs]


def _is_on_disk(run: Run, file: Path) -> bool:
    """Refuse what is there but is not the run: a download would overwrite it."""
    if file.is_symlink() and not file.exists():
        raise FileNotFoundError(
            f"{file} is a link to nothing. In a DataLad clone, fetch it with datalad get."
        )
    if file.exists() and pooch.file_hash(str(file), "md5") != run.md5:
        raise ValueError(
            f"{file} is not the published run: it has {file.stat().st_size} bytes against "
            f"{run.size}, and another checksum. Move or delete it to have it downloaded again."
        )
    return file.exists()


def _download(run: Run, file: Path) -> None:
    # pooch moves a file into place only once it is whole and has the right checksum.
    downloader = pooch.HTTPDownloader(logger.isEnabledFor(logging.INFO), chunk_size=2**20)
    chatter = pooch.get_logger()
    chatter.addFilter(_at_mnes_level)
    try:
        pooch.retrieve(run.url, f"md5:{run.md5}", file.name, file.parent, downloader=downloader)
    except (OSError, ValueError) as error:
        raise OSError(
            f"Subject {run.subject}, run {run.number} could not be downloaded, and nothing of it "
            f"was kept. Another try resumes with this run. The cause: {error}"
        ) from error
    finally:
        chatter.removeFilter(_at_mnes_level)
    file.chmod(file.parent.stat().st_mode & 0o666)  # it began as a private temporary file


def _at_mnes_level(record: logging.LogRecord) -> bool:
    return logger.isEnabledFor(record.levelno)
