"""The grand average of subjects' patterns."""

import numpy as np

from ..core.parts import (
    align_signs,
    choose_part,
    find_scales,
    has_shift,
    mean_axis_terms,
    select_part,
    shrink_by_overlap,
)
from ..estimators.inspection import PatternError
from ..io.features import FeatureLayout
from ..io.text import join
from . import format2
from .result import MeanPatterns


def _pool_evidence(maps: list[MeanPatterns]) -> np.ndarray:
    """Combine the subjects' z-scores by Stouffer's method, and move the part axis last."""
    return np.moveaxis(np.array([each.evidence for each in maps]).sum(0), 0, -1) / np.sqrt(
        len(maps)
    )


def find_mean_spreading(maps: list[MeanPatterns]) -> np.ndarray:
    """Return which part each window of the grand average shows, coded as ``spreading``."""
    if len({each.evidence is None for each in maps}) > 1:
        older = [str(k) for k, each in enumerate(maps) if each.evidence is None]
        raise PatternError(
            f"The result(s) at index {join(older)} were saved by a version that did not separate "
            "shift and spread, so their patterns cannot be averaged with the others. Decode those "
            "subjects again."
        )
    if maps[0].evidence is None:
        spreading = np.array([each.spreading for each in maps])
        return format2.holds_spread(spreading) * np.sign(spreading.sum(axis=0))
    return select_part(_pool_evidence(maps))


def average_patterns(maps: list[MeanPatterns], layout: FeatureLayout) -> MeanPatterns:
    """Return the grand average of the subjects' maps of one contrast."""
    shape = layout.pattern_shape

    def flatten(values: np.ndarray) -> np.ndarray:
        return np.moveaxis(values.reshape(-1, *values.shape[len(shape) :]), 0, -1)

    def restore(values: np.ndarray) -> np.ndarray:
        return np.moveaxis(values, -1, 0).reshape(*shape, *values.shape[:-1])

    def stack(name: str) -> np.ndarray:
        return np.array([flatten(getattr(each, name)) for each in maps])

    deviations = stack("deviations").mean(axis=0)
    scales = find_scales(deviations, layout.sliding)
    shifts, spreading = stack("shifts"), find_mean_spreading(maps)
    sliding, shift = layout.sliding, shifts.mean(axis=0)
    mean = MeanPatterns(
        maps[0].channels, restore(shift), restore(shift), restore(deviations), spreading
    )
    if maps[0].axes is None:
        sides = np.array([each.spreading for each in maps])
        patterns = format2.grand_average(stack("patterns"), shifts, scales, sides, sliding)
        return mean._replace(patterns=restore(patterns))
    evidence, own = _pool_evidence(maps), [each.axes for each in maps if each.axes is not None]
    axes = np.array([np.stack(list(map(flatten, each)), axis=-2) for each in own])
    means = mean_axis_terms(axes, scales, has_shift(evidence)).mean(axis=0)
    axes = means if has_shift(evidence) else shrink_by_overlap(means, axes, scales)
    signs, oriented = align_signs(shift, axes, evidence, scales, sliding)
    return mean._replace(
        patterns=restore(signs * choose_part(shift, axes, spreading)),
        axes=np.array(list(map(restore, np.moveaxis(oriented, -2, 0)))),
        evidence=np.moveaxis(evidence, -1, 0),
    )
