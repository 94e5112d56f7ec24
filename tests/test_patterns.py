"""Patterns against known ground truth, and what they must not depend on."""

import mne
import numpy as np
import pytest
from helpers import KERNELS, cosine, make_table, scaled_svc
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import minmax_scale, scale
from sklearn.svm import SVC

from mne_eap import EAPSlidingEstimator, KernelModel, simulate_faces
from mne_eap.simulation.paper import draw_features

EXPERIMENTS = [1, 2, "erp"]
TARGETS = [
    ({}, (0.95, 0.95, 0.95)),
    ({"kernel": "poly", "degree": 2, "coef0": 1}, (0.95, 0.95, 0.95)),
    ({"kernel": "poly", "coef0": 1}, (0.95, 0.95, 0.95)),
    ({"kernel": "sigmoid", "gamma": 0.01, "coef0": -1}, (0.95, 0.85, 0.95)),
    ({"gamma": 0.33}, (0.95, 0.95, 0.95)),
]


@pytest.mark.parametrize(("params", "targets"), TARGETS, ids=str)
def test_the_true_topography_is_recovered(params, targets):
    model = KernelModel(scaled_svc(**params))
    for experiment, target in zip(EXPERIMENTS, targets, strict=True):
        sets = [draw_features(experiment, seed) for seed in range(100, 106)]
        cosines = [abs(cosine(model.fit(X, y).patterns_, truth)) for X, y, truth in sets]
        assert np.mean(cosines) >= target, experiment


def test_the_preimage_of_a_narrow_kernel_is_no_single_trial():
    X, y, truth = draw_features("erp", 0)
    first, second = KernelModel(scaled_svc(gamma=1.0)).fit(X, y).preimages_
    assert cosine(second - first, truth) > 0.9


@pytest.mark.parametrize("experiment", EXPERIMENTS)
@pytest.mark.parametrize("kernel", KERNELS)
def test_default_kernels_give_finite_converged_patterns(kernel, experiment):
    model = KernelModel(scaled_svc(kernel=kernel)).fit(*draw_features(experiment, 7, 300)[:2])
    assert np.isfinite([model.patterns_, model.importances_, *model.preimages_]).all()
    assert model.patterns_.any()
    assert model.diagnostics_["converged"]


@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_linear_pattern_is_collinear_with_linear_models(experiment):
    X, y, _ = draw_features(experiment, 0, 300)
    svm = SVC(kernel="linear", C=0.05, tol=1e-6)
    haufe = mne.decoding.LinearModel(svm).fit(X, y).patterns_
    assert cosine(KernelModel(svm).fit(X, y).patterns_, haufe) > 1 - 1e-6


@pytest.mark.parametrize("experiment", EXPERIMENTS)
@pytest.mark.parametrize("params", [params for params, _ in TARGETS], ids=str)
def test_seed_trial_order_and_class_order_do_not_matter(params, experiment):
    X, y, _ = draw_features(experiment, 11)
    order = np.random.default_rng(0).permutation(len(y))
    found = KernelModel(scaled_svc(**params), rng=0).fit(X, y).patterns_
    model, atol = KernelModel(scaled_svc(random_state=1, **params), rng=1), 2e-3 * abs(found).max()
    assert_array_equal(model.fit(X, y).patterns_, found)
    assert_allclose(model.fit(X[order], y[order]).patterns_, found, atol=atol)
    assert_allclose(model.fit(X, 1 - y).patterns_, -found, atol=atol)


@given(st.integers(0, 10**6), st.sampled_from([params for params, _ in TARGETS]))
def test_patterns_follow_a_permutation_and_rescaling_of_the_channels(seed, params):
    (X, y), rng = make_table(seed=seed), np.random.default_rng(seed)
    order, units = rng.permutation(8), 10.0 ** rng.integers(-15, 3, 8)
    model = KernelModel(scaled_svc(**params))
    moved = model.fit((X[:, order] + 100) * units, y).patterns_
    assert_allclose(moved / units, model.fit(X, y).patterns_[order], atol=1e-2)


def test_a_weight_of_two_is_a_trial_counted_twice():
    X, y = make_table()
    repeats, model = np.arange(len(y)) % 3, KernelModel(SVC(gamma=0.1, tol=1e-6))
    repeated = model.fit(np.repeat(X, repeats, axis=0), np.repeat(y, repeats)).patterns_
    assert_allclose(model.fit(X, y, sample_weight=repeats).patterns_, repeated, atol=1e-4)


def test_each_pair_has_the_pattern_of_its_two_classes_alone():
    X, y = make_table(200, n_classes=4)
    model = KernelModel(SVC(gamma=0.1, tol=1e-6))
    pairs = [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)]
    for pair, found in zip(pairs, model.fit(X, y).patterns_, strict=True):
        rows = np.isin(y, pair)
        assert_allclose(found, model.fit(X[rows], y[rows]).patterns_, atol=1e-4)


def test_classes_that_mirror_exactly_are_told_apart():
    half = np.random.default_rng(0).standard_normal((200, 5))
    half[100:, 2] *= 4
    model = KernelModel().fit(np.r_[half, -half], np.tile(np.arange(200) >= 100, 2))
    assert abs(cosine(model.patterns_, np.eye(5)[2])) > 0.95


def test_importance_is_the_standardised_pattern_from_0_to_1():
    X, y = make_table()
    X *= np.logspace(-13, -6, 8)
    model = KernelModel().fit(X, y)
    assert_allclose(model.importances_, minmax_scale(abs(model.patterns_) / X.std(0)), atol=1e-12)


