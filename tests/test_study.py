"""The command on several simulated files."""

import json
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest
from helpers import make_cap, plant
from numpy.testing import assert_allclose, assert_array_equal

from mne_eap import GroupResult, decode, read_result
from mne_eap.command import main, outputs, study
from mne_eap.command.names import name_subjects

FILES = [f"sub-0{k}-epo.fif" for k in range(6)]


def save(file, seed, n_times=4):
    epochs = make_cap(30, n_times, seed).pick(["Fz", "C3", "Cz", "CP1", "P4", "O1"])
    plant(epochs, ["C3", "CP1"], [2], 4e-6)
    epochs.save(file, fmt="double", overwrite=True)
    return epochs


@pytest.fixture
def subjects(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [save(file, seed) for seed, file in enumerate(FILES)]


@pytest.fixture
def decoded(monkeypatch):
    """Count the analyses, and draw nothing, which takes most of the time."""
    calls, analyse = [], study.analyse
    monkeypatch.setattr(study, "analyse", lambda *a: calls.append(1) or analyse(*a))
    for name in ("_write_figure", "_write_report"):
        monkeypatch.setattr(outputs, name, lambda *a: a[-1].write_text("drawn"))
    return calls


def run(*options, files=FILES, contrast=("b", "a")):
    main(["decode", *files, "--contrast", *contrast, "--out", "out", "--folds", "3", *options])
    return read_result("out/group/result.h5")


@pytest.mark.slow
def test_a_study_gives_each_subject_and_the_group(subjects):
    Path("bad<i>-epo.fif").write_text("no epochs")
    save("short-epo.fif", 9, 3)
    with pytest.raises(SystemExit, match="1"):
        run("--jobs", "2", files=["short-epo.fif", "bad<i>-epo.fif", *FILES])
    group = read_result("out/group/result.h5")
    expected = GroupResult([decode(each, contrast=("b", "a"), cv=3) for each in subjects])
    assert group.subjects == [f"sub-0{k}" for k in range(6)]
    assert_allclose(group.scores, expected.scores)
    assert_allclose(read_result("out/sub-04/result.h5").scores, expected.results[4].scores)
    (pattern,) = mne.read_evokeds("out/group/pattern-ave.fif")
    assert_allclose(pattern.data, expected.get_pattern().data, rtol=1e-5)
    tables = {each.stem: pd.read_csv(each, sep="\t") for each in Path("out/group").glob("*.tsv")}
    assert tables["clusters"].query("p_value < 0.05").stop.min() >= 0.02
    assert tables["pattern-clusters"].query("p_value < 0.05").peak_place.item() in ("C3", "CP1")
    assert tables["latencies"].time[1] == 0.02
    assert len(tables["subjects"]) == 24
    html = Path("out/group/report.html").read_text("utf-8")
    assert all(
        part in html
        for part in ("figure-img", "Latencies", "bootstrap", "bad&lt;i&gt;", "their times")
    )
    assert "bad<i>" not in html


@pytest.mark.filterwarnings("ignore:With 5 subjects")
def test_a_second_run_decodes_only_what_changed(subjects, decoded):
    first = run()
    assert_array_equal(run("--quiet").scores, first.scores)
    assert len(decoded) == 6
    changed = save(FILES[1], 99)
    Path("out/sub-02/scores.tsv").unlink()
    damaged = bytearray((file := Path("out/sub-03/result.h5")).read_bytes())
    file.write_bytes(damaged[:2000] + bytes(len(damaged) - 2000))
    again = run()
    assert len(decoded) == 9
    assert_allclose(again.scores[1], decode(changed, cv=3).scores.mean(axis=0))
    assert_array_equal(again.scores[2:], first.scores[2:])
    assert len(run(files=FILES[:5]).results) == 5
    assert len(decoded) == 9


def test_a_run_that_is_stopped_anywhere_leaves_nothing_that_passes_for_whole(
    subjects, decoded, monkeypatch
):
    whole, write = run("--permutations", "19"), outputs._write_patterns
    save(FILES[2], 99)

    def stop(result, file):
        file.write_text("half")
        raise KeyboardInterrupt

    monkeypatch.setattr(outputs, "_write_patterns", stop)
    with pytest.raises(SystemExit, match="130"):
        run("--permutations", "19")
    assert not json.loads(Path("out/sub-02/record.json").read_text())["written"]
    assert not Path("out/sub-02/pattern-ave.fif").exists()
    monkeypatch.setattr(outputs, "_write_patterns", write)
    save(FILES[2], 2)  # back to the epochs of the last whole result
    again = run("--permutations", "19")
    assert_array_equal(again.scores, whole.scores)
    assert_array_equal(again.results[2].null_scores, whole.results[2].null_scores)
    assert_array_equal(again.latencies.onset_interval, whole.latencies.onset_interval)


@pytest.mark.filterwarnings("ignore:With 5 subjects")
def test_other_settings_and_other_files_are_not_mixed_in(subjects, decoded, capsys):
    first = run()
    with pytest.raises(SystemExit, match="1"):
        run("--window", "0.02")
    assert "--window was None, and is now 0.02" in capsys.readouterr().err
    Path("other").mkdir()
    save(f"other/{FILES[0]}", 50)
    with pytest.raises(SystemExit, match="1"):
        run(files=[f"other/{FILES[0]}", *FILES[1:]])
    assert "holds the result of another file" in capsys.readouterr().err
    assert_array_equal(read_result("out/sub-00/result.h5").scores, first.results[0].scores)
    with pytest.raises(SystemExit, match="1"):
        run(files=["no-epo.fif", "nor-epo.fif"])
    assert len(read_result("out/group/result.h5").results) == 5
    assert len(run("--window", "0.02", "--overwrite").times) == 3

    Path("out/sub-05/record.json").unlink()
    with pytest.raises(SystemExit, match="1"):
        run("--window", "0.02")
    assert "--overwrite" in capsys.readouterr().err


def test_three_conditions_generalize(subjects, decoded):
    for file, epochs in zip(FILES, subjects, strict=True):
        epochs.events[::3, 2], epochs.event_id["c"] = 3, 3
        epochs.save(file, overwrite=True)
    group = run("--generalize", contrast="bca")
    assert group.scores.shape == (6, 4, 4)
    assert [each.comment for each in mne.read_evokeds("out/sub-00/pattern-ave.fif")] == [
        "b - c",
        "b - a",
        "c - a",
    ]
    assert_allclose(
        pd.read_csv("out/group/rdm.tsv", sep="\t").auc, np.ravel(group.get_rdm()), rtol=1e-5
    )
    assert "test_start" in pd.read_csv("out/group/clusters.tsv", sep="\t")
    assert Path("out/group/generalization.png").exists()


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ("sub-01-epo.fif b_epo.fif.gz Ünal.set", "sub-01 b Ünal"),
        ("d/sub-01_task-a_proc-clean_epo.fif d/sub-02_ses-1_task-a_epo.fif", "sub-01 sub-02_ses-1"),
        (
            "sub-01_task-a_epo.fif sub-01_task-b_epo.fif sub-02_task-a_epo.fif",
            "sub-01_task-a sub-01_task-b sub-02",
        ),
        ("p/sub-01-epo.fif c/sub-01-epo.fif c/sub-02-epo.fif", "p_sub-01 c_sub-01 sub-02"),
        ("s1/meg/x-epo.fif s2/meg/X-epo.fif", "s1_meg_x s2_meg_X"),
        ("a/group-epo.fif a/x.set a/x.mat", "a_group x.set x.mat"),
    ],
)
def test_names_come_from_the_files_and_stay_apart(files, names):
    assert list(name_subjects([Path("/data", each) for each in files.split()])) == names.split()


