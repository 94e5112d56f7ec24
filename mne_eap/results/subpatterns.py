"""The result of ``find_subpatterns``: patterns within a condition, and of single trials."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import mne
import numpy as np
import pandas as pd

from ..estimators.sliding import Data
from ..io.evoked import make_map
from ..io.features import FeatureLayout
from ..io.hdf5 import SaveMixin, stored
from ..io.text import describe_channels, describe_windows, html_table
from ..io.trials import read_epochs_or_array
from ..viz.figure import make_topomaps
from ..viz.topomaps import plot_topomaps
from .methods import PAPER
from .wording import quote

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@stored("Projector")
class Projector(NamedTuple):
    """A projection of a trial, minus a baseline, onto the space spanned by a set of patterns."""

    baseline: np.ndarray  # (n_channels,)
    filters: np.ndarray  # (n_patterns, n_channels)
    patterns: np.ndarray  # (n_patterns, n_channels)


@stored("SubpatternResult")
@dataclass(frozen=True, repr=False, eq=False)
class SubpatternResult(SaveMixin):
    """The groups of trials that :func:`find_subpatterns` found, and the pattern of each.

    The groups divide the first condition of the contrast, and each is compared with the second
    condition. ``len(result)`` is the number of groups.

    Attributes
    ----------
    trials : list of ndarray
        The trials of each group, as indices into the input. The largest group comes first.
    unassigned : ndarray
        The indices of the first condition's trials that are in no group, because they are too
        similar to the second condition or are artefacts.
    patterns : ndarray, shape (n_channels, n_groups)
        The pattern of each group minus the second condition, in the units of the input (volts or
        tesla).
    preimages : ndarray, shape (n_channels, n_groups)
        The pre-image of each group: the topography that is most typical of the group as opposed to
        the second condition, in the units of the input.
    signed : bool
        True if the patterns are shifts, which are differences in means. False if there is only one
        group and its pattern is a spread: a topography of arbitrary sign whose trial-to-trial
        variance is larger in that group.
    info : mne.Info | None
        The measurement info of the channels in ``patterns`` and ``preimages``.
    """

    _layout: FeatureLayout
    _conditions: list[Any]
    trials: list[np.ndarray]
    unassigned: np.ndarray
    preimages: np.ndarray
    signed: bool
    _projector: Projector

    def __len__(self) -> int:
        return len(self.trials)

    def __repr__(self) -> str:
        return "<SubpatternResult | {Conditions}: {Trials}>".format(**self._summary())

    def _repr_html_(self) -> str:
        return html_table("SubpatternResult", self._summary())

    @property
    def patterns(self) -> np.ndarray:
        """The pattern of each group minus the second condition, shape (n_channels, n_groups)."""
        return self._projector.patterns.T.copy()

    @property
    def info(self) -> mne.Info | None:
        """The measurement info of the channels that were decoded."""
        return self._layout.info

    def to_data_frame(self) -> pd.DataFrame:
        """Return a table of the first condition's trials, with columns ``trial`` and ``group``.

        Unassigned trials have the group -1.
        """
        parts = [self.unassigned, *self.trials]
        groups = np.repeat(np.arange(-1, len(self)), [len(each) for each in parts])
        table = pd.DataFrame({"trial": np.concatenate(parts), "group": groups})
        return table.sort_values("trial", ignore_index=True)

    def plot(
        self,
        *,
        ch_type: str | Sequence[str] | None = None,
        axes: Sequence[Axes] | None = None,
        show: bool = True,
    ) -> Figure:
        """Plot each group's pattern as a topomap.

        Parameters
        ----------
        ch_type : str | list of str | None
            The channel types to draw. None selects all types that have sensor positions.
        axes : list of matplotlib.axes.Axes | None
            The axes to draw in: one per group for the first channel type, then for the next type,
            and so on. None creates a figure.
        show : bool
            Whether to show the figure.

        Returns
        -------
        figure : matplotlib.figure.Figure
            The figure.
        """
        topomaps = make_topomaps(self._layout, self.patterns, self._name.format(*self._conditions))
        titles = [f"Group {k}\n{len(trials)} trials" for k, trials in enumerate(self.trials)]
        return plot_topomaps(topomaps, titles, ch_type, axes, show)

    def get_pattern(self, group: int) -> mne.EvokedArray:
        """Return one group's pattern, of shape (n_channels, 1), in the units of the input."""
        return self._of_group(self.patterns, group, self._name)

    def get_preimage(self, group: int) -> mne.EvokedArray:
        """Return one group's pre-image, of shape (n_channels, 1), in the units of the input.

        The pre-image is the topography most typical of the group. Unlike a pattern, it is not a
        difference between conditions.
        """
        return self._of_group(self.preimages, group, "pre-image of {} against {}")

    def explain(self, epochs: Data) -> mne.EvokedArray:
        """Return the part of a trial that the patterns explain, or its mean over several trials.

        Parameters
        ----------
        epochs : mne.Epochs | array, shape (n_trials, n_channels[, n_times])
            Trials of any condition, such as ``epochs[3]``. They need not be among the trials that
            were passed to :func:`find_subpatterns`.

        Returns
        -------
        explanation : mne.EvokedArray
            The mean of :meth:`transform` over trials, of shape (n_channels, 1), in the units of the
            input.
        """
        maps = self.transform(epochs)
        comment = "explanation of {} as {} - {}".format(
            "one trial" if len(maps) == 1 else f"{len(maps)} trials", *self._conditions
        )
        return make_map(maps.mean(axis=0)[:, np.newaxis], self._layout, None, comment, len(maps))

    def transform(self, epochs: Data) -> np.ndarray:
        """Approximate each trial by the linear combination of the patterns that fits it best.

        The mean of the second condition is subtracted from the trial first. The fit gives less
        weight to the directions in which the noise is strong.

        Parameters
        ----------
        epochs : mne.Epochs | array, shape (n_trials, n_channels[, n_times])
            As for :meth:`explain`.

        Returns
        -------
        maps : ndarray, shape (n_trials, n_channels)
            The fitted topography of each trial, in the units of the input.
        """
        baseline, filters, patterns = self._projector
        trials = self._layout.extract(read_epochs_or_array(epochs, allow_2d=True))[:][0]
        return (trials - baseline) @ filters.T @ patterns

    @property
    def _name(self) -> str:
        return "{} - {}" if self.signed else "spread of {} against {} (no sign)"

    def describe_methods(self) -> str:
        """Return a paragraph that describes the analysis, for the methods section of a paper."""
        first, second = (quote([each]) for each in self._conditions)
        return (
            f"A classifier was trained to distinguish {first} from {second}, using "
            f"{describe_windows(self._layout)} from {describe_channels(self._layout)}. The trials "
            f"of {first} were clustered by how they differed from the trials of {second}. The "
            f"activation pattern of each cluster against {second} ({PAPER}) was computed with "
            "mne-eap."
        )

    def _summary(self) -> dict[str, str]:
        sizes = " + ".join(str(len(each)) for each in self.trials)
        return {
            "Conditions": "{!r} against {!r}".format(*self._conditions),
            "Trials": f"{sizes} trials, {len(self.unassigned)} unassigned",
            "Channels": describe_channels(self._layout),
            "Window": describe_windows(self._layout),
        }

    def _of_group(self, maps: np.ndarray, group: int, name: str) -> mne.EvokedArray:
        if not isinstance(group, Integral) or not 0 <= group < len(self):
            raise ValueError(f"group must be one of {list(range(len(self)))}; got {group!r}.")
        first, second = self._conditions
        comment = name.format(f"{first} (group {group})" if len(self) > 1 else first, second)
        return make_map(maps[:, [group]], self._layout, None, comment, len(self.trials[group]))
