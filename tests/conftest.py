import os
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import mne
import pytest
from helpers import make_epochs
from hypothesis import settings

# The workers inherit this. They fill the cores, so BLAS threads would only compete with them.
os.environ.setdefault("OMP_NUM_THREADS", "1")
matplotlib.use("agg")
settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def quiet():
    with mne.use_log_level("warning"):
        yield
    plt.close("all")


@pytest.fixture
def epochs():
    return make_epochs()


@pytest.fixture
def recordings():
    if not (folder := os.environ.get("MNE_EAP_TEST_DATA")):
        pytest.skip("set MNE_EAP_TEST_DATA to the folder of real recordings")
    return Path(folder)
