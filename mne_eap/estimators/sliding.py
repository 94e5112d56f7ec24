"""Sliding and generalizing estimators, which fit a kernel SVM and its pattern in each window."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import mne
import numpy as np
from mne.decoding import GeneralizingEstimator, SlidingEstimator
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..core.parts import align_signs, choose_part, find_scales, select_part
from ..io.evoked import describe_contrast, make_pattern, name_kinds
from ..io.features import FeatureLayout
from ..io.labels import check_labels
from ..io.messages import at_level, check_memory
from ..io.trials import TrialData, read_epochs_or_array
from ..io.windows import WindowedData
from .adaptive import or_default
from .budget import has_room
from .factory import make_window_fitter
from .fitter import NOT_REQUESTED, BlockResult, Fitter
from .inspection import PatternError, is_kernel_machine, restrict_scalers, unwrap
from .kernel_model import Seed, draw_seeds, with_pattern
from .parallel import progress_bar, run_tasks
from .patterns import (
    N_COMPONENTS,
    Patterns,
    Request,
    check_features_method,
    require_finite,
    require_parts,
    require_pattern,
    warn_unless_converged,
)
from .runner import Fold, count_pairs, run, split_test_windows
from .scoring import Metric, make_metric, predict_sets, score
from .search import tabulate
from .window_fitters import take_samples

type Data = mne.BaseEpochs | ArrayLike

# Maps stored for each pair and window: a shift, two spreads and two pre-images, all of which are
# copied when the blocks are joined.
_MAPS_PER_PAIR = 10
_TOO_MANY_PAIRS = PatternError(
    "No patterns were computed, because the patterns of so many pairs of classes would take too "
    "much memory. Fit only the classes whose patterns you need, or choose the pairs with "
    "decode(patterns=[('a', 'b')])."
)


def _base_has(name: str) -> Callable[[EAPSlidingEstimator], bool]:
    def check(self: EAPSlidingEstimator) -> bool:
        is_fitted = hasattr(self, "_blocks")
        return hasattr(self._first_model if is_fitted else or_default(self.base_estimator), name)

    return check


class EAPSlidingEstimator(SlidingEstimator):
    """Decode each time window with a kernel SVM, and find its activation pattern.

    This is a drop-in replacement for :class:`mne.decoding.SlidingEstimator`. It also accepts
    ``Epochs``, decodes windows of several samples, and returns activation patterns in the units of
    the sensors.

    The pattern of a window shows one of two kinds of effect. A "shift" is a difference between the
    conditions' means. A "spread" is a difference in trial-to-trial variance, such as activity that
    is not phase-locked.

    There is one pattern for each pair of classes. The pairs are in the order (0, 1), (0, 2), ...,
    (1, 2), ..., where the numbers index ``classes_``. With two classes or a regressor, the
    attributes have no ``n_pairs`` axis. With ``features="samples"``, ``patterns_``, ``preimages_``
    and ``importances_`` have an axis of samples after the channels.

    Parameters
    ----------
    base_estimator : estimator | None
        The model to fit in each window. None uses :class:`AdaptiveSVC`. Patterns need an ``SVC``,
        ``NuSVC``, :class:`LeastSquaresSVC`, ``SVR``, ``NuSVR``, ``KernelRidge`` or a linear model.
        It can be on its own, at the end of a pipeline, or inside a search such as ``GridSearchCV``.
        Any other estimator gives scores and predictions, but no patterns.
    scoring : str | callable | None
        The metric of :meth:`score`: a scikit-learn scorer, or ``"pearson"`` for the correlation
        between a regressor's predictions and ``y``. None uses the estimator's own ``score``, which
        is normally the accuracy or R². With more than two classes, ``"roc_auc"`` is the mean AUC
        over the pairs of classes. For binary metrics such as ``"f1"``, the positive class is the
        label 1 if there is one, and otherwise the last label in sorted order.
    n_jobs : int | None
        The number of cores to split the windows over. -1 uses all cores. None uses one, unless
        ``joblib.parallel_config`` sets another number.
    info : mne.Info | None
        The channels and the sampling rate, if the trials are an array. ``Epochs`` have their own.
    tmin : float
        The time of the first sample in seconds, if the trials are an array.
    picks : str | array-like | slice | None
        The channels to use, by type, name or index. None uses the good data channels. Bad channels
        are used only if they are picked by name or index.
    window : float | None
        The length of a window, in seconds. None means one sample, or the whole epoch if
        ``features="samples"``.
    step : float | None
        The time from one window to the next, in seconds. None means one sample.
    intervals : list of (float, float) | None
        The ``(start, end)`` times, in seconds, of windows to decode instead of sliding windows.
        Both ends are included, and None as a start or an end means that end of the epoch. These
        times, ``window`` and ``step`` are all rounded to the nearest sample.
    features : "mean" | "samples" | "covariance"
        The features that the model gets from each window:

        - ``"mean"``: each channel's average over the window.
        - ``"samples"``: every sample of every channel. scikit-learn's estimators get them flattened
          to (n_trials, n_features). Other estimators, such as CSP or pyRiemann's, get shape
          (n_trials, n_channels, n_samples).
        - ``"covariance"``: the covariance between the channels over the window's samples, which
          captures the power of oscillations. Filter the epochs to the frequency band of interest
          first.
    method : "robust" | "paper"
        How to find the pattern; see :class:`KernelModel`.
    rng : int | numpy.random.Generator | None
        The seed for the random starting points of ``method="paper"``.
    position : int
        The line on which the progress bar is drawn.
    allow_2d : bool
        Whether to accept an array of shape (n_trials, n_channels), as a single window.
    axis : int
        The axis to slide over, if the trials are an array.
    verbose : bool | str | int | None
        MNE's logging level. The progress bar is shown at ``"info"`` and more verbose levels.

    Attributes
    ----------
    patterns_ : ndarray, shape (n_channels, [n_pairs, ]n_windows)
        The activation patterns, in the units of the data (such as volts or tesla): the second class
        of each pair minus the first, or for a regressor the change per unit of ``y``. Each window
        holds either the shift or a spread, whichever carries the effect there.
    pattern_kinds_ : ndarray of str, shape ([n_pairs, ]n_windows)
        Whether each window of ``patterns_`` holds a ``"shift"`` or a ``"spread"``; see
        :meth:`get_pattern`.
    preimages_ : ndarray, shape (n_channels, [n_pairs, ]2, n_windows)
        The pre-image of each class of a pair, in the units of the data: the topography that is most
        typical of that class, according to the model. A regressor has one pre-image for a low ``y``
        and one for a high ``y``.
    importances_ : ndarray, shape (n_channels, [n_pairs, ]n_windows)
        The importance score of Zhang et al. (2024): the absolute value of the pattern divided by
        each channel's standard deviation, rescaled to run from 0 to 1 in every window.
    diagnostics_ : dict of ndarray, each of shape ([n_pairs, ]n_windows)
        What kind of effect each pattern shows, and how the pattern was found. See
        :class:`KernelModel` for the keys.
    best_params_ : dict of ndarray, each of shape (n_windows,)
        For a search, the value that it chose for each parameter in each window. For
        :class:`AdaptiveSVC`, the key ``"whiten"`` says in which windows the channels were whitened.
    times_ : ndarray, shape (n_windows,)
        The centre of each window, in seconds. For an array without ``info``, it is in samples.
    info_ : mne.Info | None
        The decoded channels, in the order of the rows of ``patterns_``.
    classes_ : ndarray, shape (n_classes,)
        The class labels, sorted.
    estimators_ : ndarray of estimator, shape (n_windows,)
        The fitted ``base_estimator`` of each window. ``mne.decoding.get_coef`` can read the
        attributes of these estimators, and also ``"patterns_"``.
    """

    _n_time_axes = 1

    def __init__(
        self,
        base_estimator: BaseEstimator | None = None,
        scoring: str | Callable[..., Any] | None = None,
        n_jobs: int | None = None,
        *,
        info: mne.Info | None = None,
        tmin: float = 0.0,
        picks: Any = None,
        window: float | None = None,
        step: float | None = None,
        intervals: ArrayLike | None = None,
        features: str = "mean",
        method: str = "robust",
        rng: Seed = None,
        position: int = 0,
        allow_2d: bool = False,
        axis: int = -1,
        verbose: bool | str | int | None = None,
    ) -> None:
        super().__init__(
            base_estimator, scoring, n_jobs, position=position, allow_2d=allow_2d, verbose=verbose
        )
        self.info = info
        self.tmin = tmin
        self.picks = picks
        self.window = window
        self.step = step
        self.intervals = intervals
        self.features = features
        self.method = method
        self.rng = rng
        self.axis = axis

    def __sklearn_tags__(self) -> Tags:
        return get_tags(SlidingEstimator(or_default(self.base_estimator)))

    def fit(self, X: Data, y: ArrayLike | None = None, **fit_params: Any) -> EAPSlidingEstimator:
        """Fit a model to each window, and find its pattern.

        Parameters
        ----------
        X : mne.Epochs | array, shape (n_trials, n_channels, n_times)
            The training trials. They are not modified.
        y : array, shape (n_trials,) | None
            The class labels, or a regressor's target. None uses the event names of the ``Epochs``.
            If bad epochs are dropped when the ``Epochs`` are loaded, ``y`` may instead have one
            value for each event, including the dropped ones.
        **fit_params : dict
            Parameters to pass to the estimator's ``fit``. ``sample_weight``, of shape (n_trials,),
            weights the trials both in the SVM and in the pattern.

        Returns
        -------
        self : EAPSlidingEstimator
            The fitted estimator.
        """
        trial_data = self._read(X, info=self.info, tmin=self.tmin)
        layout = FeatureLayout.of(
            trial_data, self.picks, self.window, self.step, self.intervals, self.features
        )
        layout.check_size(len(trial_data.data), len(layout.picks))
        check_features_method(self.method, self.features)
        params = {
            name: trial_data.per_trial(value, name)
            if name.endswith(("sample_weight", "groups")) and value is not None
            else value
            for name, value in fit_params.items()
        }
        # Clone the model, because estimators_ is built from it later, when it may have changed.
        model = restrict_scalers(clone(or_default(self.base_estimator)), layout.info)
        labels = trial_data.training_labels(y).copy()
        fitter = make_window_fitter(model, labels, layout, params)
        windows = layout.extract(trial_data)
        seeds = draw_seeds(self.rng, len(windows), self.method)
        n_values = _MAPS_PER_PAIR * len(windows) * math.prod(layout.pattern_shape)
        has_memory = has_room(count_pairs(fitter), n_values, windows)
        results = run(
            [Fold.of_all_trials(fitter)],
            layout.feature_sets(),
            windows,
            patterns=Request(True, seeds, N_COMPONENTS) if has_memory else None,
            keep=["models"],
            n_jobs=self.n_jobs,
            progress=(f"Fitting {type(self).__name__}", self.verbose, self.position),
        )
        blocks = [(span, fitted) for (_, span, _), (fitted,) in results]
        found = (
            _join_patterns([each.patterns for _, each in blocks]) if has_memory else _TOO_MANY_PAIRS
        )
        converged = np.concatenate([each.converged for _, each in blocks])
        warn_unless_converged(converged, found, self.method)

        for name in ("estimators_", "_time_courses"):
            self.__dict__.pop(name, None)
        self._blocks = [(span, each._replace(patterns=NOT_REQUESTED)) for span, each in blocks]
        self._fitter, self._layout, self._patterns = fitter, layout, found
        self._y, self._classes = fitter.y, fitter.classes
        self.times_, self.info_ = layout.windows.times, layout.info
        self.fit_params_, self.n_features_in_ = fit_params, layout.shape[0]
        return self

    def get_pattern(
        self,
        contrast: tuple[Any, Any] | None = None,
        interval: int | None = None,
        kind: str | None = None,
        *,
        component: int = 0,
    ) -> mne.EvokedArray:
        """Return the activation pattern of one contrast as an ``Evoked``.

        Parameters
        ----------
        contrast : tuple of two labels | None
            The two conditions to compare: ``("a", "b")`` means a minus b. With two classes, None
            means ``classes_[1]`` minus ``classes_[0]``. For a regressor, None means
            ``("high", "low")``.
        interval : int | None
            The index of the interval to return, if there are several ``intervals``. With
            ``features="samples"``, it can also be the index of a sliding window.
        kind : None | "shift" | "spread"
            Which part of the pattern to return:

            - ``"shift"``: the difference between the conditions' means, along the direction that
              the model found.
            - ``"spread"``: the topography that varies more from trial to trial in the first
              condition of ``contrast`` (for a regressor, with a high ``y``). Its sign is arbitrary.
            - None: in each window, whichever of the two carries the effect. Swapping the conditions
              flips the sign of this pattern.

            With ``features="covariance"`` there is only a spread. It is the RMS amplitude of the
            extra activity that one condition has over the other.
        component : int
            With ``features="covariance"`` and ``kind="spread"``, which of the condition's four
            topographies to return, from 0 (the clearest) to 3.

        Returns
        -------
        pattern : mne.EvokedArray
            The pattern, of shape (n_channels, n_windows), in the units of the data (such as volts
            or tesla). Its ``comment`` names the contrast. With ``features="samples"`` it is a
            waveform, with one time point for each sample. That is the waveform of the window
            selected by ``interval``. Without ``interval``, each sample is taken from the sliding
            window whose centre is nearest.
        """
        if kind is not None:
            require_parts(self.method)
        (patterns, axes), shifts = self._time_courses, self._arrange(self._explained.shifts)
        about = describe_contrast(self._y, self._classes, contrast, kind)
        about = about.for_part(self._layout, kind, component)
        each_axis = [self._arrange(each) for each in np.moveaxis(axes, 2, 0)]
        maps = about.take(kind, self._arrange(patterns), shifts, np.array(each_axis))
        return make_pattern(maps, self._layout, interval, about.name, about.nave)

    def get_preimage(
        self, condition: Any, against: Any = None, interval: int | None = None
    ) -> mne.EvokedArray:
        """Return the pre-image of one class: the topography that is most typical of it.

        Unlike a pattern, a pre-image is not a difference between classes. It includes the activity
        that the classes share, and its amplitude does not reflect the size of the effect. The
        exception is ``features="covariance"``, for which it is the class's first spread topography.

        Parameters
        ----------
        condition : label
            The class. For a regressor, pass ``"low"`` or ``"high"``.
        against : label | None
            The class that ``condition`` is compared with. It is needed only if there are more than
            two classes.
        interval : int | None
            The index of the interval to return, if there are several ``intervals``.

        Returns
        -------
        preimage : mne.EvokedArray
            The pre-image, of shape (n_channels, n_windows), in the units of the data (such as volts
            or tesla).
        """
        preimages, classes = self.preimages_, self._classes
        names = ["low", "high"] if classes is None else classes.tolist()
        others = [name for name in names if name != condition]
        against = others[0] if against is None and len(others) == 1 else against
        if condition not in names or against not in others:
            raise ValueError(
                f"condition and against must be two of {names}; got {condition!r} and {against!r}."
            )
        contrast = None if classes is None else (condition, against)
        about = describe_contrast(self._y, classes, contrast)
        maps = preimages[..., int(names.index(condition) > names.index(against)), :][about.pair]
        comment = f"pre-image of {condition} against {against}"
        return make_pattern(maps, self._layout, interval, comment, about.nave)

    def predict(self, X: Data) -> np.ndarray:
        """Predict the label of each trial in each window.

        Parameters
        ----------
        X : mne.Epochs | array, shape (n_trials, n_channels, n_times)
            The trials. The channels of ``Epochs`` are matched to the training channels by name. An
            array must hold either all the channels that were passed to ``fit``, or only the
            picked channels.

        Returns
        -------
        labels : ndarray, shape (n_trials, n_windows)
            The predicted labels.
        """
        return self._predict("predict", X)

    @available_if(_base_has("decision_function"))
    def decision_function(self, X: Data) -> np.ndarray:
        """Return the decision values of each trial in each window.

        Parameters
        ----------
        X : mne.Epochs | array, shape (n_trials, n_channels, n_times)
            The trials, as for :meth:`predict`.

        Returns
        -------
        values : ndarray, shape (n_trials, n_windows[, n_classes])
            The base estimator's decision values. With two classes, a positive value favours
            ``classes_[1]``.
        """
        return self._predict("decision_function", X)

    @available_if(_base_has("predict_proba"))
    def predict_proba(self, X: Data) -> np.ndarray:
        """Return class probabilities, if the base estimator has them.

        Parameters
        ----------
        X : mne.Epochs | array, shape (n_trials, n_channels, n_times)
            The trials, as for :meth:`predict`.

        Returns
        -------
        probabilities : ndarray, shape (n_trials, n_windows, n_classes)
            The probability of each class, in the order of ``classes_``.
        """
        return self._predict("predict_proba", X)

    def transform(self, X: Data) -> np.ndarray:
        """Apply the base estimator's ``transform``, or else its ``predict``, to each window."""
        has_transform = hasattr(self._first_model, "transform")
        result = self._predict("transform" if has_transform else "predict", X, squeeze=False)
        return result.astype(np.float64) if result.dtype.kind in "biuf" else result

    def fit_transform(self, X: Data, y: ArrayLike | None = None, **fit_params: Any) -> np.ndarray:
        """Call :meth:`fit`, then :meth:`transform`."""
        return self.fit(X, y, **fit_params).transform(X)

    def score(self, X: Data, y: ArrayLike | None = None) -> np.ndarray:
        """Score each window by ``scoring``.

        Parameters
        ----------
        X : mne.Epochs | array, shape (n_trials, n_channels, n_times)
            The trials, as for :meth:`predict`.
        y : array, shape (n_trials,) | None
            The true labels or targets. None uses the event names of the ``Epochs``.

        Returns
        -------
        scores : ndarray, shape (n_windows,)
            The score of each window.
        """
        example, trial_data = self._first_model, self._read(X)
        labels = trial_data.labels(y)
        labels = labels if self._classes is None else check_labels(labels)
        metric = make_metric(self.scoring, example, self._classes, labels)
        return self._apply(metric, trial_data)

    @cached_property
    def estimators_(self) -> np.ndarray:
        """The fitted estimator of each window. The estimators are built on first access."""
        check_is_fitted(self)
        models = [each for _, block in self._blocks for each in self._fitter.make_estimators(block)]
        if is_covariance := self._layout.features == "covariance":
            models = list(map(take_samples, models))
        # A linear model keeps its own attributes, as in MNE. With covariances, though, they do not
        # refer to the sensors, so it gets our pattern as a kernel model does.
        uses_our_pattern = is_covariance or is_kernel_machine(unwrap(models[0])[-1][1])
        if isinstance(self._patterns, Patterns) and uses_our_pattern:
            models = list(map(with_pattern, models, self._time_courses[0], strict=True))
        return np.fromiter(models, object)

    @property
    def best_params_(self) -> dict[str, np.ndarray]:
        """The parameter values that the model chose in each window."""
        check_is_fitted(self)
        choices = [each for _, block in self._blocks for each in block.best_params]
        if not choices or choices[0] is None:
            raise AttributeError("best_params_ needs a search, such as GridSearchCV, as the model.")
        return tabulate(choices)

    @property
    def classes_(self) -> np.ndarray:
        """The class labels, sorted."""
        return self._first_model.classes_

    @property
    def patterns_(self) -> np.ndarray:
        """The patterns, in the units of the input."""
        return self._arrange(self._time_courses[0])

    @property
    def pattern_kinds_(self) -> np.ndarray:
        """Whether each window's pattern is a ``"shift"`` or a ``"spread"``."""
        return _pairs_first(name_kinds(select_part(self._explained.evidence)))

    @property
    def preimages_(self) -> np.ndarray:
        """The most typical topography of each class, in the units of the input."""
        require_finite(self._explained.preimages, unwrap(self._first_model)[:-1])
        return self._arrange(self._explained.preimages)

    @property
    def importances_(self) -> np.ndarray:
        """The importance of each feature, from 0 to 1."""
        return self._arrange(self._explained.importances())

    @property
    def diagnostics_(self) -> dict[str, np.ndarray]:
        """What kind of effect each pattern shows, and how the pattern was found."""
        return {key: _pairs_first(each) for key, each in self._explained.diagnose().items()}

    @cached_property
    def _time_courses(self) -> tuple[np.ndarray, np.ndarray]:
        """The patterns and the axes of spread, with signs that are consistent across windows."""
        found, sliding = self._explained.flatten(), self._layout.sliding
        scales = find_scales(found.deviations, sliding)
        axes, signs = np.empty(found.axes.shape), np.empty((*found.shifts.shape[:2], 1))
        for pair in range(signs.shape[1]):
            parts = (found.shifts[:, pair], found.axes[:, pair], found.evidence[:, pair])
            signs[:, pair], axes[:, pair] = align_signs(*parts, scales, sliding)
        maps = choose_part(found.shifts, found.axes, select_part(found.evidence))
        patterns = (signs * maps).reshape(self._explained.shifts.shape)
        return patterns, axes.reshape(self._explained.axes.shape)

    @property
    def _first_model(self) -> BaseEstimator:
        """The model of the first window."""
        check_is_fitted(self)
        return next(self._fitter.make_estimators(self._blocks[0][1]))

    @property
    def _explained(self) -> Patterns:
        check_is_fitted(self)
        return require_pattern(self._patterns)

    def _arrange(self, values: np.ndarray) -> np.ndarray:
        """Reorder (n_windows, n_pairs, ...) to put the features first and the windows last."""
        values = np.moveaxis(values if values.shape[1] > 1 else values[:, 0], 0, -1)
        n_axes = len(self._layout.pattern_shape)
        return np.moveaxis(values, range(-1 - n_axes, -1), range(n_axes)).copy()

    def _read(self, X: Data, **description: Any) -> TrialData:
        with at_level(self.verbose):
            return read_epochs_or_array(X, axis=self.axis, allow_2d=self.allow_2d, **description)

    def _apply(self, output: str | Metric, trial_data: TrialData) -> np.ndarray:
        """Return the result of a method or a metric, with the windows first."""
        windows, fitter = self._layout.extract(trial_data), self._fitter
        tasks = [(output, fitter, block, windows.of_windows(span)) for span, block in self._blocks]
        parts = run_tasks(_apply_in_own_window, tasks, len(tasks), self.n_jobs, fitter.releases_gil)
        return np.concatenate(list(parts))

    def _predict(self, method: str, X: Data, squeeze: bool = True) -> np.ndarray:
        check_is_fitted(self)
        trial_data = self._read(X)
        result = np.moveaxis(self._apply(method, trial_data), self._n_time_axes, 0)
        if trial_data.was_2d and squeeze:
            return result.reshape(len(result), *result.shape[1 + self._n_time_axes :])
        return result


