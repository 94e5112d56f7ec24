"""The whole-head patterns of a searchlight, combined from the patterns of its patches."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import log_ndtr, ndtri_exp

from ..core.design import class_pairs
from ..core.normalization import divide
from ..core.parts import choose_part, course_signs, find_scales, select_part
from ..core.signs import Sliding, grid_links, propagate_signs
from ..io.labels import LabelledTrials
from ..io.pairs import Places
from ..io.patches import Patches
from ..io.windows import split_evenly
from ..results.result import MeanPatterns, arrange, arrange_parts
from .collect import Parts

_PATCHES_AT_ONCE = 64  # patches that are processed together, which bounds the memory
_N_NEIGHBOURS = 6  # patches that a patch's sign is compared with; more would only cost memory
# Sources are clipped at this many median absolute deviations, so that one artefact cannot set a
# sign.
_LARGEST_SOURCE = 5


def average_patches(
    found: Parts, patches: Patches, training: LabelledTrials, classify: bool, pairs: Places
) -> dict[str, Any]:
    """Average each channel's shift and axes of spread over the patches that contain it."""
    layout, has_pairs = training.layout, classify and len(np.unique(training.y)) > 2
    maps, evidence = found.maps[:, :, :, 0], found.evidence[:, :, :, 0]
    # With features="samples", each sample of a channel is treated as a channel until the end.
    width = math.prod(layout.pattern_shape[1:])
    members = [(width * each[:, np.newaxis] + np.arange(width)).ravel() for each in patches.members]
    patches = patches._replace(members=members)
    matrix = patches.matrix(width * len(layout.picks))
    sizes, neighbours = np.diff(matrix.indptr), _find_neighbours(matrix)
    scales, sliding = find_scales(found.deviations, layout.sliding), layout.sliding
    for pair, classes in enumerate(_mark_pairs(training.y, classify, pairs.indices)):
        for side in range(2):
            axes, hubs = maps[..., pair, 1 + side], evidence[..., pair, 1 + side].argmax(axis=-1)
            wider_first = classes[[side, 1 - side]]
            covariations = _covariations(axes * scales**2, hubs, matrix, training, wider_first)
            unitless = np.split(axes * scales, matrix.indptr[1:-1], axis=-1)
            signs = _agreeing_signs(unitless, patches, neighbours, sliding, hubs, covariations)
            axes *= np.repeat(signs, sizes, axis=-1)

    channels, counts = np.unique(matrix.indices, return_counts=True)
    order, starts = np.argsort(matrix.indices, kind="stable"), np.cumsum(counts) - counts
    means = np.add.reduceat(maps[:, :, order], starts, axis=2) / counts.reshape(-1, 1, 1)
    deviations = np.add.reduceat(found.deviations[:, :, order], starts, axis=2) / counts
    # The whole head gets the z-score of its best patch, Sidak-corrected for the number of patches.
    best = evidence.max(axis=2)
    best = np.minimum(best, ndtri_exp(len(sizes) * log_ndtr(best)))
    spreading, scales = select_part(best), scales[..., order[starts]]
    patterns, patch_patterns = np.empty(means.shape[:-1]), np.empty(maps.shape[:-1])
    for pair, sign in enumerate(pairs.signs):
        # The first class's axis is negated, so that swapping the classes flips the sign of every
        # patch.
        whole, own = (each[..., pair, :].mT * [[1], [-1], [1]] for each in (means, maps))
        parts = (whole[..., 0, :], whole[..., 1:, :])
        flips = course_signs(*parts, best[..., pair, :], scales, sliding)[..., np.newaxis]
        patterns[..., pair] = sign * flips * choose_part(*parts, spreading[..., pair])
        sides = np.repeat(select_part(evidence[..., pair, :]), sizes, axis=-1)
        patch_patterns[..., pair] = sign * np.choose(
            sides + 1, [flips * own[..., 1, :], own[..., 0, :], flips * own[..., 2, :]]
        )

    means[..., 0] *= pairs.signs
    maps[..., 0] *= pairs.signs

    def by_channel(values: np.ndarray) -> np.ndarray:
        return values.reshape(*values.shape[:2], -1, *layout.pattern_shape[1:], *values.shape[3:])

    arranged = arrange_parts(by_channel(means), layout, has_pairs)
    patch_patterns = arrange(by_channel(patch_patterns), layout, has_pairs)
    return {
        "_maps": MeanPatterns(
            channels[::width] // width,
            arrange(by_channel(patterns), layout, has_pairs),
            arranged[0],
            arrange(by_channel(deviations[..., np.newaxis]), layout, False),
            arrange(spreading, layout, has_pairs),
            arranged[1:],
            arrange_parts(best, layout, has_pairs),
        ),
        "patch_patterns": np.split(patch_patterns, matrix.indptr[1:-1] // width),
        "_patch_parts": arrange_parts(by_channel(maps), layout, has_pairs),
        "diagnostics": {
            key: arrange(each[:, :, :, 0], layout, has_pairs)
            for key, each in found.diagnostics.items()
        },
    }


def _mark_pairs(y: np.ndarray, classify: bool, indices: np.ndarray) -> list[np.ndarray]:
    """Return a mask (2, n_trials) for each indexed pair of classes, or for low and high ``y``."""
    if not classify:
        return [np.array([y < y.mean(), y >= y.mean()])]
    members = np.unique(y)[:, np.newaxis] == y
    return list(members[class_pairs(len(members))[indices]])


def _agreeing_signs(
    axes: list[np.ndarray],
    patches: Patches,
    neighbours: list[list[int]],
    sliding: Sliding | None,
    hubs: np.ndarray,
    covariations: np.ndarray,
) -> np.ndarray:
    """Choose the sign of each patch's axis of spread, (n_freqs, n_windows, n_patches).

    An axis has no sign of its own. Each is oriented to agree with the same patch in adjacent
    windows, and with its ``neighbours`` on the channels that they share. Separate regions, channel
    types and the two lobes of a dipole may share no channel. So each patch is also linked to the
    window's hub, which is the patch with the highest z-score, by the ``covariations`` of their
    sources.
    """
    votes = np.stack([np.vecdot(each**2, each) for each in axes], axis=-1)
    nodes, ends, links = np.arange(votes.size, dtype=np.int32).reshape(votes.shape), [], []
    for patch, others in enumerate(neighbours):
        own, own_nodes = axes[patch], nodes[..., patch].ravel()
        in_time, likenesses = grid_links(own, sliding)
        ends.append(own_nodes[in_time])
        links.append(likenesses)
        for other in others:
            left, right = np.nonzero(
                patches.members[patch][:, np.newaxis] == patches.members[other]
            )
            ends.append(np.array([own_nodes, nodes[..., other].ravel()]))
            links.append(np.vecdot(own[..., left], axes[other][..., right]).ravel())
    sizes = np.stack([np.linalg.norm(each, axis=-1) for each in axes], axis=-1)
    hub_nodes, hub_sizes = (
        np.take_along_axis(each, hubs[..., None], -1) for each in (nodes, sizes)
    )
    # These links run from the higher node to the lower, so that none duplicates a link above.
    ends.append(np.reshape([np.maximum(nodes, hub_nodes), np.minimum(nodes, hub_nodes)], (2, -1)))
    links.append((covariations * sizes * hub_sizes * (nodes != hub_nodes)).ravel())
    signs = propagate_signs(
        np.hstack(ends), np.concatenate(links), np.zeros(votes.size, bool), votes.ravel()
    )
    return signs.reshape(votes.shape)


def _covariations(
    filters: np.ndarray,
    hubs: np.ndarray,
    matrix: sparse.csr_array,
    training: LabelledTrials,
    classes: np.ndarray,
) -> np.ndarray:
    """Return the covariance of each patch's source with the hub's, in one class minus the other.

    A source is a patch's channels weighted by ``filters`` (n_freqs, n_windows, n_features).
    ``hubs`` (n_freqs, n_windows) holds the index of the patch with the highest z-score, and
    ``classes`` (2, n_trials) is a mask of each class's trials. The result is unitless, and has
    shape (n_freqs, n_windows, n_patches).
    """
    found, weights = np.empty((*hubs.shape, matrix.shape[0])), matrix.copy()
    for window in range(len(training.windows)):
        values = _observations(training, window)
        shares = np.repeat(classes, values.shape[2] // classes.shape[1], axis=1)
        shares = shares / shares.sum(axis=1, keepdims=True)
        for freq, channels in enumerate(values):
            weights.data = filters[freq, window]
            hub = _standard_sources(weights[[hubs[freq, window]]] @ channels, shares)[0]
            for run in split_evenly(matrix.shape[0], _PATCHES_AT_ONCE):
                sources = _standard_sources(weights[run] @ channels, shares)
                found[freq, window, run] = sources @ (hub * (shares[0] - shares[1]))
    return found


def _observations(training: LabelledTrials, window: int) -> np.ndarray:
    """Return the observations of one window, (n_freqs, n_features, n_observations).

    An observation is a trial or, with ``features="covariance"``, one sample of a trial.
    """
    windows = training.windows.of_features(np.array(training.layout.feature_sets()))
    kind = "mean" if windows.kind == "mean" else "samples"
    values = np.moveaxis(replace(windows, kind=kind)[window : window + 1][0], 0, 2)
    if windows.kind == "covariance":
        values = values - values.mean(axis=-1, keepdims=True)
    elif windows.kind == "samples":
        missing = training.layout.pattern_shape[1] - values.shape[-1]
        values = np.pad(values.mT, [(0, 0), (0, 0), (0, missing), (0, 0)])
        return values.reshape(len(values), -1, values.shape[-1])
    return np.ascontiguousarray(values).reshape(*values.shape[:2], -1)


def _standard_sources(sources: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Clip ``sources`` (n_patches, n_trials), subtract the class means, and standardise."""
    middle = np.median(sources, axis=1, keepdims=True)
    limit = _LARGEST_SOURCE * np.median(np.abs(sources - middle), axis=1, keepdims=True)
    sources = np.clip(sources - middle, -limit, limit)
    sources -= sources @ shares.T @ (shares > 0)
    return divide(sources, np.sqrt(sources**2 @ shares.sum(axis=0))[:, np.newaxis])


def _find_neighbours(matrix: sparse.csr_array) -> list[list[int]]:
    """List the patches that each patch overlaps most. A pair is listed under its lower index."""
    later: list[list[int]] = [[] for _ in range(matrix.shape[0])]
    transposed = matrix.T.tocsr()
    for run in split_evenly(len(later), _PATCHES_AT_ONCE):
        overlaps = sparse.csr_array(matrix[run] @ transposed)
        for patch, (start, stop) in enumerate(pairwise(overlaps.indptr), run.start):
            others = overlaps.indices[start:stop]
            closest = np.lexsort((others, -overlaps.data[start:stop]))[: _N_NEIGHBOURS + 1]
            for other in others[closest].tolist():
                first, second = sorted((patch, other))
                if first != second and second not in later[first]:
                    later[first].append(second)
    return later
