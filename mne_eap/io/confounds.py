"""Confounds as a table of numbers, and their removal by linear regression."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import pinv
from scipy.stats import rankdata

from ..core.normalization import divide
from .trials import TrialData

_ROUNDING = 1e-8  # a standardised confound that varies less than this in a fold counts as constant
_N_ROUNDS = 3  # ranking the residuals restores a little of the confound, so the removal is repeated
# With fewer test trials for each confound, the regression would remove most of a true effect.
_TRIALS_PER_CONFOUND = 3


class Confounds(NamedTuple):
    """The standardised confounds of the training trials and of the test trials."""

    train: np.ndarray  # (n_trials, n_columns)
    test: np.ndarray


def read_confounds(
    confounds: Any, sets: list[tuple[TrialData, np.ndarray]]
) -> tuple[Confounds, list[str]]:
    """Return the confounds of the training and test trials, and the confounds' names.

    ``sets`` holds the data and the selected rows of the training set, then of the test set. A
    column that is not numeric is dummy-coded.
    """
    names = [confounds] if isinstance(confounds, str) else confounds
    # A list with a string for every trial holds the values of one confound, not column names.
    is_short = isinstance(names, list | tuple) and 0 < len(names) < len(sets[0][1])
    are_columns = is_short and all(isinstance(each, str) for each in names)
    if not are_columns and sets[0][0] is not sets[1][0]:
        raise ValueError("With test, confounds must name columns of both sets' metadata.")
    tables = []
    for data, rows in sets:
        if are_columns:
            table = pd.DataFrame({name: data.column(name, "confounds") for name in names})
        elif np.ndim(confounds) in (1, 2):
            table = pd.DataFrame(confounds)
            table = table.iloc[data.per_trial(np.arange(len(table)), "confounds")]
        else:
            raise ValueError("confounds must be metadata columns, or have a row for each trial.")
        tables.append(table := table.iloc[rows].infer_objects())
        if (missing := np.argwhere(table.isna() | table.isin([np.inf, -np.inf]))).size:
            raise ValueError(
                f"The confound {table.columns[missing[0, 1]]!r} has no value for trial "
                f"{rows[missing[0, 0]]}. Drop the trial, or fill the value in."
            )
    values = pd.get_dummies(pd.concat(tables), drop_first=True).to_numpy(float)
    values = values - values[:1]  # a constant is then exactly zero
    values = divide(values - values.mean(axis=0), values.std(axis=0))
    if not values.any():
        raise ValueError(
            "The confounds are the same for every trial, so there is nothing to remove."
        )
    named = [name for name in tables[0].columns if isinstance(name, str)]
    return Confounds(*np.split(values, [len(tables[0])])), named


def check_separable(confounds: np.ndarray, y: np.ndarray, classify: bool) -> None:
    """Refuse confounds that predict ``y`` exactly."""
    targets = 1.0 * (y[:, np.newaxis] == np.unique(y)) if classify else y[:, np.newaxis]
    left = regress_out(targets[np.newaxis], confounds)
    if left[0].var(axis=0).sum() < 1e-6 * targets.var(axis=0).sum():
        raise ValueError(
            "The confounds predict y exactly, so nothing would be left to decode. Their effects "
            "can only be separated if there are trials in which the confounds and y disagree."
        )


def check_test_size(confounds: np.ndarray) -> None:
    """Refuse a test set that is too small to regress out ``confounds`` (n_examples, n_columns)."""
    if len(confounds) <= (needed := _TRIALS_PER_CONFOUND * confounds.shape[1]):
        raise ValueError(
            f"The confounds have {confounds.shape[1]} column(s), so removing them needs more than "
            f"{needed} test trials in each fold, but one fold has {len(confounds)}. Use fewer "
            "folds, or fewer confounds."
        )


def regress_out(
    values: np.ndarray,
    confounds: np.ndarray,
    fitted_to: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """Regress ``confounds`` out of ``values`` (n_windows, n_trials, ...).

    ``fitted_to`` is another pair of values and confounds, such as the training set's, on which to
    estimate the slopes. The mean of the values that the slopes are estimated on is preserved.
    """
    sample, known = fitted_to or (values, confounds)
    centre = known.mean(axis=0)
    slopes = pinv(known - centre, atol=_ROUNDING) @ (sample - sample[:, :1]).reshape(
        *sample.shape[:2], -1
    )
    return values - ((confounds - centre) @ slopes).reshape(values.shape)


def regress_out_of_ranks(values: np.ndarray, confounds: np.ndarray) -> np.ndarray:
    """Regress ``confounds`` out of the ranks of ``values`` (n_sets, n_trials, n_pairs).

    The original values are then reassigned to the trials in the order of the new ranks. Ranks are
    used because decision values that depend on a variance are skewed, so making their means equal
    would leave their medians different. Reassigning keeps the set of values, and therefore the
    numbers of positive and negative decisions.
    """
    ranks, ordered = rankdata(values, axis=1), np.sort(values, axis=1)
    for _ in range(_N_ROUNDS):
        ranks = rankdata(regress_out(ranks, confounds).round(6), axis=1)  # ties stay ties
    places = ranks - 1
    below, above = (each(np.nan_to_num(places)).astype(int) for each in (np.floor, np.ceil))
    return (np.take_along_axis(ordered, below, 1) + np.take_along_axis(ordered, above, 1)) / 2
