"""scikit-learn's estimator checks, and what MNE's scripts expect of a sliding estimator."""

import pytest
from helpers import make_table, scaled_svc
from mne.decoding import GeneralizingEstimator, SlidingEstimator
from numpy.testing import assert_allclose
from sklearn.base import is_classifier
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.utils.estimator_checks import parametrize_with_checks

from mne_eap import EAPGeneralizingEstimator, EAPSlidingEstimator, KernelModel


@parametrize_with_checks(
    [
        KernelModel(),
        KernelModel(make_pipeline(StandardScaler(), PCA(), SVC())),
        KernelModel(make_pipeline(StandardScaler(), SVR(C=2, epsilon=0.01))),
        EAPSlidingEstimator(allow_2d=True),
        EAPGeneralizingEstimator(allow_2d=True),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


PAIRS = [(EAPSlidingEstimator, SlidingEstimator), (EAPGeneralizingEstimator, GeneralizingEstimator)]
MODELS = [scaled_svc(tol=1e-6), LogisticRegression(), Ridge(), BaggingClassifier(random_state=0)]


@pytest.fixture
def trials():
    X, y = make_table(40, 12)
    return X.reshape(40, 4, 3), y + 1


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: pair[1].__name__)
def test_any_model_answers_in_mnes_values_shapes_and_types(trials, pair, model):
    (X, y), (ours, theirs) = trials, (kind(model).fit(*trials) for kind in pair)
    assert is_classifier(ours) == is_classifier(theirs)
    assert repr(ours).endswith(", fitted with 3 estimators>")
    for method in ("predict", "transform", "decision_function", "predict_proba"):
        if hasattr(ours, method):
            found, expected = (getattr(each, method)(X) for each in (ours, theirs))
            assert (found.shape, found.dtype) == (expected.shape, expected.dtype), method
            assert_allclose(found, expected, atol=1e-4)
        else:
            assert not hasattr(model, method)
    assert_allclose(ours.score(X, y), theirs.score(X, y))
    assert_allclose(*(cross_val_predict(kind(model), X, y) for kind in pair))


@pytest.mark.parametrize("scoring", ["foo", 999])
@pytest.mark.parametrize("kind", [pair[0] for pair in PAIRS])
def test_what_is_no_scorer_is_refused_when_scoring(trials, kind, scoring):
    fitted = kind(scoring=scoring).fit(*trials)
    with pytest.raises(ValueError, match="scoring"):
        fitted.score(*trials)
