"""Decorators that compile the core with numba, and vector arithmetic for compiled code.

The loops are written out, because numba takes seconds to compile an array expression.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

# Before it reuses cached code, numba checks only the function's own file, although the code
# includes functions from other files. A checksum of all the files in the cache's name prevents
# stale code.
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_REVISION = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))

_OPTIONS: dict[str, Any] = {
    # These flags let sums vectorise, and keep the usual behaviour of NaN and infinity.
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


@cache
def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function for Python to call: on first use, cached on disk, and without the GIL."""
    function.__qualname__ += f"_{_REVISION:08x}"
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # neither the package's folder nor the user's is writable
        compiled.enable_caching()
    return compiled


def jitable(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function callable from compiled code, at half the compile time of ``jit``.

    Called from Python, the function runs uncompiled. ``jit(function)`` gives the compiled version.
    """
    return register_jitable(**_OPTIONS)(function)


@jitable
def dot(left: np.ndarray, right: np.ndarray) -> float:
    """Return the inner product of ``left`` with the first ``len(left)`` values of ``right``."""
    total = left.dtype.type(0)
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@jitable
def mix(a: float, left: np.ndarray, b: float, right: np.ndarray) -> np.ndarray:
    """Return ``a * left + b * right``."""
    result = np.empty(len(left))
    for k in range(len(left)):
        result[k] = a * left[k] + b * right[k]
    return result


@jitable
def add(total: np.ndarray, a: float, vector: np.ndarray) -> None:
    """Add ``a * vector`` to ``total``."""
    for k in range(len(vector)):
        total[k] += a * vector[k]


@jitable
def times(a: float, vector: np.ndarray) -> np.ndarray:
    """Return ``a * vector`` in float64."""
    result = np.empty(len(vector))
    for k in range(len(vector)):
        result[k] = a * vector[k]
    return result


@jitable
def unit(vector: np.ndarray) -> np.ndarray:
    """Return ``vector`` scaled to unit norm, or zeros if its norm is zero."""
    length = np.sqrt(dot(vector, vector))
    return times(1 / length if length > 0 else 0.0, vector)


@jitable
def project(points: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Return ``points @ direction`` as float64, computed in the float32 of ``points``.

    ``direction`` is not rescaled, so its values must be within the range of float32.
    """
    single = np.empty(points.shape[1], np.float32)
    for k in range(len(single)):
        single[k] = direction[k]
    return times(1.0, np.dot(points, single, np.empty(len(points), np.float32)))


@jitable
def combine(coefs: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return ``coefs @ points`` as float64, computed in the float32 of ``points``.

    ``coefs`` is scaled to unit norm for the product, so its values can have any magnitude.
    """
    norm = np.sqrt(dot(coefs, coefs))
    factor = 1 / norm if norm > 0 else 0.0
    single = np.empty(len(coefs), np.float32)
    for i in range(len(single)):
        single[i] = factor * coefs[i]
    return times(norm, np.dot(single, points, np.empty(points.shape[1], np.float32)))


@jitable
def argsort(values: np.ndarray) -> np.ndarray:
    """Return the sorting order by a bucket sort, which is several times faster than numba's."""
    n, lowest, highest = len(values), np.inf, -np.inf
    for value in values:
        lowest, highest = min(lowest, value), max(highest, value)
    bins, starts, order = np.empty(n, np.intp), np.zeros(n + 1, np.intp), np.empty(n, np.intp)
    for i in range(n):
        position = (values[i] - lowest) / (highest - lowest)
        bins[i] = int(position * (n - 1)) if 0 < position <= 1 else 0
        starts[bins[i] + 1] += 1
    for i in range(n):
        starts[i + 1] += starts[i]
    for i in range(n):
        order[starts[bins[i]]] = i
        starts[bins[i]] += 1
    for i in range(1, n):
        moving, slot = order[i], i
        while slot > 0 and values[order[slot - 1]] > values[moving]:
            order[slot] = order[slot - 1]
            slot -= 1
        order[slot] = moving
    return order


@jitable
def take(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return ``values[indices]``."""
    result = np.empty(len(indices), values.dtype)
    for k in range(len(indices)):
        result[k] = values[indices[k]]
    return result
