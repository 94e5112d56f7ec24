"""The arguments of an analysis, checked and turned into folds that are ready to run."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from ..core.drift import progress_in_class
from ..estimators import inspection
from ..estimators.budget import has_room
from ..estimators.factory import make_window_fitter
from ..estimators.fitter import BlockResult, Fitter
from ..estimators.kernel_model import draw_seeds
from ..estimators.patterns import Request, check_features_method
from ..estimators.runner import Fold, Index, run
from ..estimators.scoring import (
    ONE_SIDED,
    make_metric,
    needs_model,
    own_scoring,
    resolve_scorer,
    resolve_searches,
)
from ..io.confounds import Confounds, check_test_size
from ..io.labels import (
    count_classes,
)
from ..io.messages import at_level, check_memory, logger
from ..io.pairs import Pair, Places, locate_pairs
from ..io.windows import are_same_times
from .dependence import is_autocorrelated
from .metrics import name_metrics, standard_name
from .permutations import Permutations, draw_permutations
from .splits import (
    Split,
    check_copies_even,
    check_repeats_differ,
    draw_examples,
    follows_order,
)
from .trial_sets import TrialSets


@dataclass(eq=False, repr=False)
class Analysis(TrialSets):
    """The checked arguments of :func:`decode`, and the folds and permutations made from them.

    Nothing is fitted until ``run`` is called. A fold's training indices refer to the trials in
    ``training``, and its test indices to the trials in ``held_out``. In an ordinary
    cross-validation these two are the same object, and so are ``dependence`` and
    ``test_dependence``.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self.n_averaged = 1 if self.pseudo_trials is None else self.pseudo_trials
        self._check_options()
        self.scorers = name_metrics(self.scoring, self.classify)
        splits = self._read_and_split()
        self.regressors, self.confound_names = self._read_confounds()
        del self._inputs  # only the windows are needed from here on
        if self.n_averaged == 1:
            cv = None if self.is_transfer else self.cv
            check_repeats_differ(splits, self.n_repeats, cv, self.dependence.groups)
        else:
            check_copies_even(self.training.y, self.dependence.is_copy)
            check_copies_even(self.held_out.y, self.test_dependence.is_copy)
        self._resolve_metrics()
        self.folds = [self._make_fold(*split, check=k == 0) for k, split in enumerate(splits)]
        self.seeds = draw_seeds(self.random, len(self.training.windows), self.method)
        self.permutations = self._draw_permutations(splits) if self.n_permutations else None

    @property
    def shares_factors(self) -> bool:
        """Whether all permutations can reuse one matrix factorisation for each window and fold."""
        return (
            self.permutations is not None
            and self.permutations.fixed_folds
            and self.held_out is self.training
            and not self.generalize
            and all(self._shares_fits(fold) and fold.fitter.shares_factors for fold in self.folds)
        )

    def run(
        self,
        label: str,
        folds: list[Fold],
        patches: list[np.ndarray] | None = None,
        permutations: Permutations | None = None,
        request: Request | None = None,
        keep: Sequence[str] = (),
    ) -> Iterator[tuple[Index, Sequence[BlockResult]]]:
        """Fit ``folds`` with the runner, and score them if they have metrics."""
        n_channels = len(self.layout.picks) if patches is None else max(map(len, patches))
        self.layout.check_size(len(self.training.y), n_channels)
        test = all_test = None
        if folds[0].metrics:
            test = self.held_out.windows
            if self.generalize:
                same = are_same_times(self.layout.windows.times, self.held_out.layout.windows.times)
                test, all_test = test if same and permutations is None else None, test
        options: dict[str, Any] = {}
        if permutations is not None and permutations.fixed_folds and self._shares_fits(folds[0]):
            options["by_label"] = permutations.by_label(
                (self.held_out if folds[0].metrics else self.training).y
            )
        elif permutations is not None:
            options["trial_orders"] = permutations.orders
        if patches is not None and inspection.has_channel_scaler(self.model):
            options["folds_of_set"] = partial(self._narrow_scalers, folds, patches)
        return run(
            folds,
            self.layout.feature_sets(patches),
            self.training.windows,
            test,
            all_test,
            whiten=self.whiten and self.features == "mean",
            patterns=request,
            keep=keep,
            n_jobs=self.n_jobs,
            progress=(label, self.verbose, 0),
            **options,
        )

    def choose_mapped(self, n_features: int, n_fits: int, n_components: int) -> list[Pair]:
        """Choose the pairs of classes whose patterns are computed, within the memory limit.

        Each window has ``n_fits`` fits, each with a pattern of ``n_features`` values.
        """
        if self.classes is None:
            return []
        # Each fit, and the mean of the fits, holds a shift, the axes of spread and copies of the
        # part that carries the effect.
        n_axes = 2 * n_components if self.features == "covariance" else 2
        n_values = math.prod(self.layout.grid) * n_features * (n_fits + 1) * (n_axes + 3)
        if self.named_pairs is not None:
            request = f"Mapping {len(self.named_pairs)} pairs"
            check_memory(len(self.named_pairs) * n_values, request, "Name fewer pairs in patterns.")
            return self.named_pairs
        if not self.patterns or has_room(len(self.pairs), n_values, self.training.windows):
            return self.pairs
        with at_level(self.verbose):
            logger.info(
                f"The patterns of {len(self.pairs)} pairs would take too much memory, so only "
                f"{self.pairs[0]} is mapped. To map other pairs, name them in patterns=[...]."
            )
        return self.pairs[:1]

    def locate(self, pairs: list[Pair]) -> Places:
        """Return the index and sign of each pair among the fitted SVMs. A regression has one."""
        if self.classes is None:
            return Places(np.zeros(1, int), np.ones(1, int))
        return locate_pairs(self.classes, pairs)

    def request(self, pairs: list[Pair], n_components: int = 1) -> Request | None:
        """Return the request for the patterns of ``pairs``, if any are wanted."""
        if not self.patterns:
            return None
        return Request(False, self.seeds, n_components, self.locate(pairs).indices)

    def fold_of_all_trials(self) -> Fold:
        """Prepare a fit to all the training trials, which has a pattern and no score."""
        members = self._draw_training(np.arange(len(self.training.y)))
        fitter = self._make_fitter(self.model, members)
        return Fold(
            fitter,
            members,
            members,
            fitter.y,
            confounds=self.regressors and Confounds(*[self.regressors.train] * 2),
        )

    def _shares_fits(self, fold: Fold) -> bool:
        """Whether permutations that keep the folds fixed can reuse most of each fit."""
        if self.n_averaged > 1 or any(map(needs_model, fold.metrics)):
            return False
        moves_test_alone = self.held_out is not self.training and bool(fold.metrics)
        return moves_test_alone or fold.fitter.shares_gram

    def _narrow_scalers(
        self, folds: list[Fold], patches: list[np.ndarray], index: int
    ) -> list[Fold]:
        """Return the folds for one feature set, with MNE's ``Scaler`` limited to its channels."""
        model = inspection.narrow_scalers(
            self.model, patches[index % len(patches)], len(self.layout.picks)
        )
        return [fold._replace(fitter=self._make_fitter(model, fold.train)) for fold in folds]

    def _check_options(self) -> None:
        model, size = self.model, self.n_averaged
        if not (is_classifier(model) or is_regressor(model)):
            raise TypeError(f"The estimator must be a classifier or a regressor; got {model!r}.")
        for name, count, least in (
            ("n_repeats", self.n_repeats, 1),
            ("pseudo_trials", size, 1),
            ("n_permutations", self.n_permutations, 0),
        ):
            if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < least:
                raise ValueError(f"{name} must be a whole number, {least} or more; got {count!r}.")
        if size > 1 and not is_classifier(model):
            raise ValueError("pseudo_trials averages within classes, and a regressor has none.")
        check_features_method(self.method, self.features)
        # The kernel for covariances always whitens.
        self.whiten = self.whiten and self.features != "covariance"
        if self.whiten and inspection.scales_by_channel_type(model):
            raise ValueError(
                "whiten=True makes the channels unitless, but the estimator's Scaler assumes that "
                "they are in volts and tesla. Leave out whiten, or use StandardScaler."
            )

    def _resolve_metrics(self) -> None:
        """Set the positive class of metrics such as F1, including those of a parameter search."""
        first = next(iter(self.scorers.values()))
        self.metric_name = standard_name(own_scoring(self.model) if first is None else first)
        positive = (self.training.conditions or [None])[0]
        self.scorers = {
            name: resolve_scorer(each, self.classes, positive) if each in ONE_SIDED else each
            for name, each in self.scorers.items()
        }
        self.given_model, self.model = (
            self.model,
            resolve_searches(self.model, self.classes, positive),
        )

    def _make_fold(self, train_rows: np.ndarray, test_rows: np.ndarray, check: bool) -> Fold:
        """Build a fold's training and test examples, its fitter and its metrics."""
        train = self._draw_training(train_rows)
        fitter = self._make_fitter(self.model, train, check)
        test = draw_examples(test_rows, self.held_out.y, self.n_averaged, self.random)
        y = self.held_out.y[test[:, 0]]
        _check_scorable(self.scorers, fitter.classes, y)
        metrics = [
            make_metric(each, self.model, fitter.classes, y) for each in self.scorers.values()
        ]
        fold = Fold(fitter, train, test, y, metrics, confounds=self.regressors)
        if fold.test_confounds is not None:
            check_test_size(fold.test_confounds)
        return fold

    def _draw_training(self, rows: np.ndarray) -> np.ndarray:
        y, groups = self.training.y, self.dependence.groups if self.tunes_by_groups else None
        if self.classes is not None and len(np.unique(y[rows])) < len(self.classes):
            raise ValueError(
                f"A fold would train on {count_classes(y[rows])} alone, out of {count_classes(y)}. "
                "Every training set needs trials of each class, so choose other folds or groups."
            )
        return draw_examples(rows, y, self.n_averaged, self.random, groups)

    def _make_fitter(
        self, model: BaseEstimator, members: np.ndarray, check: bool = False
    ) -> Fitter:
        rows, params = members[:, 0], {}
        if self.tunes_by_groups and self.dependence.groups is not None:
            params[inspection.groups_key(model)] = self.dependence.groups[rows]
        y = self.training.y[rows]
        return make_window_fitter(model, y, self.layout, params, check, self.whiten)

    def _draw_permutations(self, splits: list[Split]) -> Permutations:
        """Draw the permutations that test the scores.

        If the test trials are a separate set, only their labels are shuffled. Shuffling the
        training labels would test whether the training trials hold an effect, not whether that
        effect transfers to the test trials.
        """
        subsets, times, y = [], None, self.held_out.y
        if self.held_out is not self.training:
            subsets = [] if self.is_transfer else [test for _, test in splits]
        else:
            subsets = [subset for split in splits for subset in split]
            # The span of time that an unshuffled, stratified fold covers depends on the labels. If
            # the signal drifts, a permutation needs the folds that its own labels would get.
            in_order = self.dependence.groups is None and follows_order(self.cv, self.n_repeats)
            # Power always drifts in some source, and covariances pick that up even if no single
            # channel shows it.
            drifts = self.features == "covariance"
            if self.classify and in_order and (drifts or is_autocorrelated(self.training)):
                is_sorted = self.dependence.looks_sorted
                times = (
                    progress_in_class(y[:, np.newaxis] == self.classes)
                    if is_sorted
                    else np.arange(len(y))
                )
        shares = self._shares_fits(self.folds[0])
        return draw_permutations(
            y,
            self.classify,
            self.test_dependence,
            subsets,
            self.n_permutations,
            self.random,
            times,
            shares,
        )


def _check_scorable(scorers: dict[str, Any], classes: np.ndarray | None, y: np.ndarray) -> None:
    """Refuse a test set on which a metric would be undefined or have another chance level."""
    n_distinct = len(np.unique(y))
    if (
        classes is not None
        and n_distinct < len(classes)
        and "balanced_accuracy" in scorers.values()
    ):
        raise ValueError(
            f"balanced_accuracy needs test trials of each of the classes {classes.tolist()}, but a "
            f"fold has {count_classes(y)}. Use fewer, stratified folds, or scoring='accuracy'."
        )
    for name in ("r2", "pearson"):
        if n_distinct < 2 and name in scorers.values():
            raise ValueError(
                f"{name} needs y to vary within each test fold, but the {len(y)} test trial(s) of "
                "one fold have the same value. Use fewer folds, or "
                "scoring='neg_mean_squared_error'."
            )
