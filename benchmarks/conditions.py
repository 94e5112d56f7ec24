"""Time RDMs of 92 conditions, measure their memory, and recover a planted similarity structure.

It needs Linux, two idle cores and mne-rsa. MNE_EAP_TEST_DATA names the folder of recordings. The
arguments name sections; the default is all.
"""

import time
from functools import partial
from itertools import combinations
from pathlib import Path

import joblib
import mne
import mne_rsa
import numpy as np
import sklearnex.svm
from joblib import Parallel, delayed
from jobs import one_against_one, pair_by_pair
from least_squares import SEED, best_of, scaled, trials
from machine import on_cores
from page import header, row, write_sections
from real_data import dipoles, plant
from recordings import NOISES, cells, decode_array, measure
from scipy.spatial.distance import pdist
from sklearn.covariance import ledoit_wolf
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

from mne_eap import LeastSquaresSVC, decode

N_CLASSES, N_CHANNELS, N_WINDOWS, N_TIMED_PAIRS = 92, 306, 24, 200
PAIRS = list(combinations(range(N_CLASSES), 2))


def label(X):
    """Deal the trials into conditions, and give each a weak response of its own."""
    rng = np.random.default_rng(SEED)
    y = rng.permutation(len(X)) % N_CLASSES
    responses = 0.1 * X[:200].std(axis=0) * rng.standard_normal((N_CLASSES, *X.shape[1:]))
    for trial, condition in zip(X, y, strict=True):
        trial += responses[condition]
    return X, y


def time_rdms(n_windows):
    """Return the seconds of our calls and of the peers, and the share of the AUCs that agree."""
    (X, y), cores = label(trials(920, N_CHANNELS, n_windows)[0]), joblib.cpu_count()
    run, parallel = partial(decode, X, y, n_jobs=cores), Parallel(cores)
    models = (scaled(SVC()), None, scaled(LeastSquaresSVC()))
    ours, results = zip(*(best_of(2, partial(run, estimator=each)) for each in models), strict=True)

    folds, timed = (
        list(StratifiedKFold(5).split(y, y)),
        np.linspace(0, n_windows - 1, 4).astype(int),
    )
    fits = [(X[..., window].copy(), y, *fold) for window in timed for fold in folds]
    peers = [
        best_of(
            2, partial(parallel, [delayed(one_against_one)(kind, *each) for each in fits[:count]])
        )[0]
        / count
        for kind, count in ((SVC, len(fits)), (sklearnex.svm.SVC, 2))
    ]
    some = np.linspace(0, len(PAIRS) - 1, N_TIMED_PAIRS).astype(int)
    tasks = [delayed(pair_by_pair)(*each, [PAIRS[k] for k in some]) for each in fits]
    seconds, aucs = best_of(1, partial(parallel, tasks))
    peers.append(seconds / len(fits) * len(PAIRS) / len(some))
    expected = np.reshape(aucs, (len(timed), len(folds), -1)).mean(axis=1)
    assert np.mean(expected == 1) < 0.01, "AUCs at the ceiling would agree whatever we did"
    agreement = np.isclose(results[0].get_rdm()[np.ix_(timed, some)], expected).mean()
    return ours, [each * len(folds) * n_windows for each in peers], agreement


def speed():
    peers = ("Against one `SVC`", "Against intelex", "Against the loop", "Equal AUCs")
    yield header("Model", "Cores", "Seconds", *peers)
    for cores in 1, 2:
        ((ours, peers, agreement),) = on_cores(cores, time_rdms, [(N_WINDOWS,)])
        for name, seconds in zip(("`SVC`", "Default", "`LeastSquaresSVC`"), ours, strict=True):
            ratios = [f"{peer / seconds:.{int(peer < 100 * seconds)}f}x" for peer in peers]
            equal = f"{agreement:.1%}" * (name == "`SVC`")
            yield row(name, cores, f"{seconds:.1f}", *ratios, equal)


def resident(field):
    """Return the process's present ("VmRSS") or highest ("VmHWM") memory in MiB."""
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def measure_memory(options):
    """Return the seconds of one call, and the most memory that it takes beyond the input."""
    mne.set_log_level("warning")
    X, y = label(np.random.default_rng(SEED).standard_normal((5000, N_CHANNELS, 50)))
    decode(X[..., :1], y, rng=0, **options)  # compiles
    Path("/proc/self/clear_refs").write_text("5")  # resets the highest
    before, start = resident("VmRSS"), time.perf_counter()
    decode(X, y, n_jobs=2, rng=0, **options).get_rdm()
    return time.perf_counter() - start, resident("VmHWM") - before


def memory():
    yield header("Options", "Seconds", "Memory beyond the input")
    averaged = {"pseudo_trials": 5, "n_repeats": 10, "whiten": True}
    linear = scaled(LeastSquaresSVC(kernel="linear", C=10 / N_CHANNELS))
    for name, options in {
        "None": {},
        "`pseudo_trials=5, n_repeats=10, whiten=True`, linear `LeastSquaresSVC`": averaged
        | {"estimator": linear},
    }.items():
        ((seconds, size),) = on_cores(2, measure_memory, [(options,)])
        yield row(name, f"{seconds:.0f}", f"{size:.0f} MiB")


def recover(noise, gain, seed):
    """Plant 8 conditions, which lie in a plane of two dipoles; return mne-rsa's correlations."""
    (name, kind, n_samples), rng = NOISES[noise], np.random.default_rng(seed)
    X = plant(name, seed, kind=kind, n_samples=n_samples)[0]
    fields, places = (
        rng.choice(dipoles(name, kind)[1], 2, replace=False),
        rng.standard_normal((8, 2)),
    )
    y, means = rng.permutation(len(X)) % 8, places @ fields
    X = X + gain * np.sqrt(np.mean(X**2) * X.shape[1]) * means[y]
    linear = scaled(LeastSquaresSVC(kernel="linear", C=10 / X.shape[1]))
    run = partial(decode_array, X, y, patterns=False, n_repeats=4, rng=seed)
    results = [
        run(),
        run(estimator=linear),
        run(estimator=linear, whiten=True),
        run(estimator=linear, whiten=True, pseudo_trials=3),
    ]
    rdms = [each.get_rdm()[0] for each in results]
    rdms.append(np.mean([customary_rdm(X, y, *fold) for fold in results[0].folds], axis=0))
    return mne_rsa.rsa(rdms, pdist(means))


def customary_rdm(X, y, train, test):
    """Whiten by the covariance within conditions, and fit a linear SVC to each pair."""
    residuals = np.vstack(
        [own - own.mean(axis=0) for own in (X[train][y[train] == k] for k in range(8))]
    )
    variances, axes = np.linalg.eigh(ledoit_wolf(residuals)[0])
    X = X @ (axes / np.sqrt(variances))
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(X[train], y[train])
    values, labels = model.decision_function(X[test]), y[test]
    masks = [(np.isin(labels, pair), pair[0]) for pair in combinations(range(8), 2)]
    return [
        roc_auc_score(labels[own] == first, values[own, k]) for k, (own, first) in enumerate(masks)
    ]


def recovery():
    models = ["Default", "Linear", "Linear, whitened", "The same, pseudo-trials of 3"]
    yield header("Noise", "Gain", *models, "Customary")
    for noise in NOISES:
        for gain in 0.05, 0.15:
            yield row(noise, gain, *cells(measure(15, recover, noise, gain).mean(axis=0), 2))


if __name__ == "__main__":
    write_sections({"rdm-speed": speed, "rdm-memory": memory, "rdm-recovery": recovery})
