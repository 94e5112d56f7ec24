"""Permutation tests, against a loop over the analysis itself and against MNE."""

from itertools import combinations

import numpy as np
import pytest
from helpers import make_cap, make_epochs, plant, scaled_svc
from hypothesis import given
from hypothesis import strategies as st
from mne.decoding import SlidingEstimator, cross_val_multiscore
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR, NuSVC

from mne_eap import EAPSlidingEstimator, decode, searchlight
from mne_eap.analyses.decode import plan
from mne_eap.analyses.permutations import draw_permutations
from mne_eap.core.statistics import corrected_p_values

EXACT = scaled_svc(tol=1e-7)
EXACT_NU = make_pipeline(StandardScaler(), NuSVC(nu=0.3, tol=1e-7))
RUNS = np.arange(60) // 20
BOOTSTRAP = [(np.r_[0:40, 0:20], np.arange(40, 60))]


def arrays(names="ab"):
    epochs = make_epochs(names=names)
    return epochs.get_data()[..., :3], epochs.events[:, 2]


def orders_of(X, y, **options):
    return plan(X, y, **options).permutations.orders


@pytest.mark.parametrize("names", ["ab", "abc"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scoring": "f1_macro"},
        {"scoring": "accuracy", "groups": RUNS},
        {"generalize": True},
        {"n_repeats": 6},
        {"cv": ShuffleSplit(2, test_size=0.5, random_state=0), "estimator": EXACT_NU},
        {"cv": BOOTSTRAP},
        {"whiten": True},
        {"pseudo_trials": 2, "generalize": True},
        {"estimator": GridSearchCV(EXACT, {"svc__gamma": [0.01, 1]}, cv=2)},
        {"estimator": make_pipeline(StandardScaler(), SVR(tol=1e-7)), "scoring": "r2"},
    ],
    ids=lambda options: "-".join(options),
)
def test_the_null_is_the_whole_analysis_on_shuffled_trials(options, names):
    X, y = arrays(names)
    options = {"estimator": EXACT, "cv": 3, "rng": 0} | options
    result = decode(X, y, n_permutations=4, **options)
    orders = orders_of(X, y, n_permutations=4, **options)
    expected = [decode(X[order], y, **options).scores.mean(axis=0).max() for order in orders]
    assert_allclose(result.null_scores, expected, atol=1e-5)
    assert_array_equal(result.scores, decode(X, y, **options).scores)


@pytest.mark.parametrize(
    ("counts", "folds"),
    [
        ((60, 60), {"n_repeats": 3}),
        ((35, 90), {"n_repeats": 3}),
        ((50, 45, 55), {"n_repeats": 3}),
        ((70, 70), {"cv": ShuffleSplit(7, test_size=0.5, random_state=0)}),
    ],
    ids=["equal", "unequal", "three", "not stratified"],
)
def test_repeated_folds_stay_in_place_and_keep_their_counts(counts, folds):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(range(len(counts)), counts))
    X = rng.standard_normal((len(y), 4, 2)) + y[:, None, None]
    options = {"estimator": EXACT, "n_permutations": 30, "rng": 0} | folds
    result, drawn = decode(X, y, **options), plan(X, y, **options).permutations
    labellings = y[np.argsort(drawn.orders)]
    assert drawn.fixed_folds
    for labels, null in zip(labellings[:3], result.null_scores, strict=False):
        for _, test in result.folds:
            assert_array_equal(np.bincount(labels[test]), np.bincount(y[test]))
        scores = decode(X, labels, estimator=EXACT, cv=result.folds).scores
        assert null == pytest.approx(scores.mean(axis=0).max(), abs=1e-5)
    # They hold no more of the true labels than free permutations would.
    assert np.mean(labellings == y) == pytest.approx(np.mean(y[:, None] == y), abs=0.04)


@pytest.mark.parametrize("names", ["ab", "abc"])
@pytest.mark.parametrize("options", [{}, {"whiten": True}, {"generalize": True}], ids=str)
def test_the_default_model_shares_its_gram_matrices_and_still_equals_a_refit(options, names):
    X, y = arrays(names)
    options = {"cv": 3, "rng": 0, "patterns": False, "scoring": "roc_auc"} | options
    drawn = plan(X, y, n_permutations=12, **options).permutations
    result = decode(X, y, n_permutations=12, **options)
    assert drawn.fixed_folds
    refits = [
        decode(X, each, **options | {"cv": result.folds}) for each in y[drawn.orders.argsort()]
    ]
    assert 0 < np.mean([each.best_params["whiten"] for each in refits]) < 1
    assert_allclose(result.null_scores, [each.scores.mean(0).max() for each in refits], atol=4e-3)


