"""``KernelModel``, and the proxies that let MNE's ``get_coef`` read our patterns."""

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
    """Draw a seed for each window, so that Algorithm 1 does not depend on how work is split.

    Return None unless ``method`` is ``"paper"``.
    """
    check_method(method)
    # Draw for both methods, so that later draws from rng do not depend on the method.
    seeds = np.random.default_rng(rng).integers(2**63, size=count).tolist()
    return seeds if method == "paper" else None


def _model_has(name: str) -> Callable[[KernelModel], bool]:
    return lambda self: hasattr(getattr(self, "model_", or_default(self.model)), name)


class KernelModel(MetaEstimatorMixin, BaseEstimator):
    """Fit a kernel SVM and find its activation pattern.

    This is the kernel counterpart of :class:`mne.decoding.LinearModel`. Zhang et al. [1]_ define
    the activation pattern in the kernel's feature space. This class maps it back to the input
    features.

    A pattern has two parts. The "shift" is a difference between the conditions' means. The "spread"
    is a difference in trial-to-trial variance, such as activity that is not phase-locked.

    There is one pattern for each pair of classes. The pairs are in the order (0, 1), (0, 2), ...,
    (1, 2), ..., where the numbers index ``classes_``. With two classes or a regressor, the
    attributes have no ``n_pairs`` axis. For a regressor, a low and a high ``y`` take the place of
    the first and the second class.

    Parameters
    ----------
    model : estimator | None
        The model to fit: an ``SVC``, ``NuSVC``, :class:`LeastSquaresSVC`, ``SVR``, ``NuSVR``,
        ``KernelRidge`` or a linear model. It can be on its own, at the end of a pipeline, or inside
        a search such as ``GridSearchCV``. None uses :class:`AdaptiveSVC`.
    method : "robust" | "paper"
        How to find the pattern. ``"robust"`` is deterministic, and scales the pattern to the size
        of the effect. ``"paper"`` runs Algorithm 1 of [1]_, to reproduce that paper; it gives no
        ``shifts_`` or ``spreads_``.
    rng : int | numpy.random.Generator | None
        The seed for the random starting point of ``method="paper"``.

    Attributes
    ----------
    model_ : estimator
        The fitted model.
    classes_ : ndarray, shape (n_classes,)
        The class labels, sorted.
    patterns_ : ndarray, shape ([n_pairs, ]n_features)
        The activation pattern, in the units of ``X``: the second class of each pair minus the
        first, or for a regressor the change per unit of ``y``. It is either the shift or a spread,
        whichever carries the effect; ``diagnostics_["signed"]`` says which.
    shifts_ : ndarray, shape ([n_pairs, ]n_features)
        The shift, in the units of ``X``: the signed difference between the class means along the
        direction that the model found.
    spreads_ : ndarray, shape ([n_pairs, ]2, n_features)
        The spread of each class of a pair, in the units of ``X``: the topography that varies more
        from trial to trial in that class than in the other. Its sign is arbitrary. It is zero for a
        model that cannot detect a difference in variance, such as a linear one.
    preimages_ : ndarray, shape ([n_pairs, ]2, n_features)
        The pre-image of each class of a pair, in the units of ``X``: the point in the input space
        that is most typical of that class, according to the model.
    importances_ : ndarray, shape ([n_pairs, ]n_features)
        The importance score of [1]_: the absolute value of the pattern divided by each feature's
        standard deviation, rescaled to run from 0 to 1.
    diagnostics_ : dict of ndarray, each of shape ([n_pairs])
        What kind of effect each pattern shows, and how the pattern was found:

        - ``"shift_z"``, ``"spread_z"``: z-scores of how well a shift, and the better of the two
          spreads, separate trials that were held out when they were estimated.
        - ``"signed"``: True if the pattern is the shift, and False if it is a spread.
        - ``"second_wider"``: True if the spread with the higher z-score belongs to the pair's
          second class, and False if it belongs to the first.
        - ``"shift_share"``: the squared norm of the shift, as a fraction (0 to 1) of the summed
          squared norms of the shift and that spread, with the features standardised.
        - ``"n_artefacts"``: the number of outlying trials that were left out of the pattern.
        - ``"n_iter"``, ``"converged"``: the number of iterations of the search for the pre-images,
          and whether it converged.

        In the decoders that accept ``features="covariance"``, those features have no shift. Their
        ``"spread_z"`` is not computed on held-out trials, so it is about 2 or more even in pure
        noise.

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
            The training trials. More axes are allowed if the model flattens them.
        y : array, shape (n_trials,)
            The labels, or a regressor's target.
        **fit_params : dict
            Parameters to pass to the model's ``fit``. ``sample_weight``, of shape (n_trials,),
            weights the trials both in the SVM and in the pattern.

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
        # Use float64: in float32, a trial's result would depend on the other trials in the call.
        return self._fitter.predictor(self._fitted, trials[np.newaxis], quick=False)(method)[0, 0]

    @property
    def _explained(self) -> Patterns:
        check_is_fitted(self)
        return require_pattern(self._fitted.patterns)

    @property
    def classes_(self) -> np.ndarray:
        """The class labels, sorted."""
        return self.model_.classes_

    @property
    def patterns_(self) -> np.ndarray:
        """The patterns, in the units of the input."""
        return _squeeze(self._explained.carrying())

    @property
    def shifts_(self) -> np.ndarray:
        """The difference between the class means that the model found, in the input's units."""
        require_parts(self.method)
        return _squeeze(self._explained.shifts)

    @property
    def spreads_(self) -> np.ndarray:
        """The topography that varies more across trials in each class, in the input's units."""
        require_parts(self.method)
        found = self._explained.flatten()
        scales = divide(np.ones(1), found.deviations[0])
        axes = orient_axes(found.axes.reshape(-1, len(scales)), scales, sliding=None)
        return _squeeze(axes.reshape(self._explained.axes.shape))

    @property
    def preimages_(self) -> np.ndarray:
        """The most typical point of each class, in the units of the input."""
        require_finite(self._explained.preimages, unwrap(self.model_)[:-1])
        return _squeeze(self._explained.preimages)

    @property
    def importances_(self) -> np.ndarray:
        """The importance of each feature, from 0 to 1."""
        return _squeeze(self._explained.importances())

    @property
    def diagnostics_(self) -> dict[str, np.ndarray]:
        """What kind of effect each pattern shows, and how the pattern was found."""
        return {key: _squeeze(rows) for key, rows in self._explained.diagnose().items()}


