"""The arguments of an analysis, checked and turned into folds that are ready to run."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import mne
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor

from ..core.drift import progress_in_class
from ..estimators import inspection
from ..estimators.adaptive import or_default
from ..estimators.budget import has_room
from ..estimators.factory import make_window_fitter
from ..estimators.fitter import BlockResult, Fitter
from ..estimators.kernel_model import Seed, draw_seeds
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
from ..io.confounds import Confounds, check_separable, read_confounds
from ..io.features import FeatureLayout
from ..io.labels import (
    LabelledTrials,
    Selection,
    count_classes,
    read_classes,
    read_groups,
    select_test_trials,
    select_trials,
)
from ..io.messages import Verbose, advise, at_level, check_memory, logger, option
from ..io.pairs import Pair, Places, locate_pairs, name_pairs, read_pair
from ..io.subjects import pool_subjects, scale_subjects
from ..io.trials import TrialData, read_trials
from ..io.windows import are_same_times
from .dependence import check_transfer, find_dependence, is_autocorrelated, is_constant_within
from .metrics import name_metrics, standard_name
from .permutations import Permutations, draw_permutations
from .splits import (
    Split,
    check_copies_even,
    check_repeats_differ,
    count_folds,
    draw_examples,
    follows_order,
    make_splits,
)


@dataclass(eq=False, repr=False)
class Analysis:
    """The arguments of :func:`decode`, and what follows from them. Nothing is fitted until ``run``.

    ``training`` and ``held_out`` are the trials that the folds index. In a cross-validation they
    are one object, and so are ``dependence`` and ``test_dependence``.
    """

    epochs: Any
    y: ArrayLike | None
    contrast: Any
    estimator: BaseEstimator | None
    cv: Any
    groups: ArrayLike | None
    n_repeats: int
    scoring: Any
    generalize: bool
    patterns: Any
    n_permutations: int
    test: Any
    test_contrast: Any
    test_y: ArrayLike | None
    test_groups: ArrayLike | None
    confounds: Any
    pseudo_trials: int | None
    whiten: bool
    info: mne.Info | None
    tmin: float
    picks: Any
    window: float | None
    step: float | None
    intervals: ArrayLike | None
    features: str
    bands: Any
    method: str
    n_jobs: int | None
    rng: Seed
    verbose: Verbose

    def __post_init__(self) -> None:
        self.model = clone(or_default(self.estimator))
        self.classify, self.random = is_classifier(self.model), np.random.default_rng(self.rng)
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
    def is_transfer(self) -> bool:
        """Whether the model is tested on another set of trials."""
        return self.test is not None

    @property
    def shares_factors(self) -> bool:
        """Whether the permutations of a window's scores share one factorisation in each fold."""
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
        """Hand ``folds`` to the runner. Those that have metrics are tested."""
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
        """Return the pairs to map, given how many fits each window has of how many features."""
        if self.classes is None:
            return []
        # Each fit's shift and axes, their mean, and the part of each that carries the effect.
        n_axes = 2 * n_components if self.features == "covariance" else 2
        n_values = math.prod(self.layout.grid) * n_features * (n_fits + 1) * (n_axes + 3)
        if self.named_pairs is not None:
            request = f"Mapping {len(self.named_pairs)} pairs"
            check_memory(len(self.named_pairs) * n_values, request, "Name fewer in patterns.")
            return self.named_pairs
        if not self.patterns or has_room(len(self.pairs), n_values, self.training.windows):
            return self.pairs
        with at_level(self.verbose):
            logger.info(
                f"The patterns of {len(self.pairs)} pairs would take too much memory, so only "
                f"{self.pairs[0]} is mapped. Name others in patterns=[...]."
            )
        return self.pairs[:1]

    def locate(self, pairs: list[Pair]) -> Places:
        """Find ``pairs`` among those that are fitted. A regression has one SVM."""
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
        """Whether permutations that leave the trials in their folds can share most of each fit."""
        if self.n_averaged > 1 or any(map(needs_model, fold.metrics)):
            return False
        moves_test_alone = self.held_out is not self.training and bool(fold.metrics)
        return moves_test_alone or fold.fitter.shares_gram

    def _narrow_scalers(
        self, folds: list[Fold], patches: list[np.ndarray], index: int
    ) -> list[Fold]:
        """Return the folds for one feature set, with MNE's ``Scaler`` told of its channels."""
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
        self.whiten = self.whiten and self.features != "covariance"  # their kernel whitens anyway
        if self.whiten and inspection.scales_by_channel_type(model):
            raise ValueError(
                "whiten=True frees the channels of their units, which the estimator's Scaler would "
                "then take for volts and tesla. Leave it out, or use StandardScaler."
            )

    def _read_named_pairs(self) -> list[Pair] | None:
        """Return the pairs that ``patterns`` names, if it is a list."""
        given, classes = self.patterns, self.classes
        if isinstance(given, bool | np.bool_):
            return None
        is_list = isinstance(given, list | tuple) and given
        if (
            classes is None
            or not is_list
            or not all(isinstance(each, list | tuple) for each in given)
        ):
            raise TypeError(
                "patterns must be True, False or a list of pairs of classes, such as "
                f"[('a', 'b')]; got {given!r}."
            )
        try:
            pairs = [read_pair(classes, each) for each in given]
        except ValueError as error:
            raise ValueError(f"In patterns, each {error}") from None
        # As the result names them, so that their signs do not depend on how they were asked for.
        own = {frozenset(pair): pair for pair in self.pairs}
        return list(dict.fromkeys(own[frozenset(pair)] for pair in pairs))

    def _read_and_split(self) -> list[Split]:
        """Read the trials, find those that depend on each other, and make the splits."""
        is_pooled = isinstance(self.epochs, Mapping) or isinstance(self.test, Mapping)

        def read(trials: Any, info: mne.Info | None, tmin: float) -> TrialData:
            if not is_pooled:
                return read_trials(trials, info, tmin)
            return pool_subjects(
                trials if isinstance(trials, Mapping) else {"": trials}, info, tmin
            )

        with at_level(self.verbose):
            data = read(self.epochs, self.info, self.tmin)
            test_data = read(self.test, None, 0.0) if self.is_transfer else None
        self._inputs = (data, test_data or data)
        self.layout = FeatureLayout.of(
            data, self.picks, self.window, self.step, self.intervals, self.features, self.bands
        )
        self.input_info, self.model = (
            data.info,
            inspection.restrict_scalers(self.model, self.layout.info),
        )
        selection = select_trials(data, self.y, self.contrast, self.classify)
        tested, self.test_conditions = self._select_tested(test_data, selection[2]), None
        if tested is not None and self.test_contrast is not None:
            self.test_conditions = tested[2]
        self.n_subjects, self.centres_subjects = None, False
        if is_pooled:
            self._scale_subjects(selection, tested)
        if tested is not None and test_data is None:
            return self._cross_validate_contrasts(selection, tested)
        self._set_training(LabelledTrials.at(data, self.layout, *selection))
        self._find_dependence(self.training)
        if test_data is None or tested is None:
            return self._cross_validate()
        return self._read_test_set(test_data, tested)

    def _select_tested(self, data: TrialData | None, conditions: Any) -> Selection | None:
        """Select the trials of ``test``, or of ``test_contrast``, if they are any others."""
        if data is None:
            if self.test_y is not None or self.test_groups is not None:
                raise ValueError("test_y or test_groups was given without test.")
            if self.test_contrast is None:
                return None
            data, y = self._inputs[0], self.y
        elif (y := self.test_y) is None and isinstance(self.y, str):
            y = self.y
        elif y is None and (self.y is not None or data.event_names is None):
            raise ValueError("test needs its labels in test_y, unless both sets use event names.")
        if self.test_contrast is None:
            return select_trials(data, y, self.contrast, self.classify)
        return select_test_trials(data, y, self.test_contrast, conditions)

    def _scale_subjects(self, selection: Selection, tested: Selection | None) -> None:
        """Scale each of the pooled subjects apart, and keep each on one side of every fold."""
        (data, test_data), (rows, y, _) = self._inputs, selection
        assert data.subjects is not None
        assert test_data.subjects is not None
        if self.groups is not None or self.test_groups is not None:
            raise ValueError("With a dict of subjects, those are the groups. Leave out groups.")
        subjects = np.unique(data.subjects[rows], return_inverse=True)[1]
        self.n_subjects = int(subjects.max()) + 1
        # Where each subject has one label, their mean response is what is to be decoded.
        self.centres_subjects = not is_constant_within(y, subjects)
        if tested is not None and test_data is data:
            rows = np.union1d(rows, tested[0])
        self.layout.extract(data, rows)  # names any NaN, before a mean spreads it
        size = scale_subjects(data, rows, self.centres_subjects)
        if tested is not None and test_data is not data:
            if shared := set(data.subjects.tolist()) & set(test_data.subjects.tolist()):
                raise ValueError(f"The subjects {sorted(shared)} are in both epochs and test.")
            own = np.ones(test_data.data.shape[1:2] + size.shape[1:])
            own[self.layout.match_channels(test_data)] = size[self.layout.picks]
            scale_subjects(test_data, tested[0], self.centres_subjects, own)
            self.test_groups = test_data.subjects
            self.n_subjects += len(np.unique(test_data.subjects))
        elif self.cv in (5, None):
            self.cv = max(2, min(5, self.n_subjects))

    def _set_training(self, trials: LabelledTrials) -> None:
        self.training = trials
        self.n_dims = 1 + self.layout.feature_sets()[0].ndim
        if self.estimator is None and self.n_dims > 2:
            raise ValueError(
                f"The trials have shape {self.layout.shape}. To decode each frequency pass an "
                "EpochsTFR, or to use them all at once, an estimator that starts with MNE's "
                "Vectorizer."
            )
        self.classes = read_classes(self.training.y).classes if self.classify else None
        self.pairs = name_pairs(self.classes, self.training.conditions)
        self.named_pairs = self._read_named_pairs()

    def _find_dependence(self, trials: LabelledTrials) -> None:
        data = self._inputs[0]
        given = data.subjects if self.groups is None else self.groups
        groups = None if given is None else read_groups(data, given, trials.rows)
        self.dependence = find_dependence(trials, groups, self.classify)
        self.tunes_by_groups = groups is not None and inspection.is_tuned_by_groups(self.model)
        if (
            isinstance(self.cv, Integral)
            and not self.tunes_by_groups
            and self.dependence.has_lone_groups
        ):
            # Such groups only say that the trials are independent.
            self.dependence = self.dependence._replace(groups=None)
        self.n_left_out = int(np.sum(~self.dependence.kept)) * (not self.is_transfer)

    def _cross_validate_contrasts(self, trained: Selection, tested: Selection) -> list[Split]:
        """Split the trials of both contrasts together. A fold trains on one and tests the other."""
        rows, conditions = np.union1d(trained[0], tested[0]), trained[2]
        assert conditions is not None
        cells = np.full((2, len(rows)), "", object)
        for own, (members, labels, names) in zip(cells, (trained, tested), strict=True):
            name_of = dict(zip(conditions, map(str, names or []), strict=True))
            own[np.searchsorted(rows, members)] = [name_of[each] for each in labels.tolist()]
        if self.n_permutations and len(shared := np.intersect1d(trained[0], tested[0])):
            raise ValueError(
                f"{len(shared)} trials are in both contrast and test_contrast, so shuffling their "
                "test labels alone would be no valid test. Leave out n_permutations, and test the "
                "scores over subjects."
            )
        labels = np.array([" & ".join(dict.fromkeys(filter(None, each))) for each in cells.T])
        self.training = LabelledTrials.at(self._inputs[0], self.layout, rows, labels, None)
        self._find_dependence(self.training)
        splits, both, dependence = self._cross_validate(), self.training, self.dependence
        sides = []
        for members, labels, _ in (trained, tested):
            inside = np.isin(both.rows, members)
            y = labels[np.isin(members, both.rows)]
            trials = both.of_trials(inside)._replace(y=y, conditions=conditions)
            parts = [
                np.cumsum(inside)[own[inside[own]]] - 1
                for own in (each[len(sides)] for each in splits)
            ]
            sides.append((trials, dependence.of_trials(inside), parts))
        (trials, self.dependence, trains), (self.held_out, self.test_dependence, tests) = sides
        if not all(map(len, trains + tests)):
            raise ValueError(
                "A fold has no trials of contrast to train on, or none of test_contrast to test. If "
                "they come from separate runs, pass test=epochs, and leave out groups."
            )
        self._set_training(trials)
        return list(zip(trains, tests, strict=True))

    def _read_confounds(self) -> tuple[Confounds | None, list[str] | None]:
        if self.confounds is None:
            return None, None
        if self.features == "covariance":
            raise ValueError(
                "confounds cannot be removed from covariances. Decode the power of an EpochsTFR, or "
                "select trials in which the conditions are matched for the confounds."
            )
        if not are_same_times(self.layout.windows.times, self.held_out.layout.windows.times):
            raise ValueError(
                "With confounds, the test trials must have the training trials' times."
            )
        sets = list(zip(self._inputs, (self.training.rows, self.held_out.rows), strict=True))
        confounds, names = read_confounds(self.confounds, sets)
        check_separable(confounds.train, self.training.y, self.classify)
        return confounds, names

    def _cross_validate(self) -> list[Split]:
        """Make the splits, and leave out the epochs that would lie on both sides of one."""
        self._check_size(self.training)
        kept = self.dependence.kept
        if kept.mean() < 0.5:
            raise ValueError(
                f"Overlapping epochs share their labels, and {np.sum(~kept)} of the {len(kept)} "
                "also overlap an epoch of another block or group. Too few are left that a fold "
                "could keep apart. Cut the epochs with less overlap, or use longer blocks."
            )
        splits = make_splits(
            self.cv, self.training.y, self.dependence, self.classify, self.n_repeats, self.random
        )
        self.training = self.held_out = self.training.of_trials(kept)
        self.dependence = self.test_dependence = self.dependence.of_trials(kept)
        places = np.cumsum(kept) - 1
        return [(places[train[kept[train]]], places[test[kept[test]]]) for train, test in splits]

    def _read_test_set(self, data: TrialData, selection: Selection) -> list[Split]:
        """Read the trials of ``test``. Each repeat trains on one set and tests on the other."""
        needless = self.groups is not None and not self.tunes_by_groups and not self.n_permutations
        if self.cv not in (5, None) or needless:
            raise ValueError("With test, all of epochs train the model. Leave out cv and groups.")
        may_move = self.generalize or self.intervals is not None
        layout = self.layout.at_times_of(data) if may_move else self.layout
        self.held_out = test = LabelledTrials.at(data, layout, *selection)
        check_transfer(self.training, test, self.classify)
        if self.features == "samples" and np.ptp(layout.windows.widths) == 0:
            self.layout.check_one_length(layout)
        groups = (
            None if self.test_groups is None else read_groups(data, self.test_groups, test.rows)
        )
        self._check_size(test)
        self.test_dependence = find_dependence(test, groups, self.classify)
        return [(np.arange(len(self.training.y)), np.arange(len(test.y)))] * self.n_repeats

    def _check_size(self, test: LabelledTrials) -> None:
        """Refuse, before any work, a request whose arrays cannot fit in memory."""
        train, n_folds = self.training, int(self.n_repeats)
        n_trials = len(train.y) + len(test.y) * self.is_transfer
        request = option("n_permutations", self.n_permutations)
        check_memory(2 * int(self.n_permutations) * n_trials, request, "A few thousand are enough.")
        n_folds *= 1 if self.is_transfer else count_folds(self.cv, len(train.y))
        repeats = advise(f" and n_repeats={self.n_repeats}", "")
        request = f"{option('cv')}{repeats}, with {n_folds} folds in all,"
        n_values = n_folds * (math.prod(self.layout.grid + self.layout.pattern_shape) + n_trials)
        check_memory(n_values, request, f"Use fewer folds, or a longer {option('step')}.")
        if self.generalize:
            self.layout.check_one_length(test.layout)
            request = f"generalize=True, over {len(train.windows)} x {len(test.windows)} windows,"
            n_rows = n_folds * math.prod(self.layout.grid) + 2 * len(
                train.windows
            )  # with the interval
            check_memory(
                n_rows * len(test.windows), request, "Use a longer step, or crop the epochs."
            )

    def _resolve_metrics(self) -> None:
        """Tell the metrics of one class against the other, also in a search, which is positive."""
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
        return Fold(fitter, train, test, y, metrics, confounds=self.regressors)

    def _draw_training(self, rows: np.ndarray) -> np.ndarray:
        y, groups = self.training.y, self.dependence.groups if self.tunes_by_groups else None
        if self.classes is not None and len(np.unique(y[rows])) < len(self.classes):
            raise ValueError(
                f"A fold would train on {count_classes(y[rows])} alone, out of "
                f"{count_classes(y)}. Every class needs trials on the training side of each fold."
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
        """Draw those of the scores. With a test set, it is the test labels that are shuffled.

        Shuffling the others would ask whether the training trials hold an effect, not whether it
        carries over.
        """
        sides, times, y = [], None, self.held_out.y
        if self.held_out is not self.training:
            sides = [] if self.is_transfer else [test for _, test in splits]
        else:
            sides = [side for split in splits for side in split]
            # The span of time that an unshuffled, stratified fold covers depends on the labels. If
            # the signal drifts, a permutation needs the folds that its own labels would get.
            in_order = self.dependence.groups is None and follows_order(self.cv, self.n_repeats)
            # Power always drifts somewhere, and covariances find it where no channel shows it.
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
            sides,
            self.n_permutations,
            self.random,
            times,
            shares,
        )


def _check_scorable(scorers: dict[str, Any], classes: np.ndarray | None, y: np.ndarray) -> None:
    """Refuse test sides on which a metric would be undefined, or lose its level of chance."""
    n_distinct = len(np.unique(y))
    if (
        classes is not None
        and n_distinct < len(classes)
        and "balanced_accuracy" in scorers.values()
    ):
        raise ValueError(
            f"balanced_accuracy needs test trials of each of the classes {classes.tolist()}, but a "
            f"fold has {count_classes(y)}. Use fewer, stratified folds, or score accuracy."
        )
    for name in ("r2", "pearson"):
        if n_distinct < 2 and name in scorers.values():
            raise ValueError(
                f"{name} needs y to vary within each test fold, but the {len(y)} trial(s) of "
                "one have a single value. Use fewer folds, or score 'neg_mean_squared_error'."
            )
