"""A spherical head under 70 EEG electrodes and 102 Vectorview magnetometers."""

import mne
import numpy as np

# Head-frame position of the MEG device's origin, in metres: centres the head in the helmet.
_DEVICE_ORIGIN = (0.0, 0.012, 0.06)


def make_info(sfreq: float) -> mne.Info:
    """Describe the sensors, from layouts that ship with MNE."""
    meg = mne.channels.read_meg_canonical_info("neuromag")
    meg = mne.pick_info(meg, mne.pick_types(meg, meg="mag"))
    cap = mne.channels.make_standard_montage("mgh70")
    types = ["eeg"] * len(cap.ch_names) + ["mag"] * len(meg.ch_names)
    info = mne.create_info(cap.ch_names + meg.ch_names, sfreq, types)
    info.set_montage(cap)
    for channel, sensor in zip(info["chs"][len(cap.ch_names) :], meg["chs"], strict=True):
        channel.update(loc=sensor["loc"], coil_type=sensor["coil_type"])
    device_to_head = np.eye(4)
    device_to_head[:3, 3] = _DEVICE_ORIGIN
    info["dev_head_t"] = mne.Transform("meg", "head", device_to_head)
    return info


def dipole_fields(info: mne.Info, positions: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Compute the fields of unit dipoles, with the EEG on an average reference.

    ``positions`` are metres from the centre of the head and ``moments`` are directions, both
    of shape (n_dipoles, 3). The result is (n_channels, n_dipoles), in V/Am and T/Am.
    """
    sphere = mne.make_sphere_model("auto", "auto", info)
    moments = moments / np.linalg.norm(moments, axis=1, keepdims=True)
    sources = mne.setup_volume_source_space(pos={"rr": positions + sphere["r0"], "nn": moments})
    forward = mne.make_forward_solution(info, trans=None, src=sources, bem=sphere)
    rows = [forward["sol"]["row_names"].index(name) for name in info.ch_names]
    gain = forward["sol"]["data"][rows].reshape(len(rows), len(positions), 3)
    fields = np.einsum("cdk,dk->cd", gain, moments)
    eeg = mne.pick_types(info, eeg=True)
    fields[eeg] -= fields[eeg].mean(axis=0)
    return fields
