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
        Any other parameter of :func:`decode`: for instance ``contrast``, ``estimator``, ``groups``,
        ``scoring``, ``generalize``, ``patterns``, ``n_permutations``, ``picks``, ``window``,
        ``step``, ``intervals``, ``features``, ``bands``, ``n_jobs``, ``rng`` and ``verbose``.

    Returns
    -------
    lights : SearchlightResult
        Scores and patterns for each patch.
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
