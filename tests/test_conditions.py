"""Many conditions: RDMs and confusions against a loop over scikit-learn, and their order."""

import tracemalloc
from itertools import combinations

import matplotlib.pyplot as plt
import mne
import numpy as np
import pytest
from helpers import LibsvmSVC, make_epochs, make_rhythm, make_table, scaled_svc
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.model_selection import LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from mne_eap import (
    EAPSlidingEstimator,
    GroupResult,
    add_to_report,
    decode,
    read_result,
    searchlight,
)
from mne_eap.core import models
from mne_eap.estimators import budget

ORDER = ("c", "a", "d", "b")
EXACT = {"gamma": 0.1, "tol": 1e-8}


@pytest.fixture
def four():
    return make_epochs(80, "abcd").crop(0, 0.02)


@pytest.fixture
def little_room(monkeypatch):
    monkeypatch.setattr(budget, "_LEAST_ROOM", 0)
    monkeypatch.setattr(budget, "gram_budget", lambda: 0)


@pytest.mark.parametrize("kind", [SVC, LibsvmSVC])
def test_rdm_and_confusion_are_those_of_a_loop_over_scikit_learn(four, kind):
    model = make_pipeline(StandardScaler(), kind(**EXACT))
    result = decode(four, contrast=ORDER, estimator=model, cv=3, scoring=["accuracy", "roc_auc"])
    X, y, aucs, counts = four.get_data()[..., 1], result.y, [], 0
    for train, test in result.folds:
        values = StandardScaler().fit(X[train]).transform(X)
        for pair in combinations(ORDER, 2):
            own, tested = (side[np.isin(y[side], pair)] for side in (train, test))
            svm = SVC(**EXACT).fit(values[own], y[own] == pair[0])
            decisions = svm.decision_function(values[tested])
            aucs.append(roc_auc_score(y[tested] == pair[0], decisions))
            column = result.pairs.index(pair)
            assert_allclose(result.decision_values[tested, 1, column], decisions, atol=1e-5)
        predictions = SVC(**EXACT).fit(values[train], y[train]).predict(values[test])
        counts += confusion_matrix(y[test], predictions, labels=list(ORDER))
    assert result.get_rdm().shape == (3, 6)
    assert_allclose(result.get_rdm()[1], np.reshape(aucs, (3, 6)).mean(axis=0))
    assert_allclose(result.get_rdm().mean(axis=1), result.all_scores["roc_auc"].mean(axis=0))
    assert_array_equal(result.get_confusion(normalize=False)[1], counts)
    assert_allclose(result.get_confusion()[1], counts / 20)


@pytest.mark.parametrize("analyse", [decode, searchlight])
def test_every_output_keeps_the_order_of_the_contrast(four, analyse):
    options = {"patches": [[0, 1], [4, 5, 6]]} if analyse is searchlight else {}
    options |= {"cv": 2, "n_permutations": 19, "rng": 0}
    named, plain = analyse(four, contrast=ORDER, **options), analyse(four, **options)
    assert named.classes.tolist() == list(ORDER)
    assert named.pairs == named.mapped_pairs == list(combinations(ORDER, 2))
    assert "(20 c, 20 a, 20 d and 20 b)" in named.describe_methods()
    for index, pair in enumerate(named.pairs):
        place = [set(each) for each in plain.pairs].index(set(pair))
        assert_allclose(named.patterns[:, index], plain.get_pattern(pair).data)
        assert_array_equal(
            *(each.diagnostics["shift_z"][:, k] for each, k in [(named, index), (plain, place)])
        )
        for kind in (None, "shift", "spread"):
            assert_allclose(
                *(each.get_pattern(pair[::-1], kind=kind).data for each in (named, plain))
            )
        if analyse is decode:
            assert_array_equal(named.get_mask(pair), plain.get_mask(pair))
            assert_allclose(named.fold_patterns.mean(axis=0), named.patterns)


def test_two_conditions_have_one_dissimilarity_and_keep_their_order(epochs):
    result, plain = decode(epochs, contrast=("b", "a")), decode(epochs)
    assert result.classes.tolist() == ["b", "a"]
    assert_allclose(result.get_rdm()[:, 0], result.scores.mean(axis=0))
    assert_array_equal(result.get_confusion(), plain.get_confusion()[:, ::-1, ::-1])
    hits = (result.decision_values > 0)[result.y == "b"].mean(axis=0)
    assert_allclose(result.get_confusion()[:, 0, 0], hits)


