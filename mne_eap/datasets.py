"""The face experiment of Wakeman and Henson (2015), doi:10.1038/sdata.2015.1.

It is OpenNeuro ds000117, and is preprocessed as in doi:10.1016/j.eswa.2024.123993.
"""

import csv
import logging
import shutil
import zlib
from collections.abc import Iterable, Mapping
from itertools import product
from pathlib import Path
from typing import NamedTuple

import mne
import numpy as np
import pandas as pd
import pooch

from .io.hdf5 import FileName, check_writable, drafts_for
from .io.messages import Verbose, at_level, logger

NAME = "ds000117"
ADDRESS = f"https://s3.amazonaws.com/openneuro.org/{NAME}"
TABLE = Path(__file__).with_name(f"{NAME}.csv")

type Numbers = int | Iterable[int] | None
type Names = str | Iterable[str]

VERSION = 1  # names the cached epochs: raise it with any change to what make_epochs makes
DELAY = 0.0345  # seconds from the trigger to the picture

_FIRST_TRIGGERS = {"famous": 5, "unfamiliar": 13, "scrambled": 17}
_SHOWINGS = ("first", "immediate", "delayed")  # a condition's three triggers, in order
_STIMULUS_BITS = 255  # the buttons set higher bits, which can overlap a stimulus
_NOT_EEG = ("EEG061", "EEG062", "EEG063", "EEG064")  # HEOG, VEOG, ECG and an unused input
_SFREQ = 220
_RETRIES = 3


class Run(NamedTuple):
    """One MaxFiltered recording."""

    subject: int
    number: int
    size: int  # bytes
    md5: str
    version: str  # of the object on S3
    bads: list[str]

    @property
    def path(self) -> str:
        """The path of the file within the dataset."""
        subject = f"sub-{self.subject:02d}"
        name = f"{subject}_ses-meg_task-facerecognition_run-{self.number:02d}_proc-sss_meg.fif"
        return f"derivatives/meg_derivatives/{subject}/ses-meg/meg/{name}"

    @property
    def url(self) -> str:
        """Where to download it."""
        return f"{ADDRESS}/{self.path}?versionId={self.version}"


def find_runs(subjects: Numbers, runs: Numbers) -> list[Run]:
    """Return the chosen runs of each chosen subject; None is all."""
    lines = [line for line in TABLE.read_text("utf-8").splitlines() if not line.startswith("#")]
    known = {
        (int(subject), int(run)): Run(int(subject), int(run), int(size), md5, version, bads.split())
        for subject, run, size, md5, version, bads in csv.reader(lines[1:])
    }
    all_subjects, all_runs = (sorted(set(column)) for column in zip(*known, strict=True))
    chosen = product(_choose(subjects, all_subjects, "subject"), _choose(runs, all_runs, "run"))
    return [known[key] for key in chosen]


def _choose(numbers: Numbers, known: list[int], name: str) -> list[int]:
    if numbers is None:
        return known
    chosen = list(numbers) if np.iterable(numbers) and not isinstance(numbers, str) else [numbers]
    if not chosen or any(each not in known for each in chosen):
        raise ValueError(f"A {name} is a number from {known[0]} to {known[-1]}; got {numbers!r}.")
    # A run that came twice would put the same trials in a training and a test set.
    return [each for each in known if each in chosen]


def fetch_wakeman_henson(
    subjects: Numbers,
    runs: Numbers = None,
    *,
    path: FileName | None = None,
    verbose: Verbose = None,
) -> list[Path]:
    """Download MaxFiltered runs of the Wakeman-Henson dataset, OpenNeuro ds000117.

    A run has about 0.9 GB, a subject 5.3 GB and the whole dataset 85 GB. The size is logged before
    the download starts, and a failed transfer is tried three more times. Files that are already on
    disk are checked against their published checksums, and never overwritten.

    Parameters
    ----------
    subjects : int | list of int | None
        From 1 to 16, as OpenNeuro numbers them. None is all.
    runs : int | list of int | None
        From 1 to 6. None is all.
    path : path-like | None
        The dataset's folder, or the one that holds ``ds000117``. None is MNE's setting
        ``MNE_DATASETS_DS000117_PATH``, or else ``MNE_DATA``, or else ``~/mne_data``.
    verbose : bool | str | int | None
        MNE's logging level. The size and the progress bars show at ``"info"`` and below.

    Returns
    -------
    files : list of pathlib.Path
        The raw FIF files, by subject and then by run.
    """
    with at_level(verbose):
        return provide(find_runs(subjects, runs), find_root(path), download=True)


