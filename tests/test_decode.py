"""decode(), against MNE, scikit-learn and naive loops."""

import tracemalloc

import joblib
import mne
import numpy as np
import pandas as pd
import pytest
from helpers import LibsvmSVC, assert_same_maps, cosine, make_epochs, patterns, scaled_svc
from mne.decoding import SlidingEstimator, cross_val_multiscore
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer, roc_auc_score
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedGroupKFold,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mne_eap import EAPSlidingEstimator, decode, make_grid_search, simulate_faces

RUNS = np.arange(60) // 10


def exact(**params):
    return scaled_svc(tol=1e-7, **params)


def arrays(epochs):
    return epochs.get_data(), epochs.events[:, 2]


@pytest.fixture
def weak():
    """An effect that leaves the scores well short of 1, where all decoders would agree."""
    X, y = arrays(make_epochs())
    return X + 2 * X.std(axis=0) * np.random.default_rng(1).standard_normal(X.shape), y


@pytest.mark.parametrize(
    "scoring", ["roc_auc", "accuracy", "balanced_accuracy", "f1", make_scorer(f1_score), None]
)
@pytest.mark.parametrize(
    "model",
    [exact(), make_pipeline(StandardScaler(), PCA(4), LibsvmSVC())],
    ids=["engine", "general"],
)
def test_scores_are_mnes(weak, model, scoring):
    expected = cross_val_multiscore(SlidingEstimator(model, scoring), *weak, cv=5)
    assert expected.std() > 0.1
    assert_allclose(decode(*weak, estimator=model, scoring=scoring).scores, expected)


@pytest.mark.parametrize(
    ("cv", "theirs", "groups"),
    [
        (3, StratifiedGroupKFold(3), RUNS),
        (LeaveOneGroupOut(), None, RUNS),
        (GroupKFold(2), None, RUNS),
        (ShuffleSplit(3, test_size=0.3, random_state=0), None, None),
        (RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0), None, None),
        ([(np.arange(40), np.arange(40, 60))], None, None),
    ],
)
def test_any_splitter(weak, cv, theirs, groups):
    slider = SlidingEstimator(exact(), "roc_auc")
    expected = cross_val_multiscore(slider, *weak, groups=groups, cv=theirs or cv)
    assert_allclose(decode(*weak, estimator=exact(), cv=cv, groups=groups).scores, expected)


def test_several_metrics_come_from_one_run(weak):
    result = decode(*weak, scoring={"auc": "roc_auc", "hits": "accuracy"})
    assert list(result.all_scores) == ["auc", "hits"]
    assert_array_equal(result.scores, decode(*weak).scores)
    assert_array_equal(result.all_scores["hits"], decode(*weak, scoring="accuracy").scores)


def test_decision_values_are_held_out(weak):
    X, y = weak
    found = decode(X, y, estimator=exact()).decision_values
    for window in range(7):
        expected = cross_val_predict(exact(), X[..., window], y, method="decision_function")
        assert_allclose(found[:, window], expected, atol=1e-5)


def test_decision_values_average_over_folds_and_are_nan_if_untested(weak):
    X, y = weak
    splits = [(np.arange(30), np.arange(40, 55)), (np.arange(10, 40), np.arange(50, 60))]
    found = decode(X, y, estimator=exact(), cv=splits).decision_values[:, 0]
    a, b = (exact().fit(X[rows, :, 0], y[rows]).decision_function(X[..., 0]) for rows, _ in splits)
    expected = np.r_[np.full(40, np.nan), a[40:50], (a + b)[50:55] / 2, b[55:]]
    assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("names", ["abc", "abcd"])
def test_auc_of_several_classes_is_the_mean_over_pairs(names):
    epochs = make_epochs(80, names)
    result, (X, y) = decode(epochs, estimator=exact(), cv=2), arrays(epochs)
    train, test = result.folds[0]
    model = exact(decision_function_shape="ovo").fit(X[train, :, 3], y[train])
    values, areas = -model.decision_function(X[test, :, 3]), []
    assert_allclose(result.decision_values[test, 3], values, atol=1e-5)
    for pair, (positive, negative) in enumerate(result.pairs):
        rows = np.isin(result.y[test], [positive, negative])
        areas.append(roc_auc_score(result.y[test][rows] == positive, values[rows, pair]))
    assert result.scores[0, 3] == pytest.approx(np.mean(areas))
    wave = epochs["a"].average().data - epochs["c"].average().data
    assert cosine(result.get_pattern(("a", "c")).data[:4], wave[:4]) > 0.9


def test_the_pattern_and_its_spread_are_those_of_the_training_sets(epochs):
    result, (X, y) = decode(epochs), arrays(epochs)
    expected = np.array([patterns(X[train], y[train]) for train, _ in result.folds])
    assert_allclose(result.fold_patterns, expected)
    assert_allclose(result.get_pattern().data, expected.mean(axis=0))
    assert_allclose(result.get_pattern_std().data, expected.std(axis=0, ddof=1))
    assert result.get_pattern().comment == "b - a"
    assert_allclose(result.get_pattern().times, epochs.times, atol=1e-9)


