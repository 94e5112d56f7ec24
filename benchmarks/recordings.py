"""Measure scores, maps and tests on real recordings, beside their rivals.

MNE_EAP_TEST_DATA names the folder of recordings. The arguments name sections; the default is all.
"""

import sys

import mne
import numpy as np
from joblib import Parallel, delayed
from mne.decoding import CSP, SlidingEstimator, cross_val_multiscore
from page import header, row, write_sections
from real_data import SOURCES, plant, seeds, subject, subjects
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from mne_eap import GroupResult, decode

N_PERMUTATIONS = 499
RIVALS = (
    LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    LogisticRegression(max_iter=1000),
)
# The recording, the type of channel, and how many trials each real one gives.
NOISES = {
    "N400 EEG, 200 x 32": ("N400", "eeg", 1),
    "Motor EEG, 180 x 64": ("Motor", "eeg", 4),
    "Vectorview MEG, 140 x 102": ("Vectorview", "mag", 5),
}


def quietly(function, *arguments):
    with mne.use_log_level("error"):
        return function(*arguments)


def measure(count, function, *arguments, held_out=True):
    """Return the results for ``count`` seeds, along the first axis."""
    tasks = [delayed(quietly)(function, *arguments, seed) for seed in seeds(held_out, count)]
    return np.array(Parallel(-1)(tasks))


def cells(values, digits=3):
    return [f"{each:.{digits}f}" for each in values]


def decode_array(X, y, **options):
    """Decode trials whose order says nothing, as that of shuffled labels does."""
    info = mne.create_info(X.shape[1], 1.0, "eeg")
    return decode(X.reshape(*X.shape[:2], -1), y, info=info, groups=np.arange(len(y)), **options)


def cosine(found, truth):
    return found @ truth / (np.linalg.norm(found) * np.linalg.norm(truth) or np.inf)


