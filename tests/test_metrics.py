"""Metrics: their values in searches, their level of chance, their range and their identity."""

import warnings
from functools import partial

import numpy as np
import pytest
from helpers import LibsvmSVC, make_epochs, make_table, scaled_svc
from mne.decoding import GeneralizingEstimator, SlidingEstimator, cross_val_multiscore
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import (
    accuracy_score,
    balanced_accuracy_score,
    confusion_matrix,
    f1_score,
    get_scorer,
    make_scorer,
)
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from mne_eap import (
    EAPGeneralizingEstimator,
    EAPSlidingEstimator,
    GroupResult,
    KernelModel,
    decode,
    make_grid_search,
    read_result,
    searchlight,
)

REGRESSOR = make_pipeline(StandardScaler(), SVR(tol=1e-7))
ONE_WINDOW = {"intervals": [(0, 0.02)]}


def general_search(scoring, machine=LibsvmSVC, **options):
    """Return a search that scikit-learn fits, whose first candidate is useless."""
    model = make_pipeline(StandardScaler(), PCA(), machine())
    grid = {f"{machine.__name__.lower()}__gamma": [1e3, 0.1]}
    return GridSearchCV(model, grid, scoring=scoring, **{"cv": 3} | options)


@pytest.mark.parametrize(
    ("names", "search"),
    [
        ("ab", general_search("f1")),
        ("ab", general_search("average_precision")),
        ("ab", general_search(["recall", "f1"], refit="f1")),
        ("abc", general_search("roc_auc")),
        ("ab", make_pipeline(StandardScaler(), general_search("f1"))),
    ],
)
def test_a_search_scores_named_classes_and_three_of_them(names, search):
    epochs = make_epochs(names=names)
    fitted = EAPSlidingEstimator(search, **ONE_WINDOW).fit(epochs)
    features = epochs.get_data(tmin=0, tmax=0.03).mean(axis=-1)
    assert KernelModel(search).fit(features, fitted.classes_[epochs.events[:, 2] - 1])
    found = (
        getattr(fitted.estimators_[0], "cv_results_", None) or fitted.estimators_[0][-1].cv_results_
    )
    assert all(np.isfinite(each).all() for key, each in found.items() if "_test_" in key)
    assert decode(epochs, estimator=search, **ONE_WINDOW).scores.mean() > 0.8


@pytest.mark.parametrize("search", [general_search("f1"), make_grid_search(7, cv=3, scoring="f1")])
def test_a_search_takes_the_positive_class_from_the_contrast(epochs, search):
    options = {"estimator": search, "scoring": None, "intervals": [(0, 0)]}
    for first, second in ("ab", "ba"):
        expected = decode(epochs, 1 * (epochs.events[:, 2] == epochs.event_id[first]), **options)
        assert_allclose(decode(epochs, contrast=(first, second), **options).scores, expected.scores)


def test_a_search_inside_a_wrapper_that_recodes_the_classes_still_scores(epochs):
    for model in (
        OneVsRestClassifier(general_search("f1")),
        LogisticRegressionCV(Cs=2, cv=2, scoring="f1"),
    ):
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            result = decode(epochs, estimator=make_pipeline(StandardScaler(), model), **ONE_WINDOW)
        assert result.scores.mean() > 0.8


def test_the_estimators_score_f1_on_named_classes(epochs):
    y = 1 * (epochs.events[:, 2] == 2)
    for ours, theirs in [
        (EAPSlidingEstimator, SlidingEstimator),
        (EAPGeneralizingEstimator, GeneralizingEstimator),
    ]:
        model, X = scaled_svc(tol=1e-7), epochs.get_data()
        expected = theirs(model, "f1").fit(X[:40], y[:40]).score(X[40:], y[40:])
        assert_allclose(ours(model, "f1").fit(epochs[:40]).score(epochs[40:]), expected)


