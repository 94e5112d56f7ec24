"""Scores over two axes: training and test times, or frequencies and times."""

from typing import TYPE_CHECKING

import numpy as np

from ..boundary.layout import Layout
from ..boundary.unitless import Measure
from ..boundary.wording import name_intervals
from .canvas import COLUMN, SMALL, finish, fold, marked, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def time_axis(layout: Layout, times: np.ndarray) -> tuple[np.ndarray, str]:
    """Return ``times`` in the unit of a figure, and its label."""
    return (times, "Sample") if layout.sfreq is None else (1e3 * times, "Time (ms)")


def edges(centres: np.ndarray) -> np.ndarray:
    """Return the borders of the cells about rising ``centres``."""
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5])
    middles = (centres[1:] + centres[:-1]) / 2
    return np.r_[2 * centres[0] - middles[0], middles, 2 * centres[-1] - middles[-1]]


def draw_image(
    ax: "Axes",
    across: np.ndarray,
    up: np.ndarray,
    scores: np.ndarray,
    measure: Measure,
    significant: np.ndarray | None,
    test: str,
) -> None:
    """Draw ``scores`` (n_up, n_across) with chance in white, and outline the significant ones."""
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
    layout: Layout,
    test_times: np.ndarray,
    scores: np.ndarray,
    measure: Measure,
    significant: np.ndarray | None,
    test: str,
    title: str,
    axes: "Axes | None",
    show: bool,
) -> "Figure":
    """Draw ``scores`` of shape (n_windows, n_test_windows)."""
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
    ax.set_title(fold(marked(title, layout.info)), fontsize="medium", parse_math=False)
    return finish(ax, show)