def score_case(name, cut, seed):
    (X, y, times, _), rng = subject(name, seed), np.random.default_rng(seed)
    if cut:
        members = np.flatnonzero(y == seed // 2 % 2)
        dropped = rng.choice(members, len(members) - max(3, len(members) // 6), replace=False)
        X, y = np.delete(X, dropped, axis=0), np.delete(y, dropped)
    folds = StratifiedKFold(min(5, np.bincount(y).min()), shuffle=True, random_state=seed)
    folds, (start, stop) = list(folds.split(y, y)), SOURCES[name].span
    span = (start <= times) & (times <= stop)
    scores = [decode(X, y, cv=folds, patterns=False).scores[:, span]]
    for model in (*RIVALS, SVC()):
        sliding = SlidingEstimator(make_pipeline(StandardScaler(), model), "roc_auc")
        scores.append(cross_val_multiscore(sliding, X[..., span], y, cv=folds))
    return np.mean(scores, axis=(1, 2))


def scores():
    yield header("Recording", "Default", "Shrinkage LDA", "Logistic regression", "Plain `SVC`")
    for cut in (False, True):
        for name in SOURCES:
            count = {"Pictures": 24, "Motor": 12}.get(name, 12 if cut else 6)
            means = measure(count, score_case, name, cut).mean(axis=0)
            yield row(name + ", unequal classes" * cut, *cells(means))
    for name, count in ("Pictures", 24), ("Motor", 12):
        means = measure(count, score_case, name, False, held_out=False).mean(axis=0)
        yield row(f"{name}, development subjects", *cells(means))


def planted_case(noise, shift, spread, seed):
    """For each part, return three cosines, whether it was chosen, and two AUCs."""
    name, kind, n_samples = NOISES[noise]
    X, y, truths = plant(name, seed, shift, spread, kind, n_samples)
    result, scales = decode_array(X, y), X.std(axis=0)
    csp = CSP(X.shape[1], reg="ledoit_wolf", rank="full").fit((X / scales)[..., None], y)
    sources = X / scales @ csp.filters_.T
    rivals = {
        "shift": X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0),
        "spread": scales
        * csp.patterns_[np.argmax(sources[y == 1].std(0) / sources[y == 0].std(0))],
    }
    plain = decode_array(X, y, estimator=make_pipeline(StandardScaler(), SVC()), patterns=False)
    found, aucs = [], [result.scores.mean(), plain.scores.mean()]
    for (part, rival), truth in zip(rivals.items(), truths, strict=True):
        maps = [result.patterns[:, 0], result.get_pattern(kind=part).data[:, 0], rival]
        cosines = np.array([cosine(each, truth) for each in maps])
        cosines = cosines if part == "shift" else abs(cosines)
        found.append([*cosines, result.pattern_kinds[0] == part, *aucs])
    return found


def planted(part, rival, gains):
    maps = ("Default map", f'`kind="{part}"`', rival, f"Called a {part}")
    yield header("Noise", "Gain", *maps, "AUC", "AUC of plain `SVC`")
    for noise in NOISES:
        for gain in gains:
            sizes = (gain, 0) if part == "shift" else (0, gain)
            means = measure(50, planted_case, noise, *sizes).mean(axis=0)
            yield row(noise, gain, *cells(means[int(part == "spread")], 2))


def both():
    yield header("Noise", '`kind="shift"`', "Difference wave", '`kind="spread"`', "CSP")
    for noise in NOISES:
        means = measure(50, planted_case, noise, 0.2, 0.5).mean(axis=0)
        yield row(noise, *cells(means[:, 1:3].ravel(), 2))


def difference_wave(X, y):
    return X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)


def null_group_case(name, n_subjects, seed):
    """Return the peak of a grand average of shuffled labels, over that of the difference wave."""
    rng, results, waves = np.random.default_rng(seed), [], []
    for number in range(n_subjects):
        X, y, *_ = subject(name, seed + 2 * number)
        results.append(decode_array(X, y := rng.permutation(y)))
        waves.append(difference_wave(X, y))
    group = GroupResult(results)
    peaks = [np.abs(group.get_pattern(kind=kind).data).max() for kind in (None, "spread")]
    return peaks / np.abs(np.mean(waves, axis=0)).max()


def baseline_case(name, seed):
    X, y, times, info = subject(name, seed)
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    maps, kinds = (decode(X, y, cv=folds).patterns, difference_wave(X, y)), info.get_channel_types()
    return max(
        np.divide(*(np.abs(each[np.equal(kinds, kind)][:, times < 0]).max() for each in maps))
        for kind in set(kinds)
    )


def noise_floor():
    yield header("No effect", "Mean ratio", "Largest ratio", 'Largest with `kind="spread"`')
    for name, count in (("Pictures", 8), ("Pictures", 20), ("Pictures", 40), ("N400", 20)):
        ratios = measure(8, null_group_case, name, count)
        columns = [ratios[:, 0].mean(), *ratios.max(axis=0)]
        yield row(f"{name}, groups of {count}", *cells(columns, 2))
    for name in list(SOURCES)[1:]:
        ratios = measure(3, baseline_case, name)
        yield row(f"{name}, baseline", *cells([ratios.mean(), ratios.max()], 2), "")


def t_max_mask(X, y, rng):
    """Mark where Student's t reaches the 95th percentile of its largest value under permutation."""
    labels = np.array([y, *(rng.permutation(y) for _ in range(N_PERMUTATIONS))]) - y.mean()
    # With the labels' counts fixed, t rises with the correlation.
    sizes = np.abs(labels @ ((X - X.mean(axis=0)) / X.std(axis=0)).reshape(len(X), -1))
    limit = np.sort(sizes[1:].max(axis=1))[-(N_PERMUTATIONS + 1) // 20]
    return sizes[0].reshape(X.shape[1:]) > limit


def mask_case(name, seed):
    X, y, *_ = subject(name, seed)
    ours = decode_array(X, y, cv=2, n_permutations=N_PERMUTATIONS, rng=seed).get_mask()
    theirs = t_max_mask(X, y, np.random.default_rng(seed))
    return ours.sum(), theirs.sum(), (ours & theirs).sum()


def masks():
    yield header("Recording", "Marked by `get_mask`", "By t-max", "By both")
    for name, count in (("Vectorview", 2), ("N400", 2), ("Muse", 1), ("Pictures", 8)):
        yield row(name, *cells(measure(count, mask_case, name).mean(axis=0), 0))


def error_case(name, whiten, seed):
    (X, y, *_), rng = subject(name, seed), np.random.default_rng(seed)
    trials = rng.permutation(len(y))[:60]
    X = X[trials][..., rng.choice(X.shape[-1], 4, replace=False)]
    result = decode_array(X, rng.permutation(y[trials]), whiten=whiten, n_permutations=99, rng=seed)
    return (result.p_values <= 0.05).any(), result.get_mask().any()


def errors():
    yield header("Shuffled labels", "Scores", "Pattern")
    for name, whiten in (("Pictures", False), ("N400", False), ("N400", True)):
        rates = measure(500, error_case, name, whiten).mean(axis=0)
        yield row(name + ", `whiten=True`" * whiten, *cells(rates))


SECTIONS = {
    "scores": scores,
    "shift": lambda: planted("shift", "Difference wave", (0.1, 0.2)),
    "spread": lambda: planted("spread", "CSP", (0.35, 0.5)),
    "both": both,
    "floor": noise_floor,
    "masks": masks,
    "errors": errors,
}

if __name__ == "__main__":
    if not all(map(subjects, SOURCES)):
        sys.exit(f"MNE_EAP_TEST_DATA must hold {[each.files for each in SOURCES.values()]}.")
    write_sections(SECTIONS)
