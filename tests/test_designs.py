"""Metadata columns, other test contrasts, confounds and subjects, against loops written out."""

import mne
import numpy as np
import pandas as pd
import pytest
from helpers import cosine, make_cap, plant, scaled_svc, with_data
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from mne_eap import EAPSlidingEstimator, GroupResult, decode, searchlight
from mne_eap.analyses.decode import plan

EXACT, FOCUS = scaled_svc(tol=1e-8), ["P3", "CP1", "CP5"]


@pytest.fixture
def design():
    """Four conditions in three runs. "b" and "d" share a response, and the hand follows "b"."""
    rng, epochs = np.random.default_rng(0), make_cap(120, 3).pick([*FOCUS, "Cz", "Fz"])
    codes = np.concatenate([rng.permutation(40) % 4 for _ in range(3)])
    epochs.events[:, 2], epochs.event_id = codes + 1, dict(zip("abcd", range(1, 5), strict=True))
    epochs.get_data(copy=False)[codes % 2 == 1, :3, 1] += 2e-6
    hands = np.where((codes == 1) ^ (rng.random(120) < 0.2), "left", "right")
    columns = {"run": np.arange(120) // 40, "hand": hands, "time": rng.random(120)}
    epochs.metadata = pd.DataFrame(columns | {"name": np.array(list("abcd"))[codes]})
    return epochs


def test_columns_are_their_values(design):
    table = design.metadata
    found = decode(design, "hand", groups="run", cv=3)
    assert_array_equal(found.scores, decode(design, table.hand, groups=table.run, cv=3).scores)
    regressor = make_pipeline(StandardScaler(), SVR())
    assert_array_equal(decode(design, "time", estimator=regressor).y, table.time)
    assert_array_equal(decode(design[:60], "hand", test=design[60:]).y, table.hand[60:])
    assert_array_equal(decode([design[:60], design[60:]], "hand").y, table.hand)
    assert EAPSlidingEstimator().fit(design, "hand").classes_.tolist() == ["left", "right"]
    with pytest.raises(ValueError, match=r"y='Hand' is not a column.*'hand'"):
        decode(design, "Hand")


@pytest.mark.parametrize("others", [("d", "c"), ("c", "d"), ("d", "a")], ids=str)
def test_another_contrast_is_tested_on_the_run_that_was_left_out(design, others):
    options = {"contrast": ("b", "a"), "test_contrast": others, "estimator": EXACT}
    result = decode(design, groups="run", cv=LeaveOneGroupOut(), **options)
    X, names, runs = design.get_data()[..., 1], design.metadata.name, design.metadata.run
    for run, (train, test) in enumerate(result.folds):
        assert_array_equal(train, np.flatnonzero(names.isin(["a", "b"]) & (runs != run)))
        assert_array_equal(test, np.flatnonzero(names.isin(others) & (runs == run)))
        values = clone(EXACT).fit(X[train], names.iloc[train] == "b").decision_function(X[test])
        assert result.scores[run, 1] == pytest.approx(
            roc_auc_score(names.iloc[test] == others[0], values)
        )
    assert (result.scores[:, 1].mean() > 0.9) == (others[0] == "d")
    assert "tested on “{}” and “{}”".format(*others) in result.describe_methods()


def test_another_contrast_has_a_valid_test_or_none(design):
    options = {"contrast": ("b", "a"), "n_permutations": 19, "rng": 0, "patterns": False}
    result = decode(design, test_contrast=("d", "c"), **options)
    assert result.p_values.tolist()[1] == 0.05 < min(result.p_values[[0, 2]])
    whole = decode(design, test=design, test_contrast=("d", "c"), **options)
    by_hand = decode(
        design["a", "b"],
        test=design["c", "d"],
        test_y=np.where(design["c", "d"].events[:, 2] == 4, "b", "a"),
        **options,
    )
    assert_array_equal(whole.scores, by_hand.scores)
    with pytest.raises(ValueError, match="in both contrast and test_contrast"):
        decode(design, test_contrast=("d", "a"), **options)
    with pytest.raises(ValueError, match="as many conditions"):
        decode(design, test_contrast=("d", "c"))


def test_confounds_are_fitted_inside_each_fold(design):
    epochs = design["a", "b"]
    options = {"estimator": EXACT, "cv": 3, "confounds": ["hand", "time"]}
    result, matrix = decode(epochs, **options), decode(epochs, generalize=True, **options)
    X, y = epochs.get_data(), epochs.events[:, 2]
    known = np.c_[epochs.metadata.hand == "left", epochs.metadata.time]
    for fold, (train, test) in enumerate(result.folds):
        left = [
            each
            - LinearRegression().fit(known[train], each[train]).predict(known)
            + each[train].mean(0)
            for each in X.transpose(2, 0, 1)
        ]
        model = clone(EXACT).fit(left[1][train], y[train])
        for window in range(3):
            values = rankdata(model.decision_function(left[window][test]))
            for _ in range(3):
                fit = LinearRegression().fit(known[test], values).predict(known[test])
                values = rankdata((values - fit).round(6))
            assert matrix.scores[fold, 1, window] == pytest.approx(roc_auc_score(y[test], values))
    assert_allclose(result.scores, matrix.scores.diagonal(0, 1, 2))
    assert_allclose(decode(epochs, **options | {"confounds": known}).scores, result.scores)
    lights = searchlight(epochs, patches=[range(5)], **options)
    assert_allclose(lights.scores[:, 0], result.scores)
    assert "confounds “hand” and “time”" in result.describe_methods()


@pytest.mark.parametrize("options", [{}, {"pseudo_trials": 2, "whiten": True}], ids=str)
def test_a_permutation_takes_each_trials_confounds_along(design, options):
    epochs = design["a", "b"]
    X, y, known = epochs.get_data(), epochs.events[:, 2], epochs.metadata.time.to_numpy()
    X[:, :2] += 9e-6 * known[:, None, None]
    options = options | {"estimator": EXACT, "cv": 3, "rng": 0, "patterns": False}
    result = decode(X, y, confounds=known, n_permutations=3, **options)
    orders = plan(X, y, confounds=known, n_permutations=3, **options).permutations.orders
    refits = [decode(X[each], y, confounds=known[each], **options) for each in orders]
    assert_allclose(result.null_scores, [each.scores.mean(0).max() for each in refits], atol=1e-9)


@pytest.mark.parametrize("scoring", ["roc_auc", "balanced_accuracy"])
def test_a_confound_alone_leaves_chance_and_an_effect_beside_it_survives(scoring):
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    button, X = y ^ (rng.random(300) < 0.15), rng.standard_normal((300, 6, 30))
    X[:, :3, :10] += 2 * button[:, None, None]
    X[:, :3, 10:20] *= 1 + 3 * button[:, None, None]
    X[:, :3, 20:] += 2 * button[:, None, None]
    X[:, 3:, 20:] += 2 * y[:, None, None]
    plain, clean = (decode(X, y, confounds=each, scoring=scoring) for each in (None, button))
    assert (plain.scores.mean(0).reshape(3, 10).mean(1) > 0.75).all()
    shift, spread, beside = clean.scores.mean(0).reshape(3, 10).mean(1)
    assert (shift, spread) == pytest.approx((0.5, 0.5), abs=0.04)
    assert beside > 0.62
    assert cosine(clean.patterns[:, 20:].mean(1), np.arange(6) > 2) > 0.95


def test_bad_confounds_are_named(design):
    design.metadata.loc[design.metadata.index[7], "time"] = np.nan
    for options, message in [
        ({"confounds": "time"}, "'time' has no value for trial 7"),
        ({"confounds": "name"}, "predict y exactly"),
        ({"confounds": ["hand", "run"], "cv": 20, "y": np.arange(120) % 2}, "more than 6 test"),
        ({"confounds": "foot"}, "not a column"),
        ({"confounds": np.ones(120)}, "same for every trial"),
        ({"confounds": np.arange(7)}, "7 values"),
        ({"confounds": "run", "features": "covariance", "window": 0.03}, "from covariances"),
    ]:
        with pytest.raises(ValueError, match=message):
            decode(design, **options)


def test_the_button_of_the_n400_recording_is_removed(recordings):
    epochs = mne.read_epochs(recordings / "vanvliet_n400-epo.fif").crop(-0.2, 0)
    pressed = epochs.metadata["button"].to_numpy() == 2
    epochs.get_data(copy=False)[pressed, :8] += 2e-5
    assert decode(epochs, patterns=False).scores.mean() > 0.8
    assert decode(epochs, confounds="button").scores.mean() == pytest.approx(0.5, abs=0.03)


def make_subjects(count, **effect):
    subjects = {f"s{seed}": make_cap(40, 3, seed) for seed in range(count)}
    for each in subjects.values():
        truth = plant(each, FOCUS, [1], **effect)
    return subjects, truth


def test_each_subject_is_scaled_apart_and_left_out_whole():
    subjects, truth = make_subjects(4)
    expected = decode(subjects, estimator=EXACT)
    assert [set(test // 40) for _, test in sorted(expected.folds, key=lambda f: f[1][0])] == [
        {k} for k in range(4)
    ]
    assert expected.scores[:, 1].mean() > 0.9
    assert_allclose(expected.get_pattern().get_data(FOCUS)[:, 1], truth.max(), rtol=0.3)
    assert "over 4 subjects" in expected.describe_methods()

    rng = np.random.default_rng(0)
    changed = {
        name: with_data(
            each, rng.uniform(0.2, 5, (32, 1)) * each.get_data() + 1e-4 * rng.random((32, 3))
        )
        for name, each in subjects.items()
    }
    changed["s2"].reorder_channels(changed["s2"].ch_names[::-1])
    before = changed["s1"].get_data()
    assert_allclose(decode(changed, estimator=EXACT).scores, expected.scores, atol=1e-3)
    assert_array_equal(changed["s1"].get_data(), before)
    held_out = decode(
        {k: changed[k] for k in ("s0", "s1", "s3")}, test=changed["s2"], estimator=EXACT
    )
    (fold,) = [k for k, (_, test) in enumerate(expected.folds) if test[0] == 80]
    assert_allclose(held_out.scores[0], expected.scores[fold], atol=1e-3)
    changed["s3"].info["bads"] = ["Fz"]
    assert "Fz" not in decode(changed).info.ch_names


def test_subjects_who_differ_in_their_labels_and_means_do_not_leak():
    rng, subjects, labels = np.random.default_rng(0), {}, []
    for k in range(6):
        labels.append(rng.permutation(60) < (10, 50)[k % 2])
        subjects[k] = rng.standard_normal((60, 5, 20)) + 3 * (k % 2)
    result = decode(subjects, np.concatenate(labels), cv=3, patterns=False)
    assert result.scores.mean() == pytest.approx(0.5, abs=0.03)
    # With one label for each subject, that difference is the effect.
    assert decode(subjects, np.arange(360) // 60 % 2, cv=3, patterns=False).scores.mean() > 0.95


def test_noisier_patients_with_the_same_response_do_not_differ():
    rng = np.random.default_rng(0)
    subjects = {k: 5 + (1 + k % 2) * rng.standard_normal((100, 4, 10)) for k in range(8)}
    result = decode(subjects, np.arange(800) // 100 % 2, cv=4)
    assert result.scores.mean() == pytest.approx(0.5, abs=0.05)
    assert np.abs(result.patterns.mean()) < 0.1


def test_subjects_whose_test_contrasts_are_opposite_make_no_group(design):
    def run(contrast, others):
        return decode(design, contrast=tuple(contrast), test_contrast=tuple(others), patterns=False)

    assert GroupResult([run("ab", "cd"), run("ba", "dc")]).scores[:, 1].min() > 0.9
    with pytest.raises(ValueError, match="test contrast"):
        GroupResult([run("ab", "cd"), run("ab", "dc")])


@pytest.mark.parametrize("lacking", ["a", "c"])
def test_a_subject_with_one_label_in_either_contrast_is_refused(design, lacking):
    subjects = {"s": design[:40], "t": design[40:80], "u": design[80:][f"name != '{lacking}'"]}
    with pytest.raises(ValueError, match="'u' have one label each"):
        decode(subjects, contrast=("b", "a"), test_contrast=("d", "c"))


def test_subjects_that_do_not_go_together_are_refused():
    subjects, _ = make_subjects(2)
    with pytest.raises(ValueError, match=r"'s0' have 3 samples.*'s2' 4 samples"):
        decode(subjects | {"s2": make_cap(40, 4)})
    with pytest.raises(ValueError, match="Leave out groups"):
        decode(subjects, groups=np.arange(80))
    with pytest.raises(ValueError, match="in both epochs and test"):
        decode(subjects, test={"s1": make_cap(40, 3, 9)})
    with pytest.raises(ValueError, match="'t' have one label each"):
        decode(subjects, test={"t": make_cap(40, 3, 9)["a"], "u": make_cap(40, 3, 8)})
