"""Cross-validated decoding in patches of sensors or sources."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..boundary.patches import make_patches
from ..estimators.explanation import Explanation
from ..estimators.reading import has_channel_scaler
from ..results.result import arrange
from ..results.searchlight import SearchlightResult
from .decode import complete
from .description import describe
from .mosaic import Mosaic
from .permutations import null_scores
from .study import plan_study
from .survey import Piece, Survey
from .surveying import make_survey, run_survey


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
        ``estimator``, ``groups``, ``scoring``, ``n_permutations``, ``picks``, ``window``,
        ``step``, ``intervals``, ``n_jobs``, ``rng`` and ``verbose``.

    Returns
    -------
    lights : SearchlightResult
        Scores and patterns for each patch.
    """
    if options.get("generalize"):
        raise ValueError("A searchlight does not generalize. Pass a patch to decode as its picks.")
    study = plan_study(complete(epochs, y, cv=cv, **options))
    if has_channel_scaler(study.planner.model):
        raise ValueError(
            "A Scaler with an info expects all the channels, and each patch has only some. Use "
            "StandardScaler, which needs no Vectorizer."
        )
    layout, bands = study.train.layout, study.train.bands
    if bands[0].features.ndim > 1:
        raise ValueError(
            "A searchlight needs an array of trials by channels by times, or an EpochsTFR; these "
            f"trials have shape {layout.shape}."
        )
    laid = make_patches(layout, study.info, radius, adjacency, patches, src)
    common, whole = describe(study), study.planner.whole()
    rule = "regions" if patches is not None else "mne" if adjacency is None else "adjacency"
    common["settings"] |= (
        {"patches": rule, "radius": None}
        if radius is None
        else {"patches": "radius", "radius": float(radius)}
    )
    grid, n_metrics = (len(bands), len(study.seeds)), len(study.planner.scorers)
    scores = np.empty((n_metrics, len(study.folds), len(laid.members), *grid))
    mosaic = Mosaic(laid, len(layout.picks), (*grid, max(1, len(common["pairs"]))))
    outcomes: Counter[Any] = Counter()
    running = run_survey(
        _illuminate, study, make_survey(study, whole, False), laid.members, None, "Scanning"
    )
    for (band, own, block, _), (found, explanations, own_outcomes) in running:
        scores[:, :, own, band, block] = np.moveaxis(found, -1, 0)
        for patch, each in enumerate(explanations, own.start):
            mosaic.add(band, block, patch, each)
        outcomes += own_outcomes
    whole.trainer.report(outcomes)

    maps: Any = mosaic.no_pattern
    if maps is None:
        maps = mosaic.assemble(study.train.sign, layout.windows.intervals is None).arranged(layout)
    patterns = [] if mosaic.no_pattern else mosaic.of_patches()
    diagnostics = {} if mosaic.no_pattern else mosaic.diagnostics
    scores = scores.reshape(*scores.shape[:3], *layout.grid)
    return SearchlightResult(
        **common,
        all_scores=dict(zip(study.planner.scorers, scores, strict=True)),
        null_scores=null_scores(study, laid.members),
        diagnostics={key: arrange(each, layout) for key, each in diagnostics.items()},
        patches=laid.members,
        centres=laid.centres,
        names=laid.names,
        patch_patterns=[arrange(each, layout) for each in patterns],
        _maps=maps,
    )


def _illuminate(survey: Survey, piece: Piece, orders: None) -> tuple[Any, ...]:
    outcomes: Counter[Any] = Counter()
    patches = map(piece.of_patch, piece.patches)
    explanations = [Explanation.stack(survey.explain(each, outcomes)) for each in patches]
    return survey.score(piece, orders, outcomes)[0], explanations, outcomes
