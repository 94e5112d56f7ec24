"""Copies, overlapping epochs and blocks: noise must not decode, and ordinary input must."""

import mne
import numpy as np
import pytest
from helpers import make_cap
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from mne_eap import GroupResult, decode, searchlight
from mne_eap.analyses.decode import plan
from mne_eap.analyses.permutations import draw_permutations

INFO = mne.create_info(6, 100.0, "eeg")
TWO_BLOCKS, TEN_BLOCKS = np.arange(120) // 60, np.arange(120) // 12 % 2
TEST = {"n_permutations": 19, "rng": 0}


def noise(n_trials, seed=0):
    return np.random.default_rng(seed).standard_normal((n_trials, 6, 3))


def drifting(seed=0):
    return noise(120, seed) + 0.2 * noise(120, seed + 1000)[..., :1].cumsum(axis=0)


def cut(y, step=5, seed=0, **options):
    """Return epochs of 20 samples of slow noise, one every ``step`` samples."""
    white = np.random.default_rng(seed).standard_normal((6, step * len(y) + 20))
    raw = mne.io.RawArray(1e-6 * lfilter([1], [1, -0.95], white), INFO)
    events = np.c_[step * np.arange(len(y)), 0 * y, y + 1]
    return mne.Epochs(raw, events, None, 0, 0.19, **{"baseline": None} | options, preload=True)


def assert_apart(result, units):
    for train, test in result.folds:
        assert not set(units[train]) & set(units[test])


def assert_ordinary(result):
    assert not result.settings["dependence"]
    expected = StratifiedKFold().split(result.y, result.y)
    for (_, test), (_, theirs) in zip(result.folds, expected, strict=True):
        assert_array_equal(test, theirs)


@pytest.mark.parametrize("cv", [5, StratifiedKFold(4, shuffle=True, random_state=0)])
@pytest.mark.parametrize("oversampled", [False, True])
def test_copies_stay_on_one_side_of_each_fold(cv, oversampled):
    y = np.arange(60) % 3 == 0
    rows = np.r_[0:60, np.flatnonzero(y | (not oversampled))]
    X = np.random.default_rng(0).standard_normal((60, 6, 30))
    result = decode(X[rows], y[rows], cv=cv)
    assert_apart(result, rows)
    assert result.scores.mean() == pytest.approx(0.5, abs=0.05)
    assert "60 sets" in result.describe_methods()
    assert_apart(searchlight(X[rows, :, :1], y[rows], patches=[[0, 1]], cv=cv), rows)


def test_copies_are_found_across_groups_and_under_another_baseline():
    X, y = np.random.default_rng(0).standard_normal((60, 6, 12)), np.arange(60) % 2
    rows, runs = np.r_[0:60, 0], np.arange(61) // 11
    X = X[rows]
    X[-1] -= X[-1].mean(axis=-1, keepdims=True)
    result = decode(X, y[rows], groups=runs, cv=LeaveOneGroupOut())
    assert len(result.folds) == 5
    assert_apart(result, rows)
    assert_apart(result, runs)


def test_coarse_values_that_recur_are_no_copies():
    X = np.random.default_rng(0).integers(0, 2, (60, 2, 1))
    assert_ordinary(decode(X, np.arange(60) % 2))
    assert_ordinary(decode(np.random.default_rng(0).poisson(1, (120, 1, 40)), np.arange(120) % 2))


