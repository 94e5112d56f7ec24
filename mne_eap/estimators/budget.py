"""Memory limits for fitting and for storing results."""

from sklearn import get_config

from ..io.windows import WindowedData

_LEAST_ROOM = 2**30  # bytes


def gram_budget() -> float:
    """Return the bytes that one task may spend on Gram matrices."""
    return get_config()["working_memory"] * 2**20


def has_room(n_pairs: int, n_values: float, trials: WindowedData) -> bool:
    """Whether there is enough memory to store ``n_values`` numbers for each pair of classes.

    Pairs multiply quickly: 92 classes have 4,186. The limit is the largest of 1 GiB, scikit-learn's
    ``working_memory`` and the size of the trials. A single pair is always allowed.
    """
    room = max(_LEAST_ROOM, gram_budget(), 8 * trials.data.size)
    return n_pairs == 1 or 8 * n_pairs * n_values <= room
