"""Sensor positions, and merging the channels at one position into one value for a topomap."""

import mne
import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from ..core.normalization import divide

_SAME_PLACE = 0.002  # metres; channels closer than this are axes of the same sensor
# An axis is tangential if its cosine with the radius is below this share of the sensors' median
# (about 45 degrees).
_LEAST_RADIAL = 0.7


def read_positions(info: mne.Info) -> tuple[np.ndarray, np.ndarray]:
    """Return each channel's position in metres, and whether it has one."""
    positions = np.array([channel["loc"][:3] for channel in info["chs"]])
    return positions, np.isfinite(positions).all(axis=1) & positions.any(axis=1)


def find_places(info: mne.Info, kind: str) -> np.ndarray:
    """Group the channels of one type by position, as a mask of shape (n_places, n_channels)."""
    positions, placed = read_positions(info)
    rows = np.flatnonzero(placed & (np.array(info.get_channel_types()) == kind))
    count, places = connected_components(cdist(positions[rows], positions[rows]) < _SAME_PLACE)
    members = np.zeros((count, len(positions)), bool)
    members[places, rows] = True
    return members


def spans_a_map(info: mne.Info, kind: str) -> bool:
    """Whether MNE can draw a topomap of one channel type. Four or more on a line make it fail."""
    places = read_positions(info)[0][find_places(info, kind).argmax(axis=1), :2]
    if len(places) < 4:
        return len(places) > 1
    return np.linalg.matrix_rank(places - places[0], tol=_SAME_PLACE) > 1


def merge_places(
    evoked: mne.Evoked, kind: str, mask: np.ndarray | None, is_field: bool
) -> tuple[mne.EvokedArray, np.ndarray | None]:
    """Merge the channels of type ``kind`` that share a position, and merge ``mask`` likewise.

    If the values are a magnetic field (``is_field``), a pair of gradiometers gives its RMS, and an
    optically pumped magnetometer gives its most radial axis. All other values are averaged. A
    position is marked in the mask if any of its channels is. Gradiometers are returned as
    magnetometers, because MNE would always take their RMS, and would drop one whose partner is
    missing.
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
    """Keep only the radial axis of each sensor in ``members``; drop sensors that lack one."""
    locations = np.nan_to_num([channel["loc"] for channel in info["chs"]])
    places = locations[members.argmax(axis=1), :3]
    sphere = np.linalg.lstsq(np.c_[2 * places, np.ones(len(places))], np.vecdot(places, places))[0]
    radii = locations[:, :3] - sphere[:3]
    cosines = divide(np.abs(np.vecdot(radii, locations[:, 9:])), np.linalg.norm(radii, axis=1))
    cosines = np.where(members, cosines, -1)
    kept = cosines.max(axis=1) >= _LEAST_RADIAL * np.median(cosines.max(axis=1))
    return cosines.argmax(axis=1)[kept, np.newaxis] == np.arange(members.shape[1])