@pytest.mark.parametrize("options", [{}, {"baseline": (0, 0.05)}, {"detrend": 1}, {"picks": [2]}])
@pytest.mark.parametrize("form", ["epochs", "file", "shuffled array"])
def test_overlapping_epochs_in_blocks_never_meet_across_a_fold(options, form, tmp_path):
    epochs, order = cut(TEN_BLOCKS, **options), np.arange(120)
    if form == "file":
        epochs.save(tmp_path / "x-epo.fif")
        epochs = mne.read_epochs(tmp_path / "x-epo.fif")
    if form == "shuffled array":
        order = np.random.default_rng(0).permutation(120)
        epochs = epochs.get_data()[order]
    result = decode(epochs, TEN_BLOCKS[order], n_repeats=2, rng=0)
    assert_apart(result, order // 12)
    assert result.settings["n_units"] == 10
    assert result.settings["n_left_out"] == 120 - len(result.trials) > 0
    for train, test in result.folds:  # at most half of an epoch's samples go unnoticed
        assert np.abs(order[train, None] - order[test]).min() > 2
    assert result.scores.mean() < 0.6


@pytest.mark.parametrize("analyse", [decode, lambda *data: searchlight(*data, patches=[[0, 1]])])
def test_two_blocks_are_refused_if_the_data_or_the_events_show_them(analyse):
    with pytest.raises(ValueError, match=r"signal drifts.*No valid test.*groups=np.arange"):
        analyse(drifting(), TWO_BLOCKS)
    with pytest.raises(ValueError, match="signal drifts"):
        analyse(noise(120) + np.linspace(0, 2, 120)[:, None, None], TWO_BLOCKS)
    with pytest.raises(ValueError, match="recorded in blocks"):
        analyse(cut(TWO_BLOCKS, step=300))
    jittered = np.random.default_rng(0).integers(100, 130, 120).cumsum()
    events = np.c_[jittered, 0 * jittered, TWO_BLOCKS]
    with pytest.raises(ValueError, match="recorded in blocks"):
        analyse(mne.EpochsArray(noise(120), INFO, events))


@pytest.mark.parametrize("as_array", [False, True])
def test_decimation_and_rejection_do_not_break_a_block_apart(as_array):
    def run(epochs):
        return decode(epochs.get_data(), epochs.events[:, 2]) if as_array else decode(epochs)

    with mne.use_log_level("error"):  # of aliasing
        result = run(cut(TEN_BLOCKS, step=1, decim=2)[np.arange(120)])
    assert_apart(result, np.arange(120) // 12)
    with pytest.raises(ValueError, match="No valid test"):
        run(cut(TWO_BLOCKS, step=10).drop(np.r_[10:60:10, 70:120:10]))


def test_a_list_of_epochs_keeps_its_onsets():
    blocked, mixed = cut(TWO_BLOCKS, 300), cut(np.arange(120) % 2, 300)
    with pytest.raises(ValueError, match="recorded in blocks"):
        decode([blocked["1"], blocked["2"]])
    assert_ordinary(decode([mixed["1"], mixed["2"]]))


def test_kinds_of_event_that_were_sorted_apart_can_be_pooled():
    kinds = np.arange(120) // 30
    events = np.c_[np.arange(120), 0 * kinds, kinds]
    names = {"a/x": 0, "a/y": 1, "b/x": 2, "b/y": 3}
    epochs = mne.EpochsArray(noise(120) + noise(4, 1)[kinds], INFO, events, event_id=names)
    assert_ordinary(decode(epochs, contrast=("a", "b")))


def test_the_same_trials_under_both_labels_are_at_chance():
    result = decode(np.tile(noise(60), (2, 1, 1)), TWO_BLOCKS)
    assert_allclose(result.decision_values, 0, atol=1e-9)  # so only rounding ranks them
    assert result.scores.mean() == pytest.approx(0.5, abs=0.02)


def test_the_advice_of_a_refusal_works():
    assert_ordinary(decode(drifting(), TWO_BLOCKS, groups=np.arange(120)))
    epochs = cut(np.arange(120) // 20 % 2, step=30)
    with pytest.raises(ValueError, match="Pass cv=3"):
        decode(epochs)
    assert_apart(decode(epochs, cv=3), np.arange(120) // 20)


def test_sorted_trials_and_overlap_with_random_labels_are_ordinary():
    for seed in range(10):
        y = np.random.default_rng(seed).permutation(TWO_BLOCKS)
        order, apart = np.argsort(y, kind="stable"), cut(y, 30, seed)
        assert_ordinary(result := decode(drifting(seed)[order], y[order]))
        assert "assumed to have been recorded in random order" in result.describe_methods()
        assert (
            "In 2 subjects, the trials were stored sorted"
            in GroupResult([result] * 2).describe_methods()
        )
        for epochs in (
            cut(y, 5, seed),
            apart[order],
            mne.concatenate_epochs([apart["1"], apart["2"]]),
        ):
            assert_ordinary(decode(epochs, window=0.1, step=0.1))


@pytest.mark.parametrize(
    "name", ["vanvliet_n400", "muse_n170", "motor/sub-04", "mne_sample_audvis"]
)
def test_real_trials_that_were_sorted_are_ordinary(recordings, name):
    epochs = mne.read_epochs(recordings / f"{name}-epo.fif")
    with mne.use_log_level("error"):
        pooled = mne.concatenate_epochs([epochs[each] for each in epochs.event_id])
    assert_ordinary(decode(pooled, step=0.1))
    assert_ordinary(decode(pooled.get_data()[..., ::10], pooled.events[:, 2]))


@pytest.mark.parametrize("name", ["vanvliet_n400", "muse_n170"])
def test_the_halves_of_a_real_recording_are_no_conditions(recordings, name):
    epochs = mne.read_epochs(recordings / f"{name}-epo.fif")
    with pytest.raises(ValueError, match="blocks"):
        decode(epochs, np.arange(len(epochs)) < len(epochs) / 2)


@given(st.integers(0, 1000), st.booleans())
def test_groups_of_one_label_are_permuted_whole(seed, equal):
    sizes = np.full(12, 4) if equal else np.random.default_rng(seed).integers(3, 6, 12)
    blocks = np.random.default_rng(seed).permutation(np.repeat(np.arange(12), sizes))
    analysis = plan(noise(len(blocks)), blocks % 2, groups=blocks, cv=2, n_permutations=9, rng=seed)
    y, rng = analysis.training.y, np.random.default_rng(seed)
    of_patterns = draw_permutations(y, True, analysis.dependence, [], 9, rng)
    for order in [*analysis.permutations.orders, *of_patterns.orders]:
        exchanges = set(zip(blocks, blocks[order], strict=True))
        assert len(exchanges) == len(set(blocks[order])) == 12
        assert not equal or sorted(order) == list(range(48))


@pytest.mark.parametrize("n_trials", [200, 190])
def test_the_null_of_whole_groups_is_the_analysis_on_exchanged_groups(n_trials):
    blocks = np.arange(n_trials) * 20 // n_trials
    X, y = noise(n_trials) + noise(20, 1)[blocks], blocks % 2
    X[:, 0] += 6 * y[:, None]
    result = decode(X, y, groups=blocks, **TEST)
    assert (result.p_values == 0.05).all()
    assert_array_equal(result.get_mask().all(axis=1), np.arange(6) == 0)
    assert "20 whole sets" in result.describe_methods()
    orders = plan(X, y, groups=blocks, **TEST).permutations.orders[:3]
    expected = [decode(X[each], y, cv=result.folds).scores.mean(axis=0).max() for each in orders]
    assert_allclose(result.null_scores[:3], expected, atol=2e-3)


def make_null(design, seed):
    rng = np.random.default_rng(seed)
    if design == "oversampled":
        rows = np.r_[0:60, rng.integers(15, size=30)]
        return noise(60, seed)[rows], rows < 15, {"scoring": "accuracy"}
    if design == "overlap":
        return cut(TEN_BLOCKS, seed=seed), None, {"window": 0.1, "step": 0.1}
    if design == "drift":
        return drifting(seed), TEN_BLOCKS, {}
    if design == "blocks in runs":
        return (
            drifting(seed) + noise(10, seed)[np.arange(120) // 12],
            TEN_BLOCKS,
            {"groups": np.arange(120) // 24},
        )
    if design == "long and short groups":
        blocks = np.repeat(np.arange(20), [9, 3] * 10)
        X = noise(120, seed) + noise(20, seed + 1)[blocks]
        return X, blocks % 2, {"groups": blocks, "scoring": "accuracy"}
    slow = lfilter([0.6], [1, -0.8], rng.standard_normal(120))
    return (
        drifting(seed),
        slow,
        {"estimator": make_pipeline(StandardScaler(), SVR()), "n_repeats": 2},
    )


@pytest.mark.filterwarnings("ignore:The trials are roughly sorted")
@pytest.mark.parametrize(
    "design",
    ["oversampled", "overlap", "drift", "blocks in runs", "long and short groups", "slow target"],
)
@pytest.mark.slow
def test_dependent_noise_raises_few_false_alarms(design):
    alarms = np.zeros(2)
    for seed in range(20):
        X, y, options = make_null(design, seed)
        result = decode(X, y, n_permutations=19, rng=seed, **options)
        alarms += [result.p_values.min() <= 0.05, result.pattern_p_values.min() <= 0.05]
    assert alarms.max() <= 4  # one is expected, and five have a chance of 0.003


def test_with_drift_the_null_has_the_folds_that_its_labels_would_get():
    X, y = drifting(), np.random.default_rng(0).permutation(TWO_BLOCKS)
    result, expected = decode(X, y, **TEST), []
    for order in plan(X, y, **TEST).permutations.orders[:4]:
        labels = y[np.argsort(order)]
        expected.append(decode(X, labels).scores.mean(axis=0).max())
    assert_allclose(result.null_scores[:4], expected, atol=2e-3)


def test_an_effect_in_blocks_is_still_found():
    X = drifting()
    X[:, 0] += 8 * TEN_BLOCKS[:, None]
    result = decode(X, TEN_BLOCKS, n_permutations=99, rng=0)
    assert result.settings["n_units"] == 10
    assert (result.p_values <= 0.05).all()
    assert (
        "In 1 subject, trials"
        in GroupResult([result, decode(noise(120), TEN_BLOCKS)]).describe_methods()
    )


def test_what_has_no_valid_test_says_why():
    rows, blocks = np.r_[0:40, 0:10], np.arange(40) // 10
    X, y = noise(40)[rows], rows < 10
    cause = "both the training and the test set: 10 of the 50 trials are copies"
    with pytest.raises(ValueError, match=cause):
        decode(X, y, cv=[(np.arange(5, 45), np.r_[0:5, 45:50])])
    with pytest.raises(ValueError, match="Averages that hold copies"):
        decode(X, y, pseudo_trials=2)
    with pytest.raises(ValueError, match="4 sets can be labelled in 6"):
        decode(noise(40), blocks % 2, groups=blocks, cv=2, **TEST)
    with pytest.raises(ValueError, match="less overlap"):
        decode(cut(np.arange(120) // 6 % 2, step=1))


def test_a_test_set_may_not_overlap_training_trials_of_its_own_block():
    epochs = cut(TEN_BLOCKS)
    with pytest.raises(ValueError, match="overlap training trials"):
        decode(epochs[::2], test=epochs[1::2])
    twice = make_cap(40)[np.r_[0:30, 0:30]]
    with pytest.raises(ValueError, match="10 of the 20 test trials"):
        decode(twice, test=make_cap(40)[20:])


def test_two_training_blocks_leave_the_scores_of_a_test_set_testable():
    y = np.arange(40) % 2
    with pytest.warns(UserWarning, match="The pattern is not tested"):
        result = decode(drifting(), TWO_BLOCKS, test=noise(40, 5), test_y=y, **TEST)
    assert result.p_values.shape == (3,)
    assert result.pattern_p_values is None
