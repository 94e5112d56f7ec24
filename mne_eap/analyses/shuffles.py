"""The permutations of a test."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_LEAST_FREEDOM = 0.9  # of the variance of y: with less to shuffle, the null would hold the effect


class Shuffles(NamedTuple):
    """In a permutation, label ``k`` and its place in the folds go to trial ``order[k]``."""

    orders: np.ndarray  # (n_permutations, n_trials)
    keeps_sides: bool  # whether each side of each fold is left with the same trials


def draw_shuffles(
    y: np.ndarray,
    classify: bool,
    groups: ArrayLike | None,
    sides: list[np.ndarray],
    count: int,
    rng: np.random.Generator,
) -> Shuffles:
    """Shuffle within ``groups``; and within the ``sides`` of the folds, if they leave room.

    The folds move with the labels, so they stay stratified and the test is exact either way.
    """
    values = y[:, np.newaxis] == np.unique(y) if classify else y[:, np.newaxis]
    blocks = np.zeros(len(y), np.intp)
    if groups is not None:
        blocks = np.unique(groups, return_inverse=True)[1]
    if (freedom := scatter_within(values, blocks)) <= 1e-12 * scatter_within(values, 0 * blocks):
        raise ValueError(
            "Permutations shuffle y within each of groups, but y is the same throughout every "
            "group, so nothing would change. Use groups that hold several conditions, such as runs."
        )
    cells = blocks
    for side in sides:
        uses = np.bincount(side, minlength=len(y))
        cells = np.unique(cells * (uses.max() + 1) + uses, return_inverse=True)[1]
    keeps_sides = scatter_within(values, cells) >= _LEAST_FREEDOM * freedom
    cells = cells if keeps_sides else blocks
    orders, places = np.empty((count, len(y)), np.intp), np.argsort(cells, kind="stable")
    for order in orders:
        order[places] = np.lexsort((rng.random(len(y)), cells))
    return Shuffles(orders, keeps_sides)


def scatter_within(values: np.ndarray, cells: np.ndarray) -> float:
    """Return the sum of squares of ``values`` (n_trials, n_columns) about their cells' means."""
    means = np.transpose([np.bincount(cells, each) for each in values.T] / np.bincount(cells))
    return float(np.sum((values - means[cells]) ** 2))
