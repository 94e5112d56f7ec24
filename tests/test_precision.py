"""Hard problems for the solver and for float32, against libsvm in float64."""

import numpy as np
import pytest
from helpers import LibsvmSVC, cosine, make_table, solve_classes
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from mne_eap import EAPSlidingEstimator, KernelModel

seeds = st.integers(0, 10**6)
DEFINITE = [{}, {"kernel": "linear"}, {"kernel": "poly", "coef0": 1}]


@given(
    seeds,
    st.sampled_from(["twins", "contradictions", "a line", "steep", "nearly constant"]),
    st.sampled_from(["linear", "rbf", "poly"]),
    st.floats(-2, 2),
)
def test_an_ill_conditioned_problem_is_solved_to_its_optimality_conditions(
    seed, fault, kernel, log_c
):
    X, y = make_table(50, 4, seed=seed)
    if fault in ("twins", "contradictions"):
        X, y = np.r_[X, X + 1e-9], np.r_[y, y if fault == "twins" else np.roll(y, 1)]
    X = X * {"a line": [1, 1e-8, 0, 0], "steep": [3, 0.3, 0.01, 1e-4], "nearly constant": 1e-3}.get(
        fault, 1
    )
    gram, signs, cost = pairwise_kernels(X, metric=kernel), 2.0 * y - 1, 10**log_c
    solution = solve_classes(gram, y, np.full(len(y), cost), 1e-5)

    alpha, margins = signs * solution.coefs, signs * (gram @ solution.coefs + solution.intercepts)
    assert solution.converged
    assert ((alpha >= 0) & (alpha <= cost)).all()
    assert abs(solution.coefs.sum()) < 1e-8
    assert (margins[alpha < cost] > 1 - 2e-5).all()
    assert (margins[alpha > 0] < 1 + 2e-5).all()
    libsvm, theirs = SVC(kernel="precomputed", C=cost, tol=1e-5).fit(gram, y), np.zeros(len(y))
    theirs[libsvm.support_] = libsvm.dual_coef_[0]
    ours, theirs = (signs @ each - each @ gram @ each / 2 for each in (solution.coefs, theirs))
    assert ours > theirs * (1 - 1e-5)


@given(seeds, st.sampled_from(["offset", "outlier", "unscaled"]), st.sampled_from(DEFINITE))
def test_float32_changes_no_decision_and_no_map(seed, fault, params):
    (X, y), rng = make_table(80, 5, seed=seed), np.random.default_rng(seed)
    clean = X.copy()
    if fault == "offset":
        X += 10.0 ** rng.integers(3, 9, 5)
    elif fault == "outlier":
        X[0] *= 10.0 ** rng.integers(1, 4)
    else:
        X, params = (X + 10) * [10, 3, 1, 0.3, 0.1], {"kernel": "linear", "C": 0.1}
    steps = [*[StandardScaler()] * (fault != "unscaled"), SVC(**params, tol=1e-4)]
    ours = EAPSlidingEstimator(make_pipeline(*steps)).fit(X[..., None], y)
    theirs = KernelModel(make_pipeline(*steps[:-1], LibsvmSVC(**params, tol=1e-4))).fit(X, y)
    expected = theirs.decision_function(X[1:])
    assert_allclose(ours.decision_function(X[1:, :, None])[:, 0], expected, atol=0.01, rtol=0.01)
    units = X[1:].std(axis=0) / clean.std(axis=0)
    likeness = cosine(ours.patterns_[:, 0] / units, theirs.patterns_ / units)
    assert abs(likeness) == pytest.approx(1, abs=0.01)
