"""Seeded results of every path through the package, which a change of design must not alter.

Run this file to pin them again, after a change of method.
"""

from pathlib import Path

import numpy as np
import pytest
from helpers import make_cap, plant, scaled_svc
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler
from sklearn.svm import SVC, SVR, NuSVC

from mne_eap import EAPGeneralizingEstimator, decode, searchlight

FILE = Path(__file__).parent / "saved" / "pinned.npz"
CHANNELS = ["F3", "Fz", "C3", "Cz", "C4", "Pz"]
TEST = {"n_permutations": 5, "rng": 0}
EXACT = {"tol": 1e-6}  # so that rounding cannot move the solution
MODEL = scaled_svc(**EXACT)


def make_trials(seed=0):
    """A shift, then a difference in variance, and one artefact."""
    epochs = make_cap(80, 5, seed).pick(CHANNELS)
    plant(epochs, ["C3", "Cz"], [1, 2])
    plant(epochs, ["Cz", "Pz"], [3, 4], 3e-6, spread=True)
    epochs.get_data(copy=False)[7] *= 9
    return epochs


def analyse(function=decode, y=None, estimator=MODEL, **options):
    result = function(make_trials(), y, estimator=estimator, **options)
    found = {"scores": result.scores, "patterns": 1e6 * result.patterns}
    for name in ("decision_values", "null_scores", "pattern_p_values"):
        if (values := getattr(result, name, None)) is not None:
            found[name] = values
    return found


def slide(y=None, model=MODEL, weights=None, **options):
    params = {} if weights is None else {"sample_weight": weights}
    fitted = EAPGeneralizingEstimator(model, **options).fit(make_trials(), y, **params)
    return {
        "values": fitted.decision_function(make_trials(1)[:6]),
        "patterns": 1e6 * fitted.patterns_,
        "preimages": 1e6 * fitted.preimages_,
        "shift_share": fitted.diagnostics_["shift_share"],
        "n_artefacts": fitted.diagnostics_["n_artefacts"],
    }


TRIALS = np.arange(80)
JOBS = {
    "decode": lambda: analyse(contrast=("a", "b"), **TEST),
    "default": lambda: analyse(estimator=None, **TEST),
    "generalize": lambda: analyse(generalize=True, window=0.02, **TEST),
    "classes": lambda: analyse(y=TRIALS % 4, **TEST),
    "groups": lambda: analyse(groups=TRIALS // 20, cv=4, **TEST),
    "repeats": lambda: analyse(n_repeats=2, rng=0),
    "pseudo": lambda: analyse(pseudo_trials=2, **TEST),
    "whiten": lambda: analyse(whiten=True, **TEST),
    "transfer": lambda: analyse(test=make_trials(1), **TEST),
    "paper": lambda: analyse(method="paper", intervals=[(0.01, 0.02)], rng=0),
    "regression": lambda: analyse(
        y=TRIALS % 2 + np.sin(TRIALS) / 2,
        estimator=make_pipeline(StandardScaler(), SVR(**EXACT)),
        **TEST,
    ),
    "tuned": lambda: analyse(
        estimator=GridSearchCV(MODEL, {"svc__C": [0.3, 3], "svc__gamma": [0.03, 0.3]}, cv=2), **TEST
    ),
    "pca": lambda: analyse(estimator=make_pipeline(StandardScaler(), PCA(4), SVC(**EXACT)), **TEST),
    "nu": lambda: analyse(estimator=make_pipeline(StandardScaler(), NuSVC(**EXACT)), **TEST),
    "searchlight": lambda: analyse(searchlight, radius=0.075, **TEST),
    "whitened searchlight": lambda: analyse(searchlight, radius=0.075, whiten=True, cv=2),
    "sliding": slide,
    "weights": lambda: slide(weights=TRIALS % 3),
    "linear": lambda: slide(model=scaled_svc(kernel="linear", **EXACT)),
    "polynomial": lambda: slide(
        model=make_pipeline(RobustScaler(), SVC(kernel="poly", degree=2, coef0=1, **EXACT))
    ),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("job", JOBS)
def test_seeded_results_stay_as_they_were(job):
    found = {f"{job}: {name}": values for name, values in JOBS[job]().items()}
    with np.load(FILE) as pinned:
        assert set(found) == {key for key in pinned if key.startswith(f"{job}: ")}
        for key, values in found.items():
            assert_allclose(values, pinned[key], atol=5e-3, err_msg=key)


if __name__ == "__main__":
    np.savez_compressed(
        FILE,
        **{f"{job}: {name}": each for job, run in JOBS.items() for name, each in run().items()},
    )
