"""An analysis that has been checked and planned, but not yet run."""

from dataclasses import dataclass
from functools import partial
from numbers import Integral
from types import SimpleNamespace
from typing import Any

import mne
import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from ..core.drift import progress_in_class
from ..estimators import inspection
from ..estimators.kernel_model import draw_seeds
from ..estimators.scoring import ONE_SIDED, own_scoring, resolve_scorer, resolve_searches
from ..estimators.search import Search
from ..io.features import FeatureLayout
from ..io.labels import read_classes
from ..io.messages import Verbose, at_level, logger, warn
from ..io.trials import TrialData, read_trials
from ..results.methods import describe_dependence
from .dependence import Dependence, check_transfer, find_dependence, neighbours_are_alike
from .fold import Fold
from .metrics import name_metrics, standard_name
from .plan import Planner
from .pseudo_trials import check_copies_even
from .sample import Sample, read_groups, read_sample
from .settings import note_dependence, note_settings
from .shuffles import Permutations, TooFewUnits, draw_permutations
from .size import check_size
from .splits import Split, check_repeats_differ, follows_order, make_splits

# A fit of less work than this, about a millisecond, is mostly Python, at which threads take turns.
_SMALL_FIT = 3e7
_MANY_FITS = 20_000  # enough small fits to pay for starting processes


@dataclass(frozen=True)
class Study:
    """Samples and folds; ``test`` is ``train`` itself in a cross-validation."""

    train: Sample
    test: Sample
    test_units: np.ndarray  # test trials that share a number are not independent
    info: mne.Info | None  # of the input, before picking
    classes: np.ndarray | None
    metric: str | None  # the name of the first, if it is a known one
    planner: Planner
    folds: list[Fold]
    seeds: list[int]  # one for each window
    shuffles: Permutations | None  # of the test trials, for the scores
    # Of the training trials. They cross the folds, since a shuffle within them would leave slow
    # drift out of the null.
    pattern_shuffles: Permutations | None
    generalize: bool
    whiten: bool
    n_jobs: int | None
    verbose: Verbose
    settings: dict[str, Any]  # plain values, for the result to keep

    def suits_threads(self, n_features: float, n_fits: int) -> bool:
        """Whether threads would run ``n_fits`` sooner than processes."""
        trainer = self.folds[0].trainer
        if isinstance(trainer.recipe, Search):
            n_fits *= trainer.recipe.n_kernels
        is_small = len(trainer.y) ** 2 * (n_features + 100) < _SMALL_FIT
        return trainer.compiled and not (is_small and n_fits > _MANY_FITS)


def plan_study(asked: SimpleNamespace) -> Study:
    """Check what was ``asked``, which is every argument of :func:`decode`, and prepare the fits."""
    model, rng = inspection.or_default(asked.estimator), np.random.default_rng(asked.rng)
    classify, size = is_classifier(model), 1 if asked.pseudo_trials is None else asked.pseudo_trials
    _check_options(model, asked.n_repeats, size, asked.n_permutations, asked.whiten)
    scorers = name_metrics(asked.scoring, classify)
    with at_level(asked.verbose):
        trial_data = read_trials(asked.epochs, asked.info, asked.tmin)
        other = None if asked.test is None else read_trials(asked.test)
    layout = FeatureLayout.of(trial_data, asked.picks, asked.window, asked.step, asked.intervals)
    model = inspection.restrict_scalers(model, layout.info)
    train = read_sample(trial_data, layout, asked.y, asked.contrast, classify)
    if asked.estimator is None and train.bands[0].features.ndim > 1:
        raise ValueError(
            f"The trials have shape {layout.shape}. To decode each frequency pass an EpochsTFR, "
            "or to use them all at once, an estimator that starts with MNE's Vectorizer."
        )
    rows, labels, conditions = train.selection
    classes = read_classes(labels).classes if classify else None
    groups = None if asked.groups is None else read_groups(trial_data, asked.groups, rows)
    dependence = find_dependence(train, groups, classify)
    tuned_by_groups = groups is not None and inspection.is_tuned_by_groups(model)

    if isinstance(asked.cv, Integral) and not tuned_by_groups and dependence.has_lone_groups:
        # Such groups only say that the trials are independent.
        dependence = dependence._replace(groups=None)

    if other is None:
        check_size(asked, train, train)
        train, dependence, splits = _cross(asked, train, dependence, classify, rng)
        held_out, test_dependence = train, dependence
    else:
        held_out, test_groups = _read_test_set(asked, other, train, classify, tuned_by_groups)
        check_size(asked, train, held_out)
        test_dependence = find_dependence(held_out, test_groups, classify)
        splits = [(np.arange(len(rows)), np.arange(len(held_out.selection.rows)))] * asked.n_repeats
    if size == 1:
        cv = asked.cv if other is None else None
        check_repeats_differ(splits, asked.n_repeats, cv, dependence.groups)
    else:
        check_copies_even(train.selection.y, dependence.is_copy)
        check_copies_even(held_out.selection.y, test_dependence.is_copy)

    first = next(iter(scorers.values()))
    metric = standard_name(own_scoring(model) if first is None else first)
    positive = conditions[0] if conditions else None
    scorers = {
        name: resolve_scorer(each, classes, positive) if each in ONE_SIDED else each
        for name, each in scorers.items()
    }
    planner = Planner(
        train=train,
        test=held_out,
        inner_groups=dependence.groups if tuned_by_groups else None,
        model=resolve_searches(model, classes, positive),
        method=asked.method,
        scorers=scorers,
        size=size,
        rng=rng,
    )
    folds = [planner.fold(*split) for split in splits]
    seeds = draw_seeds(rng, len(train.windows))

    shuffles = pattern_shuffles = None
    if asked.n_permutations:
        draw = partial(draw_permutations, classify=classify, count=asked.n_permutations, rng=rng)
        sides = [side for split in splits for side in split] if other is None else []
        times = _times_to_keep(asked, train, dependence) if classify and other is None else None
        shuffles = draw(held_out.selection.y, dependence=test_dependence, sides=sides, times=times)
        try:
            pattern_shuffles = draw(train.selection.y, dependence=dependence, sides=[])
        except TooFewUnits as error:  # with a test set, its scores can still be tested
            warn(f"The pattern is not tested. For the training trials, {error}")

    n_test_trials = None if other is None else len(held_out.selection.rows)
    settings = note_settings(asked, model, dependence.groups, n_test_trials)
    settings |= note_dependence(test_dependence, len(rows) - len(train.selection.rows), shuffles)
    with at_level(asked.verbose):
        for sentence in describe_dependence(settings):
            logger.info(sentence)
    return Study(
        train=train,
        test=held_out,
        test_units=test_dependence.units,
        info=trial_data.info,
        classes=classes,
        metric=metric,
        planner=planner,
        folds=folds,
        seeds=seeds,
        shuffles=shuffles,
        pattern_shuffles=pattern_shuffles,
        generalize=asked.generalize,
        whiten=asked.whiten,
        n_jobs=asked.n_jobs,
        verbose=asked.verbose,
        settings=settings,
    )


