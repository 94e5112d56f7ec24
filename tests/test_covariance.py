"""Covariance features, against explicit formulas, pyRiemann and planted rhythms (simulated)."""

import pickle

import mne
import numpy as np
import pytest
from helpers import LibsvmSVC, cosine, make_rhythm, with_data
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pyriemann.tangentspace import TangentSpace
from scipy.linalg import sqrtm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC, SVR

from mne_eap import (
    EAPGeneralizingEstimator,
    EAPSlidingEstimator,
    GroupResult,
    decode,
    make_grid_search,
    searchlight,
    simulate_faces,
)
from mne_eap.core.covariance import covariance_roots, fit_tangent_space
from mne_eap.io.trials import read_trials

LATE = {"features": "covariance", "intervals": [(0.3, None)]}
HALVES = {"features": "covariance", "window": 0.3, "step": 0.3}


def roots_of(X):
    rows, channels = map(np.arange, X.shape[:2])
    return covariance_roots(X, rows, channels[None], np.array([[0, X.shape[2]]]))[:, :, 0]


def covariances(X):
    return np.array([np.atleast_2d(np.cov(each, bias=True)) for each in X])


def stronger(result, contrast=("b", "a"), **options):
    return result.get_pattern(contrast, kind="spread", **options).data[:, -1]


def assert_is_planted(found, truth, least=0.98):
    assert abs(cosine(found, truth)) > least
    assert np.linalg.norm(found) == pytest.approx(np.linalg.norm(truth), rel=0.15)


@given(st.integers(1, 40), st.integers(2, 50), st.integers(1, 40), st.integers(0, 99))
def test_features_follow_their_formula_at_any_rank(n_channels, n_samples, rank, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_channels, rank)) @ rng.standard_normal((9, rank, n_samples))
    X *= 10.0 ** rng.integers(-14, 3, (n_channels, 1))
    roots, C = roots_of(X), covariances(X)
    sizes = np.sqrt(np.einsum("tcc->tc", C))
    found = roots[0].astype(float).mT @ roots[0]
    assert (np.abs(found - C) <= 2e-4 * sizes[:, None] * sizes[..., None]).all()

    space, features = fit_tangent_space(roots)
    mean = np.tensordot(space.weights[0], found, 1)
    scales = np.diag(np.diag(mean) ** -0.5)
    W = scales @ np.linalg.inv(sqrtm(scales @ mean @ scales + space.ridge * np.eye(n_channels)))
    M = W.T @ found @ W
    expected = (M @ np.linalg.inv(M + np.eye(n_channels)))[:, *np.triu_indices(n_channels)]
    assert_allclose(features[0] / space.factors + space.centre, expected, atol=2e-3)
    assert_allclose(space.transform(roots), features, atol=1e-9)


def test_near_the_mean_the_features_are_pyriemanns_tangent_vectors():
    X = make_rhythm(30, 600, 0.2)[0].get_data()
    X /= X.std(axis=(0, 2), keepdims=True)
    space, features = fit_tangent_space(roots_of(X))
    first, second = np.triu_indices(8)
    ours = features[0] / space.factors * np.where(first < second, np.sqrt(2), 1)
    assert cosine(ours, TangentSpace().fit_transform(covariances(X))) > 0.97


def test_a_rhythm_is_decoded_and_mapped_in_volts_rms():
    epochs, truth = make_rhythm(80)
    result = decode(epochs, contrast=("b", "a"), n_permutations=39, rng=0, **HALVES)
    assert result.scores.mean(axis=0).tolist() == pytest.approx([0.5, 1], abs=0.17)
    assert_is_planted(stronger(result), truth)
    assert np.linalg.norm(stronger(result, ("a", "b"))) < 0.5 * np.linalg.norm(truth)
    assert_allclose(result.get_pattern().data[:, 1], stronger(result))
    assert_allclose(result.get_pattern(("a", "b")).data[:, 1], -stronger(result))
    assert_allclose(result.fold_patterns.mean(axis=0), result.patterns, atol=1e-15)
    assert (result.p_values <= 0.05).tolist() == result.get_mask().any(0).tolist() == [False, True]
    assert not result.get_mask(("a", "b"), kind="spread").any()
    titles = [ax.get_title() for ax in result.plot(show=False).axes]
    assert [each[-1] for each in titles if "stronger" in each] == ["b", "a"]
    assert decode(epochs, window=0.3, step=0.3).scores.mean() < 0.65  # the mean holds none of it


