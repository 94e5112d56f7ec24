"""A steady sign for patterns that have none of their own."""

import numpy as np


def steady_signs(patterns: np.ndarray, settled: np.ndarray, shift_share: np.ndarray) -> np.ndarray:
    """Return the +1 or -1 for each window that keeps a time course from flickering.

    ``patterns`` is (n_windows, n_features), free of units, each with the sign of its shift.
    The ``settled`` windows keep that sign. The others follow a neighbour, the closest
    likeness first, so that a flip which cannot be avoided falls where it shows least.
    """
    links = np.einsum("ij,ij->i", patterns[:-1], patterns[1:])
    signs, leaders = np.ones(len(patterns)), np.arange(len(patterns))
    for link in np.argsort(-np.abs(links)):
        leader, follower = leaders[link : link + 2]
        if settled[follower]:
            leader, follower = follower, leader
        if settled[follower] or links[link] == 0:
            continue
        members = leaders == follower
        signs[members] *= signs[link] * signs[link + 1] * np.sign(links[link])
        leaders[members] = leader
    # A run with no settled window takes the sign of what little shift it has.
    shifts = signs * np.sqrt(shift_share) * np.einsum("ij,ij->i", patterns, patterns)
    backwards = (np.bincount(leaders, shifts, len(signs)) < 0) & ~settled
    return np.where(backwards[leaders], -signs, signs)
