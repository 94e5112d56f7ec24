"""A figure that overlays the scores of several results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..viz.curves import Curve, plot_curves
from ..viz.figure import PALETTE
from .clusters import ClusterTest
from .presentation import ScoresMixin, ScoreSummary, find_freq, find_patch

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def plot_scores(
    results: Mapping[str, ScoresMixin],
    difference: ClusterTest | None = None,
    *,
    colors: Mapping[str, Any] | Sequence[Any] | None = None,
    freq: float | str | None = None,
    patch: int | str | None = None,
    alpha: float = 0.05,
    axes: Axes | None = None,
    show: bool = True,
) -> Figure:
    """Plot the scores of several results over time, each with its 95% confidence interval.

    If a result has been tested, a bar in its colour marks the significant times. For temporal
    generalization, the diagonal of the matrix is drawn.

    Parameters
    ----------
    results : dict of GroupResult | dict of DecodingResult
        The results, keyed by their labels in the legend. All must use the same metric.
    difference : ClusterTest | None
        A test from :meth:`GroupResult.compare`. A black bar marks its significant clusters.
    colors : dict | list | None
        A matplotlib colour for each result, keyed by label or listed in order.
    freq : float | str | None
        The frequency in Hz, or the name of the band, to draw if there are several.
    patch : int | str | None
        For searchlights, the index or name of the patch to draw.
    alpha : float
        Bars mark the times whose corrected p-value is at most ``alpha``.
    axes : matplotlib.axes.Axes | None
        The axes to draw in. None creates a figure.
    show : bool
        Whether to show the figure.

    Returns
    -------
    figure : matplotlib.figure.Figure
        The figure, sized for one column of a journal.
    """
    is_dict = isinstance(results, Mapping) and len(results) > 0
    if not (is_dict and all(isinstance(each, ScoresMixin) for each in results.values())):
        raise TypeError("results must be a dict of results, such as {'Kernel': a, 'Linear': b}.")
    summaries = [each._score_summary() for each in results.values()]
    if len(names := {each.measure.name for each in summaries}) > 1:
        raise ValueError(f"The results must all use the same metric; got {sorted(names)}.")
    if len({repr(each.layout.windows.intervals) for each in summaries}) > 1:
        raise ValueError("The results must all have sliding windows, or the same intervals.")
    if colors is None:
        colors = [*PALETTE[:-1], *(f"C{k}" for k in range(len(results)))]
    colors = colors if isinstance(colors, Mapping) else dict(zip(results, colors, strict=False))
    if missing := [label for label in results if label not in colors]:
        raise ValueError(f"colors has no colour for {missing}.")

    def course(summary: ScoreSummary, values: np.ndarray | None) -> Any:
        if values is None:
            return None
        cell = [] if summary.patches is None else [find_patch(summary.patches, patch)]
        cell += [] if summary.layout.freqs is None else [find_freq(summary.layout, freq)]
        return summary.diagonal(values)[tuple(cell)]

    curves, rules = [], []
    for (label, result), summary in zip(results.items(), summaries, strict=True):
        marks, rule = result._significance(alpha)
        interval: Any = summary.interval and [course(summary, each) for each in summary.interval]
        means, marks = course(summary, summary.means), course(summary, marks)
        curves.append(Curve(str(label), colors[label], summary.layout, means, interval, marks))
        rules += [rule] * (marks is not None)
    first = summaries[0]
    if difference is not None:
        is_comparison = getattr(difference, "design", None) in ("paired", "independent")
        if not is_comparison or difference.t.shape != first.means.shape:
            raise ValueError(
                "difference must come from compare, on groups with the same windows as results."
            )
        marks = course(first, difference.get_mask(alpha))
        label = "Difference" + " (not significant)" * (not marks.any())
        curves.append(Curve(label, None, first.layout, None, None, marks))
        rules.append(f"Cluster p ≤ {alpha:g}")
    levels = [each.measure.chance for each in summaries]
    is_shared = None not in levels and np.ptp(np.array(levels, float)) < 1e-9
    measure = first.measure._replace(chance=levels[0] if is_shared else None)
    note = f"Bars: {' or '.join(dict.fromkeys(rules)).lower()}" * bool(rules)
    return plot_curves(curves, measure, note, axes, show)
