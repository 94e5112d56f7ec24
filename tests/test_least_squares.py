"""The least-squares solver, against its equations written out, KernelRidge, LDA and refits."""

from itertools import combinations

import mne
import numpy as np
import pytest
import sklearn
from helpers import KERNELS, cosine, make_epochs, make_rhythm, make_table
from hypothesis import given
from hypothesis import strategies as st
from mne.decoding import LinearModel
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import solve
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from mne_eap import EAPSlidingEstimator, KernelModel, LeastSquaresSVC, decode, searchlight
from mne_eap.analyses.decode import plan
from mne_eap.core import least_squares, models


class PlainRidge(KernelRidge):
    """The engine stands in for KernelRidge itself alone, so scikit-learn fits this."""


class OneByOne(LeastSquaresSVC):
    """The same: each window, candidate and permutation gets a fit of its own."""


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def explicit(X, y, test, costs, kernel, **params):
    """Solve the bordered system for labels of -1 and 1."""
    gram, ones = pairwise_kernels(X, X, kernel, filter_params=True, **params), np.ones((len(X), 1))
    system = np.block([[gram + np.diag(1 / costs), ones], [ones.T, 0]])
    *coefs, intercept = solve(system, np.r_[y, 0])
    return pairwise_kernels(test, X, kernel, filter_params=True, **params) @ coefs + intercept


@given(
    st.sampled_from(KERNELS),
    st.sampled_from([1e-3, 1.0, 1e3]),
    st.integers(4, 50),
    st.sampled_from([1, 5, 60]),
    st.integers(0, 99),
)
def test_it_solves_its_equations(kernel, C, n_trials, n_features, seed):
    X, y = make_table(n_trials, n_features, seed=seed)
    weights = np.random.default_rng(seed).uniform(0.2, 2, n_trials)
    params = {"gamma": 1 / n_features, "degree": 2, "coef0": -0.5}
    model = LeastSquaresSVC(C, kernel, class_weight={0: 3, 1: 1}, **params).fit(X + 2, y, weights)
    costs = C * weights * np.where(y, 1, 3)
    expected = explicit(X + 2, 2 * y - 1, X + 2.5, costs, kernel, **params)
    assert_allclose(model.decision_function(X + 2.5), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_each_pair_of_classes_has_the_model_of_its_own_trials(kernel):
    X, y = make_table(90, 4, 4)
    model = LeastSquaresSVC(kernel=kernel, gamma=0.2).fit(X, y)
    result = decode(X[..., None], y, estimator=model, test=X[..., None] + 1, test_y=y)
    for index, pair in enumerate(combinations(range(4), 2)):
        own = np.isin(y, pair)
        labels, costs = np.where(y[own] == pair[1], 1, -1), np.ones(own.sum())
        expected = explicit(X[own], labels, X + 1, costs, kernel, gamma=0.2)
        assert_allclose(result.decision_values[:, 0, index], expected, atol=1e-9)
    assert_array_equal(model.predict(X), model.decision_function(X).argmax(axis=1))
    assert model.dual_coef_.shape == (3, 90)


@pytest.mark.parametrize(("gamma", "C"), [(1e-6, 1e9), (1e-3, 1e7), (0.1, 1e8), (1e3, 1e-6)])
def test_ill_conditioned_kernels_agree_with_both_oracles(gamma, C):
    X, y = make_table(100, 3)
    X[50:60], y[50:60] = X[:10], y[:10]
    found = LeastSquaresSVC(C, gamma=gamma).fit(X, y).decision_function(X + 0.01)
    expected = explicit(X, 2 * y - 1, X + 0.01, np.full(100, C), "rbf", gamma=gamma)
    assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())

    params = {"alpha": 1 / C, "kernel": "rbf", "gamma": gamma}
    found = KernelModel(KernelRidge(**params)).fit(X, y - 0.5).predict(X + 0.01)
    expected = KernelRidge(**params).fit(X, y - 0.5).predict(X + 0.01)
    assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_copies_are_solved_with_no_ridge_at_all(kernel):
    X, y = make_table(20, 30)
    model = LeastSquaresSVC(np.inf, kernel).fit(np.tile(X, (2, 1)), np.tile(y, 2))
    assert_allclose(model.decision_function(X), 2 * y - 1, atol=1e-5)


@pytest.mark.parametrize("kernel", ["rbf", "polynomial", "linear"])
def test_kernel_ridge_is_scikit_learns(kernel, monkeypatch):
    X, y = make_table(60, 5)
    X, y, weights = X + 3, y + X[:, 0] + 5, np.linspace(0.5, 2, 60)
    theirs = KernelModel(PlainRidge(0.3, kernel=kernel)).fit(X, y, sample_weight=weights)
    fit = KernelRidge.fit
    monkeypatch.setattr(KernelRidge, "fit", lambda self, X, y: len(X) == 2 and fit(self, X, y))
    ours = KernelModel(KernelRidge(0.3, kernel=kernel)).fit(X, y, sample_weight=weights)
    assert type(ours.model_) is KernelRidge
    assert_allclose(ours.model_.dual_coef_, theirs.model_.dual_coef_, atol=1e-8)
    for model in (ours, ours.model_):
        assert_allclose(model.predict(X + 1), theirs.predict(X + 1), atol=1e-8)
    assert_allclose(ours.patterns_, theirs.patterns_, atol=1e-4)


