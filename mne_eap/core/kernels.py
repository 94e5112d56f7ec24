"""The four kernels, each defined once, and the place where trials become a Gram matrix.

On normalized points every kernel is ``profile(scale * x.y + offset(x) + offset(y))``, so one matrix
of inner products serves every kernel and every ``gamma``.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from .jit import add, dot, jit, jitable, times
from .normalization import NormalizedTrials, shift_and_scale

KERNEL_NAMES = ("rbf", "poly", "sigmoid", "linear")
RBF, POLY, SIGMOID, LINEAR = range(4)
EXP, POWER, TANH = range(3)

_BLOCK_SIZE = 2**18  # kernel values that stay in a core's cache
_SYMMETRIC_ROWS = 96  # fewer slow BLAS down, and more waste work below the diagonal
_FEW_FEATURES = 32
_RUN = 1024  # kernel values that stay in the fastest cache
_MIN_ROWS = 256  # of test trials; with fewer, BLAS spends its time packing the other matrix

# ln 2 in two parts, the first short enough that its multiples are exact.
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
    """Express a kernel on the points of one window, whose trials are ``centre + radius * x``."""
    # The linear kernel is taken about the centre. That moves an SVM's intercept and nothing else.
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
    # NumPy computes half of it and mirrors that, which is the slower way for few features.
    return points @ (points.copy() if points.shape[2] < _FEW_FEATURES else points).mT


def gram_matrices(
    kernel: Kernel, trials: NormalizedTrials, inner: np.ndarray | None = None
) -> np.ndarray:
    """Return the kernel between the trials of each window, from their inner products if given."""
    gram = inner_products(trials.points) if inner is None else np.empty_like(inner)
    _apply_to_all(kernel, trials, gram if inner is None else inner, gram)
    return gram


@jit
def _apply_to_all(
    kernel: Kernel, trials: NormalizedTrials, inner: np.ndarray, out: np.ndarray
) -> None:
    for window in range(len(inner)):
        own = expand(kernel, kernel.gamma[window], trials.centre[window], trials.radius[window])
        point_offsets = offsets(own, trials.points[window])
        _apply(own, point_offsets, point_offsets, inner[window], out[window])


class Support(NamedTuple):
    """Support vectors. Window ``k`` has the entries ``starts[k]:starts[k + 1]``."""

    starts: np.ndarray
    rows: np.ndarray  # their trials, ascending within a window
    points: np.ndarray


class Coefs(NamedTuple):
    """Each SVM's coefficients for its own trials. SVM ``k`` has ``starts[k]:starts[k + 1]``."""

    starts: np.ndarray
    rows: np.ndarray  # the trials; those that are no support vectors have values of zero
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

    ``test`` holds trials as they are before the scaler, either for each window of the block or once
    for all. ``wanted`` is ``EVERY_SVM``, or has a row of SVMs for each test trial, which then take
    the place of ``n_svms``. The kernel has the precision of the support vectors.
    """
    n_windows, n_test, n_svms = len(support.starts) - 1, test.shape[1], len(coefs.starts) - 1
    sums = np.zeros((n_windows, wanted.shape[1] or n_svms, n_test))
    for window in range(n_windows):
        radius, vectors = trials.radius[window], vectors_of(support, window)
        own = expand(kernel, kernel.gamma[window], trials.centre[window], radius)
        values = test[trials.windows[window] if len(test) > 1 else 0]
        factor, vector_offsets = times(1 / radius, trials.factor[window]), offsets(own, vectors)
        places, weights = _places(support, coefs, window), coefs.values[window]
        n_blocks = math.ceil(n_test / max(_MIN_ROWS, _BLOCK_SIZE // max(1, len(vectors))))
        for index in range(n_blocks if len(vectors) else 0):
            start, stop = index * n_test // n_blocks, (index + 1) * n_test // n_blocks
            points = np.empty((stop - start, len(factor)), vectors.dtype)
            shift_and_scale(values[start:stop], trials.mean[window], factor, points)
            inner = np.empty((len(vectors), len(points)), vectors.dtype)
            np.dot(vectors, points.T, inner)
            _apply(own, vector_offsets, offsets(own, points), inner, inner)
            if not wanted.size:
                _combine(inner, places, coefs.starts, weights, sums[window], start)
            for column in range(wanted.shape[1]):
                for i in range(len(points)):
                    svm, total = wanted[start + i, column], 0.0
                    for entry in range(coefs.starts[svm], coefs.starts[svm + 1]):
                        total += weights[entry] * inner[places[entry], i]
                    sums[window, column, start + i] = total
    return sums


@jit
def linear_weights(support: Support, coefs: Coefs) -> np.ndarray:
    """Return ``sum_i coefs[i] * support[i]``, shape (n_windows, n_svms, n_features)."""
    sums = np.zeros((len(coefs.values), len(coefs.starts) - 1, support.points.shape[1]))
    for window in range(len(sums)):
        vectors, places = vectors_of(support, window), _places(support, coefs, window)
        _combine(vectors, places, coefs.starts, coefs.values[window], sums[window], 0)
    return sums


@jitable
def vectors_of(support: Support, window: int) -> np.ndarray:
    """Return the support vectors of one window."""
    return support.points[support.starts[window] : support.starts[window + 1]]


@jitable
def _places(support: Support, coefs: Coefs, window: int) -> np.ndarray:
    """Return each entry's place among a window's support vectors, or 0 if it has none."""
    rows = support.rows[support.starts[window] : support.starts[window + 1]]
    by_trial, places = (
        np.zeros(coefs.rows.max() + 1, np.uint32),
        np.empty(len(coefs.rows), np.uint32),
    )
    for place, row in enumerate(rows):
        if row < len(by_trial):
            by_trial[row] = place
    for entry, row in enumerate(coefs.rows):
        places[entry] = by_trial[row]
    return places


@jitable
def _combine(
    table: np.ndarray,
    places: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    column: int,
) -> None:
    """Add each SVM's weighted rows of ``table`` to its row of ``sums``, from ``column`` on."""
    for svm in range(len(sums)):
        total = sums[svm][column:]
        for entry in range(starts[svm], starts[svm + 1]):
            if weights[entry]:
                add(total, weights[entry], table[places[entry]])


