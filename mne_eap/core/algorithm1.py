"""Algorithm 1 of Zhang et al. (2024), doi:10.1016/j.eswa.2024.123993, misprints mended."""

import numpy as np

from .cloud import Cloud
from .kernels import Kernel, offsets, profile_slopes, profile_values
from .preimage import Search

_MAX_ITER = 1000
_MIN_CHANGE = 1e-3
_FAR_AWAY = 100  # RMS distances from the mean; a saturated kernel can seem to converge there
_COLLAPSED = 1e-9  # nearer than this, the direction from the mean is rounding error


def fixed_point(
    kernel: Kernel, cloud: Cloud, coefs: np.ndarray, rng: np.random.Generator
) -> Search:
    """Iterate Eq. 7, 8 or 9 from a standard normal start, on a float64 ``cloud``.

    The result is in the cloud's coordinates. If the iteration diverges it is the centre.
    """
    if not coefs.any():
        return Search(np.zeros_like(cloud.centre), 0, True)
    form = kernel.on(cloud)
    point_offsets = offsets(form, cloud.points)
    values, slopes = np.empty((2, len(coefs) + 1))
    # Eqs. 8 and 9 measure the trials from the origin; the other kernels do not mind.
    origin = -cloud.centre / cloud.radius * (kernel.name in ("poly", "sigmoid"))
    point = cloud.locate(rng.standard_normal((1, len(cloud.centre))))[0]
    errors: list[float] = []
    converged = False
    with np.errstate(all="ignore"):
        for n_iter in range(_MAX_ITER + 1):
            own = offsets(form, point[np.newaxis])[0]
            inner = np.append(cloud.points @ point, point @ point)
            arguments = form.scale * inner + np.append(point_offsets, own) + own
            profile_values(form.profile, form.degree, arguments, values)
            error = values[-1] - 2 * coefs @ values[:-1]  # Eq. 6
            converged = any(abs(old - error) <= _MIN_CHANGE * abs(old) for old in errors[-2:])
            if converged or not np.isfinite(error) or n_iter == _MAX_ITER:
                break
            errors.append(error)
            profile_slopes(form.profile, form.degree, arguments, slopes)
            pulls = coefs * slopes[:-1]
            denominator = pulls.sum() if kernel.name == "rbf" else slopes[-1]
            point = origin + (pulls @ cloud.points - pulls.sum() * origin) / denominator
        if not _COLLAPSED < np.linalg.norm(point) < _FAR_AWAY:
            return Search(np.zeros_like(point), n_iter, False)
    return Search(point, n_iter, converged)
