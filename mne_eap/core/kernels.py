"""The four kernels, each defined once.

In a cloud's coordinates every kernel is ``profile(scale * x.y + offset(x) + offset(y))``, so
one matrix of inner products serves every kernel and every ``gamma``.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from .jit import dot, jit
from .normalization import Cloud

KERNEL_NAMES = ("rbf", "poly", "sigmoid", "linear")
EXP, POWER, TANH = range(3)

_BLOCK_SIZE = 2**18  # kernel values that stay in a core's cache
_FEW_FEATURES = 32
_MIN_ROWS = 256  # with fewer, BLAS spends its time packing the other matrix

# ln 2 in two parts, the first short enough that its multiples are exact.
_LN2_HEAD = 355 / 512
_LN2_TAIL = -2.1219444005469057e-4


class Form(NamedTuple):
    """A kernel in a cloud's coordinates, with ``offset(x) = bend * x.x + tilt.x + base``."""

    profile: int
    degree: int
    scale: float
    bend: float
    tilt: np.ndarray
    base: float


class Kernel(NamedTuple):
    """A kernel with scikit-learn's parameters, ``gamma`` resolved to a number."""

    name: str
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    def on(self, cloud: Cloud) -> Form:
        """Express the kernel in the coordinates of ``cloud``."""
        scale = self.gamma * cloud.radius**2
        no_tilt = np.zeros(len(cloud.centre))
        if self.name == "rbf":
            return Form(EXP, 1, 2 * scale, -scale, no_tilt, 0.0)
        if self.name == "linear":
            # Taken about the centre: that moves an SVM's intercept and nothing else.
            return Form(POWER, 1, cloud.radius**2, 0.0, no_tilt, 0.0)
        profile, degree = (POWER, self.degree) if self.name == "poly" else (TANH, 1)
        tilt = self.gamma * cloud.radius * cloud.centre
        base = (self.gamma * float(cloud.centre @ cloud.centre) + self.coef0) / 2
        return Form(profile, degree, scale, 0.0, tilt, base)


def inner_products(points: np.ndarray) -> np.ndarray:
    """Return ``points @ points.T``."""
    # NumPy computes half of it and mirrors that, which is the slower way for few features.
    return points @ (points.copy() if points.shape[1] < _FEW_FEATURES else points).T


def kernel_matrix(form: Form, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the kernel between two sets of points, shape (n_left, n_right), in their dtype."""
    matrix = inner_products(left) if left is right else left @ right.T
    apply_kernel(form, left, right, left is right, matrix, matrix)
    return matrix


@jit
def kernel_sums(form: Form, left: np.ndarray, right: np.ndarray, coefs: np.ndarray) -> np.ndarray:
    """Return ``kernel_matrix(form, left, right) @ coefs.T`` in float64, a block at a time."""
    sums, weights = np.zeros((len(left), len(coefs))), coefs.astype(left.dtype)
    column_offsets = offsets(form, right)
    n_blocks = math.ceil(len(left) / max(_MIN_ROWS, _BLOCK_SIZE // max(1, len(right))))
    for index in range(n_blocks):
        start, stop = index * len(left) // n_blocks, (index + 1) * len(left) // n_blocks
        inner = np.dot(left[start:stop], right.T)
        _apply(form, offsets(form, left[start:stop]), column_offsets, inner, inner)
        for i in range(stop - start):
            for svm in range(len(coefs)):
                sums[start + i, svm] = dot(weights[svm], inner[i])
    return sums


@jit
def offsets(form: Form, points: np.ndarray) -> np.ndarray:
    """Return ``offset(x)`` for each point."""
    result = np.empty(len(points))
    for i in range(len(points)):
        total = form.base
        for j in range(points.shape[1]):
            total += (form.bend * points[i, j] + form.tilt[j]) * points[i, j]
        result[i] = total
    return result


@jit
def apply_kernel(
    form: Form, left: np.ndarray, right: np.ndarray, same: bool, inner: np.ndarray, out: np.ndarray
) -> None:
    """Turn ``inner = left @ right.T`` into kernel values; ``out`` may be ``inner`` itself."""
    row_offsets = offsets(form, left)
    _apply(form, row_offsets, row_offsets if same else offsets(form, right), inner, out)


@jit
def _apply(
    form: Form,
    row_offsets: np.ndarray,
    column_offsets: np.ndarray,
    inner: np.ndarray,
    out: np.ndarray,
) -> None:
    real = out.dtype.type
    scale, arguments = real(form.scale), np.empty(inner.shape[1], out.dtype)
    columns = column_offsets.astype(out.dtype)
    for i in range(inner.shape[0]):
        row = real(row_offsets[i])
        for j in range(inner.shape[1]):
            arguments[j] = scale * inner[i, j] + (row + columns[j])
        profile_values(form.profile, form.degree, arguments, out[i])


@jit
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


@jit
def _tanh(power: float, excess: float, one: float) -> float:
    growth = power * excess
    # No cancellation near zero, where power is 1.
    return (growth if power == one else growth + power - one) / (growth + power + one)


@jit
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
