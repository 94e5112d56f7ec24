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
    """The scores of one subject's folds, or of a group's subjects, and what their axes are."""

    layout: FeatureLayout
    title: str
    measure: Measure
    unit: str  # what the first axis of the scores counts
    scores: dict[str, np.ndarray]  # by metric: (n_units, [n_patches, ]*grid[, n_test_windows])
    interval: tuple[np.ndarray, np.ndarray] | None  # of the first metric's mean
    p_values: np.ndarray | None
    patches: list[str] | None
    test_times: np.ndarray | None  # None unless the scores generalize
    n_value_axes: int  # after all of those, if the metric returns an array
    units: list[str] | None = None  # their names, if they have any
    present: Any = True  # broadcasts to the scores: False for a patch that a subject lacks

    @property
    def means(self) -> np.ndarray:
        """The first metric's mean."""
        return next(iter(self.scores.values())).mean(axis=0, where=self.present)

    @property
    def has_course(self) -> bool:
        """Whether each window has a score at its own time."""
        return self.test_times is None or are_same_times(self.layout.windows.times, self.test_times)

    def check_scalar(self) -> None:
        """Refuse to draw or test a metric that returns an array."""
        if self.n_value_axes:
            raise ValueError(
                f"The metric {self.measure.name!r} gives an array for each window, and this needs "
                "one number. Its values are in the scores attribute."
            )

    def diagonal(self, values: np.ndarray) -> np.ndarray:
        """Take each window's own value from a generalization matrix, if ``values`` is one."""
        self.check_scalar()
        if not self.has_course:
            raise ValueError("The test windows lie at other times, so use the scores attribute.")
        return values if self.test_times is None else values.diagonal(axis1=-2, axis2=-1)


class ScoresMixin(SaveMixin, ABC):
    """What the results of ``decode``, ``searchlight`` and a group can show."""

    @abstractmethod
    def _score_summary(self) -> ScoreSummary: ...

    @abstractmethod
    def _significance(self, alpha: float) -> tuple[np.ndarray | None, str]:
        """Mark the significant scores, if they were tested, and say by what rule."""

    @abstractmethod
    def _topomaps(self, contrast: Any, alpha: float) -> Topomaps: ...

    @abstractmethod
    def _summary(self) -> dict[str, str]: ...

    @abstractmethod
    def describe_methods(self) -> str:
        """Return a paragraph that says how the analysis was done, for a paper."""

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
        """Draw the score over time, above topomaps for each type of channel.

        The score has its 95% confidence interval, chance and any significant spans. The maps are
        patterns, with their significant channels marked. For a searchlight they are the scores,
        and the curve is the best patch of each window. A few regions get a curve each, and no
        map. Time-frequency scores are an image. Covariances have a map for each condition, and a
        waveform is mapped at its largest sample.

        Parameters
        ----------
        times : float | list of float | None
            The windows to map, in seconds; ``[]`` is none. None is up to three peaks of the
            score. A peak must be significant or, without a test, lie above chance by the usual
            reach of the interval; that is no correction for the many windows.
        contrast : tuple of two labels | None
            The pattern to map. None is the first of ``mapped_pairs``.
        ch_type : str | list of str | None
            The types of channel to map. None is all that have positions.
        alpha : float
            The corrected p-value up to which scores and channels are marked.
        axes : matplotlib.axes.Axes | list of Axes | None
            One for the scores alone, or that and then one for each map, row by row.
        show : bool
            Whether to show the figure.

        Returns
        -------
        figure : matplotlib.figure.Figure
            The figure, one column wide.
        """
        summary = self._score_summary()
        if not summary.has_course:
            raise ValueError("The test windows lie at other times. Use plot_generalization.")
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
        """Draw the mean score of each training window on each test window.

        Parameters
        ----------
        freq : float | str | None
            Which of several ``freqs`` to draw, in Hz, or the name of a band.
        patch : int | str | None
            For a searchlight, the index or the name of a patch. None is the one that scores best.
        alpha : float
            The corrected p-value up to which scores are outlined.
        axes : matplotlib.axes.Axes | None
            Where to draw.
        show : bool
            Whether to show the figure.

        Returns
        -------
        figure : matplotlib.figure.Figure
            The figure, one column wide.
        """
        summary, (significant, test) = self._score_summary(), self._significance(alpha)
        summary.check_scalar()
        if summary.test_times is None:
            raise ValueError("There is no matrix to draw. Pass generalize=True to decode.")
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
            raise ValueError("patch is for the result of a searchlight.")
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
        """Return the scores as a long table. A pattern has its own ``to_data_frame``.

        Parameters
        ----------
        average : bool
            Whether to give the mean, or a row for each ``fold`` or ``subject``.

        Returns
        -------
        table : pandas.DataFrame
            A row for each ``time`` (seconds) and any ``patch``, ``freq`` (Hz) and ``test_time``,
            and a column for each metric. Intervals have their ``start`` and ``stop``, and bands
            their name in ``band``. A mean has the first metric's ``ci_low``, ``ci_high`` (95%) and
            ``p_value``, where they exist; a group's p-value is that of the cluster that the row is
            in. A metric that returns an array has a row for each entry, indexed by ``axis_0``,
            ``axis_1`` and so on.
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
    """Return the columns of a table that label any frequencies, and those for the windows."""
    windows: dict[str, Any] = {"time": layout.windows.times}
    if layout.windows.intervals is not None:
        windows["start"], windows["stop"] = np.transpose(layout.windows.intervals)
    if layout.freqs is None:
        return [windows]
    bands = {"band": [each.name for each in layout.bands]} if layout.bands else {}
    return [{"freq": layout.freqs} | bands, windows]


def find_patch(names: list[str], patch: Any) -> int:
    """Return the index of a patch, given that or its name."""
    if isinstance(patch, str) and patch in names:
        return names.index(patch)
    if isinstance(patch, Integral) and -len(names) <= int(patch) < len(names):
        return int(patch) % len(names)
    raise ValueError(
        f"patch must be an index below {len(names)} or one of the names, such as {names[:3]}; got "
        f"{patch!r}."
    )


def find_freq(layout: FeatureLayout, freq: float | str | None) -> int:
    """Return the index of a frequency, given that or the name of its band."""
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
    """Say what the highest mean score is, and where."""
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
