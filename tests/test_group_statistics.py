"""Comparisons, latencies and the test of a group's maps, against MNE and known truths."""

import mne
import numpy as np
import pytest
from helpers import make_cap, make_rhythm, plant, scaled_svc
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from mne_eap import GroupResult, decode, plot_scores, searchlight

FOCUS = ["P3", "CP1", "CP5"]
NAMES = [f"sub-{k}" for k in range(8)]


def make_group(first_seed=0, size=2e-6, **options):
    results = {}
    for seed, name in enumerate(NAMES, first_seed):
        epochs = make_cap(60, seed=seed).shift_time(-0.01)
        plant(epochs, FOCUS, [2], size)
        plant(epochs, FOCUS, [4], 2 * size, spread=True)
        results[name] = decode(epochs, contrast=("b", "a"), cv=3, **options)
    return GroupResult(results)


@pytest.fixture(scope="module")
def groups():
    with mne.use_log_level("warning"):
        linear = make_group(estimator=scaled_svc(kernel="linear"))
        return make_group(), linear, make_group(20, size=0)


def with_scores(scores):
    """Return a group of as many subjects, with these scores at 10 ms steps."""
    epochs = make_cap(8, scores.shape[1]).pick(FOCUS)
    group = GroupResult([decode(epochs, cv=2, patterns=False)] * len(scores))
    group.scores = scores
    return group


@pytest.mark.parametrize("tail", [0, 1, -1])
def test_the_paired_test_is_mnes(groups, tail):
    kernel, linear, _ = groups
    first, second = (linear, kernel) if tail < 0 else (kernel, linear)
    test = first.compare(second, paired=True, tail=tail)
    t, clusters, p_values, _ = mne.stats.permutation_cluster_1samp_test(
        first.scores - second.scores, tail=tail
    )
    assert_allclose(test.t, t)
    assert_allclose(test.p_values, p_values, atol=1.01 / 2**8)
    assert len(test.clusters) == len(clusters)
    assert np.flatnonzero(test.get_mask()).tolist() == [4]
    assert_allclose(test.to_data_frame().query("p_value < 0.05")[["start", "stop"]], 0.03)


def test_pairs_are_matched_by_name_and_a_misfit_is_refused(groups):
    kernel, linear, _ = groups
    backward = GroupResult(dict(zip(NAMES[::-1], linear.results[::-1], strict=True)))
    assert_array_equal(*(kernel.compare(each, paired=True).t for each in (linear, backward)))
    assert kernel.to_data_frame(average=False).subject.unique().tolist() == NAMES
    with pytest.raises(ValueError, match="one group lacks sub-7"):
        kernel.compare(GroupResult(dict(zip(NAMES[:7], linear.results, strict=False))), paired=True)
    with pytest.raises(ValueError, match="have 8 and 7"):
        kernel.compare(GroupResult(linear.results[:7]), paired=True)
    with pytest.raises(ValueError, match="differ in their times"):
        kernel.compare(with_scores(np.ones((8, 3))), paired=True)
    with pytest.raises(TypeError, match="paired=True or False"):
        kernel.estimate_latencies(linear)


def test_the_test_of_two_groups_is_mnes(groups):
    kernel, _, noise = groups
    few = GroupResult(noise.results[:5])
    test = kernel.compare(few, paired=False, rng=0)
    t, _, p_values, _ = mne.stats.permutation_cluster_test(
        [kernel.scores, few.scores],
        stats.t.ppf(0.975, 11),
        stat_fun=lambda a, b: mne.stats.ttest_ind_no_p(a, b, equal_var=False),
        seed=1,
    )
    assert_allclose(test.t, t)
    assert_allclose(np.sort(test.p_values), np.sort(p_values), atol=0.04)
    assert test.get_mask()[2]


def test_contrasts_are_compared_above_their_own_chance():
    def group(n_classes):
        y, options = np.arange(60) % n_classes, {"scoring": "balanced_accuracy", "patterns": False}
        return GroupResult(decode(make_cap(60, 2, seed), y, cv=2, **options) for seed in range(6))

    two, three = group(2), group(3)
    expected = stats.ttest_rel(two.scores - 1 / 2, three.scores - 1 / 3).statistic
    assert_allclose(two.compare(three, paired=True).t, expected)


