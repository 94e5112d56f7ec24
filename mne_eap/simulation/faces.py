"""A simulated face experiment with known effects."""

from dataclasses import dataclass

import mne
import numpy as np
from scipy.ndimage import gaussian_filter1d

from .head import dipole_fields, make_info

_NAM = 1e-9  # one nanoampere-metre

# Position (metres from the centre of the head) and direction of each planted source.
_SOURCES = {
    "visual": ((0.0, -0.058, 0.005), (0.0, -0.5, 1.0)),
    "erp": ((0.042, -0.040, -0.005), (-0.5, 0.1, 1.0)),
    "spread": ((-0.040, -0.015, 0.038), (0.1, 1.0, 0.4)),
    "distractor": ((0.005, -0.035, 0.042), (1.0, 0.2, 0.3)),
}
_N_BACKGROUND = 300
_SENSOR_NOISE = {"eeg": 1.5e-6, "mag": 40e-15}
_NOISE_SMOOTHING = 0.008  # seconds


@dataclass(frozen=True)
class GroundTruth:
    """What :func:`simulate_faces` planted, in volts and tesla.

    Attributes
    ----------
    erp : mne.EvokedArray
        The expected difference wave, face minus scrambled. It peaks at 170 ms.
    spread : mne.EvokedArray
        The response that face trials carry with a random sign, so that it averages to zero.
        It peaks at 400 ms.
    distractor : mne.EvokedArray
        The standard deviation, with its polarity, of a source that is active throughout and
        is the same in both conditions.
    """

    erp: mne.EvokedArray
    spread: mne.EvokedArray
    distractor: mne.EvokedArray


def simulate_faces(
    n_trials: int = 580,
    *,
    erp: float = 1.0,
    spread: float = 1.0,
    distractor: float = 1.0,
    sfreq: float = 220.0,
    tmin: float = -0.2,
    tmax: float = 0.7,
    rng: int | np.random.Generator | None = None,
) -> tuple[mne.EpochsArray, GroundTruth]:
    """Simulate EEG and MEG responses to faces and scrambled faces.

    Dipoles in a spherical head are seen by 70 EEG channels (average reference) and 102
    Vectorview magnetometers. Both conditions share a visual response at 100 ms, a distractor,
    background brain activity and sensor noise. Nothing is downloaded.

    Parameters
    ----------
    n_trials : int
        The number of trials, split evenly between ``"face"`` and ``"scrambled"``.
    erp : float
        The relative size of the ERP effect, a right occipito-temporal response to faces at
        170 ms. 0 leaves it out.
    spread : float
        The relative size of the effect of spread, a left parietal response to faces at 400 ms
        whose sign differs between trials. No linear decoder finds it. 0 leaves it out.
    distractor : float
        The relative size of a parietal source that carries no information.
    sfreq : float
        The sampling rate, in Hz.
    tmin, tmax : float
        The first and last time, in seconds.
    rng : int | numpy.random.Generator | None
        The seed or generator.

    Returns
    -------
    epochs : mne.EpochsArray
        The simulated trials, shape (n_trials, 172, n_times), in volts and tesla.
    truth : GroundTruth
        The planted effects, on the same channels and times.
    """
    if n_trials < 2:
        raise ValueError(f"n_trials must be at least 2, one for each condition; got {n_trials}.")
    if tmax < tmin:
        raise ValueError(f"tmax ({tmax} s) lies before tmin ({tmin} s).")
    rng = np.random.default_rng(rng)
    times = np.arange(round(tmin * sfreq), round(tmax * sfreq) + 1) / sfreq
    with mne.use_log_level("warning"):
        info = make_info(sfreq)
        fields = dipole_fields(info, *_draw_dipoles(rng))
    planted, background = fields[:, : len(_SOURCES)], fields[:, len(_SOURCES) :]
    topography = dict(zip(_SOURCES, planted.T, strict=True))

    def response(name: str, size: float, peak: float, width: float) -> np.ndarray:
        course = np.exp(-0.5 * ((times - peak) / width) ** 2)
        return size * _NAM * np.outer(topography[name], course)

    visual_wave = response("visual", 60, 0.100, 0.018)
    erp_wave = response("erp", 60 * erp, 0.170, 0.022)
    spread_wave = response("spread", 90 * spread, 0.400, 0.045)
    distractor_field = 30 * _NAM * distractor * topography["distractor"]
    sensor_noise = np.diag([_SENSOR_NOISE[kind] for kind in info.get_channel_types()])
    eeg = mne.pick_types(info, eeg=True)
    sensor_noise[eeg] -= sensor_noise[eeg].mean(axis=0)
    mixing = np.column_stack([distractor_field, 5 * _NAM * background, sensor_noise])

    is_face = rng.permutation(n_trials) % 2 == 0
    signs = is_face * rng.choice([-1, 1], n_trials)
    data = np.empty((n_trials, info["nchan"], len(times)))
    for trial, face, sign in zip(data, is_face, signs, strict=True):
        noise = _smooth_noise(rng, mixing.shape[1], len(times), _NOISE_SMOOTHING * sfreq)
        trial[:] = mixing @ noise + visual_wave + face * erp_wave + sign * spread_wave

    onsets = np.arange(1, n_trials + 1) * 2 * len(times)
    events = np.column_stack([onsets, np.zeros_like(onsets), np.where(is_face, 1, 2)])
    epochs = mne.EpochsArray(
        data, info, events, times[0], {"face": 1, "scrambled": 2}, verbose=False
    )
    waves = {
        "ERP effect": erp_wave,
        "effect of spread": spread_wave,
        "distractor": np.outer(distractor_field, np.ones_like(times)),
    }
    truth = [
        mne.EvokedArray(wave, info, times[0], comment=f"simulated {name}", verbose=False)
        for name, wave in waves.items()
    ]
    return epochs, GroundTruth(*truth)


def _draw_dipoles(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return positions and directions: the planted sources, then a cortex-like shell."""
    outward = rng.standard_normal((_N_BACKGROUND, 3))
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)
    shell = outward * rng.uniform(0.045, 0.070, (_N_BACKGROUND, 1))
    positions, moments = zip(*_SOURCES.values(), strict=True)
    return np.vstack([positions, shell]), np.vstack([moments, rng.standard_normal(shell.shape)])


def _smooth_noise(
    rng: np.random.Generator, n_sources: int, n_times: int, sigma: float
) -> np.ndarray:
    """Draw noise of unit variance at every time, smoothed over ``sigma`` samples."""
    margin = int(4 * sigma) + 1
    white = rng.standard_normal((n_sources, n_times + 2 * margin))
    impulse = np.eye(2 * margin + 1)[margin]
    gain = np.linalg.norm(gaussian_filter1d(impulse, sigma))
    return gaussian_filter1d(white, sigma)[:, margin:-margin] / gain
