"""Scaling that leaves zeros where there is no scale."""

import numpy as np


def divide(values: np.ndarray, by: np.ndarray) -> np.ndarray:
    """Divide, with zero wherever ``by`` is zero."""
    return values / np.where(by > 0, by, np.inf)


def rescale(sizes: np.ndarray, axis: int) -> np.ndarray:
    """Scale ``sizes`` from 0 to 1 along an axis, as the paper does with its importances."""
    sizes = sizes - sizes.min(axis=axis, keepdims=True)
    return divide(sizes, sizes.max(axis=axis, keepdims=True))
