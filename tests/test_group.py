"""Results over subjects, against SciPy, MNE and planted effects."""

from itertools import permutations, product

import mne
import numpy as np
import pytest
from helpers import cosine, make_cap, make_epochs, plant, scaled_svc
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, stats
from sklearn.metrics import get_scorer

from mne_eap import GroupResult, decode, searchlight

FOCUS = ["P3", "CP1", "CP5"]


def make_subjects(count, n_trials=60, samples=(2, 3), **effect):
    subjects = [make_cap(n_trials, seed=seed) for seed in range(count)]
    truths = [plant(each, FOCUS, samples, **effect) for each in subjects]
    return subjects, truths[0]


@pytest.fixture(scope="module")
def results():
    with mne.use_log_level("warning"):
        return [decode(each) for each in make_subjects(8)[0]]


def test_scores_and_their_interval(results):
    group = GroupResult(results)
    assert_array_equal(group.scores, [each.scores.mean(axis=0) for each in results])
    expected = stats.ttest_1samp(group.scores, 0.5).confidence_interval(0.9)
    assert_allclose(group.confidence_interval(0.9), expected)
    assert_allclose(group.get_scores().data[0], group.scores.mean(axis=0))


def test_the_cluster_test_is_mnes(results):
    group = GroupResult(results)
    test = group.cluster_test()
    t, clusters, p_values, _ = mne.stats.permutation_cluster_1samp_test(group.scores - 0.5, tail=1)
    assert_allclose(test.t, t)
    assert_allclose(test.p_values, p_values, atol=1.01 / 2**8)
    assert [np.flatnonzero(each).tolist() for each in test.clusters] == [
        np.arange(6)[each].tolist() for each in clusters
    ]
    assert np.flatnonzero(test.get_mask()).tolist() == [2, 3]
    assert not group.cluster_test(chance=0.99).get_mask().any()


@pytest.mark.parametrize("chance", [0.5, 0.56, 0.8])
def test_cluster_p_values_are_those_of_every_flip_in_any_order_of_subjects(results, chance):
    def masses(gains):
        t = stats.ttest_1samp(gains, 0).statistic
        labels, count = ndimage.label(t > stats.t.ppf(0.95, 4))
        return ndimage.sum_labels(t, labels, range(1, count + 1))

    gains = GroupResult(results[:5]).scores - chance
    null = [masses((gains.T * signs).T).max(initial=0) for signs in product([1, -1], repeat=5)]
    expected = [np.mean(np.array(null) >= mass - 1e-9) for mass in masses(gains)]
    assert expected
    for order in list(permutations(results[:5]))[::7]:
        assert_allclose(GroupResult(order).cluster_test(chance=chance).p_values, expected)


def test_a_seed_gives_the_same_p_values_in_any_order_of_subjects(results):
    forward, backward = (
        GroupResult(each).cluster_test(chance=0.45, n_permutations=50, rng=0).p_values
        for each in (results, results[::-1])
    )
    assert_array_equal(forward, backward)


def test_perfect_scores_are_significant_and_intervals_are_no_neighbours():
    subjects, _ = make_subjects(6, 20, size=1e-3)
    intervals = [(0.02, 0.02), (0.03, 0.03)]
    group = GroupResult(decode(each, picks=FOCUS, intervals=intervals) for each in subjects)
    assert (group.scores == 1).all()
    test = group.cluster_test()
    assert len(test.clusters) == 2
    assert test.get_mask().all()


def test_generalization_matrices_cluster_in_two_dimensions():
    group = GroupResult([decode(each, generalize=True) for each in make_subjects(8)[0]])
    test = group.cluster_test()
    assert test.clusters[test.p_values.argmin()][2:4, 2:4].all()
    assert not test.get_mask()[:, 5].any()


