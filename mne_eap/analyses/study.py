"""An analysis that has been checked and planned, but not yet run."""

from dataclasses import dataclass
from numbers import Integral
from types import SimpleNamespace
from typing import Any

import mne
import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from ..boundary.domains import read_trials
from ..boundary.labels import read_classes
from ..boundary.layout import Layout
from ..boundary.recording import Recording
from ..boundary.verbosity import Verbose, at_level
from ..estimators import reading
from ..estimators.kernel_model import draw_seeds
from ..estimators.search import Search
from .fold import Fold
from .plan import Planner, name_metrics, name_positive
from .sample import Sample, check_transfer, read_groups, read_sample
from .settings import note_settings
from .shuffles import Shuffles, draw_shuffles
from .splits import Split, check_groups_apart, check_repeats_differ, make_splits

# A fit of less work than this, about a millisecond, is mostly Python, at which threads take turns.
_SMALL_FIT = 3e7
_MANY_FITS = 20_000  # enough small fits to pay for starting processes


@dataclass(frozen=True)
class Study:
    """Samples and folds; ``test`` is ``train`` itself in a cross-validation."""

    train: Sample
    test: Sample
    info: mne.Info | None  # of the input, before picking
    classes: np.ndarray | None
    planner: Planner
    folds: list[Fold]
    seeds: list[int]  # one for each window
    shuffles: Shuffles | None
    test_shuffles: Shuffles | None  # if the test trials are another set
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
    model, rng = reading.or_default(asked.estimator), np.random.default_rng(asked.rng)
    classify, size = is_classifier(model), 1 if asked.pseudo_trials is None else asked.pseudo_trials
    _check_options(model, asked.n_repeats, size, asked.n_permutations, asked.whiten)
    scorers = name_metrics(asked.scoring, classify)
    with at_level(asked.verbose):
        recording = read_trials(asked.epochs, asked.info, asked.tmin)
        other = None if asked.test is None else read_trials(asked.test)
    layout = Layout.of(recording, asked.picks, asked.window, asked.step, asked.intervals)
    model = reading.restrict_scalers(model, layout.info)
    train = read_sample(recording, layout, asked.y, asked.contrast, classify)
    if asked.estimator is None and train.bands[0].features.ndim > 1:
        raise ValueError(
            f"The trials have shape {layout.shape}. To decode each frequency pass an EpochsTFR, "
            "or to use them all at once, an estimator that starts with MNE's Vectorizer."
        )
    rows, labels, conditions = train.selection
    classes = read_classes(labels).classes if classify else None
    scorers = {name: name_positive(each, classes, conditions) for name, each in scorers.items()}
    groups = None if asked.groups is None else read_groups(recording, asked.groups, rows)
    inner_groups = groups if reading.is_tuned_by_groups(model) else None

    if other is None:
        held_out, test_groups, splits = train, None, _cross(asked, labels, groups, classify, rng)
    else:
        held_out, test_groups = _read_test_set(asked, other, train, classify, inner_groups)
        splits = [(np.arange(len(rows)), np.arange(len(held_out.selection.rows)))] * asked.n_repeats
    if size == 1:
        check_repeats_differ(splits, asked.n_repeats, asked.cv if other is None else None, groups)

    planner = Planner(train, held_out, inner_groups, model, asked.method, scorers, size, rng)
    folds = [planner.fold(*split) for split in splits]
    seeds = draw_seeds(rng, len(train.windows))
    shuffles = test_shuffles = None
    if count := asked.n_permutations:
        sides = [side for split in splits for side in split] if other is None else []
        shuffles = draw_shuffles(labels, classify, groups, sides, count, rng)
        if other is not None:
            test_shuffles = draw_shuffles(
                held_out.selection.y, classify, test_groups, [], count, rng
            )
    n_test_trials = None if other is None else len(held_out.selection.rows)
    return Study(
        train=train,
        test=held_out,
        info=recording.info,
        classes=classes,
        planner=planner,
        folds=folds,
        seeds=seeds,
        shuffles=shuffles,
        test_shuffles=test_shuffles,
        generalize=asked.generalize,
        whiten=asked.whiten,
        n_jobs=asked.n_jobs,
        verbose=asked.verbose,
        settings=note_settings(asked, model, groups, n_test_trials),
    )


def _cross(
    asked: SimpleNamespace,
    labels: np.ndarray,
    groups: np.ndarray | None,
    classify: bool,
    rng: np.random.Generator,
) -> list[Split]:
    if asked.test_y is not None or asked.test_groups is not None:
        raise ValueError("test_y or test_groups was given without test.")
    splits = make_splits(asked.cv, labels, groups, classify, asked.n_repeats, rng)
    if groups is not None:
        check_groups_apart(splits, groups, asked.cv)
    return splits


def _read_test_set(
    asked: SimpleNamespace,
    other: Recording,
    train: Sample,
    classify: bool,
    inner_groups: np.ndarray | None,
) -> tuple[Sample, np.ndarray | None]:
    """Return the test trials and their groups."""
    needless = asked.groups is not None and inner_groups is None and not asked.n_permutations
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
    if whiten and reading.scales_by_channel_type(model):
        raise ValueError(
            "whiten=True frees the channels of their units, which the estimator's Scaler would "
            "then take for volts and tesla. Leave it out, or use StandardScaler."
        )