def test_patterns_without_a_sign_do_not_cancel_over_folds():
    epochs, truth = simulate_faces(300, erp=0, tmin=0.38, tmax=0.42, sfreq=50.0, rng=3)
    result = decode(epochs, picks="eeg", cv=ShuffleSplit(10, train_size=0.5, random_state=0))
    sizes = np.linalg.norm(result.fold_patterns, axis=1).mean(axis=0)
    assert not result.diagnostics["signed"].any()
    assert (np.linalg.norm(result.patterns, axis=0) > 0.97 * sizes).all()
    assert abs(cosine(result.patterns, truth.spread.get_data("eeg"))) > 0.97


def test_the_contrast_sets_the_sign(epochs):
    forward, backward = (decode(epochs, contrast=each) for each in (("a", "b"), ("b", "a")))
    assert_array_equal(forward.scores, backward.scores)
    assert_array_equal(forward.patterns, -backward.patterns)
    assert_array_equal(forward.get_pattern(("b", "a")).data, backward.patterns)
    assert forward.get_pattern().comment == "a - b"
    wave = epochs["a"].average().data - epochs["b"].average().data
    assert cosine(forward.patterns[:4], wave[:4]) > 0.9
    assert forward.decision_values[forward.y == "a"].mean() > 0.3


def test_a_contrast_selects_as_epochs_do():
    epochs = make_epochs(100, ["aud/l", "aud/r", "vis/l", "vis/r", "rest"])
    epochs.metadata = pd.DataFrame({"code": epochs.events[:, 2]})
    kept = epochs[epochs.events[:, 2] < 5]
    expected = decode(kept, kept.events[:, 2] <= 2)
    for contrast in [("aud", "vis"), (["aud/l", "aud/r"], "vis"), ("code < 3", "code in (3, 4)")]:
        result = decode(epochs, contrast=contrast)
        assert_allclose(result.scores, expected.scores)
        assert_same_maps(result.patterns, expected.patterns)
        assert_array_equal(result.get_pattern(contrast).data, result.patterns)
        assert_array_equal(result.trials, kept.selection)


@pytest.mark.parametrize("scoring", ["f1", "average_precision"])
def test_the_positive_class_is_the_first_of_the_contrast(weak, scoring):
    X, y = weak
    for contrast, positive in [(("a", "b"), "a"), (("b", "a"), "b"), (None, "b")]:
        names = np.array([" ", "a", "b"])[y]
        found = decode(X, names, contrast=contrast, scoring=scoring, estimator=exact())
        expected = cross_val_multiscore(SlidingEstimator(exact(), scoring), X, names == positive)
        assert_allclose(found.scores, expected)


def test_intervals_are_found_in_a_test_set_of_another_length(epochs):
    train, options = epochs[:40], {"intervals": [(0.01, 0.02)]}
    found = decode(train, test=epochs[40:].crop(0.0, 0.03), **options)
    assert_array_equal(
        found.decision_values, decode(train, test=epochs[40:], **options).decision_values
    )


def test_repeats_shuffle_anew_and_follow_the_seed(weak):
    result = decode(*weak, cv=3, n_repeats=2, rng=0)
    tests = [test for _, test in result.folds]
    for repeat in (tests[:3], tests[3:]):
        assert_array_equal(np.sort(np.concatenate(repeat)), np.arange(60))
    assert len(set(map(tuple, tests))) == 6
    assert_array_equal(decode(*weak, cv=3, n_repeats=2, rng=0).scores, result.scores)
    for train, test in decode(*weak, cv=3, n_repeats=2, groups=RUNS, rng=0).folds:
        assert not set(RUNS[train]) & set(RUNS[test])


def test_training_on_one_set_and_testing_on_another(epochs):
    train, test = epochs[:40], epochs[40:].reorder_channels(epochs.ch_names[::-1])
    result, fitted = decode(train, test=test), EAPSlidingEstimator(scoring="roc_auc").fit(train)
    assert_array_equal(result.scores, [fitted.score(test)])
    assert_allclose(result.decision_values, fitted.decision_function(test))
    assert_allclose(result.patterns, fitted.patterns_)
    with pytest.raises(ValueError, match="10 of the 30 test trials are also training trials"):
        decode(train, test=epochs[30:])
    with pytest.raises(ValueError, match="two folds or more"):
        result.get_pattern_std()


def test_labels_sorted_by_class_are_stratified(epochs):
    result = decode(epochs[np.argsort(epochs.events[:, 2])])
    assert all(np.mean(result.y[test] == "a") == 0.5 for _, test in result.folds)


def test_bad_and_stim_channels_never_lift_the_score():
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    X = rng.standard_normal((80, 4, 30))
    X[:, 2:] += 9 * y[:, None, None]
    info = mne.create_info(4, 100.0, ["eeg", "eeg", "eeg", "stim"])
    info["bads"] = ["2"]
    result = decode(X, y, info=info)
    assert result.get_pattern().ch_names == ["0", "1"]
    assert abs(result.scores.mean() - 0.5) < 0.05


