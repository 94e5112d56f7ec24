"""Constants, containers and helpers shared by all figures.

pyplot is imported inside the functions, because importing it is slow and most runs draw nothing.
"""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any, NamedTuple

import mne
import numpy as np
from scipy.signal import find_peaks

from ..io.evoked import Measure
from ..io.features import FeatureLayout

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, ORANGE = PALETTE[:2]
COLUMN = 3.5  # inches: one column of a journal
SMALL = "small"

_MOST_PEAKS = 3
_MOST_INTERVALS = 6
_PROMINENCE = 0.25  # a peak's least prominence, as a fraction of the best score minus chance
_GAP = 0.06  # the least distance between peaks, as a fraction of the number of windows


def new_figure(width: float, height: float) -> Figure:
    """Open a figure; the sizes are in inches."""
    import matplotlib.pyplot as plt

    return plt.figure(figsize=(width, height), layout="constrained")


def finish(axes: Any, show: bool) -> Figure:
    """Return the figure that holds ``axes``, and show it unless the backend only writes files."""
    import matplotlib.pyplot as plt

    if show and plt.get_backend().lower() != "agg":
        plt.show()
    return axes.figure.figure  # axes.figure can be a subfigure, whose figure is the root


def is_simulated(info: mne.Info | None) -> bool:
    """Whether the data come from one of the package's simulations."""
    return info is not None and info["description"] == "Simulated data"


def mark_simulated(title: str, info: mne.Info | None) -> str:
    """Add to a title that its data are simulated, if they are."""
    return f"{title} (simulated)" if is_simulated(info) else title


def wrap_text(text: str) -> str:
    """Break a long title or label, so that it fits a column."""
    return textwrap.fill(text, 38)


class NoTopomaps(ValueError):
    """Topomaps cannot be drawn, because there are no values to map or no sensor positions."""


class ErrorBand(NamedTuple):
    """A shaded range around the scores, with its legend label."""

    low: np.ndarray
    high: np.ndarray
    label: str


class Topomaps(NamedTuple):
    """The values to draw as topomaps, for every window."""

    values: np.ndarray  # (n_channels, [n_freqs, ]n_windows[, n_conditions])
    info: mne.Info
    name: str
    mask: np.ndarray | None = None  # shaped as values
    captions: np.ndarray | None = None  # one per map: shaped as values without the channel axis
    measure: Measure | None = None  # None means that the values are in the units of the input
    is_power: bool = False  # whether the input is time-frequency data, not volts and tesla


class ScorePlot(NamedTuple):
    """Scores of shape ([n_freqs, ]n_windows), and everything that is drawn with them.

    A cell is an index into the scores: (window,) or (frequency, window).
    """

    layout: FeatureLayout
    scores: np.ndarray
    measure: Measure
    band: ErrorBand | None
    significant: np.ndarray | None
    test: str  # the legend label of the significant scores
    topomaps: Topomaps | None
    curves: dict[str, tuple[np.ndarray, np.ndarray]]  # scores and significance of a few regions

    def choose_cells(self) -> list[tuple[int, ...]]:
        """Return the cells at the peaks of the scores, except where the pattern would be noise."""
        eligible = self._eligible() & np.isfinite(self.scores)
        if not eligible.any():
            return []
        # In each window, only the best frequency can be a peak.
        table = np.where(eligible, self.scores, -np.inf).reshape(-1, eligible.shape[-1])
        course, best_freqs = table.max(axis=0), table.argmax(axis=0)
        if self.layout.windows.intervals is None:
            found, most = self._peaks(course), _MOST_PEAKS
        else:
            found, most = np.flatnonzero(np.isfinite(course)), _MOST_INTERVALS
        windows = np.sort(found[np.argsort(-course[found], kind="stable")[:most]])
        return [(best_freqs[window], window)[-eligible.ndim :] for window in windows.tolist()]

    def _eligible(self) -> np.ndarray:
        chance, everything = self.measure.chance, np.ones(self.scores.shape, bool)
        if isinstance(self.topomaps, Topomaps) and self.topomaps.measure is not None:
            return everything  # unlike a pattern, a map of scores is meaningful at chance
        if self.significant is not None or chance is None:
            return everything if self.significant is None else self.significant
        # With few folds, a single window's interval is often narrow by chance, so use the median.
        margin = 0.0 if self.band is None else np.nanmedian(self.scores - self.band.low)
        return self.scores - margin > chance

    def _peaks(self, eligible_course: np.ndarray) -> np.ndarray:
        course = np.fmax.reduce(self.scores.reshape(-1, len(eligible_course)))
        top, floor = eligible_course.max(), self.measure.chance
        floor = np.nanmin(course) if floor is None or floor >= top else floor
        # The padding lets the first and the last window be peaks.
        padded = np.pad(np.fmax(course, floor), 1, constant_values=floor)
        least = {"prominence": _PROMINENCE * (top - floor), "distance": 1 + _GAP * len(course)}
        found = find_peaks(padded, **least)[0] - 1
        found = found[np.isfinite(eligible_course[found])]
        return found if len(found) else eligible_course.argmax(0, keepdims=True)

    def find_cells(self, times: np.ndarray) -> list[tuple[int, ...]]:
        """Return the windows nearest to ``times``, each at its best frequency."""
        return [
            (int(np.argmax(self.scores[..., window])), window)[-self.scores.ndim :]
            for window in find_windows(self.layout, times)
        ]


def find_windows(layout: FeatureLayout, times: Any) -> list[int]:
    """Return the window that is nearest to each of ``times``."""
    own, windows = layout.windows.times, []
    extents = np.maximum(layout.windows.widths, layout.windows.stride)
    for time in np.atleast_1d(times):
        windows.append(window := int(np.abs(own - time).argmin()))
        if not abs(own[window] - time) * (layout.sfreq or 1) <= extents[window] / 2 + 1e-6:
            raise ValueError(
                f"times must be in seconds and lie within a window; got {time:g}. The windows' "
                f"centres run from {own.min():.4g} to {own.max():.4g} s."
            )
    return windows


def make_topomaps(layout: FeatureLayout, values: np.ndarray, name: str, **more: object) -> Topomaps:
    """Return ``values`` as topomaps on the channels of ``layout``, which must be sensors."""
    if layout.sources is not None:
        raise NoTopomaps(
            "Source-space results have no topomaps. Call plot() on the source estimate from "
            "get_pattern() or get_scores()."
        )
    if layout.info is None:
        raise NoTopomaps("Topomaps need sensors: decode Epochs, or pass info with the array.")
    return Topomaps(values, layout.info, name, is_power=layout.is_power, **more)  # type: ignore[arg-type]
