"""The two parts of an SVM's pattern: a shift of the mean, and an axis of spread for each class.

To second order, the witness of the kernel-space pattern ``sum_i p_i phi(z_i)`` has the gradient
``sum_i p_i z_i`` and the curvature ``sum_i p_i z_i z_i'``. The parts are made from these two.
"""

from collections.abc import Iterator

import numpy as np

from .artefacts import Entries, clean_trials
from .design import Design
from .jit import combine, dot, jit, jitable, project, take, times, unit
from .kernels import LINEAR, POLY, RBF, Kernel
from .normalization import NormalizedTrials
from .regression import Regression, covariance_coefs
from .spread import Covariance, find_axes, find_evidence, shrunk_covariance

_VALUES_PER_CALL = 2**24  # of the trials, over all SVMs: such a call ends within a second


def find_patterns(
    kernel: Kernel,
    trials: NormalizedTrials,
    design: Design,
    outputs: np.ndarray,
    with_axes: bool = True,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the pattern of each SVM of ``design`` in each window, from its solution's outputs.

    Without ``with_axes`` the axes are zero, but they still have their evidence.

    Returns
    -------
    points : array, shape (n_windows, n_svms, 4, n_features)
        In the units of ``trials.values``: the mean of the SVM's trials, and that plus the shift,
        plus the axis of the first class and plus the axis of the second.
    evidence : array, shape (n_windows, n_svms, 3)
        For those three, a z-score of how well such a map separates held-out trials.
    n_artefacts : array, shape (n_windows, n_svms)
    """
    shape = (len(trials.values), design.n_svms)
    points = np.empty((*shape, 4, trials.values.shape[2]))
    evidence, n_artefacts = np.zeros((*shape, 3)), np.empty(shape, int)
    # The linear kernel's pattern stays Haufe's, with every trial and every output as it is.
    is_linear = kernel.kind == LINEAR
    clips = design.classes is not None and not is_linear
    fit = (outputs, clips, is_linear, with_axes, _sees_spread(kernel, trials))
    for span in split_svms(trials, design):
        _find_parts(trials, entries_of(design), fit, span, (points, evidence, n_artefacts))
    return points, evidence, n_artefacts


def entries_of(design: Design) -> Entries:
    """Return a design in the form that compiled code takes."""
    return design.starts, design.rows, design.levels, design.groups, design.weights


def split_svms(trials: NormalizedTrials, design: Design) -> Iterator[tuple[int, int]]:
    """Split the SVMs of one window after another into runs, so that Ctrl-C is noticed."""
    count, size = len(trials.values) * design.n_svms, 1 + _VALUES_PER_CALL // trials.values[0].size
    return ((first, min(first + size, count)) for first in range(0, count, size))


def _sees_spread(kernel: Kernel, trials: NormalizedTrials) -> np.ndarray:
    """Mark the windows in which the kernel has an even part, without which it cannot see spread."""
    degree = kernel.degree if kernel.kind == POLY else 3  # the sigmoid is odd, like a cubic
    if kernel.kind == LINEAR or degree == 1:
        return np.zeros(len(trials.radius), bool)
    offset = np.abs(kernel.coef0) + kernel.gamma * np.vecdot(trials.centre, trials.centre)
    is_odd = offset <= 1e-12 * kernel.gamma * trials.radius**2
    return ~is_odd | (kernel.kind == RBF or degree % 2 == 0)


@jit
def _find_parts(
    trials: NormalizedTrials,
    entries: Entries,
    fit: tuple[np.ndarray, bool, bool, bool, np.ndarray],
    span: tuple[int, int],
    out: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    (outputs, clips, is_linear, with_axes, sees_spread), starts = fit, entries[0]
    found, evidence, n_artefacts = out
    nothing = np.empty((0, 0), np.float32)
    covariance, last_window, last = Covariance(nothing, nothing), -1, (entries[1], entries[4])
    for index in range(span[0], span[1]):
        window, svm = divmod(index, len(starts) - 1)
        kept, mean, radius, points, regression = clean_trials(
            trials, window, entries, svm, is_linear
        )
        n_artefacts[window, svm] = starts[svm + 1] - starts[svm] - len(kept)
        values, axes = take(outputs[window], kept), np.zeros((2, len(mean)))
        if sees_spread[window]:
            # Permutations leave the trials as they are, unless artefacts or weights differ.
            own = (take(entries[1], kept), regression.weights)
            if window != last_window or not (_same(own[0], last[0]) and _same(own[1], last[1])):
                covariance, last_window, last = shrunk_covariance(points, own[1]), window, own
            if with_axes:
                coefs = unit(covariance_coefs(values, regression.weights))
                axes = find_axes(points, coefs, regression, covariance)
            z_scores = find_evidence(points, regression, covariance)
            for part in range(3):
                evidence[window, svm, part] = z_scores[part]

        if clips:
            _clip_outputs(values, regression)
        direction = unit(combine(covariance_coefs(values, regression.weights), points))
        shift = times(dot(regression.leverage, project(points, direction)), direction)
        for k, vector in enumerate((times(0.0, mean), shift, axes[0], axes[1])):
            for j in range(len(mean)):
                found[window, svm, k, j] = mean[j] + radius * vector[j] / trials.factor[window, j]


@jitable
def _same(values: np.ndarray, others: np.ndarray) -> bool:
    same = len(values) == len(others)
    for k in range(len(values) * same):
        same &= values[k] == others[k]
    return same


@jitable
def _clip_outputs(values: np.ndarray, regression: Regression) -> None:
    """Clip a classifier's outputs to the middle half of the span between its two class means.

    Beyond that a trial's class is decided, and its output follows strong noise, which tilts a map.
    """
    sums, totals = np.zeros(2), np.zeros(2)
    for i, group in enumerate(regression.groups):
        sums[group] += regression.weights[i] * values[i]
        totals[group] += regression.weights[i]
    first, second = sums[0] / totals[0], sums[1] / totals[1]
    middle, reach = (first + second) / 2, abs(second - first) / 4
    for i in range(len(values)):
        values[i] = min(max(values[i], middle - reach), middle + reach)
