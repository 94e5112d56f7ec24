"""Names for the subjects of a study, derived from their file paths."""

import re
from collections import Counter
from pathlib import Path

GROUP = "group"
_ENDING = re.compile(r"([-_]epo)?\.(fif|fif\.gz|set|mat|sqd|con|raw)$", re.IGNORECASE)
_BIDS = re.compile(r"(sub-[^\W_]+)(_ses-[^\W_]+)?(?=_|$)")


def name_subjects(files: list[Path]) -> dict[str, Path]:
    """Name each file by its BIDS subject and session, or else by its stem.

    If several files would get the same name, they use their full stem. If that is not enough,
    parent folders are added until the names differ.
    """
    paths = [each.absolute() for each in files]
    for path, count in Counter(each.resolve() for each in files).items():
        if count > 1:
            raise ValueError(f"{path} is listed {count} times. A study needs each subject once.")
    choices, steps = [_list_names(each) for each in paths], [0] * len(paths)
    while True:
        names = [own[min(step, len(own) - 1)] for own, step in zip(choices, steps, strict=True)]
        # Some file systems ignore case.
        counts = Counter(name.casefold() for name in [*names, GROUP])
        if not (shared := [k for k, name in enumerate(names) if counts[name.casefold()] > 1]):
            return dict(zip(names, files, strict=True))
        if all(steps[k] >= len(choices[k]) for k in shared):
            raise ValueError(
                f"No unique subject name can be made from {files[shared[0]]}, because another "
                "file's path is too similar. Rename one of the files."
            )
        for k in shared:
            steps[k] += 1


def _list_names(path: Path) -> list[str]:
    """Return the candidate names for a file, in order of preference."""
    stem = _ENDING.sub("", path.name).strip(". ") or "epochs"
    folders = [each for each in path.parent.parts[1:] if each != ".."]
    longer = ["_".join([*folders[-depth:], stem]) for depth in range(1, 1 + len(folders))]
    return [match[0] if (match := _BIDS.match(stem)) else stem, stem, *longer, path.name]


def find_repeated(names: list[str]) -> list[str]:
    """Return the BIDS subjects that occur in more than one of ``names``."""
    # Other folders, such as those of patients and controls, can hold different people of one name.
    names = [re.sub(r"^ses-[^\W_]+_", "", name) for name in names]
    counts = Counter(match[1] for name in names if (match := _BIDS.match(name)))
    return [name for name, count in counts.items() if count > 1]
