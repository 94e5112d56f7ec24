"""The findings of all folds and windows, gathered as they arrive."""

from collections import Counter
from typing import Any

import numpy as np

from ..core.normalization import divide
from ..core.signs import agreeing_signs
from ..estimators.explanation import DIAGNOSTICS, Explanation
from .fold import Findings, Fold

Place = tuple[int, int, slice]  # a fold, a band and a block of windows


class Tally:
    """Arrays of shape (n_folds, n_bands, n_windows, ...), so that no model need be kept."""

    def __init__(self, shape: tuple[int, int, int], n_test_trials: int) -> None:
        self._shape, self._n_test_trials = shape, n_test_trials
        self._tables: dict[str, np.ndarray] = {}
        self.choices = np.full(shape, None)
        self.outcomes: Counter[Any] = Counter()
        self.no_pattern: str | None = None  # the reason

    def add(self, place: Place, fold: Fold, findings: Findings) -> None:
        """Note what a fold found in a block of windows."""
        self._put("scores", place, findings.scores.astype(np.float64))
        self.choices[place] = findings.choices
        self.outcomes.update(findings.outcomes)
        if findings.decisions is not None:
            shape = (self._n_test_trials, *self._shape[1:], findings.decisions.shape[-1])
            sums = self._table("decisions", shape, np.float64)[:, place[1], place[2]]
            for trials in fold.test.members.T:
                np.add.at(sums, trials, findings.decisions.swapaxes(0, 1))
        found = Explanation.stack(findings.explanations)
        if isinstance(found, str):
            self.no_pattern = found
            return
        for name, values in {"patterns": found.patterns, **found.diagnostics}.items():
            self._put(name, place, values)
        for name, values in (("deviations", found.deviations), ("shifts", found.shifts)):
            means = self._table(name, self._shape[1:] + values.shape[1:], np.float64)
            means[place[1:]] += values / self._shape[0]

    def _put(self, name: str, place: Place, values: np.ndarray) -> None:
        self._table(name, self._shape + values.shape[1:], values.dtype)[place] = values

    def _table(self, name: str, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        if name not in self._tables:
            self._tables[name] = np.zeros(shape, dtype)
        return self._tables[name]

    @property
    def scores(self) -> np.ndarray:
        """The scores, with the metrics last."""
        return self._tables["scores"]

    @property
    def patterns(self) -> np.ndarray:
        """The patterns, with the pairs and the channels last."""
        return self._tables["patterns"]

    @property
    def diagnostics(self) -> dict[str, np.ndarray]:
        """The diagnostics, with the pairs last."""
        return {key: self._tables[key] for key in DIAGNOSTICS}

    @property
    def deviations(self) -> np.ndarray:
        """The size of each channel, as the mean over the folds, (n_bands, n_windows, ...)."""
        return self._tables["deviations"]

    @property
    def shifts(self) -> np.ndarray:
        """The shifts, as the mean over the folds, (n_bands, n_windows, n_pairs, ...)."""
        return self._tables["shifts"]

    def decision_values(self, folds: list[Fold]) -> np.ndarray | None:
        """Average the folds that tested each trial, (n_trials, n_bands, n_windows, n_pairs)."""
        if (sums := self._tables.get("decisions")) is None:
            return None
        tested = np.concatenate([fold.test.members.ravel() for fold in folds])
        counts = np.bincount(tested, minlength=self._n_test_trials)
        sums /= np.where(counts, counts, np.nan).reshape(-1, 1, 1, 1)
        return sums

    def align(self, sliding: bool) -> None:
        """Turn the patterns that have no sign, so that they do not cancel over the folds."""
        flat = self.patterns.reshape(*self.patterns.shape[:4], -1)
        scales = divide(np.ones(1), self.deviations.mean(axis=1)).reshape(self._shape[1], 1, -1)
        for pair in range(flat.shape[3]):
            signed, shares = (self._tables[key][..., pair] for key in ("signed", "shift_share"))
            own = flat[..., pair, :]
            own *= agreeing_signs(own, scales, signed, shares, sliding)[..., np.newaxis]
