"""Files of EEGLAB, FieldTrip, KIT and MNE, written here with simulated trials."""

import struct

import mne
import numpy as np
import pytest
from helpers import make_cap, plant
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from mne_eap import decode, read_epochs, read_result
from mne_eap.command import main

Y = np.arange(40) % 2


@pytest.fixture
def cap():
    epochs = make_cap(40)
    plant(epochs, ["C3", "C4", "Cz"], [2, 3], 2e-5)
    return epochs.shift_time(-0.02)


def cell(values):
    return np.fromiter(values, object)


def records(rows, names):
    return np.array(rows, [(name, object) for name in names.split()])


def best_score(file, *contrast):
    main(["decode", str(file), "--out", str(file.parent), "--quiet", "--contrast", *contrast])
    return read_result(file.with_name("result.h5")).scores.mean(axis=0).max()


def write_eeglab(folder, cap, events, has_table=True, start=-0.02, **fields):
    """``events`` lists the (type, milliseconds, position) of each epoch's events."""
    flat = [
        (kind, 6 * trial + 1 + ms / 10 - 100 * start, position, trial + 1.0)
        for trial, own in enumerate(events)
        for kind, ms, position in own
    ]
    table = [tuple(cell(each[k] for each in own) for k in range(3)) for own in events]
    content = {
        "data": 1e6 * cap.get_data().transpose(1, 2, 0),
        **{"nbchan": 32.0, "pnts": 6.0, "trials": 40.0, "srate": 100.0},
        **{"xmin": start, "xmax": start + 0.05},
        "chanlocs": records([(name,) for name in cap.ch_names], "labels"),
        "event": records(flat, "type latency position epoch"),
        "epoch": records(table, "eventtype eventlatency eventposition") if has_table else [],
    }
    savemat(folder / "x.set", {"EEG": content | fields}, appendmat=False)
    return folder / "x.set"


@pytest.mark.parametrize("has_table", [True, False])
@pytest.mark.parametrize(
    ("events", "contrast"),
    [
        ([[("ab"[k], 0.0, 1.0), ("ba"[k], 30.0, 1.0)] for k in Y], ("b", "a")),
        ([[(12.0 - k, -20.0, 1.0), (11.0 + k, 0.0, 1.0)] for k in Y], ("12", "11")),
        (
            [[("square", 0.0, k + 1.0), ("rt", 20.0, [])][: 1 + t % 3] for t, k in enumerate(Y)],
            ("position == 2", "position == 1"),
        ),
        ([[(f"B{k + 1},11({t})", 0.0, 1.0)] for t, k in enumerate(Y)], ("B2", "B1")),
        ([[(f"B{k + 1}(5)", 0.0, 1.0)] for k in Y], ("B2(5)", "B1(5)")),
        ([[("cue", 0.0, []), ("ab"[k], 0.0, 1.0)] for k in Y], ("b", "cue/a")),
        ([[("ab"[k], -20.0, 1.0)] for k in Y], ("b", "a")),
        (
            [[("key", -5.0, 1.0), ("x", 0.0, k + 1.0)] for k in Y],
            ("position == 2", "position == 1"),
        ),
    ],
    ids=["next trial", "numbers", "field", "bins", "whole bin", "simultaneous", "delay", "near"],
)
def test_an_eeglab_epoch_is_described_by_its_event_at_zero(
    cap, tmp_path, events, contrast, has_table
):
    epochs = read_epochs(write_eeglab(tmp_path, cap, events, has_table))
    assert_allclose(epochs.times, cap.times)
    result = decode(epochs, contrast=contrast)
    assert_array_equal(result.y == contrast[0], Y)
    assert_allclose(result.patterns, decode(cap).patterns, atol=1e-8)


def test_the_command_reads_eeglabs_fields(cap, tmp_path):
    file = write_eeglab(tmp_path, cap, [[("square", 0.0, k + 1.0)] for k in Y])
    assert best_score(file, "position == 1", "position == 2") == 1


@pytest.mark.parametrize("has_table", [True, False])
def test_an_epoch_that_lost_its_event_never_takes_the_next_trials_name(cap, tmp_path, has_table):
    following = [[("ab"[k], 130.0, 1.0)] for k in Y]
    with pytest.raises(ValueError, match="no epoch has an event at 0 ms"):
        read_epochs(write_eeglab(tmp_path, cap, following, has_table, start=0.1))
    events = [[("b", 30.0, 1.0)], [], *[[("ab"[k], 0.0, 1.0)] for k in Y[2:]]]
    with pytest.warns(UserWarning, match="2 of 40 epochs have no event"):
        epochs = read_epochs(write_eeglab(tmp_path, cap, events, has_table))
    assert_array_equal(decode(epochs, contrast=("a", "b")).trials, np.arange(2, 40))


