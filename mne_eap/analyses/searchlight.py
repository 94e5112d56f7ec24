"""Cross-validated decoding in patches of sensors or sources."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import log_ndtr, ndtri_exp

from ..core.parts import choose_part, course_signs, find_spreading
from ..core.signs import follow_links, grid_links
from ..estimators.patterns import warn_unless_converged
from ..io.features import FeatureLayout
from ..io.patches import Patches, make_patches
from ..io.windows import split_evenly
from ..results.result import MeanPatterns, arrange, arrange_parts
from ..results.searchlight import SearchlightResult
from .collect import Parts, check_scalar, collect, null_scores
from .decode import plan
from .description import describe

_PATCHES_AT_ONCE = 64  # whose overlaps with all the others are held
_N_NEIGHBOURS = 6  # that a patch may take its sign from; more add memory and nothing else


def searchlight(
    epochs: Any,
    y: ArrayLike | None = None,
    *,
    radius: float | None = None,
    adjacency: Any = None,
    patches: Any = None,
    src: Any = None,
    cv: Any = 5,
    **options: Any,
) -> SearchlightResult:
    """Cross-validate a kernel SVM on the patch around each channel, in each time window.

    With none of ``radius``, ``adjacency`` and ``patches``, a patch is a channel and its neighbours
    in MNE's adjacency for its type, or a source and its neighbours in ``src``.

    Parameters
    ----------
    epochs : mne.Epochs | mne.time_frequency.EpochsTFR | list of mne.SourceEstimate | array
        The trials, as for :func:`decode`.
    y : array, shape (n_trials,) | None
        The labels, or a regressor's target. None is the event names.
    radius : float | None
        The reach of a patch from its centre, in metres and in a straight line. A patch keeps to
        one channel type, or to one hemisphere or volume.
    adjacency : matrix | tuple of (matrix, list of str) | None
        Row ``k`` marks the neighbours of channel ``k``, over all the channels of the input or over
        those that are picked. With names, as ``mne.channels.find_ch_adjacency`` returns them, it
        is matched by name.
    patches : list of list | dict | None
        The channels of each patch: names, indices in the input, or an ``mne.Label``. Those that
        are not picked drop out. A dict's keys name the patches. The centre, where a score is drawn,
        is the channel that the key names, or else the patch's first. If there is a patch for each
        channel, which it holds, that is its centre.
    src : mne.SourceSpaces | None
        For source estimates, their source space.
    cv : int | splitter | iterable of (train, test)
        The folds, as for :func:`decode`.
    **options : dict
        Any other parameter of :func:`decode` but ``generalize``: for instance ``contrast``,
        ``estimator``, ``groups``, ``scoring``, ``patterns``, ``n_permutations``, ``picks``,
        ``window``, ``step``, ``intervals``, ``n_jobs``, ``rng`` and ``verbose``.

    Returns
    -------
    lights : SearchlightResult
        Scores and patterns for each patch.
    """
    if options.get("generalize"):
        raise ValueError("A searchlight does not generalize. Pass a patch to decode as its picks.")
    analysis = plan(epochs, y, cv=cv, **options)
    layout = analysis.layout
    if analysis.n_dims > 2:
        raise ValueError(
            "A searchlight needs an array of trials by channels by times, or an EpochsTFR; these "
            f"trials have shape {layout.shape}."
        )
    chosen = make_patches(layout, analysis.input_info, radius, adjacency, patches, src)
    fields = describe(analysis)
    rule = "regions" if patches is not None else "mne" if adjacency is None else "adjacency"
    fields["settings"] |= (
        {"patches": rule, "radius": None}
        if radius is None
        else {"patches": "radius", "radius": float(radius)}
    )
    tested = collect(analysis, "Scoring patches", analysis.folds, chosen.members)
    assert tested.scores is not None
    check_scalar(tested.scores.ndim - 5)
    found, converged = tested.patterns, tested.solved
    if analysis.patterns:
        whole = collect(
            analysis, "Mapping patches", [analysis.fold_of_all_trials()], chosen.members, True
        )
        found, converged = whole.patterns, np.concatenate([converged, whole.solved], axis=-1)
    warn_unless_converged(converged, found, analysis.method)

    maps: dict[str, Any] = {"_maps": found, "patch_patterns": [], "diagnostics": {}}
    if isinstance(found, Parts):
        maps = _average_patches(found, chosen, layout, analysis.training.sign)
    scores = tested.scores.transpose(4, 3, 2, 0, 1)
    return SearchlightResult(
        **fields,
        **maps,
        all_scores=dict(
            zip(analysis.scorers, scores.reshape(*scores.shape[:3], *layout.grid), strict=True)
        ),
        null_scores=null_scores(analysis, chosen.members),
        best_params=tested.choices((len(chosen.members), *layout.grid)),
        patches=chosen.members,
        centres=chosen.centres,
        names=chosen.names,
    )


def _average_patches(
    found: Parts, patches: Patches, layout: FeatureLayout, sign: int
) -> dict[str, Any]:
    """Give each channel the mean of each part over the patches that hold it."""
    matrix, maps, evidence = (
        patches.matrix(len(layout.picks)),
        found.maps[:, :, :, 0],
        found.evidence[:, :, :, 0],
    )
    sizes, neighbours = np.diff(matrix.indptr), _find_neighbours(matrix)
    scales, sliding = found.scales(), layout.windows.intervals is None
    for pair, side in np.ndindex(maps.shape[3], 2):
        axes = maps[..., pair, 1 + side]
        signs = _agreeing_signs(
            np.split(axes * scales, matrix.indptr[1:-1], axis=-1), patches, neighbours, sliding
        )
        axes *= np.repeat(signs, sizes, axis=-1)

    channels, counts = np.unique(matrix.indices, return_counts=True)
    order, starts = np.argsort(matrix.indices, kind="stable"), np.cumsum(counts) - counts
    means = np.add.reduceat(maps[:, :, order], starts, axis=2) / counts.reshape(-1, 1, 1)
    deviations = np.add.reduceat(found.deviations[:, :, order], starts, axis=2) / counts
    # The whole head has the evidence of its best patch, with Sidak's correction for their number.
    best = evidence.max(axis=2)
    best = np.minimum(best, ndtri_exp(len(sizes) * log_ndtr(best)))
    spreading, scales = find_spreading(best), scales[..., order[starts]]
    patterns, patch_patterns = np.empty(means.shape[:-1]), np.empty(maps.shape[:-1])
    for pair in range(maps.shape[3]):
        # With this sign on the first class's axis, swapping the classes flips every patch.
        whole, own = (each[..., pair, :].mT * [[1], [-1], [1]] for each in (means, maps))
        parts = (whole[..., 0, :], whole[..., 1:, :])
        turns = course_signs(*parts, best[..., pair, :], scales, sliding)[..., np.newaxis]
        patterns[..., pair] = sign * turns * choose_part(*parts, spreading[..., pair])
        sides = np.repeat(find_spreading(evidence[..., pair, :]), sizes, axis=-1)
        patch_patterns[..., pair] = sign * np.choose(
            sides + 1, [turns * own[..., 1, :], own[..., 0, :], turns * own[..., 2, :]]
        )

    means[..., 0] *= sign
    maps[..., 0] *= sign
    arranged = arrange_parts(means, layout)
    return {
        "_maps": MeanPatterns(
            channels,
            arrange(patterns, layout),
            arranged[0],
            arrange(deviations[..., np.newaxis], layout),
            arrange(spreading, layout),
            arranged[1:],
            arrange_parts(best, layout),
        ),
        "patch_patterns": np.split(arrange(patch_patterns, layout), matrix.indptr[1:-1]),
        "_patch_parts": arrange_parts(maps, layout),
        "diagnostics": {
            key: arrange(each[:, :, :, 0], layout) for key, each in found.diagnostics.items()
        },
    }


def _agreeing_signs(
    axes: list[np.ndarray], patches: Patches, neighbours: list[list[int]], sliding: bool
) -> np.ndarray:
    """Return the +1 or -1 that make each patch's ``axes`` agree with those that lie beside them.

    A patch's neighbours are itself at other times, and its ``neighbours``. The result is
    (n_freqs, n_windows, n_patches).
    """
    votes = np.stack([np.vecdot(each**2, each) for each in axes], axis=-1)
    nodes, ends, links = np.arange(votes.size, dtype=np.int32).reshape(votes.shape), [], []
    for patch, others in enumerate(neighbours):
        own, own_nodes = axes[patch], nodes[..., patch].ravel()
        in_time, likenesses = grid_links(own, range(1 + sliding))
        ends.append(own_nodes[in_time])
        links.append(likenesses)
        for other in others:
            left, right = np.nonzero(
                patches.members[patch][:, np.newaxis] == patches.members[other]
            )
            ends.append(np.array([own_nodes, nodes[..., other].ravel()]))
            links.append(np.vecdot(own[..., left], axes[other][..., right]).ravel())
    signs = follow_links(
        np.hstack(ends), np.concatenate(links), np.zeros(votes.size, bool), votes.ravel()
    )
    return signs.reshape(votes.shape)


def _find_neighbours(matrix: sparse.csr_array) -> list[list[int]]:
    """Pair each patch with those that it overlaps most; a pair stands under its first patch."""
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
