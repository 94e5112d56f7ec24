"""Time-frequency and source-space trials."""

import mne
import numpy as np
import pytest
from helpers import cosine, make_cap
from mne.time_frequency import AverageTFR, EpochsTFRArray
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import ConvexHull

from mne_eap import GroupResult, decode, searchlight

FOCUS = ["O1", "Oz", "O2"]


@pytest.fixture(scope="module")
def power():
    """The "b" trials have a burst of 20 Hz at 0.4 s, in a random phase."""
    with mne.use_log_level("warning"):
        epochs = make_cap(80, 100)
        phases = np.random.default_rng(1).uniform(0, 2 * np.pi, (40, 1, 1))
        burst = np.sin(40 * np.pi * epochs.times + phases) * np.exp(
            -((epochs.times - 0.4) ** 2) / 0.01
        )
        epochs.get_data(copy=False)[1::2, np.isin(epochs.ch_names, FOCUS)] += 1e-6 * burst
        return epochs.compute_tfr("morlet", [10.0, 20.0, 35.0], n_cycles=5, decim=20)


@pytest.fixture(scope="module")
def src(tmp_path_factory):
    """Two spheres for hemispheres, with 66 sources each."""
    folder = tmp_path_factory.mktemp("subjects")
    (folder / "ball/surf").mkdir(parents=True)
    points = np.random.default_rng(0).standard_normal((2000, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    triangles = ConvexHull(points).simplices
    inward = np.linalg.det(points[triangles]) < 0
    triangles[inward] = triangles[inward, ::-1]
    for side, x in (("lh", -31), ("rh", 31)):
        mne.write_surface(folder / f"ball/surf/{side}.white", 30 * points + [x, 0, 0], triangles)
        mne.write_surface(folder / f"ball/surf/{side}.sphere", 100 * points, triangles)
    return mne.setup_source_space(
        "ball", "oct3", subjects_dir=folder, add_dist=False, verbose=False
    )


def make_estimates(src, kind=mne.SourceEstimate, seed=0):
    """Sources near number 80 respond at 120 ms to the trials labelled 1."""
    places = np.concatenate([space["rr"][space["vertno"]] for space in src])
    truth = np.outer(np.linalg.norm(places - places[80], axis=1) < 0.021, [0, 0, 1.5e-9, 0])
    rng, y = np.random.default_rng(seed), np.arange(80) % 2
    vertices = [space["vertno"] for space in src]
    noise = 1e-9 * rng.standard_normal((80, *truth.shape))
    return (
        [kind(each, vertices, 0.1, 0.01, "ball") for each in noise + np.multiply.outer(y, truth)],
        y,
        truth,
    )


@pytest.mark.parametrize("options", [{}, {"whiten": True, "generalize": True}], ids=str)
def test_each_frequency_is_decoded_as_its_own_array(power, options):
    result = decode(power, **options)
    alone = decode(power.data[:, :, 1], power.events[:, 2], **options)
    assert_array_equal(result.scores[:, 1], alone.scores)
    assert_array_equal(result.decision_values[:, 1], alone.decision_values)
    assert_allclose(np.abs(result.fold_patterns[:, :, 1]), np.abs(alone.fold_patterns))


def test_a_burst_is_decoded_at_its_time_and_frequency(power):
    result = decode(power, contrast=("b", "a"), n_permutations=39, rng=0)
    scores, pattern = result.get_scores(), result.get_pattern()
    for each in (scores, pattern):
        assert isinstance(each, AverageTFR)
        assert_allclose(each.times, power.times)
        assert_array_equal(each.freqs, power.freqs)
    assert np.argwhere(result.p_values <= 0.05).tolist() == [[1, 2]]
    assert_array_equal(scores.data[0], result.scores.mean(axis=0))
    difference = power["b"].average().data - power["a"].average().data
    assert cosine(pattern.data[:, 1, 2], difference[:, 1, 2]) > 0.95
    assert pattern.data.max() == pytest.approx(difference.max(), rel=0.2)
    assert {power.ch_names[k] for k in np.flatnonzero(result.get_mask()[:, 1, 2])} == set(FOCUS)
    (figure,) = scores.copy().plot(show=False)
    assert np.mean(figure.axes[-1].get_ylim()) == pytest.approx(0.5)


def test_a_searchlight_finds_the_burst(power):
    lights = searchlight(power, cv=3)
    scores = lights.get_scores()
    assert isinstance(scores, AverageTFR)
    centre, *rest = np.unravel_index(scores.data.argmax(), scores.data.shape)
    assert rest == [1, 2]
    assert power.ch_names[centre] in [*FOCUS, "PO3", "PO4", "Pz"]
    assert power.ch_names[lights.get_pattern().data[:, 1, 2].argmax()] in FOCUS
    assert scores.plot_topomap(show=False).axes[-1].get_title() == "AUC"
    group = GroupResult([lights, lights]).get_pattern()
    assert cosine(group.data[:, 1, 2], lights.get_pattern().data[:, 1, 2]) > 0.95


def test_windows_and_bad_channels_of_power(power):
    power = power.copy()
    power.info["bads"] = ["Cz"]
    pattern = decode(power, window=0.4, step=0.4).get_pattern()
    assert pattern.data.shape == (31, 3, 2)
    assert_allclose(pattern.times, [0.1, 0.5])
    assert pattern.sfreq == pytest.approx(2.5)


def test_decimated_power_with_the_info_of_its_epochs(power):
    tfr = EpochsTFRArray(make_cap(2).info, power.data, power.times, power.freqs)
    assert_allclose(decode(tfr, power.events[:, 2], window=0.4).times, [0.1, 0.3, 0.5, 0.7])


def test_complex_power_and_other_frequencies_are_refused(power):
    with pytest.raises(ValueError, match="output='power'"):
        decode(make_cap(10, 100).compute_tfr("morlet", [20.0], n_cycles=3, output="complex"))
    with pytest.raises(ValueError, match="frequencies differ"):
        decode(power[:40].crop(fmax=20), test=power[40:].crop(fmin=20))


def test_source_estimates_are_decoded_as_their_array(src):
    estimates, y, truth = make_estimates(src)
    result = decode((each for each in estimates), y)
    assert_array_equal(result.scores, decode(np.array([each.data for each in estimates]), y).scores)
    pattern = result.get_pattern()
    assert (type(pattern), pattern.subject) == (mne.SourceEstimate, "ball")
    assert all(map(np.array_equal, pattern.vertices, estimates[0].vertices, strict=True))
    assert_allclose(pattern.times, estimates[0].times)
    assert cosine(pattern.data[:, 2], truth[:, 2]) > 0.75

    picked = decode(estimates, y, picks=[80, 3], window=0.02, step=0.02, n_permutations=19, rng=0)
    part = picked.get_pattern()
    assert [each.tolist() for each in part.vertices] == [
        [src[0]["vertno"][3]],
        [src[1]["vertno"][14]],
    ]
    assert_allclose(part.times, [0.105, 0.125])
    assert part.data[1, 1] == pytest.approx(0.75e-9, rel=0.4)
    assert picked.get_mask().tolist() == [[False, False], [False, True]]


@pytest.mark.parametrize(("radius", "volume"), [(None, False), (0.02, False), (0.02, True)])
def test_a_searchlight_finds_the_source(src, radius, volume):
    kind = mne.VolSourceEstimate if volume else mne.SourceEstimate
    if volume:
        src = mne.setup_volume_source_space(pos=15.0, sphere=(0, 0, 0, 0.055))
    estimates, y, truth = make_estimates(src, kind)
    lights = searchlight(estimates, y, src=src, radius=radius, cv=3)
    scores = lights.get_scores()
    assert type(scores) is kind
    centre, window = np.unravel_index(scores.data.argmax(), scores.data.shape)
    assert truth[centre, window]
    assert cosine(lights.get_pattern().data[:, 2], truth[:, 2]) > 0.75
    assert volume or all(len(set(patch < 66)) == 1 for patch in lights.patches)
    assert 4 < np.mean(list(map(len, lights.patches))) < 30


def test_estimates_of_a_label_keep_their_neighbours(src):
    estimates, y, _ = make_estimates(src)
    label = mne.Label(src[1]["vertno"][10:40], hemi="rh", subject="ball")
    whole = searchlight(estimates, y, src=src, picks=np.arange(76, 106), cv=2)
    part = searchlight([each.in_label(label) for each in estimates], y, src=src, cv=2)
    assert_array_equal(part.scores, whole.scores)
    region = searchlight(estimates, y, patches={"mine": label}, cv=2)
    assert_array_equal(region.get_pattern(patch="mine").vertices[1], label.vertices)


def test_a_group_of_source_searchlights_has_the_rows_of_its_estimate(src):
    subjects = [make_estimates(src, seed=seed)[:2] for seed in range(2)]
    group = GroupResult([searchlight(*each, patches=[[80, 81], [3, 4]]) for each in subjects])
    assert_array_equal(group.get_scores().data, group.scores.mean(axis=0))
    assert group.scores[:, :, 2].mean(axis=0).argmax() == 1
    assert np.abs(group.get_pattern().rh_data[0]).argmax() == 2


def test_a_radius_of_one_grid_step_reaches_all_six_neighbours():
    src = mne.setup_volume_source_space(pos=20.0, sphere=(0, 0, 0, 0.07))
    estimates, y, _ = make_estimates(src, mne.VolSourceEstimate)
    found = [
        searchlight(estimates[:8], y[:8], src=src, radius=each, cv=2) for each in (0.02, 0.021)
    ]
    assert list(map(list, found[0].patches)) == list(map(list, found[1].patches))


def test_bad_source_input_names_its_cause(src):
    estimates, y, _ = make_estimates(src)
    with pytest.raises(ValueError, match="requires y"):
        decode(estimates)
    with pytest.raises(TypeError, match="for each trial"):
        decode(estimates[0], y)
    with pytest.raises(ValueError, match="0 and 79 differ"):
        decode([*estimates[:-1], estimates[-1].copy().crop(0.11)], y)
    with pytest.raises(ValueError, match="as src"):
        searchlight(estimates, y)
    with pytest.raises(ValueError, match="not the source space"):
        searchlight(estimates, y, src=mne.setup_volume_source_space(pos=30.0))
    points = mne.setup_volume_source_space(pos=15.0, sphere=(0, 0, 0, 0.055))
    with pytest.raises(ValueError, match="Pass a radius"):
        searchlight(make_estimates(points, mne.VolSourceEstimate)[0], y, src=points)
    estimates[5].data[70, 1] = np.nan
    with pytest.raises(ValueError, match=r"NaN in trial 5, channel rh \d+, sample 1 \(0.11 s\)"):
        decode(estimates, y)
