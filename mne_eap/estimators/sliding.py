"""A kernel SVM and its pattern for each time window, tested on that window or on all."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import methodcaller
from typing import Any, TypeAlias

import mne
import numpy as np
from joblib import effective_n_jobs
from mne.decoding import GeneralizingEstimator, SlidingEstimator
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..core.normalization import divide
from ..core.signs import steady_signs
from ..io.evoked import describe_contrast, make_map
from ..io.features import FeatureLayout
from ..io.messages import at_level, check_memory
from ..io.trials import TrialData, read_epochs_or_array
from ..io.windows import WindowedData
from .explanation import Explanation
from .inspection import chosen_params, or_default, restrict_scalers
from .kernel_model import KernelModel, Seed, as_mne_expects, draw_seeds
from .parallel import map_windows, progress_bar, run_tasks
from .responses import Fitted, Responses
from .scoring import make_metric
from .search import tabulate
from .trainer import Trainer

Data: TypeAlias = mne.BaseEpochs | ArrayLike

_FITS_PER_TASK = 8  # enough to pay for averaging the test windows again


def _base_has(name: str) -> Callable[["EAPSlidingEstimator"], bool]:
    def check(self: "EAPSlidingEstimator") -> bool:
        fitted = getattr(self, "_windows", None)
        return hasattr(fitted[0].model_ if fitted else or_default(self.base_estimator), name)

    return check


class EAPSlidingEstimator(SlidingEstimator):
    """Decode each time window with a kernel SVM, and map what it found.

    A drop-in for :class:`mne.decoding.SlidingEstimator` that also takes ``Epochs``, averages
    over windows, and returns activation patterns in the units of the sensors.

    Parameters
    ----------
    base_estimator : estimator | None
        An ``SVC``, ``NuSVC``, ``SVR``, ``NuSVR`` or ``KernelRidge``: alone, at the end of a
        pipeline, or inside a search such as ``GridSearchCV``. None is
        ``make_pipeline(StandardScaler(), SVC())``.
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
        The length to average over, in seconds. None is one sample.
    step : float | None
        The time from one window to the next, in seconds. None is one sample.
    intervals : list of (float, float) | None
        Spans to average instead of sliding, in seconds. Like ``window`` and ``step`` they are
        rounded to the nearest sample. Both ends count, and None is an end of the epoch.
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
        for one unit of ``y``.
    preimages_ : ndarray, shape (n_channels, [n_pairs, ]2, n_windows)
        The map that most typifies each class of a pair, or a low and a high ``y``, in volts
        and tesla.
    importances_ : ndarray, shape (n_channels, [n_pairs, ]n_windows)
        The paper's score: the size of the standardised pattern, from 0 to 1 in every window.
    diagnostics_ : dict of ndarray, each of shape ([n_pairs, ]n_windows)
        See :class:`KernelModel`.
    best_params_ : dict of ndarray, each of shape (n_windows,)
        If ``base_estimator`` is a search, the value that it chose for each parameter.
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
        self.method = method
        self.rng = rng
        self.axis = axis

    def __sklearn_tags__(self) -> Tags:
        return get_tags(SlidingEstimator(or_default(self.base_estimator)))

    def fit(self, X: Data, y: ArrayLike | None = None, **fit_params: Any) -> "EAPSlidingEstimator":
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
        layout = FeatureLayout.of(trial_data, self.picks, self.window, self.step, self.intervals)
        params = {
            name: trial_data.per_trial(value, name)
            if name.endswith(("sample_weight", "groups")) and value is not None
            else value
            for name, value in fit_params.items()
        }
        model = restrict_scalers(or_default(self.base_estimator), layout.info)
        trainer = Trainer(
            model, trial_data.training_labels(y), trial_data.data.ndim - 1, self.method, params
        )
        windows = layout.extract(trial_data)
        seeds = draw_seeds(self.rng, len(windows))

        label, fits = f"Fitting {type(self).__name__}", []
        with progress_bar(label, len(windows), self.verbose, self.position) as bar:
            for fit in map_windows(trainer.fit, seeds, windows, self.n_jobs, trainer.compiled):
                fits.append(fit)
                bar.update()
        trainer.report([fit.outcome for fit in fits])
        if layout.windows.intervals is None:
            _steady(fits)

        self._windows = [
            KernelModel(model, method=self.method, rng=seed)._adopt(fit, len(layout.picks))
            for fit, seed in zip(fits, seeds, strict=True)
        ]
        self.estimators_ = np.fromiter(map(as_mne_expects, self._windows), object)
        self._layout, self._y, self._classes = layout, trainer.y.copy(), trainer.classes
        self.times_, self.info_ = layout.windows.times, layout.info
        self.fit_params_, self.n_features_in_ = fit_params, layout.shape[0]
        return self

    def get_pattern(
        self, contrast: tuple[Any, Any] | None = None, interval: int | None = None
    ) -> mne.EvokedArray:
        """Return the pattern of one contrast.

        Parameters
        ----------
        contrast : tuple of two labels | None
            ``("a", "b")`` is a minus b. None, for two classes, is ``classes_[1]`` minus
            ``classes_[0]``. A regressor has no contrast.
        interval : int | None
            Which of ``intervals`` to return, if there are several.

        Returns
        -------
        pattern : mne.EvokedArray
            Shape (n_channels, n_windows), in volts and tesla. Its comment names the contrast.
        """
        patterns = self._stack(lambda model: model._explained.patterns)
        pair, sign, name, nave = describe_contrast(self._y, self._classes, contrast)
        return make_map(sign * patterns[..., pair, :], self._layout, interval, name, nave)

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
        pair, _, _, nave = describe_contrast(self._y, classes, contrast)
        of_pair = preimages if len(names) == 2 else preimages[..., pair, :, :]
        maps = of_pair[..., int(names.index(condition) > names.index(against)), :]
        comment = f"pre-image of {condition} against {against}"
        return make_map(maps, self._layout, interval, comment, nave)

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
        return self._respond("predict", X)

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
        return self._respond("decision_function", X)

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
        return self._respond("predict_proba", X)

    def transform(self, X: Data) -> np.ndarray:
        """Apply the base estimator's ``transform``, or else its ``predict``, to each window."""
        has_transform = hasattr(self._models[0].model_, "transform")
        result = self._respond("transform" if has_transform else "predict", X, squeeze=False)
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
        example, trial_data = self._models[0], self._read(X)
        metric = make_metric(self.scoring, example.model_, self._classes, trial_data.labels(y))
        return self._apply(metric, trial_data, per_trial=False)

    @property
    def best_params_(self) -> dict[str, np.ndarray]:
        """The values that a search chose in each window."""
        choices = [chosen_params(model.model_) for model in self._models]
        if choices[0] is None:
            raise AttributeError("best_params_ needs a search, such as GridSearchCV, as the model.")
        return tabulate(choices)

    @property
    def classes_(self) -> np.ndarray:
        """The sorted labels."""
        return self._models[0].classes_

    @property
    def patterns_(self) -> np.ndarray:
        """The patterns, in the units of the input."""
        return self._stack(lambda model: model.patterns_)

    @property
    def preimages_(self) -> np.ndarray:
        """The pre-image of each class, in the units of the input."""
        return self._stack(lambda model: model.preimages_)

    @property
    def importances_(self) -> np.ndarray:
        """The importance of each feature, from 0 to 1."""
        return self._stack(lambda model: model.importances_)

    @property
    def diagnostics_(self) -> dict[str, np.ndarray]:
        """What kind of effect each pattern is, and how its search went."""
        windows = [model.diagnostics_ for model in self._models]
        return {key: np.stack([each[key] for each in windows], axis=-1) for key in windows[0]}

    @property
    def _models(self) -> list[KernelModel]:
        check_is_fitted(self)
        return self._windows

    def _stack(self, read: Callable[[KernelModel], np.ndarray]) -> np.ndarray:
        """Gather each window's array, with the features first and the windows last."""
        stacked = np.stack([read(model) for model in self._models], axis=-1)
        n_axes = len(self._layout.shape) - 1
        return np.moveaxis(stacked, range(-1 - n_axes, -1), range(n_axes))

    def _read(self, X: Data, **description: Any) -> TrialData:
        with at_level(self.verbose):
            return read_epochs_or_array(X, axis=self.axis, allow_2d=self.allow_2d, **description)

    def _apply(
        self, read: Callable[[Responses], np.ndarray], trial_data: TrialData, per_trial: bool
    ) -> np.ndarray:
        """Return what ``read`` makes of each window's responses, with the windows first."""
        fits, windows = [model._fitted for model in self._models], self._layout.extract(trial_data)
        compiled = fits[0].engine is not None
        parts = map_windows(partial(_read_window, read), fits, windows, self.n_jobs, compiled)
        return np.concatenate(list(parts))

    def _respond(self, method: str, X: Data, squeeze: bool = True) -> np.ndarray:
        check_is_fitted(self)
        trial_data = self._read(X)
        result = self._apply(methodcaller("of", method), trial_data, per_trial=True)
        result = np.moveaxis(result, self._n_time_axes, 0)
        if trial_data.was_2d and squeeze:
            return result.reshape(len(result), *result.shape[1 + self._n_time_axes :])
        return result


