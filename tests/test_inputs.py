"""Data as users bring it."""

import mne
import numpy as np
import pandas as pd
import pytest
from helpers import (
    KERNELS,
    assert_same_maps,
    lazy_epochs,
    make_epochs,
    patterns,
    scaled_svc,
    with_data,
)
from numpy.testing import assert_allclose, assert_array_equal

from mne_eap import EAPSlidingEstimator


def test_offsets_and_units_change_no_score(epochs):
    data, gain = epochs.get_data(), np.repeat([1, 1e3], [4, 3])[:, None]
    data[:, 1] += 0.05
    moved = with_data(epochs, data * gain)
    before, after = EAPSlidingEstimator().fit(epochs), EAPSlidingEstimator().fit(moved)
    assert_allclose(after.decision_function(moved), before.decision_function(epochs), atol=3e-3)
    assert_same_maps(after.patterns_, gain * before.patterns_)


def test_bad_and_other_channels_are_left_out(epochs):
    clean = epochs.copy().drop_channels(["eeg0", "eeg1", "eeg3", "mag5"])
    data = epochs.get_data()
    data[:, 0], data[:, 5] = epochs.events[:, 2:], np.nan
    dirty = with_data(epochs, data)
    dirty.set_channel_types(
        {"eeg0": "stim", "eeg1": "eog", "eeg3": "misc"}, on_unit_change="ignore"
    )
    dirty.info["bads"] = ["mag5"]
    from_array = EAPSlidingEstimator(info=dirty.info).fit(data, epochs.events[:, 2])
    for est in (EAPSlidingEstimator().fit(dirty), from_array):
        assert est.get_pattern().ch_names == clean.ch_names
        assert_array_equal(est.patterns_, patterns(clean))
        assert_array_equal(est.predict(data), est.predict(clean.get_data()))


@pytest.mark.parametrize(
    ("picks", "rows"),
    [("eeg", [0, 2, 3]), (["mag5", "eeg1"], [5, 1]), ([6, 0], [6, 0]), (slice(2, 4), [2, 3])],
)
def test_rows_match_their_names(epochs, picks, rows):
    epochs.info["bads"] = ["eeg1"]
    found = EAPSlidingEstimator(picks=picks).fit(epochs).get_pattern()
    assert found.ch_names == [epochs.ch_names[row] for row in rows]
    assert_array_equal(found.data, patterns(epochs.get_data(), epochs.events[:, 2], picks=rows))


def test_channels_are_matched_by_name(epochs):
    est = EAPSlidingEstimator().fit(epochs)
    shuffled = epochs.copy().reorder_channels(epochs.ch_names[::-1])
    assert_array_equal(est.decision_function(shuffled), est.decision_function(epochs))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda epochs: epochs.drop_channels("eeg2"), "lack channels.*eeg2"),
        (lambda epochs: epochs.info["bads"].append("eeg2") or epochs, "mark as bad.*eeg2"),
        (lambda epochs: epochs.shift_time(0.1), "start at 0.08 s"),
        (lambda epochs: epochs.crop(0), "number of samples"),
        (lambda epochs: epochs.get_data()[:, :3], "3 features"),
    ],
)
def test_test_data_that_does_not_match_is_refused(epochs, change, cause):
    est = EAPSlidingEstimator().fit(epochs)
    with pytest.raises(ValueError, match=cause):
        est.predict(change(epochs.copy()))


@pytest.mark.parametrize("picks", [None, ["eeg0", "eeg2", "mag4"]])
@pytest.mark.parametrize("applied", [False, True])
def test_projectors_do_not_change_a_saved_pattern(epochs, tmp_path, applied, picks):
    epochs.set_eeg_reference(projection=True)
    if applied:
        epochs.apply_proj()
    est = EAPSlidingEstimator(picks=picks).fit(epochs)
    est.get_pattern().save(tmp_path / "pattern-ave.fif")
    (saved,) = mne.read_evokeds(tmp_path / "pattern-ave.fif")
    assert_same_maps(saved.data, est.patterns_, tol=1e-6)
    assert len(saved.info["projs"]) == applied
    assert len(epochs.info["projs"]) == 1


