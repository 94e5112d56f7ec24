import numpy as np
import pytest
from helpers import cosine, scaled_svc
from numpy.testing import assert_array_equal
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score

from mne_eap import simulate_faces


def test_the_truth_describes_the_trials():
    epochs, truth = simulate_faces(sfreq=100.0, rng=3)
    assert epochs.get_channel_types() == ["eeg"] * 70 + ["mag"] * 102
    assert "Simulated" in epochs.info["description"]
    erp, spread, y = *epochs.time_as_index([0.17, 0.4], use_rounding=True), epochs.events[:, 2]
    for kind in ("eeg", "mag"):
        X = epochs.get_data(kind)
        wave = X[y == 1].mean(axis=0) - X[y == 2].mean(axis=0)
        planted = truth.erp.get_data(kind)[:, erp]
        assert np.linalg.norm(wave[:, erp] - planted) < 0.25 * np.linalg.norm(planted)
        excess = np.cov(X[y == 1, :, spread].T) - np.cov(X[y == 2, :, spread].T)
        axis = np.linalg.eigh(excess)[1][:, -1]
        assert abs(cosine(axis, truth.spread.get_data(kind)[:, spread])) > 0.97

    late = epochs.get_data()[..., spread]
    assert cross_val_score(RidgeClassifier(), late / late.std(axis=0), y).mean() < 0.6
    assert cross_val_score(scaled_svc(), late, y).mean() > 0.9


def test_a_seed_repeats_and_the_distractor_is_where_the_truth_says():
    (epochs, truth), (again, _), (plain, _) = (
        simulate_faces(40, distractor=size, sfreq=50.0, rng=0) for size in (1, 1, 0)
    )
    assert_array_equal(epochs.get_data(), again.get_data())
    added = (epochs.get_data() - plain.get_data()).std(axis=(0, 2))
    assert added / abs(truth.distractor.data[:, 0]) == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize("options", [{"n_trials": 1}, {"tmax": -1}])
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        simulate_faces(**options)