@pytest.mark.parametrize("shape", [(200, 6), (20, 40)], ids=["tall", "wide"])
def test_a_linear_kernel_is_a_regularised_lda_with_haufes_pattern(shape):
    X, y = make_table(*shape)
    X = X @ np.random.default_rng(1).standard_normal((shape[1], shape[1])) + 4
    ours = KernelModel(LeastSquaresSVC(0.01, "linear")).fit(X, y)
    assert_allclose(ours.decision_function(X), RidgeClassifier(100).fit(X, y).decision_function(X))
    assert cosine(ours.patterns_, LinearModel(RidgeClassifier(100)).fit(X, y).patterns_) > 0.99999
    if shape[0] > shape[1]:
        weights = LeastSquaresSVC(1e5, "linear").fit(X, y).coef_
        assert cosine(weights, LinearDiscriminantAnalysis().fit(X, y).coef_) > 0.99999


def test_unscaled_tesla_still_give_the_right_pattern():
    X, y = make_table(100, 5)
    found = KernelModel(LeastSquaresSVC(kernel="linear")).fit(1e-13 * X, y).patterns_
    assert_allclose(
        1e13 * found, KernelModel(LeastSquaresSVC(1e-9, "linear")).fit(X, y).patterns_, rtol=1e-4
    )


def test_it_maps_a_difference_in_variance():
    rng = np.random.default_rng(0)
    X, y, truth = rng.standard_normal((300, 8)), np.arange(300) % 2, rng.standard_normal(8)
    X += np.outer(y * rng.standard_normal(300), truth)
    model = KernelModel(scaled(LeastSquaresSVC())).fit(X, y)
    assert not model.diagnostics_["signed"]
    assert abs(cosine(model.patterns_, truth)) > 0.95


