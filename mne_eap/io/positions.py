"""Sensor positions, and one value for each of them, which is what a topomap needs."""

import mne
import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from ..core.normalization import divide

_SAME_PLACE = 0.002  # metres: the axes of one sensor are this close, and no two sensors are
_LEAST_RADIAL = 0.7  # of the array's usual cosine: an axis beyond 45 degrees is tangential


def read_positions(info: mne.Info) -> tuple[np.ndarray, np.ndarray]:
    """Return each channel's position in metres, and whether it has one."""
    positions = np.array([channel["loc"][:3] for channel in info["chs"]])
    return positions, np.isfinite(positions).all(axis=1) & positions.any(axis=1)


def find_places(info: mne.Info, kind: str) -> np.ndarray:
    """Mark the channels of one type at each place that has any, shape (n_places, n_channels)."""
    positions, placed = read_positions(info)
    rows = np.flatnonzero(placed & (np.array(info.get_channel_types()) == kind))
    count, places = connected_components(cdist(positions[rows], positions[rows]) < _SAME_PLACE)
    members = np.zeros((count, len(positions)), bool)
    members[places, rows] = True
    return members


def spans_a_map(info: mne.Info, kind: str) -> bool:
    """Whether MNE can map the channels of a type. It fails on four or more along one line."""
    places = read_positions(info)[0][find_places(info, kind).argmax(axis=1), :2]
    if len(places) < 4:
        return len(places) > 1
    return np.linalg.matrix_rank(places - places[0], tol=_SAME_PLACE) > 1


def merge_places(
    evoked: mne.Evoked, kind: str, mask: np.ndarray | None, is_field: bool
) -> tuple[mne.EvokedArray, np.ndarray | None]:
    """Return one value for each place that has channels of ``kind``, and the mask of any of them.

    Of a field, that is the RMS of a pair of gradiometers, and the most radial axis of an optically
    pumped magnetometer. Anything else is the mean. Gradiometers come back typed as magnetometers,
    since MNE would always take their RMS, and would drop one whose partner is missing.
    """
    members = find_places(evoked.info, kind)
    if is_field and kind == "mag" and members.sum() > len(members):
        members = find_radial_axes(evoked.info, members)
    shares, data = members / members.sum(axis=1, keepdims=True), evoked.data
    info = mne.pick_info(evoked.info, members.argmax(axis=1), verbose="error")
    info["projs"].clear()
    info["bads"] = []  # a channel that was picked by name is part of the map, even if it is bad
    values = np.sqrt(shares @ data**2) if is_field and kind == "grad" else shares @ data
    merged = mne.EvokedArray(values, info, verbose="error").shift_time(evoked.times[0])
    if kind == "grad":
        merged.set_channel_types(dict.fromkeys(info.ch_names, "mag"), on_unit_change="ignore")
    return merged, None if mask is None else members @ np.asarray(mask, bool)


def find_radial_axes(info: mne.Info, members: np.ndarray) -> np.ndarray:
    """Narrow each place of ``members`` to its radial axis. One that has lost it drops out."""
    locations = np.nan_to_num([channel["loc"] for channel in info["chs"]])
    places = locations[members.argmax(axis=1), :3]
    sphere = np.linalg.lstsq(np.c_[2 * places, np.ones(len(places))], np.vecdot(places, places))[0]
    radii = locations[:, :3] - sphere[:3]
    cosines = divide(np.abs(np.vecdot(radii, locations[:, 9:])), np.linalg.norm(radii, axis=1))
    cosines = np.where(members, cosines, -1)
    kept = cosines.max(axis=1) >= _LEAST_RADIAL * np.median(cosines.max(axis=1))
    return cosines.argmax(axis=1)[kept, np.newaxis] == np.arange(members.shape[1])
