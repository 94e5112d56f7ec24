"""Plots of scores as time courses or images, with topomaps at their peaks."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..io.evoked import Measure
from ..io.features import FeatureLayout
from ..io.text import name_freq, name_intervals, name_window
from .figure import (
    BLUE,
    COLUMN,
    ORANGE,
    PALETTE,
    SMALL,
    NoTopomaps,
    ScorePlot,
    Topomaps,
    finish,
    mark_simulated,
    new_figure,
    wrap_text,
)
from .topomaps import draw_topomaps, drawable_types, size_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SCORES, _LINE = 2.4, 0.2  # heights in inches: the panel of scores, and an extra line of text


def plot_course(
    plot: ScorePlot,
    title: str,
    times: ArrayLike | None,
    ch_type: str | Sequence[str] | None,
    axes: Any,
    show: bool,
) -> Figure:
    """Draw the scores and topomaps in ``plot``. See ``ScoresMixin.plot`` for the parameters."""
    given = None if axes is None else np.ravel(np.array(axes, object))
    cells = plot.choose_cells() if times is None else plot.find_cells(np.atleast_1d(times))
    try:
        kinds = [] if plot.topomaps is None else drawable_types(plot.topomaps, ch_type)
    except NoTopomaps:
        if asks_for_maps(times, ch_type):
            raise
        kinds = []
    has_one_axes = given is not None and len(given) == 1
    scores_alone = has_one_axes if times is None else not cells
    note = ""
    if not scores_alone:
        note = wrap_text(_say_what_is_mapped(plot, bool(kinds), bool(cells)))
    if scores_alone or not kinds or not cells:
        kinds, cells = [], []
    bands, maps = plot.layout.bands or [], cells
    if plot.topomaps is not None and plot.topomaps.values.ndim > 1 + plot.scores.ndim:
        maps = [(*cell, side) for cell in cells for side in range(plot.topomaps.values.shape[-1])]
    title += f", {bands[0].name}" if len(bands) == 1 else ""
    title = wrap_text(mark_simulated(title, plot.layout.info))

    if given is None:
        ax, grid = _lay_out(len(kinds), len(maps), _SCORES + _LINE * (title + note).count("\n"))
    elif len(given) != 1 + len(kinds) * len(maps):
        raise ValueError(
            f"axes must be one for the scores, then {len(maps)} for the maps of each of {kinds}; "
            f"got {len(given)} in all. Pass times to set the number of maps."
        )
    else:
        ax, grid = given[0], given[1:].reshape(len(kinds), len(maps))

    if len(bands) == 1:
        _draw_scores(ax, _of_only_band(plot), [cell[1:] for cell in cells])
    elif plot.layout.freqs is not None:
        _draw_spectrum(ax, plot, cells)
    else:
        _draw_scores(ax, plot, cells)
    ax.set_title(title, fontsize="medium", parse_math=False)
    ax.set_xlabel(f"{ax.get_xlabel()}\n{note}".strip(), parse_math=False)
    if cells:
        assert isinstance(plot.topomaps, Topomaps)
        titles = [_name_cell(plot.layout, plot.topomaps, cell) for cell in maps]
        draw_topomaps(plot.topomaps, maps, titles, kinds, grid)
    return finish(ax, show)


def _of_only_band(plot: ScorePlot) -> ScorePlot:
    band = plot.band and plot.band._replace(low=plot.band.low[0], high=plot.band.high[0])
    significant = None if plot.significant is None else plot.significant[0]
    return plot._replace(scores=plot.scores[0], band=band, significant=significant)


def asks_for_maps(times: ArrayLike | None, ch_type: str | Sequence[str] | None) -> bool:
    """Return whether the user explicitly asked for topomaps, so that omitting them is an error."""
    return ch_type is not None if times is None else np.size(times) > 0


def _say_what_is_mapped(plot: ScorePlot, has_positions: bool, has_cells: bool) -> str:
    if plot.topomaps is None:
        return ""
    if not has_positions:
        return "No maps: too few sensor positions"
    if not has_cells:
        return (
            f"No maps: no window is {'above chance' if plot.significant is None else 'significant'}"
        )
    untested = plot.topomaps.mask is None and plot.topomaps.measure is None
    return f"Maps: {plot.topomaps.name}" + " (not tested)" * untested


def _lay_out(n_rows: int, n_columns: int, top: float) -> tuple[Axes, np.ndarray]:
    if not n_rows:
        return new_figure(COLUMN, top).subplots(), np.empty((0, 0))
    width, height = size_for(n_rows, n_columns)
    figure = new_figure(width, top + height)
    above, below = np.ravel(np.array(figure.subfigures(2, height_ratios=[top, height])))
    return above.subplots(), below.subplots(n_rows, n_columns, squeeze=False)


def _name_cell(layout: FeatureLayout, topomaps: Topomaps, cell: tuple[int, ...]) -> str:
    name = name_window(layout, cell[len(layout.grid) - 1])
    if layout.freqs is not None:
        name += f"\n{name_freq(layout, cell[0])}"
    if topomaps.captions is not None:
        name += "\n" + textwrap.fill(topomaps.captions[cell], 12, max_lines=4, placeholder="…")
    return name


def place_windows(ax: Axes, layout: FeatureLayout) -> np.ndarray:
    """Label the time axis, and return the x coordinate of each window."""
    places, label = time_axis(layout, layout.windows.times)
    if layout.windows.intervals is not None:
        places = np.arange(len(places), dtype=float)
        names = name_intervals(layout)
        ax.set_xticks(places, names, rotation=45 * (len(names) > 3))
    elif len(places) == 1:
        ax.set_xticks(places.round())
    ax.set_xlabel(label, fontsize=SMALL)
    ax.tick_params(labelsize=SMALL)
    return places


def _draw_scores(ax: Axes, plot: ScorePlot, cells: list[tuple[int, ...]]) -> None:
    places, band = place_windows(ax, plot.layout), plot.band
    as_points = plot.layout.windows.intervals is not None or len(places) == 1
    if plot.curves:
        for colour, (name, (scores, marks)) in zip(PALETTE, plot.curves.items(), strict=False):
            ax.plot(
                places, scores, "_" if as_points else "-", color=colour, linewidth=1.1, label=name
            )
            ax.plot(places[marks], scores[marks], ".", color=colour, markersize=4)
    elif as_points:
        ax.plot(places, plot.scores, "o", color=BLUE)
        if band is not None:
            ax.vlines(places, band.low, band.high, BLUE, label=band.label)
    else:
        ax.plot(places, plot.scores, color=BLUE, linewidth=1.3)
        if band is not None:
            ax.fill_between(places, *band[:2], color=BLUE, alpha=0.2, lw=0, label=band.label)
        for (window,) in cells:
            ax.axvline(places[window], color="0.3", linewidth=0.5)
    draw_references(ax, plot.layout, plot.measure, "Chance")
    borders = edges(places)
    if plot.significant is not None and plot.curves:
        ax.plot([], [], ".", color="0.3", markersize=4, label=plot.test)
    elif plot.significant is not None:
        bars = find_spans(borders, plot.significant)
        place = ax.get_xaxis_transform()
        ax.broken_barh(bars, (0, 0.03), color=ORANGE, lw=0, transform=place, label=plot.test)
    ax.set_xlim(borders[0], borders[-1])
    ax.set_ylabel(plot.measure.name, fontsize=SMALL, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    if entries := len(ax.get_legend_handles_labels()[0]):
        # Extra space at the top keeps the legend from covering the curves.
        low, high = ax.get_ylim()
        ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
        ax.set_ylim(low - 0.03 * (high - low), high + 0.16 * np.ceil(entries / 3) * (high - low))
        style = {"fontsize": "x-small", "handlelength": 1.2, "columnspacing": 0.8, "borderpad": 0.1}
        legend = ax.legend(
            loc="upper center", ncols=3, edgecolor="w", framealpha=1, borderaxespad=0, **style
        )
        for text in legend.get_texts():
            text.set_parse_math(False)


def draw_references(ax: Axes, layout: FeatureLayout, measure: Measure, label: str | None) -> None:
    """Draw a line at chance, and one at time zero if the windows reach it."""
    if measure.chance is not None:
        ax.axhline(measure.chance, color="0.3", linestyle=":", linewidth=1, label=label)
    times, is_sliding = layout.windows.times, layout.windows.intervals is None
    if layout.sfreq is not None and is_sliding and times[0] <= 0 < times[-1]:
        ax.axvline(0, color="0.3", linestyle="--", linewidth=0.7)


def find_spans(borders: np.ndarray, marks: np.ndarray) -> list[tuple[float, float]]:
    """Return the start and width of each run of True in ``marks``, given the cells' edges."""
    spans = np.flatnonzero(np.diff(np.r_[0, marks, 0])).reshape(-1, 2)
    return [(borders[start], borders[stop] - borders[start]) for start, stop in spans]


