"""Kernel models on the compiled engine: the solver's input, predictions and fitted estimators."""

from collections.abc import Callable
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC, SVR
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted, validate_data

from ..core.design import Design, starts_of
from ..core.kernels import KERNEL_NAMES
from ..core.least_squares import LeastSquares
from ..core.models import DualModel, HatModel, vote
from ..core.normalization import normalize
from ..core.smo import MAX_ITER, Dual
from ..core.svm import fit_svms
from ..io.labels import check_labels, check_values, check_weighted, read_classes, read_values
from .budget import gram_budget
from .inspection import is_least_squares, libsvm_layout, libsvm_sign, solver_kernel
from .preprocessing import as_array


def check_params(svm: BaseEstimator) -> None:
    """Validate a model's parameters with a tiny scikit-learn fit, to get its usual errors."""
    params = svm.get_params()
    if isinstance(svm, KernelRidge):
        KernelRidge(**params).fit(np.eye(2), np.arange(2))
        return
    if is_least_squares(svm) and svm.kernel not in KERNEL_NAMES:
        raise ValueError(f"kernel must be one of {KERNEL_NAMES}; got {svm.kernel!r}.")
    # A huge tolerance stops the solver before its first step, so this fit cannot be slow or warn.
    tol = params.get("tol", 1.0)
    params["tol"] = 1e9 if isinstance(tol, float) and tol > 0 else tol
    if isinstance(params.get("class_weight"), dict):  # weigh_classes checks a dict of weights
        params["class_weight"] = None
    try:
        (SVC if is_classifier(svm) else SVR)(**params).fit(np.zeros((2, 1)), [0, 1])
    except ValueError as error:
        if not is_least_squares(svm):
            raise
        raise ValueError(str(error).replace("of SVC", f"of {type(svm).__name__}")) from None


def weigh_classes(svm: BaseEstimator, classes: np.ndarray | None, y: np.ndarray) -> np.ndarray:
    """Return the factor on ``C`` for each class; for a regressor, an empty array."""
    if classes is None or svm.class_weight is None:
        return np.ones(0 if classes is None else len(classes))
    weights = compute_class_weight(svm.class_weight, classes=classes, y=y)
    check_weighted(classes, np.arange(len(classes)), weights, "class_weight")
    return weights


def make_problem(
    svms: list[BaseEstimator], class_weights: list[np.ndarray], design: Design
) -> Dual | LeastSquares:
    """Return the solver's problems for the SVMs of ``design``, repeated for each of ``svms``."""
    is_regression = design.classes is None
    starts = starts_of(np.tile(np.diff(design.starts), len(svms)))
    rows = np.tile(design.rows, len(svms))
    targets = np.tile(design.values if is_regression else 2.0 * design.groups - 1, len(svms))
    class_factors = (
        np.ones((len(svms), 1)) if is_regression else np.take(class_weights, design.values, axis=1)
    )
    if is_least_squares(svms[0]):
        return LeastSquares(
            starts=starts,
            rows=rows,
            targets=targets,
            weights=(design.weights * class_factors).ravel(),
            costs=np.repeat(
                [1 / svm.alpha if is_regression else float(svm.C) for svm in svms], design.n_svms
            ),
            has_intercept=not is_regression,
            unit=design.unit,
        )
    costs = np.outer([svm.C for svm in svms], design.weights) * class_factors
    if is_regression:
        lower, upper = -costs, costs
    else:
        lower, upper = np.where(design.groups, 0.0, -costs), np.where(design.groups, costs, 0.0)
    return Dual(
        starts=starts,
        rows=rows,
        targets=targets,
        lower=lower.ravel(),
        upper=upper.ravel(),
        epsilon=np.repeat([float(svm.epsilon) for svm in svms], design.n_svms),
        tol=float(svms[0].tol),
        max_iter=MAX_ITER if svms[0].max_iter == -1 else int(svms[0].max_iter),
    )


