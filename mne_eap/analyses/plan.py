"""Folds made ready to run: sides drawn, models posed, metrics chosen. Nothing is fitted yet."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from ..estimators.inspection import groups_key
from ..estimators.scoring import make_metric
from ..estimators.trainer import Trainer
from ..io.labels import count_classes
from .fold import Fold
from .pseudo_trials import Side, draw_side
from .sample import Sample


@dataclass(frozen=True)
class Planner:
    """Prepares folds, with ``size`` trials averaged into each example."""

    train: Sample
    test: Sample
    inner_groups: np.ndarray | None  # for a search that splits by groups
    model: BaseEstimator
    method: str
    scorers: dict[str, Any]
    size: int
    rng: np.random.Generator

    def fold(self, train_rows: np.ndarray, test_rows: np.ndarray) -> Fold:
        """Prepare one split."""
        learn, trainer = self._pose(train_rows)
        held_out = draw_side(test_rows, self.test.selection.y, self.size, self.rng)
        _check_scorable(self.scorers, trainer.classes, held_out)
        scorers = self.scorers.values()
        metrics = [make_metric(each, self.model, trainer.classes, held_out.y) for each in scorers]
        return Fold(learn, held_out, trainer, metrics)

    def whole(self) -> Fold:
        """Prepare a fit to all the training trials, which has a pattern and no score."""
        learn, trainer = self._pose(np.arange(len(self.train.selection.y)))
        return Fold(learn, learn, trainer, [])

    def _pose(self, rows: np.ndarray) -> tuple[Side, Trainer]:
        y, n_dims = self.train.selection.y, 1 + self.train.bands[0].features.ndim
        if is_classifier(self.model) and len(np.unique(y[rows])) < len(np.unique(y)):
            raise ValueError(
                f"A fold would train on {count_classes(y[rows])} alone, out of "
                f"{count_classes(y)}. Every class needs trials on the training side of each fold."
            )
        side, params = draw_side(rows, y, self.size, self.rng, self.inner_groups), {}
        if self.inner_groups is not None:
            params[groups_key(self.model)] = self.inner_groups[side.members[:, 0]]
        return side, Trainer(self.model, side.y, n_dims, self.method, params)


def _check_scorable(scorers: dict[str, Any], classes: np.ndarray | None, side: Side) -> None:
    """Refuse test sides on which a metric would be undefined, or lose its level of chance."""
    n_distinct = len(np.unique(side.y))
    if (
        classes is not None
        and n_distinct < len(classes)
        and "balanced_accuracy" in scorers.values()
    ):
        raise ValueError(
            f"balanced_accuracy needs test trials of each of the classes {classes.tolist()}, but a "
            f"fold has {count_classes(side.y)}. Use fewer, stratified folds, or score accuracy."
        )
    for name in ("r2", "pearson"):
        if n_distinct < 2 and name in scorers.values():
            raise ValueError(
                f"{name} needs y to vary within each test fold, but the {len(side.y)} trial(s) of "
                "one have a single value. Use fewer folds, or score 'neg_mean_squared_error'."
            )
