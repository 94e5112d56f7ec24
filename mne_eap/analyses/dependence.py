"""Trials that are not independent: copies, overlapping epochs and blocks of one condition.

A *unit* is a set of trials that depend on each other, or a single independent trial. A unit is
never split between a training and a test set, and is permuted as a whole.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

from ..core.drift import drifts, number_blocks, remove
from ..core.normalization import divide
from ..io.labels import LabelledTrials, count_classes
from ..io.messages import advise
from ..io.windows import WindowedData, split_evenly

# Labels come in blocks if they change from one trial to the next at most _MOST_CHANGES times as
# often as in a random order, and if so few changes have a probability below _ALPHA by chance.
_MOST_CHANGES, _ALPHA = 0.75, 1e-4
_MOST_TRIALS, _MOST_WINDOWS = 1000, 16  # the most that the search for drift uses
# A lower correlation between consecutive trials does not disturb a permutation test.
_LEAST_CORRELATION = 0.15
_LONG_GAP = 1.75  # a gap this many times as long as a short gap has room for another trial
_FEW = 0.25  # rejected trials and breaks can make up to this share of the gaps long
_BLOCKS = "the conditions were recorded in blocks"
_DRIFT = "the conditions come in blocks over which the signal drifts"

# Compared to find overlaps; this many values do not match by chance.
_N_CHANNELS, _N_SAMPLES = 4, 10
_N_HASHED = 32  # channels that identify a trial
_TOLERANCE = 1e-3  # relative to a typical second difference; it allows for rounding to float32
_CHUNK = 2**14  # samples of one channel that are processed at once


class Dependence(NamedTuple):
    """Which trials depend on each other, and why. Each array has an entry for each trial."""

    units: np.ndarray  # the unit of each trial, numbered from 0
    groups: np.ndarray | None  # the user's groups; groups that share a unit are merged
    kept: np.ndarray  # False for an epoch that overlaps an earlier unit
    is_copy: np.ndarray  # True for a copy of an earlier trial
    # Why trials depend on each other; empty if the units are just the trials or the groups.
    causes: list[str]
    # The labels come in blocks, but nothing shows that they were recorded in blocks.
    looks_sorted: bool

    @property
    def advice(self) -> str:
        """A hint to add to an error, in case the blocks only come from sorting the trials."""
        fix = advise("groups=np.arange(n_trials) (test_groups for a test set)", "--randomised")
        hint = f" If the conditions were randomised and only sorted afterwards, pass {fix}."
        return hint * (_BLOCKS in self.causes or _DRIFT in self.causes)

    @property
    def has_one_trial_per_group(self) -> bool:
        """Whether each trial was given a group of its own."""
        return self.groups is not None and len(np.unique(self.groups)) == len(self.groups)

    def of_trials(self, trials: np.ndarray) -> Dependence:
        """Return the dependence among a subset of the trials."""
        return self._replace(
            units=np.unique(self.units[trials], return_inverse=True)[1],
            groups=None if self.groups is None else self.groups[trials],
            kept=self.kept[trials],
            is_copy=self.is_copy[trials],
        )


def find_dependence(
    labelled: LabelledTrials, groups: np.ndarray | None, classify: bool
) -> Dependence:
    """Find the units among the trials of ``labelled``."""
    y, onsets = labelled.y, labelled.events[:, 0]
    trials = np.arange(len(y))
    runs = 0 * trials if groups is None else np.unique(groups, return_inverse=True)[1]
    classes = as_classes(y, classify)
    # If each group has one label, the user has declared which trials belong together.
    declared = groups is not None and is_constant_within(y, runs)
    strata = 0 * runs if declared else runs

    (copies, overlaps), causes = _find_shared(labelled.signals), []
    is_copy = first_trials(copies)[copies] != trials
    if is_copy.any():
        causes.append(f"{is_copy.sum()} of the {len(y)} trials are copies of others")
    units, kept = copies, np.ones(len(y), bool)

    def join(pairs: np.ndarray) -> np.ndarray:
        same_class = (classes[pairs[0]] == classes[pairs[1]]) & (runs[pairs[0]] == runs[pairs[1]])
        return connect(np.c_[[trials, first_trials(units)[units]], pairs[:, same_class]])

    order = np.flatnonzero(~is_copy)
    order = order[np.lexsort((onsets[order], runs[order]))]
    neighbours, crosses = np.array([order[:-1], order[1:]]), False
    (earlier, later, _), in_blocks = overlaps, come_in_blocks(neighbours, classes, strata)
    if overlap_matters := come_in_blocks(_nearest(overlaps), classes, strata):
        between = _lie_between(overlaps, order, classes) & in_blocks
        units = join(np.c_[overlaps[:2], neighbours[:, between]])
        causes.append("overlapping epochs share their labels")
        # If epochs of two conditions overlap, the conditions really were recorded one after the
        # other.
        crosses = bool((classes[earlier] != classes[later]).any())

    looks_sorted = False
    if in_blocks and not declared:
        firsts = order[np.sort(first_trials(units[order]))]
        if crosses or _onsets_show_blocks(labelled, firsts, classes):
            units = join(neighbours)
            causes.append(_BLOCKS)
        elif _shows_drift(labelled, classes, runs, firsts):
            units = join(neighbours)
            causes.append(_DRIFT)
        else:
            looks_sorted = come_in_blocks(np.array([firsts[:-1], firsts[1:]]), classes, strata)
    if overlap_matters:
        kept = ~np.isin(copies, copies[later[units[earlier] != units[later]]])

    if groups is not None and not is_constant_within(runs, units):
        links = [[trials, first_trials(each)[each]] for each in (runs, units)]
        groups = runs = connect(np.hstack(links))
        causes.append("some copies lie in different groups, which therefore count as one")
    units = runs if declared else units
    return Dependence(units, groups, kept, is_copy, causes, looks_sorted)


def _find_shared(windows: WindowedData) -> tuple[np.ndarray, np.ndarray]:
    """Return an ID for each trial that its copies share, and the overlaps that are not copies."""
    overlaps, originals = find_overlaps(windows, windows), find_originals(windows)
    copies = connect(np.c_[[np.arange(len(originals)), originals], overlaps[:2, overlaps[2] == 0]])
    return copies, overlaps[:, overlaps[2] > 0]


def _nearest(overlaps: np.ndarray) -> np.ndarray:
    """Pair each earlier trial with the later one that it overlaps most, shape (2, n_pairs)."""
    pairs = overlaps[:2, np.argsort(overlaps[2], kind="stable")]
    return pairs[:, np.unique(pairs[0], return_index=True)[1]]


def _onsets_show_blocks(labelled: LabelledTrials, order: np.ndarray, classes: np.ndarray) -> bool:
    """Whether trials of one class that are adjacent in ``order`` were also recorded in a row.

    If interleaved conditions were selected and then concatenated, the onsets of each condition have
    gaps where the trials of the other conditions were.
    """
    if labelled.has_true_onsets:
        return True
    onsets, numbers, _ = labelled.events[order].T
    same_class = classes[order[1:]] == classes[order[:-1]]
    gaps, owners = np.abs(np.diff(onsets))[same_class], classes[order[1:]][same_class]
    # Onsets on a regular grid may be placeholders, not the real times.
    if not gaps.size or not gaps.all() or not (gaps % gaps.min()).any():
        return False
    has_room = (np.diff(numbers)[same_class] > 1) | (gaps > _LONG_GAP * np.quantile(gaps, 0.1))
    return all(has_room[owners == each].mean() < _FEW for each in np.unique(owners))


def first_trials(units: np.ndarray) -> np.ndarray:
    """Return the index of each unit's first trial."""
    return np.unique(units, return_index=True)[1]


