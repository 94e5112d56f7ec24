"""The fitter for models whose last step is a kernel model that the compiled engine can fit."""

from collections.abc import Iterator, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC, SVR

from ..core.design import Design, permute_labels
from ..core.kernels import KERNEL_NAMES
from ..core.least_squares import LeastSquares, max_trials
from ..core.models import DualModel, HatModel
from ..core.normalization import NormalizedTrials, moments, normalize
from ..core.smo import Dual
from ..core.svm import fit_svms
from . import preprocessing
from .budget import gram_budget
from .fitter import NOT_REQUESTED, BlockResult, Predict
from .inspection import (
    PatternError,
    Steps,
    kernel_name,
    kernel_of,
    solver_kernel,
    steps_of,
    with_steps,
)
from .least_squares import LeastSquaresSVC
from .patterns import Patterns, Request, Space, explain
from .svm import decide_variants, make_fitted, make_predictor, make_problem, weigh_classes
from .whitening import Whitener


def suits_solver(svm: Any, n_trials: int) -> bool:
    """Whether the engine supports the type and all the parameters of an unfitted last step."""
    if type(svm) is KernelRidge:
        return (
            kernel_name(svm) in KERNEL_NAMES
            and all(isinstance(each, Real) for each in (svm.alpha, svm.degree))
            and 0 < svm.alpha < np.inf
            and svm.degree % 1 == 0
            and n_trials <= max_trials(gram_budget())
        )
    return type(svm) is LeastSquaresSVC or (
        type(svm) in (SVC, SVR)
        and svm.kernel in KERNEL_NAMES
        and svm.get_params().get("probability", False) in (False, "deprecated")
        and not svm.verbose
    )


