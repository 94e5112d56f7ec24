"""How the core is compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

# numba checks only a function's own file before it reuses cached code, but that code holds
# what it inlined from other files. Naming the cache after all of them keeps it fresh.
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_REVISION = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, cache on disk, and release the GIL while running."""
    function.__qualname__ += f"_{_REVISION:08x}"
    # These flags let sums vectorise and leave NaN and infinity their meaning.
    flags = {"reassoc", "contract", "nsz"}
    return numba.njit(cache=True, nogil=True, fastmath=flags, error_model="numpy")(function)
