"""The jobs that are timed. Each prepares one contender, and returns the call to time."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sklearn.svm
import sklearnex.svm
from joblib import Parallel, delayed
from mne.decoding import GeneralizingEstimator, SlidingEstimator, cross_val_multiscore
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mne_eap import EAPGeneralizingEstimator, EAPSlidingEstimator, decode, searchlight
from mne_eap.analyses.decode import plan

GRID = {"svc__C": [0.1, 1, 10, 100], "svc__gamma": [1e-4, 1e-3, 1e-2, 1e-1]}


class Contender(NamedTuple):
    """A library of SVMs, the estimators that slide them, and the cores to spread them over."""

    svms: Any
    sliding: type
    generalizing: type
    n_jobs: int
    classifier: Any = None  # to stand in for the SVM; "default" is the default of mne-eap

    @property
    def is_ours(self):
        """Whether it has patterns to compute as well."""
        return self.sliding is EAPSlidingEstimator

    def model(self, kind="SVC", n_components=None, **params):
        """Return an SVM after a scaler, and after a PCA if it has ``n_components``."""
        if self.classifier == "default":
            return None
        reduction = [PCA(n_components)] if n_components else []
        last = self.classifier or getattr(self.svms, kind)(**params)
        return make_pipeline(StandardScaler(), *reduction, last)


def ours(n_jobs):
    return Contender(sklearn.svm, EAPSlidingEstimator, EAPGeneralizingEstimator, n_jobs)


def libsvm(n_jobs):
    return Contender(sklearn.svm, SlidingEstimator, GeneralizingEstimator, n_jobs)


def intelex(n_jobs):
    return Contender(sklearnex.svm, SlidingEstimator, GeneralizingEstimator, n_jobs)


class Timed(NamedTuple):
    """The call to time, and how to turn what it returns into numbers to compare."""

    run: Callable[[], Any]
    read: Callable[[Any], np.ndarray] = np.asarray


def fit(who, X, y, kind="SVC", **params):
    if kind == "SVC":
        params["decision_function_shape"] = "ovo"  # votes would jump where a value is near zero
    estimator = who.sliding(who.model(kind, **params), n_jobs=who.n_jobs)

    def run():
        estimator.fit(X, y)
        return estimator.patterns_ if who.is_ours else None

    method = estimator.decision_function if kind == "SVC" else estimator.predict
    return Timed(run, lambda _: method(X[:50]))


def cross_validate(who, X, y, generalize=False, **params):
    # A peer does best with the same work in each process, which five folds on two cores are not.
    slider = who.generalizing if generalize else who.sliding
    estimator = slider(who.model(**params), "roc_auc", who.n_jobs)
    return Timed(lambda: cross_val_multiscore(estimator, X, y, cv=5))


def decode_over_time(who, X, y, generalize=False, patterns=True, **params):
    if not who.is_ours:
        return cross_validate(who, X, y, generalize, **params)

    options = {"estimator": who.model(**params), "generalize": generalize, "patterns": patterns}
    run = partial(decode, X, y, cv=5, n_jobs=who.n_jobs, **options)
    return Timed(run, lambda result: result.scores)


def apply(who, X, y, method):
    """Fit the trials, and time a method on as many others, made by adding noise to them."""
    estimator = who.sliding(who.model(), n_jobs=who.n_jobs).fit(X, y)
    others = X + X.std(axis=0) / 2 * np.random.default_rng(0).standard_normal(X.shape)
    arguments = [others, y][: 2 if method == "score" else 1]
    return Timed(lambda: getattr(estimator, method)(*arguments))


def generalize(who, X, y):
    """Train on four fifths of the trials, and score the rest at every time."""
    estimator, split = who.generalizing(who.model(), "roc_auc", who.n_jobs), len(y) * 4 // 5
    return Timed(lambda: estimator.fit(X[:split], y[:split]).score(X[split:], y[split:]))


def tune(who, X, y):
    """Search a grid in each window; the result is the score of each candidate."""
    estimator = who.sliding(GridSearchCV(who.model(), GRID, cv=5), n_jobs=who.n_jobs)

    def read(fitted):
        return np.array([each.cv_results_["mean_test_score"] for each in fitted.estimators_])

    return Timed(lambda: estimator.fit(X, y), read)


def scan(who, X, y):
    """Cross-validate around each channel, on eight of them as in MNE's adjacency."""
    patches = (np.arange(X.shape[1])[:, np.newaxis] + np.arange(8)) % X.shape[1]
    if who.is_ours:
        run = partial(searchlight, X, y, estimator=who.model(), patches=patches, n_jobs=who.n_jobs)
        return Timed(run, lambda lights: lights.scores.mean(axis=0))
    slider = SlidingEstimator(who.model(), "roc_auc", verbose=False)
    score, parallel = delayed(cross_val_multiscore), Parallel(who.n_jobs)
    return Timed(
        lambda: parallel(score(slider, X[:, patch], y, cv=5) for patch in patches),
        lambda scores: np.mean(scores, axis=1),
    )


def permute(who, X, y, count=100, **options):
    """Find each permutation's largest mean score. The peers shuffle as mne-eap does."""
    if who.is_ours:
        options |= {"estimator": who.model(), "n_permutations": count, "rng": 0}
        run = partial(decode, X, y, n_jobs=who.n_jobs, **options)
        return Timed(run, lambda result: result.null_scores)
    orders = plan(X, y, n_permutations=count, rng=0).permutations.orders
    slider = SlidingEstimator(who.model(), "roc_auc", verbose=False)
    score, parallel = delayed(cross_val_multiscore), Parallel(who.n_jobs)
    return Timed(
        lambda: parallel(score(slider, X[order], y, cv=5) for order in orders),
        lambda scores: np.mean(scores, axis=1).reshape(count, -1).max(axis=1),
    )


def one_against_one(kind, X, y, train, test):
    """Fit all the pairs in one call. Turning its decision values into AUCs is not timed."""
    model = make_pipeline(StandardScaler(), kind(decision_function_shape="ovo")).fit(
        X[train], y[train]
    )
    return model.decision_function(X[test]).shape


def pair_by_pair(X, y, train, test, pairs):
    """Return the AUC of an SVC for each of ``pairs``, scaled as all the training trials are."""
    X, aucs = StandardScaler().fit(X[train]).transform(X), []
    for pair in pairs:
        own, tested = (side[np.isin(y[side], pair)] for side in (train, test))
        model = sklearn.svm.SVC(gamma=1 / X.shape[1]).fit(X[own], y[own])
        aucs.append(roc_auc_score(y[tested], model.decision_function(X[tested])))
    return aucs