def test_the_plot_maps_the_first_two_and_does_not_list_twelve():
    names = [f"picture {k}" for k in (7, 2, *range(10, 20))]
    epochs = make_epochs(72, sorted(names)).pick("eeg")
    epochs.rename_channels(dict(zip(epochs.ch_names, ["Fz", "C3", "Cz", "O2"], strict=True)))
    result = decode(epochs.set_montage("biosemi32"), contrast=names, cv=2)
    ax = result.plot(0.01, show=False).axes[0]
    assert ax.get_title() == "12 conditions"
    assert "picture 7 - picture 2" in " ".join(ax.get_xlabel().split())
    assert "picture" not in repr(result) + result.describe_methods()


def test_a_group_matches_conditions_by_name(four):
    others = make_epochs(60, "abcd", seed=1).crop(0, 0.02)
    first = decode(four, contrast=ORDER)
    second, alike = decode(others, contrast=tuple("dbac")), decode(others, contrast=ORDER)
    group, expected = GroupResult([first, second]), GroupResult([first, alike])
    assert group.classes.tolist() == list(ORDER)
    assert_allclose(group.get_rdm(), (first.get_rdm() + alike.get_rdm()) / 2)
    assert_allclose(group.get_confusion(), (first.get_confusion() + alike.get_confusion()) / 2)
    assert_array_equal(group.get_confusion(normalize=False).sum(axis=2), 35)
    assert_array_equal(group.pattern_kinds, expected.pattern_kinds)
    assert_allclose(group.get_pattern(("a", "d")).data, expected.get_pattern(("a", "d")).data)


def test_tables_and_figures_show_the_values(four):
    result = decode(four, contrast=ORDER, intervals=[(0, 0), (0.01, 0.02)])
    rdm, shares = result.get_rdm(), result.get_confusion()
    table = result.get_rdm(as_frame=True).set_index(["start", "first", "second"])
    assert table.loc[0.01, "a", "b"].auc == squareform(rdm[1])[1, 3]
    table = result.get_confusion(as_frame=True).set_index(["start", "true", "predicted"])
    assert table.loc[0.01, "a", "b"].share == shares[1, 1, 3]

    ax = result.plot_rdm([0, 0.015], show=False).axes[1]
    assert_allclose(ax.images[0].get_array().filled(0), squareform(rdm[1]))
    assert [each.get_text() for each in ax.get_xticklabels()] == list(ORDER)
    assert ax.get_title() == "10 to 20 ms"
    result.plot_confusion(0, axes=(own := plt.subplots()[1]), show=False)
    assert_allclose(own.images[0].get_array(), shares[0])
    add_to_report(report := mne.Report(), result)
    assert all(name in "".join(report.html) for name in ("Dissimilarities", "Confusions"))


def test_bands_add_an_axis():
    epochs = make_rhythm(30, 140, names="abc")[0]
    options = {"features": "covariance", "window": 0.7, "step": 0.7, "cv": 2}
    result = decode(epochs, bands={"beta": (15, 25), "gamma": (30, 40)}, **options)
    alone = decode(epochs, bands={"gamma": (30, 40)}, **options)
    assert_allclose(result.get_rdm()[1:], alone.get_rdm())
    assert_allclose(result.get_confusion()[1:], alone.get_confusion())
    assert result.get_rdm(as_frame=True).band.tolist() == ["beta"] * 6 + ["gamma"] * 6
    assert result.plot_rdm(freq="beta", show=False).axes[0].get_title() == "1045 ms, beta"


def test_a_planted_similarity_is_recovered_with_pseudo_trials_and_whitening():
    rng = np.random.default_rng(0)
    places, y = rng.standard_normal((16, 2)), rng.permutation(1280) % 16
    X = rng.standard_normal((1280, 10)) + 5 * rng.standard_normal((1280, 1))
    X[:, :4] += 0.45 * np.hstack([places, -places])[y]
    options = {"pseudo_trials": 4, "n_repeats": 3, "whiten": True, "patterns": False, "rng": 0}
    result = decode(X[..., None], y, estimator=scaled_svc(kernel="linear"), **options)
    assert spearmanr(result.get_rdm()[0], pdist(places)).statistic > 0.8


