"""The patches of a searchlight: from a radius, an adjacency matrix or lists."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import mne
import numpy as np
from scipy import sparse
from scipy.spatial import KDTree, QhullError

from .features import FeatureLayout
from .messages import warn
from .positions import find_places, read_positions

_MAX_RADIUS = 0.4  # metres; no head or helmet is wider


class Patches(NamedTuple):
    """The patches of a searchlight, as indices among the channels that are decoded."""

    centres: np.ndarray
    members: list[np.ndarray]  # for each centre, sorted
    names: list[str]

    def matrix(self, n_channels: int) -> sparse.csr_array:
        """Return ones of shape (n_patches, n_channels) where a patch holds a channel."""
        starts = np.cumsum([0, *map(len, self.members)])
        entries = (np.ones(starts[-1]), np.concatenate(self.members), starts)
        return sparse.csr_array(entries, (len(self.members), n_channels))


def make_patches(
    layout: FeatureLayout, info: mne.Info | None, radius: Any, adjacency: Any, lists: Any, src: Any
) -> Patches:
    """Make the patches of the picked channels; ``info`` describes all the input's channels."""
    if sum(each is not None for each in (radius, adjacency, lists)) > 1:
        raise ValueError("Give one of radius, adjacency and patches, not several.")
    if src is not None and layout.sources is None:
        raise ValueError("src was given, but the trials are not source estimates.")
    if lists is not None:
        return Patches(*read_regions(lists, layout))
    if isinstance(adjacency, list) and not _is_square_of_flags(adjacency):
        raise ValueError("adjacency must be a matrix. Pass lists of channels as patches.")
    if adjacency is not None:
        matrix = _read_adjacency(adjacency, layout)
    elif radius is not None:
        matrix = _within(radius, *_locate(layout, src))
    elif layout.sources is not None:
        matrix = _source_adjacency(layout, src)
    else:
        matrix = _sensor_adjacency(layout, info)
    matrix = sparse.csr_array((matrix != 0) + sparse.eye_array(len(layout.picks), dtype=bool))
    matrix.sort_indices()
    members = np.split(matrix.indices.astype(np.intp), matrix.indptr[1:-1])
    return Patches(np.arange(len(members)), members, list(map(str, layout.names or layout.picks)))


def _is_square_of_flags(rows: list[Any]) -> bool:
    return all(np.shape(row) == (len(rows),) and set(row) <= {0, 1} for row in rows)


