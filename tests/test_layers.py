"""Imports point one way."""

import ast
from pathlib import Path

import mne_eap

LAYERS = """version core io viz estimators results analyses comparison simulation datasets report
command"""


def test_no_module_imports_from_a_layer_above_its_own():
    rank, root, n_imports = LAYERS.split().index, Path(mne_eap.__file__).parent, 0
    for file in root.rglob("[a-z]*.py"):
        parts = file.relative_to(root).with_suffix("").parts
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                assert rank(node.module.split(".")[0]) < rank(parts[0]), f"{file}: {node.module}"
                n_imports += 1
    assert n_imports > 80
