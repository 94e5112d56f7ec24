"""Importances side by side."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import mne
import numpy as np
from numpy.typing import ArrayLike

from ..boundary.positions import merge_places, spans_a_map
from ..core.scaling import rescale
from .canvas import finish, marked, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TITLES = {
    "eap": "EAP",
    "algorithm1": "Algorithm 1",
    "haufe": "Haufe",
    "gradient": "Gradient",
    "permutation": "Permutation",
    "lime": "LIME",
    "shap": "SHAP",
}


def plot_importances(
    importances: Mapping[str, ArrayLike],
    info: mne.Info,
    *,
    ch_type: str | None = None,
    axes: "Sequence[Axes] | None" = None,
    show: bool = True,
) -> "Figure":
    """Draw a row of topomaps, each as its absolute value scaled from 0 to 1.

    Parameters
    ----------
    importances : dict of array, each of shape (n_channels,)
        The maps by name, such as :attr:`ExplainerComparison.importances` and a true topography.
    info : mne.Info
        The channels of those maps, in their order.
    ch_type : str | None
        The type of channel to draw, if there are several. The scaling is within it.
    axes : list of matplotlib.axes.Axes | None
        One for each map.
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
        figure.suptitle(marked("Importance", info), fontsize="medium")
        axes = list(figure.subplots(1, len(maps), squeeze=False)[0])
    if len(axes) != len(maps):
        raise ValueError(f"There are {len(maps)} maps, but {len(axes)} axes.")

    for ax, name, values in zip(axes, importances, rescale(merged.data, axis=0).T, strict=True):
        image, _ = mne.viz.plot_topomap(
            values, merged.info, axes=ax, cmap="viridis", vlim=(0, 1), contours=0, show=False
        )
        ax.set_title(TITLES.get(name, name), fontsize="medium", parse_math=False)
    axes[0].figure.colorbar(image, ax=list(axes), ticks=[0, 1], shrink=0.6, pad=0.01)
    return finish(axes[0], show)
