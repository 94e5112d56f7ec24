"""Class labels, trial weights and contrasts."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ..core.svm import class_pairs


class Classes(NamedTuple):
    """The sorted labels, and each trial's index into them and its weight."""

    names: np.ndarray
    indices: np.ndarray
    weights: np.ndarray


def check_labels(y: ArrayLike) -> np.ndarray:
    """Return class labels as a vector, with none missing."""
    labels = column_or_1d(np.asarray(y), warn=True)
    for trial, value in enumerate(labels.tolist()):
        # By spelling, which is all that is left of NaN in an array of strings.
        if value is None or str(value) in ("nan", "<NA>"):
            raise ValueError(f"y has no label (NaN or None) for trial {trial}.")
    if labels.dtype.kind == "O":
        labels = np.array(labels.tolist())
    check_classification_targets(labels)
    return labels


def read_classes(labels: np.ndarray, sample_weight: ArrayLike | None) -> Classes:
    """Index checked ``labels``; there must be two classes or more, each with some weight."""
    names, indices = np.unique(labels, return_inverse=True)
    if len(names) < 2:
        raise ValueError(
            f"Decoding needs two classes or more, but y holds one class: all {len(labels)} "
            f"trials are {names.tolist()[0]!r}."
        )
    if sample_weight is None:
        return Classes(names, indices, np.ones(len(labels)))
    weights = np.array(sample_weight, dtype=np.float64)
    if weights.shape != labels.shape:
        raise ValueError(f"sample_weight has shape {weights.shape} for {len(labels)} trials.")
    if (invalid := np.flatnonzero(~((weights >= 0) & (weights < np.inf)))).size:
        raise ValueError(
            f"sample_weight must be finite and not negative; trial {invalid[0]} has "
            f"{weights[invalid[0]]}."
        )
    check_weighted(names, indices, weights, "sample_weight")
    return Classes(names, indices, weights)


def check_weighted(names: np.ndarray, indices: np.ndarray, weights: np.ndarray, by: str) -> None:
    """Refuse weights that leave a class with no trial."""
    if empty := names[np.bincount(indices, weights) <= 0].tolist():
        raise ValueError(f"{by} is zero for every trial of class {empty[0]!r}.")


def find_pair(classes: np.ndarray, contrast: Any) -> tuple[int, int, list[Any]]:
    """Return the index of a contrast's pair, the contrast's sign in it, and its two labels."""
    names = classes.tolist()
    pairs = [[names[second], names[first]] for first, second in class_pairs(len(names))]
    if contrast is None and len(pairs) == 1:
        return 0, 1, pairs[0]
    if np.iterable(contrast) and not isinstance(contrast, str):
        for index, pair in enumerate(pairs):
            for sign in (1, -1):
                if list(contrast) == pair[::sign]:
                    return index, sign, pair[::sign]
    choices = ", ".join(repr(tuple(pair)) for pair in pairs)
    raise ValueError(f"contrast must be one of {choices}, in either order; got {contrast!r}.")
