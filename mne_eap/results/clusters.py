"""A cluster test of subjects' scores against chance."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import mne
import numpy as np
import pandas as pd
from scipy import sparse, stats

from ..core.statistics import corrected_p_values
from ..estimators.kernel_model import Seed
from ..io.hdf5 import SaveMixin, stored
from ..io.messages import check_memory, warn
from ..io.text import count, html_table
from .result import check_level

_LEAST_SUBJECTS = 5  # the smallest p-value is 1 in 2**n_subjects
_LEAST_VARIANCE = 1e-12  # of the largest square: subjects can all score alike, at 1 or at chance


@stored("ClusterTest")
@dataclass(frozen=True, repr=False, eq=False)
class ClusterTest(SaveMixin):
    """The outcome of :meth:`GroupResult.cluster_test`.

    Attributes
    ----------
    t : ndarray
        The t-value of each of the mean scores.
    clusters : list of ndarray of bool
        The scores in each cluster, marked in arrays of the same shape.
    p_values : ndarray, shape (n_clusters,)
        The corrected p-value of each cluster. It does not date or place the cluster's edges.
    chance : ndarray, shape (n_subjects,)
        The level that each subject was tested against.
    cluster_alpha, n_permutations
        As they were given.
    """

    t: np.ndarray
    clusters: list[np.ndarray]
    p_values: np.ndarray
    chance: np.ndarray
    cluster_alpha: float
    n_permutations: int

    def __repr__(self) -> str:
        return f"<ClusterTest | {self._describe_outcome()}>"

    def _repr_html_(self) -> str:
        rows = {"Outcome": self._describe_outcome(), "Method": self._describe_methods()}
        return html_table("ClusterTest", rows)

    def to_data_frame(self) -> pd.DataFrame:
        """Return a row for each cluster: its number of scores, their summed t and its p-value."""
        sizes = [np.count_nonzero(each) for each in self.clusters]
        masses = [self.t[each].sum() for each in self.clusters]
        table = pd.DataFrame({"n_scores": sizes, "mass": masses, "p_value": self.p_values})
        return table.rename_axis("cluster")

    def get_mask(self, alpha: float = 0.05) -> np.ndarray:
        """Mark the scores in the clusters whose p-value is at most ``alpha``."""
        check_level(alpha, "alpha")
        mask = np.zeros(self.t.shape, bool)
        for index in np.flatnonzero(self.p_values <= alpha):
            mask |= self.clusters[index]
        return mask

    def _is_of(self, scores: np.ndarray) -> bool:
        fits = scores.shape == (len(self.chance), *self.t.shape)
        return fits and np.allclose(self.t, _t_values(_gains(scores, self.chance)))

    def _p_value_of_each_score(self) -> np.ndarray:
        """Return the p-value of the cluster that each score is in, and NaN outside of any."""
        p_values = np.full(self.t.shape, np.nan)
        for cluster, p_value in zip(self.clusters, self.p_values, strict=True):
            p_values[cluster] = p_value
        return p_values

    def _describe_outcome(self) -> str:
        best = f", smallest p = {self.p_values.min():.3g}" if self.clusters else ""
        return count(len(self.clusters), "cluster") + best

    def _describe_methods(self) -> str:
        return (
            f"Scores were tested against chance ({self.chance.mean():.3g}) over subjects by a "
            "one-tailed cluster permutation "
            f"test (summed t, cluster-forming p < {self.cluster_alpha:g}, up to "
            f"{self.n_permutations} sign flips)."
        )


def find_clusters(
    scores: np.ndarray,
    chance: np.ndarray,
    neighbours: list[Any],
    cluster_alpha: float,
    n_permutations: int,
    n_jobs: int | None,
    rng: Seed,
) -> ClusterTest:
    """Test whether ``scores`` (n_subjects, ...) lie above ``chance`` (n_subjects,).

    ``neighbours`` has, for each further axis, an adjacency matrix or the length of a chain.
    """
    check_level(cluster_alpha, "cluster_alpha")
    gains = _gains(scores, chance)
    if not np.isfinite(gains).all():
        raise ValueError(f"Result {np.argwhere(~np.isfinite(gains))[0, 0]} has a score of NaN.")
    if len(gains) < _LEAST_SUBJECTS:
        warn(f"With {len(gains)} subjects no cluster can reach p = 0.05; that takes five.")
    n_flips = 2 ** len(gains) if n_permutations == "all" else min(n_permutations, 2 ** len(gains))
    check_memory(
        n_flips * len(gains), f"n_permutations={n_permutations}", "A few thousand are enough."
    )
    shape, threshold = gains.shape[1:], stats.t.ppf(1 - cluster_alpha, len(gains) - 1)
    # In an order of their own, so that a seed flips the same subjects however they were listed.
    values = np.array(sorted(gains.reshape(len(gains), -1), key=np.ndarray.tolist))
    t = _t_values(values)
    if not (t > threshold).any():
        return ClusterTest(t.reshape(shape), [], np.empty(0), chance, cluster_alpha, n_permutations)
    flip_signs = partial(
        mne.stats.permutation_cluster_1samp_test,
        threshold=threshold,
        tail=1,
        stat_fun=_t_values,
        adjacency=sparse.coo_array(mne.stats.combine_adjacency(*neighbours)),
        out_type="indices",
        buffer_size=None,
        seed=np.random.default_rng(rng),
        verbose="warning",
    )
    _, members, _, maxima = flip_signs(values, n_permutations=n_flips, n_jobs=n_jobs)
    # MNE lists the largest mass of the true signs first. When it tries all flips, it lists that
    # again, and leaves out the flip of every subject.
    maxima = maxima[1:]
    if len(maxima) == 2 ** len(values) - 1:
        maxima[-1] = flip_signs(-values, n_permutations=2)[3][0] if (-t > threshold).any() else 0
    p_values = corrected_p_values(np.array([t[each].sum() for each in members]), maxima)
    clusters = [np.isin(np.arange(t.size), each).reshape(shape) for each in members]
    return ClusterTest(t.reshape(shape), clusters, p_values, chance, cluster_alpha, n_permutations)


def _gains(scores: np.ndarray, chance: np.ndarray) -> np.ndarray:
    gains = (scores.T - chance).T
    return gains / (np.abs(np.nan_to_num(gains)).max() or 1.0)


def _t_values(values: np.ndarray) -> np.ndarray:
    variance = np.maximum(values.var(axis=0, ddof=1), _LEAST_VARIANCE)
    return values.mean(axis=0) / np.sqrt(variance / len(values))
