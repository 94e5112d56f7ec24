"""What a searchlight returns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..io.evoked import make_map, make_pattern
from ..io.features import FeatureLayout
from ..io.hdf5 import stored
from ..io.text import describe_channels
from ..viz.figure import NoTopomaps, Topomaps, make_topomaps
from .presentation import ScoreSummary, find_patch
from .result import Result


@stored("SearchlightResult")
@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SearchlightResult(Result):
    """Scores and patterns from :func:`searchlight`.

    Two classes and a regression have no axis of pairs, and only time-frequency input or ``bands``
    give one of frequencies. With ``features="samples"``, patterns have an axis of samples after the
    channels.

    Attributes
    ----------
    scores : ndarray, shape (n_folds, n_patches, [n_freqs, ]n_windows[, n_test_windows])
        The scores by the first metric. There is a patch for each channel, unless they were listed.
    p_values : ndarray, shape (n_patches, [n_freqs, ]n_windows[, n_test_windows]) | None
        For the mean score, corrected over all of these axes. None without permutations.
    patches : list of ndarray
        The indices of each patch's channels, among those that were picked.
    centres : ndarray, shape (n_patches,)
        The index of each patch's centre.
    names : list of str
        The key that each patch was given under, or else the name of its centre or first channel.
    patch_patterns : list of ndarray, each of shape (n_members, [n_freqs, ][n_pairs, ]n_windows)
        The pattern of each patch, from one fit to all the trials, in the units of the input: the
        part that carries that patch's effect. Empty if the estimator has no pattern.
    patterns : ndarray, shape (n_channels, [n_freqs, ][n_pairs, ]n_windows)
        For each channel that is in a patch, the mean over the patches that hold it, of the part
        that carries the effect in the best patch.
    diagnostics : dict of ndarray, each of shape (n_patches, [n_freqs, ][n_pairs, ]n_windows)
        See :class:`KernelModel`. Empty unless every patch has a pattern.
    best_params : dict of ndarray, each shaped as ``scores``
        What a search chose, or whether :class:`AdaptiveSVC` whitened; empty for other models.
    pattern_kinds : ndarray of str, shape ([n_freqs, ][n_pairs, ]n_windows)
        The part of the whole head's pattern that carries each window.
    test_times : ndarray, shape (n_test_windows,) | None
        The centres of the test windows, if the searchlight generalized.
    classes, pairs, mapped_pairs
        As in :class:`DecodingResult`.
    all_scores, null_scores, chance, times, freqs, bands, folds, info, settings
        As in :class:`DecodingResult`.
    """

    patches: list[np.ndarray]
    centres: np.ndarray
    names: list[str]
    patch_patterns: list[np.ndarray]
    # The shift and each sorted class's axis, for the channels of one patch after another.
    _patch_parts: np.ndarray | None = None
    test_times: np.ndarray | None = None

    def get_scores(self, interval: int | None = None) -> Any:
        """Return the mean score of each patch at its centre; if it generalized, the diagonal.

        Parameters
        ----------
        interval : int | None
            Which of ``intervals`` to return, if there are several.

        Returns
        -------
        scores : mne.EvokedArray | mne.time_frequency.AverageTFR | mne.SourceEstimate
            Shape (n_patches, [n_freqs, ]n_windows). An Evoked draws itself in the metric's units,
            with chance in white.
        """
        measure, count = self._measure, len(self._training_y)
        means = self._score_summary().diagonal(self.scores.mean(axis=0))
        return make_map(
            means, self._at_centres(slice(None)), interval, measure.name, count, measure
        )

    def get_mask(self, interval: int | None = None, alpha: float = 0.05) -> np.ndarray:
        """Mark the scores that are above chance, as the ``mask`` for plots of :meth:`get_scores`.

        Parameters
        ----------
        interval : int | None
            Which of ``intervals`` to return, if there are several.
        alpha : float
            The chance of marking anything in data that hold no effect.

        Returns
        -------
        mask : ndarray of bool, shape (n_patches, [n_freqs, ]n_windows)
            True where ``p_values`` is at most ``alpha``.
        """
        marks = self._score_summary().diagonal(self._reaching(self.p_values, alpha))
        marks = marks[..., self._layout.windows.select(interval)]
        return marks[self._at_centres(slice(None)).row_order]

    def get_pattern(
        self,
        contrast: tuple[Any, Any] | None = None,
        interval: int | None = None,
        kind: str | None = None,
        *,
        patch: int | str | None = None,
        band: str | None = None,
    ) -> Any:
        """Return the whole-head pattern of one contrast, or that of one patch.

        Parameters
        ----------
        contrast, interval, kind, band
            As for :meth:`DecodingResult.get_pattern`.
        patch : int | str | None
            The index of a patch, or one of ``names``. None is the whole head.

        Returns
        -------
        pattern : mne.EvokedArray | mne.time_frequency.AverageTFR | mne.SourceEstimate
            In the units of the input. A patch's has only the channels of that patch.
        """
        about, maps = self._find_contrast(contrast, kind), self._explained
        channels, parts = maps.channels, [maps.patterns, maps.shifts, maps.axes]
        if patch is not None:
            number = find_patch(self.names, patch)
            channels, parts = self.patches[number], [self.patch_patterns[number], None, None]
            if self._patch_parts is not None:
                start = sum(map(len, self.patches[:number]))
                own = self._patch_parts[:, start : start + len(channels)]
                parts[1:] = own[0], own[1:]
        values, layout = about.take(kind, *parts), self._layout.take(channels)
        return make_pattern(values, layout, interval, about.name, about.nave, band=band)

    def _score_summary(self) -> ScoreSummary:
        return super()._score_summary()._replace(patches=self.names, test_times=self.test_times)

    def _topomaps(self, contrast: Any, alpha: float) -> Topomaps:
        return self._score_topomaps(
            partial(self._at_centres, slice(None)),
            self._score_summary(),
            self._significance(alpha)[0],
            contrast,
        )

    def _score_topomaps(
        self,
        find_centres: Callable[[], FeatureLayout],
        summary: ScoreSummary,
        marks: np.ndarray | None,
        contrast: Any,
    ) -> Topomaps:
        if contrast is not None:
            raise ValueError("A searchlight maps its scores. Draw a contrast from get_pattern.")
        if self.settings["patches"] == "regions" and not np.array_equal(
            np.sort(self.centres), np.arange(len(self._layout.picks))
        ):
            raise NoTopomaps("A region's score has no one place on the head, so it is not mapped.")
        centres = find_centres()
        measure = summary.measure
        means, marks = (
            summary.diagonal(summary.means),
            None if marks is None else summary.diagonal(marks),
        )
        return make_topomaps(centres, means, measure.name, mask=marks, measure=measure)

    def _describe_features(self) -> str:
        size = np.median([len(each) for each in self.patches])
        rule = {
            "radius": f"radius {100 * (self.settings['radius'] or 0):g} cm",
            "mne": "neighbours in MNE's adjacency",
            "adjacency": "neighbours in a given adjacency",
            "regions": "given regions",
        }[self.settings["patches"]]
        channels = describe_channels(self._layout)
        return f"{len(self.patches)} patches ({rule}; median size {size:g}) of {channels}"

    def _at_centres(self, patches: np.ndarray | slice) -> FeatureLayout:
        check_centres(self.centres[patches].tolist())
        return self._layout.take(self.centres[patches])


def check_centres(centres: list[Any]) -> None:
    """Refuse to map patches that share a centre."""
    if len(set(centres)) < len(centres):
        raise ValueError(
            "A map needs each patch to have a centre of its own, but several start with the "
            "same channel. Put another channel first in each."
        )
