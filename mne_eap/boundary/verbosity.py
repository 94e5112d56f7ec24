"""MNE's logging level, and warnings."""

import inspect
import logging
import warnings
from types import FrameType

import mne

Verbose = bool | str | int | None

logger = logging.getLogger("mne")

# A call can reach this package through any of the others.
_LIBRARIES = ("mne_eap", "mne", "sklearn", "joblib", "contextlib")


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
