"""An early refusal of what cannot fit in memory."""

import psutil


def check_fits(n_values: float, request: str, fix: str) -> None:
    """Refuse a ``request`` for that many numbers of 8 bytes, with room to work on a copy."""
    needed, total = 2 * 8 * n_values, psutil.virtual_memory().total
    if needed > total:
        raise ValueError(
            f"{request} needs about {needed / 2**30:,.0f} GiB of memory, and this computer has "
            f"{total / 2**30:,.0f} GiB. {fix}"
        )
