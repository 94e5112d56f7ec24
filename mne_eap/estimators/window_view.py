"""A fitted window as MNE scripts and ``mne.decoding.get_coef`` expect to find it."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

from .kernel_model import KernelModel


class WindowModel(KernelModel):
    """A ``KernelModel`` laid out for ``get_coef``, which reverses all the axes of a window."""

    @property
    def patterns_(self) -> np.ndarray:
        """The patterns, with the feature axes in reverse order if there are several."""
        patterns, n_axes = super().patterns_, self._explained.deviations.ndim
        return np.moveaxis(patterns, range(-n_axes, 0), range(-1, -n_axes - 1, -1))


class WindowPipeline(Pipeline):
    """The pipeline that ``get_coef`` insists on, with no step left for it to invert."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Hide nested parameters: ``get_coef`` transposes if it finds a ``Vectorizer``."""
        return super().get_params(deep=False)

    @property
    def named_steps(self) -> Bunch:
        """The one step, and those of the pipeline inside it."""
        inner = getattr(self.steps[-1][1], "model_", None)
        return Bunch(**{**getattr(inner, "named_steps", {}), **dict(self.steps)})

    def __getattr__(self, name: str) -> Any:
        if name == "model_":
            return self.steps[-1][1].model_
        if name.endswith("_") and not name.startswith("_"):
            return getattr(self.model_, name)
        raise AttributeError(name)


def as_mne_expects(window: KernelModel) -> BaseEstimator:
    """Return an entry of ``estimators_``: just the model, if there is no pattern to carry."""
    if not hasattr(window, "patterns_"):
        return window.model_
    view = WindowModel()
    view.__dict__.update(vars(window))
    return WindowPipeline([("window", view)])
