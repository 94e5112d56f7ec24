"""The sliding estimator as an MNE script uses it."""

import pickle

import mne
import numpy as np
import pytest
from helpers import assert_same_maps, cosine, make_cap, make_epochs, patterns, scaled_svc
from mne.decoding import LinearModel, Scaler, SlidingEstimator, cross_val_multiscore, get_coef
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import NuSVC

from mne_eap import EAPSlidingEstimator

GENERAL = make_pipeline(StandardScaler(), NuSVC())


def difference_wave(epochs, a, b):
    return epochs[a].average().data - epochs[b].average().data


@pytest.mark.parametrize("scoring", [None, "accuracy", "roc_auc", "balanced_accuracy"])
@pytest.mark.parametrize("model", [scaled_svc(), GENERAL], ids=["engine", "general"])
def test_cross_validation_gives_mnes_scores(epochs, model, scoring):
    order = epochs.events[:, 2].argsort()  # unstratified folds would fail on sorted labels
    X, y = epochs.get_data()[order], epochs.events[order, 2]
    ours = cross_val_multiscore(EAPSlidingEstimator(model, scoring), X, y, cv=4)
    theirs = cross_val_multiscore(SlidingEstimator(model, scoring), X, y, cv=4)
    assert_allclose(ours, theirs)


def test_cross_validation_takes_epochs(epochs):
    est, y = EAPSlidingEstimator(window=0.03), epochs.events[:, 2]
    described = clone(est).set_params(info=epochs.info)
    expected = cross_val_multiscore(described, epochs.get_data(), y, cv=3)
    assert_array_equal(cross_val_multiscore(est, epochs, y, cv=3), expected)
    folds = [(np.arange(40), np.arange(40, 60))]
    from_events = cross_val_multiscore(est, epochs, cv=folds)
    assert_array_equal(from_events, cross_val_multiscore(est, epochs, y, cv=folds))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("options", "arrange"),
    [({}, lambda X: X), ({"allow_2d": True}, lambda X: X[..., 0])],
    ids=["3d", "2d"],
)
def test_methods_return_what_the_parent_returns(n_classes, options, arrange):
    epochs, model = make_epochs(names="abc"[:n_classes]), scaled_svc(tol=1e-6)
    X, y = arrange(epochs.get_data()), epochs.events[:, 2]
    ours, theirs = (
        kind(model, **options).fit(X, y) for kind in (EAPSlidingEstimator, SlidingEstimator)
    )
    for method in ("predict", "decision_function", "transform"):
        assert_allclose(
            getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-4, strict=True
        )
    assert_array_equal(ours.fit_transform(X, y), theirs.transform(X))
    with pytest.raises(AttributeError, match="predict_proba"):
        ours.predict_proba(X)


def test_axis_and_probabilities(epochs):
    X, y = epochs.get_data(), epochs.events[:, 2]
    model = CalibratedClassifierCV(scaled_svc(), ensemble=False)
    est = EAPSlidingEstimator(model, axis=1).fit(X.swapaxes(1, 2), y)
    expected = SlidingEstimator(model).fit(X, y).predict_proba(X)
    assert_allclose(est.predict_proba(X.swapaxes(1, 2)), expected)
    assert_same_maps(est.patterns_, patterns(X, y, base_estimator=scaled_svc()))


def test_clone_pickle_pipeline_and_get_coef(epochs):
    est = EAPSlidingEstimator(info=epochs.info, tmin=epochs.tmin, window=0.02)
    assert isinstance(est, SlidingEstimator)
    assert is_classifier(est)
    with pytest.raises(NotFittedError):
        est.get_pattern()
    X, y = epochs.get_data(), epochs.events[:, 2]
    copy = pickle.loads(pickle.dumps(est.fit(X, y)))
    assert_array_equal(copy.get_pattern().data, clone(est).fit(epochs).get_pattern().data)
    assert_array_equal(copy.predict(X), est.predict(X))
    assert_array_equal(get_coef(est, "patterns_", inverse_transform=True), est.patterns_)
    pipeline = make_pipeline(Scaler(epochs.info), clone(est)).fit(X, y)
    assert_allclose(pipeline.score(X, y), est.score(X, y))
    assert "fitted with 6 estimators" in repr(est)


def test_scripts_find_the_fitted_models_where_mne_puts_them(epochs):
    X, y = epochs.get_data(), epochs.events[:, 2]
    first = EAPSlidingEstimator(scaled_svc()).fit(X, y).estimators_[0]
    assert first.named_steps["svc"].n_support_.all()
    search = EAPSlidingEstimator(GridSearchCV(scaled_svc(), {"svc__C": [2]}, cv=2)).fit(X, y)
    assert search.estimators_[0].best_params_ == {"svc__C": 2}
    assert isinstance(search.estimators_[0].model_, GridSearchCV)
    linear = make_pipeline(StandardScaler(), LinearModel(LogisticRegression()))
    ours, theirs = (kind(linear).fit(X, y) for kind in (EAPSlidingEstimator, SlidingEstimator))
    assert_same_maps(*(get_coef(est, "patterns_", True) for est in (ours, theirs)), tol=1e-9)