def test_searchlights_are_compared_on_the_patches_that_both_have():
    def group(bad, seeds):
        subjects = [make_cap(20, 2, seed).pick([*FOCUS, "Cz", "Pz"]) for seed in seeds]
        for each in subjects:
            each.info["bads"] = [bad]
        return GroupResult(
            searchlight(each, radius=0.08, cv=2, patterns=False) for each in subjects
        )

    first, second = group("Cz", range(4)), group("P3", range(4, 8))
    t = first.compare(second, paired=False, n_permutations=20).t
    ours, theirs = (each.scores[:, each.names.index("Pz")] for each in (first, second))
    assert_allclose(t[first.names.index("Pz")], stats.ttest_ind(ours, theirs, equal_var=False)[0])
    assert not t[first.names.index("P3")].any()


def test_the_test_of_the_shift_is_mnes(groups):
    _, linear, _ = groups
    test, info = linear.pattern_test(), linear.results[0].info
    maps = np.array([(each.patterns / each._maps.deviations).T for each in linear.results])
    adjacency = mne.channels.find_ch_adjacency(info, "eeg")[0]
    t, _, p_values, _ = mne.stats.spatio_temporal_cluster_1samp_test(maps, adjacency=adjacency)
    assert_allclose(test.t, t.T[np.newaxis])
    assert_allclose(np.sort(test.p_values), np.sort(p_values), atol=1e-9)


def test_both_parts_are_marked_where_they_were_planted(groups):
    group = GroupResult(groups[0].results)
    names = np.array(group.get_pattern().ch_names)
    with pytest.raises(ValueError, match="pattern_test first"):
        group.get_mask()
    untested = group.plot([0.01, 0.03], show=False)
    assert "not tested" in untested.axes[0].get_xlabel()
    table = group.pattern_test().to_data_frame().query("p_value <= 0.05")
    assert sorted(table.kind) == ["shift", "spread"]
    planted = table.kind.map({"shift": 0.01, "spread": 0.03})
    assert planted.between(table.start - 1e-9, table.stop + 1e-9).all()
    assert set(table.peak_place) <= set(FOCUS)
    assert (table.mass > 0).all()
    for contrast in (None, ("a", "b")):
        mask = group.get_mask(contrast)
        assert set(FOCUS) <= set(names[mask[:, 2]]) & set(names[mask[:, 4]])
        assert mask.sum() < 12
    assert group.get_mask(kind="spread")[:, 4].any()
    assert not group.get_mask(("a", "b"), kind="spread").any()
    assert not group.get_mask(kind="shift")[:, 4].any()

    def count_dots(ax):
        dots = [len(each.get_xdata()) for each in ax.lines if each.get_marker() != "None"]
        return sum(dots) + sum(len(each.get_offsets()) for each in ax.collections)

    assert count_dots(untested.axes[1]) == 0
    assert count_dots(group.plot([0.01, 0.03], show=False).axes[1]) == mask[:, 2].sum()
    assert "tested the shift" in group.describe_methods()


@pytest.mark.parametrize("features", ["samples", "covariance"])
def test_other_features_are_tested_where_the_power_differs(features):
    subjects = [make_rhythm(40, 16, 3, seed) for seed in range(7)]
    options = {"features": features, "intervals": [(0, 0.05), (0.08, 0.15)], "cv": 2}
    group = GroupResult(decode(epochs, **options) for epochs, _ in subjects)
    group.pattern_test()
    assert group.get_mask(interval=1, kind="spread")[np.abs(subjects[0][1]).argmax()].all()
    assert not group.get_mask(interval=0, kind="spread").any()
    assert group.plot(show=False).axes


