"""The patterns within one class, and what they say of single trials."""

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
    """Keeps the part of a trial, measured from a baseline, that is made of some patterns."""

    baseline: np.ndarray  # (n_channels,)
    filters: np.ndarray  # (n_patterns, n_channels)
    patterns: np.ndarray  # (n_patterns, n_channels)


@stored("SubpatternResult")
@dataclass(frozen=True, repr=False, eq=False)
class SubpatternResult(SaveMixin):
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
    signed : bool
        False if there is one group and its pattern is the axis along which it spreads.
    info : mne.Info | None
        The channels of those arrays.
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
        """Each group minus the second condition."""
        return self._projector.patterns.T.copy()

    @property
    def info(self) -> mne.Info | None:
        """The channels that were decoded."""
        return self._layout.info

    def to_data_frame(self) -> pd.DataFrame:
        """Return each ``trial`` of the first condition with its ``group``; -1 is unassigned."""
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
        """Draw each group's pattern.

        Parameters
        ----------
        ch_type : str | list of str | None
            The types of channel to map. None is all that have positions.
        axes : list of matplotlib.axes.Axes | None
            One for each group, for one type after another.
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
        """Return one group's pattern, shape (n_channels, 1), in volts and tesla."""
        return self._of_group(self.patterns, group, self._name)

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
        trials = self._layout.extract(read_epochs_or_array(epochs, allow_2d=True))[:][0]
        return (trials - baseline) @ filters.T @ patterns

    @property
    def _name(self) -> str:
        return "{} - {}" if self.signed else "spread of {} against {} (no sign)"

    def describe_methods(self) -> str:
        """Return a paragraph that says how the analysis was done, for a paper."""
        first, second = (quote([each]) for each in self._conditions)
        return (
            f"One classifier was fitted to {first} and {second}, on "
            f"{describe_windows(self._layout)} of {describe_channels(self._layout)}. The trials of "
            f"{first} were clustered by how they differ from those of {second}, and each group was "
            f"mapped by its activation pattern against {second} ({PAPER}), with mne-eap."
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
