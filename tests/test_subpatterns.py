"""Several patterns in one class, against simulated ground truth."""

import mne
import numpy as np
import pytest
from helpers import cosine, make_cap, make_table, scaled_svc
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR, NuSVC

from mne_eap import (
    EAPSlidingEstimator,
    KernelModel,
    find_subpatterns,
    make_grid_search,
    simulate_faces,
)

FACES = ("face", "scrambled")


def make_mixture(seed, shares=(0.6, 0.4), n_trials=600):
    """Class 1 holds one of several topographies; both hold a strong distractor."""
    rng = np.random.default_rng(seed)
    maps, y = 1.2 * rng.standard_normal((len(shares), 20)), rng.permutation(n_trials) % 2
    kinds = np.where(y, rng.choice(len(shares), n_trials, p=shares), -1)
    distractor = 2 * np.outer(rng.standard_normal(n_trials), rng.standard_normal(20))
    X = rng.standard_normal((n_trials, 20)) + distractor + y[:, None] * maps[kinds]
    return X, y, kinds, maps


def split(X, y, **options):
    return find_subpatterns(X, y, **{"contrast": (1, 0)} | options)


@pytest.mark.parametrize("shares", [(0.6, 0.4), (0.85, 0.15), (0.5, 0.3, 0.2)], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_each_topography_is_recovered_with_its_trials(seed, shares):
    X, y, kinds, maps = make_mixture(seed, shares, 1000)
    found = split(X, y)
    assert len(found) == len(shares)
    for kind, (trials, truth) in enumerate(zip(found.trials, maps, strict=True)):
        assert np.mean(kinds[trials] == kind) > 0.95
        assert len(trials) > 0.95 * np.sum(kinds == kind)
        wave = X[kinds == kind].mean(axis=0) - X[y == 0].mean(axis=0)
        # The noise in the mean of a small group would remain even if its trials were known.
        assert cosine(found.patterns[:, kind], truth) > min(0.9, cosine(wave, truth) - 0.01)
        assert np.linalg.norm(found.patterns[:, kind] - wave) < 0.1 * np.linalg.norm(wave)
    typical = found.preimages.T - X[y == 0].mean(axis=0)
    likeness = [[cosine(point, truth) for truth in maps] for point in typical]
    assert np.argmax(likeness, axis=1).tolist() == list(range(len(shares)))


@pytest.mark.parametrize(
    "model",
    [
        scaled_svc(kernel="poly", coef0=1),
        make_grid_search(20),
        scaled_svc(gamma=1.0),
        make_pipeline(StandardScaler(), PCA(19), NuSVC(nu=0.2)),
    ],
)
def test_other_models_find_them_too(model):
    X, y, _, maps = make_mixture(0)
    found = split(X, y, estimator=model)
    assert min(map(cosine, found.patterns.T, maps, strict=True)) > 0.9
    assert min(map(cosine, found.preimages.T - X[y == 0].mean(axis=0), maps, strict=True)) > 0.6


@pytest.mark.parametrize("kind", ["one", "graded", "in half", "normal", "shared", "heavy", "none"])
def test_one_topography_is_not_split(kind):
    for seed in range(3):
        X, y, _, (truth,) = make_mixture(seed, (1,))
        rng = np.random.default_rng(seed + 10)
        sizes = {
            "graded": rng.gamma(2, 0.5, 600),
            "in half": rng.integers(2, size=600),
            "normal": rng.standard_normal(600),
            "none": 0,
        }
        X += np.outer(y * (sizes.get(kind, 1) - 1), truth)
        if kind == "shared":
            X += np.outer(rng.choice([-2, 2], 600), rng.standard_normal(20))
        if kind == "heavy":
            X += rng.standard_t(3, (600, 1)) * rng.standard_normal((600, 20))
        found = split(X, y)
        assert len(found) == 1
        assert len(found.trials[0]) >= 295
        if kind != "none":
            assert cosine(found.patterns[:, 0], KernelModel().fit(X, y).patterns_) > 0.995
            assert found.signed or kind in ("normal", "in half")


@pytest.mark.parametrize("kind", ["turning", "skewed", "drifting"])
def test_a_topography_that_varies_smoothly_is_not_split(kind):
    y = np.arange(600) % 2
    for rng in map(np.random.default_rng, range(3)):
        X, angles = rng.standard_normal((600, 30)), rng.normal(0, 0.6, 300)
        X[1::2, :2] += {
            "turning": 6 * np.c_[np.cos(angles), np.sin(angles)],
            "skewed": np.c_[np.full(300, 3), rng.exponential(4, 300)],
            "drifting": np.c_[np.full(300, 3), np.linspace(-6, 6, 300)],
        }[kind]
        assert len(split(X, y)) == 1


def test_spread_is_only_the_pattern_of_the_condition_that_has_it():
    X, y = np.random.default_rng(0).standard_normal((600, 30)), np.arange(600) % 2
    X[1::2, 0] += 0.8
    X[::2, 1] += np.random.default_rng(1).normal(0, 4, 300)
    X[:, 2:6] += X[:, [1]]
    shifted, wide = split(X, y), split(X, y, contrast=(0, 1))
    assert (shifted.signed, wide.signed) == (True, False)
    assert_allclose(shifted.patterns[:2, 0], [0.8, 0], atol=0.6)
    assert abs(cosine(wide.patterns[:, 0], np.eye(30)[1:6].sum(axis=0))) > 0.95


def test_an_artefact_moves_no_explanation():
    X, y, _, (truth,) = make_mixture(0, (1,))
    dirty, victims = X.copy(), [y.argmin(), y.argmax()]
    dirty[victims] += [[300], [-100]] * truth
    found, expected = split(dirty, y), split(X, y).transform(X)
    assert found.unassigned.tolist() == victims[1:]
    assert np.linalg.norm(found.transform(X) - expected) < 0.2 * np.linalg.norm(expected)


def test_trials_without_a_pattern_and_artefacts_are_unassigned():
    X, y, kinds, maps = make_mixture(1, (0.4, 0.3, 0.3), 1000)
    X[kinds == 2] -= maps[2]
    artefact = np.argmax(kinds == 0)
    X[artefact] *= 100
    found = split(X, y)
    assert len(found) == 2
    assert artefact in found.unassigned
    assert np.mean(kinds[found.unassigned] == 2) > 0.9
    assert_array_equal(np.sort(np.r_[*found.trials, found.unassigned]), np.flatnonzero(y))


def test_the_other_conditions_spread_is_not_taken_for_a_groups_pattern():
    X, y, _, maps = make_mixture(2)
    X[y == 0] += np.outer(np.resize([-4, 4], 300), np.random.default_rng(9).standard_normal(20))
    assert min(map(cosine, split(X, y).patterns.T, maps, strict=True)) > 0.9


def test_names_units_offsets_and_other_conditions_do_not_matter():
    X, y, _, _ = make_mixture(0)
    expected, units = split(X, y), np.repeat([1e-6, 1e-13], 10)
    names = np.r_[["other"] * 7, np.where(y, "a/x", "b")]
    found = split((np.r_[50 * X[:7], X] + 100) * units, names, contrast=("a", "b"))
    assert_array_equal(found.trials[1], expected.trials[1] + 7)
    assert_allclose(found.patterns.T / units, expected.patterns.T, atol=0.01)
    assert_allclose(found.preimages.T / units - 100, expected.preimages.T, atol=0.05)
    assert_allclose(found.transform((X + 100) * units) / units, expected.transform(X), atol=0.03)


def test_a_new_trial_is_explained_by_its_own_topography_and_size():
    X, y, kinds, maps = make_mixture(4, n_trials=1200)
    found = split(X[:800], y[:800])
    explained, kinds = found.transform(X[800:]), kinds[800:]
    for kind, truth in enumerate(maps):
        assert np.median([cosine(each, truth) for each in explained[kinds == kind]]) > 0.9
        assert np.median([cosine(each, truth) for each in X[800:][kinds == kind]]) < 0.7
    assert np.linalg.norm(explained[kinds < 0].mean(axis=0)) < 0.1 * np.linalg.norm(maps[0])
    doubled = found.transform([X[:800][y[:800] == 0].mean(axis=0) + 2 * found.patterns[:, 1]])
    assert_allclose(doubled[0], 2 * found.patterns[:, 1], atol=1e-9)


def test_an_effect_of_spread_splits_into_its_two_polarities_as_evokeds(tmp_path):
    epochs, truth = simulate_faces(400, sfreq=50.0, rng=0)
    found = find_subpatterns(epochs, contrast=FACES, interval=(0.38, 0.42))
    planted = truth.spread.copy().crop(0.38, 0.42).get_data("mag").mean(axis=1)
    cosines = [cosine(found.get_pattern(group).get_data("mag"), planted) for group in range(2)]
    assert_allclose(sorted(cosines), [-1, 1], atol=0.05)
    assert "'face' against 'scrambled'" in repr(found)
    assert found.get_pattern(1).comment == "face (group 1) - scrambled, 0.38 to 0.42 s"

    members = epochs[found.trials[1]]
    assert set(members.events[:, 2]) == {epochs.event_id["face"]}
    one, group = found.explain(members[0]), found.explain(members)
    assert (one.nave, group.nave) == (1, len(members))
    for evoked in (one, group, found.get_preimage(1)):
        assert evoked.times == pytest.approx([0.4])
        evoked.plot_topomap(0.4, ch_type="eeg", show=False)
    assert cosine(group.get_data("mag"), planted) * cosines[1] > 0.9
    one.save(tmp_path / "trial-ave.fif")
    assert_allclose(mne.read_evokeds(tmp_path / "trial-ave.fif")[0].data, one.data, rtol=1e-6)
    turned = members[0].reorder_channels(epochs.ch_names[::-1])
    assert_array_equal(found.explain(turned).data, one.data)

    erp = find_subpatterns(epochs, contrast=FACES, interval=0.18).get_pattern(0)
    whole = EAPSlidingEstimator(intervals=[(0.18, 0.18)]).fit(epochs).get_pattern(FACES)
    assert_array_equal(erp.data, whole.data)


def test_indices_count_the_trials_of_epochs_with_rejection_pending():
    cap = make_cap(60, 3)
    data = np.hstack(list(cap.get_data()))
    data[0, 7] = 1.0
    events = np.c_[3 * np.arange(60), cap.events[:, 1:]]
    raw = mne.io.RawArray(data, cap.info)
    lazy = mne.Epochs(raw, events, cap.event_id, 0, 0.02, None, reject={"eeg": 1e-3})
    found = find_subpatterns(lazy, contrast=("a", "b"), interval=0.01)
    assert found.trials[0].tolist() == [0, *range(4, 60, 2)]


@pytest.mark.parametrize("shape", [(4, 3), (60, 1), (60, 200)], ids=str)
def test_small_flat_and_wide_input_gives_one_finite_pattern(shape):
    X, y = make_table(*shape)
    for data in (X, 0 * X, np.c_[X, X, np.ones(len(X))]):
        found = split(data, y)
        assert len(found) == 1
        assert np.isfinite(found.transform(data)).all()


def test_bad_input_is_named(epochs):
    for options, message in [
        ({"interval": None}, "one time or one span"),
        ({"interval": 20}, "in seconds"),
        ({"contrast": "a"}, "two conditions"),
        ({"contrast": ("a", "c")}, "No trial matches"),
        ({"estimator": SVR()}, "classifier"),
    ]:
        with pytest.raises(ValueError, match=message):
            find_subpatterns(epochs, **{"contrast": ("a", "b"), "interval": 0.0} | options)
    with pytest.raises(ValueError, match=r"group must be one of \[0\]"):
        find_subpatterns(epochs, contrast=("a", "b"), interval=0.0).get_pattern(1)
