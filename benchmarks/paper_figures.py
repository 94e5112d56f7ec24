"""Figures 2-5 of doi:10.1016/j.eswa.2024.123993, from what paper.py measures."""

import matplotlib.pyplot as plt
import numpy as np
from page import DOC

from mne_eap import plot_importances


def draw_figures(outcomes, scores, kernels, titles):
    def maps(figure, experiment, sets):
        rows = figure.subplots(len(kernels), len(titles) + experiment)
        for axes, (kernel, name) in zip(rows, kernels.items(), strict=True):
            chosen = outcomes[experiment, kernel][sets]
            shown = {"Truth": chosen[0].weights, "Distractor": chosen[0].distractor}
            shown = dict(list(shown.items())[:experiment]) | {
                method: np.mean([each.comparison.importances[method] for each in chosen], axis=0)
                for method in chosen[0].comparison.importances
            }
            plot_importances(shown, chosen[0].info, axes=axes, show=False)
            axes[0].set_ylabel(name)

    def boxes(figure, experiment, measure, name):
        axes = figure.subplots(1, len(kernels), sharey=True)
        for ax, (kernel, title) in zip(axes, kernels.items(), strict=True):
            ax.boxplot(scores[measure][experiment, kernel].T, medianprops={"color": "C0", "lw": 2})
            ax.set_xticklabels(titles, rotation=35, ha="right", rotation_mode="anchor")
            ax.set_title(title, fontsize="medium")
            ax.grid(axis="y", alpha=0.3)
        axes[0].set_ylabel(name)

    first, every = slice(1), slice(None)
    for number, experiment, sets, what in ((2, 1, first, "first"), (3, 2, every, "mean")):
        figure = new_figure(7.2)
        above, below = figure.subfigures(2, height_ratios=(3, 2))
        above.suptitle(f"A. Simulation {experiment}: the {what} of the data sets")
        maps(above, experiment, sets)
        below.suptitle("B. Each data set")
        boxes(below, experiment, "rank_correlation", "Rank correlation")
        save(figure, number)

    figure = new_figure(5.6)
    for experiment, part in enumerate(figure.subfigures(2), 1):
        part.suptitle(f"{'AB'[experiment - 1]}. Simulation {experiment}")
        boxes(part, experiment, "roc_auc", "ROC AUC")
    save(figure, 4)

    figure = new_figure(4.2)
    figure.suptitle("Simulation 2: the first of the data sets")
    maps(figure, 2, first)
    save(figure, 5)


def new_figure(height):
    return plt.figure(figsize=(10.5, height), layout="constrained")


def save(figure, number):
    figure.savefig(DOC / "figures" / f"paper-{number}.png", dpi=90)
    plt.close(figure)
