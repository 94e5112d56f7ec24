"""The label permutations of a permutation test, which keep dependent trials together."""

import copy
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ..core.jit import jit
from ..io.messages import option
from ..io.text import join
from .dependence import Dependence, first_trials, is_constant_within

# Shuffling must reach this share of the variance of y, or the null distribution would contain the
# effect.
_LEAST_FREEDOM = 0.9
_AMPLE_LABELLINGS = 1000  # a restricted shuffle that allows this many labellings loses no power
_MOST_PAIRS = 2**17  # the most pairs of trials that are searched for exchanges of labels
_LEAST_LABELLINGS = 20  # with fewer labellings, p cannot reach 0.05


class TooFewUnits(ValueError):
    """There are too few independent sets of trials for a permutation test to be significant."""


class Permutations(NamedTuple):
    """The permutations of a test, each as an order of the trials.

    In a permutation, trial ``order[k]`` takes the label of trial ``k`` and its place in the folds.
    """

    orders: np.ndarray  # (n_permutations, n_trials)
    # If True, every trial stays in its folds, and each training and test set keeps its class
    # counts.
    fixed_folds: bool
    within_groups: bool

    def after_true_labels(self) -> Permutations:
        """Return these permutations, preceded by the identity (the true labels)."""
        return self._replace(orders=np.vstack([np.arange(self.orders.shape[1]), self.orders]))

    def by_label(self, y: np.ndarray) -> np.ndarray:
        """Return each permutation's trials, sorted by the label of ``y`` that they are given."""
        return self.orders.take(np.argsort(y, kind="stable"), axis=1)


