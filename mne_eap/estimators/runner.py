"""The loop that every analysis uses, over patches, windows, permutations and folds."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..core.covariance import pool_roots
from ..core.design import starts_of
from ..core.jit import jit
from ..core.normalization import moments
from ..core.statistics import pairwise_aucs
from ..io.confounds import Confounds, regress_out
from ..io.messages import Verbose
from ..io.windows import BLOCK_VALUES, BLOCK_WINDOWS, WindowedData, split_evenly
from .fitter import BlockResult, Fitter
from .inspection import can_predict
from .parallel import progress_bar, run_tasks
from .patterns import Patterns, Request
from .scoring import Metric, predict_sets, score
from .whitening import Whitener, fit_whitener, pool_windows
from .window_fitters import CovarianceFitter

# The least work for a task, in the units of _plan_blocks. It takes about 10 ms, which is twenty
# times a task's Python overhead.
_TASK_WORK = 8e8
# A task may grow beyond BLOCK_WINDOWS windows while its data stay within this many values.
_CACHE_VALUES = 2**18
_MAX_OUTPUTS = 2**16  # decision values that are held at once in a temporal generalization
_MIN_TASKS = 16  # tasks to share among the workers, if there is enough work
# The most SVMs for each window of a task whose permutations share a Gram matrix. Computing that
# matrix takes about as long as solving five SVMs.
_SVMS_PER_WINDOW = 128
_TARGETS_PER_WINDOW = 1024  # the same limit if the permutations also share a factorisation

# Where a block belongs in the results: its feature sets, its windows and its permutations.
Index = tuple[np.ndarray, slice, slice]


class Fold(NamedTuple):
    """A fitter with its training and test examples. An example is a trial, or a mean of several."""

    fitter: Fitter
    train: np.ndarray  # (n_examples, n_averaged): indices of trials
    test: np.ndarray  # (n_test_examples, n_averaged)
    test_y: np.ndarray
    metrics: Sequence[Metric] = ()
    whitener: Whitener | None = None
    confounds: Confounds | None = None

    @classmethod
    def of_all_trials(cls, fitter: Fitter) -> Fold:
        """Return a fold that trains on every trial, and has no score."""
        trials = np.arange(len(fitter.y))[:, np.newaxis]
        return cls(fitter, trials, trials, fitter.y)

    def with_whitener(self, windows: WindowedData | np.ndarray) -> Fold:
        """Return the fold with a whitener that is fitted to its training trials in ``windows``."""
        pooled = pool_windows(windows, self.train.ravel())
        if self.confounds is not None:
            pooled = regress_out(pooled, self.confounds.train[self.train.ravel()])
        return self._replace(whitener=fit_whitener(pooled))

    def remove_confounds(
        self, block: np.ndarray, confounds: np.ndarray, trained_on: np.ndarray
    ) -> np.ndarray:
        """Regress ``confounds`` out of ``block``, with slopes fitted to ``trained_on``."""
        assert self.confounds is not None
        return regress_out(block, confounds, (trained_on, self.confounds.train[self.train.ravel()]))

    @property
    def test_confounds(self) -> np.ndarray | None:
        """The confounds of each test example."""
        return None if self.confounds is None else self.confounds.test[self.test].mean(axis=1)

    def reorder_confounds(
        self, train_order: np.ndarray | None, test_order: np.ndarray | None
    ) -> Fold:
        """Return the fold with its confounds reordered to follow the permuted trials."""
        if self.confounds is None:
            return self
        orders = (slice(None) if each is None else each for each in (train_order, test_order))
        moved = (each[order] for each, order in zip(self.confounds, orders, strict=True))
        return self._replace(confounds=Confounds(*moved))

    def examples(self, block: np.ndarray, members: np.ndarray) -> np.ndarray:
        """Select the trials of each example in ``members``, and average them.

        ``block`` has shape (n_windows, n_trials, n_sets, ...), and the result has shape
        (n_windows * n_sets, n_examples, ...).
        """
        values = np.ascontiguousarray(block.swapaxes(1, 2))
        if members.shape[1] > 1:
            values = values.take(members, axis=2)
            is_root = isinstance(self.fitter, CovarianceFitter)
            values = pool_roots(values) if is_root else values.mean(axis=3)
        elif not np.array_equal(members[:, 0], np.arange(block.shape[1])):
            values = values.take(members[:, 0], axis=2)
        return values.reshape(-1, *values.shape[2:])


class Task(NamedTuple):
    """One fold's work on some windows of some feature sets. It carries only the data it needs."""

    fold: Fold
    train: WindowedData | np.ndarray  # slicing it gives (n_windows, n_trials, n_sets, ...)
    test: WindowedData | np.ndarray | None  # the same windows of the test trials
    all_test: WindowedData | None  # every window of the test trials, for a temporal generalization
    all_train: WindowedData | None  # every window of the training trials, to fit the confounds
    blocks: list[slice]  # ranges of windows; several only if the whitener is fitted to them all
    by_label: np.ndarray | None  # permutations of the labels; see run()
    transfer: bool  # whether the test set is separate data; only its labels are then permuted
    whiten: bool  # whether the fitter is given whitened trials
    patterns: Request | None
    keep: Collection[str]

    def run(self) -> list[BlockResult]:
        """Fit and test each block."""
        fold = self.fold
        if fold.whitener is None and (self.whiten or fold.fitter.whitens):
            fold = fold.with_whitener(self.train)
        train_orders = None if self.transfer else self._permutations_of(fold.train, fold.fitter.y)
        test_orders = self._permutations_of(fold.test, fold.test_y) if fold.metrics else None
        results = []
        for block in self.blocks:
            values = self.train[block]
            tested = values if self.test is self.train or self.test is None else self.test[block]
            if fold.confounds is not None:
                trained_on, same_trials = values[:, fold.train.ravel()], tested is values
                values = fold.remove_confounds(values, fold.confounds.train, trained_on)
                tested = (
                    values
                    if same_trials
                    else fold.remove_confounds(tested, fold.confounds.test, trained_on)
                )
            windows = np.repeat(np.arange(block.start, block.stop), values.shape[2])
            request = self.patterns and self.patterns.take(windows)
            fitted = self._fit(fold, fold.examples(values, fold.train), request, train_orders)
            if self.test is not None:
                examples = self._test_examples(fold, tested, fold.test)
                fitted = self._test(fold, fitted, examples, test_orders)
            if self.all_test is not None:
                fitted = fitted._replace(scores=self._generalize(fold, fitted, test_orders))
            results.append(fitted if "models" in self.keep else fitted.without_models())
        return results

    def _fit(
        self, fold: Fold, examples: np.ndarray, request: Request | None, orders: np.ndarray | None
    ) -> BlockResult:
        """Fit one block. If it is whitened here, undo the whitening in its patterns."""
        fit, whitener = (
            partial(fold.fitter.fit_block, patterns=request, permutations=orders),
            fold.whitener,
        )
        if whitener is None or not self.whiten:
            return fit(examples, whitener=whitener)
        fitted = fit(whitener.whiten(examples), whitener=whitener.identity())
        if not isinstance(found := fitted.patterns, Patterns):
            return fitted
        variance = moments(examples.reshape(*examples.shape[:2], -1))[1]
        found = found._replace(
            shifts=whitener.restore(found.shifts),
            axes=whitener.restore(found.axes),
            deviations=np.sqrt(variance).reshape(found.deviations.shape),
        )
        return fitted._replace(patterns=found)

    def _test_examples(self, fold: Fold, block: np.ndarray, members: np.ndarray) -> np.ndarray:
        examples = fold.examples(block, members)
        return fold.whitener.whiten(examples) if self.whiten and fold.whitener else examples

    def _permutations_of(self, members: np.ndarray, y: np.ndarray) -> np.ndarray | None:
        """Convert ``by_label`` into permutations of the training or the test examples.

        ``members`` holds the trials of those examples, and ``y`` their labels. In each row of the
        result, entry ``k`` is the example that gets the label ``y[k]``.
        """
        if self.by_label is None:
            return None
        rows = members[:, 0]
        starts = starts_of(np.bincount(rows, minlength=self.by_label.shape[1]))
        examples = np.argsort(rows, kind="stable")
        return _order_examples(self.by_label, starts, examples, np.lexsort((rows, y)))

    def _test(
        self, fold: Fold, fitted: BlockResult, examples: np.ndarray, orders: np.ndarray | None
    ) -> BlockResult:
        """Test each window's model in the same window, and add the results to ``fitted``."""
        test, classes = examples[:, np.newaxis], fold.fitter.classes
        every_pair = bool(self.keep) or (self.transfer and orders is not None)
        predict = predict_sets(fold.fitter, fitted, test, orders, every_pair, fold.test_confounds)
        if self.all_test is None:
            scores = score(fold.metrics, fold.fitter, fitted, test, predict)
            fitted = fitted._replace(scores=scores[:, :, 0])
        if "decisions" in self.keep and fitted.has_decisions:
            fitted = fitted._replace(decisions=predict("pairwise")[0, :, 0])
        if "matrices" in self.keep and classes is not None:
            if not can_predict(fold.fitter.model):
                predictions = None
            # This is faster than "predict", which would build the labels of every permutation.
            elif fitted.svms and len(classes) == 2:
                predictions = 1 * (predict("pairwise")[0, :, 0, :, 0] >= 0)
            else:
                predictions = np.searchsorted(classes, predict("predict")[0, :, 0])
            fitted = fitted._replace(predictions=predictions)
            if fitted.has_decisions:
                labels = np.searchsorted(classes, fold.test_y)
                aucs = pairwise_aucs(predict("pairwise", labels)[0, :, 0], labels)
                fitted = fitted._replace(aucs=aucs)
        return fitted

    def _generalize(self, fold: Fold, fitted: BlockResult, orders: np.ndarray | None) -> np.ndarray:
        """Return the scores of each window's model in every test window."""
        assert self.all_test is not None
        windows, scores = self.all_test.of_trials(fold.test.ravel()), []
        members = np.arange(fold.test.size).reshape(fold.test.shape)
        n_models = len(fitted.converged) * (1 if orders is None else len(orders))
        for block in split_test_windows(fold.fitter, n_models, windows):
            values = windows[block]
            if fold.confounds is not None and self.all_train is not None:
                trained_on = self.all_train.of_trials(fold.train.ravel())[block]
                values = fold.remove_confounds(
                    values, fold.confounds.test[fold.test.ravel()], trained_on
                )
            test = self._test_examples(fold, values, members)[np.newaxis]
            every_pair = self.transfer and orders is not None
            predict = predict_sets(
                fold.fitter, fitted, test, orders, every_pair, fold.test_confounds
            )
            scores.append(score(fold.metrics, fold.fitter, fitted, test, predict))
        return np.concatenate(scores, axis=2)


