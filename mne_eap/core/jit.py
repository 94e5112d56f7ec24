"""How the core is compiled."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

# numba checks only a function's own file before it reuses cached code, but that code holds
# what it inlined from other files. Naming the cache after all of them keeps it fresh.
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_REVISION = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))


def jit(function: Callable[..., Any], nogil: bool = True) -> Callable[..., Any]:
    """Compile on first use, cache on disk, and release the GIL while running."""
    function.__qualname__ += f"_{_REVISION:08x}"
    # These flags let sums vectorise and leave NaN and infinity their meaning.
    flags = {"reassoc", "contract", "nsz"}
    compiled = numba.njit(nogil=nogil, fastmath=flags, error_model="numpy")(function)
    with suppress(RuntimeError):  # neither the package's folder nor the user's is writable
        compiled.enable_caching()
    return compiled


def brief_jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that ends sooner than another thread could take the GIL."""
    return jit(function, nogil=False)
