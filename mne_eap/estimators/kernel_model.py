"""One kernel SVM and its pattern."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from .explanation import Explanation, require_finite, require_pattern
from .inspection import or_default, steps_of, unwrap
from .responses import Fitted, Responses
from .trainer import Trainer

Seed = int | np.random.Generator | None


def draw_seeds(rng: Seed, count: int) -> list[int]:
    """Draw a seed for each fit, so that the results do not depend on who runs which."""
    return np.random.default_rng(rng).integers(2**63, size=count).tolist()


def _model_has(name: str) -> Callable[["KernelModel"], bool]:
    return lambda self: hasattr(getattr(self, "model_", or_default(self.model)), name)


class KernelModel(MetaEstimatorMixin, BaseEstimator):
    """Fit a kernel SVM and find its activation pattern.

    The kernel counterpart of :class:`mne.decoding.LinearModel`. The pattern of Zhang et al.
    [1]_ lives in kernel space; this class brings it back to the features of its input.

    Parameters
    ----------
    model : estimator | None
        An ``SVC``, ``NuSVC``, ``SVR``, ``NuSVR`` or ``KernelRidge``: alone, at the end of a
        pipeline, or inside a search such as ``GridSearchCV``. None is
        ``make_pipeline(StandardScaler(), SVC())``.
    method : "robust" | "paper"
        ``"robust"`` gives a direction times the size of the effect, and involves no chance.
        ``"paper"`` is Algorithm 1 of [1]_, for reproducing it.
    rng : int | numpy.random.Generator | None
        Seeds the random start of ``method="paper"``.

    Attributes
    ----------
    model_ : estimator
        The fitted model.
    classes_ : ndarray, shape (n_classes,)
        The sorted labels.
    patterns_ : ndarray, shape ([n_pairs, ]n_features)
        The second class of each pair minus the first, in the units of ``X``. The pairs are
        (0, 1), (0, 2), ..., (1, 2), ...; two classes have no such axis. For a regressor, the change
        for one unit of ``y``.
    preimages_ : ndarray, shape ([n_pairs, ]2, n_features)
        The point that most typifies each class of a pair, or a low and a high ``y``, in the
        units of ``X``.
    importances_ : ndarray, shape ([n_pairs, ]n_features)
        The paper's score: the size of the standardised pattern, scaled from 0 to 1.
    diagnostics_ : dict of ndarray, each of shape ([n_pairs])
        ``"shift_share"``: the part of the squared amplitude, 0 to 1, that is a shift of the
        mean. ``"signed"``: whether that shift settles the sign. ``"second_wider"``: whether the
        later of the pair's sorted classes, or a high ``y``, spreads more along the pattern.
        ``"mirrored"``: whether the direction is an axis of spread. ``"n_artefacts"``: the far-out
        trials that the pattern leaves out.
        ``"n_iter"`` and ``"converged"``: how the pre-image searches went.

    References
    ----------
    .. [1] Zhang, Treder, Marshall and Li (2024). Explaining the predictions of kernel SVM
       models for neuroimaging data analysis. doi:10.1016/j.eswa.2024.123993
    """

    def __init__(
        self, model: BaseEstimator | None = None, *, method: str = "robust", rng: Seed = None
    ) -> None:
        self.model = model
        self.method = method
        self.rng = rng

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(or_default(self.model))
        tags.estimator_type, tags.target_tags.required = inner.estimator_type, True
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, **fit_params: Any) -> "KernelModel":
        """Fit the model and find its pattern.

        Parameters
        ----------
        X : array, shape (n_trials, n_features)
            The trials. More axes are allowed if the model flattens them.
        y : array, shape (n_trials,)
            The labels, or a regressor's target.
        **fit_params : dict
            For the model's ``fit``. ``sample_weight`` goes to the SVM, and weighs the trials in
            the pattern too.

        Returns
        -------
        self : KernelModel
            The fitted estimator.
        """
        trials, y = validate_data(self, X, y, dtype=np.float64, order="C", allow_nd=True)
        trainer = Trainer(or_default(self.model), y, trials.ndim, self.method, fit_params)
        fitted = trainer.fit(draw_seeds(self.rng, 1)[0], trials)
        trainer.report([fitted.outcome])
        return self._adopt(fitted, trials.shape[1])

    def _adopt(self, fitted: Fitted, n_features: int) -> "KernelModel":
        self.model_, self._fitted = fitted.model, fitted
        self.n_features_in_ = n_features
        return self

    @available_if(_model_has("predict"))
    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict labels, shape (n_trials,), for ``X`` of shape (n_trials, n_features)."""
        return self._respond("predict", self._check(X))

    @available_if(_model_has("decision_function"))
    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return the model's decision values for ``X`` of shape (n_trials, n_features)."""
        return self._respond("decision_function", self._check(X))

    @available_if(_model_has("predict_proba"))
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the model's probabilities, shape (n_trials, n_classes)."""
        return self._respond("predict_proba", self._check(X))

    def score(self, X: ArrayLike, y: ArrayLike, **params: Any) -> float:
        """Return the model's own score on ``X`` and ``y``: the accuracy, for an SVM."""
        trials = self._check(X).copy()
        return self.model_.score(trials, y, **params)

    def _check(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, order="C", allow_nd=True, reset=False)

    def _respond(self, method: str, trials: np.ndarray) -> np.ndarray:
        # Not quick: float32 would make a trial's value depend on the trials beside it.
        return Responses(self._fitted, trials[np.newaxis], quick=False).of(method)[0]

    @property
    def _explained(self) -> Explanation:
        if not hasattr(self, "model_"):  # the check is too slow to repeat for every window
            check_is_fitted(self)
        return require_pattern(self._fitted.explanation)

    @property
    def classes_(self) -> np.ndarray:
        """The sorted labels."""
        return self.model_.classes_

    @property
    def patterns_(self) -> np.ndarray:
        """The patterns, in the units of the input."""
        return _drop_lone_pair(self._explained.patterns)

    @property
    def preimages_(self) -> np.ndarray:
        """The pre-image of each class, in the units of the input."""
        require_finite(self._explained.preimages, unwrap(self.model_)[:-1])
        return _drop_lone_pair(self._explained.preimages)

    @property
    def importances_(self) -> np.ndarray:
        """The importance of each feature, from 0 to 1."""
        return _drop_lone_pair(self._explained.importances)

    @property
    def diagnostics_(self) -> dict[str, np.ndarray]:
        """What kind of effect each pattern is, and how its search went."""
        return {key: _drop_lone_pair(rows) for key, rows in self._explained.diagnostics.items()}


