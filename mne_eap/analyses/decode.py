"""Cross-validated decoding over time."""

from inspect import signature
from types import SimpleNamespace
from typing import Any

import mne
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ..estimators.kernel_model import Seed
from ..io.messages import Verbose
from ..results.decoding import DecodingResult
from .loop import conclude, run_folds
from .study import plan_study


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
    n_permutations: int = 0,
    test: Any = None,
    test_y: ArrayLike | None = None,
    test_groups: ArrayLike | None = None,
    pseudo_trials: int | None = None,
    whiten: bool = False,
    info: mne.Info | None = None,
    tmin: float = 0.0,
    picks: Any = None,
    window: float | None = None,
    step: float | None = None,
    intervals: ArrayLike | None = None,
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
    y : array, shape (n_trials,) | None
        The labels, or a regressor's target. None is the event names of ``Epochs``.
    contrast : tuple | None
        The conditions to decode, two or more; ``("a", "b")`` maps a minus b. Each selects trials
        as it would in ``epochs[...]``: an event name, a tag, a list to pool or a metadata query.
        With ``y``, they select among its labels. None decodes all the labels.
    estimator : estimator | None
        A classifier or regressor, as for :class:`EAPSlidingEstimator`. None is
        ``make_pipeline(StandardScaler(), SVC())``; :func:`make_grid_search` gives a tuned one.
    cv : int | splitter | iterable of (train, test)
        A number of folds is stratified for classes, unshuffled, and grouped if there are
        ``groups``. Indices count the trials that ``contrast`` selects.
    groups : array, shape (n_trials,) | None
        Trials of one group, such as a run, stay on one side of each fold. A search whose own
        ``cv`` splits by groups gets them too.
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
    n_permutations : int
        How often to refit everything, tuning included, on labels that are shuffled within
        ``groups``; groups that each have one label are exchanged whole. It gives corrected p-values
        for the first metric and a mask for the pattern.
    test : as ``epochs`` | None
        Other trials to test on, in place of ``cv``: all of ``epochs`` then train the model.
        ``contrast`` applies to both. With ``generalize`` or ``intervals`` they may start and end
        at other times.
    test_y, test_groups : array, shape (n_test_trials,) | None
        The labels of ``test``, and the groups within which permutations shuffle them.
    pseudo_trials : int | None
        The number of trials of one class to average into each example, drawn at random on each
        side of each fold. Trials that are left over are not used in that fold.
    whiten : bool
        Whether to apply multivariate noise normalisation: to whiten the channels by the
        Ledoit-Wolf covariance of the noise in the training trials, averaged over windows.
    info, tmin, picks, window, step, intervals, method, n_jobs, verbose
        As for :class:`EAPSlidingEstimator`. ``info`` and ``tmin`` describe ``epochs``.
    rng : int | numpy.random.Generator | None
        Seeds the repeats, the pseudo-trials, the permutations and ``method="paper"``.

    Returns
    -------
    result : DecodingResult
        Scores, held-out decision values and patterns.
    """
    study = plan_study(SimpleNamespace(**locals()))
    return conclude(study, run_folds(study))


def complete(*arguments: Any, **options: Any) -> SimpleNamespace:
    """Return arguments for :func:`decode`, with its defaults for the rest."""
    asked = signature(decode).bind(*arguments, **options)
    asked.apply_defaults()
    return SimpleNamespace(**asked.arguments)
