"""Joining the runner's blocks into whole arrays of scores, patterns and null distributions."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.design import starts_of
from ..core.normalization import divide
from ..core.statistics import corrected_p_values
from ..estimators.inspection import PatternError
from ..estimators.patterns import Patterns, Request, require_pattern
from ..estimators.runner import Fold, count_pairs
from ..estimators.search import tabulate
from ..io.messages import warn
from .analysis import Analysis
from .permutations import TooFewUnits, draw_permutations


class Parts(NamedTuple):
    """The patterns of all folds. Each array starts with the axes (n_freqs, n_windows).

    The features of all the patches are concatenated along the axis ``n_features``.
    """

    maps: np.ndarray  # (n_features, n_folds, n_pairs, n_parts): the shift, then the axes
    deviations: np.ndarray  # (n_features,)
    evidence: np.ndarray  # (n_patches, n_folds, n_pairs, 3)
    diagnostics: dict[str, np.ndarray]  # each (n_patches, n_folds, n_pairs)

    @property
    def converged(self) -> np.ndarray:
        """Whether each search for a pre-image converged."""
        return self.diagnostics["converged"]


class Collection(NamedTuple):
    """The results of all folds. Each array starts with the axes (n_freqs, n_windows, n_patches)."""

    patterns: Parts | PatternError
    # The largest mean score of each permutation. Its whole shape is (n_permutations,).
    null_scores: np.ndarray | None
    solved: np.ndarray  # (n_folds,): whether the solver converged
    best_params: np.ndarray | None  # (n_folds,)
    scores: np.ndarray | None  # (n_folds, [n_test_windows, ]n_metrics)
    # The rest are None unless they were asked for. Their classes are in sorted order.
    decisions: np.ndarray | None  # (n_test_trials, n_pairs)
    aucs: np.ndarray | None  # (n_pairs,): the mean over the folds that test both classes
    confusions: np.ndarray | None  # (n_classes, n_classes): counts

    def choices(self, shape: tuple[int, ...]) -> dict[str, np.ndarray]:
        """Return the chosen values of each tuned parameter, with shape (n_folds, *shape)."""
        if self.best_params is None:
            return {}
        columns = tabulate(self.best_params.transpose(3, 2, 0, 1).ravel().tolist())
        return {name: each.reshape(-1, *shape) for name, each in columns.items()}


def collect(
    analysis: Analysis,
    label: str,
    folds: list[Fold],
    patches: list[np.ndarray] | None = None,
    request: Request | None = None,
    keep: Sequence[str] = (),
) -> Collection:
    """Run ``folds`` and gather their results as they arrive, so that no model need be kept."""
    sets, grid = analysis.layout.feature_sets(patches), analysis.layout.grid
    n_freqs, n_windows = math.prod(grid[:-1]), grid[-1]
    sizes = [_count_features(analysis, each) for each in sets]
    starts = starts_of(sizes)
    tables: dict[str, np.ndarray] = {}
    error = None

    def put(name: str, values: np.ndarray, windows: slice, columns: np.ndarray, width: int) -> None:
        if name not in tables:
            tables[name] = np.zeros((n_windows, width, *values.shape[1:]), values.dtype)
        tables[name][windows, columns] = values.reshape(-1, len(columns), *values.shape[1:])

    permutations = analysis.permutations if folds[0].metrics else None
    # np.fmax replaces NaN by any score. A permutation that stays NaN counts against the effect.
    maxima, joint = np.full(1 + analysis.n_permutations, np.nan), None
    if permutations is not None and request is None and analysis.shares_factors:
        # The true labels and the permutations then share one factorisation.
        joint = permutations.after_true_labels()
    for (indices, windows, permuted), results in analysis.run(
        label, folds, patches, joint, request, keep
    ):
        if joint is not None:
            _update_maxima(maxima[permuted], results, analysis)
        if permuted.start:
            continue
        if all(each.decisions is not None for each in results):
            if "decisions" not in tables:
                shape = (
                    n_windows,
                    len(sets),
                    len(analysis.held_out.y),
                    count_pairs(folds[0].fitter),
                )
                tables["decisions"] = np.zeros(shape)
            _average_decisions(
                tables["decisions"][windows, indices[0] : indices[-1] + 1], results, folds
            )
        by_set = _by_set(results, folds)
        found = [each.patterns for each in results if isinstance(each.patterns, Patterns)]
        if errors := [each.patterns for each in results if isinstance(each.patterns, PatternError)]:
            error = errors[0]
        else:
            tests = [each.diagnose() | {"evidence": each.evidence} for each in found]
            by_set |= {key: np.stack([each[key] for each in tests], 1) for key in tests[0]}
            features = (starts[indices, np.newaxis] + np.arange(sizes[indices[0]])).ravel()
            for name, values in _by_feature(found).items():
                put(name, values, windows, features, starts[-1])
        for name, values in by_set.items():
            put(name, values, windows, indices, len(sets))

    if permutations is not None and joint is None:
        for (*_, permuted), results in analysis.run(
            "Permuting scores", folds, patches, permutations
        ):
            _update_maxima(maxima[1:][permuted], results, analysis)

    whole: dict[str, Any] = {
        name: each.reshape(n_windows, n_freqs, -1, *each.shape[2:]).swapaxes(0, 1)
        for name, each in tables.items()
    }
    others: list[Any] = [None if permutations is None else maxima[1:]]
    others += [whole.pop(name, None) for name in Collection._fields[2:]]
    if error is not None:
        return Collection(error, *others)
    return Collection(
        Parts(whole.pop("maps"), whole.pop("deviations"), whole.pop("evidence"), whole), *others
    )


def _count_features(analysis: Analysis, members: np.ndarray) -> int:
    """Count the values in the pattern of one feature set."""
    return len(members) * math.prod(analysis.layout.pattern_shape[1:])


def _by_set(results: Sequence[Any], folds: list[Fold]) -> dict[str, np.ndarray]:
    """Join the folds' values for each window and feature set."""
    first, joined = results[0], {"solved": np.stack([each.converged for each in results], 1)}
    if first.best_params and first.best_params[0] is not None:
        joined["best_params"] = np.transpose([each.best_params for each in results])
    if first.scores is not None:
        joined["scores"] = np.stack([each.scores[0] for each in results], 1, dtype=float)
    if all(each.aucs is not None for each in results):
        aucs = np.ma.masked_invalid([each.aucs for each in results])
        joined["aucs"] = aucs.mean(axis=0).filled(np.nan)
    if first.predictions is not None and (classes := folds[0].fitter.classes) is not None:
        truth = np.searchsorted(classes, np.concatenate([fold.test_y for fold in folds]))
        cells = len(classes) * truth + np.hstack([each.predictions for each in results])
        tables = [np.bincount(each, minlength=len(classes) ** 2) for each in cells]
        joined["confusions"] = np.reshape(tables, (-1, len(classes), len(classes)))
    return joined


