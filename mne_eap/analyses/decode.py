"""Cross-validated decoding over time."""

import math
from inspect import signature
from typing import Any

import mne
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ..core.parts import (
    choose_part,
    find_scales,
    find_spreading,
    has_shift,
    join_windows,
    pool_folds,
    share_of_mean_axes,
)
from ..estimators.budget import has_room
from ..estimators.kernel_model import Seed
from ..estimators.patterns import N_COMPONENTS, warn_unless_converged
from ..io.features import FeatureLayout
from ..io.messages import Verbose
from ..io.pairs import reorder
from ..results.decoding import DecodingResult
from ..results.result import MeanPatterns, arrange, arrange_parts
from .analysis import Analysis
from .collect import Collection, Parts, collect, pattern_p_values
from .description import describe
from .variances import excess_variances


def decode(
    epochs: Any,
    y: ArrayLike | None = None,
    *,
    contrast: Any = None,
    estimator: BaseEstimator | None = None,
    cv: Any = 5,
    groups: ArrayLike | None = None,
    n_repeats: int = 1,
    scoring: Any = "auto",
    generalize: bool = False,
    patterns: bool | list[tuple[Any, Any]] = True,
    n_permutations: int = 0,
    test: Any = None,
    test_contrast: Any = None,
    test_y: ArrayLike | None = None,
    test_groups: ArrayLike | None = None,
    confounds: Any = None,
    pseudo_trials: int | None = None,
    whiten: bool = False,
    info: mne.Info | None = None,
    tmin: float = 0.0,
    picks: Any = None,
    window: float | None = None,
    step: float | None = None,
    intervals: ArrayLike | None = None,
    features: str = "mean",
    bands: Any = None,
    method: str = "robust",
    n_jobs: int | None = None,
    rng: Seed = None,
    verbose: Verbose = None,
) -> DecodingResult:
    """Cross-validate a kernel SVM in each time window, and map what it found.

    Scaling, tuning and noise normalisation are fitted to the training trials of each fold, and
    no average mixes training with test trials. Trials that depend on each other (copies,
    overlapping epochs that share their label, and blocks of one condition) stay on one side of each
    fold and are permuted together. If too few such sets are left, that is an error.

    Parameters
    ----------
    epochs : mne.Epochs | mne.time_frequency.EpochsTFR | list of mne.SourceEstimate | array
        The trials; an array has shape (n_trials, n_channels, n_times). They are not changed. Each
        frequency of an ``EpochsTFR`` is decoded apart. Sources stand where channels otherwise do.
        A dict of any of these, one for each subject, is decoded across the subjects: each is
        scaled apart, and folds leave out whole subjects.
    y : array, shape (n_trials,) | str | None
        The labels or a regressor's target, or a column of the metadata that holds them. None is the
        event names of ``Epochs``.
    contrast : tuple | None
        The conditions to decode, two or more; ``("a", "b")`` maps a minus b. Each selects trials
        as it would in ``epochs[...]``: an event name, a tag, a list to pool or a metadata query.
        With ``y``, they select among its labels. The result keeps their order. None decodes all
        the labels, in sorted order.
    estimator : estimator | None
        A classifier or regressor, as for :class:`EAPSlidingEstimator`. None is
        :class:`AdaptiveSVC`; :func:`make_grid_search` gives a tuned one.
    cv : int | splitter | iterable of (train, test)
        A number of folds is stratified for classes, unshuffled, and grouped if there are
        ``groups``. Indices count the trials that ``contrast`` selects.
    groups : array, shape (n_trials,) | str | None
        Trials of one group, such as a run, stay on one side of each fold. A string names a column
        of the metadata. A search whose own ``cv`` splits by groups gets them too.
    n_repeats : int
        How often to cross-validate. Above 1, a number of folds is shuffled anew each time, and
        pseudo-trials are drawn anew.
    scoring : str | callable | list | dict | None
        A scikit-learn scorer, or ``"pearson"`` for the correlation of a regressor's predictions
        with ``y``, or several. ``"auto"`` is ``"roc_auc"`` for a classifier and ``"pearson"`` for a
        regressor. With more than two classes, ``"roc_auc"`` is the mean over the pairs. For
        ``"f1"`` and its like, the positive class is the first of ``contrast``, or else 1, or else
        the last in sorted order. None is the estimator's own score.
    generalize : bool
        Whether to test each window's model on every window.
    patterns : bool | list of (label, label)
        Whether to find the patterns. False gives the same scores sooner, and a result that has no
        maps. True maps every pair of classes or, if that would take more than 1 GiB and more than
        the trials do, the first pair alone. A list names the pairs to map.
    n_permutations : int
        How often to refit everything, tuning included, on labels that are shuffled within
        ``groups``; groups that each have one label are exchanged whole. It gives corrected p-values
        for the first metric and a mask for the pattern.
    test : as ``epochs`` | None
        Other trials to test on, in place of ``cv``: all of ``epochs`` then train the model.
        ``contrast`` applies to both. With ``generalize`` or ``intervals`` they may start and end
        at other times.
    test_contrast : tuple | None
        Other conditions to test on, each in place of the one of ``contrast`` at its position. They
        are taken from ``test`` or else, by cross-validation, from ``epochs``.
    test_y, test_groups : array, shape (n_test_trials,) | str | None
        The labels of ``test``, and the groups within which permutations shuffle them.
    confounds : str | list of str | array, shape (n_trials[, n_confounds]) | None
        Columns of the metadata, or values, to remove by linear regression inside each fold. Text
        and categories count as classes. Patterns are of what is left. Not for covariances.
    pseudo_trials : int | None
        The number of trials of one class to average into each example, drawn at random on each
        side of each fold. Trials that are left over are not used in that fold.
    whiten : bool
        Whether to apply multivariate noise normalisation: to whiten the channels by the
        Ledoit-Wolf covariance of the training trials, pooled over windows, before any estimator.
        The default estimator does that itself where it helps. Samples are whitened more gently,
        within each window, and covariances always are.
    info, tmin, picks, window, step, intervals, features, method, n_jobs, verbose
        As for :class:`EAPSlidingEstimator`. ``info`` and ``tmin`` describe ``epochs``.
    bands : dict | list of (float, float) | None
        Frequency bands in Hz, such as ``{"alpha": (8, 13)}``. The epochs are filtered into each as
        by ``epochs.filter``, and each is decoded apart, along an axis of frequencies. For their
        power, pass ``features="covariance"``. A filter spreads each sample by half its length to
        either side, and must not be longer than the epochs.
    rng : int | numpy.random.Generator | None
        Seeds the repeats, the pseudo-trials, the permutations and ``method="paper"``.

    Returns
    -------
    result : DecodingResult
        Scores, held-out decision values, patterns, dissimilarities and confusions.
    """
    analysis = Analysis(**locals())
    fields, layout, n_pairs = describe(analysis), analysis.layout, max(1, len(analysis.pairs))
    mapped = analysis.choose_mapped(
        math.prod(layout.pattern_shape), len(analysis.folds), N_COMPONENTS
    )
    request, keep = analysis.request(mapped, N_COMPONENTS), ["matrices"]
    if has_room(
        n_pairs, math.prod(layout.grid) * len(analysis.held_out.y), analysis.held_out.windows
    ):
        keep.append("decisions")
    found = collect(analysis, "Decoding", analysis.folds, None, request, keep)
    warn_unless_converged(found.solved, found.patterns, method)

    def without_patches(values: Any) -> np.ndarray:
        """Put the axis of folds or trials first, before the frequencies if there are any."""
        return np.moveaxis(values[:, :, 0], 2, 0)[:, 0 if layout.freqs is None else slice(None)]

    scores, decisions = np.moveaxis(without_patches(found.scores), -1, 0), None
    if found.decisions is not None:
        if analysis.training.conditions is not None:
            indices, signs = analysis.locate(analysis.pairs)
            for cell in np.ndindex(found.decisions.shape[:2]):  # in place, as they can be large
                found.decisions[cell] = signs * found.decisions[cell].take(indices, axis=-1)
        decisions = without_patches(found.decisions)
        decisions = decisions if n_pairs > 1 else decisions[..., 0]
    maps: dict[str, Any] = {"_maps": found.patterns, "fold_patterns": None, "diagnostics": {}}
    maps["pattern_p_values"] = None
    if isinstance(found.patterns, Parts) and request is not None:
        p_values = pattern_p_values(analysis, request) if n_permutations else None
        signs = analysis.locate(mapped).signs
        confounds = analysis.regressors and analysis.regressors.train
        pairs = request.pairs if analysis.classify else None
        excess = excess_variances(analysis.training, pairs, confounds)
        maps = _average_folds(found.patterns, excess, p_values, layout, signs, n_pairs > 1)
    return DecodingResult(
        **fields,
        **maps,
        **_order_matrices(found, analysis, fields["classes"]),
        _mapped=None if mapped == analysis.pairs else mapped,
        all_scores=dict(zip(analysis.scorers, scores, strict=True)),
        null_scores=found.null_scores,
        test_times=analysis.held_out.layout.windows.times,
        decision_values=decisions,
        trials=analysis.held_out.rows,
        y=analysis.held_out.y.copy(),
        best_params=found.choices(layout.grid),
        _n_value_axes=scores.ndim - 2 - len(layout.grid) - bool(generalize),
    )


