"""The compiled engine, against libsvm."""

import numpy as np
import pytest
import sklearn
from helpers import KERNELS, cosine, make_table, scaled_svc
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVC

from mne_eap import KernelModel
from mne_eap.estimators.svm import CompiledSVC


def fit_both(model, X, y, **params):
    ours = KernelModel(model).fit(X, y, **params)
    assert isinstance(ours.model_[-1] if hasattr(model, "steps") else ours.model_, CompiledSVC)
    return ours, clone(model).fit(X, y, **params)


@pytest.mark.parametrize(("tol", "atol"), [(1e-3, 6e-3), (1e-7, 1e-4)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3, 4])
@pytest.mark.parametrize("kernel", KERNELS)
def test_decisions_agree_with_libsvm(kernel, n_classes, weighted, tol, atol):
    X, y = make_table(240, 20, n_classes, seed=n_classes)
    model = scaled_svc(kernel=kernel, tol=tol, decision_function_shape="ovo")
    weights = None
    if weighted:
        model.set_params(svc__class_weight={0: 2.5, 1: 0.5})
        weights = np.random.default_rng(0).uniform(0.1, 3, 160) * (np.arange(160) % 9 > 0)
    ours, theirs = fit_both(model, X[:160], y[:160], svc__sample_weight=weights)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=atol)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"break_ties": True},
        {"class_weight": "balanced", "C": 0.3},
        {"gamma": "auto", "C": 30},
        {"C": np.inf},
        {"kernel": "poly", "degree": 2, "coef0": 1, "gamma": 0.05},
        {"kernel": "sigmoid", "coef0": -1, "gamma": 0.01},
        {"kernel": "linear"},
    ],
    ids=str,
)
@pytest.mark.parametrize("n_classes", [2, 4])
def test_parameters_and_fitted_attributes_are_those_of_svc(params, n_classes):
    X, y = make_table(110, n_classes=n_classes)
    X, y, new = 2 * X + 1, np.array(list("dbca"))[y], 2 * make_table(500, seed=1)[0] + 1
    ours, theirs = fit_both(SVC(tol=1e-7, **params), X, y)
    assert_array_equal(ours.predict(new), theirs.predict(new))
    assert_allclose(ours.model_.decision_function(new), theirs.decision_function(new), atol=2e-3)
    names = ["support_", "n_support_", "support_vectors_", "dual_coef_", "intercept_"]
    for name in names + ["coef_"] * (params.get("kernel") == "linear"):
        assert_allclose(getattr(ours.model_, name), getattr(theirs, name), atol=2e-3, err_msg=name)
    assert_array_equal(clone(ours.model_).fit(X, y).predict(new), theirs.predict(new))


@pytest.mark.parametrize(
    "scalers",
    [
        [StandardScaler(with_mean=False)],
        [StandardScaler(with_std=False)],
        [StandardScaler(copy=False)],
        [RobustScaler(quantile_range=(10, 90))],
        [MinMaxScaler(clip=True, copy=False)],
        [RobustScaler(with_centering=False), RobustScaler(with_scaling=False)],
        [RobustScaler(unit_variance=True)],
        [MaxAbsScaler()],
        [StandardScaler(), "passthrough", MinMaxScaler((-1, 1)), StandardScaler(with_mean=False)],
    ],
    ids=str,
)
def test_usual_scalers_run_on_the_engine(scalers):
    X, y = make_table()
    X = X * np.arange(1, 9) + 3
    X[:, 0] = 0.1
    X.flags.writeable = False
    model = make_pipeline(*scalers, SVC(kernel="poly", degree=2, tol=1e-6))
    ours, theirs = fit_both(model, X[:80], y[:80])
    assert_allclose(ours.decision_function(X), theirs.decision_function(X.copy()), atol=1e-3)
    assert_allclose(
        ours.model_[:-1].transform(X.copy()), theirs[:-1].transform(X.copy()), atol=1e-9
    )


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_large_offset_costs_no_precision(kernel):
    X, y = make_table()
    model = SVC(kernel=kernel, gamma=0.1)
    ours = KernelModel(model).fit(X + 1e7, y).decision_function(X + 1e7)
    assert_allclose(ours, model.fit(X, y).decision_function(X), atol=6e-3)


def test_a_huge_outlier_costs_no_precision():
    X, y = make_table()
    X[0] *= 1e5
    ours, theirs = fit_both(SVC(gamma=0.1), X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=6e-3)


def test_a_kernel_that_float32_would_flatten_still_has_its_pattern():
    X, y = make_table()
    found = KernelModel(SVC(gamma="auto")).fit(1e-6 * X, y).patterns_
    assert cosine(found, X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)) > 0.95


def test_the_iteration_limit_warns():
    with pytest.warns(ConvergenceWarning, match="iteration limit"):
        model = KernelModel(SVC(max_iter=5)).fit(*make_table())
    assert model.model_.n_iter_ == [5]
    assert model.model_.fit_status_ == 1


def test_a_huge_c_ends_with_a_warning():
    X = np.random.default_rng(0).standard_normal((30, 2))
    with pytest.warns(ConvergenceWarning, match="Lower C"):
        model = KernelModel(SVC(kernel="linear", C=1e12)).fit(X, np.arange(30) % 2)
    assert np.isfinite(model.patterns_).all()


def test_overflow_is_an_error():
    with pytest.raises(ValueError, match="overflowed"):
        KernelModel(SVC(kernel="poly", degree=200, gamma=100.0)).fit(*make_table())


@pytest.mark.parametrize(
    "params",
    [{"C": -1}, {"gamma": "big"}, {"tol": 0}, {"degree": 1.5}, {"kernel": "cubic"}],
    ids=str,
)
def test_invalid_parameters_are_named(params):
    with pytest.raises(ValueError, match=f"'{next(iter(params))}' parameter"):
        KernelModel(SVC(**params)).fit(*make_table())


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_the_solution_is_the_same_without_room_for_the_gram_matrix(kernel, n_classes):
    X, y = make_table(200, n_classes=n_classes)
    model = scaled_svc(kernel=kernel, tol=1e-5, decision_function_shape="ovo")
    with sklearn.config_context(working_memory=0.01):
        ours, theirs = fit_both(model, X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
    assert_allclose(ours.patterns_, KernelModel(model).fit(X, y).patterns_, atol=5e-3)


@pytest.mark.parametrize("seed", range(20))
def test_with_no_free_coefficient_the_intercept_is_the_middle_of_its_range(seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat([0, 1], rng.integers(15, 80, 2)))
    X = rng.standard_normal((len(y), 5)) + np.outer(y, [1, 0, 0, 0, 0])
    svm = KernelModel(SVC(C=0.01, class_weight="balanced")).fit(X, y).model_
    # Balanced bounds add up alike in both classes, so at a small C every coefficient is on its own.
    assert_array_equal(np.abs(svm.dual_coef_[0]), 0.01 * svm.class_weight_[y[svm.support_]])
    values = svm.decision_function(X)
    assert values[y == 1].max() == pytest.approx(-values[y == 0].min(), abs=1e-5)
    assert len(set(svm.predict(X))) == 2