@pytest.mark.parametrize(
    "wrap", [np.array, list, pd.Series, pd.Categorical, lambda y: pd.Series(y, range(900, 960))]
)
@pytest.mark.parametrize("names", [("x", "y"), ("y", "x"), (True, False), (2, 3), (3.0, -1.0)])
def test_any_labels_give_the_same_result(epochs, names, wrap):
    y = wrap([names[code - 1] for code in epochs.events[:, 2]])
    est, plain = (EAPSlidingEstimator(scoring="roc_auc").fit(epochs, each) for each in (y, None))
    assert_allclose(est.score(epochs, y), plain.score(epochs), atol=2e-3)
    assert_same_maps(est.get_pattern(names).data, plain.get_pattern(("a", "b")).data)


def test_rejection_keeps_labels_aligned_and_the_callers_object_as_it_was(epochs):
    data = epochs.get_data()
    data[[3, 10, 11], 0, 2] = 1e-3
    lazy = lazy_epochs(with_data(epochs, data), reject={"eeg": 1e-4})
    kept = epochs.copy().drop([3, 10, 11])
    for y in (None, epochs.events[:, 2], kept.events[:, 2]):
        assert_array_equal(patterns(lazy, y, picks="eeg"), patterns(kept, picks="eeg"))
    weighted = EAPSlidingEstimator().fit(lazy, sample_weight=np.ones(60))
    assert_same_maps(weighted.patterns_, patterns(kept))
    assert (lazy.preload, len(lazy.events), lazy.ch_names) == (False, 60, epochs.ch_names)


@pytest.mark.parametrize("kernel", KERNELS)
def test_flat_duplicated_and_rank_deficient_data(epochs, kernel):
    data, y = epochs.set_eeg_reference().get_data(), epochs.events[:, 2]
    data[:, 4], data[..., 0], data[..., 1] = 3.3e-13, 0, data[0, :, 1]
    est = EAPSlidingEstimator(scaled_svc(kernel=kernel)).fit(np.r_[data, data], np.r_[y, y])
    assert np.isfinite(est.decision_function(data)).all()
    assert np.isfinite([est.patterns_, est.importances_, est.preimages_[:, 0]]).all()
    assert_array_equal(est.patterns_[4], 0)
    assert_array_equal(est.patterns_[:, :2], 0)
    assert est.patterns_[:4, 2:].all()
    assert_allclose(est.patterns_[:4].sum(axis=0), 0, atol=1e-11)
    twins = patterns(np.r_[data, data], np.arange(120) < 60, base_estimator=est.base_estimator)
    assert_allclose(twins / abs(data).max(axis=(0, 2))[:, None], 0, atol=1e-6)


@pytest.mark.parametrize("shape", [(20, 1, 3), (20, 3, 1), (20, 1, 1), (6, 50, 2), (2, 2, 2)])
def test_extreme_shapes(shape):
    y = np.arange(shape[0]) % 2
    X = np.random.default_rng(0).standard_normal(shape) + 30 * y[:, None, None]
    est = EAPSlidingEstimator(info=mne.create_info(shape[1], 100.0, "eeg")).fit(X, y)
    assert_allclose(est.get_pattern().data, X[y == 1].mean(0) - X[y == 0].mean(0), rtol=0.02)
    assert_array_equal(est.score(X, y), np.ones(shape[2]))