@pytest.mark.parametrize(
    ("names", "options"),
    [
        ("ab", {}),
        ("ab", {"patterns": True, "whiten": True}),
        ("ab", {"scoring": "accuracy", "groups": np.arange(61) // 21}),
        ("ab", {"generalize": True}),
        ("ab", {"cv": [(np.r_[0:40, 0:20], np.arange(40, 61))]}),
        ("ab", {"estimator": scaled(LeastSquaresSVC(0.1, "linear"))}),
        ("ab", {"estimator": scaled(LeastSquaresSVC(kernel="sigmoid", gamma=1.0))}),
        ("ab", {"estimator": scaled(LeastSquaresSVC(class_weight="balanced"))}),
        ("ab", {"estimator": make_pipeline(StandardScaler(), PCA(3), LeastSquaresSVC())}),
        ("ab", {"estimator": scaled(KernelRidge(kernel="rbf")), "scoring": "r2"}),
        ("ab", {"estimator": scaled(KernelRidge())}),
        ("abc", {}),
        ("abc", {"generalize": True}),
    ],
    ids=lambda each: "-".join(each),
)
def test_each_permutation_equals_a_refit(names, options):
    epochs = make_epochs(61, names)
    X, y = epochs.get_data()[..., :3], epochs.events[:, 2]
    options = {"estimator": scaled(LeastSquaresSVC()), "cv": 3, "patterns": False} | options
    result, plain = decode(X, y, n_permutations=6, rng=0, **options), decode(X, y, **options)
    orders = plan(X, y, n_permutations=6, rng=0, **options).permutations.orders
    expected = [decode(X[order], y, **options).scores.mean(axis=0).max() for order in orders]
    assert_allclose(result.null_scores, expected, atol=1e-9)
    assert_allclose(result.scores, plain.scores, atol=1e-9)
    assert_allclose(result.decision_values, plain.decision_values, atol=1e-9)
    if result.classes is not None:
        assert_array_equal(result.get_confusion(), plain.get_confusion())


def test_one_factorisation_serves_the_true_labels_and_a_thousand_others(monkeypatch):
    (X, y), calls, solve_system = make_table(60), [], models.solve_system
    monkeypatch.setattr(models, "solve_system", lambda *a: calls.append(1) or solve_system(*a))
    monkeypatch.setattr(least_squares, "solve", None)
    options = {"estimator": LeastSquaresSVC(), "patterns": False, "rng": 0}
    result = decode(X[..., None], y, n_permutations=1000, **options)
    assert len(calls) == 5
    more = decode(X[..., None], y, n_permutations=1500, **options)  # in two runs
    assert_allclose(more.null_scores[:1000], result.null_scores)
    assert_allclose(more.scores, result.scores)


@pytest.mark.parametrize("features", ["mean", "samples", "covariance"])
def test_every_kind_of_features_gives_the_maps_and_tests_of_single_fits(features):
    epochs = make_rhythm(30, 24, size=2)[0]
    options = {"features": features, "window": 0.12, "step": 0.12, "cv": 2, "n_repeats": 2}
    options |= {"n_permutations": 19, "rng": 0}
    ours, single = (
        decode(epochs, estimator=scaled(kind()), **options) for kind in (LeastSquaresSVC, OneByOne)
    )
    assert_allclose(ours.scores, single.scores)
    assert_allclose(ours.patterns, single.patterns, atol=1e-10)
    assert ours.patterns.any()
    if features == "covariance":
        assert ours.scores[:, 1].mean() > 0.9
    options["n_repeats"] = 1  # the same permutations, whoever fits them
    ours, single = (
        decode(epochs, estimator=scaled(kind()), **options) for kind in (LeastSquaresSVC, OneByOne)
    )
    assert_allclose(ours.null_scores, single.null_scores)
    assert_allclose(ours.pattern_p_values, single.pattern_p_values)


def test_a_searchlight_shares_its_factorisations_too(epochs):
    options = {"patches": [[0, 1], [2, 3], [4, 5, 6]], "n_permutations": 3, "cv": 2, "rng": 0}
    ours, single = (
        searchlight(epochs, estimator=scaled(kind()), **options)
        for kind in (LeastSquaresSVC, OneByOne)
    )
    assert_allclose(ours.scores, single.scores)
    assert_allclose(ours.null_scores, single.null_scores)


@pytest.mark.parametrize("n_trials", [60, 420], ids=["factorised", "iterated"])
@pytest.mark.parametrize(
    ("kinds", "grid"),
    [
        ((KernelRidge, PlainRidge), {"alpha": [1e-7, 0.01, 1, 100], "kernel": ["rbf", "linear"]}),
        ((KernelRidge, PlainRidge), {"alpha": [0.03, 1, 100], "kernel": ["rbf", "poly"]}),
        ((LeastSquaresSVC, OneByOne), {"C": [0.01, 1, 30], "kernel": KERNELS}),
        ((LeastSquaresSVC, OneByOne), {"C": [0.1, 10], "class_weight": [{0: 4, 1: 1}]}),
        ((LeastSquaresSVC, OneByOne), {"C": [1], "class_weight": [None, {0: 4, 1: 1}]}),
    ],
)
def test_a_search_scores_its_candidates_as_scikit_learn_does(kinds, grid, n_trials):
    def error(model, X, y):
        values = getattr(model, "decision_function", model.predict)(X)
        return -np.mean((values - y) ** 2)

    X, y = make_table(n_trials, 6)
    ours, theirs = (GridSearchCV(kind(gamma=0.05), grid, scoring=error, cv=2) for kind in kinds)
    found, expected = KernelModel(ours).fit(X, y).model_, theirs.fit(X, y)
    tables = (each.cv_results_["mean_test_score"] for each in (found, expected))
    assert_allclose(*tables, rtol=2e-4)
    assert error(found, X, y) == pytest.approx(error(expected, X, y), rel=1e-5)


def test_a_fit_keeps_within_its_memory_or_is_refused():
    (X, y), (many, classes) = make_table(300), make_table(300, n_classes=6)
    linear, pairwise = (
        LeastSquaresSVC(kernel="linear").fit(X, y),
        LeastSquaresSVC().fit(many, classes),
    )
    with sklearn.config_context(working_memory=0.4):
        with pytest.raises(ValueError, match=r"needs 3 MiB for 300 training trials.*Use SVC"):
            LeastSquaresSVC().fit(X, y)
        with pytest.raises(ValueError, match="for 240 training trials"):
            decode(X[..., None], y, estimator=LeastSquaresSVC(), patterns=False, n_permutations=2)
        assert_allclose(clone(linear).fit(X, y).coef_, linear.coef_)
        assert_allclose(clone(pairwise).fit(many, classes).dual_coef_, pairwise.dual_coef_)
        assert KernelModel(KernelRidge(kernel="rbf")).fit(X, y).score(X, y) > 0.5


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"C": 0}, "'C' parameter of LeastSquaresSVC"),
        ({"gamma": -1}, "'gamma' parameter of LeastSquaresSVC"),
        ({"kernel": "precomputed"}, "kernel must be one of"),
        ({"class_weight": {0: 0, 1: 1}}, "class_weight is zero"),
        ({"kernel": "poly", "gamma": 1e200}, "overflowed"),
    ],
)
def test_bad_parameters_are_named(params, message):
    X, y = make_table()
    with pytest.raises(ValueError, match=message):
        LeastSquaresSVC(**params).fit(X, y)
    with pytest.raises(ValueError, match=message):
        EAPSlidingEstimator(LeastSquaresSVC(**params)).fit(X[..., None], y)


def test_it_scores_as_the_hinge_loss_does_on_a_real_recording(recordings):
    epochs = mne.read_epochs(recordings / "vanvliet_n400-epo.fif").crop(0.3, 0.45)
    ours, hinge = (decode(epochs, estimator=scaled(kind())) for kind in (LeastSquaresSVC, SVC))
    assert ours.scores.mean() > max(0.57, hinge.scores.mean() - 0.03)
    assert cosine(ours.patterns, hinge.patterns) > 0.95
    assert "least-squares support vector machine" in ours.describe_methods()
