"""Models and steps that scikit-learn fits."""

import numpy as np
import pytest
from helpers import (
    LibsvmSVC,
    assert_same_maps,
    cosine,
    make_epochs,
    make_table,
    patterns,
    scaled_svc,
)
from mne.decoding import Scaler, SlidingEstimator, Vectorizer, get_coef
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA, KernelPCA
from sklearn.feature_selection import SelectKBest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler
from sklearn.svm import SVC, NuSVC

from mne_eap import EAPSlidingEstimator, KernelModel
from mne_eap.simulation.paper import draw_features


@pytest.mark.parametrize("experiment", ["erp", 1])
@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), NuSVC()),
        make_pipeline(StandardScaler(copy=False), PCA(25, random_state=0), SVC()),
        make_pipeline(PCA(20, whiten=True, random_state=0), LibsvmSVC()),
        make_pipeline(make_pipeline(Vectorizer(), StandardScaler()), SVC()),
        GridSearchCV(scaled_svc(), {"svc__C": [0.5, 2]}, cv=2),
        make_pipeline(StandardScaler(), RandomizedSearchCV(SVC(), {"C": [2]}, n_iter=1, cv=2)),
        make_pipeline(StandardScaler(), KernelModel(SVC())),
        CalibratedClassifierCV(scaled_svc(), ensemble=False, cv=2),
    ],
    ids=["nu", "pca", "whiten", "nested", "grid", "inner search", "wrapped", "calibrated"],
)
def test_predictions_are_scikit_learns_and_the_pattern_is_true(model, experiment):
    X, y, truth = draw_features(experiment, 3)
    ours = KernelModel(model).fit(X, y)
    assert_array_equal(ours.predict(X), clone(model).fit(X.copy(), y).predict(X.copy()))
    assert abs(cosine(ours.patterns_, truth)) > 0.93
    default = KernelModel().fit(X, y).patterns_
    assert np.linalg.norm(ours.patterns_) == pytest.approx(np.linalg.norm(default), rel=0.15)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_both_paths_give_one_pattern(kernel, n_classes):
    X, y = make_table(n_classes=n_classes)
    weights, params = np.arange(len(y)) % 4, {"kernel": kernel, "coef0": 1, "tol": 1e-6}
    compiled, general = (
        KernelModel(kind(**params)).fit(X + 2, y, sample_weight=weights)
        for kind in (SVC, LibsvmSVC)
    )
    assert_allclose(general.patterns_, compiled.patterns_, atol=5e-3)
    assert_allclose(general.preimages_, compiled.preimages_, atol=5e-2)


@pytest.mark.parametrize("names", ["ab", "abc"])
def test_mne_scaler_and_vectorizer(names):
    epochs = make_epochs(90, names)
    epochs.info["bads"] = ["eeg1"]
    model = make_pipeline(Scaler(epochs.info, "mean"), Vectorizer(), SVC())
    est = EAPSlidingEstimator(model).fit(epochs)
    assert_same_maps(est.patterns_, patterns(epochs, base_estimator=scaled_svc()))
    assert_array_equal(get_coef(est, "patterns_", inverse_transform=True), est.patterns_)


@pytest.mark.parametrize(("names", "pairs"), [("ab", ()), ("abc", (3,))])
def test_more_feature_axes_keep_their_shape(names, pairs):
    epochs = make_epochs(names=names)
    X, y = epochs.get_data()[:, :6], epochs.events[:, 2]
    model = make_pipeline(Vectorizer(), StandardScaler(), SVC())
    est = EAPSlidingEstimator(model).fit(X.reshape(-1, 3, 2, 7), y)
    assert est.patterns_.shape == (3, 2, *pairs, 7)
    assert_same_maps(
        est.patterns_.reshape(6, *pairs, 7), patterns(X, y, base_estimator=scaled_svc())
    )
    assert_array_equal(get_coef(est, "patterns_", inverse_transform=True), est.patterns_)


def test_kernel_model_works_in_mnes_sliding_estimator(epochs):
    X, y = epochs.get_data(), epochs.events[:, 2]
    est = SlidingEstimator(KernelModel(scaled_svc())).fit(X, y)
    assert_same_maps(
        get_coef(est, "patterns_"), patterns(X, y, base_estimator=scaled_svc()), tol=1e-9
    )


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([Normalizer(), SVC()], r"'normalizer' \(Normalizer\) cannot be inverted"),
        ([FunctionTransformer(np.abs), SVC()], "FunctionTransformer. cannot be inverted"),
        ([KernelPCA(3), SVC()], "KernelPCA. cannot be inverted"),
        ([KernelPCA(3, fit_inverse_transform=True), SVC()], "KernelPCA. is not undone"),
        ([SVC(kernel=laplacian_kernel)], "laplacian_kernel"),
        ([GaussianNB()], "not GaussianNB"),
        ([KernelRidge(kernel="laplacian")], "not 'laplacian'"),
        ([CalibratedClassifierCV(SVC(), cv=2)], "ensemble=False"),
    ],
)
def test_a_model_without_a_pattern_decodes_and_says_why(epochs, steps, cause):
    model, y = make_pipeline(StandardScaler(), *steps), epochs.events[:, 2]
    est = EAPSlidingEstimator(model).fit(epochs, y)
    X = epochs.get_data()
    assert_allclose(est.score(X, y), SlidingEstimator(model).fit(X, y).score(X, y))
    with pytest.raises(ValueError, match=cause):
        est.get_pattern()


@pytest.mark.parametrize(
    "model",
    [
        SVC(),
        NuSVC(),
        make_pipeline(PCA(3), SVC()),
        make_pipeline(StandardScaler(with_std=False), SVC()),
    ],
    ids=str,
)
def test_unscaled_volts_and_tesla_are_refused(epochs, model):
    with pytest.raises(ValueError, match=r"3 of the 7 channels.*StandardScaler"):
        EAPSlidingEstimator(model).fit(epochs)


def test_one_unscaled_type_a_dead_channel_and_channel_selection_are_accepted(epochs):
    for kind in ("eeg", "mag"):
        found = patterns(epochs, base_estimator=SVC(), picks=kind)
        assert cosine(found, patterns(epochs, picks=kind)) > 0.99
    X, y = epochs.get_data(), epochs.events[:, 2]
    assert patterns(X[:, :5], y, base_estimator=SVC())[:4].all()
    best = make_pipeline(SelectKBest(k=1), StandardScaler(), SVC())
    assert_array_equal(np.count_nonzero(patterns(X, y, base_estimator=best), axis=0), 1)