def test_simultaneous_events_keep_each_their_fields(cap, tmp_path):
    events = [[("DIN", 0.0, 0.0), ("x", 0.0, k + 1.0)] for k in Y]
    with pytest.warns(UserWarning, match="differ in the fields position"):
        metadata = read_epochs(write_eeglab(tmp_path, cap, events)).metadata
    assert_array_equal(metadata["position_x"], Y + 1)
    assert metadata["position"].isna().all()


def test_epochs_that_are_marked_for_rejection_are_dropped(cap, tmp_path):
    marks = {"rejmanual": 1.0 * (np.arange(40) < 3)}
    file = write_eeglab(tmp_path, cap, [[("ab"[k], 0.0, 1.0)] for k in Y], reject=marks)
    with pytest.warns(UserWarning, match="3 of 40 epochs are marked"):
        assert_allclose(read_epochs(file).get_data(), cap.get_data()[3:])


def test_mnes_export_of_epochs_without_time_zero_keeps_its_conditions(cap, tmp_path):
    cap.crop(0.01).export(tmp_path / "x.set")
    assert_array_equal(read_epochs(tmp_path / "x.set").events[:, 2], cap.events[:, 2])


def write_fieldtrip(folder, cap, unit=1e6, variable="data", **fields):
    content = {
        "trial": cell(unit * cap.get_data()),
        "time": cell([cap.times] * 40),
        "label": cell(cap.ch_names),
        "fsample": 100.0,
        "trialinfo": np.c_[Y + 1.0, np.linspace(0, 1, 40)],
    }
    savemat(folder / "x.mat", {variable: content | fields})
    return folder / "x.mat"


@pytest.mark.parametrize("unit", [1, 1e6])
def test_fieldtrip_epochs_come_in_volts_with_their_trialinfo(cap, tmp_path, unit):
    cap.rename_channels({"Fp1": "VEOG", "Fp2": "Status", "F7": "FCC3h", "F3": "M1"})
    with pytest.warns(UserWarning, match="no known type.*: Status"):
        epochs = read_epochs(write_fieldtrip(tmp_path, cap, unit, "data_clean"))
    assert epochs.get_channel_types(["VEOG", "Status", "C3"]) == ["eog", "misc", "eeg"]
    assert_allclose(epochs.get_data("eeg"), cap.get_data(cap.ch_names[1:29] + cap.ch_names[30:]))
    assert_allclose(epochs.times, cap.times)
    assert len(epochs["trialinfo2 > 0.5"]["2"]) == 10


def test_the_command_reads_fieldtrips_timelocked_trials(cap, tmp_path):
    file = write_fieldtrip(tmp_path, cap, trial=cap.get_data(), time=cap.times, elec=[])
    assert best_score(file, "1", "2") == 1


def test_a_fieldtrip_trial_of_nan_does_not_change_the_unit(cap, tmp_path):
    cap.get_data(copy=False)[3] = np.nan
    assert_allclose(read_epochs(write_fieldtrip(tmp_path, cap, 1)).get_data(), cap.get_data())


def test_fieldtrips_meg_has_its_types_and_the_units_of_its_header(cap, tmp_path):
    names, kinds = cell(cap.ch_names), cell(["refgrad", "megmag"] + ["megplanar"] * 30)
    grad = {"label": names, "chantype": kinds, "chanunit": cell(["T/cm"] * 32)}
    hdr = {"label": names, "chanunit": cell(["T", "fT"] + ["T/m"] * 30)}
    epochs = read_epochs(write_fieldtrip(tmp_path, cap, 1, grad=grad, hdr=hdr))
    assert epochs.get_channel_types()[:3] == ["ref_meg", "mag", "grad"]
    assert_allclose(epochs.get_data()[:, 2:], cap.get_data()[:, 2:])
    assert_allclose(epochs.get_data()[:, 1], 1e-15 * cap.get_data()[:, 1])


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize("system", ["ctf", "neuromag"])
def test_fieldtrip_sensors_have_the_nose_at_the_top(cap, tmp_path, system, stated):
    right, front, up = expected = np.array([each["loc"][:3] for each in cap.info["chs"]]).T
    positions = 1e3 * (np.c_[front, -right, up] if system == "ctf" else expected.T)
    elec = {"label": cell(cap.ch_names), "chanpos" if stated else "pnt": positions}
    elec |= {"coordsys": system, "unit": "mm"} if stated else {}
    epochs = read_epochs(write_fieldtrip(tmp_path, cap, elec=elec))
    assert_allclose([each["loc"][:3] for each in epochs.info["chs"]], expected.T, atol=1e-9)


