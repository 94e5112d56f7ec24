"""Measure the error rates of the permutation tests, and the grand average, on simulated data."""

import mne
import numpy as np
from joblib import Parallel, delayed
from page import header, row, write_sections
from scipy.ndimage import gaussian_filter1d

from mne_eap import GroupResult, decode, make_grid_search, searchlight, simulate_faces

FIRST_SEED = 50_000  # none from here on was used to develop the method
ALPHA, N_PERMUTATIONS, N_NULL = 0.05, 99, 500
N_CHANNELS, N_TIMES = 12, 6
EFFECT, DISTRACTOR, WHEN = np.s_[0:3], np.s_[1:7], np.s_[2:4]
RING = (np.arange(0, N_CHANNELS, 2)[:, np.newaxis] + np.arange(4)) % N_CHANNELS


def noise(rng, n_trials):
    """Draw noise of unit variance, correlated over channels and over time."""
    mixing = np.eye(N_CHANNELS) + 0.3 * rng.standard_normal((N_CHANNELS, N_CHANNELS))
    white = rng.standard_normal((n_trials, N_CHANNELS, N_TIMES))
    values = mixing @ gaussian_filter1d(white, 1.0, mode="wrap")
    return values / values.std(axis=(0, 2), keepdims=True)


def null_case(name, seed):
    """Return whether any score, and any value of the pattern, is significant in pure noise."""
    rng, runs = np.random.default_rng(seed), np.arange(60) // 15
    X, y, options = noise(rng, 60), rng.permutation(60) < 30, {}
    brief = {"cv": 2, "n_permutations": 39}  # where every permutation is a whole analysis
    if name == "Searchlight":
        lights = searchlight(X[..., :3], y, patches=RING, n_permutations=N_PERMUTATIONS, rng=seed)
        return lights.get_mask(alpha=ALPHA).any(), np.nan
    if name == "Classes of 4:1, accuracy":
        y, options = rng.permutation(60) < 12, {"scoring": "accuracy"}
    elif name == "Three repeats, classes of 2:1, accuracy":
        X, y = noise(rng, 120), rng.permutation(120) < 40
        options = {"n_repeats": 3, "scoring": "accuracy"}
    elif name == "Runs that differ in signal and in labels":
        X += 2 * rng.standard_normal((4, N_CHANNELS, 1))[runs]
        y = np.concatenate([rng.permutation(15) < count for count in (4, 11, 4, 11)])
        options = {"groups": runs, "cv": 4}
    elif name == "Pseudo-trials and whitening":
        X, options = X[..., :2], {"pseudo_trials": 2, "whiten": True} | brief
    elif name == "Tuned":
        search = make_grid_search(N_CHANNELS, cv=2)
        search.param_grid = {key: values[1::2] for key, values in search.param_grid.items()}
        X, options = X[..., :2], {"estimator": search} | brief
    elif name == "An effect in the training set, none in `test`":
        options = {"test": noise(rng, 60), "test_y": y, "scoring": "balanced_accuracy"}
        y = rng.permutation(60) < 20
        X[y, EFFECT] += 1.5
    result = decode(X, y, rng=seed, **{"n_permutations": N_PERMUTATIONS} | options)
    marked = np.nan if "test" in options else result.get_mask(alpha=ALPHA).any()
    return (result.p_values <= ALPHA).any(), marked


def planted_case(spread, n_trials, seed):
    """Return what is marked of an effect that shares channels with a larger distractor."""
    rng = np.random.default_rng(seed)
    X, y = noise(rng, n_trials), rng.permutation(n_trials) % 2
    X[:, DISTRACTOR] += 1.5 * rng.standard_normal((n_trials, 1, N_TIMES))
    sizes = y * (4 * rng.choice([-1, 1], n_trials) if spread else 1.5)
    X[:, EFFECT, WHEN] += sizes[:, np.newaxis, np.newaxis]
    result = decode(X, y, n_permutations=N_PERMUTATIONS, rng=seed)
    mask = result.get_mask(alpha=ALPHA)
    hits, mask[EFFECT, WHEN] = mask[EFFECT, WHEN].mean(), False
    only_distractor = mask[EFFECT.stop : DISTRACTOR.stop]
    return (result.p_values[WHEN] <= ALPHA).mean(), hits, only_distractor.any(), mask.any()


def group_case(seed):
    """Return the cosines with the truth of a grand average, and of a plain mean."""
    subjects = [
        simulate_faces(200, erp=0, sfreq=50.0, tmin=0.3, tmax=0.5, rng=16 * seed + number)
        for number in range(16)
    ]
    results, truth = [decode(epochs) for epochs, _ in subjects], subjects[0][1].spread
    aligned, plain = (
        GroupResult(results).get_pattern(),
        mne.grand_average([each.get_pattern() for each in results]),
    )
    cosines = []
    for found in (aligned, plain):
        for kind in ("eeg", "mag"):
            ours, true = (each.get_data(kind).ravel() for each in (found, truth))
            cosines.append(abs(ours @ true) / np.linalg.norm(ours) / np.linalg.norm(true))
        cosines.append(np.linalg.norm(ours) / np.linalg.norm(true))
    return cosines


def quietly(function, *arguments):
    with mne.use_log_level("warning"):
        return function(*arguments)


def repeat(count, function, *arguments):
    seeds = range(FIRST_SEED, FIRST_SEED + count)
    return np.array(Parallel(-1)(delayed(quietly)(function, *arguments, each) for each in seeds))


def null_table():
    yield header("Analysis", "Scores", "Pattern")
    for name in (
        "Default",
        "Classes of 4:1, accuracy",
        "Three repeats, classes of 2:1, accuracy",
        "Runs that differ in signal and in labels",
        "Pseudo-trials and whitening",
        "Tuned",
        "Searchlight",
        "An effect in the training set, none in `test`",
    ):
        rates = repeat(N_NULL, null_case, name).mean(axis=0)
        yield row(name, *("" if np.isnan(rate) else f"{rate:.3f}" for rate in rates))


def planted_table():
    yield header(
        "Effect", "Trials", "Data sets", "Windows", "Channels", "Distractor", "Anything else"
    )
    for name, n_trials, count in (("ERP", 200, 100), ("Spread", 200, 100), ("Spread", 2000, 30)):
        rates = repeat(count, planted_case, name == "Spread", n_trials).mean(axis=0)
        yield row(name, n_trials, count, *(f"{rate:.2f}" for rate in rates))


def group_table():
    yield header("Average", "Cosine, EEG", "Cosine, magnetometers", "Size / truth")
    worst = repeat(10, group_case).min(axis=0).reshape(2, 3)
    for name, values in zip(("`GroupResult`", "`mne.grand_average`"), worst, strict=True):
        yield row(name, *(f"{value:.3f}" for value in values))


if __name__ == "__main__":
    write_sections({"null": null_table, "planted": planted_table, "group": group_table})
