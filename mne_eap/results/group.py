"""The results of several subjects, taken together."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from ..core.normalization import divide, rescale
from ..estimators.inspection import PatternError
from ..estimators.kernel_model import Seed
from ..io.evoked import (
    ContrastInfo,
    Measure,
    make_course,
    make_map,
    make_pattern,
    name_kinds,
    select_pattern,
)
from ..io.features import FeatureLayout
from ..io.hdf5 import stored
from ..io.pairs import reorder
from ..io.patches import make_patches
from ..io.text import count, join
from ..viz.figure import NoTopomaps, Topomaps, is_simulated
from . import group_tests
from .averaging import average_patterns, find_mean_spreading
from .clusters import ClusterTest, find_clusters
from .decoding import DecodingResult
from .latencies import Latencies, bootstrap_latencies
from .matching import channel_keys, check_compatible, match_lists, merge_layouts
from .matrices import MatricesMixin, NoMatrix
from .methods import describe_software
from .presentation import ScoreSummary, describe_best, label_grid
from .result import MeanPatterns, Result, student_interval
from .searchlight import SearchlightResult, check_centres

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
class GroupResult(MatricesMixin):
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

    def __init__(
        self,
        results: Mapping[Any, Result] | Iterable[Result],
        test: ClusterTest | None = None,
        *,
        min_subjects: int | None = None,
        _subjects: list[str] | None = None,
        _pattern_tests: dict[Any, ClusterTest] | None = None,
        _latencies: Latencies | None = None,
    ) -> None:
        is_named = isinstance(results, Mapping)
        self.results = list(results.values() if isinstance(results, Mapping) else results)
        self.subjects = list(map(str, results)) if is_named else _subjects
        check_compatible(self.results, self.subjects)
        first, n_subjects = self.results[0], len(self.results)
        self.min_subjects = math.ceil(n_subjects / 2) if min_subjects is None else min_subjects
        if not (isinstance(self.min_subjects, Integral) and 1 <= self.min_subjects <= n_subjects):
            raise ValueError(f"min_subjects must be from 1 to {n_subjects}; got {min_subjects!r}.")
        self.times, self.freqs, self.bands = first.times, first.freqs, first.bands
        self.classes, self.pairs, self.mapped_pairs = first.classes, first.pairs, first.mapped_pairs
        means = [each.scores.mean(axis=0) for each in self.results]
        self.names: list[str] | None = None
        self._present: Any = True
        if searchlights := self._searchlights:
            names, rows = self._match([each.names for each in searchlights])
            if (sources := first._layout.sources) is not None:  # masks must fit the estimate
                order = sources.take(searchlights[0].centres[rows[0]]).order
                names, rows = [names[k] for k in order], rows[:, order]
            means = [mean[own] for mean, own in zip(means, rows, strict=True)]
            self.names, self._rows = names, rows
            self._present = (rows >= 0).reshape(*rows.shape, *[1] * (means[0].ndim - 1))
        self.scores = np.where(self._present, means, np.nan)
        if test is not None and not test._is_of(self.scores):
            raise ValueError(
                "test is a test of other results. Leave it out, and call cluster_test."
            )
        self.test = test and replace(
            test, _coordinates=group_tests.locate_scores(self._score_axes())
        )
        self.pattern_tests, self.latencies = _pattern_tests or {}, _latencies

    @classmethod
    def _from_file(cls, **fields: Any) -> GroupResult:
        # Formats 1 to 4 kept only the channels that every subject has.
        return cls(**{"min_subjects": len(fields["results"])} | fields)

    # What a file holds of the attributes that only methods set.
    _subjects = property(lambda self: self.subjects)
    _pattern_tests = property(lambda self: self.pattern_tests)
    _latencies = property(lambda self: self.latencies)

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

    def confidence_interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Return Student's interval over subjects for each mean score, uncorrected.

        Parameters
        ----------
        level : float
            The confidence, between 0 and 1.

        Returns
        -------
        low, high : ndarray
            Each shaped as one subject's part of ``scores``.
        """
        counts = [each._n_independent for each in self.results]
        n_trials = None if None in counts else sum(filter(None, counts))
        limits = self.results[0]._limits
        return student_interval(self.scores, level, limits, n_trials, present=self._present)

    def cluster_test(
        self,
        *,
        chance: ArrayLike | None = None,
        cluster_alpha: float = 0.05,
        n_permutations: int = 1024,
        n_jobs: int | None = None,
        rng: Seed = None,
    ) -> ClusterTest:
        """Test the scores against chance, one-tailed, by MNE's sign-flipping cluster test.

        Clusters join neighbouring windows, frequencies and patches, but not ``intervals``.

        Parameters
        ----------
        chance : float | array, shape (n_subjects,) | None
            The level of chance. None is each result's own.
        cluster_alpha : float
            The uncorrected p-value below which a score joins a cluster.
        n_permutations : int
            The number of sign flips; all are tried if there are fewer.
        n_jobs : int | None
            The number of cores.
        rng : int | numpy.random.Generator | None
            Seeds the flips.

        Returns
        -------
        test : ClusterTest
            The t-values, the clusters and their p-values; ``get_mask`` marks the significant ones.
        """
        levels, summary = self._levels(chance), self._score_axes()
        self.test = find_clusters(
            self._gains(levels),
            None,
            self._neighbours(),
            n_jobs,
            rng,
            chance=levels,
            tail=1,
            cluster_alpha=cluster_alpha,
            n_permutations=n_permutations,
            _coordinates=group_tests.locate_scores(summary),
        )
        return self.test

    def compare(
        self,
        other: GroupResult,
        *,
        paired: bool,
        tail: int = 0,
        cluster_alpha: float = 0.05,
        n_permutations: int = 1024,
        n_jobs: int | None = None,
        rng: Seed = None,
    ) -> ClusterTest:
        """Test these scores against another group's, by one of MNE's cluster tests.

        Where both know their level of chance, it is the scores above chance that are compared.

        Parameters
        ----------
        other : GroupResult
            With the same windows and metric. Its model, features and conditions may differ.
        paired : bool
            True if both are of the same subjects, as for two models or two contrasts. They are
            matched by name if both groups have names, and else in order. False compares two
            groups of people, by Welch's t.
        tail : 0 | 1 | -1
            0 tests for any difference, 1 whether these scores are higher, and -1 lower.
        cluster_alpha, n_permutations, n_jobs, rng
            As for :meth:`cluster_test`.

        Returns
        -------
        test : ClusterTest
            Its t-values are positive where these scores are higher. :func:`plot_scores` draws it.
        """
        order = self._line_up(other, paired)
        is_known = all(each.chance is not None for each in self.results + other.results)
        levels = [each._levels(None if is_known else 0.0) for each in (self, other)]
        ours, theirs = self._gains(levels[0]), other._gains(levels[1])[order]
        theirs = self._at_own_patches(other, theirs)
        return find_clusters(
            ours - theirs if paired else np.concatenate([ours, theirs]),
            None if paired else len(ours),
            self._neighbours(),
            n_jobs,
            rng,
            design="paired" if paired else "independent",
            chance=levels[0] - levels[1][order] if paired else np.concatenate(levels),
            tail=tail,
            cluster_alpha=cluster_alpha,
            n_permutations=n_permutations,
            _coordinates=group_tests.locate_scores(self._score_axes()),
        )

    def pattern_test(
        self,
        contrast: tuple[Any, Any] | None = None,
        *,
        radius: float | None = None,
        adjacency: Any = None,
        src: Any = None,
        cluster_alpha: float = 0.05,
        n_permutations: int = 1024,
        n_jobs: int | None = None,
        rng: Seed = None,
    ) -> ClusterTest:
        """Test where the subjects' patterns agree, by MNE's two-tailed sign-flipping cluster test.

        The shift is tested in each channel's standard deviations. An axis of spread has no sign to
        test. It says that its channels vary more in one condition, so the relative difference in
        each channel's variance is tested. One correction covers both parts.

        Parameters
        ----------
        contrast : tuple of two labels | None
            As for :meth:`get_pattern`. None is the first of ``mapped_pairs``.
        radius, adjacency, src
            Which channels or sources are neighbours, as for :func:`searchlight`. By default they
            are those of MNE's adjacency.
        cluster_alpha, n_permutations, n_jobs, rng
            As for :meth:`cluster_test`.

        Returns
        -------
        test : ClusterTest
            Its t-values are positive where the first condition is higher, or varies more. The group
            keeps it for :meth:`get_mask` and :meth:`plot`.
        """
        layout, about, maps, present = self._gather(contrast or next(iter(self.mapped_pairs), None))
        parts = group_tests.standardise_parts(maps, about)
        values = np.stack(list(parts.values()), axis=1)
        values[~np.broadcast_to(present[:, np.newaxis], values.shape[:3])] = np.nan
        patches = make_patches(layout, layout.info, radius, adjacency, None, src)
        near = patches.matrix(len(layout.picks))
        axes = [sparse.eye_array(len(parts)), (near + near.T).sign(), *values.shape[3:]]
        if layout.windows.intervals is not None:
            axes[-1] = sparse.eye_array(axes[-1])
        test = find_clusters(
            values,
            None,
            axes,
            n_jobs,
            rng,
            design="patterns",
            chance=np.zeros(len(values)),
            tail=0,
            cluster_alpha=cluster_alpha,
            n_permutations=n_permutations,
            _coordinates=group_tests.locate_patterns(layout, list(parts)),
        )
        pair = group_tests.name_pair(about)
        self.pattern_tests.pop(pair[::-1], None)
        self.pattern_tests[pair] = test
        return test

    def estimate_latencies(
        self,
        other: GroupResult | None = None,
        *,
        paired: bool | None = None,
        tmin: float | None = None,
        tmax: float | None = None,
        chance: float | None = None,
        level: float = 0.95,
        n_resamples: int = 2000,
        rng: Seed = None,
    ) -> Latencies:
        """Estimate when the mean score starts to rise and when it peaks, by a bootstrap.

        The onset is where a straight line leaves chance, fitted to the score until it first reaches
        half of its peak. Unlike a cluster's edge, it does not come earlier with more subjects.
        Noise has a peak too, so read the latencies only of an effect that is significant.

        Parameters
        ----------
        other : GroupResult | None
            If given, the result is these latencies minus the other's.
        paired : bool | None
            With ``other``, as for :meth:`compare`.
        tmin, tmax : float | None
            The span to search, in seconds. None is the first or the last window.
        chance : float | None
            The level of chance. None is each result's own.
        level : float
            The confidence of the intervals, between 0 and 1.
        n_resamples : int
            The number of bootstrap samples of the subjects.
        rng : int | numpy.random.Generator | None
            Seeds them.

        Returns
        -------
        latencies : Latencies
            In seconds. Of a generalization matrix, they are those of the diagonal.
        """
        summary, gains = self._score_axes(), [self._gains(self._levels(chance))]
        if other is not None:
            order = self._line_up(other, paired)
            gains.append(self._at_own_patches(other, other._gains(other._levels(chance))[order]))
        if summary.layout.windows.intervals is not None:
            raise ValueError("Latencies need sliding windows, and these results have intervals.")
        low, high = -np.inf if tmin is None else tmin, np.inf if tmax is None else tmax
        inside = (low - 1e-6 <= self.times) & (self.times <= high + 1e-6)
        if inside.sum() < 3:
            raise ValueError(
                "Latencies need three windows or more. tmin and tmax are in seconds, and the "
                f"windows lie from {self.times[0]:.4g} to {self.times[-1]:.4g} s."
            )
        curves = [summary.diagonal(each)[..., inside] for each in gains]
        axes = ([{"patch": self.names}] if self.names else []) + label_grid(summary.layout)[:-1]
        is_paired = other is not None and bool(paired)
        found = bootstrap_latencies(
            curves, self.times[inside], is_paired, level, n_resamples, rng, axes
        )
        if other is None:
            self.latencies = found
        return found

    def get_mask(
        self,
        contrast: tuple[Any, Any] | None = None,
        interval: int | None = None,
        alpha: float = 0.05,
        kind: str | None = None,
        *,
        band: str | None = None,
    ) -> np.ndarray:
        """Mark the significant clusters of :meth:`pattern_test`, as the ``mask`` of a pattern's plots.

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

    def _match(self, lists: list[list[Any]]) -> tuple[list[Any], np.ndarray]:
        """Return the channels or patches that the group keeps, and each subject's rows for them."""
        layout = self.results[0]._layout
        least = len(lists) if layout.info is None else self.min_subjects
        return match_lists(lists, least, layout.all_names)

    def _share_channels(self) -> bool:
        return len({frozenset(channel_keys(each._layout)) for each in self.results}) == 1

    def _gather(
        self, contrast: Any, kind: str | None = None, component: int = 0
    ) -> tuple[FeatureLayout, ContrastInfo, list[MeanPatterns], np.ndarray]:
        """Return the subjects' maps of one contrast, and which channels each has.

        A channel that some lack is zero in those and enlarged in the others, so that the mean over
        all the subjects is that over those who have it.
        """
        first, parts = self.results[0], []
        contrast = first.pairs[0] if contrast is None and len(first.pairs) == 1 else contrast
        keys = [
            np.array(channel_keys(each._layout))[each._explained.channels].tolist()
            for each in self.results
        ]
        names, rows = self._match(keys)
        present = rows >= 0
        for result, own, gains in zip(
            self.results, rows, present / present.mean(axis=0), strict=True
        ):
            about, maps = result._find_contrast(contrast, kind, component), result._explained
            gains = gains.reshape(-1, *[1] * (maps.deviations.ndim - 1))
            patterns, shifts = (about.sign * gains * each[about.pair][own] for each in maps[1:3])
            part = MeanPatterns(
                own, patterns, shifts, gains * maps.deviations[own], maps.spreading[about.pair]
            )
            if maps.axes is not None and maps.evidence is not None:
                axes = gains * maps.axes[about.pair][:, own]
                part = part._replace(axes=axes, evidence=maps.evidence[about.pair])
            parts.append(
                part if maps.excess is None else part._replace(excess=maps.excess[about.pair][own])
            )
        layout = merge_layouts([each._layout for each in self.results], names)
        # The sign of a mean of shifts follows theirs. That of covariances starts from the classes.
        sign = 2 * about.side - 1 if layout.features == "covariance" else 1
        return layout, about._replace(pair=..., sign=sign), parts, present

    @property
    def _searchlights(self) -> list[SearchlightResult]:
        return [each for each in self.results if isinstance(each, SearchlightResult)]

    def _patches(self) -> tuple[list[Any], list[list[Any]]]:
        """Return the centre and the channels of each patch, from the first subject who has it."""
        searchlights = self._searchlights
        keys, centres, members = [channel_keys(each._layout) for each in searchlights], [], []
        for rows in self._rows.T:
            owner = int(np.argmax(rows >= 0))
            centres.append(keys[owner][searchlights[owner].centres[rows[owner]]])
            members.append([keys[owner][k] for k in searchlights[owner].patches[rows[owner]]])
        return centres, members

    def _at_centres(self) -> FeatureLayout:
        check_centres(centres := self._patches()[0])
        return merge_layouts([each._layout for each in self.results], centres)

    def _score_axes(self) -> ScoreSummary:
        """Return a summary for its axes alone."""
        return self.results[0]._score_summary()._replace(patches=self.names)

    def _neighbours(self) -> list[Any]:
        """Return the adjacency along each axis of a subject's scores."""
        sizes = self.scores.shape[1:]
        axes: list[Any] = list(sizes)
        if self.results[0]._layout.windows.intervals is not None:
            start = (self.names is not None) + (self.freqs is not None)
            axes[start:] = [sparse.eye_array(size) for size in sizes[start:]]
        if self.names is not None:
            axes[0] = group_tests.link_patches(*self._patches())
        return axes

    def _levels(self, chance: ArrayLike | None) -> np.ndarray:
        """Return each subject's level of chance."""
        self._score_axes().check_scalar()
        levels = np.array(
            [each.chance for each in self.results] if chance is None else chance, float
        )
        if levels.shape not in ((), (len(self.results),)) or not np.isfinite(levels).all():
            raise ValueError(
                f"Pass the level of chance for {self.results[0]._measure.name!r} as chance: one "
                "number, or one for each subject. Or decode with a metric whose level is known, "
                "such as 'roc_auc' or 'pearson'."
            )
        return levels * np.ones(len(self.results))

    def _gains(self, levels: np.ndarray) -> np.ndarray:
        """Return the scores less each subject's level. They are NaN only for a missing patch."""
        if (broken := np.argwhere(~np.isfinite(self.scores) & self._present)).size:
            name = (self.subjects or range(len(levels)))[broken[0, 0]]
            raise ValueError(f"Result {name} has a score of NaN.")
        return (self.scores.T - levels).T

    def _line_up(self, other: Any, paired: Any) -> np.ndarray:
        """Check that two groups can be compared, and return the other's subjects in this order."""
        if not isinstance(other, GroupResult):
            raise TypeError(f"other must be a GroupResult; got {type(other).__name__}.")
        if not isinstance(paired, bool | np.bool_):
            raise TypeError(
                "Say whether both groups are of the same subjects: paired=True or False."
            )
        free = (
            "classes",
            "test contrast",
            "features",
            "window lengths",
            "number of unnamed channels",
        )
        check_compatible(
            [self.results[0], other.results[0]], ["of this group", "of the other"], free
        )
        return group_tests.pair_subjects(self, other) if paired else np.arange(len(other.results))

    def _at_own_patches(self, other: GroupResult, values: np.ndarray) -> np.ndarray:
        """Put another group's ``values`` on this one's patches, with NaN for those that it lacks."""
        if self.names is None or other.names is None:
            return values
        rows = match_lists([self.names, other.names], 1, self.names)[1][1, : len(self.names)]
        return np.where(rows >= 0, values[:, rows].swapaxes(1, -1), np.nan).swapaxes(1, -1)