def _draw_spectrum(ax: Axes, plot: ScorePlot, cells: list[tuple[int, ...]]) -> None:
    places, freqs = place_windows(ax, plot.layout), plot.layout.freqs
    assert freqs is not None
    if bands := plot.layout.bands:  # bands can be unevenly spaced, so each gets an equal row
        freqs = np.argsort(np.argsort(freqs)).astype(float)
        ax.set_yticks(freqs, [band.name for band in bands], parse_math=False)
    else:
        ax.set_ylabel("Frequency (Hz)", fontsize=SMALL)
    draw_image(ax, places, freqs, plot.scores, plot.measure, plot.significant, plot.test)
    for freq, window in cells:
        ax.plot(places[window], freqs[freq], "o", color="w", markeredgecolor="k", markersize=4)


def time_axis(layout: FeatureLayout, times: np.ndarray) -> tuple[np.ndarray, str]:
    """Return ``times`` in the unit used for plotting (ms or samples), and the axis label."""
    return (times, "Sample") if layout.sfreq is None else (1e3 * times, "Time (ms)")


def edges(centres: np.ndarray) -> np.ndarray:
    """Return the edges of the cells around ``centres``, which must be in increasing order."""
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5])
    middles = (centres[1:] + centres[:-1]) / 2
    return np.r_[2 * centres[0] - middles[0], middles, 2 * centres[-1] - middles[-1]]


