"""Figures, tables and text for any result that has scores over windows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..io.evoked import Measure, find_band
from ..io.features import FeatureLayout
from ..io.hdf5 import SaveMixin
from ..io.text import html_table, make_frame, name_freq, name_time
from ..io.windows import are_same_times
from ..viz.figure import PALETTE, ErrorBand, NoTopomaps, ScorePlot, Topomaps
from ..viz.scores import asks_for_maps, plot_course, plot_matrix

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class ScoreSummary(NamedTuple):
    """The scores of one subject's folds or a group's subjects, with the labels of their axes."""

    layout: FeatureLayout
    title: str
    measure: Measure
    unit: str  # "fold" or "subject": the first axis of the scores
    scores: dict[str, np.ndarray]  # by metric: (n_units, [n_patches, ]*grid[, n_test_windows])
    interval: tuple[np.ndarray, np.ndarray] | None  # confidence limits of the first metric's mean
    p_values: np.ndarray | None
    patches: list[str] | None
    test_times: np.ndarray | None  # None unless the scores generalize
    n_value_axes: int  # further trailing axes, if the metric returns an array
    units: list[str] | None = None  # the subjects' names, if they have any
    present: Any = True  # broadcasts to the scores: False for a patch that a subject lacks

    @property
    def means(self) -> np.ndarray:
        """The first metric, averaged over folds or subjects."""
        return next(iter(self.scores.values())).mean(axis=0, where=self.present)

    @property
    def has_course(self) -> bool:
        """Whether each window was tested at its training time, which gives a time course."""
        return self.test_times is None or are_same_times(self.layout.windows.times, self.test_times)

    def check_scalar(self) -> None:
        """Raise an error if the metric returns an array, which cannot be plotted or tested."""
        if self.n_value_axes:
            raise ValueError(
                f"The metric {self.measure.name!r} gives an array for each window, but this method "
                "needs a single number. Read the values from the scores attribute."
            )

    def diagonal(self, values: np.ndarray) -> np.ndarray:
        """Return the diagonal of a generalization matrix, and any other ``values`` unchanged."""
        self.check_scalar()
        if not self.has_course:
            raise ValueError(
                "The test windows are at other times than the training windows, so there is no "
                "time course. Read the values from the scores attribute."
            )
        return values if self.test_times is None else values.diagonal(axis1=-2, axis2=-1)


class ScoresMixin(SaveMixin, ABC):
    """Plots and tables shared by the results of ``decode``, ``searchlight`` and groups."""

    @abstractmethod
    def _score_summary(self) -> ScoreSummary: ...

    @abstractmethod
    def _significance(self, alpha: float) -> tuple[np.ndarray | None, str]:
        """Return a mask of the significant scores (None if untested) and its legend label."""

    @abstractmethod
    def _topomaps(self, contrast: Any, alpha: float) -> Topomaps: ...

    @abstractmethod
    def _summary(self) -> dict[str, str]: ...

    @abstractmethod
    def describe_methods(self) -> str:
        """Return a paragraph that describes the analysis, for the methods section of a paper."""

    def _repr_html_(self) -> str:
        return html_table(type(self).__name__, self._summary())

    def plot(
        self,
        times: ArrayLike | None = None,
        *,
        contrast: tuple[Any, Any] | None = None,
        ch_type: str | Sequence[str] | None = None,
        alpha: float = 0.05,
        axes: Axes | Sequence[Axes] | None = None,
        show: bool = True,
    ) -> Figure:
        """Plot the score over time, above a row of topomaps for each channel type.

        The score is drawn with its 95% confidence interval, the chance level and any significant
        time spans. Time-frequency scores are drawn as an image. The topomaps show the patterns,
        with significant channels marked. With ``features="covariance"`` each condition has its own
        topomap, and with ``features="samples"`` the topomap shows the sample at which the pattern
        is largest.

        For a searchlight, the topomaps show the scores, and the curve shows the best patch in each
        window. A searchlight over a few regions has one curve per region and no topomaps.

        Parameters
        ----------
        times : float | list of float | None
            The times at which to draw topomaps, in seconds; ``[]`` draws none. None selects up to
            three peaks of the score. A pattern is drawn only at a significant peak or, if no test
            was run, at a peak that exceeds chance by the median distance from the score to its
            lower confidence limit. The latter rule is not corrected for multiple comparisons.
        contrast : tuple of two labels | None
            The contrast whose pattern is drawn. None selects the first of ``mapped_pairs``.
        ch_type : str | list of str | None
            The channel types to draw. None selects all types that have sensor positions.
        alpha : float
            Scores and channels are marked if their corrected p-value is at most ``alpha``.
        axes : matplotlib.axes.Axes | list of Axes | None
            The axes to draw in. Pass one to draw only the scores, or a list with one for the scores
            followed by one for each topomap, row by row. None creates a figure.
        show : bool
            Whether to show the figure.

        Returns
        -------
        figure : matplotlib.figure.Figure
            The figure, sized for one column of a journal.
        """
        summary = self._score_summary()
        if not summary.has_course:
            raise ValueError(
                "The test windows are at other times than the training windows, so there is no "
                "time course. Use plot_generalization."
            )
        try:
            topomaps = self._topomaps(contrast, alpha)
        except NoTopomaps:
            if asks_for_maps(times, ch_type):
                raise
            topomaps = None
        significant, test = self._significance(alpha)
        scores, band = summary.diagonal(summary.means), None
        significant = None if significant is None else summary.diagonal(significant)
        curves = {}
        if summary.patches is not None:
            marks = np.zeros(scores.shape, bool) if significant is None else significant
            if topomaps is None and len(scores) <= len(PALETTE) and scores.ndim == 2:
                curves = dict(zip(summary.patches, zip(scores, marks, strict=True), strict=True))
            band = ErrorBand(np.median(scores, axis=0), scores.max(axis=0), "Median to best patch")
            scores, significant = band.high, None if significant is None else marks.max(axis=0)
        elif summary.interval is not None:
            low, high = map(summary.diagonal, summary.interval)
            band = ErrorBand(low, high, "95% CI")
        plot = ScorePlot(
            summary.layout, scores, summary.measure, band, significant, test, topomaps, curves
        )
        return plot_course(plot, summary.title, times, ch_type, axes, show)

    def plot_generalization(
        self,
        *,
        freq: float | str | None = None,
        patch: int | str | None = None,
        alpha: float = 0.05,
        axes: Axes | None = None,
        show: bool = True,
    ) -> Figure:
        """Plot the temporal generalization matrix: the mean score by training and test time.

        Parameters
        ----------
        freq : float | str | None
            The frequency in Hz, or the name of the band, to draw if there are several.
        patch : int | str | None
            For a searchlight, the index or name of a patch. None selects the patch with the highest
            score.
        alpha : float
            Scores are outlined if their corrected p-value is at most ``alpha``.
        axes : matplotlib.axes.Axes | None
            The axes to draw in. None creates a figure.
        show : bool
            Whether to show the figure.

        Returns
        -------
        figure : matplotlib.figure.Figure
            The figure, sized for one column of a journal.
        """
        summary, (significant, test) = self._score_summary(), self._significance(alpha)
        summary.check_scalar()
        if summary.test_times is None:
            raise ValueError(
                "This result has no generalization matrix. Pass generalize=True to decode."
            )
        title, cell = summary.title, []
        if summary.layout.freqs is not None:
            cell.append(find_freq(summary.layout, freq))
            title += f", {name_freq(summary.layout, cell[0])}"
        if summary.patches is not None:
            bests = np.fmax.reduce(
                summary.means.take(cell[0], 1) if cell else summary.means, axis=(1, 2)
            )
            cell.insert(
                0, find_patch(summary.patches, int(bests.argmax()) if patch is None else patch)
            )
            title += f", around {summary.patches[cell[0]]}"
        elif patch is not None:
            raise ValueError("patch applies only to the result of a searchlight. Leave it out.")
        scores, marks = summary.means[*cell], None if significant is None else significant[*cell]
        return plot_matrix(
            summary.layout,
            summary.test_times,
            scores,
            summary.measure,
            marks,
            test,
            title,
            axes,
            show,
        )

    def to_data_frame(self, *, average: bool = True) -> pd.DataFrame:
        """Return the scores as a table in long format.

        For a table of a pattern, use ``get_pattern().to_data_frame()``.

        Parameters
        ----------
        average : bool
            If True, average over folds (or over subjects, for a group). If False, return separate
            rows, identified by a ``fold`` or ``subject`` column.

        Returns
        -------
        table : pandas.DataFrame
            The table has a column for each metric, and a row for each combination of ``time``
            (seconds) and, where they apply, ``patch``, ``freq`` (Hz) and ``test_time``. Decoded
            intervals add ``start`` and ``stop`` columns, and bands add a ``band`` column with their
            names. With ``average=True``, the columns ``ci_low``, ``ci_high`` (95%) and ``p_value``
            describe the first metric, where available. For a group, ``p_value`` is that of the
            cluster to which the row belongs. If a metric returns an array, each entry has its own
            row, indexed by ``axis_0``, ``axis_1`` and so on.
        """
        summary = self._score_summary()
        axes: list[dict[str, Any]] = [
            {"patch": summary.patches},
            *label_grid(summary.layout),
            {"test_time": summary.test_times},
        ]
        axes = [axis for axis in axes if next(iter(axis.values())) is not None]
        sizes = summary.means.shape[len(axes) :]
        axes += [{f"axis_{axis}": range(size)} for axis, size in enumerate(sizes)]
        if not average:
            units = summary.units or range(len(next(iter(summary.scores.values()))))
            return make_frame([{summary.unit: units}, *axes], summary.scores)
        low, high = summary.interval or (None, None)
        means = {
            name: each.mean(axis=0, where=summary.present) for name, each in summary.scores.items()
        }
        return make_frame(
            axes, means | {"ci_low": low, "ci_high": high, "p_value": summary.p_values}
        )


def label_grid(layout: FeatureLayout) -> list[dict[str, Any]]:
    """Return the table columns that label the frequency axis, if any, and the window axis."""
    windows: dict[str, Any] = {"time": layout.windows.times}
    if layout.windows.intervals is not None:
        windows["start"], windows["stop"] = np.transpose(layout.windows.intervals)
    if layout.freqs is None:
        return [windows]
    bands = {"band": [each.name for each in layout.bands]} if layout.bands else {}
    return [{"freq": layout.freqs} | bands, windows]


def find_patch(names: list[str], patch: Any) -> int:
    """Return the index of a patch that is given by its index or name."""
    if isinstance(patch, str) and patch in names:
        return names.index(patch)
    if isinstance(patch, Integral) and -len(names) <= int(patch) < len(names):
        return int(patch) % len(names)
    raise ValueError(
        f"patch must be an index below {len(names)} or one of the names, such as {names[:3]}; got "
        f"{patch!r}."
    )


def find_freq(layout: FeatureLayout, freq: float | str | None) -> int:
    """Return the index of a frequency that is given in Hz or by the name of its band."""
    freqs = layout.freqs
    assert freqs is not None
    if isinstance(freq, str):
        return find_band(layout, freq)
    if freq is None and len(freqs) == 1:
        return 0
    if freq is None or not np.isclose(freqs, freq, rtol=0.01).any():
        raise ValueError(f"freq must be one of {freqs.round(2).tolist()}; got {freq!r}.")
    return int(np.abs(freqs - freq).argmin())


def describe_best(summary: ScoreSummary) -> str:
    """Describe the highest mean score, with its time and any patch and frequency."""
    means = summary.means
    if summary.n_value_axes:
        return "not defined for an array"
    if np.isnan(means).all():
        return f"{summary.measure.name} NaN"
    cell = list(np.unravel_index(np.nanargmax(means), means.shape))
    text = f"{summary.measure.name} {np.nanmax(means):.3g}"
    if summary.patches is not None:
        text += f" around {summary.patches[cell.pop(0)]}"
    if summary.layout.freqs is not None:
        text += f" in {name_freq(summary.layout, int(cell.pop(0)))}"
    text += f" at {name_time(summary.layout, summary.layout.windows.times[cell[0]])}"
    if summary.test_times is not None:
        text += f", tested at {name_time(summary.layout, summary.test_times[cell[1]])}"
    return text