def plan(*arguments: Any, **options: Any) -> Analysis:
    """Return the analysis that :func:`decode` would run with these arguments."""
    given = signature(decode).bind(*arguments, **options)
    given.apply_defaults()
    return Analysis(**given.arguments)


def _order_matrices(found: Collection, analysis: Analysis, classes: Any) -> dict[str, Any]:
    """Return the RDM and the confusions in the order of ``classes``, or else why there are none."""
    if analysis.classes is None or (found.confusions is None and found.aucs is None):
        cause = "the test windows lie at other times" if analysis.classify else "y is continuous"
        return dict.fromkeys(["_rdm", "_confusion"], f"There is no matrix of classes: {cause}.")
    order, pairs = reorder(analysis.classes, classes)
    grid = np.s_[0 if analysis.layout.freqs is None else slice(None), :, 0]
    rdm: Any = "An RDM needs decision values, and the estimator gives only labels."
    if found.aucs is not None:
        rdm = found.aucs[grid][..., pairs]
        if np.isnan(rdm).all():
            rdm = "An RDM needs test folds that hold two classes or more. Use stratified folds."
    confusion: Any = "A confusion matrix needs labels, and the estimator does not predict any."
    if found.confusions is not None:
        confusion = found.confusions[grid][..., order[:, np.newaxis], order]
    return {"_rdm": rdm, "_confusion": confusion}