@jit
def _order_examples(
    by_label: np.ndarray, starts: np.ndarray, examples: np.ndarray, slots: np.ndarray
) -> np.ndarray:
    """Turn each row of ``by_label``, an order of trials, into an order of examples.

    The examples of the row's trials are written, one trial after another, to the positions in
    ``slots``. Trial ``k`` has the examples ``examples[starts[k]:starts[k + 1]]``: none, one or, in
    a bootstrap, several.
    """
    orders = np.empty((len(by_label), len(slots)), np.intp)
    for index in range(len(orders)):
        count = 0
        for trial in by_label[index]:
            for entry in range(starts[trial], starts[trial + 1]):
                orders[index, slots[count]] = examples[entry]
                count += 1
    return orders


def split_test_windows(fitter: Fitter, n_models: int, windows: WindowedData) -> list[slice]:
    """Split the test windows into blocks, each of which a model predicts in one call."""
    # The engine is fastest on blocks that fit in the CPU cache. scikit-learn has an overhead for
    # each call, so it gets blocks that are as large as possible.
    if not fitter.releases_gil:
        return windows.blocks(len(windows))
    n_outputs = n_models * len(windows.rows) * count_pairs(fitter)
    return windows.blocks(min(BLOCK_WINDOWS, _MAX_OUTPUTS // n_outputs))


def run(
    folds: list[Fold],
    feature_sets: list[np.ndarray],
    train: WindowedData,
    test: WindowedData | None = None,
    all_test: WindowedData | None = None,
    *,
    trial_orders: np.ndarray | None = None,
    by_label: np.ndarray | None = None,
    whiten: bool = False,
    patterns: Request | None = None,
    keep: Collection[str] = (),
    folds_of_set: Callable[[int], list[Fold]] | None = None,
    n_jobs: int | None,
    progress: tuple[str, Verbose, int],
) -> Iterator[tuple[Index, Sequence[BlockResult]]]:
    """Fit every fold to every window of every feature set, and yield the results block by block.

    The work is split in the same way for any ``n_jobs``, so even the rounding errors do not depend
    on it.

    Parameters
    ----------
    folds : list of Fold
        The folds to fit.
    feature_sets : list of array
        The indices of the flattened features that are decoded together: all the features, or those
        of one frequency or one patch.
    train : WindowedData
        The training trials.
    test : WindowedData | None
        The trials on which to test each model in its own window.
    all_test : WindowedData | None
        The trials on which to test each model in every window. In a cross-validation, ``test`` and
        ``all_test``, if given, are the same object as ``train``.
    trial_orders : array, shape (n_permutations, n_trials) | None
        Permutations for which everything is refitted. Trial ``order[k]`` takes the place of trial
        ``k``.
    by_label : array, shape (n_permutations, n_trials) | None
        Permutations that share each fold's Gram matrix. The trials stay in place, and the trials
        listed in a row get the labels in sorted order. A permutation must preserve the label counts
        of every training set and every test set.
    whiten : bool
        Whether to whiten the trials (multivariate noise normalisation) before fitting.
    patterns : Request | None
        Which patterns to compute in each window. None computes no patterns.
    keep : collection of str
        What to return besides scores and patterns. ``"models"`` keeps the fitted models, and
        ``"decisions"`` the decision values. ``"matrices"`` keeps the predicted classes and each
        pair's AUC, for the class-by-class matrices.
    folds_of_set : callable | None
        For a model that depends on its channels, a function that returns the folds for the feature
        set with a given index.
    n_jobs : int | None
        The number of parallel workers.
    progress : tuple
        The label, the verbosity and the position of the progress bar.

    Yields
    ------
    index : tuple
        The feature sets, the windows and the permutations of the block.
    results : sequence of BlockResult
        One result for each fold. Its axis of windows runs over all the feature sets of the first
        window, then over those of the next.
    """
    tested = test if all_test is None else all_test
    transfer = tested is not None and tested is not train
    orders = by_label if trial_orders is None else trial_orders
    needs_all_windows = whiten or folds[0].fitter.whitens
    if (
        needs_all_windows
        and trial_orders is None
        and len(feature_sets) == 1
        and folds_of_set is None
    ):
        # Fit the whiteners first, so that a fold's windows can be split among several workers.
        arguments = [(fold, train.of_features(np.array(feature_sets))) for fold in folds]
        folds, needs_all_windows = (
            list(run_tasks(Fold.with_whitener, arguments, len(arguments), n_jobs, True)),
            False,
        )
    n_permutations = 1 if orders is None else len(orders)
    n_svms = (
        _TARGETS_PER_WINDOW
        if all(each.fitter.shares_factors for each in folds)
        else _SVMS_PER_WINDOW
    )
    runs = split_evenly(
        n_permutations, 1 if by_label is None else n_svms // count_pairs(folds[0].fitter)
    )
    one_set_per_task = all_test is not None or folds_of_set is not None
    plan = _plan_blocks(folds, feature_sets, train, runs, one_set_per_task, needs_all_windows)

    def load(windows: WindowedData, sets: np.ndarray, span: slice, order: np.ndarray | None) -> Any:
        selected = windows.of_features(np.array([feature_sets[k] for k in sets])).of_windows(span)
        return selected if order is None else selected.of_trials(order)

    def tasks() -> Iterator[tuple[Task]]:
        for (sets, span, blocks), permutations in product(plan, runs):
            order = None if trial_orders is None else trial_orders[permutations.start]
            train_order, all_train = None if transfer else order, None
            task_train = load(train, sets, span, train_order)
            if all_test is not None and folds[0].confounds is not None:
                all_train = load(train, sets, slice(None), train_order)
            task_test = None if test is None else load(test, sets, span, order)
            if len(folds) > 1 and len(blocks) == 1:
                task_train = task_train[:]  # extract the windows once for all the folds
            for fold in folds if folds_of_set is None else folds_of_set(sets[0]):
                task = Task(
                    fold=fold.reorder_confounds(train_order, order),
                    train=task_train,
                    test=task_train if test is train else task_test,
                    all_test=all_test and load(all_test, sets, slice(None), order),
                    all_train=all_train,
                    blocks=blocks,
                    by_label=None if by_label is None else by_label[permutations],
                    transfer=transfer,
                    whiten=whiten,
                    patterns=patterns and patterns.take(range(span.start, span.stop)),
                    keep=keep,
                )
                yield (task,)

    n_tasks = len(plan) * len(runs) * len(folds)
    results = run_tasks(Task.run, tasks(), n_tasks, n_jobs, folds[0].fitter.releases_gil)
    task_results = zip(product(plan, runs), zip(*[results] * len(folds), strict=True), strict=True)
    n_fits = len(folds) * n_permutations * len(feature_sets) * len(train)
    with progress_bar(progress[0], n_fits, *progress[1:]) as bar:
        for ((sets, span, blocks), permutations), by_fold in task_results:
            for block, found in zip(blocks, zip(*by_fold, strict=True), strict=True):
                windows = slice(span.start + block.start, span.start + block.stop)
                yield (sets, windows, permutations), found
                bar.update(
                    len(folds) * len(found[0].converged) * (permutations.stop - permutations.start)
                )


def _plan_blocks(
    folds: list[Fold],
    feature_sets: list[np.ndarray],
    train: WindowedData,
    runs: list[slice],
    one_set_per_task: bool,
    needs_all_windows: bool,
) -> list[tuple[np.ndarray, slice, list[slice]]]:
    """Split the feature sets and the windows into tasks.

    Return, for each task, its feature sets, its range of windows and the blocks within that range.
    ``runs`` are the ranges of permutations that are fitted together. Feature sets of the same size
    share a task, unless ``one_set_per_task``. With ``needs_all_windows``, each task gets every
    window, because it fits its own whitener.
    """
    fitter, sizes, plan = folds[0].fitter, np.array([each.size for each in feature_sets]), []
    n_trials, n_windows, n_shared = len(fitter.y), len(train), runs[0].stop
    n_passes = len(sizes) * len(folds) * len(runs)  # how often each window is fitted
    n_svms = n_shared * count_pairs(fitter)
    for n_channels in np.unique(sizes):
        members, size = np.flatnonzero(sizes == n_channels), train.count_values(n_channels)
        n_values = train.rows.size * (size + n_svms)
        # The time for the kernel and the solver is quadratic in the number of trials, and the time
        # for the pattern is linear.
        work = n_trials**2 * (size + 60 * n_shared) + 5e4 * n_trials * n_shared
        if train.kind == "covariance":  # add the time for tangent vectors and eigenvectors
            work += (8 * n_trials + 300 * n_shared) * n_channels**3
        # A task needs enough fits to outweigh its Python overhead. It may have more, as long as
        # there are still enough tasks for the workers.
        min_fits, max_fits = 1, BLOCK_WINDOWS
        if fitter.releases_gil:
            min_fits = math.ceil(_TASK_WORK / work)
            max_fits = max(max_fits, min(2 * min_fits, _CACHE_VALUES // n_values))
        n_fits = max(min_fits, min(max_fits, n_windows * n_passes // _MIN_TASKS))
        n_fits = min(n_fits, BLOCK_VALUES // n_values)
        # Aim for an even number of tasks. Windows of different lengths cannot share an array.
        spans = split_evenly(n_windows, 1 if train.is_ragged else n_fits, 1 + n_passes % 2)
        count = 1 if one_set_per_task else n_fits // math.ceil(n_windows / len(spans))
        for part in split_evenly(len(members), count):
            if needs_all_windows:
                plan.append((members[part], slice(0, n_windows), spans))
            else:
                plan += [
                    (members[part], span, [slice(0, span.stop - span.start)]) for span in spans
                ]
    return plan


def count_pairs(fitter: Fitter) -> int:
    """Return the number of SVMs in a model."""
    return 1 if fitter.classes is None else math.comb(len(fitter.classes), 2)
