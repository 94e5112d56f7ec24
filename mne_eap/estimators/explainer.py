"""From a fitted kernel machine to its patterns."""

from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from ..core.design import Comparison
from ..core.kernels import Kernel
from ..core.normalization import Cloud, Trials
from ..core.pattern import Contrast, paper_pattern, robust_pattern
from ..core.svm import Fit
from ..io.labels import Targets
from . import inspection
from .explanation import Explanation
from .inspection import PatternError, Steps
from .preprocessing import check_invertible, check_units, forward

METHODS = ("robust", "paper")


class Seen(NamedTuple):
    """The trials as a machine saw them, and each SVM's outputs (no intercept) on its rows."""

    trials: Trials
    cloud: Cloud
    kernel: Kernel
    outputs: list[np.ndarray]
    intercepts: np.ndarray

    @classmethod
    def of(cls, trials: Trials, fit: Fit) -> "Seen":
        """Read what the engine fitted."""
        outputs = [solution.outputs for solution in fit.solutions]
        return cls(trials, fit.cloud, fit.machine.kernel, outputs, fit.machine.intercepts)


class Explainer:
    """Finds the patterns of models that were fitted to one set of targets."""

    def __init__(self, targets: Targets | None, method: str = "robust") -> None:
        if method not in METHODS:
            raise ValueError(f"method must be one of {METHODS}; got {method!r}.")
        self.targets, self.method = targets, method
        self.weighted = targets is not None and bool((targets.weights != 1).any())

    def read(
        self, model: BaseEstimator, trials: np.ndarray, deviations: np.ndarray
    ) -> tuple[Seen, Steps]:
        """Send its training ``trials`` through a fitted model; return also its first steps."""
        *steps, (_, svm) = inspection.unwrap(model)
        inspection.check_explainable(svm)
        check_units(steps, trials, deviations)
        check_invertible(steps, trials)
        if self.targets is None:
            raise PatternError("A pattern needs y to be one target, and one that varies.")
        values = forward(steps, trials)
        scaled = Trials.of(values)
        kernel = inspection.kernel_of(svm, scaled)
        if self.targets.classes is None:
            all_outputs, intercepts = svm.predict(values).reshape(-1, 1), np.zeros(1)
        else:
            machine = inspection.machine_of(svm, kernel)
            all_outputs, intercepts = machine.outputs(values), machine.intercepts
        comparisons = self.targets.comparisons
        outputs = [all_outputs[each.rows, index] for index, each in enumerate(comparisons)]
        return Seen(scaled, scaled.cloud(), kernel, outputs, intercepts), steps

    def explain(
        self,
        seen: Seen,
        steps: Steps,
        deviations: np.ndarray,
        seed: int,
        comparisons: list[Comparison] | None = None,
    ) -> Explanation:
        """Find the pattern of each SVM; ``comparisons`` stand in for those of the targets."""
        assert self.targets is not None
        patterns, margin = [], np.inf if self.targets.classes is None else 1.0
        comparisons = comparisons or self.targets.comparisons
        svms = zip(comparisons, seen.outputs, seen.intercepts, strict=True)
        for (rows, design, _), outputs, intercept in svms:
            cloud = seen.cloud
            if len(rows) < len(cloud.points) or self.weighted:
                cloud = seen.trials.subset(rows, design.weights).cloud()
            contrast = Contrast(cloud, outputs, intercept, margin, design)
            if self.method == "paper":
                patterns.append(paper_pattern(seen.kernel, contrast, np.random.default_rng(seed)))
            else:
                patterns.append(robust_pattern(seen.kernel, contrast))
        return Explanation.of(patterns, steps, deviations, comparisons[0].unit)
