"""The options of the command."""

import argparse
from collections.abc import Callable
from pathlib import Path

from ..core.kernels import KERNEL_NAMES
from ..io.windows import FEATURES
from ..version import __version__

# Error messages use these command-line options in place of the Python parameters' names.
OPTIONS = {
    **{name: f"--{name}" for name in ("events", "features", "groups", "picks", "step", "window")},
    "bands": "--band",
    "cv": "--folds",
    "intervals": "--interval",
    "n_permutations": "--permutations",
    "n_repeats": "--repeats",
}


def make_parser() -> argparse.ArgumentParser:
    """Return the parser."""
    parser = argparse.ArgumentParser(
        prog="mne-eap", description="Kernel-SVM decoding with patterns in sensor units."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    summary = "Decode conditions over time, and write the pattern, the scores and a report."
    decode = commands.add_parser("decode", help=summary, description=summary)
    decode.add_argument(
        "files",
        nargs="+",
        type=_path,
        metavar="FILE",
        help="epochs from MNE (.fif), EEGLAB (.set), FieldTrip (.mat) or KIT; give one file per "
        "subject to also run a group analysis",
    )
    decode.add_argument(
        "--events", type=_path, metavar="FILE", help="the event file for KIT epochs"
    )
    decode.add_argument(
        "--contrast",
        nargs="+",
        required=True,
        metavar="CONDITION",
        help="two or more event names, tags or metadata queries; with A B, the pattern shows A "
        "minus B",
    )
    decode.add_argument(
        "--out", type=_path, required=True, metavar="DIR", help="the folder to write to"
    )

    summary = "Run the decode command on a simulated face experiment; no download is needed."
    demo = commands.add_parser("demo", help=summary, description=summary)
    demo.set_defaults(contrast=["face", "scrambled"])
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
    add("--overwrite", action="store_true", help="replace existing output files")
    add(
        "--picks",
        nargs="+",
        metavar="NAME",
        help="channel types or names (default: the good data channels)",
    )
    add(
        "--window",
        type=float,
        metavar="SECONDS",
        help="the length of the sliding window (default: one sample)",
    )
    add(
        "--step",
        type=float,
        metavar="SECONDS",
        help="the time between successive windows (default: one sample)",
    )
    add(
        "--interval",
        type=float,
        nargs=2,
        action="append",
        metavar=("START", "STOP"),
        help="a time interval, in seconds, to decode instead of sliding windows; can be repeated",
    )
    add(
        "--features",
        choices=FEATURES,
        default="mean",
        help="the features taken from each window: each channel's mean, all samples, or the "
        "channels' covariance, which suits oscillations (default: mean)",
    )
    add(
        "--band",
        nargs="+",
        action="append",
        metavar="HZ",
        help="a frequency band to filter and decode separately, with an optional name, such as "
        "'8 13' or 'alpha 8 13' without the quotes; can be repeated",
    )
    add(
        "--kernel",
        choices=KERNEL_NAMES,
        help="use a standard SVM with this kernel (default: an RBF SVM that whitens the channels "
        "where that helps)",
    )
    add(
        "--least-squares",
        action="store_true",
        help="use a least-squares SVM, which makes permutations much faster except with --tune",
    )
    add("--generalize", action="store_true", help="test each window's model on every window")
    add(
        "--tune",
        action="store_true",
        help="tune the SVM's hyperparameters within each fold and window",
    )
    add(
        "--folds",
        type=_at_least(2),
        default=5,
        metavar="N",
        help="the number of cross-validation folds (default: %(default)s)",
    )
    add(
        "--repeats",
        type=_at_least(2),
        metavar="N",
        help="average over this many random splits into folds (default: one unshuffled split)",
    )
    add(
        "--groups",
        metavar="COLUMN",
        help="a metadata column, such as the run; trials with the same value are never split "
        "between the training and test sets",
    )
    add(
        "--randomised",
        action="store_true",
        help="declare that the conditions were presented in random order, although the trials in "
        "the file are sorted by condition",
    )
    add(
        "--permutations",
        type=_at_least(0),
        default=0,
        metavar="N",
        help="the number of permutations for corrected p-values; use 1000 for a paper "
        "(default: no test)",
    )
    add(
        "--seed",
        type=_at_least(0),
        default=0,
        metavar="N",
        help="the random seed for permutations and group statistics (default: 0)",
    )
    add(
        "--jobs",
        type=int,
        default=1,
        metavar="N",
        help="the number of CPU cores, or -1 for all; with several files, each core decodes one "
        "subject at a time (default: 1)",
    )
    add("--quiet", action="store_true", help="do not print progress messages")


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be {least} or more; got {text}")
        return int(text)

    return number
