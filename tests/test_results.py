"""Every kind of result: saved, shown as text and tables, and put in a report."""

import re
import tarfile
from datetime import UTC, datetime
from html import escape
from inspect import signature
from pathlib import Path

import h5io
import h5py
import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd
import pytest
from helpers import scaled_svc
from kinds import KINDS, NAMES, make_trials
from mne.decoding import LinearModel
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import mne_eap
from mne_eap import GroupResult, add_to_report, decode, make_grid_search, read_result

ARCHIVES = sorted(Path(__file__).with_name("saved").glob("format-*.tar.xz"))


@pytest.fixture(scope="module")
def results():
    with mne.use_log_level("warning"):
        return {name: make() for name, make in KINDS.items()}


def assert_alike(found, expected):
    assert type(found) is type(expected) or isinstance(expected, np.generic)
    if isinstance(expected, mne.Info):
        assert (found.ch_names, found["sfreq"]) == (expected.ch_names, expected["sfreq"])
        places = ([channel["loc"] for channel in each["chs"]] for each in (found, expected))
        assert_allclose(*places, atol=1e-7)
    elif isinstance(expected, np.ndarray):
        assert_array_equal(found, expected, strict=True)
    elif isinstance(expected, dict):
        assert_alike(list(found.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair)
    elif type(expected).__module__.startswith("mne_eap"):
        assert_alike(vars(found), vars(expected))
    else:
        assert found == expected


@pytest.mark.parametrize("kind", KINDS)
def test_a_result_comes_back_whole(results, kind, tmp_path):
    results[kind].save(tmp_path / "résultat 1.h5")
    again = read_result(str(tmp_path / "résultat 1.h5"))
    assert_alike(again, results[kind])
    assert (repr(again), again._repr_html_()) == (repr(results[kind]), results[kind]._repr_html_())
    assert [file.name for file in tmp_path.iterdir()] == ["résultat 1.h5"]


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda file: file.name)
def test_files_of_every_released_format_open(archive, tmp_path):
    with tarfile.open(archive) as tar:
        for member in tar:
            (tmp_path / member.name).write_bytes(tar.extractfile(member).read())
    files = sorted(tmp_path.glob("*.h5"))
    assert len(files) >= 14
    for file in files:
        result, table = read_result(file), pd.read_csv(file.with_suffix(".csv"), index_col=0)
        pd.testing.assert_frame_equal(result.to_data_frame(), table, check_dtype=False)
        assert type(result).__name__ in result._repr_html_()
        if file.with_suffix(".npy").exists():
            assert_array_equal(result.patterns, np.load(file.with_suffix(".npy")))
    for file in tmp_path.glob("*.npz"):
        result = read_result(file.with_suffix(".h5"))
        with np.load(file) as saved:
            assert_array_equal(result.get_rdm(), saved["rdm"])
            assert_array_equal(result.get_confusion(), saved["confusion"])
    result = read_result(tmp_path / "decoding.h5")
    if archive.name < "format-5":
        with pytest.raises(ValueError, match="decode again"):
            result.get_rdm()
    assert result.get_pattern().get_peak()[0] == "C3"
    assert result.get_pattern().comment == "{} - {}".format(*NAMES)
    assert result.plot(show=False).axes[1].images
    assert read_result(tmp_path / "regression.h5").chance is None
    assert len(read_result(tmp_path / "sources.h5").get_pattern().vertices[1]) == 2
    assert GroupResult([result, result]).get_pattern().data.any()


def test_a_group_of_an_older_format_keeps_its_grand_average(tmp_path):
    """Format 2 saved six subjects with a shift and a spread, and the map that it gave for them."""
    with tarfile.open(Path(__file__).parent / "saved" / "spread-group.tar.xz") as tar:
        tar.extractall(tmp_path)
    group = read_result(tmp_path / "group.h5")
    assert_allclose(group.get_pattern().data, np.load(tmp_path / "group.npy"), rtol=1e-9)
    assert group.pattern_kinds.tolist() == ["spread"] * 2 + ["shift"] * 3
    with pytest.raises(ValueError, match="decode again"):
        group.get_pattern(kind="spread")

    mixed = GroupResult([*group.results, decode(make_trials(), cv=2, estimator=scaled_svc())])
    with pytest.raises(ValueError, match="Decode those subjects again"):
        mixed.get_pattern()
    assert mixed.plot(show=False).axes[0].lines


def test_the_current_format_has_its_fixture():
    assert ARCHIVES[-1].name == f"format-{mne_eap.io.hdf5.FORMAT}.tar.xz"


def test_a_real_recording_gives_the_same_maps_after_saving(recordings, tmp_path):
    epochs = mne.read_epochs(recordings / "mne_sample_audvis-epo.fif")
    result = decode(epochs, contrast=("auditory", "visual"), window=0.04, step=0.02)
    result.save(tmp_path / "result.h5")
    before, after = result.get_pattern(), read_result(tmp_path / "result.h5").get_pattern()
    assert_array_equal(after.data, before.data)
    assert_allclose(after.times, before.times, atol=1e-9)
    assert after.info["projs"] == before.info["projs"]


