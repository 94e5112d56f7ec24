"""Which trials each model learns from, and which it is tested on."""

import copy
import warnings
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)

from ..boundary.labels import count_classes
from ..estimators.reading import is_own_splitter, needs_groups

Split = tuple[np.ndarray, np.ndarray]


def make_splits(
    cv: Any,
    y: np.ndarray,
    groups: np.ndarray | None,
    classify: bool,
    n_repeats: int,
    rng: np.random.Generator,
) -> list[Split]:
    """List the training and test indices of every fold, one repeat after another."""
    if cv is None or isinstance(cv, Integral):
        n_folds = 5 if cv is None else int(cv)
        _check_enough(n_folds, y, groups, classify)
        kind = [[KFold, StratifiedKFold], [GroupKFold, StratifiedGroupKFold]][groups is not None]
        seeds = [None] if n_repeats == 1 else rng.integers(2**32, size=n_repeats).tolist()
        splitters = [
            kind[classify](n_folds, shuffle=seed is not None, random_state=seed) for seed in seeds
        ]
    else:
        splitters = [copy.deepcopy(check_cv(cv))] * n_repeats
    told = groups if needs_groups(splitters[0]) or is_own_splitter(splitters[0]) else None
    splits = [
        _check_split(train, test, len(y))
        for splitter in splitters
        for train, test in splitter.split(np.zeros((len(y), 1)), y, told)
    ]
    if not splits:
        raise ValueError("cv gives no folds. If it is a generator, it may have been used up.")
    if not classify and groups is None and (cv is None or isinstance(cv, Integral)):
        _warn_if_sorted(y, [test for _, test in splits])
    return splits


def _warn_if_sorted(y: np.ndarray, tests: list[np.ndarray]) -> None:
    if min(map(len, tests)) > 3 and np.mean([y[test].var() for test in tests]) < y.var() / 3:
        warnings.warn(
            "The trials are roughly sorted by y, so each unshuffled fold tests on values that its "
            "model has not seen, and scores far too low. Pass cv=KFold(shuffle=True).",
            stacklevel=6,
        )


def _check_enough(n_folds: int, y: np.ndarray, groups: np.ndarray | None, classify: bool) -> None:
    if classify and min(count_classes(y).values()) < n_folds:
        raise ValueError(
            f"cv={n_folds} needs at least {n_folds} trials of each class, but their counts are "
            f"{count_classes(y)}."
        )
    if groups is not None and (n_groups := len(np.unique(groups))) < n_folds:
        raise ValueError(
            f"cv={n_folds} needs at least {n_folds} groups, but there are {n_groups}. Lower cv, or "
            "pass LeaveOneGroupOut()."
        )


def _check_split(train: Any, test: Any, n_trials: int) -> Split:
    if not (len(train) and len(test)):
        raise ValueError(f"cv gives a fold of {len(train)} training and {len(test)} test trials.")
    try:
        train, test = (np.arange(n_trials)[np.asarray(side)] for side in (train, test))
    except IndexError as error:
        raise ValueError(
            f"cv must index the {n_trials} trials that contrast and rejection leave: {error}."
        ) from error
    if shared := len(np.intersect1d(train, test)):
        raise ValueError(f"cv gives a fold that tests on {shared} of its own training trials.")
    return train, test


def check_groups_apart(splits: Iterable[Split], groups: np.ndarray, cv: Any) -> None:
    """Refuse a splitter that takes no notice of ``groups``."""
    if cv is None or isinstance(cv, Integral) or needs_groups(cv) or is_own_splitter(cv):
        return
    if any(np.isin(groups[test], groups[train]).any() for train, test in splits):
        raise ValueError(
            f"groups were given, but cv ({type(cv).__name__}) puts trials of one group on both "
            "sides of a fold. Pass a number of folds, or a splitter such as LeaveOneGroupOut()."
        )


def check_repeats_differ(
    splits: list[Split], n_repeats: int, cv: Any, groups: np.ndarray | None
) -> None:
    """Refuse repeats that would only look like more evidence."""
    n_folds = len(splits) // n_repeats
    pairs = zip(splits[:n_folds], splits[n_folds : 2 * n_folds], strict=False)
    if n_repeats > 1 and isinstance(cv, Integral) and groups is not None and cv == len(set(groups)):
        raise ValueError(
            f"With {cv} groups in {cv} folds, n_repeats={n_repeats} would repeat the very same "
            "folds. Leave it out, or lower cv."
        )
    if n_repeats == 1 or isinstance(cv, Integral):
        return
    if all(np.array_equal(first[1], second[1]) for first, second in pairs):
        raise ValueError(
            f"n_repeats={n_repeats} would repeat the very same folds. Give cv as a number, use a "
            "splitter such as RepeatedStratifiedKFold, or add pseudo_trials."
        )
