"""The training and test trials of each fold, and their averaging into pseudo-trials."""

import copy
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)

from ..estimators.inspection import is_own_splitter, needs_groups
from ..io.labels import count_classes
from ..io.messages import advise, option, warn
from ..io.text import join
from .dependence import Dependence, first_trials

Split = tuple[np.ndarray, np.ndarray]


def make_splits(
    cv: Any,
    y: np.ndarray,
    dependence: Dependence,
    classify: bool,
    n_repeats: int,
    rng: np.random.Generator,
) -> list[Split]:
    """List the training and test indices of every fold, one repeat after another."""
    units, groups = dependence.units, dependence.groups
    is_number = cv is None or isinstance(cv, Integral)
    # Folds that the user fixed cannot be rebuilt from units, so they are only checked.
    is_fixed = isinstance(cv, PredefinedSplit) or is_own_splitter(cv) or not hasattr(cv, "split")
    by_unit = bool(dependence.causes) and groups is None and (is_number or not is_fixed)
    labels = y[first_trials(units)] if by_unit else y
    if is_number:
        n_folds = 5 if cv is None else int(cv)
        if by_unit:
            _check_enough_units(n_folds, labels, classify, dependence)
        _check_enough(n_folds, y, groups, classify)
        kind = [[KFold, StratifiedKFold], [GroupKFold, StratifiedGroupKFold]][groups is not None]
        seeds = [None] if n_repeats == 1 else rng.integers(2**32, size=n_repeats).tolist()
        splitters = [
            kind[classify](n_folds, shuffle=seed is not None, random_state=seed) for seed in seeds
        ]
    else:
        splitters = [copy.deepcopy(check_cv(cv))] * n_repeats
        if by_unit:
            _check_enough_units(_least_units(splitters[0]), labels, classify, dependence)
    passed_groups = groups if needs_groups(splitters[0]) or is_own_splitter(splitters[0]) else None
    splits = [
        _check_split(train, test, len(labels))
        for splitter in splitters
        for train, test in splitter.split(np.zeros((len(labels), 1)), labels, passed_groups)
    ]
    if not splits:
        raise ValueError("cv gives no folds. If it is a generator, it may have been used up.")
    if groups is not None and passed_groups is None and _divides(splits, groups):
        raise ValueError(
            f"groups were given, but cv ({type(cv).__name__}) puts trials of one group in both the "
            "training and the test set. Pass a number of folds, or a splitter such as "
            "LeaveOneGroupOut()."
        )
    if by_unit:
        splits = [(_trials_of(train, units), _trials_of(test, units)) for train, test in splits]
    elif dependence.causes and _divides(splits, units):
        raise ValueError(
            "cv puts trials that depend on each other in both the training and the test set: "
            f"{join(dependence.causes)}. Pass a number of folds, which keeps such trials together."
        )
    return splits


def _trials_of(chosen: np.ndarray, units: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.isin(units, chosen))


def _divides(splits: Iterable[Split], groups: np.ndarray) -> bool:
    return any(np.isin(groups[test], groups[train]).any() for train, test in splits)


def _least_units(splitter: Any) -> int:
    """Return how many units of each class a splitter needs."""
    return splitter.n_splits if isinstance(splitter, KFold | StratifiedKFold) else 2


def _check_enough_units(
    n_folds: int, labels: np.ndarray, classify: bool, dependence: Dependence
) -> None:
    counts = count_classes(labels) if classify else {"y": len(labels)}
    if (least := min(counts.values())) < n_folds:
        raise ValueError(
            f"The trials are not independent: {join(dependence.causes)}. Each set of dependent "
            "trials must be held out as a whole, or their shared noise would inflate the scores. "
            f"The numbers of such sets are {counts}, but {n_folds} folds need at least {n_folds} "
            "of each. "
            + (f"Pass {option('cv', least)}." if least > 1 else "No valid test is possible.")
            + dependence.advice
        )


def shuffle_if_sorted(cv: Any, y: np.ndarray, dependence: Dependence) -> Any:
    """Return shuffled folds in place of a number, if independent trials are sorted by ``y``.

    Unshuffled folds would test each model on values of a continuous ``y`` that it was not trained
    on. But if ``y`` changed slowly during the recording, shuffled folds would decode drift.
    """
    n_folds = 5 if cv is None else cv
    if not isinstance(n_folds, Integral) or not 1 < int(n_folds) <= len(y) // 4:
        return cv
    if np.mean([each.var() for each in np.array_split(y, int(n_folds))]) >= y.var() / 3:
        return cv
    if not dependence.looks_sorted and not dependence.causes:
        return KFold(n_folds, shuffle=True, random_state=0)
    warn(
        "The trials are roughly sorted by y, so each fold tests on values of y that its model was "
        "not trained on, and the scores will be too low. If the trials were recorded in random "
        "order and sorted afterwards, pass groups=np.arange(n_trials), and the folds are shuffled."
    )
    return cv


