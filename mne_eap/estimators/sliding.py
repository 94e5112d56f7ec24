"""A kernel SVM and its pattern for each time window, tested on that window or on all."""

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

from ..core.parts import choose_part, find_scales, find_spreading, join_windows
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

_MAPS_PER_PAIR = 10  # the parts and the pre-images, and their copies while windows are joined
_TOO_MANY_PAIRS = PatternError(
    "The patterns of so many pairs of classes would take too much memory, so none were made. Fit "
    "the classes that you want to map, or name their pairs in decode(patterns=[('a', 'b')])."
)


def _base_has(name: str) -> Callable[[EAPSlidingEstimator], bool]:
    def check(self: EAPSlidingEstimator) -> bool:
        is_fitted = hasattr(self, "_blocks")
        return hasattr(self._first_model if is_fitted else or_default(self.base_estimator), name)

    return check


class EAPSlidingEstimator(SlidingEstimator):
    """Decode each time window with a kernel SVM, and map what it found.

    A drop-in for :class:`mne.decoding.SlidingEstimator` that also takes ``Epochs``, decodes
    whole windows, and returns activation patterns in the units of the sensors.

    Parameters
    ----------
    base_estimator : estimator | None
        An ``SVC``, ``NuSVC``, :class:`LeastSquaresSVC`, ``SVR``, ``NuSVR`` or ``KernelRidge``:
        alone, at the end of a pipeline, or inside a search such as ``GridSearchCV``. A linear model
        has a pattern too, and any other only scores. None is :class:`AdaptiveSVC`.
    scoring : str | callable | None
        A scikit-learn scorer, or ``"pearson"`` for a regressor. None is the estimator's own score:
        the accuracy, or R². With more than two classes, ``"roc_auc"`` is the mean over the pairs.
        For ``"f1"`` and its like, the positive class is 1, or else the last in sorted order.
    n_jobs : int | None
        The number of cores to split the windows over; -1 is all. None is one, unless
        ``joblib.parallel_config`` says otherwise.
    info : mne.Info | None
        The channels and sampling rate of an array. ``Epochs`` bring their own.
    tmin : float
        The time of an array's first sample, in seconds.
    picks : str | array-like | slice | None
        The channels to use, by type, name or index. None is the good data channels. Bad
        channels are used only if picked by name or index.
    window : float | None
        The length of a window, in seconds. None is one sample, or with ``features="samples"`` the
        whole epoch.
    step : float | None
        The time from one window to the next, in seconds. None is one sample.
    intervals : list of (float, float) | None
        Spans to decode instead of sliding, in seconds. Like ``window`` and ``step`` they are
        rounded to the nearest sample. Both ends count, and None is an end of the epoch.
    features : "mean" | "samples" | "covariance"
        What a window gives the model. ``"mean"`` is its average. ``"samples"`` is its waveform: a
        table for scikit-learn's estimators, and (n_trials, n_channels, n_samples) for any other,
        such as CSP or pyRiemann's. ``"covariance"`` is the covariance of the channels over its
        samples, which holds the power of oscillations; filter the epochs to their band first.
    method : "robust" | "paper"
        How to find the pattern; see :class:`KernelModel`.
    rng : int | numpy.random.Generator | None
        Seeds the random starts of ``method="paper"``.
    position : int
        The line of the progress bar.
    allow_2d : bool
        Whether an array of shape (n_trials, n_channels) counts as one window.
    axis : int
        The axis of an array to slide over.
    verbose : bool | str | int | None
        MNE's logging level. The progress bar shows at ``"info"`` and below.

    Attributes
    ----------
    patterns_ : ndarray, shape (n_channels, [n_pairs, ]n_windows)
        The second class of each pair minus the first, in volts and tesla. The pairs are
        (0, 1), (0, 2), ..., (1, 2), ...; two classes have no such axis. For a regressor, the change
        for one unit of ``y``. Each window has the part that carries its effect. With
        ``features="samples"``, an axis of samples follows the channels, in the next arrays too.
    pattern_kinds_ : ndarray of str, shape ([n_pairs, ]n_windows)
        Which part that is, ``"shift"`` or ``"spread"``; see :meth:`get_pattern`.
    preimages_ : ndarray, shape (n_channels, [n_pairs, ]2, n_windows)
        The map that most typifies each class of a pair, or a low and a high ``y``, in volts
        and tesla.
    importances_ : ndarray, shape (n_channels, [n_pairs, ]n_windows)
        The paper's score: the size of the standardised pattern, from 0 to 1 in every window.
    diagnostics_ : dict of ndarray, each of shape ([n_pairs, ]n_windows)
        See :class:`KernelModel`.
    best_params_ : dict of ndarray, each of shape (n_windows,)
        What a search chose for each parameter, or whether :class:`AdaptiveSVC` whitened.
    times_ : ndarray, shape (n_windows,)
        The centre of each window in seconds; in samples for an array without ``info``.
    info_ : mne.Info | None
        The channels that the rows of the patterns stand for.
    classes_ : ndarray, shape (n_classes,)
        The sorted labels.
    estimators_ : ndarray of estimator, shape (n_windows,)
        The fitted ``base_estimator`` of each window. ``mne.decoding.get_coef`` finds its
        attributes, and also ``"patterns_"``.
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
            The trials. They are not changed.
        y : array, shape (n_trials,) | None
            The labels, or a regressor's target. None is the event names of ``Epochs``. If
            loading rejects trials, there may be one value for each event instead.
        **fit_params : dict
            For the estimator's ``fit``. ``sample_weight`` goes to the SVM, and weighs the trials
            in the pattern too.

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
        # A copy, because the models are built from it later.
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
        """Return the pattern of one contrast.

        Parameters
        ----------
        contrast : tuple of two labels | None
            ``("a", "b")`` is a minus b. None, for two classes, is ``classes_[1]`` minus
            ``classes_[0]``. For a regressor, None is ``("high", "low")``.
        interval : int | None
            Which of ``intervals`` to return, if there are several; see also ``pattern`` below.
        kind : None | "shift" | "spread"
            ``"shift"`` is the signed difference of the means that the model found. ``"spread"`` is
            the topography that varies more from trial to trial in the condition named first (or
            with a high ``y``), and has no sign. None is whichever carries the effect in each
            window; swapping the contrast flips its sign. Covariances have only the spread: the
            RMS of the activity that the condition has in excess.
        component : int
            With covariances and ``kind="spread"``, which topography: 0 is the clearest of four.

        Returns
        -------
        pattern : mne.EvokedArray
            Shape (n_channels, n_windows), in volts and tesla. Its comment names the contrast. With
            ``features="samples"`` it is a waveform: that of the window ``interval``, or else at
            each sample that of the sliding window whose centre is nearest.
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
        """Return the map that most typifies one class.

        Unlike a pattern it is no difference: it includes what the classes share, and its size
        does not follow the size of the effect.

        Parameters
        ----------
        condition : label
            The class; for a regressor, ``"low"`` or ``"high"``.
        against : label | None
            The other class of the pair, if there are more than two.
        interval : int | None
            Which of ``intervals`` to return, if there are several.

        Returns
        -------
        preimage : mne.EvokedArray
            Shape (n_channels, n_windows), in volts and tesla.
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
            The trials. The channels of ``Epochs`` are matched by name. An array holds the
            channels that ``fit`` was given, or only those that it picked.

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
            As the base estimator returns them; for two classes, positive for ``classes_[1]``.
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
            In the order of ``classes_``.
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
            The labels. None is the event names of ``Epochs``.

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
        """The fitted model of each window. They are built when they are first asked for."""
        check_is_fitted(self)
        models = [each for _, block in self._blocks for each in self._fitter.make_estimators(block)]
        if is_covariance := self._layout.features == "covariance":
            models = list(map(take_samples, models))
        # A linear model keeps its own attributes, as in MNE, if they are of the sensors.
        uses_our_pattern = is_covariance or is_kernel_machine(unwrap(models[0])[-1][1])
        if isinstance(self._patterns, Patterns) and uses_our_pattern:
            models = list(map(with_pattern, models, self._time_courses[0], strict=True))
        return np.fromiter(models, object)

    @property
    def best_params_(self) -> dict[str, np.ndarray]:
        """The values that the model chose in each window."""
        check_is_fitted(self)
        choices = [each for _, block in self._blocks for each in block.best_params]
        if not choices or choices[0] is None:
            raise AttributeError("best_params_ needs a search, such as GridSearchCV, as the model.")
        return tabulate(choices)

    @property
    def classes_(self) -> np.ndarray:
        """The sorted labels."""
        return self._first_model.classes_

    @property
    def patterns_(self) -> np.ndarray:
        """The patterns, in the units of the input."""
        return self._arrange(self._time_courses[0])

    @property
    def pattern_kinds_(self) -> np.ndarray:
        """The part that carries each window."""
        return _pairs_first(name_kinds(find_spreading(self._explained.evidence)))

    @property
    def preimages_(self) -> np.ndarray:
        """The pre-image of each class, in the units of the input."""
        require_finite(self._explained.preimages, unwrap(self._first_model)[:-1])
        return self._arrange(self._explained.preimages)

    @property
    def importances_(self) -> np.ndarray:
        """The importance of each feature, from 0 to 1."""
        return self._arrange(self._explained.importances())

    @property
    def diagnostics_(self) -> dict[str, np.ndarray]:
        """What kind of effect each pattern is, and how its search went."""
        return {key: _pairs_first(each) for key, each in self._explained.diagnose().items()}

    @cached_property
    def _time_courses(self) -> tuple[np.ndarray, np.ndarray]:
        """The part that carries each window, and the axes, with signs that do not flicker."""
        found, sliding = self._explained.flatten(), self._layout.sliding
        scales = find_scales(found.deviations, sliding)
        axes, signs = np.empty(found.axes.shape), np.empty((*found.shifts.shape[:2], 1))
        for pair in range(signs.shape[1]):
            parts = (found.shifts[:, pair], found.axes[:, pair], found.evidence[:, pair])
            signs[:, pair], axes[:, pair] = join_windows(*parts, scales, sliding)
        maps = choose_part(found.shifts, found.axes, find_spreading(found.evidence))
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
        """Lay (n_windows, n_pairs, ...) out with the features first and the windows last."""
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

    A drop-in for :class:`mne.decoding.GeneralizingEstimator`. Its parameters, attributes and
    patterns are those of :class:`EAPSlidingEstimator`, and its results have one more axis:

    - ``score`` gives shape (n_train_windows, n_test_windows);
    - ``predict``, ``decision_function``, ``predict_proba`` and ``transform`` give shape
      (n_trials, n_train_windows, n_test_windows[, n_classes]).

    The test trials may start and end at other times. They get windows of the same ``window``,
    ``step`` or ``intervals``; an array is taken to start when the training trials did.
    """

    _n_time_axes = 2

    def _apply(self, output: str | Metric, trial_data: TrialData) -> np.ndarray:
        self._layout.check_one_length(layout := self._layout.at_times_of(trial_data))
        windows, fitter = layout.extract(trial_data), self._fitter
        # Scores take little room beside one value for each trial.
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
    """Lay (n_windows, n_pairs) out as ([n_pairs, ]n_windows)."""
    return (values[:, 0] if values.shape[1] == 1 else values.T).copy()


def _join_patterns(parts: list[Patterns | PatternError]) -> Patterns | PatternError:
    try:
        return Patterns.join(list(map(require_pattern, parts)))
    except PatternError as error:
        return PatternError(*error.args)
