"""Cluster permutation tests over subjects, for scores and for patterns."""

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

_LEAST_SUBJECTS = 5  # the smallest one-tailed p-value is 1 / 2**n_subjects
# A floor on the variance, relative to the largest squared value. It keeps t finite when all
# subjects have the same score.
_LEAST_VARIANCE = 1e-12

# Each column of the table of clusters, as a coordinate and its aggregation over the cluster.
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
    """The result of a :class:`GroupResult`'s ``cluster_test``, ``compare`` or ``pattern_test``.

    Attributes
    ----------
    t : ndarray
        The t-values. For a test of scores, the shape is that of the group's mean score. For a test
        of patterns, it is (n_parts, n_channels, [n_samples, ][n_freqs, ]n_windows). The parts are
        the shift (a difference in means) and then the spread (a difference in trial-to-trial
        variance), or only the one of them that could be tested.
    clusters : list of ndarray of bool
        One mask per cluster, shaped as ``t``.
    p_values : ndarray, shape (n_clusters,)
        The corrected p-value of each cluster. It applies to the cluster as a whole, and does not
        establish when or where the effect begins or ends.
    design : "chance" | "paired" | "independent" | "patterns"
        The kind of test: scores against chance, a paired or an independent comparison of two
        groups' scores, or patterns against zero.
    chance : ndarray, shape (n_subjects,)
        The chance level that was subtracted from each subject's values.
    tail, cluster_alpha, n_permutations
        The settings of the test; see :meth:`GroupResult.compare`.
    """

    t: np.ndarray
    p_values: np.ndarray
    chance: np.ndarray
    cluster_alpha: float
    n_permutations: int
    design: str = "chance"
    tail: int = 1
    _labels: np.ndarray  # shaped as t: the index of each value's cluster, or -1
    _coordinates: dict[str, np.ndarray] | None = None  # each broadcasts to t
    _clusters: None = None  # file formats 1 to 4 store one mask per cluster instead of _labels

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
        """Return a table with one row per cluster.

        Returns
        -------
        table : pandas.DataFrame
            The columns are the cluster's ``start`` and ``stop`` in seconds, its number of values
            ``n_scores``, its summed t-values ``mass`` and its ``p_value``. Where they apply, there
            are also the ``kind`` of pattern, the range of test times (``test_start``,
            ``test_stop``) and of frequencies (``freq_low``, ``freq_high``), the number of channels
            or patches (``n_places``), and the channel or patch with the largest absolute t-value
            (``peak_place``).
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
        """Return a mask, shaped as ``t``, of the clusters whose p-value is at most ``alpha``."""
        check_level(alpha, "alpha")
        return self._p_value_of_each_score() <= alpha

    def describe_methods(self) -> str:
        """Return a sentence that describes the test, for the methods section of a paper."""
        parts = np.ravel((self._coordinates or {}).get("kind", [])).tolist()
        values = {
            "shift": "the shift in the mean (the signed pattern, in units of each channel's "
            "standard deviation)",
            "spread": "the spread (the relative difference in each channel's variance)",
        }
        what = {
            "chance": f"Scores were tested against chance ({self.chance.mean():.3g}) over subjects",
            "paired": "The two sets of scores were compared within subjects",
            "independent": "The scores of the two groups of subjects were compared",
            "patterns": "With clusters formed over adjacent channels and windows, we tested "
            + " together with ".join(values[each] for each in parts)
            + " over subjects",
        }[self.design]
        statistic, permutations = "t", "sign flips"
        if self.design == "independent":
            statistic, permutations = "Welch's t", "permutations of the subjects"
        return (
            f"{what} using a {'one' if self.tail else 'two'}-tailed cluster-based permutation test "
            f"(cluster statistic: sum of {statistic}-values; cluster-forming threshold: "
            f"p < {self.cluster_alpha:g}; up to {self.n_permutations} {permutations})."
        )

    def _is_test_of(self, scores: np.ndarray) -> bool:
        """Return whether this is the test of exactly these scores against chance."""
        if self.design != "chance" or scores.shape != (len(self.chance), *self.t.shape):
            return False
        values = _scale((scores.T - self.chance).T)
        return np.allclose(
            self.t, _t_values(np.nan_to_num(values), np.isfinite(values).sum(axis=0))
        )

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
    """Run a cluster permutation test on ``values`` of shape (n_subjects, ...).

    If ``n_first`` is None, the values are tested against 0. Otherwise the first ``n_first``
    subjects are compared with the rest. NaN marks a subject's missing values. ``neighbours`` has
    one entry for each axis after the first: an adjacency matrix, or the length of the axis if
    consecutive entries are adjacent. ``fields`` are the settings that ``ClusterTest`` stores.
    """
    tail, alpha, n_asked = fields["tail"], fields["cluster_alpha"], fields["n_permutations"]
    check_level(alpha, "cluster_alpha")
    if tail not in (-1, 0, 1):
        raise ValueError(f"tail must be 0, or 1 or -1 for one direction; got {tail!r}.")
    shape, direction, n_subjects = values.shape[1:], tail or 1, len(values)
    if n_first is None and n_subjects < _LEAST_SUBJECTS + (not tail):
        which, needed = ("", "five") if tail else (" of a pattern or a difference", "six")
        warn(
            f"With {n_subjects} subjects no cluster{which} can reach p = 0.05. At least {needed} "
            "subjects are needed."
        )
    n_permutations = 2**n_subjects if n_asked == "all" else min(n_asked, 2**n_subjects)
    if n_first is not None and n_asked != "all":
        n_permutations = n_asked  # MNE draws two-sample permutations with replacement
    check_memory(
        n_permutations * n_subjects, f"n_permutations={n_asked}", "A few thousand are enough."
    )

    # Subjects are sorted by their values, so that a seed gives the same result for any input order.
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
        test = (
            mne.stats.permutation_cluster_test
            if n_first
            else mne.stats.permutation_cluster_1samp_test
        )
        options = {
            "threshold": threshold,
            "tail": abs(tail),
            "stat_fun": statistic,
            "adjacency": sparse.coo_array(mne.stats.combine_adjacency(*neighbours)),
            "out_type": "indices",
            "buffer_size": None,
            "rng": np.random.default_rng(rng),
        }

        def permute(data: Any, **more: Any) -> Any:
            # MNE's verbose parameter would not silence its note that these functions are "legacy".
            with mne.use_log_level("warning"):
                return test(data, **options, **more)

        given = samples if n_first else samples[0]
        _, members, _, maxima = permute(given, n_permutations=n_permutations, n_jobs=n_jobs)
        # MNE's null distribution starts with the observed statistic. In an exact one-tailed test,
        # it also repeats that value at the end, in place of the permutation that flips all signs.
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
    """Return the mean and its squared standard error, given ``counts`` values padded with zeros."""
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