@pytest.mark.parametrize("estimator", [None, scaled_svc(**EXACT), scaled_svc(kernel="linear")])
def test_without_a_vote_a_trial_meets_only_the_svms_of_its_class(estimator, monkeypatch):
    X, y = make_table(72, 12, 6)
    X = X.reshape(72, 4, 3)
    X[y == 0, :, 0] *= 4  # so that the default model's choice differs between windows
    expected = decode(X, y, estimator=estimator, cv=2, generalize=True)
    widths, kernel_sums = [], models.kernel_sums
    monkeypatch.setattr(
        models, "kernel_sums", lambda *a: widths.append(a[-1].shape[1]) or kernel_sums(*a)
    )
    lights = searchlight(X, y, estimator=estimator, cv=2, patches=[range(4)], patterns=False)
    assert set(widths) == {5}
    assert_allclose(lights.scores.mean(axis=0)[0], expected.get_rdm().mean(axis=1), atol=1e-3)
    assert_allclose(lights.scores[:, 0], expected.scores.diagonal(0, 1, 2), atol=1e-3)


@pytest.mark.parametrize("estimator", [None, LinearDiscriminantAnalysis()])
@pytest.mark.parametrize("features", ["mean", "covariance"])
def test_named_pairs_have_the_maps_that_they_have_among_all(four, estimator, features):
    options = {"contrast": ORDER, "estimator": estimator, "features": features, "cv": 2}
    options["window"] = 0.03
    whole = decode(four, **options)
    some = decode(four, patterns=[("b", "a"), ("c", "d")], n_permutations=19, rng=0, **options)
    assert some.mapped_pairs == [("a", "b"), ("c", "d")]
    assert_allclose(some.patterns, whole.patterns[:, [4, 1]], rtol=1e-6)
    assert some.get_mask(("d", "c")).shape == (7, 1)
    assert "and 2 pairs of conditions" in some.describe_methods()
    with pytest.raises(ValueError, match=r"patterns=\[\('a', 'c'\)\]"):
        some.get_pattern(("a", "c"))


def test_too_many_pairs_leave_the_first_ones_map(four, tmp_path, request):
    whole = decode(four, contrast=ORDER)
    request.getfixturevalue("little_room")
    decode(four, contrast=ORDER).save(tmp_path / "result.h5")
    result = read_result(tmp_path / "result.h5")
    assert (result.mapped_pairs, result.pairs) == ([("c", "a")], whole.pairs)
    assert_allclose(result.patterns, whole.patterns[:, :1], rtol=1e-6)
    assert_array_equal(result.get_rdm(), whole.get_rdm())
    assert "for 1 of the 6 pairs" in result._repr_html_()
    assert GroupResult([result, whole]).get_pattern(("a", "c")).data.any()


def test_memory_does_not_grow_with_the_pairs_times_the_windows(little_room):
    X, y = make_table(240, 30 * 60, 40)
    X = X.reshape(240, 30, 60)
    decode(X[..., :2], y, cv=2)  # compiles
    tracemalloc.start()
    result = decode(X, y, cv=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.decision_values is None
    assert peak < 8 * 780 * 60 * 240 / 2  # half of the decision values alone
    sliding = EAPSlidingEstimator().fit(X[..., :8], y)
    assert sliding.score(X[..., :8], y).min() > 0.9
    with pytest.raises(ValueError, match="so many pairs"):
        sliding.get_pattern((0, 1))


def test_what_has_no_matrix_says_why(four):
    X, y = four.get_data(), four.events[:, 2]
    alone = decode(X[:24], y[:24], cv=LeaveOneOut(), scoring="accuracy", patterns=False)
    assert alone.get_confusion(normalize=False)[0].sum() == 24
    lights = searchlight(four, patches=[[0, 1]], cv=2)
    ovo = {"break_ties": True, "decision_function_shape": "ovo"}
    later = make_epochs(40, "abcd", seed=1).crop(0.01)
    for call, message in [
        (decode(four, estimator=scaled_svc(**ovo)).get_confusion, "does not predict"),
        (alone.get_rdm, "two classes or more"),
        (decode(X, y, estimator=make_pipeline(StandardScaler(), SVR())).get_rdm, "continuous"),
        (decode(four, test=later, generalize=True).get_confusion, "other times"),
        (GroupResult([lights, lights]).get_rdm, "searchlight has no RDM"),
        (lambda: alone.plot_confusion(freq=10), "Leave it out"),
        (lambda: decode(four, patterns=[("a", "z")]), "In patterns, each contrast must be two"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="list of pairs"):
        decode(four, patterns=("a", "b"))


@pytest.mark.parametrize("features", ["mean", "samples"])
def test_the_default_model_favours_no_condition_in_noise(features):
    X, y = np.random.default_rng(0).standard_normal((80, 10, 120)), np.arange(80) % 4
    options = {"info": mne.create_info(10, 1.0, "eeg"), "window": 2, "step": 2, "patterns": False}
    shares = decode(X, y, features=features, **options).get_confusion().mean(axis=(0, 1))
    assert_allclose(shares, 0.25, atol=0.03)
