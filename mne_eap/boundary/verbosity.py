"""MNE's logging level."""

import logging

import mne

Verbose = bool | str | int | None

logger = logging.getLogger("mne")


def at_level(verbose: Verbose) -> mne.use_log_level:
    """Return a context for ``verbose``. None keeps the level, which MNE 1.12's would reset."""
    return mne.use_log_level(logger.level if verbose is None else verbose)