def test_cross_validating_sorted_epochs_needs_y(epochs):
    with pytest.raises(ValueError, match="cannot stratify"):
        cross_val_multiscore(EAPSlidingEstimator(), epochs[epochs.events[:, 2].argsort()], cv=3)


def test_sample_weights_reach_the_svm(epochs):
    X, y, weights = epochs.get_data(), epochs.events[:, 2], np.linspace(0.01, 2, 60)
    expected = SlidingEstimator(scaled_svc()).fit(X, y, svc__sample_weight=weights)
    for name in ("sample_weight", "svc__sample_weight"):
        est = EAPSlidingEstimator(scaled_svc()).fit(X, y, **{name: weights})
        assert_allclose(est.decision_function(X), expected.decision_function(X), atol=5e-3)
    with pytest.raises((TypeError, ValueError), match="colour"):
        EAPSlidingEstimator().fit(X, y, colour=1)


@pytest.mark.parametrize(
    ("options", "starts", "width"),
    [
        ({"window": 0.03}, [0, 1, 2, 3, 4], 3),
        ({"window": 0.02, "step": 0.02}, [0, 2, 4], 2),
        ({"step": 0.03}, [0, 3, 6], 1),
        ({"window": 0.07}, [0], 7),
    ],
)
def test_windows_are_averages_dated_by_their_centre(epochs, tmp_path, options, starts, width):
    spans = [slice(start, start + width) for start in starts]
    means = np.stack([epochs.get_data()[..., span].mean(-1) for span in spans], axis=-1)
    est = EAPSlidingEstimator(**options).fit(epochs)
    est.get_pattern().save(tmp_path / "pattern-ave.fif")
    (saved,) = mne.read_evokeds(tmp_path / "pattern-ave.fif")
    assert_same_maps(saved.data, patterns(means, epochs.events[:, 2]), tol=1e-3)
    for times in (est.times_, est.get_pattern().times, saved.times):
        assert_allclose(times, [epochs.times[span].mean() for span in spans], atol=1e-8)
    assert_allclose(est.get_pattern().decimate(1).times, est.times_, atol=1e-12)


def test_intervals_are_crops(epochs):
    intervals = [(0.015, 0.04), (None, 0.004)]
    est = EAPSlidingEstimator(scaled_svc(), intervals=intervals).fit(epochs)
    for index, interval in enumerate(intervals):
        crop, found = epochs.copy().crop(*interval), est.get_pattern(interval=index)
        means = crop.get_data().mean(-1, keepdims=True)
        expected = patterns(means, epochs.events[:, 2], base_estimator=scaled_svc())
        assert_same_maps(found.data, expected)
        assert_allclose(found.times, [crop.times.mean()])
    assert found.comment == "b - a, -0.02 to 0.004 s"
    for unclear in (None, 2):
        with pytest.raises(ValueError, match=r"0 for 0.015 to 0.04 s, 1 for"):
            est.get_pattern(interval=unclear)


@pytest.mark.parametrize("names", ["ab", "cab", ["d", "a/<b>", "é=1", "c"]])
def test_each_contrast_has_the_sign_of_its_difference_wave(names):
    epochs = make_epochs(400, names)
    est = EAPSlidingEstimator(picks="eeg").fit(epochs)
    pairs = {2: (), 3: (3,), 4: (6,)}[len(names)]
    assert est.patterns_.shape == est.importances_.shape == (4, *pairs, 7)
    assert est.preimages_.shape == (4, *pairs, 2, 7)
    assert est.diagnostics_["shift_share"].shape == (*pairs, 7)
    assert_array_equal(get_coef(est, "patterns_", inverse_transform=True), est.patterns_)
    for a, b in ((a, b) for a in names for b in names if a != b):
        found, wave = est.get_pattern((a, b)), difference_wave(epochs, a, b)[:4]
        assert found.comment == f"{a} - {b}"
        assert found.nave == pytest.approx(200 / len(names), abs=1)
        assert np.linalg.norm(found.data - wave) < 0.2 * np.linalg.norm(wave)
        assert cosine(est.get_preimage(a, b).data - est.get_preimage(b, a).data, wave) > 0.8


def test_three_classes_channels_and_samples_keep_their_axes():
    y = np.arange(150) % 3
    means = 5.0 * np.arange(27).reshape(3, 3, 3) ** 1.5
    X = means[y] + np.random.default_rng(0).standard_normal((150, 3, 3))
    expected = np.stack([means[b] - means[a] for a, b in ((0, 1), (0, 2), (1, 2))], axis=1)
    assert_allclose(patterns(X, y), expected, rtol=0.05)


