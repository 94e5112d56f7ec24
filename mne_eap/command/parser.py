"""The options of the command."""

import argparse
from collections.abc import Callable
from pathlib import Path

from ..core.kernels import KERNEL_NAMES
from ..io.windows import FEATURES
from ..version import __version__

# The option for each parameter that an error can name.
OPTIONS = {
    **{name: f"--{name}" for name in ("events", "features", "groups", "picks", "step", "window")},
    "bands": "--band",
    "cv": "--folds",
    "intervals": "--interval",
    "n_permutations": "--permutations",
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
        help="epochs from MNE (.fif), EEGLAB (.set), FieldTrip (.mat) or KIT; several make a study",
    )
    decode.add_argument("--events", type=_path, metavar="FILE", help="the events of KIT epochs")
    decode.add_argument(
        "--contrast",
        nargs="+",
        required=True,
        metavar="CONDITION",
        help="two or more event names, tags or metadata queries; A B maps A minus B",
    )
    decode.add_argument(
        "--out", type=_path, required=True, metavar="DIR", help="the folder to write to"
    )

    summary = "Do the same for a simulated face experiment, offline."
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
    add("--generalize", action="store_true", help="test each window's model on every window")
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
    add(
        "--jobs",
        type=int,
        default=1,
        metavar="N",
        help="the cores, for one subject each; -1 is all (default: 1)",
    )
    add("--quiet", action="store_true", help="show no progress")


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be {least} or more; got {text}")
        return int(text)

    return number
