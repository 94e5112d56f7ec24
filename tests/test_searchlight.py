"""Searchlights over sensors, against a naive loop and planted effects."""

import tracemalloc

import mne
import numpy as np
import pytest
from helpers import (
    LibsvmSVC,
    assert_same_maps,
    cosine,
    make_cap,
    make_epochs,
    patterns,
    plant,
    scaled_svc,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler
from sklearn.svm import SVC, SVR

from mne_eap import decode, searchlight, simulate_faces

FOCUS = ["P3", "CP1", "CP5"]
PATCHES = [[0, 1, 2], [4, 5], [3], [6, 0, 5]]
EXACT = scaled_svc(tol=1e-7)


@pytest.mark.parametrize(
    ("model", "scoring", "names"),
    [
        (EXACT, "roc_auc", "ab"),
        (EXACT, "f1_macro", "abc"),
        (scaled_svc(tol=1e-7, kernel="poly", coef0=1), "accuracy", "abc"),
        (make_pipeline(RobustScaler(), StandardScaler(), SVC(tol=1e-7)), "balanced_accuracy", "ab"),
        (make_pipeline(StandardScaler(), PCA(1), LibsvmSVC()), "roc_auc", "ab"),
        (GridSearchCV(EXACT, {"svc__C": [0.5, 20]}, cv=2), "roc_auc", "ab"),
        (make_pipeline(StandardScaler(), SVR(tol=1e-7)), "r2", "abc"),
    ],
)
def test_scores_equal_a_naive_loop(model, scoring, names):
    epochs = make_epochs(names=names).crop(0, 0.02)
    X, y = epochs.get_data() * np.repeat([1e6, 1e13], [4, 3])[:, None], epochs.events[:, 2]
    lights = searchlight(X, y, patches=PATCHES, estimator=model, scoring=scoring, cv=3)
    for patch, window in np.ndindex(4, 3):
        expected = cross_val_score(model, X[:, PATCHES[patch], window], y, scoring=scoring, cv=3)
        assert_allclose(lights.scores[:, patch, window], expected, atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"pseudo_trials": 2, "n_repeats": 2},
        {"whiten": True, "window": 0.02},
        {"groups": np.arange(60) // 12, "scoring": ["accuracy", "roc_auc"]},
        {"test": make_epochs(40, seed=1)},
    ],
    ids=lambda options: next(iter(options)),
)
def test_a_patch_scores_as_decode_does_on_its_channels(epochs, options):
    lights = searchlight(epochs, patches=PATCHES, rng=0, **options)
    expected = decode(epochs, picks=[0, 5, 6], rng=0, **options)
    for name, scores in expected.all_scores.items():
        assert_allclose(lights.all_scores[name][:, 3], scores)


@pytest.mark.parametrize("names", ["ab", "abc"])
def test_patch_patterns_are_the_estimators_and_the_head_is_their_mean(names):
    epochs = make_epochs(200, names)
    lights = searchlight(epochs, patches=PATCHES, contrast=list(names))
    own = patterns(epochs, picks=[0, 5, 6])
    assert_allclose(np.abs(lights.patch_patterns[3]), np.abs(own))
    assert_allclose(
        lights.patterns[5], (lights.patch_patterns[1][1] + lights.patch_patterns[3][1]) / 2
    )
    part = lights.get_pattern(("a", "b"), patch="mag6")
    assert part.ch_names == ["eeg0", "mag5", "mag6"]
    wave = epochs["a"].average().data - epochs["b"].average().data
    assert cosine(part.data[1:], wave[5:]) > 0.9
    assert cosine(lights.get_pattern(("a", "b")).data[:4], wave[:4]) > 0.9


@pytest.mark.parametrize("options", [{}, {"radius": 0.06}], ids=["adjacency", "radius"])
def test_a_focal_effect_is_found_at_its_place_and_time(options):
    epochs = make_cap(120)
    truth = plant(epochs, FOCUS, [3])
    lights = searchlight(epochs, n_permutations=39, rng=0, **options)
    assert lights.scores.shape == (5, 32, 6)
    name, time = lights.get_scores().get_peak()
    assert time == pytest.approx(0.03)
    assert truth[lights.patches[epochs.ch_names.index(name)], 3].sum() > truth.sum() / 2
    touched = np.array([truth[patch].any(axis=0) for patch in lights.patches])
    assert lights.get_mask()[truth > 0].all()
    assert not lights.get_mask()[~touched].any()
    assert cosine(lights.get_pattern().data[:, 3], truth[:, 3]) > 0.85


