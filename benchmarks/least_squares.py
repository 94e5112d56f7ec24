"""Time the least-squares solver and measure its scores and error rates (Linux, two idle cores).

MNE_EAP_TEST_DATA names the folder of recordings. The arguments name sections; the default is all.
"""

import time
from functools import partial

import joblib
import jobs
import mne
import numpy as np
from joblib import Parallel, delayed
from machine import on_cores
from mne.decoding import SlidingEstimator, cross_val_multiscore
from page import header, row, write_sections
from real_data import SOURCES, plant, subject
from recordings import NOISES, RIVALS, cells, decode_array, measure
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import make_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from speed import Case, simulate

from mne_eap import EAPSlidingEstimator, LeastSquaresSVC, decode

SEED = 20270108  # not one that the code was tuned on
N_PERMUTATIONS, N_TIMED = 1000, 4
COSTS, GAMMAS = jobs.GRID.values()


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def best_of(count, call):
    """Return the least seconds of ``count`` calls, and the result."""
    seconds = []
    for _ in range(count):
        start, result = time.perf_counter(), call()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def trials(*shape):
    mne.set_log_level("warning")
    X, y = simulate(Case("", None, shape), SEED)
    return X, 2 * (y == y.max()) - 1


def time_permutations(shape):
    """Return the seconds of the two tests, and of a loop over MNE with each of three models."""
    (X, y), cores = trials(*shape), joblib.cpu_count()
    run = partial(decode, X, y, estimator=scaled(LeastSquaresSVC()), n_jobs=cores, rng=0)
    ours = [
        best_of(3, partial(run, n_permutations=N_PERMUTATIONS, patterns=each))[0]
        for each in (False, True)
    ]
    rng, folds, peers = np.random.default_rng(0), StratifiedKFold(5), []
    for model, scoring in (
        (SVC(), "roc_auc"),
        (jobs.intelex(1).svms.SVC(), "roc_auc"),
        (KernelRidge(kernel="rbf"), make_scorer(roc_auc_score)),
    ):
        slider = SlidingEstimator(scaled(model), scoring, verbose=False)
        score = partial(delayed(cross_val_multiscore), slider, X, cv=folds, verbose=False)
        tasks = [score(rng.permutation(y)) for _ in range(N_TIMED)]
        peers.append(best_of(2, partial(Parallel(cores), tasks))[0] * N_PERMUTATIONS / N_TIMED)
    return ours, peers


def permutations():
    peers = [f"Against {name}" for name in ("`SVC`", "intelex", "`KernelRidge`")]
    yield header("Test", "Trials x channels x windows", "Cores", "Seconds", *peers)
    for cores, shapes in (1, [(580, 172, 24), (120, 60, 24)]), (2, [(580, 172, 48)]):
        results = on_cores(cores, time_permutations, [(each,) for each in shapes])
        for shape, (ours, peers) in zip(shapes, results, strict=True):
            for name, seconds in zip(("Scores", "Scores and pattern"), ours, strict=True):
                ratios = [f"{peer / seconds:.0f}x" for peer in peers]
                yield row(name, " x ".join(map(str, shape)), cores, f"{seconds:.2f}", *ratios)


def time_grid(shape):
    """Return the seconds of both our searches and of MNE's, and the largest gap in their scores."""
    (X, y), cores = trials(*shape), joblib.cpu_count()
    grid = {"kernelridge__alpha": [1 / each for each in COSTS], "kernelridge__gamma": GAMMAS}
    ridge = GridSearchCV(scaled(KernelRidge(kernel="rbf")), grid)
    grid = {"leastsquaressvc__C": COSTS, "leastsquaressvc__gamma": GAMMAS}
    classifier = GridSearchCV(scaled(LeastSquaresSVC()), grid)
    seconds, fits = zip(
        best_of(3, partial(EAPSlidingEstimator(classifier, n_jobs=cores).fit, X, y)),
        best_of(3, partial(EAPSlidingEstimator(ridge, n_jobs=cores).fit, X, y)),
        best_of(2, partial(SlidingEstimator(ridge, n_jobs=cores).fit, X, y)),
        strict=True,
    )
    tables = [[each.cv_results_["mean_test_score"] for each in fit.estimators_] for fit in fits[1:]]
    return seconds, np.abs(np.subtract(*tables)).max()


