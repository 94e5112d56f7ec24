"""The code in the README and the manual runs. The manual's gallery runs the tutorials."""

import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from helpers import run_examples

import mne_eap
from mne_eap.command import main, make_parser

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("doc/*.md"))]
    # The Wakeman-Henson page runs beside the loader's tests, on their miniature.
    if "```python" in page.read_text("utf-8") and page.stem != "wakeman-henson"
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
@pytest.mark.slow
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda **_: None)
    assert run_examples(page)["pattern"].data.any()


def test_the_first_command_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mne_eap.simulate_faces(20, tmin=0.17, tmax=0.17, rng=0)[0].save("sub-01-epo.fif")
    line = re.search("^mne-eap (decode .*)$", (ROOT / "doc/start.md").read_text("utf-8"), re.M)[1]
    main(shlex.split(line))
    assert Path("sub-01/report.html").exists()


def test_the_manual_lists_every_public_name_and_option(capsys):
    listed = re.findall(r"^   (\w+)$", (ROOT / "doc/api.rst").read_text("utf-8"), re.M)
    assert sorted([*listed, "__version__"]) == sorted(mne_eap.__all__)
    with pytest.raises(SystemExit):
        make_parser().parse_args(["decode", "--help"])
    texts = (capsys.readouterr().out, (ROOT / "doc/command.md").read_text("utf-8") + "--help")
    options, documented = (set(re.findall(r"--\w+", text)) for text in texts)
    assert options == documented
    assert f"version: {mne_eap.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