def test_a_file_is_never_lost(results, tmp_path, monkeypatch):
    file = tmp_path / "result.h5"
    results["tuned"].save(file)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        results["bare"].save(file)

    def fail(fname, *_, **__):
        fname.write_text("half")
        raise OSError("No space left")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fail)
        with pytest.raises(OSError, match="No space"):
            results["bare"].save(file, overwrite=True)
    assert list(tmp_path.iterdir()) == [file]
    assert read_result(file).best_params
    results["bare"].save(file, overwrite=True)
    assert not read_result(file).best_params


def test_a_file_that_cannot_be_read_says_why(results, tmp_path):
    file = tmp_path / "result.h5"
    with pytest.raises(FileNotFoundError, match="no file"):
        read_result(file)
    with pytest.raises(FileNotFoundError, match="no folder"):
        results["bare"].save(tmp_path / "missing" / "result.h5")
    results["bare"].save(file)
    for content in (file.read_bytes()[:-100], b"", b"text"):
        file.write_bytes(content)
        with pytest.raises(ValueError, match="not a result of mne-eap, or it is cut short"):
            read_result(file)
    results["decoding"].save(file, overwrite=True)
    whole, values = file.read_bytes(), results["decoding"].null_scores.tobytes()
    changed = whole.replace(values, bytes(len(values)))
    # Files without the header, as in formats 1 to 5, are checked once they have been read.
    for content in changed, bytes(512) + changed[512:], whole[:3000].ljust(len(whole), b"\0"):
        file.write_bytes(content)
        with pytest.raises(ValueError, match="damaged: its checksum"):
            read_result(file)
    h5io.write_hdf5(file, {"format": 1}, overwrite=True)
    with pytest.raises(ValueError, match="not a result"):
        read_result(file)
    h5io.write_hdf5(file, {"format": 99, "result": 0}, overwrite=True, title="mne_eap")
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        read_result(file)


def test_each_row_of_a_table_holds_its_own_score(results):
    result = results["power"]
    row = result.to_data_frame(average=False).query("fold == 1 and freq == 12").iloc[13]
    assert (row["time"], row["test_time"]) == (0.02, 0.03)
    assert row["roc_auc"] == result.scores[1, 1, 2, 3]
    lights = results["searchlight"]
    row = lights.to_data_frame().query("patch == 'Cz'").iloc[2]
    assert (row["roc_auc"], row["p_value"]) == (
        lights.scores[:, 1, 2].mean(),
        lights.p_values[1, 2],
    )
    table = results["tuned"].to_data_frame()
    assert list(table) == ["time", "start", "stop", "z/first", "a", "ci_low", "ci_high"]
    assert_allclose(table[["start", "stop"]], [[0, 0.01], [0.02, 0.04]])
    group = results["group"]
    assert_array_equal(
        group.to_data_frame(average=False).query("subject == 4")["roc_auc"], group.scores[4]
    )
    assert_array_equal(group.to_data_frame()["p_value"] <= 0.05, group.test.get_mask())
    assert results["subpatterns"].to_data_frame()["trial"].tolist() == list(range(0, 40, 2))


def test_the_interval_is_the_corrected_resampled_one_and_covers_chance():
    X, y = np.random.default_rng(0).standard_normal((100, 6, 600)), np.arange(100) % 2
    result = decode(X, y)
    low, high = result.confidence_interval()
    reach = stats.t.ppf(0.975, 4) * np.sqrt((1 / 5 + 1 / 4) * result.scores.var(axis=0, ddof=1))
    assert_allclose(high, np.minimum(1, result.scores.mean(axis=0) + reach))
    assert 0.93 < np.mean((low < 0.5) & (high > 0.5)) < 0.99
    with pytest.raises(ValueError, match="needs a cross-validation"):
        KINDS["transfer"]().confidence_interval()


