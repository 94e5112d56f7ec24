"""Checks that the results of several subjects can be combined, and their common channels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..boundary.channels import match_names
from .result import Result


def check_alike(results: Sequence[Result]) -> None:
    """Refuse results whose axes, conditions or metric differ."""
    for index, each in enumerate(results):
        if not isinstance(each, Result):
            raise TypeError(
                f"Each result must come from decode or searchlight; number {index} is a "
                f"{type(each).__name__}."
            )
    if len(results) < 2:
        raise ValueError(f"A group needs two results or more; got {len(results)}.")
    expected = _traits(results[0])
    for index, each in enumerate(results):
        for name, value in _traits(each).items():
            if not _same(value, expected[name]):
                raise ValueError(
                    f"Results 0 and {index} differ in their {name}: {_brief(expected[name])} "
                    f"against {_brief(value)}."
                )
    if len({each._digest for each in results} - {None}) > 1:
        raise ValueError(
            f"The results differ in their metric: all are named {expected['metric']!r}, but the "
            "code or the settings of those functions differ. Score every subject with one function."
        )


def _traits(result: Result) -> dict[str, Any]:
    layout = result._layout
    return {
        "kind": type(result).__name__,
        "metric": result._scorer,
        "classes": None if result.classes is None else result.classes.tolist(),
        "times": result.times,
        "window lengths": np.diff(layout.windows.spans - [0, 1]).ravel() / (layout.sfreq or 1),
        "frequencies": result.freqs,
        "test times": getattr(result, "test_times", None),
        "number of score axes": result.scores.ndim,
        "number of unnamed channels": None if layout.names else len(layout.picks),
        "subject, which morphing would settle": layout.sources and layout.sources.subject,
    }


def _same(value: Any, other: Any) -> bool:
    if isinstance(value, np.ndarray) and isinstance(other, np.ndarray):
        return value.shape == other.shape and np.allclose(value, other, rtol=1e-5, atol=1e-5)
    return type(value) is type(other) and value == other


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{len(value)} from {value[0]:g} to {value[-1]:g}"
    return repr(value)


def find_common(names: list[list[Any]]) -> list[np.ndarray]:
    """Return where each list has the names that are in all, in the order of the first."""
    if any(len(set(own)) < len(own) for own in names):
        raise ValueError("Patches are matched by name, but some share one. Pass them as a dict.")
    shared = set(names[0]).intersection(*names)
    if not shared:
        raise ValueError("The results have no channel in common. Give the channels like names.")
    wanted = [name for name in names[0] if name in shared]
    return [match_names(wanted, each) for each in names]
