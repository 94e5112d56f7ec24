"""The ``mne-eap`` command."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from . import __version__
from .demo import run_demo


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command line; a problem with the output folder exits with one message."""
    parser = argparse.ArgumentParser(
        prog="mne-eap", description="Kernel-SVM decoding with patterns in sensor units."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    summary = "Decode a simulated face experiment, offline, and save its pattern and a figure."
    demo = commands.add_parser("demo", help=summary, description=summary)
    demo.add_argument(
        "--out",
        type=Path,
        default="mne-eap-demo",
        metavar="DIR",
        help="the folder to write to (default: %(default)s)",
    )
    demo.add_argument("--overwrite", action="store_true", help="replace files that exist")
    arguments = parser.parse_args(argv)
    try:
        run_demo(arguments.out.expanduser(), arguments.overwrite)
    except OSError as error:
        parser.exit(1, f"mne-eap: {error}\n")