@pytest.mark.filterwarnings("ignore:Scoring failed", "ignore:One or more of the test scores")
def test_a_search_without_a_score_is_refused():
    with pytest.raises(ValueError, match="NaN for every candidate"):
        decode(make_epochs(names="abc"), estimator=general_search("f1"), **ONE_WINDOW)


@pytest.mark.parametrize("scoring", [None, "roc_auc", "f1", "neg_log_loss"])
def test_generalizing_predicts_all_the_test_windows_in_one_call(monkeypatch, scoring):
    X, y = make_table(40, 60)
    X, calls, decide = X.reshape(40, 3, 20), [], LogisticRegression.decision_function
    theirs = GeneralizingEstimator(LogisticRegression(), scoring).fit(X, y).score(X, y)
    ours = EAPGeneralizingEstimator(LogisticRegression(), scoring).fit(X, y)

    def decision_function(self, trials):
        calls.append(len(trials))
        return decide(self, trials)

    monkeypatch.setattr(LogisticRegression, "decision_function", decision_function)
    assert_allclose(ours.score(X, y), theirs)
    assert calls == [800] * 20


def regression(seed=0, gain=1.0, n_channels=4):
    rng = np.random.default_rng(seed)
    y = rng.standard_normal(150)
    X = rng.standard_normal((150, n_channels, 6))
    return X + gain * y[:, None, None] * rng.standard_normal((n_channels, 1)), y


def test_a_regressor_is_scored_by_pearsons_correlation():
    X, y = regression()
    oracle = make_scorer(lambda true, predicted: stats.pearsonr(true, predicted)[0])
    expected = cross_val_multiscore(SlidingEstimator(REGRESSOR, oracle), X, y)
    result = decode(X, y, estimator=REGRESSOR)
    assert_allclose(result.all_scores["pearson"], expected, atol=1e-5)
    assert result.chance == 0
    found = cross_val_multiscore(EAPSlidingEstimator(REGRESSOR, "pearson"), X, y)
    assert_allclose(found, expected, atol=1e-5)
    assert not decode(0 * X, y, estimator=REGRESSOR).scores.any()
    for search in (
        general_search("pearson", SVR),
        GridSearchCV(REGRESSOR, {"svr__gamma": [1e3, 0.1]}, scoring="pearson"),
    ):
        assert (
            decode(X[..., :1], y, estimator=search, cv=KFold(2)).best_params["svr__gamma"] == 0.1
        ).all()


def test_a_group_finds_a_weak_regression_effect_and_r2_has_no_level_of_chance():
    subjects = [regression(seed, 0.07, 32) for seed in range(12)]
    group = GroupResult(decode(*each, estimator=REGRESSOR) for each in subjects)
    assert group.cluster_test(rng=0).get_mask().all()
    group = GroupResult(decode(*each, estimator=REGRESSOR, scoring="r2") for each in subjects[:2])
    assert "Chance" not in [line.get_label() for line in group.plot(show=False).axes[0].lines]
    with pytest.raises(ValueError, match=r"level of chance for 'R²'.*'pearson'"):
        group.cluster_test()


def test_the_accuracy_of_a_model_that_weighs_unequal_classes_has_no_known_chance(epochs):
    options = {"estimator": scaled_svc(class_weight="balanced"), "scoring": "accuracy"}
    assert decode(epochs, np.arange(60) % 4 == 0, **options).chance is None
    assert decode(epochs, **options).chance == 0.5
    assert decode(epochs[:12], cv=LeaveOneOut(), scoring="accuracy").chance is None


def test_a_metric_has_the_range_of_what_it_computes_and_not_of_its_name(epochs):
    def accuracy(model, X, y):
        return 100 * accuracy_score(y, model.predict(X))

    y = np.arange(60) % 2
    for scoring in (make_scorer(balanced_accuracy_score, adjusted=True), accuracy):
        result = decode(epochs, y, scoring=scoring)
        low, high = result.confidence_interval()
        assert ((low < result.scores.mean(axis=0)) & (result.scores.mean(axis=0) < high)).all()
        assert result.chance is None
    result = decode(epochs, scoring=get_scorer("roc_auc"))
    assert (result.chance, result.confidence_interval()[1].max()) == (0.5, 1)


