"""The one fit routine: a window of trials in, a fitted model and its patterns out."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.svm import SVR

from ..core.normalization import Trials
from ..io.labels import Targets, check_labels, check_values, read_classes, read_values
from ..io.messages import warn
from . import inspection
from .explainer import Explainer, Seen
from .explanation import warn_unless_converged
from .inspection import PatternError
from .preprocessing import check_units
from .recipe import Recipe
from .responses import Fitted
from .scoring import check_searches_chose, resolve_searches
from .search import Search, Unsuited

_NOT_SOUGHT = "No pattern was sought."


class Trainer:
    """Fits a model to one set of labels, for any number of windows.

    All that does not depend on the data is checked and prepared once, here.
    """

    def __init__(
        self, model: BaseEstimator, y: ArrayLike, n_dims: int, method: str, params: dict[str, Any]
    ) -> None:
        self.y = np.asarray(y)
        routed = get_config()["enable_metadata_routing"] and isinstance(model, Pipeline)
        key = "sample_weight" if routed else inspection.weight_key(model)
        self.params = {key if name == "sample_weight" else name: v for name, v in params.items()}
        self.targets: Targets | None = None
        if is_classifier(model):
            self.y = check_labels(y)
            self.targets = read_classes(self.y, self.params.get(key))
        elif is_regressor(model):
            self.y = check_values(y)
            self.targets = read_values(self.y, self.params.get(key))
            _warn_if_out_of_scale(inspection.steps_of(model)[-1][1], float(self.y.std()))
        self.classes = None if self.targets is None else self.targets.classes
        self.model = model = resolve_searches(model, self.classes)
        self.explainer = Explainer(self.targets, method)

        self.recipe: Recipe | Search | None = None
        if n_dims == 2 and self.y.ndim == 1 and self.targets is not None:
            groups_key = inspection.groups_key(model)
            if inspection.suits_engine(model) and set(self.params) <= (set() if routed else {key}):
                self.recipe = Recipe(model, self.targets)
            elif inspection.suits_engine_search(model) and set(self.params) <= {groups_key}:
                with suppress(Unsuited):
                    self.recipe = Search(model, self.y, self.targets, self.params.get(groups_key))
        self.compiled = self.recipe is not None

    def fit(self, seed: int, trials: np.ndarray, explain: bool = True) -> Fitted:
        """Fit finite, C-ordered float64 ``trials``; ``seed`` starts Algorithm 1."""
        raw = Trials.of(trials.reshape(len(trials), -1))
        deviations = np.sqrt(raw.variance).reshape(trials.shape[1:])
        if self.recipe is not None:
            model, engine, scaled, fit, solved = self.recipe.fit(raw)
            check_units(engine.scalers, trials, deviations)
            if not explain:
                return Fitted(model, _NOT_SOUGHT, engine, solved)
            seen = Seen.of(scaled, fit)
            explanation = self.explainer.explain(seen, engine.scalers, deviations, seed)
            return Fitted(model, explanation, engine, solved)

        # A step with copy=False would overwrite the trials.
        model = clone(self.model).fit(trials.copy(), self.y, **self.params)
        check_searches_chose(model)
        if not explain:
            return Fitted(model, _NOT_SOUGHT)
        try:
            seen, steps = self.explainer.read(model, trials, deviations)
            return Fitted(model, self.explainer.explain(seen, steps, deviations, seed))
        except PatternError as error:
            return Fitted(model, str(error))

    def report(self, outcomes: Iterable[tuple[bool, bool | None]]) -> None:
        """Warn about what did not converge, given each fit's ``outcome`` or a count of them."""
        warn_unless_converged(outcomes, self.explainer.method)


def _warn_if_out_of_scale(machine: BaseEstimator, deviation: float) -> None:
    """Say when ``SVR``'s defaults, which are in the units of y, would leave it nothing to fit."""
    if (
        isinstance(machine, SVR)
        and deviation
        and (deviation < machine.epsilon == 0.1 or (deviation > 30 and machine.C == 1))
    ):
        warn(
            "SVR's default epsilon and C suit a y whose standard deviation is near 1, and this "
            "one's is far from that. Scale y, or wrap the model in "
            "TransformedTargetRegressor(model, transformer=StandardScaler())."
        )
