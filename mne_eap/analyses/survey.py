"""One task of a searchlight or a permutation test: many fits, of which little is kept."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..estimators.explanation import Explanation
from ..estimators.recipe import Recipe
from ..estimators.scan import Scan, Scanned
from ..estimators.scoring import Decided, needs_model
from ..io.windows import WindowedData
from .fold import Findings, Fold
from .pseudo_trials import Side


class Piece(NamedTuple):
    """The data of a task: some windows and channels of one frequency."""

    seeds: list[int]
    train: WindowedData
    test: WindowedData  # the same windows, or all of them to generalize to
    patches: list[np.ndarray]  # indices among those channels

    def of_patch(self, patch: np.ndarray) -> "Piece":
        """Narrow to one patch."""
        train, test = self.train.of_channels(patch), self.test.of_channels(patch)
        return Piece(self.seeds, train, test, [np.arange(len(patch))])


@dataclass(frozen=True)
class Survey:
    """Folds for the scores, and one fit to all the trials for the pattern, if that is wanted."""

    folds: list[Fold]
    whole: Fold | None
    whiten: bool
    generalize: bool
    transfers: bool  # the test trials are another set, and orders move them alone
    keeps_sides: bool  # no order changes which trials make an example, or are on a side

    def scans(self, fold: Fold) -> bool:
        """Whether the patches of a fold can share their scaling."""
        is_plain = isinstance(fold.trainer.recipe, Recipe) and not self.whiten
        return is_plain and not any(map(needs_model, fold.metrics))

    def shares_gram(self, fold: Fold) -> bool:
        """Whether the orders of a fold can share a Gram matrix."""
        return self.keeps_sides and self.scans(fold)

    def score(self, piece: Piece, orders: np.ndarray | None, outcomes: Counter[Any]) -> np.ndarray:
        """Return (n_orders, n_folds, n_patches, n_windows, [n_test_windows, ]n_metrics) scores."""
        by_fold = []
        for fold in self.folds:
            moved = [piece] if orders is None else (self._move(piece, order) for order in orders)
            if self.shares_gram(fold):
                scores = self._scan(fold, piece, orders, outcomes)
            elif self.scans(fold):
                scores = np.concatenate([self._scan(fold, each, None, outcomes) for each in moved])
            else:
                scores = np.array([self._score_patches(fold, each, outcomes) for each in moved])
            by_fold.append(scores)
        if by_fold[0].ndim > 4 + self.generalize:
            raise ValueError(
                "A searchlight or a permutation test needs a metric that gives one number, but "
                "scoring gives an array."
            )
        return np.stack(by_fold, axis=1)

    def explain(self, piece: Piece, outcomes: Counter[Any]) -> list[Explanation | str]:
        """Return the patterns of each window, from all the piece's channels."""
        assert self.whole is not None
        parts = self._refit(self.whole, piece, outcomes, tested=False)
        return [each for findings in parts for each in findings.explanations]

    def explain_orders(self, piece: Piece, orders: np.ndarray) -> Iterator[tuple[int, Any]]:
        """Yield the index of an order with the patterns of a window, for all of both."""
        assert self.whole is not None
        if self.shares_gram(self.whole):
            scan = Scan(self.whole.trainer, orders)
            windows = _each_window(piece.train, self.whole.train)
            for seed, trials in zip(piece.seeds, windows, strict=True):
                yield from enumerate(scan.explain(seed, trials))
        else:
            for index, order in enumerate(orders):
                for each in self.explain(self._move(piece, order), Counter()):
                    yield index, each

    def _move(self, piece: Piece, order: np.ndarray) -> Piece:
        train = piece.train if self.transfers else piece.train.of_trials(order)
        return piece._replace(train=train, test=piece.test.of_trials(order))

    def _score_patches(self, fold: Fold, piece: Piece, outcomes: Counter[Any]) -> list[np.ndarray]:
        runs = (self._refit(fold, piece.of_patch(each), outcomes, True) for each in piece.patches)
        return [np.concatenate([findings.scores for findings in run]) for run in runs]

    def _refit(
        self, fold: Fold, piece: Piece, outcomes: Counter[Any], tested: bool
    ) -> Iterator[Findings]:
        """Run a fold as ``decode`` does: for its scores if ``tested``, or else for its patterns."""
        fold = fold.whitened(piece.train) if self.whiten else fold
        for block in piece.train.blocks():
            test_block = piece.test[block] if tested and not self.generalize else None
            all_windows = piece.test if tested and self.generalize else None
            values = piece.train[block]
            findings = fold.run(piece.seeds[block], values, test_block, all_windows, not tested)
            outcomes.update(findings.outcomes)
            yield findings

    def _scan(
        self, fold: Fold, piece: Piece, orders: np.ndarray | None, outcomes: Counter[Any]
    ) -> np.ndarray:
        scan = Scan(fold.trainer, _within(fold.train, None if self.transfers else orders))
        test_orders = _within(fold.test, orders)
        tests, scores = _each_window(piece.test, fold.test), []
        for trials in _each_window(piece.train, fold.train):
            scanned = scan.fit(trials, piece.patches)
            outcomes.update((solved, None) for solved in scanned.solved)
            if self.generalize:
                blocks = _each_block(piece.test, fold.test)
                parts = [_score_scan(fold, scanned, each, test_orders) for each in blocks]
                scores.append(np.concatenate(parts, axis=2))
            else:
                block = next(tests)[np.newaxis]
                scores.append(_score_scan(fold, scanned, block, test_orders)[:, :, 0])
        return np.stack(scores, axis=2)


def _each_block(windows: WindowedData, side: Side) -> Iterator[np.ndarray]:
    own = windows.of_trials(side.members.ravel())
    return (side.average(own[block]) for block in own.blocks())


def _each_window(windows: WindowedData, side: Side) -> Iterator[np.ndarray]:
    return chain.from_iterable(_each_block(windows, side))


def _within(side: Side, orders: np.ndarray | None) -> np.ndarray:
    """Express orders that keep a side's examples in the indices of those examples."""
    rows = side.members[:, 0]
    if orders is None:
        return np.arange(len(rows))[np.newaxis]
    local = np.empty((len(orders), len(rows)), np.intp)
    places = np.argsort(orders[:, rows], kind="stable")
    np.put_along_axis(local, places, np.argsort(rows, kind="stable")[np.newaxis], axis=1)
    return local


def _score_scan(fold: Fold, scanned: Scanned, block: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """Return the scores on a block of test windows, (n_orders, n_patches, n_windows, n_metrics)."""
    assert isinstance(fold.trainer.recipe, Recipe)
    n_windows, n_examples, n_features = block.shape
    values = scanned.decide(block.reshape(-1, n_features))
    n_pairs = len(fold.trainer.recipe.problem.duals)
    values = values.reshape(len(values), n_windows, n_examples, -1, n_pairs)
    # Each order's values are lined up with the labels, so that one metric serves all.
    values = np.moveaxis(values[:, :, orders, np.arange(values.shape[3])[:, np.newaxis]], 2, 0)
    answers = Decided(fold.trainer.recipe.svm, values.reshape(-1, *values.shape[3:]))
    scores = fold.score(answers)
    return scores.reshape(*values.shape[:3], *scores.shape[1:])
