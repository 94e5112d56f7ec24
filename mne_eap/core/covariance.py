"""Single-trial covariance matrices, and their mapping to tangent vectors for the kernel.

A covariance ``C`` is stored as a "root" ``Z`` of shape (rank, n_channels), with ``Z'Z = C``. A
short or narrow-band window has a low rank, which makes every later step cheaper.
"""

from typing import NamedTuple

import numpy as np

from .jit import dot, jit, jitable
from .normalization import divide, moments

_RIDGE = 0.03  # relative to a channel's variance, for trials of full rank
_NEGLIGIBLE = 1e-4  # share of a channel's variance that is ignored; far below the ridge
_MAX_POWER = 2.0  # cap on a trial's power in the mean covariance, relative to the median trial
_SATURATION = 1e5  # above this whitened power, adding I would be lost to rounding in float32
_BLOCK_ROWS = 16  # rows of a triangular solve that are updated by one matrix product
_CACHE_VALUES = 2**17  # matrix entries processed at a time, so that they stay in the CPU cache


def covariance_roots(
    data: np.ndarray, rows: np.ndarray, features: np.ndarray, spans: np.ndarray
) -> np.ndarray:
    """Return the root of each trial's covariance, (n_spans, n_rows, n_sets, rank, n_channels).

    ``data`` is (n_trials, n_all_channels, n_times). ``rows`` selects the trials, ``features``
    (n_sets, n_channels) the sets of channels, and ``spans`` (n_spans, 2) the start and stop sample
    of each window. Each channel's mean over the window is subtracted in each trial.
    """
    n_sets, n_channels = features.shape
    max_rank = min(n_channels, int(np.diff(spans).max()))
    roots = np.zeros((len(spans), len(rows), n_sets, max_rank, n_channels), np.float32)
    rank = _find_roots(data, rows, np.ascontiguousarray(features), spans, roots)
    return roots[:, :, :, : max(rank, 1)]


@jit
def _find_roots(
    data: np.ndarray, rows: np.ndarray, features: np.ndarray, spans: np.ndarray, roots: np.ndarray
) -> int:
    """Fill ``roots`` by factorising each correlation matrix, and return the largest rank."""
    rank, deviations = 0, np.empty(features.shape[1])
    for window in range(len(spans)):
        start, n_samples = spans[window, 0], spans[window, 1] - spans[window, 0]
        centred, normalized = (
            np.empty(n_samples),
            np.empty((len(deviations), n_samples), np.float32),
        )
        for trial, row in enumerate(rows):
            for index, channels in enumerate(features):
                for j, channel in enumerate(channels):
                    # Subtracting the first sample makes a flat channel exactly zero.
                    values, mean = data[row, channel, start : start + n_samples], 0.0
                    for t in range(n_samples):
                        centred[t] = np.float64(values[t]) - np.float64(values[0])
                        mean += centred[t]
                    for t in range(n_samples):
                        centred[t] -= mean / n_samples
                    norm = np.sqrt(dot(centred, centred))
                    deviations[j], gain = norm / np.sqrt(n_samples), 1 / norm if norm else 0.0
                    for t in range(n_samples):
                        normalized[j, t] = gain * centred[t]
                root = roots[window, trial, index]
                count = _pivoted_cholesky(np.dot(normalized, normalized.T), root)
                for i in range(count):
                    for j in range(len(deviations)):
                        root[i, j] *= deviations[j]
                rank = max(rank, count)
    return rank


@jitable
def _pivoted_cholesky(correlations: np.ndarray, root: np.ndarray) -> int:
    """Write the pivoted Cholesky factor of ``correlations`` to ``root``, and return its rank.

    Rows are added until every channel's unexplained variance is negligible, or ``root`` is full.
    """
    unexplained = np.diag(correlations).copy()
    for count in range(len(root)):
        pivot, row = np.argmax(unexplained), root[count]
        if unexplained[pivot] < _NEGLIGIBLE:
            return count
        for j in range(len(row)):
            row[j] = correlations[pivot, j]
        for earlier in root[:count]:
            loading = earlier[pivot]
            for j in range(len(row)):
                row[j] -= loading * earlier[j]
        gain = np.float32(1 / np.sqrt(unexplained[pivot]))
        for j in range(len(row)):
            row[j] *= gain
            unexplained[j] -= row[j] ** 2
    return len(root)


