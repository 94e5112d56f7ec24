"""Checks that subjects' results are compatible, and matching of their channels and patches."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import mne
import numpy as np

from ..io.features import FeatureLayout, match_names
from .result import Result


def check_compatible(
    results: Sequence[Result], names: Sequence[Any] | None = None, ignored: Sequence[str] = ()
) -> None:
    """Raise an error if results differ in their axes, conditions or metric.

    ``names`` identify the results in the message. ``ignored`` lists keys of ``_traits`` that may
    differ.
    """
    names = names or range(len(results))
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
            if name not in ignored and not _same(value, expected[name]):
                raise ValueError(
                    f"Results {names[0]} and {names[index]} differ in their {name}: "
                    f"{_brief(expected[name])} against {_brief(value)}."
                )
    if len({each._digest for each in results} - {None}) > 1:
        raise ValueError(
            f"The results differ in their metric: all are named {expected['metric']!r}, but the "
            "code or the settings of those functions differ. Score every subject with one function."
        )


def _traits(result: Result) -> dict[str, Any]:
    layout, tested = result._layout, result.settings.get("test_contrast")
    names = [] if result.classes is None else result.classes.tolist()
    return {
        "kind": type(result).__name__,
        "metric": result._scorer,
        "classes": None if result.classes is None else np.sort(result.classes).tolist(),
        "times": result.times,
        "window lengths": np.diff(layout.windows.spans - [0, 1]).ravel() / (layout.sfreq or 1),
        "features": layout.features,
        "test contrast": tested and dict(zip(names, tested, strict=True)),
        "bands": result.bands,
        "frequencies": result.freqs,
        "test times": getattr(result, "test_times", None),
        "number of score axes": result.scores.ndim,
        "number of unnamed channels": None if layout.names else len(layout.picks),
        "source-space subject (morph to a common subject first)": layout.sources
        and layout.sources.subject,
    }


def _same(value: Any, other: Any) -> bool:
    if isinstance(value, np.ndarray) and isinstance(other, np.ndarray):
        return value.shape == other.shape and np.allclose(value, other, rtol=1e-5, atol=1e-5)
    return type(value) is type(other) and value == other


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{len(value)} from {value[0]:g} to {value[-1]:g}"
    return repr(value)


def channel_keys(layout: FeatureLayout) -> list[Any]:
    """Return the keys for matching channels: their names, or their indices if they have none."""
    return layout.names or layout.picks.tolist()


def match_lists(
    lists: list[list[Any]], least: int, order: list[Any]
) -> tuple[list[Any], np.ndarray]:
    """Return the names that occur in at least ``least`` lists, and their index in each list.

    The index is -1 where a list lacks the name. The names keep the order of the first list if it
    has them all. Otherwise they follow ``order``, and names missing from ``order`` come last.
    """
    if any(len(set(own)) < len(own) for own in lists):
        raise ValueError(
            "Patches are matched by name, but several have the same name. Pass the patches to "
            "searchlight as a dict with distinct keys."
        )
    if not set(lists[0]).intersection(*lists):
        raise ValueError(
            "The results have no channel in common. Channels are matched by name, so use the same "
            "names for all subjects."
        )
    counts = Counter(name for own in lists for name in own)
    names = [name for name, count in counts.items() if count >= least]
    if not set(names) <= set(lists[0]):
        ranks = {name: rank for rank, name in enumerate(order)}
        names.sort(key=lambda name: ranks.get(name, len(ranks)))
    places = [{name: row for row, name in enumerate(own)} for own in lists]
    return names, np.array([[own.get(name, -1) for name in names] for own in places])


def merge_layouts(layouts: list[FeatureLayout], names: list[Any]) -> FeatureLayout:
    """Return the first layout with the channels ``names``, taking missing ones from the others."""
    first = layouts[0]
    if set(names) <= set(channel_keys(first)):
        return first.take(match_names(names, channel_keys(first)))
    whole = None
    if first.with_references is not None:
        infos = [each.with_references or each.info for each in layouts]
        whole = _merge_infos(infos, list(dict.fromkeys(first.with_references.ch_names + names)))
    info = _merge_infos([each.info for each in layouts], names)
    return replace(first, picks=np.arange(len(names)), info=info, with_references=whole)


def _merge_infos(infos: list[Any], names: list[str]) -> mne.Info:
    with mne.use_log_level("error"):
        merged, *others = (mne.EvokedArray(np.zeros((each["nchan"], 1)), each) for each in infos)
        for other in others:
            if new := sorted(set(names) & set(other.ch_names) - set(merged.ch_names)):
                merged.add_channels([other.pick(new)], force_update_info=True)
        return merged.reorder_channels(names).info
