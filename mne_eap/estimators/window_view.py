"""A fitted window as MNE scripts and ``mne.decoding.get_coef`` expect to find it.

``get_coef`` reads an attribute of the last of ``steps``, and sends it back through the others. That
is right for a linear model's weights. Our pattern is already in the units of the input, and a
scaler would add its mean to it, so the steps here let a pattern pass unchanged.
"""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from .kernel_model import KernelModel
from .reading import steps_of


class _InInputUnits(np.ndarray):
    """Marks a pattern that no step may change."""

    @property
    def T(self) -> "_InInputUnits":
        """The pattern itself: ``get_coef`` transposes what has come through a ``Vectorizer``."""
        return self


class _Proxy:
    """Answers as the fitted ``model_`` does, also to ``isinstance``."""

    def __init__(self, model: Any, **extras: Any) -> None:
        vars(self).update(extras, model_=model)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.model_)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "model_"), name)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model_,), vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        return repr(self.model_)


class _EarlierStep(_Proxy):
    def inverse_transform(self, X: np.ndarray) -> np.ndarray:
        return X if isinstance(X, _InInputUnits) else self.model_.inverse_transform(X)


class _LastStep(_Proxy):
    @property
    def patterns_(self) -> np.ndarray:
        # get_coef reverses all the axes of a window, so those of the features start out reversed.
        patterns, n_axes = self._window.patterns_, self._window._explained.deviations.ndim
        patterns = np.moveaxis(patterns, range(-n_axes, 0), range(-1, -n_axes - 1, -1))
        return patterns.view(_InInputUnits)


class _Window(_Proxy):
    @property
    def steps(self) -> list[tuple[str, Any]]:
        *earlier, (name, last) = _flatten(self.model_)
        steps = [(key, _EarlierStep(step)) for key, step in earlier]
        return [*steps, (name, _LastStep(last, _window=self._window))]

    def __getitem__(self, index: Any) -> Any:
        return self.model_[index]

    def __len__(self) -> int:
        return len(self.model_) if isinstance(self.model_, Pipeline) else 1


def _flatten(model: BaseEstimator) -> list[tuple[str, Any]]:
    parts = (
        _flatten(step) if isinstance(step, Pipeline) else [(name, step)]
        for name, step in steps_of(model)
    )
    return [each for part in parts for each in part]


def as_mne_expects(window: KernelModel) -> Any:
    """Return an entry of ``estimators_``: the fitted model, with any pattern for ``get_coef``."""
    return _Window(window.model_, _window=window) if hasattr(window, "patterns_") else window.model_
