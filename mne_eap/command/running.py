"""The whole job: decode, draw, save."""

from argparse import Namespace
from collections.abc import Callable

import mne
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ..analyses.decode import decode
from ..boundary.channels import resolve_picks
from ..boundary.wording import list_some
from ..estimators.grid import make_grid_search
from ..readers.epochs import read_epochs
from ..results.decoding import DecodingResult
from ..results.presentation import describe_best
from ..simulation.faces import simulate_faces
from .outputs import FILES, check_folder, write_outputs

_LEAST_PERMUTATIONS = 19  # for p = 0.05


def run_decode(options: Namespace) -> None:
    """Decode the epochs in a file."""
    _run(
        lambda: read_epochs(options.file, events=options.events), options.file.name, FILES, options
    )


def run_demo(options: Namespace) -> None:
    """Decode a simulated face experiment."""
    files = {part: f"simulated-{name}" for part, name in FILES.items()} | {
        "figure": "simulated.png"
    }
    _run(
        lambda: simulate_faces(sfreq=100.0, rng=0)[0], "a simulated face experiment", files, options
    )


def _run(
    read: Callable[[], mne.BaseEpochs], source: str, files: dict[str, str], options: Namespace
) -> None:
    folder = options.out
    check_folder(folder, list(files.values()), options.overwrite)
    if 0 < options.permutations < _LEAST_PERMUTATIONS:
        raise ValueError(f"--permutations must be {_LEAST_PERMUTATIONS} or more to reach p = 0.05.")
    if options.jobs == 0:
        raise ValueError("--jobs must be a number of cores, or -1 for all; got 0.")
    with mne.use_log_level("warning"):
        epochs = read()
        if not options.quiet:
            print(f"Decoding {source}. The first run compiles the engine for a while.", flush=True)
        result = _decode(epochs, options)
        write_outputs(result, source, folder, files)
    if not options.quiet:
        print(f"The best mean score is {describe_best(result._outline())}.")
        print(f"Wrote {', '.join(files.values())} to {folder}.")


def _decode(epochs: mne.BaseEpochs, options: Namespace) -> DecodingResult:
    if options.picks:
        _check_picks(epochs, options.picks)
    n_channels = len(resolve_picks(epochs.info, options.picks, len(epochs.ch_names))[0])
    return decode(
        epochs,
        contrast=options.contrast,
        estimator=_make_model(options.kernel, options.tune, n_channels),
        cv=options.folds,
        groups=_read_groups(epochs, options.groups, options.randomised),
        n_permutations=options.permutations,
        picks=options.picks,
        window=options.window,
        step=options.step,
        intervals=options.interval,
        n_jobs=options.jobs,
        rng=options.seed,
        verbose="warning" if options.quiet else "info",
    )


def _make_model(kernel: str, tune: bool, n_channels: int) -> BaseEstimator:
    if tune:
        return make_grid_search(n_channels, kernel)
    # At their defaults the first two cannot see an effect of spread, and the third is slow.
    params = {
        "poly": {"coef0": 1.0},
        "sigmoid": {"coef0": -1.0, "gamma": 0.3 / n_channels, "C": 10.0},
        "linear": {"C": 1 / n_channels},
    }
    return make_pipeline(StandardScaler(), SVC(kernel=kernel, **params.get(kernel, {})))


def _read_groups(epochs: mne.BaseEpochs, name: str | None, randomised: bool) -> np.ndarray | None:
    if name is None:
        return np.arange(len(epochs)) if randomised else None
    if randomised:
        raise ValueError("--randomised makes each trial its own group, so leave out --groups.")
    columns = [] if epochs.metadata is None else list(epochs.metadata)
    if name not in columns:
        raise ValueError(
            f"--groups {name!r} is no column of the metadata; they have {columns or 'none'}."
        )
    return epochs.metadata[name].to_numpy()


def _check_picks(epochs: mne.BaseEpochs, picks: list[str]) -> None:
    """Refuse picks unless all are types, or all are names, that the epochs have."""
    kinds = epochs.get_channel_types(unique=True)
    kinds = sorted({*kinds, "meg"} if {"mag", "grad"} & set(kinds) else kinds)
    if not (set(picks) <= set(kinds) or set(picks) <= set(epochs.ch_names)):
        raise ValueError(
            f"--picks takes either types ({list_some(kinds)}) or names "
            f"({list_some(epochs.ch_names)}); got {' '.join(picks)}."
        )
