"""Checks of a separate test set against the training set."""

from dataclasses import replace

import numpy as np

from ..boundary.labels import count_classes
from .dependence import as_classes, come_in_blocks
from .overlap import find_overlaps, fingerprint
from .sample import Sample


def check_transfer(train: Sample, test: Sample, classify: bool) -> None:
    """Refuse a test set with other labels than the training set, or with some of its trials."""
    if classify:
        known, found = (count_classes(each.selection.y) for each in (train, test))
        if not set(found) <= set(known):
            raise ValueError(
                f"The test trials are labelled {found}, but the training trials {known}. Give "
                "them the same labels with test_y, or select the same conditions with contrast."
            )
    if count := _count_shared(train, test):
        raise ValueError(
            f"{count} of the {len(test.selection.y)} test trials are also training trials, which "
            "would inflate the scores. Drop them from one of the two sets."
        )
    classes = as_classes(np.r_[train.selection.y, test.selection.y], classify)
    offsets = np.array([[0], [len(train.selection.y)]])
    for direction in (1, -1):
        overlaps = find_overlaps(*(train.windows, test.windows)[::direction])
        if come_in_blocks(overlaps.nearest() + offsets[::direction], classes, 0 * classes):
            raise ValueError(
                "The test trials overlap training trials that have the same labels, which would "
                "inflate the scores. Take the two sets from separate blocks of the recording."
            )


def _count_shared(train: Sample, test: Sample) -> int:
    """Count the test trials that equal a training trial, at times that both sets have."""
    shift = 0
    if train.layout.sfreq is not None:
        shift = round((test.layout.tmin - train.layout.tmin) * train.layout.sfreq)
    start, stop = max(0, shift), min(train.layout.shape[-1], shift + test.layout.shape[-1])
    if start >= stop:
        return 0
    spans = np.linspace(start, stop - 1, 4).astype(int)[:, np.newaxis] + [0, 1]
    seen = set(fingerprint(replace(train.windows, spans=spans))) - {None}
    return sum(each in seen for each in fingerprint(replace(test.windows, spans=spans - shift)))
