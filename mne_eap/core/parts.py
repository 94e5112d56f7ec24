"""Choose between a pattern's shift and its axes of spread, set their signs, and average them.

The arrays end in these dimensions:

- ``shifts``: (n_features,).
- ``axes``: (2, n_features), the axis of spread of each class. Each further component adds two rows.
- ``evidence``: (3,), a z-score for the shift and for each axis.
- ``scales``: (n_features,). Multiplying a map by its scales makes it unitless.
"""

import numpy as np

from .normalization import divide
from .signs import Sliding, consistent_signs

# Noise reaches this z-score in a few of every thousand windows.
_MIN_EVIDENCE = 3.5
# Makes the shift's z-score comparable with an axis's, which in effect has twice as many trials.
_SHIFT_FACTOR = np.sqrt(2)
NO_SHIFT = -np.inf  # the shift's z-score for covariance features, which contain no mean


def has_shift(evidence: np.ndarray) -> bool:
    """Whether the features could show a shift."""
    return not np.isneginf(evidence).any()


def find_scales(deviations: np.ndarray, sliding: Sliding | None) -> np.ndarray:
    """Return one over the mean of ``deviations`` (..., n_windows, n_features) over windows."""
    mean = deviations.mean(axis=-2, keepdims=True)
    if sliding is not None:  # average over a channel's samples too, to keep a waveform's shape
        by_channel = mean.reshape(*mean.shape[:-1], -1, sliding.width).mean(axis=-1)
        mean = np.repeat(by_channel, sliding.width, axis=-1)
    return divide(np.ones(1), mean)


def pool_folds(evidence: np.ndarray, axis: int) -> np.ndarray:
    """Combine the z-scores of folds. Folds share trials, so they count as at most two tests."""
    return evidence.mean(axis) * np.sqrt(min(evidence.shape[axis], 2))


def select_part(evidence: np.ndarray) -> np.ndarray:
    """Return which part carries the effect.

    0 is the shift, -1 the first class's axis of spread, and 1 the second class's. In doubt the
    shift is chosen, because a shift estimated from noise is small, whereas an axis is not.
    """
    shift, first, second = np.moveaxis(evidence, -1, 0)
    is_spread = np.maximum(first, second) > np.maximum(_SHIFT_FACTOR * shift, _MIN_EVIDENCE)
    is_spread |= shift == NO_SHIFT
    return np.where(is_spread, np.where(second > first, 1, -1), 0)


def lacks_evidence(evidence: np.ndarray) -> np.ndarray:
    """Mark where the shift is chosen only by default, as no part has enough evidence.

    A linear model, whose evidence is all zero, has only a shift and is never marked.
    """
    is_weak = _SHIFT_FACTOR * evidence[..., 0] <= _MIN_EVIDENCE
    return is_weak & (select_part(evidence) == 0) & evidence.any(axis=-1)


def choose_part(shifts: np.ndarray, axes: np.ndarray, spreading: np.ndarray) -> np.ndarray:
    """Return the shift or axis that ``spreading`` selects, in the shape of ``shifts``."""
    side = spreading[..., np.newaxis]
    return np.where(side == 0, shifts, np.where(side > 0, axes[..., 1, :], axes[..., 0, :]))


def course_signs(
    shifts: np.ndarray,
    axes: np.ndarray,
    evidence: np.ndarray,
    scales: np.ndarray,
    sliding: Sliding | None,
) -> np.ndarray:
    """Return the sign (+1 or -1) of the chosen part in each window, ([n_freqs, ]n_windows).

    An axis has no sign of its own. It takes the sign of a significant shift along it, or else
    agrees with the neighbouring windows. Swapping the classes flips the whole time course. For
    features that cannot show a shift, the peak of the second class's axis is positive and that of
    the first class's is negative, as in a difference in power.
    """
    spreading, shifts = select_part(evidence), shifts * scales
    if not has_shift(evidence):
        first, second = (_axis_signs(axes[..., side, :], scales, sliding) for side in range(2))
        return np.where(spreading > 0, second, -first)
    maps = choose_part(shifts, axes * scales[..., np.newaxis, :], spreading)
    overlaps = np.vecdot(maps, shifts)
    cosines = divide(np.abs(overlaps), np.sqrt(np.vecdot(maps, maps) * np.vecdot(shifts, shifts)))
    settled = (spreading == 0) | (cosines * _SHIFT_FACTOR * evidence[..., 0] > _MIN_EVIDENCE)
    signs = np.where(overlaps < 0, -1.0, 1.0)
    return signs * consistent_signs(
        signs[..., np.newaxis] * maps, settled, np.abs(overlaps), sliding
    )


