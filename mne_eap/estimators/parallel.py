"""The loop over windows."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from ..boundary.layout import WindowedData

_MAX_BLOCK = 16  # windows in a task; fewer would waste most of each cache line of samples

# Looking for the loaded BLAS libraries takes longer than a small fit.
_thread_pools = cache(ThreadpoolController)


def map_windows(
    function: Callable[[Any, np.ndarray], Any],
    items: Sequence[Any],
    windows: WindowedData,
    n_jobs: int | None,
    compiled: bool,
) -> Iterator[Any]:
    """Yield ``function(item, trials)`` for each window and its item, in order.

    Compiled work releases the GIL and is split over threads; the rest goes to processes. BLAS
    gets one thread, so ``n_jobs`` is the number of cores in use.
    """
    n_workers = min(effective_n_jobs(n_jobs), len(windows))
    size = int(np.clip(len(windows) // (8 * n_workers), 1, _MAX_BLOCK))
    blocks = [slice(start, start + size) for start in range(0, len(windows), size)]
    parallel = Parallel(
        n_workers,
        prefer="threads" if compiled else "processes",
        return_as="generator",
        max_nbytes=None,
    )
    with _thread_pools().limit(limits=1, user_api="blas"):
        tasks = (delayed(_run)(function, items[block], windows[block]) for block in blocks)
        for results in parallel(tasks):
            yield from results


def _run(
    function: Callable[[Any, np.ndarray], Any], items: Sequence[Any], block: np.ndarray
) -> list[Any]:
    return [function(item, trials) for item, trials in zip(items, block, strict=True)]