def _drop_lone_pair(rows: np.ndarray) -> np.ndarray:
    return rows[0] if len(rows) == 1 else rows


class _InInputUnits(np.ndarray):
    """Marks a pattern that no step may change."""

    @property
    def T(self) -> "_InInputUnits":
        """The pattern itself: ``get_coef`` transposes what has come through a ``Vectorizer``."""
        return self


class _Proxy:
    """Answers as the fitted ``model_`` does, also to ``isinstance``."""

    def __init__(self, model: Any, **extras: Any) -> None:
        vars(self).update(extras, model_=model)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.model_)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "model_"), name)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model_,), vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        return repr(self.model_)


class _EarlierStep(_Proxy):
    def inverse_transform(self, X: np.ndarray) -> np.ndarray:
        return X if isinstance(X, _InInputUnits) else self.model_.inverse_transform(X)


class _LastStep(_Proxy):
    @property
    def patterns_(self) -> np.ndarray:
        # get_coef reverses all the axes of a window, so those of the features start out reversed.
        patterns, n_axes = self._window.patterns_, self._window._explained.deviations.ndim
        patterns = np.moveaxis(patterns, range(-n_axes, 0), range(-1, -n_axes - 1, -1))
        return patterns.view(_InInputUnits)


class _Window(_Proxy):
    @property
    def steps(self) -> list[tuple[str, Any]]:
        *earlier, (name, last) = _flatten(self.model_)
        steps = [(key, _EarlierStep(step)) for key, step in earlier]
        return [*steps, (name, _LastStep(last, _window=self._window))]

    def __getitem__(self, index: Any) -> Any:
        return self.model_[index]

    def __len__(self) -> int:
        return len(self.model_) if isinstance(self.model_, Pipeline) else 1


def _flatten(model: BaseEstimator) -> list[tuple[str, Any]]:
    parts = (
        _flatten(step) if isinstance(step, Pipeline) else [(name, step)]
        for name, step in steps_of(model)
    )
    return [each for part in parts for each in part]


def as_mne_expects(window: KernelModel) -> Any:
    """Return an entry of ``estimators_``: the fitted model, with any pattern for ``get_coef``."""
    return _Window(window.model_, _window=window) if hasattr(window, "patterns_") else window.model_