@pytest.mark.slow
def test_permutations_in_fixed_folds_have_their_error_rate():
    rng, y, p_values = np.random.default_rng(0), np.arange(90) % 3 == 0, []
    options = {"n_repeats": 3, "n_permutations": 19, "scoring": "accuracy", "patterns": False}
    assert plan(rng.standard_normal((90, 5, 1)), y, rng=0, **options).permutations.fixed_folds
    for seed in range(150):
        p_values += [*decode(rng.standard_normal((90, 5, 1)), y, rng=seed, **options).p_values]
    assert 0.12 < np.mean(np.array(p_values) <= 0.25) < 0.35


def test_p_values_are_those_of_a_loop_over_mne():
    X, y = arrays()
    X = X + 2.5 * X.std(axis=0) * np.random.default_rng(0).standard_normal(X.shape)
    result = decode(X, y, estimator=EXACT, n_permutations=15, rng=0)
    orders = [np.arange(60), *orders_of(X, y, n_permutations=15, rng=0)]
    slider = SlidingEstimator(EXACT, "roc_auc")
    means = np.array([cross_val_multiscore(slider, X[each], y).mean(axis=0) for each in orders])
    expected = np.mean(means.max(axis=1)[:, None] >= means[0] - 1e-12, axis=0)
    assert len(set(expected)) > 1
    assert_allclose(result.p_values, expected)


@pytest.mark.parametrize("names", ["ab", "abc"])
@pytest.mark.parametrize("copies", [0, 30], ids=["shared", "refitted"])
def test_the_patterns_p_values_are_those_of_a_loop(names, copies):
    X, y = arrays(names)
    rows = np.r_[0:60, np.flatnonzero(y == 1)[:copies]]
    X, y, options = X[rows], y[rows], {"estimator": EXACT, "n_permutations": 19, "rng": 0}
    analysis = plan(X, y, **options)
    drawn = draw_permutations(y, True, analysis.dependence, [], 19, analysis.random)
    orders = [np.arange(len(y)), *drawn.orders]
    fits = [EAPSlidingEstimator(EXACT).fit(X[each] / X[each].std(axis=0), y) for each in orders]
    counts = combinations(np.unique(y, return_counts=True)[1], 2)
    errors = np.array([np.sqrt(1 / first + 1 / second) for first, second in counts])
    shifts = np.abs([each._explained.shifts for each in fits]) / errors[:, None]
    spreads = [each.diagnostics_["spread_z"].max() for each in fits]
    maxima = np.maximum(shifts.max(axis=(1, 2, 3)), spreads)
    expected = np.mean(maxima >= shifts[0].T[..., None], axis=-1).squeeze()
    assert len(np.unique(expected)) > 3
    result = decode(X, y, **options)
    assert (result.pattern_kinds == "shift").all()
    assert_allclose(result.pattern_p_values, expected)


def test_a_searchlight_is_corrected_over_patches():
    (X, y), options = arrays(), {"patches": [[0, 1], [2], [4, 5, 6]], "estimator": EXACT}
    lights = searchlight(X, y, n_permutations=4, rng=0, **options)
    orders = orders_of(X, y, n_permutations=4, rng=0)
    expected = [searchlight(X[each], y, **options).scores.mean(axis=0).max() for each in orders]
    assert_allclose(lights.null_scores, expected)
    assert lights.p_values.shape == (3, 3)


@pytest.mark.parametrize(
    "options",
    [{}, {"generalize": True}, {"pseudo_trials": 2}, {"scoring": "f1"}],
    ids=lambda options: "-".join(options),
)
def test_with_a_test_set_its_labels_are_shuffled_for_the_scores(options):
    X, y = arrays()
    options = options | {"test_y": y[36:], "estimator": EXACT, "rng": 0}
    tested = options | {"test": X[36:], "test_groups": RUNS[36:], "n_permutations": 4}
    result = decode(X[:36], y[:36], **tested)
    orders = plan(X[:36], y[:36], **tested).permutations.orders
    expected = [
        decode(X[:36], y[:36], test=X[36:][each], **options).scores.max() for each in orders
    ]
    assert_allclose(result.null_scores, expected)
    assert (RUNS[36:][orders] == RUNS[36:]).all()
    assert result.pattern_p_values.min() == 0.2


@pytest.mark.slow
def test_an_effect_in_the_training_set_alone_is_no_transfer():
    rng, y, found = np.random.default_rng(0), np.arange(100) % 5 == 0, []
    for seed in range(40):
        X, noise = rng.standard_normal((2, 100, 20, 3))
        X[y, :5] += 1
        options = {"scoring": "balanced_accuracy", "n_permutations": 39, "rng": seed}
        found.append(decode(X, y, test=noise, test_y=np.arange(100) < 50, **options).p_values.min())
    assert np.sum(np.array(found) <= 0.05) <= 5


