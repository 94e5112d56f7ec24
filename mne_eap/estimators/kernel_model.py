"""One kernel SVM and its pattern, in the forms that scikit-learn and MNE expect."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from ..core.normalization import divide
from ..core.parts import orient_axes
from .adaptive import or_default
from .factory import make_fitter
from .inspection import steps_of, unwrap
from .patterns import (
    Patterns,
    Request,
    check_method,
    require_finite,
    require_parts,
    require_pattern,
    warn_unless_converged,
)

Seed = int | np.random.Generator | None


def draw_seeds(rng: Seed, count: int, method: str) -> list[int] | None:
    """Draw a seed for each window, so that Algorithm 1 does not depend on who runs which."""
    check_method(method)
    # They are drawn for either method, so that later draws do not depend on it.
    seeds = np.random.default_rng(rng).integers(2**63, size=count).tolist()
    return seeds if method == "paper" else None


def _model_has(name: str) -> Callable[[KernelModel], bool]:
    return lambda self: hasattr(getattr(self, "model_", or_default(self.model)), name)


class KernelModel(MetaEstimatorMixin, BaseEstimator):
    """Fit a kernel SVM and find its activation pattern.

    The kernel counterpart of :class:`mne.decoding.LinearModel`. The pattern of Zhang et al.
    [1]_ lives in kernel space; this class brings it back to the features of its input.

    Parameters
    ----------
    model : estimator | None
        An ``SVC``, ``NuSVC``, :class:`LeastSquaresSVC`, ``SVR``, ``NuSVR`` or ``KernelRidge``:
        alone, at the end of a pipeline, or inside a search such as ``GridSearchCV``; or a linear
        model. None is :class:`AdaptiveSVC`.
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
        for one unit of ``y``. It is the one of the next two that carries the effect.
    shifts_ : ndarray, shape ([n_pairs, ]n_features)
        The signed part of the pattern: the difference of the means that the model found.
    spreads_ : ndarray, shape ([n_pairs, ]2, n_features)
        For each class of a pair, or a low and a high ``y``, the topography that varies more in it.
        It has no sign, and is zero for a model that cannot see spread.
    preimages_ : ndarray, shape ([n_pairs, ]2, n_features)
        The point that most typifies each class of a pair, or a low and a high ``y``, in the
        units of ``X``.
    importances_ : ndarray, shape ([n_pairs, ]n_features)
        The paper's score: the size of the standardised pattern, scaled from 0 to 1.
    diagnostics_ : dict of ndarray, each of shape ([n_pairs])
        ``"shift_z"`` and ``"spread_z"``: z-scores of how well a shift, and an axis of spread,
        separate trials that they were not made from. ``"signed"``: whether the shift carries the
        effect; if not, the pattern is an axis of spread. ``"second_wider"``: whether that axis is
        of the later of the pair's sorted classes, or of a high ``y``. ``"shift_share"``: the
        shift's part, 0 to 1, of the squared sizes of the two. ``"n_artefacts"``: the far-out trials
        that the pattern leaves out. ``"n_iter"`` and ``"converged"``: how the searches for
        pre-images went. Covariances have no shift, and their ``"spread_z"`` is not held out: it
        is 2 or more in noise.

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

    def fit(self, X: ArrayLike, y: ArrayLike, **fit_params: Any) -> KernelModel:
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
        trials, y = validate_data(self, X, y, dtype=np.float64, order="C", copy=True, allow_nd=True)
        seeds = draw_seeds(self.rng, 1, self.method)
        fitter = make_fitter(clone(or_default(self.model)), y, trials.ndim, fit_params)
        fitted = fitter.fit_block(trials[np.newaxis], patterns=Request(True, seeds))
        warn_unless_converged(fitted.converged, fitted.patterns, self.method)
        (self.model_,), self._fitter, self._fitted = fitter.make_estimators(fitted), fitter, fitted
        return self

    @available_if(_model_has("predict"))
    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict labels, shape (n_trials,), for ``X`` of shape (n_trials, n_features)."""
        return self._predict("predict", self._check(X))

    @available_if(_model_has("decision_function"))
    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return the model's decision values for ``X`` of shape (n_trials, n_features)."""
        return self._predict("decision_function", self._check(X))

    @available_if(_model_has("predict_proba"))
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the model's probabilities, shape (n_trials, n_classes)."""
        return self._predict("predict_proba", self._check(X))

    def score(self, X: ArrayLike, y: ArrayLike, **params: Any) -> float:
        """Return the model's own score on ``X`` and ``y``: the accuracy, for an SVM."""
        trials = self._check(X)
        return self.model_.score(trials, y, **params)

    def _check(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(
            self, X, dtype=np.float64, order="C", copy=True, allow_nd=True, reset=False
        )

    def _predict(self, method: str, trials: np.ndarray) -> np.ndarray:
        # Not quick: float32 would make a trial's value depend on the trials beside it.
        return self._fitter.predictor(self._fitted, trials[np.newaxis], quick=False)(method)[0, 0]

    @property
    def _explained(self) -> Patterns:
        check_is_fitted(self)
        return require_pattern(self._fitted.patterns)

    @property
    def classes_(self) -> np.ndarray:
        """The sorted labels."""
        return self.model_.classes_

    @property
    def patterns_(self) -> np.ndarray:
        """The patterns, in the units of the input."""
        return _squeeze(self._explained.carrying())

    @property
    def shifts_(self) -> np.ndarray:
        """The signed part of each pattern, in the units of the input."""
        require_parts(self.method)
        return _squeeze(self._explained.shifts)

    @property
    def spreads_(self) -> np.ndarray:
        """The axis of spread of each class, in the units of the input."""
        require_parts(self.method)
        found = self._explained.flatten()
        scales = divide(np.ones(1), found.deviations[0])
        axes = orient_axes(found.axes.reshape(-1, len(scales)), scales, sliding=None)
        return _squeeze(axes.reshape(self._explained.axes.shape))

    @property
    def preimages_(self) -> np.ndarray:
        """The pre-image of each class, in the units of the input."""
        require_finite(self._explained.preimages, unwrap(self.model_)[:-1])
        return _squeeze(self._explained.preimages)

    @property
    def importances_(self) -> np.ndarray:
        """The importance of each feature, from 0 to 1."""
        return _squeeze(self._explained.importances())

    @property
    def diagnostics_(self) -> dict[str, np.ndarray]:
        """What kind of effect each pattern is, and how its search went."""
        return {key: _squeeze(rows) for key, rows in self._explained.diagnose().items()}


def _squeeze(values: np.ndarray) -> np.ndarray:
    """Return the one window of ``values``, with no axis of pairs if there is one pair."""
    return values[0, 0] if values.shape[1] == 1 else values[0]


class _InInputUnits(np.ndarray):
    """Marks a pattern that no step may change.

    ``get_coef`` reads an attribute of a window's last step, and sends it back through the others.
    That is right for a linear model's weights, but a scaler would add its mean to our pattern.
    """

    @property
    def T(self) -> _InInputUnits:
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


class _Window(_Proxy):
    @property
    def steps(self) -> list[tuple[str, Any]]:
        *earlier, (name, last) = _flatten(self.model_)
        steps = [(key, _EarlierStep(step)) for key, step in earlier]
        return [*steps, (name, _Proxy(last, patterns_=self._patterns.view(_InInputUnits)))]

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


def with_pattern(model: BaseEstimator, patterns: np.ndarray) -> Any:
    """Return a fitted model in which ``get_coef`` finds ``patterns`` (n_pairs, ...)."""
    # get_coef reverses all the axes of a window, so those of the features start out reversed.
    patterns = np.moveaxis(patterns.T, -1, 0)
    return _Window(model, _patterns=patterns[0] if len(patterns) == 1 else patterns)