def test_patches_of_an_effect_of_spread_do_not_cancel_or_flicker():
    epochs, truth = simulate_faces(400, erp=0, sfreq=100.0, tmin=0.37, tmax=0.43, rng=1)
    found = searchlight(epochs, picks="mag", cv=2).get_pattern().data
    cosines = np.array(list(map(cosine, found.T, truth.spread.get_data("mag").T, strict=True)))
    assert (cosines * np.sign(cosines[3]) > 0.85).all()


def test_default_patches_are_mnes_for_each_type_without_the_bad_channels():
    epochs, _ = simulate_faces(20, tmin=0, tmax=0, rng=0)
    epochs.info["bads"] = [epochs.ch_names[3], epochs.ch_names[80]]
    lights = searchlight(epochs, cv=2)
    found = {
        lights.info.ch_names[centre]: {lights.info.ch_names[k] for k in patch}
        for centre, patch in zip(lights.centres, lights.patches, strict=True)
    }
    assert len(found) == 170
    for kind in ("eeg", "mag"):
        good = epochs.copy().pick(kind, exclude="bads")
        matrix, names = mne.channels.find_ch_adjacency(good.info, kind)
        for name in good.ch_names:
            neighbours = np.array(names)[matrix.toarray()[list(names).index(name)] > 0]
            assert found[name] == set(neighbours) & set(good.ch_names)


def test_a_radius_is_in_metres_and_keeps_to_one_type():
    epochs, _ = simulate_faces(20, tmin=0, tmax=0, rng=0)
    places = np.array([channel["loc"][:3] for channel in epochs.info["chs"]])
    is_eeg = np.arange(172) < 70
    for centre, patch in enumerate(searchlight(epochs, radius=0.06, cv=2).patches):
        near = np.linalg.norm(places - places[centre], axis=1) <= 0.06
        assert_array_equal(patch, np.flatnonzero(near & (is_eeg == is_eeg[centre])))


def test_every_way_to_give_the_same_patches_agrees():
    epochs = make_cap(20, 1)
    matrix, names = mne.channels.find_ch_adjacency(epochs.info, "eeg")
    dense, names = matrix.toarray(), np.array(names)
    epochs.info["bads"] = ["Cz", "F3"]
    good = ~np.isin(names, epochs.info["bads"])
    expected = [np.flatnonzero(row) for row in dense[good][:, good]]
    for options in [
        {"adjacency": matrix},
        {"adjacency": dense[good][:, good] - np.eye(30)},
        {"adjacency": (dense[::-1, ::-1], names[::-1])},
        {"patches": [np.flatnonzero(row) for row in dense]},
        {"patches": {name: names[row > 0] for name, row in zip(names, dense, strict=True)}},
    ]:
        lights = searchlight(epochs, cv=2, **options)
        assert lights.get_scores().ch_names == names[good].tolist()
        assert list(map(list, lights.patches)) == list(map(list, expected))


def test_scores_draw_in_their_own_units_about_chance():
    scores = searchlight(make_cap(40), cv=2).get_scores()
    assert isinstance(scores, mne.EvokedArray)
    figure = scores.copy().crop(0.01).plot_topomap([0.02], show=False)
    assert figure.axes[-1].get_title() == "AUC"
    assert np.mean(figure.axes[0].images[0].get_clim()) == pytest.approx(0.5)
    assert np.abs(figure.axes[0].images[0].get_array()).max() < 2
    for figure in (scores.plot(show=False), scores.plot_joint([0.02], show=False)):
        (axes,) = [each for each in figure.axes if each.get_ylabel() == "AUC"]
        assert axes.get_ylim()[1] < 2
    assert scores.to_data_frame()["Cz"].max() <= 1
    difference = mne.combine_evoked([scores, scores.copy()], [1, -1.05])
    assert sum(difference.plot_topomap([0.02], show=False).axes[0].images[0].get_clim()) == 0
    assert_allclose(scores.plot_image(show=False).axes[0].images[0].get_array(), scores.data)


