"""The results of several subjects, with their channels and patches matched by name."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from ..io.evoked import ContrastInfo
from ..io.features import FeatureLayout
from ..io.pairs import Pair
from . import group_tests
from .clusters import ClusterTest
from .latencies import Latencies
from .matching import channel_keys, check_compatible, match_lists, merge_layouts
from .presentation import ScoreSummary
from .result import MeanPatterns, Result
from .searchlight import SearchlightResult, check_centres


class Subjects:
    """The data of a :class:`GroupResult`, which documents the parameters and attributes."""

    classes: np.ndarray | None
    pairs: list[Pair]
    mapped_pairs: list[Pair]
    times: np.ndarray
    freqs: np.ndarray | None
    bands: dict[str, tuple[float, float]] | None
    scores: np.ndarray
    test: ClusterTest | None
    pattern_tests: dict[Pair, ClusterTest]
    latencies: Latencies | None
    _rows: np.ndarray  # (n_subjects, n_patches): each patch's index in a subject, -1 if missing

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
            if (sources := first._layout.sources) is not None:
                # Masks must have their rows in the order of the source estimate's vertices.
                order = sources.take(searchlights[0].centres[rows[0]]).order
                names, rows = [names[k] for k in order], rows[:, order]
            means = [mean[own] for mean, own in zip(means, rows, strict=True)]
            self.names, self._rows = names, rows
            self._present = (rows >= 0).reshape(*rows.shape, *[1] * (means[0].ndim - 1))
        self.scores = np.where(self._present, means, np.nan)
        if test is not None and not test._is_test_of(self.scores):
            raise ValueError(
                "test was computed from other results. Leave it out, and call cluster_test."
            )
        self.test = test and replace(
            test, _coordinates=group_tests.locate_scores(self._score_axes())
        )
        self.pattern_tests, self.latencies = _pattern_tests or {}, _latencies

    @classmethod
    def _from_file(cls, **fields: Any) -> Self:
        # File formats 1 to 4 kept only the channels that every subject has.
        fields.setdefault("min_subjects", len(fields["results"]))
        return cls(**fields)

    def _match(self, lists: list[list[Any]]) -> tuple[list[Any], np.ndarray]:
        """Return the channels or patches that the group keeps, and their index in each subject."""
        layout = self.results[0]._layout
        least = len(lists) if layout.info is None else self.min_subjects
        return match_lists(lists, least, layout.all_names)

    def _share_channels(self) -> bool:
        return len({frozenset(channel_keys(each._layout)) for each in self.results}) == 1

    def _align_patterns(
        self, contrast: Any, kind: str | None = None, component: int = 0
    ) -> tuple[FeatureLayout, ContrastInfo, list[MeanPatterns], np.ndarray]:
        """Return the layout, the contrast, each subject's patterns and a mask of their channels.

        A channel that some subjects lack is set to zero for them and scaled up for the others. A
        plain mean over all subjects then equals the mean over the subjects who have the channel.
        """
        first, parts = self.results[0], []
        contrast = first.pairs[0] if contrast is None and len(first.pairs) == 1 else contrast
        keys = [
            np.array(channel_keys(each._layout))[each._explained.channels].tolist()
            for each in self.results
        ]
        names, rows = self._match(keys)
        present = rows >= 0
        for result, own, weights in zip(
            self.results, rows, present / present.mean(axis=0), strict=True
        ):
            about, maps = result._find_contrast(contrast, kind, component), result._explained
            weights = weights.reshape(-1, *[1] * (maps.deviations.ndim - 1))
            patterns, shifts = (about.sign * weights * each[about.pair][own] for each in maps[1:3])
            part = MeanPatterns(
                own, patterns, shifts, weights * maps.deviations[own], maps.spreading[about.pair]
            )
            if maps.axes is not None and maps.evidence is not None:
                axes = weights * maps.axes[about.pair][:, own]
                part = part._replace(axes=axes, evidence=maps.evidence[about.pair])
            parts.append(
                part if maps.excess is None else part._replace(excess=maps.excess[about.pair][own])
            )
        layout = merge_layouts([each._layout for each in self.results], names)
        # The shifts already have the contrast's sign, and their average inherits it. Covariances
        # have no shift, so their average is signed by sorted class and needs the contrast's sign.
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
        """Return a summary that labels the group's axes. Its scores are the first subject's."""
        return self.results[0]._score_summary()._replace(patches=self.names)

    # Saving reads one attribute for each parameter of __init__, including the private ones.
    _subjects = property(lambda self: self.subjects)
    _pattern_tests = property(lambda self: self.pattern_tests)
    _latencies = property(lambda self: self.latencies)