def scaled_score(model, X, y, factor):
    return factor * model.score(X, y)


@pytest.mark.parametrize(
    "make",
    [
        lambda k: [lambda m, X, y: m.score(X, y), lambda m, X, y: -m.score(X, y)][k],
        lambda k: lambda m, X, y: k + m.score(X, y),
        lambda k: make_scorer([lambda y, p: np.mean(y == p), lambda y, p: np.mean(y != p)][k]),
        lambda k: make_scorer(f1_score, pos_label="ab"[k]),
        lambda k: lambda m, X, y, weights=np.array([k, 1]): weights.sum() * m.score(X, y),  # noqa: B008
        lambda k: partial(scaled_score, factor=k),
    ],
)
def test_only_the_same_metric_is_averaged(epochs, make, tmp_path):
    first, again, other = (decode(epochs, scoring=make(k), **ONE_WINDOW) for k in (1, 1, 0))
    first.save(tmp_path / "first.h5")
    assert len(GroupResult([read_result(tmp_path / "first.h5"), again]).scores) == 2
    with pytest.raises(ValueError, match="differ in their metric"):
        GroupResult([first, other])


@pytest.mark.parametrize("generalize", [False, True])
def test_a_metric_that_returns_a_matrix_keeps_its_own_axes(epochs, generalize):
    result = decode(epochs, scoring=make_scorer(confusion_matrix), generalize=generalize)
    assert result.scores.shape == (5, 7, *[7] * generalize, 2, 2)
    assert ("every window" in result.describe_methods()) == generalize
    hits = decode(epochs, scoring="accuracy", generalize=generalize).scores
    assert_allclose(np.trace(result.scores, axis1=-2, axis2=-1) / 12, hits)
    table = result.to_data_frame()
    assert ("test_time" in table) == generalize
    assert_array_equal(
        table.query("axis_0 == 0 and axis_1 == 1")["score"],
        result.scores.mean(axis=0)[..., 0, 1].ravel(),
    )
    group = GroupResult([result] * 2)
    for show in (result.plot, result.plot_generalization, result.get_scores, group.cluster_test):
        with pytest.raises(ValueError, match="gives an array"):
            show()


def test_what_needs_one_number_refuses_a_matrix(epochs):
    matrix = make_scorer(confusion_matrix)
    with pytest.raises(ValueError, match="gives an array"):
        decode(epochs, scoring=matrix, n_permutations=2)
    with pytest.raises(ValueError, match="gives an array"):
        searchlight(epochs, scoring=matrix, patches=[[0, 1]])
    with pytest.raises(ValueError, match="different shapes"):
        decode(epochs, scoring=["accuracy", matrix])


@pytest.mark.parametrize("copies", [1, 3])
def test_a_perfect_score_has_the_exact_binomial_interval(copies):
    y = np.arange(28) % 2
    X = np.random.default_rng(0).standard_normal((28, 3, 2)) + 20 * y[:, None, None]
    result = decode(np.tile(X, (copies, 1, 1)), np.tile(y, copies), scoring="accuracy")
    low, high = result.confidence_interval()
    assert_allclose(low, stats.binomtest(28, 28).proportion_ci().low)
    assert_array_equal(high, 1)
    assert (low < GroupResult([result] * 3).confidence_interval()[0]).all()
    assert (GroupResult([result] * 3).confidence_interval()[0] < 1).all()


def test_a_scorer_needs_no_module(epochs):
    names = {}
    exec("def score(model, X, y): return model.score(X, y)", names)
    expected = decode(epochs, scoring="accuracy").scores
    assert_allclose(decode(epochs, scoring=names["score"]).scores, expected)