@pytest.mark.parametrize("seed", [21, 22])
@pytest.mark.parametrize(("effect", "absent"), [("erp", "spread"), ("spread", "erp")])
@pytest.mark.slow
def test_the_time_course_follows_the_effect(effect, absent, seed):
    epochs, truth = simulate_faces(**{absent: 0}, sfreq=100.0, rng=seed)
    est = EAPSlidingEstimator().fit(epochs)
    pattern = est.get_pattern(("face", "scrambled"))
    wave = epochs["face"].average().data - epochs["scrambled"].average().data
    for kind in ("eeg", "mag"):
        found, planted = pattern.get_data(kind), getattr(truth, effect).get_data(kind)
        size, true_size = np.linalg.norm(found, axis=0), np.linalg.norm(planted, axis=0)
        peak, during = true_size.argmax(), true_size > true_size.max() / 3
        assert abs(size.argmax() - peak) <= 1
        assert size[pattern.times < 0].mean() < size.max() / 4
        assert abs(cosine(found[:, peak], planted[:, peak])) > 0.95
        assert len(set(np.sign(planted[:, peak] @ found[:, during]))) == 1
        assert set(est.pattern_kinds_[during]) == {"shift" if effect == "erp" else "spread"}
        assert ((est.diagnostics_["shift_share"][during] > 0.5) == (effect == "erp")).all()
        if effect == "erp":
            expected = wave[np.array(pattern.get_channel_types()) == kind][:, during]
            assert np.linalg.norm(found[:, during] - expected) < 0.15 * np.linalg.norm(expected)

    swapped = EAPSlidingEstimator().fit(epochs.get_data()[::-1], -epochs.events[::-1, 2])
    assert_allclose(swapped.patterns_[:70], pattern.data[:70], atol=0.01 * abs(pattern.data).max())


@pytest.mark.parametrize("options", [{}, {"intervals": [(0, 0), (0.01, 0.01)]}], ids=str)
def test_a_clear_shift_keeps_its_sign_though_spread_outweighs_it(options):
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    X, response = rng.standard_normal((400, 10, 2)), y * (2 + 4 * rng.standard_normal(400))
    X[:, 0] += np.outer(response, [1, -1])
    est = EAPSlidingEstimator(info=mne.create_info(10, 100.0, "eeg"), **options).fit(X, y)
    assert (est.diagnostics_["shift_share"] < 0.5).all()
    assert (est.pattern_kinds_ == "spread").all()
    assert_array_equal(np.sign(est.patterns_[0]), [1, -1])


@pytest.mark.parametrize("params", [{}, {"kernel": "poly", "coef0": 1}], ids=str)
@pytest.mark.parametrize("experiment", [1, "erp"])
def test_a_few_blinks_do_not_become_the_pattern(experiment, params):
    X, y, _ = draw_features(experiment, 5, 400)
    model = KernelModel(scaled_svc(**params))
    clean = model.fit(X, y).patterns_
    assert model.diagnostics_["n_artefacts"] == 0
    X[np.flatnonzero(y)[:5], :12] += 40 * X.std() * np.linspace(1, 0.2, 12)
    found = model.fit(X, y).patterns_
    assert model.diagnostics_["n_artefacts"] == 5
    assert abs(cosine(found, clean)) > 0.85
    assert np.linalg.norm(found) == pytest.approx(np.linalg.norm(clean), rel=0.25)


def test_a_large_response_in_a_fifth_of_the_trials_is_no_artefact():
    X, y = np.random.default_rng(0).standard_normal((400, 4)), np.arange(400) % 2
    X[1::10] += 50
    model = KernelModel().fit(X, y)
    assert model.diagnostics_["n_artefacts"] == 0
    assert cosine(model.patterns_, np.ones(4)) > 0.99


def test_the_default_cubic_is_not_drawn_to_strong_noise():
    cosines = []
    for seed in range(100, 106):
        rng, y = np.random.default_rng(seed), np.arange(1000) % 2
        mixing = np.linalg.qr(rng.standard_normal((30, 30)))[0] / np.arange(1, 31)
        truth = 0.08 * rng.standard_normal(30)
        X = rng.standard_normal((1000, 30)) @ mixing.T + np.outer(y, truth)
        cosines.append(cosine(KernelModel(scaled_svc(kernel="poly")).fit(X, y).patterns_, truth))
    assert np.mean(cosines) > 0.95


def printed_algorithm(Z, outputs, gamma, start):
    """Algorithm 1 for the RBF kernel, word for word."""
    n = len(Z)
    p = (np.eye(n) - 1 / n) @ outputs / n
    x, errors = start, []
    for _ in range(1000):
        weights = p * rbf_kernel([x], Z, gamma=gamma)[0]
        errors.append(1 - 2 * weights.sum())
        if any(abs(old - errors[-1]) / old <= 1e-3 for old in errors[-3:-1]):
            break
        x = weights @ Z / weights.sum()
    return x


def test_paper_method_is_algorithm_1():
    X, y, _ = draw_features("erp", 0, 300)
    Z, svm = scale(X), SVC(gamma=1 / 30, tol=1e-7)
    seed = np.random.default_rng(5).integers(2**63)
    start = np.random.default_rng(seed).standard_normal(30)
    expected = printed_algorithm(Z, svm.fit(Z, y).decision_function(Z), 1 / 30, start)
    model = KernelModel(svm, method="paper", rng=5).fit(Z, y)
    assert_allclose(model.preimages_, [expected, expected], atol=1e-3)
    assert_allclose(abs(model.patterns_), abs(expected), atol=1e-3)


def test_algorithm_1_says_when_it_diverges():
    with pytest.warns(ConvergenceWarning, match="Algorithm 1 diverged"):
        model = KernelModel(scaled_svc(kernel="poly"), method="paper", rng=0).fit(
            *draw_features("erp", 0)[:2]
        )
    assert not model.diagnostics_["converged"]
    assert_array_equal(model.patterns_, 0)
