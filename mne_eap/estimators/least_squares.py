"""The least-squares SVM as a scikit-learn classifier."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from .inspection import LeastSquaresMachine
from .svm import CompiledSVM


class LeastSquaresSVC(ClassifierMixin, CompiledSVM, LeastSquaresMachine):
    """A kernel SVM with a squared loss, for fast permutation tests and searches.

    It regresses labels of -1 and 1 on the trials [1]_: the coefficients ``c`` and the intercept
    ``b`` solve ``(K + I / C) c + b = y`` with ``sum(c) = 0``. That is linear in the labels, so
    :func:`decode` gets all the permutations of two classes from one factorisation. With a linear
    kernel it is a regularised linear discriminant analysis (LDA).

    Use it wherever you would use :class:`sklearn.svm.SVC`, after a scaler. As there, each pair of
    classes has its own model; their margins settle a tied vote. The time of a fit grows with the
    cube of a pair's trials, and a fit that exceeds scikit-learn's ``working_memory`` is refused. A
    linear kernel on fewer features than trials has neither limit.

    Parameters
    ----------
    C : float
        The cost of a squared error. A smaller one gives a smoother model.
    kernel : "rbf" | "poly" | "sigmoid" | "linear"
        The kernel, as in ``SVC``.
    gamma : "scale" | "auto" | float
        As in ``SVC``, but ``"scale"`` allows for ``sample_weight``.
    degree : int
        The degree of the polynomial kernel.
    coef0 : float
        The constant of the polynomial and the sigmoid kernel.
    class_weight : "balanced" | dict | None
        The factor on ``C`` for each class. Unequal factors give each permutation a factorisation of
        its own. They matter for the predicted labels, and hardly for the AUC.

    Attributes
    ----------
    classes_ : ndarray, shape (n_classes,)
        The sorted labels.
    support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, class_weight_
        As in ``SVC``. As a rule, every trial is a support vector.

    References
    ----------
    .. [1] Suykens and Vandewalle (1999). Least squares support vector machine classifiers.
       doi:10.1023/A:1018628609742
    """

    def __init__(
        self,
        C: float = 1.0,
        kernel: str = "rbf",
        gamma: str | float = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        class_weight: Any = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.class_weight = class_weight

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return decision values, shaped and signed as ``SVC`` returns them."""
        return self._apply("decision_function", X)
