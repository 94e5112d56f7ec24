"""Frequency bands, against MNE's own filtering, on simulated rhythms."""

import mne
import numpy as np
import pandas as pd
import pytest
from helpers import cosine, make_rhythm, with_data
from numpy.testing import assert_allclose

from mne_eap import decode, read_result, searchlight
from mne_eap.command import main

BANDS = {"gamma": (35, 45), "beta": (15, 25), "slow": (0, 8)}
POWER = {"features": "covariance", "window": 0.9, "step": 0.9, "cv": 2}


@pytest.fixture
def rhythm():
    return make_rhythm(n_times=180, size=0.5)


@pytest.mark.parametrize(
    "options", [POWER, POWER | {"features": "samples"}, {"intervals": [(0, 0), (1, 1)], "cv": 2}]
)
def test_each_band_is_what_filtered_epochs_give(rhythm, options):
    epochs = with_data(rhythm[0], rhythm[0].get_data() + 1e-4)
    before, result = epochs.get_data(), decode(epochs, bands=BANDS, **options)
    assert result.freqs.tolist() == [40, 20, 4]
    for index, (name, (low, high)) in enumerate(BANDS.items()):
        expected = decode(epochs.copy().filter(low or None, high), **options)
        assert_allclose(result.decision_values[:, index], expected.decision_values, atol=0.02)
        interval = 1 if "intervals" in options else None
        ours, theirs = (
            result.get_pattern(None, interval, band=name),
            expected.get_pattern(None, interval),
        )
        assert isinstance(ours, mne.Evoked)
        assert_allclose(
            np.abs(ours.data), np.abs(theirs.data), atol=0.03 * np.abs(theirs.data).max()
        )
    assert (epochs.get_data() == before).all()


def test_a_rhythm_is_found_in_its_band_and_at_its_time(rhythm):
    epochs, truth = rhythm
    result = decode(epochs, bands=BANDS, generalize=True, **POWER)
    scores = result.get_scores().data[0]
    assert scores[1, 1] == 1
    assert np.delete(scores, 3).max() < 0.8
    assert abs(cosine(result.get_pattern().data[:, 1, 1], truth)) > 0.98
    assert result.to_data_frame()["band"].unique().tolist() == list(BANDS)
    labels = result.plot(show=False).axes[0].get_yticklabels()
    assert {each.get_text(): each.get_position()[1] for each in labels}["slow"] == 0
    assert "beta" in result.plot_generalization(freq="beta", show=False).axes[0].get_title()
    assert "0.67 to 1.65 s long" in result.describe_methods()
    lights = searchlight(epochs, patches=[range(8), [0]], bands=BANDS, **POWER)
    assert_allclose(lights.scores.mean(axis=0)[0], scores, atol=0.011)


def test_filtering_does_not_hide_overlapping_epochs():
    info = make_rhythm()[0].info
    signal = np.random.default_rng(0).standard_normal((8, 5000))
    X = np.array([signal[:, 60 * k : 60 * k + 180] for k in range(80)])
    result = decode(X, np.arange(80) // 10 % 2, info=info, bands=BANDS, **POWER)
    assert "overlapping epochs" in result.describe_methods()


@pytest.mark.parametrize(
    ("bands", "message"),
    [
        ({"delta": (1, 4)}, r"too short for the band 'delta': its filter is 3.31 s"),
        ({"high": (30, 60)}, "between 0 and 50 Hz"),
        ({"back": (13, 8)}, "from low to high"),
        ({}, "low and the high edge"),
        ((8, 13), "low and the high edge"),
        ("alpha", "low and the high edge"),
        ([(8, 13), (8, 13)], "twice"),
    ],
)
def test_bad_bands_name_their_cause(rhythm, bands, message):
    with pytest.raises(ValueError, match=message):
        decode(rhythm[0], bands=bands, **POWER)


def test_a_mean_that_removes_the_band_and_a_gap_outside_the_windows_are_named(rhythm):
    epochs = rhythm[0]
    with pytest.warns(UserWarning, match="features='covariance'"):
        decode(epochs, bands=BANDS, window=0.9, step=0.9, cv=2)
    epochs.get_data(copy=False)[3, 1, 0] = np.nan
    with pytest.raises(ValueError, match="NaN in trial 3"):
        decode(epochs, bands=BANDS, features="covariance", intervals=[(1, 1.5)])


def test_the_command_writes_a_map_for_each_band_and_condition(rhythm, tmp_path):
    rhythm[0].save(file := tmp_path / "sub-epo.fif")
    words = "--features covariance --band beta 15 25 --band 35 45 --window 0.9 --step 0.9 --quiet"
    main(["decode", str(file), "--contrast", "b", "a", "--out", str(tmp_path), *words.split()])
    patterns = mne.read_evokeds(tmp_path / "pattern-ave.fif")
    assert [each.comment for each in patterns] == [
        f"stronger in {a} than in {b}, {band}"
        for band in ("beta", "35-45 Hz")
        for a, b in ("ba", "ab")
    ]
    assert abs(cosine(patterns[0].data[:, 1], rhythm[1])) > 0.98
    assert read_result(tmp_path / "result.h5").bands == {"beta": (15, 25), "35-45 Hz": (35, 45)}
    assert len(pd.read_csv(tmp_path / "scores.tsv", sep="\t")) == 4
