"""Which trials an analysis trains on and tests, from the arguments of ``decode``."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import mne
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_classifier

from ..estimators import inspection
from ..estimators.adaptive import or_default
from ..estimators.kernel_model import Seed
from ..io.confounds import Confounds, check_separable, read_confounds
from ..io.features import FeatureLayout
from ..io.labels import (
    LabelledTrials,
    Selection,
    read_classes,
    read_groups,
    select_test_trials,
    select_trials,
)
from ..io.messages import Verbose, advise, at_level, check_memory, option
from ..io.pairs import Pair, name_pairs, read_pair
from ..io.subjects import have_one_label, pool_subjects, scale_subjects
from ..io.text import list_some
from ..io.trials import TrialData, read_trials
from ..io.windows import are_same_times
from .dependence import check_transfer, find_dependence
from .splits import Split, count_folds, make_splits, shuffle_if_sorted


def _renumber(indices: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Drop the ``indices`` that the mask ``kept`` excludes; renumber the rest to match."""
    return np.cumsum(kept)[indices[kept[indices]]] - 1


@dataclass(eq=False, repr=False)
class TrialSets:
    """The base of ``Analysis``: it holds the arguments, reads the trials and splits them."""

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

    @property
    def is_transfer(self) -> bool:
        """Whether the model is tested on another set of trials."""
        return self.test is not None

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
        self.input_info = data.info
        self.model = inspection.restrict_scalers(self.model, self.layout.info)
        selection = select_trials(data, self.y, self.contrast, self.classify)
        tested, self.test_conditions = self._select_tested(test_data, selection[2]), None
        if tested is not None and self.test_contrast is not None:
            self.test_conditions = tested[2]
        self.n_subjects, self.centres_subjects = 0, False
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
        """Select the test trials if ``test`` or ``test_contrast`` is given; else return None."""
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
        """Scale each pooled subject separately, and prepare to use the subjects as groups."""
        (data, test_data), (rows, y, _) = self._inputs, selection
        assert data.subjects is not None
        assert test_data.subjects is not None
        if self.groups is not None or self.test_groups is not None:
            raise ValueError(
                "With a dict of subjects, the subjects are the groups. Leave out groups and "
                "test_groups."
            )
        one_label = have_one_label(data.subjects[rows], y)
        self.n_subjects = len(one_label)
        if tested is not None:
            one_label += have_one_label(test_data.subjects[tested[0]], tested[1])
        # If each subject has one label, the effect lies in the subjects' means, so these must stay.
        names = list(dict.fromkeys(repr(name) for name, has_one in one_label if has_one))
        self.centres_subjects = not names
        if names and not all(has_one for _, has_one in one_label):
            raise ValueError(
                f"The subjects {list_some(names)} have one label each, but the others have "
                "several. Each subject's mean response is subtracted, which would remove the "
                "effect from a subject with one label. Leave these subjects out."
            )
        if tested is not None and test_data is data:
            rows = np.union1d(rows, tested[0])
        # Reports where a NaN is, before the mean spreads it to other trials.
        self.layout.extract(data, rows)
        size = scale_subjects(data, rows, self.centres_subjects)
        if tested is not None and test_data is not data:
            if shared := set(data.subjects.tolist()) & set(test_data.subjects.tolist()):
                raise ValueError(f"The subjects {sorted(shared)} are in both epochs and test.")
            own = np.ones(test_data.data.shape[1:2] + size.shape[1:])
            own[self.layout.match_channels(test_data)] = size[self.layout.picks]
            scale_subjects(test_data, tested[0], self.centres_subjects, own)
            self.test_groups = test_data.subjects
        elif self.cv in (5, None):
            self.cv = max(2, min(5, self.n_subjects))

    def _set_training(self, trials: LabelledTrials) -> None:
        """Keep the training trials, and find their classes."""
        self.training = trials
        self.n_dims = 1 + self.layout.feature_sets()[0].ndim
        if self.estimator is None and self.n_dims > 2:
            raise ValueError(
                f"The trials have shape {self.layout.shape}, but the default estimator needs "
                "channels by times. To decode each frequency separately, pass an EpochsTFR. To "
                "decode all of them together, pass a pipeline that starts with MNE's Vectorizer."
            )
        self.classes = read_classes(self.training.y).classes if self.classify else None
        self.pairs = name_pairs(self.classes, self.training.conditions)
        self.named_pairs = self._read_named_pairs()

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
        # Order each pair as the result does, so that its sign does not depend on how it was
        # written.
        own = {frozenset(pair): pair for pair in self.pairs}
        return list(dict.fromkeys(own[frozenset(pair)] for pair in pairs))

    def _find_dependence(self, trials: LabelledTrials) -> None:
        data = self._inputs[0]
        given = data.subjects if self.groups is None else self.groups
        groups = None if given is None else read_groups(data, given, trials.rows)
        self.dependence = find_dependence(trials, groups, self.classify)
        self.tunes_by_groups = groups is not None and inspection.is_tuned_by_groups(self.model)
        if (
            isinstance(self.cv, Integral)
            and not self.tunes_by_groups
            and self.dependence.has_one_trial_per_group
        ):
            # One group for each trial only declares that the trials are independent.
            self.dependence = self.dependence._replace(groups=None)
        self.n_left_out = int(np.sum(~self.dependence.kept)) * (not self.is_transfer)

    def _cross_validate(self) -> list[Split]:
        """Make the splits, and drop the epochs whose overlap would link training and test sets."""
        self._check_size(self.training)
        kept = self.dependence.kept
        if kept.mean() < 0.5:
            raise ValueError(
                f"Overlapping epochs share their labels, and {np.sum(~kept)} of the {len(kept)} "
                "also overlap an epoch of another block or group. Dropping those would leave too "
                "few epochs for independent training and test sets. Cut the epochs with less "
                "overlap, or use longer blocks."
            )
        if not self.classify and self.dependence.groups is None and self.n_repeats == 1:
            self.cv = shuffle_if_sorted(self.cv, self.training.y, self.dependence)
        splits = make_splits(
            self.cv, self.training.y, self.dependence, self.classify, self.n_repeats, self.random
        )
        self.training = self.held_out = self.training.of_trials(kept)
        self.dependence = self.test_dependence = self.dependence.of_trials(kept)
        return [(_renumber(train, kept), _renumber(test, kept)) for train, test in splits]

    def _cross_validate_contrasts(self, trained: Selection, tested: Selection) -> list[Split]:
        """Make folds that train on the trials of one contrast and test on those of the other."""
        rows, conditions = np.union1d(trained[0], tested[0]), trained[2]
        assert conditions is not None
        cells = np.full((2, len(rows)), "", object)
        for own, (members, labels, names) in zip(cells, (trained, tested), strict=True):
            name_of = dict(zip(conditions, map(str, names or []), strict=True))
            own[np.searchsorted(rows, members)] = [name_of[each] for each in labels.tolist()]
        if self.n_permutations and len(shared := np.intersect1d(trained[0], tested[0])):
            raise ValueError(
                f"{len(shared)} trials are in both contrast and test_contrast, so a permutation "
                "test that shuffles only their test labels would be invalid. Leave out "
                "n_permutations, and test the scores across subjects instead."
            )
        labels = np.array([" & ".join(dict.fromkeys(filter(None, each))) for each in cells.T])
        self.training = LabelledTrials.at(self._inputs[0], self.layout, rows, labels, None)
        self._find_dependence(self.training)
        splits, both, dependence = self._cross_validate(), self.training, self.dependence
        subsets: list[Any] = []
        for position, (members, labels, _) in enumerate((trained, tested)):
            inside = np.isin(both.rows, members)
            y = labels[np.isin(members, both.rows)]
            trials = both.of_trials(inside)._replace(y=y, conditions=conditions)
            parts = [_renumber(split[position], inside) for split in splits]
            subsets.append((trials, dependence.of_trials(inside), parts))
        (trials, self.dependence, trains), (self.held_out, self.test_dependence, tests) = subsets
        if not all(map(len, trains + tests)):
            raise ValueError(
                "A fold has no training trials from contrast, or no test trials from "
                "test_contrast. If the two contrasts come from separate runs, pass test=epochs and "
                "leave out groups."
            )
        self._set_training(trials)
        return list(zip(trains, tests, strict=True))

    def _read_test_set(self, data: TrialData, selection: Selection) -> list[Split]:
        """Read the trials of ``test``, and return the same split for each repeat."""
        needless = self.groups is not None and not self.tunes_by_groups and not self.n_permutations
        if self.cv not in (5, None) or needless:
            raise ValueError(
                "With test, the model is trained on all of epochs. Leave out cv and groups."
            )
        may_move = self.generalize or self.intervals is not None
        layout = self.layout.at_times_of(data) if may_move else self.layout
        self.held_out = test = LabelledTrials.at(data, layout, *selection)
        check_transfer(self.training, test, self.classify)
        if self.features == "samples" and np.ptp(layout.windows.widths) == 0:
            self.layout.check_one_length(layout)
        groups = self.test_groups
        if groups is not None:
            groups = read_groups(data, groups, test.rows, "test_groups")
        self._check_size(test)
        self.test_dependence = find_dependence(test, groups, self.classify)
        return [(np.arange(len(self.training.y)), np.arange(len(test.y)))] * self.n_repeats

    def _read_confounds(self) -> tuple[Confounds | None, list[str] | None]:
        if self.confounds is None:
            return None, None
        if self.features == "covariance":
            raise ValueError(
                "confounds cannot be removed from covariances. Decode the power of an EpochsTFR, "
                "or select trials in which the conditions are matched for the confounds."
            )
        if not are_same_times(self.layout.windows.times, self.held_out.layout.windows.times):
            raise ValueError(
                "With confounds, the test trials must have the same times as the training trials. "
                "Crop them to match."
            )
        sets = list(zip(self._inputs, (self.training.rows, self.held_out.rows), strict=True))
        confounds, names = read_confounds(self.confounds, sets)
        check_separable(confounds.train, self.training.y, self.classify)
        return confounds, names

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
            # The confidence interval has two rows for each window.
            n_rows = n_folds * math.prod(self.layout.grid) + 2 * len(train.windows)
            check_memory(
                n_rows * len(test.windows), request, "Use a longer step, or crop the epochs."
            )
