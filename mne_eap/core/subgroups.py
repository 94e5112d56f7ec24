"""Groups of trials, within one class, that differ from another class in different directions."""

import warnings
from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.stats import binom
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from .statistics import corrected_p_values

NO_GROUP = -1

_TRIALS_PER_AXIS = 10  # with fewer, an axis would be fitted to their noise
_N_PERMUTATIONS = 199
_ALPHA = 0.01
_MAX_AXES = 4
_FAINT = 1.5  # standard deviations of the other class: a nearer group has no direction to speak of
_ALIKE = 0.8  # the cosine above which two groups are one pattern at two sizes
_MIN_TRIALS = 10
_LEAST_INDEPENDENT = 0.25  # a ratio of singular values, below that of two groups at _ALIKE


def find_subgroups(points: np.ndarray, inside: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the group of each standardised trial that ``inside`` marks; 0 is the largest.

    A class that does not fall into two groups or more is one, with all its trials.
    """
    groups = np.where(inside, 0, NO_GROUP)
    if min(np.count_nonzero(inside) // 2, np.count_nonzero(~inside)) < _MIN_TRIALS:
        return groups
    white = points @ _whitener(points, inside)
    if not white.size or not len(axes := _wider_axes(white, inside, rng)):
        return groups
    shift = white[inside].mean(axis=0) - white[~inside].mean(axis=0)
    scores = white @ np.linalg.qr(np.vstack([axes, shift]).T)[0]
    scores -= scores[~inside].mean(axis=0)
    scores = scores[inside] @ _inverse_root(scores[~inside])
    members = _join_unless_apart(scores, _cluster(scores, 2 * len(axes) + 1, rng))
    members = sorted((each for each in members if len(each) >= _MIN_TRIALS), key=len, reverse=True)
    if len(members) > 1:
        groups[:] = NO_GROUP
        for group, each in enumerate(members):
            groups[np.flatnonzero(inside)[each]] = group
    return groups


def make_filters(points: np.ndarray, inside: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """Return the rows that give a point's share of each pattern, by generalised least squares."""
    whitener = _whitener(points, inside)
    white = patterns @ whitener
    lengths = np.linalg.norm(white, axis=1, keepdims=True)
    lengths[lengths == 0] = np.inf
    # Opposite patterns are one axis: what differs between them is their noise.
    return (whitener @ np.linalg.pinv(white / lengths, _LEAST_INDEPENDENT)).T / lengths


def _whitener(points: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Return (n_features, n_axes): onto the leading principal axes, white within the classes."""
    count = max(1, min(np.count_nonzero(inside), np.count_nonzero(~inside)) * 2 // _TRIALS_PER_AXIS)
    _, sizes, axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    # What an average reference or SSS has removed holds only rounding error.
    axes = axes[:count][sizes[:count] > 1e-5 * sizes[0]].T
    return axes @ _inverse_root(_residuals(points @ axes, inside))


def _residuals(points: np.ndarray, inside: np.ndarray) -> np.ndarray:
    means = np.array([points[~inside].mean(axis=0), points[inside].mean(axis=0)])
    return points - means[inside.astype(np.intp)]


def _inverse_root(centred: np.ndarray) -> np.ndarray:
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    return axes / np.sqrt(np.maximum(variances, 1e-6 * variances.max(initial=0) or 1.0))


def _wider_axes(white: np.ndarray, inside: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the axes, as rows, along which the class is wider than any shuffle of it."""
    residuals = _residuals(white, inside)
    # A few large trials would otherwise make the widest axis of every shuffle.
    lengths = np.linalg.norm(residuals, axis=1, keepdims=True)
    residuals = residuals / np.maximum(lengths, np.quantile(lengths, 0.9) or 1.0)

    def excess(members: np.ndarray) -> np.ndarray:
        return (residuals.T * (members - members.mean())) @ residuals

    shuffles = (rng.permutation(inside) for _ in range(_N_PERMUTATIONS))
    null = np.array([np.linalg.eigvalsh(excess(members))[-1] for members in shuffles])
    sizes, axes = np.linalg.eigh(excess(inside))
    return axes.T[corrected_p_values(sizes, null) <= _ALPHA][-_MAX_AXES:]


def _cluster(scores: np.ndarray, most: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Cluster ``scores``, which are measured from the other class in its standard deviations."""
    seed, counts = int(rng.integers(2**32)), range(1, min(most, len(scores) // _MIN_TRIALS) + 1)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixtures = [
            GaussianMixture(
                count, covariance_type=kind, reg_covar=0.05, n_init=2, random_state=seed
            ).fit(scores)
            for count in counts
            for kind in ("tied", "full")
        ]
    mixture = min(mixtures, key=lambda each: each.bic(scores))
    clear = np.flatnonzero(np.linalg.norm(mixture.means_, axis=1) > _FAINT)
    merged = np.full(mixture.n_components, NO_GROUP)
    if len(clear) > 1:
        tree = linkage(mixture.means_[clear], "average", "cosine")
        merged[clear] = fcluster(tree, 1 - _ALIKE, "distance")
    found = merged[mixture.predict(scores)]
    return [np.flatnonzero(found == each) for each in np.unique(found[found != NO_GROUP])]


def _join_unless_apart(scores: np.ndarray, members: list[np.ndarray]) -> list[np.ndarray]:
    """Join clusters with no gap between them: a mixture also cuts up a skewed or curved cloud."""
    while len(members) > 1:
        pairs = list(combinations(range(len(members)), 2))
        p_values = [_test_gap(scores[members[a]], scores[members[b]]) for a, b in pairs]
        if max(p_values) <= _ALPHA:
            break
        first, second = pairs[np.argmax(p_values)]
        members[first] = np.concatenate([members[first], members.pop(second)])
    return members


def _test_gap(first: np.ndarray, second: np.ndarray) -> float:
    """Return a p-value for a gap between two clusters, in all their trials or in the stronger half.

    Two topographies that vary in size meet where both are faint.
    """
    points = np.vstack([first, second])
    is_second = np.arange(len(points)) >= len(first)
    white = points @ _inverse_root(_residuals(points, is_second))
    start = white[~is_second].mean(axis=0)
    line = white[is_second].mean(axis=0) - start
    # Measured across the line, so that choosing by it cannot make a gap along the line.
    strength = white @ (start - line * (start @ line) / (line @ line))
    places, strong = white @ line, strength > np.median(strength)
    return min(_test_dip(places, is_second), _test_dip(places[strong], is_second[strong]))


def _test_dip(places: np.ndarray, is_second: np.ndarray) -> float:
    """Test whether trials are rarer somewhere between the means of two clusters than at either."""
    if is_second.all() or not is_second.any():
        return 1.0
    start, stop = places[~is_second].mean(), places[is_second].mean()
    counts = np.histogram((places - start) / (stop - start), 5, (-1 / 8, 9 / 8))[0]
    between, ends = counts[1:-1].min(), counts[[0, -1]].min()
    return float(binom.cdf(between, between + ends, 0.5))
