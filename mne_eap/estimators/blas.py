"""One BLAS thread for each task, so that ``n_jobs`` is the number of cores in use."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# Looking for the loaded BLAS libraries takes longer than a small fit.
_controller = cache(ThreadpoolController)

_lock, _shared_limit, _n_users = threading.Lock(), ExitStack(), 0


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
