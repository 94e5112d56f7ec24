"""Decide whether a window needs a nonlinear kernel, by a leave-one-out score that needs no SVM.

A trial is scored by its mean kernel value with the other trials of each class. This score is linear
in the labels, so one pass over the Gram matrix serves any number of permutations.
"""

import numpy as np

from .kernels import RBF, Kernel, gram_products
from .normalization import NormalizedTrials, divide


def favours_spread(
    standardised: NormalizedTrials, whitened: NormalizedTrials, members: np.ndarray
) -> np.ndarray:
    """Mark where an RBF kernel on standardised trials beats the linear kernel.

    It must lead the linear kernel on both standardised and whitened trials by a standard error, as
    the simpler model usually does better in a close case. ``members``
    (n_labellings, n_classes, n_trials) holds each trial's weight as a fraction of its class's
    total, and zero for the other classes. The result is (n_labellings, n_windows).
    """
    n_trials, weights = members.shape[-1], members.mean(axis=1)
    # Subtract the mean over classes, so that the similarity common to all trials cancels.
    contrasts = members - weights[:, np.newaxis]
    coefs = np.vstack([contrasts.reshape(-1, n_trials), np.ones(n_trials)]).astype(np.float32)

    kernel = Kernel(RBF, standardised.radius**-2.0, 1, 0.0)
    rbf_sums = gram_products(kernel, standardised, np.ascontiguousarray(coefs.T)).mT - coefs
    sums = [rbf_sums] + [
        coefs @ points @ points.mT - coefs * np.vecdot(points, points)[:, np.newaxis]
        for points in (standardised.points, whitened.points)
    ]
    rbf_score, *linear_scores = (_score(each, contrasts, weights) for each in sums)
    return (rbf_score - np.maximum(*linear_scores) > np.linalg.norm(weights, axis=1)).T


def _score(sums: np.ndarray, contrasts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Correlate the labels with their leave-one-out predictions, (n_windows, n_labellings).

    ``sums`` (n_windows, n_labellings * n_classes + 1, n_trials) holds the Gram matrix, with its
    diagonal set to zero, multiplied by each contrast and lastly by a vector of ones.
    """
    n_trials = contrasts.shape[-1]
    predictions, totals = sums[:, :-1].reshape(-1, *contrasts.shape), sums[:, -1:, np.newaxis]
    # Leaving a trial out biases its prediction against its own class. Correct for this with the
    # trial's mean kernel value.
    predictions = predictions + contrasts * (2 * totals - totals.mean(-1, keepdims=True)) / n_trials
    weights = weights[:, np.newaxis]
    predictions -= np.vecdot(predictions, weights)[..., np.newaxis]
    powers = np.vecdot(predictions**2, weights).sum(-1) * divide(contrasts**2, weights).sum((1, 2))
    return divide(np.vecdot(predictions, contrasts).sum(-1), np.sqrt(powers))