def _locate(layout: FeatureLayout, src: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return each channel's position in metres, and its type; a source's type is its space."""
    if layout.sources is not None:
        rows = _rows_in(src, layout)
        positions = np.concatenate([space["rr"][space["vertno"]] for space in src])
        return positions[rows], layout.sources.points[:, 0]
    fix = "Set a montage, or pass adjacency or patches."
    if layout.info is None:
        raise ValueError(f"An array has no sensor positions without info. {fix}")
    positions, placed = read_positions(layout.info)
    if names := np.array(layout.info.ch_names)[~placed].tolist():
        raise ValueError(f"{len(names)} channels have no position, such as {names[:5]}. {fix}")
    return positions, np.array(layout.info.get_channel_types())


def _rows_in(src: Any, layout: FeatureLayout) -> np.ndarray:
    """Find each source among the vertices that ``src`` uses."""
    assert layout.sources is not None
    if not isinstance(src, mne.SourceSpaces):
        raise ValueError(
            "A searchlight over source estimates needs their source space as src, such as "
            "inverse_operator['src']. Alternatively, pass adjacency or patches."
        )
    subjects = {each for each in (layout.sources.subject, src[0].get("subject_his_id")) if each}
    used = [(space, vertex) for space, each in enumerate(src) for vertex in each["vertno"].tolist()]
    index = {point: row for row, point in enumerate(used)}
    rows = np.array([index.get(tuple(point), -1) for point in layout.sources.points.tolist()])
    if len(subjects) > 1 or (rows < 0).any():
        raise ValueError(
            f"src is not the source space of the estimates: it lacks {(rows < 0).sum()} of their "
            f"vertices, and the subjects are {sorted(subjects)}."
        )
    return rows


def _within(radius: Any, positions: np.ndarray, kinds: np.ndarray) -> sparse.coo_array:
    if not (isinstance(radius, Real) and 0 <= float(radius) <= _MAX_RADIUS):
        raise ValueError(
            f"radius is in metres and must lie between 0 and {_MAX_RADIUS} (for 4 cm, pass 0.04); "
            f"got {radius!r}."
        )
    if (width := np.ptp(positions, axis=0).max()) > 1:
        raise ValueError(f"Positions must be in metres, but these span {width:.3g}.")
    # The margin keeps rounding errors from excluding grid points that lie exactly at the radius.
    pairs = KDTree(positions).query_pairs(float(radius) * (1 + 1e-4), output_type="ndarray")
    pairs = pairs[kinds[pairs[:, 0]] == kinds[pairs[:, 1]]]
    if radius and (alone := len(positions) - len(np.unique(pairs))) > len(positions) / 2:
        warn(
            f"radius={radius} m leaves {alone} of {len(positions)} channels alone in their patch. "
            "Use a larger radius to include their neighbours."
        )
    return _matrix_of(np.vstack([pairs, pairs[:, ::-1]]), len(positions))


def _matrix_of(pairs: np.ndarray, size: int) -> sparse.coo_array:
    return sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (size, size))


def _source_adjacency(layout: FeatureLayout, src: Any) -> sparse.csr_array:
    rows = _rows_in(src, layout)
    is_grid = src.kind == "volume" and len(src) == 1
    if not (is_grid or all(space.get("use_tris") is not None for space in src)):
        raise ValueError(
            "MNE has an adjacency for ico and oct surfaces and for a single volume, but not for "
            f"this {src.kind} source space. Pass a radius."
        )
    return sparse.csr_array(mne.spatial_src_adjacency(src, verbose="error"))[rows][:, rows]


def _sensor_adjacency(layout: FeatureLayout, info: mne.Info | None) -> sparse.coo_array:
    """Join MNE's adjacency of each channel type."""
    kinds, pairs = _locate(layout, None)[1], [np.empty((0, 2), np.intp)]
    assert info is not None
    assert layout.info is not None
    for kind in np.unique(kinds).tolist():
        if kind not in ("eeg", "mag", "grad"):
            raise ValueError(f"MNE has no adjacency for {kind} channels. Pass a radius.")
        # The axes of a multi-axis sensor get the same neighbours. MNE already handles gradiometer
        # pairs.
        members = (
            np.diag(kinds == kind)[kinds == kind]
            if kind == "grad"
            else find_places(layout.info, kind)
        )
        own = members.argmax(axis=1)
        # MNE chooses a MEG template from the full set of sensors, so it is given all of them. Other
        # channels are triangulated from the picked ones only, so that missing channels leave no
        # holes.
        has_template = kind == "grad" or (
            kind == "mag" and find_places(info, kind).sum(axis=1).max() == 1
        )
        if len(own) < 3 and not has_template:
            pairs.append(np.argwhere(np.outer(kinds == kind, kinds == kind)))
            continue
        array = (
            (info, mne.pick_types(info, kind, exclude=())) if has_template else (layout.info, own)
        )
        try:
            with mne.use_log_level("error"):
                matrix, names = mne.channels.find_ch_adjacency(mne.pick_info(*array), kind)
        except QhullError as error:
            raise ValueError(
                f"The {len(own)} {kind} channels lie on a line, so MNE cannot find their "
                "neighbours. Pass a radius or patches."
            ) from error
        rows = _find_in_template([layout.info.ch_names[k] for k in own], list(names))
        near = sparse.csr_array(matrix)[rows][:, rows].toarray() + np.eye(len(own))
        pairs.append(np.argwhere(members.T @ near @ members))
    return _matrix_of(np.vstack(pairs), len(kinds))


def _find_in_template(names: list[str], template: list[str]) -> list[int]:
    if not set(names) <= set(template):
        # Templates differ in spaces, and lack the serial number of a CTF system.
        names, template = (
            [name.replace(" ", "").split("-")[0] for name in each] for each in (names, template)
        )
    if missing := sorted(set(names) - set(template)):
        raise ValueError(f"MNE's adjacency for this system lacks {missing[:5]}. Pass a radius.")
    return [template.index(name) for name in names]


def _read_adjacency(adjacency: Any, layout: FeatureLayout) -> sparse.csr_array:
    n_picked, rows = len(layout.picks), layout.picks
    if isinstance(adjacency, tuple) and len(adjacency) == 2 and layout.names is not None:
        adjacency, names = adjacency
        rows = np.array(_find_in_template(layout.names, list(names)))
    elif np.shape(adjacency) == (n_picked, n_picked) != (layout.shape[0],) * 2:
        rows = np.arange(n_picked)
    elif np.shape(adjacency) != (layout.shape[0],) * 2:
        raise ValueError(
            f"adjacency must have a row and a column for each of the {layout.shape[0]} channels, "
            f"or of the {n_picked} that are picked; its shape is {np.shape(adjacency)}. To match "
            "by name, pass both of the values that find_ch_adjacency returns."
        )
    return sparse.csr_array(adjacency)[rows][:, rows]


def read_regions(
    lists: Any, layout: FeatureLayout
) -> tuple[np.ndarray, list[np.ndarray], list[str]]:
    """Return the centres, members and names of user-defined patches, among the picked channels.

    If there is a patch around each channel, a patch is dropped when its centre is not picked. Any
    other patch is a region, and is kept with those of its channels that are picked.
    """
    all_names = layout.all_names or list(map(str, range(layout.shape[0])))
    index: dict[Any, int] = {key: k for k, name in enumerate(all_names) for key in (k, name)}
    rows = {channel: row for row, channel in enumerate(layout.picks.tolist())}
    entries = list(lists.values() if isinstance(lists, Mapping) else lists)
    members = [_find_channels(each, index) for each in entries]
    if isinstance(lists, Mapping):
        keys = list(lists)
    elif len(members) == len(all_names) and all(k in each for k, each in enumerate(members)):
        keys = all_names
    else:
        firsts = (all_names[each[0]] if each else None for each in members)
        keys = [
            getattr(each, "name", None) or key for each, key in zip(entries, firsts, strict=True)
        ]
    around_each = set(rows) <= {index.get(key) for key in keys}

    centres, patches, names = [], [], []
    for key, channels in zip(keys, members, strict=True):
        own, centre = [rows[each] for each in channels if each in rows], index.get(key, -1)
        if around_each and centre >= 0 and centre not in rows:
            continue
        names.append(str(key) if centre < 0 else all_names[centre])
        if not own:
            raise ValueError(f"The patch {names[-1]!r} holds no channel that is picked and good.")
        centres.append(rows.get(centre, own[0]))
        patches.append(np.unique(own))
    if not patches:
        raise ValueError("patches is empty.")
    return np.array(centres), patches, names


def _find_channels(channels: Any, index: dict[Any, int]) -> list[int]:
    """Return the indices, among all the input's channels, of one patch's channels."""
    # A Label lists all its surface vertices, not only those that are sources.
    if isinstance(channels, mne.Label):
        names = (f"{channels.hemi} {vertex}" for vertex in channels.vertices)
        return [index[name] for name in names if name in index]
    if np.ndim(channels) != 1:
        raise ValueError(f"Each of patches must be a list of channels; got {channels!r}.")
    for each in channels:
        if isinstance(each, bool) or not isinstance(each, str | Integral) or each not in index:
            raise ValueError(f"patches contains {each!r}, which is not a channel's name or index.")
    return [index[each] for each in channels]
