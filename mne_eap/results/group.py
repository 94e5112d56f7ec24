"""The results of several subjects, taken together."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..core.normalization import divide, rescale
from ..core.parts import (
    choose_part,
    discount_shared,
    find_scales,
    find_spreading,
    has_shift,
    join_windows,
    share_of_mean_axes,
)
from ..estimators.inspection import PatternError
from ..estimators.kernel_model import Seed
from ..io.evoked import ContrastInfo, Measure, make_course, make_map, make_pattern, name_kinds
from ..io.features import FeatureLayout, match_names
from ..io.hdf5 import stored
from ..io.pairs import reorder
from ..io.patches import Patches
from ..io.text import count, join
from ..viz.figure import NoTopomaps, Topomaps, is_simulated
from . import format2
from .clusters import ClusterTest, find_clusters
from .decoding import DecodingResult
from .matrices import MatricesMixin, NoMatrix
from .methods import describe_software
from .presentation import ScoreSummary, describe_best
from .result import MeanPatterns, Result, student_interval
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


@stored("GroupResult")
class GroupResult(MatricesMixin):
    """Scores, statistics and patterns over subjects.

    Parameters
    ----------
    results : list of DecodingResult | list of SearchlightResult
        One for each subject, with the same windows, conditions and first metric. Channels are
        matched by name, and maps have those that every subject has. Source estimates must have
        been morphed to one subject.
    test : ClusterTest | None
        An outcome of :meth:`cluster_test` for these results, which sets it too.

    Attributes
    ----------
    results : list
        The subjects' results.
    scores : ndarray, shape (n_subjects, ...)
        Each subject's mean over the folds, with the other axes of a subject's ``scores``.
    names : list of str | None
        For searchlights, the patches that every subject has, which the scores are of.
    pattern_kinds : ndarray of str, shape ([n_freqs, ][n_pairs, ]n_windows)
        The part of the grand average that carries each window, ``"shift"`` or ``"spread"``.
    times, freqs, bands
        As in each result.
    classes, pairs, mapped_pairs
        As in the first result. The others' conditions are matched to those by name.
    test : ClusterTest | None
        The latest :meth:`cluster_test`, which figures, tables and reports show.
    """

    def __init__(self, results: Iterable[Result], test: ClusterTest | None = None) -> None:
        self.test = test
        self.results = list(results.values() if isinstance(results, dict) else results)
        check_compatible(self.results)
        first = self.results[0]
        self.times, self.freqs, self.bands = first.times, first.freqs, first.bands
        self.classes, self.pairs, self.mapped_pairs = first.classes, first.pairs, first.mapped_pairs
        means = [each.scores.mean(axis=0) for each in self.results]
        self.names: list[str] | None = None
        if searchlights := [each for each in self.results if isinstance(each, SearchlightResult)]:
            rows = find_common([each.names for each in searchlights])
            if (sources := first._layout.sources) is not None:  # masks must fit the estimate
                rows = [own[sources.take(searchlights[0].centres[rows[0]]).order] for own in rows]
            means = [mean[own] for mean, own in zip(means, rows, strict=True)]
            self._patches, self.names = rows[0], [searchlights[0].names[row] for row in rows[0]]
        self.scores = np.array(means)
        if test is not None and not test._is_of(self.scores):
            raise ValueError(
                "test is a test of other results. Leave it out, and call cluster_test."
            )

    def __repr__(self) -> str:
        summary = self._score_summary()
        best = describe_best(summary)
        return f"<GroupResult | {len(self.results)} subjects, {summary.title}, best {best}>"

    def describe_methods(self) -> str:
        """Return a paragraph that says how the analysis was done, for a paper."""
        first = self.results[0]
        target = "a continuous target" if first.classes is None else first._score_summary().title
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
            sentences.append(
                f"Maps are means over subjects, on the {shared} that all of them have."
            )
        tests = [] if self.test is None else [self.test._describe_methods()]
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
        return student_interval(self.scores, level, self.results[0]._limits, n_trials)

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
        self._score_summary().check_scalar()
        levels = np.array(
            [each.chance for each in self.results] if chance is None else chance, float
        )
        if levels.shape not in ((), (len(self.results),)) or not np.isfinite(levels).all():
            raise ValueError(
                f"Pass the level of chance for {self.results[0]._measure.name!r} as chance: one "
                "number, or one for each subject. Or decode with a metric whose level is known, "
                "such as 'roc_auc' or 'pearson'."
            )
        levels, neighbours = levels * np.ones(len(self.results)), self._neighbours()
        self.test = find_clusters(
            self.scores, levels, neighbours, cluster_alpha, n_permutations, n_jobs, rng
        )
        return self.test

    def get_scores(self, interval: int | None = None) -> Any:
        """Return the mean score over subjects, in the form of each subject's ``get_scores``."""
        first, summary, nave = self.results[0], self._score_summary(), len(self.results)
        means, measure = summary.diagonal(summary.means), summary.measure
        if isinstance(first, SearchlightResult):
            return make_map(
                means, first._at_centres(self._patches), interval, measure.name, nave, measure
            )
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
        layout, about, maps = self._gather(contrast, kind, component)
        mean = _average(maps, layout)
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
        return name_kinds(_find_spreading(maps))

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
        layout, about, maps = self._gather(contrast)
        sizes = np.abs([divide(each.patterns, each.deviations) for each in maps])
        mean = rescale(sizes, axis=tuple(range(1, 1 + len(layout.pattern_shape)))).mean(axis=0)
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
        )

    def _significance(self, alpha: float) -> tuple[np.ndarray | None, str]:
        return None if self.test is None else self.test.get_mask(alpha), f"Cluster p ≤ {alpha:g}"

    def _topomaps(self, contrast: Any, alpha: float) -> Topomaps:
        first = self.results[0]
        if isinstance(first, SearchlightResult):
            return first._score_topomaps(
                self._patches, self._score_summary(), self._significance(alpha)[0], contrast
            )
        try:
            layout, about, maps = self._gather(contrast or next(iter(first.mapped_pairs), None))
            mean = _average(maps, layout)
        except PatternError as error:
            raise NoTopomaps(str(error)) from error
        return mean.make_topomaps(layout, about)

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

    def _gather(
        self, contrast: Any, kind: str | None = None, component: int = 0
    ) -> tuple[FeatureLayout, ContrastInfo, list[MeanPatterns]]:
        """Return the subjects' maps of one contrast, on their common channels."""
        first, parts = self.results[0], []
        contrast = first.pairs[0] if contrast is None and len(first.pairs) == 1 else contrast
        names = [
            np.array(each._layout.names or each._layout.picks)[each._explained.channels].tolist()
            for each in self.results
        ]
        rows = find_common(names)
        for result, own in zip(self.results, rows, strict=True):
            about, maps = result._find_contrast(contrast, kind, component), result._explained
            patterns, shifts = (about.sign * each[about.pair][own] for each in maps[1:3])
            part = MeanPatterns(
                own, patterns, shifts, maps.deviations[own], maps.spreading[about.pair]
            )
            if maps.axes is not None and maps.evidence is not None:
                part = part._replace(
                    axes=maps.axes[about.pair][:, own], evidence=maps.evidence[about.pair]
                )
            parts.append(part)
        layout = first._layout.take(first._explained.channels[rows[0]])
        # The sign of a mean of shifts follows theirs. That of covariances starts from the classes.
        sign = 2 * about.side - 1 if layout.features == "covariance" else 1
        return layout, about._replace(pair=..., sign=sign), parts

    def _neighbours(self) -> list[Any]:
        """Return the adjacency along each axis of a subject's scores."""
        first, sizes = self.results[0], self.scores.shape[1:]
        axes: list[Any] = list(sizes)
        if first._layout.windows.intervals is not None:
            start = (self.names is not None) + (self.freqs is not None)
            axes[start:] = [sparse.eye_array(size) for size in sizes[start:]]
        if isinstance(first, SearchlightResult):
            patches = Patches(first.centres, first.patches, first.names)
            holds = patches.matrix(len(first._layout.picks))
            holds = holds[self._patches][:, first.centres[self._patches]]
            axes[0] = (holds + holds.T).sign()
        return axes


