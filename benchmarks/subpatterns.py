"""Measure how well several patterns in one class are found in simulated data, for the manual."""

import mne
import numpy as np
from page import header, row, write_sections
from recovery import SEEDS

from mne_eap import KernelModel, decode, find_subpatterns, simulate_faces

N_HELD_OUT = 200
N_NULL_SETS = 100


def cosines(left, right):
    """Return the signed cosine of each row of ``left`` with each row of ``right``."""
    left, right = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (left, right))
    return left @ right.T


def draw_window(seed, n_trials):
    """Return standardised noise on 172 channels, labels, and three dipoles' maps of RMS 1."""
    epochs, _ = simulate_faces(n_trials, erp=0, spread=0, tmin=0, tmax=0, rng=seed)
    _, truth = simulate_faces(2, sfreq=100.0, rng=seed)
    noise = epochs.get_data()[..., 0]
    maps = np.array(
        [
            each.data.max(axis=1) + each.data.min(axis=1)
            for each in (truth.erp, truth.spread, truth.distractor)
        ]
    )
    maps /= noise.std(axis=0)
    maps /= np.sqrt(np.mean(maps**2, axis=1, keepdims=True))
    return noise / noise.std(axis=0), 1 * (epochs.events[:, 2] == 1), maps


def recover(seed, n_trials, size, shares, varying):
    X, y, maps = draw_window(seed, n_trials + N_HELD_OUT)
    rng, maps = np.random.default_rng([1, seed]), maps[: len(shares)]
    kinds = rng.choice(len(shares), len(y), p=shares)
    sizes = size * y * (rng.gamma(4, 1 / 4, len(y)) if varying else 1)
    X += sizes[:, np.newaxis] * maps[kinds]
    known, new = slice(n_trials), np.arange(n_trials, len(y))
    found = find_subpatterns(X[known], y[known], contrast=(1, 0))
    auc = decode(X[known, :, np.newaxis], y[known]).scores.mean()
    if len(found) != len(shares):
        return [auc] + [np.nan] * 5
    likeness = cosines(found.patterns.T, maps)
    right = sum(
        np.sum(kinds[trials] == kind)
        for trials, kind in zip(found.trials, likeness.argmax(axis=1), strict=True)
    )
    explained, planted = found.transform(X[new]), y[new] == 1
    single = cosines(explained, maps)[np.arange(len(new)), kinds[new]][planted]
    model, baseline = KernelModel().fit(X[known], y[known]), X[known][y[known] == 0].mean(axis=0)
    decisions = (model.decision_function(each) for each in (X[new], baseline + explained))
    whole = cosines(model.patterns_[np.newaxis], maps).min()
    fidelity = np.corrcoef(*decisions)[0, 1]
    return [
        auc,
        whole,
        likeness.max(axis=0).min(),
        right / y[known].sum(),
        np.median(single),
        fidelity,
    ]


def recovery_table():
    names = ("Cosine of the one map", "Cosine", "Trials placed right", "Single trial", "Fidelity")
    yield header("Shares", "Trials", "Size", "AUC", "Found in", *names)
    for n_trials, size, shares, varying in [
        (580, 0.7, (0.5, 0.5), False),
        (580, 0.7, (0.5, 0.5), True),
        (580, 0.7, (0.8, 0.2), False),
        (580, 0.7, (0.4, 0.3, 0.3), False),
        (200, 0.7, (0.5, 0.5), False),
        (580, 0.5, (0.5, 0.5), False),
        (580, 0.35, (0.5, 0.5), False),
    ]:
        rows = np.array([recover(seed, n_trials, size, shares, varying) for seed in SEEDS])
        split = rows[~np.isnan(rows[:, 1]), 1:]
        cells = [f"{each.mean():.2f}" if len(split) else "" for each in split.T]
        if len(split):
            cells[1] += f" / {split[:, 1].min():.2f}"
        case = (
            " : ".join(f"{each:g}" for each in shares),
            n_trials,
            f"{size}{', varying' * varying}",
        )
        yield row(*case, f"{rows[:, 0].mean():.2f}", f"{len(split)} of {len(rows)}", *cells)


def one_topography(seed):
    """Yield data whose class holds a single topography, in ways that could pass for several."""
    X, y, (first, second, _) = draw_window(seed, 580)
    rng = np.random.default_rng([1, seed])
    turns = rng.normal(0, 0.6, len(y))

    def plant(sizes, topography=first):
        return 0.7 * np.outer(sizes, topography)

    cases = {
        "No effect": X,
        "One topography, at one size": X + plant(y),
        "The same at widely varying sizes": X + plant(y * rng.exponential(size=len(y))),
        "The same in half of the trials": X + plant(y * rng.integers(2, size=len(y))),
        "The same with a normal random amplitude": X + plant(y * rng.standard_normal(len(y))),
        "A topography that varies smoothly": X
        + plant(y * np.cos(turns))
        + plant(y * np.sin(turns), second),
        "Also a second topography, of skewed size": X
        + plant(y)
        + plant(y * rng.exponential(size=len(y)), second),
        "Also a second topography that drifts": X
        + plant(y)
        + plant(y * np.linspace(-2, 2, len(y)), second),
        "Two states that the other class has too": X
        + plant(y)
        + plant(rng.choice([-2, 2], len(y)), second),
        "Heavy-tailed noise": X * rng.lognormal(0, 0.5, (len(y), 1)) + plant(y),
        "More noise than the other class": X * (1 + y[:, np.newaxis] / 2) + plant(y),
    }
    return {
        name: len(find_subpatterns(data, y, contrast=(1, 0))) > 1 for name, data in cases.items()
    }


def false_splits_table():
    sets = [one_topography(seed) for seed in range(SEEDS[0], SEEDS[0] + N_NULL_SETS)]
    yield header("The class holds", "Split in")
    for name in sets[0]:
        yield row(name, f"{sum(each[name] for each in sets)} of {len(sets)}")


if __name__ == "__main__":
    mne.set_log_level("warning")
    write_sections({"subpatterns": recovery_table, "false-splits": false_splits_table})
