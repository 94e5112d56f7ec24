"""Confidence intervals, cluster tests and latencies for a group of subjects."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..estimators.kernel_model import Seed
from ..io.patches import make_patches
from . import group_tests
from .clusters import ClusterTest, find_clusters
from .latencies import Latencies, bootstrap_latencies
from .matching import check_compatible, match_lists
from .presentation import label_grid
from .result import student_interval
from .subjects import Subjects


class GroupStatistics(Subjects):
    """The statistical methods of :class:`GroupResult`."""

    def confidence_interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Return a t confidence interval over subjects for each mean score.

        The intervals are not corrected for multiple comparisons.

        Parameters
        ----------
        level : float
            The confidence level, between 0 and 1.

        Returns
        -------
        low, high : ndarray
            The lower and upper limits, each shaped as ``scores`` without its first (subject) axis.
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
        """Test whether the scores are above chance, with a cluster permutation test over subjects.

        This is MNE's one-sample (sign-flipping) test, one-tailed. Clusters extend over adjacent
        windows, frequencies and patches. Separate ``intervals`` are never adjacent.

        If the conditions came in random order, decode each subject in shuffled folds, as with
        ``n_repeats=2``. In unshuffled folds, slow drift lifts the score of noise slightly above
        chance, which makes this test a little too liberal.

        Parameters
        ----------
        chance : float | array, shape (n_subjects,) | None
            The chance level, for all subjects or for each. None uses each result's ``chance``.
        cluster_alpha : float
            The cluster-forming threshold, as an uncorrected p-value.
        n_permutations : int
            The number of random sign flips. If fewer are possible, all of them are used.
        n_jobs : int | None
            The number of jobs to run in parallel.
        rng : int | numpy.random.Generator | None
            The seed or generator for the permutations.

        Returns
        -------
        test : ClusterTest
            The t-values, the clusters and their p-values. Its ``get_mask`` method marks the
            significant clusters. It is also stored as the group's ``test`` attribute.
        """
        levels, summary = self._chance_levels(chance), self._score_axes()
        self.test = find_clusters(
            self._above_chance(levels),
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
        other: GroupStatistics,
        *,
        paired: bool,
        tail: int = 0,
        cluster_alpha: float = 0.05,
        n_permutations: int = 1024,
        n_jobs: int | None = None,
        rng: Seed = None,
    ) -> ClusterTest:
        """Compare this group's scores with another group's, with a cluster permutation test.

        If every result in both groups has a known chance level, it is subtracted from the scores
        before they are compared.

        Parameters
        ----------
        other : GroupResult
            The group to compare with. It must have the same windows and metric, but its model,
            features and conditions may differ.
        paired : bool
            Pass True if both groups contain the same subjects, as when comparing two models or two
            contrasts. Subjects are matched by name if both groups have names, and otherwise by
            order. Pass False to compare different subjects, using Welch's t.
        tail : 0 | 1 | -1
            The alternative hypothesis: 0 for a difference in either direction, 1 for higher scores
            in this group, and -1 for lower scores in this group.
        cluster_alpha, n_permutations, n_jobs, rng
            As for :meth:`cluster_test`.

        Returns
        -------
        test : ClusterTest
            The test, whose t-values are positive where this group scores higher. Pass it to
            :func:`plot_scores` to draw it.
        """
        order = self._match_subjects(other, paired)
        is_known = all(each.chance is not None for each in self.results + other.results)
        levels = [each._chance_levels(None if is_known else 0.0) for each in (self, other)]
        ours, theirs = self._above_chance(levels[0]), other._above_chance(levels[1])[order]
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
        """Test where the pattern is consistent over subjects, with a cluster permutation test.

        This is MNE's one-sample (sign-flipping) test, two-tailed. The shift (the difference between
        the conditions' means) is tested in units of each channel's standard deviation. The spread
        (the difference in trial-to-trial variance) has a topography of arbitrary sign, which cannot
        be tested directly. The relative difference between the conditions in each channel's
        variance is tested in its place. Both parts are corrected together.

        Parameters
        ----------
        contrast : tuple of two labels | None
            As for :meth:`get_pattern`. None selects the first of ``mapped_pairs``.
        radius, adjacency, src
            These define which channels or sources are neighbours, as for :func:`searchlight`. By
            default, MNE's adjacency is used.
        cluster_alpha, n_permutations, n_jobs, rng
            As for :meth:`cluster_test`.

        Returns
        -------
        test : ClusterTest
            The test, whose t-values are positive where the first condition has the higher mean or
            variance. It is also stored in ``pattern_tests``, for :meth:`get_mask` and :meth:`plot`.
        """
        layout, about, maps, present = self._align_patterns(
            contrast or next(iter(self.mapped_pairs), None)
        )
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
        other: GroupStatistics | None = None,
        *,
        paired: bool | None = None,
        tmin: float | None = None,
        tmax: float | None = None,
        chance: float | None = None,
        level: float = 0.95,
        n_resamples: int = 2000,
        rng: Seed = None,
    ) -> Latencies:
        """Estimate the onset and peak latency of the mean score, with bootstrap intervals.

        For the onset, a ramp is fitted to the early part of the mean score: flat at chance, then
        rising in a straight line. The fit ends where the score rises above half of its peak and, on
        balance, stays there. The onset is the start of the ramp. Unlike the edge of a cluster, it
        depends little on the size of the effect.

        Noise also has a peak, so interpret the latencies only if the effect is significant.

        Parameters
        ----------
        other : GroupResult | None
            If given, return this group's latencies minus those of ``other``.
        paired : bool | None
            Whether both groups contain the same subjects, as for :meth:`compare`. It is required
            with ``other``.
        tmin, tmax : float | None
            The time range to search, in seconds. None means the first or last window.
        chance : float | None
            The chance level. None uses each result's ``chance``.
        level : float
            The confidence level of the intervals, between 0 and 1.
        n_resamples : int
            The number of bootstrap samples of the subjects.
        rng : int | numpy.random.Generator | None
            The seed or generator for the bootstrap.

        Returns
        -------
        latencies : Latencies
            The latencies and their confidence intervals, in seconds. For temporal generalization,
            they describe the diagonal of the matrix.
        """
        summary, scores = self._score_axes(), [self._above_chance(self._chance_levels(chance))]
        if other is not None:
            order = self._match_subjects(other, paired)
            scores.append(
                self._at_own_patches(
                    other, other._above_chance(other._chance_levels(chance))[order]
                )
            )
        if summary.layout.windows.intervals is not None:
            raise ValueError(
                "Latencies need sliding windows, but these results have fixed intervals. Decode "
                "without intervals."
            )
        low, high = -np.inf if tmin is None else tmin, np.inf if tmax is None else tmax
        inside = (low - 1e-6 <= self.times) & (self.times <= high + 1e-6)
        if inside.sum() < 3:
            raise ValueError(
                "Latencies need three windows or more between tmin and tmax, which are in seconds. "
                f"The windows run from {self.times[0]:.4g} to {self.times[-1]:.4g} s."
            )
        curves = [summary.diagonal(each)[..., inside] for each in scores]
        axes = ([{"patch": self.names}] if self.names else []) + label_grid(summary.layout)[:-1]
        is_paired = other is not None and bool(paired)
        found = bootstrap_latencies(
            curves, self.times[inside], is_paired, level, n_resamples, rng, axes
        )
        if other is None:
            self.latencies = found
        return found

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

    def _chance_levels(self, chance: ArrayLike | None) -> np.ndarray:
        """Return each subject's chance level."""
        self._score_axes().check_scalar()
        levels = np.array(
            [each.chance for each in self.results] if chance is None else chance, float
        )
        if levels.shape not in ((), (len(self.results),)) or not np.isfinite(levels).all():
            raise ValueError(
                f"The level of chance for {self.results[0]._measure.name!r} is missing or invalid. "
                "Pass chance as one number or one per subject, or decode with a metric whose "
                "chance level is known, such as 'roc_auc' or 'pearson'."
            )
        return levels * np.ones(len(self.results))

    def _above_chance(self, levels: np.ndarray) -> np.ndarray:
        """Return the scores minus each subject's chance level, with NaN for missing patches."""
        if (broken := np.argwhere(~np.isfinite(self.scores) & self._present)).size:
            name = (self.subjects or range(len(levels)))[broken[0, 0]]
            raise ValueError(
                f"Result {name} has a score of NaN. Check that subject's data and folds, or leave "
                "it out of the group."
            )
        return (self.scores.T - levels).T

    def _match_subjects(self, other: Any, paired: Any) -> np.ndarray:
        """Check that two groups can be compared, and return the index of ``other``'s subjects.

        If ``paired``, the indices put those subjects in this group's order.
        """
        if not isinstance(other, GroupStatistics):
            raise TypeError(f"other must be a GroupResult; got {type(other).__name__}.")
        if not isinstance(paired, bool | np.bool_):
            raise TypeError(
                "Pass paired=True or False, to say whether both groups contain the same subjects."
            )
        may_differ = (
            "classes",
            "test contrast",
            "features",
            "window lengths",
            "number of unnamed channels",
        )
        check_compatible(
            [self.results[0], other.results[0]], ["of this group", "of the other"], may_differ
        )
        return group_tests.pair_subjects(self, other) if paired else np.arange(len(other.results))

    def _at_own_patches(self, other: GroupStatistics, values: np.ndarray) -> np.ndarray:
        """Reindex another group's ``values`` to this group's patches, with NaN where missing."""
        if self.names is None or other.names is None:
            return values
        rows = match_lists([self.names, other.names], 1, self.names)[1][1, : len(self.names)]
        return np.where(rows >= 0, values[:, rows].swapaxes(1, -1), np.nan).swapaxes(1, -1)