def pool_roots(roots: np.ndarray) -> np.ndarray:
    """Return a root of the mean covariance of ``roots`` (..., n_pooled, rank, n_channels).

    The result has shape (..., n_pooled * rank, n_channels).
    """
    stacked = roots.reshape(*roots.shape[:-3], -1, roots.shape[-1])
    return stacked * np.float32(roots.shape[-3] ** -0.5)


@jit
def _channel_powers(roots: np.ndarray) -> np.ndarray:
    """Return the variance of each channel in float64, (n_windows, n_trials, n_channels)."""
    powers = np.zeros((roots.shape[0], roots.shape[1], roots.shape[3]))
    for window, trial, i in np.ndindex(roots.shape[:3]):
        trial_powers, row = powers[window, trial], roots[window, trial, i]
        for j in range(len(row)):
            trial_powers[j] += np.float64(row[j]) ** 2
    return powers


@jit
def eigenpairs(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return ``numpy.linalg.eigh(matrices)``, computed in float32 (NumPy always uses float64)."""
    values, vectors = np.empty(matrices.shape[:2]), np.empty(matrices.shape)
    for index, matrix in enumerate(matrices):
        eigenvalues, eigenvectors = np.linalg.eigh(matrix)
        for i in range(len(matrix)):
            values[index, i] = eigenvalues[i]
            for j in range(len(matrix)):
                vectors[index, i, j] = eigenvectors[i, j]
    return values, vectors


class TangentSpace(NamedTuple):
    """The mapping of covariances to features, at the mean covariance of the training trials.

    Let ``W`` whiten the mean covariance, and ``M = W'CW``. A trial's tangent vector is
    ``M (M + I)^-1``, which equals ``1/2 + tanh(log(M) / 2) / 2``. Near the mean it follows the
    Riemannian logarithm, but it needs no eigendecomposition, and stays bounded for an artefact or a
    rank-deficient trial. Every array has a first axis of windows, which the shapes below omit.
    """

    deviations: np.ndarray  # (n_channels,): the RMS of each channel
    axes: np.ndarray  # (n_channels, n_channels): eigenvectors of the standardised mean covariance
    variances: np.ndarray  # (n_channels,): the matching eigenvalues
    ridge: np.ndarray  # (1,): added to the eigenvalues, so that whitening amplifies weak axes less
    rank_ratio: np.ndarray  # (1,): the rank of the mean over the sum of the trials' ranks
    weights: np.ndarray  # (n_trials,): the weight of each training trial in the mean covariance
    whitener: np.ndarray  # (n_channels, n_channels)
    factors: np.ndarray  # (n_features,): scale the centred upper triangle to give the features
    centre: np.ndarray  # (n_features,): the mean upper triangle of the training tangent vectors
    scatter: np.ndarray  # (): the total variance of the training tangent vectors

    def of_window(self, index: int) -> TangentSpace:
        """Return the mapping of one window."""
        return TangentSpace._make(each[index : index + 1] for each in self)

    def transform(self, roots: np.ndarray) -> np.ndarray:
        """Map ``roots`` (n_windows or 1, n_trials, rank, n_channels) to features."""
        features = _tangent_vectors(roots, self.whitener)
        _rescale(features, self.centre, self.factors)
        return features


def fit_tangent_space(roots: np.ndarray) -> tuple[TangentSpace, np.ndarray]:
    """Fit the tangent space to the training ``roots`` (n_windows, n_trials, rank, n_channels).

    Also return their features, (n_windows, n_trials, n_features), with a mean variance of 1.
    """
    n_windows, n_trials, _, n_channels = roots.shape
    powers = _channel_powers(roots)
    trial_powers = divide(powers, np.median(powers, axis=1, keepdims=True)).sum(axis=2)
    excess = divide(trial_powers, _MAX_POWER * np.median(trial_powers, axis=1, keepdims=True))
    weights = 1 / np.maximum(excess, 1)
    weights /= weights.sum(axis=1, keepdims=True)
    deviations = np.sqrt(np.vecmat(weights, powers))
    scales = divide(np.ones(1), deviations)
    gains = (np.sqrt(weights)[..., np.newaxis] * scales[:, np.newaxis]).astype(np.float32)
    stacked = (roots * gains[:, :, np.newaxis]).reshape(n_windows, -1, n_channels)
    variances, axes = eigenpairs(stacked.mT @ stacked)
    variances = np.maximum(variances, 0)
    # If the trials have a much lower rank than their mean, their weak axes are mostly sampling
    # noise, so the ridge is raised.
    rank = np.count_nonzero(variances > _NEGLIGIBLE, axis=1, keepdims=True)
    n_rows = np.maximum(roots.any(axis=3).sum(axis=(1, 2)), 1)[:, np.newaxis]
    rank_ratio = rank / n_rows
    ridge = _RIDGE * np.maximum(rank_ratio * n_trials, 1) ** 2
    axis_deviations = np.sqrt(variances + ridge)
    # The symmetric root keeps each whitened channel near its sensor, which the taper relies on.
    whitener = (scales[..., np.newaxis] * axes / axis_deviations[:, np.newaxis]) @ axes.mT
    whitener = (whitener * (scales[:, np.newaxis] > 0)).astype(np.float32)

    features = _tangent_vectors(roots, whitener)
    first, second = np.triu_indices(n_channels)
    multiplicity = np.where(first < second, 2.0, 1.0)  # off-diagonal entries occur twice
    factors = _taper(variances, axes)[:, first, second] * np.sqrt(multiplicity)
    centre, variance = moments(features)
    rms = np.sqrt(np.mean(variance * factors**2, axis=1, keepdims=True))
    factors = np.ascontiguousarray(factors / np.where(rms > 0, rms, 1))
    _rescale(features, centre, factors)
    fields = (deviations, axes, variances, ridge, rank_ratio, weights, whitener, factors, centre)
    return TangentSpace(*fields, variance @ multiplicity), features


def _taper(variances: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Return a weight for each pair of channels, (n_windows, n_channels, n_channels).

    The weight grows with the signal that the two channels share. Whitening makes a source focal, so
    the entries for distant channels are mostly noise. The floor on the squared weights is the
    effective rank over the number of channels: if the channels are independent, it is 1 and every
    pair counts.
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
    batch_size = max(1, _CACHE_VALUES // n_channels**2)
    for window, matrix in enumerate(whitener):
        for start in range(0, n_trials, batch_size):
            batch = roots[window % len(roots), start : start + batch_size]
            # With M = Y'Y, the tangent vector is V'V, where V = L^-1 Y and LL' = YY' + I. This
            # system is only rank x rank.
            rows = (batch.reshape(-1, n_channels) @ matrix).reshape(-1, rank, n_channels)
            _solve_in_place(rows @ rows.mT, rows)
            _take_triangles(rows.mT @ rows, features[window, start : start + batch_size])
    return features


@jit
def _solve_in_place(products: np.ndarray, roots: np.ndarray) -> None:
    """Replace each ``Y`` in ``roots`` by ``L^-1 Y``, where ``LL' = YY' + I``.

    ``products`` holds each ``YY'``, and is overwritten.
    """
    for trial in range(len(roots)):
        product, rows, power = products[trial], roots[trial], 0.0
        for i in range(len(rows)):
            power += product[i, i]
        for i in range(len(rows)):
            product[i, i] += max(1.0, power / _SATURATION)
        lower = np.linalg.cholesky(product)
        for start in range(0, len(rows), _BLOCK_ROWS):
            stop = min(start + _BLOCK_ROWS, len(rows))
            if start:
                known = np.dot(np.ascontiguousarray(lower[start:stop, :start]), rows[:start])
                for i in range(start, stop):
                    for j in range(rows.shape[1]):
                        rows[i, j] -= known[i - start, j]
            for i in range(start, stop):
                row, gain = rows[i], np.float32(1) / lower[i, i]
                for k in range(start, i):
                    factor, earlier = lower[i, k], rows[k]
                    for j in range(len(row)):
                        row[j] -= factor * earlier[j]
                for j in range(len(row)):
                    row[j] *= gain


@jit
def _take_triangles(matrices: np.ndarray, out: np.ndarray) -> None:
    for trial in range(len(matrices)):
        start = 0
        for i in range(matrices.shape[1]):
            row, target = matrices[trial, i, i:], out[trial, start:]
            for j in range(len(row)):
                target[j] = row[j]
            start += len(row)


@jit
def _rescale(features: np.ndarray, centre: np.ndarray, factors: np.ndarray) -> None:
    for window in range(len(features)):
        offset, factor = centre[window], factors[window]
        for row in features[window]:
            for j in range(len(row)):
                row[j] = (row[j] - offset[j]) * factor[j]
