"""From the runner's blocks to whole arrays: scores, patterns and null distributions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.design import starts_of
from ..core.normalization import divide
from ..core.pattern import DIAGNOSTICS
from ..core.statistics import corrected_p_values
from ..estimators.fitter import BlockResult
from ..estimators.inspection import PatternError
from ..estimators.patterns import Patterns, require_pattern
from ..estimators.runner import Fold
from ..io.messages import warn
from .analysis import Analysis
from .permutations import TooFewUnits, draw_permutations


def collect(
    analysis: Analysis,
    label: str,
    folds: list[Fold],
    patches: list[np.ndarray] | None = None,
    patterns: bool = False,
) -> BlockResult:
    """Run ``folds`` and gather their results as they arrive, so that no model need be kept.

    Each array starts with the axes (n_freqs, n_windows, n_patches), followed by:

    - ``converged`` and ``best_params``: (n_folds,)
    - ``scores``: (n_folds, [n_test_windows, ]n_metrics)
    - ``decisions``, unless there are patches: (n_test_trials, n_pairs), the mean over the folds
    - the ``diagnostics`` of the patterns: (n_folds, n_pairs)

    The ``patterns`` (n_folds, n_pairs), their mean ``shifts`` (n_pairs,) and the ``deviations``
    (1,) have, in place of the patches, the features of one patch after another.
    """
    sets, grid = analysis.layout.feature_sets(patches), analysis.layout.grid
    n_freqs, n_windows = math.prod(grid[:-1]), grid[-1]
    starts = starts_of([each.size for each in sets])
    tables: dict[str, np.ndarray] = {}
    error = None

    def put(name: str, values: np.ndarray, windows: slice, columns: np.ndarray, width: int) -> None:
        if name not in tables:
            tables[name] = np.zeros((n_windows, width, *values.shape[1:]), values.dtype)
        tables[name][windows, columns] = values.reshape(-1, len(columns), *values.shape[1:])

    for (indices, windows, _), results in analysis.run(label, folds, patches, patterns=patterns):
        by_set = _by_set(results, folds, len(analysis.held_out.y) * (patches is None))
        found = [each.patterns for each in results if isinstance(each.patterns, Patterns)]
        if errors := [each.patterns for each in results if isinstance(each.patterns, PatternError)]:
            error = errors[0]
        else:
            by_set |= {
                key: np.stack([each.diagnostics[key] for each in found], 1) for key in DIAGNOSTICS
            }
            features = (starts[indices, np.newaxis] + np.arange(sets[indices[0]].size)).ravel()
            for name, values in _by_feature(found).items():
                put(name, values, windows, features, starts[-1])
        for name, values in by_set.items():
            put(name, values, windows, indices, len(sets))

    whole: dict[str, Any] = {
        name: each.reshape(n_windows, n_freqs, -1, *each.shape[2:]).swapaxes(0, 1)
        for name, each in tables.items()
    }
    if error is None:
        diagnostics = {key: whole[key] for key in DIAGNOSTICS}
        gathered = Patterns(
            whole["patterns"], whole["shifts"], np.empty(0), whole["deviations"], diagnostics
        )
    others = (whole.get(name) for name in ("best_params", "scores", "decisions"))
    return BlockResult(whole["solved"], error or gathered, *others)  # type: ignore[arg-type]


def _by_set(results: Sequence[Any], folds: list[Fold], n_test_trials: int) -> dict[str, np.ndarray]:
    """Join the folds' values for each window and feature set; decisions need ``n_test_trials``."""
    first, joined = results[0], {"solved": np.stack([each.converged for each in results], 1)}
    if first.best_params and first.best_params[0] is not None:
        joined["best_params"] = np.transpose([each.best_params for each in results])
    if first.scores is not None:
        joined["scores"] = np.stack([each.scores[0] for each in results], 1, dtype=float)
    if n_test_trials and all(each.decisions is not None for each in results):
        sums = np.zeros((n_test_trials, len(first.decisions), first.decisions.shape[2]))
        for fold, each in zip(folds, results, strict=True):
            np.add.at(sums, fold.test.T, each.decisions.swapaxes(0, 1)[np.newaxis])
        counts = np.bincount(
            np.concatenate([fold.test.ravel() for fold in folds]), minlength=n_test_trials
        )
        joined["decisions"] = sums.swapaxes(0, 1) / np.where(counts, counts, np.nan)[:, np.newaxis]
    return joined


def _by_feature(found: list[Patterns]) -> dict[str, np.ndarray]:
    """Join the folds' maps, with a row for each feature of each window and feature set."""
    count, n_pairs = found[0].patterns.shape[:2]

    def rows(name: str, width: int) -> np.ndarray:
        values = np.array([getattr(each, name).reshape(count, width, -1) for each in found])
        return values.transpose(1, 3, 0, 2).reshape(-1, len(found), width)

    return {
        "patterns": rows("patterns", n_pairs),
        "shifts": rows("shifts", n_pairs).mean(axis=1),
        "deviations": rows("deviations", 1).mean(axis=1),
    }


def null_scores(analysis: Analysis, patches: list[np.ndarray] | None = None) -> np.ndarray | None:
    """Return the largest mean score of each permutation, if there are any."""
    if analysis.permutations is None:
        return None
    # NaN yields to any number, and a permutation that has none counts against the effect.
    maxima = np.full(analysis.n_permutations, np.nan)
    blocks = analysis.run("Permuting scores", analysis.folds, patches, analysis.permutations)
    for (_, _, permutations), results in blocks:
        means = np.mean([each.scores for each in results], axis=0)[..., 0]  # type: ignore[arg-type]
        check_scalar(means.ndim - 2 - bool(analysis.generalize))
        largest = np.fmax.reduce(means.reshape(len(means), -1), axis=1)
        maxima[permutations] = np.fmax(maxima[permutations], largest)
    return maxima


def check_scalar(n_value_axes: int) -> None:
    """Refuse a metric whose value has axes."""
    if n_value_axes:
        raise ValueError(
            "A searchlight or a permutation test needs a metric that gives one number, but "
            "scoring gives an array."
        )


def pattern_p_values(analysis: Analysis) -> np.ndarray | None:
    """Test the pattern of all the training trials, (n_freqs, n_windows, n_features, n_pairs)."""
    try:
        # They cross the folds, since a shuffle within them would leave slow drift out of the null.
        permutations = draw_permutations(
            analysis.training.y,
            analysis.classify,
            analysis.dependence,
            [],
            analysis.n_permutations,
            analysis.random,
        )
    except TooFewUnits as error:  # with a test set, its scores can still be tested
        warn(f"The pattern is not tested. For the training trials, {error}")
        return None
    folds, maxima = [analysis.fold_of_all_trials()], np.zeros(analysis.n_permutations)
    for (*_, own), (result,) in analysis.run("Permuting patterns", folds, None, permutations, True):
        if isinstance(result.patterns, PatternError):
            maxima[own] = np.inf  # a pattern that cannot be inverted counts against the effect
        else:
            sizes = result.patterns.sizes.reshape(len(result.converged), own.stop - own.start, -1)
            maxima[own] = np.maximum(maxima[own], sizes.max(axis=(0, 2)))
    found = require_pattern(collect(analysis, "Testing the pattern", folds, patterns=True).patterns)
    return corrected_p_values(np.abs(divide(found.patterns[..., 0, :], found.deviations)), maxima)
