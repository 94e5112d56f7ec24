"""The two parts of an SVM's pattern: a shift of the mean, and an axis of spread for each class.

A shift is a difference between the classes' means, and a spread is a difference in their
trial-to-trial variance. The kernel-space pattern ``sum_i p_i phi(z_i)`` has the witness function
``g(x) = sum_i p_i k(x, z_i)``. To second order, ``g`` has the gradient ``sum_i p_i z_i``, which
gives the shift, and the curvature ``sum_i p_i z_i z_i'``, which gives the axes.
"""

from collections.abc import Iterator

import numpy as np

from .artefacts import DesignArrays, clean_trials
from .design import Design
from .jit import combine, dot, jit, jitable, project, take, times, unit
from .kernels import LINEAR, POLY, RBF, Kernel
from .normalization import NormalizedTrials
from .regression import Regression, covariance_coefs
from .spread import Covariance, find_axes, find_evidence, shrunk_covariance

_VALUES_PER_CALL = 2**24  # trial values per compiled call, over all SVMs; takes under a second


def find_patterns(
    kernel: Kernel,
    trials: NormalizedTrials,
    design: Design,
    outputs: np.ndarray,
    with_axes: bool = True,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the pattern of each SVM of ``design`` in each window.

    ``outputs`` (n_windows, n_entries) are the SVMs' outputs on their training trials. If
    ``with_axes`` is False, the axes are zero, but their z-scores are still computed.

    Returns
    -------
    points : array, shape (n_windows, n_svms, 4, n_features)
        In the units of ``trials.values``: the mean of the SVM's trials, the mean plus the shift,
        the mean plus the first class's axis, and the mean plus the second class's axis.
    evidence : array, shape (n_windows, n_svms, 3)
        For the shift and each axis, a z-score of how well it separates held-out trials.
    n_artefacts : array, shape (n_windows, n_svms)
    """
    shape = (len(trials.values), design.n_svms)
    points = np.empty((*shape, 4, trials.values.shape[2]))
    evidence, n_artefacts = np.zeros((*shape, 3)), np.empty(shape, int)
    # For the linear kernel no trial is left out and no output clipped, to give Haufe's pattern.
    is_linear = kernel.kind == LINEAR
    clips = design.classes is not None and not is_linear
    fit = (outputs, clips, is_linear, with_axes, _detects_spread(kernel, trials))
    for span in split_svms(trials, design):
        _find_parts(trials, design_arrays(design), fit, span, (points, evidence, n_artefacts))
    return points, evidence, n_artefacts


def design_arrays(design: Design) -> DesignArrays:
    """Return a design in the form that compiled code takes."""
    return design.starts, design.rows, design.levels, design.groups, design.weights


def split_svms(trials: NormalizedTrials, design: Design) -> Iterator[tuple[int, int]]:
    """Yield ranges of ``window * n_svms + svm``, so short that Ctrl-C is noticed between them."""
    count, size = len(trials.values) * design.n_svms, 1 + _VALUES_PER_CALL // trials.values[0].size
    return ((first, min(first + size, count)) for first in range(0, count, size))


def _detects_spread(kernel: Kernel, trials: NormalizedTrials) -> np.ndarray:
    """Mark the windows in which the kernel can detect a spread, because it has even-order terms."""
    degree = kernel.degree if kernel.kind == POLY else 3  # the sigmoid is odd, like a cubic
    if kernel.kind == LINEAR or degree == 1:
        return np.zeros(len(trials.radius), bool)
    offset = np.abs(kernel.coef0) + kernel.gamma * np.vecdot(trials.centre, trials.centre)
    is_odd = offset <= 1e-12 * kernel.gamma * trials.radius**2
    return ~is_odd | (kernel.kind == RBF or degree % 2 == 0)


@jit
def _find_parts(
    trials: NormalizedTrials,
    entries: DesignArrays,
    fit: tuple[np.ndarray, bool, bool, bool, np.ndarray],
    span: tuple[int, int],
    out: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Write the results of :func:`find_patterns` to ``out``, for the range ``span`` of SVMs."""
    (outputs, clips, is_linear, with_axes, detects_spread), starts = fit, entries[0]
    found, evidence, n_artefacts = out
    empty = np.empty((0, 0), np.float32)
    covariance, last_window, last = Covariance(empty, empty), -1, (entries[1], entries[4])
    for index in range(span[0], span[1]):
        window, svm = divmod(index, len(starts) - 1)
        kept, mean, radius, points, regression = clean_trials(
            trials, window, entries, svm, is_linear
        )
        n_artefacts[window, svm] = starts[svm + 1] - starts[svm] - len(kept)
        values, axes = take(outputs[window], kept), np.zeros((2, len(mean)))
        if detects_spread[window]:
            # Permutations can reuse the covariance, unless the kept trials or their weights differ.
            current = (take(entries[1], kept), regression.weights)
            if window != last_window or not (
                _array_equal(current[0], last[0]) and _array_equal(current[1], last[1])
            ):
                covariance, last_window, last = (
                    shrunk_covariance(points, current[1]),
                    window,
                    current,
                )
            if with_axes:
                coefs = unit(covariance_coefs(values, regression.weights))
                axes = find_axes(points, coefs, regression, covariance)
            z_scores = find_evidence(points, regression, covariance)
            for part in range(3):
                evidence[window, svm, part] = z_scores[part]

        if clips:
            _clip_outputs(values, regression)
        direction = unit(combine(covariance_coefs(values, regression.weights), points))
        shift = times(dot(regression.slope_coefs, project(points, direction)), direction)
        for k, vector in enumerate((times(0.0, mean), shift, axes[0], axes[1])):
            for j in range(len(mean)):
                found[window, svm, k, j] = mean[j] + radius * vector[j] / trials.factor[window, j]


@jitable
def _array_equal(values: np.ndarray, others: np.ndarray) -> bool:
    same = len(values) == len(others)
    for k in range(len(values) * same):
        same &= values[k] == others[k]
    return same


@jitable
def _clip_outputs(values: np.ndarray, regression: Regression) -> None:
    """Clip a classifier's outputs, in place, to the middle half between its two class means.

    Beyond this range a trial's class is already clear, and its output mainly follows strong noise,
    which would bias the direction of the shift.
    """
    sums, totals = np.zeros(2), np.zeros(2)
    for i, group in enumerate(regression.groups):
        sums[group] += regression.weights[i] * values[i]
        totals[group] += regression.weights[i]
    first, second = sums[0] / totals[0], sums[1] / totals[1]
    middle, half_width = (first + second) / 2, abs(second - first) / 4
    for i in range(len(values)):
        values[i] = min(max(values[i], middle - half_width), middle + half_width)
