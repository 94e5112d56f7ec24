"""The translation of command-line options into a call of ``decode``."""

from argparse import Namespace
from typing import Any

import mne
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ..analyses.decode import decode
from ..estimators.adaptive import GAMMAS, WHITENED
from ..estimators.least_squares import LeastSquaresSVC
from ..estimators.search import make_grid_search
from ..io.bands import name_band
from ..io.features import FeatureLayout, resolve_picks
from ..io.text import list_some
from ..io.trials import read_trials
from ..results.decoding import DecodingResult


def analyse(epochs: mne.BaseEpochs, options: Namespace) -> DecodingResult:
    """Decode one subject."""
    if options.picks:
        _check_picks(epochs, options.picks)
    n_channels = len(resolve_picks(epochs.info, options.picks, len(epochs.ch_names))[0])
    return decode(
        epochs,
        contrast=options.contrast,
        estimator=_make_model(options, epochs, n_channels),
        cv=options.folds,
        n_repeats=options.repeats or 1,
        groups=_read_groups(epochs, options.groups, options.randomised),
        generalize=options.generalize,
        n_permutations=options.permutations,
        whiten=options.least_squares and options.kernel is None,
        picks=options.picks,
        window=options.window,
        step=options.step,
        intervals=options.interval,
        features=options.features,
        bands=_read_bands(options.band),
        n_jobs=options.jobs,
        rng=options.seed,
        verbose="warning" if options.quiet else "info",
    )


def _read_bands(words: list[list[str]] | None) -> dict[str, tuple[float, float]] | None:
    bands = {}
    for own in words or []:
        try:
            low, high = map(float, own[len(own) == 3 :])
        except ValueError:
            raise ValueError(
                "--band takes two frequencies in Hz, after an optional name, as in "
                f"--band alpha 8 13; got {' '.join(own)}."
            ) from None
        if (name := own[0] if len(own) == 3 else name_band(low, high)) in bands:
            raise ValueError(f"The band {name} is given twice. Give each --band a different name.")
        bands[name] = (low, high)
    return bands or None


def _make_model(
    options: Namespace, epochs: mne.BaseEpochs, n_channels: int
) -> BaseEstimator | None:
    kernel = options.kernel
    if options.least_squares and kernel is None and options.features == "covariance":
        kernel = "linear"
    if options.tune:
        search = make_grid_search(n_channels, kernel or "rbf")
        if options.least_squares:
            machine = LeastSquaresSVC(kernel=kernel or "rbf", class_weight="balanced")
            search.set_params(estimator__svc=machine)
        return search
    if kernel is None and not options.least_squares:
        return None
    layout = FeatureLayout.of(
        read_trials(epochs),
        options.picks,
        options.window,
        options.step,
        options.interval,
        options.features,
    )
    n_features = layout.n_features
    params: dict[str | None, dict[str, Any]] = {
        None: {"gamma": GAMMAS[WHITENED] / n_features},  # on whitened channels
        # With scikit-learn's defaults, the polynomial and sigmoid kernels cannot detect a
        # difference in variance, and the linear kernel is slow.
        "poly": {"coef0": 1.0},
        "sigmoid": {"coef0": -1.0, "gamma": 0.3 / n_features, "C": 10.0},
        "linear": {"C": 1 / n_features},
    }
    kind = LeastSquaresSVC if options.least_squares else SVC
    return make_pipeline(StandardScaler(), kind(kernel=kernel or "rbf", **params.get(kernel, {})))


def _read_groups(epochs: mne.BaseEpochs, name: str | None, randomised: bool) -> Any:
    if name is None:
        return np.arange(len(epochs)) if randomised else None
    if randomised:
        raise ValueError("--randomised makes each trial its own group, so leave out --groups.")
    return name


def _check_picks(epochs: mne.BaseEpochs, picks: list[str]) -> None:
    """Raise an error unless the picks are all channel types or all channel names of ``epochs``."""
    kinds = epochs.get_channel_types(unique=True)
    kinds = sorted({*kinds, "meg"} if {"mag", "grad"} & set(kinds) else kinds)
    if not (set(picks) <= set(kinds) or set(picks) <= set(epochs.ch_names)):
        raise ValueError(
            f"--picks takes either types ({list_some(kinds)}) or names "
            f"({list_some(epochs.ch_names)}); got {' '.join(picks)}."
        )
