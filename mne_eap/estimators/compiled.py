"""The fit interface for models that end in ``SVC`` or ``SVR``, on the compiled engine."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ..core.design import Design
from ..core.normalization import NormalizedTrials, moments, normalize
from ..core.smo import Dual
from ..core.svm import fit_svms
from . import preprocessing
from .fitter import NOT_SOUGHT, BlockResult, Predict
from .inspection import PatternError, Steps, kernel_of, steps_of, with_steps
from .patterns import Patterns, Request, Space, explain
from .svm import CompiledSVC, CompiledSVR, gram_budget, make_dual, predict_from, weigh_classes
from .whitening import Whitener


class CompiledFitter:
    """Takes a block of windows from scaling to patterns on arrays, in calls that release the GIL.

    A lone scaler is part of those calls. Any other steps before the SVM are fitted by scikit-learn,
    one window at a time.
    """

    whitens = False

    def __init__(
        self,
        model: BaseEstimator,
        y: np.ndarray,
        design: Design,
        svms: list[BaseEstimator] | None = None,
        steps: Steps | None = None,
        sharing: list[list[int]] | None = None,
    ) -> None:
        """Prepare a checked ``model``.

        A search gives its candidates as ``svms``, and all the ``steps`` before them. ``sharing``
        lists the sets of candidates that are to be solved on one Gram matrix.
        """
        self.model, self.y, self.design, self.classes = model, y, design, design.classes
        *own_steps, (_, svm) = steps_of(model)
        self.steps, self.svms = own_steps if steps is None else steps, svms or [svm]
        self.class_weights = [weigh_classes(each, self.classes, y) for each in self.svms]
        sharing = sharing or [[k] for k in range(len(self.svms))]
        self.duals = [self._make_dual(each, design) for each in sharing]
        self.releases_gil = preprocessing.is_lone_scaler(self.steps)
        self.shares_gram = svms is None and preprocessing.ignore_labels(self.steps)

    def fit_block(
        self,
        block: np.ndarray,
        *,
        patterns: Request | None,
        permutations: np.ndarray | None = None,
        whitener: Whitener | None = None,
    ) -> BlockResult:
        """Fit each window; see :class:`~mne_eap.estimators.fitter.Fitter`."""
        design = self.design if permutations is None else self.design.permuted(permutations)
        fitted, batches, deviations = self.preprocess(block, self._choose(block))
        svms, parts, error = [], [], NOT_SOUGHT if patterns is None else None
        for candidate, trials in _by_candidate(batches, fitted):
            dual = (
                self.duals[candidate]
                if permutations is None
                else self._make_dual([candidate], design)
            )
            setting = (kernel_of(self.svms[candidate], trials), dual)
            (model,) = fit_svms(trials, [setting], gram_budget())
            svms.append(model)
            fitted.converged[trials.windows] &= model.solution.converged.all(axis=1)
            if patterns is not None and error is None:
                steps = fitted.estimators[trials.windows[0]] if fitted.estimators else []
                outputs = model.solution.outputs
                space, own = Space(trials, steps), patterns.take(trials.windows)
                try:
                    preprocessing.check_invertible(steps, block[trials.windows[0]])
                    sizes = deviations[trials.windows]
                    parts.append(explain(model.kernel, space, design, outputs, sizes, own))
                except PatternError as met:
                    error = PatternError(*met.args)
        order = np.argsort(np.concatenate([each.normalization.windows for each in svms]))
        return fitted._replace(svms=svms, patterns=error or Patterns.join(parts, order))

    def _choose(self, block: np.ndarray) -> BlockResult:
        """Start the result with the candidate that each window is to have."""
        return BlockResult(np.ones(len(block), bool), candidates=np.zeros((1, len(block)), int))

    def _make_dual(self, candidates: list[int], design: Design) -> Dual:
        """Return the problems of ``design`` for each of ``candidates`` in turn."""
        svms, weights = ([each[k] for k in candidates] for each in (self.svms, self.class_weights))
        return make_dual(svms, weights, design)

    def preprocess(
        self, block: np.ndarray, fitted: BlockResult
    ) -> tuple[BlockResult, list[NormalizedTrials], np.ndarray]:
        """Fit the steps before the SVM, and add them to ``fitted``.

        Return also batches of windows as the SVM sees them, and each channel's standard deviation.
        """
        mean, variance = moments(block.reshape(*block.shape[:2], -1))
        deviations, transforms = np.sqrt(variance).reshape(len(block), *block.shape[2:]), []
        if preprocessing.is_lone_scaler(self.steps):
            affine: list[Any] = []
            if self.steps:
                scaler, *affine = preprocessing.fit_scaler(self.steps[0][1], block, mean, variance)
                fitted = fitted._replace(scaler=scaler)
            batches = [normalize(block, (mean, variance), *affine)]
            transforms = [partial(np.multiply, factor) for factor in batches[0].factor]
        else:
            steps, batches = [], []
            # Each window is a batch of its own, because a step may keep any number of features.
            for index, window in enumerate(block):
                own, features = preprocessing.fit_steps(self.steps, window, self.y)
                batches.append(normalize(features[np.newaxis])._replace(windows=np.array([index])))
                steps.append(own)
                transforms.append(partial(preprocessing.forward, own))
            fitted = fitted._replace(estimators=steps)
        if not preprocessing.evens_units(self.steps):
            for transform, window, sizes in zip(transforms, block, deviations, strict=True):
                preprocessing.check_units(transform, window, sizes)
        return fitted, batches, deviations

    def predictor(self, fitted: BlockResult, trials: np.ndarray, quick: bool = True) -> Predict:
        """Return the SVMs' outputs; see :class:`~mne_eap.estimators.fitter.Fitter`."""
        shape = (len(fitted.converged), trials.shape[1])
        values = np.empty((*shape, len(fitted.svms[0].coefs)))
        for model in fitted.svms:
            windows, test = model.normalization.windows, trials
            if fitted.estimators:
                test = preprocessing.forward(
                    fitted.estimators[windows[0]], trials[windows[0] % len(trials)]
                )
                test = preprocessing.check_features(test)[np.newaxis]
            values[windows] = model.decide(test, quick)
        decisions = values.reshape(*shape, -1, self.design.n_svms).transpose(2, 0, 1, 3)
        return partial(predict_from, self.svms[0], self.classes, decisions)

    def make_estimators(self, fitted: BlockResult) -> Iterator[BaseEstimator]:
        """Build scikit-learn's objects for each window, of one variant after another."""
        assert fitted.candidates is not None
        kind, n_pairs = CompiledSVR if self.classes is None else CompiledSVC, self.design.n_svms
        places = {
            window: (model, index)
            for model in fitted.svms
            for index, window in enumerate(model.normalization.windows)
        }
        for (variant, window), candidate in np.ndenumerate(fitted.candidates):
            model, index = places[window]
            own = model.of_window(index, slice(variant * n_pairs, (variant + 1) * n_pairs))
            svm = kind(**self.svms[candidate].get_params())
            svm.set_fitted(own, self.y, self.classes, self.class_weights[candidate])
            steps = [step for _, step in fitted.estimators[window]] if fitted.estimators else []
            if fitted.scaler is not None:
                template = self.steps[0][1]
                steps = [preprocessing.make_scaler(template, fitted.scaler, window, svm.shape_fit_)]
            yield self._assemble([*steps, svm], fitted, window)

    def _assemble(
        self, steps: list[BaseEstimator], fitted: BlockResult, window: int
    ) -> BaseEstimator:
        """Put one window's fitted steps together in the form of the user's model."""
        return with_steps(self.model, steps)


def _by_candidate(
    batches: list[NormalizedTrials], fitted: BlockResult
) -> Iterator[tuple[int, NormalizedTrials]]:
    """Split batches so that the windows of each have one candidate."""
    assert fitted.candidates is not None
    for trials in batches:
        own = fitted.candidates[0, trials.windows]
        for candidate in (found := set(own.tolist())):
            yield candidate, trials if len(found) == 1 else trials.take(own == candidate)
