"""Parameters as messages name them: as in Python, or as the options of the command."""

from collections.abc import Mapping
from contextvars import ContextVar

# The command sets this to its option for each parameter.
command_options: ContextVar[Mapping[str, str] | None] = ContextVar("command_options", default=None)


def option(parameter: str, value: object = None) -> str:
    """Name a parameter, with any ``value``, as the user would type it."""
    name = (command_options.get() or {}).get(parameter, parameter)
    return name if value is None else f"{name}{'=' if name == parameter else ' '}{value}"


def advise(in_python: str, in_command: str) -> str:
    """Return the advice that the user can follow."""
    return in_python if command_options.get() is None else in_command
