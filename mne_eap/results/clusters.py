"""Cluster tests over subjects: of scores against chance or each other, and of patterns."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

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

_LEAST_SUBJECTS = 5  # the smallest p-value of one tail is 1 in 2**n_subjects
_LEAST_VARIANCE = 1e-12  # of the largest square: subjects can all score alike, at 1 or at chance

# The columns of the table: each is one of the coordinates of a cluster's cells, summed up.
_COLUMNS = {
    "kind": ("kind", "first"),
    "start": ("start", "min"),
    "stop": ("stop", "max"),
    "test_start": ("test_time", "min"),
    "test_stop": ("test_time", "max"),
    "freq_low": ("freq", "min"),
    "freq_high": ("freq", "max"),
    "n_places": ("place", "nunique"),
    "peak_place": ("place", "first"),
}


@stored("ClusterTest")
@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ClusterTest(SaveMixin):
    """The outcome of a :class:`GroupResult`'s ``cluster_test``, ``compare`` or ``pattern_test``.

    Attributes
    ----------
    t : ndarray
        The t-value of each of the mean scores. For patterns, its shape is (n_parts, n_channels,
        [n_samples, ][n_freqs, ]n_windows), with the shift before the spread.
    clusters : list of ndarray of bool
        The values in each cluster, marked in arrays of the same shape.
    p_values : ndarray, shape (n_clusters,)
        The corrected p-value of each cluster. It does not date or place the cluster's edges.
    design : "chance" | "paired" | "independent" | "patterns"
        What was tested.
    chance : ndarray, shape (n_subjects,)
        The level that was taken from each subject's values.
    tail, cluster_alpha, n_permutations
        As they were given.
    """

    t: np.ndarray
    p_values: np.ndarray
    chance: np.ndarray
    cluster_alpha: float
    n_permutations: int
    design: str = "chance"
    tail: int = 1
    _labels: np.ndarray  # as t: the index of each value's cluster, or -1
    _coordinates: dict[str, np.ndarray] | None = None  # each broadcasts to t
    _clusters: None = None  # formats 1 to 4 hold the masks in place of the labels

    @classmethod
    def _from_file(cls, _clusters: list[np.ndarray] | None = None, **fields: Any) -> Self:
        if _clusters is not None:
            fields["_labels"] = np.full(fields["t"].shape, -1)
            for index, mask in enumerate(_clusters):
                fields["_labels"][mask] = index
        return cls(**fields)

    def __repr__(self) -> str:
        return f"<ClusterTest | {self._describe_outcome()}>"

    def _repr_html_(self) -> str:
        rows = {"Outcome": self._describe_outcome(), "Method": self.describe_methods()}
        return html_table("ClusterTest", rows)

    @property
    def clusters(self) -> list[np.ndarray]:
        """A mask for each cluster."""
        return [self._labels == index for index in range(len(self.p_values))]

    def to_data_frame(self) -> pd.DataFrame:
        """Return a row for each cluster.

        Returns
        -------
        table : pandas.DataFrame
            Its ``start`` and ``stop`` in seconds, its size ``n_scores``, its summed t ``mass`` and
            its ``p_value``. Where they apply, also the ``kind`` of pattern, the range of test times
            and of frequencies, the number of channels or patches, and the one with the largest t.
        """
        inside = self._labels >= 0
        known = {"cluster": self._labels, "t": self.t} | (self._coordinates or {})
        cells = pd.DataFrame(
            {name: np.broadcast_to(each, inside.shape)[inside] for name, each in known.items()}
        )
        columns = {name: rule for name, rule in _COLUMNS.items() if rule[0] in known}
        strongest_first = cells.sort_values("t", key=np.abs, ascending=False).groupby("cluster")
        table = strongest_first.agg(**columns, n_scores=("t", "size"), mass=("t", "sum"))
        return table.assign(p_value=self.p_values)

    def get_mask(self, alpha: float = 0.05) -> np.ndarray:
        """Mark the values in the clusters whose p-value is at most ``alpha``."""
        check_level(alpha, "alpha")
        return self._p_value_of_each_score() <= alpha

    def describe_methods(self) -> str:
        """Return a sentence that says how the test was done, for a paper."""
        parts = np.ravel((self._coordinates or {}).get("kind", [])).tolist()
        values = {
            "shift": "the shift (the signed pattern, in each channel's standard deviations)",
            "spread": "the spread (the relative difference in each channel's variance)",
        }
        what = {
            "chance": f"Scores were tested against chance ({self.chance.mean():.3g}) over subjects",
            "paired": "The two sets of scores were compared within subjects",
            "independent": "The scores of the two groups of subjects were compared",
            "patterns": "Over subjects and neighbouring channels and windows, we tested "
            + " together with ".join(values[each] for each in parts),
        }[self.design]
        statistic, moves = "t", "sign flips"
        if self.design == "independent":
            statistic, moves = "Welch's t", "permutations of the subjects"
        return (
            f"{what} by a {'one' if self.tail else 'two'}-tailed cluster permutation test (summed "
            f"{statistic}, cluster-forming p < {self.cluster_alpha:g}, up to "
            f"{self.n_permutations} {moves})."
        )

    def _is_of(self, scores: np.ndarray) -> bool:
        if self.design != "chance" or scores.shape != (len(self.chance), *self.t.shape):
            return False
        gains = _scale((scores.T - self.chance).T)
        return np.allclose(self.t, _t_values(np.nan_to_num(gains), np.isfinite(gains).sum(axis=0)))

    def _p_value_of_each_score(self) -> np.ndarray:
        """Return the p-value of the cluster that each score is in, and NaN outside of any."""
        return np.append(self.p_values, np.nan)[self._labels]

    def _describe_outcome(self) -> str:
        best = f", smallest p = {self.p_values.min():.3g}" if len(self.p_values) else ""
        return count(len(self.p_values), "cluster") + best


def find_clusters(
    values: np.ndarray,
    n_first: int | None,
    neighbours: list[Any],
    n_jobs: int | None,
    rng: Seed,
    **fields: Any,
) -> ClusterTest:
    """Test ``values`` (n_subjects, ...) against 0, or the first ``n_first`` against the others.

    NaN marks what a subject lacks. ``neighbours`` has, for each further axis, an adjacency matrix
    or the length of a chain. ``fields`` are those of the result that set up the test.
    """
    tail, alpha, n_asked = fields["tail"], fields["cluster_alpha"], fields["n_permutations"]
    check_level(alpha, "cluster_alpha")
    if tail not in (-1, 0, 1):
        raise ValueError(f"tail must be 0, or 1 or -1 for one direction; got {tail!r}.")
    shape, direction, n_subjects = values.shape[1:], tail or 1, len(values)
    if n_first is None and n_subjects < _LEAST_SUBJECTS + (not tail):
        which, needed = ("", "five") if tail else (" of a pattern or a difference", "six")
        warn(
            f"With {n_subjects} subjects no cluster{which} can reach p = 0.05; that takes {needed}."
        )
    n_permutations = 2**n_subjects if n_asked == "all" else min(n_asked, 2**n_subjects)
    if n_first is not None and n_asked != "all":
        n_permutations = n_asked  # they are drawn with replacement
    check_memory(
        n_permutations * n_subjects, f"n_permutations={n_asked}", "A few thousand are enough."
    )

    # In an order of their own, so that a seed moves the same subjects however they were listed.
    rows = np.split(
        direction * _scale(values).reshape(n_subjects, -1), [n_first] if n_first else []
    )
    samples = [np.array(sorted(each, key=lambda row: np.nan_to_num(row).tolist())) for each in rows]
    statistic: Any = _welch_t_values
    if n_first is None:
        statistic = partial(_t_values, counts=np.isfinite(samples[0]).sum(axis=0))
        samples = [np.nan_to_num(samples[0])]
    t = statistic(*samples)
    threshold = stats.t.ppf(1 - alpha / (2 - abs(tail)), n_subjects - len(samples))
    labels, p_values = np.full(t.size, -1), np.empty(0)
    if ((t if tail else np.abs(t)) > threshold).any():
        permute = partial(
            mne.stats.permutation_cluster_test
            if n_first
            else mne.stats.permutation_cluster_1samp_test,
            threshold=threshold,
            tail=abs(tail),
            stat_fun=statistic,
            adjacency=sparse.coo_array(mne.stats.combine_adjacency(*neighbours)),
            out_type="indices",
            buffer_size=None,
            seed=np.random.default_rng(rng),
            verbose="warning",
        )
        given = samples if n_first else samples[0]
        _, members, _, maxima = permute(given, n_permutations=n_permutations, n_jobs=n_jobs)
        # MNE lists the largest mass of the true signs first. When it tries all flips for one tail,
        # it lists that again, and leaves out the flip of every subject.
        maxima = np.abs(maxima[1:])
        if n_first is None and tail and len(maxima) == 2**n_subjects - 1:
            maxima[-1] = (
                permute(-samples[0], n_permutations=2)[3][0] if (-t > threshold).any() else 0
            )
        p_values = corrected_p_values(np.abs([t[each].sum() for each in members]), maxima)
        for index, each in enumerate(members):
            labels[each] = index
    return ClusterTest(
        t=direction * t.reshape(shape), p_values=p_values, _labels=labels.reshape(shape), **fields
    )


def _scale(values: np.ndarray) -> np.ndarray:
    return values / (np.abs(np.nan_to_num(values)).max() or 1.0)


def _moments(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and its squared error, of ``counts`` values among zeros."""
    means = values.sum(axis=0) / np.maximum(counts, 1)
    variances = (np.sum(values**2, axis=0) - counts * means**2) / np.maximum(counts - 1, 1)
    errors = np.maximum(variances, _LEAST_VARIANCE) / np.maximum(counts, 1)
    return means, np.where(counts > 1, errors, np.inf)


def _t_values(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    means, errors = _moments(values, counts)
    return means / np.sqrt(errors)


def _welch_t_values(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    (mean, error), (other, other_error) = (
        _moments(np.nan_to_num(each), np.isfinite(each).sum(axis=0)) for each in (first, second)
    )
    return (mean - other) / np.sqrt(error + other_error)
