"""The entry point of the command, and the analysis of a single file."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import mne

from ..io.epochs import read_epochs
from ..io.messages import command_options
from ..results.presentation import describe_best
from ..simulation.faces import simulate_faces
from .analysis import analyse
from .outputs import FILES, check_folder, write_outputs
from .parser import OPTIONS, make_parser
from .study import run_study

_LEAST_PERMUTATIONS = 19  # fewer cannot reach p = 0.05


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command. Bad input or an unusable output folder exits with a one-line message."""
    parser = make_parser()
    options = parser.parse_args(argv)
    matplotlib.use("agg")  # figures are only saved, so no display is needed
    naming = command_options.set(OPTIONS)
    try:
        with warnings.catch_warnings(), mne.use_log_level("warning"):
            warnings.simplefilter("ignore", DeprecationWarning)  # users cannot act on these
            warnings.showwarning = _show_warning
            run_command(options)
    except (OSError, ValueError, MemoryError) as error:
        parser.exit(1, f"mne-eap: {error}\n")
    except KeyboardInterrupt:
        parser.exit(130, "mne-eap: interrupted\n")
    finally:
        command_options.reset(naming)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"mne-eap: warning: {message}", file=sys.stderr)


def run_command(options: Namespace) -> None:
    """Do what the parsed options ask for."""
    if len(options.contrast) < 2:
        raise ValueError(f"--contrast needs two conditions or more; got {options.contrast[0]}.")
    if 0 < options.permutations < _LEAST_PERMUTATIONS:
        raise ValueError(f"--permutations must be {_LEAST_PERMUTATIONS} or more to reach p = 0.05.")
    if options.jobs == 0:
        raise ValueError("--jobs must be a number of cores, or -1 for all; got 0.")
    if options.command == "demo":
        files = {part: f"simulated-{name}" for part, name in FILES.items()}
        source, files["figure"] = "a simulated face experiment", "simulated.png"
        _run_one(lambda: simulate_faces(sfreq=100.0, rng=0)[0], source, files, options)
    elif len(options.files) == 1:
        (file,) = options.files
        _run_one(lambda: read_epochs(file, events=options.events), file.name, FILES, options)
    else:
        run_study(options)


def _run_one(
    read: Callable[[], mne.BaseEpochs], source: str, files: dict[str, str], options: Namespace
) -> None:
    check_folder(options.out, list(files.values()), options.overwrite)
    epochs = read()
    if not options.quiet:
        print(f"Decoding {source}. (The first run after installing is slower.)", flush=True)
    result = analyse(epochs, options)
    written = write_outputs(result, source, options.out, files)
    if not options.quiet:
        print(f"The best mean score is {describe_best(result._score_summary())}.")
        print(f"Wrote {', '.join(written)} to {options.out}.")
