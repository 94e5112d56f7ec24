"""Measure a group's tests, its latencies and the removal of confounds, and time the command.

MNE_EAP_TEST_DATA names the folder of recordings. The arguments name sections; the default is all.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mne
import numpy as np
from joblib import Parallel, delayed
from page import header, row, write_sections
from real_data import dipoles, plant, subjects
from recordings import decode_array, quietly
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mne_eap import GroupResult, LeastSquaresSVC, decode

FIRST_SEED = 90_000  # none from here on was used to develop the methods
N_STUDIES, N_LABELLINGS, N_SUBJECTS = 500, 30, 16
DATA = Path(os.environ["MNE_EAP_TEST_DATA"])
LINEAR = make_pipeline(StandardScaler(), LeastSquaresSVC(kernel="linear", C=0.5))


def repeat(function, count, *arguments):
    """Call ``function`` for ``count`` seeds, in one batch for each core."""
    batches = np.array_split(FIRST_SEED + np.arange(count), 2)

    def run(seeds):
        return [quietly(function, *arguments, seed) for seed in seeds.tolist()]

    return [each for batch in Parallel(2)(map(delayed(run), batches)) for each in batch]


def decode_noise(period, step, options, seed):
    """Decode a real subject on random labels, of which one in ``period`` is of the second class."""
    X, _, _, info = subjects("Pictures")[seed % N_SUBJECTS]
    y = np.random.default_rng(seed).permutation(len(X)) % period == 0
    epochs = mne.EpochsArray(X, info).decimate(step)
    picks = np.arange(0, len(epochs.ch_names), 3)
    return decode(epochs, y, picks=picks, groups=np.arange(len(y)), **options)


def make_pool():
    """Return the scores of each subject on many labellings."""
    results = repeat(decode_noise, N_SUBJECTS * N_LABELLINGS, 2, 1, {"patterns": False})
    return [results[k::N_SUBJECTS] for k in range(N_SUBJECTS)]


def draw_study(pool, seed):
    """Return a group with one labelling of each subject."""
    choices = np.random.default_rng(seed).integers(N_LABELLINGS, size=N_SUBJECTS)
    return GroupResult(own[k] for own, k in zip(pool, choices, strict=True))


def null_case(seed):
    # Each study has new labels. Studies that shared a pool would share its chance deviation too.
    scores_only = {"patterns": False}
    repeats = {"n_repeats": 2, "rng": np.random.default_rng([1, seed])} | scores_only
    kernel, shuffled, linear, unequal = (
        GroupResult(decode_noise(period, 5, own, N_SUBJECTS * seed + k) for k in range(N_SUBJECTS))
        for period, own in (
            (2, {}),
            (2, repeats),
            (2, {"estimator": LINEAR} | scores_only),
            (4, {}),
        )
    )
    options = {"n_permutations": 200, "rng": seed}
    first, second = GroupResult(kernel.results[:8]), GroupResult(kernel.results[8:])
    few, many = GroupResult(unequal.results[:5]), GroupResult(kernel.results[5:])
    tests = [
        kernel.cluster_test(**options),
        shuffled.cluster_test(**options),
        kernel.compare(linear, paired=True, **options),
        first.compare(second, paired=False, **options),
        few.compare(many, paired=False, **options),
        kernel.pattern_test(**options),
        unequal.pattern_test(**options),
    ]
    return [each.get_mask().any() for each in tests]


def error_rates():
    yield header("Test", "Studies with a significant cluster")
    names = [
        "Scores against chance",
        "The same in shuffled folds, with `n_repeats=2`",
        "Paired: the default model against a linear one",
        "Two groups of 8",
        "5 subjects with classes of 3:1 against 11 with equal ones",
        "Patterns",
        "Patterns, with classes of 3:1",
    ]
    for name, rate in zip(names, np.mean(repeat(null_case, N_STUDIES), 0), strict=True):
        yield row(name, f"{rate:.3f}")


def pattern_case(kind, gain, seed):
    """Plant one dipole in 16 subjects; return what is marked in its window, and in the other."""
    rng, (_, fields), results = np.random.default_rng(seed), dipoles("Pictures", "eeg"), []
    for X, _, _, info in subjects("Pictures"):
        X, y = X[..., [10, 30]], rng.permutation(len(X)) % 2
        sizes = y - 0.5 if kind == "shift" else y * rng.standard_normal(len(y))
        X[..., 0] += (
            gain * np.sqrt(X.var(axis=0).sum(axis=0)[0]) * np.outer(sizes, fields[seed % 200])
        )
        results.append(decode(X, y, info=info, groups=np.arange(len(y))))
    group, sizes = GroupResult(results), np.abs(fields[seed % 200])
    group.pattern_test(n_permutations=200, rng=seed)
    mask = group.get_mask()[:, 0]
    return mask[sizes > sizes.max() / 2].mean(), mask[sizes < sizes.max() / 10].sum() / max(
        1, np.sum(sizes < sizes.max() / 10)
    )


def patterns():
    yield header("Planted", "Gain", "Strong channels marked", "Weak channels marked")
    for kind, gain in ("shift", 0.3), ("spread", 1.0):
        rates = np.mean(repeat(pattern_case, 30, kind, gain), axis=0)
        yield row(kind, gain, *(f"{each:.2f}" for each in rates))


# Each starts at 200 ms, and is 1 at its peak.
SHAPES = {
    "Straight rise of 40 ms": (0.24, lambda t: np.interp(t, [0.2, 0.24, 0.5], [0, 1, 0])),
    "Straight rise of 150 ms": (0.35, lambda t: np.interp(t, [0.2, 0.35, 0.7], [0, 1, 0])),
    "Smooth rise of 150 ms": (0.35, lambda t: np.sin(np.interp(t, [0.2, 0.5], [0, np.pi])) ** 2),
}


def latency_case(pool, shape, height, seed):
    (peak, course), rng = SHAPES[shape], np.random.default_rng(seed)
    early, late = (draw_study(pool, 3 * seed + k) for k in range(2))
    sizes = height * rng.uniform(0.5, 1.5, (N_SUBJECTS, 1))
    early.scores += sizes * course(early.times)
    late.scores += sizes * course(late.times - 0.05)
    own = early.estimate_latencies(n_resamples=400, rng=seed)
    lag = late.estimate_latencies(early, paired=True, n_resamples=400, rng=seed)
    edge = (
        early.times[mask][0]
        if (mask := early.cluster_test(n_permutations=100, rng=seed).get_mask()).any()
        else np.nan
    )

    def covers(interval, truth):
        return interval[0] <= truth <= interval[1]

    errors = [own.onset - 0.2, own.peak - peak, lag.onset - 0.05, edge - 0.2]
    return (
        *errors,
        covers(own.onset_interval, 0.2),
        covers(own.peak_interval, peak),
        covers(lag.onset_interval, 0.05),
    )


def latencies():
    yield header(
        "Time course",
        "Peak above chance",
        "Onset",
        "Peak",
        "Onsets 50 ms apart",
        "A cluster's edge",
    )
    pool = make_pool()
    for shape in SHAPES:
        for height in 0.15, 0.3:
            found = np.array(repeat(latency_case, 200, pool, shape, height))
            biases, shares = 1e3 * np.nanmedian(found[:, :4], axis=0), found[:, 4:].mean(axis=0)
            texts = [
                f"{bias:+.0f} ms, {share:.0%}" for bias, share in zip(biases, shares, strict=False)
            ]
            yield row(shape, height, *texts, f"{biases[3]:+.0f} ms")


def buttons():
    epochs = mne.read_epochs(DATA / "vanvliet_n400-epo.fif")
    return 1 * (epochs.events[:, 2] == 7), 1 * (epochs.metadata["button"].to_numpy() == 2)


def confound_case(labels, effects, seed):
    """Return the AUC and whether it is significant, without and with the confound's removal."""
    (X, _, fields), rng = plant("N400", seed), np.random.default_rng([seed, 2])
    y, button = (each[np.random.default_rng([seed, 1]).permutation(200)] for each in labels)
    sizes = [
        effects[0] * (button - 0.5) + effects[1] * button * rng.standard_normal(200),
        effects[2] * (y - 0.5),
    ]
    X = X + np.sqrt(np.mean(X**2) * X.shape[1]) * np.transpose(sizes) @ fields
    options = {"patterns": False, "n_permutations": 39, "rng": seed}
    results = [decode_array(X, y, confounds=each, **options) for each in (None, button)]
    return [[each.scores.mean(), each.p_values[0] <= 0.05] for each in results]


