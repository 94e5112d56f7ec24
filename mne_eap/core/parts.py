"""The choice between the two parts of a pattern, and means of parts in which noise cancels.

Arrays end in these axes: ``shifts`` (n_features,), ``axes`` (2, n_features) with the axis of spread
of each class (then the same for any further components), and ``evidence`` (3,) with a z-score for
the shift and for each axis. A map times its ``scales`` is free of units.
"""

import numpy as np

from .normalization import divide
from .signs import Sliding, steady_signs

# Noise reaches this z-score in a few windows of a thousand.
_LEAST_EVIDENCE = 3.5
_SHIFT_FACTOR = np.sqrt(2)  # its z-score is that of half as many trials as an axis's
NO_SHIFT = -np.inf  # the evidence for one among covariances, which hold no mean


def has_shift(evidence: np.ndarray) -> bool:
    """Whether the features could show a shift."""
    return not np.isneginf(evidence).any()


def find_scales(deviations: np.ndarray, sliding: Sliding | None) -> np.ndarray:
    """Turn ``deviations`` (..., n_windows, n_features) into one set of scales for all windows."""
    mean = deviations.mean(axis=-2, keepdims=True)
    if sliding is not None:  # and for all samples, so that a waveform keeps its shape
        by_channel = mean.reshape(*mean.shape[:-1], -1, sliding.width).mean(axis=-1)
        mean = np.repeat(by_channel, sliding.width, axis=-1)
    return divide(np.ones(1), mean)


def pool_folds(evidence: np.ndarray, axis: int) -> np.ndarray:
    """Join the evidence of folds. They share their trials, so any number is worth about two."""
    return evidence.mean(axis) * np.sqrt(min(evidence.shape[axis], 2))


def find_spreading(evidence: np.ndarray) -> np.ndarray:
    """Return 0 where the shift carries the effect, -1 the first class's axis and 1 the second's.

    In doubt it is the shift, because that is small where it is noise, and an axis is not.
    """
    shift, first, second = np.moveaxis(evidence, -1, 0)
    is_spread = np.maximum(first, second) > np.maximum(_SHIFT_FACTOR * shift, _LEAST_EVIDENCE)
    is_spread |= shift == NO_SHIFT
    return np.where(is_spread, np.where(second > first, 1, -1), 0)


def lacks_evidence(evidence: np.ndarray) -> np.ndarray:
    """Mark where the shift is shown for want of better. A linear model has no choice to make."""
    is_weak = _SHIFT_FACTOR * evidence[..., 0] <= _LEAST_EVIDENCE
    return is_weak & (find_spreading(evidence) == 0) & evidence.any(axis=-1)


def choose_part(shifts: np.ndarray, axes: np.ndarray, spreading: np.ndarray) -> np.ndarray:
    """Return the part that ``spreading`` names; its shape is that of ``shifts``."""
    side = spreading[..., np.newaxis]
    return np.where(side == 0, shifts, np.where(side > 0, axes[..., 1, :], axes[..., 0, :]))


def course_signs(
    shifts: np.ndarray,
    axes: np.ndarray,
    evidence: np.ndarray,
    scales: np.ndarray,
    sliding: Sliding | None,
) -> np.ndarray:
    """Return the +1 or -1 for the part that carries each window, ([n_freqs, ]n_windows).

    An axis has no sign. It takes that of a clear shift along it, or else follows its neighbours.
    Swapping the classes flips the whole course. Where there can be no shift, a peak is positive if
    it is the second class's, as in a difference of power.
    """
    spreading, shifts = find_spreading(evidence), shifts * scales
    if not has_shift(evidence):
        first, second = (_axis_signs(axes[..., side, :], scales, sliding) for side in range(2))
        return np.where(spreading > 0, second, -first)
    maps = choose_part(shifts, axes * scales[..., np.newaxis, :], spreading)
    overlaps = np.vecdot(maps, shifts)
    cosines = divide(np.abs(overlaps), np.sqrt(np.vecdot(maps, maps) * np.vecdot(shifts, shifts)))
    settled = (spreading == 0) | (cosines * _SHIFT_FACTOR * evidence[..., 0] > _LEAST_EVIDENCE)
    signs = np.where(overlaps < 0, -1.0, 1.0)
    return signs * steady_signs(signs[..., np.newaxis] * maps, settled, np.abs(overlaps), sliding)


