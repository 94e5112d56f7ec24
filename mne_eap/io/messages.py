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

# A call can reach this package through any of the others.
_LIBRARIES = ("mne_eap", "mne", "sklearn", "joblib", "contextlib")

# The command sets this to its option for each parameter.
command_options: ContextVar[Mapping[str, str] | None] = ContextVar("command_options", default=None)


def at_level(verbose: Verbose) -> mne.use_log_level:
    """Return a context for ``verbose``. None keeps the level, which MNE 1.12's would reset."""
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
    """Return the advice that the user can follow."""
    return in_python if command_options.get() is None else in_command


def check_memory(n_values: float, request: str, fix: str) -> None:
    """Refuse a ``request`` for that many numbers of 8 bytes, with room to work on a copy."""
    needed, total = 2 * 8 * n_values, psutil.virtual_memory().total
    if needed > total:
        raise ValueError(
            f"{request} needs about {needed / 2**30:,.0f} GiB of memory, and this computer has "
            f"{total / 2**30:,.0f} GiB. {fix}"
        )
