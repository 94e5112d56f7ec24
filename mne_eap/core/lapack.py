"""LAPACK's Cholesky solver for compiled code. numba lacks it, and SciPy's holds the GIL."""

from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from .jit import jitable

# By name, because code that holds an address cannot be cached.
add_symbol("mne_eap_dposv", get_cython_function_address("scipy.linalg.cython_lapack", "dposv"))
_dposv: Any = types.ExternalFunction("mne_eap_dposv", types.void(*[types.voidptr] * 8))
_LOWER = ord("L")


@jitable
def solve_symmetric(matrix: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Solve ``matrix @ x = side`` for each row of ``sides``, and overwrite ``matrix``.

    Both are float64 and C-ordered.
    """
    diagonal, found, triangle = np.diag(matrix), sides.copy(), np.full(1, _LOWER, np.uint8)
    numbers = np.array([len(matrix), len(sides), 0], np.int32)
    size, count, failure = numbers[0:].ctypes, numbers[1:].ctypes, numbers[2:].ctypes
    _dposv(triangle.ctypes, size, count, matrix.ctypes, size, found.ctypes, size, failure)
    if not numbers[2]:
        return found
    # It is not positive definite, as with a sigmoid kernel. LAPACK left one triangle as it was.
    for i in range(len(matrix)):
        matrix[i, i] = diagonal[i]
        for j in range(i):
            matrix[j, i] = matrix[i, j]
    return np.ascontiguousarray(np.linalg.solve(matrix.T, sides.T).T)
