"""The kernel-space pattern, its two parts, the pre-images and the sign, each on its own."""

import numpy as np
from helpers import KERNELS, cosine, make_table
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import eigh
from scipy.optimize import minimize
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.svm import SVC

from mne_eap import KernelModel
from mne_eap.core import kernels, preimage
from mne_eap.core.jit import jit
from mne_eap.core.normalization import normalize
from mne_eap.core.parts import mean_axis_terms
from mne_eap.core.regression import covariance_coefs
from mne_eap.core.signs import Sliding, consistent_signs

kernel_pattern = jit(covariance_coefs)
seeds = st.integers(0, 10**6)


def quadratic_features(X):
    """The feature map of (x.y / 2 + 1) ** 2."""
    lifted = np.column_stack([X / np.sqrt(2), np.ones(len(X))])
    return np.einsum("ni,nj->nij", lifted, lifted).reshape(len(X), -1)


def test_kernel_space_pattern_equals_haufes_on_an_explicit_feature_map():
    X, y = make_table(n_features=4)
    features = quadratic_features(X)
    explicit = SVC(kernel="linear", tol=1e-8).fit(features, y)
    expected = np.cov(features.T, bias=True) @ explicit.coef_[0]
    model = KernelModel(SVC(kernel="poly", degree=2, gamma=0.5, coef0=1, tol=1e-8)).fit(X, y)
    coefs = kernel_pattern(model.decision_function(X), np.ones(len(y)))
    assert_allclose(coefs @ features, expected, atol=1e-4 * np.abs(expected).max())


def test_the_axis_is_the_explicit_patterns_top_eigenvector_in_the_metric_of_the_noise():
    rng, y = np.random.default_rng(0), np.arange(4000) % 2
    X = rng.standard_normal((4000, 4)) @ rng.standard_normal((4, 4))
    X[y == 1] += np.outer(rng.standard_normal(2000), [1, -1, 0.5, 0])
    X = (X - [X[y == k].mean(axis=0) for k in y]) / X.std()
    features = quadratic_features(X)
    weights = SVC(kernel="linear", C=0.02).fit(features, y).coef_[0]
    H, C = (np.cov(features.T) @ weights).reshape(5, 5)[:4, :4], np.cov(X.T)
    model = KernelModel(SVC(kernel="poly", degree=2, gamma=0.5, coef0=1, C=0.02)).fit(X, y)
    assert not model.diagnostics_["signed"]
    assert abs(cosine(model.patterns_, C @ eigh(H, C)[1][:, -1])) > 0.999


def test_the_mean_of_axes_is_the_top_eigenvector_of_their_signed_matrices():
    axes = np.random.default_rng(0).standard_normal((7, 2, 5))
    matrices = np.einsum("nsi,nsj,ns->sij", axes, axes, 1 / np.linalg.norm(axes, axis=2)) / 7
    found = mean_axis_terms(axes[:, None], np.ones((1, 5)), True).mean(axis=0)[0]
    for side in range(2):
        values, vectors = np.linalg.eigh(matrices[side] - matrices[1 - side])
        expected = values[-1] * vectors[:, -1]
        assert_allclose(found[side] * np.sign(found[side] @ expected), expected)


def test_rbf_preimages_solve_equation_6():
    X, y = make_table(n_features=5)
    model = KernelModel(SVC(gamma=0.1)).fit(X, y)
    outputs = SVC(gamma=0.1).fit(X, y).decision_function(X)

    def error(x, sign):
        return 1 - 2 * sign * rbf_kernel([x], X, gamma=0.1)[0] @ (outputs - outputs.mean()) / len(y)

    for sign, found in zip((-1, 1), model.preimages_, strict=True):
        best = min((minimize(error, start, sign) for start in X[:10]), key=lambda each: each.fun)
        assert_allclose(found, best.x, atol=0.03)


@given(seeds, st.sampled_from(KERNELS))
def test_no_search_step_lowers_its_objective(seed, name):
    rng = np.random.default_rng(seed)
    X = make_table(40, 5, seed=seed)[0] + 0.5
    trials, coefs = normalize(X[None]), kernel_pattern(rng.standard_normal(40), np.ones(40))
    (centre,), (radius,), (normalized,) = trials[-3:]
    given = kernels.Kernel(KERNELS.index(name), np.ones(1), 3, 0.5)
    expansion = kernels.expand(given, 0.3, centre, radius)
    witness = preimage.Witness(expansion, normalized, kernels.offsets(expansion, normalized), coefs)
    starts = tuple(rng.standard_normal((2, 5)))

    def objective(n_steps):
        point = jit(preimage.find_preimage)(witness, starts, 1e-6, n_steps).point
        points = centre + radius * point[None]
        kernel = pairwise_kernels(points, X, name, filter_params=True, gamma=0.3, coef0=0.5)
        return (kernel @ coefs).sum()

    values = [objective(n_steps) for n_steps in range(12)]
    assert np.diff(values).min() >= -1e-5 * max(1, np.abs(values).max())


@given(seeds)
def test_signs_keep_shifts_and_are_blind_to_the_class_order(seed):
    rng = np.random.default_rng(seed)
    course, shares = rng.standard_normal((12, 3)), rng.uniform(0, rng.uniform(0.3, 1), 12)
    signs = consistent_signs(course, shares >= 0.5, shares, Sliding())
    assert (signs[shares >= 0.5] == 1).all()
    assert_array_equal(consistent_signs(-course, shares >= 0.5, shares, Sliding()), signs)


def test_an_unavoidable_flip_falls_at_the_weakest_window():
    course = np.array([[3.0], [-3], [2], [-1], [0.1], [2], [-3]])
    shares = np.array([1, 0, 0, 0, 0, 0, 1.0])
    signs = consistent_signs(course, shares > 0, shares, Sliding())
    assert_array_equal(signs * course[:, 0], [3, 3, 2, 1, -0.1, -2, -3])


def test_the_shift_is_haufes_pattern_of_the_clipped_outputs():
    X, y = make_table(n_features=5)
    outputs = SVC(C=0.3, tol=1e-8).fit(X, y).decision_function(X)
    low, high = np.quantile([outputs[y == 0].mean(), outputs[y == 1].mean()], [0.25, 0.75])
    direction = np.cov(X.T, np.clip(outputs, low, high))[-1, :-1]
    size = direction @ (X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)) / (direction @ direction)
    assert_allclose(
        KernelModel(SVC(C=0.3, tol=1e-8)).fit(X, y).shifts_, size * direction, atol=1e-4
    )
