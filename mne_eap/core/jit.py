"""How the core is compiled, and the vector arithmetic of compiled code.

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

# numba checks only a function's own file before it reuses cached code, but that code holds
# what it inlined from other files. Naming the cache after all of them keeps it fresh.
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_REVISION = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))

_OPTIONS: dict[str, Any] = {
    # These flags let sums vectorise and leave NaN and infinity their meaning.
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
    """Let compiled code call a function, which takes half the time to compile that ``jit`` does.

    Python runs it as written, or compiled through ``jit(function)``.
    """
    return register_jitable(**_OPTIONS)(function)


@jitable
def dot(left: np.ndarray, right: np.ndarray) -> float:
    """Return the inner product over the length of ``left``."""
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
    """Return ``vector`` at length 1, or zeros if it has no length."""
    length = np.sqrt(dot(vector, vector))
    return times(1 / length if length > 0 else 0.0, vector)


@jitable
def project(points: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Return ``points @ direction`` in float64, for float32 points and a short direction."""
    short = np.empty(points.shape[1], np.float32)
    for k in range(len(short)):
        short[k] = direction[k]
    return times(1.0, np.dot(points, short, np.empty(len(points), np.float32)))


@jitable
def combine(coefs: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return ``coefs @ points`` in float64, for float32 points and coefficients of any size."""
    size = np.sqrt(dot(coefs, coefs))
    factor = 1 / size if size > 0 else 0.0
    short = np.empty(len(coefs), np.float32)
    for i in range(len(short)):
        short[i] = factor * coefs[i]
    return times(size, np.dot(short, points, np.empty(points.shape[1], np.float32)))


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
