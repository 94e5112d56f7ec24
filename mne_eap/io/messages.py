"""Logging, warnings, and the parts that error messages share."""

import inspect
import logging
import warnings
from collections.abc import Mapping
from contextvars import ContextVar
from types import FrameType

import mne
import psutil

Verbose = bool | str | int | None

logger = logging.getLogger("mne")

# Warnings skip the stack frames of these packages, through which a user's call may arrive.
_LIBRARIES = ("mne_eap", "mne", "sklearn", "joblib", "contextlib")

# The command line sets this to map each parameter to its option, such as cv to --folds.
command_options: ContextVar[Mapping[str, str] | None] = ContextVar("command_options", default=None)


def at_level(verbose: Verbose) -> mne.use_log_level:
    """Return a context that sets MNE's log level to ``verbose``.

    None keeps the current level, which ``mne.use_log_level(None)`` would reset in MNE 1.12.
    """
    return mne.use_log_level(logger.level if verbose is None else verbose)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning that points at the user's own line."""
    frame, level = inspect.currentframe(), 1
    while frame and _is_library(frame):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def _is_library(frame: FrameType) -> bool:
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package in _LIBRARIES or frame.f_code.co_filename.startswith("<decorator-gen")  # MNE's


def option(parameter: str, value: object = None) -> str:
    """Name a parameter, with any ``value``, as the user would type it."""
    name = (command_options.get() or {}).get(parameter, parameter)
    return name if value is None else f"{name}{'=' if name == parameter else ' '}{value}"


def advise(in_python: str, in_command: str) -> str:
    """Return the advice for Python or for the command line, whichever is in use."""
    return in_python if command_options.get() is None else in_command


def check_memory(n_values: float, request: str, fix: str) -> None:
    """Refuse a ``request`` if ``n_values`` float64 numbers and one copy would not fit in memory."""
    needed, total = 2 * 8 * n_values, psutil.virtual_memory().total
    if needed > total:
        raise ValueError(
            f"{request} needs about {needed / 2**30:,.0f} GiB of memory, and this computer has "
            f"{total / 2**30:,.0f} GiB. {fix}"
        )
