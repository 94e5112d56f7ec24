"""Reproduce Figures 2-5 and Table 1 of doi:10.1016/j.eswa.2024.123993 on simulated data (Linux).

It needs the explainers extra and two idle cores, and writes doc/paper.md and its figures.
"""

import time
import warnings
from itertools import product
from typing import NamedTuple

import mne
import numpy as np
from joblib import Parallel, delayed
from machine import on_cores
from page import choose, header, row, write_section
from paper_figures import draw_figures
from scipy.stats import wilcoxon
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from mne_eap import (
    ExplainerComparison,
    KernelModel,
    compare_explainers,
    make_grid_search,
    score_importance,
    simulate_paper,
)
from mne_eap.comparison import LOCAL, METHODS
from mne_eap.estimators.factory import make_fitter
from mne_eap.estimators.patterns import Request
from mne_eap.simulation.paper import PEAK
from mne_eap.viz import topomaps

SEEDS = range(5000, 5012)  # none was used to develop the method
N_TIMED_TRIALS = 3
KERNELS = {"rbf": "RBF", "poly": "Polynomial", "sigmoid": "Sigmoid"}
CASES = list(product((1, 2), KERNELS))
TITLES = [topomaps.TITLES[method] for method in METHODS]


class Outcome(NamedTuple):
    """One data set, explained through one kernel."""

    info: mne.Info
    weights: np.ndarray
    distractor: np.ndarray
    accuracy: float
    first_axis: float
    comparison: ExplainerComparison


def fit(experiment, kernel, seed):
    warnings.simplefilter("ignore", ConvergenceWarning)  # Algorithm 1 diverging is a result
    epochs, truth = simulate_paper(experiment, rng=seed)
    X, *maps = (
        each.crop(*PEAK).get_data().mean(axis=-1)
        for each in (epochs, truth.spread, truth.distractor)
    )
    y = epochs.events[:, 2]
    model = None if kernel is None else make_grid_search(X.shape[1], kernel)
    return KernelModel(model).fit(X, y), X, y, epochs.info, maps


def explain(experiment, kernel, seed):
    model, X, y, info, maps = fit(experiment, kernel, seed)
    comparison = compare_explainers(model, X, y, "all", rng=seed)
    first_axis = np.linalg.eigh(np.corrcoef(X.T))[1][:, -1]
    unlabelled = score_importance(first_axis, maps[0])["rank_correlation"]
    return Outcome(info, *maps, model.model_.best_score_, unlabelled, comparison)


def explain_all():
    run = Parallel(n_jobs=-1)
    return {case: run(delayed(explain)(*case, seed) for seed in SEEDS) for case in CASES}


def score_all(outcomes, measure):
    """Return an array (n_methods, n_data_sets) for each case."""
    return {
        case: np.transpose(
            [[s[measure] for s in each.comparison.score(each.weights).values()] for each in sets]
        )
        for case, sets in outcomes.items()
    }


def label(case):
    return case[0], KERNELS[case[1]]


def means_table(scores):
    """Also count the data sets in which each rival beats EAP, and test the difference."""
    yield header("Simulation", "Kernel", *TITLES)
    n_tests = len(CASES) * (len(METHODS) - 1)
    for case, (ours, *rivals) in scores.items():
        cells = []
        for rival in rivals:
            differs = any(ours - rival) and n_tests * wilcoxon(ours - rival).pvalue <= 0.05
            cells.append(f"{rival.mean():.2f}{'†' * int(differs)} ({np.sum(rival > ours)})")
        yield row(*label(case), f"{ours.mean():.2f}", *cells)


def fits_table(outcomes):
    yield header(
        "Simulation",
        "Kernel",
        "Best accuracy of the search",
        "Algorithm 1 diverged in",
        "First principal axis",
    )
    for case, sets in outcomes.items():
        accuracy = np.mean([each.accuracy for each in sets])
        failures = sum(not each.comparison.importances["algorithm1"].any() for each in sets)
        yield row(
            *label(case),
            f"{accuracy:.2f}",
            f"{failures} of {len(sets)}",
            f"{np.mean([each.first_axis for each in sets]):.3f}",
        )


