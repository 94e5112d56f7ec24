"""What the figures draw, read back from their artists."""

import matplotlib.pyplot as plt
import mne
import numpy as np
import pytest
from helpers import make_cap, plant, scaled_svc
from kinds import KINDS, NAMES, make_trials
from numpy.testing import assert_allclose

from mne_eap import decode, find_subpatterns, searchlight, simulate_faces

FACES = ("face", "scrambled")


@pytest.fixture(scope="module")
def faces():
    epochs, _ = simulate_faces(160, sfreq=25.0, rng=0)
    return epochs, decode(epochs, contrast=FACES, n_permutations=19, rng=0, verbose=False)


def topomaps(figure):
    return [ax for ax in figure.axes if ax.images]


def picture(ax):
    return ax.images[0].get_array().filled(0)


def test_scores_spans_and_maps_are_the_results_own(faces):
    _, result = faces
    figure = result.plot()
    ax, maps = figure.axes[0], topomaps(figure)
    assert ax.get_title() == "face against scrambled (simulated)"
    assert_allclose(ax.lines[0].get_xydata().T, [1e3 * result.times, result.scores.mean(axis=0)])
    bars = [path.get_extents().intervalx for path in ax.collections[-1].get_paths()]
    covered = [any(start < 1e3 * time < stop for start, stop in bars) for time in result.times]
    assert covered == (result.p_values <= 0.05).tolist()
    assert [" ".join(each.get_title().split()) for each in maps[:2]] == [
        "160 ms the mean differs",
        "400 ms varies more in face",
    ]
    assert [each.child_axes[0].get_title() for each in maps[1::2]] == ["µV", "fT"]
    for row, kind in zip((maps[:2], maps[2:]), ("eeg", "mag"), strict=True):
        own = topomaps(result.get_pattern().plot_topomap([0.16, 0.4], ch_type=kind, show=False))
        for found, expected in zip(row, own, strict=True):
            assert_allclose(picture(found), picture(expected), atol=1e-6)
    n_marked = result.get_mask()[70:, np.isclose(result.times, 0.4)].sum()
    (marks,) = (line for line in maps[3].lines if line.get_marker() == "o")
    assert len(marks.get_xdata()) == n_marked > 0
    assert figure.get_figwidth() == 3.5


def test_a_contrast_turns_the_maps(faces):
    usual, turned = (
        faces[1].plot(0.16, contrast=each, ch_type="eeg") for each in (None, FACES[::-1])
    )
    assert_allclose(picture(topomaps(turned)[0]), -picture(topomaps(usual)[0]), atol=1e-6)
    assert "scrambled - face" in turned.axes[0].get_xlabel()


def test_figures_go_on_the_given_axes(faces):
    figure = plt.figure(layout="constrained")
    axes = figure.subfigures(2)[0].subplots(1, 4)
    assert faces[1].plot(axes=axes[0]) is figure
    assert faces[1].plot([0.16, 0.4], ch_type="mag", axes=axes[1:]) is figure
    assert [bool(ax.images) for ax in axes] == [False, False, True, True]
    assert len(plt.get_fignums()) == 1
    with pytest.raises(ValueError, match="axes must be one for the scores"):
        faces[1].plot([0.16, 0.4], axes=axes)


def test_noise_gets_no_map_unless_it_is_asked_for():
    result = decode(make_cap(), n_permutations=19, rng=0)
    assert not topomaps(figure := result.plot())
    assert "no window is significant" in figure.axes[0].get_xlabel()
    assert len(topomaps(result.plot(0.02))) == 1
    assert not topomaps(decode(make_cap()).plot())


def test_without_positions_the_scores_are_drawn_and_the_maps_say_what_is_missing(epochs):
    result = decode(epochs)
    assert "sensor positions" in result.plot().axes[0].get_xlabel()
    with pytest.raises(ValueError, match="set_montage"):
        result.plot(0.0)
    with pytest.raises(ValueError, match="pass info"):
        decode(epochs.get_data(), epochs.events[:, 2]).plot(0)


def test_a_matrix_has_training_times_upwards_and_chance_in_white():
    result = KINDS["transfer"]()
    ax = result.plot_generalization().axes[0]
    assert_allclose(ax.collections[0].get_array(), result.scores[0])
    assert_allclose([ax.get_xlim(), ax.get_ylim()], [(15, 45), (-5, 45)])
    assert ax.collections[0].norm(0.5) == pytest.approx(0.5)
    with pytest.raises(ValueError, match="plot_generalization"):
        result.plot()
    spectral = KINDS["power"]()
    mesh = spectral.plot_generalization(freq=12).axes[0].collections[0]
    assert_allclose(mesh.get_array(), spectral.scores[:, 1].mean(axis=0))
    with pytest.raises(ValueError, match=r"freq must be one of \[6.0, 12.0\]"):
        spectral.plot_generalization()


def test_a_searchlight_maps_unscaled_scores():
    lights = KINDS["searchlight"]()
    (head,) = topomaps(lights.plot(0.02))
    (expected,) = topomaps(lights.get_scores().plot_topomap(0.02, show=False))
    assert_allclose(picture(head), picture(expected))
    assert head.child_axes[0].get_title() == "AUC"


