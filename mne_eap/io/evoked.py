"""Patterns and scores as MNE's objects."""

from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import mne
import numpy as np
from mne.time_frequency import AverageTFRArray

from .features import FeatureLayout, as_ascii
from .pairs import locate_pairs, read_pair
from .positions import find_places, merge_places
from .windows import Windows


class Measure(NamedTuple):
    """The name of a unitless quantity, such as a score, and its chance level if it has one."""

    name: str
    chance: float | None = None

    def colours(self, values: np.ndarray) -> dict[str, Any]:
        """Return ``cmap`` and ``vlim`` that span ``values``, with chance in white."""
        if self.chance is None:
            return {"cmap": "viridis", "vlim": (np.nanmin(values), np.nanmax(values))}
        # A score with a positive chance level is never negative, so negative values must be
        # differences between scores, or from chance. These are centred on zero.
        centre = 0.0 if np.nanmin(values) < 0 < self.chance else self.chance
        reach = np.nanmax(np.abs(values - centre)) or 1.0
        return {"cmap": "RdBu_r", "vlim": (centre - reach, centre + reach)}

    def topomap_options(self, values: np.ndarray) -> dict[str, Any]:
        """Return what any of MNE's topomaps needs to show ``values``."""
        return self.colours(values) | {"units": self.name, "cbar_fmt": "%.2f", "contours": 0}


class UnitlessEvoked(mne.EvokedArray):
    """An ``EvokedArray`` of unitless values, such as scores.

    Its plots are not scaled to µV or fT, are labelled with the name of the measure, and centre
    their colours on chance. Arguments that are passed to a plotting method override these defaults.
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
        # The one channel holds a score, and is not a sensor.
        if self.ch_names == [as_ascii(self.measure.name)]:
            options["titles"] = self._for_each_type("Score")
        return options | ({} if self.measure.chance is None else {"hline": [self.measure.chance]})

    def _map_options(self) -> dict[str, Any]:
        return self.measure.topomap_options(self.data) | {"scalings": 1}


class UnitlessTFR(AverageTFRArray):
    """An ``AverageTFR`` of unitless values. By default its plots centre on chance."""

    measure = Measure("AU")

    def copy(self) -> UnitlessTFR:
        """Return a copy that keeps ``measure``, which MNE's ``copy`` would drop."""
        copied = super().copy()
        copied.measure = self.measure
        return copied

    def plot(self, *args: Any, **options: Any) -> Any:
        """Draw frequencies by times, as :meth:`mne.time_frequency.AverageTFR.plot` does."""
        return super().plot(*args, **self.measure.colours(self.data) | options)

    def plot_topomap(self, *args: Any, **options: Any) -> Any:
        """Draw a map, as :meth:`mne.time_frequency.AverageTFR.plot_topomap` does."""
        return super().plot_topomap(*args, **self.measure.topomap_options(self.data) | options)

    def plot_joint(self, **options: Any) -> Any:
        """Draw an image and maps, as :meth:`mne.time_frequency.AverageTFR.plot_joint` does."""
        colours = self.measure.colours(self.data)
        maps = colours | {"contours": 0} | (options.get("topomap_args") or {})
        return super().plot_joint(**colours | options | {"topomap_args": maps})

    def plot_topo(self, *args: Any, **options: Any) -> Any:
        """Draw each channel, as :meth:`mne.time_frequency.AverageTFR.plot_topo` does."""
        cmap, (low, high) = self.measure.colours(self.data).values()
        return super().plot_topo(*args, **{"cmap": cmap, "vmin": low, "vmax": high} | options)


class ContrastInfo(NamedTuple):
    """The contrast that a pattern shows, and how to select it from a result's arrays."""

    pair: Any  # the index that selects this pair of classes from an array of patterns
    sign: int
    name: str
    nave: int
    side: int  # 1 if the condition that is named first is the later of the two in sorted order
    conditions: list[Any]  # in sorted order
    is_of_classes: bool = True
    component: int = 0

    def for_part(self, layout: FeatureLayout, kind: str | None, component: int) -> ContrastInfo:
        """Check that ``kind`` and ``component`` exist for these features; name the pattern."""
        is_covariance = layout.features == "covariance"
        if is_covariance and kind == "shift":
            raise ValueError(
                "Covariances do not contain the mean, so there is no shift (difference between the "
                "conditions' means). Ask for kind='spread', or decode with features='mean'."
            )
        if not isinstance(component, Integral) or component < 0:
            raise ValueError(f"component must be a whole number, 0 or more; got {component!r}.")
        if component and not (is_covariance and kind == "spread"):
            raise ValueError("component needs features='covariance' and kind='spread'.")
        if not is_covariance:
            return self
        form = "stronger in {} than in {}" if kind else "stronger in {} (+) or in {} (-)"
        name = form.format(*self.conditions[:: 1 - 2 * self.side])
        name += ", as the root of the power per unit of y" * (not self.is_of_classes)
        name += f", component {component}" * (component > 0)
        return self._replace(name=name, component=component)

    def take(self, kind: str | None, patterns: Any, shifts: Any, axes: Any) -> np.ndarray:
        """Select this contrast's pattern of one ``kind``. ``axes`` follows the sorted classes."""
        values = {None: patterns, "shift": shifts, "spread": axes}[kind]
        if values is None:
            raise ValueError(f"This result was saved before its {kind} was kept; decode again.")
        if kind != "spread":
            return self.sign * values[self.pair]
        if not values.any():
            raise ValueError(
                "There is no pattern of spread (difference in trial-to-trial variance). Either the "
                "model cannot detect one, which is true of every linear model, or the trials do "
                "not vary."
            )
        if 2 * self.component >= len(values):
            raise ValueError(f"component must be below {len(values) // 2}; got {self.component}.")
        return values[2 * self.component + self.side][self.pair]


