"""Onset and peak latencies, with bootstrap confidence intervals over subjects."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ..estimators.kernel_model import Seed
from ..io.hdf5 import SaveMixin, stored
from ..io.text import html_table, make_frame
from .result import check_level

# The ramp is fitted up to this fraction of the peak. Higher up the curve flattens, which would
# make the estimated onset too early.
_RISE = 0.5
_STEPS = 4  # candidate onsets per step between windows


@stored("Latencies")
@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Latencies(SaveMixin):
    """The result of :meth:`GroupResult.estimate_latencies`. All times are in seconds.

    Attributes
    ----------
    onset, peak : float | ndarray, shape ([n_patches, ][n_freqs])
        The onset and peak latency of the mean score or, for two groups, the first group's latency
        minus the second's. Both are NaN if a mean score never rises above chance. The onset is also
        NaN if the rise began before the first window.
    onset_interval, peak_interval : ndarray, shape (2, [n_patches, ][n_freqs])
        The lower and upper confidence limits of each latency. A peak can only fall on the centre of
        a window, so its interval is widened at each end by half the step between windows.
    design : "one" | "paired" | "independent"
        Whether the values are the latencies of one group, differences within subjects, or
        differences between independent groups.
    span : tuple of float
        The centres of the first and the last window that were searched.
    level, n_resamples
        The confidence level and the number of bootstrap samples.
    """

    design: str
    span: tuple[float, float]
    level: float
    n_resamples: int
    _values: np.ndarray  # (3, ..., 2): [estimate, lower limit, upper limit] by [onset, peak]
    _axes: list[dict[str, Any]]  # the columns that label any patches and frequencies

    def __repr__(self) -> str:
        if self._axes:
            return f"<Latencies | {' x '.join(map(str, self._values.shape[1:-1]))} curves>"
        texts = (
            "{} {:.0f} ms ({:.0f} to {:.0f})".format(name, *1e3 * each)
            for name, each in zip(("onset", "peak"), self._values.T, strict=True)
        )
        return f"<Latencies | {'difference in ' * (self.design != 'one')}{', '.join(texts)}>"

    def _repr_html_(self) -> str:
        outcome = repr(self).removeprefix("<Latencies | ")[:-1]
        return html_table("Latencies", {"Outcome": outcome, "Method": self.describe_methods()})

    @property
    def onset(self) -> Any:
        """The time at which the mean score starts to rise above chance, in seconds."""
        return self._values[0, ..., 0][()]

    @property
    def peak(self) -> Any:
        """The time at which the mean score is highest, in seconds."""
        return self._values[0, ..., 1][()]

    @property
    def onset_interval(self) -> np.ndarray:
        """The onset's confidence interval."""
        return self._values[1:, ..., 0]

    @property
    def peak_interval(self) -> np.ndarray:
        """The peak's confidence interval."""
        return self._values[1:, ..., 1]

    def to_data_frame(self) -> pd.DataFrame:
        """Return a table with a row per ``latency``: its ``time``, ``ci_low`` and ``ci_high``."""
        columns = dict(zip(("time", "ci_low", "ci_high"), self._values, strict=True))
        return make_frame([*self._axes, {"latency": ["onset", "peak"]}], columns)

    def describe_methods(self) -> str:
        """Return sentences that describe the estimation, for the methods section of a paper."""
        estimates, resampled = {
            "one": ("the latencies", "the subjects"),
            "paired": ("the within-subject differences in latency", "the subjects"),
            "independent": ("the group differences in latency", "each group's subjects"),
        }[self.design]
        return (
            "The peak latency was the time of the highest mean score from "
            f"{1e3 * self.span[0]:.0f} to {1e3 * self.span[1]:.0f} ms. "
            "The onset latency was the start of a linear rise from chance, fitted to the mean "
            "score up to the point of its sustained rise above half of the peak. "
            f"For {estimates}, {100 * self.level:g}% confidence intervals were computed by the "
            f"expanded percentile method from {self.n_resamples} bootstrap samples of {resampled}."
        )


def bootstrap_latencies(
    groups: list[np.ndarray],
    times: np.ndarray,
    paired: bool,
    level: float,
    n_resamples: int,
    rng: Seed,
    axes: list[dict[str, Any]],
) -> Latencies:
    """Estimate the latencies of one group, or the first group's minus the second's.

    Each of ``groups`` holds scores minus chance, of shape (n_subjects, ..., n_windows), with NaN
    for a subject's missing values.
    """
    check_level(level, "level")
    onsets = np.interp(np.arange(0, len(times) - 1, 1 / _STEPS), np.arange(len(times)), times)
    ramps = np.maximum(times[:, np.newaxis] - onsets, 0)
    squares, known = np.cumsum(ramps**2, axis=0), [np.isfinite(each) for each in groups]
    groups = list(map(np.nan_to_num, groups))

    def mean(group: int, subjects: np.ndarray) -> np.ndarray:
        return groups[group][subjects].sum(axis=0) / np.maximum(
            known[group][subjects].sum(axis=0), 1
        )

    def latencies(curves: np.ndarray) -> np.ndarray:
        peaks = curves.argmax(axis=-1)[..., np.newaxis]
        # The first crossing of the threshold could be noise. So the fit ends at the window from
        # which the curve's summed excess over the threshold, up to the peak, is largest.
        above = (curves - _RISE * curves.max(axis=-1, keepdims=True)) * (
            np.arange(len(times)) <= peaks
        )
        last = np.cumsum(above[..., ::-1], axis=-1)[..., ::-1].argmax(axis=-1)
        rising = curves * (np.arange(len(times)) <= last[..., np.newaxis])
        # The best ramp explains the largest sum of squares; fits is the square root of that sum.
        fits = rising @ ramps / np.sqrt(np.where(squares[last], squares[last], np.inf))
        return np.stack([onsets[fits.argmax(axis=-1)], times[peaks[..., 0]]], axis=-1)

    def statistic(*subjects: np.ndarray) -> np.ndarray:
        first, *others = (latencies(mean(k, each.astype(int))) for k, each in enumerate(subjects))
        return np.ravel(first - sum(others))

    all_subjects, count = [np.arange(len(each)) for each in groups], min(map(len, groups))
    # Plain percentile intervals are too narrow, so the level is raised to expand them
    # (Hesterberg 2015, doi:10.1080/00031305.2015.1089789).
    quantile = np.sqrt(count / (count - 1)) * stats.t.ppf((1 + level) / 2, count - 1)
    interval = stats.bootstrap(
        all_subjects,
        statistic,
        n_resamples=n_resamples,
        vectorized=False,
        paired=paired,
        confidence_level=min(2 * stats.norm.cdf(quantile) - 1, 1 - 1e-9),
        method="percentile",
        rng=np.random.default_rng(rng),
    ).confidence_interval
    values = np.reshape([statistic(*all_subjects), *interval], (3, *groups[0].shape[1:-1], 2))
    values[1:, ..., 1] += np.reshape([-0.5, 0.5], (2, *[1] * (values.ndim - 2))) * (
        times[1] - times[0]
    )
    for group, subjects in enumerate(all_subjects):
        curves = mean(group, subjects)
        values[:, curves.max(axis=-1) <= 0] = np.nan
        values[..., 0] = np.where(latencies(curves)[..., 0] == times[0], np.nan, values[..., 0])
    return Latencies(
        design="one" if len(groups) == 1 else "paired" if paired else "independent",
        span=(float(times[0]), float(times[-1])),
        level=level,
        n_resamples=n_resamples,
        _values=values,
        _axes=axes,
    )