def confounds():
    yield header("Planted", "AUC", "Significant", "AUC with `confounds`", "Significant")
    for name, effects in {
        "Nothing": (0, 0, 0),
        "A shift with the button": (0.3, 0, 0),
        "A spread with the button": (0, 1, 0),
        "A shift with the button, and one with the condition": (0.3, 0, 0.3),
    }.items():
        means = np.mean(repeat(confound_case, 200, quietly(buttons), effects), axis=0)
        yield row(name, *(text for auc, share in means for text in (f"{auc:.3f}", f"{share:.1%}")))


def command():
    yield header("`--jobs`", "First run", "Second run, which rebuilds the group")
    files = sorted(DATA.glob("uci_pictures/*-epo.fif"))
    words = [sys.executable, "-m", "mne_eap", "decode", *files, "--contrast", "match", "nomatch"]
    for jobs in "1", "2":
        with tempfile.TemporaryDirectory() as folder:
            seconds = []
            for _ in range(2):
                start = time.perf_counter()
                subprocess.run([*words, "--out", folder, "--jobs", jobs, "--quiet"], check=True)
                seconds.append(time.perf_counter() - start)
        yield row(jobs, *(f"{each:.0f} s" for each in seconds))


SECTIONS = {
    "group-errors": error_rates,
    "group-patterns": patterns,
    "latencies": latencies,
    "confounds": confounds,
    "command": command,
}

if __name__ == "__main__":
    write_sections(SECTIONS)
