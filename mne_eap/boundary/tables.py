"""Results as tables: for pandas, and for notebooks and reports."""

from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np
import pandas as pd


def make_frame(axes: list[dict[str, Any]], columns: Mapping[str, Any]) -> pd.DataFrame:
    """Return a row for each cell of arrays; each of ``axes`` has the columns that label it."""
    positions = np.indices([len(next(iter(axis.values()))) for axis in axes])
    labels = {
        name: np.asarray(values)[index.ravel()]
        for axis, index in zip(axes, positions, strict=True)
        for name, values in axis.items()
    }
    if clashes := set(labels) & set(columns):
        raise ValueError(f"A metric is named {min(clashes)!r}, as one of the table's columns is.")
    values = {name: np.ravel(each) for name, each in columns.items() if each is not None}
    return pd.DataFrame(labels | values)


def html_table(title: str, rows: Mapping[str, Any]) -> str:
    """Return names beside their values, all as text."""
    cell = '<{0} style="text-align: left; padding-right: 1em">{1}</{0}>'.format
    lines = (
        f"<tr>{cell('th', escape(name))}{cell('td', escape(str(value)))}</tr>"
        for name, value in rows.items()
    )
    caption = f'<caption style="caption-side: top; text-align: left">{escape(title)}</caption>'
    return f'<table class="table table-sm">{caption}{"".join(lines)}</table>'