def test_latencies_of_a_known_course():
    times, rng = np.arange(60) / 100, np.random.default_rng(0)

    def group(lag):
        course = np.interp(times - lag, [0.125, 0.25, 0.5], [0.5, 0.8, 0.5])
        return with_scores(course + 0.02 * rng.standard_normal((12, 60)))

    early, late = group(0), group(0.05)
    found = early.estimate_latencies(rng=0)
    assert (found.onset, found.peak) == pytest.approx((0.125, 0.25), abs=0.006)
    assert (
        found.onset_interval[0] <= 0.125 <= found.onset_interval[1] < found.onset_interval[0] + 0.03
    )
    assert found.to_data_frame().time.tolist() == [found.onset, found.peak]
    for paired in (True, False):
        lag = late.estimate_latencies(early, paired=paired, n_resamples=200, rng=0)
        assert (lag.onset, lag.peak) == pytest.approx((0.05, 0.05), abs=0.011)
        assert lag.onset_interval[0] > 0
    assert early.latencies is found
    too_late = early.estimate_latencies(tmin=0.3, n_resamples=20)
    assert too_late.peak == pytest.approx(0.3)
    assert np.isnan([too_late.onset, *too_late.onset_interval]).all()
    assert np.isnan(early.estimate_latencies(chance=0.9, n_resamples=20).onset)
    with pytest.raises(ValueError, match="in seconds"):
        early.estimate_latencies(tmin=100, tmax=300)


def test_several_results_have_their_own_colours_labels_and_bars(groups):
    kernel, linear = (GroupResult(each.results) for each in groups[:2])
    tests = [kernel.cluster_test(), linear.cluster_test(), kernel.compare(linear, paired=True)]
    results, colours = {"$Kernel$": kernel, "_linear": linear}, {"_linear": "g", "$Kernel$": "r"}
    ax = plot_scores(results, tests[2], colors=colours, show=False).axes[0]
    assert [each.get_text() for each in ax.get_legend().get_texts()] == [*results, "Difference"]
    assert [each.get_color() for each in ax.lines[:2]] == ["r", "g"]
    assert_allclose(ax.lines[1].get_ydata(), linear.scores.mean(axis=0))
    assert list(ax.lines[-1].get_xdata()) == [0, 0]
    for bars, test in zip(ax.collections[-3:], tests, strict=True):
        spans = [np.ptp(each.vertices[:, 0]) for each in bars.get_paths()]
        assert sum(spans) == pytest.approx(10 * test.get_mask().sum())
    with pytest.raises(ValueError, match="must come from compare"):
        plot_scores(results, tests[0])


def test_sources_are_tested_in_the_order_of_their_estimate():
    vertices, y, results = [np.array([2, 5]), np.array([1, 7])], np.arange(40) % 2, []
    for seed in range(7):
        X = np.random.default_rng(seed).standard_normal((40, 4, 3))
        X[y == 1, 3, 1] += 3
        estimates = [mne.SourceEstimate(each, vertices, 0, 0.01, "s") for each in X]
        results.append(decode(estimates, y, picks=[3, 0, 2], cv=2))
    group = GroupResult(results)
    table = group.pattern_test(adjacency=np.eye(3)).to_data_frame()
    assert table.query("p_value <= 0.02").peak_place.tolist() == ["rh 7"]
    assert_array_equal(group.get_mask(alpha=0.02), group.get_pattern().data > 2)


def test_bands_have_their_own_clusters_and_latencies():
    options = {"features": "covariance", "window": 0.3, "step": 0.22, "cv": 2}
    bands = {"gamma": (35, 45), "beta": (15, 25)}
    group = GroupResult(
        decode(make_rhythm(20, 140, 2, k)[0], bands=bands, **options) for k in range(7)
    )
    table = group.pattern_test().to_data_frame().query("p_value <= 0.05")
    assert table.freq_low.tolist() == [20]
    assert group.get_mask(band="beta")[:, -1].sum() > group.get_mask(band="gamma")[:, -1].sum()
    onsets = group.estimate_latencies(n_resamples=20).to_data_frame().query("latency == 'onset'")
    assert 0.2 < onsets.set_index("band").time["beta"] < 0.7
    assert plot_scores({"Beta": group}, freq="beta", show=False).axes[0].lines
