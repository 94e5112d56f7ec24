"""The metrics of an analysis: their names, and what is known of the first."""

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
_EQUAL_SHARES = 0.02  # classes whose shares differ by less than this count as equal


def name_metrics(scoring: Any, classify: bool) -> dict[str, Any]:
    """Return one scorer or several by name."""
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
            raise ValueError(f"Two metrics have one name in {names}. Pass a dict that names them.")
    if not named:
        raise ValueError("scoring is empty.")
    for each in named.values():
        get_scorer(resolve_scorer(each, None))  # refuses an unknown name
        if not classify and each in ("roc_auc", "accuracy", "balanced_accuracy"):
            raise ValueError(
                f"scoring={each!r} is for classes. For a regressor pass another, such as 'pearson'."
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
    """Return the mean score of a model that knows nothing, on folds with the labels ``tests``.

    It is None where it depends on the model. R², for one, lies below 0 by what the model overfits.
    """
    if classes is None or name not in ("accuracy", "balanced_accuracy"):
        return _FIXED_CHANCE.get(name or "")
    if name == "balanced_accuracy":
        return 1 / len(classes)
    by_fold = np.array([(y[:, np.newaxis] == classes).mean(axis=0) for y in tests])
    if not by_fold.all():  # leaving out one class's trials turns the model against that class
        return None
    shares = by_fold.mean(axis=0)
    # A model that weighs the classes does not fall back on naming the largest.
    weighs = any(
        key.endswith(("class_weight", "priors")) and value is not None
        for key, value in model.get_params().items()
    )
    return None if weighs and np.ptp(shares) > _EQUAL_SHARES else float(shares.max())


def digest(scorer: Callable[..., Any]) -> str:
    """Return a checksum of what a scorer computes, which tells apart those that share a name."""
    return f"{zlib.crc32(_spell(scorer, ()).encode()):08x}"


def _spell(value: Any, parents: tuple[int, ...]) -> str:
    """Write out a function's code and settings, without addresses or line numbers."""
    if isinstance(value, str | bytes | int | float | np.generic | None):
        return repr(value)
    parts: Any = value.tolist() if isinstance(value, np.ndarray) and value.ndim else []
    if isinstance(value, FunctionType):
        if str(value.__module__).startswith(("sklearn.", "mne_eap.")):  # alike in every version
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
    inner = (_spell(each, (*parents, id(value))) for each in parts if id(each) not in parents)
    return f"{type(value).__name__}({', '.join(inner)})"
