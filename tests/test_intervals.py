import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose

from mne_eap import EAPSlidingEstimator, find_intervals, simulate_faces

TIMES = np.arange(-20, 61) / 200
CORNERS = [0.05, 0.1, 0.14, 0.17, 0.22]


def make_evoked(course, kinds=("eeg", "eeg", "mag", "stim")):
    data = np.outer([1e-6, -1e-6, 1e-13, 0], course)
    data[3, 50] = 5
    return mne.EvokedArray(data, mne.create_info(4, 200.0, list(kinds)), TIMES[0])


TWO_PEAKS = np.interp(TIMES, CORNERS, [0, 1, 0.3, 0.8, 0])


def test_intervals_run_from_minimum_to_minimum():
    assert_allclose(find_intervals(make_evoked(TWO_PEAKS)), [(0.05, 0.14), (0.14, 0.22)])
    assert_allclose(find_intervals(make_evoked(TWO_PEAKS), 0.07, 0.15), [(0.07, 0.14)])
    assert_allclose(find_intervals(make_evoked(TWO_PEAKS), 0.15, 0.172), [(0.15, 0.17)])
    assert find_intervals(make_evoked(0 * TIMES)) == []


def test_a_ripple_splits_an_interval_only_if_it_is_prominent():
    evoked = make_evoked(np.interp(TIMES, CORNERS, [0, 1, 0.77, 0.8, 0]))
    assert_allclose(find_intervals(evoked), [(0.05, 0.22)])
    assert len(find_intervals(evoked, prominence=0.01)) == 2


def test_the_reference_and_bad_channels_do_not_matter_and_tesla_count():
    evoked = make_evoked(np.interp(TIMES, CORNERS[:3], [0, 1, 0]))
    evoked.data[:2] += 1e-5 * np.sin(100 * TIMES)
    evoked.data[2] = np.interp(TIMES, CORNERS[2:], [0, 1e-13, 0])
    before = evoked.data.copy()
    assert_allclose(find_intervals(evoked), [(0.05, 0.14), (0.14, 0.22)])
    assert_allclose(find_intervals(evoked, picks="mag"), [(0.14, 0.22)])
    evoked.info["bads"] = ["2"]
    assert_allclose(find_intervals(evoked), [(0.05, 0.14)])
    assert (evoked.data == before).all()


def test_subjects_of_opposite_polarity_do_not_cancel():
    subjects = [make_evoked(TWO_PEAKS), make_evoked(-TWO_PEAKS)]
    assert find_intervals(subjects) == find_intervals(subjects[0])


def test_the_components_of_a_simulation_are_found_and_can_be_decoded():
    epochs, _ = simulate_faces(200, spread=0, sfreq=200.0, rng=0)
    intervals = find_intervals(epochs.average(), tmax=0.3)
    assert_allclose(
        EAPSlidingEstimator(intervals=intervals).fit(epochs).times_, [0.1, 0.18], atol=0.02
    )


def test_bad_input_is_named(epochs):
    evoked = make_evoked(TWO_PEAKS)
    with pytest.raises(TypeError, match="average"):
        find_intervals(epochs)
    with pytest.raises(ValueError, match="in seconds"):
        find_intervals(evoked, 50, 250)
    with pytest.raises(ValueError, match="prominence"):
        find_intervals(evoked, prominence=5)
    with pytest.raises(ValueError, match="differ in their times"):
        find_intervals([evoked, evoked.copy().crop(0)])
    evoked.data[1, 40] = np.nan
    with pytest.raises(ValueError, match="Channel 1 contains NaN"):
        find_intervals(evoked)