@jit
def gram_products(kernel: Kernel, trials: NormalizedTrials, coefs: np.ndarray) -> np.ndarray:
    """Return ``gram @ coefs`` for each window, (n_windows, n_trials, n_columns).

    The Gram matrix is symmetric, so only its upper half is computed, a few rows at a time.
    """
    n_windows, n_trials, _ = trials.points.shape
    sums = np.zeros((n_windows, *coefs.shape), coefs.dtype)
    for window in range(n_windows):
        own = expand(kernel, kernel.gamma[window], trials.centre[window], trials.radius[window])
        points, total = trials.points[window], sums[window]
        point_offsets = offsets(own, points)
        for start in range(0, n_trials, _SYMMETRIC_ROWS):
            stop = min(start + _SYMMETRIC_ROWS, n_trials)
            block = np.dot(points[start:stop], points[start:].T)
            _apply(own, point_offsets[start:stop], point_offsets[start:], block, block)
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
def _apply(
    kernel: Expansion,
    row_offsets: np.ndarray,
    column_offsets: np.ndarray,
    inner: np.ndarray,
    out: np.ndarray,
) -> None:
    real = out.dtype.type
    (n_rows, width), scale, columns = (
        inner.shape,
        real(kernel.scale),
        column_offsets.astype(out.dtype),
    )
    # Short rows go through the profile several at a time, so that its loop vectorises.
    step = 1 + _RUN // max(1, width)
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
    # No cancellation near zero, where power is 1.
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

    It vectorises; the exponential of libm would take as long as the matrix product.

    ``power`` is a power of two, so ``exp(t) - 1`` follows without cancellation. Both have the
    precision of ``t``, which is clipped short of overflow and of slow subnormal results.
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
