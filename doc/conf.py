"""Sphinx's settings. The manual builds offline."""

from sphinx_gallery.sorting import ExplicitOrder

import mne_eap
from mne_eap.datasets import find_root, find_runs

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
html_theme_options = {"header_links_before_dropdown": 6}
html_sidebars = {"index": [], "start": [], "development": []}

TUTORIALS = [
    "first_topomaps",
    "beyond_linear",
    "suppressors",
    "tuning_and_generalization",
    "searchlight",
    "statistics_and_groups",
    "several_patterns",
    "source_space",
    "wakeman_henson",
]
has_recordings = all((find_root(None) / run.path).exists() for run in find_runs(1, None))
sphinx_gallery_conf = {
    "examples_dirs": "../tutorials",
    "gallery_dirs": "gallery",
    "filename_pattern": "." if has_recordings else "^(?!.*wakeman_henson)",
    "within_subsection_order": ExplicitOrder([f"{name}.py" for name in TUTORIALS]),
    "parallel": 2,
    "abort_on_example_error": True,
    "download_all_examples": False,
    "ignore_repr_types": "matplotlib.text",
    "image_srcset": ["2x"],
    "write_computation_times": False,
}
suppress_warnings = ["config.cache"]  # the gallery's order cannot be pickled
