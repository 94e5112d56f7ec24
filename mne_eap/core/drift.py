"""Test whether trials in blocks of one condition were recorded in that order, or sorted later."""

import numpy as np
from scipy import linalg, stats

_ALPHA = 1e-4  # for each test; low, so that sorted trials are hardly ever refused


def drifts(features: np.ndarray, classes: np.ndarray) -> bool:
    """Whether ``features`` (n_trials, n_features) drift in a way that sorting cannot explain.

    If randomised trials were sorted by class, as a whole or run by run, every class spans the same
    time and has the same drift. Two findings are evidence against sorting: the classes drift
    differently, or the trend within the blocks accounts for the difference between the classes.
    """
    members = (classes[:, np.newaxis] == np.unique(classes)).astype(np.float64)
    blocks = number_blocks(classes)
    n_trials, n_classes = members.shape
    n_rounds = (blocks[-1] + 1) // n_classes  # how often each class has a block
    if n_classes < 2 or n_trials < 2 * n_classes * (n_rounds + 1):
        return False
    cosines = np.cos(np.pi * np.outer(progress_in_class(members), np.arange(n_rounds + 2)))
    # Changes from one round of blocks to the next look the same in sorted and in blocked
    # recordings, so they are regressed out.
    slow = cosines[:, :n_rounds]
    ranks = stats.rankdata(features, axis=0)  # unitless, and robust to artefacts
    residuals, dof = remove(np.c_[members, slow], ranks), n_trials - n_classes - n_rounds + 1
    gram = residuals @ residuals.T if n_trials < residuals.shape[1] else residuals.T @ residuals
    variances = np.r_[np.zeros(dof), np.linalg.eigvalsh(gram)][-dof:]
    if variances.std() < 1e-6:  # only rounding error: ranks that differ do so by 1 or more
        return False
    p_values = (
        _test_interaction(residuals, variances, members, cosines[:, 1:]),
        _test_trend(ranks, residuals, dof, members, blocks),
    )
    return min(p_values) < _ALPHA


def number_blocks(classes: np.ndarray) -> np.ndarray:
    """Return each trial's block index. A block is a run of consecutive trials of one class."""
    return np.r_[0, np.cumsum(classes[1:] != classes[:-1])]


def progress_in_class(members: np.ndarray) -> np.ndarray:
    """Return each trial's relative position within its class, from 0 to 1.

    ``members`` (n_trials, n_classes) is one-hot. For sorted trials, this position estimates when
    the trial was recorded.
    """
    return np.sum(members * (members.cumsum(axis=0) - 0.5) / members.sum(axis=0), axis=1)


def remove(regressors: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the residuals of a least-squares regression of ``values`` on ``regressors``."""
    return values - regressors @ (np.linalg.pinv(regressors) @ values)


def _test_interaction(
    residuals: np.ndarray, variances: np.ndarray, members: np.ndarray, cosines: np.ndarray
) -> float:
    """Return the p-value for a difference between the classes in the slopes on ``cosines``."""
    by_class = (members[:, 1:, np.newaxis] * cosines[:, np.newaxis]).reshape(len(residuals), -1)
    basis = linalg.orth(remove(np.c_[members, cosines], by_class), rcond=1e-8)
    size, dof = basis.shape[1], len(variances)
    # The null distribution is Pearson type III. It matches the first three moments of the
    # residuals' sum of squares in a random subspace with as many dimensions as the basis.
    excess = np.sum((basis.T @ residuals) ** 2) - size * variances.mean()
    deviation = np.sqrt(2 * size * variances.var() / dof * (1 - size / dof))
    skew = np.sqrt(8 / size / dof) * stats.skew(variances)
    return float(stats.pearson3.sf(excess / deviation, skew))


def _test_trend(
    ranks: np.ndarray, residuals: np.ndarray, dof: int, members: np.ndarray, blocks: np.ndarray
) -> float:
    """Return the p-value for agreement of the slopes on time within blocks and between classes."""
    time = np.arange(len(blocks)) - (len(blocks) - 1) / 2
    centres = np.bincount(blocks, time) / np.bincount(blocks)
    regressors = np.array([time - remove(members, time), time - centres[blocks]])
    norms = np.linalg.norm(regressors, axis=1)
    if norms.min() < 1e-6:
        return 1.0
    between, within = regressors @ ranks / norms[:, np.newaxis]
    agreement = between @ within
    # A real effect can also have the direction of the drift, but the drift then explains less than
    # half of it.
    difference = between @ between - np.sum(residuals**2) / dof
    if agreement <= 0 or agreement * norms[0] / norms[1] < difference / 2:
        return 1.0
    variance = max(np.sum((residuals @ each) ** 2) for each in (between, within)) / dof
    return float(stats.norm.sf(agreement / np.sqrt(variance)))
