"""Measure the error rates on trials that are not independent, in simulated and in real noise.

The real noise is EEG from PhysioNet's EEG Motor Movement/Imagery dataset (Schalk et al. 2004,
ODC-By 1.0). It is read from the folder that MNE_EAP_TEST_DATA names, or else MNE downloads it.
"""

import os
from functools import cache, partial

import mne
import numpy as np
from calibration import ALPHA, N_NULL, noise, repeat
from page import header, row, write_sections

from mne_eap import decode

N_TRIALS, N_PERMUTATIONS = 120, 39
TRIALS = np.arange(N_TRIALS)


def blocks(count):
    return TRIALS * count // N_TRIALS % 2


def at_random(rng):
    return rng.permutation(blocks(2))


def in_order(X, y):
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


def white(rng, n_trials=N_TRIALS):
    return noise(rng, n_trials)[..., ::2]


def drifting(rng, step=0.1):
    """Add a random walk over the trials, whose steps are a share of the noise."""
    return white(rng) + step * white(rng)[..., :1].cumsum(axis=0)


def duplicated(rng):
    rows = np.tile(np.arange(60), 2)
    return white(rng, 60)[rows], rows % 2, {}


def oversampled(rng):
    rows = np.r_[0:80, rng.integers(20, size=40)]
    return white(rng, 80)[rows], rows < 20, {}


def grouped(rng, sizes):
    groups = np.repeat(np.arange(20), sizes)
    X = white(rng, len(groups)) + 0.5 * white(rng, 20)[groups]
    return X, rng.permutation(20)[groups] % 2, {"groups": groups}


@cache
def recordings():
    path = os.environ.get("MNE_EAP_TEST_DATA")
    files = mne.datasets.eegbci.load_data(1, [6, 10, 14], path=path, update_path=False)
    return [mne.io.read_raw_edf(file, preload=True).filter(0.1, 40) for file in files]


def real(rng, y, step, as_array=False):
    """Cut half-second epochs, ``step`` seconds apart, from a random stretch of 12 channels."""
    raw = recordings()[rng.integers(3)]
    onsets = np.round(step * raw.info["sfreq"] * TRIALS).astype(int)
    onsets += rng.integers(raw.n_times - onsets[-1] - round(raw.info["sfreq"]))
    picks = rng.choice(len(raw.ch_names), 12, replace=False)
    epochs = mne.Epochs(raw, np.c_[onsets, 0 * y, y + 1], None, 0, 0.5, None, picks, True)
    windows = {"window": 0.15, "step": 0.15}
    return (
        (epochs.get_data(), y, windows | {"info": epochs.info})
        if as_array
        else (epochs, y, windows)
    )


def real_sorted(rng):
    X, y, options = real(rng, at_random(rng), 0.9, as_array=True)
    return *in_order(X, y), options


def with_repeats(X, y, options):
    return X, y, options | {"n_repeats": 5}


SIMULATED = {
    "Every trial twice": duplicated,
    "The smaller class oversampled": oversampled,
    "`groups` with one label each, 6 trials": lambda rng: grouped(rng, 6),
    "The same with 5 to 7 trials": lambda rng: grouped(rng, rng.integers(5, 8, 20)),
    "The same with 2 to 14 trials": lambda rng: grouped(rng, rng.integers(2, 15, 20)),
    "Drift, random labels": lambda rng: (drifting(rng), at_random(rng), {}),
    "The same, sorted by label": lambda rng: (*in_order(drifting(rng), at_random(rng)), {}),
    "Drift, 2 blocks": lambda rng: (drifting(rng), blocks(2), {}),
    "Drift a fifth as strong, 2 blocks": lambda rng: (drifting(rng, 0.02), blocks(2), {}),
    "Drift, 12 blocks": lambda rng: (drifting(rng), blocks(12), {}),
}
REAL = {
    "Overlap, random labels": lambda rng: real(rng, at_random(rng), 0.125),
    "Overlap, 12 blocks": lambda rng: real(rng, blocks(12), 0.125),
    "The same with `n_repeats=5`": lambda rng: with_repeats(*real(rng, blocks(12), 0.125)),
    "Overlap, 2 blocks, as an array": lambda rng: real(rng, blocks(2), 0.125, as_array=True),
    "No overlap, 12 blocks": lambda rng: real(rng, blocks(12), 0.9),
    "No overlap, 2 blocks": lambda rng: real(rng, blocks(2), 0.9),
    "The same as an array": lambda rng: real(rng, blocks(2), 0.9, as_array=True),
    "No overlap, random labels, sorted, as an array": real_sorted,
}


def case(name, seed):
    """Return whether the analysis is refused, and whether a score or the pattern is significant."""
    X, y, options = (SIMULATED | REAL)[name](np.random.default_rng(seed))
    try:
        result = decode(X, y, n_permutations=N_PERMUTATIONS, rng=seed, **options)
    except ValueError as error:
        if "not independent" not in str(error):
            raise
        return True, False, False
    return False, result.p_values.min() <= ALPHA, result.pattern_p_values.min() <= ALPHA


def table(designs):
    yield header("Design", "Refused", "Scores", "Pattern")
    for name in designs:
        yield row(name, *(f"{rate:.3f}" for rate in repeat(N_NULL, case, name).mean(axis=0)))


if __name__ == "__main__":
    import dependence  # by name, so that each worker process reads the recordings once

    write_sections(
        {
            "dependent": partial(dependence.table, SIMULATED),
            "dependent-real": partial(dependence.table, REAL),
        }
    )
