"""Find subgroups of one class's trials that differ from another class in different directions.

Throughout, ``inside`` marks the trials of the class that is split, and the remaining trials are the
other class.
"""

import warnings
from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.stats import binom
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from .statistics import corrected_p_values

NO_GROUP = -1

_TRIALS_PER_AXIS = 10  # trials per principal component; with fewer, the components fit noise
_N_PERMUTATIONS = 199
_ALPHA = 0.01
_MAX_AXES = 4
# A cluster must lie this far from the other class, in that class's standard deviations, to have a
# reliable direction.
_MIN_DISTANCE = 1.5
_MAX_COSINE = 0.8  # two clusters with a larger cosine are one pattern at two amplitudes
_MIN_TRIALS = 10
# The cutoff on singular values, relative to the largest. Two patterns at _MAX_COSINE exceed it.
_PINV_CUTOFF = 0.25


def find_subgroups(points: np.ndarray, inside: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return each trial's subgroup, numbered from 0 by decreasing size.

    ``points`` are standardised trials. Trials of the other class, and trials in no subgroup, get
    ``NO_GROUP``. If fewer than two subgroups are found, the whole class is subgroup 0.
    """
    groups = np.where(inside, 0, NO_GROUP)
    if min(np.count_nonzero(inside) // 2, np.count_nonzero(~inside)) < _MIN_TRIALS:
        return groups
    whitened = points @ _whitener(points, inside)
    if not whitened.size or not len(axes := _excess_variance_axes(whitened, inside, rng)):
        return groups
    shift = whitened[inside].mean(axis=0) - whitened[~inside].mean(axis=0)
    scores = whitened @ np.linalg.qr(np.vstack([axes, shift]).T)[0]
    scores -= scores[~inside].mean(axis=0)
    scores = scores[inside] @ _inverse_root(scores[~inside])
    members = _merge_unless_separated(scores, _cluster(scores, 2 * len(axes) + 1, rng))
    members = sorted((each for each in members if len(each) >= _MIN_TRIALS), key=len, reverse=True)
    if len(members) > 1:
        groups[:] = NO_GROUP
        for group, each in enumerate(members):
            groups[np.flatnonzero(inside)[each]] = group
    return groups


def make_filters(points: np.ndarray, inside: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """Return a filter for each pattern that estimates its amplitude in a trial.

    The filters are the generalised least-squares solution, (n_patterns, n_features).
    """
    whitener = _whitener(points, inside)
    whitened = patterns @ whitener
    lengths = np.linalg.norm(whitened, axis=1, keepdims=True)
    lengths[lengths == 0] = np.inf
    # The cutoff treats nearly opposite patterns as one axis, since they otherwise differ by noise.
    return (whitener @ np.linalg.pinv(whitened / lengths, _PINV_CUTOFF)).T / lengths


def _whitener(points: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Return the projection on the leading principal components, (n_features, n_components).

    It also whitens their within-class covariance.
    """
    count = max(1, min(np.count_nonzero(inside), np.count_nonzero(~inside)) * 2 // _TRIALS_PER_AXIS)
    _, singular_values, axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    # Drop the dimensions that an average reference or SSS has removed: they are rounding error.
    axes = axes[:count][singular_values[:count] > 1e-5 * singular_values[0]].T
    return axes @ _inverse_root(_residuals(points @ axes, inside))


def _residuals(points: np.ndarray, inside: np.ndarray) -> np.ndarray:
    means = np.array([points[~inside].mean(axis=0), points[inside].mean(axis=0)])
    return points - means[inside.astype(np.intp)]


def _inverse_root(centred: np.ndarray) -> np.ndarray:
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    return axes / np.sqrt(np.maximum(variances, 1e-6 * variances.max(initial=0) or 1.0))


def _excess_variance_axes(
    whitened: np.ndarray, inside: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the axes, as rows, along which the class varies more than the other class.

    Each must be significant in a permutation test against the largest eigenvalue.
    """
    residuals = _residuals(whitened, inside)
    # Cap the norms, or a few large trials would set the leading axis of every permutation.
    lengths = np.linalg.norm(residuals, axis=1, keepdims=True)
    residuals = residuals / np.maximum(lengths, np.quantile(lengths, 0.9) or 1.0)

    def excess(members: np.ndarray) -> np.ndarray:
        return (residuals.T * (members - members.mean())) @ residuals

    shuffles = (rng.permutation(inside) for _ in range(_N_PERMUTATIONS))
    null = np.array([np.linalg.eigvalsh(excess(members))[-1] for members in shuffles])
    eigenvalues, axes = np.linalg.eigh(excess(inside))
    return axes.T[corrected_p_values(eigenvalues, null) <= _ALPHA][-_MAX_AXES:]


def _cluster(scores: np.ndarray, max_components: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Cluster ``scores`` with a Gaussian mixture chosen by BIC, and return each cluster's rows.

    ``scores`` are centred on the other class and whitened by its covariance. Components near the
    origin are dropped, and components with similar directions are merged.
    """
    seed, counts = (
        int(rng.integers(2**32)),
        range(1, min(max_components, len(scores) // _MIN_TRIALS) + 1),
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixtures = [
            GaussianMixture(
                count, covariance_type=kind, reg_covar=0.05, n_init=2, random_state=seed
            ).fit(scores)
            for count in counts
            for kind in ("tied", "full")
        ]
    mixture = min(mixtures, key=lambda each: each.bic(scores))
    distant = np.flatnonzero(np.linalg.norm(mixture.means_, axis=1) > _MIN_DISTANCE)
    merged = np.full(mixture.n_components, NO_GROUP)
    if len(distant) > 1:
        tree = linkage(mixture.means_[distant], "average", "cosine")
        merged[distant] = fcluster(tree, 1 - _MAX_COSINE, "distance")
    found = merged[mixture.predict(scores)]
    return [np.flatnonzero(found == each) for each in np.unique(found[found != NO_GROUP])]


def _merge_unless_separated(scores: np.ndarray, members: list[np.ndarray]) -> list[np.ndarray]:
    """Merge clusters with no gap between them: a mixture also splits a skewed or curved cluster."""
    while len(members) > 1:
        pairs = list(combinations(range(len(members)), 2))
        p_values = [_test_gap(scores[members[a]], scores[members[b]]) for a, b in pairs]
        if max(p_values) <= _ALPHA:
            break
        first, second = pairs[np.argmax(p_values)]
        members[first] = np.concatenate([members[first], members.pop(second)])
    return members


def _test_gap(first: np.ndarray, second: np.ndarray) -> float:
    """Return a p-value for a gap between two clusters.

    It is the smaller of two: for all their trials, and for the half with the larger amplitude. Two
    topographies that vary in amplitude overlap where both are weak.
    """
    points = np.vstack([first, second])
    is_second = np.arange(len(points)) >= len(first)
    whitened = points @ _inverse_root(_residuals(points, is_second))
    start = whitened[~is_second].mean(axis=0)
    line = whitened[is_second].mean(axis=0) - start
    # Measure amplitude at right angles to the line between the means, so that selecting trials by
    # amplitude cannot create a gap along the line.
    strength = whitened @ (start - line * (start @ line) / (line @ line))
    positions, strong = whitened @ line, strength > np.median(strength)
    return min(_test_dip(positions, is_second), _test_dip(positions[strong], is_second[strong]))


def _test_dip(positions: np.ndarray, is_second: np.ndarray) -> float:
    """Return the p-value for a dip in the density of trials between the means of two clusters."""
    if is_second.all() or not is_second.any():
        return 1.0
    start, stop = positions[~is_second].mean(), positions[is_second].mean()
    counts = np.histogram((positions - start) / (stop - start), 5, (-1 / 8, 9 / 8))[0]
    between, ends = counts[1:-1].min(), counts[[0, -1]].min()
    return float(binom.cdf(between, between + ends, 0.5))
