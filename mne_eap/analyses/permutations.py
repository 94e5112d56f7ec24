"""Permutation tests of scores and patterns, by the largest statistic of each permutation."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..core.normalization import divide
from ..core.statistics import corrected_p_values
from ..estimators.explanation import Explanation, require_pattern
from .shuffles import Permutations
from .study import Study
from .survey import Piece, Survey
from .surveying import make_survey, run_survey


def null_scores(study: Study, patches: list[np.ndarray] | None = None) -> np.ndarray | None:
    """Return each permutation's largest mean score; None for ``patches`` is all the channels.

    With a test set it is the test labels that are shuffled. Shuffling the others would ask
    whether the training trials hold an effect, not whether it carries over.
    """
    if (shuffles := study.shuffles) is None:
        return None
    survey = make_survey(study, None, shuffles.keeps_sides)
    return _maxima(_largest_scores, study, survey, patches, shuffles, "Permuting scores")


def pattern_p_values(study: Study) -> np.ndarray | None:
    """Test the pattern of all the training trials, (n_bands, n_windows, n_pairs, n_channels)."""
    if (shuffles := study.pattern_shuffles) is None:
        return None
    whole = study.planner.whole()
    study = replace(study, test=study.train, folds=[whole], generalize=False)
    survey = make_survey(study, whole, shuffles.keeps_sides)
    maxima = _maxima(_largest_sizes, study, survey, None, shuffles, "Permuting patterns")
    parts = run_survey(_find_sizes, study, survey, None, None, "Testing the pattern")
    sizes = np.concatenate([each for _, each in parts])
    sizes = sizes.reshape(len(study.train.bands), len(study.seeds), *sizes.shape[1:])
    return corrected_p_values(sizes, maxima)


def _maxima(
    work: Callable[..., np.ndarray],
    study: Study,
    survey: Survey,
    patches: list[np.ndarray] | None,
    shuffles: Permutations,
    label: str,
) -> np.ndarray:
    # NaN yields to any number, and a permutation that has none counts against the effect.
    maxima = np.full(len(shuffles.orders), np.nan)
    for place, found in run_survey(work, study, survey, patches, shuffles.orders, label):
        maxima[place.orders] = np.fmax(maxima[place.orders], found)
    return maxima


def _largest_scores(survey: Survey, piece: Piece, orders: np.ndarray) -> np.ndarray:
    means = survey.score(piece, orders, Counter())[..., 0].mean(axis=1)
    return np.fmax.reduce(means.reshape(len(orders), -1), axis=1)


def _largest_sizes(survey: Survey, piece: Piece, orders: np.ndarray) -> np.ndarray:
    sizes = np.zeros(len(orders))
    for index, each in survey.explain_orders(piece, orders):
        # A pattern that cannot be taken back to the sensors counts against the effect.
        sizes[index] = max(sizes[index], np.inf if isinstance(each, str) else _size(each).max())
    return sizes


def _find_sizes(survey: Survey, piece: Piece, orders: None) -> np.ndarray:
    return np.array([_size(require_pattern(each)) for each in survey.explain(piece, Counter())])


def _size(explanation: Explanation) -> np.ndarray:
    """Measure a pattern in its channels' standard deviations, so that all compete alike."""
    return np.abs(divide(explanation.patterns, explanation.deviations))
