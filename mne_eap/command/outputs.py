"""The files that the command writes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import mne
import pandas as pd

from ..io.features import as_ascii
from ..io.hdf5 import check_writable, drafts_for
from ..io.messages import warn
from ..report import add_to_report
from ..results.decoding import DecodingResult
from ..results.group import GroupResult
from ..viz.figure import mark_simulated

type Decoded = DecodingResult | GroupResult

FILES = {
    "pattern": "pattern-ave.fif",
    "scores": "scores.tsv",
    "result": "result.h5",
    "report": "report.html",
    "figure": "figure.png",
    "generalization": "generalization.png",
    "rdm": "rdm.tsv",
    "confusion": "confusion.tsv",
    "subjects": "subjects.tsv",
    "clusters": "clusters.tsv",
    "pattern clusters": "pattern-clusters.tsv",
    "latencies": "latencies.tsv",
}


def check_folder(folder: Path, names: list[str], overwrite: bool) -> None:
    """Check that the output files can be written, so that the command fails before the analysis."""
    check_writable(folder)
    for file in (folder / name for name in names):
        if file.is_dir():
            raise IsADirectoryError(f"{file} is a folder. Pass another --out.")
        if file.exists() and not overwrite:
            raise FileExistsError(f"{file} exists. Pass --overwrite, or another --out.")


def write_outputs(
    result: Decoded, source: str, folder: Path, files: dict[str, str] = FILES, note: str = ""
) -> list[str]:
    """Write the result and its tables, figures and report, and return the files' names.

    The result is saved first, so that the analysis is not lost if another file fails. ``note`` is
    HTML to put at the top of the report.
    """
    folder.mkdir(parents=True, exist_ok=True)
    result.save(folder / files["result"], overwrite=True)
    for part in set(files) - {"result"}:  # files from an earlier run would be misleading
        (folder / files[part]).unlink(missing_ok=True)
    writers, failures = _choose_writers(result, source, note), []
    for part, write in writers.items():
        try:
            with drafts_for(folder) as scratch:
                write(scratch / files[part])
        except Exception as error:  # drawing can fail anywhere in MNE and matplotlib
            failures.append(f"{files[part]} ({' '.join(str(error).split())})")
    if failures:
        raise OSError(
            f"The analysis is saved in {folder / files['result']}, but these files could not be "
            f"made: {', '.join(failures)}."
        )
    return [files[part] for part in ("result", *writers)]


def _write_patterns(result: Decoded, file: Path) -> None:
    layout = result._score_summary().layout
    windows, is_covariance = layout.windows, layout.features == "covariance"
    has_gaps = layout.features == "samples" and windows.stride > windows.widths[0]
    parts: list[dict[str, Any]] = [
        {"contrast": pair[::direction], "kind": "spread" if is_covariance else None}
        for pair in result.mapped_pairs
        for direction in (1, -1)[: 1 + is_covariance]
    ]
    patterns = [
        result.get_pattern(interval=interval, band=band, **part)
        for band in result.bands or [None]
        for interval in (range(len(windows.times)) if windows.intervals or has_gaps else [None])
        for part in parts
    ]
    renamed = {name: as_ascii(name) for name in patterns[0].ch_names if not name.isascii()}
    if renamed:
        warn(
            f"FIF holds only ASCII names, so {file.name} uses {', '.join(renamed.values())} for "
            f"{', '.join(renamed)}."
        )
    for pattern in patterns:
        pattern.rename_channels(renamed).comment = mark_simulated(pattern.comment, pattern.info)
    mne.write_evokeds(file, patterns)


def _choose_writers(result: Decoded, source: str, note: str) -> dict[str, Callable[[Path], None]]:
    """Return a function that writes each output file that applies to this result."""
    summary = result._score_summary()
    tables: dict[str, Callable[[], pd.DataFrame]] = {"scores": result.to_data_frame}
    if len(result.pairs) > 1:
        tables["rdm"] = partial(result.get_rdm, as_frame=True)
        tables["confusion"] = partial(result.get_confusion, as_frame=True)
    if isinstance(result, GroupResult):
        tables["subjects"] = partial(result.to_data_frame, average=False)
        found = [result.test, next(iter(result.pattern_tests.values()), None), result.latencies]
        names = ("clusters", "pattern clusters", "latencies")
        tables |= {
            name: each.to_data_frame for name, each in zip(names, found, strict=True) if each
        }
    writers: dict[str, Callable[[Path], None]] = {
        name: partial(_write_table, make) for name, make in tables.items()
    }
    writers["pattern"] = partial(_write_patterns, result)
    writers["figure"] = partial(_write_figure, result.plot)
    if summary.test_times is not None and len(result.bands or [None]) == 1:
        writers["generalization"] = partial(_write_figure, result.plot_generalization)
    return writers | {"report": partial(_write_report, result, source, note)}


def _write_table(make: Callable[[], pd.DataFrame], file: Path) -> None:
    make().to_csv(file, sep="\t", index=False, float_format="%.6g")


def _write_figure(plot: Callable[..., Any], file: Path) -> None:
    import matplotlib.pyplot as plt

    figure = plot(show=False)
    figure.savefig(file, dpi=200)
    plt.close(figure)


def _write_report(result: Decoded, source: str, note: str, file: Path) -> None:
    report = mne.Report(title=f"mne-eap: {source}")
    if note:
        report.add_html(note, "Left out")
    add_to_report(report, result)
    report.save(file, open_browser=False)
