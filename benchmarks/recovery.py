"""Measure how well patterns recover what was planted in simulated data."""

import warnings
from itertools import product

import mne
import numpy as np
from page import header, row, write_sections
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from mne_eap import AdaptiveSVC, EAPSlidingEstimator, KernelModel, decode, simulate_faces
from mne_eap.simulation.paper import draw_features

SEEDS = range(2000, 2020)  # none was used to develop the method
CASES = [
    (None, "robust"),
    ({}, "robust"),
    ({"kernel": "poly", "degree": 2, "coef0": 1}, "robust"),
    ({"kernel": "poly", "coef0": 1}, "robust"),
    ({"kernel": "sigmoid", "gamma": 0.01, "coef0": -1}, "robust"),
    ({"gamma": 0.33}, "robust"),
    ({"kernel": "poly"}, "robust"),
    ({"kernel": "sigmoid"}, "robust"),
    ({}, "paper"),
    ({"kernel": "poly"}, "paper"),
]
EFFECTS = [("ERP", "spread", (0.15, 0.19)), ("Spread", "erp", (0.35, 0.45))]


def cosine(found, truth):
    return abs(found @ truth) / (np.linalg.norm(found) * np.linalg.norm(truth) or np.inf)


def single_windows():
    yield header("Model", "Method", "Simulation 1", "Simulation 2", "ERP effect")
    for params, method in CASES:
        last, cells = AdaptiveSVC() if params is None else SVC(**params), []
        pipeline = last if params is None else make_pipeline(StandardScaler(), last)
        for experiment in (1, 2, "erp"):
            cosines, aucs = [], []
            for seed in SEEDS:
                X, y, truth = draw_features(experiment, seed)
                model = KernelModel(pipeline, method=method, rng=seed)
                cosines.append(cosine(model.fit(X, y).patterns_, truth))
                aucs.append(cross_val_score(model, X, y, scoring="roc_auc").mean())
            cells.append(f"{np.mean(cosines):.3f} / {min(cosines):.2f} ({np.mean(aucs):.2f})")
        yield row(f"`{last}`", method, *cells)


def time_courses():
    yield header(
        "Effect",
        "Peak off by",
        "Mean baseline / peak",
        "Sign flips in",
        "Cosine at the peak",
        "Size / truth",
    )
    for effect, other in (("erp", "spread"), ("spread", "erp")):
        rows = []
        for seed in SEEDS:
            epochs, truth = simulate_faces(**{other: 0}, rng=seed)
            pattern = EAPSlidingEstimator().fit(epochs).get_pattern(("face", "scrambled"))
            found, planted = pattern.get_data("eeg"), getattr(truth, effect).get_data("eeg")
            size, true_size = np.linalg.norm(found, axis=0), np.linalg.norm(planted, axis=0)
            peak = true_size.argmax()
            signs = np.sign(planted[:, peak] @ found[:, true_size > true_size.max() / 4])
            rows.append(
                [
                    1e3 * abs(pattern.times[size.argmax()] - pattern.times[peak]),
                    size[pattern.times < 0].mean() / size.max(),
                    np.count_nonzero(np.diff(signs)),
                    cosine(found[:, peak], planted[:, peak]),
                    size[peak] / true_size[peak],
                ]
            )
        flips = sum(each[2] > 0 for each in rows)
        (lag, baseline, _, _, high), (*_, worst, low) = np.max(rows, 0), np.min(rows, 0)
        name, size = {"erp": "ERP", "spread": "Spread"}[effect], f"{low:.2f} to {high:.2f}"
        yield row(
            name,
            f"{lag:.0f} ms",
            f"{baseline:.2f}",
            f"{flips} of {len(rows)}",
            f"{worst:.3f}",
            size,
        )


def scores():
    yield header("Effect", "Trials", "Default", "Plain `SVC`")
    for (name, other, span), n_trials in product(EFFECTS, (200, 580)):
        aucs = []
        for seed in SEEDS:
            epochs, _ = simulate_faces(n_trials, **{other: 0}, sfreq=50.0, rng=seed)
            during = (span[0] <= epochs.times) & (epochs.times <= span[1])
            for model in (None, make_pipeline(StandardScaler(), SVC())):
                result = decode(epochs, estimator=model, patterns=False)
                aucs.append(result.scores[:, during].mean())
        yield row(name, n_trials, *(f"{each:.3f}" for each in np.reshape(aucs, (-1, 2)).mean(0)))


if __name__ == "__main__":
    mne.set_log_level("warning")
    warnings.simplefilter("ignore", ConvergenceWarning)  # a diverged run counts as cosine 0
    write_sections({"windows": single_windows, "courses": time_courses, "simulated-scores": scores})
