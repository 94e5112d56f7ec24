"""Time each job beside MNE with SVC and with scikit-learn-intelex, and compare the results."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import joblib
import jobs
import mne
import numpy as np
from real_data import subject
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from mne_eap import simulate_faces

ROUNDS = 3
LEAST_SECONDS = 0.5  # a shorter job is repeated within its turn
ENOUGH_SECONDS = 5.0  # a contender that has run this long takes no further turn

# The largest difference from SVC to accept. libsvm stops within 0.001 of optimality, which moves
# decision values by a few thousandths, and with them the odd trial across the boundary.
TOLERANCE = 1e-2


def largest_gap(found, expected):
    """Compare decision values or scores."""
    return np.abs(found - expected).max()


def share_changed(found, expected):
    """Compare labels."""
    return np.mean(found != expected)


def regret(found, expected):
    """Return how far our choice lies below the best candidate, by scikit-learn's own scores."""
    return np.max(expected.max(axis=1) - expected[np.arange(len(found)), found.argmax(axis=1)])


def relative_gap(found, expected):
    """Compare linear SVMs, whose values no kernel bounds, on the scale of each window."""
    return np.max(np.abs(found - expected).max(axis=0) / np.abs(expected).max(axis=0))


class Case(NamedTuple):
    """A job on data of one shape, and how to compare its result with SVC's."""

    name: str
    job: Callable[..., jobs.Timed]
    shape: tuple[int, int, int]
    compare: Callable[[np.ndarray, np.ndarray], float] = largest_gap
    n_classes: int = 2  # 0 is a continuous target
    recording: str = ""  # the name of a real one, or else the data are simulated

    def over(self, n_windows):
        """Return the same job with another number of windows."""
        return self._replace(shape=(*self.shape[:2], n_windows))


USUAL = (580, 172, 24)
FIT = Case("`fit` with patterns", jobs.fit, USUAL)
DECODE = Case("`decode` with patterns", jobs.decode_over_time, USUAL)
GENERALIZE = Case("Generalization, `fit` and `score`", jobs.generalize, USUAL)
TUNE = Case("4 x 4 grid", jobs.tune, (580, 172, 2), regret)
SCAN = Case("`searchlight` with patterns", jobs.scan, (300, 30, 8))
PERMUTE = Case("100 permutations, with the mask", jobs.permute, (580, 172, 1))
PCA = Case(
    "`decode` with patterns, after `PCA(30)`",
    partial(jobs.decode_over_time, n_components=30),
    (580, 172, 16),
)
CASES = [
    FIT,
    DECODE,
    Case("`decode(patterns=False)`", partial(jobs.decode_over_time, patterns=False), USUAL),
    PCA,
    Case("`cross_val_multiscore`", jobs.cross_validate, USUAL),
    *[
        Case(f"`{name}`", partial(jobs.apply, method=name), USUAL, compare)
        for name, compare in [
            ("predict", share_changed),
            ("decision_function", largest_gap),
            ("score", largest_gap),
        ]
    ],
    GENERALIZE,
    Case(
        "`decode(generalize=True)`",
        partial(jobs.decode_over_time, generalize=True),
        (580, 172, 12),
    ),
    TUNE,
    PERMUTE,
    SCAN,
    Case("`fit`", jobs.fit, (120, 60, 300)),
    Case("`decode`", jobs.decode_over_time, (120, 60, 100)),
    Case("4 x 4 grid", jobs.tune, (120, 60, 4), compare=regret),
    Case("`fit`", jobs.fit, (2000, 64, 16)),
    Case("`fit`", jobs.fit, (9400, 306, 1)),
    Case("`fit`, four classes", jobs.fit, USUAL, n_classes=4),
    Case("`fit`, linear", partial(jobs.fit, kernel="linear"), (580, 172, 8), compare=relative_gap),
    Case("`fit`, polynomial", partial(jobs.fit, kernel="poly"), USUAL),
    # At its defaults the sigmoid has several optima, so SVC does not even agree with itself.
    Case("`fit`, sigmoid", partial(jobs.fit, kernel="sigmoid", gamma=1e-3, coef0=-1), USUAL),
    Case("`fit`, `SVR`", partial(jobs.fit, kind="SVR"), USUAL, n_classes=0),
]
DEFAULT_CASES = [
    DECODE._replace(shape=(120, 60, 100)),
    DECODE,
    DECODE._replace(shape=(2000, 64, 12)),
    PERMUTE,
    SCAN,
]


