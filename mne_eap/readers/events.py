"""Events from the names of conditions."""

from typing import Any

import numpy as np


def spell(code: Any) -> str:
    """Return an event's type as text. MATLAB holds 11 as 11.0."""
    return code.strip() if isinstance(code, str) else "nan" if code is None else f"{code:.15g}"


def name_events(onsets: np.ndarray, names: list[str]) -> tuple[np.ndarray, dict[str, int]]:
    """Return MNE's ``events`` and ``event_id`` for trials with these names."""
    event_id = {name: code for code, name in enumerate(sorted(set(names)), 1)}
    return np.c_[onsets, 0 * onsets, [event_id[name] for name in names]], event_id