def test_the_methods_say_what_was_run_and_nothing_else():
    plain = decode(make_trials()).describe_methods()
    for part in (
        "40 trials",
        "4 EEG channels",
        "RBF-kernel",
        "machine. The channels were whitened",
        "standardised (C = 3, gamma = 1 divided by",
        "weighted inversely",
        "5-fold",
        "10.1016/j.eswa.2024.123993",
    ):
        assert part in plain
    assert mne.__version__ in plain
    options = {"groups": np.arange(40) // 20, "cv": LeaveOneGroupOut(), "n_permutations": 3}
    options |= {"estimator": make_grid_search(4, "poly", cv=2), "pseudo_trials": 2, "whiten": True}
    rich = decode(make_trials(), window=0.03, step=0.02, **options).describe_methods()
    for part in [
        "2 windows of 30 ms, 20 ms apart",
        "polynomial",
        "mean of 2 trials",
        "Before any other step, channels were whitened",
        "Nested 2-fold cross-validation was used to tune C (0.3, 1, 3, 10), gamma (0.075, 0.25), "
        "degree",
        "within groups",
        "leave-one-group-out cross-validation over 2 groups",
        "3 permutations",
    ]:
        assert part in rich
        assert part not in plain
    ridge = KINDS["bare"]().describe_methods()
    assert "a ridge classifier (alpha = 1)" in ridge
    assert "support vector" not in ridge
    assert "Haufe" in ridge
    assert "Haufe" not in decode(make_trials(), patterns=False).describe_methods()
    assert "tested on every window from 20 ms to 40 ms" in KINDS["transfer"]().describe_methods()
    assert "radius 7.5 cm" in KINDS["searchlight"]().describe_methods()
    assert "pairs of classes" in KINDS["classes"]().describe_methods()
    assert "measured as accuracy" in decode(make_trials(), scoring=None).describe_methods()
    mixed = GroupResult([decode(make_trials(), cv=folds) for folds in (2, 4)])
    assert "others differ in cv" in mixed.describe_methods()


@pytest.mark.parametrize(
    "kind", sorted(set(KINDS) - {"clusters", "difference", "latencies", "matrix"})
)
@pytest.mark.slow
def test_a_report_has_figures_and_settings_with_names_as_text(results, kind, tmp_path):
    result, report = results[kind], mne.Report()
    options = {"info": make_trials().info} if "info" in signature(result.plot).parameters else {}
    add_to_report(report, result, **options)
    report.save(tmp_path / "report.html", open_browser=False)
    html = (tmp_path / "report.html").read_text("utf-8")
    assert "figure-img" in html
    assert result._repr_html_() in html
    assert not plt.get_fignums()
    assert NAMES[0] not in html
    if kind in ("decoding", "group"):
        assert escape(NAMES[0]) in html
        assert f"mne-eap {mne_eap.__version__}" in html


@pytest.mark.parametrize("kind", KINDS)
def test_no_methods_paragraph_holds_code(results, kind):
    text = results[kind].describe_methods()
    assert len(text) > 100
    assert not re.search(r"\w\(|\w=|\w_\w|\bNone\b", text), text


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (
            make_pipeline(StandardScaler(), PCA(3), SVC(C=2, class_weight="balanced")),
            "an RBF-kernel support vector machine (C = 2, gamma = 1 divided by the total variance, "
            "classes weighted inversely to their sizes). The features were standardised, then "
            "reduced to principal components (components = 3).",
        ),
        (
            make_pipeline(StandardScaler(), LinearModel(LogisticRegression(tol=1 / 300))),
            "with logistic regression (tol = 0.00333). The features were standardised.",
        ),
        (
            make_pipeline(FunctionTransformer(lambda X: 1e6 * X), KNeighborsClassifier(3)),
            "KNeighborsClassifier (neighbors = 3). The features were transformed by Function",
        ),
    ],
)
def test_a_model_is_put_in_words(model, words):
    assert words in decode(make_trials(), estimator=model).describe_methods()


def test_a_group_keeps_the_level_that_it_was_tested_against_and_no_other_test(results):
    group = GroupResult(results["group"].results)
    group.cluster_test(chance=0.4)
    assert "against chance (0.4)" in group.describe_methods()
    assert group.get_scores().measure.chance == pytest.approx(0.4)
    with pytest.raises(ValueError, match="other results"):
        GroupResult(group.results[:1] * 6, group.test)


def test_an_interval_keeps_to_the_range_of_its_metric_and_a_huge_seed_is_saved(tmp_path):
    result = decode(make_trials()[:12], scoring="f1", cv=2, rng=2**70)
    assert np.ptp(result.confidence_interval()) == 1
    result.save(tmp_path / "result.h5")
    assert read_result(tmp_path / "result.h5").settings["seed"] == 2**70


def test_opening_a_file_runs_nothing_in_it(tmp_path):
    file, trace = tmp_path / "result.h5", tmp_path / "trace"
    h5io.write_hdf5(file, {"format": 1, "result": f"open({str(trace)!r}, 'w')"}, title="mne_eap")
    with h5py.File(file, "r+") as content:  # h5io before 0.2.6 evaluated the text of a time zone
        content["mne_eap/key_result"].attrs["TITLE"] = "timezone"
    with pytest.raises(ValueError, match="not a result"):
        read_result(file)
    assert not trace.exists()


@pytest.mark.parametrize("year", [1900, 2100])
def test_any_name_and_date_are_saved(year, tmp_path):
    epochs = make_trials().rename_channels({"C3": "Ω3", "Cz": "中央: a name of many letters"})
    epochs.info.set_meas_date(datetime(year, 1, 1, tzinfo=UTC))["experimenter"] = "Ж"
    decode(epochs).save(tmp_path / "result.h5")
    info = read_result(tmp_path / "result.h5").get_pattern().info
    for key in ("ch_names", "meas_date", "experimenter"):
        assert info[key] == epochs.info[key]


def test_scores_save_as_fif_under_any_name_of_the_metric(results, tmp_path):
    for result in (results["regression"], decode(make_trials(), scoring={"Ωμέγα": "accuracy"})):
        result.get_scores().save(tmp_path / "scores-ave.fif", overwrite=True)
        (saved,) = mne.read_evokeds(tmp_path / "scores-ave.fif")
        assert_allclose(saved.data[0], result.scores.mean(axis=0), rtol=1e-6)