def test_a_sorted_target_is_shuffled_over_the_folds():
    X, y = arrays()[0], np.linspace(0, 3, 60)
    options = {"estimator": make_pipeline(StandardScaler(), SVR()), "scoring": "r2"}
    with pytest.warns(UserWarning, match="roughly sorted by y"):
        orders = orders_of(X, y, n_permutations=50, rng=0, **options)
    assert abs(np.corrcoef(y, y[orders])[0, 1:].mean()) < 0.1


@given(st.integers(0, 1000), st.integers(1, 3))
def test_orders_are_permutations_within_groups(seed, n_repeats):
    X, y = arrays()
    groups = np.random.default_rng(seed).permutation(RUNS)
    orders = orders_of(X, y, groups=groups, cv=2, n_repeats=n_repeats, n_permutations=9, rng=seed)
    assert (np.sort(orders) == np.arange(60)).all()
    assert (groups[orders] == groups).all()
    assert 0.35 < np.mean(y[orders] != y) < 0.6


def test_a_difference_between_runs_is_no_effect_within_them():
    rng, runs = np.random.default_rng(0), np.arange(240) // 40
    y = rng.random(240) < np.where(runs % 2, 0.85, 0.15)
    X = rng.standard_normal((240, 5, 1)) + 3 * (runs % 2)[:, None, None]
    options = {"scoring": "accuracy", "n_permutations": 99, "rng": 0}
    shuffled = rng.permutation(240)  # which hides the runs
    assert decode(X[shuffled], y[shuffled], **options).p_values == 0.01
    assert decode(X, y, groups=runs, **options).p_values > 0.05


@pytest.mark.parametrize("spread", [False, True])
def test_an_effect_is_marked_and_a_distractor_is_not(spread):
    epochs = make_cap(300)
    truth = plant(epochs, ["P3", "Pz", "CP1"], [2, 3], 3e-6 if spread else 1.5e-6, spread)
    distractor = np.isin(epochs.ch_names, ["Pz", "CP1", "CP2", "P4", "CP6"])[:, None]
    noise = np.random.default_rng(1).standard_normal((300, 1, 6))
    epochs.get_data(copy=False)[:] += 1e-6 * distractor * noise
    result = decode(epochs, n_permutations=99, rng=0)
    assert_array_equal(result.p_values <= 0.05, truth.any(axis=0))
    assert_array_equal(result.get_mask(), truth > 0)
    figure = result.get_pattern().plot_topomap([0.02], mask=result.get_mask(), show=False)
    assert 3 in [len(line.get_xdata()) for line in figure.axes[0].lines]


@pytest.mark.slow
def test_false_alarms_are_as_rare_as_promised():
    rng, y, found = np.random.default_rng(0), np.arange(36) % 3 == 0, []
    for seed in range(150):
        X = rng.standard_normal((4, 4)) @ rng.standard_normal((36, 4, 3))
        result = decode(X, y, cv=3, n_permutations=19, rng=seed)
        found.append([result.p_values.min(), result._part_p_values.min()])
    # The smallest corrected p-value is uniform; 0.08 is over three standard errors.
    assert_allclose(np.mean(found, axis=0), 0.525, atol=0.08)


def test_ties_and_missing_scores_are_never_significant():
    observed, maxima = np.array([0.1 + 0.2, 0.4, np.nan]), np.full(19, 0.3)
    assert_array_equal(corrected_p_values(observed, maxima), [1, 0.05, np.nan])
    flat = decode(np.zeros((20, 2, 2)), np.arange(20) % 2, n_permutations=19)
    assert (flat.p_values == 1).all()
    assert not flat.get_mask().any()


def test_a_mask_follows_the_contrast_and_the_interval():
    epochs = make_epochs(names="abc")
    result = decode(epochs, intervals=[(0, 0), (0.01, 0.01)], n_permutations=19, rng=0)
    assert_array_equal(result.get_mask(("a", "c"), 1), result.pattern_p_values[:, 1, 1:] <= 0.05)
    with pytest.raises(ValueError, match="19 permutations no p-value can reach"):
        result.get_mask(("a", "c"), 1, alpha=0.01)
    with pytest.raises(ValueError, match="between 0 and 1"):
        result.get_mask(("a", "c"), 1, alpha=5)


def test_what_cannot_be_tested_says_why(epochs):
    plain = decode(epochs)
    assert plain.p_values is None
    with pytest.raises(ValueError, match="Pass n_permutations"):
        plain.get_mask()
    model = make_pipeline(StandardScaler(), GaussianNB())
    result = decode(epochs, estimator=model, intervals=[(0, 0)], n_permutations=3)
    assert result.p_values == 0.25
    with pytest.raises(ValueError, match="GaussianNB"):
        result.get_mask()
