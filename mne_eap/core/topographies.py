"""Patterns for covariance features: the topographies of sources that are stronger in each class.

The kernel-space pattern ``sum_i p_i F_i`` of tangent vectors ``F`` is a symmetric matrix. After
whitening by the noise, its extreme eigenvectors are spatial filters. Their topographies are the
pattern's pre-images.
"""

import numpy as np

from .covariance import TangentSpace, eigenpairs
from .design import Design
from .normalization import divide

_MIN_RIDGE = 0.001  # relative to a channel's variance
_NOISE_EDGE = 2.0  # by Wigner's semicircle law, noise eigenvalues reach twice their RMS


def find_topographies(
    space: TangentSpace,
    roots: np.ndarray,
    features: np.ndarray,
    design: Design,
    outputs: np.ndarray,
    n_components: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Find each SVM's topographies from its training ``outputs`` (n_windows, n_entries).

    Returns
    -------
    topographies : array, shape (n_windows, n_svms, 2 * n_components, n_channels)
        For each component in turn, the first class's and then the second's. Each is scaled to the
        RMS of its class's excess activity, and is zero if there is no excess.
    evidence : array, shape (n_windows, n_svms, 2)
        The leading eigenvalue of each class, over the RMS eigenvalue that chance would give.
    """
    n_windows, n_channels = space.deviations.shape
    topographies = np.zeros((n_windows, design.n_svms, 2 * n_components, n_channels))
    evidence = np.empty((n_windows, design.n_svms, 2))
    first, second = np.triu_indices(n_channels)
    ranks = np.arange(min(n_components, n_channels))
    extremes, sides = np.ravel([ranks, -1 - ranks], "F"), np.tile([-1, 1], len(ranks))
    # A filter is estimated from all the trials, so it can use a smaller ridge than the kernel,
    # unless the trials' ranks add up to little more than the number of channels.
    filter_variances = space.variances + np.clip(space.rank_ratio**4, _MIN_RIDGE, space.ridge)
    lengths = np.sqrt(filter_variances)[:, np.newaxis]
    whitener = divide(space.axes / lengths, space.deviations[..., np.newaxis]).astype(np.float32)
    basis, scatter = _noise_basis(space, filter_variances)
    for svm in range(design.n_svms):
        entries = slice(*design.starts[svm : svm + 2])
        rows, weights = design.rows[entries], design.weights[entries]
        coefs, label_coefs = np.zeros((2, *features.shape[:2]))
        coefs[:, rows] = _slope_coefs(outputs[:, entries], weights)
        label_coefs[:, rows] = _slope_coefs(
            design.levels[entries], weights * space.weights[:, rows]
        )

        noise = np.sqrt(np.vecdot(coefs, coefs) * scatter / n_channels)[:, np.newaxis]
        pattern = np.zeros((n_windows, n_channels, n_channels), np.float32)
        triangle = divide(np.vecmat(coefs, features), space.factors * noise)
        pattern[:, second, first] = pattern[:, first, second] = triangle
        values, vectors = eigenpairs(basis.mT @ pattern @ basis)
        evidence[:, svm] = values[:, [0, -1]] * [-1, 1]

        filters = vectors[..., extremes]
        maps = sides * _covariance_slopes(roots, whitener, filters, label_coefs)
        powers = np.maximum((maps * filters).sum(axis=1), 0) * (sides * values[:, extremes] > 0)
        maps = _shrink(maps, values, vectors, extremes)
        maps *= np.sqrt(powers / design.unit)[:, np.newaxis] * lengths.mT
        topographies[:, svm, : len(sides)] = (space.axes @ maps).mT * space.deviations[:, None]
    return topographies, evidence


def _noise_basis(
    space: TangentSpace, filter_variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the principal axes, scaled so that tangent vectors vary equally along each.

    Also return the total variance of the tangent vectors in this basis. ``filter_variances`` are
    the regularised eigenvalues that whiten the data for the filters. Along an axis on which the
    whitened mean covariance is ``m``, the tangent mapping has the slope ``(1 + m)^-2``.
    """
    kernel_variances = space.variances + space.ridge
    means = space.variances / kernel_variances
    gains = (1 + means) * np.sqrt(kernel_variances / filter_variances)
    growth = divide(
        np.sum(space.variances / filter_variances, axis=1), np.sum(means / (1 + means) ** 2, axis=1)
    )
    return (space.axes * gains[:, np.newaxis]).astype(np.float32), space.scatter * growth**2


def _slope_coefs(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the ``p`` for which ``p @ others`` is the weighted slope of others on ``values``."""
    values, weights = values - values[..., :1], weights / weights.sum(axis=-1, keepdims=True)
    centred = values - np.vecdot(values, weights)[..., np.newaxis]
    return divide(weights * centred, np.vecdot(centred**2, weights)[..., np.newaxis])


def _covariance_slopes(
    roots: np.ndarray, whitener: np.ndarray, filters: np.ndarray, label_coefs: np.ndarray
) -> np.ndarray:
    """Return the slope on the labels of each whitened channel's covariance with each source."""
    stacked = roots.reshape(len(roots), -1, roots.shape[-1])
    sources = stacked @ (whitener @ filters.astype(np.float32))
    sources *= np.repeat(label_coefs, roots.shape[2], axis=1)[..., np.newaxis]
    return (whitener.mT @ (stacked.mT @ sources)).astype(np.float64)


def _shrink(
    maps: np.ndarray, values: np.ndarray, vectors: np.ndarray, extremes: np.ndarray
) -> np.ndarray:
    """Apply a Wiener filter to ``maps`` along the principal axes, and scale them to unit norm.

    Undoing the whitening magnifies errors most along the strongest axes of the noise. An
    eigenvector's error is estimated to first order from the other eigenvalues, each capped at the
    largest value that noise would give.
    """
    maps = divide(maps, np.linalg.norm(maps, axis=1, keepdims=True))
    shares = vectors**2 * np.minimum(values**2, _NOISE_EDGE**2)[:, np.newaxis]
    errors = (shares.sum(axis=2, keepdims=True) - shares[..., extremes]) / values.shape[1]
    signal = (maps * values[:, np.newaxis, extremes]) ** 2
    maps *= divide(signal, signal + errors)
    return divide(maps, np.linalg.norm(maps, axis=1, keepdims=True))
