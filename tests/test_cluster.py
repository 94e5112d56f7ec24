"""Running on other threads and processes, and on a Dask cluster."""

import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from helpers import make_cap, scaled_svc
from mne.decoding import cross_val_multiscore
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from threadpoolctl import threadpool_info

from mne_eap import EAPSlidingEstimator, decode, searchlight
from mne_eap.estimators import runner


def analyse(epochs):
    result = decode(epochs, n_permutations=9, generalize=True, rng=0)
    lights = searchlight(epochs, n_permutations=2, cv=2, rng=0)
    fitted = EAPSlidingEstimator().fit(epochs)
    found = [result.scores, result.null_scores, 1e6 * result.patterns, lights.scores]
    return [*found, lights.null_scores, 1e6 * lights.patterns, fitted.decision_function(epochs)]


@pytest.mark.slow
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
    patches, sizes, run_tasks = np.arange(160).reshape(-1, 2), [], runner.run_tasks

    def shipping(work, tasks, *rest):
        parcels = list(map(pickle.dumps, tasks))
        sizes.extend(map(len, parcels))
        return run_tasks(work, map(pickle.loads, parcels), *rest)

    options = {"patches": patches, "cv": 2, "whiten": whiten}
    expected = searchlight(X, y, **options)
    monkeypatch.setattr(runner, "run_tasks", shipping)
    assert_allclose(searchlight(X, y, **options).scores, expected.scores)
    assert max(sizes) < X.nbytes / 4
    assert sum(sizes) < 3 * 1.5 * X.nbytes  # two folds, and the fit to all trials


def blas_threads():
    return max(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.slow
def test_the_multiprocessing_backend_gives_the_serial_result():
    epochs = make_cap(40, 10)
    expected = analyse(epochs)
    multiprocessing.set_forkserver_preload(["mne_eap"])  # or each new pool would import it again
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        for found, serial in zip(analyse(epochs), expected, strict=True):
            assert_allclose(found, serial, atol=1e-3)


@pytest.mark.slow
def test_a_worker_process_holds_blas_to_one_thread():
    def count_threads(*_):
        return max(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")

    with joblib.parallel_config(backend="loky", inner_max_num_threads=2):
        assert (decode(make_cap(20), scoring=count_threads, n_jobs=2).scores == 1).all()


def test_overlapping_calls_give_blas_its_threads_back():
    if (before := blas_threads()) == 1:
        pytest.skip("BLAS has one thread")
    started, finish = ([threading.Event(), threading.Event()] for _ in range(2))

    def run(index):
        def wait(*_):
            started[index].set()
            assert finish[index].wait(60)
            return blas_threads()

        return decode(make_cap(20, 1), scoring=wait, cv=2).scores

    with ThreadPoolExecutor(2) as pool:
        calls = []
        for index in range(2):
            calls.append(pool.submit(run, index))
            assert started[index].wait(60)
        for index in range(2):  # the first to start is the first to end
            finish[index].set()
            assert (calls[index].result() == 1).all()
        assert blas_threads() == before


def test_warnings_point_at_the_callers_line():
    epochs, model = make_cap(40, 1), scaled_svc(max_iter=1)
    X, y = epochs.get_data(), epochs.events[:, 2]
    regressor = make_pipeline(StandardScaler(), SVR())
    for call in (
        lambda: decode(epochs, estimator=model),
        lambda: searchlight(epochs, estimator=model, radius=0.001),
        lambda: EAPSlidingEstimator(model).fit_transform(epochs),
        lambda: cross_val_multiscore(EAPSlidingEstimator(model), X, y),
        lambda: decode(epochs, 1e3 * np.arange(40), estimator=regressor),
    ):
        with pytest.warns(UserWarning, match=".") as caught:
            call()
        assert {(each.filename, each.lineno) for each in caught} == {
            (__file__, call.__code__.co_firstlineno)
        }
