"""The real recordings of the validation page, and effects that are planted in their noise."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import mne
import numpy as np

from mne_eap.simulation.faces import dipole_fields


class Source(NamedTuple):
    """Files of epochs, one for each subject, and the span in seconds that holds their effect."""

    files: str
    condition: str
    span: tuple[float, float]
    step: int = 1  # samples from one window to the next


SOURCES = {
    "Pictures": Source("uci_pictures/*-epo.fif", "match", (0.2, 0.5)),
    "N400": Source("vanvliet_n400-epo.fif", "related", (0.3, 0.45)),
    "Muse": Source("muse_n170-epo.fif", "face", (0.15, 0.35), 2),
    "Vectorview": Source("mne_sample_audvis-epo.fif", "auditory", (0.07, 0.2), 2),
    "Motor": Source("motor/*-epo.fif", "left", (0.2, 1.0), 8),
    "Hands and feet": Source("MNE-eegbci-data", "hands", (0.2, 1.0), 16),
}


class Trials(NamedTuple):
    """One subject."""

    X: np.ndarray
    y: np.ndarray
    times: np.ndarray
    info: mne.Info


@cache
def subjects(name):
    """Return the trials of each subject of a source."""
    source, found = SOURCES[name], []
    for file in sorted(Path(os.environ["MNE_EAP_TEST_DATA"]).glob(source.files)):
        with mne.use_log_level("error"):
            epochs = _cut_hands_and_feet(file) if file.is_dir() else mne.read_epochs(file)
            epochs.pick("data", exclude="bads")
        y = 1 * np.isin(epochs.events[:, 2], epochs[source.condition].events[:, 2])
        kept = np.s_[:: source.step]
        found.append(Trials(epochs.get_data()[..., kept], y, epochs.times[kept], epochs.info))
    return found


def _cut_hands_and_feet(folder):
    files = sorted(folder.rglob("S001R*.edf"))
    raw = mne.concatenate_raws([mne.io.read_raw_edf(each, preload=True) for each in files])
    raw.annotations.rename({"T1": "hands", "T2": "feet"})
    raw.filter(1, 30)
    return mne.Epochs(raw, event_id=["hands", "feet"], tmin=-1, tmax=4, baseline=None, preload=True)


def subject(name, seed):
    """Return a subject: for an even seed one with an odd number, which development could see."""
    everyone = subjects(name)
    half = everyone[seed % 2 :: 2] or everyone
    return half[seed // 2 % len(half)]


def seeds(held_out, count):
    """Return odd seeds that development never saw, or the even ones that it used."""
    first = 1101 if held_out else 0  # odd seeds below 1101 were seen while the clipping was chosen
    return range(first, first + 2 * count, 2)


@cache
def dipoles(name, kind):
    """Return the channels of one type, and the fields on them of dipoles in the upper head."""
    info, rng = subjects(name)[0].info, np.random.default_rng(0)
    picks = np.flatnonzero(np.array(info.get_channel_types()) == kind)
    outward = rng.standard_normal((200, 3))
    outward[:, 2] = np.abs(outward[:, 2])
    places = outward * rng.uniform(0.04, 0.065, (200, 1)) / np.linalg.norm(outward, axis=1)[:, None]
    with mne.use_log_level("error"):
        fields = dipole_fields(mne.pick_info(info, picks), places, rng.standard_normal((200, 3)))
    return picks, (fields / np.linalg.norm(fields, axis=0)).T


def plant(name, seed, shift=0.0, spread=0.0, kind="eeg", n_samples=1):
    """Return trials (n_trials, n_channels) of real noise, new labels, and two planted topographies.

    Each real trial gives ``n_samples`` trials, from times that lie far apart. The gains ``shift``
    and ``spread`` are in units of the noise's RMS length.
    """
    rng, (picks, fields) = np.random.default_rng(seed), dipoles(name, kind)
    data = subject(name, seed).X[:, picks]
    stride = data.shape[-1] // n_samples
    noise = data[..., rng.integers(stride) + stride * np.arange(n_samples)]
    X = np.concatenate(np.moveaxis(noise - noise.mean(axis=0), -1, 0))
    y, truths = rng.permutation(len(X)) % 2, fields[[seed % 200, (seed + 100) % 200]]
    sizes = np.transpose([shift * (y - 0.5), spread * y * rng.standard_normal(len(y))])
    return X + np.sqrt(np.mean(X**2) * X.shape[1]) * sizes @ truths, y, truths


@cache
def rhythms(name, number):
    """Return the epochs of one subject of "Motor" or "Hands and feet", filtered to 8-30 Hz."""
    file = sorted(Path(os.environ["MNE_EAP_TEST_DATA"]).glob(SOURCES[name].files))[number]
    with mne.use_log_level("error"):
        epochs = _cut_hands_and_feet(file) if file.is_dir() else mne.read_epochs(file)
        return epochs.filter(8, 30)


def plant_oscillation(seed, gain, duration, source=None):
    """Return 8-30 Hz motor EEG with new labels, and the RMS topography that one class was given.

    The rhythm has a random frequency, phase and size in each trial. ``gain`` is in units of the
    noise's RMS length, and ``source`` picks the dipole, which otherwise follows the seed.
    """
    rng, numbers = np.random.default_rng(seed), range(seed % 2, 5, 2)
    epochs = rhythms("Motor", numbers[seed // 2 % len(numbers)])
    times = np.arange(round(duration * epochs.info["sfreq"])) / epochs.info["sfreq"]
    X = epochs.get_data(tmin=0.5)[..., : len(times)]
    y, size = rng.permutation(len(X)) % 2, (len(X), 1)
    waves = np.sin(2 * np.pi * (rng.uniform(9, 13, size) * times + rng.random(size)))
    waves *= rng.lognormal(0, 0.3, size) * y[:, np.newaxis]
    truth = dipoles("Motor", "eeg")[1][seed % 200 if source is None else source]
    truth = truth * gain * np.sqrt(np.mean(X**2) * X.shape[1])
    waves /= np.sqrt(np.mean(waves[y == 1] ** 2))
    return X + truth[:, np.newaxis] * waves[:, np.newaxis], y, truth, epochs.info
