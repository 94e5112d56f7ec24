"""Continuous targets, against libsvm, least squares and planted slopes."""

import numpy as np
import pytest
from helpers import KERNELS, assert_same_maps, cosine, make_table, patterns
from mne.decoding import SlidingEstimator, cross_val_multiscore
from mne.stats import linear_regression
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR, NuSVR

from mne_eap import EAPSlidingEstimator, KernelModel, decode

MACHINES = [SVR(), NuSVR(), KernelRidge(kernel="rbf"), SVR(kernel="linear"), KernelRidge()]


def scaled(machine):
    return make_pipeline(StandardScaler(), machine)


def planted(spread=False, n_trials=600, seed=0):
    """Each unit of y adds the topography, or that much of it with a random sign."""
    rng = np.random.default_rng(seed)
    topography, y = rng.standard_normal(12), rng.uniform(0, 3, n_trials)
    sizes = y * rng.choice([-1, 1], n_trials) if spread else y
    return np.outer(sizes, topography) + 0.5 * rng.standard_normal((n_trials, 12)), y, topography


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("epsilon", [0.0, 0.3])
@pytest.mark.parametrize("kernel", KERNELS)
def test_svr_agrees_with_libsvm(kernel, epsilon, weighted, monkeypatch):
    X, labels = make_table()
    y, coef0 = labels + np.sin(X[:, 0]), -1 if kernel == "sigmoid" else 1
    weights = np.random.default_rng(0).uniform(0.2, 2, len(y)) if weighted else None
    svr = SVR(kernel=kernel, epsilon=epsilon, gamma=0.02, coef0=coef0, tol=1e-7)
    ours = KernelModel(svr).fit(X, y, sample_weight=weights).model_
    svr.fit(X, y, sample_weight=weights)
    assert type(ours) is not SVR
    assert_allclose(ours.predict(X + 0.1), svr.predict(X + 0.1), atol=2e-4)
    assert_array_equal(ours.support_, svr.support_)
    assert_allclose(ours.dual_coef_, svr.dual_coef_, atol=0.02)
    assert_allclose(ours.intercept_, svr.intercept_, atol=1e-3)


@pytest.mark.parametrize("machine", MACHINES, ids=str)
def test_the_pattern_is_the_change_per_unit_of_y(machine):
    X, y, topography = planted()
    fitted = KernelModel(scaled(machine)).fit(X, y)
    assert np.linalg.norm(fitted.patterns_ - topography) < 0.06 * np.linalg.norm(topography)
    assert fitted.diagnostics_["signed"]
    falling = KernelModel(scaled(machine)).fit(X, -y).patterns_
    assert_allclose(falling, -fitted.patterns_, atol=0.01)


def test_the_unit_of_y_rescales_the_pattern():
    X, y, _ = planted()
    seconds, milliseconds = (
        KernelModel(scaled(KernelRidge(kernel="rbf"))).fit(X, y * unit).patterns_
        for unit in (1, 1000)
    )
    assert_allclose(1000 * milliseconds, seconds, atol=1e-3)


@pytest.mark.parametrize("machine", MACHINES[:3], ids=str)
def test_spread_that_grows_with_y_is_found(machine):
    X, y, topography = planted(spread=True)
    fitted = KernelModel(scaled(machine)).fit(X, y)
    assert abs(cosine(fitted.patterns_, topography)) > 0.98
    assert not fitted.diagnostics_["signed"]
    assert 0.6 < np.linalg.norm(fitted.patterns_) / np.linalg.norm(topography) < 1.1


def test_the_pattern_is_mnes_regression_map(epochs):
    y = 5.0 * epochs.events[:, 2] + np.random.default_rng(0).uniform(-1, 1, 60)
    design = np.column_stack([np.ones(60), y])
    expected = linear_regression(epochs, design, ["one", "y"])["y"].beta
    found = EAPSlidingEstimator(scaled(SVR(C=10))).fit(epochs, y).get_pattern()
    assert found.comment == "change per unit of y"
    assert_same_maps(found.data, expected.data, tol=0.3)


@pytest.mark.parametrize("unit", [0.02, 300])
def test_a_target_far_out_of_scale_gets_a_warning_whose_mend_works(unit):
    X, y, topography = planted(n_trials=200)
    with pytest.warns(UserWarning, match="TransformedTargetRegressor"):
        KernelModel(scaled(SVR())).fit(X, unit * y)
    model = TransformedTargetRegressor(scaled(SVR()), transformer=StandardScaler())
    assert_allclose(unit * KernelModel(model).fit(X, unit * y).patterns_, topography, atol=0.15)


def test_a_target_of_0_and_1_gives_the_class_pattern():
    X, y = make_table(400)
    regression = patterns(X[..., None], 1.0 * y, base_estimator=scaled(SVR()))
    assert_allclose(regression, patterns(X[..., None], y), atol=0.06)


@pytest.mark.parametrize("machine", [SVR(tol=1e-7), KernelRidge(kernel="rbf")], ids=str)
@pytest.mark.parametrize("scoring", ["r2", "neg_mean_absolute_error", None])
def test_decode_scores_and_predicts_as_mne_does(machine, scoring):
    X, y, _ = planted(n_trials=100)
    X, model = np.stack([X, X**2], axis=-1), scaled(machine)
    result = decode(X, y, estimator=model, scoring=scoring)
    expected = cross_val_multiscore(SlidingEstimator(model, scoring), X, y)
    assert_allclose(result.scores, expected, atol=1e-5)
    assert_allclose(result.decision_values[:, 1], cross_val_predict(model, X[..., 1], y), atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": None}, "needs a number for each trial"),
        ({"y": np.r_[np.nan, np.arange(59)]}, "trial 0"),
        ({"y": np.ones(60)}, "vary|same for every trial"),
        ({"scoring": "accuracy"}, "is for classes"),
        ({"contrast": ("a", "b")}, "a regressor has none"),
        ({"pseudo_trials": 2}, "a regressor has none"),
    ],
)
def test_bad_requests_name_their_cause(epochs, options, message):
    defaults = {"y": np.arange(60.0) % 7, "estimator": scaled(SVR()), "scoring": "r2"}
    with pytest.raises(ValueError, match=message):
        decode(epochs, **defaults | options)


def test_trials_that_were_sorted_by_y_score_as_they_do_unsorted():
    X, y, _ = planted()
    X, order, model = X[..., np.newaxis], np.argsort(y), scaled(SVR())
    expected = decode(X, y, estimator=model)
    with pytest.warns(UserWarning, match="roughly sorted by y"):  # y could be the time on task
        assert "unshuffled" in decode(X[order], y[order], estimator=model).describe_methods()
    found = decode(X[order], y[order], estimator=model, groups=np.arange(len(y)))
    assert found.scores.mean() == pytest.approx(expected.scores.mean(), abs=0.05)
    assert "unshuffled" in expected.describe_methods()
    assert "unshuffled" not in found.describe_methods()


def test_epochs_that_were_sorted_by_y_get_shuffled_folds(epochs):
    y = np.random.default_rng(0).standard_normal(len(epochs))
    result = decode(epochs[np.argsort(y)], np.sort(y), estimator=scaled(SVR()))
    assert all(np.ptp(test) > len(y) / 2 for _, test in result.folds)
