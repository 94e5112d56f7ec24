"""The permutations of a test."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ..io.messages import option
from ..io.text import join
from .dependence import Dependence, first_trials, is_constant_within

_LEAST_FREEDOM = 0.9  # of the variance of y: with less to shuffle, the null would hold the effect
_AMPLE_LABELLINGS = 1000  # a narrower shuffle that leaves this many loses nothing
_LEAST_LABELLINGS = 20  # for p = 0.05


class TooFewUnits(ValueError):
    """So few sets of trials are independent that no permutation test could find anything."""


class Permutations(NamedTuple):
    """In a permutation, label ``k`` and its place in the folds go to trial ``order[k]``."""

    orders: np.ndarray  # (n_permutations, n_trials)
    keeps_sides: bool  # whether each side of each fold is left with the same trials
    within_groups: bool


def draw_permutations(
    y: np.ndarray,
    classify: bool,
    dependence: Dependence,
    sides: list[np.ndarray],
    count: int,
    rng: np.random.Generator,
    times: np.ndarray | None = None,
) -> Permutations:
    """Exchange whole units within their groups; and within ``sides`` too, if those leave room.

    The folds move with the labels, so they stay stratified either way. Groups that each have one
    label are themselves the units. Given ``times``, the units of each class come in that order, as
    unshuffled stratified folds take them.
    """
    units, strata = dependence.units, np.zeros(len(y), np.intp)
    if dependence.groups is not None:
        strata = np.unique(dependence.groups, return_inverse=True)[1]
        strata *= not is_constant_within(units, strata)
    firsts, sizes = first_trials(units), np.bincount(units)
    values = (y[:, np.newaxis] == np.unique(y) if classify else y[:, np.newaxis])[firsts]
    n_labellings = _count_labellings(y[firsts], strata[firsts])
    if len(sizes) < len(y) and n_labellings < _LEAST_LABELLINGS:
        cause = join(dependence.causes or ["each of the groups has one label"])
        raise TooFewUnits(
            f"{option('n_permutations')} has no valid test: {cause}, so whole sets of trials must "
            f"be permuted. Those {len(sizes)} sets can be labelled in {n_labellings} way(s), "
            f"and p = 0.05 takes {_LEAST_LABELLINGS}.{dependence.advice}"
        )

    cells = strata
    for uses in [sizes[units], *(np.bincount(side, minlength=len(y)) for side in sides)]:
        cells = np.unique(cells * (uses.max() + 1) + uses, return_inverse=True)[1]
    keeps_sides = (
        times is None
        and is_constant_within(cells, units)
        and _count_labellings(y[firsts], cells[firsts]) >= min(n_labellings, _AMPLE_LABELLINGS)
        and scatter_within(values, cells[firsts])
        >= _LEAST_FREEDOM * scatter_within(values, strata[firsts])
    )
    cells = (cells if keeps_sides else strata)[firsts]

    by_unit, starts = np.argsort(units, kind="stable"), np.cumsum(sizes) - sizes
    ranks = np.argsort(by_unit) - starts[units]
    orders, places = np.empty((count, len(y)), np.intp), np.argsort(cells, kind="stable")
    partners = np.empty(len(sizes), np.intp)
    classes = np.unique(y[firsts], return_inverse=True)[1]
    by_class = np.argsort(classes, kind="stable")
    for order in orders:
        partners[places] = np.lexsort((rng.random(len(sizes)), cells))
        if times is not None:
            partners[by_class] = partners[np.lexsort((times[firsts[partners]], classes))]
        own = partners[units]
        # A unit that takes the place of a larger or smaller one has its trials repeated or
        # skipped evenly, so that the classes keep their sizes and the score its level of chance.
        order[:] = by_unit[starts[own] + ranks * sizes[own] // sizes[units]]
    return Permutations(orders, keeps_sides, bool(strata.any()))


def _count_labellings(labels: np.ndarray, cells: np.ndarray) -> int:
    """Count the distinct ways to shuffle ``labels`` within ``cells``, up to a billion."""
    classes = np.unique(labels, return_inverse=True)[1]
    repeats = np.unique(cells * len(labels) + classes, return_counts=True)[1]
    logarithm = gammaln(np.bincount(cells) + 1).sum() - gammaln(repeats + 1).sum()
    return round(np.exp(min(logarithm, np.log(1e9))))


def scatter_within(values: np.ndarray, cells: np.ndarray) -> float:
    """Return the sum of squares of ``values`` (n_trials, n_columns) about their cells' means."""
    means = np.transpose([np.bincount(cells, each) for each in values.T] / np.bincount(cells))
    return float(np.sum((values - means[cells]) ** 2))
