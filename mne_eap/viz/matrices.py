"""Plots of condition-by-condition matrices: RDMs and confusion matrices."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ..io.evoked import Measure
from .figure import COLUMN, SMALL, finish, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_COLUMNS = 3
_MOST_LABELS = 24  # more tick labels on one axis would be unreadable
_LONGEST_LABEL = 18  # characters
_SIDE, _LETTER, _BAR = 2.3, 0.06, 0.9  # inches: a matrix, a letter of its labels, the colour bar


def plot_matrices(
    matrices: np.ndarray,
    names: list[Any],
    measure: Measure,
    titles: list[str],
    axis_labels: tuple[str, str],
    axes: Any,
    show: bool,
) -> Figure:
    """Draw ``matrices`` of shape (n_matrices, n_classes, n_classes) on one colour scale.

    ``axis_labels`` holds the label of the rows and the label of the columns.
    """
    ticks = np.arange(0, len(names), math.ceil(len(names) / _MOST_LABELS))
    labels = [_shorten(str(names[k])) for k in ticks]
    n_columns = min(len(matrices), _MOST_COLUMNS)
    if axes is None:
        n_rows, margin = math.ceil(len(matrices) / n_columns), _LETTER * max(map(len, labels))
        width = max(COLUMN, n_columns * _SIDE + margin + _BAR + 0.2 * any(axis_labels))
        figure = new_figure(width, n_rows * (_SIDE + margin + 0.5 + 0.2 * any(axis_labels)))
        figure.set_layout_engine("compressed")
        grid = [figure.add_subplot(n_rows, n_columns, 1 + k) for k in range(len(matrices))]
    elif len(grid := np.ravel(np.array(axes, object)).tolist()) != len(matrices):
        raise ValueError(
            f"axes must hold one Axes for each of the {len(matrices)} times; got {len(grid)}."
        )
    cmap, (low, high) = measure.colours(matrices).values()
    for index, (ax, matrix, title) in enumerate(zip(grid, matrices, titles, strict=True)):
        image = ax.imshow(matrix, cmap=cmap, vmin=low, vmax=high, interpolation="none")
        ax.set_facecolor("0.6")  # NaN entries show this grey
        is_first = axes is not None or index % n_columns == 0
        style: dict[str, Any] = {
            "fontsize": "xx-small" if len(ticks) > 12 else "x-small",
            "parse_math": False,
        }
        ax.set_xticks(ticks, labels, rotation=90, **style)
        ax.set_yticks(ticks, labels if is_first else [""] * len(ticks), **style)
        ax.set_ylabel(axis_labels[0] * is_first, fontsize=SMALL)
        ax.set_xlabel(axis_labels[1], fontsize=SMALL)
        ax.set_title(title, fontsize="medium", parse_math=False)
    bar = ax.figure.colorbar(image, ax=grid)
    bar.set_label(measure.name, fontsize=SMALL)
    bar.ax.tick_params(labelsize=SMALL)
    return finish(ax, show)


def _shorten(name: str) -> str:
    """Cut out the middle, because the names of conditions often differ only at their ends."""
    half = _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[: half - 1]}…{name[-half:]}"