def _check_enough(n_folds: int, y: np.ndarray, groups: np.ndarray | None, classify: bool) -> None:
    if classify and min(count_classes(y).values()) < n_folds:
        raise ValueError(
            f"{option('cv', n_folds)} needs at least {n_folds} trials of each class, but their "
            f"counts are {count_classes(y)}."
        )
    if groups is not None and (n_groups := len(np.unique(groups))) < n_folds:
        raise ValueError(
            f"{option('cv', n_folds)} needs at least {n_folds} groups, but there are {n_groups}. "
            f"Lower {option('cv')}{advise(', or pass LeaveOneGroupOut()', '')}."
        )


def _check_split(train: Any, test: Any, n_trials: int) -> Split:
    if not (len(train) and len(test)):
        raise ValueError(f"cv gives a fold of {len(train)} training and {len(test)} test trials.")
    try:
        train, test = (np.arange(n_trials)[np.asarray(subset)] for subset in (train, test))
    except IndexError as error:
        raise ValueError(
            f"The indices in cv must refer to the {n_trials} trials that remain after rejection "
            f"and selection by contrast: {error}."
        ) from error
    if shared := len(np.intersect1d(train, test)):
        raise ValueError(f"cv gives a fold that tests on {shared} of its own training trials.")
    return train, test


def follows_order(cv: Any, n_repeats: int) -> bool:
    """Whether a classifier's folds are stratified and unshuffled."""
    if cv is None or isinstance(cv, Integral):
        return n_repeats == 1
    return isinstance(cv, StratifiedKFold) and not cv.shuffle


def count_folds(cv: Any, n_trials: int) -> int:
    """Return the number of folds, or 1 if that is unknown until they are made."""
    count = cv if isinstance(cv, Integral) else getattr(cv, "n_splits", 1)
    return min(int(count), n_trials)


def check_repeats_differ(
    splits: list[Split], n_repeats: int, cv: Any, groups: np.ndarray | None
) -> None:
    """Refuse repeats that would all have the same folds."""
    n_folds = len(splits) // n_repeats
    pairs = zip(splits[:n_folds], splits[n_folds : 2 * n_folds], strict=False)
    if n_repeats > 1 and isinstance(cv, Integral) and groups is not None and cv == len(set(groups)):
        raise ValueError(
            f"With {cv} groups in {cv} folds, n_repeats={n_repeats} would repeat the very same "
            "folds. Leave out n_repeats, or lower cv."
        )
    if n_repeats == 1 or isinstance(cv, Integral):
        return
    if all(np.array_equal(first[1], second[1]) for first, second in pairs):
        raise ValueError(
            f"n_repeats={n_repeats} would repeat the very same folds. Give cv as a number, use a "
            "splitter such as RepeatedStratifiedKFold, or add pseudo_trials."
        )


def draw_examples(
    rows: np.ndarray,
    y: np.ndarray,
    size: int,
    rng: np.random.Generator,
    groups: np.ndarray | None = None,
) -> np.ndarray:
    """Choose at random which of ``rows`` to average into each pseudo-trial, (n_examples, size).

    The trials of a pseudo-trial share their class and group. Trials that are left over are dropped:
    an average of fewer trials would have a larger variance, by which a kernel SVM could tell the
    classes apart in pure noise.
    """
    if size == 1:
        return rows[:, np.newaxis]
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
        where = "" if groups is None else " (within one group)"
        raise ValueError(
            f"pseudo_trials={size} needs {size} trials of each class{where} in every training and "
            f"test set, but one set has {count_classes(y[rows])}. Average fewer trials, or use "
            "fewer folds."
        )
    return members[np.argsort(members[:, 0])]


def check_copies_even(y: np.ndarray, is_copy: np.ndarray) -> None:
    """Refuse classes with unequal shares of copies, which make pseudo-trials noisier."""
    if len({is_copy[y == name].mean() for name in np.unique(y)}) > 1:
        raise ValueError(
            f"Some trials are copies of others: {count_classes(y[is_copy])}. Averages that hold "
            "copies are noisier, so the classes could be told apart by their noise alone. Drop the "
            "copies, or leave out pseudo_trials."
        )