def simulate(case, seed):
    """Return trials from 0 to 0.5 s, a span that has a shift, a spread, and neither."""
    n_trials, n_channels, n_times = case.shape
    sfreq, rng = 2.0 * n_times, np.random.default_rng(seed)
    epochs, _ = simulate_faces(n_trials, tmin=0, tmax=0.5, sfreq=sfreq, rng=seed)
    X, y = epochs.get_data()[..., 1:], epochs.events[:, 2]
    if n_channels > X.shape[1]:
        # Further sensors, which see the same effects in noise of their own.
        more, _ = simulate_faces(n_trials, tmin=0, tmax=0.5, sfreq=sfreq, rng=seed + 1)
        extra = np.empty_like(X)
        extra[np.argsort(y)] = more.get_data()[np.argsort(more.events[:, 2]), :, 1:]
        X = np.concatenate([X, extra], axis=1)
    if case.n_classes == 4:
        y = 2 * y + rng.integers(2, size=n_trials)
    elif case.n_classes == 0:
        y = y + rng.standard_normal(n_trials)
    return np.ascontiguousarray(X[:, :n_channels]), y


def race(case, contenders, seed, rounds=ROUNDS):
    """Return each contender's median seconds and its result. They take turns, to share the load."""
    X, y = subject(case.recording, 1)[:2] if case.recording else simulate(case, seed)
    for who in contenders:
        case.job(who, X[:100, :32, :2].copy(), y[:100]).run()
    calls = [case.job(who, X, y) for who in contenders]
    seconds, found = [[] for _ in calls], [None] * len(calls)
    for _, index in np.ndindex(rounds, len(calls)):
        if sum(seconds[index]) > ENOUGH_SECONDS:
            continue
        turn_ends = time.perf_counter() + LEAST_SECONDS
        while (start := time.perf_counter()) < turn_ends:
            found[index] = calls[index].run()
            seconds[index].append(time.perf_counter() - start)
    results = [call.read(each) for call, each in zip(calls, found, strict=True)]
    return [np.median(each) for each in seconds], results


def against_peers(case, seed):
    """Return the seconds of mne-eap, SVC and intelex, and how far the results are from SVC's."""
    mne.set_log_level("warning")
    cores = joblib.cpu_count()
    # intelex may do best on its own threads or on MNE's processes: it gets the better.
    contenders = [jobs.ours(cores), jobs.libsvm(cores), *map(jobs.intelex, {1, cores})]
    (ours, libsvm, *intelex), (found, expected, *_) = race(case, contenders, seed)
    return ours, libsvm, min(intelex), float(case.compare(found, expected))


def against_linear(case, seed):
    """Return the seconds of the default model, then of MNE with each of four classifiers."""
    mne.set_log_level("warning")
    warnings.simplefilter("ignore", ConvergenceWarning)  # stopping early only saves the peer time
    cores, shrunk = joblib.cpu_count(), LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    peers = [
        jobs.libsvm(cores)._replace(classifier=each) for each in (LogisticRegression(), shrunk)
    ]
    ours = jobs.ours(cores)._replace(classifier="default")
    return race(case, [ours, *peers, jobs.libsvm(cores), jobs.intelex(cores)], seed)[0]


def second_core(case, seed):
    """Return the seconds with one job and with two, whose results must be identical."""
    mne.set_log_level("warning")
    seconds, results = race(case, [jobs.ours(1), jobs.ours(2)], seed)
    np.testing.assert_array_equal(*results)
    return seconds


def permutation_cost(n_repeats, shape, seed, count=100):
    """Return the seconds that each fit of a permutation test of the scores takes."""
    mne.set_log_level("warning")
    options = {"n_repeats": n_repeats, "count": count, "patterns": False}
    (seconds,), _ = race(Case("", partial(jobs.permute, **options), shape), [jobs.ours(1)], seed)
    return seconds / (5 * n_repeats * shape[2] * (count + 1))
