"""Scores and importances on the sensors, which MNE would otherwise draw as volts and tesla."""

from typing import Any, NamedTuple

import mne
import numpy as np
from mne.time_frequency import AverageTFRArray

from .channels import as_ascii
from .positions import find_places, merge_places


class Measure(NamedTuple):
    """What a map without units shows, and its value where there is nothing to show."""

    name: str
    chance: float | None = None

    def colours(self, values: np.ndarray) -> dict[str, Any]:
        """Return ``cmap`` and ``vlim`` that span ``values``, with chance in white."""
        if self.chance is None:
            return {"cmap": "viridis", "vlim": (np.nanmin(values), np.nanmax(values))}
        # Such a score is never negative, so these are differences, from chance or from another.
        centre = 0.0 if np.nanmin(values) < 0 < self.chance else self.chance
        reach = np.nanmax(np.abs(values - centre)) or 1.0
        return {"cmap": "RdBu_r", "vlim": (centre - reach, centre + reach)}

    def topomap_options(self, values: np.ndarray) -> dict[str, Any]:
        """Return what any of MNE's topomaps needs to show ``values``."""
        return self.colours(values) | {"units": self.name, "cbar_fmt": "%.2f", "contours": 0}


class UnitlessEvoked(mne.EvokedArray):
    """An ``EvokedArray`` whose plots are unscaled, labelled by its measure, and centred on chance.

    Any argument of a plot that is given takes precedence.
    """

    measure = Measure("AU")

    def plot(self, *args: Any, **options: Any) -> Any:
        """Draw the time courses, as :meth:`mne.Evoked.plot` does."""
        return super().plot(*args, **self._trace_options() | options)

    def plot_image(self, *args: Any, **options: Any) -> Any:
        """Draw channels by times, as :meth:`mne.Evoked.plot_image` does."""
        cmap, limits = self.measure.colours(self.data).values()
        defaults = self._units() | {"cmap": cmap, "clim": self._for_each_type(limits)}
        return super().plot_image(*args, **defaults | options)

    def plot_topomap(self, times: Any = "auto", **options: Any) -> Any:
        """Draw the maps, as :meth:`mne.Evoked.plot_topomap` does."""
        options, kinds = self._map_options() | options, self.get_channel_types()
        default = next((each for each in ("mag", "grad") if each in kinds), kinds[0])  # as in MNE
        kind = options.get("ch_type") or default
        n_places = len(find_places(self.info, kind))
        # For OPMs, plot_joint asks for two rows: the radial axes and the others.
        n_row_axes = np.size(options.get("axes", ())) - options.get("colorbar", True)
        has_two_rows = kind == "mag" and n_row_axes == 2 * np.size(times)
        if has_two_rows or not n_places or (n_places == kinds.count(kind) and kind != "grad"):
            return super().plot_topomap(times, **options)
        merged, mask = merge_places(self, kind, options.get("mask"), is_field=False)
        drawn_as = "mag" if kind == "grad" else kind
        return merged.plot_topomap(times, **options | {"ch_type": drawn_as, "mask": mask})

    def plot_joint(self, *args: Any, **options: Any) -> Any:
        """Draw time courses and maps, as :meth:`mne.Evoked.plot_joint` does."""
        defaults = {"ts_args": self._trace_options(), "topomap_args": self._map_options()}
        merged = {name: each | (options.get(name) or {}) for name, each in defaults.items()}
        return super().plot_joint(*args, **options | merged)

    def to_data_frame(self, *args: Any, **options: Any) -> Any:
        """Return a table of the unscaled values, as :meth:`mne.Evoked.to_data_frame` does."""
        return super().to_data_frame(*args, **{"scalings": self._for_each_type(1)} | options)

    def _for_each_type(self, value: Any) -> dict[str, Any]:
        return dict.fromkeys(self.get_channel_types(), value)

    def _units(self) -> dict[str, Any]:
        return {"scalings": self._for_each_type(1), "units": self._for_each_type(self.measure.name)}

    def _trace_options(self) -> dict[str, Any]:
        options = self._units()
        if self.ch_names == [as_ascii(self.measure.name)]:  # no sensor, whatever its type says
            options["titles"] = self._for_each_type("Score")
        return options | ({} if self.measure.chance is None else {"hline": [self.measure.chance]})

    def _map_options(self) -> dict[str, Any]:
        return self.measure.topomap_options(self.data) | {"scalings": 1}


class UnitlessTFR(AverageTFRArray):
    """An ``AverageTFR`` whose plots are centred on chance, unless they are told otherwise."""

    measure = Measure("AU")

    def copy(self) -> "UnitlessTFR":
        """Return a copy, with the measure that MNE's would forget."""
        twin = super().copy()
        twin.measure = self.measure
        return twin

    def plot(self, *args: Any, **options: Any) -> Any:
        """Draw frequencies by times, as :meth:`mne.time_frequency.AverageTFR.plot` does."""
        return super().plot(*args, **self.measure.colours(self.data) | options)

    def plot_topomap(self, *args: Any, **options: Any) -> Any:
        """Draw a map, as :meth:`mne.time_frequency.AverageTFR.plot_topomap` does."""
        return super().plot_topomap(*args, **self.measure.topomap_options(self.data) | options)

    def plot_joint(self, **options: Any) -> Any:
        """Draw both, as :meth:`mne.time_frequency.AverageTFR.plot_joint` does."""
        colours = self.measure.colours(self.data)
        maps = colours | {"contours": 0} | (options.get("topomap_args") or {})
        return super().plot_joint(**colours | options | {"topomap_args": maps})

    def plot_topo(self, *args: Any, **options: Any) -> Any:
        """Draw each channel, as :meth:`mne.time_frequency.AverageTFR.plot_topo` does."""
        cmap, (low, high) = self.measure.colours(self.data).values()
        return super().plot_topo(*args, **{"cmap": cmap, "vmin": low, "vmax": high} | options)
