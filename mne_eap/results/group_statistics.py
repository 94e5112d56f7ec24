"""The intervals, tests and latencies of a group."""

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
    """The statistics of :class:`GroupResult`."""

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
        other: GroupStatistics,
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
        """Estimate when the mean score starts to rise and when it peaks, by a bootstrap.

        The onset is where a straight line leaves chance, fitted to the score until it rises for
        good above half of its peak. Unlike a cluster's edge, it hardly depends on the size of the
        effect. Noise has a peak too, so read the latencies only of an effect that is significant.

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
        if not isinstance(other, GroupStatistics):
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

    def _at_own_patches(self, other: GroupStatistics, values: np.ndarray) -> np.ndarray:
        """Put another group's ``values`` on this one's patches, with NaN where it has none."""
        if self.names is None or other.names is None:
            return values
        rows = match_lists([self.names, other.names], 1, self.names)[1][1, : len(self.names)]
        return np.where(rows >= 0, values[:, rows].swapaxes(1, -1), np.nan).swapaxes(1, -1)
