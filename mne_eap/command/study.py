"""The command for several files: decode and save each subject, then analyse the group."""

import copy
import sys
import warnings
from argparse import Namespace
from html import escape
from pathlib import Path
from typing import NamedTuple

import matplotlib
import mne
from joblib import Parallel, delayed, effective_n_jobs

from ..io.epochs import read_epochs
from ..io.hdf5 import read_result
from ..io.messages import command_options, warn
from ..io.text import count, list_some
from ..results.decoding import DecodingResult
from ..results.group import GroupResult
from ..results.matching import check_compatible
from ..results.presentation import describe_best
from .analysis import analyse
from .names import GROUP, find_repeated, name_subjects
from .outputs import FILES
from .parser import OPTIONS
from .record import check_study_folder, digest, is_complete, read_record, settings_of, write_folder


class Outcome(NamedTuple):
    """The result of processing one file, with any error and warnings."""

    name: str
    result: DecodingResult | None
    error: str = ""
    was_reused: bool = False
    warnings: tuple[str, ...] = ()


def run_study(options: Namespace) -> None:
    """Decode the subjects without an up-to-date result, and analyse all usable ones as a group."""
    if options.events is not None:
        raise ValueError(
            "--events applies only to a single file. Put the events of each KIT file in the same "
            "folder, as NAME-eve.txt."
        )
    files = name_subjects(options.files)
    check_study_folder(options.out, [*files, GROUP], options)

    def say(text: str) -> None:
        if not options.quiet:
            print(text, flush=True)

    say(f"Decoding {len(files)} subjects. (The first run after installing is slower.)")
    outcomes = {}
    parallel = Parallel(
        min(effective_n_jobs(options.jobs), len(files)), return_as="generator_unordered"
    )
    for outcome in parallel(delayed(_run_subject)(*each, options) for each in files.items()):
        outcomes[outcome.name] = outcome
        for message in outcome.warnings:
            warn(f"{outcome.name}: {message}")
        if outcome.error:
            print(f"mne-eap: {outcome.name}: {outcome.error}", file=sys.stderr, flush=True)
        elif outcome.result is not None:
            best = describe_best(outcome.result._score_summary())
            say(f"{outcome.name}: {best}{' (unchanged)' * outcome.was_reused}")

    decoded = {name: result for name in files if (result := outcomes[name].result) is not None}
    left_out = {name: outcomes[name].error for name in files if name not in decoded}
    for name, error in _find_incompatible(decoded).items():
        print(f"mne-eap: {name}: {error}", file=sys.stderr)
        left_out[name] = error
    results = {name: each for name, each in decoded.items() if name not in left_out}
    folder = options.out / GROUP
    earlier = f" {folder} still holds the results of an earlier run." * folder.exists()
    if repeated := find_repeated(list(results)):
        raise ValueError(
            f"No group was built, because there are several files of "
            f"{list_some(repeated)}, and the group's tests need independent people. Run the "
            "command again with one file for each subject, such as those of one session, or first "
            f"join each subject's files with mne.concatenate_epochs.{earlier}"
        )
    if len(results) < 2:
        raise ValueError(
            f"No group was built: {len(results)} of the {len(files)} files could be used.{earlier}"
        )
    group = _write_group(results, left_out, folder, options)
    say(f"The group's best mean score is {describe_best(group._score_summary())}.")
    say(f"Open {folder / FILES['report']}.")
    if failed := [name for name in files if name in left_out or outcomes[name].error]:
        raise ValueError(
            f"The group has {count(len(results), 'subject')}. See the errors above for "
            f"{list_some(failed)}."
        )


def _run_subject(name: str, file: Path, options: Namespace) -> Outcome:
    """Bring one subject's folder up to date. It may run in another process."""
    matplotlib.use("agg")
    command_options.set(OPTIONS)
    result, error, was_reused = None, "", False
    with warnings.catch_warnings(record=True) as caught, mne.use_log_level("warning"):
        warnings.simplefilter("default")
        warnings.simplefilter("ignore", DeprecationWarning)
        try:
            epochs, folder = read_epochs(file), options.out / name
            record = {
                "file": str(file.resolve()),
                "digest": digest(epochs),
                "settings": settings_of(options),
            }
            result = None if options.overwrite else _find_earlier(folder, record)
            if not (was_reused := result is not None):
                own = copy.copy(options)
                own.jobs, own.quiet = 1, True
                result = analyse(epochs, own)
                write_folder(result, file.name, folder, record)
        except Exception as exception:  # an error in one file must not stop the other subjects
            error = " ".join(str(exception).split()) or type(exception).__name__
    return Outcome(
        name, result, error, was_reused, tuple(dict.fromkeys(str(each.message) for each in caught))
    )


def _find_earlier(folder: Path, record: dict) -> DecodingResult | None:
    """Return the result of an earlier run on the same epochs, if its files are unchanged."""
    if (earlier := read_record(folder)) is None:
        return None
    if earlier["digest"] != record["digest"] and earlier["file"] != record["file"]:
        raise ValueError(
            f"{folder} holds the result of another file, {earlier['file']}. Pass another --out, or "
            "--overwrite."
        )
    is_current = earlier["digest"] == record["digest"] and is_complete(folder, earlier)
    return read_result(folder / FILES["result"]) if is_current else None


def _find_incompatible(results: dict[str, DecodingResult]) -> dict[str, str]:
    """Find the results that do not match the largest compatible set, and say why for each."""

    def differences(reference: str) -> dict[str, str]:
        found = {}
        for name, result in results.items():
            try:
                check_compatible([results[reference], result], [reference, name])
            except ValueError as error:
                found[name] = str(error)
        return found

    return min(map(differences, results), key=len, default={})


def _write_group(
    results: dict[str, DecodingResult], left_out: dict[str, str], folder: Path, options: Namespace
) -> GroupResult:
    group = GroupResult(results)
    has_effect = group.cluster_test(rng=options.seed).get_mask().any()
    try:
        group.pattern_test(rng=options.seed)
    except ValueError as error:  # for example, if there are no sensor positions
        warn(f"The group's patterns were not tested. {str(error).split('. ')[0]}.")
    if has_effect and options.interval is None and len(group.times) > 2:  # noise has a peak too
        group.estimate_latencies(rng=options.seed)
    items = "".join(f"<li>{escape(name)}: {escape(error)}</li>" for name, error in left_out.items())
    record = {"file": list(results), "digest": None, "settings": settings_of(options)}
    note = items and f"<ul>{items}</ul>"
    write_folder(group, count(len(results), "subject"), folder, record, note)
    return group
