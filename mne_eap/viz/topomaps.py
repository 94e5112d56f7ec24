"""Topomaps of patterns, scores and importances."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import mne
import numpy as np
from numpy.typing import ArrayLike

from ..core.normalization import rescale
from ..io.positions import find_places, find_radial_axes, merge_places, spans_a_map
from .figure import (
    COLUMN,
    SMALL,
    NoTopomaps,
    Topomaps,
    finish,
    mark_simulated,
    new_figure,
    wrap_text,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_TYPES = {"eeg": "EEG", "mag": "Mag", "grad": "Grad", "csd": "CSD", "hbo": "HbO", "hbr": "HbR"}
_MARK = {"marker": "o", "markerfacecolor": "w", "markeredgecolor": "k", "markersize": 4}


TITLES = {
    "eap": "EAP",
    "algorithm1": "Algorithm 1",
    "haufe": "Haufe",
    "gradient": "Gradient",
    "permutation": "Permutation",
    "lime": "LIME",
    "shap": "SHAP",
}


def drawable_types(topomaps: Topomaps, ch_type: str | Sequence[str] | None) -> list[str]:
    """Return the channel types to draw."""
    kinds = np.array(topomaps.info.get_channel_types())
    present = [kind for kind in _TYPES if kind in kinds]
    wanted = present if ch_type is None else np.atleast_1d(ch_type).tolist()
    if not set(wanted) <= set(present):
        raise ValueError(f"ch_type must be among {present}; got {ch_type!r}.")
    found = [kind for kind in wanted if spans_a_map(topomaps.info, kind)]
    if found and (ch_type is None or found == wanted):
        return found
    raise NoTopomaps(
        "Topomaps need scalp sensors with positions (set_montage) that are not all on one line."
    )


def size_for(n_rows: int, n_columns: int) -> tuple[float, float]:
    """Return the width and height of a grid of topomaps, in inches."""
    return max(COLUMN, 0.9 * n_columns + 0.8), 0.95 * n_rows + 0.4


def plot_topomaps(
    topomaps: Topomaps,
    titles: list[str],
    ch_type: str | Sequence[str] | None,
    axes: Any,
    show: bool,
) -> Figure:
    """Draw every column of ``topomaps``."""
    kinds = drawable_types(topomaps, ch_type)
    shape = (len(kinds), len(titles))
    if axes is None:
        width, height = size_for(*shape)
        figure = new_figure(width, height + 0.3)
        figure.suptitle(
            wrap_text(mark_simulated(topomaps.name, topomaps.info)),
            fontsize="medium",
            parse_math=False,
        )
        axes = figure.subplots(*shape)
    if np.size(axes) != np.prod(shape):
        raise ValueError(
            f"axes must hold {len(titles)} Axes for each of the channel types {kinds}; got "
            f"{np.size(axes)} in all."
        )
    grid = np.reshape(axes, shape)
    draw_topomaps(topomaps, [(column,) for column in range(len(titles))], titles, kinds, grid)
    return finish(grid[0, 0], show)


def draw_topomaps(
    topomaps: Topomaps,
    cells: list[tuple[int, ...]],
    titles: list[str],
    kinds: list[str],
    axes: np.ndarray,
) -> None:
    """Draw topomaps on ``axes`` (n_kinds, n_cells), with one colour scale per channel type."""
    columns = (slice(None), *np.transpose(cells))
    evoked = mne.EvokedArray(topomaps.values[columns], topomaps.info, verbose="error")
    mask = None if topomaps.mask is None else topomaps.mask[columns]
    for kind, row in zip(kinds, axes, strict=True):
        options: dict[str, Any] = {"cmap": "RdBu_r", "contours": 0, "cbar_fmt": "%.3g"}
        is_field = topomaps.measure is None and not topomaps.is_power
        shown, marks = merge_places(evoked, kind, mask, is_field)
        if kind == "grad" and is_field:
            options |= {"scalings": 1e13, "units": "fT/cm", "cmap": "Reds", "vlim": (0, None)}
        if topomaps.measure is not None:
            options = topomaps.measure.topomap_options(evoked.data) | {"scalings": 1}
        elif not is_field:  # time-frequency values, in units that depend on the user's processing
            options |= {"scalings": 1, "units": "Power"}
        options["cmap"] = (options["cmap"], False)  # interactive colour maps fail in subfigures
        bar = row[-1].inset_axes((1.1, 0.1, 0.07, 0.65))
        shown.plot_topomap(
            evoked.times,
            ch_type="mag" if kind == "grad" else kind,
            axes=[*row, bar],
            mask=marks,
            mask_params=dict(_MARK),
            sensors=False,  # dots are reserved for significant channels
            time_format="",
            show=False,
            **options,
        )
        bar.set_title(bar.get_title(), fontsize=SMALL, loc="center")
        row[0].set_ylabel(_name_row(topomaps.info, kind, is_field), fontsize=SMALL)
    for ax, title in zip(axes[0], titles, strict=True):
        ax.set_title(title, fontsize=SMALL, parse_math=False)


def _name_row(info: mne.Info, kind: str, is_field: bool) -> str:
    """Return the label of a row: the channel type, and how many are drawn if not all are."""
    members, count = find_places(info, kind), info.get_channel_types().count(kind)
    name, n_drawn = _TYPES[kind], members.sum()
    if is_field and kind == "mag" and n_drawn > len(members):
        name, n_drawn, count = f"{name}, radial", len(find_radial_axes(info, members)), len(members)
    return name if n_drawn == count else f"{name}\n({n_drawn} of {count})"


def plot_importances(
    importances: Mapping[str, ArrayLike],
    info: mne.Info,
    *,
    ch_type: str | None = None,
    axes: Sequence[Axes] | None = None,
    show: bool = True,
) -> Figure:
    """Plot a row of topomaps, each showing absolute values rescaled to run from 0 to 1.

    Parameters
    ----------
    importances : dict of array, each of shape (n_channels,)
        The maps, keyed by name. For example, pass :attr:`ExplainerComparison.importances` together
        with the true topography.
    info : mne.Info
        The measurement info of the channels in the maps, in the same order.
    ch_type : str | None
        The channel type to draw, which is required if there are several. The maps are rescaled over
        the channels of this type only.
    axes : list of matplotlib.axes.Axes | None
        The axes to draw in, one for each map. None creates a figure.
    show : bool
        Whether to show the figure.

    Returns
    -------
    figure : matplotlib.figure.Figure
        The figure.
    """
    maps = [np.asarray(each, np.float64) for each in importances.values()]
    if {each.shape for each in maps} != {(info["nchan"],)}:
        raise ValueError(
            f"info has {info['nchan']} channels, but the maps have the shapes "
            f"{[each.shape for each in maps]}. Pass the info of the channels that were decoded."
        )
    kinds = info.get_channel_types(unique=True)
    if ch_type not in kinds and (ch_type is not None or len(kinds) > 1):
        raise ValueError(f"ch_type must be one of {sorted(kinds)}; got {ch_type!r}.")
    kind = ch_type or kinds[0]
    if not spans_a_map(info, kind):
        raise ValueError(f"Topomaps need several {kind} channels with positions (set_montage).")
    sizes = mne.EvokedArray(np.abs(np.transpose(maps)), info, verbose="error")
    merged = merge_places(sizes, kind, None, is_field=True)[0]
    if axes is None:
        figure = new_figure(1.3 * len(maps) + 0.6, 1.9)
        figure.suptitle(mark_simulated("Importance", info), fontsize="medium")
        axes = list(figure.subplots(1, len(maps), squeeze=False)[0])
    if len(axes) != len(maps):
        raise ValueError(f"There are {len(maps)} maps, but {len(axes)} axes. Pass one per map.")

    for ax, name, values in zip(axes, importances, rescale(merged.data, axis=0).T, strict=True):
        image, _ = mne.viz.plot_topomap(
            values, merged.info, axes=ax, cmap="viridis", vlim=(0, 1), contours=0, show=False
        )
        ax.set_title(TITLES.get(name, name), fontsize="medium", parse_math=False)
    axes[0].figure.colorbar(image, ax=list(axes), ticks=[0, 1], shrink=0.6, pad=0.01)
    return finish(axes[0], show)
