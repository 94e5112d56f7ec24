"""Pairs of classes as results name them, and their positions among the fitted pairs.

Models are fitted to the sorted classes, and a fitted pair is its second class minus its first.
"""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ..core.design import class_pairs, pair_indices
from .labels import name_pool
from .text import list_some

type Pair = tuple[Any, Any]


class Places(NamedTuple):
    """The positions of some named pairs among all the pairs of a list of classes."""

    indices: np.ndarray
    signs: np.ndarray  # 1 if the class that is named first comes later in that list, or else -1


def name_pairs(classes: np.ndarray | None, conditions: list[Any] | None) -> list[Pair]:
    """List the pairs of a contrast's ``conditions`` or, if it is None, the fitted pairs."""
    if conditions is not None:
        return list(combinations(conditions, 2))
    names = [] if classes is None else classes.tolist()
    return [(second, first) for first, second in combinations(names, 2)]


def read_pair(classes: np.ndarray, contrast: Any) -> Pair:
    """Return the two labels that ``contrast`` names. It may be None if there are two classes."""
    names = classes.tolist()
    if contrast is None and len(names) == 2:
        return names[1], names[0]
    if np.iterable(contrast) and not isinstance(contrast, str):
        # The label of pooled conditions is a string, which turns numeric labels into strings too.
        as_text = classes.dtype.kind == "U" and any(" + " in name for name in names)
        labels = [str(name_pool(each)) if as_text else name_pool(each) for each in contrast]
        if len(labels) == 2 and labels[0] != labels[1] and all(each in names for each in labels):
            return names[names.index(labels[0])], names[names.index(labels[1])]
    raise ValueError(
        f"contrast must be two of {list_some(list(map(repr, names)))}, in either order; got "
        f"{contrast!r}."
    )


def locate_pairs(classes: np.ndarray, pairs: list[Pair]) -> Places:
    """Return the index and the sign of each of ``pairs`` among all the pairs of ``classes``."""
    place = {name: index for index, name in enumerate(classes.tolist())}
    first, second = np.array([[place[name] for name in pair] for pair in pairs]).T
    return Places(pair_indices(first, second, len(classes)), np.sign(first - second))


def reorder(classes: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices that put ``classes``, and their pairs, into the order ``wanted``."""
    order = np.array([classes.tolist().index(name) for name in wanted.tolist()])
    first, second = order[class_pairs(len(order))].T
    return order, pair_indices(first, second, len(order))
