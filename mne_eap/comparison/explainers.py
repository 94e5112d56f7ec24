"""Each explainer: a fitted model and its trials in, a signed or unsigned map out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.inspection import permutation_importance

from ..boundary.labels import Targets
from ..core.scaling import divide
from ..estimators.explainer import Explainer
from ..estimators.explanation import warn_unless_converged
from ..estimators.responses import Fitted

_STEP = 1e-3  # of a standard deviation


class Task(NamedTuple):
    """What every explainer is given. Maps are per standard deviation of each feature."""

    model: BaseEstimator
    trials: np.ndarray
    targets: Targets
    mean: np.ndarray
    deviations: np.ndarray
    explained: np.ndarray  # the trials that a local explainer looks at
    background: np.ndarray  # those that stand in for SHAP's missing features
    seed: int

    @property
    def standardised(self) -> np.ndarray:
        """The trials in standard deviations: SHAP takes values in tesla for equal."""
        return divide(self.trials - self.mean, self.deviations)

    def decide(self, standardised: np.ndarray) -> np.ndarray:
        """Return the model's decision values for standardised trials."""
        return self.model.decision_function(self.mean + standardised * self.deviations)


def _eap(task: Task, method: str) -> np.ndarray:
    explainer = Explainer(task.targets, method)
    seen, steps = explainer.read(task.model, task.trials, task.deviations)
    explanation = explainer.explain(seen, steps, task.deviations, task.seed)
    warn_unless_converged([Fitted(task.model, explanation).outcome], method)
    return divide(explanation.patterns[0], task.deviations)


def _haufe(task: Task) -> np.ndarray:
    points = task.standardised
    return task.decide(points) @ points


def _gradient(task: Task) -> np.ndarray:
    points = task.standardised
    steps = _STEP * np.eye(points.shape[1])
    return np.array(
        [np.linalg.norm(task.decide(points + step) - task.decide(points - step)) for step in steps]
    )


def _permutation(task: Task) -> np.ndarray:
    assert task.targets.classes is not None
    y = task.targets.classes[task.targets.values]
    found = permutation_importance(
        task.model, task.trials, y, scoring="accuracy", random_state=task.seed
    )
    return found.importances_mean


def _lime(task: Task) -> np.ndarray:
    points, n_features = task.standardised, task.trials.shape[1]
    # LIME's default, quartiles drawn from all the trials, recovers the simulations less well.
    explainer = import_optional("lime").LimeTabularExplainer(
        points,
        mode="regression",
        discretize_continuous=False,
        sample_around_instance=True,
        random_state=task.seed,
    )
    sizes = np.zeros(n_features)
    for point in points[task.explained]:
        found = explainer.explain_instance(point, task.decide, num_features=n_features)
        for feature, weight in found.as_map()[1]:
            sizes[feature] += abs(weight)
    return sizes


def _shap(task: Task) -> np.ndarray:
    points = task.standardised
    with _global_seed(task.seed):
        explainer = import_optional("shap").KernelExplainer(task.decide, points[task.background])
        values = explainer.shap_values(points[task.explained], silent=True)
    return np.abs(values).mean(axis=0)


@contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    """Seed NumPy's global generator, the only one that SHAP draws from, and then restore it."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002


def import_optional(method: str) -> Any:
    """Return the module of one of the ``LOCAL`` explainers."""
    try:
        return import_module(LOCAL[method])
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"The method {method!r} needs a package that is missing: pip install {method}."
        ) from error


LOCAL = {"lime": "lime.lime_tabular", "shap": "shap"}
METHODS: dict[str, Callable[[Task], np.ndarray]] = {
    "eap": partial(_eap, method="robust"),
    "algorithm1": partial(_eap, method="paper"),
    "haufe": _haufe,
    "gradient": _gradient,
    "permutation": _permutation,
    "lime": _lime,
    "shap": _shap,
}
