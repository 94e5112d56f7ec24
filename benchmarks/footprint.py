"""Measure memory, growth with the number of windows, and the time to start."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc

import jobs
import mne
import sklearn
from speed import race, simulate

FIRST_RUN = """
import numpy as np
from mne_eap import decode
decode(np.random.default_rng(0).standard_normal((40, 8, 4)), np.arange(40) % 2, verbose=False)
"""


def cost(case, seed):
    """Return a job's seconds, the bytes that it keeps, and the most that it holds beyond them."""
    mne.set_log_level("warning")
    (seconds,), _ = race(case, [jobs.ours(1)], seed, rounds=1)
    call = case.job(jobs.ours(1), *simulate(case, seed))
    tracemalloc.start()  # sees the arrays of NumPy and of numba
    result = call.run()
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del result
    return seconds, kept, peak - kept


def cost_within(budget, case, seed):
    """Return :func:`cost` with ``budget`` MiB for Gram matrices."""
    with sklearn.config_context(working_memory=budget):
        return cost(case, seed)


def start_up():
    """Return the seconds of a new process that has to compile, and of one that need not."""
    seconds = []
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
        for _ in range(2):
            start = time.perf_counter()
            subprocess.run([sys.executable, "-c", FIRST_RUN], env=environment, check=True)
            seconds.append(time.perf_counter() - start)
    return seconds
