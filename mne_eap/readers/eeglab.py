"""EEGLAB epochs, described by the event that each is locked to."""

import re
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd
from pymatreader import read_mat

from ..boundary.verbosity import warn
from .events import name_events, spell

_NO_EVENT = "no event"
_BINS = re.compile(r"(B\d+(?:,B?\d+)*)\((.*)\)")  # ERPLAB's B1,3(11): bins 1 and 3, code 11
_BOOKKEEPING = ["latency", "epoch", "event", "urevent"]


def read_eeglab(file: Path) -> mne.BaseEpochs:
    """Read a ``.set`` file. MNE would name an epoch after all its events, the next trial's too."""
    content = read_mat(
        file, variable_names=["EEG", "epoch", "event", "trials", "pnts", "srate", "xmin"]
    )
    content = content.get("EEG", content)
    if (n_trials := int(content["trials"])) < 2:
        raise ValueError("it holds a continuous recording")
    events = _list_events(content)
    # Resampling can move an event by up to a sample.
    locking = events[events["latency"].abs() * content["srate"] / 1e3 < 1.001]
    lags = locking["latency"].abs() * content["srate"] / 1e3
    locking = locking[lags < lags.groupby(locking["epoch"]).transform("min") + 0.999]
    if locking.empty:
        raise ValueError(
            "no epoch has an event at 0 ms, so their conditions are unknown. EEGLAB drops that "
            "event when epochs are cut to leave out time zero"
        )
    by_epoch, numbers = locking.groupby("epoch"), range(1, n_trials + 1)
    names = by_epoch["type"].agg(_name).reindex(numbers, fill_value=_NO_EVENT)
    if n_lost := n_trials - by_epoch.ngroups:
        warn(f"{n_lost} of {n_trials} epochs have no event at 0 ms, and are named {_NO_EVENT!r}.")
    onsets = np.arange(n_trials) * int(content["pnts"])
    epochs = mne.read_epochs_eeglab(file, *name_events(onsets, names.tolist()))
    fields = by_epoch.first().reindex(numbers).drop(columns=_BOOKKEEPING, errors="ignore")
    epochs.metadata = fields.reset_index(drop=True).infer_objects()
    return epochs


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
    """Return a value for each event of an epoch. Reading squeezes a list of one."""
    has_each = count > 1 and isinstance(value, list | np.ndarray) and len(value) == count
    return list(value) if has_each else [value] * count


def _scalar(value: Any) -> Any:
    """Return a field as a number or as text; None if it is empty."""
    if not isinstance(value, list | np.ndarray):
        return value
    items = np.ravel(np.array(value, object)).tolist()
    return None if not items else _scalar(items[0]) if len(items) == 1 else str(items)


def _name(types: pd.Series) -> str:
    """Join the types of simultaneous events, and ERPLAB's bins and code, as tags."""
    tags: list[str] = []
    for each in map(spell, types):
        match = _BINS.fullmatch(each)
        tags += (
            [*(f"B{k}" for k in re.findall(r"\d+", match[1])), match[2], each] if match else [each]
        )
    return "/".join(dict.fromkeys(tags))
