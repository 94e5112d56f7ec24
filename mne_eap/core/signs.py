"""The one rule for the sign of an axis of spread, which has none: it follows its neighbours."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree


class Sliding(NamedTuple):
    """Windows that follow each other. Their patterns have ``width`` samples of each channel."""

    width: int = 1
    stride: int = 1

    def compare(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        """Return the inner product of two neighbours' patterns, at the times where they meet."""
        if self.width == 1:
            return np.vecdot(earlier, later)
        left, right = (each.reshape(*each.shape[:-1], -1, self.width) for each in (earlier, later))
        if self.stride < self.width:
            return np.vecdot(left[..., self.stride :], right[..., : -self.stride]).sum(axis=-1)
        # With no sample in common, a wave continues if its value and its slope at the seam do.
        rise, next_rise = left[..., -1] - left[..., -2], right[..., 1] - right[..., 0]
        values = (left[..., -1] + rise / 2, right[..., 0] - next_rise / 2)
        return np.vecdot(*values) + np.vecdot(rise, next_rise)


def follow_links(
    ends: np.ndarray, links: np.ndarray, settled: np.ndarray, votes: np.ndarray
) -> np.ndarray:
    """Return the +1 or -1 for each pattern that makes it agree with those it is linked to.

    ``ends`` (2, n_links) index the patterns, each ordered pair once, and ``links`` are their inner
    products. The ``settled`` patterns keep their sign. The others follow a neighbour, the closest
    likeness first, so that a flip which cannot be avoided falls where it shows least. A set with
    no settled pattern takes the sign that makes its ``votes`` add up.
    """
    if settled.all():
        return np.ones(len(settled))
    if not links.any():
        return np.where(settled | (votes >= 0), 1.0, -1.0)
    # Node 0 is the ground, to which the settled patterns are tied before any other link counts.
    order = np.argsort(-np.abs(links))[: np.count_nonzero(links)]
    anchors, n_nodes = np.flatnonzero(settled) + 1, len(settled) + 1
    firsts, seconds = np.hstack([[0 * anchors, anchors], ends[:, order] + 1]).astype(np.int32)
    flips = np.concatenate([0 * anchors, links[order] < 0])
    ranks = coo_array((np.arange(1.0, len(flips) + 1), (firsts, seconds)), (n_nodes, n_nodes))
    tree = minimum_spanning_tree(ranks).data.astype(np.intp) - 1

    # With a node for either sign of a pattern, each tree falls into two mirror images.
    rows = np.concatenate([2 * firsts[tree], 2 * firsts[tree] + 1])
    columns = np.concatenate([2 * seconds[tree] + flips[tree], 2 * seconds[tree] + 1 - flips[tree]])
    images = coo_array((np.ones(len(rows)), (rows, columns)), (2 * n_nodes, 2 * n_nodes))
    labels = connected_components(images.tocsr(), directed=False)[1].reshape(-1, 2)
    (ground, _), (own, opposite) = labels[0], labels[1:].T
    support = np.bincount(own, votes, labels.size)
    support[ground] = np.inf
    keeps = (support[own] > support[opposite]) | (support[own] == support[opposite]) & (
        own < opposite
    )
    return np.where(keeps, 1.0, -1.0)


def grid_links(patterns: np.ndarray, sliding: Sliding | None) -> tuple[np.ndarray, np.ndarray]:
    """Link ``patterns`` ([n_freqs, ]n_windows, n_features) to their neighbours."""
    nodes = np.arange(patterns[..., 0].size).reshape(patterns.shape[:-1])
    ends, links = [np.empty((2, 0), np.intp)], [np.empty(0)]
    comparisons = [Sliding()] * (nodes.ndim - 1) + ([] if sliding is None else [sliding])
    for axis, steps in enumerate(comparisons):
        index, maps = (np.moveaxis(each, axis, 0) for each in (nodes, patterns))
        ends.append(np.array([index[:-1].ravel(), index[1:].ravel()]))
        links.append(steps.compare(maps[:-1], maps[1:]).ravel() if len(maps) > 1 else np.empty(0))
    return np.hstack(ends), np.concatenate(links)


def steady_signs(
    patterns: np.ndarray, settled: np.ndarray, votes: np.ndarray, sliding: Sliding | None
) -> np.ndarray:
    """Return the +1 or -1 for each window that keeps a time course from flickering.

    ``patterns`` is ([n_freqs, ]n_windows, n_features) and free of units; the rest is as for
    :func:`follow_links`. Windows that are not ``sliding`` are no neighbours.
    """
    ends, links = grid_links(patterns, sliding)
    return follow_links(ends, links, settled.ravel(), votes.ravel()).reshape(settled.shape)
