"""The fields of a result that describe its analysis: folds, chance level and settings."""

from functools import cache
from importlib.metadata import version
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, is_classifier
from sklearn.svm import SVC, SVR, NuSVC, NuSVR

from ..core.kernels import KERNEL_NAMES
from ..estimators import inspection
from ..estimators.adaptive import COSTS, GAMMAS, AdaptiveSVC
from ..estimators.factory import COVARIANCE_SVM, SAMPLES_SVM
from ..estimators.least_squares import LeastSquaresSVC
from ..estimators.scoring import own_scoring
from ..estimators.search import ChannelGrid
from ..io.labels import count_classes
from ..io.messages import at_level, logger
from ..results.methods import describe_dependence, describe_filters
from ..results.result import RANGES, UNBOUNDED
from ..version import __version__
from .analysis import Analysis
from .dependence import first_trials
from .metrics import digest, find_chance


def describe(analysis: Analysis) -> dict[str, Any]:
    """Return the result's fields that are known before fitting; log filters and dependence."""
    train, test, model, folds = analysis.training, analysis.held_out, analysis.model, analysis.folds
    scorer = next(iter(analysis.scorers.values()))
    scorer = own_scoring(model) or "score" if scorer is None else scorer
    settings = _settings(analysis)
    with at_level(analysis.verbose):
        for sentence in describe_filters(analysis.layout.bands) + describe_dependence(settings):
            logger.info(sentence)
    return {
        "chance": find_chance(
            analysis.metric_name, model, analysis.classes, [each.test_y for each in folds]
        ),
        "folds": [
            (np.sort(train.rows[each.train], None), np.sort(test.rows[each.test], None))
            for each in folds
        ],
        "classes": analysis.classes if train.conditions is None else np.array(train.conditions),
        "pairs": analysis.pairs,
        "settings": settings,
        "_scorer": getattr(scorer, "__name__", None) or str(scorer),
        "_digest": digest(scorer) if callable(scorer) else None,
        "_range": RANGES.get(analysis.metric_name or "", UNBOUNDED),
        "_n_independent": _count_independent(analysis),
        "_layout": analysis.layout,
        "_training_y": train.y.copy(),
    }


def _count_independent(analysis: Analysis) -> float:
    """Return the effective number of test trials, as if they were independent and balanced."""
    tested = np.unique(np.concatenate([each.test.ravel() for each in analysis.folds]))
    firsts = tested[first_trials(analysis.test_dependence.units[tested])]
    counts = np.array([len(firsts)])
    if analysis.classes is not None:
        counts = np.array([*count_classes(analysis.held_out.y[firsts]).values()])
    n_units = len(counts) ** 2 / np.sum(1 / counts)
    return float(min(n_units, len(tested) / analysis.n_averaged))


def _settings(analysis: Analysis) -> dict[str, Any]:
    """Return the result's ``settings``: the options of the analysis, as plain Python values."""
    groups, dependence = analysis.dependence.groups, analysis.test_dependence
    n_units, permutations = int(dependence.units.max()) + 1, analysis.permutations
    return _describe_model(analysis.given_model, analysis.features) | {
        "features": analysis.features,
        "cv": None if analysis.is_transfer else _describe_cv(analysis.cv),
        "n_groups": 0 if groups is None else len(np.unique(groups)),
        "n_repeats": int(analysis.n_repeats),
        "n_test_trials": len(analysis.held_out.y) if analysis.is_transfer else None,
        "pseudo_trials": None if analysis.n_averaged == 1 else int(analysis.n_averaged),
        "whiten": bool(analysis.whiten),
        "method": analysis.method,
        "n_permutations": int(analysis.n_permutations),
        "seed": int(analysis.rng) if isinstance(analysis.rng, Integral) else None,
        "versions": dict(_versions()),
        "dependence": dependence.causes,
        "n_units": n_units if n_units < len(dependence.units) else None,
        "looks_sorted": dependence.looks_sorted,
        "n_left_out": analysis.n_left_out,
        "n_subjects": analysis.n_subjects,
        "centred": analysis.centres_subjects,
        "confounds": analysis.confound_names,
        "test_contrast": analysis.test_conditions,
        "permuted_in_groups": permutations is not None and permutations.within_groups,
    }


