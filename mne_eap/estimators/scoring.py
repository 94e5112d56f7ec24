"""Scoring fitted blocks. The common metrics are vectorised over many sets of predictions."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.metrics import check_scoring
from sklearn.svm import SVC
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from ..core.design import pairs_of_class
from ..core.statistics import correlations, mean_pairwise_auc
from ..io.confounds import regress_out, regress_out_of_ranks
from ..io.labels import count_classes
from ..io.messages import advise
from .fitter import BlockResult, Fitter, Predict
from .inspection import find_search, steps_of
from .outputs import has_decisions, pair_values
from .svm import predict_from

# Binary metrics that need a positive class. By default, scikit-learn takes it to be the label 1.
ONE_SIDED = ("f1", "precision", "recall", "jaccard", "average_precision")
# The type that make_scorer returns. Such a scorer needs only a model's outputs, not the model.
MADE_SCORER = type(metrics.get_scorer("accuracy"))

_RESPONSES = ("decision_function", "predict_proba")


def choose_positive(classes: np.ndarray, preferred: Any = None) -> Any:
    """Return the positive class: ``preferred`` if it is a class, or else 1, or else the last."""
    names = classes.tolist()
    return next(each for each in (preferred, 1, names[-1]) if each in names)


def resolve_scorer(scoring: Any, classes: np.ndarray | None, positive: Any = None) -> Any:
    """Convert ``scoring`` to a scikit-learn scorer that agrees with this package's metrics.

    This covers ``"pearson"``, multiclass ``"roc_auc"`` and the positive class of binary metrics.
    """
    if isinstance(scoring, OneSided):
        scoring, positive = scoring.name, scoring.positive
    if not isinstance(scoring, str):
        return scoring
    if scoring == "pearson":
        return metrics.make_scorer(pearson)
    if classes is not None and len(classes) > 2 and scoring == "roc_auc":
        return pairwise_auc
    if classes is not None and len(classes) == 2 and scoring in ONE_SIDED:
        return metrics.make_scorer(
            getattr(metrics, f"{scoring}_score"),
            response_method=_RESPONSES if scoring == "average_precision" else "predict",
            pos_label=choose_positive(classes, positive),
        )
    return scoring


@dataclass(frozen=True)
class OneSided:
    """A search's scorer for a metric that needs a positive class, such as ``"f1"``.

    The class is looked up at scoring time, because a wrapper such as ``BaggingClassifier`` may
    recode the labels.
    """

    name: str
    positive: Any

    def __call__(
        self, model: Any, X: np.ndarray, y: np.ndarray, sample_weight: Any = None
    ) -> float:
        """Score a fitted model."""
        scorer = metrics.get_scorer(resolve_scorer(self, model.classes_))
        return scorer(
            model, X, y, **({} if sample_weight is None else {"sample_weight": sample_weight})
        )


def resolve_searches(
    model: BaseEstimator, classes: np.ndarray | None, positive: Any = None
) -> BaseEstimator:
    """Return ``model`` with :func:`resolve_scorer` applied to the ``scoring`` of each search."""

    def resolve(scoring: Any) -> Any:
        if scoring in ONE_SIDED and classes is not None and len(classes) == 2:
            return OneSided(scoring, positive)
        return resolve_scorer(scoring, classes) if isinstance(scoring, str) else scoring

    changes = {}
    for key, given in model.get_params().items():
        if key.rpartition("__")[2] != "scoring":
            continue
        if isinstance(given, list | tuple | set):
            given = {name: name for name in given}
        if isinstance(given, dict):
            resolved = {name: resolve(each) for name, each in given.items()}
        else:
            resolved = resolve(given)
        if resolved != given:
            changes[key] = resolved
    return clone(model).set_params(**changes) if changes else model


def pearson(y: np.ndarray, predictions: np.ndarray) -> float:
    """Return the correlation of ``predictions`` with ``y``."""
    return float(correlations(np.reshape(predictions, (1, len(y))), np.ravel(y))[0])


def pairwise_auc(model: BaseEstimator, X: np.ndarray, y: np.ndarray) -> float:
    """Return the mean AUC over the pairs of classes; NaN if ``y`` lacks a class."""
    known, classes = np.isin(y, model.classes_), model.classes_
    labels = (np.asarray(y)[known, np.newaxis] == classes).argmax(axis=1)
    values = np.take_along_axis(
        pair_values(model, X)[known], pairs_of_class(labels, len(classes)), 1
    )
    return float(mean_pairwise_auc(values[np.newaxis], labels)[0])


# A metric takes a prediction function whose outputs have shape (n_sets, n_trials, ...), and returns
# the score of each set.
Metric = Callable[[Predict], np.ndarray]


def predict_sets(
    fitter: Fitter,
    fitted: BlockResult,
    test: np.ndarray,
    orders: np.ndarray | None = None,
    every_pair: bool = False,
    confounds: np.ndarray | None = None,
) -> Predict:
    """Return a function that gives the models' outputs for several test sets.

    ``test`` has shape (n_windows or 1, n_sets, n_trials, ...), where the sets are, for example, the
    test windows of a temporal generalization. The function takes the name of a method, and returns
    shape (n_variants, n_windows, n_sets, n_trials, ...). Each method is computed only once. With
    ``orders``, output ``k`` of a variant belongs to trial ``order[k]``, so that it lines up with
    label ``k``.

    The function also accepts the class index of each trial. ``"pairwise"`` then returns, for each
    trial, only the pairs that include the trial's class. The other pairs are not computed, unless
    ``every_pair`` says that they are needed anyway.

    The trials' ``confounds`` are regressed out of the decision values. This is needed because a
    kernel also detects a confound's effect on the variance, which regressing the confound out of
    the features does not remove.
    """
    predict = fitter.predictor(fitted, test.reshape(len(test), -1, *test.shape[3:]))
    if confounds is not None and fitted.has_decisions:
        predict, every_pair = _without_confounds(predict, fitter.classes, confounds), True

    def unflatten(values: np.ndarray) -> np.ndarray:
        values = values.reshape(*values.shape[:2], *test.shape[1:3], *values.shape[3:])
        if orders is None:
            return values
        by_variant = enumerate(orders)
        return np.array([values[k % len(values)].take(order, axis=2) for k, order in by_variant])

    predict_all = cache(lambda method: unflatten(predict(method)))

    def look_up(method: str, labels: np.ndarray | None = None) -> np.ndarray:
        if labels is None or fitter.classes is None or len(fitter.classes) == 2:
            return predict_all(method)
        pairs = pairs_of_class(labels, len(fitter.classes))
        if every_pair or not fitted.svms:
            return predict_all(method)[..., np.arange(len(labels))[:, np.newaxis], pairs]
        wanted = pairs[np.newaxis] if orders is None else pairs[np.argsort(orders, axis=1)]
        return unflatten(predict(method, np.tile(wanted, (1, test.shape[1], 1))))

    return look_up


def _without_confounds(
    predict: Predict, classes: np.ndarray | None, confounds: np.ndarray
) -> Predict:
    """Return a predictor whose decision values and labels have the confounds regressed out."""
    remove = regress_out if classes is None else regress_out_of_ranks

    @cache
    def decisions() -> np.ndarray:
        values = predict("pairwise")
        by_set = values.reshape(-1, len(confounds), values.shape[-1])
        return remove(by_set, confounds).reshape(values.shape)

    def corrected(method: str) -> np.ndarray:
        if method == "predict_proba":
            return predict(method)
        return predict_from(SVC(break_ties=True), classes, decisions(), method)

    return corrected


def score(
    metrics: Sequence[Any], fitter: Fitter, fitted: BlockResult, test: np.ndarray, predict: Predict
) -> np.ndarray:
    """Score the outputs of ``predict``, which comes from :func:`predict_sets`.

    The result has shape (n_variants, n_windows, n_sets, ..., n_metrics).
    """

    def flatten(*request: Any) -> np.ndarray:
        values = predict(*request)
        return values.reshape(-1, *values.shape[3:])

    n_windows, scores = len(fitted.converged), []
    for metric in metrics:
        if needs_model(metric):
            models = enumerate(fitter.make_estimators(fitted))
            scores.append(
                metric((model, each) for k, model in models for each in test[k % len(test)])
            )
        else:
            scores.append(metric(flatten))
    if len(shapes := {each.shape[1:] for each in scores}) > 1:
        raise ValueError(
            f"The metrics in scoring return values of different shapes, {sorted(shapes)}. Run "
            "them in separate calls."
        )
    return np.stack(scores, axis=-1).reshape(
        -1, n_windows, test.shape[1], *shapes.pop(), len(scores)
    )


def needs_model(metric: Metric) -> bool:
    """Whether a metric is the user's own function, which is given the fitted model."""
    return isinstance(metric, partial) and metric.func is _score_models


