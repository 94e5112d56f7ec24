"""Computing the patterns of fitted models, in the units of the input."""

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
from ..core.parts import choose_part, select_part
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
N_COMPONENTS = 4  # topographies kept for each class in a whole-head analysis of covariances


class Patterns(NamedTuple):
    """The patterns of several windows. The features keep the shape that they had in the input."""

    shifts: np.ndarray  # (n_windows, n_svms, n_features)
    # The spreads, (n_windows, n_svms, 2 * n_components, n_features). The first and the second class
    # alternate along the third axis.
    axes: np.ndarray
    preimages: np.ndarray  # (n_windows, n_svms, 2, n_features); empty if not requested
    deviations: np.ndarray  # (n_windows, n_features): the standard deviation of the input
    evidence: np.ndarray  # (n_windows, n_svms, 3): z-scores for the shift and for each axis
    n_artefacts: np.ndarray  # (n_windows, n_svms): outlying trials left out of the pattern
    n_iter: np.ndarray  # (n_windows, n_svms): iterations of the pre-image search
    converged: np.ndarray  # (n_windows, n_svms): whether that search converged

    @classmethod
    def join(cls, parts: Sequence[Patterns], order: np.ndarray | None = None) -> Patterns:
        """Concatenate patterns along the windows, and reorder the windows by ``order`` if given."""
        if len(parts) == 1:
            return parts[0]
        windows = slice(None) if order is None else order
        return cls._make(np.concatenate(each)[windows] for each in zip(*parts, strict=True))

    def flatten(self) -> Patterns:
        """Return the patterns with the feature axes flattened into one."""
        size = self.deviations[0].size
        maps = (
            each.reshape(*each.shape[:k], size) for each, k in zip(self, (2, 3, 3, 1), strict=False)
        )
        return Patterns._make([*maps, *self[4:]])

    def standardise(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the flattened shifts and axes, divided by each feature's standard deviation."""
        shifts, axes, _, deviations = self.flatten()[:4]
        deviations = deviations[:, np.newaxis]
        return divide(shifts, deviations), divide(axes, deviations[:, np.newaxis])

    def carrying(self) -> np.ndarray:
        """Return each SVM's shift or axis of spread, whichever carries the effect.

        The result has the shape of ``shifts``. An axis gets the sign that agrees with the SVM's own
        shift, regardless of the neighbouring windows.
        """
        flat = self.flatten()
        scales = divide(np.ones(1), flat.deviations[:, np.newaxis])
        maps = choose_part(flat.shifts, flat.axes, select_part(self.evidence))
        signs = np.where(np.vecdot(maps * scales, flat.shifts * scales) < 0, -1, 1)
        return (signs[..., np.newaxis] * maps).reshape(self.shifts.shape)

    def importances(self) -> np.ndarray:
        """Return the absolute values of each standardised pattern, rescaled to run from 0 to 1."""
        sizes = np.abs(choose_part(*self.standardise(), select_part(self.evidence)))
        return rescale(sizes, axis=2).reshape(self.shifts.shape)

    def diagnose(self) -> dict[str, np.ndarray]:
        """Return the diagnostics that :class:`KernelModel` documents, each (n_windows, n_svms)."""
        shift, axes = (np.vecdot(each, each) for each in self.standardise())
        second_wider = self.evidence[..., 2] > self.evidence[..., 1]
        signed = select_part(self.evidence) == 0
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
    """The options for computing the patterns of each window."""

    preimages: bool = False
    # one for each window; if given, the paper's Algorithm 1 runs
    seeds: Sequence[int] | None = None
    n_components: int = 1  # the number of topographies for each class, with covariances
    pairs: np.ndarray | None = None  # the indices of the pairs of classes to map; None is all
    # False leaves the axes of spread at zero, and computes only their z-scores
    axes: bool = True

    def take(self, windows: Iterable[int]) -> Request:
        """Return the request for some of the windows."""
        return self._replace(seeds=self.seeds and [self.seeds[k] for k in windows])

    def select(self, design: Design, outputs: np.ndarray) -> tuple[Design, np.ndarray]:
        """Restrict a design and its outputs to the requested pairs, in every permutation."""
        if self.pairs is None or design.classes is None or len(design.classes) == 2:
            return design, outputs
        n_pairs = math.comb(len(design.classes), 2)  # design.n_svms also counts the permutations
        svms = np.arange(design.n_svms).reshape(-1, n_pairs)
        design, entries = design.take(svms[:, self.pairs].ravel())
        return design, outputs.take(entries, axis=1)


class Space(NamedTuple):
    """Preprocessed trials, with the steps and the whitener that map points back to the input."""

    trials: NormalizedTrials
    steps: Steps
    whitener: Whitener | None = None  # for the whole block, not just the windows of these trials

    def restore(self, points: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        """Map ``points`` (n_windows, n_svms, n_points, n_features) back to the input's units."""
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
    """Compute patterns from the training outputs of SVMs that were fitted in ``space``.

    If ``unwhitened`` is given, the shift and the spreads are computed from its trials instead,
    because artefacts are easier to detect before whitening. Pre-images always use ``space``.
    """

    def as_maps(points: np.ndarray) -> np.ndarray:
        # Subtract the restored mean: inverse-transforming a difference would add a scaler's mean.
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
        # Algorithm 1 finds one pre-image. Use it as the shift and as the axis with more evidence.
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

    ``outputs``, if given, are used instead of the model's decision values. They hold one value for
    each entry of ``design``.
    """
    *steps, (_, last) = unwrap(model)
    deviations = check_model(model, window)
    check_invertible(steps, window)
    if design is None:
        raise PatternError("A pattern needs y to be a single target that is not constant.")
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
    """Check that a model has a pattern and ignores no channel because of its unit.

    Return the standard deviation of each feature of ``window``.
    """
    *steps, (_, svm) = unwrap(model)
    check_explainable(svm)
    deviations = np.sqrt(moments(window.reshape(len(window), -1))[1]).reshape(window.shape[1:])
    # Linear models are not checked, because some, such as LDA, are insensitive to units.
    if is_kernel_machine(svm) and not standardises_first(steps):
        check_units(partial(forward, steps), window, deviations)
    return deviations


def _read_outputs(svm: BaseEstimator, kernel: Kernel, trials: NormalizedTrials) -> np.ndarray:
    """Use BLAS to compute a libsvm classifier's decision values, without the intercepts."""
    labels = np.repeat(np.arange(len(svm.classes_)), svm.n_support_)
    sign, pair, row, vector = libsvm_layout(labels, len(svm.classes_))
    starts = starts_of(np.bincount(pair, minlength=len(svm.intercept_)))
    coefs = Coefs(starts, vector, sign * svm.dual_coef_[np.newaxis, row, vector])
    points = np.ascontiguousarray((svm.support_vectors_ - trials.mean) / trials.radius)
    support = Support(starts_of([len(points)]), np.arange(len(points)), points)
    return kernel_sums(kernel, trials, support, coefs, trials.values, EVERY_SVM)[0].T


def check_method(method: str) -> None:
    """Raise an error if ``method`` is not a known way to find patterns."""
    if method not in METHODS:
        raise ValueError(f"method must be one of {METHODS}; got {method!r}.")


def check_features_method(method: str, features: str) -> None:
    """Reject ``method="paper"`` for covariances, whose pre-image has a closed form."""
    if method == "paper" and features == "covariance":
        raise ValueError(
            "method='paper' finds no pre-image for covariances. Use method='robust', the default."
        )


def require_parts(method: str) -> None:
    """Raise ``PatternError`` if ``method`` does not separate the shift from the spread."""
    if method == "paper":
        raise PatternError(
            "method='paper' finds one pre-image, and no shift or spread (the differences in mean "
            "and in variance). Use method='robust'."
        )


def require_pattern[Found](found: Found | PatternError) -> Found:
    """Return ``found``, or raise it if it is a stored ``PatternError``."""
    if isinstance(found, PatternError):
        raise PatternError(*found.args)  # a copy, so that the stored error holds no traceback
    return found


def require_finite(values: np.ndarray, steps: Steps) -> None:
    """Raise ``PatternError`` if inverting a nonlinear step gave values that are not finite."""
    if not np.isfinite(values).all():
        names = ", ".join(f"{name!r} ({type(step).__name__})" for name, step in steps)
        raise PatternError(
            f"The pattern or pre-image lies outside the range that {names} can invert. "
            "Use preprocessing that can be inverted for any value, such as StandardScaler."
        )


def warn_unless_converged(solved: np.ndarray, found: object, method: str = "robust") -> None:
    """Warn once if any SVM solver did not converge, and once if any pre-image search did not."""
    if not solved.all():
        warn(
            f"The SVM solver reached its iteration limit in {np.sum(~solved)} of {solved.size} "
            "fits. Lower C, scale the data, or raise max_iter if you set it.",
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
            "the diagnostic 'converged' is False for those fits.",
            ConvergenceWarning,
        )
