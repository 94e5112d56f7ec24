"""The fields that every result takes from its study."""

from typing import Any

import numpy as np

from ..core.design import class_pairs
from ..estimators.scoring import own_scoring
from ..io.labels import count_classes
from ..results.result import RANGES, UNBOUNDED
from .dependence import first_trials
from .metrics import digest, find_chance
from .study import Study


def describe(study: Study) -> dict[str, Any]:
    """Return the fields of a result that the plan settles."""
    train, test, model = study.train.selection, study.test.selection, study.planner.model
    names = [] if study.classes is None else study.classes.tolist()
    pairs = [(names[second], names[first]) for first, second in class_pairs(len(names))]
    scorer = next(iter(study.planner.scorers.values()))
    scorer = own_scoring(model) or "score" if scorer is None else scorer
    tests = [each.test.y for each in study.folds]
    return {
        "chance": find_chance(study.metric, model, study.classes, tests),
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
        "_digest": digest(scorer) if callable(scorer) else None,
        "_range": RANGES.get(study.metric or "", UNBOUNDED),
        "_n_independent": _count_independent(study),
        "_layout": study.train.layout,
        "_training_y": train.y.copy(),
    }


def _count_independent(study: Study) -> float:
    """Return the number of test trials in equal classes that would be as informative."""
    tested = np.unique(np.concatenate([each.test.members.ravel() for each in study.folds]))
    firsts = tested[first_trials(study.test_units[tested])]
    counts = np.array([len(firsts)])
    if study.classes is not None:
        counts = np.array([*count_classes(study.test.selection.y[firsts]).values()])
    n_units = len(counts) ** 2 / np.sum(1 / counts)
    return float(min(n_units, len(tested) / study.planner.size))