class EAPGeneralizingEstimator(EAPSlidingEstimator, GeneralizingEstimator):
    """Train a kernel SVM on each time window, and test it on every window.

    This is a drop-in replacement for :class:`mne.decoding.GeneralizingEstimator`. It has the same
    parameters, attributes and patterns as :class:`EAPSlidingEstimator`. Its scores and predictions
    have an extra axis for the test windows:

    - ``score`` returns shape (n_train_windows, n_test_windows).
    - ``predict``, ``decision_function``, ``predict_proba`` and ``transform`` return shape
      (n_trials, n_train_windows, n_test_windows[, n_classes]).

    The test epochs may cover a different time range from the training epochs. They are cut into
    windows with the same ``window``, ``step`` or ``intervals``. A test array is assumed to start at
    the same time as the training trials.
    """

    _n_time_axes = 2

    def _apply(self, output: str | Metric, trial_data: TrialData) -> np.ndarray:
        self._layout.check_one_length(layout := self._layout.at_times_of(trial_data))
        windows, fitter = layout.extract(trial_data), self._fitter
        # A score is one value for each pair of windows, but a prediction is one for each trial too.
        count = len(self.times_)
        n_values = count * len(windows) * (len(windows.rows) if isinstance(output, str) else 1)
        request = f"Generalizing over {count} x {len(windows)} windows"
        check_memory(n_values, request, "Use a longer step, or crop the epochs.")
        tasks = [(output, fitter, block, windows) for _, block in self._blocks]
        parts = run_tasks(
            _apply_in_all_windows, tasks, len(tasks), self.n_jobs, fitter.releases_gil
        )
        result: Any = None
        label = f"Testing {type(self).__name__}"
        with progress_bar(label, count, self.verbose, self.position) as bar:
            for (span, _), part in zip(self._blocks, parts, strict=True):
                if result is None:  # filled in place: predictions can be larger than the input
                    result = np.empty((count, *part.shape[1:]), part.dtype)
                result[span] = part
                bar.update(len(part))
        return result