def _read_window(
    read: Callable[[Responses], np.ndarray], fit: Fitted, trials: np.ndarray
) -> np.ndarray:
    return read(Responses(fit, trials[np.newaxis]))


def _steady(fits: list[Fitted]) -> None:
    """Flip, in place, the patterns whose sign would flicker over time."""
    explanations = [fit.explanation for fit in fits if isinstance(fit.explanation, Explanation)]
    if len(explanations) < 2:
        return
    signed, shares = (
        np.array([each.diagnostics[key] for each in explanations])
        for key in ("signed", "shift_share")
    )
    deviations = np.mean([each.deviations for each in explanations], axis=0)
    for pair in range(signed.shape[1]):
        course = np.array(
            [divide(each.patterns[pair], deviations).ravel() for each in explanations]
        )
        for window in np.flatnonzero(steady_signs(course, signed[:, pair], shares[:, pair]) < 0):
            explanations[window].patterns[pair] *= -1


def sweep(
    read: Callable[[Responses], np.ndarray],
    fits: Sequence[Fitted],
    load: Callable[[slice], np.ndarray],
    windows: WindowedData,
) -> np.ndarray:
    """Return what ``read`` makes of each fit's responses to each window, (n_fits, n_windows, ...).

    ``load`` gives one block of ``windows`` at a time, which meets a fit in large matrix products.
    """
    # The engine is fastest on blocks that fit the cache. scikit-learn pays for each call.
    blocks = windows.blocks() if fits[0].engine else windows.blocks(most=len(windows))
    columns = [[read(Responses(fit, block)) for fit in fits] for block in map(load, blocks)]
    return np.concatenate(columns, axis=1)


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

    def _apply(
        self, read: Callable[[Responses], np.ndarray], trial_data: TrialData, per_trial: bool
    ) -> np.ndarray:
        fits = [model._fitted for model in self._models]
        windows = self._layout.at_times_of(trial_data).extract(trial_data)
        # Scores take little room beside one value for each trial.
        n_values = len(fits) * len(windows) * (len(windows.rows) if per_trial else 1)
        request = f"Generalizing over {len(fits)} x {len(windows)} windows"
        check_memory(n_values, request, "Use a longer step, or crop the epochs.")
        n_tasks = min(len(fits), max(effective_n_jobs(self.n_jobs), len(fits) // _FITS_PER_TASK))
        shares = np.array_split(np.arange(len(fits)), n_tasks)
        tasks = ((read, fits[share[0] : share[-1] + 1], windows) for share in shares)
        parts = run_tasks(_sweep_windows, tasks, n_tasks, self.n_jobs, fits[0].engine is not None)
        result: Any = None
        label = f"Testing {type(self).__name__}"
        with progress_bar(label, len(fits), self.verbose, self.position) as bar:
            for share, part in zip(shares, parts, strict=True):
                if result is None:  # filled in place: predictions can be larger than the input
                    result = np.empty((len(fits), *part.shape[1:]), part.dtype)
                result[share] = part
                bar.update(len(share))
        return result


def _sweep_windows(
    read: Callable[[Responses], np.ndarray], fits: Sequence[Fitted], windows: WindowedData
) -> np.ndarray:
    return sweep(read, fits, windows.__getitem__, windows)
