"""Covariance matrices of single trials, and the tangent vectors by which a kernel compares them.

A covariance ``C`` is held as a root ``Z`` with ``Z'Z = C`` and a row for each dimension that it
has. A short or narrow-band window has few, and all the work shrinks with their number.
"""

from typing import NamedTuple

import numpy as np

from .jit import dot, jit, jitable
from .normalization import divide, moments

_RIDGE = 0.03  # of a channel's variance, for trials of full rank
_NEGLIGIBLE = 1e-4  # of a channel's variance, and so far below the ridge
_MOST_POWER = 2.0  # in median trials: one that is stronger counts for no more in a mean
_SATURATION = 1e5  # of a whitened trial's power, beyond which float32 could not add 1 to it
_PANEL = 16  # rows of a triangular solve that are updated by one matrix product
_CACHE_VALUES = 2**17


def covariance_roots(
    data: np.ndarray, rows: np.ndarray, features: np.ndarray, spans: np.ndarray
) -> np.ndarray:
    """Return the root of each covariance, (n_spans, n_rows, n_sets, rank, n_channels).

    ``data`` is (n_trials, n_all_channels, n_times), and ``features`` (n_sets, n_channels) indexes
    its second axis. Each trial loses its own mean over the span.
    """
    n_sets, n_channels = features.shape
    most = min(n_channels, int(np.diff(spans).max()))
    roots = np.zeros((len(spans), len(rows), n_sets, most, n_channels), np.float32)
    rank = _find_roots(data, rows, np.ascontiguousarray(features), spans, roots)
    return roots[:, :, :, : max(rank, 1)]


@jit
def _find_roots(
    data: np.ndarray, rows: np.ndarray, features: np.ndarray, spans: np.ndarray, roots: np.ndarray
) -> int:
    rank, sizes = 0, np.empty(features.shape[1])
    for window in range(len(spans)):
        start, n_samples = spans[window, 0], spans[window, 1] - spans[window, 0]
        centred, unit = np.empty(n_samples), np.empty((len(sizes), n_samples), np.float32)
        for trial, row in enumerate(rows):
            for index, channels in enumerate(features):
                for j, channel in enumerate(channels):
                    # Measured from the first sample, a flat channel is exactly zero.
                    values, mean = data[row, channel, start : start + n_samples], 0.0
                    for t in range(n_samples):
                        centred[t] = np.float64(values[t]) - np.float64(values[0])
                        mean += centred[t]
                    for t in range(n_samples):
                        centred[t] -= mean / n_samples
                    length = np.sqrt(dot(centred, centred))
                    sizes[j], gain = length / np.sqrt(n_samples), 1 / length if length else 0.0
                    for t in range(n_samples):
                        unit[j, t] = gain * centred[t]
                root = roots[window, trial, index]
                count = _pivoted_cholesky(np.dot(unit, unit.T), root)
                for i in range(count):
                    for j in range(len(sizes)):
                        root[i, j] *= sizes[j]
                rank = max(rank, count)
    return rank


@jitable
def _pivoted_cholesky(correlations: np.ndarray, root: np.ndarray) -> int:
    """Fill rows of ``root`` until they explain every channel, and return how many that took."""
    left = np.diag(correlations).copy()
    for count in range(len(root)):
        pivot, row = np.argmax(left), root[count]
        if left[pivot] < _NEGLIGIBLE:
            return count
        for j in range(len(row)):
            row[j] = correlations[pivot, j]
        for earlier in root[:count]:
            share = earlier[pivot]
            for j in range(len(row)):
                row[j] -= share * earlier[j]
        gain = np.float32(1 / np.sqrt(left[pivot]))
        for j in range(len(row)):
            row[j] *= gain
            left[j] -= row[j] ** 2
    return len(root)


def pool_roots(roots: np.ndarray) -> np.ndarray:
    """Return roots of the mean covariances of ``roots`` (..., n_pooled, rank, n_channels)."""
    stacked = roots.reshape(*roots.shape[:-3], -1, roots.shape[-1])
    return stacked * np.float32(roots.shape[-3] ** -0.5)