def make_metric(
    scoring: Any, model: BaseEstimator, classes: np.ndarray | None, y: np.ndarray
) -> Metric:
    """Return a function that scores each set of outputs against the test targets ``y``.

    ``model`` is an example, fitted or not, of the models to be scored. ``classes`` are the classes
    of the training set, or None for a regressor.
    """
    scoring = own_scoring(model) if scoring is None else scoring
    if classes is not None:
        _check_known(y, classes)
        if scoring in ("roc_auc", pairwise_auc) and has_decisions(model):
            return partial(_pairwise_auc, _auc_labels(y, classes))
        if scoring == "accuracy":
            return partial(_accuracy, y)
        if scoring == "balanced_accuracy":
            return partial(_balanced_accuracy, y, [y == name for name in np.unique(y)])
    elif scoring in ("r2", "pearson") and y.ndim == 1 and y.dtype.kind in "fiu" and np.ptp(y) > 0:
        return partial(_r2 if scoring == "r2" else _pearson, y.astype(np.float64))
    scorer = check_scoring(model, resolve_scorer(scoring, classes))
    if isinstance(scorer, MADE_SCORER):
        return partial(_score_outputs, scorer, _StandIn(model, classes), y)
    return partial(_score_models, scorer, y)


def _model_has(name: str) -> Callable[[_StandIn], bool]:
    return lambda self: name in self.methods


