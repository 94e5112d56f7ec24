"""A window's samples as features, against scikit-learn's own loop and planted waves (simulated)."""

import mne
import numpy as np
import pytest
from helpers import cosine, make_cap, make_rhythm, scaled_svc, with_data
from mne.decoding import CSP, LinearModel, Scaler, Vectorizer
from numpy.testing import assert_allclose
from pyriemann.classification import MDM
from pyriemann.estimation import Covariances
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from mne_eap import EAPSlidingEstimator, GroupResult, decode, searchlight

CSP_LDA = make_pipeline(CSP(2), LinearDiscriminantAnalysis())
RIEMANN = make_pipeline(Covariances(), MDM())


def make_wave(seed=0, n_trials=80):
    """Return epochs whose "b" trials hold one cycle, and the difference wave."""
    epochs = make_cap(n_trials, 12, seed).pick(["Fz", "C3", "Cz", "C4"])
    X = epochs.get_data()
    X[1::2] += 3e-6 * np.outer([1, -2, 1, 0], np.sin(2 * np.pi * np.arange(12) / 12 + 0.3))
    return with_data(epochs, X), X[1::2].mean(axis=0) - X[::2].mean(axis=0)


@pytest.mark.parametrize(
    ("model", "flatten"),
    [
        (CSP_LDA, False),
        (RIEMANN, False),
        (GridSearchCV(CSP_LDA, {"csp__n_components": [1, 2]}, cv=2), False),
        (make_pipeline(FunctionTransformer(lambda X: 1e12 * X.var(axis=2)), SVC()), False),
        (make_pipeline(Scaler(scalings="mean"), Vectorizer(), SVC()), False),
        (scaled_svc(), True),
        (make_pipeline(StandardScaler(), LinearModel(LogisticRegression())), True),
    ],
)
def test_an_estimator_is_given_the_samples_in_the_shape_that_it_wants(model, flatten):
    epochs = make_rhythm(size=0.3)[0]
    options = {"features": "samples", "intervals": [(0, 0.09), (0.3, None)]}
    result = decode(epochs, estimator=model, cv=2, **options)
    for scores, span in zip(result.scores.T, (slice(10), slice(30, None)), strict=True):
        X = epochs.get_data()[..., span]
        X = X.reshape(40, -1) if flatten else X
        expected = cross_val_score(model, X, epochs.events[:, 2], cv=2, scoring="roc_auc")
        assert_allclose(scores, expected, atol=0.011)
    assert EAPSlidingEstimator(model, **options).fit(epochs).predict(epochs).shape == (40, 2)


@pytest.mark.parametrize(
    "model", [CSP_LDA, RIEMANN, GridSearchCV(make_pipeline(Scaler(), CSP_LDA), {})]
)
@pytest.mark.parametrize("features", ["mean", "covariance", "samples"])
def test_a_model_of_signals_is_never_fed_anything_else(model, features):
    epochs, options = make_rhythm()[0], {"features": features}
    options["window"] = 0.01 if features == "samples" else 0.3
    with pytest.raises(ValueError, match="features='samples'"):
        decode(epochs, estimator=model, **options)
    with pytest.raises(ValueError, match="features='samples'"):
        EAPSlidingEstimator(model, **options).fit(epochs)


@pytest.mark.parametrize(
    "options", [{}, {"window": 0.04, "step": 0.02}, {"window": 0.03, "step": 0.03}]
)
def test_the_pattern_is_the_difference_wave_at_its_own_times(options):
    epochs, wave = make_wave()
    options = options | {"features": "samples"}
    found = [
        decode(epochs, **options),
        EAPSlidingEstimator(**options).fit(epochs),
        searchlight(epochs, patches=[[0, 1], [1, 2, 3]], cv=2, **options),
        GroupResult([decode(epochs, cv=cv, **options) for cv in (2, 3)]),
    ]
    for each in found:
        pattern = each.get_pattern(("b", "a"))
        assert_allclose(pattern.times, epochs.times, atol=1e-9)
        assert_allclose(pattern.data, wave, atol=0.05 * wave.max())
    assert found[3].get_importance().data.shape == found[0].get_pattern_std().data.shape == (4, 12)
    assert found[3].plot(show=False).axes


