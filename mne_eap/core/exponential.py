"""An exponential that vectorises; libm's would take as long as the matrix product."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

# ln 2 in two parts, the first short enough that its multiples are exact.
_LN2_HEAD = 355 / 512
_LN2_TAIL = -2.1219444005469057e-4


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
