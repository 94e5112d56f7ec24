"""The result of ``decode``."""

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

_OLDER = "This result was saved by a version that kept no RDM or confusion matrix; decode again."


@stored("DecodingResult")
@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class DecodingResult(Result, MatricesMixin):
    """Scores, held-out decision values and patterns from :func:`decode`.

    A pattern is a map of how two conditions differ, and has two parts. The *shift* is a difference
    between the conditions' means. The *spread* is a difference in trial-to-trial variance, such as
    activity that is not phase-locked.

    Axes in square brackets below are optional. The pair axis is present only with more than two
    classes, and the frequency axis only with time-frequency input or ``bands``. With
    ``features="samples"``, patterns also have a sample axis after the channel axis; if the
    intervals differ in length, the shorter ones are padded with zeros at the end.

    Attributes
    ----------
    scores : ndarray, shape (n_folds, [n_freqs, ]n_windows[, n_test_windows])
        The scores for the first metric. With repeated cross-validation, the folds of each repeat
        are consecutive. If the metric returns an array, such as a confusion matrix, the axes of
        that array come last.
    all_scores : dict of ndarray
        The scores for every metric, keyed by the metric's name and laid out as ``scores``.
    chance : float | None
        The chance level of the first metric, if it is known. For accuracy it is the proportion of
        trials in the largest class. It is None when chance depends on the model: for R², and for
        accuracy if the model reweights unbalanced classes or a test set lacks a class.
    p_values : ndarray, shape ([n_freqs, ]n_windows[, n_test_windows]) | None
        The permutation p-value of each score averaged over folds, corrected for multiple
        comparisons over all of these axes. It is None without a permutation test.
    null_scores : ndarray, shape (n_permutations,) | None
        The null distribution behind ``p_values``: the largest mean score in each permutation.
    pattern_p_values : ndarray | None
        The permutation p-value of each value in ``patterns``, corrected for multiple comparisons
        over the whole array. See :meth:`get_mask`.
    freqs : ndarray, shape (n_freqs,) | None
        The frequencies, or the centres of the bands, in Hz.
    bands : dict | None
        The lower and upper edge of each band in Hz, keyed by the band's name.
    times, test_times : ndarray, shape (n_windows,) and (n_test_windows,)
        The centres of the training and test windows, in seconds. For an array without ``info`` they
        are in samples.
    decision_values : ndarray, shape (n_trials, [n_freqs, ]n_windows[, n_pairs]) | None
        The output for each of ``trials`` from models that were not trained on that trial. A
        classifier's output is positive for the first class of each entry in ``pairs``; a
        regressor's is its prediction. A trial that was tested in several folds gets the mean, and
        one that was never tested gets NaN. A trial that was averaged into a pseudo-trial gets the
        pseudo-trial's value. The attribute is None if the estimator predicts only labels, if the
        test windows are at other times than the training windows, or if there are so many pairs
        that the array would exceed both 1 GiB and the size of the data.
    trials, y : ndarray, shape (n_trials,)
        The index and the target of each decoded trial. If a separate ``test`` set was given, they
        refer to that set. Indices count the epochs that remain after rejection. An epoch that
        overlaps an earlier block of another condition is left out.
    folds : list of (ndarray, ndarray)
        The indices of each fold's training and test trials, counted as in ``trials``.
    classes : ndarray, shape (n_classes,) | None
        The class labels, in the order of ``contrast`` if it was given and otherwise sorted. It is
        None for a regressor.
    pairs : list of (label, label)
        Every pair of classes, in the order used by :meth:`get_rdm`. ``("a", "b")`` means a minus b.
        If ``contrast`` was given, a is the class that it names earlier; otherwise a is the class
        that sorts later.
    mapped_pairs : list of (label, label)
        The pairs that have a pattern, in the order of the pair axis of the patterns and
        ``diagnostics``. These are all of ``pairs``, unless there were too many or the ``patterns``
        argument selected some.
    patterns : ndarray, shape (n_channels, [n_freqs, ][n_pairs, ]n_windows)
        The mean of ``fold_patterns`` over folds, in the units of the input. Each window holds
        either the shift or the spread, whichever carries the effect there.
    pattern_kinds : ndarray of str, shape ([n_freqs, ][n_pairs, ]n_windows)
        Whether each window of ``patterns`` holds the ``"shift"`` or the ``"spread"``. See
        :meth:`get_pattern`.
    fold_patterns : ndarray, shape (n_folds, n_channels, [n_freqs, ][n_pairs, ]n_windows)
        The part named by ``pattern_kinds``, estimated from each fold's training set, in the units
        of the input. A fold's spread topography is weighted by how well it agrees with the other
        folds' topographies. The attribute is None if the estimator has no pattern.
    diagnostics : dict of ndarray, each of shape (n_folds, [n_freqs, ][n_pairs, ]n_windows)
        Diagnostics of each fold's pattern. :class:`KernelModel` describes the keys.
    best_params : dict of ndarray, each of shape (n_folds, [n_freqs, ]n_windows)
        The hyperparameters that a search selected or, for :class:`AdaptiveSVC`, whether the
        channels were whitened. It is empty for other models.
    info : mne.Info | None
        The measurement info of the channels in the patterns.
    settings : dict
        The options of the analysis and the software versions, as plain Python values.
    """

    test_times: np.ndarray
    decision_values: np.ndarray | None
    trials: np.ndarray
    y: np.ndarray
    pattern_p_values: np.ndarray | None
    fold_patterns: np.ndarray | None
    _part_p_values: np.ndarray | None = None  # of the shift, then of each class's spread
    # Both matrices follow the order of classes. A string gives the reason why one is unavailable.
    _rdm: np.ndarray | str = _OLDER
    _confusion: np.ndarray | str = _OLDER  # counts

    def get_scores(self, interval: int | None = None) -> Any:
        """Return the score, averaged over folds, as an MNE object with one channel.

        For temporal generalization, this is the diagonal of the matrix.

        Parameters
        ----------
        interval : int | None
            The index of the interval to return, if several ``intervals`` were decoded.

        Returns
        -------
        scores : mne.EvokedArray | mne.time_frequency.AverageTFR
            The mean score for the first metric, of shape (1, [n_freqs, ]n_windows).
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
        """Return the pattern of one contrast, averaged over folds.

        Parameters
        ----------
        contrast : tuple of two labels | None
            The conditions to compare; ``("a", "b")`` means a minus b. With two classes, None
            selects ``pairs[0]``: the contrast given to :func:`decode`, or else ``classes[1]`` minus
            ``classes[0]``. For a regressor, None selects ``("high", "low")``.
        interval : int | None
            The index of the interval to return, if several ``intervals`` were decoded. For
            ``features="samples"``, see also ``pattern`` below.
        kind : None | "shift" | "spread"
            The part of the pattern to return. ``"shift"`` is the signed difference between the
            conditions' means that the model found. ``"spread"`` is the topography whose
            trial-to-trial variance is larger in the condition named first (or at high ``y``); its
            sign is arbitrary. None returns, in each window, whichever part carries the effect, and
            reversing the contrast flips the sign of that map. With ``features="covariance"`` there
            is only a spread, which is the RMS of the condition's excess activity.
        band : str | None
            The name of one of ``bands``, which is then returned as an ``Evoked``. None returns all
            bands.
        component : int
            With ``features="covariance"`` and ``kind="spread"``, the index of one of the
            condition's four topographies. Component 0 separates the conditions most clearly.

        Returns
        -------
        pattern : mne.EvokedArray | mne.time_frequency.AverageTFR | mne.SourceEstimate
            The pattern, of shape (n_channels, [n_freqs, ]n_windows), in the units of the input. Its
            comment names the contrast. With ``features="samples"`` the last axis holds samples
            instead of windows. The waveform is then taken from the window with index ``interval``
            or, if that is None, each sample is taken from the sliding window with the nearest
            centre.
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

        It shows where the pattern depends on the choice of training trials. The folds share most of
        their training trials, so it is not a standard error and must not be used as one in a
        statistical test.

        Parameters
        ----------
        contrast, interval, band
            As for :meth:`get_pattern`.

        Returns
        -------
        std : mne.EvokedArray | mne.time_frequency.AverageTFR | mne.SourceEstimate
            The standard deviation, of shape (n_channels, [n_freqs, ]n_windows), in the units of the
            input.
        """
        if self.fold_patterns is None:
            raise PatternError(str(self._maps))
        index, _, name, nave, *_ = self._find_contrast(contrast)
        maps = self.fold_patterns[index]
        if len(maps) < 2:
            raise ValueError(
                "A standard deviation over folds needs two folds or more, but this result has one."
            )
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
        """Return a mask of the significant values of a pattern, for ``mask`` in MNE's plots.

        The test statistic is the pattern fitted to all trials, expressed as z-scores. Each value is
        compared with the maximum over the whole pattern in each permutation, which controls the
        family-wise error rate. A shift (a difference in means) is divided by its standard error. A
        spread (a difference in trial-to-trial variance) is scaled so that its strongest channel
        equals the ``spread_z`` diagnostic.

        Parameters
        ----------
        contrast, interval, band
            As for :meth:`get_pattern`.
        alpha : float
            The family-wise error rate: the probability of marking any value if there is no effect.
        kind : None | "shift" | "spread"
            As for :meth:`get_pattern`. The shift and the spread are corrected together.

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
                raise ValueError(
                    "This result was saved by a version that did not test the shift and the spread "
                    "separately. Leave out kind, or decode again."
                )
            p_values = self._part_p_values[0 if kind == "shift" else 1 + about.side]
        mask = self._mask_significant(p_values, alpha)[about.pair]
        mask = select_pattern(mask, self._layout, interval, band)[0]
        return self._layout.pad(mask[self._layout.row_order])

    def _describe_tests(self) -> list[str]:
        sentences = super()._describe_tests()
        if self.pattern_p_values is not None:
            pairs = f", and {count(len(self.mapped_pairs), 'pair')} of conditions"
            sentences.append(
                "The patterns were tested in the same way, correcting over "
                f"{'frequencies, ' * (self.freqs is not None)}channels and times"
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
            masks = self._mask_significant(np.array([self.pattern_p_values, *axes]), alpha)
        return self._maps.make_topomaps(self._layout, about, masks)


def _require(matrices: np.ndarray | str) -> np.ndarray:
    if isinstance(matrices, str):
        raise NoMatrix(matrices)
    return matrices