@cache  # each lookup reads a package's metadata from disk
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("mne", "scikit-learn", "numpy", "numba")}
    return {"mne-eap": __version__} | libraries


def _describe_model(model: Any, features: str) -> dict[str, Any]:
    search, steps = inspection.find_search(model)[1], inspection.steps_of(model)
    tuned: dict[str, list[str]] = {}
    if search is not None:
        steps = steps[:-1] + inspection.steps_of(search.estimator)
        for part in inspection.spaces_of(search):
            for key, values in part.items():
                texts = map(_describe_value, [values] if hasattr(values, "rvs") else values)
                name = key.split("__")[-1]
                tuned[name] = list(dict.fromkeys([*tuned.get(name, []), *texts]))
    final_step = steps[-1][1]
    is_svm = (
        isinstance(final_step, SVC | NuSVC | SVR | NuSVR | LeastSquaresSVC)
        and "kernel" not in tuned
    )
    kernel = final_step.kernel if is_svm and final_step.kernel in KERNEL_NAMES else None
    grid = getattr(search, "param_grid", None)
    found = {
        "estimator": _one_line(model),
        "steps": [_one_line(step) for _, step in steps],
        "is_classifier": is_classifier(model),
        "kernel": "rbf" if isinstance(final_step, AdaptiveSVC) else kernel,
        "adaptive": _describe_adaptive(model) if features == "mean" else None,
        "tuned": tuned,
        "inner_cv": None if search is None else _describe_cv(search.cv),
    }
    if features != "mean" and isinstance(grid, ChannelGrid):
        found["grid_channels"] = (grid.scaled.removeprefix("svc__"), int(grid.n_channels))
    if features != "mean" and type(model) is AdaptiveSVC:
        found |= _describe_default_svm(model, features)
    return found


def _describe_default_svm(model: AdaptiveSVC, features: str) -> dict[str, Any]:
    """Describe the SVM that replaces the default model for samples and for covariances."""
    if features == "covariance":
        kernel, values = "linear", f"C={COVARIANCE_SVM['C'] * model.C:g} / n_features"
    else:
        cost, gamma = SAMPLES_SVM["C"] * model.C, SAMPLES_SVM["gamma"]
        kernel, values = "rbf", f"C={cost:g}, gamma={gamma:g} / n_features"
    text = f"SVC(kernel={kernel!r}, {values}, class_weight={model.class_weight!r})"
    return {"estimator": text, "steps": [text], "kernel": kernel, "is_default": True}


def _describe_adaptive(model: BaseEstimator) -> dict[str, Any] | None:
    """Return the default model's settings; each list is for [standardised, whitened] channels."""
    if type(model) is not AdaptiveSVC:
        return None
    costs = [float(each * model.C) for each in COSTS]
    return {"gamma": list(GAMMAS), "C": costs, "balanced": model.class_weight == "balanced"}


def _describe_value(value: Any) -> str:
    if hasattr(value, "dist"):  # a SciPy distribution, whose repr is a memory address
        arguments = [*map(str, value.args), *(f"{key}={each}" for key, each in value.kwds.items())]
        return f"{value.dist.name}({', '.join(arguments)})"
    return f"{value:.3g}" if isinstance(value, float | np.number) else _one_line(value)


def _describe_cv(cv: Any) -> int | str:
    if cv is None or isinstance(cv, Integral):
        return 5 if cv is None else int(cv)
    return _one_line(cv) if hasattr(cv, "split") else "given folds"


def _one_line(thing: Any) -> str:
    with config_context(print_changed_only=True):
        # By default scikit-learn would truncate the repr of a long grid.
        text = (
            thing.__repr__(N_CHAR_MAX=10_000) if isinstance(thing, BaseEstimator) else repr(thing)
        )
    return " ".join(text.split())
