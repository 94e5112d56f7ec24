"""The patches of a searchlight: from a radius, an adjacency matrix or lists."""

from numbers import Real
from typing import Any, NamedTuple

import mne
import numpy as np
from scipy import sparse
from scipy.spatial import KDTree, QhullError

from .layout import Layout
from .positions import find_places, read_positions
from .regions import read_regions
from .verbosity import warn

_MAX_RADIUS = 0.4  # metres; no head or helmet is wider


class Patches(NamedTuple):
    """Indices among the channels that are decoded."""

    centres: np.ndarray
    members: list[np.ndarray]  # for each centre, sorted
    names: list[str]

    def matrix(self, n_channels: int) -> sparse.csr_array:
        """Return ones of shape (n_patches, n_channels) where a patch holds a channel."""
        starts = np.cumsum([0, *map(len, self.members)])
        entries = (np.ones(starts[-1]), np.concatenate(self.members), starts)
        return sparse.csr_array(entries, (len(self.members), n_channels))


def make_patches(
    layout: Layout, info: mne.Info | None, radius: Any, adjacency: Any, lists: Any, src: Any
) -> Patches:
    """Lay patches over the picked channels; ``info`` describes all those of the input."""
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


def _locate(layout: Layout, src: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return each channel's position in metres, and its type; a source's type is its space."""
    if layout.sources is not None:
        rows = _rows_in(src, layout)
        positions = np.concatenate([space["rr"][space["vertno"]] for space in src])
        return positions[rows], layout.sources.points[:, 0]
    mend = "Set a montage, or pass adjacency or patches."
    if layout.info is None:
        raise ValueError(f"An array has no sensor positions without info. {mend}")
    positions, placed = read_positions(layout.info)
    if names := np.array(layout.info.ch_names)[~placed].tolist():
        raise ValueError(f"{len(names)} channels have no position, such as {names[:5]}. {mend}")
    return positions, np.array(layout.info.get_channel_types())


def _rows_in(src: Any, layout: Layout) -> np.ndarray:
    """Find each source among the vertices that ``src`` uses."""
    assert layout.sources is not None
    if not isinstance(src, mne.SourceSpaces):
        raise ValueError(
            "A searchlight over source estimates needs their source space as src, such as "
            "inverse_operator['src']; or else adjacency or patches."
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
            f"radius is in metres and must lie between 0 and {_MAX_RADIUS}, as 0.04 does for 4 "
            f"cm; got {radius!r}."
        )
    if (width := np.ptp(positions, axis=0).max()) > 1:
        raise ValueError(f"Positions must be in metres, but these span {width:.3g}.")
    # On a grid, rounding would otherwise decide about the points at just that distance.
    pairs = KDTree(positions).query_pairs(float(radius) * (1 + 1e-4), output_type="ndarray")
    pairs = pairs[kinds[pairs[:, 0]] == kinds[pairs[:, 1]]]
    if radius and (alone := len(positions) - len(np.unique(pairs))) > len(positions) / 2:
        warn(f"radius={radius} m leaves {alone} of {len(positions)} channels alone in their patch.")
    return _matrix_of(np.vstack([pairs, pairs[:, ::-1]]), len(positions))


def _matrix_of(pairs: np.ndarray, size: int) -> sparse.coo_array:
    return sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (size, size))


def _source_adjacency(layout: Layout, src: Any) -> sparse.csr_array:
    rows = _rows_in(src, layout)
    is_grid = src.kind == "volume" and len(src) == 1
    if not (is_grid or all(space.get("use_tris") is not None for space in src)):
        raise ValueError(
            "MNE has an adjacency for ico and oct surfaces and for a single volume, but not for "
            f"this {src.kind} source space. Pass a radius."
        )
    return sparse.csr_array(mne.spatial_src_adjacency(src, verbose="error"))[rows][:, rows]


def _sensor_adjacency(layout: Layout, info: mne.Info | None) -> sparse.coo_array:
    """Join MNE's adjacency of each channel type."""
    kinds, pairs = _locate(layout, None)[1], [np.empty((0, 2), np.intp)]
    assert info is not None
    assert layout.info is not None
    for kind in np.unique(kinds).tolist():
        if kind not in ("eeg", "mag", "grad"):
            raise ValueError(f"MNE has no adjacency for {kind} channels. Pass a radius.")
        # The axes of a sensor share its neighbours. MNE itself knows of pairs of gradiometers.
        members = (
            np.diag(kinds == kind)[kinds == kind]
            if kind == "grad"
            else find_places(layout.info, kind)
        )
        own = members.argmax(axis=1)
        # MEG templates are chosen by the whole array. Others are triangulated without their gaps.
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


def _read_adjacency(adjacency: Any, layout: Layout) -> sparse.csr_array:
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
