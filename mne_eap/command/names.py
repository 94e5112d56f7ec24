"""The name of each subject of a study, from the path of its file."""

import re
from collections import Counter
from pathlib import Path

GROUP = "group"
_ENDING = re.compile(r"([-_]epo)?\.(fif|fif\.gz|set|mat|sqd|con|raw)$", re.IGNORECASE)
_BIDS = re.compile(r"(sub-[^\W_]+)(_ses-[^\W_]+)?(?=_|$)")


def name_subjects(files: list[Path]) -> dict[str, Path]:
    """Name each file by its BIDS subject and session, or else by its stem.

    Files that would share a name get their whole stem, and then the folders that tell them apart.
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
            raise ValueError(f"The name of {files[shared[0]]} differs too little from another's.")
        for k in shared:
            steps[k] += 1


def _list_names(path: Path) -> list[str]:
    """List ever longer names for a file."""
    stem = _ENDING.sub("", path.name).strip(". ") or "epochs"
    folders = [each for each in path.parent.parts[1:] if each != ".."]
    longer = ["_".join([*folders[-depth:], stem]) for depth in range(1, 1 + len(folders))]
    return [match[0] if (match := _BIDS.match(stem)) else stem, stem, *longer, path.name]


def find_repeated(names: list[str]) -> list[str]:
    """Return the BIDS subjects that are in several of these names."""
    counts = Counter(match[1] for name in names if (match := _BIDS.match(name)))
    return [name for name, count in counts.items() if count > 1]
