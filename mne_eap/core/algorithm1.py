"""Algorithm 1 of doi:10.1016/j.eswa.2024.123993, with its misprints corrected."""

from collections.abc import Sequence

import numpy as np

from .artefacts import clean_trials
from .design import Design
from .jit import jit
from .kernels import POLY, RBF, SIGMOID, Kernel, expand, offsets, profile_slopes, profile_values
from .normalization import NormalizedTrials
from .pattern import design_arrays
from .preimage import SearchResult, Witness, scaled_mean
from .regression import covariance_coefs

_MAX_ITER = 1000
_MIN_CHANGE = 1e-3
# A result must lie between these distances from the mean, in units of the trials' RMS distance.
# Farther out, a saturated kernel can seem to converge. Nearer, the direction is rounding error.
_MAX_DISTANCE = 100
_MIN_DISTANCE = 1e-9


def run_algorithm1(
    kernel: Kernel,
    trials: NormalizedTrials,
    design: Design,
    outputs: np.ndarray,
    seeds: Sequence[int],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find one pre-image for each SVM, from a random start drawn with the window's seed.

    Returns
    -------
    points : array, shape (n_windows, n_svms, 3, n_features)
        In the units of ``trials.values``: the mean of the SVM's trials, the pre-image, and the
        pre-image reflected about the mean if needed, so that it lies towards the second class.
    n_iter, converged : array, shape (n_windows, n_svms)
    """
    shape = (len(outputs), design.n_svms)
    found = np.empty((*shape, 3, trials.values.shape[2]))
    n_iter, converged = np.empty(shape, int), np.empty(shape, bool)
    for index in np.ndindex(shape):
        window, svm = index
        clean = jit(clean_trials)(trials, window, design_arrays(design), svm, True)
        centre, points = jit(scaled_mean)(clean, trials, window), clean.points.astype(np.float64)
        expansion = jit(expand)(kernel, kernel.gamma[window], centre, clean.radius)
        coefs = jit(covariance_coefs)(outputs[window, clean.entries], clean.regression.weights)
        witness = Witness(expansion, points, jit(offsets)(expansion, points), coefs)
        point, n_iter[index], converged[index] = fixed_point(
            kernel.kind, witness, centre, clean.radius, np.random.default_rng(seeds[window])
        )
        sign = 1 if clean.regression.slope_coefs @ points @ point >= 0 else -1
        found[index] = (
            clean.mean + np.outer([0, 1, sign], point) * clean.radius / trials.factor[window]
        )
    return found, n_iter, converged


def fixed_point(
    kind: int,
    witness: Witness,
    centre: np.ndarray,
    radius: float,
    rng: np.random.Generator,
) -> SearchResult:
    """Iterate Eq. 7, 8 or 9 from a standard normal start.

    The witness holds normalized points ``x`` in float64, and the trials are
    ``centre + radius * x``. If the iteration diverges or collapses onto the mean, the result is the
    mean (``x = 0``), marked as not converged.
    """
    kernel, points, point_offsets, coefs = witness
    if not coefs.any():
        return SearchResult(np.zeros_like(centre), 0, True)
    values, slopes = np.empty((2, len(coefs) + 1))
    # Eqs. 8 and 9 (polynomial, sigmoid) use uncentred trials. The other kernels use centred ones.
    origin = -centre / radius * (kind in (POLY, SIGMOID))
    point = (rng.standard_normal(len(centre)) - centre) / radius
    errors: list[float] = []
    converged = False
    with np.errstate(all="ignore"):
        for n_iter in range(_MAX_ITER + 1):
            offset = jit(offsets)(kernel, point[np.newaxis])[0]
            inner = np.append(points @ point, point @ point)
            arguments = kernel.scale * inner + np.append(point_offsets, offset) + offset
            jit(profile_values)(kernel.profile, kernel.degree, arguments, values)
            error = values[-1] - 2 * coefs @ values[:-1]  # Eq. 6
            converged = any(abs(old - error) <= _MIN_CHANGE * abs(old) for old in errors[-2:])
            if converged or not np.isfinite(error) or n_iter == _MAX_ITER:
                break
            errors.append(error)
            jit(profile_slopes)(kernel.profile, kernel.degree, arguments, slopes)
            weighted_slopes = coefs * slopes[:-1]
            denominator = weighted_slopes.sum() if kind == RBF else slopes[-1]
            point = (
                origin + (weighted_slopes @ points - weighted_slopes.sum() * origin) / denominator
            )
        if not _MIN_DISTANCE < np.linalg.norm(point) < _MAX_DISTANCE:
            return SearchResult(np.zeros_like(point), n_iter, False)
    return SearchResult(point, n_iter, converged)
