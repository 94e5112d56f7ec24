"""Running tasks with joblib. Each has one BLAS thread, so ``n_jobs`` is the number of cores."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

from ..io.messages import Verbose, at_level, logger

# Cached, because finding the loaded BLAS libraries takes longer than a small fit.
_controller = cache(ThreadpoolController)

_lock, _shared_limit, _n_users = threading.Lock(), ExitStack(), 0


def run_tasks(
    function: Callable[..., Any],
    tasks: Iterable[tuple[Any, ...]],
    n_tasks: int,
    n_jobs: int | None,
    threads: bool,
) -> Iterator[Any]:
    """Yield ``function(*task)`` for each task, in order. ``tasks`` is consumed lazily.

    Pass ``threads=True`` for compiled work that releases the GIL; other work runs in processes. A
    joblib backend that the user has set overrides this choice.
    """
    parallel = Parallel(
        min(effective_n_jobs(n_jobs), n_tasks),
        prefer="threads" if threads else "processes",
        return_as="generator" if get_active_backend()[0].supports_return_generator else "list",
        max_nbytes=None,
    )
    with one_blas_thread():
        yield from parallel(delayed(_run_task)(function, task) for task in tasks)


def _run_task(function: Callable[..., Any], task: tuple[Any, ...]) -> Any:
    with one_blas_thread():  # a worker process does not inherit the caller's limit
        return function(*task)


def progress_bar(label: str, total: int, verbose: Verbose, position: int = 0) -> tqdm:
    """Return a progress bar that is shown if MNE's log level is ``"info"`` or more verbose."""
    with at_level(verbose):
        quiet = logger.getEffectiveLevel() > logging.INFO
    return tqdm(desc=label, total=total, position=position, disable=quiet)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread. Calls from several threads may overlap in any order."""
    _count_user(1)
    try:
        with _limit():  # some BLAS libraries keep a separate limit for each thread
            yield
    finally:
        _count_user(-1)


def _limit() -> Any:
    return _controller().limit(limits=1, user_api="blas")


def _count_user(change: int) -> None:
    """Count active callers. The first sets the process-wide BLAS limit, and the last lifts it."""
    global _n_users
    with _lock:
        _n_users += change
        if _n_users == 0:
            _shared_limit.close()
        elif _n_users == change:
            # Only the thread that set a limit can lift it, so a dedicated thread does both.
            owner = _shared_limit.enter_context(ThreadPoolExecutor(1))
            limit = owner.submit(_limit).result()
            _shared_limit.callback(lambda: owner.submit(limit.restore_original_limits).result())
