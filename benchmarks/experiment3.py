"""Experiment 3 of doi:10.1016/j.eswa.2024.123993: famous against scrambled faces.

It writes the paper's Figures 6 (EEG) and 7 (magnetometers), the mean importances behind them, and
each fit's accuracy and times. Missing runs are downloaded: 85 GB for all 16 subjects.
"""

import argparse
import warnings
from collections import defaultdict
from functools import partial
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

import mne_eap
from mne_eap.comparison import LOCAL, METHODS, import_optional
from mne_eap.datasets import DELAY
from mne_eap.viz.figure import mark_simulated

INTERVALS = [(0.080, 0.135), (0.145, 0.190)]
KERNELS = {"rbf": "RBF", "poly": "Polynomial", "sigmoid": "Sigmoid"}
FIGURES = {"eeg": 6, "mag": 7}


def read_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder for the results")
    parser.add_argument("--subjects", type=int, nargs="+", default=range(1, 17))
    parser.add_argument("--runs", type=int, nargs="+", help="default: all six")
    parser.add_argument("--path", help="the dataset, or the folder for it; default: MNE's")
    parser.add_argument("--cache", help="the folder for the epochs; default: beside the dataset")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--explained", type=int, default=100, help="trials for LIME and SHAP")
    parser.add_argument(
        "--from-trigger",
        action="store_true",
        help="count the paper's intervals from the trigger, 34.5 ms before the picture",
    )
    options = parser.parse_args()
    if options.out.exists() and any(options.out.iterdir()):
        parser.error(f"{options.out} is not empty.")
    for method in set(options.methods) & set(LOCAL):
        import_optional(method)
    return options


def explain_subject(epochs, subject, options):
    """Yield each case, the accuracy of its tuned model, and its comparison."""
    y = epochs.events[:, 2]
    for kind, interval, kernel in product(FIGURES, INTERVALS, KERNELS):
        X = epochs.copy().pick(kind).crop(*interval, verbose="error").get_data().mean(axis=-1)
        model = mne_eap.KernelModel(mne_eap.make_grid_search(X.shape[1], kernel)).fit(X, y)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            comparison = mne_eap.compare_explainers(
                model, X, y, options.methods, n_explained=options.explained, rng=subject
            )
        yield (kind, interval, kernel), model.model_.best_score_, comparison


def describe(interval):
    return "{:.0f}-{:.0f} ms".format(*1e3 * np.array(interval))


def draw(means, info, kind, title):
    cases = list(product(INTERVALS, KERNELS))
    n_methods = len(means[kind, *cases[0]])
    figure = plt.figure(figsize=(1.3 * n_methods + 1.5, 8.5), layout="constrained")
    rows = figure.subplots(len(cases), n_methods, squeeze=False)
    for axes, (interval, kernel) in zip(rows, cases, strict=True):
        mne_eap.plot_importances(means[kind, interval, kernel], info, axes=axes, show=False)
        axes[0].set_ylabel(f"{describe(interval)}\n{KERNELS[kernel]}")
    figure.suptitle(title)
    return figure


def main(options):
    options.out.mkdir(parents=True, exist_ok=True)
    importances, fits, responses = defaultdict(list), [], []
    subjects = sorted(set(options.subjects))
    load = partial(
        mne_eap.load_wakeman_henson, runs=options.runs, path=options.path, cache=options.cache
    )
    for subject in subjects:  # first, so that a failed download loses no explanation
        load(subject)
    for subject in subjects:
        epochs = load(subject)[["famous", "scrambled"]]
        if options.from_trigger:
            epochs.shift_time(DELAY)
        responses.append(epochs.average())
        for case, accuracy, comparison in explain_subject(epochs, subject, options):
            importances[case].append(comparison.importances)
            fit = (subject, case[0], describe(case[1]), case[2], accuracy)
            for method, values in comparison.importances.items():
                cost = (comparison.seconds[method], comparison.n_explained[method])
                fits.append((*fit, method, *cost, not values.any()))
    columns = "subject sensors interval kernel tuning_accuracy method seconds n_explained empty_map"
    table = pd.DataFrame(fits, columns=columns.split())
    table.to_csv(options.out / "fits.tsv", sep="\t", index=False)

    means = {
        case: {method: np.mean([each[method] for each in found], axis=0) for method in found[0]}
        for case, found in importances.items()
    }
    for kind, number in FIGURES.items():
        info = responses[0].copy().pick(kind).info
        found = mne_eap.find_intervals(responses, tmax=0.3, picks=kind)
        print(f"Components in the {kind} field power:", ", ".join(map(describe, found)))
        title = mark_simulated(
            f"Famous against scrambled, {kind}: mean of {len(responses)} subjects", info
        )
        draw(means, info, kind, title).savefig(options.out / f"figure-{number}.png", dpi=150)
        tables = {
            (describe(interval), kernel): pd.DataFrame(means[kind, interval, kernel], info.ch_names)
            for interval, kernel in product(INTERVALS, KERNELS)
        }
        table = pd.concat(tables, names=["interval", "kernel", "channel"])
        table.to_csv(options.out / f"figure-{number}.tsv", sep="\t")


if __name__ == "__main__":
    main(read_arguments())