def decide_variants(
    model: DualModel | HatModel,
    test: np.ndarray,
    quick: bool,
    n_pairs: int,
    wanted: np.ndarray | None,
) -> np.ndarray:
    """Return decision values for ``test``, shape (n_variants, n_windows, n_trials, n_pairs).

    ``wanted``, of shape (n_variants or 1, n_trials, n_wanted), lists the pairs to evaluate for each
    trial. If it is given, the last axis of the result has length ``n_wanted``.
    """
    width = n_pairs
    if wanted is None:
        values = model.decide(test, quick)
    else:
        assert isinstance(model, DualModel)
        first_svms = np.arange(0, len(model.coefs.starts) - 1, n_pairs).reshape(-1, 1, 1)
        values, width = (
            model.decide(test, quick, np.hstack([*wanted + first_svms])),
            wanted.shape[2],
        )
    return values.reshape(*values.shape[:2], values.shape[2] // width, width).transpose(2, 0, 1, 3)


def make_predictor(
    svm: BaseEstimator, classes: np.ndarray | None, decide: Callable[..., np.ndarray]
) -> Callable[..., np.ndarray]:
    """Turn ``decide(wanted)`` into a prediction function that caches the values of all pairs."""
    every_pair = cache(lambda: decide(None))

    def predict(method: str, wanted: np.ndarray | None = None) -> np.ndarray:
        return (
            predict_from(svm, classes, every_pair(), method) if wanted is None else decide(wanted)
        )

    return predict


def predict_from(
    svm: BaseEstimator, classes: np.ndarray | None, decisions: np.ndarray, method: str
) -> np.ndarray:
    """Convert pairwise ``decisions`` (..., n_svms) to the output of ``svm``'s ``method``."""
    if method == "pairwise":
        return decisions
    if classes is None:
        return decisions[..., 0]
    n_classes, pairwise, break_ties = len(classes), False, True
    if not is_least_squares(svm):
        pairwise, break_ties = svm.decision_function_shape == "ovo", svm.break_ties
    if method == "decision_function" and (n_classes == 2 or pairwise):
        return decisions[..., 0] if n_classes == 2 else libsvm_sign(n_classes) * decisions
    if break_ties and pairwise:
        raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")
    if n_classes == 2:
        return classes[(decisions[..., 0] >= 0).astype(np.intp)]
    wins, margins = vote(decisions, n_classes)
    # This is scikit-learn's one-vs-rest score: the margins break ties but never outweigh a vote.
    scores = wins + margins / (3 * (np.abs(margins) + 1))
    if method == "decision_function":
        return scores
    return classes[(scores if break_ties else wins).argmax(axis=-1)]


class CompiledSVM(BaseEstimator):
    """A kernel model that the engine fits, with the same fitted attributes as ``SVC`` or ``SVR``.

    ``shrinking`` and ``cache_size`` only tune the speed of libsvm, so they have no effect here.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, shape (n_trials, n_features)
            The training trials.
        y : array, shape (n_trials,)
            The class labels, or a regressor's target.
        sample_weight : array, shape (n_trials,) | None
            The factor by which ``C`` is multiplied for each trial.

        Returns
        -------
        self : estimator
            The fitted estimator.
        """
        X = as_array(X) if issparse(X) else X
        values, y = validate_data(self, X, y, dtype=np.float64, order="C", copy=True)
        check, read = (
            (check_labels, read_classes) if is_classifier(self) else (check_values, read_values)
        )
        if (design := read(y := check(y), sample_weight)) is None:
            raise ValueError("y is the same for every trial, so there is nothing to decode.")
        check_params(self)
        trials, class_weight = normalize(values[np.newaxis]), weigh_classes(self, design.classes, y)
        setting = (
            solver_kernel(self, trials, design),
            make_problem([self], [class_weight], design),
        )
        (model,) = fit_svms(trials, [setting], gram_budget())
        return self.set_fitted(model, y, design.classes, class_weight)

    def set_fitted(
        self, model: DualModel, y: np.ndarray, classes: np.ndarray | None, class_weight: np.ndarray
    ) -> Self:
        """Set the fitted attributes from the solution of one window."""
        self._model, self._classes, self._sign = model, classes, 1
        self.shape_fit_ = (len(y), model.support.points.shape[1])
        self.n_features_in_, self.n_iter_ = self.shape_fit_[1], model.solution.n_iter[0]
        self.fit_status_ = int(not model.solution.converged.all())
        if classes is None:
            self._labels, self.n_iter_ = np.zeros(len(model.support.rows), int), self.n_iter_.item()
        else:
            self._labels = np.searchsorted(classes, y[model.support.rows])
            self.classes_, self.class_weight_ = classes, class_weight
            self._sign = libsvm_sign(len(classes))
        # scikit-learn sorts the support vectors by class.
        self._order = np.argsort(self._labels, kind="stable")
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the predicted class or target of each trial, shape (n_trials,)."""
        return self._apply("predict", X)

    def _pair_values(self, X: ArrayLike) -> np.ndarray:
        """Return a value for each trial and pair of classes, positive for the pair's second."""
        return self._apply("pairwise", X)

    def _apply(self, method: str, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        if issparse(X) or not hasattr(self, "feature_names_in_"):
            X = as_array(X)  # convert a previous step's output as it was converted for fitting
        trials = validate_data(self, X, dtype=np.float64, order="C", copy=True, reset=False)
        return predict_from(self, self._classes, self._model.decide(trials[np.newaxis])[0], method)

    @property
    def support_(self) -> np.ndarray:
        """The indices of the support vectors."""
        return self._model.support.rows[self._order]

    @property
    def support_vectors_(self) -> np.ndarray:
        """The support vectors, shape (n_support, n_features)."""
        return _support_vectors(self._model)[self._order]

    @property
    def n_support_(self) -> np.ndarray:
        """The number of support vectors of each class, or of a regressor."""
        return np.bincount(
            self._labels, minlength=1 if self._classes is None else len(self._classes)
        )

    @property
    def dual_coef_(self) -> np.ndarray:
        """The dual coefficients in libsvm's layout, shape (max(1, n_classes - 1), n_support)."""
        values = _support_coefs(self._model)
        if self._classes is None:
            return values[np.newaxis]
        sign, _, row, vector = libsvm_layout(self._labels, len(self._classes))
        coefs = np.zeros((len(self._classes) - 1, len(self._labels)))
        coefs[row, vector] = sign * values
        return coefs[:, self._order]

    @property
    def intercept_(self) -> np.ndarray:
        """The constants of the decision functions, shape (n_svms,)."""
        intercepts = self._sign * self._model.solution.intercepts[0]
        if self.kernel != "linear":
            return intercepts
        # The engine centres the trials for a linear kernel, so its intercepts need correcting.
        return intercepts - self.coef_ @ self._model.normalization.centre[0]

    @property
    def coef_(self) -> np.ndarray:
        """The weights of a linear SVM, shape (n_svms, n_features)."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._sign * self._model.weights()[0]


class CompiledSVC(CompiledSVM, SVC):
    """One SVM for each pair of classes, as in ``SVC``."""

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return decision values, with the same shape and sign as those of ``SVC``."""
        return self._apply("decision_function", X)


class CompiledSVR(CompiledSVM, SVR):
    """Epsilon-insensitive regression, as in ``SVR``."""


def make_fitted(
    template: BaseEstimator,
    model: DualModel,
    y: np.ndarray,
    classes: np.ndarray | None,
    class_weight: np.ndarray,
) -> BaseEstimator:
    """Return a fitted estimator with the parameters of ``template`` and one window's solution."""
    compiled_types = {SVC: CompiledSVC, SVR: CompiledSVR}
    svm = compiled_types.get(type(template), type(template))(**template.get_params())
    if isinstance(svm, CompiledSVM):
        return svm.set_fitted(model, y, classes, class_weight)
    svm.X_fit_, svm.dual_coef_ = _support_vectors(model), _support_coefs(model)
    svm.n_features_in_ = svm.X_fit_.shape[1]
    return svm


def _support_vectors(model: DualModel) -> np.ndarray:
    return model.normalization.centre + model.normalization.radius * model.support.points


def _support_coefs(model: DualModel) -> np.ndarray:
    """Return the coefficients of one window's support vectors, concatenated over its SVMs."""
    return model.coefs.values[0, np.isin(model.coefs.rows, model.support.rows)]
