"""The same awkward trials, through every way into the package."""

import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import mne
import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_maps, cosine, lazy_epochs, make_epochs, with_data
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVC

import mne_eap
from mne_eap import EAPGeneralizingEstimator, EAPSlidingEstimator, GroupResult, decode, searchlight
from mne_eap.command import make_parser
from mne_eap.command.run import run_command

WHEN = (0.02, 0.02)


class Found(NamedTuple):
    scores: np.ndarray
    pattern: mne.Evoked


def by_estimator(kind, X, y=None, contrast=("a", "b"), estimator=None, interval=WHEN, **options):
    decoder = kind(estimator, "roc_auc", intervals=[interval], **options).fit(X, y)
    return Found(decoder.score(X, y), decoder.get_pattern(contrast))


def analyse(function, X, y=None, contrast=("a", "b"), interval=WHEN, **options):
    return function(X, y, contrast=contrast, intervals=[interval], **options)


def by_analysis(function, X, y=None, **options):
    result = analyse(function, X, y, **options)
    return Found(result.scores, result.get_pattern())


def by_searchlight(X, y=None, **options):
    first = X[0] if isinstance(X, list) else X
    n_channels = len(first.ch_names) if hasattr(first, "ch_names") else X.shape[1]
    return by_analysis(searchlight, X, y, adjacency=np.ones((n_channels,) * 2), **options)


def by_group(X, y=None, **options):
    group = GroupResult([analyse(decode, X, y, **options)] * 2)
    return Found(group.scores, group.get_pattern())


def by_subpatterns(X, y=None, contrast=("a", "b"), interval=WHEN, **options):
    parts = mne_eap.find_subpatterns(X, y, contrast=contrast, interval=interval, **options)
    return Found(np.array([len(parts)]), parts.get_pattern(0))


def by_command(epochs, contrast=("a", "b"), interval=WHEN, n_jobs=1):
    with tempfile.TemporaryDirectory() as folder:
        epochs.save(file := Path(folder, "sub-epo.fif"), fmt="double")
        words = ["decode", file, "--out", folder, "--quiet", "--contrast", *contrast]
        words += ["--interval", *interval, "--jobs", n_jobs]
        options = make_parser().parse_args(map(str, words))
        run_command(options)
        scores = pd.read_csv(Path(folder, "scores.tsv"), sep="\t")["roc_auc"].to_numpy()
        return Found(scores, mne.read_evokeds(Path(folder, "pattern-ave.fif"))[0])


IN_PYTHON = {
    "sliding": partial(by_estimator, EAPSlidingEstimator),
    "generalizing": partial(by_estimator, EAPGeneralizingEstimator),
    "decode": partial(by_analysis, decode),
    "searchlight": by_searchlight,
    "group": by_group,
    "subpatterns": by_subpatterns,
}
ENTRIES = IN_PYTHON | {"command": by_command}
CROSS_VALIDATED = {name: ENTRIES[name] for name in ("decode", "searchlight", "group", "command")}


def through(entries):
    return pytest.mark.parametrize("run", entries.values(), ids=entries)


def assert_same(found, expected, gain=1):
    assert found.pattern.ch_names == expected.pattern.ch_names
    assert_allclose(found.scores, expected.scores, atol=3e-3)
    assert_same_maps(found.pattern.data, gain * expected.pattern.data)


@through(ENTRIES)
def test_an_offset_changes_nothing_and_a_unit_only_its_own_pattern(epochs, run):
    data, gain = epochs.get_data(), np.repeat([1, 1e3], [4, 3])[:, None]
    data[:, 1] += 0.05
    assert_same(run(with_data(epochs, data * gain)), run(epochs), gain)


@through(IN_PYTHON)
def test_volts_and_tesla_without_a_scaler_are_refused(epochs, run):
    with pytest.raises(ValueError, match=r"tesla.*StandardScaler"):
        run(epochs, estimator=SVC())


@through(ENTRIES)
def test_bad_stim_and_eog_channels_are_left_out(epochs, run):
    data = epochs.get_data()
    data[:, 0], data[:, 5] = epochs.events[:, 2:], np.nan
    dirty = with_data(epochs, data)
    dirty.set_channel_types({"eeg0": "stim", "eeg1": "eog"}, on_unit_change="ignore")
    dirty.info["bads"] = ["mag5"]
    assert_same(run(dirty), run(epochs.drop_channels(["eeg0", "eeg1", "mag5"])))


@through(IN_PYTHON)
def test_a_channel_that_is_bad_in_any_of_several_epochs_is_left_out(epochs, run):
    first, second = epochs[:30], epochs[30:]
    second.get_data(copy=False)[:, 2] *= 1e3
    second.info["bads"] = ["eeg2"]
    assert_same(run([first, second]), run(epochs.drop_channels("eeg2")))
    assert not first.info["bads"]


@through(ENTRIES)
@pytest.mark.parametrize("applied", [False, True])
def test_a_pattern_with_projectors_survives_saving(epochs, run, applied, tmp_path):
    epochs.set_eeg_reference(projection=True)
    pattern = run(epochs.apply_proj() if applied else epochs).pattern
    pattern.save(tmp_path / "pattern-ave.fif")
    assert_same_maps(mne.read_evokeds(tmp_path / "pattern-ave.fif")[0].data, pattern.data, 1e-6)


@through(IN_PYTHON)
@pytest.mark.parametrize("names", [("y", "x"), (True, False), (2, 3), (3.0, -1.0)], ids=str)
def test_any_labels_give_the_same_result_with_the_sign_of_the_contrast(epochs, run, names):
    y = pd.Series([names[code - 1] for code in epochs.events[:, 2]], range(900, 960))
    assert_same(run(epochs, y, contrast=names), run(epochs))
    assert_same(run(epochs, list(y), contrast=names[::-1]), run(epochs), -1)


