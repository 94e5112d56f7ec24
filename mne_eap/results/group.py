"""The results of several subjects, taken together."""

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
    "Its choice",
)
_SETTINGS_OF_ONE_SUBJECT = (
    *("seed", "n_test_trials", "n_groups", "n_permutations"),
    *("dependence", "n_units", "n_left_out", "looks_sorted"),
)
_LEAST_ROWS = 5  # of clusters in a report, which also has all the significant ones


@stored("GroupResult")
class GroupResult(GroupStatistics, MatricesMixin):
    """Scores, statistics and patterns over subjects.

    Parameters
    ----------
    results : dict | list, of DecodingResult or of SearchlightResult
        One for each subject, with the same windows, conditions and first metric; the keys of a dict
        name the subjects. Channels are matched by name. Source estimates must have been morphed to
        one subject.
    test : ClusterTest | None
        An outcome of :meth:`cluster_test` for these results, which sets it too.
    min_subjects : int | None
        How many subjects must have a channel, or a searchlight's patch, for the group to keep it.
        It is then averaged and tested over those. None is half of them.

    Attributes
    ----------
    results : list
        The subjects' results.
    subjects : list of str | None
        Their names, if they came in a dict.
    scores : ndarray, shape (n_subjects, ...)
        Each subject's mean over the folds, with the other axes of a subject's ``scores``. They are
        NaN for a patch that a subject lacks.
    names : list of str | None
        For searchlights, the patches that the scores are of.
    pattern_kinds : ndarray of str, shape ([n_freqs, ][n_pairs, ]n_windows)
        The part of the grand average that carries each window, ``"shift"`` or ``"spread"``.
    times, freqs, bands
        As in each result.
    classes, pairs, mapped_pairs
        As in the first result. The others' conditions are matched to those by name.
    test : ClusterTest | None
        The latest :meth:`cluster_test`. Figures, tables and reports show it, and the next two.
    pattern_tests : dict of ClusterTest
        The latest :meth:`pattern_test` of each contrast.
    latencies : Latencies | None
        The latest :meth:`estimate_latencies` of this group alone.
    """

    def __repr__(self) -> str:
        summary = self._score_summary()
        best = describe_best(summary)
        return f"<GroupResult | {len(self.results)} subjects, {summary.title}, best {best}>"

    def describe_methods(self) -> str:
        """Return a paragraph that says how the analysis was done, for a paper."""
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
                "overlapping epochs or blocks of one condition) stayed on one side of each fold."
            )
        if n_sorted := sum(bool(each.settings.get("looks_sorted")) for each in self.results):
            sentences.append(
                f"In {count(n_sorted, 'subject')}, the trials came sorted by condition, and were "
                "taken to have been recorded in random order."
            )
        if differing := self._differing_settings():
            sentences.append(
                f"Those are the first subject's settings; others differ in {join(differing)}."
            )
        with suppress(NoTopomaps):
            topomaps = self._topomaps(None, 0.05)
            shared = count(topomaps.info["nchan"], "channel")
            which = "all of them have"
            if self.min_subjects < len(self.results) and not self._share_channels():
                which = f"at least {self.min_subjects} of them have, each over those who have it"
            sentences.append(f"Maps are means over subjects, on the {shared} that {which}.")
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
        """Mark the significant clusters of :meth:`pattern_test`, as the ``mask`` for plots.

        Parameters
        ----------
        contrast, interval, kind, band
            As for :meth:`get_pattern`.
        alpha : float
            The chance of marking anything in data that hold no effect.

        Returns
        -------
        mask : ndarray of bool, shape (n_channels, [n_freqs, ]n_windows)
            True in the clusters whose p-value is at most ``alpha``.
        """
        layout, about, maps, _ = self._gather(contrast, kind)
        masks = group_tests.find_masks(self.pattern_tests, about, find_mean_spreading(maps), alpha)
        if masks is None:
            raise ValueError("A mask needs a test of this contrast. Call pattern_test first.")
        mask = masks[{None: 0, "shift": 3, "spread": 1 + about.side}[kind]]
        return layout.pad(select_pattern(mask, layout, interval, band)[0][layout.row_order])

    def get_scores(self, interval: int | None = None) -> Any:
        """Return the mean score over subjects, in the form of each subject's ``get_scores``."""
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
        """Return the grand average of a pattern, in which an effect of spread does not cancel.

        Parameters
        ----------
        contrast, interval, kind, band, component
            As for :meth:`DecodingResult.get_pattern`; the default is the first subject's contrast.
            The part that carries a window is chosen by the evidence of all the subjects.

        Returns
        -------
        pattern : mne.EvokedArray | mne.time_frequency.AverageTFR | mne.SourceEstimate
            Shape (n_channels, [n_freqs, ]n_windows), in the units of the input.
        """
        layout, about, maps, _ = self._gather(contrast, kind, component)
        mean = average_patterns(maps, layout)
        values = about.take(kind, mean.patterns, mean.shifts, mean.axes)
        comment = f"grand average of {about.name}"
        return make_pattern(values, layout, interval, comment, len(self.results), band=band)

    @property
    def pattern_kinds(self) -> np.ndarray:
        """The part that carries each window: ``"shift"`` or ``"spread"``."""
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
        """Return the paper's group map: the mean of each subject's importances.

        Importances run from 0 to 1 in every window, whether or not it holds an effect.

        Parameters
        ----------
        contrast, interval, band
            As for :meth:`get_pattern`.

        Returns
        -------
        importance : mne.EvokedArray | mne.time_frequency.AverageTFR | mne.SourceEstimate
            Shape (n_channels, [n_freqs, ]n_windows), without units.
        """
        layout, about, maps, present = self._gather(contrast)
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
        """Return the indices that put a subject's classes, and its pairs, in the group's order."""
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
            layout, about, maps, _ = self._gather(contrast or next(iter(self.mapped_pairs), None))
            mean = average_patterns(maps, layout)
        except PatternError as error:
            raise NoTopomaps(str(error)) from error
        masks = group_tests.find_masks(self.pattern_tests, about, mean.spreading, alpha)
        return mean.make_topomaps(layout, about, None if masks is None else masks[:3])

    def _tables(self) -> dict[str, pd.DataFrame]:
        """Return what a report shows of the subjects, of the tests and of the latencies."""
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
