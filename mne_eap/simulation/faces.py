"""A simulated face experiment with known effects, in a spherical head."""

import mne
import numpy as np

from .trials import GroundTruth, bell, check_trial_count, smooth_noise, wrap

_NAM = 1e-9  # one nanoampere-metre

# Position (metres from the centre of the head) and direction of each planted source.
_SOURCES = {
    "visual": ((0.0, -0.058, 0.005), (0.0, -0.5, 1.0)),
    "erp": ((0.042, -0.040, -0.005), (-0.5, 0.1, 1.0)),
    "spread": ((-0.040, -0.015, 0.038), (0.1, 1.0, 0.4)),
    "distractor": ((0.005, -0.035, 0.042), (1.0, 0.2, 0.3)),
    "oscillation": ((0.040, 0.005, 0.042), (0.3, 1.0, 0.5)),
}
_N_BACKGROUND = 300
_SENSOR_NOISE = {"eeg": 1.5e-6, "mag": 40e-15}
_NOISE_SMOOTHING = 0.008  # seconds

# Head-frame position of the MEG device's origin, in metres: centres the head in the helmet.
_DEVICE_ORIGIN = (0.0, 0.012, 0.06)


def simulate_faces(
    n_trials: int = 580,
    *,
    erp: float = 1.0,
    spread: float = 1.0,
    distractor: float = 1.0,
    oscillation: float = 0.0,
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
        The relative size of the spread: a left parietal response to faces at 400 ms whose sign
        differs between trials. It changes the variance and not the mean, so no linear decoder finds
        it. 0 leaves it out.
    distractor : float
        The relative size of a parietal source that carries no information.
    oscillation : float
        The relative size of a right central rhythm of 9 to 11 Hz that faces induce at about
        450 ms, with a random phase. The default leaves it out; 1 is a clear effect.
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
        The planted effects, on the same channels and times; ``erp`` is face minus scrambled.
    """
    check_trial_count(n_trials)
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
        return size * _NAM * np.outer(topography[name], bell(times, peak, width))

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
        noise = smooth_noise(rng, (mixing.shape[1], len(times)), _NOISE_SMOOTHING * sfreq)
        trial[:] = mixing @ noise + visual_wave + face * erp_wave + sign * spread_wave
    envelope = response("oscillation", 30 * oscillation, 0.450, 0.150)
    if oscillation:
        for trial in np.flatnonzero(is_face):
            cycles = rng.uniform(9, 11) * times + rng.random()
            data[trial] += np.sqrt(2) * envelope * np.sin(2 * np.pi * cycles)

    waves = [erp_wave, spread_wave, np.outer(distractor_field, np.ones_like(times)), envelope]
    return wrap(data, info, times[0], ("face", "scrambled"), 1 - is_face, waves)


def _draw_dipoles(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return positions and directions: the planted sources, then a cortex-like shell."""
    outward = rng.standard_normal((_N_BACKGROUND, 3))
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)
    shell = outward * rng.uniform(0.045, 0.070, (_N_BACKGROUND, 1))
    positions, moments = zip(*_SOURCES.values(), strict=True)
    return np.vstack([positions, shell]), np.vstack([moments, rng.standard_normal(shell.shape)])


def make_info(sfreq: float) -> mne.Info:
    """Describe the sensors, from layouts that ship with MNE."""
    meg = mne.channels.read_meg_canonical_info("neuromag")
    meg = mne.pick_info(meg, mne.pick_types(meg, meg="mag"))
    cap = mne.channels.make_standard_montage("mgh70")
    types = ["eeg"] * len(cap.ch_names) + ["mag"] * len(meg.ch_names)
    info = mne.create_info(cap.ch_names + meg.ch_names, sfreq, types)
    info.set_montage(cap)
    for channel, sensor in zip(info["chs"][len(cap.ch_names) :], meg["chs"], strict=True):
        channel.update(loc=sensor["loc"], coil_type=sensor["coil_type"])
    device_to_head = np.eye(4)
    device_to_head[:3, 3] = _DEVICE_ORIGIN
    info["dev_head_t"] = mne.Transform("meg", "head", device_to_head)
    return info


def dipole_fields(info: mne.Info, positions: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Compute the fields of unit dipoles, with the EEG on an average reference.

    ``positions`` are metres from the centre of the head and ``moments`` are directions, both
    of shape (n_dipoles, 3). The result is (n_channels, n_dipoles), in V/Am and T/Am.
    """
    sphere = mne.make_sphere_model("auto", "auto", info)
    moments = moments / np.linalg.norm(moments, axis=1, keepdims=True)
    sources = mne.setup_volume_source_space(pos={"rr": positions + sphere["r0"], "nn": moments})
    forward = mne.make_forward_solution(info, trans=None, src=sources, bem=sphere)
    rows = [forward["sol"]["row_names"].index(name) for name in info.ch_names]
    gain = forward["sol"]["data"][rows].reshape(len(rows), len(positions), 3)
    fields = np.einsum("cdk,dk->cd", gain, moments)
    eeg = mne.pick_types(info, eeg=True)
    fields[eeg] -= fields[eeg].sum(axis=0) / max(1, len(eeg))
    return fields