def test_a_second_component_is_the_second_source():
    epochs, first = make_rhythm(120, size=1.5)
    second = 1e-6 * np.array([0, 0, 0, 0, 0, 1.5, 1.5, 0])
    noise = np.random.default_rng(1).standard_normal((120, 1, 60))
    is_b = (epochs.events[:, 2] == 2)[:, None, None]
    epochs = with_data(epochs, epochs.get_data() + is_b * second[:, None] * noise)
    for found in (decode(epochs, **LATE), EAPSlidingEstimator(**LATE).fit(epochs)):
        maps = np.array([stronger(found, component=k) for k in range(2)])
        # Two sources of one class mix, but together their maps hold the difference of covariances.
        assert cosine(maps.T @ maps, np.outer(first, first) + np.outer(second, second)) > 0.98
        assert abs(cosine(*maps)) < 0.5
        with pytest.raises(ValueError, match="below 4"):
            stronger(found, component=4)


def test_units_offsets_and_the_order_of_channels_do_not_matter():
    epochs = make_rhythm(size=0.3)[0]
    units, order = np.repeat([1, 1e-8], 4), np.array([3, 7, 0, 5, 1, 6, 2, 4])
    moved = (epochs.get_data() + 1e-3 * np.arange(8)[:, None]) * units[:, None]
    before = decode(epochs, **LATE)
    after = decode(with_data(epochs, moved[:, order]), **LATE)
    assert_allclose(after.decision_values, before.decision_values, atol=0.01)
    assert_allclose(stronger(after) / units[order], stronger(before)[order], atol=5e-9)


@pytest.mark.parametrize("fault", ["reference", "flat", "few samples", "artefact", "dropouts"])
def test_awkward_recordings_give_the_planted_map(fault):
    (epochs, truth), options = make_rhythm(120), LATE
    X = epochs.get_data()
    if fault == "reference":
        X, truth = X - X.mean(axis=1, keepdims=True), truth - truth.mean()
    elif fault == "flat":
        X[:, 2], truth[2] = 3e-3, 0
    elif fault == "few samples":
        options = {"features": "covariance", "intervals": [(0.3, 0.34)]}
    elif fault == "artefact":
        X[3, 1] *= 1e4
        X[8] *= 1e6
    else:
        X[5], X[:9, 0] = 0, 0
    result = decode(with_data(epochs, X), **options)
    assert result.scores.mean() > 0.93
    assert_is_planted(stronger(result), truth, 0.97)
    assert fault != "flat" or not result.patterns[2].any()


def test_a_flat_window_scores_chance_and_has_no_pattern():
    epochs = make_rhythm()[0]
    epochs.get_data(copy=False)[..., :30] = 0
    result = decode(epochs, **HALVES)
    assert (result.scores[:, 0] == 0.5).all()
    assert not result.patterns[:, 0].any()


def test_a_test_trial_does_not_touch_the_model():
    epochs, folds = make_rhythm(size=0.3)[0], [(np.arange(30), np.arange(30, 40))]
    X = epochs.get_data()
    X[-1] = 50 * X[-1, ::-1]
    before, after = (decode(each, cv=folds, **LATE) for each in (epochs, with_data(epochs, X)))
    assert_allclose(after.decision_values[30:39], before.decision_values[30:39], atol=1e-5)
    assert_allclose(after.patterns, before.patterns, atol=1e-11)


