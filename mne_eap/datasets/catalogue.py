"""The runs of the Wakeman-Henson dataset, OpenNeuro ds000117."""

import csv
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

NAME = "ds000117"
ADDRESS = f"https://s3.amazonaws.com/openneuro.org/{NAME}"
TABLE = Path(__file__).with_name(f"{NAME}.csv")

Numbers = int | Iterable[int] | None


class Run(NamedTuple):
    """One MaxFiltered recording."""

    subject: int
    number: int
    size: int  # bytes
    md5: str
    version: str  # of the object on S3
    bads: list[str]

    @property
    def path(self) -> str:
        """Its place within the dataset."""
        subject = f"sub-{self.subject:02d}"
        name = f"{subject}_ses-meg_task-facerecognition_run-{self.number:02d}_proc-sss_meg.fif"
        return f"derivatives/meg_derivatives/{subject}/ses-meg/meg/{name}"

    @property
    def url(self) -> str:
        """Where to download it."""
        return f"{ADDRESS}/{self.path}?versionId={self.version}"


def find_runs(subjects: Numbers, runs: Numbers) -> list[Run]:
    """Return the chosen runs of each chosen subject; None is all."""
    lines = [line for line in TABLE.read_text("utf-8").splitlines() if not line.startswith("#")]
    known = {
        (int(subject), int(run)): Run(int(subject), int(run), int(size), md5, version, bads.split())
        for subject, run, size, md5, version, bads in csv.reader(lines[1:])
    }
    all_subjects, all_runs = (sorted(set(column)) for column in zip(*known, strict=True))
    chosen = product(_choose(subjects, all_subjects, "subject"), _choose(runs, all_runs, "run"))
    return [known[key] for key in chosen]


def _choose(numbers: Numbers, known: list[int], name: str) -> list[int]:
    if numbers is None:
        return known
    chosen = list(numbers) if np.iterable(numbers) and not isinstance(numbers, str) else [numbers]
    if not chosen or any(each not in known for each in chosen):
        raise ValueError(f"A {name} is a number from {known[0]} to {known[-1]}; got {numbers!r}.")
    # A run that came twice would put the same trials in a training and a test set.
    return [each for each in known if each in chosen]
