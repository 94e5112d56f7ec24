"""The command, on simulated files."""

import re
import subprocess
import sys

import h5io
import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd
import pytest
from helpers import make_cap, plant
from numpy.testing import assert_allclose

from mne_eap import DecodingResult, decode, read_result
from mne_eap.command import main

OUTPUTS = ["figure.png", "pattern-ave.fif", "report.html", "result.h5", "scores.tsv"]


@pytest.fixture
def planted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    epochs = make_cap(60)
    plant(epochs, ["C3"], [2, 3], 8e-6)
    epochs.event_id = {"é/left": 1, "<b>/left": 2}
    epochs.metadata = pd.DataFrame({"run": np.arange(60) // 20})
    epochs.save("sub-epo.fif", fmt="double")
    return epochs


def run(*options, file="sub-epo.fif", contrast=("<b>", "é")):
    main(["decode", file, "--contrast", *contrast, "--out", "out/a", *map(str, options)])
    return read_result("out/a/result.h5")


@pytest.mark.slow
def test_the_demo_writes_everything_and_calls_it_simulated(tmp_path):
    command = [sys.executable, "-m", "mne_eap", "demo", "--quiet"]
    done = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert done.stdout == done.stderr == b""
    folder = tmp_path / "mne-eap-demo"
    (pattern,) = mne.read_evokeds(folder / "simulated-pattern-ave.fif")
    assert pattern.comment == "face - scrambled (simulated)"
    assert pattern.get_peak("eeg", tmax=0.3)[1] == pytest.approx(0.17, abs=0.011)
    assert plt.imread(folder / "simulated.png").std() > 0.05
    assert "580 simulated trials" in (folder / "simulated-report.html").read_text("utf-8")
    assert len(list(folder.iterdir())) == 5


def test_the_files_hold_what_decode_gives(planted, tmp_path):
    result = run("--permutations", 19, "--jobs", 2)
    expected = decode(planted, contrast=("<b>", "é"), n_permutations=19, rng=0)
    assert sorted(file.name for file in (tmp_path / "out/a").iterdir()) == OUTPUTS
    assert_allclose(result.scores, expected.scores)
    (pattern,) = mne.read_evokeds("out/a/pattern-ave.fif")
    assert pattern.comment == "<b> - é"
    assert_allclose(pattern.data, expected.get_pattern().data, rtol=1e-5)
    assert_allclose(pd.read_csv("out/a/scores.tsv", sep="\t"), expected.to_data_frame(), rtol=1e-5)


def test_repeats_shuffle_the_folds(planted):
    expected = decode(planted, contrast=("<b>", "é"), n_repeats=2, rng=3)
    assert_allclose(run("--repeats", 2, "--seed", 3).scores, expected.scores)


@pytest.mark.parametrize("kernel", ["poly", "sigmoid", "linear"])
def test_the_options_reach_the_analysis(planted, kernel):
    options = ["--kernel", kernel, "--picks", "C3", "Cz", "--folds", 3, "--groups", "run"]
    result = run(*options, "--window", 0.02, "--step", 0.02)
    assert result.scores.shape == (3, 3)
    assert result.scores[:, 1].min() > 0.9
    assert result.info.ch_names == ["C3", "Cz"]
    assert (result.settings["kernel"], result.settings["n_groups"]) == (kernel, 3)


def test_tuning_over_intervals_writes_a_pattern_for_each(planted):
    assert run("--tune", "--interval", 0, 0.01, "--interval", 0.02, 0.03).best_params
    early, late = mne.read_evokeds("out/a/pattern-ave.fif")
    assert late.comment == "<b> - é, 0.02 to 0.03 s"
    assert abs(late.data).max() > 5 * abs(early.data).max()


def test_eeglab_epochs_give_the_same_pattern_in_volts(planted):
    planted.event_id = {"a": 1, "b": 2}
    planted.export("sub.set")
    found = run(file="sub.set", contrast=("b", "a"))
    assert_allclose(found.patterns, decode(planted).patterns, atol=1e-8)


def test_nothing_is_overwritten_unasked_and_a_failure_changes_nothing(
    planted, tmp_path, monkeypatch, capsys
):
    (tmp_path / "out/a").mkdir(parents=True)
    (mine := tmp_path / "out/a/scores.tsv").write_text("mine")
    with pytest.raises(SystemExit, match="1"):
        run()
    assert "--overwrite" in capsys.readouterr().err

    def fail(*_, **__):
        raise OSError("No space left")

    with monkeypatch.context() as patch:
        patch.setattr(h5io, "write_hdf5", fail)
        with pytest.raises(SystemExit, match="1"):
            run("--overwrite")
    assert (list(mine.parent.iterdir()), mine.read_text()) == ([mine], "mine")
    run("--overwrite")
    assert mine.read_text().startswith("time\t")


@pytest.mark.parametrize(
    ("options", "changes", "parts"),
    [
        ([], {"file": "sbu-epo.fif"}, ["does not exist", "sub-epo.fif"]),
        ([], {"file": "."}, ["not a file that ends in .fif", "sub-epo.fif"]),
        ([], {"file": "no/sub-epo.fif"}, ["no folder no"]),
        ([], {"file": "sub-ave.fif"}, ["holds evoked data", "sub-epo.fif"]),
        ([], {"file": "cut-epo.fif"}, ["cannot be read as epochs"]),
        ([], {"file": "empty.set"}, ["cannot be read as epochs"]),
        ([], {"contrast": ("é", "x")}, ["'x'", "'<b>/left': 30"]),
        ([], {"contrast": ("é", "left")}, ["30 trials in common"]),
        (["--picks", "mag"], {}, ["types (eeg)", "Fp1"]),
        (["--groups", "block"], {}, ["['run']"]),
        (["--window", 50], {}, ["--window is in seconds"]),
        (["--interval", 10, 20], {}, ["--interval must be in seconds"]),
        (["--interval", 0, 0.01, "--step", 0.01], {}, ["--interval, or --window and --step"]),
        (["--groups", "run"], {}, ["--folds 5 needs", "Lower --folds."]),
        (["--permutations", 10**12], {}, ["--permutations 1000000000000 needs", "GiB"]),
        (["--events", "x.txt"], {}, ["--events is for KIT"]),
        (["--folds", 31], {}, ["--folds 31 needs at least 31"]),
        (["--permutations", 5], {}, ["19 or more"]),
        (["--jobs", 0], {}, ["--jobs"]),
        (["--out", "sub-epo.fif/x"], {}, ["is a file"]),
    ],
)
def test_a_mistake_gets_one_message_and_no_file(planted, tmp_path, capsys, options, changes, parts):
    planted.average().save("sub-ave.fif")
    (tmp_path / "cut-epo.fif").write_bytes((tmp_path / "sub-epo.fif").read_bytes()[:20_000])
    (tmp_path / "empty.set").touch()
    with pytest.raises(SystemExit, match="1"):
        run(*options, **changes)
    (line,) = capsys.readouterr().err.splitlines()
    assert all(part in line for part in parts), line
    assert not re.search(r"\bcv\b|n_jobs|n_permutations|\w\(\)", line)
    assert not (tmp_path / "out").exists()


def test_a_figure_that_fails_costs_no_result(planted, tmp_path, monkeypatch, capsys):
    run()
    monkeypatch.setattr(DecodingResult, "plot", lambda *_, **__: 1 / 0)
    with pytest.raises(SystemExit, match="1"):
        run("--overwrite", "--folds", 3)
    assert re.search(r"saved in .*result.h5.*figure.png.*report.html", capsys.readouterr().err)
    assert read_result("out/a/result.h5").scores.shape == (3, 6)
    names = sorted(file.name for file in (tmp_path / "out/a").iterdir())
    assert names == ["pattern-ave.fif", "result.h5", "scores.tsv"]


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of files")
@pytest.mark.slow
def test_a_full_disk_ends_in_one_message(planted, tmp_path):
    run()
    before = (tmp_path / "out/a/result.h5").read_bytes()
    script = (
        "import resource, sys; from mne_eap.command import main\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)); main(sys.argv[1:])"
    )
    words = ["decode", "sub-epo.fif", "--contrast", "<b>", "é", "--out", "out/a", "--overwrite"]
    done = subprocess.run([sys.executable, "-c", script, *words, "--quiet"], capture_output=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr
    assert (tmp_path / "out/a/result.h5").read_bytes() == before


@pytest.mark.filterwarnings("default:FIF holds only ASCII")
def test_a_channel_name_that_fif_cannot_hold_is_spelled_out_there(planted, capsys):
    planted.event_id = {"a": 1, "b": 2}
    planted.rename_channels({"C3": "Ω3"}).export("sub.set")
    assert run(file="sub.set", contrast="ab").get_pattern().get_peak()[0] == "Ω3"
    assert mne.read_evokeds("out/a/pattern-ave.fif")[0].get_peak()[0] == r"\u03a93"
    assert "for Ω3" in capsys.readouterr().err


def test_a_block_design_is_refused_in_the_commands_words(planted, capsys):
    planted.events[:, 0] = np.random.default_rng(0).integers(100, 130, 60).cumsum()
    planted.events[:, 2] = 1 + np.arange(60) // 10 % 2
    planted.save("sub-epo.fif", overwrite=True)
    with pytest.raises(SystemExit, match="1"):
        run()
    assert re.search("recorded in blocks.*Pass --folds 3.*--randomised", capsys.readouterr().err)
    assert not run("--randomised").settings["dependence"]
    assert run("--folds", 3, "--overwrite").settings["n_units"] == 6
    assert "formed 6 sets" in capsys.readouterr().out


@pytest.mark.parametrize(
    "options",
    [[], ["--kernel", "linear"], ["--tune"], ["--features", "covariance", "--interval", 0, 0.05]],
    ids=str,
)
def test_least_squares_finds_the_effect(planted, options):
    result = run("--least-squares", "--picks", "C3", "Cz", "C4", "Pz", "--folds", 2, *options)
    assert "LeastSquaresSVC" in result.settings["estimator"]
    assert result.settings["whiten"] == (options in ([], ["--tune"]))
    assert result.scores.mean(axis=0).max() > 0.9
