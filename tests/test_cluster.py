"""Running on other processes and on a Dask cluster."""

import pickle

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from helpers import make_cap
from numpy.testing import assert_allclose

from mne_eap import EAPSlidingEstimator, decode, searchlight
from mne_eap.analyses import surveying


def analyse(epochs):
    result = decode(epochs, n_permutations=9, generalize=True, rng=0)
    lights = searchlight(epochs, n_permutations=2, cv=2, rng=0)
    fitted = EAPSlidingEstimator().fit(epochs)
    found = [result.scores, result.null_scores, 1e6 * result.patterns, lights.scores]
    return [*found, lights.null_scores, 1e6 * lights.patterns, fitted.decision_function(epochs)]


def test_a_dask_cluster_gives_the_serial_result():
    epochs = make_cap(40, 10)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            found = analyse(epochs)
        counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert min(counts.values()) > 0
    for ours, serial in zip(found, analyse(epochs), strict=True):
        assert_allclose(ours, serial, atol=1e-3)


@pytest.mark.parametrize("whiten", [False, True])
def test_a_task_carries_only_its_slice(monkeypatch, whiten):
    X, y = np.random.default_rng(0).standard_normal((100, 160, 16)), np.arange(100) % 2
    patches, sizes, run_tasks = np.arange(160).reshape(-1, 2), [], surveying.run_tasks

    def shipping(work, tasks, *rest):
        parcels = list(map(pickle.dumps, tasks))
        sizes.extend(map(len, parcels))
        return run_tasks(work, map(pickle.loads, parcels), *rest)

    options = {"patches": patches, "cv": 2, "whiten": whiten}
    expected = searchlight(X, y, **options)
    monkeypatch.setattr(surveying, "run_tasks", shipping)
    assert_allclose(searchlight(X, y, **options).scores, expected.scores)
    assert max(sizes) < X.nbytes / 8
