"""Maps as MNE objects."""

import mne
import numpy as np

from .layout import Layout


def make_evoked(
    maps: np.ndarray, layout: Layout, interval: int | None, comment: str, nave: int
) -> mne.EvokedArray:
    """Wrap ``maps`` (n_channels, n_windows), or the chosen interval of them, in an Evoked."""
    if layout.info is None:
        raise ValueError(
            "An Evoked needs channel names and a sampling rate: fit on Epochs, or pass info and "
            "tmin with the array. The bare values are in patterns_ and preimages_."
        )
    if maps.ndim != 2:
        raise ValueError(
            f"An Evoked holds channels by times, but these maps have shape {maps.shape}. The "
            "bare values are in patterns_ and preimages_."
        )
    windows = layout.windows
    chosen = windows.select(interval)
    if windows.intervals is not None:
        comment += ", {:g} to {:g} s".format(*windows.intervals[chosen][0])

    info = layout.info.copy()
    # read_evokeds would apply a projector that the decoder's data never went through.
    info["projs"][:] = [projector for projector in info["projs"] if projector["active"]]
    # Decimating is the public way to a lower sampling rate; it keeps one of each repeat.
    repeated = np.repeat(maps[:, chosen], windows.stride, axis=1)
    evoked = mne.EvokedArray(repeated, info, comment=comment, nave=nave, verbose="error")
    evoked.decimate(windows.stride, verbose="error")
    return evoked.shift_time(windows.times[chosen][0], relative=False)
