"""The files that the command writes."""

from collections.abc import Callable
from pathlib import Path

import mne

from ..boundary.channels import as_ascii
from ..boundary.files import check_writable, drafts_for
from ..boundary.verbosity import warn
from ..plots.canvas import marked
from ..report import add_to_report
from ..results.decoding import DecodingResult

FILES = {
    "pattern": "pattern-ave.fif",
    "scores": "scores.tsv",
    "result": "result.h5",
    "report": "report.html",
    "figure": "figure.png",
}


def check_folder(folder: Path, names: list[str], overwrite: bool) -> None:
    """Fail before the analysis, where that can be foreseen."""
    check_writable(folder)
    for file in (folder / name for name in names):
        if file.is_dir():
            raise IsADirectoryError(f"{file} is a folder. Pass another --out.")
        if file.exists() and not overwrite:
            raise FileExistsError(f"{file} exists. Pass --overwrite, or another --out.")


def write_outputs(result: DecodingResult, source: str, folder: Path, files: dict[str, str]) -> None:
    """Write the result first, so that no failure of what is made from it can cost the analysis."""
    writers: dict[str, Callable[[Path], None]] = {
        "scores": lambda file: _write_scores(result, file),
        "pattern": lambda file: _write_patterns(result, file),
        "figure": lambda file: _write_figure(result, file),
        "report": lambda file: _write_report(result, source, file),
    }
    folder.mkdir(parents=True, exist_ok=True)
    result.save(folder / files["result"], overwrite=True)
    for part in writers:  # an earlier run's files would now pass for this one's
        (folder / files[part]).unlink(missing_ok=True)
    failures = []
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


def _write_scores(result: DecodingResult, file: Path) -> None:
    result.to_data_frame().to_csv(file, sep="\t", index=False, float_format="%.6g")


def _write_patterns(result: DecodingResult, file: Path) -> None:
    intervals = result._layout.windows.intervals
    patterns = [
        result.get_pattern(interval=k) for k in (range(len(intervals)) if intervals else [None])
    ]
    renamed = {name: as_ascii(name) for name in patterns[0].ch_names if not name.isascii()}
    if renamed:
        warn(
            f"FIF holds only ASCII names, so {file.name} has {', '.join(renamed.values())} for "
            f"{', '.join(renamed)}."
        )
    for pattern in patterns:
        pattern.rename_channels(renamed).comment = marked(pattern.comment, pattern.info)
    mne.write_evokeds(file, patterns)


def _write_figure(result: DecodingResult, file: Path) -> None:
    import matplotlib.pyplot as plt

    figure = result.plot(show=False)
    figure.savefig(file, dpi=200)
    plt.close(figure)


def _write_report(result: DecodingResult, source: str, file: Path) -> None:
    report = mne.Report(title=f"mne-eap: {source}")
    add_to_report(report, result)
    report.save(file, open_browser=False)
