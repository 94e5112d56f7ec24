"""From fitted models to their patterns, in the units of the input."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from ..core.algorithm1 import run_algorithm1
from ..core.design import Design, starts_of, svm_indices
from ..core.kernels import EVERY_SVM, Coefs, Kernel, Support, kernel_sums
from ..core.normalization import NormalizedTrials, divide, moments, normalize, rescale
from ..core.parts import choose_part, find_spreading
from ..core.pattern import find_patterns
from ..core.preimage import find_preimages
from ..io.messages import warn
from .inspection import (
    PatternError,
    Steps,
    check_explainable,
    is_kernel_machine,
    kernel_of,
    libsvm_layout,
    unwrap,
)
from .outputs import pair_values
from .preprocessing import backward, check_invertible, check_units, forward, standardises_first
from .whitening import Whitener

METHODS = ("robust", "paper")
N_COMPONENTS = 4  # that a whole-head analysis of covariances keeps for each class


class Patterns(NamedTuple):
    """The patterns of several windows. The features keep the shape that they had in the input."""

    shifts: np.ndarray  # (n_windows, n_svms, n_features)
    # (n_windows, n_svms, 2 * n_components, n_features): of the first and of the second class
    axes: np.ndarray
    preimages: np.ndarray  # one for each class, or none if they were not sought
    deviations: np.ndarray  # (n_windows, n_features): the standard deviation of the input
    evidence: np.ndarray  # (n_windows, n_svms, 3): z-scores for the shift and for each axis
    n_artefacts: np.ndarray  # (n_windows, n_svms), as are those of the pre-image search:
    n_iter: np.ndarray
    converged: np.ndarray

    @classmethod
    def join(cls, parts: Sequence[Patterns], order: np.ndarray | None = None) -> Patterns:
        """Join runs of windows, and put the windows in ``order`` if it is given."""
        if len(parts) == 1:
            return parts[0]
        windows = slice(None) if order is None else order
        return cls._make(np.concatenate(each)[windows] for each in zip(*parts, strict=True))

    def flatten(self) -> Patterns:
        """Return the patterns with one axis of features."""
        size = self.deviations[0].size
        maps = (
            each.reshape(*each.shape[:k], size) for each, k in zip(self, (2, 3, 3, 1), strict=False)
        )
        return Patterns._make([*maps, *self[4:]])

    def standardise(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the shifts and the axes in their features' standard deviations, flattened."""
        shifts, axes, _, deviations = self.flatten()[:4]
        deviations = deviations[:, np.newaxis]
        return divide(shifts, deviations), divide(axes, deviations[:, np.newaxis])

    def carrying(self) -> np.ndarray:
        """Return the part that carries the effect of each SVM on its own, shaped as the shifts."""
        flat = self.flatten()
        scales = divide(np.ones(1), flat.deviations[:, np.newaxis])
        maps = choose_part(flat.shifts, flat.axes, find_spreading(self.evidence))
        signs = np.where(np.vecdot(maps * scales, flat.shifts * scales) < 0, -1, 1)
        return (signs[..., np.newaxis] * maps).reshape(self.shifts.shape)

    def importances(self) -> np.ndarray:
        """Return the standardised size of that part, scaled from 0 to 1 in each pattern."""
        sizes = np.abs(choose_part(*self.standardise(), find_spreading(self.evidence)))
        return rescale(sizes, axis=2).reshape(self.shifts.shape)

    def diagnose(self) -> dict[str, np.ndarray]:
        """Return the diagnostics that :class:`KernelModel` documents, each (n_windows, n_svms)."""
        shift, axes = (np.vecdot(each, each) for each in self.standardise())
        second_wider = self.evidence[..., 2] > self.evidence[..., 1]
        signed = find_spreading(self.evidence) == 0
        return {
            "shift_z": self.evidence[..., 0],
            "spread_z": self.evidence[..., 1:].max(axis=-1),
            "signed": signed,
            "second_wider": second_wider,
            "shift_share": divide(
                shift, shift + np.where(second_wider, axes[..., 1], axes[..., 0])
            ),
            "n_artefacts": self.n_artefacts,
            "n_iter": self.n_iter,
            "converged": self.converged,
        }


