"""One runner and one fit behind every analysis."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import (
    LibsvmSVC,
    assert_same_maps,
    make_cap,
    make_epochs,
    make_table,
    plant,
    scaled_svc,
)
from mne.decoding import Scaler, SlidingEstimator, Vectorizer, cross_val_multiscore
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectFpr, SelectKBest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVC, NuSVC

from mne_eap import EAPSlidingEstimator, GroupResult, KernelModel, decode, read_result, searchlight
from mne_eap.estimators import runner
from mne_eap.estimators.svm import CompiledSVC

EXACT = {"tol": 1e-7}
PATCHES = [[0, 1, 4], [2, 5], [3, 5, 6]]


class Doubler(TransformerMixin, BaseEstimator):
    """A user's own step, which overwrites its input."""

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        X *= 2
        return X

    def inverse_transform(self, X):
        return X / 2


STEPS = {
    "pca": [StandardScaler(), PCA(2)],
    "any number of components": [StandardScaler(), PCA(0.8), StandardScaler()],
    "supervised": [StandardScaler(), SelectKBest(k=2)],
    "own": [Doubler(), StandardScaler()],
    "two scalers": [RobustScaler(), MinMaxScaler()],
}


@pytest.mark.parametrize("analyse", [decode, lambda *a, **k: searchlight(*a, patches=PATCHES, **k)])
@pytest.mark.parametrize("steps", STEPS.values(), ids=STEPS)
def test_the_svm_after_any_steps_runs_on_the_engine_and_agrees_with_libsvm(
    steps, analyse, monkeypatch
):
    epochs, options = make_epochs(names="abc"), {"cv": 2, "n_permutations": 2, "rng": 0}
    expected = analyse(epochs, estimator=make_pipeline(*steps, LibsvmSVC(**EXACT)), **options)
    monkeypatch.setattr(SVC, "decision_function", None)
    found = analyse(epochs, estimator=make_pipeline(*steps, SVC(**EXACT)), **options)
    assert_allclose(found.scores, expected.scores)
    assert_allclose(found.null_scores, expected.null_scores)
    assert_same_maps(found.patterns, expected.patterns, tol=0.03)


def test_steps_may_give_each_window_other_features_in_any_container():
    X, y = make_table(80, 24)
    X = X.reshape(80, 8, 3)
    steps = [
        SelectFpr().set_output(transform="pandas"),
        StandardScaler(),
        FunctionTransformer(sparse.csr_matrix),
    ]
    model = make_pipeline(*steps, SVC(**EXACT))
    ours, theirs = (kind(model).fit(X, y) for kind in (EAPSlidingEstimator, SlidingEstimator))
    assert all(isinstance(each[-1], CompiledSVC) for each in ours.estimators_)
    assert ours.estimators_[1].score(X[..., 1], y) == theirs.estimators_[1].score(X[..., 1], y)
    assert len({each[-1].n_features_in_ for each in ours.estimators_}) > 1
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


def test_data_frames_between_steps_and_an_earlier_fit_raise_no_warning():
    X, y = make_table()
    model = make_pipeline(StandardScaler(), PCA(4), SVC(**EXACT)).set_output(transform="pandas")
    expected = model.fit(pd.DataFrame(X).add_prefix("channel "), y).score(
        pd.DataFrame(X).add_prefix("channel "), y
    )
    assert decode(X[..., None], y, estimator=model).scores.mean() > 0.8
    assert KernelModel(model).fit(X, y).score(X, y) == expected


def test_one_patch_is_whitened_as_it_is_among_others(epochs):
    model = make_pipeline(Scaler(epochs.info, "mean"), Vectorizer(), SVC())
    epochs.get_data(copy=False)[:, :4] += 5e-6 * np.random.default_rng(1).standard_normal(
        (60, 1, 7)
    )
    alone, among = (
        searchlight(epochs, estimator=model, patches=each, whiten=True, cv=2)
        for each in ([[0, 1, 2]], [[0, 1, 2], [4, 5]])
    )
    assert_allclose(alone.scores[:, 0], among.scores[:, 0])
    assert_same_maps(np.abs(alone.patch_patterns[0]), np.abs(among.patch_patterns[0]))


def test_a_step_that_makes_nan_is_refused_as_svc_refuses_it():
    X, y = make_table()
    model = make_pipeline(FunctionTransformer(lambda X: np.where(X > 9, np.nan, X)), SVC())
    fitted = KernelModel(model).fit(X, y)
    for call in (lambda: fitted.predict(X + 9), lambda: fitted.fit(X + 9, y)):
        with pytest.raises(ValueError, match="contains NaN"):
            call()


