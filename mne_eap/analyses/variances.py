"""How much more each channel varies in one condition, by which a group's spread is tested."""

from dataclasses import replace

import numpy as np

from ..core.design import class_pairs
from ..core.normalization import divide, moments
from ..io.confounds import regress_out
from ..io.labels import LabelledTrials


def excess_variances(
    training: LabelledTrials, pairs: np.ndarray | None, confounds: np.ndarray | None
) -> np.ndarray:
    """Return the second class's variance less the first's, over that of both together.

    ``pairs`` index the pairs of sorted classes. None is a regression, whose classes are a low and a
    high ``y``. The result is (n_freqs, n_windows, n_features, n_pairs). By chance it is zero on
    average however unequal the classes are, which the size of an axis of spread is not.
    """
    layout, y = training.layout, training.y
    if pairs is None:
        labels, sides = 1 * (y > y.mean()), np.array([[0, 1]])
        confounds = np.column_stack([y / y.std(), *([] if confounds is None else [confounds])])
    else:
        labels = np.unique(y, return_inverse=True)[1]
        sides = class_pairs(int(labels.max()) + 1)[pairs]
    members = {k: np.flatnonzero(labels == k) for k in np.unique(sides).tolist()}
    windows = training.windows.of_features(np.array(layout.feature_sets()))
    is_power, is_mean = windows.kind == "covariance", windows.kind == "mean"
    windows = windows if is_mean else replace(windows, kind="samples")
    found = np.zeros((len(windows), len(windows.features), *layout.pattern_shape, len(sides)))
    for span in windows.blocks() if is_mean else windows.blocks(1):
        values = windows[span].var(axis=-1) if is_power else windows[span]
        values = values if confounds is None else regress_out(values, confounds)
        variances = {}
        for label, rows in members.items():
            mean, variance = moments(values.reshape(*values.shape[:2], -1).take(rows, axis=1))
            variances[label] = mean if is_power else variance * len(rows) / max(1, len(rows) - 1)
        for index, (first, second) in enumerate(sides.tolist()):
            sizes = [len(members[first]), len(members[second])]
            both = np.average([variances[first], variances[second]], axis=0, weights=sizes)
            excess = divide(variances[second] - variances[first], both)
            found[span, ..., : values.shape[-1], index] = excess.reshape(-1, *values.shape[2:])
    return found.reshape(*found.shape[:2], -1, len(sides)).swapaxes(0, 1)