def test_a_file_counts_once():
    with pytest.raises(ValueError, match="listed 2 times"):
        name_subjects([Path("a-epo.fif"), Path("b-epo.fif"), Path("x/../a-epo.fif")])


@pytest.mark.parametrize("again", ["sub-00_ses-2_epo.fif", "ses-2/sub-00-epo.fif"])
def test_sessions_of_one_subject_are_decoded_but_form_no_group(subjects, decoded, capsys, again):
    for file, target in (FILES[0], "ses-1/sub-00-epo.fif"), (FILES[1], again):
        Path(target).parent.mkdir(exist_ok=True)
        Path(file).rename(target)
    with pytest.raises(SystemExit, match="1"):
        run(files=["ses-1/sub-00-epo.fif", again, *FILES[2:]])
    assert "several files of sub-00" in capsys.readouterr().err
    assert len(list(Path("out").glob("*sub-00*/result.h5"))) == 2
    assert not Path("out/group").exists()


def test_a_group_without_an_effect_gets_no_latencies(subjects, decoded):
    assert run().latencies is not None
    for seed, file in enumerate(FILES):
        make_cap(30, 4, seed).pick(subjects[0].ch_names).save(file, overwrite=True)
    assert run().latencies is None
    assert not Path("out/group/latencies.tsv").exists()
