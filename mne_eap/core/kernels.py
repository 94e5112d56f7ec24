"""The four kernels, their Gram matrices, and weighted sums of kernel values.

On normalized points, every kernel can be written as
``profile(scale * x.y + offset(x) + offset(y))``, where the "profile" is an exponential, a power or
tanh. So one matrix of inner products serves every kernel and every ``gamma``.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from .jit import add, dot, jit, jitable, times
from .normalization import NormalizedTrials, centre_and_scale

KERNEL_NAMES = ("rbf", "poly", "sigmoid", "linear")
RBF, POLY, SIGMOID, LINEAR = range(4)
EXP, POWER, TANH = range(3)

_BLOCK_SIZE = 2**18  # number of kernel values that fit in one CPU core's cache
_SYMMETRIC_ROWS = 96  # rows per block; fewer slow BLAS down, more waste work below the diagonal
_FEW_FEATURES = 32
_L1_SIZE = 1024  # number of kernel values that fit in the L1 cache
_MIN_ROWS = 256  # test trials per block; with fewer, BLAS mostly repacks the support vectors

# ln 2 as a sum of two parts. The first has so few bits that its integer multiples are exact.
_LN2_HEAD = 355 / 512
_LN2_TAIL = -2.1219444005469057e-4


class Kernel(NamedTuple):
    """A kernel with scikit-learn's parameters, and a value of ``gamma`` for each window."""

    kind: int  # an index into KERNEL_NAMES
    gamma: np.ndarray
    degree: int
    coef0: float

    def take(self, windows: slice | np.ndarray) -> Kernel:
        """Return the kernel of some of the windows."""
        return Kernel(self.kind, self.gamma[windows], self.degree, self.coef0)


class Expansion(NamedTuple):
    """A kernel on normalized points, with ``offset(x) = quadratic * x.x + linear.x + constant``."""

    profile: int
    degree: int
    scale: float
    quadratic: float
    linear: np.ndarray
    constant: float


@jitable
def expand(kernel: Kernel, gamma: float, centre: np.ndarray, radius: float) -> Expansion:
    """Rewrite a kernel for one window's normalized points ``x``.

    The trials that the SVM sees are ``centre + radius * x``.
    """
    # The linear kernel uses centred trials, which changes only an SVM's intercept.
    profile, degree, scale, quadratic, slope, constant = POWER, 1, radius**2, 0.0, 0.0, 0.0
    if kernel.kind == RBF:
        profile, scale, quadratic = EXP, 2 * gamma * scale, -gamma * scale
    elif kernel.kind != LINEAR:
        profile, degree = (POWER, kernel.degree) if kernel.kind == POLY else (TANH, 1)
        scale, slope = gamma * scale, gamma * radius
        constant = (gamma * dot(centre, centre) + kernel.coef0) / 2
    return Expansion(profile, degree, scale, quadratic, times(slope, centre), constant)


def inner_products(points: np.ndarray) -> np.ndarray:
    """Return ``points @ points.T`` for each window, shape (n_windows, n_trials, n_trials)."""
    # For A @ A.T, NumPy computes one triangle and mirrors it. With few features that is slower than
    # the general product, which the copy forces.
    return points @ (points.copy() if points.shape[2] < _FEW_FEATURES else points).mT


def gram_matrices(
    kernel: Kernel, trials: NormalizedTrials, inner: np.ndarray | None = None
) -> np.ndarray:
    """Return each window's Gram matrix, reusing the inner products ``inner`` if given."""
    gram = inner_products(trials.points) if inner is None else np.empty_like(inner)
    _apply_kernel_to_windows(kernel, trials, gram if inner is None else inner, gram)
    return gram


@jit
def _apply_kernel_to_windows(
    kernel: Kernel, trials: NormalizedTrials, inner: np.ndarray, out: np.ndarray
) -> None:
    for window in range(len(inner)):
        expansion = expand(
            kernel, kernel.gamma[window], trials.centre[window], trials.radius[window]
        )
        point_offsets = offsets(expansion, trials.points[window])
        _apply_kernel(expansion, point_offsets, point_offsets, inner[window], out[window])


class Support(NamedTuple):
    """Support vectors. Window ``k`` has the entries ``starts[k]:starts[k + 1]``."""

    starts: np.ndarray
    rows: np.ndarray  # trial indices, ascending within a window
    points: np.ndarray


class Coefs(NamedTuple):
    """The dual coefficients of several SVMs. SVM ``k`` has entries ``starts[k]:starts[k + 1]``."""

    starts: np.ndarray
    rows: np.ndarray  # trial indices; a trial that is not a support vector has a value of zero
    values: np.ndarray  # (n_windows, n_entries)


EVERY_SVM = np.empty((0, 0), np.intp)


