"""What the events say of when the trials were recorded."""

from itertools import pairwise
from typing import Any, NamedTuple

import mne
import numpy as np

_LONG_GAP = 1.75  # times a short one: another trial would fit in
_FEW = 0.25  # of the gaps; rejected trials and breaks leave that many


class Timing(NamedTuple):
    """Each array has an entry for each trial."""

    onsets: np.ndarray  # in samples
    numbers: np.ndarray  # among all the events, also those that were ignored
    codes: np.ndarray
    # Only Epochs that were cut from a recording have true onsets for certain. concatenate_epochs,
    # EpochsArray and the readers of other formats make them up.
    is_certain: bool

    @classmethod
    def of(cls, parts: list[Any]) -> "Timing":
        """Read Epochs. Those that were not picked from one list of events follow each other."""
        events = [np.array(part.events, np.int64) for part in parts]
        numbers = np.concatenate([part.selection for part in parts])
        are_distinct = len(set(numbers)) == len(numbers)
        is_one = are_distinct and len({len(part.drop_log) for part in parts}) == 1
        if not is_one:
            for before, own in pairwise(events):
                own[:, 0] += before[:, 0].max() + 1
        onsets, _, codes = np.concatenate(events).T
        return cls(
            onsets, numbers, codes, is_one and all(isinstance(each, mne.Epochs) for each in parts)
        )

    @classmethod
    def unknown(cls, n_trials: int) -> "Timing":
        """Take the trials in the order in which they come."""
        return cls(np.arange(n_trials), np.arange(n_trials), np.zeros(n_trials, int), False)

    def of_trials(self, trials: np.ndarray) -> "Timing":
        """Narrow to some of the trials."""
        return Timing(
            self.onsets[trials], self.numbers[trials], self.codes[trials], self.is_certain
        )

    def shows_blocks(self, order: np.ndarray, classes: np.ndarray) -> bool:
        """Whether the trials of a class that are neighbours in ``order`` were recorded so.

        Conditions that were picked out and concatenated leave gaps where the others lay.
        """
        if self.is_certain:
            return True
        alike = classes[order[1:]] == classes[order[:-1]]
        gaps, owners = np.abs(np.diff(self.onsets[order]))[alike], classes[order[1:]][alike]
        # Onsets on a grid may be made up.
        if not gaps.size or not gaps.all() or not (gaps % gaps.min()).any():
            return False
        skips = np.diff(self.numbers[order])[alike] > 1
        has_room = skips | (gaps > _LONG_GAP * np.quantile(gaps, 0.1))
        return all(has_room[owners == each].mean() < _FEW for each in np.unique(owners))
