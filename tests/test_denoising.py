"""Pseudo-trials and noise normalisation: they raise the signal, keep the units and leak nothing."""

import numpy as np
import pytest
from helpers import assert_same_maps, cosine, scaled_svc
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import fractional_matrix_power
from sklearn.covariance import ledoit_wolf

from mne_eap import decode, make_grid_search, simulate_faces
from mne_eap.analyses.splits import draw_examples

OPTIONS = {
    "plain": {},
    "tuned": {"estimator": make_grid_search(10, cv=3)},
    "pseudo": {"pseudo_trials": 3},
    "whitened": {"whiten": True},
    "all": {"estimator": make_grid_search(10, cv=3), "pseudo_trials": 3, "whiten": True},
}


def correlated_noise(n_trials, n_times, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((10, 10)) @ rng.standard_normal((n_trials, 10, n_times))


@pytest.fixture(scope="module")
def faces():
    return simulate_faces(300, erp=0.5, spread=0, tmin=0.14, tmax=0.2, sfreq=100.0, rng=5)


@pytest.mark.parametrize("share", [0.5, 0.1])
@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_pure_noise_scores_at_chance(options, share):
    y = np.arange(180) < share * 180
    scores = decode(correlated_noise(180, 100), y, cv=3, rng=0, **options).scores.mean(axis=0)
    assert abs(scores.mean() - 0.5) < 3.5 * scores.std() / np.sqrt(len(scores))


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_test_trials_have_no_say_in_the_model(options):
    X, y = correlated_noise(90, 3), np.arange(90) % 2
    before = decode(X, y, cv=3, rng=0, **options)
    X[before.folds[0][1]] *= np.arange(1, 11)[:, None]
    after = decode(X, y, cv=3, rng=0, **options)
    # Signs that mean nothing are aligned over the folds.
    assert_array_equal(np.abs(after.fold_patterns[0]), np.abs(before.fold_patterns[0]))
    assert not np.allclose(np.abs(after.fold_patterns[1]), np.abs(before.fold_patterns[1]))


@pytest.mark.parametrize("option", [{"pseudo_trials": 5}, {"whiten": True}], ids=str)
def test_the_score_rises_and_the_pattern_keeps_its_units(faces, option):
    epochs, truth = faces
    plain, raised = (
        decode(epochs, contrast=("face", "scrambled"), estimator=scaled_svc(), rng=0, **each)
        for each in ({}, option)
    )
    assert raised.scores.mean() > plain.scores.mean() + 0.02
    for kind in ("eeg", "mag"):
        found, planted = (each.get_data(kind)[:, 3] for each in (raised.get_pattern(), truth.erp))
        assert cosine(found, planted) > 0.85
        assert np.linalg.norm(found) == pytest.approx(np.linalg.norm(planted), rel=0.25)


def test_whitening_equals_a_naive_loop():
    X, y = correlated_noise(80, 3), np.arange(80) % 2
    model = scaled_svc(tol=1e-7)
    result = decode(X, y, estimator=model, whiten=True, cv=2)
    train, test = result.folds[0]
    X = X / np.sqrt(X[train].var(axis=0).mean(axis=-1))[:, None]
    centred = X[train] - X[train].mean(axis=0)
    windows = [each / np.sqrt(np.mean(each**2)) for each in centred.transpose(2, 0, 1)]
    # The pooled covariance has the shrinkage that Ledoit and Wolf would give a mean window.
    size, covariances = X.shape[1], [np.cov(each.T, bias=True) for each in windows]
    power = np.mean([np.sum(each**2) for each in covariances])
    error = (np.mean(np.sum(np.square(windows), axis=2) ** 2) - power) / len(train)
    shrinkage = error / (power - size)
    assert shrinkage == pytest.approx(np.mean([ledoit_wolf(each)[1] for each in windows]), rel=0.2)
    covariance = (1 - shrinkage) * np.mean(covariances, axis=0) + shrinkage * np.eye(size)
    white = X[..., 1] @ fractional_matrix_power(covariance, -0.5)
    expected = model.fit(white[train], y[train]).decision_function(white[test])
    assert_allclose(result.decision_values[test, 1], expected, atol=1e-4)


def test_whitening_ignores_units_offsets_and_flat_channels(epochs):
    X, y = epochs.get_data(), epochs.events[:, 2]
    factors = np.geomspace(1, 1e9, 7)[:, None]
    changed = np.concatenate([(X + 1e3 * X.std(axis=(0, 2))[:, None]) * factors, 0 * X[:, :1]], 1)
    expected, found = (decode(each, y, whiten=True) for each in (X, changed))
    assert_allclose(found.decision_values, expected.decision_values, atol=0.01)
    assert_same_maps(found.patterns[:7] / factors, expected.patterns)
    assert not found.patterns[7].any()


def test_whitening_survives_fewer_trials_than_channels(faces):
    result = decode(faces[0][:24], whiten=True, cv=3)
    assert np.isfinite(result.scores).all()
    eeg = result.get_pattern().get_data("eeg")
    assert np.abs(eeg.mean(axis=0)).max() < 1e-3 * np.abs(eeg).max()  # the average reference


def test_pseudo_trials_are_disjoint_equal_and_of_one_class_and_group():
    y, groups, rows = np.arange(100) % 3, np.arange(100) // 50, np.arange(7, 100)
    members = draw_examples(rows, y, 4, np.random.default_rng(0), groups)
    assert members.shape == (3 * (3 + 4), 4)
    assert len(set(members.ravel()) & set(rows)) == members.size
    assert (y[members] == y[members[:, :1]]).all()
    assert not np.ptp(groups[members], axis=1).any()


def test_a_pseudo_trial_is_the_mean_of_its_members():
    X, y = correlated_noise(80, 1), np.arange(80) % 2
    X[y == 1] += 1
    splits = [(np.arange(72), np.arange(72, 80))]
    result = decode(X, y, pseudo_trials=4, cv=splits, rng=0)
    X[72:] = np.tile([X[72::2].mean(axis=0), X[73::2].mean(axis=0)], (4, 1, 1))
    alike = decode(X, y, pseudo_trials=4, cv=splits, rng=0)
    assert len(np.unique(result.decision_values[72:])) == 2
    assert_allclose(alike.decision_values, result.decision_values, atol=1e-6)
