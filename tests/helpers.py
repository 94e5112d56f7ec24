"""Small simulated inputs and comparisons that the tests share."""

import re

import mne
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from mne_eap import EAPSlidingEstimator
from mne_eap.core import smo

KERNELS = ["rbf", "poly", "sigmoid", "linear"]


def scaled_svc(**params):
    return make_pipeline(StandardScaler(), SVC(**params))


def make_table(n_trials=120, n_features=8, n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_trials) % n_classes
    means = 0.7 * rng.standard_normal((n_classes, n_features))
    return rng.standard_normal((n_trials, n_features)) + means[y], y


def make_epochs(n_trials=60, names=("a", "b"), seed=0):
    """Four EEG channels and three magnetometers; 7 samples at 100 Hz, from -20 ms."""
    X, y = make_table(n_trials, 7 * 7, len(names), seed)
    types = ["eeg"] * 4 + ["mag"] * 3
    info = mne.create_info([f"{kind}{k}" for k, kind in enumerate(types)], 100.0, types)
    units = np.repeat([1e-6, 1e-13], [4, 3])[:, None]
    events = np.column_stack([10 + 10 * np.arange(n_trials), 0 * y, y + 1])
    event_id = {name: code for code, name in enumerate(names, 1)}
    return mne.EpochsArray(X.reshape(-1, 7, 7) * units, info, events, -0.02, event_id)


def with_data(epochs, data):
    return mne.EpochsArray(data, epochs.info, epochs.events, epochs.tmin, epochs.event_id)


def lazy_epochs(epochs, **options):
    """Return the same trials, yet to be cut from a continuous recording."""
    signal = np.zeros((len(epochs.ch_names), 10 * len(epochs) + 20))
    for onset, trial in zip(epochs.events[:, 0], epochs.get_data(), strict=True):
        signal[:, onset - 2 : onset + 5] = trial
    raw = mne.io.RawArray(signal, epochs.info)
    return mne.Epochs(raw, epochs.events, epochs.event_id, -0.02, 0.04, None, **options)


def patterns(X, y=None, **options):
    return EAPSlidingEstimator(**options).fit(X, y).patterns_


def cosine(a, b):
    return np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)


def assert_same_maps(actual, expected, tol=1e-2):
    """Compare each channel on its own scale, so that tesla count as much as volts."""
    assert actual.shape == expected.shape
    size = np.abs(expected).reshape(len(expected), -1).max(axis=1)
    assert size.all()
    np.testing.assert_allclose(actual.T / size, expected.T / size, atol=tol, rtol=0)


def make_cap(n_trials=100, n_times=6, seed=0):
    """Noise on a 32-channel cap at 100 Hz, with the conditions "a" and "b" in turn."""
    montage = mne.channels.make_standard_montage("biosemi32")
    info = mne.create_info(montage.ch_names, 100.0, "eeg").set_montage(montage)
    X = 1e-6 * np.random.default_rng(seed).standard_normal((n_trials, 32, n_times))
    trials = np.arange(n_trials)
    events = np.column_stack([10 + 100 * trials, 0 * trials, 1 + trials % 2])
    return mne.EpochsArray(X, info, events, 0.0, {"a": 1, "b": 2})


def plant(epochs, channels, samples, size=1.5e-6, spread=False):
    """Add an effect to the "b" trials, with a random sign if ``spread``; return its mean map."""
    truth = np.zeros(epochs.get_data(copy=False).shape[1:])
    truth[np.ix_([epochs.ch_names.index(name) for name in channels], samples)] = size
    sizes = 1.0 * (epochs.events[:, 2] == 2)
    if spread:
        sizes[sizes > 0] = np.resize([1, -1], len(epochs) // 2)
    epochs.get_data(copy=False)[:] += sizes[:, None, None] * truth
    return truth


def make_rhythm(n_trials=40, n_times=60, size=1.0, seed=0, names=("a", "b")):
    """Mixed noise on 8 channels at 100 Hz, with 20 Hz in the second half of each "b" trial.

    Also return the RMS topography of that rhythm, whose phase is random.
    """
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(99)
    info = make_cap(2).pick(["Fz", "C3", "Cz", "C4", "P3", "Pz", "P4", "Oz"]).info
    X = (np.eye(8) + 0.3 * fixed.standard_normal((8, 8))) @ rng.standard_normal(
        (n_trials, 8, n_times)
    )
    truth, y = size * fixed.standard_normal(8), rng.permutation(n_trials) % len(names)
    waves = np.sqrt(2) * np.sin(2 * np.pi * (np.arange(n_times) / 5 + rng.random((n_trials, 1))))
    waves[:, : n_times // 2] = 0
    X += truth[:, None] * (waves * (y == 1)[:, None])[:, None]
    events = np.column_stack([1000 * np.arange(n_trials), 0 * y, y + 1])
    event_id = {name: code for code, name in enumerate(names, 1)}
    return mne.EpochsArray(1e-6 * X, info, events, 0.0, event_id), 1e-6 * truth


def run_examples(page):
    """Run a Markdown page's Python blocks in order, and return the names that they define."""
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        exec(block, names)
    return names


class LibsvmSVC(SVC):
    """The engine stands in for SVC itself alone, so libsvm fits this."""


def solve_classes(gram, y, costs, tol, max_iter=smo.MAX_ITER, spare=np.inf):
    """Solve one C-SVC with the SMO; ``costs`` is C for each trial."""
    bounds = np.where(y == 1, 0.0, -costs), np.where(y == 1, costs, 0.0)
    trials = np.array([0, len(y)]), np.arange(len(y))
    dual = smo.Dual(*trials, 2.0 * y - 1, *bounds, np.zeros(1), tol, max_iter)
    return smo.DualSolution(*(each[0] for each in smo.solve(gram[None], dual, spare)))