@jit
def kernel_sums(
    kernel: Kernel,
    trials: NormalizedTrials,
    support: Support,
    coefs: Coefs,
    test: np.ndarray,
    wanted: np.ndarray,
) -> np.ndarray:
    """Return ``sum_i coefs[i] * k(x, support[i])``, shape (n_windows, n_svms, n_test_trials).

    ``test`` holds the test trials before scaling: a set for each window of the block, or one set
    for all. ``wanted`` is ``EVERY_SVM``, or (n_test_trials, n_wanted) indices of the SVMs to
    evaluate for each trial; the result then has ``n_wanted`` in place of ``n_svms``. The kernel is
    computed in the dtype of the support vectors.
    """
    n_windows, n_test, n_svms = len(support.starts) - 1, test.shape[1], len(coefs.starts) - 1
    sums = np.zeros((n_windows, wanted.shape[1] or n_svms, n_test))
    for window in range(n_windows):
        radius, vectors = trials.radius[window], support_vectors(support, window)
        expansion = expand(kernel, kernel.gamma[window], trials.centre[window], radius)
        values = test[trials.windows[window] if len(test) > 1 else 0]
        factor, vector_offsets = (
            times(1 / radius, trials.factor[window]),
            offsets(expansion, vectors),
        )
        indices, weights = _support_indices(support, coefs, window), coefs.values[window]
        n_blocks = math.ceil(n_test / max(_MIN_ROWS, _BLOCK_SIZE // max(1, len(vectors))))
        for index in range(n_blocks if len(vectors) else 0):
            start, stop = index * n_test // n_blocks, (index + 1) * n_test // n_blocks
            points = np.empty((stop - start, len(factor)), vectors.dtype)
            centre_and_scale(values[start:stop], trials.mean[window], factor, points)
            inner = np.empty((len(vectors), len(points)), vectors.dtype)
            np.dot(vectors, points.T, inner)
            _apply_kernel(expansion, vector_offsets, offsets(expansion, points), inner, inner)
            if not wanted.size:
                _add_weighted_rows(inner, indices, coefs.starts, weights, sums[window], start)
            for column in range(wanted.shape[1]):
                for i in range(len(points)):
                    svm, total = wanted[start + i, column], 0.0
                    for entry in range(coefs.starts[svm], coefs.starts[svm + 1]):
                        total += weights[entry] * inner[indices[entry], i]
                    sums[window, column, start + i] = total
    return sums


@jit
def linear_weights(support: Support, coefs: Coefs) -> np.ndarray:
    """Return ``sum_i coefs[i] * support[i]``, shape (n_windows, n_svms, n_features)."""
    sums = np.zeros((len(coefs.values), len(coefs.starts) - 1, support.points.shape[1]))
    for window in range(len(sums)):
        vectors, indices = (
            support_vectors(support, window),
            _support_indices(support, coefs, window),
        )
        _add_weighted_rows(vectors, indices, coefs.starts, coefs.values[window], sums[window], 0)
    return sums


@jitable
def support_vectors(support: Support, window: int) -> np.ndarray:
    """Return the support vectors of one window."""
    return support.points[support.starts[window] : support.starts[window + 1]]


@jitable
def _support_indices(support: Support, coefs: Coefs, window: int) -> np.ndarray:
    """Return each entry's index among a window's support vectors, or 0 if it is not one."""
    rows = support.rows[support.starts[window] : support.starts[window + 1]]
    by_trial, indices = (
        np.zeros(coefs.rows.max() + 1, np.uint32),
        np.empty(len(coefs.rows), np.uint32),
    )
    for index, row in enumerate(rows):
        if row < len(by_trial):
            by_trial[row] = index
    for entry, row in enumerate(coefs.rows):
        indices[entry] = by_trial[row]
    return indices


@jitable
def _add_weighted_rows(
    table: np.ndarray,
    indices: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    column: int,
) -> None:
    """Add each SVM's weighted sum of rows of ``table`` to ``sums[svm, column:]``."""
    for svm in range(len(sums)):
        total = sums[svm][column:]
        for entry in range(starts[svm], starts[svm + 1]):
            if weights[entry]:
                add(total, weights[entry], table[indices[entry]])


@jit
def gram_products(kernel: Kernel, trials: NormalizedTrials, coefs: np.ndarray) -> np.ndarray:
    """Return ``gram @ coefs`` for each window, (n_windows, n_trials, n_columns).

    The Gram matrix is symmetric, so only its upper half is computed, a few rows at a time.
    """
    n_windows, n_trials, _ = trials.points.shape
    sums = np.zeros((n_windows, *coefs.shape), coefs.dtype)
    for window in range(n_windows):
        expansion = expand(
            kernel, kernel.gamma[window], trials.centre[window], trials.radius[window]
        )
        points, total = trials.points[window], sums[window]
        point_offsets = offsets(expansion, points)
        for start in range(0, n_trials, _SYMMETRIC_ROWS):
            stop = min(start + _SYMMETRIC_ROWS, n_trials)
            block = np.dot(points[start:stop], points[start:].T)
            _apply_kernel(expansion, point_offsets[start:stop], point_offsets[start:], block, block)
            rows, columns = np.dot(block, coefs[start:]), np.dot(block.T, coefs[start:stop])
            for i in range(n_trials - start):
                part = rows[i] if i < len(rows) else columns[i]
                for k in range(len(part)):
                    total[start + i, k] += part[k]
    return sums


@jitable
def offsets(kernel: Expansion, points: np.ndarray) -> np.ndarray:
    """Return ``offset(x)`` for each point."""
    result = np.empty(len(points))
    for i in range(len(points)):
        total = kernel.constant
        for j in range(points.shape[1]):
            total += (kernel.quadratic * points[i, j] + kernel.linear[j]) * points[i, j]
        result[i] = total
    return result


@jitable
def _apply_kernel(
    kernel: Expansion,
    row_offsets: np.ndarray,
    column_offsets: np.ndarray,
    inner: np.ndarray,
    out: np.ndarray,
) -> None:
    """Turn the inner products ``inner`` into kernel values in ``out``, which may be ``inner``."""
    real = out.dtype.type
    (n_rows, width), scale, columns = (
        inner.shape,
        real(kernel.scale),
        column_offsets.astype(out.dtype),
    )
    # Short rows are passed to the profile several at a time, so that its loop vectorises.
    step = 1 + _L1_SIZE // max(1, width)
    arguments, flat = np.empty(step * width, out.dtype), out.reshape(-1)
    for first in range(0, n_rows, step):
        last = min(first + step, n_rows)
        for i in range(first, last):
            row, part = real(row_offsets[i]), arguments[(i - first) * width :]
            for j in range(width):
                part[j] = scale * inner[i, j] + (row + columns[j])
        profile_values(kernel.profile, kernel.degree, arguments, flat[first * width : last * width])


@jitable
def profile_values(profile: int, degree: int, arguments: np.ndarray, out: np.ndarray) -> None:
    """Evaluate a profile at each of ``arguments``."""
    one = out.dtype.type(1)
    if profile == EXP:
        for i in range(len(out)):
            power, excess = split_exp(arguments[i])
            out[i] = power * excess + power
    elif profile == TANH:
        for i in range(len(out)):
            power, excess = split_exp(arguments[i] + arguments[i])
            out[i] = _tanh(power, excess, one)
    else:
        for i in range(len(out)):
            out[i] = one
        for _ in range(degree):
            for i in range(len(out)):
                out[i] *= arguments[i]


@jitable
def _tanh(power: float, excess: float, one: float) -> float:
    growth = power * excess
    # Near zero, power is 1, and leaving out "power - 1" avoids cancellation.
    return (growth if power == one else growth + power - one) / (growth + power + one)


@jitable
def profile_slopes(profile: int, degree: int, arguments: np.ndarray, out: np.ndarray) -> None:
    """Evaluate a profile's derivative at each of ``arguments``."""
    profile_values(profile, degree - 1, arguments, out)
    if profile == TANH:
        for i in range(len(out)):
            out[i] = 1 - out[i] ** 2
    elif profile == POWER:
        for i in range(len(out)):
            out[i] *= degree


def split_exp(t: float) -> tuple[float, float]:
    """Return ``(power, excess)`` with ``exp(t) = power * (1 + excess)``, in compiled code.

    Unlike libm's exponential, which would take as long as the matrix product, this one vectorises.

    ``power`` is a power of two, so ``exp(t) - 1`` can be computed without cancellation. Both
    results have the dtype of ``t``. ``t`` is clipped to avoid overflow and subnormal results, which
    are slow.
    """
    raise TypeError("split_exp exists in compiled code only")


@overload(split_exp, jit_options={"fastmath": {"contract"}, "error_model": "numpy"})
def _compile_split_exp(t):  # type: ignore[no-untyped-def]
    if t == types.float32:
        return _specialise(np.float32, np.int32, n_terms=7, limit=80)
    return _specialise(np.float64, np.int64, n_terms=13, limit=680)


def _specialise(real: Any, integer: Any, n_terms: int, limit: float) -> Callable[..., Any]:
    taylor = tuple(real(1 / math.factorial(order)) for order in range(n_terms, 0, -1))
    mantissa_bits, bias = np.finfo(real).nmant, np.finfo(real).maxexp - 1

    def implementation(t):  # type: ignore[no-untyped-def]
        t = min(max(t, real(-limit)), real(limit))
        exponent = np.rint(t * real(1 / math.log(2)))
        rest = t - exponent * real(_LN2_HEAD) - exponent * real(_LN2_TAIL)
        excess = real(0)
        for coefficient in taylor:
            excess = (excess + coefficient) * rest
        power = integer((np.int32(exponent) + bias) << mantissa_bits).view(real)
        return power, excess

    return implementation
