"""Groups of trials, within one class, that differ from another class in different directions."""

import warnings

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from .artefacts import find_artefacts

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
    """Give each standardised point that is ``inside`` the class its group: 0 is the largest.

    A class that does not fall into two groups or more is one, with all its trials.
    """
    whole = np.where(inside, 0, NO_GROUP)
    kept = ~find_artefacts(points.astype(np.float32), inside.astype(np.intp), 2)
    points, inside = points[kept], inside[kept]
    if min(np.count_nonzero(inside) // 2, np.count_nonzero(~inside)) < _MIN_TRIALS:
        return whole
    white = points @ _whitener(points, inside)
    if not white.size or not len(axes := _wider_axes(white, inside, rng)):
        return whole
    shift = white[inside].mean(axis=0) - white[~inside].mean(axis=0)
    scores = white @ np.linalg.qr(np.vstack([axes, shift]).T)[0]
    scores -= scores[~inside].mean(axis=0)
    scores = scores @ _inverse_root(scores[~inside])
    found = _distinct_groups(scores[inside], 2 * len(axes) + 1, rng)
    if found.max() < 1:
        return whole
    groups = np.full(len(whole), NO_GROUP)
    groups[np.flatnonzero(kept)[inside]] = found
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
    p_values = (1 + (null >= sizes[:, np.newaxis]).sum(axis=1)) / (1 + len(null))
    return axes.T[p_values <= _ALPHA][-_MAX_AXES:]


def _distinct_groups(scores: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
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
    names, sizes = np.unique(found[found != NO_GROUP], return_counts=True)
    groups = np.full(len(scores), NO_GROUP)
    for rank, index in enumerate(np.argsort(-sizes, kind="stable")):
        if sizes[index] >= _MIN_TRIALS:
            groups[found == names[index]] = rank
    return groups
