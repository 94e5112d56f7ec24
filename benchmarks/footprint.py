"""Measure the peak memory of a fit and the time to start, each in a new process (Linux)."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mne
import numpy as np

from mne_eap import EAPSlidingEstimator, simulate_faces

FIRST_FIT = """
import numpy as np
from mne_eap import EAPSlidingEstimator
X = np.random.default_rng(0).standard_normal((40, 8, 4))
EAPSlidingEstimator(verbose=False).fit(X, np.arange(40) % 2).predict(X)
"""


def resident_bytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith(field)).split()[1])


def measure_memory(n_jobs):
    """Print the peak over a process that has the libraries loaded but holds no data."""
    mne.set_log_level("warning")
    EAPSlidingEstimator().fit(simulate_faces(20, rng=0)[0])
    baseline = resident_bytes("VmRSS")
    epochs, _ = simulate_faces(tmin=-0.5, tmax=1.0, rng=0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    pattern = EAPSlidingEstimator(n_jobs=n_jobs).fit(epochs).get_pattern()
    assert np.isfinite(pattern.data).all()
    size, peak = epochs.get_data(copy=False).nbytes, resident_bytes("VmHWM") - baseline
    print(f"n_jobs={n_jobs}: input {size / 1e6:.0f} MB, peak with the input {peak / size:.2f}x")


def main():
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
        for name in ("first run, which compiles", "later runs"):
            start = time.perf_counter()
            subprocess.run([sys.executable, "-c", FIRST_FIT], env=environment, check=True)
            print(
                f"Import, fit and predict, {name}: {time.perf_counter() - start:.1f} s", flush=True
            )
        for n_jobs in ("1", "2"):
            subprocess.run([sys.executable, __file__, n_jobs], env=environment, check=True)


if __name__ == "__main__":
    measure_memory(int(sys.argv[1])) if len(sys.argv) > 1 else main()