def test_intervals_and_single_windows_have_waveforms_of_their_own():
    epochs, wave = make_wave()
    intervals = [(0.08, 0.1), (0, 0.05)]
    result = decode(epochs, features="samples", intervals=intervals, n_permutations=19, rng=0)
    for index, span in enumerate([slice(8, 11), slice(6)]):
        pattern, mask = result.get_pattern(interval=index), result.get_mask(interval=index)
        assert_allclose(pattern.times, epochs.times[span], atol=1e-9)
        assert cosine(pattern.data, wave[:, span]) > 0.995
        assert mask[np.abs(wave[:, span]) > 2e-6].all()
        assert not mask[3].any()
    assert "at 80\N{NO-BREAK SPACE}ms" in result.plot(show=False).axes[1].get_title()
    with pytest.raises(ValueError, match="its own length"):
        decode(epochs, features="samples", intervals=intervals, generalize=True)

    apart = decode(epochs, features="samples", window=0.02, step=0.04)
    assert_allclose(apart.get_pattern(interval=-1).times, [0.08, 0.09], atol=1e-9)
    with pytest.raises(ValueError, match="leave gaps"):
        apart.get_pattern()


@pytest.mark.parametrize(
    ("window", "step"), [(None, None), (0.08, 0.04), (0.06, 0.06), (0.04, 0.04)]
)
def test_a_wave_of_random_sign_is_a_spread_that_keeps_its_sign_across_windows(window, step):
    epochs = make_cap(200, 24).pick(["Fz", "C3", "Cz", "C4"])
    wave = 6e-6 * np.outer([1, -2, 1, 0], np.sin(2 * np.pi * (np.arange(24) + 0.5) / 12))
    epochs.get_data(copy=False)[1::2] += np.resize([1, -1], 100)[:, None, None] * wave
    options = {"features": "samples", "window": window, "step": step}
    result = decode(epochs, cv=2, **options)
    assert result.scores.mean() > 0.95
    assert set(result.pattern_kinds) == {"spread"}
    lights = searchlight(epochs, patches=[[0, 1], [1, 2, 3]], cv=2, **options)
    for each in (result, lights, GroupResult([result, result])):
        for kind in (None, "spread"):
            assert abs(cosine(each.get_pattern(kind=kind).data, wave)) > 0.98


def test_mixed_units_change_only_the_units_of_the_pattern():
    (epochs, _), units = make_wave(), np.array([[1], [1], [1e-8], [1e-8]])
    before = decode(epochs, features="samples")
    after = decode(with_data(epochs, (epochs.get_data() + 1e-3) * units), features="samples")
    assert_allclose(after.decision_values, before.decision_values, atol=0.01)
    assert_allclose(after.get_pattern().data / units, before.get_pattern().data, atol=1e-8)


def test_waveforms_of_real_pictures_reach_logistic_regression(recordings):
    ours, theirs = [], []
    for file in sorted(recordings.glob("uci_pictures/*-epo.fif")):
        epochs = mne.read_epochs(file).crop(0.2, 0.5)
        result, X = decode(epochs, features="samples"), epochs.get_data().reshape(len(epochs), -1)
        rival = make_pipeline(StandardScaler(), LogisticRegression())
        ours.append(result.scores.mean())
        theirs.append(cross_val_score(rival, X, result.y, scoring="roc_auc").mean())
        wave = epochs["nomatch"].average().data - epochs["match"].average().data
        assert cosine(result.get_pattern().data, wave) > 0.95
    assert np.mean(ours) > np.mean(theirs) - 0.005
