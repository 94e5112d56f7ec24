"""The trials, labels and windows of an analysis, checked against each other."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..io.features import FeatureLayout
from ..io.labels import Selection, check_complete, select_trials
from ..io.messages import option
from ..io.trials import Timing, TrialData
from ..io.windows import WindowedData


class Sample(NamedTuple):
    """The selected trials of one recording."""

    layout: FeatureLayout
    selection: Selection
    windows: WindowedData  # of the selected trials only
    timing: Timing

    def of_trials(self, trials: np.ndarray) -> "Sample":
        """Narrow to some of the trials."""
        rows, y, conditions = self.selection
        return self._replace(
            selection=Selection(rows[trials], y[trials], conditions),
            windows=self.windows.of_trials(trials),
            timing=self.timing.of_trials(trials),
        )

    @property
    def bands(self) -> list[WindowedData]:
        """The windows of each frequency, which are decoded apart; other input has one band."""
        if self.layout.freqs is None:
            return [self.windows]
        return [replace(self.windows, features=each) for each in self.windows.features.T]

    @property
    def sign(self) -> int:
        """-1 if the contrast is of two conditions, the first of which sorts first; else 1."""
        conditions = self.selection.conditions or []
        return -1 if len(conditions) == 2 and conditions[0] < conditions[1] else 1


def read_sample(
    trial_data: TrialData, layout: FeatureLayout, y: ArrayLike | None, contrast: Any, classify: bool
) -> Sample:
    """Select, label and window the trials."""
    selection = select_trials(trial_data, y, contrast, classify)
    timing = (trial_data.timing or Timing.unknown(len(trial_data.data))).of_trials(selection.rows)
    return Sample(layout, selection, layout.extract(trial_data, selection.rows), timing)


def read_groups(trial_data: TrialData, groups: ArrayLike, rows: np.ndarray) -> np.ndarray:
    """Return the group of each of ``rows``."""
    values = trial_data.per_trial(groups, "groups")
    if values.size != len(values):
        raise ValueError(f"groups must hold one value for each trial; its shape is {values.shape}.")
    return check_complete(values.ravel(), option("groups"), rows)
