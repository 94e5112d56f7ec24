"""What the simulations share: peaks, noise that is smooth in time, and MNE's objects."""

from dataclasses import dataclass
from itertools import zip_longest

import mne
import numpy as np
from scipy.ndimage import gaussian_filter1d


@dataclass(frozen=True)
class GroundTruth:
    """What a simulation planted, in volts and tesla. What it did not plant is zero.

    Attributes
    ----------
    erp : mne.EvokedArray
        The expected difference wave.
    spread : mne.EvokedArray
        The response that trials carry with a random sign, so that it averages to zero.
    distractor : mne.EvokedArray
        The standard deviation, with its polarity, of a source that is the same in both conditions.
    oscillation : mne.EvokedArray
        The RMS, with its polarity, of a rhythm that has a random phase in each trial.
    """

    erp: mne.EvokedArray
    spread: mne.EvokedArray
    distractor: mne.EvokedArray
    oscillation: mne.EvokedArray


def check_trial_count(n_trials: int) -> None:
    """Refuse fewer trials than conditions."""
    if n_trials < 2:
        raise ValueError(f"n_trials must be at least 2, one for each condition; got {n_trials}.")


def bell(times: np.ndarray, peak: float, width: float) -> np.ndarray:
    """Return a Gaussian time course of height 1."""
    return np.exp(-0.5 * ((times - peak) / width) ** 2)


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], sigma: float) -> np.ndarray:
    """Draw noise of unit variance at every time, smoothed over ``sigma`` samples (last axis)."""
    margin = int(4 * sigma) + 1
    white = rng.standard_normal((*shape[:-1], shape[-1] + 2 * margin))
    impulse = np.eye(2 * margin + 1)[margin]
    gain = np.linalg.norm(gaussian_filter1d(impulse, sigma))
    return gaussian_filter1d(white, sigma)[..., margin:-margin] / gain


def wrap(
    data: np.ndarray,
    info: mne.Info,
    tmin: float,
    conditions: tuple[str, str],
    labels: np.ndarray,
    waves: list[np.ndarray],
) -> tuple[mne.EpochsArray, GroundTruth]:
    """Make the epochs, whose ``labels`` index ``conditions``, and the truth from its ``waves``."""
    info["description"] = "Simulated data"
    onsets = np.arange(1, len(data) + 1) * 2 * data.shape[-1]
    events = np.column_stack([onsets, np.zeros_like(onsets), labels + 1])
    event_id = {name: code for code, name in enumerate(conditions, 1)}
    epochs = mne.EpochsArray(data, info, events, tmin, event_id, verbose=False)
    names = ("ERP effect", "spread", "distractor", "oscillation")
    truth = [
        mne.EvokedArray(wave, info, tmin, comment=f"simulated {name}", verbose=False)
        for name, wave in zip_longest(names, waves, fillvalue=0 * waves[0])
    ]
    return epochs, GroundTruth(*truth)