def draw_image(
    ax: Axes,
    across: np.ndarray,
    up: np.ndarray,
    scores: np.ndarray,
    measure: Measure,
    significant: np.ndarray | None,
    test: str,
) -> None:
    """Draw ``scores`` (len(up), len(across)) with chance in white, and outline significant ones."""
    rows = np.argsort(up)
    x, y, (cmap, (low, high)) = edges(across), edges(up[rows]), measure.colours(scores).values()
    mesh = ax.pcolormesh(x, y, scores[rows], cmap=cmap, vmin=low, vmax=high, rasterized=True)
    label = measure.name
    if significant is not None:
        padded, label = np.pad(significant[rows], 1), f"{label}; outlined: {test}"
        row, column = np.nonzero(np.diff(padded, axis=0)[:, 1:-1])
        ax.hlines(y[row], x[column], x[column + 1], "k", linewidth=0.7)
        row, column = np.nonzero(np.diff(padded, axis=1)[1:-1])
        ax.vlines(x[column], y[row], y[row + 1], "k", linewidth=0.7)
    bar = ax.figure.colorbar(mesh, cax=ax.inset_axes((1.03, 0, 0.04, 1)))
    bar.set_label(label, fontsize=SMALL, parse_math=False)
    for each in (ax, bar.ax):
        each.tick_params(labelsize=SMALL)


def plot_matrix(
    layout: FeatureLayout,
    test_times: np.ndarray,
    scores: np.ndarray,
    measure: Measure,
    significant: np.ndarray | None,
    test: str,
    title: str,
    axes: Axes | None,
    show: bool,
) -> Figure:
    """Draw a temporal generalization matrix, ``scores`` of shape (n_windows, n_test_windows)."""
    ax = new_figure(COLUMN, 2.9).subplots() if axes is None else axes
    (up, label), (across, _) = (
        time_axis(layout, each) for each in (layout.windows.times, test_times)
    )
    if layout.windows.intervals is not None:
        ax.set_xticks(np.arange(len(across)), name_intervals(layout), rotation=45)
        ax.set_yticks(np.arange(len(up)), name_intervals(layout))
        up, across = np.arange(len(up)), np.arange(len(across))
    draw_image(ax, across, up, scores, measure, significant, test)
    shared = [max(across[0], up[0]), min(across[-1], up[-1])]
    if shared[0] < shared[1] and layout.windows.intervals is None:
        ax.plot(shared, shared, ":", color="0.3", linewidth=0.7)
    ax.set_xlabel(f"Test {label.lower()}", fontsize=SMALL)
    ax.set_ylabel(f"Training {label.lower()}", fontsize=SMALL)
    ax.set_title(wrap_text(mark_simulated(title, layout.info)), fontsize="medium", parse_math=False)
    return finish(ax, show)
