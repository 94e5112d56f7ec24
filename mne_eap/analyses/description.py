"""The fields that every result takes from its study."""

from typing import Any

import numpy as np

from ..core.design import class_pairs
from ..estimators.scoring import own_scoring
from .study import Study


def describe(study: Study) -> dict[str, Any]:
    """Return the fields of a result that the plan settles."""
    train, test = study.train.selection, study.test.selection
    names = [] if study.classes is None else study.classes.tolist()
    pairs = [(names[second], names[first]) for first, second in class_pairs(len(names))]
    scorer = next(iter(study.planner.scorers.values()))
    scorer = own_scoring(study.planner.model) or "score" if scorer is None else scorer
    return {
        "chance": _chance(study, scorer),
        "folds": [
            (
                np.sort(train.rows[each.train.members], None),
                np.sort(test.rows[each.test.members], None),
            )
            for each in study.folds
        ],
        "classes": study.classes,
        "pairs": [pair[:: study.train.sign] for pair in pairs],
        "settings": study.settings,
        "_scorer": getattr(scorer, "__name__", None) or str(scorer),
        "_layout": study.train.layout,
        "_training_y": train.y.copy(),
    }


def _chance(study: Study, scorer: Any) -> float | None:
    """Return the most that the first metric gives, on average, to a model that knows nothing."""
    if study.classes is not None and scorer == "balanced_accuracy":
        return 1 / len(study.classes)
    if scorer == "accuracy":
        sides = [each.test.y for each in study.folds]
        shares = np.mean([(y[:, np.newaxis] == study.classes).mean(axis=0) for y in sides], axis=0)
        return float(shares.max())
    return {"roc_auc": 0.5, "r2": 0.0}.get(scorer) if isinstance(scorer, str) else None
