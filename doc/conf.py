"""Sphinx's settings."""

import os
import re
import runpy
import tempfile
from pathlib import Path

import mne
from sphinx_gallery.sorting import ExplicitOrder

import mne_eap
from mne_eap.datasets import cache_name, find_cache, find_root, find_runs, make_epochs

project, release, copyright = "mne-eap", mne_eap.__version__, "the mne-eap contributors"
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autosummary", "sphinx_gallery.gen_gallery"]
exclude_patterns = ["_build", "_templates", "gallery/*.md"]
templates_path = ["_templates"]
myst_heading_anchors = 3
smartquotes = False  # it would turn an option's two hyphens into a dash

autodoc_typehints = "none"
numpydoc_show_class_members = False
numpydoc_class_members_toctree = False

html_theme = "pydata_sphinx_theme"
html_title = f"mne-eap {release}"
html_show_sourcelink = False
html_theme_options = {
    "header_links_before_dropdown": 6,
    "secondary_sidebar_items": {"**": ["page-toc"], "choosing": []},  # room for its tables
}
html_sidebars = {"index": [], "start": [], "development": []}

TUTORIALS = [
    "motor_imagery",
    "first_topomaps",
    "wakeman_henson",
    "rsa",
    "designs",
    "study",
    "searchlight",
    "tuning_and_generalization",
    "suppressors",
    "several_patterns",
    "source_space",
]
sphinx_gallery_conf = {
    "examples_dirs": "../tutorials",
    "gallery_dirs": "gallery",
    "filename_pattern": ".",
    "run_stale_examples": True,  # the Wakeman-Henson recordings may have come or gone
    "within_subsection_order": ExplicitOrder([f"{name}.py" for name in TUTORIALS]),
    "parallel": 2,
    "abort_on_example_error": True,
    "download_all_examples": False,
    "ignore_repr_types": "matplotlib.text",
    "image_srcset": ["2x"],
    "write_computation_times": False,
}
suppress_warnings = ["config.cache"]  # the gallery's order cannot be pickled

if folder := os.environ.get("MNE_EAP_TEST_DATA"):
    os.environ["MNE_DATASETS_EEGBCI_PATH"] = folder  # so that MNE downloads nothing

RUNS = find_runs(1, [1, 2])
SIMULATED = """
.. warning::

   **Every figure and number on this page is from simulated data.** The recordings were not on the
   machine that built this manual, so the script ran on a simulated miniature of the dataset. When
   you run it, it downloads and uses the real recordings.
"""


def setup(app):
    """Without the Wakeman-Henson recordings, give their tutorial a simulation, and say so."""
    app.connect("source-read", link_to_gallery)
    root = find_root(None)
    if not all(
        (root / run.path).exists() or (find_cache(root) / cache_name(run, run.bads)).exists()
        for run in RUNS
    ):
        scratch = tempfile.TemporaryDirectory()
        os.environ["MNE_DATASETS_DS000117_PATH"] = scratch.name
        cache_miniature(find_root(None))
        app.connect("source-read", mark_simulated)
        app.connect("build-finished", lambda *_: scratch.cleanup())


def link_to_gallery(app, page, source):
    """Point links at a tutorial's page. In the repository they point at its script."""
    source[0] = re.sub(r"\(\.\./tutorials/(\w+)\.py\)", r"(gallery/\1.rst)", source[0])


def cache_miniature(root):
    """Put simulated epochs in the loader's cache, so that it downloads nothing."""
    write = runpy.run_path(str(Path(__file__).parents[1] / "tests/miniature.py"))["write_miniature"]
    find_cache(root).mkdir()
    with mne.use_log_level("warning"):
        write(root, subjects=[1], n_repeats=5)
        for run in RUNS:
            make_epochs(root / run.path, run).save(find_cache(root) / cache_name(run, run.bads))


def mark_simulated(app, page, source):
    """Put a warning under the title of the Wakeman-Henson tutorial."""
    if page == "gallery/wakeman_henson":
        before, rule, after = source[0].partition("====\n")
        source[0] = before + rule + SIMULATED + after
