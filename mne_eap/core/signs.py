"""Choose the arbitrary sign of an axis of spread, so that it agrees with its neighbours."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree


class Sliding(NamedTuple):
    """Sliding windows, ``stride`` samples apart. A pattern has ``width`` samples per channel."""

    width: int = 1
    stride: int = 1

    def compare(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        """Return the inner product of consecutive windows' patterns, over their shared samples."""
        if self.width == 1:
            return np.vecdot(earlier, later)
        left, right = (each.reshape(*each.shape[:-1], -1, self.width) for each in (earlier, later))
        if self.stride < self.width:
            return np.vecdot(left[..., self.stride :], right[..., : -self.stride]).sum(axis=-1)
        # If the windows share no sample, compare their values and slopes at the boundary instead.
        slope, next_slope = left[..., -1] - left[..., -2], right[..., 1] - right[..., 0]
        values = (left[..., -1] + slope / 2, right[..., 0] - next_slope / 2)
        return np.vecdot(*values) + np.vecdot(slope, next_slope)


def propagate_signs(
    ends: np.ndarray, links: np.ndarray, settled: np.ndarray, votes: np.ndarray
) -> np.ndarray:
    """Return a sign (+1 or -1) for each pattern that makes linked patterns agree.

    ``ends`` (2, n_links) holds the indices of the linked patterns, each ordered pair at most once,
    and ``links`` their inner products. The ``settled`` patterns keep their sign. The others get
    theirs along a maximum spanning tree of ``abs(links)``, so that an unavoidable disagreement
    falls on the weakest link. A connected set with no settled pattern takes the overall sign that
    makes the signed sum of its ``votes`` positive.
    """
    if settled.all():
        return np.ones(len(settled))
    if not links.any():
        return np.where(settled | (votes >= 0), 1.0, -1.0)
    # Node 0 is an extra root. Its links to the settled patterns rank before all the other links.
    order = np.argsort(-np.abs(links))[: np.count_nonzero(links)]
    anchors, n_nodes = np.flatnonzero(settled) + 1, len(settled) + 1
    firsts, seconds = np.hstack([[0 * anchors, anchors], ends[:, order] + 1]).astype(np.int32)
    flips = np.concatenate([0 * anchors, links[order] < 0])
    ranks = coo_array((np.arange(1.0, len(flips) + 1), (firsts, seconds)), (n_nodes, n_nodes))
    tree = minimum_spanning_tree(ranks).data.astype(np.intp) - 1

    # Give each pattern two nodes, one for each sign. Each tree then splits into two connected
    # components, which are its two consistent choices of signs.
    rows = np.concatenate([2 * firsts[tree], 2 * firsts[tree] + 1])
    columns = np.concatenate([2 * seconds[tree] + flips[tree], 2 * seconds[tree] + 1 - flips[tree]])
    signed_graph = coo_array((np.ones(len(rows)), (rows, columns)), (2 * n_nodes, 2 * n_nodes))
    labels = connected_components(signed_graph.tocsr(), directed=False)[1].reshape(-1, 2)
    (root, _), (own, opposite) = labels[0], labels[1:].T
    vote_sums = np.bincount(own, votes, labels.size)
    vote_sums[root] = np.inf
    keeps = (vote_sums[own] > vote_sums[opposite]) | (vote_sums[own] == vote_sums[opposite]) & (
        own < opposite
    )
    return np.where(keeps, 1.0, -1.0)


def grid_links(patterns: np.ndarray, sliding: Sliding | None) -> tuple[np.ndarray, np.ndarray]:
    """Link ``patterns`` ([n_freqs, ]n_windows, n_features) to adjacent windows and frequencies.

    Return the ``ends`` and ``links`` that :func:`propagate_signs` takes.
    """
    nodes = np.arange(patterns[..., 0].size).reshape(patterns.shape[:-1])
    ends, links = [np.empty((2, 0), np.intp)], [np.empty(0)]
    comparisons = [Sliding()] * (nodes.ndim - 1) + ([] if sliding is None else [sliding])
    for axis, steps in enumerate(comparisons):
        index, maps = (np.moveaxis(each, axis, 0) for each in (nodes, patterns))
        ends.append(np.array([index[:-1].ravel(), index[1:].ravel()]))
        links.append(steps.compare(maps[:-1], maps[1:]).ravel() if len(maps) > 1 else np.empty(0))
    return np.hstack(ends), np.concatenate(links)


def consistent_signs(
    patterns: np.ndarray, settled: np.ndarray, votes: np.ndarray, sliding: Sliding | None
) -> np.ndarray:
    """Return a sign (+1 or -1) for each window that makes neighbouring patterns agree.

    ``patterns`` is ([n_freqs, ]n_windows, n_features) and unitless. ``settled`` and ``votes`` are
    as in :func:`propagate_signs`. If ``sliding`` is None, consecutive windows are not linked.
    """
    ends, links = grid_links(patterns, sliding)
    return propagate_signs(ends, links, settled.ravel(), votes.ravel()).reshape(settled.shape)
