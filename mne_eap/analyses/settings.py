"""How an analysis was run, as plain values that a result can keep."""

from functools import cache
from importlib.metadata import version
from numbers import Integral
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, is_classifier
from sklearn.svm import SVC, SVR, NuSVC, NuSVR

from ..core.kernels import KERNEL_NAMES
from ..estimators import inspection
from ..version import __version__
from .dependence import Dependence
from .shuffles import Permutations


def note_settings(
    asked: SimpleNamespace, model: Any, groups: np.ndarray | None, n_test_trials: int | None
) -> dict[str, Any]:
    """Return those arguments of :func:`decode` that a result does not otherwise show."""
    return _describe_model(model) | {
        "cv": _describe_cv(asked.cv) if n_test_trials is None else None,
        "n_groups": 0 if groups is None else len(np.unique(groups)),
        "n_repeats": int(asked.n_repeats),
        "n_test_trials": n_test_trials,
        "pseudo_trials": None if asked.pseudo_trials in (None, 1) else int(asked.pseudo_trials),
        "whiten": bool(asked.whiten),
        "method": asked.method,
        "n_permutations": int(asked.n_permutations),
        "seed": int(asked.rng) if isinstance(asked.rng, Integral) else None,
        "versions": dict(_versions()),
    }


def note_dependence(
    dependence: Dependence, n_left_out: int, shuffles: Permutations | None
) -> dict[str, Any]:
    """Return what was found to tie the test trials together, and how they were permuted."""
    n_units = int(dependence.units.max()) + 1
    return {
        "dependence": dependence.causes,
        "n_units": n_units if n_units < len(dependence.units) else None,
        "looks_sorted": dependence.looks_sorted,
        "n_left_out": n_left_out,
        "permuted_in_groups": shuffles is not None and shuffles.within_groups,
    }


@cache  # each lookup reads a package's metadata from disk
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("mne", "scikit-learn", "numpy", "numba")}
    return {"mne-eap": __version__} | libraries


def _describe_model(model: Any) -> dict[str, Any]:
    search, steps = inspection.find_search(model)[1], inspection.steps_of(model)
    tuned: dict[str, list[str]] = {}
    if search is not None:
        steps = steps[:-1] + inspection.steps_of(search.estimator)
        for part in inspection.spaces_of(search):
            for key, values in part.items():
                texts = map(_describe_value, [values] if hasattr(values, "rvs") else values)
                name = key.split("__")[-1]
                tuned[name] = list(dict.fromkeys([*tuned.get(name, []), *texts]))
    machine = steps[-1][1]
    is_svm = isinstance(machine, SVC | NuSVC | SVR | NuSVR) and "kernel" not in tuned
    return {
        "estimator": _one_line(model),
        "steps": [_one_line(step) for _, step in steps],
        "is_classifier": is_classifier(model),
        "kernel": machine.kernel if is_svm and machine.kernel in KERNEL_NAMES else None,
        "tuned": tuned,
        "inner_cv": None if search is None else _describe_cv(search.cv),
    }


def _describe_value(value: Any) -> str:
    if hasattr(value, "dist"):  # a distribution of SciPy's, whose repr is an address
        arguments = [*map(str, value.args), *(f"{key}={each}" for key, each in value.kwds.items())]
        return f"{value.dist.name}({', '.join(arguments)})"
    return f"{value:.3g}" if isinstance(value, float | np.number) else _one_line(value)


def _describe_cv(cv: Any) -> int | str:
    if cv is None or isinstance(cv, Integral):
        return 5 if cv is None else int(cv)
    return _one_line(cv) if hasattr(cv, "split") else "given folds"


def _one_line(thing: Any) -> str:
    with config_context(print_changed_only=True):
        # scikit-learn would cut a long grid short.
        text = (
            thing.__repr__(N_CHAR_MAX=10_000) if isinstance(thing, BaseEstimator) else repr(thing)
        )
    return " ".join(text.split())
