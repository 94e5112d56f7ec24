"""The kernels and the SMO, against scikit-learn and the optimality conditions."""

import numpy as np
import pytest
from helpers import KERNELS, make_table, solve_classes
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.svm import SVC

from mne_eap.core import smo
from mne_eap.core.jit import jit
from mne_eap.core.kernels import (
    EVERY_SVM,
    EXP,
    TANH,
    Coefs,
    Kernel,
    Support,
    gram_matrices,
    kernel_sums,
    profile_values,
)
from mne_eap.core.normalization import normalize


@pytest.mark.parametrize(("dtype", "limit"), [(np.float32, 79), (np.float64, 670)])
@pytest.mark.parametrize(("profile", "oracle"), [(EXP, np.exp), (TANH, np.tanh)])
def test_profiles_are_accurate_to_rounding(dtype, limit, profile, oracle):
    tiny = np.geomspace(1e-20, 1, 200)
    arguments = np.r_[np.linspace(-limit, limit, 5001), tiny, -tiny].astype(dtype)
    values = np.empty_like(arguments)
    jit(profile_values)(profile, 1, arguments, values)
    assert_allclose(values, oracle(arguments.astype(float)), rtol=6 * np.finfo(dtype).eps)


@pytest.mark.parametrize(("dtype", "tol"), [(np.float32, 1e-5), (np.float64, 1e-12)])
@pytest.mark.parametrize("name", KERNELS)
def test_gram_matrix_equals_scikit_learns(name, dtype, tol):
    X = make_table()[0] + 0.5
    kernel = Kernel(KERNELS.index(name), np.array([0.1]), 3, -0.3)
    (gram,) = gram_matrices(kernel, normalize(X[None]).with_points(dtype))
    X = X - X.mean(axis=0) if name == "linear" else X
    expected = pairwise_kernels(X, metric=name, filter_params=True, gamma=0.1, coef0=-0.3)
    assert gram.dtype == dtype
    assert_allclose(gram, expected, atol=tol * np.abs(expected).max())


@given(st.integers(0, 10**6), st.integers(2, 70), st.integers(1, 6), st.floats(-2, 2))
def test_solution_is_feasible_optimal_and_as_good_as_libsvms(seed, n, n_features, log_c):
    X, y = make_table(n, n_features, seed=seed)
    gram, signs = rbf_kernel(X), 2.0 * y - 1
    weights = np.random.default_rng(seed).uniform(0.2, 2, n)
    costs = 10**log_c * weights
    coefs, outputs, intercept, _, converged = solve_classes(gram, y, costs, 1e-6)

    alpha, margins = signs * coefs, signs * (gram @ coefs + intercept)
    assert converged
    assert ((alpha >= 0) & (alpha <= costs)).all()
    assert abs(coefs.sum()) < 1e-9
    assert_allclose(outputs, gram @ coefs, atol=1e-9)
    assert (margins[alpha < costs] > 1 - 2e-6).all()
    assert (margins[alpha > 0] < 1 + 2e-6).all()

    libsvm = SVC(kernel="precomputed", C=10**log_c, tol=1e-6).fit(gram, y, sample_weight=weights)
    theirs = np.zeros(n)
    theirs[libsvm.support_] = libsvm.dual_coef_[0]
    ours, theirs = (signs @ each - each @ gram @ each / 2 for each in (coefs, theirs))
    assert ours == pytest.approx(theirs, rel=1e-6)


def test_trials_of_no_cost_are_held_out_and_still_decided():
    X, y = make_table()
    train, gram = np.arange(len(y)) % 3 > 0, rbf_kernel(X, gamma=0.1)
    solution = solve_classes(gram, y, 1.0 * train, 1e-6)
    expected = SVC(gamma=0.1, tol=1e-6).fit(X[train], y[train]).decision_function(X)
    assert_allclose(solution.outputs + solution.intercepts, expected, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_shrinking_reaches_the_optimum_of_the_whole_problem(dtype, monkeypatch):
    X, y = make_table(300, 10)
    y = np.where(np.arange(300) % 4, y, 1 - y)
    gram, costs = (X @ X.T).astype(dtype), np.full(300, 5.0)
    sizes, solve_subproblem = [], smo.solve_subproblem
    monkeypatch.setattr(
        smo, "solve_subproblem", lambda g, *a: sizes.append(len(g)) or solve_subproblem(g, *a)
    )

    whole = solve_classes(gram, y, costs, 1e-6, spare=0)
    assert not sizes
    shrunk = solve_classes(gram, y, costs, 1e-6)
    assert sizes
    assert shrunk.converged
    assert_allclose(shrunk.outputs, gram.astype(float) @ shrunk.coefs, atol=1e-8)
    assert_allclose(shrunk.outputs + shrunk.intercepts, whole.outputs + whole.intercepts, atol=1e-3)
    assert solve_classes(gram, y, costs, 1e-6, max_iter=3000).n_iter == 3000


def test_sums_over_no_points_are_zero():
    trials, kernel = normalize(make_table()[0][None]), Kernel(0, np.ones(1), 3, 0.0)
    rows, points = np.arange(120), trials.points[0]
    empty, whole = (Support(np.array([0, n]), rows[:n], points[:n]) for n in (0, 120))
    coefs = Coefs(whole.starts, rows, np.zeros((1, 120)))
    sums = kernel_sums(kernel, trials, empty, coefs, trials.values, EVERY_SVM)
    assert_array_equal(sums, np.zeros((1, 1, 120)))
    none = trials.values[:, :0]
    assert kernel_sums(kernel, trials, whole, coefs, none, EVERY_SVM).shape == (1, 1, 0)
