"""Time every public call on simulated data: small, of the usual size, and ten times that."""

import tempfile
import time
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import mne
from sklearn.exceptions import ConvergenceWarning

import mne_eap
from mne_eap.command import main

# Trials and the sampling rate, for 172 channels and 0.9 s.
SIZES = {"60 x 46": (60, 50.0), "580 x 199": (580, 220.0), "5800 x 199": (5800, 220.0)}
FACES = ("face", "scrambled")
N170 = [(0.145, 0.19)]


def calls(n_trials, sfreq, seed, folder):
    """Yield the name of each call once it has ended."""
    epochs, _ = mne_eap.simulate_faces(n_trials, sfreq=sfreq, rng=seed)
    yield "`simulate_faces`"
    mne_eap.simulate_paper(2, n_trials, rng=seed)
    yield "`simulate_paper`"
    decoder = mne_eap.EAPSlidingEstimator().fit(epochs)
    yield "`EAPSlidingEstimator.fit`"
    decoder.score(epochs)
    yield "Its `score`"
    decoder.get_pattern()
    yield "Its `get_pattern`"
    mne_eap.EAPGeneralizingEstimator(step=0.1).fit(epochs).score(epochs)
    yield "`EAPGeneralizingEstimator`, 10 windows"
    result = mne_eap.decode(epochs, contrast=FACES)
    yield "`decode`"
    mne_eap.decode(epochs, estimator=mne_eap.make_grid_search(172), intervals=N170)
    yield "`decode`, one window, tuned"
    mne_eap.decode(epochs, intervals=N170, n_permutations=19, rng=seed)
    yield "`decode`, one window, 19 permutations"
    mne_eap.searchlight(epochs, picks="eeg", intervals=N170)
    yield "`searchlight`, one window, 70 patches"
    parts = mne_eap.find_subpatterns(epochs, contrast=FACES, interval=0.4)
    yield "`find_subpatterns`"
    parts.explain(epochs)
    yield "Its `explain`"
    mne_eap.find_intervals(epochs.average())
    yield "`find_intervals`, with the average"
    X, y = epochs.get_data(copy=False)[:, :70, epochs.time_as_index(0.17)[0]], epochs.events[:, 2]
    model = mne_eap.KernelModel().fit(X, y)
    yield "`KernelModel.fit`, 70 channels"
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # of Algorithm 1
        mne_eap.compare_explainers(model, X, y, rng=seed)
    yield "`compare_explainers` on it"
    result.plot(show=False).canvas.draw()
    yield "`result.plot`"
    result.save(folder / "result.h5")
    mne_eap.read_result(folder / "result.h5")
    yield "`result.save` and `read_result`"
    result.to_data_frame(average=False)
    mne_eap.add_to_report(mne.Report(), result)
    yield "`to_data_frame` and `add_to_report`"
    group = mne_eap.GroupResult([result] * 16)
    group.cluster_test(rng=seed)
    group.get_pattern()
    yield "`GroupResult` of 16, its test and pattern"
    epochs.save(folder / "sub-epo.fif")
    main(
        [
            "decode",
            f"{folder}/sub-epo.fif",
            "--contrast",
            *FACES,
            "--out",
            f"{folder}/out",
            "--quiet",
            "--step",
            "0.1",
        ]
    )
    yield "`mne-eap decode`, 10 windows, with writing its input"
    plt.close("all")


def time_calls(n_trials, sfreq, seed):
    """Return the seconds that each call takes."""
    plt.switch_backend("agg")
    mne.set_log_level("warning")
    seconds, start = {}, time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        for name in calls(n_trials, sfreq, seed, Path(folder)):
            seconds[name], start = time.perf_counter() - start, time.perf_counter()
    return seconds