def test_a_search_around_other_steps_runs_on_the_engine(monkeypatch):
    X, y = make_table(60, 24)
    X = X.reshape(60, 8, 3) + 2 * np.random.default_rng(1).standard_normal((60, 8, 3))
    inner = make_pipeline(PCA(0.8), StandardScaler(), SVC(**EXACT))
    model = make_pipeline(
        StandardScaler(), GridSearchCV(inner, {"svc__gamma": [0.01, 0.3, 3]}, cv=3)
    )
    theirs = SlidingEstimator(model).fit(X, y)
    monkeypatch.setattr(GridSearchCV, "fit", None)
    ours = EAPSlidingEstimator(model).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    for window, (own, other) in enumerate(zip(ours.estimators_, theirs.estimators_, strict=True)):
        assert_allclose(*(each[-1].cv_results_["mean_test_score"] for each in (own, other)))
        assert_array_equal(own.predict(X[..., window]), other.predict(X[..., window]))


@pytest.mark.parametrize("scalings", [None, "mean"])
def test_a_searchlight_narrows_mnes_scaler_to_each_patch(epochs, scalings):
    def model(info):
        return make_pipeline(Scaler(info, scalings), Vectorizer(), SVC(**EXACT))

    epochs.info["bads"], patches = ["eeg1"], [["eeg0", "mag4"], ["eeg2", "eeg3"], ["mag5", "mag6"]]
    lights = searchlight(epochs, estimator=model(epochs.info), patches=patches, cv=2)
    for index, names in enumerate(patches):
        own = epochs.copy().pick(names)
        slider = SlidingEstimator(model(own.info), "roc_auc")
        expected = cross_val_multiscore(slider, own.get_data(), own.events[:, 2], cv=2)
        assert_allclose(lights.scores[:, index], expected)
        alone = EAPSlidingEstimator(model(own.info)).fit(own).patterns_
        assert_same_maps(np.abs(lights.patch_patterns[index]), np.abs(alone))


@pytest.mark.parametrize("analyse", [decode, searchlight])
@pytest.mark.parametrize(
    "estimator", [None, make_pipeline(StandardScaler(), NuSVC())], ids=["engine", "libsvm"]
)
def test_without_patterns_the_scores_are_the_same_and_all_else_works(analyse, estimator, tmp_path):
    epochs = make_cap(40, 3).pick(["C3", "Cz", "C4", "Pz"])
    plant(epochs, ["C3"], [1], 3e-6)
    options = {"estimator": estimator, "cv": 2, "n_permutations": 19, "rng": 0}
    full, bare = (analyse(epochs, patterns=each, **options) for each in (True, False))
    assert_array_equal(bare.scores, full.scores)
    assert_array_equal(bare.p_values, full.p_values)
    assert "Patterns were derived from" in full.describe_methods()
    assert "Patterns were derived from" not in bare.describe_methods()
    assert bare.plot(show=False).axes
    bare.save(tmp_path / "result.h5")
    for result in (bare, read_result(tmp_path / "result.h5"), GroupResult([bare, bare])):
        with pytest.raises(ValueError, match="patterns=False"):
            result.get_pattern()


@pytest.mark.parametrize("model", [SVC(), NuSVC()], ids=str)
def test_without_patterns_unscaled_volts_and_tesla_are_still_refused(epochs, model):
    with pytest.raises(ValueError, match="3 of the 7 channels"):
        decode(epochs, estimator=model, patterns=False)


@pytest.mark.parametrize(
    "analyse",
    [
        lambda X, y, n: (
            decode(X, y, generalize=True, n_permutations=3, rng=0, n_jobs=n).null_scores
        ),
        lambda X, y, n: decode(X, y, whiten=True, n_jobs=n).patterns,
        lambda X, y, n: searchlight(X, y, patches=PATCHES, n_jobs=n).patterns,
        lambda X, y, n: EAPSlidingEstimator(n_jobs=n).fit(X, y).decision_function(X),
    ],
    ids=["permutations", "whitened", "searchlight", "estimator"],
)
def test_neither_the_tasks_nor_the_results_depend_on_n_jobs(analyse, monkeypatch):
    X, y = make_table(300, 7 * 20)
    run, tasks = runner.Task.run, []
    monkeypatch.setattr(runner.Task, "run", lambda task: tasks.append(len(task.train)) or run(task))
    results, sizes = [], []
    for n_jobs in (1, 3):
        results.append(analyse(X.reshape(300, 7, 20), y, n_jobs))
        sizes.append(sorted(tasks))
        tasks.clear()
    assert len(sizes[0]) > 1
    assert sizes[0] == sizes[1]
    assert_array_equal(*results)


def test_scikit_learn_objects_are_made_only_when_asked_for(epochs, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(CompiledSVC, "set_fitted", None)
        decode(epochs, n_permutations=2)
        fitted = EAPSlidingEstimator(model := scaled_svc()).fit(epochs)
    # Later changes to the user's model, and a second fit, must not leak into them.
    model.set_params(svc__C=0.01)
    X, values = epochs.get_data(), fitted.decision_function(epochs)
    for each in (fitted, pickle.loads(pickle.dumps(fitted))):
        assert each.estimators_[2][-1].C == 1
        assert_allclose(each.estimators_[2].decision_function(X[..., 2]), values[:, 2], atol=1e-5)
    assert fitted.fit(epochs).estimators_[2][-1].C == 0.01
    assert not hasattr(clone(fitted), "estimators_")
