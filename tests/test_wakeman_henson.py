"""The loader and its scripts, on a simulated miniature of the dataset."""

import re
import runpy
import shutil
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd
import pytest
from helpers import cosine, run_examples
from miniature import PATH, Server, write_miniature
from numpy.testing import assert_allclose, assert_array_equal

from mne_eap import datasets, fetch_wakeman_henson, find_intervals, load_wakeman_henson
from mne_eap.datasets import make_epochs

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def miniature(tmp_path_factory):
    with mne.use_log_level("warning"):
        return write_miniature(tmp_path_factory.mktemp("published"))


@pytest.fixture
def server(miniature, monkeypatch, tmp_path):
    with Server(miniature.root) as server:
        monkeypatch.setattr(datasets, "ADDRESS", f"http://127.0.0.1:{server.server_port}/ds000117")
        monkeypatch.setattr(datasets, "TABLE", miniature.root / "table.csv")
        monkeypatch.setenv("MNE_DATASETS_DS000117_PATH", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _: None))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def files_in(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


def test_the_catalogue_is_the_datasets(recordings):
    facts = [
        pd.read_csv(recordings / "ds000117" / name, sep="\t", keep_default_na=False)
        for name in ("sss_files.tsv", "bad_channels.tsv")
    ]
    facts = pd.merge(*facts).itertuples()
    for run, fact in zip(datasets.find_runs(None, None), facts, strict=True):
        address = f"https://s3.amazonaws.com/openneuro.org/ds000117/{fact.path}"
        assert run.url == f"{address}?versionId={fact.s3_version_id}"
        assert (run.size, run.md5, ",".join(run.bads)) == (fact.size_bytes, fact.md5, fact.bads)


def test_epochs_hold_what_was_planted(server, miniature):
    epochs = load_wakeman_henson(1)
    assert epochs.get_channel_types() == ["mag"] * 102 + ["eeg"] * 70
    assert not {"EEG061", "EEG062", "EEG063", "EEG064"} & set(epochs.ch_names)
    assert (epochs.info["highpass"], epochs.info["lowpass"], epochs.info["bads"]) == (1, 40, [])
    assert_allclose(epochs.times, np.arange(-110, 221) / 220, atol=1e-9)

    triggers = np.r_[miniature.triggers[1, 1], miniature.triggers[1, 2]]
    for name, codes in [
        ("famous", [5, 6, 7]),
        ("unfamiliar", [13, 14, 15]),
        ("scrambled", [17, 18, 19]),
    ]:
        assert_array_equal(epochs.events[:, 2] == epochs.event_id[name], np.isin(triggers, codes))
    assert_array_equal(epochs.metadata["showing"] == "delayed", np.isin(triggers, [7, 15, 19]))
    assert_array_equal(epochs.metadata["run"], np.repeat([1, 2], 18))

    eeg = epochs.get_data("eeg")
    assert abs(eeg.mean(axis=1)).max() < 1e-11
    assert abs(eeg[..., :111].mean(axis=-1)).max() < 3e-8
    assert eeg[..., 60:110].std(axis=-1).max() < 3e-6  # no bad channel, hum or offset is left
    wave = mne.combine_evoked([epochs[name].average() for name in ("famous", "scrambled")], [1, -1])
    for kind in ("eeg", "mag"):
        found, planted = wave.get_data(kind), miniature.effect.get_data(kind)[:, 0]
        course = planted @ found / (planted @ planted)
        assert wave.times[course.argmax()] == pytest.approx(0.168, abs=0.002)
        assert course.max() == pytest.approx(0.95, abs=0.1)
        assert cosine(found[:, course.argmax()], planted) > 0.95
    assert_allclose(
        find_intervals(epochs.average(), tmax=0.3)[:2], [(0.065, 0.14), (0.14, 0.2)], atol=0.015
    )


def test_trials_in_a_gap_of_the_meg_are_dropped(miniature, tmp_path):
    raw = mne.io.read_raw_fif(miniature.root / PATH.format(1, 1), preload=True)
    raw[mne.pick_types(raw.info, meg=True), :1900] = 0
    raw.save(file := tmp_path / "gap_meg.fif")
    epochs = make_epochs(file, datasets.Run(1, 1, 0, "", "", []))
    assert epochs.selection.tolist() == list(range(1, 18))


def test_only_what_is_missing_is_downloaded_and_its_size_comes_first(server, tmp_path, capsys):
    (file,) = fetch_wakeman_henson(2, 1)
    assert file == tmp_path / "ds000117" / PATH.format(2, 1)
    assert "%" not in "".join(capsys.readouterr())
    with mne.utils.catch_logging() as log:
        assert fetch_wakeman_henson([2], [2, 1, 2], verbose=True)[0] == file
        assert re.match(r"Downloading 1 of the runs \(0.03\d GB\)", log.getvalue())
    assert "100%" in capsys.readouterr().err
    assert len(server.requests) == 2
    assert file.stat().st_mode & 0o666 == file.parent.stat().st_mode & 0o666


def test_cached_epochs_need_no_raw_file(server, tmp_path):
    first = load_wakeman_henson(2)
    shutil.rmtree(tmp_path / "ds000117")
    again, part = load_wakeman_henson(2), load_wakeman_henson(2, 2, download=False)
    assert len(server.requests) == 2
    assert_array_equal(again.get_data(), first.get_data())
    assert_array_equal(part.get_data(), first["run == 2"].get_data())


def test_a_copy_on_disk_is_used_and_left_alone(server, miniature, tmp_path):
    before = files_in(miniature.root)
    assert len(load_wakeman_henson(1, 1, path=miniature.root, cache=tmp_path / "mine")) == 18
    assert (server.requests, files_in(miniature.root)) == ([], before)
    assert files_in(tmp_path) == ["sub-01_run-01_v1-epo.fif"]


def test_the_default_folder_is_mnes(server, tmp_path, monkeypatch):
    monkeypatch.delenv("MNE_DATASETS_DS000117_PATH")
    monkeypatch.setenv("MNE_DATA", str(tmp_path / "data"))
    assert fetch_wakeman_henson(1, 1) == [tmp_path / "data" / "ds000117" / PATH.format(1, 1)]


@pytest.mark.parametrize(
    ("fault", "cause"), [("corrupt", "MD5 hash"), ("cut", "Connection broken")]
)
def test_a_bad_transfer_leaves_no_file_and_can_be_tried_again(server, tmp_path, fault, cause):
    server.faults["run-02"] = [fault] * 4
    with pytest.raises(OSError, match=f"Subject 1, run 2 could not be downloaded.*{cause}"):
        load_wakeman_henson(1)
    assert files_in(tmp_path) == [Path(PATH.format(1, 1)).name]
    assert len(fetch_wakeman_henson(1)) == 2
    assert len(server.requests) == 1 + 4 + 1


def test_a_download_is_retried(server, miniature):
    server.faults["run-01"] = ["busy", "cut", "corrupt"]
    (file,) = fetch_wakeman_henson(1, 1)
    assert file.read_bytes() == (miniature.root / PATH.format(1, 1)).read_bytes()
    assert len(server.requests) == 4


def test_users_can_give_their_own_bad_channels(server, tmp_path):
    def is_clean(bads):
        return load_wakeman_henson(1, 2, bads=bads).get_data("EEG009").std() < 1e-5

    assert is_clean(None)
    assert not is_clean([])  # and so not taken from the cache
    assert is_clean({1: []})
    assert is_clean("EEG 009")
    assert len(files_in(tmp_path / "ds000117-epochs")) == 2
    assert is_clean({2: ["EEG009", "EEG061", "MEG0113"]})  # the last two are not loaded
    with pytest.raises(ValueError, match="do not have: EEG9"):
        is_clean(["EEG9"])
    with pytest.raises(ValueError, match="A run is a number"):
        is_clean({"run-02": []})


def test_a_file_that_is_not_the_run_is_refused_and_kept(server, tmp_path):
    file = tmp_path / "ds000117" / PATH.format(1, 1)
    file.parent.mkdir(parents=True)
    file.write_text("mine")
    with pytest.raises(ValueError, match="is not the published run: it has 4 bytes"):
        load_wakeman_henson(1)
    assert file.read_text() == "mine"
    file.unlink()
    file.symlink_to("nowhere")
    with pytest.raises(FileNotFoundError, match="datalad get"):
        load_wakeman_henson(1)
    assert not server.requests


def test_an_interrupted_write_leaves_no_cache(server, miniature, tmp_path, monkeypatch):
    def save_half(self, file):
        file.write_bytes(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(mne.Epochs, "save", save_half)
    with pytest.raises(KeyboardInterrupt):
        load_wakeman_henson(1, 1, path=miniature.root, cache=tmp_path)
    assert not files_in(tmp_path)


def test_what_cannot_be_done_is_refused_before_a_download(server, monkeypatch):
    with pytest.raises(FileNotFoundError, match=r"lacks 2 of the runs \(0.0"):
        load_wakeman_henson(1, download=False)
    for arguments in [(17,), ("sub-01",), (1, 0), (1, [])]:
        with pytest.raises(ValueError, match="is a number from 1 to 2"):
            load_wakeman_henson(*arguments)
    with pytest.raises(ValueError, match="one subject at a time"):
        load_wakeman_henson([1, 2])
    with pytest.raises(OSError, match="Pass another cache"):
        load_wakeman_henson(1, cache=ROOT / "README.md" / "epochs")
    usage = shutil.disk_usage(ROOT)._replace(free=10**6)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(OSError, match="too little"):
        fetch_wakeman_henson(1)
    assert not server.requests


@pytest.mark.slow
def test_experiment_3_maps_the_planted_effect(server, miniature, tmp_path, monkeypatch):
    out = tmp_path / "results"
    arguments = [
        out,
        "--subjects",
        1,
        2,
        "--methods",
        "eap",
        "algorithm1",
        "lime",
        "--explained",
        1,
    ]
    monkeypatch.setattr(sys, "argv", ["experiment3.py", *map(str, arguments)])
    runpy.run_path(str(ROOT / "benchmarks" / "experiment3.py"), run_name="__main__")
    assert len(pd.read_csv(out / "fits.tsv", sep="\t")) == 2 * 2 * 2 * 3 * 3
    for kind, number in (("eeg", 6), ("mag", 7)):
        assert np.ptp(plt.imread(out / f"figure-{number}.png")[..., :3], axis=-1).mean() > 0.05
        table = pd.read_csv(out / f"figure-{number}.tsv", sep="\t")
        early, late = (
            np.corrcoef(
                table.query(f"interval == '{interval} ms' and kernel == 'rbf'")["eap"],
                abs(miniature.effect.get_data(kind)[:, 0]),
            )[0, 1]
            for interval in ("80-135", "145-190")
        )
        assert early < 0.6 < late


@pytest.mark.slow
def test_the_tutorial_downloads_two_runs_and_marks_simulated_figures(server, monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: None)
    names = runpy.run_path(str(ROOT / "tutorials" / "wakeman_henson.py"))
    assert len(server.requests) == 2
    assert names["result"].scores[:, 1].mean() > 0.9
    assert plt.get_fignums()
    for number in plt.get_fignums():
        texts = plt.figure(number).findobj(plt.Text)
        assert any("simulated" in each.get_text().lower() for each in texts)


@pytest.mark.slow
def test_the_manuals_example_runs(server):
    pattern = run_examples(ROOT / "doc" / "wakeman-henson.md")["pattern"]
    assert pattern.get_peak("mag")[1] == pytest.approx(0.168, abs=0.01)