def _pool_evidence(maps: list[MeanPatterns]) -> np.ndarray:
    """Return Stouffer's sum of the subjects' evidence, with its parts last."""
    return np.moveaxis(np.array([each.evidence for each in maps]).sum(0), 0, -1) / np.sqrt(
        len(maps)
    )


def _find_spreading(maps: list[MeanPatterns]) -> np.ndarray:
    """Return the part that carries each window of the grand average."""
    if len({each.evidence is None for each in maps}) > 1:
        older = [str(k) for k, each in enumerate(maps) if each.evidence is None]
        raise PatternError(
            f"The result(s) at index {join(older)} were saved before patterns had two parts, so "
            "their maps cannot be averaged with the others. Decode those subjects again."
        )
    if maps[0].evidence is None:
        spreading = np.array([each.spreading for each in maps])
        return format2.holds_spread(spreading) * np.sign(spreading.sum(axis=0))
    return find_spreading(_pool_evidence(maps))


def _average(maps: list[MeanPatterns], layout: FeatureLayout) -> MeanPatterns:
    """Return the grand average of the subjects' maps of one contrast."""
    shape = layout.pattern_shape

    def flatten(values: np.ndarray) -> np.ndarray:
        return np.moveaxis(values.reshape(-1, *values.shape[len(shape) :]), 0, -1)

    def restore(values: np.ndarray) -> np.ndarray:
        return np.moveaxis(values, -1, 0).reshape(*shape, *values.shape[:-1])

    def stack(name: str) -> np.ndarray:
        return np.array([flatten(getattr(each, name)) for each in maps])

    deviations = stack("deviations").mean(axis=0)
    scales = find_scales(deviations, layout.sliding)
    shifts, spreading = stack("shifts"), _find_spreading(maps)
    sliding, shift = layout.sliding, shifts.mean(axis=0)
    mean = MeanPatterns(
        maps[0].channels, restore(shift), restore(shift), restore(deviations), spreading
    )
    if maps[0].axes is None:
        sides = np.array([each.spreading for each in maps])
        patterns = format2.grand_average(stack("patterns"), shifts, scales, sides, sliding)
        return mean._replace(patterns=restore(patterns))
    evidence, own = _pool_evidence(maps), [each.axes for each in maps if each.axes is not None]
    axes = np.array([np.stack(list(map(flatten, each)), axis=-2) for each in own])
    means = share_of_mean_axes(axes, scales, has_shift(evidence)).mean(axis=0)
    axes = means if has_shift(evidence) else discount_shared(means, axes, scales)
    signs, oriented = join_windows(shift, axes, evidence, scales, sliding)
    return mean._replace(
        patterns=restore(signs * choose_part(shift, axes, spreading)),
        axes=np.array(list(map(restore, np.moveaxis(oriented, -2, 0)))),
        evidence=np.moveaxis(evidence, -1, 0),
    )


