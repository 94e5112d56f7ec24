"""A small result of every kind. Run it to save them as the fixtures of a new file format."""

from pathlib import Path

import mne
import numpy as np
from helpers import make_cap, make_rhythm, plant, scaled_svc
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import confusion_matrix, make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import mne_eap
from mne_eap import GroupResult, decode, searchlight
from mne_eap.io.hdf5 import FORMAT

NAMES = ("é/<b>a</b>", "=b $1 $2")
CHANNELS = ["C3", "Cz", "C4", "Pz"]
TEST = {"n_permutations": 19, "rng": 0}


def make_trials(seed=0):
    """Forty trials on four channels, with an effect on C3 at 20 and 30 ms."""
    epochs = make_cap(40, 5, seed).pick(CHANNELS)
    plant(epochs, ["C3"], [2, 3], 3e-6)
    epochs.event_id = dict(zip(NAMES, (1, 2), strict=True))
    return epochs


def make_group(analyse=decode, **options):
    group = GroupResult([analyse(make_trials(seed), cv=2, **options) for seed in range(6)])
    group.cluster_test(rng=0)
    return group


def make_study():
    """Named subjects, one with a bad channel, and everything that a group can keep."""
    subjects = {name: make_trials(seed) for seed, name in enumerate([*NAMES, *"cdef"])}
    subjects[NAMES[0]].info["bads"] = ["Cz"]
    group = GroupResult({name: decode(each, cv=2) for name, each in subjects.items()})
    group.cluster_test(rng=0)
    group.pattern_test(radius=0.1, rng=0)
    group.estimate_latencies(n_resamples=50, rng=0)
    return group


def tuned():
    grid = {"svc__gamma": ["scale", 0.1], "svc__class_weight": [None, dict.fromkeys(NAMES, 2)]}
    scoring = {"z/first": "roc_auc", "a": "accuracy"}
    search = GridSearchCV(scaled_svc(), grid, cv=2)
    return decode(
        make_trials(), estimator=search, scoring=scoring, intervals=[(0, 0.01), (0.02, None)]
    )


def power():
    epochs = make_trials()
    values = epochs.get_data()[:, :, None] ** 2 * np.array([1, 2])[:, None]
    tfr = mne.time_frequency.EpochsTFRArray(
        epochs.info, values, epochs.times, np.array([6.0, 12.0])
    )
    return decode(tfr, np.arange(40) % 2 == 1, generalize=True, cv=2, **TEST)


def sources():
    vertices = [np.array([2, 5]), np.array([1, 7])]
    estimates = [
        mne.SourceEstimate(each, vertices, 0, 0.01, "s") for each in make_trials().get_data()
    ]
    return searchlight(estimates, np.arange(40) % 2, patches=[[0, 1], [3, 2]], cv=2)


def comparison():
    X, y = make_trials().get_data()[..., 2], np.arange(40) % 2
    return mne_eap.compare_explainers(scaled_svc().fit(X, y), X, y, ["haufe", "eap"])


KINDS = {
    "decoding": lambda: decode(make_trials(), contrast=NAMES, generalize=True, **TEST),
    "tuned": tuned,
    "classes": lambda: decode(make_trials(), np.arange(40) % 4, cv=2, window=0.02),
    "regression": lambda: decode(
        make_trials(),
        np.arange(40) % 2,
        estimator=make_pipeline(StandardScaler(), SVR()),
        scoring="r2",
    ),
    "bare": lambda: decode(
        1e6 * make_trials().get_data(), np.arange(40) % 2, estimator=RidgeClassifier()
    ),
    "transfer": lambda: decode(make_trials(), test=make_trials(1).crop(0.02), generalize=True),
    "power": power,
    "searchlight": lambda: searchlight(make_trials(), radius=0.075, cv=2, **TEST),
    "sources": sources,
    "group": make_group,
    "searchlights": lambda: make_group(searchlight, radius=0.075),
    "clusters": lambda: make_group().test,
    "study": make_study,
    "difference": lambda: make_group().compare(make_group(picks=["Cz", "C4"]), paired=True),
    "latencies": lambda: make_study().latencies,
    "subjects": lambda: decode(
        {name: make_trials(seed) for seed, name in enumerate(NAMES)}, confounds=np.arange(80) % 3
    ),
    "subpatterns": lambda: mne_eap.find_subpatterns(make_trials(), contrast=NAMES, interval=0.02),
    "comparison": comparison,
    "copies": lambda: decode(make_trials()[np.r_[0:40, 0:10]], **TEST),
    "matrix": lambda: decode(make_trials(), scoring=make_scorer(confusion_matrix)),
    "rhythms": lambda: decode(
        make_rhythm(20, 140)[0],
        features="covariance",
        bands={NAMES[0]: (15, 25), "gamma": (30, 40)},
        window=0.7,
        step=0.7,
        cv=2,
        **TEST,
    ),
    "waveforms": lambda: decode(
        make_trials(), features="samples", intervals=[(0, 0.01), (0.02, None)], cv=2, **TEST
    ),
    "conditions": lambda: decode(
        make_trials(),
        np.arange(40) % 5,
        contrast=(3, 0, 4, 1),
        estimator=make_pipeline(StandardScaler(), mne_eap.LeastSquaresSVC()),
        patterns=[(0, 4)],
        cv=2,
        **TEST,
    ),
    "generalizing searchlight": lambda: searchlight(
        make_trials(), radius=0.075, cv=2, generalize=True, features="samples", window=0.03
    ),
}

if __name__ == "__main__":
    import tarfile
    import tempfile

    archive = Path(__file__).parent / "saved" / f"format-{FORMAT}.tar.xz"
    with tempfile.TemporaryDirectory() as folder, tarfile.open(archive, "x:xz") as tar:
        for name, make in KINDS.items():
            result, file = make(), Path(folder, name)
            result.save(file.with_suffix(".h5"))
            result.to_data_frame().to_csv(file.with_suffix(".csv"))
            if hasattr(result, "patterns"):
                np.save(file.with_suffix(".npy"), result.patterns)
            if name == "conditions":
                np.savez(file, rdm=result.get_rdm(), confusion=result.get_confusion())
        for file in sorted(Path(folder).iterdir()):
            tar.add(file, file.name)
