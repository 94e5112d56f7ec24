"""Real recordings, with their known results."""

import mne
import numpy as np
import pytest
from helpers import assert_same_maps, cosine, scaled_svc
from mne.decoding import SlidingEstimator, cross_val_multiscore
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mne_eap import EAPSlidingEstimator, GroupResult, decode


def cross_validate(epochs, y, model=None):
    est = EAPSlidingEstimator(model, scoring="roc_auc", info=epochs.info)
    return cross_val_multiscore(est, epochs.get_data(), y).mean(axis=0)


def test_n400(recordings):
    epochs = mne.read_epochs(recordings / "vanvliet_n400-epo.fif")
    pattern, y = EAPSlidingEstimator().fit(epochs).get_pattern(), epochs.events[:, 2]
    assert pattern.comment == "unrelated - related"
    _, latency, size = pattern.get_peak(return_amplitude=True)
    assert 0.3 <= latency <= 0.45
    assert -1e-5 < size < -3e-6
    peak = np.linalg.norm(pattern.data, axis=0).argmax()
    assert 0.3 <= pattern.times[peak] <= 0.45
    wave = epochs["unrelated"].average().data - epochs["related"].average().data
    assert cosine(pattern.data[:, peak], wave[:, peak]) > 0.95

    scores = cross_validate(epochs, y)
    theirs = cross_val_multiscore(SlidingEstimator(scaled_svc(), "roc_auc"), epochs.get_data(), y)
    assert_allclose(cross_validate(epochs, y, scaled_svc()), theirs.mean(axis=0), atol=2e-3)
    assert scores[peak] > 0.6

    spoilt = epochs.get_data()[..., [peak]]
    spoilt[5] += 1e-3 * np.linspace(-0.3, 1, 32)[:, None]
    found, clean = EAPSlidingEstimator().fit(spoilt, y).patterns_[:, 0], pattern.data[:, peak]
    assert np.linalg.norm(found - clean) < 0.4 * np.linalg.norm(clean)


@pytest.mark.parametrize("proj", [False, True])
def test_vectorview(recordings, tmp_path, proj):
    epochs = mne.read_epochs(recordings / "mne_sample_audvis-epo.fif", proj=proj)
    y = np.where(epochs.events[:, 2] <= 2, "auditory", "visual")
    assert cross_validate(epochs, y)[epochs.time_as_index(0.09)] > 0.9
    pattern = EAPSlidingEstimator().fit(epochs, y).get_pattern(("auditory", "visual"))
    assert len(pattern.ch_names) == 364
    wave = mne.combine_evoked([epochs[name].average() for name in ("auditory", "visual")], [1, -1])
    wave.pick(pattern.ch_names)
    for kind, unit in (("eeg", "µV"), ("mag", "fT"), ("grad", "fT/cm")):
        figure = pattern.plot_topomap([0.09, 0.17], ch_type=kind, show=False)
        assert [len(axes.images) for axes in figure.axes[:2]] == [1, 1]
        assert figure.axes[-1].get_title() == unit
        found, expected = (each.get_data(kind, tmin=0.07, tmax=0.2) for each in (pattern, wave))
        assert np.linalg.norm(found - expected) < 0.15 * np.linalg.norm(expected)

    pattern.save(tmp_path / "pattern-ave.fif")
    (saved,) = mne.read_evokeds(tmp_path / "pattern-ave.fif")
    assert_same_maps(saved.data, pattern.data, tol=1e-6)
    assert_allclose(saved.times, epochs.times, atol=1e-7)
    assert (saved.comment, saved.ch_names) == ("auditory - visual", pattern.ch_names)


def test_muse(recordings):
    epochs = mne.read_epochs(recordings / "muse_n170-epo.fif")
    assert EAPSlidingEstimator().fit(epochs).get_pattern().get_peak()[1] == pytest.approx(
        0.29, abs=0.02
    )
    assert cross_validate(epochs.crop(0.27, 0.31), epochs.events[:, 2]).max() > 0.56


@pytest.fixture
def pictures(recordings):
    subjects = [mne.read_epochs(each) for each in sorted(recordings.glob("uci_pictures/*.fif"))]
    assert len(subjects) == 16
    return subjects


@pytest.mark.slow
def test_the_default_beats_shrinkage_lda_on_the_pictures(pictures):
    lda = make_pipeline(StandardScaler(), LinearDiscriminantAnalysis("lsqr", "auto"))
    folds, gains = StratifiedKFold(5, shuffle=True, random_state=0), []
    for epochs in pictures:
        X, y = epochs.crop(0.2, 0.5).get_data()[..., ::2], epochs.events[:, 2]
        theirs = cross_val_multiscore(SlidingEstimator(lda, "roc_auc"), X, y, cv=folds)
        gains.append(decode(X, y, cv=folds, patterns=False).scores.mean() - theirs.mean())
    assert np.mean(gains) > 0.01


def test_noise_cancels_in_a_group_with_shuffled_labels(pictures):
    rng, results, waves = np.random.default_rng(0), [], []
    for epochs in pictures:
        X, y = epochs.get_data(), rng.permutation(len(epochs)) % 2
        results.append(decode(X, y, info=epochs.info, groups=np.arange(len(y))))
        waves.append(X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0))
    group, floor = GroupResult(results), np.abs(np.mean(waves, axis=0)).max()
    for kind in (None, "shift", "spread"):
        assert np.abs(group.get_pattern(kind=kind).data).max() < 1.3 * floor
