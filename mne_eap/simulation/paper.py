"""The simulations of Zhang et al. (2024), doi:10.1016/j.eswa.2024.123993."""

from typing import NamedTuple

import mne
import numpy as np

from .trials import GroundTruth, bell, check_trial_count, smooth_noise, wrap

PEAK = (0.25, 0.35)  # seconds: the span whose mean is decoded

_SFREQ = 200.0
_TIMES = np.arange(-40, 160) / _SFREQ
_NOISE_SMOOTHING = 0.02  # seconds
_N_CHANNELS = 30
_N_NOISE_SOURCES = 28
_VOLTS = 2e-6


class _Plan(NamedTuple):
    """The sources of one data set. Their means over the peak add up to the features."""

    labels: np.ndarray
    sizes: np.ndarray  # of the signal in each trial
    topography: np.ndarray
    distractions: np.ndarray  # the same two for the distractor
    distractor: np.ndarray
    mixing: np.ndarray  # (n_channels, n_sources) for noise sources of unit variance


def simulate_paper(
    experiment: int | str,
    n_trials: int = 1000,
    *,
    noise: float = 1.0,
    distractor: float = 1.0,
    rng: int | np.random.Generator | None = None,
) -> tuple[mne.EpochsArray, GroundTruth]:
    """Simulate the EEG of an experiment of Zhang et al. (2024), doi:10.1016/j.eswa.2024.123993.

    Each trial has one peak at 300 ms, in noise that is correlated over channels and smooth in
    time. The features to decode are the means over 250 to 350 ms: ``intervals=[(0.25, 0.35)]``.

    Parameters
    ----------
    experiment : 1 | 2 | "erp"
        1: the channel weights are random, six of them raised. The peak's size is normal, and the
        half of the trials in which it is furthest from zero are ``"large"``. The RMS of the noise
        in the features is 1.5 times the signal's; the paper gives no level.
        2: the weights are a fixed dipolar map, and the peak is +-1 in ``"large"`` trials and
        +-0.5 in ``"small"`` ones. A distractor of normal size overlaps it over the parietal
        channels. Signal, distractor and noise are mixed 1 : 1 : 2 by their RMS in the features.
        ``"erp"``, which is not in the paper: weights as in 1, and a peak that is higher in
        ``"large"`` trials, in noise of 5 times its RMS.
    n_trials : int
        The number of trials, split evenly between ``"small"`` and ``"large"``.
    noise, distractor : float
        Factors on the noise, and on the distractor of experiment 2.
    rng : int | numpy.random.Generator | None
        The seed or generator.

    Returns
    -------
    epochs : mne.EpochsArray
        The simulated trials, shape (n_trials, 30, 200), in volts, from -0.2 s at 200 Hz.
    truth : GroundTruth
        ``spread`` is the RMS peak of the ``"large"`` trials of experiments 1 and 2, and ``erp``
        is ``"large"`` minus ``"small"``. Their topography is the paper's channel weights.
    """
    rng = np.random.default_rng(rng)
    plan = _draw_plan(experiment, n_trials, noise, distractor, rng)
    in_peak = (PEAK[0] <= _TIMES) & (PEAK[1] >= _TIMES)
    course = bell(_TIMES, sum(PEAK) / 2, 0.04)
    course /= course[in_peak].mean()
    shape = (n_trials, plan.mixing.shape[1], len(_TIMES))
    sources = smooth_noise(rng, shape, _NOISE_SMOOTHING * _SFREQ)
    sources /= _rms(sources[..., in_peak].mean(axis=-1))
    data = plan.mixing @ sources + _peaks(plan)[..., np.newaxis] * course

    small, large = (plan.sizes[plan.labels == label] for label in (0, 1))
    shift, spread = (large[0] - small[0], 0.0) if experiment == "erp" else (0.0, _rms(large))
    maps = (shift * plan.topography, spread * plan.topography, plan.distractor)
    waves = [_VOLTS * np.outer(each, course) for each in maps]
    return wrap(_VOLTS * data, _make_info(), _TIMES[0], ("small", "large"), plan.labels, waves)