@pytest.mark.parametrize("features", ["covariance", "samples"])
def test_every_interface_gives_the_scores_of_a_loop_over_the_fitted_models(features):
    epochs, options = make_rhythm(60, size=0.4)[0], HALVES | {"features": features}
    X, y = epochs.get_data()[40:], epochs.events[40:, 2]
    decoder = EAPGeneralizingEstimator(scoring="roc_auc", **options).fit(epochs[:40])
    decoder = pickle.loads(pickle.dumps(decoder))
    expected = [
        [roc_auc_score(y, model.decision_function(X[..., k : k + 30])) for k in (0, 30)]
        for model in decoder.estimators_
    ]

    def own(model, trials, labels):
        return roc_auc_score(labels, model.decision_function(trials))

    options |= {"test": epochs[40:], "generalize": True}
    result = decode(epochs[:40], scoring={"auc": "roc_auc", "own": own}, **options)
    lights = searchlight(epochs[:40], patches=[range(8), [2, 1]], **options)
    found = [decoder.score(epochs[40:]), lights.scores[0, 0], *result.all_scores.values()]
    for scores in found:
        assert_allclose(np.squeeze(scores), expected, atol=0.011)
    assert_allclose(mne.decoding.get_coef(decoder, "patterns_"), decoder.patterns_)
    assert lights.get_scores().data.shape == (2, 2)
    assert (
        "around C3"
        in searchlight(epochs[:40], patches=[[0], [1]], **options)
        .plot_generalization(patch="C3", show=False)
        .axes[0]
        .get_title()
    )


@pytest.mark.parametrize("features", ["covariance", "samples"])
def test_shared_permutations_equal_refits_by_libsvm(features):
    epochs, options = make_rhythm(60, size=0.3)[0], HALVES | {"features": features}
    options |= {"cv": 2, "n_permutations": 5, "rng": 0, "whiten": True}
    ours = decode(epochs, estimator=SVC(tol=1e-6), **options)
    theirs = decode(epochs, estimator=LibsvmSVC(tol=1e-6), **options)
    assert_allclose(ours.scores, theirs.scores, atol=0.005)
    assert_allclose(ours.null_scores, theirs.null_scores, atol=0.005)
    assert_allclose(ours.patterns, theirs.patterns, atol=1e-8)
    windows = ours._layout.extract(read_trials(epochs)).of_windows(slice(1, 2))
    assert_allclose(pickle.loads(pickle.dumps(windows))[:], windows[:])


@pytest.mark.parametrize(
    "options",
    [
        {"estimator": LogisticRegression()},
        {"estimator": make_grid_search(8, cv=2)},
        {"pseudo_trials": 2, "rng": 0},
    ],
    ids=["linear model", "grid", "pseudo-trials"],
)
def test_other_models_and_options_find_the_same_rhythm(options):
    epochs, truth = make_rhythm(80)
    result = decode(epochs, cv=2, **LATE, **options)
    assert result.scores.mean() > 0.98
    assert_is_planted(stronger(result), truth)
    if result.best_params:
        assert set((36 * result.best_params["svc__gamma"]).round(6).flat) <= {0.1, 0.3, 1, 3}


def test_each_pair_of_three_classes_has_its_own_map():
    epochs, truth = make_rhythm(120, names=("a", "b", "c"))
    result = decode(epochs, **LATE)
    for other in "ac":
        assert_is_planted(stronger(result, ("b", other)), truth)
    assert np.linalg.norm(stronger(result, ("c", "a"))) < 0.5 * np.linalg.norm(truth)


def test_a_regression_maps_the_power_for_one_unit_of_y():
    (epochs, _), rng = make_rhythm(150, size=0), np.random.default_rng(0)
    y, truth = rng.uniform(0, 3, 150), 1e-6 * rng.standard_normal(8)
    sources = np.sqrt(y)[:, None, None] * rng.standard_normal((150, 1, 60))
    epochs = with_data(epochs, epochs.get_data() + truth[:, None] * sources)
    result = decode(epochs, y, estimator=SVR(), **LATE)
    assert result.scores.mean() > 0.6
    assert_is_planted(stronger(result, None), truth)
    falling = decode(epochs, -4 * y, estimator=SVR(C=4, epsilon=0.4), **LATE)
    assert_is_planted(stronger(falling, ("low", "high")), truth / 2)
    assert "root of the power" in falling.get_pattern().comment
    spoc = mne.decoding.SPoC(1).fit(epochs.get_data(tmin=0.3), y)
    assert abs(cosine(stronger(result, None), spoc.patterns_[0])) > 0.99


