"""Class labels, continuous targets, trial weights, and the trials that a contrast selects."""

from dataclasses import replace
from typing import Any, NamedTuple

import mne
import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ..core.design import Design, classification_design, regression_design
from .features import FeatureLayout
from .messages import option
from .trials import TrialData
from .windows import WindowedData

# The rows of some trials, their labels, and the conditions of the contrast that selected them.
type Selection = tuple[np.ndarray, np.ndarray, list[Any] | None]


class LabelledTrials(NamedTuple):
    """The trials that a contrast selects. Each array has an entry for each of them."""

    layout: FeatureLayout
    windows: WindowedData
    signals: WindowedData  # the unfiltered data, used to find copies and overlaps
    rows: np.ndarray  # their indices in the input
    y: np.ndarray
    conditions: list[Any] | None  # the contrast's labels, in its own order
    events: np.ndarray  # see TrialData
    has_true_onsets: bool

    @classmethod
    def at(
        cls,
        data: TrialData,
        layout: FeatureLayout,
        rows: np.ndarray,
        labels: np.ndarray,
        conditions: list[Any] | None,
    ) -> LabelledTrials:
        """Select the trials ``rows`` of ``data``, with their labels, and cut them into windows."""
        # An array has no events, so its trials are assumed to be in order of recording.
        events = np.outer(rows, [1, 1, 0]) if data.events is None else data.events[rows]
        windows = layout.extract(data, rows)
        both = (layout.filter(windows), replace(windows, kind="mean"))
        return cls(layout, *both, rows, labels, conditions, events, data.has_true_onsets)

    def of_trials(self, trials: np.ndarray) -> LabelledTrials:
        """Return a subset of the trials."""
        return self._replace(
            windows=self.windows.of_trials(trials),
            signals=self.signals.of_trials(trials),
            rows=self.rows[trials],
            y=self.y[trials],
            events=self.events[trials],
        )


def check_labels(y: ArrayLike) -> np.ndarray:
    """Return class labels as a vector, with none missing."""
    labels = check_complete(column_or_1d(np.asarray(y), warn=True), "y")
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError(f"Input y contains infinity, for trial {np.isinf(labels).argmax()}.")
    if labels.dtype.kind == "f" and (fractions := labels[labels != labels.round()]).size:
        raise ValueError(
            f"Unknown label type: y is continuous ({fractions[0]:g}, ...), but the estimator is a "
            "classifier. Use a regressor, such as make_pipeline(StandardScaler(), SVR())."
        )
    check_classification_targets(labels)
    return labels


def check_complete(values: np.ndarray, name: str, rows: np.ndarray | None = None) -> np.ndarray:
    """Return ``rows`` of a vector of labels in a plain dtype, with none missing."""
    rows = np.arange(len(values)) if rows is None else rows
    listed = values[rows].tolist()
    for trial, value in zip(rows, listed, strict=True):
        # Compare as text, because in an array of strings NaN has become "nan".
        if value is None or str(value) in ("nan", "<NA>"):
            raise ValueError(f"{name} has no label (NaN or None) for trial {trial}.")
    return np.array(listed) if values.dtype.kind == "O" else values[rows]


def check_values(y: ArrayLike) -> np.ndarray:
    """Return the continuous target of a regressor as float64, with none missing."""
    try:
        values = np.asarray(y, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"A regressor needs a number for each trial in y, such as a column of "
            f"epochs.metadata, but: {error}."
        ) from error
    if (missing := np.argwhere(~np.isfinite(values))).size:
        raise ValueError(f"y has no value (NaN or infinity) for trial {missing[0, 0]}.")
    return values


def read_groups(
    trial_data: TrialData, groups: ArrayLike, rows: np.ndarray, name: str = "groups"
) -> np.ndarray:
    """Return the group of each of ``rows``. ``name`` is the parameter that errors refer to."""
    values = trial_data.per_trial(groups, name)
    if values.size != len(values):
        raise ValueError(f"{name} must hold one value for each trial; its shape is {values.shape}.")
    return check_complete(values.ravel(), option(name), rows)


def count_classes(labels: np.ndarray) -> dict[Any, int]:
    """Return the number of trials of each class."""
    names, counts = np.unique(labels, return_counts=True)
    return dict(zip(names.tolist(), counts.tolist(), strict=True))


def read_classes(labels: np.ndarray, sample_weight: ArrayLike | None = None) -> Design:
    """Return the design for ``labels``, which need two or more classes of non-zero weight."""
    names, indices = np.unique(labels, return_inverse=True)
    if len(names) < 2:
        raise ValueError(
            f"Decoding needs two classes or more, but y holds one class: all {len(labels)} "
            f"trials are {names.tolist()[0]!r}."
        )
    weights = _read_weights(sample_weight, len(labels))
    check_weighted(names, indices, weights, "sample_weight")
    return classification_design(names, indices, weights)


def read_values(values: np.ndarray, sample_weight: ArrayLike | None = None) -> Design | None:
    """Return the design of a regression; None unless ``values`` are one target that varies."""
    weights = _read_weights(sample_weight, len(values))
    if values.size != len(values) or len(np.unique(values[weights > 0])) < 2:
        return None
    return regression_design(values.ravel(), weights)