def describe_contrast(
    y: np.ndarray, classes: np.ndarray | None, contrast: Any, kind: str | None = None
) -> ContrastInfo:
    """Describe a contrast between the sorted ``classes``, or the slope on a continuous ``y``."""
    if kind not in (None, "shift", "spread"):
        raise ValueError(f"kind must be None, 'shift' or 'spread'; got {kind!r}.")
    if classes is None:
        ends = tuple(contrast) if isinstance(contrast, list | tuple) else contrast
        if ends not in (None, ("high", "low"), ("low", "high")):
            raise ValueError(
                "For a regression, contrast must be ('high', 'low'), which is the default, or "
                f"('low', 'high'); got {contrast!r}."
            )
        rises = ends != ("low", "high")
        name = f"{kind or 'change'} per unit of {'y' if rises else '-y'}"
        return ContrastInfo(
            ..., 2 * rises - 1, name, len(y), int(rises), ["low y", "high y"], False
        )
    labels = list(read_pair(classes, contrast))
    pair, sign = (int(each[0]) for each in locate_pairs(classes, [(labels[0], labels[1])]))
    # The effective number of averages in a difference, as in mne.combine_evoked.
    nave = max(1, round(1 / sum(1 / np.count_nonzero(y == label) for label in labels)))
    name = ("spread of {} over {}" if kind == "spread" else "{} - {}").format(*labels)
    index = np.s_[..., pair, :] if len(classes) > 2 else ...
    return ContrastInfo(index, sign, name, nave, int(sign > 0), labels[::-sign])


def name_kinds(spreading: np.ndarray) -> np.ndarray:
    """Return ``"shift"`` or ``"spread"`` for each window: the part that carries its effect."""
    return np.where(np.rint(spreading) == 0, "shift", "spread")


def select_pattern(
    maps: np.ndarray, layout: FeatureLayout, interval: int | None, band: str | None = None
) -> tuple[np.ndarray, FeatureLayout, str]:
    """Select from ``maps`` (n_channels, [n_samples, ][n_freqs, ]n_windows) for one MNE object.

    Return the selected maps, their layout, and text to append to the object's comment. If there is
    an axis of samples, the windows' waveforms are joined into one time axis.
    """
    words, windows = "", layout.windows
    if band is not None:
        index = find_band(layout, band)
        maps, layout = maps[..., index, :], replace(layout, freqs=None, bands=None)
        words = f", {band}"
    if layout.features == "samples" and windows.intervals is None and interval is not None:
        if not (
            isinstance(interval, Integral) and -len(windows.spans) <= interval < len(windows.spans)
        ):
            raise ValueError(
                f"interval must index one of the {len(windows.spans)} windows; got {interval!r}."
            )
        chosen = np.arange(len(windows.spans))[[interval]]
        words += f", window at {windows.times[interval]:.4g} s"
    else:
        chosen = np.arange(len(windows.spans))[windows.select(interval)]
    if windows.intervals is not None:
        words += ", {:g} to {:g} s".format(*windows.intervals[chosen[0]])
    spans = windows.spans[chosen]
    if layout.features != "samples":
        windows = Windows(spans, windows.times[chosen], windows.stride)
        return maps[..., chosen], replace(layout, windows=windows), words
    if (spans[1:, 0] > spans[:-1, 1]).any():
        raise ValueError(
            "The windows leave gaps, so their waveforms cannot be joined. Select one window by "
            "passing its index as interval."
        )
    # Take each sample from the nearest window, because a mean over windows could mix shifts with
    # spreads.
    samples = np.arange(spans[0, 0], spans[-1, 1])
    centres = (spans.sum(axis=1) - 1) / 2
    nearest = np.searchsorted((centres[1:] + centres[:-1]) / 2, samples)
    maps = np.moveaxis(maps, 1, -1)[..., chosen[nearest], samples - spans[nearest, 0]]
    windows = Windows(samples[:, np.newaxis] + [0, 1], layout.tmin + samples / (layout.sfreq or 1))
    return maps, replace(layout, windows=windows), words


