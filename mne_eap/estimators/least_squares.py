"""The least-squares SVM as a scikit-learn classifier."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from .inspection import LeastSquaresMachine
from .svm import CompiledSVM


class LeastSquaresSVC(ClassifierMixin, CompiledSVM, LeastSquaresMachine):
    """A kernel SVM with a squared loss, for fast permutation tests and parameter searches.

    The model is a kernel regression on labels of -1 and 1 [1]_. With the kernel matrix ``K``, the
    coefficients ``c`` and the intercept ``b`` solve ``(K + I / C) c + b = y`` with ``sum(c) = 0``.
    The solution is linear in the labels, so for two classes :func:`decode` gets all the
    permutations from one matrix factorisation. With a linear kernel, the model is a regularised
    linear discriminant analysis (LDA).

    Use it wherever you would use :class:`sklearn.svm.SVC`, after a scaler. Like ``SVC``, it fits
    one model for each pair of classes, and the models vote. A tie is broken by the summed decision
    values.

    The time to fit grows with the cube of the number of trials in a pair of classes, and a fit that
    needs more than scikit-learn's ``working_memory`` raises an error. Neither limit applies to a
    linear kernel with fewer features than trials.

    Parameters
    ----------
    C : float
        The cost of a squared error. A smaller value gives a smoother, more regularised model.
    kernel : "rbf" | "poly" | "sigmoid" | "linear"
        The kernel, as in ``SVC``.
    gamma : "scale" | "auto" | float
        The kernel coefficient, as in ``SVC``, except that ``"scale"`` weights the trials by
        ``sample_weight`` when it computes their variance.
    degree : int
        The degree of the polynomial kernel.
    coef0 : float
        The constant term of the polynomial and sigmoid kernels.
    class_weight : "balanced" | dict | None
        The factor by which ``C`` is multiplied for each class. It affects the predicted labels, but
        hardly the AUC. Unequal factors make permutation tests slower, because each permutation then
        needs its own factorisation.

    Attributes
    ----------
    classes_ : ndarray, shape (n_classes,)
        The class labels, sorted.
    support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, class_weight_
        These have the same meanings and shapes as in ``SVC``. Usually every trial is a support
        vector.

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
        """Return decision values, with the same shape and sign as those of ``SVC``."""
        return self._apply("decision_function", X)
