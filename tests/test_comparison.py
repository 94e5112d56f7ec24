"""The explainers against their definitions, and the measures against hand-worked cases."""

import sys

import mne
import numpy as np
import pytest
from helpers import cosine, make_cap, make_table, scaled_svc
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.inspection import permutation_importance
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import minmax_scale, scale
from sklearn.svm import SVC, SVR

from mne_eap import (
    KernelModel,
    compare_explainers,
    make_grid_search,
    plot_importances,
    score_importance,
)
from mne_eap.simulation.paper import draw_features

FEW = {"n_explained": 4, "n_background": 5, "rng": 0}


@pytest.mark.parametrize("model", [scaled_svc(), KernelModel(), KernelModel(make_grid_search(8))])
def test_eap_is_the_models_own_importance(model):
    X, y = make_table()
    found = compare_explainers(model.fit(X, y), X, y, "eap").importances["eap"]
    expected = model if isinstance(model, KernelModel) else KernelModel(model).fit(X, y)
    assert_allclose(found, expected.importances_, atol=5e-3)


def test_a_linear_svm_gives_each_method_its_closed_form():
    X, y = make_table()
    X = scale(X)
    svm = SVC(kernel="linear").fit(X, y)
    found = compare_explainers(svm, X, y, "all", n_background=len(X), n_explained=len(X), rng=0)
    haufe, weights = abs(mne.decoding.LinearModel(svm).fit(X, y).patterns_), abs(svm.coef_[0])
    expected = dict.fromkeys(["eap", "algorithm1", "haufe"], haufe)
    expected |= {"gradient": weights, "lime": weights, "shap": weights * abs(X).mean(axis=0)}
    for method, values in expected.items():
        assert_allclose(found.importances[method], minmax_scale(values), atol=2e-3, err_msg=method)


def test_the_gradient_is_the_rbf_kernels_and_the_permutation_scikit_learns():
    X, y, _ = draw_features("erp", 0, 300, noise=0.5)
    X = scale(X[:, :6])
    svm = SVC(gamma=0.2).fit(X, y)
    pulls = rbf_kernel(X, svm.support_vectors_, 0.2) * svm.dual_coef_
    slopes = pulls @ svm.support_vectors_ - pulls.sum(axis=1, keepdims=True) * X
    found = compare_explainers(svm, X, y, ["gradient", "permutation"], rng=0).importances
    assert_allclose(found["gradient"], minmax_scale(np.linalg.norm(slopes, axis=0)), atol=1e-5)
    losses = permutation_importance(svm, X, y, n_repeats=20, random_state=1).importances_mean
    assert cosine(found["permutation"], minmax_scale(losses)) > 0.97


def test_units_do_not_matter_and_a_seed_repeats_without_touching_numpys():
    X, y = make_table()
    X[:, 3] = 1.0
    tiny, state = X * np.repeat([1e-6, 1e-13], 4), np.random.get_state()[1].copy()  # noqa: NPY002
    plain, scaled = (
        compare_explainers(KernelModel().fit(each, y), each, y, "all", **FEW) for each in (X, tiny)
    )
    for method, values in plain.importances.items():
        assert (values.min(), values.max()) == (0, 1)
        assert_allclose(scaled.importances[method], values, atol=1e-2, err_msg=method)
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002
    assert (plain.n_explained["shap"], plain.n_explained["eap"]) == (4, 120)


def test_eap_leaves_out_a_suppressor_that_the_rivals_mark():
    rng, y = np.random.default_rng(0), np.arange(600) % 2
    X = 0.3 * rng.standard_normal((600, 4)) + np.outer(rng.standard_normal(600), [1, 1, 0, 0])
    X[:, 0] += 2 * y * rng.choice([-1, 1], 600)
    found = compare_explainers(KernelModel().fit(X, y), X, y, ["eap", "gradient"]).importances
    assert found["eap"][0] == 1
    assert found["eap"][1] < 0.2
    assert found["gradient"][1] > 0.4


@pytest.mark.parametrize("seed", range(4))  # some starts diverge, and some collapse
def test_a_failed_algorithm_1_warns_and_scores_as_chance(seed):
    X, y, truth = draw_features(1, 0, 300)
    with pytest.warns(ConvergenceWarning, match="diverged"):
        found = compare_explainers(
            scaled_svc(kernel="poly").fit(X, y), X, y, "algorithm1", rng=seed
        )
    assert found.score(truth) == {"algorithm1": {"rank_correlation": 0, "roc_auc": 0.5}}


def test_the_measures_ignore_sign_and_scale():
    scores = score_importance([0.1, -0.7, 0.5, 0.9], [1, 2, -6, 8])
    assert scores == pytest.approx({"rank_correlation": 0.8, "roc_auc": 0.75})
    assert score_importance([1, 7, 5, 9], [1, 2, 6, 8], [False, True, False, True])["roc_auc"] == 1
    with pytest.raises(ValueError, match="shapes"):
        score_importance([1, 2, 3], [1, 2])
    with pytest.raises(ValueError, match="relevant must be a mask"):
        score_importance([1, 2, 3], [1, 2, 9], [2])


def test_bad_input_is_named(monkeypatch):
    X, y = make_table()
    model = scaled_svc().fit(X, y)
    with pytest.raises(NotFittedError):
        compare_explainers(scaled_svc(), X, y)
    for arguments, message in [
        ((SVR().fit(X, y), X, y), "two classes"),
        ((model, X, y + 1), r"fitted on the classes \[0, 1\]"),
        ((model, X[:, 1:], y), "7 features"),
        ((model, X, y, "SHAP"), "methods must be among"),
    ]:
        with pytest.raises(ValueError, match=message):
            compare_explainers(*arguments)
    with pytest.raises(ValueError, match="n_explained"):
        compare_explainers(model, X, y, n_explained=0)
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(ModuleNotFoundError, match="pip install shap"):
        compare_explainers(model, X, y, "all")


def test_maps_are_drawn_where_they_peak_under_their_names():
    info = make_cap().info
    left, right = (np.eye(32)[info.ch_names.index(name)] for name in ("C3", "C4"))
    figure = plot_importances({"eap": left, "$5 <b>$": -3e-6 * right}, info, show=False)
    assert [ax.get_title() for ax in figure.axes[:2]] == ["EAP", "$5 <b>$"]
    images = [ax.images[0].get_array() for ax in figure.axes[:2]]
    columns = [np.unravel_index(np.nanargmax(image), image.shape)[1] for image in images]
    assert columns[0] < 28 < 36 < columns[1]
    assert np.nanmax(images[1]) == pytest.approx(1, abs=0.05)
    with pytest.raises(ValueError, match="32 channels"):
        plot_importances({"eap": left[1:]}, info)
    with pytest.raises(ValueError, match="ch_type"):
        plot_importances({"eap": left}, info, ch_type="mag")
