"""From fitted kernel machines to their patterns, in the units of the input."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from ..core.design import Design, starts_of, svm_indices
from ..core.kernels import Kernel, kernel_sums
from ..core.normalization import NormalizedTrials, divide, moments, normalize, rescale
from ..core.pattern import DIAGNOSTICS, find_patterns
from ..io.messages import warn
from .inspection import PatternError, Steps, check_explainable, kernel_of, libsvm_layout, unwrap
from .preprocessing import backward, check_invertible, check_units, evens_units, forward

METHODS = ("robust", "paper")

_Found = TypeVar("_Found")


class Patterns(NamedTuple):
    """The patterns of several windows. The features keep the shape that they had in the input."""

    patterns: np.ndarray  # (n_windows, n_svms, n_features)
    shifts: np.ndarray  # the same, from the shift of the mean alone, so always with a sign
    preimages: np.ndarray  # (n_windows, n_svms, 2, n_features)
    deviations: np.ndarray  # (n_windows, n_features): the standard deviation of the input
    diagnostics: dict[str, np.ndarray]  # each (n_windows, n_svms)

    @classmethod
    def join(cls, parts: Sequence["Patterns"], order: np.ndarray | None = None) -> "Patterns":
        """Join runs of windows, and put the windows in ``order`` if it is given."""
        if len(parts) == 1:
            return parts[0]
        windows = slice(None) if order is None else order
        *arrays, tables = zip(*parts, strict=True)
        diagnostics = {
            key: np.concatenate([each[key] for each in tables])[windows] for key in DIAGNOSTICS
        }
        return cls._make([*(np.concatenate(each)[windows] for each in arrays), diagnostics])

    @property
    def sizes(self) -> np.ndarray:
        """The size of each pattern, in its features' standard deviations."""
        return np.abs(divide(self.patterns, self.deviations[:, np.newaxis]))

    @property
    def importances(self) -> np.ndarray:
        """Those sizes, scaled from 0 to 1 in each pattern."""
        flat = self.sizes.reshape(*self.patterns.shape[:2], -1)
        return rescale(flat, axis=2).reshape(self.patterns.shape)


def explain(
    kernel: Kernel,
    trials: NormalizedTrials,
    design: Design,
    solution: tuple[np.ndarray, np.ndarray],
    steps: Steps,
    deviations: np.ndarray,
    seeds: Sequence[int] | None,
) -> Patterns:
    """Find patterns from the outputs and intercepts of SVMs, and take them back through ``steps``.

    ``seeds``, one for each window, ask for the paper's Algorithm 1.
    """
    points, diagnostics = find_patterns(kernel, trials, design, *solution, seeds)
    with np.errstate(all="ignore"):
        restored = backward(steps, points.reshape(-1, points.shape[-1]))
    restored = restored.reshape(*points.shape[:3], *deviations.shape[1:])
    # A pattern is a difference: inverting it directly would add a scaler's mean.
    is_live = deviations[:, np.newaxis] > 0
    patterns, shifts = (
        np.where(is_live, restored[:, :, k] - restored[:, :, 0], 0.0) / design.unit for k in (1, 2)
    )
    require_finite(patterns, steps)
    return Patterns(patterns, shifts, restored[:, :, 3:].copy(), deviations, diagnostics)


def explain_model(
    model: BaseEstimator,
    window: np.ndarray,
    design: Design | None,
    seed: int | None = None,
    outputs: np.ndarray | None = None,
) -> Patterns:
    """Find the patterns of a scikit-learn model, given the ``window`` that it was fitted on.

    ``outputs``, one for each entry of ``design``, stand in for the model's decision values.
    """
    *steps, (_, svm) = unwrap(model)
    deviations = check_kernel_model(model, window)
    check_invertible(steps, window)
    if design is None:
        raise PatternError("A pattern needs y to be one target, and one that varies.")
    trials = normalize(forward(steps, window)[np.newaxis])
    kernel, intercepts = kernel_of(svm, trials), np.zeros(design.n_svms)
    if outputs is None and design.classes is None:
        outputs = np.ravel(svm.predict(trials.values[0]))[design.rows].astype(float)
    elif outputs is None:
        values, intercepts = _read_outputs(svm, kernel, trials)
        outputs = values[design.rows, svm_indices(design.starts)]
    solution, seeds = (
        (outputs[np.newaxis], intercepts[np.newaxis]),
        None if seed is None else [seed],
    )
    return explain(kernel, trials, design, solution, steps, deviations[np.newaxis], seeds)


def check_kernel_model(model: BaseEstimator, window: np.ndarray) -> np.ndarray:
    """Check that a model is a kernel machine that sees every channel; return their deviations."""
    *steps, (_, svm) = unwrap(model)
    check_explainable(svm)
    deviations = np.sqrt(moments(window.reshape(len(window), -1))[1]).reshape(window.shape[1:])
    if not evens_units(steps):
        check_units(partial(forward, steps), window, deviations)
    return deviations


def _read_outputs(
    svm: BaseEstimator, kernel: Kernel, trials: NormalizedTrials
) -> tuple[np.ndarray, np.ndarray]:
    """Evaluate a classifier that libsvm fitted with BLAS; return its outputs and its intercepts."""
    labels = np.repeat(np.arange(len(svm.classes_)), svm.n_support_)
    sign, pair, row, vector = libsvm_layout(labels, len(svm.classes_))
    coefs = np.zeros((len(svm.intercept_), len(labels)))
    coefs[pair, vector] = sign * svm.dual_coef_[row, vector]
    support = np.ascontiguousarray((svm.support_vectors_ - trials.mean) / trials.radius)
    outputs = kernel_sums(kernel, trials, support, starts_of([len(support)]), coefs, trials.values)
    return outputs[0], sign * svm.intercept_


def check_method(method: str) -> None:
    """Refuse an unknown way to find patterns."""
    if method not in METHODS:
        raise ValueError(f"method must be one of {METHODS}; got {method!r}.")


def require_pattern(found: _Found | PatternError) -> _Found:
    """Return what was found, or raise the error that was met in its place."""
    if isinstance(found, PatternError):
        raise PatternError(*found.args)  # a new one, so that the kept one holds no traceback
    return found


def require_finite(values: np.ndarray, steps: Steps) -> None:
    """Refuse points that fell outside the range of a nonlinear step."""
    if not np.isfinite(values).all():
        names = ", ".join(f"{name!r} ({type(step).__name__})" for name, step in steps)
        raise PatternError(f"The result lies outside the range that {names} can invert.")


def warn_unless_converged(solved: np.ndarray, found: Patterns | PatternError, method: str) -> None:
    """Warn once for all the fits whose solver or pre-image search fell short."""
    if not solved.all():
        warn(
            f"The SVM solver reached its iteration limit in {np.sum(~solved)} of {solved.size} "
            "fits. Lower C, raise max_iter, or scale the data.",
            ConvergenceWarning,
        )
    if isinstance(found, Patterns) and not found.diagnostics["converged"].all():
        converged = found.diagnostics["converged"].all(axis=-1)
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