def orient_axes(axes: np.ndarray, scales: np.ndarray, sliding: Sliding | None) -> np.ndarray:
    """Flip ``axes`` ([n_freqs, ]n_windows, n_features) to agree with neighbouring windows.

    The overall sign is chosen to make the peaks positive.
    """
    return axes * _axis_signs(axes, scales, sliding)[..., np.newaxis]


def _axis_signs(axes: np.ndarray, scales: np.ndarray, sliding: Sliding | None) -> np.ndarray:
    unitless = axes * scales
    votes = np.vecdot(unitless**2, unitless)
    return consistent_signs(unitless, np.zeros(votes.shape, bool), votes, sliding)


def align_signs(
    shifts: np.ndarray,
    axes: np.ndarray,
    evidence: np.ndarray,
    scales: np.ndarray,
    sliding: Sliding | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Choose signs that are consistent from window to window.

    Return the signs of the chosen part, ([n_freqs, ]n_windows, 1), and the oriented ``axes``.
    """
    oriented = [orient_axes(each, scales, sliding) for each in np.moveaxis(axes, -2, 0)]
    signs = course_signs(shifts, axes, evidence, scales, sliding)
    return signs[..., np.newaxis], np.stack(oriented, axis=-2)


def mean_axis_terms(axes: np.ndarray, scales: np.ndarray, opposed: bool) -> np.ndarray:
    """Return each estimate's contribution to the mean axes of spread.

    The estimates lie along the first dimension of ``axes``, and the mean of the result over that
    dimension is the mean axes. An axis ``a`` is averaged as the matrix ``a a' / |a|``, which does
    not depend on its sign. The mean axis is the leading eigenvector of the mean matrix, times its
    eigenvalue.

    If ``opposed``, the other class's matrices are subtracted. This cancels noise, which gives
    either class the larger variance on the same topographies. It does not suit oscillations, where
    each class often has a true source and the subtraction would distort both maps.
    """
    if not opposed and axes.shape[-2] > 1:
        each = np.split(axes, axes.shape[-2], axis=-2)
        return np.concatenate([mean_axis_terms(one, scales, False) for one in each], axis=-2)
    count, n_sides, shares = len(axes), axes.shape[-2], np.empty(axes.shape)
    unitless = np.moveaxis(axes * scales[..., np.newaxis, :], 0, -2)
    sizes = np.linalg.norm(unitless, axis=-1)
    roots = divide(unitless, np.sqrt(sizes)[..., np.newaxis])
    reduced = np.linalg.qr(roots.reshape(*sizes.shape[:-2], n_sides * count, -1).mT, mode="r")
    for side in range(n_sides):
        signs = np.repeat(np.where(np.arange(n_sides) == side, 1, -1), count)
        values, vectors = np.linalg.eigh((reduced * signs) @ reduced.mT)
        overlaps = signs * (vectors[..., -1:].mT @ reduced)[..., 0, :] * (values[..., -1:] > 0)
        factors = np.moveaxis(divide(overlaps.reshape(sizes.shape), np.sqrt(sizes)), -1, 0)
        shares[..., side, :] = np.einsum("...a,...af->...f", factors, axes)
    return shares


def shrink_by_overlap(means: np.ndarray, axes: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Shrink each mean axis in ``means`` by the extent of the other class's ``axes`` along it.

    Noise then cancels in the size of the mean, as with ``opposed`` in :func:`mean_axis_terms`,
    but the direction of the mean does not change.
    """
    unitless, others = (each * scales[..., np.newaxis, :] for each in (means, axes))
    others = others[..., np.arange(means.shape[-2]) ^ 1, :]
    overlap = divide(np.vecdot(unitless, others) ** 2, np.linalg.norm(others, axis=-1)).mean(axis=0)
    shares = divide(overlap, np.linalg.norm(unitless, axis=-1) ** 3)
    return means * np.maximum(1 - shares, 0)[..., np.newaxis]
