"""Channels, windows and results as text and tables."""

from collections import Counter
from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from .bands import name_band
from .features import FeatureLayout

_SENSORS = {"eeg": "EEG channel", "mag": "magnetometer", "grad": "gradiometer"}
MOST_NAMED = 4  # with more conditions than this, text gives their number instead of their names


def count(number: int, noun: str) -> str:
    """Return a number with its noun."""
    return f"{number} {noun}{'s' * (number != 1)}"


def join(parts: list[str]) -> str:
    """Join ``parts`` as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def list_some(names: list[str], most: int = 20) -> str:
    """Join the first ``most`` names with commas, and add "..." if there are more."""
    return (", ".join(names[:most]) or "none") + ", ..." * (len(names) > most)


def name_time(layout: FeatureLayout, time: float) -> str:
    """Format a time in milliseconds, or in samples if the sampling rate is unknown."""
    return f"sample {time:.0f}" if layout.sfreq is None else f"{1e3 * time:.0f} ms"


def name_intervals(layout: FeatureLayout) -> list[str]:
    """Return the span of each interval, in milliseconds but without the unit."""
    return [f"{1e3 * a:.4g} to {1e3 * b:.4g}" for a, b in layout.windows.intervals or []]


def name_window(layout: FeatureLayout, index: int) -> str:
    """Give a window's centre, or an interval's span."""
    if layout.windows.intervals is not None:
        return f"{name_intervals(layout)[index]} ms"
    return name_time(layout, layout.windows.times[index])


def name_classes(classes: np.ndarray) -> str:
    """Say what was decoded, in few enough words for a title."""
    if len(classes) > MOST_NAMED:
        return f"{len(classes)} conditions"
    return " against ".join(map(str, classes.tolist()))


def describe_counts(classes: np.ndarray, y: np.ndarray) -> str:
    """Say how many trials each class has."""
    counts = [np.count_nonzero(y == name) for name in classes]
    if len(classes) > MOST_NAMED:
        span = " to ".join(map(str, sorted({min(counts), max(counts)})))
        return f"{span} in each of {len(classes)} conditions"
    # A label that is a number would run together with its count.
    names = [each if str(each)[:1].isalpha() else f"of class {each}" for each in classes.tolist()]
    return join([f"{n} {name}" for n, name in zip(counts, names, strict=True)])


def name_freq(layout: FeatureLayout, index: int) -> str:
    """Return a band's name, or a frequency in Hz as text."""
    assert layout.freqs is not None
    return layout.bands[index].name if layout.bands else f"{layout.freqs[index]:.3g} Hz"


def describe_channels(layout: FeatureLayout) -> str:
    """Count the channels of each type."""
    if layout.info is None:
        return count(len(layout.picks), "channel" if layout.sources is None else "source")
    kinds = Counter(layout.info.get_channel_types())
    return join([count(n, _SENSORS.get(kind, f"{kind} channel")) for kind, n in kinds.items()])


def describe_windows(layout: FeatureLayout) -> str:
    """Say which samples, and which frequencies, were decoded."""
    windows, sfreq, freqs = layout.windows, layout.sfreq, layout.freqs
    number, width = len(windows.times), int(windows.spans[0, 1] - windows.spans[0, 0])
    if sfreq is None:
        return count(number, "sample") if width == 1 else f"one window of {width} samples"
    if windows.intervals is not None:
        spans = [f"{span} ms" for span in name_intervals(layout)]
        noun = "waveform" if layout.features == "samples" else layout.features
        text = f"the {noun}{'s' * (number > 1)} over {join(spans)}"
    else:
        text = count(number, "sample" if width == 1 else "window")
        text += f" of {1e3 * width / sfreq:.4g} ms" * (width > 1)
        text += f", {1e3 * windows.stride / sfreq:.3g} ms apart," * (number > 1)
        text += f" from {1e3 * windows.times[0]:.0f} to {1e3 * windows.times[-1]:.0f} ms"
        of = {"mean": "", "samples": "the waveforms of ", "covariance": "the covariances of "}
        text = of[layout.features] + text
    if layout.bands:
        edges = [name_band(band.low, band.high) for band in layout.bands]
        names = [
            own if own == band.name else f"{band.name} ({own})"
            for band, own in zip(layout.bands, edges, strict=True)
        ]
        text += f", in the band{'s' * (len(names) > 1)} {join(names)}"
    elif freqs is not None:
        text += f", at {len(freqs)} frequencies from {freqs.min():.3g} to {freqs.max():.3g} Hz"
    return text


def make_frame(axes: list[dict[str, Any]], columns: Mapping[str, Any]) -> pd.DataFrame:
    """Return a long-format table with one row for each element of the arrays in ``columns``.

    ``axes`` has a dict for each axis of those arrays, which holds the columns that label the axis.
    """
    positions = np.indices([len(next(iter(axis.values()))) for axis in axes])
    labels = {
        name: np.asarray(values)[index.ravel()]
        for axis, index in zip(axes, positions, strict=True)
        for name, values in axis.items()
    }
    if clashes := set(labels) & set(columns):
        raise ValueError(
            f"A metric is named {min(clashes)!r}, which is also the name of another column of the "
            "table. Rename the metric by passing scoring as a dict."
        )
    values = {name: np.ravel(each) for name, each in columns.items() if each is not None}
    return pd.DataFrame(labels | values)


def html_table(title: str, rows: Mapping[str, Any]) -> str:
    """Return an HTML table with one row for each name and its value."""
    cell = '<{0} style="text-align: left; padding-right: 1em">{1}</{0}>'.format
    lines = (
        f"<tr>{cell('th', escape(name))}{cell('td', escape(str(value)))}</tr>"
        for name, value in rows.items()
    )
    caption = f'<caption style="caption-side: top; text-align: left">{escape(title)}</caption>'
    return f'<table class="table table-sm">{caption}{"".join(lines)}</table>'
