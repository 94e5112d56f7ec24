"""``SVC`` and ``SVR`` objects whose fitted attributes come from the compiled engine."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.svm import SVC, SVR
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted, validate_data

from ..core import smo
from ..core.normalization import Trials
from ..core.smo import Dual
from ..core.svm import Fit, Problem, fit_machines, vote
from ..io.labels import (
    Targets,
    check_labels,
    check_values,
    check_weighted,
    read_classes,
    read_values,
)
from .inspection import kernel_of, libsvm_layout, libsvm_sign

Duals = list[tuple[np.ndarray, smo.Dual]]


def gram_budget() -> float:
    """Return the bytes that one fit may spend on Gram matrices."""
    return get_config()["working_memory"] * 2**20


class CompiledSVM(BaseEstimator):
    """A libsvm estimator with a built-in kernel, with the same parameters and fitted attributes.

    ``shrinking`` and ``cache_size`` tune libsvm's speed, and have nothing to act on here.
    """

    _original: type  # the scikit-learn class

    @abstractmethod
    def interpret(self, method: str, decisions: np.ndarray) -> np.ndarray:
        """Turn the machine's ``decisions`` (..., n_svms) into what ``method`` returns."""

    @abstractmethod
    def _read_targets(self, y: np.ndarray, sample_weight: ArrayLike | None) -> Targets: ...

    @abstractmethod
    def _duals(self, targets: Targets) -> Duals: ...

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit trials ``X`` of shape (n_trials, n_features)."""
        trials, values = validate_data(self, X, y, dtype=np.float64, order="C")
        targets = self._read_targets(values, sample_weight)
        self.check_params(targets)
        self.solve(Trials.of(trials), self.pose(targets))
        return self

    def __copy__(self) -> Self:
        # Each window gets a copy, and scikit-learn's pickling hooks would make that slow.
        twin = type(self).__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    def check_params(self, targets: Targets) -> None:
        """Have scikit-learn check the parameters, by its own rules and in its own words."""
        # The wide tolerance is met before the first step, so the probe cannot run long or warn.
        tol = 1e9 if isinstance(self.tol, float) and self.tol > 0 else self.tol
        y = np.arange(2) if targets.classes is None else targets.classes
        self._original(**self.get_params() | {"tol": tol}).fit(np.zeros((len(y), 1)), y)

    def pose(self, targets: Targets) -> Problem:
        """Do the part of fitting that does not depend on the data."""
        max_iter = smo.MAX_ITER if self.max_iter == -1 else int(self.max_iter)
        return Problem(self._duals(targets), float(self.tol), max_iter)

    def solve(self, trials: Trials, problem: Problem) -> Fit:
        """Fit checked ``trials`` to a problem from :meth:`pose`."""
        (fit,) = fit_machines(trials, [(kernel_of(self, trials), problem)], gram_budget())
        self.adopt(fit)
        return fit

    def adopt(self, fit: Fit) -> Self:
        """Become the estimator of a problem from :meth:`pose` that was solved elsewhere."""
        self.machine_, self._rows = fit.machine, fit.support_rows
        self.shape_fit_, self.n_features_in_ = fit.cloud.points.shape, len(fit.cloud.centre)
        self.n_iter_: Any = np.array([solution.n_iter for solution in fit.solutions])
        self.fit_status_ = int(not all(solution.converged for solution in fit.solutions))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the class or the value of each trial."""
        return self.interpret("predict", self._decide(X))

    def _decide(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        trials = validate_data(self, X, dtype=np.float64, order="C", reset=False)
        return self.machine_.decide(trials)

    @property
    def _sign(self) -> int:
        """The sign of scikit-learn's values against the machine's."""
        return 1

    @property
    def _order(self) -> np.ndarray:
        """The machine's support vectors in scikit-learn's order."""
        return np.arange(len(self._rows))

    @property
    def support_(self) -> np.ndarray:
        """The indices of the support vectors."""
        return self._rows[self._order]

    @property
    def support_vectors_(self) -> np.ndarray:
        """The support vectors, shape (n_support, n_features)."""
        return self.machine_.support.restore(self.machine_.support.points[self._order])

    @property
    def intercept_(self) -> np.ndarray:
        """The constants of the decision functions, shape (n_svms,)."""
        return self._sign * (self.machine_.intercepts - self.machine_.intercept_shift())

    @property
    def coef_(self) -> np.ndarray:
        """The weights of a linear SVM, shape (n_svms, n_features)."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._sign * self.machine_.weights()


class CompiledSVC(CompiledSVM, SVC):
    """One SVM for each pair of classes, as in ``SVC``."""

    _original = SVC

    def _read_targets(self, y: np.ndarray, sample_weight: ArrayLike | None) -> Targets:
        return read_classes(check_labels(y), sample_weight)

    def _duals(self, targets: Targets) -> Duals:
        names, indices, weights, comparisons = targets
        assert names is not None
        self.classes_, self._labels, self.class_weight_ = names, indices, np.ones(len(names))
        if self.class_weight is not None:
            self.class_weight_ = compute_class_weight(
                self.class_weight, classes=names, y=names[indices]
            )
            weights = weights * self.class_weight_[indices]
            check_weighted(names, indices, weights, "class_weight")
        return [
            (rows, Dual.of_classes(design.groups == 1, self.C * weights[rows]))
            for rows, design, _ in comparisons
        ]

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return decision values, shaped and signed as ``SVC`` returns them."""
        return self.interpret("decision_function", self._decide(X))

    def interpret(self, method: str, decisions: np.ndarray) -> np.ndarray:
        """Turn ``decisions`` (..., n_pairs) into the result of ``method``."""
        n_classes, pairwise = len(self.classes_), self.decision_function_shape == "ovo"
        if method == "decision_function" and (n_classes == 2 or pairwise):
            return decisions[..., 0] if n_classes == 2 else self._sign * decisions
        if self.break_ties and pairwise:
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")
        if n_classes == 2:
            return self.classes_[(decisions[..., 0] >= 0).astype(np.intp)]
        wins, margins = vote(decisions, n_classes)
        # scikit-learn's one-against-rest score: margins settle ties and never outweigh a win.
        scores = wins + margins / (3 * (np.abs(margins) + 1))
        if method == "decision_function":
            return scores
        return self.classes_[(scores if self.break_ties else wins).argmax(axis=-1)]

    @property
    def _sign(self) -> int:
        return libsvm_sign(len(self.classes_))

    @property
    def _order(self) -> np.ndarray:
        return np.argsort(self._labels[self._rows], kind="stable")

    @property
    def n_support_(self) -> np.ndarray:
        """The number of support vectors of each class."""
        return np.bincount(self._labels[self._rows], minlength=len(self.classes_))

    @property
    def dual_coef_(self) -> np.ndarray:
        """Their coefficients in libsvm's layout, shape (n_classes - 1, n_support)."""
        sign, pair, row, vector = libsvm_layout(self._labels[self._rows], len(self.classes_))
        coefs = np.zeros((len(self.classes_) - 1, len(self._rows)))
        coefs[row, vector] = sign * self.machine_.coefs[pair, vector]
        return coefs[:, self._order]


class CompiledSVR(CompiledSVM, SVR):
    """Epsilon-insensitive regression, with one signed coefficient for each trial."""

    _original = SVR

    def _read_targets(self, y: np.ndarray, sample_weight: ArrayLike | None) -> Targets:
        if (targets := read_values(check_values(y), sample_weight)) is None:
            raise ValueError("y is the same for every trial, so there is nothing to decode.")
        return targets

    def _duals(self, targets: Targets) -> Duals:
        rows = targets.comparisons[0].rows
        costs = self.C * targets.weights[rows]
        return [(rows, Dual(targets.values[rows], -costs, costs, float(self.epsilon)))]

    def adopt(self, fit: Fit) -> Self:
        """Become the estimator of a problem from :meth:`pose` that was solved elsewhere."""
        super().adopt(fit)
        self.n_iter_ = fit.solutions[0].n_iter
        return self

    def interpret(self, method: str, decisions: np.ndarray) -> np.ndarray:
        """Turn ``decisions`` (..., 1) into what ``predict`` gives."""
        return decisions[..., 0]

    @property
    def n_support_(self) -> np.ndarray:
        """The number of support vectors, shape (1,)."""
        return np.array([len(self._rows)])

    @property
    def dual_coef_(self) -> np.ndarray:
        """Their coefficients, shape (1, n_support)."""
        return self.machine_.coefs
