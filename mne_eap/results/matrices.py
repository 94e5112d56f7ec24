"""Representational dissimilarity matrices (RDMs) and confusion matrices of a result."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import squareform

from ..core.design import class_pairs
from ..io.evoked import Measure
from ..io.text import make_frame, name_freq, name_window
from ..viz.figure import find_windows, mark_simulated
from ..viz.matrices import plot_matrices
from .presentation import ScoresMixin, find_freq, label_grid

if TYPE_CHECKING:
    from collections.abc import Sequence

    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class NoMatrix(ValueError):
    """The analysis did not produce the requested RDM or confusion matrix."""


class MatricesMixin(ScoresMixin):
    """RDMs and confusion matrices for the result of ``decode``, or for a group of such results."""

    classes: np.ndarray | None

    @abstractmethod
    def _dissimilarities(self) -> np.ndarray: ...

    @abstractmethod
    def _confusions(self, normalize: bool) -> np.ndarray: ...

    def get_rdm(self, *, as_frame: bool = False) -> Any:
        """Return the representational dissimilarity matrix (RDM) of each window.

        The dissimilarity of two conditions is the AUC of their pairwise classifier on the test
        trials of those two conditions, regardless of ``scoring``. It is 0.5 for conditions that
        cannot be told apart. It is averaged over the folds whose test set contains both conditions
        and, for a group, over subjects. For a model that fits all classes at once, such as LDA, the
        AUC is computed from the difference between the two classes' outputs.

        Parameters
        ----------
        as_frame : bool
            If True, return a table with a row for each ``time`` and pair of conditions. The columns
            ``first`` and ``second`` name the conditions, and ``auc`` holds the value.

        Returns
        -------
        rdm : ndarray, shape ([n_freqs, ]n_windows, n_pairs) | pandas.DataFrame
            The RDMs in the condensed form used by SciPy's ``squareform`` and by mne-rsa. The last
            axis runs over the pairs (0, 1), (0, 2), ..., (1, 2), ... of ``classes``. A pair that no
            fold tested is NaN.
        """
        rdm = self._dissimilarities()
        if not as_frame:
            return rdm
        first, second = self._names[class_pairs(len(self._names))].T
        axes = [*label_grid(self._score_summary().layout), {"first": first, "second": second}]
        return make_frame(axes, {"auc": rdm})

    def get_confusion(self, *, normalize: bool = True, as_frame: bool = False) -> Any:
        """Return the confusion matrix of the test trials in each window.

        Parameters
        ----------
        normalize : bool
            If True, return proportions, so that each row sums to 1. For a group, these are the mean
            of the subjects' proportions. If False, return the numbers of test trials (or
            pseudo-trials), summed over folds and subjects.
        as_frame : bool
            If True, return a table with a row for each ``time``, ``true`` condition and
            ``predicted`` condition. The value is in the column ``share`` or ``count``.

        Returns
        -------
        confusion : ndarray, shape ([n_freqs, ]n_windows, n_classes, n_classes) | pandas.DataFrame
            The rows are the true conditions and the columns the predicted ones, both in the order
            of ``classes``. The proportions of a condition that no fold tested are NaN.
        """
        confusion = self._confusions(normalize)
        if not as_frame:
            return confusion
        axes = [{"true": self._names}, {"predicted": self._names}]
        columns = {"share" if normalize else "count": confusion}
        return make_frame([*label_grid(self._score_summary().layout), *axes], columns)

    def plot_rdm(
        self,
        times: ArrayLike | None = None,
        *,
        freq: float | str | None = None,
        axes: Axes | Sequence[Axes] | None = None,
        show: bool = True,
    ) -> Figure:
        """Plot the RDMs from :meth:`get_rdm` at selected times, with the chance level in white.

        Parameters
        ----------
        times : float | list of float | None
            The times to draw, in seconds. None selects the window with the highest mean AUC.
        freq : float | str | None
            The frequency in Hz, or the name of the band, to draw if there are several.
        axes : matplotlib.axes.Axes | list of Axes | None
            The axes to draw in, one for each of ``times``. None creates a figure.
        show : bool
            Whether to show the figure.

        Returns
        -------
        figure : matplotlib.figure.Figure
            The figure.
        """
        rdm, band = self._at_freq(self._dissimilarities(), freq)
        windows, titles = self._choose_windows(np.nansum(rdm, axis=1), times, band)
        squares = np.array([squareform(each, checks=False) for each in rdm[windows]])
        squares[:, *np.diag_indices(len(self._names))] = np.nan
        names, measure = self._names.tolist(), Measure("AUC", 0.5)
        return plot_matrices(squares, names, measure, titles, ("", ""), axes, show)

    def plot_confusion(
        self,
        times: ArrayLike | None = None,
        *,
        freq: float | str | None = None,
        axes: Axes | Sequence[Axes] | None = None,
        show: bool = True,
    ) -> Figure:
        """Plot the confusion matrices from :meth:`get_confusion` at selected times.

        Parameters
        ----------
        times : float | list of float | None
            The times to draw, in seconds. None selects the window whose diagonal has the highest
            mean.
        freq, axes, show
            As for :meth:`plot_rdm`.

        Returns
        -------
        figure : matplotlib.figure.Figure
            The figure.
        """
        shares, band = self._at_freq(self._confusions(True), freq)
        hits = np.nansum(shares.diagonal(axis1=1, axis2=2), axis=1)
        windows, titles = self._choose_windows(hits, times, band)
        names, measure = self._names.tolist(), Measure("Share of the true condition")
        sides = ("True", "Predicted")
        return plot_matrices(shares[windows], names, measure, titles, sides, axes, show)

    @property
    def _names(self) -> np.ndarray:
        assert self.classes is not None
        return self.classes

    def _at_freq(self, values: np.ndarray, freq: float | str | None) -> tuple[np.ndarray, str]:
        """Return ``values`` at one frequency, if they have that axis, and a suffix for titles."""
        layout = self._score_summary().layout
        if layout.freqs is not None:
            index = find_freq(layout, freq)
            return values[index], f", {name_freq(layout, index)}"
        if freq is not None:
            raise ValueError(
                "freq applies only to a result with frequencies or bands. Leave it out."
            )
        return values, ""

    def _choose_windows(
        self, course: np.ndarray, times: ArrayLike | None, band: str
    ) -> tuple[list[int], list[str]]:
        """Return the windows at ``times``, or else the peak of ``course``, and their titles."""
        layout = self._score_summary().layout
        windows = [int(course.argmax())] if times is None else find_windows(layout, times)
        if not windows:
            raise ValueError("times is empty. Give one or more, in seconds.")
        return windows, [
            mark_simulated(name_window(layout, k) + band, layout.info) for k in windows
        ]
