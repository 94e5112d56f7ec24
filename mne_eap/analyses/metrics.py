"""The metrics of an analysis: their names, chance levels and checksums."""

import zlib
from collections.abc import Callable
from functools import cache, partial
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer

from ..estimators.scoring import MADE_SCORER, resolve_scorer
from ..results.result import RANGES

_FIXED_CHANCE = {"roc_auc": 0.5, "pearson": 0.0}
_EQUAL_SHARES = 0.02  # classes whose proportions differ by less than this count as balanced


def name_metrics(scoring: Any, classify: bool) -> dict[str, Any]:
    """Check ``scoring``, and return a dict from each metric's name to its scorer."""
    if isinstance(scoring, str) and scoring == "auto":
        scoring = "roc_auc" if classify else "pearson"
    if isinstance(scoring, dict):
        named = dict(scoring)
    else:
        listed = list(scoring) if isinstance(scoring, list | tuple) else [scoring]
        if not all(each is None or isinstance(each, str) or callable(each) for each in listed):
            raise TypeError(
                f"scoring must be a name or a scorer, or a list or dict of them; got {scoring!r}."
            )
        names = [
            each if isinstance(each, str) else getattr(each, "__name__", "score") for each in listed
        ]
        named = dict(zip(names, listed, strict=True))
        if len(named) < len(listed):
            raise ValueError(
                f"Two metrics have the same name in {names}. Pass scoring as a dict with distinct "
                "names."
            )
    if not named:
        raise ValueError("scoring is empty.")
    for each in named.values():
        get_scorer(resolve_scorer(each, None))  # refuses an unknown name
        if not classify and each in ("roc_auc", "accuracy", "balanced_accuracy"):
            raise ValueError(
                f"scoring={each!r} is for classes. For a regressor, pass a regression metric such "
                "as 'pearson'."
            )
    return named


def standard_name(scorer: Any) -> str | None:
    """Return the name of the metric that ``scorer`` computes, if it is a known one."""
    return scorer if isinstance(scorer, str) else _known_digests().get(digest(scorer))


@cache
def _known_digests() -> dict[str, str]:
    return {digest(get_scorer(resolve_scorer(name, None))): name for name in RANGES}


def find_chance(
    name: str | None, model: BaseEstimator, classes: np.ndarray | None, tests: list[np.ndarray]
) -> float | None:
    """Return the chance level of a metric, given the labels of each test set in ``tests``.

    Return None if the chance level depends on the model. R², for example, lies below 0 by an amount
    that depends on how much the model overfits.
    """
    if classes is None or name not in ("accuracy", "balanced_accuracy"):
        return _FIXED_CHANCE.get(name or "")
    if name == "balanced_accuracy":
        return 1 / len(classes)
    by_fold = np.array([(y[:, np.newaxis] == classes).mean(axis=0) for y in tests])
    # A test set that lacks a class biases the model against the classes that it holds.
    if not by_fold.all():
        return None
    shares = by_fold.mean(axis=0)
    # Without information, a model with class weights does not just predict the largest class.
    weighs = any(
        key.endswith(("class_weight", "priors")) and value is not None
        for key, value in model.get_params().items()
    )
    return None if weighs and np.ptp(shares) > _EQUAL_SHARES else float(shares.max())


def digest(scorer: Callable[..., Any]) -> str:
    """Return a checksum of a scorer's code, to tell apart scorers that have the same name."""
    return f"{zlib.crc32(_as_text(scorer, ()).encode()):08x}"


def _as_text(value: Any, parents: tuple[int, ...]) -> str:
    """Return a function's code and settings as text, without memory addresses or line numbers."""
    if isinstance(value, str | bytes | int | float | np.generic | None):
        return repr(value)
    parts: Any = value.tolist() if isinstance(value, np.ndarray) and value.ndim else []
    if isinstance(value, FunctionType):
        # Their names, unlike their code, are the same in every version.
        if str(value.__module__).startswith(("sklearn.", "mne_eap.")):
            return value.__name__
        cells = [each.cell_contents for each in value.__closure__ or ()]
        parts = [value.__code__, value.__defaults__, value.__kwdefaults__, cells]
    elif isinstance(value, CodeType):
        parts = [value.co_code, value.co_consts, value.co_names]
    elif isinstance(value, MethodType):
        parts = [value.__func__, value.__self__]
    elif isinstance(value, partial):
        parts = [value.func, value.args, value.keywords]
    elif isinstance(value, dict):
        parts = sorted(value.items(), key=lambda item: str(item[0]))
    elif isinstance(value, list | tuple):
        parts = value
    elif isinstance(value, MADE_SCORER):  # its other attributes change between versions
        parts = [repr(value), *filter(callable, vars(value).values())]
    elif callable(value):
        parts = [getattr(value, "__name__", None) or getattr(value, "__dict__", None)]
    inner = (_as_text(each, (*parents, id(value))) for each in parts if id(each) not in parents)
    return f"{type(value).__name__}({', '.join(inner)})"