def draw_permutations(
    y: np.ndarray,
    classify: bool,
    dependence: Dependence,
    subsets: list[np.ndarray],
    count: int,
    rng: np.random.Generator,
    times: np.ndarray | None = None,
    prefer_fixed_folds: bool = False,
) -> Permutations:
    """Draw ``count`` permutations of whole units (sets of dependent trials) within their groups.

    ``subsets`` are the training and test sets of the folds. Units are shuffled within these too, if
    that allows enough distinct permutations. Otherwise each unit takes a new place in the folds
    along with its new label. The folds stay stratified either way. If each group has one label, the
    groups are the units.

    If ``times`` is given, the units of each class fill the folds in order of time, as they do in
    unshuffled stratified folds. With ``prefer_fixed_folds``, the folds stay fixed whenever the test
    can still be exact.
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
            f"be permuted. The {len(sizes)} sets can be labelled in {n_labellings} way(s), but "
            f"reaching p = 0.05 needs at least {_LEAST_LABELLINGS}. A test needs more "
            f"independent sets.{dependence.advice}"
        )

    cells = strata
    for uses in [sizes[units], *(np.bincount(subset, minlength=len(y)) for subset in subsets)]:
        cells = np.unique(cells * (uses.max() + 1) + uses, return_inverse=True)[1]
    keeps_folds = (
        times is None
        and is_constant_within(cells, units)
        and _count_labellings(y[firsts], cells[firsts]) >= min(n_labellings, _AMPLE_LABELLINGS)
        and _scatter_within(values, cells[firsts])
        >= _LEAST_FREEDOM * _scatter_within(values, strata[firsts])
    )
    is_free = classify and times is None and len(sizes) == len(y) and not strata.any()
    if prefer_fixed_folds and is_free and not keeps_folds:
        # Use a copy of the generator, so that a failed attempt does not change later draws.
        labels = _relabel_in_fixed_folds(
            np.unique(y, return_inverse=True)[1], subsets, count, copy.deepcopy(rng)
        )
        if labels is not None:
            ranks = np.argsort(np.argsort(y, kind="stable"))
            return Permutations(np.argsort(labels, axis=1, kind="stable")[:, ranks], True, False)
    cells = (cells if keeps_folds else strata)[firsts]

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
        # If a unit replaces one of another size, its trials are repeated or skipped evenly. The
        # classes then keep their sizes, and the score keeps its chance level.
        order[:] = by_unit[starts[own] + ranks * sizes[own] // sizes[units]]
    return Permutations(orders, keeps_folds, bool(strata.any()))


def _relabel_in_fixed_folds(
    labels: np.ndarray, subsets: list[np.ndarray], count: int, rng: np.random.Generator
) -> np.ndarray | None:
    """Draw labellings that keep the class counts of all ``subsets``; None if there are too few.

    With repeated cross-validation, few trials share all their folds, so there is little to shuffle
    among them. But two pairs of trials can exchange their labels if each training and test set
    contains as many trials of one pair as of the other. A Markov chain of such exchanges runs from
    the true labels to a starting point, and a separate chain runs from there to each labelling. The
    labellings are then exchangeable with the true one, so the test is exact (Besag and Clifford
    1989, doi:10.1093/biomet/76.4.633).
    """
    n_trials, shares = len(labels), np.bincount(labels) / len(labels)
    # Two pairs have equal sums of keys if every subset holds as many trials of each.
    keys = np.zeros(n_trials, np.uint64)
    for subset in subsets:
        np.add.at(keys, subset, rng.integers(2**64, dtype=np.uint64))
    pairs = rng.integers(n_trials, size=(min(n_trials**2, _MOST_PAIRS), 2))
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    pairs = pairs[np.argsort(keys[pairs].sum(axis=1), kind="stable")]
    matches = np.flatnonzero(np.diff(keys[pairs].sum(axis=1)) == 0)
    if not len(matches):
        return None
    moves = np.hstack([pairs[matches], pairs[matches + 1]])
    # An exchange needs both trials of each pair to share a class, so rare classes need more steps.
    n_steps = int(n_trials * min(5 * len(shares) / shares.min(), 200))
    start = _exchange_pairs(labels, moves, rng.integers(len(moves), size=n_steps))
    drawn = [
        _exchange_pairs(start, moves, rng.integers(len(moves), size=n_steps)) for _ in range(count)
    ]

    # These checks treat the true labels like any other labelling, which keeps the test exact.
    everything = np.array([labels, *drawn])
    agreement = sum(np.mean(everything == k, axis=0) ** 2 for k in range(len(shares)))
    freedom = (1 - np.mean(agreement)) * (count + 1) / count / (1 - shares @ shares)
    n_distinct = len({each.tobytes() for each in everything})
    return everything[1:] if min(freedom, n_distinct / (count + 1)) >= _LEAST_FREEDOM else None


@jit
def _exchange_pairs(labels: np.ndarray, moves: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Apply the exchanges ``moves[steps]`` to a copy of ``labels``; each is its own inverse."""
    labels = labels.copy()
    for step in steps:
        a, b, c, d = moves[step, 0], moves[step, 1], moves[step, 2], moves[step, 3]
        if labels[a] == labels[b] and labels[c] == labels[d]:
            labels[a], labels[b], labels[c], labels[d] = labels[c], labels[d], labels[a], labels[b]
    return labels


def _count_labellings(labels: np.ndarray, cells: np.ndarray) -> int:
    """Count the distinct ways to shuffle ``labels`` within ``cells``, up to a billion."""
    classes = np.unique(labels, return_inverse=True)[1]
    repeats = np.unique(cells * len(labels) + classes, return_counts=True)[1]
    logarithm = gammaln(np.bincount(cells) + 1).sum() - gammaln(repeats + 1).sum()
    return round(np.exp(min(logarithm, np.log(1e9))))


def _scatter_within(values: np.ndarray, cells: np.ndarray) -> float:
    """Return the sum of squares of ``values`` (n_trials, n_columns) about their cells' means."""
    means = np.transpose([np.bincount(cells, each) for each in values.T] / np.bincount(cells))
    return float(np.sum((values - means[cells]) ** 2))
