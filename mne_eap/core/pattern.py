"""The pattern of one two-class SVM: a direction and an amplitude."""

from typing import NamedTuple

import numpy as np

from .algorithm1 import fixed_point
from .amplitude import Separation, separation
from .cloud import Cloud, Moments
from .kernels import EXP, POWER, Form, Kernel, offsets
from .preimage import Search, Witness, find_mirrored, find_preimage

_TOL = 1e-3  # radians
# A mirrored pre-image is sought roughly, and finished only if it comes this close to winning.
_ROUGH_TOL = 0.05
_CONTENDER = 0.7


class Contrast(NamedTuple):
    """The trials of two classes as an SVM saw them, and its outputs on them."""

    trials: np.ndarray  # (n_trials, n_features), float64
    moments: Moments  # of those trials, weighted
    outputs: np.ndarray
    is_second: np.ndarray
    weights: np.ndarray

    def kernel_pattern(self) -> np.ndarray:
        """Return the ``p`` of ``W = sum_i p_i phi(z_i)``, the covariance of phi and the output."""
        shares = self.weights / self.weights.sum()
        # From the first output, so that constant outputs give exact zeros.
        outputs = self.outputs - self.outputs[0]
        return shares * (outputs - shares @ outputs)


class Pattern(NamedTuple):
    """A pattern, second class minus first, in the space that the SVM saw."""

    centre: np.ndarray
    vector: np.ndarray
    preimages: np.ndarray  # (2, n_features): of the first class, then the second
    shift_share: float
    mirrored: bool
    n_iter: int
    converged: bool


def robust_pattern(kernel: Kernel, contrast: Contrast) -> Pattern:
    """Take the pre-image, linear or mirrored, along which the classes differ most."""
    cloud = Cloud.of(contrast.trials, contrast.moments)
    coefs = contrast.kernel_pattern()
    if not coefs.any():
        return _pattern(cloud, contrast, np.zeros_like(cloud.centre), [])
    coefs /= np.abs(coefs).max()
    form, points = kernel.on(cloud), cloud.points
    point_offsets = offsets(form, points)
    linear = (coefs.astype(np.float32) @ points).astype(np.float64)
    # The trials that weigh most in the spread of either class.
    leverage = coefs * np.einsum("ij,ij->i", points, points)
    extremes = points[[leverage.argmin(), leverage.argmax()]]

    def distance(direction: np.ndarray) -> float:
        return _separation(cloud, contrast, direction).distance

    direction, best, mirrored, searches = linear, distance(linear), False, []
    for sign, extreme in zip((-1.0, 1.0), extremes, strict=True):
        witness = Witness(form, points, point_offsets, sign * coefs)
        preimage = find_preimage(witness, np.array([sign * linear, extreme]), _TOL)
        axis = preimage._replace(n_iter=0)
        if _sees_spread(form):
            axis = find_mirrored(witness, np.array([preimage.point, extreme]), _ROUGH_TOL)
            if distance(axis.point) > _CONTENDER * best:
                rough_steps = axis.n_iter
                axis = find_mirrored(witness, axis.point[np.newaxis], _TOL)
                axis = axis._replace(n_iter=rough_steps + axis.n_iter)
                if (reached := distance(axis.point)) > best:
                    direction, best, mirrored = axis.point, reached, True
        n_iter, converged = preimage.n_iter + axis.n_iter, preimage.converged and axis.converged
        searches.append(Search(preimage.point, n_iter, converged))
    return _pattern(cloud, contrast, direction, searches)._replace(mirrored=mirrored)


def paper_pattern(kernel: Kernel, contrast: Contrast, rng: np.random.Generator) -> Pattern:
    """Take the one pre-image of the paper's Algorithm 1, at the length that it has."""
    cloud = Cloud.of(contrast.trials, contrast.moments, np.float64)
    coefs = contrast.kernel_pattern()
    if not coefs.any():
        return _pattern(cloud, contrast, np.zeros_like(cloud.centre), [])
    search = fixed_point(kernel, cloud, coefs, rng)
    pattern = _pattern(cloud, contrast, search.point, [search])
    sign = -1 if pattern.vector @ search.point < 0 else 1
    return pattern._replace(vector=sign * cloud.radius * search.point)


def _pattern(
    cloud: Cloud, contrast: Contrast, direction: np.ndarray, searches: list[Search]
) -> Pattern:
    """Give ``direction`` its amplitude, and the sign of the shift along it."""
    shift, _, amplitude = _separation(cloud, contrast, direction)
    preimages = np.zeros((2, len(direction)))
    if searches:
        preimages[:] = [search.point for search in searches]
    return Pattern(
        centre=cloud.centre,
        vector=np.copysign(amplitude * cloud.radius, shift) * _unit(direction),
        preimages=cloud.restore(preimages),
        shift_share=min(1.0, (shift / amplitude) ** 2) if amplitude else 0.0,
        mirrored=False,
        n_iter=sum(search.n_iter for search in searches),
        converged=all(search.converged for search in searches),
    )


def _separation(cloud: Cloud, contrast: Contrast, direction: np.ndarray) -> Separation:
    projections = cloud.points @ _unit(direction).astype(cloud.points.dtype)
    return separation(projections.astype(np.float64), contrast.is_second, contrast.weights)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / (np.sqrt(vector @ vector) or 1.0)


def _sees_spread(form: Form) -> bool:
    """Whether the witness has an even part. Without one, a search would climb rounding error."""
    if form.profile == EXP or (form.profile == POWER and form.degree % 2 == 0):
        return True
    is_linear = form.profile == POWER and form.degree == 1
    return not is_linear and abs(form.base) + np.abs(form.tilt).max() > 1e-6 * form.scale
