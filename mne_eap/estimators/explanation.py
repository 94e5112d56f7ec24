"""The patterns of a fitted model, in the units of its input."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..core.normalization import divide, rescale
from ..core.pattern import Pattern
from ..io.messages import warn
from .inspection import PatternError, Steps
from .preprocessing import backward

_Found = TypeVar("_Found")

DIAGNOSTICS = (
    "shift_share",
    "signed",
    "second_wider",
    "mirrored",
    "n_artefacts",
    "n_iter",
    "converged",
)


class Explanation(NamedTuple):
    """One row for each SVM; features keep the shape that they had in the input."""

    patterns: np.ndarray  # (n_pairs, n_features)
    shifts: np.ndarray  # (n_pairs, n_features): stand-ins for them that always have a sign
    preimages: np.ndarray  # (n_pairs, 2, n_features)
    diagnostics: dict[str, np.ndarray]  # each (n_pairs,)
    deviations: np.ndarray  # (n_features,): the standard deviation of the input

    @classmethod
    def of(
        cls, pairs: list[Pattern], steps: Steps, deviations: np.ndarray, unit: float
    ) -> "Explanation":
        """Take patterns for a change of ``unit`` back through the steps that led to the SVM."""
        points = [
            [pair.centre, pair.centre + pair.vector, pair.centre + pair.shift, *pair.preimages]
            for pair in pairs
        ]
        with np.errstate(all="ignore"):
            restored = backward(steps, np.concatenate(points))
        restored = restored.reshape(len(pairs), 5, *deviations.shape)
        # A pattern is a difference: inverting it directly would add a scaler's mean.
        changes = np.where(deviations > 0, restored[:, 1:3] - restored[:, :1], 0.0) / unit
        patterns, shifts = changes.swapaxes(0, 1)
        require_finite(patterns, steps)
        diagnostics = {key: np.array([getattr(pair, key) for pair in pairs]) for key in DIAGNOSTICS}
        return cls(patterns, shifts, restored[:, 3:].copy(), diagnostics, deviations)

    @classmethod
    def stack(cls, windows: list["Explanation | str"]) -> "Explanation | str":
        """Give each array a first axis of windows, or return the reason why one has no pattern."""
        found = [each for each in windows if isinstance(each, Explanation)]
        if len(found) < len(windows):
            return next(each for each in windows if isinstance(each, str))
        patterns, shifts, preimages, diagnostics, deviations = zip(*found, strict=True)
        tables = {key: np.array([each[key] for each in diagnostics]) for key in DIAGNOSTICS}
        maps = np.array(patterns), np.array(shifts), np.array(preimages)
        return cls(*maps, tables, np.array(deviations))

    @property
    def importances(self) -> np.ndarray:
        """The size of each pattern over the features' deviations, scaled from 0 to 1."""
        sizes = np.abs(divide(self.patterns, self.deviations)).reshape(len(self.patterns), -1)
        return rescale(sizes, axis=1).reshape(self.patterns.shape)


def require_pattern(found: _Found | str) -> _Found:
    """Return what was found, or raise the reason why there is no pattern."""
    if isinstance(found, str):
        raise PatternError(found)
    return found


def require_finite(values: np.ndarray, steps: Steps) -> None:
    """Refuse points that fell outside the range of a nonlinear step."""
    if not np.isfinite(values).all():
        names = ", ".join(f"{name!r} ({type(step).__name__})" for name, step in steps)
        raise PatternError(f"The result lies outside the range that {names} can invert.")


def warn_unless_converged(fits: Iterable[tuple[bool, bool | None]], method: str) -> None:
    """Warn once for all the fits whose solver or pre-image search fell short."""
    outcomes = Counter(fits)
    if n_unsolved := sum(count for (solved, _), count in outcomes.items() if not solved):
        warn(
            f"The SVM solver reached its iteration limit in {n_unsolved} of "
            f"{outcomes.total()} fits. Lower C, raise max_iter, or scale the data.",
            ConvergenceWarning,
        )
    explained = {key: outcomes[True, key] + outcomes[False, key] for key in (True, False)}
    if explained[False]:
        what = (
            "Algorithm 1 diverged or collapsed (its pattern is then zero) or ran out of iterations"
            if method == "paper"
            else "The pre-image search ran out of iterations"
        )
        warn(
            f"{what} in {explained[False]} of {sum(explained.values())} fits; "
            "the diagnostic 'converged' says which.",
            ConvergenceWarning,
        )
