"""The machine that a benchmark runs on (Linux)."""

import multiprocessing
import os
import platform
import re
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path

from joblib.externals.loky import get_reusable_executor
from threadpoolctl import threadpool_info


def on_cores(n_cores, function, calls):
    """Yield ``function(*call)`` from a new process: libraries count the cores as they load."""
    available = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(available)[:n_cores])
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            yield from pool.map(function, *zip(*calls, strict=True))
            pool.submit(stop_workers).result()
    finally:
        os.sched_setaffinity(0, available)


def stop_workers():
    get_reusable_executor().shutdown()  # MNE's would keep their parent alive for minutes


def describe_machine(*names):
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    blas = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
    yield f"- {processor[1] if processor else platform.machine()}, with {blas['internal_api']}"
    yield f"  ({blas.get('architecture')} kernels) and Python {platform.python_version()}"
    yield "- " + ", ".join(f"{name} {version(name)}" for name in names)
