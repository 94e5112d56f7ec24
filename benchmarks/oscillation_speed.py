"""Time covariances and waveforms beside pyRiemann, CSP and logistic regression, on one core.

MNE_EAP_TEST_DATA names the folder of recordings. The arguments name sections; the default is both.
"""

import time
import tracemalloc
from itertools import product

import mne
import numpy as np
from machine import on_cores
from mne.decoding import Vectorizer
from oscillations import CSP_LDA, TANGENT_SPACE
from page import header, row, write_sections
from real_data import rhythms
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from mne_eap import EAPSlidingEstimator, decode
from mne_eap.simulation.trials import smooth_noise

PEERS = {
    "pyRiemann": TANGENT_SPACE,
    "CSP": CSP_LDA,
    "logistic regression": make_pipeline(Vectorizer(), StandardScaler(), LogisticRegression()),
    "`SVC`": make_pipeline(Vectorizer(), StandardScaler(), SVC()),
}
BANDS = [(low, low + 4) for low in range(8, 32, 4)]
ENOUGH_SECONDS = 3.0


def simulate(n_trials, n_channels, n_times):
    """Return epochs of mixed, smooth noise at 200 Hz."""
    rng = np.random.default_rng(1)
    mixing = rng.standard_normal((n_channels, n_channels)) / np.arange(1, n_channels + 1)
    X = 1e-6 * mixing @ smooth_noise(rng, (n_trials, n_channels, n_times), 0.5)
    events = np.c_[
        1000 * np.arange(n_trials), np.zeros(n_trials, int), rng.permutation(n_trials) % 2
    ]
    return mne.EpochsArray(X, mne.create_info(n_channels, 200.0, "eeg"), events)


def time_peer(epochs, peer, window, step, bands, fit_only):
    """Time a loop over bands, windows and folds, as in MNE's example of time-frequency decoding.

    The fits of a band are alike, so a slow peer makes some, and its time is scaled to all.
    """
    width, stride = (round(each * epochs.info["sfreq"]) for each in (window, step))
    y, total = epochs.events[:, 2], 0.0
    folds = [(slice(None), None)] if fit_only else list(StratifiedKFold(5).split(y, y))
    for band in bands or [None]:
        start = time.perf_counter()
        X = (epochs if band is None else epochs.copy().filter(*band)).get_data(copy=False)
        fits = list(product(range(0, X.shape[2] - width + 1, stride), folds))
        middle, count = time.perf_counter(), 0
        while count < len(fits) and time.perf_counter() - middle < 2 * ENOUGH_SECONDS:
            first, (train, test) = fits[count]
            trials, count = X[..., first : first + width], count + 1
            model = clone(PEERS[peer]).fit(trials[train], y[train])
            if test is not None:
                roc_auc_score(y[test], model.decision_function(trials[test]))
        total += middle - start + (time.perf_counter() - middle) * len(fits) / count
    return total


def seconds(call):
    """Return the median of up to five turns."""
    turns = []
    while len(turns) < 5 and sum(turns) < ENOUGH_SECONDS:
        start = time.perf_counter()
        call()
        turns.append(time.perf_counter() - start)
    return np.median(turns)


def race(name, source, features, peers, window, step, bands=None):
    mne.set_log_level("error")
    epochs = simulate(*source) if len(source) == 3 else rhythms(*source).copy().crop(0, 3.5)
    options, fit_only = {"features": features, "window": window, "step": step}, "fit" in name

    def ours(**more):
        if fit_only:
            return EAPSlidingEstimator(**options).fit(epochs)
        return decode(epochs, bands=bands, **options, **more)

    found = ours()
    n_windows = found.times_.size if fit_only else found.scores[0].size
    own = [seconds(ours), seconds(lambda: ours(patterns=False))][: 2 - fit_only]
    theirs = {each: time_peer(epochs, each, window, step, bands, fit_only) for each in peers}
    shape = (len(epochs), len(epochs.ch_names), round(window * epochs.info["sfreq"]), n_windows)
    ratios = [", ".join(f"{t / each:.1f}x {peer}" for peer, t in theirs.items()) for each in own]
    return row(name, " x ".join(map(str, shape)), f"{own[0]:.2f}", *[*ratios, ""][:2])


def speed():
    yield header(
        "Job",
        "Trials x channels x samples x windows",
        "Seconds",
        "Faster by",
        "With `patterns=False`",
    )
    both, tables = ("pyRiemann", "CSP"), ("logistic regression", "`SVC`")
    motor, hands = ("Motor", 3), ("Hands and feet", 0)
    races = [
        ("Covariance, Motor", motor, "covariance", both, 3, 3),
        ("Covariance, Motor", motor, "covariance", both, 1, 3),
        ("Covariance, simulated", (300, 64, 200), "covariance", both, 0.5, 0.1),
        ("Covariance, simulated", (300, 306, 120), "covariance", both, 0.5, 0.1),
        ("The estimator's `fit`, simulated", (300, 64, 200), "covariance", both, 0.5, 0.1),
        ("Six bands, Motor", motor, "covariance", ["CSP"], 0.5, 0.25, BANDS),
        ("Six bands, Hands and feet", hands, "covariance", ["CSP"], 1, 0.5, BANDS),
        ("Samples, simulated", (40, 61, 200), "samples", tables, 0.1, 0.05),
        ("Samples, simulated", (580, 172, 60), "samples", tables, 0.1, 0.1),
    ]
    yield from on_cores(1, race, [(*each, None)[:7] for each in races])


def peak(step):
    mne.set_log_level("error")
    epochs, options = simulate(300, 64, 400), {"features": "covariance", "window": 0.5}
    decode(epochs, step=2, **options)
    tracemalloc.start()
    result = decode(epochs, step=step, **options)
    held = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return row(len(result.times), f"{held / 2**20:.0f}")


def memory():
    yield header("Windows", "Most MiB held")
    yield from on_cores(1, peak, [(0.1,), (0.025,), (0.005,)])


SECTIONS = {"window-speed": speed, "window-memory": memory}

if __name__ == "__main__":
    write_sections(SECTIONS)