def test_an_estimator_without_a_pattern_still_scores(epochs):
    model = make_pipeline(StandardScaler(), GaussianNB())
    lights = searchlight(epochs, patches=PATCHES, estimator=model)
    assert lights.get_scores().data.mean() > 0.6
    with pytest.raises(ValueError, match="GaussianNB"):
        lights.get_pattern()


@pytest.mark.parametrize("n_jobs", [2, 16])
def test_n_jobs_changes_nothing(epochs, n_jobs):
    one, many = (
        searchlight(epochs, patches=PATCHES, n_permutations=5, rng=0, n_jobs=count)
        for count in (1, n_jobs)
    )
    for name in ("scores", "patterns", "null_scores"):
        assert_array_equal(getattr(many, name), getattr(one, name))


def test_units_change_nothing_but_the_pattern(epochs):
    X, y, factors = epochs.get_data(), epochs.events[:, 2], np.geomspace(1, 1e6, 7)[:, None]
    expected, found = (searchlight(each, y, patches=PATCHES) for each in (X, X * factors))
    assert_allclose(found.scores, expected.scores)
    assert_same_maps(found.patterns / factors, expected.patterns)


@pytest.mark.slow
def test_working_memory_does_not_follow_the_number_of_patches():
    X, y = np.random.default_rng(0).standard_normal((400, 320, 1)), np.arange(400) % 2
    patches, working = (np.arange(2000)[:, None] + np.arange(6)) % 320, []
    searchlight(X, y, patches=patches[:1], cv=2)
    for count in (500, 2000):
        tracemalloc.start()
        lights = searchlight(X, y, patches=patches[:count], cv=2)
        kept, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert len(lights.patches) == count
        working.append(peak - kept)
    # Aligning the signs takes a little for each patch, but nothing like its trials.
    assert (working[1] - working[0]) / 1500 < X[:, :6].nbytes / 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "7 channels have no position"),
        ({"radius": 0.04}, "Set a montage"),
        ({"radius": 0.04, "patches": PATCHES}, "not several"),
        ({"adjacency": np.eye(5)}, "each of the 7 channels"),
        ({"adjacency": PATCHES}, "as patches"),
        ({"patches": [["eeg0", "Oz"]]}, "'Oz', which is not a channel"),
        ({"patches": [[0, 7]]}, "7, which is not a channel"),
        ({"patches": ["eeg0", "eeg1"]}, "list of channels"),
        ({"patches": [[5, 6]], "picks": "eeg"}, "no channel that is picked"),
    ],
)
def test_bad_requests_name_their_cause(epochs, options, message):
    with pytest.raises(ValueError, match=message):
        searchlight(epochs, **options)


def test_channels_on_a_line_or_out_of_reach_are_noticed():
    with pytest.raises(ValueError, match="lie on a line"):
        searchlight(make_cap(20), picks=["Fz", "Cz", "Pz", "Oz"])
    with pytest.warns(UserWarning, match="32 of 32 channels alone"):
        searchlight(make_cap(20, 1), radius=0.01, cv=2)


@pytest.mark.parametrize("radius", [40, 4, -1, "4 cm"])
def test_a_radius_in_another_unit_is_refused(radius):
    with pytest.raises(ValueError, match=r"in metres and must lie between 0 and 0\.4"):
        searchlight(make_cap(20), radius=radius)


def test_there_are_no_diagnostics_unless_every_patch_has_a_pattern(epochs):
    class InvertsPairs(StandardScaler):
        def inverse_transform(self, X):
            return super().inverse_transform(X) if X.shape[1] == 2 else 0 * X

    model = make_pipeline(InvertsPairs(), SVC())
    assert searchlight(epochs, patches=[[0, 1]], estimator=model).diagnostics
    assert not searchlight(epochs, patches=[[0, 1], [2, 3, 4]], estimator=model).diagnostics
