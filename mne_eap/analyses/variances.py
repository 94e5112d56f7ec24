"""Differences in each channel's variance between conditions, for group tests of spread."""

from dataclasses import replace

import numpy as np

from ..core.design import class_pairs
from ..core.normalization import divide, moments
from ..io.confounds import regress_out
from ..io.labels import LabelledTrials


def excess_variances(
    training: LabelledTrials, pairs: np.ndarray | None, confounds: np.ndarray | None
) -> np.ndarray:
    """Return the second class's variance minus the first's, divided by their pooled variance.

    ``pairs`` holds indices into the pairs of sorted classes. It is None for a regression, where the
    two classes are the trials with low and with high ``y``. The result has shape (n_freqs,
    n_windows, n_features, n_pairs). Unlike the size of an axis of spread, it is zero on average
    under the null hypothesis, even if the classes differ in size.
    """
    layout, y = training.layout, training.y
    if pairs is None:
        labels, label_pairs = 1 * (y > y.mean()), np.array([[0, 1]])
        confounds = np.column_stack([y / y.std(), *([] if confounds is None else [confounds])])
    else:
        labels = np.unique(y, return_inverse=True)[1]
        label_pairs = class_pairs(int(labels.max()) + 1)[pairs]
    members = {k: np.flatnonzero(labels == k) for k in np.unique(label_pairs).tolist()}
    windows = training.windows.of_features(np.array(layout.feature_sets()))
    is_power, is_mean = windows.kind == "covariance", windows.kind == "mean"
    windows = windows if is_mean else replace(windows, kind="samples")
    found = np.zeros((len(windows), len(windows.features), *layout.pattern_shape, len(label_pairs)))
    for span in windows.blocks() if is_mean else windows.blocks(1):
        values = windows[span].var(axis=-1) if is_power else windows[span]
        values = values if confounds is None else regress_out(values, confounds)
        variances = {}
        for label, rows in members.items():
            mean, variance = moments(values.reshape(*values.shape[:2], -1).take(rows, axis=1))
            variances[label] = mean if is_power else variance * len(rows) / max(1, len(rows) - 1)
        for index, (first, second) in enumerate(label_pairs.tolist()):
            sizes = [len(members[first]), len(members[second])]
            both = np.average([variances[first], variances[second]], axis=0, weights=sizes)
            excess = divide(variances[second] - variances[first], both)
            found[span, ..., : values.shape[-1], index] = excess.reshape(-1, *values.shape[2:])
    return found.reshape(*found.shape[:2], -1, len(label_pairs)).swapaxes(0, 1)
