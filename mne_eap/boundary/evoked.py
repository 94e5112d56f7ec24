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
    # EvokedArray rounds tmin to its grid, and decimate() forgets a shift_time() unless a change
    # of rate follows. So the time axis is made on zeros, by way of a higher rate.
    times, sfreq = windows.times[chosen], info["sfreq"]
    zeros = np.zeros((len(maps), len(times) * windows.stride))
    with mne.use_log_level("error"):
        evoked = mne.EvokedArray(zeros, info, comment=comment, nave=nave).shift_time(times[0])
        evoked.resample(2 * sfreq, npad=0).resample(sfreq / windows.stride, npad=0)
    evoked.data = maps[:, chosen].copy()
    return evoked