def _average_folds(
    found: Parts,
    excess: np.ndarray,
    p_values: np.ndarray | None,
    layout: FeatureLayout,
    signs: np.ndarray,
    has_pairs: bool,
) -> dict[str, Any]:
    """Average each part over the folds, and return the fields of the result that hold maps."""
    scales, sliding = find_scales(found.deviations, layout.sliding), layout.sliding
    evidence = pool_folds(found.evidence[:, :, 0], axis=2)
    spreading, means = find_spreading(evidence), found.maps.mean(axis=3)
    by_fold = np.empty(found.maps.shape[:-1])
    for pair in range(by_fold.shape[-1]):
        own = found.maps[..., pair, :].transpose(3, 0, 1, 4, 2)
        shares = share_of_mean_axes(own[..., 1:, :], scales, has_shift(evidence))
        mean = (own[..., 0, :].mean(axis=0), shares.mean(axis=0), evidence[..., pair, :])
        turns, axes = join_windows(*mean, scales, sliding)
        means[..., pair, 1:] = axes.mT
        by_fold[..., pair] = np.moveaxis(
            signs[pair] * turns * choose_part(own[..., 0, :], shares, spreading[..., pair]), 0, -1
        )

    def arrange_maps(values: np.ndarray, has_pairs: bool = has_pairs) -> np.ndarray:
        """Give the flat features before the pairs their shape again, and arrange the result."""
        shape = layout.pattern_shape
        return arrange(
            values.reshape(*values.shape[:-2], *shape, values.shape[-1]), layout, has_pairs
        )

    fields: dict[str, Any] = {"pattern_p_values": None}
    if p_values is not None:
        parts = np.moveaxis(p_values, -1, 0)
        fields["_part_p_values"] = np.array(list(map(arrange_maps, parts)))
        fields["pattern_p_values"] = arrange_maps(
            np.choose(spreading[:, :, np.newaxis] + 1, parts[[1, 0, 2]])
        )
    maps = MeanPatterns(
        np.arange(len(layout.picks)),
        arrange_maps(by_fold.mean(axis=3)),
        arrange_maps(signs * means[..., 0]),
        arrange_maps(found.deviations[..., np.newaxis], False),
        arrange(spreading, layout, has_pairs),
        np.array([arrange_maps(means[..., part]) for part in range(1, means.shape[-1])]),
        arrange_parts(evidence, layout, has_pairs),
        arrange_maps(excess),
    )
    return fields | {
        "_maps": maps,
        "fold_patterns": arrange_maps(by_fold.swapaxes(2, 3)),
        "diagnostics": {
            key: arrange(each[:, :, 0], layout, has_pairs)
            for key, each in found.diagnostics.items()
        },
    }
