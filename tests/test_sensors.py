"""Simulated arrays of OPMs, of CTF's compensated sensors, and of sensors without positions."""

import mne
import numpy as np
import pytest
from helpers import make_cap, plant
from mne.io.constants import FIFF
from numpy.testing import assert_allclose, assert_array_equal

from mne_eap import (
    EAPSlidingEstimator,
    GroupResult,
    decode,
    plot_importances,
    read_result,
    searchlight,
)

CAP = make_cap(40)
PLACES = np.array([each["loc"][:3] for each in CAP.info["chs"]])


def make_meg(axes, coil=FIFF.FIFFV_COIL_QUSPIN_ZFOPM_MAG2):
    """Return noise on sensors at the places of a cap; of ``axes``, 0 is the radial one."""
    info = mne.create_info(
        [f"{name}-{axis}" for name in CAP.ch_names for axis in axes], 100.0, "mag"
    )
    info["dev_head_t"] = mne.transforms.Transform("meg", "head")
    for index, channel in enumerate(info["chs"]):
        place, axis = PLACES[index // len(axes)], axes[index % len(axes)]
        frame = np.linalg.svd((place - PLACES.mean(axis=0) * [1, 1, 0] - [0, 0, 0.04])[None])[2]
        channel["loc"][:] = np.r_[1.2 * place, np.roll(frame, 2 - axis, axis=0).ravel()]
        channel["coil_type"] = coil
    data = 1e-13 * np.random.default_rng(0).standard_normal((40, info["nchan"], 6))
    return mne.EpochsArray(data, info, CAP.events, event_id=CAP.event_id)


def first_map(figure):
    return next(axes for axes in figure.axes if axes.images).images[0].get_array().filled(0)


@pytest.mark.parametrize("axes", [(1, 0), (1, 0, 2)])
def test_opms_are_mapped_by_their_radial_axis(axes):
    epochs = make_meg(axes)
    plant(epochs, ["C3-0"], [2], 1e-12)
    plant(epochs, ["P4-1"], [2], 2e-12)
    result = decode(epochs, n_permutations=19, rng=0)
    radial = result.get_pattern().pick([f"{name}-0" for name in CAP.ch_names])
    figure = result.plot([0.02], show=False)
    assert_allclose(first_map(figure), first_map(radial.plot_topomap([0.02], show=False)), atol=1)
    epochs.info["bads"] = ["P4-0"]
    without = decode(epochs).plot([0.02], show=False)
    assert first_map(without).max() < 1.2 * first_map(figure).max()
    assert "Mag, radial\n(31 of 32)" in [each.get_ylabel() for each in without.axes]
    assert "Mag, radial" in [each.get_ylabel() for each in figure.axes]
    assert first_map(
        plot_importances({"eap": result.patterns[:, 2]}, result.info, show=False)
    ).any()


@pytest.mark.parametrize("axes", [(0,), (0, 1), (0, 1, 2)])
def test_an_opms_default_patch_has_every_axis_of_its_neighbours(axes):
    lights, single = (searchlight(make_meg(each).crop(0, 0.01), cv=2) for each in (axes, (0,)))
    for index, patch in enumerate(lights.patches):
        expected = single.patches[index // len(axes)]
        assert_array_equal(patch // len(axes), np.repeat(expected, len(axes)))
    assert 3 < np.median([len(each) for each in single.patches]) < 9
    assert first_map(lights.plot(show=False)).any()
    assert first_map(lights.get_scores().plot_joint([0], show=False)).any()
    assert first_map(lights.get_scores().plot_topomap([0], show=False)).any()


def test_sensors_without_a_place_of_their_own_leave_a_map_of_the_rest():
    epochs = make_cap(40)
    plant(epochs, ["C3"], [2], 8e-6)
    epochs.info["chs"][0]["loc"][:] = np.nan
    result = decode(epochs)
    figure, rest = result.plot([0.02], show=False), result.get_pattern().drop_channels("Fp1")
    assert_allclose(first_map(figure), first_map(rest.plot_topomap([0.02], show=False)), atol=1e-3)
    assert "EEG\n(31 of 32)" in [each.get_ylabel() for each in figure.axes]
    epochs.info["chs"][1]["loc"][:] = epochs.info["chs"][2]["loc"]
    assert first_map(decode(epochs).plot([0.02], show=False)).max() > 5


def test_sensors_on_a_line_get_scores_and_no_map():
    figure = decode(CAP, picks=["Fz", "Cz", "Pz", "Oz"]).plot(show=False)
    assert "too few sensor positions" in figure.axes[0].get_xlabel()
    assert first_map(decode(CAP, picks=["C3", "Pz"]).plot([0], show=False)).any()


def make_ctf():
    epochs = make_meg((0,), FIFF.FIFFV_COIL_CTF_GRAD | 3 << 16)
    info, names = epochs.info, epochs.ch_names
    for channel in info["chs"][:3]:
        channel.update(kind=FIFF.FIFFV_REF_MEG_CH, coil_type=FIFF.FIFFV_COIL_CTF_REF_MAG)
    matrix = {"nrow": 29, "ncol": 3, "row_names": names[3:], "col_names": names[:3]}
    matrix["data"] = np.random.default_rng(0).uniform(-0.5, 0.5, (29, 3))
    calibrations = {"rowcals": np.ones(29), "colcals": np.ones(3), "save_calibrated": False}
    info["comps"].append({"kind": 3, "ctfkind": 0x47334252, "data": matrix} | calibrations)
    return epochs


def test_a_compensated_pattern_has_the_forward_model_of_the_average(tmp_path):
    epochs = make_ctf()
    sphere = mne.make_sphere_model((0, 0, 0.04), None)
    source = mne.setup_volume_source_space(
        pos={"rr": np.array([[0.02, 0, 0.07]]), "nn": np.eye(3)[:1]}
    )

    def lead_field(evoked):
        forward = mne.make_forward_solution(evoked.info, None, source, sphere, eeg=False)
        return forward["sol"]["data"]

    result = decode(epochs, n_permutations=19, rng=0)
    result.save(tmp_path / "result.h5")
    result.get_pattern().save(tmp_path / "pattern-ave.fif")
    patterns = [
        EAPSlidingEstimator().fit(epochs).get_pattern(),
        read_result(tmp_path / "result.h5").get_pattern(),
        mne.read_evokeds(tmp_path / "pattern-ave.fif")[0],
        GroupResult([result] * 2).get_pattern(),
    ]
    expected = lead_field(epochs.average())
    for pattern in patterns:
        assert_allclose(lead_field(pattern), expected, rtol=1e-3)
    one = searchlight(epochs, patches=[[5, 6]], cv=2).get_pattern(patch=0)
    assert_allclose(lead_field(one), expected[2:4])

    pattern = result.get_pattern()
    assert_array_equal(pattern.data, np.r_[result.patterns, np.zeros((3, 6))])
    assert result.get_mask().shape == pattern.data.shape
    assert first_map(pattern.plot_topomap([0], mask=result.get_mask(), show=False)).any()
    assert first_map(result.plot([0], show=False)).any()