def test_an_unclear_call_lists_the_choices():
    est = EAPSlidingEstimator().fit(make_epochs(names="abc"))
    for contrast in (None, ("a", "z"), ("a", "a"), "ab"):
        with pytest.raises(ValueError, match="two of 'a', 'b', 'c', in either order"):
            est.get_pattern(contrast)
    with pytest.raises(ValueError, match=r"two of \['a', 'b', 'c'\]"):
        est.get_preimage("a")
    with pytest.raises(ValueError, match="no intervals"):
        est.get_pattern(("a", "b"), interval=0)


@pytest.mark.parametrize("model", [scaled_svc(tol=1e-6), GENERAL], ids=["engine", "general"])
def test_auc_of_several_classes_is_the_mean_over_pairs(model):
    epochs = make_epochs(150, "abc")
    X, y = epochs.get_data(), epochs.events[:, 2]
    scores = EAPSlidingEstimator(model, "roc_auc").fit(X[:90], y[:90]).score(X[90:], y[90:])
    oracle = clone(model).fit(X[:90, :, 3], y[:90])
    oracle[-1].decision_function_shape = "ovo"
    values, y = oracle.decision_function(X[90:, :, 3]).T, y[90:]
    areas = [
        roc_auc_score(y[y != other] == first, column[y != other])
        for column, first, other in zip(values, (1, 1, 2), (3, 2, 1), strict=True)
    ]
    assert scores[3] == pytest.approx(np.mean(areas))


def test_auc_on_one_class_gives_the_counts(epochs):
    est = EAPSlidingEstimator(scoring="roc_auc")
    with pytest.raises(ValueError, match=r"counts are \{\d: 1\}"):
        cross_val_multiscore(est, epochs.get_data(), epochs.events[:, 2], cv=LeaveOneOut())


def test_unbalanced_noise_has_chance_auc():
    X, y = np.random.default_rng(0).standard_normal((200, 5, 30)), np.arange(200) < 20
    scores = cross_val_multiscore(EAPSlidingEstimator(scoring="roc_auc"), X, y)
    assert scores.mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    "options", [{}, {"base_estimator": scaled_svc(), "method": "paper", "rng": 0}]
)
def test_n_jobs_changes_nothing(epochs, options):
    serial = EAPSlidingEstimator(**options).fit(epochs)
    for n_jobs in (1, 2, 16, -1):
        est = EAPSlidingEstimator(n_jobs=n_jobs, **options).fit(epochs)
        assert_array_equal(est.patterns_, serial.patterns_)
        assert_array_equal(est.decision_function(epochs), serial.decision_function(epochs))


def test_worker_processes_change_only_rounding(epochs):
    serial, split = (EAPSlidingEstimator(GENERAL, n_jobs=n).fit(epochs) for n in (1, 2))
    assert_same_maps(split.patterns_, serial.patterns_, tol=1e-9)
    assert_allclose(split.decision_function(epochs), serial.decision_function(epochs), atol=1e-9)


def test_threads_inside_parallel_cross_validation(epochs):
    X, y = epochs.get_data(), epochs.events[:, 2]
    nested = cross_val_multiscore(EAPSlidingEstimator(n_jobs=2), X, y, n_jobs=2)
    assert_array_equal(nested, cross_val_multiscore(EAPSlidingEstimator(), X, y))


def test_one_progress_bar_or_silence(epochs, capfd):
    EAPSlidingEstimator(n_jobs=2, verbose=True).fit(epochs)
    bar = capfd.readouterr().err
    assert "7/7" in bar
    assert bar.count("\n") == 1
    with mne.use_log_level("info"):
        est = EAPSlidingEstimator(n_jobs=2, step=0.02, verbose=False).fit(epochs)
        est.score(epochs)
        est.get_pattern()
    assert capfd.readouterr() == ("", "")


def test_one_warning_for_all_windows(epochs):
    with pytest.warns(ConvergenceWarning, match="7 of 7") as caught:
        EAPSlidingEstimator(scaled_svc(max_iter=2), n_jobs=2).fit(epochs)
    assert len(caught) == 1


@pytest.mark.parametrize(("window", "step"), [(0.03, 0.02), (0.02, 0.01), (0.04, 0.04)])
def test_a_topomap_at_a_windows_centre_shows_that_window(window, step):
    fitted = EAPSlidingEstimator(window=window, step=step).fit(make_cap(20, 17).shift_time(-0.06))
    pattern, count = fitted.get_pattern(), min(8, len(fitted.times_))
    pattern.data[:] = 1e-6 * np.arange(len(pattern.times))
    figure = pattern.plot_topomap(pattern.times[:count], show=False)
    shown = [np.nanmean(axes.images[0].get_array()) for axes in figure.axes if axes.images]
    assert_allclose(shown, np.arange(count), atol=0.01)
