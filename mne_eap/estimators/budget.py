"""The memory that a fit may work in, and that a result may take."""

from sklearn import get_config

from ..io.windows import WindowedData

_LEAST_ROOM = 2**30  # bytes


def gram_budget() -> float:
    """Return the bytes that one task may spend on Gram matrices."""
    return get_config()["working_memory"] * 2**20


def has_room(n_pairs: int, n_values: float, trials: WindowedData) -> bool:
    """Whether to keep ``n_values`` for each pair of classes, as 92 classes have 4,186 pairs.

    They may take 1 GiB, or a larger ``working_memory``, or as much as the trials do.
    """
    room = max(_LEAST_ROOM, gram_budget(), 8 * trials.data.size)
    return n_pairs == 1 or 8 * n_pairs * n_values <= room