@jit
def _channel_powers(roots: np.ndarray) -> np.ndarray:
    """Return the variance of each channel in float64, (n_windows, n_trials, n_channels)."""
    powers = np.zeros((roots.shape[0], roots.shape[1], roots.shape[3]))
    for window, trial, i in np.ndindex(roots.shape[:3]):
        own, row = powers[window, trial], roots[window, trial, i]
        for j in range(len(row)):
            own[j] += np.float64(row[j]) ** 2
    return powers


@jit
def eigenpairs(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return ``numpy.linalg.eigh(matrices)``, computed in float32, which NumPy will not do."""
    values, vectors = np.empty(matrices.shape[:2]), np.empty(matrices.shape)
    for index, matrix in enumerate(matrices):
        own_values, own_vectors = np.linalg.eigh(matrix)
        for i in range(len(matrix)):
            values[index, i] = own_values[i]
            for j in range(len(matrix)):
                vectors[index, i, j] = own_vectors[i, j]
    return values, vectors


class TangentSpace(NamedTuple):
    """The map from covariances to features, about the mean covariance of some training trials.

    With ``W`` whitening that mean and ``M = W'CW``, a trial becomes the tangent vector
    ``M (M + I)^-1``. That is ``1/2 + tanh(log(M) / 2) / 2``: near the mean it follows the
    Riemannian logarithm, but it needs no eigenvectors, and stays bounded for an artefact or an
    empty axis. Each array starts with the windows.
    """

    deviations: np.ndarray  # (n_channels,): the RMS of each channel
    axes: np.ndarray  # (n_channels, n_channels): principal axes of the standardised mean
    variances: np.ndarray  # (n_channels,): along them
    ridge: np.ndarray  # (1,): weaker axes are not enlarged any further
    sparsity: np.ndarray  # (1,): the rank of the mean, over that of all the trials added up
    weights: np.ndarray  # (n_trials,): of the training trials in that mean
    whitener: np.ndarray  # (n_channels, n_channels)
    factors: np.ndarray  # (n_features,): from the upper triangle to the features
    centre: np.ndarray  # (n_features,): the training trials' mean of that triangle
    scatter: np.ndarray  # (): the mean squared distance of their tangent vectors from it

    def of_window(self, index: int) -> TangentSpace:
        """Return the map of one window."""
        return TangentSpace._make(each[index : index + 1] for each in self)

    def transform(self, roots: np.ndarray) -> np.ndarray:
        """Map ``roots`` (n_windows or 1, n_trials, rank, n_channels) to features."""
        features = _tangent_vectors(roots, self.whitener)
        _rescale(features, self.centre, self.factors)
        return features


def fit_tangent_space(roots: np.ndarray) -> tuple[TangentSpace, np.ndarray]:
    """Return the map for training ``roots``, and their features, whose mean variance is 1."""
    n_windows, n_trials, _, n_channels = roots.shape
    powers = _channel_powers(roots)
    sizes = divide(powers, np.median(powers, axis=1, keepdims=True)).sum(axis=2)
    excess = divide(sizes, _MOST_POWER * np.median(sizes, axis=1, keepdims=True))
    weights = 1 / np.maximum(excess, 1)
    weights /= weights.sum(axis=1, keepdims=True)
    deviations = np.sqrt(np.vecmat(weights, powers))
    scales = divide(np.ones(1), deviations)
    gains = (np.sqrt(weights)[..., np.newaxis] * scales[:, np.newaxis]).astype(np.float32)
    stacked = (roots * gains[:, :, np.newaxis]).reshape(n_windows, -1, n_channels)
    variances, axes = eigenpairs(stacked.mT @ stacked)
    variances = np.maximum(variances, 0)
    # A trial that fills few of the mean's dimensions has weak axes that are mostly chance.
    rank = np.count_nonzero(variances > _NEGLIGIBLE, axis=1, keepdims=True)
    n_rows = np.maximum(roots.any(axis=3).sum(axis=(1, 2)), 1)[:, np.newaxis]
    sparsity = rank / n_rows
    ridge = _RIDGE * np.maximum(sparsity * n_trials, 1) ** 2
    lengths = np.sqrt(variances + ridge)
    # The symmetric root keeps each whitened channel near its sensor, which the taper relies on.
    whitener = (scales[..., np.newaxis] * axes / lengths[:, np.newaxis]) @ axes.mT
    whitener = (whitener * (scales[:, np.newaxis] > 0)).astype(np.float32)

    features = _tangent_vectors(roots, whitener)
    first, second = np.triu_indices(n_channels)
    counts = np.where(first < second, 2.0, 1.0)  # of each entry in the whole matrix
    factors = _taper(variances, axes)[:, first, second] * np.sqrt(counts)
    centre, variance = moments(features)
    size = np.sqrt(np.mean(variance * factors**2, axis=1, keepdims=True))
    factors = np.ascontiguousarray(factors / np.where(size > 0, size, 1))
    _rescale(features, centre, factors)
    fields = (deviations, axes, variances, ridge, sparsity, weights, whitener, factors, centre)
    return TangentSpace(*fields, variance @ counts), features


def _taper(variances: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Weigh each pair of channels by how much signal they share, (n_windows, n_channels,) * 2.

    Whitening makes a source focal, so the pairs of distant channels hold mostly noise. The floor is
    the share of the dimensions that the signal fills: independent channels have no neighbours, and
    all their pairs count.
    """
    half = axes * variances[:, np.newaxis] ** 0.25
    root, diagonal = half @ half.mT, np.vecdot(half, half)
    shared = divide(root**2, diagonal[:, np.newaxis] * diagonal[..., np.newaxis])
    n_dimensions = variances.sum(axis=1) ** 2 / np.maximum(np.vecdot(variances, variances), 1)
    floor = np.maximum(n_dimensions, 1) / variances.shape[1]
    return np.sqrt(shared + floor.reshape(-1, 1, 1))


def _tangent_vectors(roots: np.ndarray, whitener: np.ndarray) -> np.ndarray:
    """Return the upper triangle of each ``M (M + I)^-1``, (n_windows, n_trials, n_features)."""
    _, n_trials, rank, n_channels = roots.shape
    features = np.empty((len(whitener), n_trials, n_channels * (n_channels + 1) // 2))
    size = max(1, _CACHE_VALUES // n_channels**2)
    for window, own in enumerate(whitener):
        for start in range(0, n_trials, size):
            part = roots[window % len(roots), start : start + size]
            # For M = Y'Y it is V'V, where V = L^-1 Y and LL' = YY' + I, which has only rank rows.
            rows = (part.reshape(-1, n_channels) @ own).reshape(-1, rank, n_channels)
            _solve_in_place(rows @ rows.mT, rows)
            _take_triangles(rows.mT @ rows, features[window, start : start + size])
    return features


@jit
def _solve_in_place(products: np.ndarray, roots: np.ndarray) -> None:
    for trial in range(len(roots)):
        product, rows, power = products[trial], roots[trial], 0.0
        for i in range(len(rows)):
            power += product[i, i]
        for i in range(len(rows)):
            product[i, i] += max(1.0, power / _SATURATION)
        lower = np.linalg.cholesky(product)
        for start in range(0, len(rows), _PANEL):
            stop = min(start + _PANEL, len(rows))
            if start:
                known = np.dot(np.ascontiguousarray(lower[start:stop, :start]), rows[:start])
                for i in range(start, stop):
                    for j in range(rows.shape[1]):
                        rows[i, j] -= known[i - start, j]
            for i in range(start, stop):
                row, gain = rows[i], np.float32(1) / lower[i, i]
                for k in range(start, i):
                    share, earlier = lower[i, k], rows[k]
                    for j in range(len(row)):
                        row[j] -= share * earlier[j]
                for j in range(len(row)):
                    row[j] *= gain


@jit
def _take_triangles(matrices: np.ndarray, out: np.ndarray) -> None:
    for trial in range(len(matrices)):
        start = 0
        for i in range(matrices.shape[1]):
            row, own = matrices[trial, i, i:], out[trial, start:]
            for j in range(len(row)):
                own[j] = row[j]
            start += len(row)


@jit
def _rescale(features: np.ndarray, centre: np.ndarray, factors: np.ndarray) -> None:
    for window in range(len(features)):
        offset, factor = centre[window], factors[window]
        for row in features[window]:
            for j in range(len(row)):
                row[j] = (row[j] - offset[j]) * factor[j]
