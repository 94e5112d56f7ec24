"""What a result says of each pair of conditions: their dissimilarity, and their confusion."""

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
    """The analysis gave no RDM, or no confusion matrix."""


class MatricesMixin(ScoresMixin):
    """What the result of ``decode``, or a group of them, can show of its ``classes``."""

    classes: np.ndarray | None

    @abstractmethod
    def _dissimilarities(self) -> np.ndarray: ...

    @abstractmethod
    def _confusions(self, normalize: bool) -> np.ndarray: ...

    def get_rdm(self, *, as_frame: bool = False) -> Any:
        """Return the representational dissimilarity matrix (RDM) of each window.

        The dissimilarity of two conditions is the AUC of their own model on their own test trials,
        whatever the ``scoring``. It is the mean over the folds that test both, and for a group over
        the subjects. Conditions that cannot be told apart have 0.5. Of a model that fits all the
        classes at once, such as LDA, the difference of the two classes' outputs is used.

        Parameters
        ----------
        as_frame : bool
            Whether to return a table, with a row for each ``time`` and pair, whose conditions are
            ``first`` and ``second``, and the value in ``auc``.

        Returns
        -------
        rdm : ndarray, shape ([n_freqs, ]n_windows, n_pairs) | pandas.DataFrame
            Each row is condensed, as SciPy's ``squareform`` and mne-rsa take it: the pairs of
            ``classes`` are (0, 1), (0, 2), ..., (1, 2), ... One that no fold tested is NaN.
        """
        rdm = self._dissimilarities()
        if not as_frame:
            return rdm
        first, second = self._names[class_pairs(len(self._names))].T
        axes = [*label_grid(self._score_summary().layout), {"first": first, "second": second}]
        return make_frame(axes, {"auc": rdm})

    def get_confusion(self, *, normalize: bool = True, as_frame: bool = False) -> Any:
        """Return how often the test trials of each condition were taken for each condition.

        Parameters
        ----------
        normalize : bool
            Whether to give shares, so that each row adds up to 1; a group's are the mean of its
            subjects'. False gives the counts of test trials or pseudo-trials, over all the folds
            and subjects.
        as_frame : bool
            Whether to return a table, with a row for each ``time``, ``true`` and ``predicted``
            condition, and the value in ``share`` or ``count``.

        Returns
        -------
        confusion : ndarray, shape ([n_freqs, ]n_windows, n_classes, n_classes) | pandas.DataFrame
            The rows are the true conditions and the columns the predicted ones, both in the order
            of ``classes``. The shares of a condition that no fold tested are NaN.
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
        """Draw :meth:`get_rdm` at some times, with chance in white.

        Parameters
        ----------
        times : float | list of float | None
            The windows to draw, in seconds. None is the one with the highest mean AUC.
        freq : float | str | None
            Which of several ``freqs`` to draw, in Hz, or the name of a band.
        axes : matplotlib.axes.Axes | list of Axes | None
            One for each of ``times``.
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
        """Draw :meth:`get_confusion` at some times.

        Parameters
        ----------
        times : float | list of float | None
            The windows to draw, in seconds. None is the one with the highest mean of the diagonal.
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
        """Take one frequency from ``values``, if they have that axis, and name it for a title."""
        layout = self._score_summary().layout
        if layout.freqs is not None:
            index = find_freq(layout, freq)
            return values[index], f", {name_freq(layout, index)}"
        if freq is not None:
            raise ValueError("freq is for a result with frequencies or bands. Leave it out.")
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
