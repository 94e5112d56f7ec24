"""The ``mne-eap`` command."""

import argparse
import sys
import warnings
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import mne
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from .analyses.decode import decode
from .core.kernels import KERNEL_NAMES
from .estimators.adaptive import GAMMAS, WHITENED
from .estimators.least_squares import LeastSquaresSVC
from .estimators.search import make_grid_search
from .io.bands import name_band
from .io.epochs import read_epochs
from .io.features import FeatureLayout, as_ascii, resolve_picks
from .io.hdf5 import check_writable, drafts_for
from .io.messages import command_options, warn
from .io.text import list_some
from .io.trials import read_trials
from .io.windows import FEATURES
from .report import add_to_report
from .results.decoding import DecodingResult
from .results.presentation import describe_best
from .simulation.faces import simulate_faces
from .version import __version__
from .viz.figure import mark_simulated

# The option for each parameter that an error can name.
OPTIONS = {
    **{name: f"--{name}" for name in ("events", "features", "groups", "picks", "step", "window")},
    "bands": "--band",
    "cv": "--folds",
    "intervals": "--interval",
    "n_permutations": "--permutations",
}

_LEAST_PERMUTATIONS = 19  # for p = 0.05

FILES = {
    "pattern": "pattern-ave.fif",
    "scores": "scores.tsv",
    "result": "result.h5",
    "report": "report.html",
    "figure": "figure.png",
}


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command line. A fault in the input or the output folder exits with one message."""
    parser = make_parser()
    options = parser.parse_args(argv)
    matplotlib.use("agg")  # figures go to files, also where there is no screen
    naming = command_options.set(OPTIONS)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # those are for developers
            warnings.showwarning = _show_warning
            options.run(options)
    except (OSError, ValueError, MemoryError) as error:
        parser.exit(1, f"mne-eap: {error}\n")
    except KeyboardInterrupt:
        parser.exit(130, "mne-eap: interrupted\n")
    finally:
        command_options.reset(naming)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"mne-eap: warning: {message}", file=sys.stderr)


def make_parser() -> argparse.ArgumentParser:
    """Return the parser; its result has the subcommand's function as ``run``."""
    parser = argparse.ArgumentParser(
        prog="mne-eap", description="Kernel-SVM decoding with patterns in sensor units."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    summary = "Decode two conditions over time, and write the pattern, the scores and a report."
    decode = commands.add_parser("decode", help=summary, description=summary)
    decode.set_defaults(run=run_decode)
    decode.add_argument(
        "file",
        type=_path,
        metavar="FILE",
        help="epochs from MNE (.fif), EEGLAB (.set), FieldTrip (.mat) or KIT",
    )
    decode.add_argument("--events", type=_path, metavar="FILE", help="the events of KIT epochs")
    decode.add_argument(
        "--contrast",
        nargs=2,
        required=True,
        metavar=("A", "B"),
        help="event names, tags or metadata queries; the pattern is A minus B",
    )
    decode.add_argument(
        "--out", type=_path, required=True, metavar="DIR", help="the folder to write to"
    )

    summary = "Do the same for a simulated face experiment, offline."
    demo = commands.add_parser("demo", help=summary, description=summary)
    demo.set_defaults(run=run_demo, contrast=["face", "scrambled"])
    demo.add_argument(
        "--out",
        type=_path,
        default="mne-eap-demo",
        metavar="DIR",
        help="the folder to write to (default: %(default)s)",
    )
    for command in (decode, demo):
        _add_analysis(command.add_argument)
    return parser


def _add_analysis(add: Callable[..., object]) -> None:
    add("--overwrite", action="store_true", help="replace files that exist")
    add(
        "--picks",
        nargs="+",
        metavar="NAME",
        help="channel types or names (default: the good data channels)",
    )
    add(
        "--window", type=float, metavar="SECONDS", help="the length of a window (default: a sample)"
    )
    add("--step", type=float, metavar="SECONDS", help="from window to window (default: a sample)")
    add(
        "--interval",
        type=float,
        nargs=2,
        action="append",
        metavar=("START", "STOP"),
        help="a span in seconds to decode instead of sliding; can be repeated",
    )
    add(
        "--features",
        choices=FEATURES,
        default="mean",
        help="what a window gives the model; covariance is for oscillations (default: mean)",
    )
    add(
        "--band",
        nargs="+",
        action="append",
        metavar="HZ",
        help="a band to filter into and decode apart, as 8 13 or alpha 8 13; can be repeated",
    )
    add(
        "--kernel",
        choices=KERNEL_NAMES,
        help="a plain SVM with this kernel (default: RBF, whitening where that helps)",
    )
    add(
        "--least-squares",
        action="store_true",
        help="a least-squares SVM, whose permutations are far faster unless it is tuned",
    )
    add("--tune", action="store_true", help="tune the SVM within each fold and window")
    add("--folds", type=_at_least(2), default=5, metavar="N", help="default: %(default)s")
    add(
        "--groups",
        metavar="COLUMN",
        help="a metadata column, such as the run, to keep within folds",
    )
    add(
        "--randomised",
        action="store_true",
        help="the conditions were in random order, although the file has them sorted",
    )
    add(
        "--permutations",
        type=_at_least(0),
        default=0,
        metavar="N",
        help="for corrected p-values; use 1000 for a paper (default: none)",
    )
    add(
        "--seed", type=_at_least(0), default=0, metavar="N", help="of the permutations (default: 0)"
    )
    add("--jobs", type=int, default=1, metavar="N", help="the cores to use; -1 is all (default: 1)")
    add("--quiet", action="store_true", help="show no progress")


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be {least} or more; got {text}")
        return int(text)

    return number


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
        print(f"The best mean score is {describe_best(result._score_summary())}.")
        print(f"Wrote {', '.join(files.values())} to {folder}.")


def _decode(epochs: mne.BaseEpochs, options: Namespace) -> DecodingResult:
    if options.picks:
        _check_picks(epochs, options.picks)
    n_channels = len(resolve_picks(epochs.info, options.picks, len(epochs.ch_names))[0])
    return decode(
        epochs,
        contrast=options.contrast,
        estimator=_make_model(options, epochs, n_channels),
        cv=options.folds,
        groups=_read_groups(epochs, options.groups, options.randomised),
        n_permutations=options.permutations,
        whiten=options.least_squares and options.kernel is None,
        picks=options.picks,
        window=options.window,
        step=options.step,
        intervals=options.interval,
        features=options.features,
        bands=_read_bands(options.band),
        n_jobs=options.jobs,
        rng=options.seed,
        verbose="warning" if options.quiet else "info",
    )


def _read_bands(words: list[list[str]] | None) -> dict[str, tuple[float, float]] | None:
    bands = {}
    for own in words or []:
        try:
            low, high = map(float, own[len(own) == 3 :])
        except ValueError:
            raise ValueError(
                "--band takes two frequencies in Hz, after an optional name, as in "
                f"--band alpha 8 13; got {' '.join(own)}."
            ) from None
        if (name := own[0] if len(own) == 3 else name_band(low, high)) in bands:
            raise ValueError(f"--band has {name} twice.")
        bands[name] = (low, high)
    return bands or None


def _make_model(
    options: Namespace, epochs: mne.BaseEpochs, n_channels: int
) -> BaseEstimator | None:
    kernel = options.kernel
    if options.least_squares and kernel is None and options.features == "covariance":
        kernel = "linear"
    if options.tune:
        search = make_grid_search(n_channels, kernel or "rbf")
        if options.least_squares:
            machine = LeastSquaresSVC(kernel=kernel or "rbf", class_weight="balanced")
            search.set_params(estimator__svc=machine)
        return search
    if kernel is None and not options.least_squares:
        return None
    layout = FeatureLayout.of(
        read_trials(epochs),
        options.picks,
        options.window,
        options.step,
        options.interval,
        options.features,
    )
    n_features = layout.n_features
    params: dict[str | None, dict[str, Any]] = {
        None: {"gamma": GAMMAS[WHITENED] / n_features},  # on whitened channels
        # At their defaults the next two cannot see an effect of spread, and the third is slow.
        "poly": {"coef0": 1.0},
        "sigmoid": {"coef0": -1.0, "gamma": 0.3 / n_features, "C": 10.0},
        "linear": {"C": 1 / n_features},
    }
    kind = LeastSquaresSVC if options.least_squares else SVC
    return make_pipeline(StandardScaler(), kind(kernel=kernel or "rbf", **params.get(kernel, {})))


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


def check_folder(folder: Path, names: list[str], overwrite: bool) -> None:
    """Fail before the analysis, where that can be foreseen."""
    check_writable(folder)
    for file in (folder / name for name in names):
        if file.is_dir():
            raise IsADirectoryError(f"{file} is a folder. Pass another --out.")
        if file.exists() and not overwrite:
            raise FileExistsError(f"{file} exists. Pass --overwrite, or another --out.")


def write_outputs(result: DecodingResult, source: str, folder: Path, files: dict[str, str]) -> None:
    """Write the result first, so that no failure of what is made from it can cost the analysis."""
    writers: dict[str, Callable[[Path], None]] = {
        "scores": lambda file: _write_scores(result, file),
        "pattern": lambda file: _write_patterns(result, file),
        "figure": lambda file: _write_figure(result, file),
        "report": lambda file: _write_report(result, source, file),
    }
    folder.mkdir(parents=True, exist_ok=True)
    result.save(folder / files["result"], overwrite=True)
    for part in writers:  # an earlier run's files would now pass for this one's
        (folder / files[part]).unlink(missing_ok=True)
    failures = []
    for part, write in writers.items():
        try:
            with drafts_for(folder) as scratch:
                write(scratch / files[part])
        except Exception as error:  # drawing can fail anywhere in MNE and matplotlib
            failures.append(f"{files[part]} ({' '.join(str(error).split())})")
    if failures:
        raise OSError(
            f"The analysis is saved in {folder / files['result']}, but these files could not be "
            f"made: {', '.join(failures)}."
        )


def _write_scores(result: DecodingResult, file: Path) -> None:
    result.to_data_frame().to_csv(file, sep="\t", index=False, float_format="%.6g")


def _write_patterns(result: DecodingResult, file: Path) -> None:
    layout, windows = result._layout, result._layout.windows
    has_gaps = layout.features == "samples" and windows.stride > windows.widths[0]
    parts: list[dict[str, Any]] = [{}]
    if layout.features == "covariance":
        parts = [{"contrast": result.pairs[0][::turn], "kind": "spread"} for turn in (1, -1)]
    patterns = [
        result.get_pattern(interval=interval, band=band, **part)
        for band in result.bands or [None]
        for interval in (range(len(windows.times)) if windows.intervals or has_gaps else [None])
        for part in parts
    ]
    renamed = {name: as_ascii(name) for name in patterns[0].ch_names if not name.isascii()}
    if renamed:
        warn(
            f"FIF holds only ASCII names, so {file.name} has {', '.join(renamed.values())} for "
            f"{', '.join(renamed)}."
        )
    for pattern in patterns:
        pattern.rename_channels(renamed).comment = mark_simulated(pattern.comment, pattern.info)
    mne.write_evokeds(file, patterns)


def _write_figure(result: DecodingResult, file: Path) -> None:
    import matplotlib.pyplot as plt

    figure = result.plot(show=False)
    figure.savefig(file, dpi=200)
    plt.close(figure)


def _write_report(result: DecodingResult, source: str, file: Path) -> None:
    report = mne.Report(title=f"mne-eap: {source}")
    add_to_report(report, result)
    report.save(file, open_browser=False)
