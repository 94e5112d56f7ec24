"""The scores of several results in one figure."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..io.evoked import Measure
from ..io.features import FeatureLayout
from .figure import COLUMN, SMALL, finish, mark_simulated, new_figure
from .scores import draw_references, edges, find_spans, place_windows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BAR = 0.04  # the height of a row of significance bars, as a fraction of the y range
_DIFFERENCE = "0.15"


class Curve(NamedTuple):
    """The time course of one result. A difference between results has only ``significant``."""

    label: str
    colour: Any
    layout: FeatureLayout
    scores: np.ndarray | None
    interval: tuple[np.ndarray, np.ndarray] | None
    significant: np.ndarray | None


def plot_curves(
    curves: list[Curve], measure: Measure, note: str, axes: Axes | None, show: bool
) -> Figure:
    """Draw each curve with its confidence interval, and bars below at its significant times."""
    ax = (
        new_figure(COLUMN, 2.5 + 0.17 * np.ceil(len(curves) / 2)).subplots()
        if axes is None
        else axes
    )
    handles, places = [], [place_windows(ax, each.layout) for each in curves]
    for index, (curve, x) in enumerate(zip(curves, places, strict=True)):
        colour = _DIFFERENCE if curve.colour is None else curve.colour
        if curve.scores is None:
            handles += ax.plot([], [], color=colour, linewidth=3, solid_capstyle="butt")
        elif curve.layout.windows.intervals is not None or len(x) == 1:
            x = x + 0.4 * (index + 0.5 - len(curves) / 2) / len(curves)
            handles += ax.plot(x, curve.scores, "o", color=colour)
            if curve.interval is not None:
                ax.vlines(x, *curve.interval, colour)
        else:
            handles += ax.plot(x, curve.scores, color=colour, linewidth=1.3)
            if curve.interval is not None:
                ax.fill_between(x, *curve.interval, color=colour, alpha=0.18, lw=0)
    draw_references(ax, curves[0].layout, measure, None)
    low, high = ax.get_ylim()
    ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
    step = _BAR * (high - low)
    for curve, x, handle in zip(curves, places, handles, strict=True):
        if curve.significant is not None:
            low -= step
            bars = find_spans(edges(x), curve.significant)
            ax.broken_barh(bars, (low, 0.6 * step), color=handle.get_color(), lw=0)
    ax.set_ylim(low - step / 2, high)
    ax.set_xlim(min(edges(x)[0] for x in places), max(edges(x)[-1] for x in places))
    ax.set_ylabel(
        mark_simulated(measure.name, curves[0].layout.info), fontsize=SMALL, parse_math=False
    )
    ax.set_xlabel(f"{ax.get_xlabel()}\n{note}".strip(), fontsize=SMALL)
    ax.spines[["top", "right"]].set_visible(False)
    labels = [each.label for each in curves]
    ncols = 1 + (max(map(len, labels)) < 22)
    place: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0}
    legend = ax.legend(handles, labels, ncols=ncols, frameon=False, fontsize=SMALL, **place)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return finish(ax, show)
