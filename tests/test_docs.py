"""The code in the README, the manual and the tutorials runs."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from helpers import run_examples

ROOT = Path(__file__).parents[1]
PAGES = ("usage", "decoding", "searchlight", "statistics", "subpatterns", "trust", "paper")
# The Wakeman-Henson tutorial runs beside the loader's tests, on their miniature.
TUTORIALS = sorted(set(ROOT.glob("tutorials/*.py")) - {ROOT / "tutorials" / "wakeman_henson.py"})


@pytest.mark.parametrize("page", ["README.md", *(f"doc/{page}.md" for page in PAGES)])
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda **_: None)
    names = run_examples(ROOT / page)
    assert names["pattern"].data.any()


@pytest.mark.parametrize("script", TUTORIALS, ids=lambda path: path.name)
def test_tutorials_draw(script, monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: None)
    runpy.run_path(str(script))
    assert plt.get_fignums()
