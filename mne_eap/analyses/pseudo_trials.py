"""Averages of trials of one class."""

from typing import NamedTuple

import numpy as np

from ..io.labels import count_classes


class Side(NamedTuple):
    """The training or the test side of a fold: trials, or averages of them."""

    members: np.ndarray  # (n_examples, n_averaged): indices of trials
    y: np.ndarray  # (n_examples,)

    def average(self, values: np.ndarray) -> np.ndarray:
        """Turn ``values`` of the flattened ``members``, along axis 1, into those of examples."""
        if self.members.shape[1] == 1:
            return values
        return values.reshape(len(values), *self.members.shape, *values.shape[2:]).mean(axis=2)


def draw_side(
    rows: np.ndarray,
    y: np.ndarray,
    size: int,
    rng: np.random.Generator,
    groups: np.ndarray | None = None,
) -> Side:
    """Deal ``rows`` at random into sets of ``size`` that share a class, and a group if given.

    Trials that are left over are dropped. A set of another size would have another variance,
    by which a kernel SVM could tell the classes apart in pure noise.
    """
    if size == 1:
        return Side(rows[:, np.newaxis], y[rows])
    keys = [y[rows]] if groups is None else [y[rows], groups[rows]]
    codes = np.column_stack([np.unique(key, return_inverse=True)[1] for key in keys])
    cells = np.unique(codes, axis=0, return_inverse=True)[1].ravel()
    sets = []
    # In order of appearance, so that renaming the classes changes nothing.
    for cell in dict.fromkeys(cells.tolist()):
        shuffled = rng.permutation(rows[cells == cell])
        sets.append(shuffled[: len(shuffled) // size * size].reshape(-1, size))
    members = np.concatenate(sets)
    if len(np.unique(y[members])) < len(np.unique(y[rows])):
        where = "on each side of a fold" + ("" if groups is None else ", within one group")
        raise ValueError(
            f"pseudo_trials={size} needs {size} trials of each class {where}, but one side has "
            f"{count_classes(y[rows])}. Average fewer trials, or use fewer folds."
        )
    members = members[np.argsort(members[:, 0])]
    return Side(members, y[members[:, 0]])


def check_copies_even(y: np.ndarray, is_copy: np.ndarray) -> None:
    """Refuse oversampled trials, whose averages would be noisier than the other classes'."""
    if len({is_copy[y == name].mean() for name in np.unique(y)}) > 1:
        raise ValueError(
            f"Some trials are copies of others: {count_classes(y[is_copy])}. Averages that hold "
            "copies are noisier, and that alone would decode. Drop the copies, or leave out "
            "pseudo_trials."
        )
