"""Single windows modelled on the simulations of doi:10.1016/j.eswa.2024.123993.

Each function returns simulated features (n_trials, 30), labels 0 and 1, and the true
topography (30,). They stand for the mean over the peak, which is what the paper decodes.
"""

import numpy as np

Simulated = tuple[np.ndarray, np.ndarray, np.ndarray]

_N_CHANNELS = 30
_N_NOISE_SOURCES = 28


def simulation_1(seed: int, n_trials: int = 1000) -> Simulated:
    """Put the trials whose peak is near the mean in one class, and the extremes in the other."""
    rng = np.random.default_rng(seed)
    topography = _six_strong_channels(rng)
    peaks = rng.standard_normal(n_trials)
    labels = (np.abs(peaks) > np.median(np.abs(peaks))).astype(int)
    signal = np.outer(peaks, topography)
    return _unit(signal) + 1.5 * _noise(rng, n_trials), labels, topography


def simulation_2(seed: int, n_trials: int = 1000) -> Simulated:
    """Peaks of +-1 against +-0.5, under an overlapping distractor and strong noise."""
    rng = np.random.default_rng(seed)
    topography = _dipolar_map(positive=(-0.6, 0.5), negative=(0.0, -0.5))
    distractor = _dipolar_map(positive=(0.6, 0.5), negative=(0.0, -0.5))
    labels = rng.permutation(n_trials) % 2
    peaks = np.where(labels, 1.0, 0.5) * rng.choice([-1, 1], n_trials)
    features = (
        0.25 * _unit(np.outer(peaks, topography))
        + 0.25 * _unit(np.outer(rng.standard_normal(n_trials), distractor))
        + 0.5 * _noise(rng, n_trials)
    )
    return features, labels, topography


def erp_effect(seed: int, n_trials: int = 1000) -> Simulated:
    """Let the classes differ in their mean, in the noise of simulation 1."""
    rng = np.random.default_rng(seed)
    topography = _six_strong_channels(rng)
    labels = rng.permutation(n_trials) % 2
    signal = np.outer(labels - 0.5, topography)
    return _unit(signal) + 5 * _noise(rng, n_trials), labels, topography


def _six_strong_channels(rng: np.random.Generator) -> np.ndarray:
    topography = rng.standard_normal(_N_CHANNELS)
    topography[rng.choice(_N_CHANNELS, 6, replace=False)] += 3 + rng.uniform(size=6)
    return topography


def _dipolar_map(positive: tuple[float, float], negative: tuple[float, float]) -> np.ndarray:
    """Return two smooth poles on a 5 x 6 grid of sensors."""
    sensors = np.mgrid[-1:1:5j, -1:1:6j].reshape(2, -1).T
    poles = [np.exp(-((sensors - pole) ** 2).sum(axis=1) / 0.4) for pole in (positive, negative)]
    return poles[0] - poles[1]


def _noise(rng: np.random.Generator, n_trials: int) -> np.ndarray:
    """Draw spatially correlated noise with a little sensor noise."""
    mixing = rng.standard_normal((_N_NOISE_SOURCES, _N_CHANNELS))
    sources = rng.standard_normal((n_trials, _N_NOISE_SOURCES))
    sensors = rng.standard_normal((n_trials, _N_CHANNELS))
    return _unit(_unit(sources @ mixing) + 0.1 * _unit(sensors))


def _unit(values: np.ndarray) -> np.ndarray:
    return values / np.sqrt(np.mean(values**2))
