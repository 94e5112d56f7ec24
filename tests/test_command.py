"""The command, on simulated files."""

import subprocess
import sys

import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd
import pytest
from helpers import make_cap, plant
from numpy.testing import assert_allclose
from scipy.io import loadmat, savemat

from mne_eap import decode, read_result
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
        patch.setattr(mne.Report, "save", fail)
        with pytest.raises(SystemExit, match="1"):
            run("--overwrite")
    assert (list(mine.parent.iterdir()), mine.read_text()) == ([mine], "mine")
    run("--overwrite")
    assert mine.read_text().startswith("time\t")


@pytest.mark.parametrize(
    ("options", "changes", "parts"),
    [
        ([], {"file": "sbu-epo.fif"}, ["does not exist", "sub-epo.fif"]),
        ([], {"file": "."}, ["not a .fif or .set", "sub-epo.fif"]),
        ([], {"file": "no/sub-epo.fif"}, ["no folder no"]),
        ([], {"file": "sub-ave.fif"}, ["holds evoked data", "sub-epo.fif"]),
        ([], {"file": "cut-epo.fif"}, ["cannot be read as epochs"]),
        ([], {"file": "empty.set"}, ["cannot be read as epochs"]),
        ([], {"contrast": ("é", "x")}, ["'x'", "'<b>/left': 30"]),
        ([], {"contrast": ("é", "left")}, ["30 trials in common"]),
        (["--picks", "mag"], {}, ["types (eeg)", "Fp1"]),
        (["--groups", "block"], {}, ["['run']"]),
        (["--window", 50], {}, ["in seconds"]),
        (["--folds", 31], {}, ["at least 31"]),
        (["--permutations", 5], {}, ["19 or more"]),
        (["--jobs", 0], {}, ["n_jobs"]),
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
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("codes", "contrast"), [("ab", "ba"), ([11.0, 12.0], ["12", "11"])])
def test_an_eeglab_epoch_is_named_by_the_event_at_time_zero(planted, codes, contrast):
    planted.event_id = {"a": 1, "b": 2}
    planted.export("sub.set")
    content = {key: each for key, each in loadmat("sub.set").items() if key[0] != "_"}
    # Each epoch also holds the onset of the next trial, which is of the other condition.
    types = [[codes[trial % 2], codes[1 - trial % 2]] for trial in range(60)]
    content["event"] = np.rec.fromrecords(
        [
            (kind, 6 * trial + 1 + 4 * k, trial + 1)
            for trial in range(60)
            for k, kind in enumerate(types[trial])
        ],
        [(name, object) for name in ("type", "latency", "epoch")],
    )
    for epoch, own in zip(content["epoch"].ravel(), types, strict=True):
        epoch["eventtype"], epoch["eventlatency"] = np.array(own, object), np.array([0, 40], object)
    savemat("sub.set", content)
    found = run(file="sub.set", contrast=contrast)
    assert_allclose(found.patterns, decode(planted).patterns, atol=1e-8)