def test_channels_and_contrasts_are_matched_by_name(results):
    subjects, _ = make_subjects(8)
    subjects[0].info["bads"] = ["Fz"]
    subjects[1].reorder_channels(subjects[1].ch_names[::-1])
    subjects[2].drop_channels("Oz")
    contrasts = [("a", "b"), ("b", "a")] * 4
    own = [decode(each, contrast=pair) for each, pair in zip(subjects, contrasts, strict=True)]
    found = GroupResult(own).get_pattern()
    assert set(found.ch_names) == set(subjects[3].ch_names)
    assert (found.comment, found.nave) == ("grand average of a - b", 8)
    patterns = [each.get_pattern(("a", "b")) for each in own]
    for name, values in zip(found.ch_names, found.data, strict=True):
        expected = np.mean(
            [each.get_data([name])[0] for each in patterns if name in each.ch_names], 0
        )
        assert_allclose(values[2:4], expected[2:4])
    strict = GroupResult(own, min_subjects=8).get_pattern()
    assert set(found.ch_names) - set(strict.ch_names) == {"Fz", "Oz"}
    assert found.info["chs"][found.ch_names.index("Fz")]["loc"][:3].any()
    assert found.get_data(FOCUS)[:, 2:4].mean() == pytest.approx(-1.5e-6, rel=0.15)


def test_sixteen_subjects_with_an_effect_of_spread_do_not_cancel():
    subjects, truth = make_subjects(16, 120, (1, 2, 3, 4), size=3e-6, spread=True)
    own = [decode(each) for each in subjects]
    assert 3 < sum(cosine(each.patterns, truth) > 0 for each in own) < 13
    group = GroupResult(own)
    found = group.get_pattern().data
    assert abs(cosine(found[:, 1:5], truth[:, 1:5])) > 0.95
    sizes = np.linalg.norm([each.patterns[:, 2] for each in own], axis=1)
    assert np.linalg.norm(found[:, 2]) > 0.9 * sizes.mean()
    assert_allclose(group.get_pattern(("a", "b")).data, -found)

    importance = group.get_importance()
    assert set(np.array(importance.ch_names)[importance.data[:, 2] > 0.6]) == set(FOCUS)
    assert importance.plot_topomap([0.02], show=False).axes[-1].get_title() == "Importance"


def test_subjects_that_are_signed_by_chance_do_not_make_spread_flicker():
    rng, y, topography = np.random.default_rng(0), np.arange(40) % 2, 1.0 * (np.arange(32) < 3)
    subjects = [make_cap(40, seed=seed) for seed in range(16)]
    for each in subjects:
        each.get_data(copy=False)[:] += (
            3e-6 * np.outer(y * rng.normal(size=40), topography)[..., None]
        )
    own = [decode(each) for each in subjects]
    assert np.any([each.diagnostics["signed"].all(axis=0) for each in own])
    cosines = np.array([cosine(each, topography) for each in GroupResult(own).get_pattern().data.T])
    assert (cosines * np.sign(cosines[0]) > 0.9).all()


def test_a_small_shift_under_a_large_spread_keeps_its_sign():
    subjects, truth = make_subjects(12, 80, [1], size=4e-6, spread=True)
    for each in subjects:
        plant(each, FOCUS, [2], 4e-6, spread=True)
        expected = plant(each, FOCUS, [1], 1e-6) + plant(each, FOCUS, [2], -1e-6)
    group = GroupResult([decode(each) for each in subjects])
    assert np.abs(group.get_pattern().data).max() > truth.max() / 2
    assert cosine(group.get_pattern(kind="shift").data[:, 1:3], expected[:, 1:3]) > 0.95


def test_the_axis_of_shared_noise_does_not_add_up():
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    topography, own = np.resize([1.0, -1.0, 0, 0], 32), []
    for seed in range(24):
        epochs = make_cap(80, seed=seed)
        X = epochs.get_data() + 3e-6 * rng.standard_normal((80, 1, 6))
        own.append(decode(X + 0.4e-6 * np.outer(y, topography)[..., None], y, info=epochs.info))
    group = GroupResult(own)
    found, axes = group.get_pattern().data, [each.get_pattern(kind="spread").data for each in own]
    assert (group.pattern_kinds == "shift").all()
    assert np.abs(group.get_pattern(kind="spread").data).mean() < 0.5 * np.abs(axes).mean()
    aligned = np.mean([np.abs(each.patterns.mean(axis=0)) for each in own])
    assert np.abs(found.mean(axis=0)).mean() < 0.4 * aligned
    assert cosine(found.mean(axis=1), topography) > 0.8


