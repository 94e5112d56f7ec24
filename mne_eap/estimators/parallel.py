"""The loop over windows."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

from ..boundary.verbosity import Verbose, at_level, logger
from ..boundary.windowed import WindowedData

# Looking for the loaded BLAS libraries takes longer than a small fit.
_thread_pools = cache(ThreadpoolController)


def run_tasks(
    function: Callable[..., Any],
    tasks: Iterable[tuple[Any, ...]],
    n_tasks: int,
    n_jobs: int | None,
    threads: bool,
) -> Iterator[Any]:
    """Yield ``function(*task)`` for each task, in order; a task is made only when it is due.

    Compiled work releases the GIL and suits ``threads``; the rest goes to processes. A backend that
    the user has set overrides both. BLAS gets one thread, so ``n_jobs`` is the cores in use.
    """
    parallel = Parallel(
        min(effective_n_jobs(n_jobs), n_tasks),
        prefer="threads" if threads else "processes",
        return_as="generator",
        max_nbytes=None,
    )
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield from parallel(delayed(function)(*task) for task in tasks)


def map_windows(
    function: Callable[[Any, np.ndarray], Any],
    items: Sequence[Any],
    windows: WindowedData,
    n_jobs: int | None,
    compiled: bool,
) -> Iterator[Any]:
    """Yield ``function(item, trials)`` for each window and its item, in order."""
    blocks = windows.blocks(effective_n_jobs(n_jobs))
    tasks = ((function, items[block], windows.of_windows(block)) for block in blocks)
    for results in run_tasks(_run, tasks, len(blocks), n_jobs, compiled):
        yield from results


def _run(
    function: Callable[[Any, np.ndarray], Any], items: Sequence[Any], block: WindowedData
) -> list[Any]:
    return [function(item, trials) for item, trials in zip(items, block[:], strict=True)]


def progress_bar(label: str, total: int, verbose: Verbose, position: int = 0) -> tqdm:
    """Return a bar that shows at MNE's ``"info"`` level and below."""
    with at_level(verbose):
        quiet = logger.getEffectiveLevel() > logging.INFO
    return tqdm(desc=label, total=total, position=position, disable=quiet)
