"""The whole job: decode, draw, save."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import mne
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ..analyses.decode import decode
from ..boundary.channels import resolve_picks
from ..boundary.files import check_writable, drafts_for
from ..estimators.grid import make_grid_search
from ..plots.canvas import marked
from ..report import add_to_report
from ..results.decoding import DecodingResult
from ..results.presentation import describe_best
from ..simulation.faces import simulate_faces
from .reading import check_picks, read_column, read_epochs_file

_FILES = {
    "pattern": "pattern-ave.fif",
    "scores": "scores.tsv",
    "result": "result.h5",
    "report": "report.html",
    "figure": "figure.png",
}
_LEAST_PERMUTATIONS = 19  # for p = 0.05


def run_decode(options: Namespace) -> None:
    """Decode the epochs in a file."""
    _run(lambda: read_epochs_file(options.file), options.file.name, _FILES, options)


def run_demo(options: Namespace) -> None:
    """Decode a simulated face experiment."""
    files = {part: f"simulated-{name}" for part, name in _FILES.items()} | {
        "figure": "simulated.png"
    }
    _run(
        lambda: simulate_faces(sfreq=100.0, rng=0)[0], "a simulated face experiment", files, options
    )


def _run(
    read: Callable[[], mne.BaseEpochs], source: str, files: dict[str, str], options: Namespace
) -> None:
    folder = options.out
    _check_folder(folder, list(files.values()), options.overwrite)
    if 0 < options.permutations < _LEAST_PERMUTATIONS:
        raise ValueError(f"--permutations must be {_LEAST_PERMUTATIONS} or more to reach p = 0.05.")
    with mne.use_log_level("warning"):
        epochs = read()
        if not options.quiet:
            print(f"Decoding {source}. The first run compiles the engine for a while.", flush=True)
        result = _decode(epochs, options)
        with drafts_for(folder) as scratch:
            _write(result, source, {part: scratch / name for part, name in files.items()})
    if not options.quiet:
        print(f"The best mean score is {describe_best(result._outline())}.")
        print(f"Wrote {', '.join(files.values())} to {folder}.")


def _check_folder(folder: Path, names: list[str], overwrite: bool) -> None:
    """Fail before the analysis, where that can be foreseen."""
    check_writable(folder)
    for file in (folder / name for name in names):
        if file.is_dir():
            raise IsADirectoryError(f"{file} is a folder. Pass another --out.")
        if file.exists() and not overwrite:
            raise FileExistsError(f"{file} exists. Pass --overwrite, or another --out.")


def _decode(epochs: mne.BaseEpochs, options: Namespace) -> DecodingResult:
    if options.picks:
        check_picks(epochs, options.picks)
    n_channels = len(resolve_picks(epochs.info, options.picks, len(epochs.ch_names))[0])
    return decode(
        epochs,
        contrast=options.contrast,
        estimator=_make_model(options.kernel, options.tune, n_channels),
        cv=options.folds,
        groups=None if options.groups is None else read_column(epochs, options.groups),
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


def _write(result: DecodingResult, source: str, files: dict[str, Path]) -> None:
    import matplotlib.pyplot as plt

    result.save(files["result"])
    table = result.to_data_frame()
    table.to_csv(files["scores"], sep="\t", index=False, float_format="%.6g")
    intervals = range(len(table)) if "start" in table else [None]
    patterns = [result.get_pattern(interval=interval) for interval in intervals]
    for pattern in patterns:
        pattern.comment = marked(pattern.comment, pattern.info)
    mne.write_evokeds(files["pattern"], patterns)
    figure = result.plot(show=False)
    figure.savefig(files["figure"], dpi=200)
    plt.close(figure)
    report = mne.Report(title=f"mne-eap: {source}")
    add_to_report(report, result)
    report.save(files["report"], open_browser=False)
