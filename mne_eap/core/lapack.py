"""LAPACK's Cholesky solver for compiled code. numba lacks it, and SciPy's holds the GIL."""

from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from .jit import jitable

# The routine is linked by name, because numba cannot cache code that contains an address.
add_symbol("mne_eap_dposv", get_cython_function_address("scipy.linalg.cython_lapack", "dposv"))
_dposv: Any = types.ExternalFunction("mne_eap_dposv", types.void(*[types.voidptr] * 8))
_LOWER = ord("L")


@jitable
def solve_symmetric(matrix: np.ndarray, rhs: np.ndarray) -> np.ndarray:
    """Solve ``matrix @ x = b`` for each row ``b`` of ``rhs``, overwriting ``matrix``.

    Both arrays must be float64 and C-ordered.
    """
    diagonal, solution, triangle = np.diag(matrix), rhs.copy(), np.full(1, _LOWER, np.uint8)
    numbers = np.array([len(matrix), len(rhs), 0], np.int32)
    size, count, info = numbers[0:].ctypes, numbers[1:].ctypes, numbers[2:].ctypes
    _dposv(triangle.ctypes, size, count, matrix.ctypes, size, solution.ctypes, size, info)
    if not numbers[2]:
        return solution
    # The matrix is not positive definite, as can happen with a sigmoid kernel. Restore it from the
    # triangle that LAPACK left unchanged, and solve by LU decomposition.
    for i in range(len(matrix)):
        matrix[i, i] = diagonal[i]
        for j in range(i):
            matrix[j, i] = matrix[i, j]
    return np.ascontiguousarray(np.linalg.solve(matrix.T, rhs.T).T)
