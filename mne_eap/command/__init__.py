"""The ``mne-eap`` command."""

from .parser import make_parser
from .run import main

__all__ = ["main", "make_parser"]
