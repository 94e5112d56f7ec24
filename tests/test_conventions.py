"""scikit-learn's estimator checks, and what MNE's scripts expect of a sliding estimator."""

import copy
import pickle

import pytest
from helpers import make_table, scaled_svc
from mne.decoding import GeneralizingEstimator, LinearModel, SlidingEstimator, Vectorizer, get_coef
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.utils.estimator_checks import parametrize_with_checks

from mne_eap import (
    AdaptiveSVC,
    EAPGeneralizingEstimator,
    EAPSlidingEstimator,
    KernelModel,
    LeastSquaresSVC,
)


@parametrize_with_checks(
    [
        AdaptiveSVC(),
        LeastSquaresSVC(),
        KernelModel(),
        KernelModel(make_pipeline(StandardScaler(), PCA(), SVC())),
        KernelModel(make_pipeline(StandardScaler(), SVR(C=2, epsilon=0.01))),
        EAPSlidingEstimator(allow_2d=True),
        EAPGeneralizingEstimator(allow_2d=True),
    ],
    expected_failed_checks=lambda estimator: (
        {"check_sample_weight_equivalence_on_dense_data": "the whitening is unweighted"}
        if isinstance(estimator, AdaptiveSVC)
        else {}
    ),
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


@pytest.mark.parametrize("inverse", [False, True])
@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: pair[1].__name__)
@pytest.mark.parametrize(
    ("steps", "name"),
    [
        ([SVC(kernel="linear", tol=1e-7)], "coef_"),
        ([PCA(3), SVC(kernel="linear", tol=1e-7)], "coef_"),
        ([LinearModel(SVC(kernel="linear"))], "filters_"),
        ([Vectorizer(), LinearModel(SVC(kernel="linear"))], "filters_"),
    ],
)
def test_get_coef_finds_the_weights_that_it_finds_in_mne(trials, pair, steps, name, inverse):
    model = make_pipeline(StandardScaler(), *steps)
    ours, theirs = (kind(model).fit(*trials) for kind in pair)
    assert_allclose(*(get_coef(each, name, inverse) for each in (ours, theirs)), atol=1e-4)
    assert_allclose(get_coef(ours, "patterns_", inverse), ours.patterns_)


def test_a_fitted_window_answers_as_mnes_does(trials):
    X, y = trials
    model = make_pipeline(StandardScaler(), "passthrough", SVC(C=2, tol=1e-7))
    ours, theirs = (kind(model).fit(X, y).estimators_[1] for kind in PAIRS[0])
    for window in (ours, pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours)):
        assert isinstance(window, Pipeline)
        assert isinstance(window.steps[-1][1], SVC)
        assert window[1] == "passthrough"
        assert len(window) == len(theirs)
        assert window.get_params()["svc__C"] == 2
        assert_allclose(window[-1].support_vectors_, theirs[-1].support_vectors_, atol=1e-5)
        assert_allclose(window[:-1].transform(X[..., 1]), theirs[:-1].transform(X[..., 1]))
        assert_allclose(window["standardscaler"].mean_, theirs.steps[0][1].mean_)
        assert window.score(X[..., 0], y) == theirs.score(X[..., 0], y)
        assert clone(window).fit(X[..., 0], y).score(X[..., 0], y) > 0.8
    alone = EAPSlidingEstimator(SVC(C=3)).fit(X, y).estimators_[0]
    assert isinstance(alone, SVC)
    assert (alone.C, alone.get_params()["C"]) == (3, 3)