def find_band(layout: FeatureLayout, band: str) -> int:
    """Return the index of a band, given its name."""
    names = [each.name for each in layout.bands or []]
    if not isinstance(band, str) or band not in names:
        known = f"one of {names}" if names else "left out, since no bands were decoded"
        raise ValueError(f"band must be {known}; got {band!r}.")
    return names.index(band)


def make_pattern(
    maps: np.ndarray,
    layout: FeatureLayout,
    interval: int | None,
    comment: str,
    nave: int,
    measure: Measure | None = None,
    band: str | None = None,
) -> Any:
    """Select patterns with :func:`select_pattern`, and wrap them with :func:`make_map`."""
    maps, layout, words = select_pattern(maps, layout, interval, band)
    return make_map(maps, layout, None, comment + words, nave, measure)


def make_map(
    maps: np.ndarray,
    layout: FeatureLayout,
    interval: int | None,
    comment: str,
    nave: int,
    measure: Measure | None = None,
) -> Any:
    """Wrap ``maps`` (n_channels, [n_freqs, ]n_windows) in an Evoked, a TFR or a source estimate.

    If intervals were decoded, ``interval`` selects one. The values are in the units of the input,
    or unitless if ``measure`` is given.
    """
    if layout.sfreq is None:
        raise ValueError(
            "An Evoked needs channel names and a sampling rate: fit on Epochs, or pass info and "
            "tmin with the array. The plain arrays are in the patterns and scores attributes."
        )
    if maps.ndim != 1 + len(layout.grid):
        raise ValueError(
            f"An Evoked holds channels by times, but these maps have shape {maps.shape}. The plain "
            "array is in the patterns attribute."
        )
    windows = layout.windows
    chosen = windows.select(interval)
    maps, times = maps[..., chosen].copy(), windows.times[chosen]
    if layout.sources is not None:
        if layout.bands is not None:
            raise ValueError(
                "A source estimate has no axis of frequencies. Select one band's pattern with the "
                "band parameter, or use the patterns and scores attributes."
            )
        return layout.sources.make_estimate(maps, times[0], windows.stride)
    if windows.intervals is not None:
        comment += ", {:g} to {:g} s".format(*windows.intervals[chosen][0])

    info, maps = (layout.pattern_info, layout.pad(maps)) if measure is None else (layout.info, maps)
    assert info is not None
    info = info.copy()
    # read_evokeds would apply a projector that the decoder's data never went through.
    info["projs"][:] = [each for each in info["projs"] if each["active"] and measure is None]
    # MNE finds a time by rounding it to a multiple of the step. For times exactly halfway between
    # two multiples it would often plot the neighbouring window, so move them slightly.
    if np.isclose(times[0] * layout.sfreq / windows.stride % 1, 0.5, rtol=0, atol=1e-9):
        times = times + 1e-10
    # EvokedArray rounds tmin to a whole sample, and decimate() undoes shift_time() unless the
    # sampling rate changes in between. So build the time axis on zeros, by resampling up and then
    # down.
    zeros = np.zeros((len(maps), len(times) * windows.stride))
    kind = mne.EvokedArray if measure is None else UnitlessEvoked
    with mne.use_log_level("error"):
        evoked = kind(zeros, info, comment=comment, nave=nave).shift_time(times[0])
        evoked.resample(2 * layout.sfreq, npad=0).resample(layout.sfreq / windows.stride, npad=0)
    if layout.freqs is None:
        result, evoked.data = evoked, maps
    else:
        spectral = AverageTFRArray if measure is None else UnitlessTFR
        result = spectral(evoked.info, maps, times, layout.freqs, nave=nave, comment=comment)
    if measure is not None:
        result.measure = measure
    return result


def make_course(
    scores: np.ndarray, layout: FeatureLayout, interval: int | None, nave: int, measure: Measure
) -> Any:
    """Wrap ``scores`` ([n_freqs, ]n_windows), which belong to no sensor, as one channel."""
    # Time-frequency plots need a data channel type, and they do not scale its values.
    name, kind = as_ascii(measure.name), "misc" if layout.freqs is None else "eeg"
    info = None if layout.sfreq is None else mne.create_info([name], layout.sfreq, kind)
    alone = replace(layout, info=info, sources=None)
    return make_map(scores[np.newaxis], alone, interval, measure.name, nave, measure)
