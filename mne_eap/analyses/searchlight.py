"""Cross-validated decoding in patches of sensors or sources."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..estimators.patterns import warn_unless_converged
from ..io.messages import check_memory
from ..io.patches import make_patches
from ..results.searchlight import SearchlightResult
from .collect import Parts, check_scalar, collect
from .decode import plan
from .description import describe
from .patch_maps import average_patches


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

    A patch is a small set of channels that is decoded on its own. Define the patches with at most
    one of ``radius``, ``adjacency`` and ``patches``. By default, a patch is a channel and its
    neighbours in MNE's adjacency for that channel type, or a source and its neighbours in ``src``.

    Parameters
    ----------
    epochs : mne.Epochs | mne.time_frequency.EpochsTFR | list of mne.SourceEstimate | array
        The trials, as for :func:`decode`.
    y : array, shape (n_trials,) | str | None
        The class label of each trial or, for a regressor, its continuous target. A string names a
        column of the metadata. If None, the event names are the labels.
    radius : float | None
        The radius of each patch in metres, measured in a straight line from its centre. A patch
        contains only channels of one type, or only sources of one hemisphere or volume.
    adjacency : matrix | tuple of (matrix, list of str) | None
        A square matrix whose row ``k`` is non-zero at the neighbours of channel ``k``. It covers
        either all the channels of the input or only the picked channels. Given a tuple of the
        matrix and the channel names, as ``mne.channels.find_ch_adjacency`` returns, the channels
        are matched by name.
    patches : list of list | dict | None
        The channels of each patch, as a list of names, a list of indices into the input's channels,
        or an ``mne.Label``. Channels that are not picked are left out. The keys of a dict name the
        patches. Each patch has a centre, the channel at which its score is plotted. If a key is a
        channel's name, that channel is the centre. If a list has one patch for each channel, and
        patch ``k`` contains channel ``k``, that channel is the centre. Otherwise the centre is the
        patch's first picked channel.
    src : mne.SourceSpaces | None
        The source space, if the trials are source estimates. It is not needed with ``adjacency`` or
        ``patches``.
    cv : int | splitter | iterable of (train, test)
        The folds, as for :func:`decode`.
    **options : dict
        Any other parameter of :func:`decode`, for instance ``contrast``, ``estimator``, ``groups``,
        ``scoring``, ``generalize``, ``patterns``, ``n_permutations``, ``picks``, ``window``,
        ``step``, ``intervals``, ``features``, ``bands``, ``n_jobs``, ``rng`` and ``verbose``.

    Returns
    -------
    result : SearchlightResult
        The scores and the activation patterns of each patch.
    """
    analysis = plan(epochs, y, cv=cv, **options)
    layout = analysis.layout
    if analysis.n_dims > 2:
        raise ValueError(
            "A searchlight needs an array of trials by channels by times, or an EpochsTFR; these "
            f"trials have shape {layout.shape}."
        )
    chosen = make_patches(layout, analysis.input_info, radius, adjacency, patches, src)
    test_times = analysis.held_out.layout.windows.times if analysis.generalize else None
    if test_times is not None:
        n_scores = len(chosen.members) * math.prod(layout.grid) * len(test_times)
        request = f"Generalizing over time in {len(chosen.members)} patches"
        check_memory(len(analysis.folds) * n_scores, request, "Use a longer step.")
    fields = describe(analysis)
    rule = "regions" if patches is not None else "mne" if adjacency is None else "adjacency"
    fields["settings"] |= (
        {"patches": rule, "radius": None}
        if radius is None
        else {"patches": "radius", "radius": float(radius)}
    )
    tested = collect(analysis, "Scoring patches", analysis.folds, chosen.members)
    assert tested.scores is not None
    check_scalar(tested.scores.ndim - 5 - (test_times is not None))
    found, converged = tested.patterns, tested.solved
    n_features = sum(map(len, chosen.members)) * math.prod(layout.pattern_shape[1:])
    mapped = analysis.choose_mapped(n_features, 1, 1)
    if (maps_wanted := analysis.request(mapped)) is not None:
        folds = [analysis.fold_of_all_trials()]
        whole = collect(analysis, "Mapping patches", folds, chosen.members, maps_wanted)
        found, converged = whole.patterns, np.concatenate([converged, whole.solved], axis=-1)
    warn_unless_converged(converged, found, analysis.method)

    maps: dict[str, Any] = {"_maps": found, "patch_patterns": [], "diagnostics": {}}
    if isinstance(found, Parts):
        maps = average_patches(
            found, chosen, analysis.training, analysis.classify, analysis.locate(mapped)
        )
    scores = np.moveaxis(tested.scores, (-1, 3, 2), (0, 1, 2))
    scores = scores[:, :, :, 0] if layout.freqs is None else scores
    return SearchlightResult(
        **fields,
        **maps,
        _mapped=None if mapped == analysis.pairs else mapped,
        all_scores=dict(zip(analysis.scorers, scores, strict=True)),
        test_times=test_times,
        null_scores=tested.null_scores,
        best_params=tested.choices((len(chosen.members), *layout.grid)),
        patches=chosen.members,
        centres=chosen.centres,
        names=chosen.names,
    )