class CompiledFitter:
    """Scales a block of windows, fits the SVMs and finds their patterns, in compiled code.

    That code works on arrays and releases the GIL. It includes the scaler if a scaler is the only
    step before the SVM. Otherwise the preprocessing steps are fitted one window at a time, as in a
    scikit-learn pipeline.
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
        """Set up the SVM problems of a ``model`` whose parameters have been checked.

        A parameter search passes its candidates as ``svms``, and all the preprocessing steps as
        ``steps``. Each list in ``sharing`` holds the indices of candidates that are solved on the
        same Gram matrix.
        """
        self.model, self.y, self.design, self.classes = model, y, design, design.classes
        *own_steps, (_, svm) = steps_of(model)
        self.steps, self.svms = own_steps if steps is None else steps, svms or [svm]
        self.class_weights = [weigh_classes(each, self.classes, y) for each in self.svms]
        sharing = sharing or [[k] for k in range(len(self.svms))]
        self.problems = [self._make_problem(each, design) for each in sharing]
        self.releases_gil = preprocessing.is_lone_scaler(self.steps)
        self.shares_gram = svms is None and preprocessing.are_unsupervised(self.steps)
        # Permutations can share a factorisation only if they change nothing but the targets. That
        # rules out several pairs of classes, excluded trials and unequal weights.
        first = self.problems[0]
        self.shares_factors = (
            self.shares_gram
            and isinstance(first, LeastSquares)
            and design.n_svms == 1
            and len(first.rows) == len(y)
            and not np.ptp(first.weights)
        )

    def fit_block(
        self,
        block: np.ndarray,
        *,
        patterns: Request | None,
        permutations: np.ndarray | None = None,
        whitener: Whitener | None = None,
    ) -> BlockResult:
        """Fit each window; see :class:`~mne_eap.estimators.fitter.Fitter`."""
        fitted, batches, deviations = self.preprocess(block, self._choose(block))
        if self.shares_factors and permutations is not None and patterns is None:
            return fitted._replace(svms=self._make_hat_models(batches, permutations))
        design, problems = self.design, self.problems
        if permutations is not None:
            design = design.permuted(permutations)
            problems = [self._make_problem([0], design)]
        svms, parts, error = [], [], NOT_REQUESTED if patterns is None else None
        for candidate, trials in _by_candidate(batches, fitted):
            svm = self.svms[candidate]
            setting = (solver_kernel(svm, trials, self.design), problems[candidate])
            (model,) = fit_svms(trials, [setting], gram_budget())
            svms.append(model)
            fitted.converged[trials.windows] &= model.solution.converged.all(axis=1)
            if patterns is not None and error is None:
                steps = fitted.estimators[trials.windows[0]] if fitted.estimators else []
                outputs = model.solution.outputs
                space, request = Space(trials, steps), patterns.take(trials.windows)
                try:
                    preprocessing.check_invertible(steps, block[trials.windows[0]])
                    sizes = deviations[trials.windows]
                    kernel = kernel_of(svm, trials, self.design)
                    parts.append(explain(kernel, space, design, outputs, sizes, request))
                except PatternError as failure:
                    error = PatternError(*failure.args)
        return fitted._replace(
            svms=svms, patterns=error or Patterns.join(parts, _window_order(svms))
        )

    def _choose(self, block: np.ndarray) -> BlockResult:
        """Return an initial result that names each window's candidate; here there is only one."""
        return BlockResult(np.ones(len(block), bool), candidates=np.zeros((1, len(block)), int))

    def _make_problem(self, candidates: list[int], design: Design) -> Dual | LeastSquares:
        """Return the solver's problems for the SVMs of ``design``, repeated for each candidate."""
        svms, weights = ([each[k] for k in candidates] for each in (self.svms, self.class_weights))
        return make_problem(svms, weights, design)

    def _make_hat_models(
        self, batches: list[NormalizedTrials], permutations: np.ndarray
    ) -> list[HatModel]:
        """Return least-squares models of all the permutations, to be solved at prediction time."""
        (problem,) = self.problems
        assert isinstance(problem, LeastSquares)
        targets = permute_labels(problem.targets, permutations)
        kernels = [solver_kernel(self.svms[0], trials, self.design) for trials in batches]
        return [
            HatModel(kernel, trials, problem, targets, gram_budget())
            for kernel, trials in zip(kernels, batches, strict=True)
        ]

    def preprocess(
        self, block: np.ndarray, fitted: BlockResult
    ) -> tuple[BlockResult, list[NormalizedTrials], np.ndarray]:
        """Fit the steps before the SVM.

        Return ``fitted`` with the fitted steps added, the preprocessed trials in batches of
        windows, and the standard deviation of each input feature in each window.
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
            # Each window is a separate batch, because the number of features that a step keeps may
            # differ between windows.
            for index, window in enumerate(block):
                window_steps, features = preprocessing.fit_steps(self.steps, window, self.y)
                batches.append(normalize(features[np.newaxis])._replace(windows=np.array([index])))
                steps.append(window_steps)
                transforms.append(partial(preprocessing.forward, window_steps))
            fitted = fitted._replace(estimators=steps)
        if not preprocessing.standardises_first(self.steps):
            for transform, window, sizes in zip(transforms, block, deviations, strict=True):
                preprocessing.check_units(transform, window, sizes)
        return fitted, batches, deviations

    def predictor(self, fitted: BlockResult, trials: np.ndarray, quick: bool = True) -> Predict:
        """Return a prediction function; see :class:`~mne_eap.estimators.fitter.Fitter`."""

        def decide(wanted: np.ndarray | None) -> np.ndarray:
            parts = []
            for model in fitted.svms:
                test, first = trials, model.normalization.windows[0]
                if fitted.estimators:
                    test = preprocessing.forward(
                        fitted.estimators[first], trials[first % len(trials)]
                    )
                    test = preprocessing.check_features(test)[np.newaxis]
                parts.append(decide_variants(model, test, quick, self.design.n_svms, wanted))
            if len(parts) == 1:
                return parts[0]
            return np.concatenate(parts, axis=1)[:, _window_order(fitted.svms)]

        return make_predictor(self.svms[0], self.classes, decide)

    def make_estimators(self, fitted: BlockResult) -> Iterator[BaseEstimator]:
        """Build a fitted estimator for each window of the first variant, then of the next."""
        assert fitted.candidates is not None
        n_pairs, places = self.design.n_svms, find_windows(fitted)
        for (variant, window), candidate in np.ndenumerate(fitted.candidates):
            model, index = places[window]
            window_model = model.of_window(index, slice(variant * n_pairs, (variant + 1) * n_pairs))
            weights = self.class_weights[candidate]
            svm = make_fitted(self.svms[candidate], window_model, self.y, self.classes, weights)
            steps = [step for _, step in fitted.estimators[window]] if fitted.estimators else []
            if fitted.scaler is not None:
                template, shape = self.steps[0][1], (len(self.y), svm.n_features_in_)
                steps = [preprocessing.make_scaler(template, fitted.scaler, window, shape)]
            yield self._assemble([*steps, svm], fitted, window)

    def _assemble(
        self, steps: list[BaseEstimator], fitted: BlockResult, window: int
    ) -> BaseEstimator:
        """Combine one window's fitted steps into an estimator structured like the user's model."""
        return with_steps(self.model, steps)


def find_windows(fitted: BlockResult) -> dict[int, tuple[DualModel, int]]:
    """Map each window of a block to the model that holds it, and to its index in that model."""
    return {
        window: (model, index)
        for model in fitted.svms
        if isinstance(model, DualModel)
        for index, window in enumerate(model.normalization.windows)
    }


def _window_order(models: Sequence[DualModel | HatModel]) -> np.ndarray:
    """Return the indices that put the models' concatenated windows back in the block's order."""
    return np.argsort(np.concatenate([each.normalization.windows for each in models]))


def _by_candidate(
    batches: list[NormalizedTrials], fitted: BlockResult
) -> Iterator[tuple[int, NormalizedTrials]]:
    """Split the batches by their windows' chosen candidate, and yield ``(candidate, trials)``."""
    assert fitted.candidates is not None
    for trials in batches:
        chosen = fitted.candidates[0, trials.windows]
        for candidate in (distinct := set(chosen.tolist())):
            yield candidate, trials if len(distinct) == 1 else trials.take(chosen == candidate)
