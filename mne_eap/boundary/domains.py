"""Time-frequency and source-space trials, read into the form of any other recording."""

from collections.abc import Generator
from typing import Any

import mne
import numpy as np
from mne.time_frequency import EpochsTFR

from .plain import SCALAR_ESTIMATES
from .recording import Recording, read_recording
from .sources import Sources
from .timing import Timing


def read_trials(X: Any, info: mne.Info | None = None, tmin: float = 0.0) -> Recording:
    """Read Epochs, an array, an ``EpochsTFR`` or a source estimate for each trial."""
    X = list(X) if isinstance(X, Generator | map) else X
    listed = isinstance(X, list | tuple) and len(X) > 0
    if hasattr(X, "vertices"):
        raise TypeError(
            "Decoding needs a source estimate for each trial, as apply_inverse_epochs returns, "
            "but this is a single one."
        )
    if not (isinstance(X, EpochsTFR) or (listed and hasattr(X[0], "vertices"))):
        return read_recording(X, info=info, tmin=tmin)
    if info is not None or tmin != 0:
        raise ValueError("info and tmin describe an array. These trials bring their own.")
    return _read_estimates(X) if listed else _read_power(X)


def _read_power(tfr: EpochsTFR) -> Recording:
    if np.iscomplexobj(tfr.data) or tfr.data.ndim != 4:
        raise ValueError(
            "The EpochsTFR is complex or keeps its tapers apart. Compute it with output='power'."
        )
    if len(tfr.data) == 0:
        raise ValueError("The EpochsTFR holds no trials.")
    info, steps = tfr.info, np.diff(tfr.times) * tfr.info["sfreq"]
    stride = max(1, round(steps[0])) if len(steps) else 1
    if not np.allclose(steps, stride, rtol=1e-3, atol=0):
        raise ValueError(
            f"The times of the EpochsTFR are not evenly spaced samples at {info['sfreq']:g} Hz. "
            "Give it an info with their sampling rate."
        )
    if stride > 1:  # an EpochsTFRArray of decimated power, with the info of the Epochs
        carrier = mne.EvokedArray(np.zeros((info["nchan"], stride)), info, verbose="error")
        info = carrier.decimate(stride, verbose="error").info
    name_of = {code: name for name, code in tfr.event_id.items()}
    names = np.array([name_of[code] for code in tfr.events[:, 2]])
    freqs = np.array(tfr.freqs)
    return Recording(
        tfr.data,
        info,
        tfr.times[0],
        names,
        metadata=tfr.metadata,
        freqs=freqs,
        timing=Timing.of([tfr]),
    )


def _read_estimates(estimates: Any) -> Recording:
    first = estimates[0]
    for trial, each in enumerate(estimates):
        if not isinstance(each, SCALAR_ESTIMATES) or np.iscomplexobj(each.data):
            raise TypeError(
                f"Trial {trial} is a {type(each).__name__} with no real number for each source. "
                "Use pick_ori='normal', or take the magnitude."
            )
        if not (
            each.data.shape == first.data.shape
            and np.allclose(each.times, first.times, rtol=0, atol=first.tstep / 100)
            and all(map(np.array_equal, each.vertices, first.vertices))
        ):
            raise ValueError(f"The source estimates 0 and {trial} differ in vertices or times.")
    data = np.stack([each.data for each in estimates])
    return Recording(data, tmin=first.tmin, sources=Sources.of(first))