def load_wakeman_henson(
    subject: int,
    runs: Numbers = None,
    *,
    bads: Names | Mapping[int, Names] | None = None,
    path: FileName | None = None,
    cache: FileName | None = None,
    download: bool = True,
    verbose: Verbose = None,
) -> mne.BaseEpochs:
    """Return one subject's epochs, preprocessed as in doi:10.1016/j.eswa.2024.123993.

    Each run is filtered to 1-40 Hz, its bad channels are interpolated, and the EEG gets an average
    reference. Time zero is the onset of the picture, 34.5 ms after its trigger. Epochs last from
    -0.5 to 1 s, with a baseline up to 0 s. A trial is dropped only if the MEG has a gap in it.

    Parameters
    ----------
    subject : int
        From 1 to 16, as OpenNeuro numbers them.
    runs : int | list of int | None
        From 1 to 6. None is all.
    bads : list of str | dict | None
        The channels to interpolate, such as ``["EEG009"]``. None uses the lists of Jas et al.
        (2018). A list replaces them in every run, so ``[]`` adds no bad channel. A dict of run
        numbers and lists replaces them in the runs that it names. Flat magnetometers, and channels
        that the file itself marks as bad, are always interpolated.
    path : path-like | None
        The dataset's folder, as for :func:`fetch_wakeman_henson`.
    cache : path-like | None
        The folder for each run's epochs, about 33 MB. A run that is cached needs no raw file.
        None is ``ds000117-epochs``, beside the dataset.
    download : bool
        Whether to download the runs that are missing, about 0.9 GB each, or to raise
        ``FileNotFoundError``.
    verbose : bool | str | int | None
        MNE's logging level.

    Returns
    -------
    epochs : mne.Epochs
        Shape (n_trials, 172, 331): 102 magnetometers and 70 EEG channels at 220 Hz, in tesla and
        volts. The events are ``"famous"``, ``"unfamiliar"`` and ``"scrambled"``. ``metadata`` has
        each trial's ``run``, and its picture's ``showing``: ``"first"``, or an ``"immediate"`` or
        ``"delayed"`` repeat.
    """
    chosen, root = find_runs(subject, runs), find_root(path)
    if chosen[0].subject != chosen[-1].subject:
        raise ValueError(f"Load one subject at a time; got {subject!r}.")
    folder = find_cache(root) if cache is None else Path(cache).expanduser()
    edited = _with_bads(chosen, bads)
    files = [folder / cache_name(run, own.bads) for run, own in zip(chosen, edited, strict=True)]
    with at_level(verbose):
        quiet = max(logging.WARNING, logger.getEffectiveLevel())  # for MNE's account of each step
        due = {file: run for file, run in zip(files, edited, strict=True) if not file.exists()}
        if due:
            _check_cache(folder)
        raw_files = provide(list(due.values()), root, download)
        for (file, run), raw_file in zip(due.items(), raw_files, strict=True):
            logger.info(f"Preprocessing run {run.number} of subject {run.subject}")
            with drafts_for(folder) as scratch, at_level(quiet):
                make_epochs(raw_file, run).save(scratch / file.name)
    with at_level(quiet):
        parts = [mne.read_epochs(file, proj=False) for file in files]
        return mne.concatenate_epochs(parts, on_mismatch="warn")


def _with_bads(runs: list[Run], bads: Names | Mapping[int, Names] | None) -> list[Run]:
    """Replace the published bad channels of ``runs`` with the user's."""
    if bads is None:
        return runs
    if not isinstance(bads, Mapping):
        names = _read_bads(bads)
        return [run._replace(bads=names) for run in runs]
    if bads:
        find_runs(runs[0].subject, list(bads))  # refuses a key that is not a run's number
    return [
        run._replace(bads=_read_bads(bads[run.number])) if run.number in bads else run
        for run in runs
    ]


def _read_bads(names: Names) -> list[str]:
    """Return the names sorted and spelt as in the recordings, and refuse any other."""
    # Other tools write the names of this system with a space, as "EEG 009".
    names = [names] if isinstance(names, str) else names
    names = sorted({str(name).replace(" ", "") for name in names})
    if unknown := sorted(set(names) - set(_list_channels())):
        raise ValueError(
            f"bads names channels that the recordings do not have: {', '.join(unknown)}. Their "
            "channels have names such as EEG009 and MEG0111."
        )
    return names


