"""What a fitted model says about stacks of test trials."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from ..core.design import class_pairs
from .explanation import Explanation
from .inspection import libsvm_sign, unwrap
from .preprocessing import forward
from .recipe import Engine


class Fitted(NamedTuple):
    """A fitted model, with its explanation or the reason why it has none."""

    model: BaseEstimator
    explanation: Explanation | str
    engine: Engine | None = None  # None if scikit-learn fitted it
    solved: bool = True  # libsvm gives its own warning

    @property
    def outcome(self) -> tuple[bool, bool | None]:
        """Whether the solver converged, and whether the pre-images did if there are any."""
        if isinstance(self.explanation, str):
            return self.solved, None
        return self.solved, bool(self.explanation.diagnostics["converged"].all())


class Responses:
    """One model's responses to sets of trials, (n_sets, n_trials, ...), each computed once."""

    def __init__(self, fitted: Fitted, trials: np.ndarray, quick: bool = True) -> None:
        self._fitted, self._trials, self._quick = fitted, trials, quick
        self._flat = trials.reshape(-1, *trials.shape[2:])
        self._decisions: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self._trials)

    def of(self, method: str) -> np.ndarray:
        """Return the result of one of the model's methods, shape (n_sets, n_trials, ...)."""
        if self._fitted.engine is not None:
            return self._fitted.engine.svm.interpret(method, self.decisions())
        # A step with copy=False would overwrite the trials.
        return self._unflatten(getattr(self._fitted.model, method)(self._flat.copy()))

    def decisions(self) -> np.ndarray:
        """Return (n_sets, n_trials, n_pairs) values, each positive for its pair's second class.

        A regressor gives its predictions.
        """
        if self._decisions is None:
            engine = self._fitted.engine
            self._decisions = self._unflatten(
                pair_values(self._fitted.model, self._flat.copy())
                if engine is None
                else engine.decide(self._flat, self._quick)
            )
        return self._decisions

    def call(self, scorer: Callable[..., Any], y: np.ndarray) -> Sequence[Any]:
        """Return a scikit-learn scorer's result for each set."""
        return [scorer(self._fitted.model, trials.copy(), y) for trials in self._trials]

    def _unflatten(self, values: np.ndarray) -> np.ndarray:
        values = np.asarray(values)
        return values.reshape(*self._trials.shape[:2], *values.shape[1:])


def has_decisions(model: BaseEstimator) -> bool:
    """Whether :meth:`Responses.decisions` has something to go by."""
    graded = hasattr(model, "decision_function") or hasattr(model, "predict_proba")
    return graded or not is_classifier(model)


def pair_values(model: BaseEstimator, trials: np.ndarray) -> np.ndarray:
    """Return the decision values of a model that scikit-learn fitted, (n_trials, n_pairs)."""
    if not is_classifier(model):
        return np.reshape(model.predict(trials), (len(trials), -1))
    n_classes = len(model.classes_)
    *steps, (_, last) = unwrap(model)
    if n_classes > 2 and hasattr(last, "decision_function_shape"):
        pairwise = copy.copy(last).set_params(decision_function_shape="ovo")
        return libsvm_sign(n_classes) * pairwise.decision_function(forward(steps, trials))
    method = "decision_function" if hasattr(model, "decision_function") else "predict_proba"
    values = getattr(model, method)(trials)
    if values.ndim == 1:
        return values[:, np.newaxis]
    firsts, seconds = np.transpose(class_pairs(n_classes))
    return values[:, seconds] - values[:, firsts]
