"""AdaptiveSVC against scikit-learn's SVC and planted effects."""

import numpy as np
import pytest
from helpers import cosine, make_table, scaled_svc
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import balanced_accuracy_score
from sklearn.svm import SVC

from mne_eap import AdaptiveSVC, EAPSlidingEstimator, decode, searchlight


def coloured(seed, n_trials=300, n_features=20):
    """Noise with a few strong axes in three windows: of a shift, of spread and of nothing."""
    rng = np.random.default_rng(seed)
    y, axes = rng.permutation(n_trials) % 2, np.linalg.qr(rng.standard_normal((n_features,) * 2))[0]
    X = axes / np.arange(1, n_features + 1) @ rng.standard_normal((n_trials, n_features, 3))
    shift, spread = rng.standard_normal((2, n_features)) / np.sqrt(n_features)
    X[..., 0] += 0.2 * np.outer(y, shift)
    X[..., 1] += 1.5 * np.outer(y * rng.standard_normal(n_trials), spread)
    return X, y, shift, spread


@pytest.mark.parametrize("seed", range(3))
def test_it_whitens_for_a_shift_and_keeps_its_power_for_spread(seed):
    X, y, *_ = coloured(seed)
    result, plain = decode(X, y), decode(X, y, estimator=scaled_svc())
    assert_array_equal(result.best_params["whiten"][:, :2], [[True, False]] * 5)
    gains = (result.scores - plain.scores).mean(axis=0)
    assert gains[0] > 0.015
    assert gains[1] > -0.02
    assert result.pattern_kinds.tolist() == ["shift", "spread", "shift"]
    assert plain.best_params == {}


@pytest.mark.parametrize(("window", "C", "gamma"), [(0, 1, 0.3), (1, 3, 1)])
def test_each_choice_is_libsvms_model_after_the_first_step(window, C, gamma):
    X, y, *_ = coloured(0)
    rows = np.flatnonzero((y == 1) | (np.arange(len(y)) % 2 == 0))
    est = EAPSlidingEstimator().fit(X[rows], y[rows])
    model = est.estimators_[window]
    features = model.best_estimator_[0].transform(X[..., window])
    svm = SVC(C=C, gamma=gamma / features[rows].var(axis=0).sum(), class_weight="balanced")
    expected = svm.fit(features[rows], y[rows]).decision_function(features)
    assert_allclose(model.decision_function(X[..., window]), expected, atol=5e-3)
    assert_allclose(est.decision_function(X)[:, window], expected, atol=5e-3)
    assert model.best_params_ == {"whiten": window == 0}


def test_the_test_trials_do_not_reach_the_model():
    X, y, *_ = coloured(0)
    folds, changed = [(np.arange(200), np.arange(200, 300))], X.copy()
    changed[250:] = 30 * coloured(1)[0][250:]
    before, after = decode(X, y, cv=folds), decode(changed, y, cv=folds)
    assert_allclose(after.decision_values[200:250], before.decision_values[200:250], atol=1e-5)
    assert_array_equal(after.patterns, before.patterns)


def test_a_rare_class_is_still_predicted():
    X, y, *_ = coloured(0, 1200)
    X = X[..., 0]
    rows = np.flatnonzero((y == 0) | (np.arange(len(y)) % 6 == 0))
    train, test = rows[rows < 800], np.arange(800, 1200)
    weighed, plain = (
        balanced_accuracy_score(y[test], model.fit(X[train], y[train]).predict(X[test]))
        for model in (AdaptiveSVC(), AdaptiveSVC(class_weight=None))
    )
    assert weighed > plain + 0.1


def test_a_searchlight_says_what_each_patch_chose():
    X, y, *_ = coloured(0)
    patches = [np.arange(10), np.arange(8, 20)]
    lights = searchlight(X, y, patches=patches)
    for index, patch in enumerate(patches):
        own = decode(X[:, patch], y)
        assert_array_equal(lights.best_params["whiten"][:, index], own.best_params["whiten"])
        assert_allclose(lights.scores[:, index], own.scores, atol=2e-3)


def test_thousands_of_features_are_whitened_along_their_strongest_axes():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    shift = rng.standard_normal(1500)
    X = rng.standard_normal((200, 1500, 2)) + rng.normal(0, 3, (1500, 10)) @ rng.normal(
        size=(200, 10, 2)
    )
    X += 0.15 * np.outer(y, shift)[..., None]
    result, plain = decode(X, y), decode(X, y, estimator=scaled_svc())
    assert result.scores.mean() > plain.scores.mean() + 0.15
    wave = X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)
    assert cosine(result.patterns, wave) > 0.9


def test_wrong_parameters_are_named():
    X, y = make_table()
    with pytest.raises(ValueError, match="'C' parameter"):
        AdaptiveSVC(C=-1).fit(X, y)
    with pytest.raises(ValueError, match="'class_weight' parameter"):
        decode(X[..., None], y, estimator=AdaptiveSVC(class_weight="even"))