def _squeeze(values: np.ndarray) -> np.ndarray:
    """Drop the window axis of (1, n_pairs, ...), and the pair axis too if there is one pair."""
    return values[0, 0] if values.shape[1] == 1 else values[0]


class _InInputUnits(np.ndarray):
    """Marks a pattern that is already in the input's units, and must not be inverse-transformed.

    ``get_coef`` reads an attribute of a pipeline's last step, and passes it to the
    ``inverse_transform`` of the earlier steps. That is right for a linear model's weights, but a
    scaler would add its mean to our pattern.
    """

    @property
    def T(self) -> _InInputUnits:
        """The array unchanged, since ``get_coef`` transposes the output of a ``Vectorizer``."""
        return self


class _Proxy:
    """Behaves like the fitted ``model_``, also for ``isinstance``, but has extra attributes."""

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
    """A step before the last, whose ``inverse_transform`` leaves our patterns unchanged."""

    def inverse_transform(self, X: np.ndarray) -> np.ndarray:
        return X if isinstance(X, _InInputUnits) else self.model_.inverse_transform(X)


class _Window(_Proxy):
    """One window's model, presented as a pipeline whose last step has ``patterns_``."""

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
    """Wrap a fitted model so that ``get_coef`` finds ``patterns`` (n_pairs, ...) in it."""
    # get_coef reverses the axes of each window's array, so reverse the feature axes in advance.
    patterns = np.moveaxis(patterns.T, -1, 0)
    return _Window(model, _patterns=patterns[0] if len(patterns) == 1 else patterns)
