"""Each window's SVM, tested on every window."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from mne.decoding import GeneralizingEstimator

from ..boundary.memory import check_fits
from ..boundary.recording import Recording
from ..boundary.windowed import WindowedData
from .parallel import progress_bar, run_tasks
from .responses import Fitted, Responses
from .sliding import EAPSlidingEstimator

_FITS_PER_TASK = 8  # enough to pay for averaging the test windows again


def sweep(
    read: Callable[[Responses], np.ndarray],
    fits: Sequence[Fitted],
    load: Callable[[slice], np.ndarray],
    windows: WindowedData,
) -> np.ndarray:
    """Return what ``read`` makes of each fit's responses to each window, (n_fits, n_windows, ...).

    ``load`` gives one block of ``windows`` at a time, which meets a fit in large matrix products.
    """
    # The engine is fastest on blocks that fit the cache. scikit-learn pays for each call.
    blocks = windows.blocks() if fits[0].engine else windows.blocks(most=len(windows))
    columns = [[read(Responses(fit, block)) for fit in fits] for block in map(load, blocks)]
    return np.concatenate(columns, axis=1)


class EAPGeneralizingEstimator(EAPSlidingEstimator, GeneralizingEstimator):
    """Train a kernel SVM on each time window, and test it on every window.

    A drop-in for :class:`mne.decoding.GeneralizingEstimator`. Its parameters, attributes and
    patterns are those of :class:`EAPSlidingEstimator`, and its results have one more axis:

    - ``score`` gives shape (n_train_windows, n_test_windows);
    - ``predict``, ``decision_function``, ``predict_proba`` and ``transform`` give shape
      (n_trials, n_train_windows, n_test_windows[, n_classes]).

    The test trials may start and end at other times. They get windows of the same ``window``,
    ``step`` or ``intervals``; an array is taken to start when the training trials did.
    """

    _n_time_axes = 2

    def _apply(
        self, read: Callable[[Responses], np.ndarray], recording: Recording, per_trial: bool
    ) -> np.ndarray:
        fits = [model._fitted for model in self._models]
        windows = self._layout.at_times_of(recording).extract(recording)
        # Scores take little room beside one value for each trial.
        n_values = len(fits) * len(windows) * (len(windows.rows) if per_trial else 1)
        request = f"Generalizing over {len(fits)} x {len(windows)} windows"
        check_fits(n_values, request, "Use a longer step, or crop the epochs.")
        n_tasks = min(len(fits), max(effective_n_jobs(self.n_jobs), len(fits) // _FITS_PER_TASK))
        shares = np.array_split(np.arange(len(fits)), n_tasks)
        tasks = ((read, fits[share[0] : share[-1] + 1], windows) for share in shares)
        parts = run_tasks(_sweep_windows, tasks, n_tasks, self.n_jobs, fits[0].engine is not None)
        result: Any = None
        label = f"Testing {type(self).__name__}"
        with progress_bar(label, len(fits), self.verbose, self.position) as bar:
            for share, part in zip(shares, parts, strict=True):
                if result is None:  # filled in place: predictions can be larger than the input
                    result = np.empty((len(fits), *part.shape[1:]), part.dtype)
                result[share] = part
                bar.update(len(share))
        return result


def _sweep_windows(
    read: Callable[[Responses], np.ndarray], fits: Sequence[Fitted], windows: WindowedData
) -> np.ndarray:
    return sweep(read, fits, windows.__getitem__, windows)