def _cross(
    asked: SimpleNamespace,
    sample: Sample,
    dependence: Dependence,
    classify: bool,
    rng: np.random.Generator,
) -> tuple[Sample, Dependence, list[Split]]:
    """Make the folds, and leave out the epochs that would lie on both sides of one."""
    if asked.test_y is not None or asked.test_groups is not None:
        raise ValueError("test_y or test_groups was given without test.")
    kept = dependence.kept
    if kept.mean() < 0.5:
        raise ValueError(
            f"Overlapping epochs share their labels, and {np.sum(~kept)} of the {len(kept)} also "
            "overlap an epoch of another block or group. Too few are left that a fold could keep "
            "apart. Cut the epochs with less overlap, or use longer blocks."
        )
    splits = make_splits(asked.cv, sample.selection.y, dependence, classify, asked.n_repeats, rng)
    places = np.cumsum(kept) - 1
    splits = [(places[train[kept[train]]], places[test[kept[test]]]) for train, test in splits]
    return sample.of_trials(kept), dependence.of_trials(kept), splits


def _times_to_keep(
    asked: SimpleNamespace, sample: Sample, dependence: Dependence
) -> np.ndarray | None:
    """Return the trials' times, if each permutation must keep its classes in that order.

    The span of time that an unshuffled, stratified fold covers depends on the labels. If the signal
    drifts, a permutation needs the folds that its own labels would get.
    """
    is_stratified = dependence.groups is None and follows_order(asked.cv, asked.n_repeats)
    if not (is_stratified and neighbours_are_alike(sample)):
        return None
    y = sample.selection.y
    if not dependence.looks_sorted:
        return np.arange(len(y))
    return progress_in_class(y[:, np.newaxis] == np.unique(y))


def _read_test_set(
    asked: SimpleNamespace,
    other: TrialData,
    train: Sample,
    classify: bool,
    tuned_by_groups: bool,
) -> tuple[Sample, np.ndarray | None]:
    """Return the test trials and their groups."""
    needless = asked.groups is not None and not tuned_by_groups and not asked.n_permutations
    if asked.cv not in (5, None) or needless:
        raise ValueError("With test, all of epochs train the model. Leave out cv and groups.")
    if asked.test_y is None and (asked.y is not None or other.event_names is None):
        raise ValueError("test needs its labels in test_y, unless both sets use event names.")
    may_move = asked.generalize or asked.intervals is not None
    layout = train.layout.at_times_of(other) if may_move else train.layout
    test = read_sample(other, layout, asked.test_y, asked.contrast, classify)
    check_transfer(train, test, classify)
    groups = asked.test_groups
    return test, None if groups is None else read_groups(other, groups, test.selection.rows)


def _check_options(
    model: BaseEstimator, n_repeats: Any, size: Any, n_permutations: Any, whiten: bool
) -> None:
    if not (is_classifier(model) or is_regressor(model)):
        raise TypeError(f"The estimator must be a classifier or a regressor; got {model!r}.")
    for name, count, least in (
        ("n_repeats", n_repeats, 1),
        ("pseudo_trials", size, 1),
        ("n_permutations", n_permutations, 0),
    ):
        if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < least:
            raise ValueError(f"{name} must be a whole number, {least} or more; got {count!r}.")
    if size > 1 and not is_classifier(model):
        raise ValueError("pseudo_trials averages within classes, and a regressor has none.")
    if whiten and inspection.scales_by_channel_type(model):
        raise ValueError(
            "whiten=True frees the channels of their units, which the estimator's Scaler would "
            "then take for volts and tesla. Leave it out, or use StandardScaler."
        )
