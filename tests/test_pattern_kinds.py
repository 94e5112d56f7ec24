"""The shift and the spread of a pattern, through every kind of result."""

import numpy as np
import pytest
from helpers import cosine, make_cap, plant
from mne.decoding import LinearModel
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mne_eap import EAPSlidingEstimator, GroupResult, decode, searchlight

FRONT, BACK = ["F3", "Fz", "F4"], ["P3", "Pz", "P4"]


def make_trials(seed=0):
    """A shift in "b" at 0 and 20 ms, and spread in "b" at 10 and 20 ms."""
    epochs = make_cap(240, 4, seed)
    return epochs, plant(epochs, FRONT, [0, 2], 2e-6), plant(epochs, BACK, [1, 2], 3e-6, True)


ANALYSES = {
    "sliding": lambda: EAPSlidingEstimator().fit(make_trials()[0]),
    "decode": lambda: decode(make_trials()[0]),
    "searchlight": lambda: searchlight(make_trials()[0], radius=0.075, cv=2),
    "group": lambda: GroupResult([decode(make_trials(seed)[0]) for seed in range(3)]),
}


@pytest.mark.parametrize("name", ANALYSES)
def test_a_window_with_both_effects_gives_both_maps(name):
    (_, shift, spread), found = make_trials(), ANALYSES[name]()
    maps = {kind: found.get_pattern(("b", "a"), kind=kind).data for kind in ("shift", "spread")}
    for window in (0, 2):
        assert cosine(maps["shift"][:, window], shift[:, window]) > 0.9
    for window in (1, 2):
        assert abs(cosine(maps["spread"][:, window], spread[:, window])) > 0.9
    kinds = found.pattern_kinds_ if name == "sliding" else found.pattern_kinds
    assert kinds[[0, 1, 3]].tolist() == ["shift", "spread", "shift"]
    default = found.get_pattern(("b", "a")).data
    for window, kind in enumerate(kinds):
        assert_allclose(np.abs(default[:, window]), np.abs(maps[kind][:, window]))

    # The spread is that of the condition named first, and "a" has none.
    assert_array_equal(found.get_pattern(("a", "b"), kind="shift").data, -maps["shift"])
    other = found.get_pattern(("a", "b"), kind="spread").data
    assert np.linalg.norm(other[:, 1]) < 0.4 * np.linalg.norm(maps["spread"][:, 1])
    with pytest.raises(ValueError, match="kind"):
        found.get_pattern(kind="variance")


def test_each_part_has_its_own_mask():
    epochs, shift, spread = make_trials()
    result = decode(epochs, contrast=("b", "a"), n_permutations=39, rng=0)
    assert_array_equal(result.get_mask(kind="shift"), shift > 0)
    assert_array_equal(result.get_mask(kind="spread"), spread > 0)
    assert not result.get_mask(("a", "b"), kind="spread").any()


@pytest.mark.parametrize("wrap", [False, True])
@pytest.mark.parametrize("linear", [LogisticRegression(), LinearDiscriminantAnalysis(), Ridge()])
def test_a_linear_model_gets_haufes_pattern_in_volts(linear, wrap):
    epochs, shift, _ = make_trials()
    X, y, train = epochs.get_data()[..., 0], epochs.events[:, 2], np.arange(200)
    model = make_pipeline(StandardScaler(), LinearModel(linear) if wrap else linear)
    result = decode(epochs, y, estimator=model, cv=[(train, np.arange(200, 240))])
    scaler = StandardScaler().fit(X[train])
    haufe = LinearModel(linear).fit(scaler.transform(X[train]), y[train]).patterns_ * scaler.scale_
    found = result.get_pattern().data[:, 0]
    assert cosine(found, haufe) > 1 - 1e-5
    assert np.linalg.norm(found) == pytest.approx(np.linalg.norm(shift[:, 0]), rel=0.15)
    assert (result.pattern_kinds == "shift").all()
    with pytest.raises(ValueError, match="no pattern of spread"):
        result.get_pattern(kind="spread")


@pytest.mark.parametrize("polarity", [1, -1])
@pytest.mark.parametrize("bridge", [[], ["Cz"]])
def test_patches_that_share_no_signal_keep_their_relative_sign(polarity, bridge):
    for seed in range(4):
        epochs, rng = make_cap(300, 2, seed), np.random.default_rng(seed)
        truth = np.isin(epochs.ch_names, FRONT) + polarity * np.isin(epochs.ch_names, BACK)
        data = epochs.get_data(copy=False)
        data[1::2, :, 1] += 2e-6 * np.outer(rng.standard_normal(150), truth)
        data[1] += 1e-4  # an artefact, which says that all channels go together
        lights = searchlight(epochs, patches=[FRONT + bridge, BACK + bridge], cv=2)
        pattern = lights.get_pattern(("b", "a"), kind="spread")
        own = truth[[epochs.ch_names.index(name) for name in pattern.ch_names]]
        assert abs(cosine(pattern.data[:, 1], own)) > 0.95


def test_a_map_without_evidence_is_not_called_a_difference():
    result = decode(make_trials()[0])
    titles = [" ".join(ax.get_title().split()) for ax in result.plot([0, 0.03], show=False).axes]
    assert {"0 ms the mean differs", "30 ms unclear; mean shown"} <= set(titles)


def test_algorithm_1_has_no_parts():
    epochs, options = make_trials()[0], {"method": "paper", "rng": 0}
    for found in decode(epochs, **options), EAPSlidingEstimator(**options).fit(epochs):
        with pytest.raises(ValueError, match="no shift or spread"):
            found.get_pattern(kind="shift")