def test_a_group_keeps_the_rhythm_and_loses_the_noise():
    sets = [make_rhythm(seed=seed) for seed in range(6)]
    results = [decode(epochs, cv=2, **HALVES) for epochs, _ in sets]
    group = GroupResult(results)
    assert_is_planted(stronger(group), sets[0][1], 0.99)
    noise = [
        np.linalg.norm(each.get_pattern(kind="spread").data[:, 0]) for each in (group, *results)
    ]
    assert noise[0] < 0.6 * np.mean(noise[1:])
    assert group.cluster_test().get_mask().tolist() == [False, True]
    for contrast in ("ab", "ba"):
        maps = [each.get_pattern(tuple(contrast)).data[:, 1] for each in (group, results[0])]
        assert cosine(*maps) > 0.95
    assert group.plot(show=False).axes
    with pytest.raises(ValueError, match="differ in their features"):
        GroupResult([results[0], decode(sets[0][0], cv=2, window=0.3, step=0.3)])


def test_a_searchlight_joins_its_patches_with_the_right_signs():
    epochs, truth = make_rhythm(80, size=2)
    lights = searchlight(epochs, patches=[[0, 1, 2], [2, 3], [4, 5], [6, 7]], cv=2, **HALVES)
    assert_is_planted(stronger(lights), truth)
    assert_allclose(lights.get_pattern(("b", "a")).data[:, 1], stronger(lights))
    assert abs(cosine(stronger(lights, patch=0), truth[:3])) > 0.98


def test_blocks_over_which_power_drifts_are_not_decoded():
    epochs = make_rhythm(120, size=0)[0]
    X = epochs.get_data() * np.linspace(1, 3, 120)[:, None, None]
    with pytest.raises(ValueError, match="drifts"):
        decode(X, np.arange(120) // 60, info=epochs.info, **LATE)


def test_the_simulated_oscillation_is_its_truth():
    epochs, truth = simulate_faces(100, oscillation=1, spread=0, sfreq=60.0, rng=0)
    result = decode(epochs, features="covariance", intervals=[(0.3, 0.6)], cv=2)
    assert result.scores.mean() > 0.8  # with 19 samples of 172 channels
    found = stronger(result, ("face", "scrambled"))
    planted = truth.oscillation.copy().crop(0.3, 0.6).data
    planted = planted[:, 0] / np.abs(planted[:, 0]) * np.sqrt(np.mean(planted**2, axis=1))
    for rows in (slice(70), slice(70, None)):
        assert_is_planted(found[rows], planted[rows], 0.95)
    assert cosine(found[:70], planted[:70]) * cosine(found[70:], planted[70:]) > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "covariance"}, "needs a window"),
        ({"features": "power"}, "features must be one of"),
        (LATE | {"method": "paper"}, "no pre-image for covariances"),
    ],
)
def test_bad_requests_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        decode(make_rhythm()[0], **options)


def test_covariances_have_no_shift_and_means_no_components():
    epochs = make_rhythm()[0]
    with pytest.raises(ValueError, match="no shift"):
        decode(epochs, cv=2, **LATE).get_pattern(kind="shift")
    with pytest.raises(ValueError, match="component needs"):
        decode(epochs, cv=2, intervals=[(0, 0)]).get_pattern(kind="spread", component=1)


def test_imagined_movements_are_mapped_over_the_sensorimotor_cortex(recordings):
    epochs = mne.read_epochs(recordings / "motor/sub-02-epo.fif").set_eeg_reference()
    options = {"features": "covariance", "bands": {"mu": (8, 30)}, "intervals": [(0.5, 3.5)]}
    result = decode(epochs, **options)
    assert result.scores.mean() > 0.85
    # The rhythm falls over the hemisphere opposite to the hand, so it is stronger on the same side.
    for contrast, names in [(("left", "right"), "C3 CP3 CP5"), (("right", "left"), "C4 CP4 CP6")]:
        peak = np.abs(stronger(result, contrast, band="mu")).argmax()
        assert epochs.ch_names[peak] in names.split()


def test_few_samples_of_many_real_channels_map_the_evoked_responses(recordings):
    epochs = mne.read_epochs(recordings / "mne_sample_audvis-epo.fif")
    contrast, span = ("auditory", "visual"), (0.05, 0.2)
    result = decode(epochs, contrast=contrast, features="covariance", intervals=[span])
    assert result.scores.mean() > 0.9
    for pair in (contrast, contrast[::-1]):
        found = result.get_pattern(pair, kind="spread").pick("grad")
        average = epochs[pair[0]].average().pick(found.ch_names).crop(*span).data
        assert max(abs(cosine(found.data, each)) for each in average.T) > 0.85
