"""The work of one fold on one block of windows."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..estimators.explanation import Explanation
from ..estimators.inspection import chosen_params
from ..estimators.responses import Responses, has_decisions
from ..estimators.scoring import Answers, Metric
from ..estimators.sliding import sweep
from ..estimators.trainer import Trainer
from ..io.windows import WindowedData
from .noise import Whitener, fit_whitener
from .pseudo_trials import Side


class Findings(NamedTuple):
    """What is kept of a block's models. Each array has the windows first."""

    scores: np.ndarray  # (n_windows, [n_test_windows, ]n_metrics)
    decisions: np.ndarray | None  # (n_windows, n_examples, n_pairs)
    explanations: list[Explanation | str]
    choices: list[dict[str, Any] | None]
    outcomes: list[tuple[bool, bool | None]]


@dataclass(frozen=True)
class Fold:
    """Two sides, and all that is prepared from the training side before any window is fitted."""

    train: Side
    test: Side
    trainer: Trainer
    metrics: list[Metric]
    whitener: Whitener | None = None

    def whitened(self, windows: WindowedData) -> "Fold":
        """Return the fold with a whitener for the noise of its training trials in ``windows``."""
        members, classify = self.train.members, self.trainer.classes is not None
        y = np.repeat(self.train.y, members.shape[1])
        return replace(self, whitener=fit_whitener(windows.of_trials(members.ravel()), y, classify))

    def run(
        self,
        seeds: list[int],
        block: np.ndarray,
        test_block: np.ndarray | None,
        all_test_windows: WindowedData | None,
        explain: bool = True,
    ) -> Findings:
        """Fit each window of ``block`` (n_windows, n_trials, ...), and test it.

        ``test_block`` holds the same windows of the trials that the test side indexes, if they
        have those windows. With ``all_test_windows``, the scores are those on each of them.
        """
        fits, scores, decisions = [], [], []
        for index, seed in enumerate(seeds):
            window = slice(index, index + 1)
            fit = self.trainer.fit(seed, self._examples(self.train, block[window])[0], explain)
            if test_block is not None:
                responses = Responses(fit, self._examples(self.test, test_block[window]))
                if all_test_windows is None:
                    scores.append(self.score(responses)[0])
                if fit.engine is not None or has_decisions(fit.model):
                    decisions.append(responses.decisions()[0])
            fits.append(fit)
        if all_test_windows is not None:
            windows = all_test_windows.of_trials(self.test.members.ravel())
            scores = list(
                sweep(
                    self.score,
                    fits,
                    lambda each: self._prepare(self.test, windows[each]),
                    windows,
                )
            )
        return Findings(
            np.array(scores),
            np.array(decisions) if decisions else None,
            [self._in_sensor_units(fit.explanation) for fit in fits],
            [chosen_params(fit.model) for fit in fits],
            [fit.outcome for fit in fits],
        )

    def score(self, answers: Answers) -> np.ndarray:
        """Score sets of responses to the test side, shape (n_sets, ..., n_metrics)."""
        scores = [metric(answers) for metric in self.metrics]
        if len(shapes := {each.shape[1:] for each in scores}) > 1:
            raise ValueError(
                f"The metrics in scoring return values of different shapes, {sorted(shapes)}. Run "
                "them in separate calls."
            )
        return np.stack(scores, axis=-1)

    def _examples(self, side: Side, windows: np.ndarray) -> np.ndarray:
        return self._prepare(side, windows.take(side.members.ravel(), axis=1))

    def _prepare(self, side: Side, members: np.ndarray) -> np.ndarray:
        examples = side.average(members)
        return examples if self.whitener is None else self.whitener.whiten(examples)

    def _in_sensor_units(self, explanation: Explanation | str) -> Explanation | str:
        if self.whitener is None or isinstance(explanation, str):
            return explanation
        patterns, shifts = self.whitener.restore(np.array(explanation[:2]))
        deviations = self.whitener.deviations
        return explanation._replace(patterns=patterns, shifts=shifts, deviations=deviations)
