"""Interrupts, the compile cache and memory."""

import os
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import mne_eap
from mne_eap import EAPSlidingEstimator

ENDLESS_FIT = """
import sys
import numpy as np
from sklearn.svm import SVC
from mne_eap import EAPSlidingEstimator
X, y = np.random.default_rng(0).standard_normal((600, 3, 400)), np.arange(600) % 2
est = EAPSlidingEstimator(SVC(kernel="linear"), n_jobs=int(sys.argv[1]), verbose=False)
est.fit(X[..., :2].copy(), y)
print("warm", flush=True)
est.set_params(base_estimator__C=1e12).fit(X, y)
"""


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
@pytest.mark.parametrize("n_jobs", ["1", "2"])
@pytest.mark.slow
def test_ctrl_c_stops_a_long_fit(n_jobs):
    # A shell starts background jobs with SIGINT ignored.
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + ENDLESS_FIT
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script, n_jobs], **pipes) as process:
        try:
            assert process.stdout.readline() == "warm\n"
            time.sleep(1)
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=30)[1]
        finally:
            process.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="relies on XDG_CACHE_HOME")
@pytest.mark.slow
def test_compiled_code_is_cached_elsewhere_if_the_package_folder_refuses(tmp_path):
    package = Path(mne_eap.__file__).parent
    shutil.copytree(package, tmp_path / "mne_eap", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "mne_eap/core/__pycache__").touch()  # stops root too, as permissions would not
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache"), "NUMBA_CACHE_DIR": ""}
    script = (
        "from mne_eap.core.jit import dot, jit, np; dot = jit(dot)\n"
        "print(dot(np.ones(2), np.ones(2)), len(dot.stats.cache_hits))"
    )
    command = [sys.executable, "-c", script]
    runs = [subprocess.check_output(command, cwd=tmp_path, env=environment) for _ in range(2)]
    assert runs == [b"2.0 0\n", b"2.0 1\n"]
    assert list((tmp_path / "cache").rglob("*.nbc"))
    environment["XDG_CACHE_HOME"] = str(tmp_path / "mne_eap/core/__pycache__")
    assert subprocess.check_output(command, cwd=tmp_path, env=environment) == b"2.0 0\n"


def test_a_fit_keeps_no_gram_matrix():
    X, y = np.random.default_rng(0).standard_normal((400, 40, 150)), np.arange(400) % 2
    EAPSlidingEstimator().fit(X[:20], y[:20])
    tracemalloc.start()
    est = EAPSlidingEstimator().fit(X, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # A Gram matrix for each window would be five times the input.
    assert len(est.estimators_) == 150
    assert peak < 1.5 * X.nbytes