@through(IN_PYTHON)
def test_pending_rejection_keeps_labels_aligned_and_the_epochs_as_they_were(epochs, run):
    data = epochs.get_data()
    data[[3, 10, 11], 0, 2] = 1e-3
    lazy = lazy_epochs(with_data(epochs, data), reject={"eeg": 1e-4})
    found = run(lazy, epochs.events[:, 2], contrast=(1, 2))
    assert_same(found, run(epochs.drop([3, 10, 11])))
    assert (lazy.preload, len(lazy.events)) == (False, 60)


@through(ENTRIES)
def test_a_contrast_among_four_sorted_classes_has_the_sign_of_its_difference_wave(run):
    epochs = make_epochs(160, "abcd")
    order = np.argsort(epochs.events[:, 2], kind="stable")
    events = np.c_[epochs.events[:, :2], epochs.events[order, 2]]
    epochs = mne.EpochsArray(epochs.get_data()[order], epochs.info, events, -0.02, epochs.event_id)
    wave = (epochs["d"].average().data - epochs["b"].average().data)[:, 4]
    units, found = epochs.get_data().std(axis=(0, 2)), run(epochs, contrast=("d", "b"))
    assert cosine(found.pattern.data[:, 0] / units, wave / units) > 0.9
    assert found.scores.mean() > 0.75


@through(CROSS_VALIDATED)
def test_noise_in_classes_of_nine_to_one_is_at_chance(run):
    data = 1e-6 * np.random.default_rng(0).standard_normal((600, 4, 3))
    events = np.c_[np.arange(600), np.zeros(600, int), 1 + (np.arange(600) % 10 == 0)]
    epochs = mne.EpochsArray(data, mne.create_info(4, 100.0, "eeg"), events, 0, {"a": 1, "b": 2})
    assert run(epochs).scores.mean() == pytest.approx(0.5, abs=0.1)


@through(CROSS_VALIDATED)
def test_fewer_trials_than_folds_are_counted(epochs, run):
    with pytest.raises(ValueError, match="'b': 3"):
        run(epochs.drop(np.flatnonzero(epochs.events[:, 2] == 2)[3:]))


@through(ENTRIES)
def test_one_class_is_refused_with_its_count(epochs, run):
    with pytest.raises(ValueError, match="30"):
        run(epochs["a"])


@through(ENTRIES)
def test_flat_duplicated_and_rank_deficient_data_give_zero_where_there_is_no_signal(epochs, run):
    data = epochs.set_eeg_reference().get_data()
    data[:, 4], data[..., 0] = 3.3e-13, 0
    twice = mne.concatenate_epochs([with_data(epochs, data)] * 2)
    found, flat = run(twice), run(twice, interval=(-0.02, -0.02))
    assert np.isfinite([found.scores, flat.scores]).all()
    assert found.pattern.data[:, 0].astype(bool).tolist() == [True] * 4 + [False] + [True] * 2
    assert abs(found.pattern.data[:4].sum()) < 1e-11
    assert not flat.pattern.data.any()


@through(ENTRIES)
def test_nan_is_located(epochs, run):
    data = epochs.get_data()
    data[17, 5, 4] = np.nan
    with pytest.raises(ValueError, match="NaN in trial 17, channel mag5"):
        run(with_data(epochs, data))


@through(IN_PYTHON)
def test_a_label_count_that_differs_is_named(epochs, run):
    with pytest.raises(ValueError, match="59 values for 60"):
        run(epochs, ["a", "b"] * 29 + ["a"])


@through(ENTRIES)
@pytest.mark.parametrize("n_channels", [1, 40])
def test_one_sample_of_one_channel_or_of_more_channels_than_trials(run, n_channels):
    y = np.arange(12) % 2
    data = 1e-6 * (
        np.random.default_rng(0).standard_normal((12, n_channels, 1)) + 30 * y[:, None, None]
    )
    info, events = mne.create_info(n_channels, 100.0, "eeg"), np.c_[np.arange(12), 0 * y, 2 - y]
    found = run(mne.EpochsArray(data, info, events, 0.02, {"a": 1, "b": 2}))
    assert_allclose(found.pattern.data, 30e-6, rtol=0.1)
    assert_array_equal(found.scores, 1)


@through(IN_PYTHON)
def test_array_types_give_one_result_and_are_not_written_to(epochs, run, tmp_path):
    X, y = np.round(1e8 * epochs.pick("eeg").get_data()), epochs.events[:, 2]
    np.save(tmp_path / "X.npy", X)
    run = partial(run, y=y, contrast=(1, 2), info=epochs.info, tmin=-0.02)
    forms = [X.astype(np.float32), X.astype(np.int16), np.asfortranarray(X)]
    for form in [*forms, np.load(tmp_path / "X.npy", mmap_mode="r")]:
        assert_array_equal(run(form).pattern.data, run(X).pattern.data)
        assert_array_equal(form, X)


@through(ENTRIES)
def test_milliseconds_are_refused_with_the_range_in_seconds(epochs, run):
    with pytest.raises(ValueError, match=r"in seconds.*-0.02 to 0.04 s"):
        run(epochs, interval=(10, 30))


@through(ENTRIES)
def test_names_stay_text_and_a_quiet_run_is_silent(epochs, run, capfd):
    names = ("é/<b>", "=1+1 {x} $a$")
    expected = run(epochs)
    epochs.event_id = dict(zip(names, (1, 2), strict=True))
    found = run(epochs, contrast=names)
    assert_same(found, expected)
    assert " - ".join(names) in found.pattern.comment
    assert capfd.readouterr() == ("", "")
