"""Searches on shared Gram matrices, against scikit-learn's own."""

import numpy as np
import pytest
from helpers import KERNELS, assert_same_maps, make_table, patterns, scaled_svc
from mne.decoding import SlidingEstimator, cross_val_multiscore
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import loguniform
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GridSearchCV, GroupKFold, RandomizedSearchCV, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler
from sklearn.svm import SVC, SVR

from mne_eap import EAPSlidingEstimator, KernelModel, decode, make_grid_search
from mne_eap.simulation.paper import draw_features

EXACT = scaled_svc(tol=1e-7)
GRID = {"svc__C": [0.3, 3, 30], "svc__gamma": [0.01, "scale", 0.5]}
SEARCHES = {
    "grid": GridSearchCV(EXACT, GRID),
    "balanced": GridSearchCV(EXACT, GRID, scoring="balanced_accuracy", cv=3),
    "any scorer": GridSearchCV(
        EXACT, GRID, scoring="f1_macro", cv=ShuffleSplit(3, test_size=0.3, random_state=0)
    ),
    "kernels": GridSearchCV(
        EXACT,
        [
            {"svc__kernel": ["linear", "rbf"], "svc__class_weight": [None, "balanced"]},
            {"svc__kernel": ["poly"], "svc__degree": [2, 3], "svc__coef0": [0.5, 2]},
            {"svc__kernel": ["sigmoid"], "svc__gamma": [0.02], "svc__coef0": [-1]},
        ],
    ),
    "random": RandomizedSearchCV(EXACT, {"svc__C": loguniform(0.1, 30)}, n_iter=4, random_state=0),
    "scaler outside": make_pipeline(RobustScaler(), GridSearchCV(SVC(tol=1e-7), {"C": [0.3, 30]})),
}


def noisy_table(n_classes=2, seed=0):
    X, y = make_table(100, 8, n_classes, seed)
    return X + 1.5 * np.random.default_rng(seed + 9).standard_normal(X.shape), y


def assert_same_search(ours, theirs, atol=1e-12):
    ours, theirs = (each[-1] if hasattr(each, "steps") else each for each in (ours, theirs))
    assert set(ours.cv_results_) == set(theirs.cv_results_)
    assert np.ptp(theirs.cv_results_["mean_test_score"]) > 0
    for key in (key for key in theirs.cv_results_ if key.endswith("test_score")):
        assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], atol=atol)
    assert (ours.best_params_, ours.best_index_) == (theirs.best_params_, theirs.best_index_)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("search", SEARCHES.values(), ids=SEARCHES)
def test_the_engine_picks_what_scikit_learn_picks(search, n_classes, monkeypatch):
    X, y = noisy_table(n_classes)
    theirs = clone(search).fit(X, y)
    monkeypatch.setattr(GridSearchCV, "fit", None)
    monkeypatch.setattr(RandomizedSearchCV, "fit", None)
    ours = KernelModel(search).fit(X, y)
    assert_same_search(ours.model_, theirs)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert_array_equal(ours.model_.predict(X), theirs.predict(X))


def test_a_regression_is_tuned_too():
    X, y = noisy_table()
    y = X[:, 0] ** 2 + y
    model = make_pipeline(StandardScaler(), SVR(tol=1e-7))
    search = GridSearchCV(model, {"svr__C": [1, 30], "svr__epsilon": [0.1, 2]})
    assert_same_search(KernelModel(search).fit(X, y).model_, clone(search).fit(X, y), 1e-5)


def test_without_room_to_share_the_choice_is_the_same():
    X, y = noisy_table()
    with config_context(working_memory=0.02):
        ours = KernelModel(SEARCHES["grid"]).fit(X, y)
    assert_same_search(ours.model_, clone(SEARCHES["grid"]).fit(X, y))


def test_a_failing_candidate_is_passed_over_as_scikit_learn_does():
    search = GridSearchCV(EXACT, {"svc__C": [-1, 1]})
    with pytest.warns(FitFailedWarning), pytest.warns(UserWarning, match="non-finite"):
        assert KernelModel(search).fit(*noisy_table()).model_.best_params_ == {"svc__C": 1}


def test_tuning_is_nested_and_shows_its_choices():
    tables = [noisy_table(seed=seed) for seed in range(3)]
    X = np.stack([values[np.argsort(labels)] for values, labels in tables], axis=-1)
    y, search = np.sort(tables[0][1]), SEARCHES["balanced"]
    result = decode(X, y, estimator=search, cv=2)
    slider = SlidingEstimator(search, "roc_auc")
    assert_allclose(result.scores, cross_val_multiscore(slider, X, y, cv=2))
    train = result.folds[1][0]
    chosen = [each.best_params_ for each in slider.fit(X[train], y[train]).estimators_]
    ours = EAPSlidingEstimator(search).fit(X[train], y[train])
    for name in GRID:
        expected = [each[name] for each in chosen]
        assert result.best_params[name][1].tolist() == ours.best_params_[name].tolist() == expected
    best = clone(EXACT).set_params(**chosen[2])
    assert_same_maps(
        ours.patterns_[:, 2:], patterns(X[train, :, 2:], y[train], base_estimator=best)
    )


def test_groups_reach_the_inner_folds():
    (X, y), runs = noisy_table(), np.arange(100) // 20
    search = GridSearchCV(EXACT, GRID, cv=GroupKFold(2))
    result = decode(X[..., None], y, estimator=search, groups=runs)
    for fold, (train, test) in enumerate(result.folds):
        theirs = clone(search).fit(X[train], y[train], groups=runs[train])
        assert {name: result.best_params[name][fold, 0] for name in GRID} == theirs.best_params_
        assert_allclose(
            result.decision_values[test, 0], theirs.decision_function(X[test]), atol=1e-4
        )


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_ready_made_grid_decodes_and_maps(kernel):
    X, y, truth = draw_features("erp" if kernel == "linear" else 1, 0, 600)
    result = decode(X[..., None], y, estimator=make_grid_search(30, kernel))
    found = result.patterns[:, 0]
    assert result.scores.mean() > 0.75
    assert abs(found @ truth) > 0.95 * np.linalg.norm(found) * np.linalg.norm(truth)


def test_the_ready_made_grid_names_a_bad_argument():
    with pytest.raises(ValueError, match="n_channels"):
        make_grid_search("rbf")
    with pytest.raises(ValueError, match="kernel must be"):
        make_grid_search(30, "gauss")
