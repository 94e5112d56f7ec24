"""Map recovery over gamma, C, trials and noise on simulated data, for doc/trust.md."""

from itertools import pairwise, product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from page import DOC, header, row, write_section
from recovery import SEEDS, cosine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from mne_eap import KernelModel, decode
from mne_eap.simulation.paper import draw_features

EFFECTS = {  # an experiment and the factor on its distractor
    "Simulation 1": (1, 1),
    "Simulation 2": (2, 1),
    "Simulation 2, distractor tripled": (2, 3),
    "ERP effect": ("erp", 1),
}
USUAL = {"gamma": 1, "C": 1, "trials": 1000, "noise": 1}
PLANES = [
    {"C": [0.01, 0.1, 1, 10, 100], "gamma": [0.03, 0.1, 0.3, 1, 3, 10, 30]},
    {"noise": [0.5, 1, 1.5, 2, 3], "trials": [40, 80, 160, 320, 640, 1000, 2000]},
]
NAMES = {"gamma": "gamma / its default", "C": "C", "trials": "Trials", "noise": "Noise / usual"}


def measure(effect, plane, changes):
    setting = USUAL | changes
    model = make_pipeline(StandardScaler(), SVC(gamma=setting["gamma"] / 30, C=setting["C"]))
    rows, (experiment, distractor) = [], EFFECTS[effect]
    for seed in SEEDS:
        X, y, truth = draw_features(
            experiment, seed, setting["trials"], setting["noise"], distractor
        )
        order = np.argsort(y, kind="stable")
        whole, odd, even = (
            KernelModel(model).fit(X[part], y[part]).patterns_
            for part in (order, order[::2], order[1::2])
        )
        auc = decode(X[..., np.newaxis], y, estimator=model, verbose=False).scores.mean()
        agreement = cosine(odd / X.std(axis=0), even / X.std(axis=0))
        found = {"cosine": cosine(whole, truth), "auc": auc, "halves": agreement}
        rows.append({"effect": effect, "plane": plane} | setting | found)
    return rows


def measure_all():
    cells = [
        (effect, index, dict(zip(plane, values, strict=True)))
        for effect in EFFECTS
        for index, plane in enumerate(PLANES)
        for values in product(*plane.values())
    ]
    parts = Parallel(n_jobs=-1)(delayed(measure)(*cell) for cell in cells)
    return pd.DataFrame([each for part in parts for each in part])


def draw(fits):
    figure, rows = plt.subplots(4, 2, figsize=(8.5, 12), layout="constrained")
    for (index, (down, across)), (place, effect) in product(enumerate(PLANES), enumerate(EFFECTS)):
        ax, own = rows[place, index], fits[(fits.plane == index) & (fits.effect == effect)]
        cosines, aucs = (own.pivot_table(name, down, across) for name in ("cosine", "auc"))
        image = ax.imshow(cosines, vmin=0.4, vmax=1, origin="lower", aspect="auto")
        for (y, x), value in np.ndenumerate(cosines):
            style = {"ha": "center", "color": "black" if value > 0.75 else "white"}
            ax.text(x, y, f"{value:.2f}", va="bottom", fontsize=9, **style)
            ax.text(x, y - 0.05, f"({aucs.iloc[y, x]:.2f})", va="top", fontsize=7, **style)
        ax.set_xticks(range(cosines.shape[1]), [f"{each:g}" for each in cosines.columns])
        ax.set_yticks(range(cosines.shape[0]), [f"{each:g}" for each in cosines.index])
        ax.set(xlabel=NAMES[across], ylabel=NAMES[down], title=effect)
    figure.colorbar(
        image, ax=rows, label="Mean absolute cosine with the truth", shrink=0.4, extend="min"
    )
    figure.suptitle("Recovery on simulated data, with the cross-validated AUC in brackets")
    figure.savefig(DOC / "figures" / "trust.png", dpi=90)


def by_band(fits, name, title, edges):
    yield header(title, "Fits", "Median cosine", "Lowest 5%", "Share above 0.9")
    for low, high in pairwise(edges):
        cosines = fits.cosine[(fits[name] > low) & (fits[name] <= high)]
        cells = (cosines.median(), cosines.quantile(0.05), np.mean(cosines > 0.9))
        yield row(f"{low:g} to {high:g}", len(cosines), *(f"{each:.2f}" for each in cells))


def report(fits):
    draw(fits)
    edges = [0, 0.6, 0.7, 0.8, 0.9, 1]
    write_section("auc", by_band(fits, "auc", "Cross-validated AUC", edges))
    edges = [0, 0.5, 0.7, 0.8, 0.9, 1]
    write_section("halves", by_band(fits, "halves", "Cosine between halves", edges))


if __name__ == "__main__":
    report(measure_all())