def test_a_group_shows_its_interval_its_clusters_and_its_grand_average():
    group = KINDS["group"]()
    figure = group.plot(0.02)
    band, bars = figure.axes[0].collections
    low, high = group.confidence_interval()
    assert_allclose(band.get_paths()[0].get_extents().intervaly, [low.min(), high.max()])
    assert len(bars.get_paths()) == 1
    (expected,) = topomaps(group.get_pattern().plot_topomap(0.02, show=False))
    assert_allclose(picture(topomaps(figure)[0]), picture(expected))


def test_intervals_and_names_with_markup_are_drawn_as_text():
    figure = KINDS["tuned"]().plot([0.03])
    figure.canvas.draw()
    assert [each.get_text() for each in figure.axes[0].get_xticklabels()] == ["0 to 10", "20 to 40"]
    assert topomaps(figure)[0].get_title().startswith("20 to 40 ms\n")
    assert all(name in figure.axes[0].get_title() for name in NAMES)


def test_a_bad_channel_that_was_decoded_is_drawn():
    epochs = make_cap()
    plant(epochs, ["C3"], [2], 1e-5)
    epochs.info["bads"] = ["C3"]
    (head,) = topomaps(decode(epochs, picks=epochs.ch_names).plot(0.02))
    assert picture(head).max() > 8


def test_subpatterns_are_drawn_side_by_side(faces):
    first, second = topomaps(
        find_subpatterns(faces[0], contrast=FACES, interval=0.4).plot(ch_type="mag")
    )
    assert np.corrcoef(picture(first).ravel(), picture(second).ravel())[0, 1] < -0.9


def test_gradiometers_with_a_bad_partner_are_drawn(recordings):
    epochs = mne.read_epochs(recordings / "mne_sample_audvis-epo.fif")
    figure = decode(epochs, contrast=("auditory", "visual")).plot(0.09)
    assert [ax.child_axes[0].get_title() for ax in topomaps(figure)] == ["µV", "fT", "fT/cm"]


def test_bad_options_are_named():
    result = decode(make_trials())
    for options, message in [
        ({"times": 20}, "in seconds"),
        ({"ch_type": "mag"}, r"among \['eeg'\]"),
        ({"alpha": 5}, "alpha"),
        ({"contrast": ("a", "b")}, "contrast must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            result.plot(**options)
    with pytest.raises(ValueError, match="generalize=True"):
        result.plot_generalization()


@pytest.fixture
def gradiometers():
    info = mne.channels.read_meg_canonical_info("neuromag")
    info = mne.pick_info(info, mne.pick_types(info, meg="grad")[:60])
    info["dev_head_t"] = mne.Transform("meg", "head")
    X, y = 1e-12 * np.random.default_rng(0).standard_normal((40, 60, 1)), np.arange(40) % 2
    return info, X, y


def test_a_gradiometer_whose_partner_is_bad_is_drawn(gradiometers):
    info, X, y = gradiometers
    X[:, 20, 0] -= 2e-11 * y
    info["bads"] = [info.ch_names[21]]
    result = decode(X, y, estimator=scaled_svc(), info=info, n_permutations=19, rng=0)
    (head,) = topomaps(result.plot(0))
    assert picture(head).max() == pytest.approx(200, rel=0.15)
    assert [len(line.get_xdata()) for line in head.lines if line.get_marker() == "o"] == [1]


def test_negative_scores_and_power_on_gradiometers_stay_negative(gradiometers):
    info, X, y = gradiometers
    options = {"estimator": scaled_svc(), "scoring": "neg_mean_absolute_error", "cv": 2}
    lights = searchlight(X, y, info=info, radius=0.04, **options)
    scores = lights.get_scores()
    for figure in (lights.plot(0), scores.plot_topomap(0, show=False)):
        assert topomaps(figure)[0].images[0].get_array().max() < -0.2
    power = (X**2 * (5 - 4 * y[:, None, None]))[:, :, None]
    tfr = mne.time_frequency.EpochsTFRArray(info, power, np.zeros(1), np.array([10.0]))
    assert np.median(topomaps(decode(tfr, y).plot(0))[0].images[0].get_array().compressed()) < 0


def test_regions_get_named_curves_and_no_map():
    lights = searchlight(make_trials(), patches={"left $": ["Cz", "C3"], "right $": ["C4", "Pz"]})
    figure = lights.plot()
    curves = {line.get_label(): line.get_ydata() for line in figure.axes[0].lines}
    assert_allclose([curves["left $"], curves["right $"]], lights.scores.mean(axis=0))
    assert not topomaps(figure)
    with pytest.raises(ValueError, match="no one place"):
        lights.plot(0.02)


def test_negative_scores_on_gradiometers_stay_negative_on_given_axes(gradiometers):
    info, X, y = gradiometers
    scores = searchlight(X, y, info=info, cv=2, radius=0.05).get_scores()
    scores.data -= 1.5
    figure = scores.plot_topomap(axes=plt.subplots(1, 3)[1], show=False)
    assert figure.axes[0].images[0].get_array().mean() < 0
