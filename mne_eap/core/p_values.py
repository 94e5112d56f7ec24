"""P-values from the largest statistic of each permutation."""

import numpy as np


def corrected_p_values(observed: np.ndarray, maxima: np.ndarray) -> np.ndarray:
    """Return how often a permutation's largest statistic reaches each of ``observed``."""
    # Equal scores can differ by rounding, and must count as equal.
    n_below = np.searchsorted(np.sort(maxima), observed - 1e-9 * np.abs(observed))
    return np.where(np.isnan(observed), np.nan, (len(maxima) - n_below + 1) / (len(maxima) + 1))
