"""The loop over frequencies, windows and folds, and the result that it adds up to."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from ..estimators.parallel import progress_bar, run_tasks
from ..estimators.search import tabulate
from ..io.windows import are_same_times
from ..results.decoding import DecodingResult
from ..results.result import MeanPatterns, arrange, find_spreading
from .description import describe
from .fold import Fold
from .permutations import null_scores, pattern_p_values
from .study import Study
from .tally import Tally


def run_folds(study: Study) -> Tally:
    """Run every fold on every block of windows; the folds of a block share its averages."""
    train, test, n_folds = study.train, study.test, len(study.folds)
    times, test_times = (each.layout.windows.times for each in (train, test))
    same_times = are_same_times(times, test_times)
    bands, folds = train.bands, _folds_of_bands(study)
    blocks = bands[0].blocks(math.ceil(effective_n_jobs(study.n_jobs) / n_folds / len(bands)))

    def tasks() -> Iterator[tuple[Any, ...]]:
        for (windows, test_windows, own_folds), block in product(
            zip(bands, test.bands, folds, strict=True), blocks
        ):
            values = windows[block]
            test_values: np.ndarray | None = values
            if test is not train:
                test_values = test_windows[block] if same_times or not study.generalize else None
            all_windows = test_windows if study.generalize else None
            for fold in own_folds:
                yield fold, study.seeds[block], values, test_values, all_windows

    tally = Tally((n_folds, len(bands), len(times)), len(test.selection.rows))
    places = list(product(range(len(bands)), blocks, range(n_folds)))
    n_fits = n_folds * len(bands) * len(times)
    threads = study.generalize and study.folds[0].trainer.compiled
    threads = threads or study.suits_threads(bands[0].features.size, n_fits)
    running = run_tasks(Fold.run, tasks(), len(places), study.n_jobs, threads)
    with progress_bar("Decoding", n_fits, study.verbose) as bar:
        for (band, block, index), findings in zip(places, running, strict=True):
            tally.add((index, band, block), study.folds[index], findings)
            bar.update(block.stop - block.start)
    study.folds[0].trainer.report(tally.outcomes)
    return tally


def _folds_of_bands(study: Study) -> list[list[Fold]]:
    bands, n_folds = study.train.bands, len(study.folds)
    if not study.whiten:
        return [study.folds] * len(bands)
    tasks = [(fold, windows) for windows in bands for fold in study.folds]
    folds = list(run_tasks(Fold.whitened, tasks, len(tasks), study.n_jobs, threads=True))
    return [folds[start : start + n_folds] for start in range(0, len(folds), n_folds)]


def conclude(study: Study, tally: Tally) -> DecodingResult:
    """Test the findings if that was asked for, and lay them out with the windows last."""
    layout, sign = study.train.layout, study.train.sign
    of_bands = np.s_[:, 0 if layout.freqs is None else slice(None)]
    decisions = tally.decision_values(study.folds)
    if decisions is not None:
        decisions *= sign
        decisions = (decisions if decisions.shape[-1] > 1 else decisions[..., 0])[of_bands]
    maps: Any = tally.no_pattern
    fold_patterns, diagnostics = None, {}
    if maps is None:
        patterns, tables = tally.patterns, tally.diagnostics
        patterns *= sign
        tally.align(layout.windows.intervals is None)
        maps = MeanPatterns(
            channels=np.arange(len(layout.picks)),
            patterns=patterns.mean(axis=0),
            shifts=sign * tally.shifts,
            deviations=tally.deviations[:, :, np.newaxis],
            spreading=find_spreading(tables).mean(axis=0),
        ).arranged(layout)
        fold_patterns = arrange(np.moveaxis(patterns, 0, 3), layout)
        diagnostics = {
            key: arrange(np.moveaxis(each, 0, 3), layout) for key, each in tables.items()
        }
    choices = {} if tally.choices.flat[0] is None else tabulate(tally.choices.ravel().tolist())
    scores = np.moveaxis(tally.scores[of_bands], -1, 0)
    null, p_values = null_scores(study), None if tally.no_pattern else pattern_p_values(study)
    return DecodingResult(
        **describe(study),
        all_scores=dict(zip(study.planner.scorers, scores, strict=True)),
        null_scores=null,
        pattern_p_values=None if p_values is None else arrange(p_values, layout),
        test_times=study.test.layout.windows.times,
        decision_values=decisions,
        trials=study.test.selection.rows,
        y=study.test.selection.y.copy(),
        diagnostics=diagnostics,
        best_params={name: each.reshape(-1, *layout.grid) for name, each in choices.items()},
        fold_patterns=fold_patterns,
        _maps=maps,
        _n_value_axes=scores.ndim - 2 - len(layout.grid) - bool(study.generalize),
    )
