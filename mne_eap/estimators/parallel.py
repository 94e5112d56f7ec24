"""Tasks on joblib's workers, each with one BLAS thread, so that ``n_jobs`` counts the cores."""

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

# Looking for the loaded BLAS libraries takes longer than a small fit.
_controller = cache(ThreadpoolController)

_lock, _shared_limit, _n_users = threading.Lock(), ExitStack(), 0


def run_tasks(
    function: Callable[..., Any],
    tasks: Iterable[tuple[Any, ...]],
    n_tasks: int,
    n_jobs: int | None,
    threads: bool,
) -> Iterator[Any]:
    """Yield ``function(*task)`` for each task, in order; a task is made only when it is due.

    Compiled work releases the GIL and suits ``threads``; the rest goes to processes. A backend that
    the user has set overrides both.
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
    """Return a bar that shows at MNE's ``"info"`` level and below."""
    with at_level(verbose):
        quiet = logger.getEffectiveLevel() > logging.INFO
    return tqdm(desc=label, total=total, position=position, disable=quiet)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread. Calls from several threads may overlap in any order."""
    _count_user(1)
    try:
        with _limit():  # some libraries have a limit for each thread
            yield
    finally:
        _count_user(-1)


def _limit() -> Any:
    return _controller().limit(limits=1, user_api="blas")


def _count_user(change: int) -> None:
    """Set the limit of the whole process for the first user, and lift it after the last."""
    global _n_users
    with _lock:
        _n_users += change
        if _n_users == 0:
            _shared_limit.close()
        elif _n_users == change:
            # threadpoolctl lets only the thread that set a limit lift it, so one thread does both.
            owner = _shared_limit.enter_context(ThreadPoolExecutor(1))
            limit = owner.submit(_limit).result()
            _shared_limit.callback(lambda: owner.submit(limit.restore_original_limits).result())