def _average_decisions(out: np.ndarray, results: Sequence[Any], folds: list[Fold]) -> None:
    """Fill the zeros ``out`` (n_windows, n_sets, n_trials, n_pairs), which can be large."""
    counts = np.zeros(out.shape[2], int)
    for fold, each in zip(folds, results, strict=True):
        for trials in fold.test.T:
            out[:, :, trials] += each.decisions.reshape(*out.shape[:2], *each.decisions.shape[1:])
            counts[trials] += 1
    out[:, :, counts > 1] /= counts[counts > 1, np.newaxis]
    out[:, :, counts == 0] = np.nan


def _by_feature(found: list[Patterns]) -> dict[str, np.ndarray]:
    """Join the folds' maps, with a row for each feature of each window and feature set."""
    flat = [each.flatten() for each in found]
    maps = np.array(
        [np.concatenate([each.shifts[:, :, np.newaxis], each.axes], 2) for each in flat]
    )
    return {
        "maps": maps.transpose(1, 4, 0, 2, 3).reshape(-1, len(flat), *maps.shape[2:4]),
        "deviations": np.mean([each.deviations.ravel() for each in flat], axis=0),
    }


def _update_maxima(maxima: np.ndarray, results: Sequence[Any], analysis: Analysis) -> None:
    """Update each permutation's largest mean score in ``maxima`` with the scores of one block."""
    means = np.mean([each.scores for each in results], axis=0)[..., 0]
    check_scalar(means.ndim - 2 - bool(analysis.generalize))
    np.fmax(maxima, np.fmax.reduce(means.reshape(len(means), -1), axis=1), out=maxima)


