"""Whether an analysis can fit in memory."""

import math
from types import SimpleNamespace

from ..io.messages import advise, check_memory, option
from .sample import Sample
from .splits import count_folds


def check_size(asked: SimpleNamespace, train: Sample, test: Sample) -> None:
    """Refuse, before any work, a request whose arrays cannot fit in memory."""
    n_trials = len(train.selection.y) + len(test.selection.y) * (test is not train)
    request = option("n_permutations", asked.n_permutations)
    check_memory(2 * int(asked.n_permutations) * n_trials, request, "A few thousand are enough.")
    n_folds = int(asked.n_repeats)
    if test is train:
        n_folds *= count_folds(asked.cv, len(train.selection.y))
    n_fits = n_folds * math.prod(train.layout.grid)
    repeats = advise(f" and n_repeats={asked.n_repeats}", "")
    request = f"{option('cv')}{repeats}, with {n_folds} folds in all,"
    n_values = n_fits * train.bands[0].features.size + n_folds * n_trials
    check_memory(n_values, request, f"Use fewer folds, or a longer {option('step')}.")
    if asked.generalize:
        request = f"generalize=True, over {len(train.windows)} x {len(test.windows)} windows,"
        n_values = (n_fits + 2 * len(train.windows)) * len(test.windows)  # with the interval
        check_memory(n_values, request, "Use a longer step, or crop the epochs.")