def _apply_in_own_window(
    output: str | Metric, fitter: Fitter, fitted: BlockResult, windows: WindowedData
) -> np.ndarray:
    return _evaluate(output, fitter, fitted, windows[:][:, np.newaxis])[:, 0]


def _apply_in_all_windows(
    output: str | Metric, fitter: Fitter, fitted: BlockResult, windows: WindowedData
) -> np.ndarray:
    blocks = (
        windows[block][np.newaxis]
        for block in split_test_windows(fitter, len(fitted.converged), windows)
    )
    return np.concatenate([_evaluate(output, fitter, fitted, each) for each in blocks], axis=1)


def _evaluate(
    output: str | Metric, fitter: Fitter, fitted: BlockResult, test: np.ndarray
) -> np.ndarray:
    """Return the result of a method or a metric, shape (n_windows, n_sets, ...)."""
    predict = predict_sets(fitter, fitted, test)
    if isinstance(output, str):
        return predict(output)[0]
    return score([output], fitter, fitted, test, predict)[0, ..., 0]


def _pairs_first(values: np.ndarray) -> np.ndarray:
    """Transpose (n_windows, n_pairs) to ([n_pairs, ]n_windows)."""
    return (values[:, 0] if values.shape[1] == 1 else values.T).copy()


def _join_patterns(parts: list[Patterns | PatternError]) -> Patterns | PatternError:
    try:
        return Patterns.join(list(map(require_pattern, parts)))
    except PatternError as error:
        return PatternError(*error.args)
