"""Temporal generalization, against MNE's."""

import tracemalloc

import numpy as np
import pytest
from helpers import KERNELS, LibsvmSVC, make_epochs, patterns, scaled_svc
from mne.decoding import GeneralizingEstimator, cross_val_multiscore, get_coef
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from mne_eap import EAPGeneralizingEstimator, decode

MODELS = [scaled_svc(kernel=kernel, gamma=0.05, coef0=-1, tol=1e-7) for kernel in KERNELS]
MODELS[1].set_params(svc__coef0=1)
MODELS += [make_pipeline(StandardScaler(), PCA(4), kind(tol=1e-7)) for kind in (SVC, LibsvmSVC)]


@pytest.mark.parametrize("n_jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.parametrize("names", ["ab", "abc"])
@pytest.mark.parametrize("model", MODELS, ids=[*KERNELS, "pca", "libsvm"])
def test_responses_are_mnes(model, names, n_jobs):
    epochs = make_epochs(names=names)
    X, y = epochs.get_data(), epochs.events[:, 2]
    ours = EAPGeneralizingEstimator(model, n_jobs=n_jobs).fit(X[:40], y[:40])
    theirs, test = GeneralizingEstimator(model).fit(X[:40], y[:40]), X[40:, :, 2:]
    assert_array_equal(ours.predict(test), theirs.predict(test))
    assert_array_equal(ours.transform(test), theirs.transform(test))
    assert_allclose(ours.decision_function(test), theirs.decision_function(test), atol=1e-4)
    assert_allclose(ours.score(test, y[40:]), theirs.score(test, y[40:]))


def test_cross_validation_is_mnes_and_its_diagonal_is_sliding(epochs):
    X, y, model = epochs.get_data(), epochs.events[:, 2], MODELS[0]
    expected = cross_val_multiscore(GeneralizingEstimator(model, "roc_auc"), X, y)
    assert_allclose(
        cross_val_multiscore(EAPGeneralizingEstimator(model, "roc_auc"), X, y), expected
    )
    result, sliding = (decode(epochs, estimator=model, generalize=each) for each in (True, False))
    assert_allclose(result.scores, expected)
    assert_allclose(result.scores.diagonal(axis1=1, axis2=2), sliding.scores)
    assert_array_equal(result.patterns, sliding.patterns)
    assert_array_equal(result.decision_values, sliding.decision_values)


def test_patterns_are_the_sliding_ones(epochs):
    fitted = EAPGeneralizingEstimator().fit(epochs)
    assert_array_equal(fitted.patterns_, patterns(epochs))
    assert_array_equal(get_coef(fitted, "patterns_", inverse_transform=True), fitted.patterns_)


def test_test_trials_may_lie_at_other_times(epochs):
    train, test = epochs[:40], epochs[40:]
    whole = decode(train, test=test, generalize=True, window=0.02)
    late = decode(train, test=test.copy().crop(0.01), generalize=True, window=0.02)
    assert_allclose(late.test_times, whole.test_times[3:])
    assert_allclose(late.scores, whole.scores[..., 3:])
    assert late.decision_values is None
    fitted = EAPGeneralizingEstimator(scoring="roc_auc", window=0.02).fit(train)
    assert_allclose(fitted.score(test.crop(0.01)), late.scores[0])


def test_scoring_holds_no_array_of_all_decision_values():
    X, y = np.random.default_rng(0).standard_normal((400, 4, 120)), np.arange(400) % 2
    fitted = EAPGeneralizingEstimator(scoring="roc_auc").fit(X[:40], y[:40])
    fitted.score(X[:10], y[:10])
    tracemalloc.start()
    assert fitted.score(X, y).shape == (120, 120)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * 120 * 120 * 8 / 10
