"""Gradiometers as one value for each place, which is what a topomap needs."""

import mne
import numpy as np


def merge_gradiometers(
    evoked: mne.Evoked, mask: np.ndarray | None, as_rms: bool
) -> tuple[mne.EvokedArray, np.ndarray | None]:
    """Return each pair's RMS or mean, typed as a magnetometer, and the mask of either channel.

    MNE would always take the RMS, which is wrong for values with a sign, and would drop a channel
    whose partner is missing.
    """
    rows = mne.pick_types(evoked.info, meg="grad")
    places = np.round([evoked.info["chs"][row]["loc"][:3] for row in rows], 4)
    _, firsts, owners = np.unique(places, axis=0, return_index=True, return_inverse=True)
    members = owners.ravel() == np.arange(len(firsts))[:, np.newaxis]
    shares, data = members / members.sum(axis=1, keepdims=True), evoked.data[rows]
    info = mne.pick_info(evoked.info, rows[firsts], verbose="error")
    info["projs"].clear()
    values = np.sqrt(shares @ data**2) if as_rms else shares @ data
    merged = mne.EvokedArray(values, info, verbose="error").shift_time(evoked.times[0])
    merged.set_channel_types(dict.fromkeys(info.ch_names, "mag"), on_unit_change="ignore")
    return merged, None if mask is None else members @ np.asarray(mask, bool)[rows]
