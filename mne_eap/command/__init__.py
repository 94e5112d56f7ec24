"""The ``mne-eap`` command."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib

from ..boundary.options import command_options
from .arguments import OPTIONS, make_parser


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