def check_compatible(results: Sequence[Result]) -> None:
    """Refuse results whose axes, conditions or metric differ."""
    for index, each in enumerate(results):
        if not isinstance(each, Result):
            raise TypeError(
                f"Each result must come from decode or searchlight; number {index} is a "
                f"{type(each).__name__}."
            )
    if len(results) < 2:
        raise ValueError(f"A group needs two results or more; got {len(results)}.")
    expected = _traits(results[0])
    for index, each in enumerate(results):
        for name, value in _traits(each).items():
            if not _same(value, expected[name]):
                raise ValueError(
                    f"Results 0 and {index} differ in their {name}: {_brief(expected[name])} "
                    f"against {_brief(value)}."
                )
    if len({each._digest for each in results} - {None}) > 1:
        raise ValueError(
            f"The results differ in their metric: all are named {expected['metric']!r}, but the "
            "code or the settings of those functions differ. Score every subject with one function."
        )


def _traits(result: Result) -> dict[str, Any]:
    layout = result._layout
    return {
        "kind": type(result).__name__,
        "metric": result._scorer,
        "classes": None if result.classes is None else np.sort(result.classes).tolist(),
        "times": result.times,
        "window lengths": np.diff(layout.windows.spans - [0, 1]).ravel() / (layout.sfreq or 1),
        "features": layout.features,
        "bands": result.bands,
        "frequencies": result.freqs,
        "test times": getattr(result, "test_times", None),
        "number of score axes": result.scores.ndim,
        "number of unnamed channels": None if layout.names else len(layout.picks),
        "subject, which morphing would settle": layout.sources and layout.sources.subject,
    }


def _same(value: Any, other: Any) -> bool:
    if isinstance(value, np.ndarray) and isinstance(other, np.ndarray):
        return value.shape == other.shape and np.allclose(value, other, rtol=1e-5, atol=1e-5)
    return type(value) is type(other) and value == other


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{len(value)} from {value[0]:g} to {value[-1]:g}"
    return repr(value)


def find_common(names: list[list[Any]]) -> list[np.ndarray]:
    """Return where each list has the names that are in all, in the order of the first."""
    if any(len(set(own)) < len(own) for own in names):
        raise ValueError("Patches are matched by name, but some share one. Pass them as a dict.")
    shared = set(names[0]).intersection(*names)
    if not shared:
        raise ValueError("The results have no channel in common. Give the channels like names.")
    wanted = [name for name in names[0] if name in shared]
    return [match_names(wanted, each) for each in names]
