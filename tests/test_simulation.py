import numpy as np
import pytest
from helpers import cosine, scaled_svc
from numpy.testing import assert_array_equal
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score

from mne_eap import simulate_faces, simulate_paper
from mne_eap.simulation.paper import draw_features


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


def over_the_peak(instance):
    return instance.copy().crop(0.25, 0.35).get_data().mean(axis=-1)


def rms(values):
    return np.sqrt(np.mean(values**2))


@pytest.mark.parametrize(("experiment", "noise_level"), [(1, 1.5), (2, 2.0), ("erp", 5.0)])
def test_the_papers_experiments_hold_what_they_say(experiment, noise_level):
    (epochs, truth), (clean, _) = (simulate_paper(experiment, noise=k, rng=4) for k in (1, 0))
    assert epochs.get_data().shape == (1000, 30, 200)
    assert len(epochs["small"]) == len(epochs["large"]) == 500
    assert "Simulated" in epochs.info["description"]

    weights = over_the_peak(truth.erp) + over_the_peak(truth.spread)
    sources = np.c_[weights, over_the_peak(truth.distractor)]
    sizes, distractions = np.linalg.lstsq(sources, over_the_peak(clean).T)[0]
    large = epochs.events[:, 2] == epochs.event_id["large"]
    if experiment == "erp":
        assert sizes[large].mean() - sizes[~large].mean() == pytest.approx(1)
    else:
        assert rms(sizes[large]) == pytest.approx(1)
        assert abs(sizes[large]).min() > abs(sizes[~large]).max()
        assert abs(sizes[large].mean()) < 0.15
    signal = rms(np.outer(sizes, weights))
    noise = over_the_peak(epochs) - over_the_peak(clean)
    assert rms(noise) / signal == pytest.approx(noise_level, rel=0.03)
    distraction = rms(np.outer(distractions, sources[:, 1]))
    assert distraction / signal == pytest.approx(1.0 * (experiment == 2), abs=0.05)

    X, _, topography = draw_features(experiment, 4)
    assert cosine(topography, weights) == pytest.approx(1)
    assert cosine(np.cov(X.T), np.cov(over_the_peak(epochs).T)) > 0.97


def test_the_distractor_of_experiment_2_overlaps_the_signal_at_the_back():
    _, truth = simulate_paper(2, 2)
    signal, distractor = over_the_peak(truth.spread), over_the_peak(truth.distractor)
    names = np.array(truth.spread.ch_names)
    assert names[[signal.argmax(), distractor.argmax()]].tolist() == ["F3", "F4"]
    assert names[[signal.argmin(), distractor.argmin()]].tolist() == ["Pz", "Pz"]


@pytest.mark.parametrize("options", [{"experiment": 3}, {"noise": -1}, {"n_trials": 1}])
def test_bad_options_of_the_papers_experiments_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        simulate_paper(**{"experiment": 1} | options)