def orient_axes(axes: np.ndarray, scales: np.ndarray, sliding: Sliding | None) -> np.ndarray:
    """Make ``axes`` ([n_freqs, ]n_windows, n_features) follow their neighbours, peak upwards."""
    return axes * _axis_signs(axes, scales, sliding)[..., np.newaxis]


def _axis_signs(axes: np.ndarray, scales: np.ndarray, sliding: Sliding | None) -> np.ndarray:
    free = axes * scales
    votes = np.vecdot(free**2, free)
    return steady_signs(free, np.zeros(votes.shape, bool), votes, sliding)


def join_windows(
    shifts: np.ndarray,
    axes: np.ndarray,
    evidence: np.ndarray,
    scales: np.ndarray,
    sliding: Sliding | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Give a time course signs that do not flicker. Return those of the carrying part, and axes."""
    oriented = [orient_axes(each, scales, sliding) for each in np.moveaxis(axes, -2, 0)]
    signs = course_signs(shifts, axes, evidence, scales, sliding)
    return signs[..., np.newaxis], np.stack(oriented, axis=-2)


def share_of_mean_axes(axes: np.ndarray, scales: np.ndarray, opposed: bool) -> np.ndarray:
    """Return what each estimate (first axis) adds to the mean axes, which are the mean of this.

    An axis ``a`` counts as the matrix ``a a' / |a|``, which needs no sign. The mean axis is the
    leading eigenvector of the mean matrix, times its eigenvalue. Noise makes either class the wider
    on the same topographies, so the other class's matrices count against it if ``opposed``. That
    does not suit oscillations: each class often has a true one, and they would push each other off.
    """
    if not opposed and axes.shape[-2] > 1:
        each = np.split(axes, axes.shape[-2], axis=-2)
        return np.concatenate([share_of_mean_axes(own, scales, False) for own in each], axis=-2)
    count, n_sides, shares = len(axes), axes.shape[-2], np.empty(axes.shape)
    free = np.moveaxis(axes * scales[..., np.newaxis, :], 0, -2)
    sizes = np.linalg.norm(free, axis=-1)
    roots = divide(free, np.sqrt(sizes)[..., np.newaxis])
    reduced = np.linalg.qr(roots.reshape(*sizes.shape[:-2], n_sides * count, -1).mT, mode="r")
    for side in range(n_sides):
        signs = np.repeat(np.where(np.arange(n_sides) == side, 1, -1), count)
        values, vectors = np.linalg.eigh((reduced * signs) @ reduced.mT)
        overlaps = signs * (vectors[..., -1:].mT @ reduced)[..., 0, :] * (values[..., -1:] > 0)
        factors = np.moveaxis(divide(overlaps.reshape(sizes.shape), np.sqrt(sizes)), -1, 0)
        shares[..., side, :] = np.einsum("...a,...af->...f", factors, axes)
    return shares


def discount_shared(means: np.ndarray, axes: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Shorten each of the ``means`` of ``axes`` by what the other class's axes hold along it.

    Noise then cancels in size, as it does among opposed axes, and no mean axis is turned.
    """
    free, others = (each * scales[..., np.newaxis, :] for each in (means, axes))
    others = others[..., np.arange(means.shape[-2]) ^ 1, :]
    against = divide(np.vecdot(free, others) ** 2, np.linalg.norm(others, axis=-1)).mean(axis=0)
    shares = divide(against, np.linalg.norm(free, axis=-1) ** 3)
    return means * np.maximum(1 - shares, 0)[..., np.newaxis]
