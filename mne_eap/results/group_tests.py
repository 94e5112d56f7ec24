"""Helpers that prepare the input of a group's cluster tests and turn the output into masks."""

from typing import Any

import numpy as np
from scipy import sparse

from ..core.normalization import divide
from ..estimators.inspection import PatternError
from ..io.evoked import ContrastInfo
from ..io.features import FeatureLayout
from ..io.text import list_some
from .clusters import ClusterTest
from .matching import channel_keys
from .presentation import ScoreSummary
from .result import MeanPatterns


def pair_subjects(first: Any, second: Any) -> np.ndarray:
    """Return, for each subject of the first group, that subject's index in the second group."""
    if first.subjects is not None and second.subjects is not None:
        if unpaired := sorted(set(first.subjects) ^ set(second.subjects)):
            raise ValueError(
                f"paired=True needs the same subjects, but one group lacks {list_some(unpaired)}."
            )
        return np.array([second.subjects.index(name) for name in first.subjects])
    if len(first.results) != len(second.results):
        raise ValueError(
            f"paired=True needs the same subjects, but the groups have {len(first.results)} and "
            f"{len(second.results)}."
        )
    return np.arange(len(first.results))


def link_patches(centres: list[Any], members: list[list[Any]]) -> sparse.csr_array:
    """Return the adjacency of patches: two are adjacent if either contains the other's centre."""
    columns = {
        name: k for k, name in enumerate({name for own in members for name in own} | {*centres})
    }
    starts = np.cumsum([0, *map(len, members)])
    entries = (np.ones(starts[-1]), [columns[name] for own in members for name in own], starts)
    holds = sparse.csr_array(entries, (len(members), len(columns)))[
        :, [columns[name] for name in centres]
    ]
    return (holds + holds.T).sign()


def _locate_grid(layout: FeatureLayout) -> dict[str, np.ndarray]:
    """Return the times and frequencies of an array whose last axes are ([n_freqs, ]n_windows)."""
    times, intervals = layout.windows.times, layout.windows.intervals
    starts, stops = (times, times) if intervals is None else np.transpose(intervals)
    freqs = {} if layout.freqs is None else {"freq": layout.freqs[:, np.newaxis]}
    return {"start": starts, "stop": stops} | freqs


def locate_scores(summary: ScoreSummary) -> dict[str, np.ndarray]:
    """Return each score's time, frequency and patch, as arrays that broadcast to the scores."""
    found = _locate_grid(summary.layout)
    if summary.patches is not None:
        found["place"] = np.reshape(summary.patches, (-1, *[1] * len(summary.layout.grid)))
    if summary.test_times is None:
        return found
    return {name: each[..., np.newaxis] for name, each in found.items()} | {
        "test_time": summary.test_times
    }


def locate_patterns(layout: FeatureLayout, parts: list[str]) -> dict[str, np.ndarray]:
    """Return the time, frequency, channel and part of each pattern value, as ``locate_scores``."""
    found, rest = _locate_grid(layout), [1] * (len(layout.pattern_shape) + len(layout.grid) - 1)
    if layout.features == "samples":
        samples = (
            np.arange(layout.pattern_shape[1]).reshape(-1, *rest[1:]) + layout.windows.spans[:, 0]
        )
        found["start"] = found["stop"] = layout.tmin + samples / (layout.sfreq or 1)
    return found | {
        "place": np.reshape(channel_keys(layout), (-1, *rest)),
        "kind": np.reshape(parts, (-1, 1, *rest)),
    }


def standardise_parts(maps: list[MeanPatterns], about: ContrastInfo) -> dict[str, np.ndarray]:
    """Return the subjects' unitless values to test, for each available part (shift, spread)."""
    parts = {}
    if any(each.shifts.any() for each in maps):
        parts["shift"] = np.array([divide(each.shifts, each.deviations) for each in maps])
    sees_spread = any(each.axes is not None and each.axes.any() for each in maps)
    if sees_spread and all(each.excess is not None for each in maps):
        parts["spread"] = (2 * about.side - 1) * np.array([each.excess for each in maps])
    if not parts:
        raise PatternError(
            "These patterns have no shift, and their spread cannot be tested. The spread can be "
            "tested only in results of decode, and not in those saved in file formats 1 to 4. Run "
            "decode to get such results."
        )
    return parts


def name_pair(about: ContrastInfo) -> tuple[Any, Any]:
    """Return the two conditions in the order in which the contrast names them."""
    return about.conditions[about.side], about.conditions[1 - about.side]


def find_masks(
    tests: dict[Any, ClusterTest], about: ContrastInfo, spreading: np.ndarray, alpha: float
) -> np.ndarray | None:
    """Return four stacked masks of significant values, or None if the contrast was not tested.

    They are for the part shown in each window, the spread of the first and of the second class in
    sorted order, and the shift.
    """
    pair = name_pair(about)
    if (test := tests.get(pair) or tests.get(pair[::-1])) is None:
        return None
    assert test._coordinates is not None
    # The sign is positive where the second class in sorted order has the higher value.
    signs = (
        np.sign(test.t) * test.get_mask(alpha) * (2 * about.side - 1) * (1 if pair in tests else -1)
    )
    parts = dict(zip(test._coordinates["kind"].ravel().tolist(), signs, strict=True))
    shift, spread = (parts.get(name, 0 * signs[0]) for name in ("shift", "spread"))
    carrying = np.where(spreading == 0, shift != 0, spread == spreading)
    return np.array([carrying, spread < 0, spread > 0, shift != 0])
