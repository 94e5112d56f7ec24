"""What ``decode`` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..estimators.inspection import PatternError
from ..io.evoked import make_course, make_pattern, select_pattern
from ..io.hdf5 import stored
from ..io.text import count
from ..viz.figure import NoTopomaps, Topomaps
from .matrices import MatricesMixin, NoMatrix
from .presentation import ScoreSummary
from .result import Result

_OLDER = "This result was saved before its RDM and confusion matrix were kept; decode again."


@stored("DecodingResult")
@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class DecodingResult(Result, MatricesMixin):
    """Scores, held-out decision values and patterns from :func:`decode`.

    Two classes and a regression have no axis of pairs, and only time-frequency input or ``bands``
    give one of frequencies. With ``features="samples"``, patterns have an axis of samples after the
    channels, which ends in zeros for the shorter of several intervals.

    Attributes
    ----------
    scores : ndarray, shape (n_folds, [n_freqs, ]n_windows[, n_test_windows])
        The scores by the first metric. The folds of one repeat are adjacent. If the metric returns
        an array, such as a confusion matrix, its axes come last.
    all_scores : dict of ndarray
        The same for every metric, by its name.
    chance : float | None
        The first metric's level of chance, if it is known. For accuracy it is the share of the
        largest class. It is None where it depends on the model: for R², and for accuracy if the
        model weighs unequal classes or a test fold lacks one.
    p_values : ndarray, shape ([n_freqs, ]n_windows[, n_test_windows]) | None
        For the mean of ``scores``, corrected over all of these axes. None without permutations.
    null_scores : ndarray, shape (n_permutations,) | None
        The largest mean score of each permutation.
    pattern_p_values : ndarray | None
        For each value of ``patterns``, corrected over all of them; see :meth:`get_mask`.
    freqs : ndarray, shape (n_freqs,) | None
        The frequencies in Hz, or the centres of the bands.
    bands : dict | None
        The edges of each band in Hz, by its name.
    times, test_times : ndarray, shape (n_windows,) and (n_test_windows,)
        The centres of the training and the test windows in seconds; in samples for an array
        without ``info``.
    decision_values : ndarray, shape (n_trials, [n_freqs, ]n_windows[, n_pairs]) | None
        For each of ``trials``, the value from the models that did not train on it: positive for
        the first class named in ``pairs``, or a regressor's prediction. It is the mean if several
        folds tested the trial, NaN if none did, and that of the average for a pseudo-trial. None
        if the estimator gives only labels, if the test windows lie at other times, or if the pairs
        are so many that it would take more than 1 GiB and more than the trials do.
    trials, y : ndarray, shape (n_trials,)
        The index and the target of each trial that was decoded, in ``test`` if that was given.
        Trials that rejection drops are not counted. An epoch that overlaps an earlier block of
        another condition is left out.
    folds : list of (ndarray, ndarray)
        The indices of each fold's training and test trials, counted in the same way.
    classes : ndarray, shape (n_classes,) | None
        The labels in the order of ``contrast``, or else sorted; None for a regressor.
    pairs : list of (label, label)
        Every pair of classes, in the order of :meth:`get_rdm`; ``("a", "b")`` is a minus b. With a
        ``contrast``, a is the one that it names earlier, and without one the later in sorted order.
    mapped_pairs : list of (label, label)
        Those along the axis of pairs of the patterns and their diagnostics. They are all of
        ``pairs``, unless those are too many or ``patterns`` named some.
    patterns : ndarray, shape (n_channels, [n_freqs, ][n_pairs, ]n_windows)
        The mean of ``fold_patterns``: in each window, the part that carries the effect.
    pattern_kinds : ndarray of str, shape ([n_freqs, ][n_pairs, ]n_windows)
        Which part that is, ``"shift"`` or ``"spread"``; see :meth:`get_pattern`.
    fold_patterns : ndarray, shape (n_folds, n_channels, [n_freqs, ][n_pairs, ]n_windows)
        That part from each fold's training trials, in the units of the input. An axis of spread
        counts as far as it agrees with the other folds'. None if the estimator has no pattern.
    diagnostics : dict of ndarray, each of shape (n_folds, [n_freqs, ][n_pairs, ]n_windows)
        See :class:`KernelModel`.
    best_params : dict of ndarray, each of shape (n_folds, [n_freqs, ]n_windows)
        What a search chose, or whether :class:`AdaptiveSVC` whitened; empty for other models.
    info : mne.Info | None
        The channels that the rows of the patterns stand for.
    settings : dict
        The options of the analysis and the versions of the software, as plain values.
    """

    test_times: np.ndarray
    decision_values: np.ndarray | None
    trials: np.ndarray
    y: np.ndarray
    pattern_p_values: np.ndarray | None
    fold_patterns: np.ndarray | None
    _part_p_values: np.ndarray | None = None  # for the shift and for each sorted class's axis
    # In the order of classes. A string says why there is none.
    _rdm: np.ndarray | str = _OLDER
    _confusion: np.ndarray | str = _OLDER  # counts

    def get_scores(self, interval: int | None = None) -> Any:
        """Return the mean score as one channel; of a generalization matrix, the diagonal.

        Parameters
        ----------
        interval : int | None
            Which of ``intervals`` to return, if there are several.

        Returns
        -------
        scores : mne.EvokedArray | mne.time_frequency.AverageTFR
            Shape (1, [n_freqs, ]n_windows).
        """
        means = self._score_summary().diagonal(self.scores.mean(axis=0))
        return make_course(means, self._layout, interval, len(self._training_y), self._measure)

    def get_pattern(
        self,
        contrast: tuple[Any, Any] | None = None,
        interval: int | None = None,
        kind: str | None = None,
        *,
        band: str | None = None,
        component: int = 0,
    ) -> Any:
        """Return the pattern of one contrast: the mean over the folds.

        Parameters
        ----------
        contrast : tuple of two labels | None
            ``("a", "b")`` is a minus b. None, for two classes, is ``pairs[0]``: the contrast that
            :func:`decode` was given, or else ``classes[1]`` minus ``classes[0]``. For a regressor
            it is ``("high", "low")``.
        interval : int | None
            Which of ``intervals`` to return, if there are several; see also ``pattern`` below.
        kind : None | "shift" | "spread"
            ``"shift"`` is the signed difference of the means that the model found. ``"spread"`` is
            the topography that varies more from trial to trial in the condition named first (or
            with a high ``y``), and has no sign. None is whichever carries the effect in each
            window; swapping the contrast flips its sign. Covariances have only the spread: the
            RMS of the activity that the condition has in excess.
        band : str | None
            The name of one of ``bands``, to get an ``Evoked``. None is all of them.
        component : int
            With covariances and ``kind="spread"``, which topography: 0 is the clearest of four.

        Returns
        -------
        pattern : mne.EvokedArray | mne.time_frequency.AverageTFR | mne.SourceEstimate
            Shape (n_channels, [n_freqs, ]n_windows), in the units of the input.
            Its comment names the contrast. With ``features="samples"`` it is a waveform: that of
            the window ``interval``, or else at each sample that of the sliding window whose centre
            is nearest.
        """
        maps, about = self._explained, self._find_contrast(contrast, kind, component)
        values = about.take(kind, maps.patterns, maps.shifts, maps.axes)
        return make_pattern(values, self._layout, interval, about.name, about.nave, band=band)

    def get_pattern_std(
        self,
        contrast: tuple[Any, Any] | None = None,
        interval: int | None = None,
        *,
        band: str | None = None,
    ) -> Any:
        """Return the standard deviation of a pattern over the folds.

        It shows where the map depends on the choice of trials. Folds share most of their
        training trials, so it is no standard error and cannot be used as one in a test.

        Parameters
        ----------
        contrast, interval, band
            As for :meth:`get_pattern`.

        Returns
        -------
        spread : mne.EvokedArray | mne.time_frequency.AverageTFR | mne.SourceEstimate
            Shape (n_channels, [n_freqs, ]n_windows), in the units of the input.
        """
        if self.fold_patterns is None:
            raise PatternError(str(self._maps))
        index, _, name, nave, *_ = self._find_contrast(contrast)
        maps = self.fold_patterns[index]
        if len(maps) < 2:
            raise ValueError("A spread over folds needs two folds or more, but there is one.")
        comment = f"SD over {len(maps)} folds of {name}"
        deviations = maps.std(axis=0, ddof=1)
        return make_pattern(deviations, self._layout, interval, comment, nave, band=band)

    def get_mask(
        self,
        contrast: tuple[Any, Any] | None = None,
        interval: int | None = None,
        alpha: float = 0.05,
        kind: str | None = None,
        *,
        band: str | None = None,
    ) -> np.ndarray:
        """Mark where a pattern is larger than chance, as the ``mask`` for its plots.

        The statistic is the pattern of all the trials as z-scores, against its largest value
        anywhere under each permutation. A shift is in its standard errors. An axis of spread has
        its ``spread_z`` at its strongest channel, and less in proportion at the others.

        Parameters
        ----------
        contrast, interval, band
            As for :meth:`get_pattern`.
        alpha : float
            The chance of marking anything in data that hold no effect.
        kind : None | "shift" | "spread"
            As for :meth:`get_pattern`. One correction covers both parts.

        Returns
        -------
        mask : ndarray of bool, shape (n_channels, [n_freqs, ]n_windows)
            True where ``pattern_p_values`` is at most ``alpha``.
        """
        if self.fold_patterns is None:
            raise PatternError(str(self._maps))
        about, p_values = self._find_contrast(contrast, kind), self.pattern_p_values
        if kind is not None and p_values is not None:
            if self._part_p_values is None:
                raise ValueError("This result was saved before each part was tested; decode again.")
            p_values = self._part_p_values[0 if kind == "shift" else 1 + about.side]
        mask = self._reaching(p_values, alpha)[about.pair]
        mask = select_pattern(mask, self._layout, interval, band)[0]
        return self._layout.pad(mask[self._layout.row_order])

    def _describe_tests(self) -> list[str]:
        sentences = super()._describe_tests()
        if self.pattern_p_values is not None:
            pairs = f", and {count(len(self.mapped_pairs), 'pair')} of conditions"
            sentences.append(
                "The patterns were tested in the same way, corrected over channels and windows"
                f"{pairs * (len(self.pairs) > 1)}."
            )
        return sentences

    def _dissimilarities(self) -> np.ndarray:
        return _require(self._rdm).copy()

    def _confusions(self, normalize: bool) -> np.ndarray:
        counts = _require(self._confusion)
        totals = counts.sum(axis=-1, keepdims=True)
        return counts / np.where(totals, totals, np.nan) if normalize else counts.copy()

    def _score_summary(self) -> ScoreSummary:
        generalizes = self.scores.ndim > 1 + len(self._layout.grid) + self._n_value_axes
        return (
            super()._score_summary()._replace(test_times=self.test_times if generalizes else None)
        )

    def _topomaps(self, contrast: Any, alpha: float) -> Topomaps:
        if isinstance(self._maps, PatternError):
            raise NoTopomaps(str(self._maps))
        about, masks = self._find_contrast(contrast or next(iter(self.mapped_pairs), None)), None
        if self.pattern_p_values is not None:
            axes: Any = [] if self._part_p_values is None else self._part_p_values[1:]
            masks = self._reaching(np.array([self.pattern_p_values, *axes]), alpha)
        return self._maps.make_topomaps(self._layout, about, masks)


def _require(matrices: np.ndarray | str) -> np.ndarray:
    if isinstance(matrices, str):
        raise NoMatrix(matrices)
    return matrices