def _read_weights(sample_weight: ArrayLike | None, n_trials: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_trials)
    weights = np.array(sample_weight, dtype=np.float64)
    if weights.shape != (n_trials,):
        raise ValueError(f"sample_weight has shape {weights.shape} for {n_trials} trials.")
    if (invalid := np.flatnonzero(~((weights >= 0) & (weights < np.inf)))).size:
        raise ValueError(
            f"sample_weight must be finite and not negative; trial {invalid[0]} has "
            f"{weights[invalid[0]]}."
        )
    return weights


def check_weighted(names: np.ndarray, indices: np.ndarray, weights: np.ndarray, by: str) -> None:
    """Refuse weights that leave a class with no trial."""
    if empty := names[np.bincount(indices, weights) <= 0].tolist():
        raise ValueError(f"{by} is zero for every trial of class {empty[0]!r}.")


def select_trials(
    trial_data: TrialData, y: ArrayLike | None, contrast: Any, classify: bool
) -> tuple[np.ndarray, np.ndarray, list[Any] | None]:
    """Return the trials of the conditions in ``contrast``, their labels and those conditions.

    Without a contrast, all the trials keep their labels.
    """
    everything = np.arange(len(trial_data.data))
    if not classify:
        if contrast is not None:
            raise ValueError("contrast selects classes, and a regressor has none. Leave it out.")
        values = check_values(trial_data.labels(y))
        if values.size != len(values):
            raise ValueError(f"y must hold one number for each trial; its shape is {values.shape}.")
        return everything, values.ravel(), None
    if contrast is None:
        return everything, check_labels(trial_data.labels(y)), None

    if not isinstance(contrast, list | tuple | np.ndarray) or len(contrast) < 2:
        raise ValueError(
            f"contrast must list two conditions or more, as in ('a', 'b'); got {contrast!r}."
        )
    labels = trial_data.labels(y).reshape(len(everything))
    pools = [[each] if np.ndim(each) == 0 else list(each) for each in contrast]
    names = [name_pool(pool) for pool in pools]
    members = np.array([_match_conditions(pool, labels, trial_data.metadata) for pool in pools])
    if (shared := members.sum(axis=0) > 1).any():
        first, second = np.flatnonzero(members[:, shared.argmax()])[:2]
        raise ValueError(
            f"The conditions {names[first]!r} and {names[second]!r} have "
            f"{np.count_nonzero(members[first] & members[second])} trials in common."
        )
    rows, conditions = np.flatnonzero(members.any(axis=0)), np.array(names)
    return rows, conditions[members.argmax(axis=0)[rows]], conditions.tolist()


def select_test_trials(
    trial_data: TrialData, y: ArrayLike | None, test_contrast: Any, conditions: list[Any] | None
) -> tuple[np.ndarray, np.ndarray, list[Any]]:
    """Select the trials of ``test_contrast``, and relabel them by position as ``conditions``."""
    if (
        conditions is None
        or isinstance(test_contrast, str)
        or len(test_contrast) != len(conditions)
    ):
        raise ValueError(
            "test_contrast needs a contrast with as many conditions, because they are matched by "
            f"position, as in contrast=('a', 'b'), test_contrast=('c', 'd'); got {test_contrast!r}."
        )
    rows, labels, names = select_trials(trial_data, y, test_contrast, True)
    assert names is not None
    return rows, np.array(conditions)[(labels[:, np.newaxis] == names).argmax(axis=1)], names


def name_pool(condition: Any) -> Any:
    """Return the label of a condition. A list of pooled conditions is labelled "a + b"."""
    if np.ndim(condition) == 0:
        return condition
    return condition[0] if len(condition) == 1 else " + ".join(map(str, condition))


def _match_conditions(pool: list[Any], labels: np.ndarray, metadata: Any) -> np.ndarray:
    """Mark the trials of any condition in ``pool``: a label, its tags or a metadata query."""
    values, marked = labels.tolist(), np.zeros(len(labels), bool)
    names = [value for value in set(values) if isinstance(value, str)]
    for key in pool:
        matches, hint = {key}, ""
        if isinstance(key, str):
            matches = set(mne.event.match_event_names(names, [key], on_missing="ignore"))
        found = np.array([value in matches for value in values])
        if not found.any() and isinstance(key, str) and metadata is not None:
            try:
                found[metadata.reset_index().query(key, engine="python").index] = True
            except Exception as error:  # pandas passes on whatever evaluating the text raises
                hint = f" As a query of the metadata it fails: {error}."
        if not found.any():
            counts = count_classes(labels.astype(str) if labels.dtype.kind == "O" else labels)
            raise ValueError(
                f"No trial matches the condition {key!r}; the labels and their counts are "
                f"{counts}.{hint}"
            )
        marked |= found
    return marked


def spell(code: Any) -> str:
    """Return an event's type as text. MATLAB holds 11 as 11.0."""
    return code.strip() if isinstance(code, str) else "nan" if code is None else f"{code:.15g}"


def name_events(onsets: np.ndarray, names: list[str]) -> tuple[np.ndarray, dict[str, int]]:
    """Return MNE's ``events`` and ``event_id`` for trials with these names."""
    event_id = {name: code for code, name in enumerate(sorted(set(names)), 1)}
    return np.c_[onsets, 0 * onsets, [event_id[name] for name in names]], event_id
