"""Time mne-eap beside MNE with SVC and with scikit-learn-intelex, on simulated data.

Every contender gets all the cores that the process may use. On Linux, choose them with taskset:

    taskset -c 0 python benchmarks/speed.py
"""

import argparse
import time
from importlib.metadata import version

import joblib
import mne
import numpy as np
import sklearnex.svm
from mne.decoding import SlidingEstimator, cross_val_multiscore
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from mne_eap import EAPSlidingEstimator, simulate_faces

ROUNDS = 3
CORES = joblib.cpu_count()


def fit(estimator, X, y):
    estimator.fit(X, y)


def fit_with_patterns(estimator, X, y):
    estimator.fit(X, y)
    return estimator.patterns_


def cross_validate(estimator, X, y):
    return cross_val_multiscore(estimator, X, y, cv=5)


def peer(svm, n_jobs):
    return SlidingEstimator(make_pipeline(StandardScaler(), svm), "roc_auc", n_jobs)


def compare(name, X, y, job=fit):
    """Print one row of median times. The contenders take turns, so that all meet the same load."""
    ours = EAPSlidingEstimator(scoring="roc_auc", n_jobs=CORES)
    contenders = [
        (ours, fit_with_patterns if job is fit else job),
        (peer(SVC(), CORES), job),
        # intelex may do best on its own threads or on MNE's processes: it gets the better.
        *[(peer(sklearnex.svm.SVC(), n_jobs), job) for n_jobs in {1, CORES}],
    ]
    for estimator, run in contenders:
        run(estimator, X[..., :2].copy(), y)
    seconds = np.empty((ROUNDS, len(contenders)))
    for turn, index in np.ndindex(seconds.shape):
        estimator, run = contenders[index]
        start = time.perf_counter()
        run(estimator, X, y)
        seconds[turn, index] = time.perf_counter() - start

    probe = X[:, :, :3].copy()
    values = [each.fit(probe, y).decision_function(probe) for each, _ in contenders[:2]]
    np.testing.assert_allclose(*values, atol=5e-3)
    eap, libsvm, *intelex = np.median(seconds, axis=0)
    peers = " | ".join(f"{time:.2f} s ({time / eap:.1f}x)" for time in (libsvm, min(intelex)))
    print(f"| {name} | {' x '.join(map(str, X.shape))} | {eap:.2f} s | {peers} |", flush=True)


def simulate(n_trials, channels, n_times, seed):
    epochs, _ = simulate_faces(n_trials, tmin=-0.5, tmax=1.0, sfreq=(n_times - 1) / 1.5, rng=seed)
    return np.ascontiguousarray(epochs.get_data()[:, :channels, :n_times]), epochs.events[:, 2]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    seed = parser.parse_args().seed
    mne.set_log_level("warning")
    packages = ("mne", "scikit-learn", "scikit-learn-intelex", "numba", "numpy")
    print(f"{CORES} core(s);", ", ".join(f"{name} {version(name)}" for name in packages))
    print("| Job | Trials x channels x samples | mne-eap | MNE + SVC | MNE + intelex |")
    print("|---|---|---|---|---|")
    compare("`fit`", *simulate(580, 172, 331, seed))
    compare("`fit`", *simulate(120, 60, 331, seed))
    compare("`fit`", *simulate(2000, 64, 31, seed))
    compare("`cross_val_multiscore`, 5 folds", *simulate(580, 172, 61, seed), cross_validate)


if __name__ == "__main__":
    main()
