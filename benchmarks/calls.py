"""Time every public call on simulated data: small, of the usual size, and ten times that."""

import tempfile
import time
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import mne
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mne_eap
from mne_eap import GroupResult, decode, simulate_faces
from mne_eap.command import main

# Trials, subjects and conditions. A trial has 172 channels and 46 samples.
SIZES = {"Small": (60, 6, 3), "Usual": (580, 16, 8), "Ten times": (5800, 160, 80)}
FACES = ("face", "scrambled")
N170 = {"intervals": [(0.145, 0.19)]}


def estimator_calls(epochs, seed):
    decoder = mne_eap.EAPSlidingEstimator().fit(epochs)
    yield "`EAPSlidingEstimator.fit`"
    decoder.score(epochs)
    yield "Its `score`"
    decoder.get_pattern()
    yield "Its `get_pattern`"
    mne_eap.EAPGeneralizingEstimator(step=0.2).fit(epochs).score(epochs)
    yield "`EAPGeneralizingEstimator`, `fit` and `score` of 5 windows"
    X, y = epochs.get_data(copy=False)[:, :70, epochs.time_as_index(0.17)[0]], epochs.events[:, 2]
    model = mne_eap.KernelModel().fit(X, y)
    yield "`KernelModel.fit`, 70 channels"
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # of Algorithm 1
        mne_eap.compare_explainers(model, X, y, rng=seed)
    yield "`compare_explainers` on it"


def analysis_calls(epochs, n_conditions, seed):
    rng, size = np.random.default_rng(seed), len(epochs)
    decode(epochs, estimator=mne_eap.make_grid_search(172), **N170)
    yield "`decode`, one window, tuned"
    decode(epochs, n_permutations=19, rng=seed, **N170)
    yield "`decode`, one window, 19 permutations"
    model = make_pipeline(StandardScaler(), mne_eap.LeastSquaresSVC())
    decode(epochs, estimator=model, patterns=False, n_permutations=1000, rng=seed, **N170)
    yield "`decode`, one window, 1000 least-squares permutations of the score"
    decode(epochs, confounds=rng.random(size), **N170)
    yield "`decode`, one window, `confounds`"
    decode({k: epochs[k::5] for k in range(5)}, **N170)
    yield "`decode`, one window, across five subjects"
    decode(epochs, features="covariance", picks="eeg", bands=[(16, 20)], intervals=[(0, 0.6)])
    yield "`decode`, one covariance of 70 channels in a band"
    decode(epochs, features="samples", intervals=[(0.1, 0.3)])
    yield "`decode`, one waveform of 11 samples"
    many = decode(epochs, rng.permutation(size) % n_conditions, **N170)
    many.get_rdm(as_frame=True), many.get_confusion()
    yield "`decode`, one window, many conditions, with the RDM"
    many.plot_rdm(show=False).canvas.draw()
    yield "`plot_rdm`"
    mne_eap.searchlight(epochs, picks=range(20), **N170)
    yield "`searchlight`, one window, 20 patches"
    parts = mne_eap.find_subpatterns(epochs, contrast=FACES, interval=0.4)
    yield "`find_subpatterns`"
    parts.explain(epochs)
    yield "Its `explain`"
    mne_eap.find_intervals(epochs.average())
    yield "`find_intervals`, with the average"


def result_calls(result, folder):
    result.plot(show=False).canvas.draw()
    yield "`plot`"
    result.save(folder / "result.h5")
    mne_eap.read_result(folder / "result.h5")
    yield "`save` and `read_result`"
    result.to_data_frame(average=False)
    mne_eap.add_to_report(mne.Report(), result)
    yield "`to_data_frame` and `add_to_report`"


def group_calls(n_subjects, seed, folder):
    epochs, _ = simulate_faces(400, sfreq=50.0, rng=seed)
    subsets = np.random.default_rng(seed).random((n_subjects, 400)).argsort(axis=1)[:, :40]
    results = [decode(epochs[np.sort(rows)]) for rows in subsets]
    yield None
    group = GroupResult(results)
    group.get_pattern()
    yield "`GroupResult` and its pattern"
    group.cluster_test(rng=seed)
    yield "Its `cluster_test`"
    group.pattern_test(rng=seed)
    yield "Its `pattern_test`"
    group.estimate_latencies(rng=seed)
    yield "Its `estimate_latencies`"
    other = GroupResult(results[::-1])
    difference = group.compare(other, paired=False, rng=seed)
    mne_eap.plot_scores({"One": group, "Other": other}, difference, show=False).canvas.draw()
    yield "A second group, `compare` and `plot_scores`"
    group.save(folder / "group.h5")
    mne_eap.read_result(folder / "group.h5")
    yield "The group's `save` and `read_result`"


def calls(n_trials, n_subjects, n_conditions, seed, folder):
    """Yield the name of each call once it has ended, or None after work that is not timed."""
    mne_eap.simulate_paper(2, n_trials, rng=seed)
    yield "`simulate_paper`"
    epochs, _ = simulate_faces(n_trials, sfreq=50.0, rng=seed)
    yield "`simulate_faces`"
    yield from estimator_calls(epochs, seed)
    result = decode(epochs, contrast=FACES)
    yield "`decode`"
    yield from analysis_calls(epochs, n_conditions, seed)
    yield from result_calls(result, folder)
    yield from group_calls(n_subjects, seed, folder)
    epochs.save(file := folder / "sub-epo.fif")
    yield None
    mne_eap.read_epochs(file)
    yield "`read_epochs`"
    options = ["--out", f"{folder}/out", "--quiet", "--step", "0.2"]
    main(["decode", str(file), "--contrast", *FACES, *options])
    yield "`mne-eap decode`, 5 windows"
    plt.close("all")


def time_calls(n_trials, n_subjects, n_conditions, seed):
    """Return the seconds that each call takes."""
    plt.switch_backend("agg")
    mne.set_log_level("warning")
    seconds, start = {}, time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        for name in calls(n_trials, n_subjects, n_conditions, seed, Path(folder)):
            seconds[name], start = time.perf_counter() - start, time.perf_counter()
    del seconds[None]
    return seconds