class _StandIn:
    """Replaces the model in a call to a scorer, so that all the sets can be predicted at once.

    Its methods receive, instead of trials, a function that looks up the outputs for those trials.
    """

    def __init__(self, model: BaseEstimator, classes: np.ndarray | None) -> None:
        self.classes_, self.tags = classes, get_tags(model)
        self.methods = [name for name in _RESPONSES if hasattr(model, name)]

    def __sklearn_tags__(self) -> Tags:
        return self.tags

    def predict(self, look_up: Callable[[str], np.ndarray]) -> np.ndarray:
        return look_up("predict")

    @available_if(_model_has("decision_function"))
    def decision_function(self, look_up: Callable[[str], np.ndarray]) -> np.ndarray:
        return look_up("decision_function")

    @available_if(_model_has("predict_proba"))
    def predict_proba(self, look_up: Callable[[str], np.ndarray]) -> np.ndarray:
        return look_up("predict_proba")


def own_scoring(model: BaseEstimator) -> Any:
    """Return the scoring that ``model.score`` uses, or None if that cannot be determined."""
    search = find_search(model)[1]
    if (scoring := getattr(search, "scoring", None)) is not None:
        return scoring if isinstance(scoring, str) or callable(scoring) else None
    last = steps_of(
        model if search is None else getattr(search, "best_estimator_", search.estimator)
    )[-1][1]
    default_scorings = {ClassifierMixin.score: "accuracy", RegressorMixin.score: "r2"}
    return default_scorings.get(getattr(type(last), "score", None))


def _check_known(y: np.ndarray, classes: np.ndarray) -> None:
    """Raise an error if ``y`` has string labels that the model was not trained on.

    Numeric test labels may differ from the training labels, as in MNE: the AUC matches two classes
    by their sorted order. The order of strings has no such meaning.
    """
    named = y.dtype.kind in "US" or classes.dtype.kind in "US"
    if named and not set(y.tolist()) <= set(classes.tolist()):
        raise ValueError(
            f"y holds {np.unique(y).tolist()}, but the decoder was fitted on {classes.tolist()}. "
            "Use the same labels for the training and the test trials."
        )


def _auc_labels(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the index of each test trial's class."""
    names, labels = np.unique(y, return_inverse=True)
    if len(names) != len(classes) or (len(classes) > 2 and (names != classes).any()):
        raise ValueError(
            f"{advise('roc_auc', 'The AUC')} needs test trials of each of the classes "
            f"{classes.tolist()}, but their counts are {count_classes(y)}. "
            + advise(
                "Use fewer folds, stratified by y, or score accuracy.",
                "Lower --folds, or pass --groups whose groups each hold both conditions.",
            )
        )
    return labels


def _score_models(
    scorer: Any, y: np.ndarray, cases: Iterable[tuple[Any, np.ndarray]]
) -> np.ndarray:
    return np.array([scorer(model, trials.copy(), y) for model, trials in cases])


def _score_outputs(scorer: Any, model: _StandIn, y: np.ndarray, predict: Predict) -> np.ndarray:
    outputs = {}

    def look_up(index: int, method: str) -> np.ndarray:
        outputs[method] = predict(method)
        return outputs[method][index]

    first = scorer(model, partial(look_up, 0), y)
    n_sets = max(map(len, outputs.values()))
    return np.array([first, *(scorer(model, partial(look_up, k), y) for k in range(1, n_sets))])


def _accuracy(y: np.ndarray, predict: Predict) -> np.ndarray:
    return np.mean(predict("predict") == y, axis=1)


def _balanced_accuracy(y: np.ndarray, members: list[np.ndarray], predict: Predict) -> np.ndarray:
    correct = predict("predict") == y
    return np.mean([correct[:, rows].mean(axis=1) for rows in members], axis=0)


def _r2(y: np.ndarray, predict: Predict) -> np.ndarray:
    errors = predict("predict").reshape(-1, len(y)) - y
    return 1 - np.mean(errors**2, axis=1) / y.var()


def _pearson(y: np.ndarray, predict: Predict) -> np.ndarray:
    return correlations(predict("predict").reshape(-1, len(y)), y)


def _pairwise_auc(labels: np.ndarray, predict: Predict) -> np.ndarray:
    return mean_pairwise_auc(predict("pairwise", labels), labels)