def is_constant_within(values: np.ndarray, units: np.ndarray) -> bool:
    """Whether ``values`` is the same for all the trials of each unit."""
    return bool(np.all(values == values[first_trials(units)][units]))


def connect(pairs: np.ndarray) -> np.ndarray:
    """Label the connected components of ``pairs`` (2, n_pairs), which must include every trial."""
    graph = sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (pairs.max() + 1,) * 2)
    return sparse.csgraph.connected_components(graph, directed=False)[1].astype(np.intp)


def come_in_blocks(pairs: np.ndarray, classes: np.ndarray, strata: np.ndarray) -> bool:
    """Whether neighbouring trials share their class far more often than a random order gives."""
    first, second = pairs[:, strata[pairs[0]] == strata[pairs[1]]]
    if not len(first):
        return False
    counts = stats.contingency.crosstab(strata, classes).count
    totals = counts.sum(axis=1)
    rates = 1 - np.sum(counts * (counts - 1), axis=1) / np.maximum(totals * (totals - 1), 1)
    rate, n_changes = rates[strata[first]].mean(), np.sum(classes[first] != classes[second])
    rare = n_changes <= _MOST_CHANGES * rate * len(first)
    return bool(rare and stats.binom.cdf(n_changes, len(first), rate) < _ALPHA)