def draw_features(
    experiment: int | str,
    seed: int,
    n_trials: int = 1000,
    noise: float = 1.0,
    distractor: float = 1.0,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draw only the means over the peak (n_trials, 30), with labels 0 and 1 and the weights."""
    rng = np.random.default_rng(seed)
    plan = _draw_plan(experiment, n_trials, noise, distractor, rng)
    sources = rng.standard_normal((n_trials, plan.mixing.shape[1]))
    return sources @ plan.mixing.T + _peaks(plan), plan.labels, plan.topography


def _draw_plan(
    experiment: int | str, n_trials: int, noise: float, distraction: float, rng: np.random.Generator
) -> _Plan:
    check_trial_count(n_trials)
    for name, factor in (("noise", noise), ("distractor", distraction)):
        if not 0 <= factor < np.inf:
            raise ValueError(f"{name} must be a factor of 0 or more; got {factor!r}.")
    labels, distractor = rng.permutation(n_trials) % 2, np.zeros(_N_CHANNELS)
    sizes: np.ndarray
    if experiment == 1:
        topography, sizes, level = _six_strong_channels(rng), rng.standard_normal(n_trials), 1.5
        labels = 1 * (np.abs(sizes) > np.median(np.abs(sizes)))
    elif experiment == 2:
        topography, distractor, level = _dipolar_map(side=-1), _dipolar_map(side=1), 2.0
        sizes = np.where(labels, 1.0, 0.5) * rng.choice([-1, 1], n_trials)
    elif experiment == "erp":
        topography, sizes, level = _six_strong_channels(rng), labels - 0.5, 5.0
    else:
        raise ValueError(f"experiment must be 1, 2 or 'erp'; got {experiment!r}.")
    brain = rng.standard_normal((_N_CHANNELS, _N_NOISE_SOURCES)) / _N_NOISE_SOURCES**0.5
    mixing = np.hstack([brain, 0.1 * np.eye(_N_CHANNELS)])
    mixing *= noise * level / _rms(np.linalg.norm(mixing, axis=1))
    distractions = rng.standard_normal(n_trials)
    return _Plan(
        labels, sizes / _rms(sizes), topography, distractions, distraction * distractor, mixing
    )


def _peaks(plan: _Plan) -> np.ndarray:
    return np.outer(plan.sizes, plan.topography) + np.outer(plan.distractions, plan.distractor)


def _six_strong_channels(rng: np.random.Generator) -> np.ndarray:
    weights = rng.standard_normal(_N_CHANNELS)
    weights[rng.choice(_N_CHANNELS, 6, replace=False)] += 3 + rng.uniform(size=6)
    return weights / _rms(weights)


def _dipolar_map(side: int) -> np.ndarray:
    """Return a positive pole over the left or right forehead, and a negative parietal one."""
    places = np.array(list(_make_cap().values()))
    # Seen from above and flattened, with the ears at a distance of 1 from the vertex.
    angles = np.arccos(places[:, 2] / np.linalg.norm(places, axis=1))
    sensors = np.exp(1j * np.arctan2(places[:, 1], places[:, 0])) * angles / (np.pi / 2)
    frontal, parietal = (
        np.exp(-(np.abs(sensors - pole) ** 2) / 0.4) for pole in (0.6 * side + 0.5j, -0.5j)
    )
    return (frontal - parietal) / _rms(frontal - parietal)


def _make_cap() -> dict[str, np.ndarray]:
    places = mne.channels.make_standard_montage("biosemi32").get_positions()["ch_pos"]
    return {name: place for name, place in places.items() if not name.startswith("AF")}


def _make_info() -> mne.Info:
    cap = mne.channels.make_dig_montage(_make_cap(), coord_frame="head")
    return mne.create_info(cap.ch_names, _SFREQ, "eeg").set_montage(cap, verbose="error")


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))
