"""The face experiment of Wakeman and Henson (2015), doi:10.1038/sdata.2015.1."""

from pathlib import Path

import mne

from ..boundary.files import check_writable, drafts_for
from ..boundary.verbosity import Verbose, at_level
from .catalogue import NAME, Numbers, Run, find_runs
from .download import Place, find_root, provide
from .preprocessing import VERSION, make_epochs


def fetch_wakeman_henson(
    subjects: Numbers, runs: Numbers = None, *, path: Place = None, verbose: Verbose = None
) -> list[Path]:
    """Download MaxFiltered runs of the Wakeman-Henson dataset, OpenNeuro ds000117.

    A run has about 0.9 GB, a subject 5.3 GB and all 85 GB; the size is logged first. Files that
    are there already are checked, and never overwritten.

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
    path: Place = None,
    cache: Place = None,
    download: bool = True,
    verbose: Verbose = None,
) -> mne.BaseEpochs:
    """Return one subject's epochs, preprocessed as in doi:10.1016/j.eswa.2024.123993.

    One run at a time is filtered to 1-40 Hz, has its bad EEG channels interpolated, and gets an
    average reference. Trials last from -0.5 to 1 s around the picture, which appears 34.5 ms after
    its trigger, and have the mean before it subtracted. Only gaps in the MEG drop a trial.

    Parameters
    ----------
    subject : int
        From 1 to 16, as OpenNeuro numbers them.
    runs, path
        As for :func:`fetch_wakeman_henson`.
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
    folder = root.with_name(f"{NAME}-epochs") if cache is None else Path(cache).expanduser()
    with at_level(verbose):
        due = [run for run in chosen if not (folder / _cache_name(run)).exists()]
        if due:
            _check_cache(folder)
        for run, file in zip(due, provide(due, root, download), strict=True):
            with drafts_for(folder) as scratch:
                make_epochs(file, run).save(scratch / _cache_name(run))
        parts = [mne.read_epochs(folder / _cache_name(run), proj=False) for run in chosen]
        return mne.concatenate_epochs(parts, on_mismatch="warn")


def _cache_name(run: Run) -> str:
    return f"sub-{run.subject:02d}_run-{run.number:02d}_v{VERSION}-epo.fif"


def _check_cache(folder: Path) -> None:
    try:
        check_writable(folder)
    except OSError as error:
        raise OSError(f"{error} Pass another cache for the epochs.") from error
