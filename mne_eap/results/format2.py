"""The grand average of results saved in file formats 1 and 2, which store no axes of spread.

A group's file stores the subjects' results and not their average. The averaging rule is therefore
part of those formats, and must not change.
"""

import numpy as np
from scipy import stats

from ..core.signs import Sliding, consistent_signs

# In noise, either class can have the larger variance. A spread counts as an effect if the subjects
# agree on the class significantly or, in a group too small for significance, if most of them agree.
_SPREADING_STANDARD_ERRORS, _SPREADING_SHARE = 2.5, 0.75
_SHIFT_ALPHA = 0.001


def holds_spread(spreading: np.ndarray) -> np.ndarray:
    """Mark the windows in which the subjects (first axis) agree on which class varies more."""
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
    """Average sign-aligned ``patterns`` where the group shows a spread, and ``shifts`` elsewhere.

    Both arrays have shape (n_subjects, [n_freqs, ]n_windows, n_features), and multiplying them by
    ``scales`` makes them unitless. ``spreading`` is each subject's mean over fits of a code: 0 for
    a signed pattern, and otherwise 1 or -1 for the class that varies more.

    Signs are not aligned in the other windows. Without an effect, an unsigned pattern follows the
    strongest component of the noise. Subjects share that component, so aligning their signs would
    create a spurious effect.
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
    means *= consistent_signs(means * scales, settled, votes, sliding)[..., np.newaxis]
    return np.where(is_spread[..., np.newaxis], means, shifts.mean(axis=0))
