"""How an analysis was run: as plain values, as a table, and as a paragraph for a paper."""

from importlib.metadata import version
from numbers import Integral
from typing import Any

from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.svm import SVC, SVR, NuSVC, NuSVR

from ..boundary.wording import join
from ..estimators import reading
from ..version import __version__

_PAPER = "Zhang et al., 2024, doi:10.1016/j.eswa.2024.123993"
_KERNELS = {"rbf": "an RBF", "poly": "a polynomial", "sigmoid": "a sigmoid", "linear": "a linear"}


def describe_model(model: Any) -> dict[str, Any]:
    """Return the settings that the estimator and the installed software make."""
    search, steps = reading.find_search(model)[1], reading.steps_of(model)
    tuned = None
    if search is not None:
        steps = steps[:-1] + reading.steps_of(search.estimator)
        space = getattr(search, "param_grid", getattr(search, "param_distributions", {}))
        parts = space if isinstance(space, list) else [space]
        tuned = sorted({key.split("__")[-1] for part in parts for key in part})
    machine = steps[-1][1]
    is_svm = isinstance(machine, SVC | NuSVC | SVR | NuSVR) and "kernel" not in (tuned or [])
    libraries = {name: version(name) for name in ("mne", "scikit-learn", "numpy", "numba")}
    return {
        "estimator": _one_line(model),
        "steps": [_one_line(step) for _, step in steps],
        "kernel": machine.kernel if is_svm and machine.kernel in _KERNELS else None,
        "tuned": tuned,
        "versions": {"mne-eap": __version__} | libraries,
    }


def _one_line(thing: Any) -> str:
    with config_context(print_changed_only=True):
        # scikit-learn would cut a long grid short.
        text = (
            thing.__repr__(N_CHAR_MAX=10_000) if isinstance(thing, BaseEstimator) else repr(thing)
        )
    return " ".join(text.split())


def describe_cv(cv: Any) -> int | str:
    """Return a number of folds, or what stood in its place."""
    if cv is None or isinstance(cv, Integral):
        return 5 if cv is None else int(cv)
    return _one_line(cv) if hasattr(cv, "split") else "given folds"


def write_methods(settings: dict[str, Any], what: str, metric: str, has_patterns: bool) -> str:
    """Say in sentences how ``what`` was decoded. It makes no claim about the outcome."""
    kernel, versions = _KERNELS.get(settings["kernel"]), settings["versions"]
    sentences = [
        f"We decoded {what}"
        + (f", with {kernel}-kernel support vector machine." if kernel else "."),
        f"The model was {', then '.join(settings['steps'])}.",
    ]
    if settings["pseudo_trials"]:
        sentences.append(
            f"Each example was the mean of {settings['pseudo_trials']} trials of one condition, "
            "drawn apart for training and for testing."
        )
    if settings["whiten"]:
        sentences.append("Channels were whitened by the Ledoit-Wolf covariance of their noise.")
    if settings["tuned"] is not None:
        names = join(settings["tuned"] or ["it"])
        sentences.append(f"A nested cross-validation tuned {names}.")
    sentences.append(
        f"The score was {metric}, {describe_folds(settings)}; each step of the model was fitted "
        "to the training trials alone."
    )
    if has_patterns and settings["method"] == "paper":
        sentences.append(f"Patterns are the pre-images of Algorithm 1 ({_PAPER}).")
    elif has_patterns:
        sentences.append(
            f"Patterns are pre-images of the activation pattern in kernel space ({_PAPER}), found "
            "by mne-eap's deterministic search and scaled to the size of the effect along them."
        )
    if count := settings["n_permutations"]:
        sentences.append(
            f"P-values come from {count} permutations of the labels, and are corrected for the "
            "family-wise error by the largest statistic of each permutation."
        )
    sentences.append(
        f"The analysis used mne-eap {versions['mne-eap']}, MNE-Python {versions['mne']} and "
        f"scikit-learn {versions['scikit-learn']}."
    )
    return " ".join(sentences)


def describe_folds(settings: dict[str, Any]) -> str:
    """Say where the scores come from, starting with a preposition."""
    cv, repeats = settings["cv"], settings["n_repeats"]
    if cv is None:
        text = f"on {settings['n_test_trials']} separate test trials"
    elif isinstance(cv, int):
        text = f"from {cv}-fold cross-validation"
    else:
        text = f"from cross-validation by {cv}"
    if cv is not None and settings["n_groups"]:
        text += f" over {settings['n_groups']} groups of trials"
    return text + (f", repeated {repeats} times" if repeats > 1 else "")