def time_case(experiment, kernel, seed):
    """Return seconds: each method on scikit-learn's model, then two timings on the engine."""
    model, X, y, *_ = fit(experiment, kernel, seed)
    plain = clone(model.model_.estimator).set_params(**model.model_.best_params_)
    fitter = make_fitter(plain, y, 2, {})
    plain.fit(X, y)
    compare_explainers(model, X, y, "all", n_explained=1)  # loads what the first call would load
    whole = compare_explainers(plain, X, y, "all", n_explained=N_TIMED_TRIALS, rng=seed)
    seconds = {name: whole.seconds[name] * len(X) / whole.n_explained[name] for name in METHODS}
    for name in ("eap", "algorithm1"):  # too short to time once
        runs = [compare_explainers(plain, X, y, name, rng=seed) for _ in range(25)]
        seconds[name] = np.median([each.seconds[name] for each in runs])
    extra = [time_fit(fitter, X, Request()) - time_fit(fitter, X, None) for _ in range(100)]
    on_engine = compare_explainers(model, X, y, "permutation").seconds["permutation"]
    return [*seconds.values(), np.median(extra), on_engine]


def time_fit(fitter, X, request):
    start = time.perf_counter()
    fitter.fit_block(X[np.newaxis], patterns=request)
    return time.perf_counter() - start


def time_all():
    seconds = on_cores(1, time_case, [(*case, SEEDS[0]) for case in CASES])
    return dict(zip(CASES, seconds, strict=True))


def times_table(times):
    marks = ["*" * (name in LOCAL) for name in METHODS]
    yield header("Simulation", "Kernel", *map(str.__add__, TITLES, marks, strict=True))
    for case, seconds in times.items():
        yield row(*label(case), *(f"{float(f'{each:.2g}'):g}" for each in seconds[: len(METHODS)]))


def ratios_table(times):
    yield header("Simulation", "Kernel", "Both on `SVC`", "EAP within a fit", "Both on the engine")
    for case, seconds in times.items():
        ours, theirs = seconds[0], seconds[list(METHODS).index("permutation")]
        within, on_engine = seconds[-2:]
        ratios = theirs / ours, theirs / within, on_engine / within
        yield row(*label(case), *(f"{each:.0f}x" for each in ratios))


def pattern_case(experiment, kernel, seed):
    """Score the pattern of a tuned SVM, or with no ``kernel`` that of the default model."""
    model, X, y, _, maps = fit(experiment, kernel, seed)
    return list(compare_explainers(model, X, y, ["eap"]).score(maps[0])["eap"].values())


def patterns_table():
    yield header("Simulation", "Model", "Rank correlation", "ROC AUC")
    for experiment, kernel in product((1, 2), (None, *KERNELS)):
        scores = Parallel(-1)(delayed(pattern_case)(experiment, kernel, seed) for seed in SEEDS)
        name = KERNELS.get(kernel, "Default")
        yield row(experiment, name, *(f"{each:.3f}" for each in np.mean(scores, axis=0)))


def report_maps(outcomes):
    scores = {name: score_all(outcomes, name) for name in ("rank_correlation", "roc_auc")}
    write_section("fits", fits_table(outcomes))
    for measure, values in scores.items():
        write_section(measure, means_table(values))
    draw_figures(outcomes, scores, KERNELS, TITLES)


def report_times(times):
    write_section("times", times_table(times))
    write_section("ratios", ratios_table(times))


if __name__ == "__main__":
    parts = choose(["patterns", "maps", "times"])
    if "patterns" in parts:
        write_section("patterns", patterns_table())
    if "maps" in parts:
        report_maps(explain_all())
    if "times" in parts:
        report_times(time_all())
