"""The loop over frequencies, patches, windows and permutations."""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs

from ..estimators.parallel import progress_bar, run_tasks
from ..io.windows import split_evenly
from .fold import Fold
from .study import Study
from .survey import Piece, Survey

_PATCHES_PER_TASK = 16
_SVMS_PER_WINDOW = 128  # in a task whose orders share a Gram matrix, which costs about ten of them


class Place(NamedTuple):
    """The part of a survey that one task does."""

    band: int
    patches: slice
    windows: slice
    orders: slice


def make_survey(study: Study, whole: Fold | None, keeps_sides: bool) -> Survey:
    """Take from a study what a task needs, which is none of its data."""
    return Survey(
        folds=study.folds,
        whole=whole,
        whiten=study.whiten,
        generalize=study.generalize,
        transfers=study.test is not study.train,
        keeps_sides=keeps_sides and study.planner.size == 1,
    )


def run_survey(
    work: Callable[..., Any],
    study: Study,
    survey: Survey,
    patches: list[np.ndarray] | None,
    orders: np.ndarray | None,
    label: str,
) -> Iterator[tuple[Place, Any]]:
    """Yield each place with ``work(survey, piece, orders)``.

    None for ``patches`` is one of all the channels, and None for ``orders`` moves no label.
    """
    patches = [np.arange(len(study.train.layout.picks))] if patches is None else patches
    shared = orders is not None and survey.shares_gram(study.folds[0])
    n_orders, n_windows = 1 if orders is None else len(orders), len(study.seeds)
    bands = study.train.bands
    # These runs do not depend on n_jobs, so neither does any rounding.
    order_runs = split_evenly(n_orders, _SVMS_PER_WINDOW if shared else 1)
    patches_per_task = max(1, _PATCHES_PER_TASK // order_runs[0].stop)
    patch_runs = split_evenly(len(patches), 1 if study.whiten else patches_per_task)
    n_shares = effective_n_jobs(study.n_jobs) / (len(bands) * len(patch_runs) * len(order_runs))
    widest = bands[0].of_channels(max(patches, key=len))
    # A whitener is fitted to all the windows.
    blocks = [slice(0, n_windows)] if study.whiten else widest.blocks(math.ceil(n_shares))
    axes = (range(len(bands)), patch_runs, blocks, order_runs)

    def places() -> Iterator[Place]:
        return map(Place._make, product(*axes))

    tasks = (
        (survey, _cut(study, patches, each), orders if orders is None else orders[each.orders])
        for each in places()
    )
    total = len(bands) * len(patches) * n_windows * n_orders
    n_fits = total * (1 if shared else len(study.folds) + 1)
    threads = study.suits_threads(widest.features.size, n_fits)
    running = run_tasks(work, tasks, math.prod(map(len, axes)), study.n_jobs, threads)
    with progress_bar(label, total, study.verbose) as bar:
        for place, result in zip(places(), running, strict=True):
            yield place, result
            bar.update(math.prod(each.stop - each.start for each in place[1:]))


def _cut(study: Study, patches: list[np.ndarray], place: Place) -> Piece:
    """Narrow the data to what a place needs, which is all that its task will carry."""
    own = patches[place.patches]
    channels = np.unique(np.concatenate(own))
    train = test = study.train.bands[place.band].of_channels(channels).of_windows(place.windows)
    if study.generalize or study.test is not study.train:
        test = study.test.bands[place.band].of_channels(channels)
        test = test if study.generalize else test.of_windows(place.windows)
    local = [np.searchsorted(channels, patch) for patch in own]
    return Piece(study.seeds[place.windows], train, test, local)
