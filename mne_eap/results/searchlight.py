"""The result of ``searchlight``."""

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

    A *patch* is a set of channels that are decoded together. A pattern has two parts: the *shift*
    is a difference between the conditions' means, and the *spread* is a difference in
    trial-to-trial variance, such as activity that is not phase-locked.

    Axes in square brackets below are optional. The pair axis is present only with more than two
    classes, and the frequency axis only with time-frequency input or ``bands``. With
    ``features="samples"``, patterns also have a sample axis after the channel axis.

    Attributes
    ----------
    scores : ndarray, shape (n_folds, n_patches, [n_freqs, ]n_windows[, n_test_windows])
        The scores for the first metric. There is one patch per channel, unless the patches were
        given explicitly.
    p_values : ndarray, shape (n_patches, [n_freqs, ]n_windows[, n_test_windows]) | None
        The permutation p-value of each score averaged over folds, corrected for multiple
        comparisons over all of these axes. It is None without a permutation test.
    patches : list of ndarray
        The channels of each patch, as indices into the picked channels.
    centres : ndarray, shape (n_patches,)
        The index of each patch's centre channel.
    names : list of str
        The name of each patch: its key if the patches were given as a dict, and otherwise the name
        of its centre or first channel.
    patch_patterns : list of ndarray, each of shape (n_members, [n_freqs, ][n_pairs, ]n_windows)
        The pattern over each patch's channels, from one fit to all trials, in the units of the
        input. Each window holds the shift or the spread, whichever carries the effect in that
        patch. The list is empty if the estimator has no pattern.
    patterns : ndarray, shape (n_channels, [n_freqs, ][n_pairs, ]n_windows)
        The whole-head pattern, over the channels that belong to a patch. Each channel's value is
        the mean over the patches that contain it. Each window holds the shift or the spread,
        whichever carries the effect in the best patch.
    diagnostics : dict of ndarray, each of shape (n_patches, [n_freqs, ][n_pairs, ]n_windows)
        Diagnostics of each patch's pattern. :class:`KernelModel` describes the keys. It is empty
        unless every patch has a pattern.
    best_params : dict of ndarray, each shaped as ``scores``
        The hyperparameters that a search selected or, for :class:`AdaptiveSVC`, whether the
        channels were whitened. It is empty for other models.
    pattern_kinds : ndarray of str, shape ([n_freqs, ][n_pairs, ]n_windows)
        Whether each window of ``patterns`` holds the ``"shift"`` or the ``"spread"``.
    test_times : ndarray, shape (n_test_windows,) | None
        The centres of the test windows in seconds, or None without temporal generalization.
    classes, pairs, mapped_pairs
        As in :class:`DecodingResult`.
    all_scores, null_scores, chance, times, freqs, bands, folds, info, settings
        As in :class:`DecodingResult`.
    """

    patches: list[np.ndarray]
    centres: np.ndarray
    names: list[str]
    patch_patterns: list[np.ndarray]
    # Axis 0 holds the shift, then each class's spread. Axis 1 concatenates the patches' channels.
    _patch_parts: np.ndarray | None = None
    test_times: np.ndarray | None = None

    def get_scores(self, interval: int | None = None) -> Any:
        """Return each patch's score, averaged over folds and placed at its centre channel.

        For temporal generalization, this is the diagonal of the matrix.

        Parameters
        ----------
        interval : int | None
            The index of the interval to return, if several ``intervals`` were decoded.

        Returns
        -------
        scores : mne.EvokedArray | mne.time_frequency.AverageTFR | mne.SourceEstimate
            The mean scores, of shape (n_patches, [n_freqs, ]n_windows). The plots of an ``Evoked``
            use the metric's units, with the chance level in white.
        """
        measure, count = self._measure, len(self._training_y)
        means = self._score_summary().diagonal(self.scores.mean(axis=0))
        return make_map(
            means, self._at_centres(slice(None)), interval, measure.name, count, measure
        )

    def get_mask(self, interval: int | None = None, alpha: float = 0.05) -> np.ndarray:
        """Return a mask of the significant scores, for ``mask`` in plots of :meth:`get_scores`.

        Parameters
        ----------
        interval : int | None
            The index of the interval to return, if several ``intervals`` were decoded.
        alpha : float
            The family-wise error rate: the probability of marking any score if there is no effect.

        Returns
        -------
        mask : ndarray of bool, shape (n_patches, [n_freqs, ]n_windows)
            True where ``p_values`` is at most ``alpha``.
        """
        marks = self._score_summary().diagonal(self._mask_significant(self.p_values, alpha))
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
        """Return the pattern of one contrast, for the whole head or for one patch.

        Parameters
        ----------
        contrast, interval, kind, band
            As for :meth:`DecodingResult.get_pattern`.
        patch : int | str | None
            The index of a patch, or one of ``names``. None returns the whole-head pattern.

        Returns
        -------
        pattern : mne.EvokedArray | mne.time_frequency.AverageTFR | mne.SourceEstimate
            The pattern, in the units of the input. If ``patch`` is given, it contains only the
            channels of that patch.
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
            raise ValueError(
                "The topomaps of a searchlight show scores, so contrast does not apply. To see a "
                "pattern, plot the output of get_pattern(contrast)."
            )
        if self.settings["patches"] == "regions" and not np.array_equal(
            np.sort(self.centres), np.arange(len(self._layout.picks))
        ):
            raise NoTopomaps(
                "A region's score belongs to no one place on the head, so it has no topomap. Leave "
                "out times and ch_type."
            )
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
    """Raise an error if patches share a centre, because their scores cannot form a map."""
    if len(set(centres)) < len(centres):
        raise ValueError(
            "A map shows each patch's score at its first channel, but several patches start with "
            "the same channel. List a different channel first in each patch."
        )
