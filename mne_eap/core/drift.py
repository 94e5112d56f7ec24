"""Whether conditions that come in blocks were recorded so, or were sorted afterwards."""

import numpy as np
from scipy import linalg, stats

_ALPHA = 1e-4  # for each of the tests, so that sorted trials are hardly ever refused


def drifts(features: np.ndarray, classes: np.ndarray) -> bool:
    """Whether ``features`` (n_trials, n_features) drift in a way that sorting cannot explain.

    If randomised trials were sorted by class, as a whole or run by run, every class spans the same
    time and holds the same drift. Two signs speak against that: the classes drift differently, or
    the trend within the blocks accounts for the difference between the classes.
    """
    members = (classes[:, np.newaxis] == np.unique(classes)).astype(np.float64)
    blocks = number_blocks(classes)
    n_trials, n_classes = members.shape
    n_rounds = (blocks[-1] + 1) // n_classes  # how often each class has a block
    if n_classes < 2 or n_trials < 2 * n_classes * (n_rounds + 1):
        return False
    cosines = np.cos(np.pi * np.outer(progress_in_class(members), np.arange(n_rounds + 2)))
    # What changes from one round of blocks to the next is alike in either design.
    slow = cosines[:, :n_rounds]
    ranks = stats.rankdata(features, axis=0)  # free of units and of artefacts
    noise, n_free = remove(np.c_[members, slow], ranks), n_trials - n_classes - n_rounds + 1
    gram = noise @ noise.T if n_trials < noise.shape[1] else noise.T @ noise
    variances = np.r_[np.zeros(n_free), np.linalg.eigvalsh(gram)][-n_free:]
    if variances.std() < 1e-6:  # ranks that vary do so by 1 or more
        return False
    p_values = (
        _test_interaction(noise, variances, members, cosines[:, 1:]),
        _test_trend(ranks, noise, n_free, members, blocks),
    )
    return min(p_values) < _ALPHA


def number_blocks(classes: np.ndarray) -> np.ndarray:
    """Return the index of the run of one class that each trial is in."""
    return np.r_[0, np.cumsum(classes[1:] != classes[:-1])]


def progress_in_class(members: np.ndarray) -> np.ndarray:
    """Return how far through its class each trial lies, from 0 to 1: its time, if it was sorted."""
    return np.sum(members * (members.cumsum(axis=0) - 0.5) / members.sum(axis=0), axis=1)


def remove(regressors: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return what least squares on the columns of ``regressors`` leaves of ``values``."""
    return values - regressors @ (np.linalg.pinv(regressors) @ values)


def _test_interaction(
    noise: np.ndarray, variances: np.ndarray, members: np.ndarray, cosines: np.ndarray
) -> float:
    """Test whether the weights of ``cosines`` differ between the classes."""
    by_class = (members[:, 1:, np.newaxis] * cosines[:, np.newaxis]).reshape(len(noise), -1)
    basis = linalg.orth(remove(np.c_[members, cosines], by_class), rcond=1e-8)
    size, n_free = basis.shape[1], len(variances)
    # The first three moments of the noise's energy in a random subspace of that size.
    excess = np.sum((basis.T @ noise) ** 2) - size * variances.mean()
    deviation = np.sqrt(2 * size * variances.var() / n_free * (1 - size / n_free))
    skew = np.sqrt(8 / size / n_free) * stats.skew(variances)
    return float(stats.pearson3.sf(excess / deviation, skew))


def _test_trend(
    ranks: np.ndarray, noise: np.ndarray, n_free: int, members: np.ndarray, blocks: np.ndarray
) -> float:
    """Test whether the slope over time within the blocks agrees with that between the classes."""
    time = np.arange(len(blocks)) - (len(blocks) - 1) / 2
    centres = np.bincount(blocks, time) / np.bincount(blocks)
    courses = np.array([time - remove(members, time), time - centres[blocks]])
    sizes = np.linalg.norm(courses, axis=1)
    if sizes.min() < 1e-6:
        return 1.0
    between, within = courses @ ranks / sizes[:, np.newaxis]
    agreement = between @ within
    # A real effect can lie along a drift too, but the drift would then explain little of it.
    difference = between @ between - np.sum(noise**2) / n_free
    if agreement <= 0 or agreement * sizes[0] / sizes[1] < difference / 2:
        return 1.0
    variance = max(np.sum((noise @ each) ** 2) for each in (between, within)) / n_free
    return float(stats.norm.sf(agreement / np.sqrt(variance)))
