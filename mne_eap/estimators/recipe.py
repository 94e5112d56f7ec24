"""Usual scalers and one SVM, fitted by the compiled engine."""

import copy
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from ..core.normalization import Trials
from ..core.svm import Fit
from ..io.labels import Targets
from .inspection import Steps, steps_of, with_steps
from .preprocessing import check_scalers, fit_scalers, forward
from .svm import CompiledSVC, CompiledSVM, CompiledSVR


class Engine(NamedTuple):
    """The fitted steps of a compiled model, free of its pipelines and searches."""

    scalers: Steps
    svm: CompiledSVM

    def decide(self, trials: np.ndarray, quick: bool) -> np.ndarray:
        """Return the machine's decision values, shape (n_trials, n_svms)."""
        return self.svm.machine_.decide(forward(self.scalers, trials), quick)


class Solved(NamedTuple):
    """A fitted model, with what its pattern needs."""

    model: BaseEstimator
    engine: Engine
    trials: Trials  # as the SVM saw them
    fit: Fit
    converged: bool


def compile_svm(svm: BaseEstimator, targets: Targets, **changes: Any) -> CompiledSVM:
    """Return the engine's stand-in for an unfitted ``SVC`` or ``SVR``, its parameters checked."""
    compiled = (CompiledSVC if is_classifier(svm) else CompiledSVR)(**svm.get_params())
    compiled.set_params(**changes).check_params(targets)
    return compiled


class Recipe:
    """A model that suits the engine, posed for one set of targets and any number of windows."""

    def __init__(
        self, model: BaseEstimator, targets: Targets, svm: CompiledSVM | None = None
    ) -> None:
        """Prepare ``model``, or else its checked scalers with ``svm`` as the last step."""
        self.model = model
        *self.scalers, (self.svm_name, own_svm) = steps_of(model)
        if svm is None:
            check_scalers(self.scalers)
        self.svm = compile_svm(own_svm, targets) if svm is None else copy.copy(svm)
        self.problem = self.svm.pose(targets)

    def fit(self, raw: Trials) -> Solved:
        """Fit one window."""
        steps, scaled = fit_scalers(self.scalers, raw)
        svm = copy.copy(self.svm)
        fit = svm.solve(scaled, self.problem)
        model = self.assemble(Engine(steps, svm))
        return Solved(model, Engine(steps, svm), scaled, fit, not svm.fit_status_)

    def assemble(self, engine: Engine) -> BaseEstimator:
        """Put fitted steps together in the form of the user's model."""
        return with_steps(self.model, [*engine.scalers, (self.svm_name, engine.svm)])