def test_any_classifier_decodes_and_says_why_it_has_no_pattern(weak):
    model = make_pipeline(StandardScaler(), GaussianNB())
    result = decode(*weak, estimator=model)
    assert_allclose(result.scores, cross_val_multiscore(SlidingEstimator(model, "roc_auc"), *weak))
    with pytest.raises(ValueError, match="GaussianNB"):
        result.get_pattern()


@pytest.mark.parametrize("n_jobs", [2, 16, -1])
def test_n_jobs_changes_nothing(epochs, n_jobs):
    options = {"pseudo_trials": 2, "whiten": True, "generalize": True, "rng": 0}
    one, many = (
        decode(epochs, estimator=make_grid_search(7, cv=2), n_jobs=count, **options)
        for count in (1, n_jobs)
    )
    for name in ("scores", "fold_patterns", "decision_values"):
        assert_array_equal(getattr(many, name), getattr(one, name))


@pytest.mark.slow
def test_processes_agree_with_threads(epochs):
    options = {"window": 0.03, "generalize": True, "pseudo_trials": 2, "whiten": True, "rng": 0}
    with joblib.parallel_config(backend="loky"):
        found = decode(epochs, n_jobs=2, **options)
    expected = decode(epochs, **options)
    assert_allclose(found.scores, expected.scores)
    assert_same_maps(found.patterns, expected.patterns)


@pytest.mark.slow
def test_working_memory_does_not_follow_the_number_of_windows():
    X, y = np.random.default_rng(0).standard_normal((300, 30, 900)), np.arange(300) % 2
    decode(X[..., :2].copy(), y)
    working = []
    for data in (X[..., :90].copy(), X):
        tracemalloc.start()
        result = decode(data, y)
        kept, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert kept < 2 * (result.decision_values.nbytes + result.fold_patterns.nbytes) + 2e5
        working.append(peak - kept)
    assert working[1] < 1.2 * working[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 31}, "31 trials of each class.*'a': 30"),
        ({"cv": LeaveOneOut()}, "roc_auc needs test trials of each"),
        ({"cv": LeaveOneOut(), "scoring": "balanced_accuracy"}, "needs test trials of each"),
        ({"cv": [(np.arange(40), np.arange(30, 60))]}, "10 of its own training trials"),
        ({"cv": iter([])}, "no folds"),
        ({"cv": KFold(4), "groups": RUNS}, "one group in both the training"),
        ({"cv": 7, "groups": RUNS}, "at least 7 groups"),
        ({"cv": KFold(3), "n_repeats": 2}, "very same folds"),
        ({"cv": 6, "groups": RUNS, "n_repeats": 2}, "very same folds"),
        (
            {"cv": KFold(4), "groups": RUNS, "estimator": make_grid_search(7, cv=GroupKFold(2))},
            "one group in both the training",
        ),
        ({"groups": RUNS[1:]}, "59 values"),
        ({"contrast": ("a", "z")}, "No trial matches the condition 'z'"),
        ({"contrast": ("a", ["a", "b"])}, "30 trials in common"),
        ({"contrast": "a"}, "two conditions or more"),
        ({"y": np.zeros(60)}, "one class"),
        ({"y": np.linspace(0, 1, 60)}, "continuous"),
        ({"scoring": "auc"}, "not a valid scoring"),
        ({"n_repeats": 0}, "whole number"),
        ({"pseudo_trials": 7}, "needs 7 trials of each class"),
        ({"test_y": RUNS}, "without test"),
        ({"window": 50}, "in seconds"),
    ],
)
def test_bad_requests_name_their_cause(epochs, options, message):
    with pytest.raises(ValueError, match=message):
        decode(epochs, **options)


def test_a_pool_of_numbers_can_be_named_again():
    X, y = arrays(make_epochs(names="abc"))
    result = decode(X, y, contrast=(1, [2, 3]), info=make_epochs().info)
    assert_array_equal(result.get_pattern((1, [2, 3])).data, result.patterns)
    assert_array_equal(result.get_pattern(([2, 3], 1)).data, -result.patterns)


@pytest.mark.parametrize(
    ("n_times", "options", "message"),
    [
        (2, {"n_permutations": 10**12}, "n_permutations=1000000000000 needs about"),
        (2, {"n_repeats": 10**12}, "n_repeats=1000000000000"),
        (200_000, {"generalize": True}, "generalize=True, over 200000 x 200000 windows"),
    ],
)
def test_what_cannot_fit_in_memory_is_refused_with_its_size(n_times, options, message):
    X = np.random.default_rng(0).standard_normal((10, 1, n_times))
    with pytest.raises(ValueError, match=rf"{message}.* [\d,]+ GiB"):
        decode(X, np.arange(10) % 2, **options)


def test_mnes_linear_model_needs_no_model_of_its_own(epochs):
    bare, named = (
        decode(epochs, estimator=make_pipeline(StandardScaler(), mne.decoding.LinearModel(each)))
        for each in (None, LogisticRegression())
    )
    assert_allclose(bare.scores, named.scores, atol=0.03)
