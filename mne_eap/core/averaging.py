"""Window averages, laid out so that each window is contiguous."""

import numpy as np

from .jit import jit


def average_windows(data: np.ndarray, features: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Average ``data`` (n_trials, n_all_features, n_times) over each span [start, stop).

    The result is a new float64 array of shape (n_spans, n_trials, len(features)).
    """
    windows = np.empty((len(spans), len(data), len(features)))
    _average(data, features.astype(np.uint64), spans.astype(np.uint64), windows)
    return windows


@jit
def _average(data: np.ndarray, features: np.ndarray, spans: np.ndarray, out: np.ndarray) -> None:
    # Trial by trial: neighbouring windows then share the cache lines that the first one loads.
    for trial in range(len(data)):
        for window in range(len(spans)):
            start, stop = spans[window, 0], spans[window, 1]
            for k in range(len(features)):
                out[window, trial, k] = data[trial, features[k], start]
            for sample in range(start + np.uint64(1), stop):
                for k in range(len(features)):
                    out[window, trial, k] += data[trial, features[k], sample]
            if stop - start > 1:
                for k in range(len(features)):
                    out[window, trial, k] /= stop - start
