"""The patterns within one class, and what they say of single trials."""

from numbers import Integral
from typing import Any, NamedTuple

import mne
import numpy as np

from ..boundary.layout import Layout
from ..boundary.maps import make_map
from ..boundary.recording import read_recording
from ..estimators.sliding import Data


class Projector(NamedTuple):
    """Keeps the part of a trial, measured from a baseline, that is made of some patterns."""

    baseline: np.ndarray  # (n_channels,)
    filters: np.ndarray  # (n_patterns, n_channels)
    patterns: np.ndarray  # (n_patterns, n_channels)


class SubpatternResult:
    """What :func:`find_subpatterns` found. Its ``len`` is the number of groups.

    Attributes
    ----------
    trials : list of ndarray
        For each group, largest first, the indices of its trials in what was passed.
    unassigned : ndarray
        Those of the condition's other trials: too like the second condition, or artefacts.
    patterns : ndarray, shape (n_channels, n_groups)
        Each group minus the second condition, in volts and tesla.
    preimages : ndarray, shape (n_channels, n_groups)
        The map that most typifies each group against the second condition, in volts and tesla.
    info : mne.Info | None
        The channels of those arrays.
    """

    def __init__(
        self,
        layout: Layout,
        conditions: list[Any],
        trials: list[np.ndarray],
        unassigned: np.ndarray,
        preimages: np.ndarray,
        projector: Projector,
    ) -> None:
        self._layout, self._conditions, self._projector = layout, conditions, projector
        self.trials, self.unassigned, self.info = trials, unassigned, layout.info
        self.patterns, self.preimages = projector.patterns.T.copy(), preimages.T

    def __len__(self) -> int:
        return len(self.trials)

    def __repr__(self) -> str:
        sizes = " + ".join(str(len(each)) for each in self.trials)
        return "<SubpatternResult | {!r} against {!r}: {} trials, {} unassigned>".format(
            *self._conditions, sizes, len(self.unassigned)
        )

    def get_pattern(self, group: int) -> mne.EvokedArray:
        """Return one group's pattern, shape (n_channels, 1), in volts and tesla."""
        return self._of_group(self.patterns, group, "{} - {}")

    def get_preimage(self, group: int) -> mne.EvokedArray:
        """Return one group's pre-image, shape (n_channels, 1). It is no difference."""
        return self._of_group(self.preimages, group, "pre-image of {} against {}")

    def explain(self, epochs: Data) -> mne.EvokedArray:
        """Return the explanation of one trial, or the mean explanation of several.

        Parameters
        ----------
        epochs : mne.Epochs | array, shape (n_trials, n_channels[, n_times])
            Trials of any condition, such as ``epochs[3]``. They need not have been fitted.

        Returns
        -------
        explanation : mne.EvokedArray
            Shape (n_channels, 1), in volts and tesla: the mean of :meth:`transform`.
        """
        maps = self.transform(epochs)
        comment = "explanation of {} as {} - {}".format(
            "one trial" if len(maps) == 1 else f"{len(maps)} trials", *self._conditions
        )
        return make_map(maps.mean(axis=0)[:, np.newaxis], self._layout, None, comment, len(maps))

    def transform(self, epochs: Data) -> np.ndarray:
        """Explain each trial as the mixture of the patterns that fits it best.

        The trial is measured from the second condition's mean, and the fit discounts the
        directions in which the noise is strong.

        Parameters
        ----------
        epochs : mne.Epochs | array, shape (n_trials, n_channels[, n_times])
            As for :meth:`explain`.

        Returns
        -------
        maps : ndarray, shape (n_trials, n_channels)
            In volts and tesla.
        """
        baseline, filters, patterns = self._projector
        trials = self._layout.extract(read_recording(epochs, allow_2d=True))[:][0]
        return (trials - baseline) @ filters.T @ patterns

    def _of_group(self, maps: np.ndarray, group: int, name: str) -> mne.EvokedArray:
        if not isinstance(group, Integral) or not 0 <= group < len(self):
            raise ValueError(f"group must be one of {list(range(len(self)))}; got {group!r}.")
        first, second = self._conditions
        comment = name.format(f"{first} (group {group})" if len(self) > 1 else first, second)
        return make_map(maps[:, [group]], self._layout, None, comment, len(self.trials[group]))