class Request(NamedTuple):
    """What is wanted of each window."""

    preimages: bool = False
    seeds: Sequence[int] | None = None  # one for each window, to run the paper's Algorithm 1
    n_components: int = 1  # the topographies of each class, from covariances
    pairs: np.ndarray | None = None  # the indices of the pairs of classes to map; None is all
    axes: bool = True  # False leaves them at zero, where only their evidence is needed

    def take(self, windows: Iterable[int]) -> Request:
        """Return the request for some of the windows."""
        return self._replace(seeds=self.seeds and [self.seeds[k] for k in windows])

    def select(self, design: Design, outputs: np.ndarray) -> tuple[Design, np.ndarray]:
        """Narrow the SVMs of each permutation, and their outputs, to the pairs that are wanted."""
        if self.pairs is None or design.classes is None or len(design.classes) == 2:
            return design, outputs
        n_pairs = math.comb(len(design.classes), 2)  # design.n_svms also counts the permutations
        svms = np.arange(design.n_svms).reshape(-1, n_pairs)
        design, entries = design.take(svms[:, self.pairs].ravel())
        return design, outputs.take(entries, axis=1)


class Space(NamedTuple):
    """Trials after some steps, and the way from such points back to the input."""

    trials: NormalizedTrials
    steps: Steps
    whitener: Whitener | None = None  # that of the whole block

    def restore(self, points: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        """Bring ``points`` (n_windows, n_svms, n_points, n_features) back to the input."""
        if self.whitener is not None:
            parts = zip(self.trials.windows, points, strict=True)
            points = np.array([self.whitener.of_window(k).restore(each) for k, each in parts])
        with np.errstate(all="ignore"):
            restored = backward(self.steps, points.reshape(-1, points.shape[-1]))
        return restored.reshape(*points.shape[:3], *deviations.shape[1:])


def explain(
    kernel: Kernel,
    space: Space,
    design: Design,
    outputs: np.ndarray,
    deviations: np.ndarray,
    request: Request,
    unwhitened: Space | None = None,
) -> Patterns:
    """Find patterns from the outputs of SVMs that were fitted in ``space``.

    The two parts are sought among the ``unwhitened`` trials if there are any, where artefacts show.
    """

    def as_maps(points: np.ndarray) -> np.ndarray:
        # A pattern is a difference: inverting it directly would add a scaler's mean.
        maps = (points[:, :, 1:] - points[:, :, :1]) / design.unit
        return np.where(deviations[:, np.newaxis, np.newaxis] > 0, maps, 0.0)

    parts_space, (design, outputs) = unwhitened or space, request.select(design, outputs)
    points, evidence, n_artefacts = find_patterns(
        kernel, parts_space.trials, design, outputs, request.axes
    )
    maps = as_maps(parts_space.restore(points, deviations))
    preimages, n_iter, converged = maps[:, :, :0].copy(), 0 * n_artefacts, n_artefacts >= 0
    if request.seeds is not None:
        points, n_iter, converged = run_algorithm1(
            kernel, space.trials, design, outputs, request.seeds
        )
        points = space.restore(points, deviations)
        # The one pre-image stands for whichever part carries the effect.
        maps, preimages = as_maps(points[:, :, [0, 2, 2, 2]]), points[:, :, [1, 1]]
        maps[:, :, 1:][evidence[..., 1:] < evidence[..., :0:-1]] = 0
        n_artefacts[:] = 0
    elif request.preimages:
        points, n_iter, converged = find_preimages(kernel, space.trials, design, outputs)
        preimages = space.restore(points, deviations)
    require_finite(maps, space.steps)
    parts = (maps[:, :, 0], maps[:, :, 1:], preimages)
    return Patterns(*parts, deviations, evidence, n_artefacts, n_iter, converged)


def explain_model(
    model: BaseEstimator,
    window: np.ndarray,
    design: Design | None,
    request: Request,
    outputs: np.ndarray | None = None,
) -> Patterns:
    """Find the patterns of a scikit-learn model, given the ``window`` that it was fitted on.

    ``outputs``, one for each entry of ``design``, stand in for the model's decision values.
    """
    *steps, (_, last) = unwrap(model)
    deviations = check_model(model, window)
    check_invertible(steps, window)
    if design is None:
        raise PatternError("A pattern needs y to be one target, and one that varies.")
    trials = normalize(forward(steps, window)[np.newaxis])
    kernel = kernel_of(last, trials, design)
    if outputs is None:
        if design.classes is None or not is_kernel_machine(last):
            values = pair_values(last, trials.values[0]).astype(float)
        else:
            values = _read_outputs(last, kernel, trials)
        outputs = values[design.rows, svm_indices(design.starts)]
    space = Space(trials, steps)
    return explain(kernel, space, design, outputs[np.newaxis], deviations[np.newaxis], request)


def check_model(model: BaseEstimator, window: np.ndarray) -> np.ndarray:
    """Check that a model has a pattern and sees every channel; return their deviations."""
    *steps, (_, svm) = unwrap(model)
    check_explainable(svm)
    deviations = np.sqrt(moments(window.reshape(len(window), -1))[1]).reshape(window.shape[1:])
    # Some linear models, such as LDA, do not mind the units.
    if is_kernel_machine(svm) and not standardises_first(steps):
        check_units(partial(forward, steps), window, deviations)
    return deviations


def _read_outputs(svm: BaseEstimator, kernel: Kernel, trials: NormalizedTrials) -> np.ndarray:
    """Evaluate a classifier that libsvm fitted with BLAS, less its intercepts."""
    labels = np.repeat(np.arange(len(svm.classes_)), svm.n_support_)
    sign, pair, row, vector = libsvm_layout(labels, len(svm.classes_))
    starts = starts_of(np.bincount(pair, minlength=len(svm.intercept_)))
    coefs = Coefs(starts, vector, sign * svm.dual_coef_[np.newaxis, row, vector])
    points = np.ascontiguousarray((svm.support_vectors_ - trials.mean) / trials.radius)
    support = Support(starts_of([len(points)]), np.arange(len(points)), points)
    return kernel_sums(kernel, trials, support, coefs, trials.values, EVERY_SVM)[0].T


def check_method(method: str) -> None:
    """Refuse an unknown way to find patterns."""
    if method not in METHODS:
        raise ValueError(f"method must be one of {METHODS}; got {method!r}.")


def check_features_method(method: str, features: str) -> None:
    """Refuse to seek by Algorithm 1 a pre-image that has a closed form."""
    if method == "paper" and features == "covariance":
        raise ValueError("method='paper' has no pre-image for covariances. Leave it out.")


def require_parts(method: str) -> None:
    """Refuse to give a shift or a spread where the method cannot tell them apart."""
    if method == "paper":
        raise PatternError(
            "method='paper' finds one pre-image, and no shift or spread. Use method='robust'."
        )


def require_pattern[Found](found: Found | PatternError) -> Found:
    """Return what was found, or raise the error that was met in its place."""
    if isinstance(found, PatternError):
        raise PatternError(*found.args)  # a new one, so that the kept one holds no traceback
    return found


def require_finite(values: np.ndarray, steps: Steps) -> None:
    """Refuse points that fell outside the range of a nonlinear step."""
    if not np.isfinite(values).all():
        names = ", ".join(f"{name!r} ({type(step).__name__})" for name, step in steps)
        raise PatternError(f"The result lies outside the range that {names} can invert.")


def warn_unless_converged(solved: np.ndarray, found: object, method: str = "robust") -> None:
    """Warn once for all the fits whose solver fell short, or whose patterns ``found`` did."""
    if not solved.all():
        warn(
            f"The SVM solver reached its iteration limit in {np.sum(~solved)} of {solved.size} "
            "fits. Lower C, raise max_iter, or scale the data.",
            ConvergenceWarning,
        )
    if not (converged := np.all(getattr(found, "converged", [True]), axis=-1)).all():
        what = (
            "Algorithm 1 diverged or collapsed (its pattern is then zero) or ran out of iterations"
            if method == "paper"
            else "The pre-image search ran out of iterations"
        )
        warn(
            f"{what} in {np.sum(~converged)} of {converged.size} fits; "
            "the diagnostic 'converged' says which.",
            ConvergenceWarning,
        )