def check_scalar(n_value_axes: int) -> None:
    """Refuse a metric that returns an array instead of one number."""
    if n_value_axes:
        raise ValueError(
            "A searchlight or a permutation test needs a metric that gives one number, but "
            "scoring gives an array."
        )


def pattern_p_values(analysis: Analysis, request: Request) -> np.ndarray | None:
    """Test the pattern of a model fitted to all trials, by permuting the labels.

    Return corrected p-values of shape (n_freqs, n_windows, n_features, n_pairs, 3), for the shift
    and the two axes of spread. Return None if too few trials are independent.
    """
    try:
        # Labels are shuffled across the folds. Shuffling within them would leave slow drift out of
        # the null distribution.
        permutations = draw_permutations(
            analysis.training.y,
            analysis.classify,
            analysis.dependence,
            [],
            analysis.n_permutations,
            analysis.random,
        )
    except TooFewUnits as error:  # the scores of a separate test set can still be tested
        warn(f"The pattern is not tested. For the training trials, {error}")
        return None
    folds, maxima = [analysis.fold_of_all_trials()], np.zeros(analysis.n_permutations)
    design, sets = folds[0].fitter.design, analysis.layout.feature_sets()
    assert design is not None
    assert request.pairs is not None
    design, request = design.take(request.pairs)[0], request._replace(n_components=1)
    # One over the standard error of each SVM's slope, in a feature of unit variance.
    precisions = np.array(
        [
            each.std() * np.sqrt(len(each))
            for each in np.split(
                design.values if design.classes is None else design.groups, design.starts[1:-1]
            )
        ]
    )
    # An axis's largest z-score equals its evidence, so permutations need not compute the axes.
    null = analysis.run(
        "Permuting patterns", folds, None, permutations, request._replace(axes=False)
    )
    for (*_, permuted), (result,) in null:
        if isinstance(found := result.patterns, PatternError):
            maxima[permuted] = np.inf  # a pattern that cannot be inverted counts against the effect
        else:
            sizes = np.maximum(
                _shift_z_scores(found, precisions).max(axis=-1),
                found.evidence[..., 1:].max(axis=-1),
            )
            sizes = sizes.reshape(len(sizes), permuted.stop - permuted.start, -1)
            maxima[permuted] = np.maximum(maxima[permuted], sizes.max(axis=(0, 2)))
    size = _count_features(analysis, sets[0])
    observed = np.empty((len(sets), len(analysis.training.windows), len(precisions), 3, size))
    for (indices, windows, _), (result,) in analysis.run(
        "Testing the pattern", folds, request=request
    ):
        sizes = _z_scores(require_pattern(result.patterns), precisions)
        observed[indices, windows] = sizes.reshape(-1, len(indices), *sizes.shape[1:]).swapaxes(
            0, 1
        )
    return corrected_p_values(np.moveaxis(observed, -1, 2), maxima)


def _z_scores(found: Patterns, precisions: np.ndarray) -> np.ndarray:
    """Return z-scores of the shift and of both axes of spread, (n_windows, n_svms, 3, n_features).

    The shift is divided by its standard error under the null hypothesis. An axis is scaled so that
    its largest feature equals the z-score of the whole axis (its evidence).
    """
    shifts, axes = _shift_z_scores(found, precisions), np.abs(found.standardise()[1])
    axes = divide(axes, axes.max(axis=-1, keepdims=True)) * np.maximum(
        found.evidence[..., 1:, np.newaxis], 0
    )
    return np.concatenate([shifts[:, :, np.newaxis], axes], axis=2)


def _shift_z_scores(found: Patterns, precisions: np.ndarray) -> np.ndarray:
    """Return the size of each shift in standard errors, (n_windows, n_svms, n_features)."""
    sizes = np.abs(found.standardise()[0])
    return sizes * np.resize(precisions, sizes.shape[1])[:, np.newaxis]
