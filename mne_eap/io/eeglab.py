"""Reading EEGLAB epochs, each named after the event that it is time-locked to."""

import re
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd
from pymatreader import read_mat

from .labels import name_events, spell
from .messages import warn
from .text import list_some

_NO_EVENT = "no event"
_BINS = re.compile(r"(B\d+(?:,B?\d+)*)\((.*)\)")  # ERPLAB's B1,3(11): bins 1 and 3, code 11
_VARIABLES = ["EEG", "epoch", "event", "reject", "trials", "pnts", "srate", "xmin"]
# These fields are left out of the metadata. A query on bini would miss epochs in several bins.
_BOOKKEEPING = ["latency", "lag", "epoch", "event", "urevent", "bini"]
_LONGEST_DELAY = 100  # ms, from a trigger to its stimulus


def read_eeglab(file: Path) -> mne.BaseEpochs:
    """Read a ``.set`` file, and name each epoch after its event at time zero.

    MNE's reader would name an epoch after all the events in it, even those of the next trial.
    """
    content = read_mat(file, variable_names=_VARIABLES)
    content = content.get("EEG", content)
    if (n_trials := int(content["trials"])) < 2:
        raise ValueError("it holds a continuous recording")
    locking, numbers = _find_locking(_list_events(content), content), range(1, n_trials + 1)
    tags = locking.apply(_list_tags, axis=1).groupby(locking["epoch"]).sum()
    names = tags.map(lambda each: "/".join(dict.fromkeys(each))).reindex(
        numbers, fill_value=_NO_EVENT
    )
    if n_lost := n_trials - len(tags):
        warn(f"{n_lost} of {n_trials} epochs have no event at 0 ms, and are named {_NO_EVENT!r}.")
    onsets = np.arange(n_trials) * int(content["pnts"])
    epochs = mne.read_epochs_eeglab(file, *name_events(onsets, names.tolist()))
    epochs.metadata = (
        _gather_fields(locking).reindex(numbers).reset_index(drop=True).infer_objects()
    )

    marks = content["reject"] if isinstance(content.get("reject"), dict) else {}
    if (marked := np.flatnonzero(marks.get("rejmanual", []))).size:
        warn(f"{len(marked)} of {n_trials} epochs are marked for rejection, and were dropped.")
    return epochs.drop(marked, "marked in EEGLAB")


def _find_locking(events: pd.DataFrame, content: dict[str, Any]) -> pd.DataFrame:
    """Return the events within a sample of time zero, with their ``lag`` from it in samples."""
    sample, start = 1e3 / content["srate"], 1e3 * content["xmin"]
    # If the epochs do not include time zero, MNE's export puts the event on the nearest sample.
    zero = np.clip(0, start, start + (content["pnts"] - 1) * sample)
    nearest = events["latency"].loc[events["latency"].abs().groupby(events["epoch"]).idxmin()]
    if np.ptp(nearest) < sample and -_LONGEST_DELAY <= nearest.mean() < 0:
        zero = nearest.mean()  # the times were corrected for a delay of the stimulus
    events = events.assign(lag=(events["latency"] - zero).abs() / sample)
    locking = events[events["lag"] < 1.001]  # resampling can move an event by up to one sample
    if locking.empty:
        raise ValueError(
            "no epoch has an event at 0 ms, so their conditions are unknown. EEGLAB drops that "
            "event when epochs are cut to leave out time zero"
        )
    return locking[locking["lag"] < locking.groupby("epoch")["lag"].transform("min") + 0.999]


def _gather_fields(locking: pd.DataFrame) -> pd.DataFrame:
    """Return the fields of each epoch's event nearest to time zero.

    If simultaneous events differ in a field, that field gets a column for each type of event.
    """
    tied = locking[locking["lag"] < locking.groupby("epoch")["lag"].transform("min") + 1e-6]
    values = tied.drop(columns=_BOOKKEEPING, errors="ignore").groupby(tied["epoch"])
    fields, disagree = values.first(), values.nunique().drop(columns="type") > 1
    for name in (names := disagree.columns[disagree.any()].tolist()):
        by_type = tied.groupby(["epoch", tied["type"].map(spell)])[name].first().unstack()
        fields[name] = fields[name].mask(disagree[name])
        fields = fields.join(by_type.add_prefix(f"{name}_"))
    if names:
        warn(
            f"Simultaneous events at 0 ms differ in the fields {list_some(names)}. For each such "
            "field, the metadata have one column for each type of event, named FIELD_TYPE."
        )
    return fields


def _list_events(content: dict[str, Any]) -> pd.DataFrame:
    """Return a row for each event, with its ``epoch`` and its ``latency`` there in ms."""
    table, rows = content.get("epoch"), []
    if isinstance(table, dict) and "eventlatency" in table:
        fields = {key.removeprefix("event") or key: each for key, each in table.items()}
        for index, latencies in enumerate(table["eventlatency"]):
            count = np.size(latencies)
            columns = {key: _listed(each[index], count) for key, each in fields.items()}
            rows += [
                {key: _scalar(each[k]) for key, each in columns.items()} | {"epoch": index + 1}
                for k in range(count)
            ]
    elif isinstance(table := content.get("event"), dict) and "epoch" in table:
        for values in zip(*table.values(), strict=True):
            rows.append(row := dict(zip(table, map(_scalar, values), strict=True)))
            sample = row["latency"] - 1 - (row["epoch"] - 1) * content["pnts"]
            row["latency"] = 1e3 * (content["xmin"] + sample / content["srate"])
    if not rows:
        raise ValueError("it lists no events, so the conditions are unknown")
    return pd.DataFrame(rows).astype({"latency": float, "epoch": int})


def _listed(value: Any, count: int) -> list[Any]:
    """Return a value for each event of an epoch. ``read_mat`` unwraps a list of one item."""
    has_each = count > 1 and isinstance(value, list | np.ndarray) and len(value) == count
    return list(value) if has_each else [value] * count


def _scalar(value: Any) -> Any:
    """Return a field as a number or as text; None if it is empty."""
    if not isinstance(value, list | np.ndarray):
        return str(value) if isinstance(value, dict) else value
    items = np.ravel(np.array(value, object)).tolist()
    return None if not items else _scalar(items[0]) if len(items) == 1 else str(items)


def _list_tags(event: pd.Series) -> list[str]:
    """Return an event's tags: its ERPLAB bins and code, if it has any, and then its type."""
    name = spell(event["type"])
    match = _BINS.fullmatch(name) or _BINS.fullmatch(str(event.get("binlabel")))
    if match is None:
        return [name]
    return [*(f"B{number}" for number in re.findall(r"\d+", match[1])), match[2], name]
