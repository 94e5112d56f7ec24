"""``SVC`` on the compiled engine."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted, validate_data

from ..boundary.labels import Classes, check_labels, check_weighted, read_classes
from ..core import smo
from ..core.cloud import Trials
from ..core.svm import Fit, Problem, fit_machine, make_pairs, vote
from .reading import kernel_of, libsvm_layout, libsvm_sign


class CompiledSVC(SVC):
    """An ``SVC`` with a built-in kernel, with the same parameters and fitted attributes.

    ``shrinking`` and ``cache_size`` tune libsvm's speed, and have nothing to act on here.
    """

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "CompiledSVC":
        """Fit trials ``X`` of shape (n_trials, n_features)."""
        trials, y = validate_data(self, X, y, dtype=np.float64, order="C")
        problem = self.pose(read_classes(check_labels(y), sample_weight))
        self.solve(Trials.of(trials), problem)
        return self

    def pose(self, classes: Classes) -> Problem:
        """Do the part of fitting that does not depend on the data."""
        names, indices, weights = classes
        # Has scikit-learn check the parameters, by its own rules and in its own words.
        # The wide tolerance is met before the first step, so the probe cannot run long or warn.
        tol = 1e9 if isinstance(self.tol, float) and self.tol > 0 else self.tol
        SVC(**self.get_params() | {"tol": tol}).fit(np.zeros((len(names), 1)), names)
        self.classes_, self._labels = names, indices
        self.class_weight_ = compute_class_weight(
            self.class_weight, classes=names, y=names[indices]
        )
        weights = weights * self.class_weight_[indices]
        check_weighted(names, indices, weights, "class_weight")
        costs = np.multiply(self.C, weights, out=np.zeros_like(weights), where=weights > 0)
        max_iter = smo.MAX_ITER if self.max_iter == -1 else int(self.max_iter)
        return Problem(make_pairs(indices, len(names), weights), costs, float(self.tol), max_iter)

    def solve(self, trials: Trials, problem: Problem) -> Fit:
        """Fit checked ``trials`` to a problem from :meth:`pose`."""
        fit = fit_machine(trials, kernel_of(self, trials), problem)
        self.machine_, self._rows = fit.machine, fit.support_rows
        self.shape_fit_, self.n_features_in_ = trials.values.shape, len(trials.mean)
        self.n_iter_ = np.array([solution.n_iter for solution in fit.solutions])
        self.fit_status_ = int(not all(solution.converged for solution in fit.solutions))
        return fit

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return decision values, shaped and signed as ``SVC`` returns them."""
        return self.respond("decision_function", self._check(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the class of each trial."""
        return self.respond("predict", self._check(X))

    def respond(self, method: str, trials: np.ndarray) -> np.ndarray:
        """Do ``predict`` or ``decision_function`` on checked float64 ``trials``."""
        decisions, n_classes = self.machine_.decide(trials), len(self.classes_)
        pairwise = self.decision_function_shape == "ovo"
        if method == "decision_function" and (n_classes == 2 or pairwise):
            return decisions[:, 0] if n_classes == 2 else libsvm_sign(n_classes) * decisions
        if self.break_ties and pairwise:
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")
        wins, margins = vote(decisions, n_classes)
        # scikit-learn's one-against-rest score: margins settle ties and never outweigh a win.
        scores = wins + margins / (3 * (np.abs(margins) + 1))
        if method == "decision_function":
            return scores
        return self.classes_[(scores if self.break_ties else wins).argmax(axis=1)]

    def _check(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, order="C", reset=False)

    @property
    def _by_class(self) -> np.ndarray:
        return np.argsort(self._labels[self._rows], kind="stable")

    @property
    def support_(self) -> np.ndarray:
        """The indices of the support vectors, grouped by class."""
        return self._rows[self._by_class]

    @property
    def n_support_(self) -> np.ndarray:
        """The number of support vectors of each class."""
        return np.bincount(self._labels[self._rows], minlength=len(self.classes_))

    @property
    def support_vectors_(self) -> np.ndarray:
        """The support vectors, shape (n_support, n_features)."""
        return self.machine_.support.restore(self.machine_.support.points[self._by_class])

    @property
    def dual_coef_(self) -> np.ndarray:
        """Their coefficients in libsvm's layout, shape (n_classes - 1, n_support)."""
        sign, pair, row, vector = libsvm_layout(self._labels[self._rows], len(self.classes_))
        coefs = np.zeros((len(self.classes_) - 1, len(self._rows)))
        coefs[row, vector] = sign * self.machine_.coefs[pair, vector]
        return coefs[:, self._by_class]

    @property
    def intercept_(self) -> np.ndarray:
        """The constants of the decision functions, shape (n_pairs,)."""
        intercepts = self.machine_.intercepts - self.machine_.intercept_shift()
        return libsvm_sign(len(self.classes_)) * intercepts

    @property
    def coef_(self) -> np.ndarray:
        """The weights of a linear SVM, shape (n_pairs, n_features)."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        _, radius, points = self.machine_.support
        return libsvm_sign(len(self.classes_)) * radius * self.machine_.coefs @ points
