"""The combined results of several subjects."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..core.normalization import divide, rescale
from ..estimators.inspection import PatternError
from ..io.evoked import (
    Measure,
    make_course,
    make_map,
    make_pattern,
    name_kinds,
    select_pattern,
)
from ..io.hdf5 import stored
from ..io.pairs import reorder
from ..io.text import count, join
from ..viz.figure import NoTopomaps, Topomaps, is_simulated
from . import group_tests
from .averaging import average_patterns, find_mean_spreading
from .decoding import DecodingResult
from .group_statistics import GroupStatistics
from .matrices import MatricesMixin, NoMatrix
from .methods import describe_software
from .presentation import ScoreSummary, describe_best
from .searchlight import SearchlightResult

_OF_ONE_SUBJECT = (
    "Trials",
    "Best mean score",
    "Permutations",
    "Smallest p-value",
    "Seed",
    "Adaptive choice",
)
_SETTINGS_OF_ONE_SUBJECT = (
    *("seed", "n_test_trials", "n_groups", "n_permutations"),
    *("dependence", "n_units", "n_left_out", "looks_sorted"),
)
_LEAST_ROWS = 5  # a report lists this many clusters, or all significant ones if there are more


@stored("GroupResult")
class GroupResult(GroupStatistics, MatricesMixin):
    """Scores, statistics and patterns over subjects.

    A pattern has two parts. The *shift* is a difference between the conditions' means. The *spread*
    is a difference in trial-to-trial variance, such as activity that is not phase-locked.

    Parameters
    ----------
    results : dict | list, of DecodingResult or of SearchlightResult
        One result per subject, all with the same windows, conditions and first metric. The keys of
        a dict are the subjects' names. Channels are matched by name. Source estimates must have
        been morphed to a common subject.
    test : ClusterTest | None
        An earlier :meth:`cluster_test` of these same results. It is rarely needed, because calling
        :meth:`cluster_test` also sets the ``test`` attribute.
    min_subjects : int | None
        The number of subjects who must have a channel (or a searchlight patch) for the group to
        keep it. Each channel is averaged and tested over the subjects who have it. None means half
        of the subjects, rounded up.

    Attributes
    ----------
    results : list
        The subjects' results.
    subjects : list of str | None
        The subjects' names, if the results were given as a dict.
    scores : ndarray, shape (n_subjects, ...)
        Each subject's scores, averaged over folds. The remaining axes are those of a single
        subject's ``scores``. A patch that a subject lacks is NaN.
    names : list of str | None
        For searchlights, the names of the patches along the patch axis of ``scores``.
    pattern_kinds : ndarray of str, shape ([n_freqs, ][n_pairs, ]n_windows)
        Whether each window of the grand-average pattern holds the ``"shift"`` or the ``"spread"``.
    times, freqs, bands
        As in each subject's result.
    classes, pairs, mapped_pairs
        As in the first subject's result. The other subjects' conditions are matched by name.
    test : ClusterTest | None
        The result of the latest :meth:`cluster_test`. Figures, tables and reports use it, along
        with ``pattern_tests`` and ``latencies``.
    pattern_tests : dict of ClusterTest
        The result of the latest :meth:`pattern_test` of each contrast.
    latencies : Latencies | None
        The result of the latest :meth:`estimate_latencies` that was called without ``other``.
    """

    def __repr__(self) -> str:
        summary = self._score_summary()
        best = describe_best(summary)
        return f"<GroupResult | {len(self.results)} subjects, {summary.title}, best {best}>"

    def describe_methods(self) -> str:
        """Return a paragraph that describes the analysis, for the methods section of a paper."""
        first = self.results[0]
        target = first._describe_target()
        summary = self._summary()
        sentences = first._describe_analysis(
            f"{target} in each of {summary['Subjects']} ({summary['Trials']}) from "
            f"{summary['Channels']}"
        )
        if n_dependent := sum(bool(each.settings.get("dependence")) for each in self.results):
            sentences.append(
                f"In {count(n_dependent, 'subject')}, trials that were not independent (copies, "
                "overlapping epochs or blocks of one condition) were never split between the "
                "training and test sets."
            )
        if n_sorted := sum(bool(each.settings.get("looks_sorted")) for each in self.results):
            sentences.append(
                f"In {count(n_sorted, 'subject')}, the trials were stored sorted by condition, and "
                "were assumed to have been recorded in random order."
            )
        if differing := self._differing_settings():
            sentences.append(
                f"These are the first subject's settings; the others differ in {join(differing)}."
            )
        with suppress(NoTopomaps):
            topomaps = self._topomaps(None, 0.05)
            shared = count(topomaps.info["nchan"], "channel")
            which = "present in all subjects"
            if self.min_subjects < len(self.results) and not self._share_channels():
                which = (
                    f"present in at least {self.min_subjects} subjects, using for each channel the "
                    "subjects who had it"
                )
            sentences.append(f"Maps were averaged over subjects on the {shared} {which}.")
        kept = [self.test, *self.pattern_tests.values(), self.latencies]
        tests = dict.fromkeys(each.describe_methods() for each in kept if each is not None)
        return " ".join([*sentences, *tests, describe_software(first.settings)])

    def get_mask(
        self,
        contrast: tuple[Any, Any] | None = None,
        interval: int | None = None,
        alpha: float = 0.05,
        kind: str | None = None,
        *,
        band: str | None = None,
    ) -> np.ndarray:
        """Return a mask of the significant clusters of :meth:`pattern_test`, for MNE's plots.

        Parameters
        ----------
        contrast, interval, kind, band
            As for :meth:`get_pattern`.
        alpha : float
            The family-wise error rate: the probability of marking any cluster if there is no
            effect.

        Returns
        -------
        mask : ndarray of bool, shape (n_channels, [n_freqs, ]n_windows)
            True in the clusters whose p-value is at most ``alpha``.
        """
        layout, about, maps, _ = self._align_patterns(contrast, kind)
        masks = group_tests.find_masks(self.pattern_tests, about, find_mean_spreading(maps), alpha)
        if masks is None:
            raise ValueError("A mask needs a test of this contrast. Call pattern_test first.")
        mask = masks[{None: 0, "shift": 3, "spread": 1 + about.side}[kind]]
        return layout.pad(select_pattern(mask, layout, interval, band)[0][layout.row_order])

    def get_scores(self, interval: int | None = None) -> Any:
        """Return the score, averaged over subjects, as an MNE object.

        Parameters
        ----------
        interval : int | None
            The index of the interval to return, if several ``intervals`` were decoded.

        Returns
        -------
        scores : mne.EvokedArray | mne.time_frequency.AverageTFR | mne.SourceEstimate
            The mean scores, in the form that :meth:`DecodingResult.get_scores` or
            :meth:`SearchlightResult.get_scores` returns for one subject.
        """
        first, summary, nave = self.results[0], self._score_summary(), len(self.results)
        means, measure = summary.diagonal(summary.means), summary.measure
        if isinstance(first, SearchlightResult):
            return make_map(means, self._at_centres(), interval, measure.name, nave, measure)
        return make_course(means, first._layout, interval, nave, measure)

    def get_pattern(
        self,
        contrast: tuple[Any, Any] | None = None,
        interval: int | None = None,
        kind: str | None = None,
        *,
        band: str | None = None,
        component: int = 0,
    ) -> Any:
        """Return the grand average of the pattern of one contrast.

        A spread topography has an arbitrary sign in each subject, so spreads are averaged in a way
        that does not depend on their signs and does not let them cancel.

        Parameters
        ----------
        contrast, interval, kind, band, component
            As for :meth:`DecodingResult.get_pattern`. The default contrast is the first subject's.
            With ``kind=None``, the choice between shift and spread in each window is based on the
            combined evidence of all subjects.

        Returns
        -------
        pattern : mne.EvokedArray | mne.time_frequency.AverageTFR | mne.SourceEstimate
            The pattern, of shape (n_channels, [n_freqs, ]n_windows), in the units of the input.
        """
        layout, about, maps, _ = self._align_patterns(contrast, kind, component)
        mean = average_patterns(maps, layout)
        values = about.take(kind, mean.patterns, mean.shifts, mean.axes)
        comment = f"grand average of {about.name}"
        return make_pattern(values, layout, interval, comment, len(self.results), band=band)

    @property
    def pattern_kinds(self) -> np.ndarray:
        """Whether each window's pattern is a ``"shift"`` (of means) or ``"spread"`` (variance)."""
        maps = []
        for result in self.results:
            own = result._explained
            if len(self.pairs) > 1:
                rows = np.s_[..., [result._find_pair(pair)[0] for pair in self.mapped_pairs], :]
                evidence = None if own.evidence is None else own.evidence[rows]
                own = own._replace(spreading=own.spreading[rows], evidence=evidence)
            maps.append(own)
        return name_kinds(find_mean_spreading(maps))

    def get_importance(
        self,
        contrast: tuple[Any, Any] | None = None,
        interval: int | None = None,
        *,
        band: str | None = None,
    ) -> Any:
        """Return the mean importance over subjects, the group map of Zhang et al. (2024).

        A subject's importance is the absolute value of the pattern in units of each channel's
        standard deviation, rescaled to run from 0 to 1 in every window. It has that range whether
        or not the window contains an effect.

        Parameters
        ----------
        contrast, interval, band
            As for :meth:`get_pattern`.

        Returns
        -------
        importance : mne.EvokedArray | mne.time_frequency.AverageTFR | mne.SourceEstimate
            The mean importance, of shape (n_channels, [n_freqs, ]n_windows), without units.
        """
        layout, about, maps, present = self._align_patterns(contrast)
        total = np.zeros(maps[0].patterns.shape)
        for each, own in zip(maps, present, strict=True):
            sizes = np.abs(divide(each.patterns, each.deviations))[own]
            total[own] += rescale(sizes, axis=tuple(range(len(layout.pattern_shape))))
        mean = (total.T / present.sum(axis=0)).T
        comment, nave = f"mean importance for {about.name}", len(self.results)
        return make_pattern(mean, layout, interval, comment, nave, Measure("Importance"), band)

    def _dissimilarities(self) -> np.ndarray:
        rdms = (each._dissimilarities()[..., self._order_of(each)[1]] for each in self._decodings())
        return sum(rdms, np.zeros(1)) / len(self.results)

    def _confusions(self, normalize: bool) -> np.ndarray:
        total: Any = 0
        for each in self._decodings():
            matrices, order = each._confusions(normalize), self._order_of(each)[0]
            total = total + matrices[..., order[:, np.newaxis], order]
        return total / len(self.results) if normalize else total

    def _decodings(self) -> list[DecodingResult]:
        if not (found := [each for each in self.results if isinstance(each, DecodingResult)]):
            raise NoMatrix("A searchlight has no RDM or confusion matrix. Use decode, with picks.")
        return found

    def _order_of(self, result: DecodingResult) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices that put a subject's classes and pairs in the group's order."""
        return reorder(result._names, self._names)

    def _score_summary(self) -> ScoreSummary:
        summary = self.results[0]._score_summary()
        levels = [each.chance for each in self.results if each.chance is not None]
        levels = levels if self.test is None else self.test.chance.tolist()
        known = len(levels) == len(self.results)
        return summary._replace(
            measure=summary.measure._replace(chance=sum(levels) / len(levels) if known else None),
            unit="subject",
            scores={next(iter(summary.scores)): self.scores},
            interval=self.confidence_interval(),
            p_values=None if self.test is None else self.test._p_value_of_each_score(),
            patches=self.names,
            units=self.subjects,
            present=self._present,
        )

    def _significance(self, alpha: float) -> tuple[np.ndarray | None, str]:
        return None if self.test is None else self.test.get_mask(alpha), f"Cluster p ≤ {alpha:g}"

    def _topomaps(self, contrast: Any, alpha: float) -> Topomaps:
        first = self.results[0]
        if isinstance(first, SearchlightResult):
            marks = self._significance(alpha)[0]
            return first._score_topomaps(self._at_centres, self._score_summary(), marks, contrast)
        try:
            layout, about, maps, _ = self._align_patterns(
                contrast or next(iter(self.mapped_pairs), None)
            )
            mean = average_patterns(maps, layout)
        except PatternError as error:
            raise NoTopomaps(str(error)) from error
        masks = group_tests.find_masks(self.pattern_tests, about, mean.spreading, alpha)
        return mean.make_topomaps(layout, about, None if masks is None else masks[:3])

    def _tables(self) -> dict[str, pd.DataFrame]:
        """Return the report's tables of subjects, clusters and latencies, keyed by title."""
        rows = {
            "subject": self.subjects or range(len(self.results)),
            "trials": [len(each._training_y) for each in self.results],
            "channels": [len(each._layout.picks) for each in self.results],
            "best score": [describe_best(each._score_summary()) for each in self.results],
        }
        tables = {"Subjects": pd.DataFrame(rows)}
        tests = {f"Clusters of {a} - {b}": each for (a, b), each in self.pattern_tests.items()}
        for name, test in ({"Clusters of the scores": self.test} | tests).items():
            if test is not None:
                table = test.to_data_frame().sort_values("p_value", kind="stable")
                tables[name] = table.head(max(_LEAST_ROWS, (table["p_value"] <= 0.05).sum()))
        return tables | ({"Latencies": self.latencies.to_data_frame()} if self.latencies else {})

    def _summary(self) -> dict[str, str]:
        results, first = self.results, self.results[0]._summary()
        trials = sorted({len(each._training_y) for each in results})
        channels = sorted({len(each._layout.picks) for each in results})
        rows = {
            "Subjects": f"{len(results)} {'simulated ' * is_simulated(results[0].info)}subjects",
            "Trials": " to ".join(map(str, sorted({trials[0], trials[-1]}))) + " trials each",
        }
        others = [each._summary() for each in results[1:]]
        for name, text in first.items():
            if name not in _OF_ONE_SUBJECT:
                same = all(each.get(name) == text for each in others)
                rows[name] = text if same else "differs between subjects"
        if rows["Channels"] != first["Channels"]:
            rows["Channels"] = f"{channels[0]} to {channels[-1]} channels"
            rows["Channels"] = "patches of " * (self.names is not None) + rows["Channels"]
        rows["Best mean score"] = describe_best(self._score_summary())
        return rows | ({} if self.test is None else {"Cluster test": self.test._describe_outcome()})

    def _differing_settings(self) -> list[str]:
        first = self.results[0].settings
        return [
            name
            for name, value in first.items()
            if name not in _SETTINGS_OF_ONE_SUBJECT
            and any(each.settings.get(name, value) != value for each in self.results)
        ]