def grid():
    models = ("`LeastSquaresSVC`", "`KernelRidge`")
    yield header("Trials x channels x windows", "Cores", *models, "Largest difference in R²")
    for cores, shapes in (1, [(580, 172, 12), (120, 60, 12)]), (2, [(580, 172, 24)]):
        results = on_cores(cores, time_grid, [(each,) for each in shapes])
        for shape, ((*ours, peer), gap) in zip(shapes, results, strict=True):
            ratios = [f"{each:.2f} s, {peer / each:.1f}x" for each in ours]
            yield row(" x ".join(map(str, shape)), cores, *ratios, f"{gap:.0e}")


def time_size(n_trials):
    """Return the seconds of one fit and test by each of our solvers, and by MNE's LDA."""
    n_windows = max(1, 4000 // n_trials)
    X, y = trials(n_trials, 172, n_windows)
    linear = LeastSquaresSVC(kernel="linear", C=10 / 172)
    run = partial(decode, X, y, patterns=False)
    calls = [partial(run, estimator=scaled(each)) for each in (SVC(), LeastSquaresSVC(), linear)]
    calls.append(
        partial(cross_val_multiscore, SlidingEstimator(scaled(RIVALS[0]), "roc_auc"), X, y)
    )
    return [best_of(2, call)[0] / (5 * n_windows) for call in calls]


def sizes():
    yield header(
        "Training trials", "`SVC`", "`LeastSquaresSVC`", "The same, linear", "MNE with LDA"
    )
    counts = (125, 250, 500, 1000, 2500, 5000)
    for count, seconds in zip(counts, on_cores(1, time_size, [*zip(counts)]), strict=True):
        yield row(count * 4 // 5, *(f"{1e3 * each:.1f} ms" for each in seconds))


def score_case(name, seed):
    X, y, times, _ = subject(name, seed)
    X, size = (
        X[..., (SOURCES[name].span[0] <= times) & (times <= SOURCES[name].span[1])],
        X.shape[1],
    )
    folds = list(StratifiedKFold(5, shuffle=True, random_state=seed).split(y, y))
    choices = [
        {},
        {"estimator": scaled(LeastSquaresSVC(gamma=0.3 / size)), "whiten": True},
        {"estimator": scaled(SVC())},
        {"estimator": scaled(LeastSquaresSVC())},
        {"estimator": scaled(RIVALS[0])},
        {"estimator": scaled(LeastSquaresSVC(kernel="linear", C=10 / size))},
    ]
    return [decode(X, y, cv=folds, patterns=False, **each).scores.mean() for each in choices]


def scores():
    models = ["Default", "Least squares, whitened", "`SVC`", "Least squares"]
    yield header("Recording", *models, "Shrinkage LDA", "Least squares, linear")
    for name, count in ("Pictures", 8), ("N400", 3), ("Muse", 1), ("Vectorview", 3):
        yield row(name, *cells(measure(count, score_case, name).mean(axis=0)))


def null_case(noise, kind, seed):
    """Return whether the score, and any channel of the pattern, is significant in real noise."""
    name, ch_type, n_samples = NOISES[noise]
    X, y, _ = plant(name, seed, kind=ch_type, n_samples=n_samples)
    model, rng = LeastSquaresSVC(), np.random.default_rng(seed)
    if kind == "Linear":
        model = LeastSquaresSVC(kernel="linear", C=10 / X.shape[1])
    elif kind == "RBF, classes of 3:1":
        y = rng.permutation(len(y)) % 4 == 0
    elif kind == "RBF, four classes":
        y = rng.permutation(len(y)) % 4
    result = decode_array(X, y, estimator=scaled(model), n_permutations=199, rng=seed)
    return (result.p_values <= 0.05).any(), (result.pattern_p_values <= 0.05).any()


def error_rates():
    yield header("Noise", "Model", "Scores", "Pattern")
    first, *others = NOISES
    cases = [
        (first, kind) for kind in ("RBF", "Linear", "RBF, classes of 3:1", "RBF, four classes")
    ]
    for case in cases + [(each, "RBF") for each in others]:
        yield row(*case, *(f"{each:.3f}" for each in measure(500, null_case, *case).mean(0)))


SECTIONS = {
    "least-squares-permutations": permutations,
    "least-squares-grid": grid,
    "least-squares-sizes": sizes,
    "least-squares-scores": scores,
    "least-squares-errors": error_rates,
}

if __name__ == "__main__":
    write_sections(SECTIONS)
