"""Signs for patterns that have none of their own, so that their averages do not cancel."""

import numpy as np
from scipy import stats
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

_ANCHOR_SIZE = 0.5  # of the unsigned estimates: a signed one this large along their axis leads

# Noise makes either class the wider. An effect makes it the same one: beyond chance, or, in a
# group too small for that, in most of the subjects.
_SPREADING_STANDARD_ERRORS, _SPREADING_SHARE = 2.5, 0.75
_SHIFT_ALPHA = 0.001


def follow_links(
    ends: np.ndarray, links: np.ndarray, settled: np.ndarray, votes: np.ndarray
) -> np.ndarray:
    """Return the +1 or -1 for each pattern that makes it agree with those it is linked to.

    ``ends`` (2, n_links) index the patterns, each pair once, and ``links`` are their inner
    products. The ``settled`` patterns keep their sign. The others follow a neighbour, the closest
    likeness first, so that a flip which cannot be avoided falls where it shows least. A set with
    no settled pattern takes the sign that makes its ``votes`` add up.
    """
    if settled.all():
        return np.ones(len(settled))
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


def grid_links(patterns: np.ndarray, axes: range) -> tuple[np.ndarray, np.ndarray]:
    """Link ``patterns`` of shape (..., n_features) to their neighbours along each of ``axes``."""
    nodes = np.arange(patterns[..., 0].size).reshape(patterns.shape[:-1])
    ends, links = [np.empty((2, 0), np.intp)], [np.empty(0)]
    for axis in axes:
        index, maps = (np.moveaxis(each, axis, 0) for each in (nodes, patterns))
        ends.append(np.array([index[:-1].ravel(), index[1:].ravel()]))
        links.append(np.vecdot(maps[:-1], maps[1:]).ravel())
    return np.hstack(ends), np.concatenate(links)


def steady_signs(
    patterns: np.ndarray, settled: np.ndarray, shift_share: np.ndarray, sliding: bool = True
) -> np.ndarray:
    """Return the +1 or -1 for each window that keeps a time course from flickering.

    ``patterns`` is ([n_freqs, ]n_windows, n_features), free of units, each with the sign of its
    shift. Windows that are not ``sliding`` are no neighbours.
    """
    ends, links = grid_links(patterns, range(settled.ndim - (not sliding)))
    votes = np.sqrt(shift_share) * np.vecdot(patterns, patterns)
    return follow_links(ends, links, settled.ravel(), votes.ravel()).reshape(settled.shape)


def turn_to_agree(maps: np.ndarray) -> np.ndarray:
    """Return the +1 or -1 that puts each of ``maps`` on one side of their first principal axis."""
    return np.where(np.linalg.svd(maps, full_matrices=False)[0][:, 0] < 0, -1.0, 1.0)


def agreeing_signs(
    patterns: np.ndarray,
    scales: np.ndarray,
    signed: np.ndarray,
    shift_share: np.ndarray,
    sliding: bool,
) -> np.ndarray:
    """Return the +1 or -1 for each estimate of a time course that keeps them from cancelling.

    ``patterns`` is (n_estimates, [n_freqs, ]n_windows, n_features), and one of them times
    ``scales`` is free of units. The ``signed`` keep their sign. The others agree on an axis in each
    window, which points as the signed ones do if they lie along it, and else stays steady.
    """
    scales = np.broadcast_to(scales, patterns.shape[1:])
    signs, means = np.ones(signed.shape), np.zeros(patterns.shape[1:])
    settled, shares = np.zeros(signed.shape[1:], bool), np.zeros(signed.shape[1:])
    for window in np.ndindex(settled.shape):
        own = (slice(None), *window)
        maps, free = patterns[own] * scales[window], ~signed[own]
        if maps[free].any():
            turns = turn_to_agree(maps[free])
            turns *= np.sign(turns @ np.sqrt(shift_share[own][free])) or turns[0]
            axis = turns @ maps[free] / len(turns)
            along = maps[~free] @ axis / (axis @ axis)
            anchors = along[np.abs(along) > _ANCHOR_SIZE]
            signs[own][free] = -turns if anchors.sum() < 0 else turns
            settled[window], shares[window] = len(anchors) > 0, shift_share[own][free].mean()
        else:
            settled[window] = True
        movable = slice(None) if settled[window] else free
        means[window] = signs[own][movable] @ maps[movable] / len(maps)
    return np.where(signed, 1.0, signs * steady_signs(means, settled, shares, sliding))


def holds_spread(spreading: np.ndarray) -> np.ndarray:
    """Mark the windows in which the subjects (first axis) agree on the class that is wider."""
    beyond_chance = _SPREADING_STANDARD_ERRORS * np.linalg.norm(spreading, axis=0)
    most = _SPREADING_SHARE * len(spreading)
    return np.abs(spreading.sum(axis=0)) > np.minimum(beyond_chance, most)


def grand_average(
    patterns: np.ndarray,
    shifts: np.ndarray,
    scales: np.ndarray,
    spreading: np.ndarray,
    sliding: bool,
) -> np.ndarray:
    """Average aligned ``patterns`` where the group shows spread, and their ``shifts`` elsewhere.

    Both are (n_subjects, [n_freqs, ]n_windows, n_features), and free of units times ``scales``.
    ``spreading`` is the mean over each subject's fits of 0 for one with a sign, and else 1 or -1 by
    the class that is wider. An unsigned pattern of noise lies on the strongest axis of that noise,
    which subjects share, so aligning it would draw an effect that is not there.
    """
    count, scales = len(patterns), np.broadcast_to(scales, patterns.shape[1:])
    is_spread = holds_spread(spreading)

    means = np.zeros(patterns.shape[1:])
    settled, shares = np.zeros(is_spread.shape, bool), np.zeros(is_spread.shape)
    limit = stats.t.ppf(1 - _SHIFT_ALPHA / 2, count - 1) / np.sqrt(count)
    for window in zip(*np.nonzero(is_spread), strict=True):
        own = (slice(None), *window)
        mean = turn_to_agree(patterns[own] * scales[window]) @ patterns[own] / count
        axis = mean * scales[window]
        along = shifts[own] * scales[window] @ axis / (axis @ axis or 1.0)
        means[window], shares[window] = mean if along.sum() >= 0 else -mean, along.mean() ** 2
        settled[window] = abs(along.mean()) > limit * along.std(ddof=1)
    means *= steady_signs(means * scales, settled, shares, sliding)[..., np.newaxis]
    return np.where(is_spread[..., np.newaxis], means, shifts.mean(axis=0))
