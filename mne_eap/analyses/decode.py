"""Cross-validated decoding over time."""

import math
from inspect import signature
from typing import Any

import mne
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ..core.parts import (
    align_signs,
    choose_part,
    find_scales,
    has_shift,
    mean_axis_terms,
    pool_folds,
    select_part,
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
    """Cross-validate a kernel SVM in each time window, and compute its activation patterns.

    A pattern shows at which channels the conditions differ, and has two parts. The *shift* is a
    difference between the conditions' means. The *spread* is a difference in trial-to-trial
    variance, such as activity that is not phase-locked.

    Scaling, tuning and noise normalisation are fitted to the training trials of each fold, and
    training trials are never averaged with test trials. Trials that depend on each other are
    detected: copies, overlapping epochs with the same label, and blocks of one condition. A set of
    such trials is never split between training and test, and is permuted as a whole. An error is
    raised if there are too few independent sets.

    Parameters
    ----------
    epochs : mne.Epochs | mne.time_frequency.EpochsTFR | list of mne.SourceEstimate | array | dict
        The trials, which are not modified. An array has shape (n_trials, n_channels, n_times). Each
        frequency of an ``EpochsTFR`` is decoded separately. With source estimates, one for each
        trial, the sources take the place of the channels. To decode across subjects, pass a dict
        that maps each subject's name to any of these. Each subject's trials are then scaled
        separately, and each fold tests on whole subjects that it was not trained on.
    y : array, shape (n_trials,) | str | None
        The class label of each trial or, for a regressor, its continuous target. A string names the
        column of the metadata that holds these values. If None, the event names of the epochs are
        the labels.
    contrast : tuple | None
        The conditions to decode, two or more. With ``("a", "b")``, the pattern is a minus b. Each
        condition selects trials as it would in ``epochs[...]``: it is an event name, a tag, a list
        of these to pool, or a metadata query. If ``y`` is given, names and tags refer to the labels
        in ``y``. The result lists the conditions in the order given. If None, all the labels are
        decoded, in sorted order.
    estimator : estimator | None
        The classifier or regressor to fit in each window, as for :class:`EAPSlidingEstimator`. If
        None, :class:`AdaptiveSVC` is used. For an SVM with tuned hyperparameters, pass the result
        of :func:`make_grid_search`.
    cv : int | splitter | iterable of (train, test)
        The number of folds, a scikit-learn splitter, or the training and test indices of each fold.
        Given a number, the folds are not shuffled, are stratified for a classifier, and keep any
        ``groups`` together. They are shuffled if the trials are known to have been sorted by a
        continuous ``y`` after the recording. Indices refer to the trials that ``contrast`` selects,
        not to all the epochs.
    groups : array, shape (n_trials,) | str | None
        The group of each trial, such as its run. The trials of one group are never split between
        the training and the test set. A string names a column of the metadata. If the estimator is
        a parameter search whose own ``cv`` splits by groups, it is given these groups too.
    n_repeats : int
        The number of times to repeat the cross-validation. If it is above 1, each repeat draws new
        pseudo-trials and, if ``cv`` is a number, new shuffled folds.
    scoring : str | callable | list | dict | None
        The metric: a scikit-learn scorer or its name, or ``"pearson"`` for the correlation of a
        regressor's predictions with ``y``. A list or a dict gives several metrics. ``"auto"`` means
        ``"roc_auc"`` for a classifier and ``"pearson"`` for a regressor. With more than two
        classes, ``"roc_auc"`` is the mean over all pairs of classes. For metrics that have a
        positive class, such as ``"f1"``, that class is the first condition of ``contrast``. Without
        a contrast it is the label 1 or, if there is no such label, the last label in sorted order.
        If None, the estimator's own ``score`` method is used.
    generalize : bool
        Whether to test each window's model on every window (temporal generalization).
    patterns : bool | list of (label, label)
        Which patterns to compute. True computes them for every pair of classes. If that would take
        more memory than both 1 GiB and the trials themselves, only the first pair gets a pattern. A
        list names the pairs of classes to compute them for. False is faster and gives the same
        scores, but the result has no patterns.
    n_permutations : int
        The number of permutations; 0 runs no test. Each permutation repeats the whole fit,
        including any tuning, with shuffled labels. Labels are shuffled within ``groups``; if every
        group has a single label, whole groups exchange their labels instead. The result then has
        p-values for the first metric, corrected for multiple comparisons, and a mask of where the
        pattern is significant.
    test : as ``epochs`` | None
        A separate set of trials to test on, instead of cross-validating. The model is then trained
        on all of ``epochs``. ``contrast`` selects the trials of both sets. With ``generalize`` or
        ``intervals``, the test epochs may start and end at other times than the training epochs.
    test_contrast : tuple | None
        Other conditions to test on (cross-decoding). Each is scored as the condition at the same
        position in ``contrast``. Their trials are taken from ``test`` if it is given. Otherwise
        they are taken from ``epochs``, with cross-validation.
    test_y, test_groups : array, shape (n_test_trials,) | str | None
        The label and the group of each trial of ``test``, in the same form as ``y`` and ``groups``.
        Permutations shuffle the test labels within these groups.
    confounds : str | list of str | array, shape (n_trials[, n_confounds]) | None
        Variables whose effect is removed by linear regression within each fold, given as names of
        metadata columns or as values. Text and categorical columns are dummy-coded. The patterns
        describe the data after this removal. Confounds cannot be combined with
        ``features="covariance"``.
    pseudo_trials : int | None
        The number of trials of one class to average into each pseudo-trial. The trials are drawn at
        random, separately from each fold's training set and test set. Trials that are left over are
        not used in that fold. If None, single trials are decoded.
    whiten : bool
        Whether to apply multivariate noise normalisation before the estimator. The channels are
        whitened with the Ledoit-Wolf covariance of the training trials, pooled over windows. The
        default estimator already does this where it helps. With ``features="samples"``, the
        whitening is more strongly regularised and is fitted within each window. With
        ``features="covariance"``, the channels are always whitened.
    info, tmin, picks, window, step, intervals, features, method, n_jobs, verbose
        As for :class:`EAPSlidingEstimator`. ``info`` and ``tmin`` describe ``epochs`` if it is an
        array.
    bands : dict | list of (float, float) | None
        Frequency bands in Hz, such as ``{"alpha": (8, 13)}``. The epochs are filtered into each
        band as by ``epochs.filter``, and each band is decoded separately, so the result has an axis
        of frequencies. To decode the power in the bands, also pass ``features="covariance"``. A
        filter smears each sample over half the filter's length, both forwards and backwards in
        time. The epochs must be at least as long as each filter.
    rng : int | numpy.random.Generator | None
        The seed or generator for the shuffled folds of repeats, the pseudo-trials, the permutations
        and the random starts of ``method="paper"``.

    Returns
    -------
    result : DecodingResult
        The scores, the decision values of the test trials, the patterns, the dissimilarities
        between the classes and the confusion matrices.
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
        """Drop the axis of patches, and move the axis of folds or trials to the front."""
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
    """Return the RDM and confusions in the order of ``classes``, or why each is missing."""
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
    """Average the shifts and the axes over the folds, and return the result's pattern fields."""
    scales, sliding = find_scales(found.deviations, layout.sliding), layout.sliding
    evidence = pool_folds(found.evidence[:, :, 0], axis=2)
    spreading, means = select_part(evidence), found.maps.mean(axis=3)
    by_fold = np.empty(found.maps.shape[:-1])
    for pair in range(by_fold.shape[-1]):
        parts_by_fold = found.maps[..., pair, :].transpose(3, 0, 1, 4, 2)
        shares = mean_axis_terms(parts_by_fold[..., 1:, :], scales, has_shift(evidence))
        mean = (parts_by_fold[..., 0, :].mean(axis=0), shares.mean(axis=0), evidence[..., pair, :])
        flips, axes = align_signs(*mean, scales, sliding)
        means[..., pair, 1:] = axes.mT
        by_fold[..., pair] = np.moveaxis(
            signs[pair]
            * flips
            * choose_part(parts_by_fold[..., 0, :], shares, spreading[..., pair]),
            0,
            -1,
        )

    def arrange_maps(values: np.ndarray, has_pairs: bool = has_pairs) -> np.ndarray:
        """Unflatten the features (the last axis but one), and order the axes as in a result."""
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
