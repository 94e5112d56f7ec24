"""An analysis that has been checked and planned, but not yet run."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import mne
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from ..boundary.domains import read_trials
from ..boundary.labels import read_classes
from ..boundary.layout import Layout
from ..estimators import reading
from ..estimators.kernel_model import Seed, draw_seeds
from ..estimators.parallel import Verbose
from ..estimators.search import Search
from .fold import Fold
from .plan import Planner, name_metrics, name_positive
from .sample import Sample, check_transfer, read_groups, read_sample
from .settings import describe_cv, describe_model
from .shuffles import Shuffles, draw_shuffles
from .splits import check_groups_apart, check_repeats_differ, make_splits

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


def plan_study(
    epochs: Any,
    y: ArrayLike | None,
    *,
    contrast: Any = None,
    estimator: BaseEstimator | None = None,
    cv: Any = 5,
    groups: ArrayLike | None = None,
    n_repeats: int = 1,
    scoring: Any = "roc_auc",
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
) -> Study:
    """Check the arguments of :func:`decode`, and prepare all that does not need a fit."""
    seed = int(rng) if isinstance(rng, Integral) else None
    model, rng = reading.or_default(estimator), np.random.default_rng(rng)
    classify, size = is_classifier(model), 1 if pseudo_trials is None else pseudo_trials
    _check_options(model, n_repeats, size, n_permutations, whiten)
    scorers = name_metrics(scoring, classify)
    with mne.use_log_level(verbose):
        recording = read_trials(epochs, info, tmin)
        other = None if test is None else read_trials(test)
    layout = Layout.of(recording, picks, window, step, intervals)
    model = reading.restrict_scalers(model, layout.info)
    train = held_out = read_sample(recording, layout, y, contrast, classify)
    if estimator is None and train.bands[0].features.ndim > 1:
        raise ValueError(
            f"The trials have shape {layout.shape}. To decode each frequency pass an EpochsTFR, "
            "or to use them all at once, an estimator that starts with MNE's Vectorizer."
        )
    rows, labels, conditions = train.selection
    classes = read_classes(labels).classes if classify else None
    scorers = {name: name_positive(each, classes, conditions) for name, each in scorers.items()}
    groups = None if groups is None else read_groups(recording, groups, rows)
    tuned_by_groups = reading.is_tuned_by_groups(model)

    if other is None:
        if test_y is not None or test_groups is not None:
            raise ValueError("test_y or test_groups was given without test.")
        splits = make_splits(cv, labels, groups, classify, n_repeats, rng)
        if groups is not None:
            check_groups_apart(splits, groups, cv)
    else:
        if cv not in (5, None) or not (groups is None or tuned_by_groups or n_permutations):
            raise ValueError("With test, all of epochs train the model. Leave out cv and groups.")
        if test_y is None and (y is not None or other.event_names is None):
            raise ValueError("test needs its labels in test_y, unless both sets use event names.")
        test_layout = layout.at_times_of(other) if generalize or intervals is not None else layout
        held_out = read_sample(other, test_layout, test_y, contrast, classify)
        check_transfer(train, held_out, classify)
        if test_groups is not None:
            test_groups = read_groups(other, test_groups, held_out.selection.rows)
        splits = [(np.arange(len(rows)), np.arange(len(held_out.selection.rows)))] * n_repeats
    if size == 1:
        check_repeats_differ(splits, n_repeats, cv if other is None else None, groups)

    inner_groups = groups if tuned_by_groups else None
    planner = Planner(train, held_out, inner_groups, model, method, scorers, size, rng)
    folds = [planner.fold(*split) for split in splits]
    seeds = draw_seeds(rng, len(train.windows))
    shuffles = test_shuffles = None
    if n_permutations:
        sides = [side for split in splits for side in split] if other is None else []
        shuffles = draw_shuffles(labels, classify, groups, sides, n_permutations, rng)
    if n_permutations and other is not None:
        test_y = held_out.selection.y
        test_shuffles = draw_shuffles(test_y, classify, test_groups, [], n_permutations, rng)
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
        generalize=generalize,
        whiten=whiten,
        n_jobs=n_jobs,
        verbose=verbose,
        settings=describe_model(model)
        | {
            "cv": describe_cv(cv) if other is None else None,
            "n_groups": 0 if groups is None else len(np.unique(groups)),
            "n_repeats": int(n_repeats),
            "n_test_trials": None if other is None else len(held_out.selection.rows),
            "pseudo_trials": int(size) if size > 1 else None,
            "whiten": bool(whiten),
            "method": method,
            "n_permutations": int(n_permutations),
            "seed": seed,
        },
    )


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