def as_classes(y: np.ndarray, classify: bool) -> np.ndarray:
    """Return class indices. A continuous target with few ties is split at its median."""
    names, classes = np.unique(y, return_inverse=True)
    return classes if classify or 2 * len(names) <= len(y) else 1 * (y > np.median(y))


def _lie_between(overlaps: np.ndarray, order: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Mark the adjacent pairs in ``order`` that lie between two overlapping trials of one block.

    Decimated epochs can overlap in time without sharing any sample, so some overlaps are not found
    in the data.
    """
    places = np.zeros(len(classes), np.intp)
    places[order] = np.arange(len(order))
    blocks = number_blocks(classes[order])
    spans = np.sort(places[overlaps[:2, np.isin(overlaps[:2], order).all(axis=0)]], axis=0)
    starts, stops = (
        np.bincount(each, minlength=len(order)) for each in spans[:, np.equal(*blocks[spans])]
    )
    return np.cumsum(starts - stops)[:-1] > 0


def is_autocorrelated(labelled: LabelledTrials) -> bool:
    """Whether the decoded values of one trial of a class predict those of the next."""
    y = labelled.y
    values = labelled.windows.thinned(4).levels().swapaxes(0, 1).reshape(len(y), -1)
    parts = [values[y == name] - values[y == name].mean(axis=0) for name in np.unique(y)]
    products = np.vstack([each[1:] * each[:-1] for each in parts]).sum(axis=0)
    squares = np.sum(np.vstack(parts) ** 2, axis=0)
    return bool(divide(products, squares).mean() > _LEAST_CORRELATION)


def _shows_drift(
    labelled: LabelledTrials, classes: np.ndarray, runs: np.ndarray, order: np.ndarray
) -> bool:
    """Look for drift in the decoded values, in their mean over time and in their variance."""
    order = order[:: -(-len(order) // _MOST_TRIALS)]
    y, codes = labelled.y, labelled.events[order, 2]
    values = labelled.windows.of_trials(order).thinned(_MOST_WINDOWS).levels()
    values = np.moveaxis(values.reshape(len(values), len(order), -1), 0, -1)
    known = (runs[order, np.newaxis] == np.unique(runs[order])).astype(np.float64)
    # If the trials are sorted by a continuous y, its effect must not count as drift.
    if not is_constant_within(y, classes):
        known = np.c_[known, np.vander(stats.zscore(y[order]), 4)]
    # A class may pool several event codes, each of which was sorted into its own block.
    kinds = np.unique([classes[order], codes], axis=1, return_inverse=True)[1].ravel()
    are_apart = number_blocks(kinds)[-1] == kinds.max() and np.bincount(kinds).min() > 3
    views = (values.reshape(len(order), -1), values.mean(axis=-1), values.std(axis=-1))
    return any(
        drifts(remove(known, each - each[0]), kinds if are_apart else classes[order])
        for each in views
    )


def fingerprint(windows: WindowedData) -> list[int | None]:
    """Return a hash of each trial, or None if it has too few distinct values to identify it."""
    windows = replace(windows, features=windows.features.flat[_sample_channels(windows, _N_HASHED)])
    values = windows[:].swapaxes(0, 1).reshape(len(windows.rows), -1)
    low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    varied = ((low < values) & (values < high)).any(axis=1)
    return [hash(each.tobytes()) if ok else None for each, ok in zip(values, varied, strict=True)]


def find_originals(windows: WindowedData) -> np.ndarray:
    """Return, for each trial, the index of the first trial that is identical to it."""
    firsts: dict[int, int] = {}
    hashes = enumerate(fingerprint(windows.thinned(max(4, 4 * _N_HASHED // windows.features.size))))
    return np.array([k if each is None else firsts.setdefault(each, k) for k, each in hashes])


def find_overlaps(earlier: WindowedData, later: WindowedData) -> np.ndarray:
    """Find overlaps, by searching ``later`` for the last samples of each trial of ``earlier``.

    The search uses the data, because an array has no events. The result has shape (3, n_pairs). Its
    rows are the earlier trial, the later trial, and the number of samples between their ends.
    """
    n_times, none = later.data.shape[-1], np.empty((3, 0), np.intp)
    if min(n_times, earlier.data.shape[-1]) < _N_SAMPLES:
        return none
    channels = _sample_channels(earlier, _N_CHANNELS)
    ends = _second_differences(earlier, earlier.rows, channels, slice(-_N_SAMPLES, None))
    # Mix the channels into one signal. With irrational weights, integer data do not cancel.
    weights = divide(np.sqrt(2.0 + channels), np.median(np.abs(ends), axis=(0, 2)))
    ends = weights @ ends
    tolerance = _TOLERANCE * np.median(np.abs(ends))
    sought = np.flatnonzero(np.abs(ends[:, -1]) > tolerance)  # a flat end would match any other
    if not sought.size:
        return none
    sought = sought[np.argsort(ends[sought, -1])]
    borders = (ends[sought[1:], -1] + ends[sought[:-1], -1]) / 2

    found = []
    for chunk in split_evenly(len(later.rows), max(1, _CHUNK // n_times)):
        signal = weights @ _second_differences(later, later.rows[chunk], channels, slice(None))
        spans = np.lib.stride_tricks.sliding_window_view(signal, ends.shape[1], axis=1)
        nearest = sought[np.searchsorted(borders, spans[..., -1])]
        trials, starts = np.nonzero(np.abs(spans[..., 0] - ends[nearest, 0]) < tolerance)
        sources = nearest[trials, starts]
        same = np.abs(spans[trials, starts] - ends[sources]).max(axis=1) < tolerance
        found.append(
            np.array([sources, chunk.start + trials, spans.shape[1] - 1 - starts])[:, same]
        )
    return np.hstack(found)


def _sample_channels(windows: WindowedData, most: int) -> np.ndarray:
    """Return the indices of at most ``most`` channels, evenly spaced among all of them."""
    count = windows.features.size
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def _second_differences(
    windows: WindowedData, rows: np.ndarray, channels: np.ndarray, samples: slice
) -> np.ndarray:
    """Return second differences in time, which baseline correction and detrending preserve."""
    values = windows.data[rows[:, np.newaxis], windows.features.flat[channels], samples]
    return np.diff(np.where(np.isfinite(values), values, 0).astype(np.float64), 2)


def check_transfer(train: LabelledTrials, test: LabelledTrials, classify: bool) -> None:
    """Refuse a test set that has unknown labels, or that shares data with the training set."""
    if classify:
        known, found = (count_classes(each.y) for each in (train, test))
        if not set(found) <= set(known):
            raise ValueError(
                f"The test trials are labelled {found}, but the training trials {known}. Give "
                "them the same labels with test_y, or select the same conditions with contrast."
            )
    if count := _count_shared(train, test):
        raise ValueError(
            f"{count} of the {len(test.y)} test trials are also training trials, which "
            "would inflate the scores. Drop them from one of the two sets."
        )
    classes = as_classes(np.r_[train.y, test.y], classify)
    offsets = np.array([[0], [len(train.y)]])
    for direction in (1, -1):
        overlaps = find_overlaps(*(train.signals, test.signals)[::direction])
        if come_in_blocks(_nearest(overlaps) + offsets[::direction], classes, 0 * classes):
            raise ValueError(
                "The test trials overlap training trials that have the same labels, which would "
                "inflate the scores. Take the two sets from separate blocks of the recording."
            )


def _count_shared(train: LabelledTrials, test: LabelledTrials) -> int:
    """Count the test trials that equal a training trial, at times that both sets have."""
    shift = 0
    if train.layout.sfreq is not None:
        shift = round((test.layout.tmin - train.layout.tmin) * train.layout.sfreq)
    start, stop = max(0, shift), min(train.layout.shape[-1], shift + test.layout.shape[-1])
    if start >= stop:
        return 0
    spans = np.linspace(start, stop - 1, 4).astype(int)[:, np.newaxis] + [0, 1]
    seen = set(fingerprint(replace(train.signals, spans=spans))) - {None}
    return sum(each in seen for each in fingerprint(replace(test.signals, spans=spans - shift)))
