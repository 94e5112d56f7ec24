"""Cross-validated decoding in patches of sensors or sources."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..core.normalization import divide
from ..core.signs import follow_links, grid_links
from ..estimators.patterns import Patterns, warn_unless_converged
from ..io.features import FeatureLayout
from ..io.patches import Patches, make_patches
from ..io.windows import split_evenly
from ..results.result import MeanPatterns, arrange, find_spreading
from ..results.searchlight import SearchlightResult
from .collect import check_scalar, collect, null_scores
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
    found, converged = tested.patterns, tested.converged
    if analysis.patterns:
        whole = collect(
            analysis, "Mapping patches", [analysis.fold_of_all_trials()], chosen.members, True
        )
        found, converged = whole.patterns, np.concatenate([converged, whole.converged], axis=-1)
    warn_unless_converged(converged, found, analysis.method)

    maps: dict[str, Any] = {"_maps": found, "patch_patterns": [], "diagnostics": {}}
    if isinstance(found, Patterns):
        maps = _average_patches(found, chosen, layout, analysis.training.sign)
    scores = tested.scores.transpose(4, 3, 2, 0, 1)
    return SearchlightResult(
        **fields,
        **maps,
        all_scores=dict(
            zip(analysis.scorers, scores.reshape(*scores.shape[:3], *layout.grid), strict=True)
        ),
        null_scores=null_scores(analysis, chosen.members),
        patches=chosen.members,
        centres=chosen.centres,
        names=chosen.names,
    )


def _average_patches(
    found: Patterns, patches: Patches, layout: FeatureLayout, sign: int
) -> dict[str, Any]:
    """Align the signs of the patches, and give each channel the mean of those that hold it."""
    matrix, patterns = patches.matrix(len(layout.picks)), found.patterns[:, :, :, 0]
    diagnostics = {key: each[:, :, :, 0] for key, each in found.diagnostics.items()}
    patterns *= sign
    scales = divide(np.ones(1), found.deviations[..., 0].mean(axis=1, keepdims=True))
    strongest, sizes = (
        np.empty((*patterns.shape[:2], 1, patterns.shape[-1]), np.intp),
        np.diff(matrix.indptr),
    )
    neighbours, sliding = _find_neighbours(matrix), layout.windows.intervals is None
    for pair in range(patterns.shape[-1]):
        signed, shares = (diagnostics[key][..., pair] for key in ("signed", "shift_share"))
        parts = np.split(patterns[..., pair] * scales, matrix.indptr[1:-1], axis=-1)
        powers = np.stack([np.vecdot(each, each) for each in parts], axis=-1)
        strongest[:, :, 0, pair] = (powers / sizes).argmax(axis=-1)
        ends, links = zip(*_link(parts, patches, neighbours, signed, sliding), strict=True)
        votes = (np.sqrt(shares) * powers).ravel()
        signs = follow_links(np.hstack(ends), np.concatenate(links), signed.ravel(), votes)
        patterns[..., pair] *= np.repeat(signs.reshape(signed.shape), sizes, axis=-1)

    channels, counts = np.unique(matrix.indices, return_counts=True)
    order, starts = np.argsort(matrix.indices, kind="stable"), np.cumsum(counts) - counts
    means = [
        np.add.reduceat(each[:, :, order], starts, axis=2) / counts[:, np.newaxis]
        for each in (patterns, sign * found.shifts, found.deviations)
    ]
    # The map counts as one of spread where its strongest patch does.
    spreading = np.take_along_axis(find_spreading(diagnostics), strongest, axis=2)[:, :, 0]
    return {
        "_maps": MeanPatterns(channels, *(arrange(each, layout) for each in (*means, spreading))),
        "patch_patterns": np.split(arrange(patterns, layout), matrix.indptr[1:-1]),
        "diagnostics": {key: arrange(each, layout) for key, each in diagnostics.items()},
    }


def _link(
    parts: list[np.ndarray],
    patches: Patches,
    neighbours: list[list[int]],
    signed: np.ndarray,
    sliding: bool,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each patch's links to itself at other times, and to its ``neighbours``."""
    nodes = np.arange(signed.size, dtype=np.int32).reshape(signed.shape)
    for patch, others in enumerate(neighbours):
        own, own_nodes = parts[patch], nodes[..., patch].ravel()
        in_time, likenesses = grid_links(own, range(1 + sliding))
        ends, links = [own_nodes[in_time]], [likenesses]
        for other in others:
            left, right = np.nonzero(
                patches.members[patch][:, np.newaxis] == patches.members[other]
            )
            ends.append(np.array([own_nodes, nodes[..., other].ravel()]))
            links.append(np.vecdot(own[..., left], parts[other][..., right]).ravel())
        # A link between two patterns with signs of their own would change nothing.
        needed = ~signed.flat[np.hstack(ends)].all(axis=0)
        yield np.hstack(ends)[:, needed], np.concatenate(links)[needed]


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