def _list_channels() -> list[str]:
    meg = mne.channels.read_meg_canonical_info("neuromag", verbose="warning").ch_names
    return [name.replace(" ", "") for name in meg] + [f"EEG{k:03d}" for k in range(1, 75)]


def find_cache(root: Path) -> Path:
    """Return the default folder for the epochs of the dataset at ``root``."""
    return root.with_name(f"{NAME}-epochs")


def cache_name(run: Run, bads: list[str]) -> str:
    """Name the cached epochs of a published run, if they are made with these bad channels."""
    mark = "" if set(bads) == set(run.bads) else f"_bads-{zlib.crc32(' '.join(bads).encode()):08x}"
    return f"sub-{run.subject:02d}_run-{run.number:02d}_v{VERSION}{mark}-epo.fif"


def _check_cache(folder: Path) -> None:
    try:
        check_writable(folder)
    except OSError as error:
        raise OSError(f"{error} Pass another cache for the epochs.") from error


def find_root(path: FileName | None) -> Path:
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
    """Whether the run is at ``file``. Any other file there is an error, so that it is not lost."""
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
    registry, urls = {file.name: f"md5:{run.md5}"}, {file.name: run.url}
    fetcher = pooch.Pooch(file.parent, "", registry, urls, retry_if_failed=_RETRIES)
    pooch.get_logger().addFilter(_at_mnes_level)
    try:
        fetcher.fetch(file.name, downloader=downloader)
    except (OSError, ValueError) as error:
        raise OSError(
            f"Subject {run.subject}, run {run.number} could not be downloaded. Call the function "
            f"again to continue with this run. The cause: {error}"
        ) from error
    finally:
        pooch.get_logger().removeFilter(_at_mnes_level)
    file.chmod(file.parent.stat().st_mode & 0o666)  # it began as a private temporary file


def _at_mnes_level(record: logging.LogRecord) -> bool:
    return logger.isEnabledFor(record.levelno)


def make_epochs(file: Path, run: Run) -> mne.Epochs:
    """Return the run's trials on 102 magnetometers and 70 EEG channels."""
    raw = mne.io.read_raw_fif(file)
    events, metadata = _find_pictures(raw)
    raw.pick(mne.pick_types(raw.info, meg="mag", eeg=True, exclude=list(_NOT_EEG))).load_data()
    # MaxFilter can write zeros where it has no head position.
    gaps, flat = mne.preprocessing.annotate_amplitude(
        raw, flat=0, bad_percent=100, min_duration=0.05, picks="mag"
    )
    raw.set_annotations(raw.annotations + gaps)
    raw.filter(1, 40, fir_design="firwin", skip_by_annotation=("bad_acq_skip", "bad_flat"))
    # Interpolate first, or the average reference would spread their noise over every channel.
    raw.info["bads"] = sorted({*raw.info["bads"], *run.bads, *flat} & set(raw.ch_names))
    if raw.info["bads"]:
        raw.interpolate_bads()
    raw.set_eeg_reference("average")
    epochs = mne.Epochs(
        raw,
        events,
        {name: code for code, name in enumerate(_FIRST_TRIGGERS, 1)},
        tmin=-0.5,
        tmax=1.0,
        baseline=(None, 0),
        decim=round(raw.info["sfreq"] / _SFREQ),
        metadata=metadata.assign(run=run.number),
        proj=False,
        preload=True,
    )
    return epochs.set_annotations(None)


def _find_pictures(raw: mne.io.BaseRaw) -> tuple[np.ndarray, pd.DataFrame]:
    """Return events at the pictures' onsets, coded by condition, and which showing each is."""
    events = mne.find_events(
        raw, "STI101", min_duration=0.003, shortest_event=1, mask=_STIMULUS_BITS, uint_cast=True
    )
    meanings = {
        first + offset: (code, showing)
        for code, first in enumerate(_FIRST_TRIGGERS.values(), 1)
        for offset, showing in enumerate(_SHOWINGS)
    }
    events = mne.pick_events(events, list(meanings))
    events[:, 2], showings = zip(*(meanings[trigger] for trigger in events[:, 2]), strict=True)
    events[:, 0] += round(DELAY * raw.info["sfreq"])
    return events, pd.DataFrame({"showing": showings})