def test_regions_are_matched_by_name_although_a_channel_is_bad():
    subjects, _ = make_subjects(2)
    subjects[1].info["bads"] = ["P3"]
    for patches in ({"left": FOCUS, "front": ["Fp1", "Fz"]}, [FOCUS, ["Fp1", "Fz"]]):
        own = [searchlight(each, patches=patches) for each in subjects]
        assert len(own[1].patches[0]) == 2
        group = GroupResult(own)
        assert group.names in (["left", "front"], ["P3", "Fp1"])
        assert (group.scores[:, 0, 2] > 0.8).all()
    with pytest.warns(UserWarning, match="2 subjects no cluster"):
        group.cluster_test()


def test_opposite_shifts_cancel_as_they_should():
    subjects, _ = make_subjects(4, 200)
    labels = [each.events[:, 2] == 1 + index % 2 for index, each in enumerate(subjects)]
    group = GroupResult(map(decode, subjects, labels, strict=True))
    assert np.abs(group.get_pattern().data).max() < 0.3e-6


def test_searchlights_are_matched_by_centre_and_cluster_in_space():
    subjects, truth = make_subjects(7, 40, [3])
    subjects[1].reorder_channels(subjects[1].ch_names[::-1])
    subjects[2].info["bads"] = ["Fp1"]
    own = [searchlight(each, cv=2, radius=0.06) for each in subjects]
    group = GroupResult(own)
    scores = group.get_scores()
    expected = np.mean([each.get_scores().get_data(scores.ch_names[1:]) for each in own], axis=0)
    assert_allclose(scores.data[1:], expected)
    fp1 = [each.get_scores().get_data("Fp1")[0] for each in own[:2] + own[3:]]
    assert_allclose(scores.data[0], np.mean(fp1, axis=0))
    assert_allclose(group.cluster_test().t[0], stats.ttest_1samp(fp1, 0.5).statistic)
    assert_allclose(
        np.array(group.confidence_interval())[:, 0], stats.ttest_1samp(fp1, 0).confidence_interval()
    )
    test = group.cluster_test()
    assert test.clusters[test.p_values.argmin()][truth > 0].all()
    assert not test.get_mask()[:, 0].any()
    assert cosine(group.get_pattern().data[:, 3], truth[:, 3]) > 0.9


def test_the_level_of_chance_follows_the_metric(epochs):
    three, y = make_epochs(names="abc"), np.arange(60) < 15
    assert decode(three, scoring="balanced_accuracy").chance == pytest.approx(1 / 3)
    for scoring in ("accuracy", None):
        assert decode(epochs, y, estimator=scaled_svc(), scoring=scoring).chance == pytest.approx(
            0.75
        )
        assert decode(epochs, y, scoring=scoring).chance is None  # the default weighs the classes
    with pytest.raises(ValueError, match="differ in their metric"):
        GroupResult([decode(epochs, y, scoring=get_scorer(name)) for name in ("roc_auc", "f1")])
    group = GroupResult([decode(three, scoring="f1_macro")] * 2)
    with pytest.raises(ValueError, match="level of chance for 'f1_macro'"):
        group.cluster_test()
    assert group.get_pattern(("c", "a")).comment == "grand average of c - a"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 0.02}, "differ in their times"),
        ({"scoring": "accuracy"}, "differ in their metric"),
        ({"y": np.arange(60) % 2}, "differ in their classes"),
        ({"generalize": True}, "score axes"),
    ],
)
def test_unlike_results_are_refused(epochs, options, message):
    with pytest.raises(ValueError, match=message):
        GroupResult([decode(epochs), decode(epochs, **options)])


def test_what_is_no_group_is_refused(epochs):
    with pytest.raises(ValueError, match="two results or more"):
        GroupResult([decode(epochs)])
    with pytest.raises(TypeError, match="number 0 is a EpochsArray"):
        GroupResult([epochs, epochs])
    with pytest.raises(ValueError, match="no channel in common"):
        GroupResult([decode(epochs, picks=kind) for kind in ("eeg", "mag")]).get_pattern()