def test_fieldtrip_sensors_that_may_face_either_way_are_not_mapped(cap, tmp_path):
    cap.rename_channels({name: f"E{k}" for k, name in enumerate(cap.ch_names)})
    positions = [each["loc"][:3] for each in cap.info["chs"]]
    elec = {"label": cell(cap.ch_names), "chanpos": positions, "unit": "m"}
    with pytest.warns(UserWarning, match="no known coordsys"):
        epochs = read_epochs(write_fieldtrip(tmp_path, cap, elec=elec))
    assert "too few sensor positions" in decode(epochs).plot(show=False).axes[0].get_xlabel()


def test_a_mat_file_without_trials_says_so(tmp_path):
    savemat(tmp_path / "x.mat", {"data": np.eye(2)})
    with pytest.raises(ValueError, match="one FieldTrip structure"):
        read_epochs(tmp_path / "x.mat")


def write_kit(file, counts, kind=3):
    """Write the parts of a KIT file that MNE reads, with two samples before the trigger."""
    n_trials, n_channels, n_times = counts.shape
    system = struct.pack("<3i256si256s", 2, 4, 34, b"", n_channels, b"") + bytes(188)
    parts = {
        1: system + struct.pack("<d3i", 10.0, 0, 16, 12),
        4: b"".join(
            struct.pack("<i5d", 2, 20 * k, k**2, 100, 10, 0).ljust(68, b"\0")
            for k in range(n_channels)
        ),
        5: np.tile([0, 1e-12], n_channels).tobytes(),
        7: bytes(4),
        8: struct.pack("<id4i", kind, 100.0, n_times, 2, 1, n_trials),
        9: counts.transpose(0, 2, 1).astype("<i2").tobytes(),
    }
    directory, offset = np.tile([0, 68, 0, 0], (32, 1)), 32 * 16
    directory[0, 1:] = 16, 32, 32
    for index, part in parts.items():
        directory[index, 0], offset = offset, offset + len(part)
    file.write_bytes(directory.astype("<i4").tobytes() + b"".join(parts.values()))


def test_kit_epochs_take_their_events_from_a_file_and_their_zero_from_the_header(cap, tmp_path):
    counts, file = (1e8 * cap.get_data()[:, :8]).round(), tmp_path / "x.sqd"
    write_kit(file, counts)
    with pytest.raises(ValueError, match=r"does not list its conditions.*x-eve\.txt"):
        read_epochs(file)
    mne.write_events(tmp_path / "other-eve.txt", cap.events)
    epochs = read_epochs(file, events=tmp_path / "other-eve.txt")
    assert_allclose(epochs.times, cap.times)
    assert np.corrcoef(epochs.get_data().ravel(), counts.ravel())[0, 1] == pytest.approx(1)
    mne.write_events(tmp_path / "x-eve.txt", cap.events)
    assert best_score(file, "1", "2") == 1
    write_kit(file, counts, kind=1)
    with pytest.raises(ValueError, match="no KIT epochs"):
        read_epochs(file)


@pytest.mark.parametrize(("name", "naming"), [("x-epo.fif", "neuromag"), ("x_epo.fif", "bids")])
def test_a_split_file_is_read_whole_or_not_at_all(tmp_path, name, naming):
    first, second, *_ = make_cap(100, 600).save(tmp_path / name, "5MB", split_naming=naming)
    assert len(read_epochs(first)) == 100
    with pytest.raises(ValueError, match=f"later part.*{first.name}"):
        read_epochs(second)
    second.write_bytes(second.read_bytes()[:500])
    with pytest.raises(ValueError, match=r"cannot be read as epochs: (?!it holds)"):
        read_epochs(first)
    second.unlink()
    with pytest.raises(ValueError, match=f"{second.name} is missing"):
        read_epochs(first)