def test_array_types_give_one_result_and_are_not_written_to(tmp_path):
    epochs = make_epochs()
    X, y = np.round(1e8 * epochs.get_data("eeg")), epochs.events[:, 2]
    np.save(tmp_path / "X.npy", X)
    forms = [X.astype(dtype) for dtype in (np.float32, np.int16, ">f8")]
    forms += [np.asfortranarray(X), np.load(tmp_path / "X.npy", mmap_mode="r"), X.tolist()]
    for form in forms:
        assert_array_equal(patterns(form, y), patterns(X, y))
        assert_array_equal(form, X)


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_non_finite_values_are_located(epochs, value, word):
    data = epochs.get_data()
    data[17, 5, 3] = value
    dirty, est = with_data(epochs, data), EAPSlidingEstimator().fit(epochs)
    for call in (est.predict, est.score, est.fit):
        with pytest.raises(ValueError, match=rf"{word} in trial 17, channel mag5, sample 3 \(0.01"):
            call(dirty)
    late = {"intervals": [(0.02, 0.04)]}
    assert_array_equal(patterns(dirty, **late), patterns(epochs, **late))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"window": 50}, r"window is in seconds.*0.01 s.*0.07 s"),
        ({"window": 0.001}, "window is in seconds"),
        ({"step": 10}, "step is in seconds"),
        ({"step": -0.01}, "step is in seconds"),
        ({"intervals": [(10, 30)]}, r"in seconds.*-0.02 to 0.04 s"),
        ({"intervals": [(0.03, 0.01)]}, "start before stop"),
        ({"intervals": [(0, 0.01, 0.02)]}, "pairs"),
        ({"intervals": []}, "pairs"),
        ({"intervals": [(0, 0.01)], "window": 0.02}, "not both"),
        ({"picks": "grad"}, "grad"),
        ({"tmin": 0.5}, "Epochs start at -0.02"),
        ({"info": mne.create_info(7, 100.0)}, "other channels"),
        ({"axis": 1}, "get_data"),
        ({"method": "best"}, "'robust', 'paper'"),
    ],
    ids=str,
)
def test_bad_options_name_their_cause(epochs, options, cause):
    with pytest.raises(ValueError, match=cause):
        EAPSlidingEstimator(**options).fit(epochs)


@pytest.mark.parametrize(
    ("y", "params", "cause"),
    [
        (np.arange(59) % 2, {}, "59 values for 60"),
        (["a"] * 60, {}, "one class: all 60 trials are 'a'"),
        ([0, 1] * 29 + [np.nan, 1], {}, "trial 58"),
        (["a", "b"] * 29 + ["a", np.nan], {}, "trial 59"),
        (pd.Series(["a", "b", None] * 20, dtype="string"), {}, "trial 2"),
        (np.linspace(0, 1, 60), {}, "continuous"),
        ("a", {}, "not a column of the metadata"),
        ([0, 1] * 30, {"sample_weight": [1, 0] * 30}, "zero for every trial of class 1"),
        ([0, 1] * 30, {"sample_weight": [1, 1, -1] * 20}, "trial 2 has -1"),
    ],
)
def test_bad_labels_name_their_cause(epochs, y, params, cause):
    with pytest.raises(ValueError, match=cause):
        EAPSlidingEstimator().fit(epochs, y, **params)


def test_event_codes_do_not_pass_for_event_names(epochs):
    with pytest.raises(ValueError, match=r"fitted on \['a', 'b'\]"):
        EAPSlidingEstimator().fit(epochs).score(epochs, epochs.events[:, 2])


def test_other_event_names_cannot_invert_the_auc(epochs):
    with pytest.raises(ValueError, match=r"y holds \['b', 'c'\]"):
        EAPSlidingEstimator(scoring="roc_auc").fit(epochs).score(make_epochs(names="cb"))


def test_reference_sensors_and_misc_channels_are_no_data(epochs):
    epochs.set_channel_types({"mag6": "ref_meg"})
    assert EAPSlidingEstimator().fit(epochs).info_.ch_names == epochs.ch_names[:6]
    X, y, info = epochs.get_data(), epochs.events[:, 2], mne.create_info(7, 100.0)
    with pytest.raises(ValueError, match=r"no good data channel.*misc"):
        patterns(X, y, info=info)
    assert_array_equal(patterns(X, y, info=info, picks="misc"), patterns(X, y))


def test_an_array_says_what_it_lacks(epochs):
    X, y = epochs.get_data(), epochs.events[:, 2]
    for call, cause in [
        (lambda: patterns(X), "requires y"),
        (lambda: patterns(X[..., 0], y), "3 dimensions"),
        (lambda: patterns(X, y, window=0.02), "sampling rate"),
        (lambda: patterns(X, y, picks="eeg"), "pass info"),
        (lambda: patterns(X[:, :4], y, info=epochs.info), "7 channels, not 4"),
        (lambda: EAPSlidingEstimator().fit(X, y).get_pattern(), "pass info"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    with pytest.raises(TypeError, match="got EvokedArray"):
        patterns(epochs.average())


def test_without_positions_only_the_topomap_fails(epochs):
    pattern = EAPSlidingEstimator().fit(epochs).get_pattern()
    with pytest.raises((RuntimeError, ValueError), match=r"(?i)digitization|positions"):
        pattern.plot_topomap(ch_type="eeg", show=False)
