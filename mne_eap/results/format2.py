"""The grand average of results that were saved in formats 1 and 2, which hold no axes of spread.

A group's file holds its subjects and not their average, so this rule is part of those formats.
"""

import numpy as np
from scipy import stats

from ..core.signs import Sliding, steady_signs

# Noise makes either class the wider. An effect makes it the same one: beyond chance, or, in a
# group too small for that, in most of the subjects.
_SPREADING_STANDARD_ERRORS, _SPREADING_SHARE = 2.5, 0.75
_SHIFT_ALPHA = 0.001


def holds_spread(spreading: np.ndarray) -> np.ndarray:
    """Mark the windows in which the subjects (first axis) agree on the class that is wider."""
    beyond_chance = _SPREADING_STANDARD_ERRORS * np.linalg.norm(spreading, axis=0)
    most = _SPREADING_SHARE * len(spreading)
    return np.abs(spreading.sum(axis=0)) > np.minimum(beyond_chance, most)


def grand_average(
    patterns: np.ndarray,
    shifts: np.ndarray,
    scales: np.ndarray,
    spreading: np.ndarray,
    sliding: Sliding | None,
) -> np.ndarray:
    """Average aligned ``patterns`` where the group shows spread, and their ``shifts`` elsewhere.

    Both are (n_subjects, [n_freqs, ]n_windows, n_features), and free of units times ``scales``.
    ``spreading`` is the mean over each subject's fits of 0 for one with a sign, and else 1 or -1 by
    the class that is wider. An unsigned pattern of noise lies on the strongest axis of that noise,
    which subjects share, so aligning it would draw an effect that is not there.
    """
    count, scales = len(patterns), np.broadcast_to(scales, patterns.shape[1:])
    is_spread = holds_spread(spreading)

    means = np.zeros(patterns.shape[1:])
    settled, shares = np.zeros(is_spread.shape, bool), np.zeros(is_spread.shape)
    limit = stats.t.ppf(1 - _SHIFT_ALPHA / 2, count - 1) / np.sqrt(count)
    for window in zip(*np.nonzero(is_spread), strict=True):
        own = (slice(None), *window)
        sides = np.linalg.svd(patterns[own] * scales[window], full_matrices=False)[0][:, 0]
        mean = np.where(sides < 0, -1.0, 1.0) @ patterns[own] / count
        axis = mean * scales[window]
        along = shifts[own] * scales[window] @ axis / (axis @ axis or 1.0)
        means[window], shares[window] = mean if along.sum() >= 0 else -mean, along.mean() ** 2
        settled[window] = abs(along.mean()) > limit * along.std(ddof=1)
    votes = np.sqrt(shares) * np.sum((means * scales) ** 2, axis=-1)
    means *= steady_signs(means * scales, settled, votes, sliding)[..., np.newaxis]
    return np.where(is_spread[..., np.newaxis], means, shifts.mean(axis=0))
