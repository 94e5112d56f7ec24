"""The points of a source estimate, which stand where channels otherwise do."""

from dataclasses import dataclass, replace
from typing import Any

import mne
import numpy as np

from .plain import stored


@stored
@dataclass(frozen=True)
class Sources:
    """All that a source estimate says about its rows."""

    kind: type
    subject: str | None
    sfreq: float
    n_spaces: int  # two hemispheres, and any volumes
    points: np.ndarray  # (n_sources, 2): the space and the vertex

    @classmethod
    def of(cls, estimate: Any) -> "Sources":
        """Describe a scalar source estimate."""
        counts = [len(each) for each in estimate.vertices]
        points = np.column_stack(
            [np.repeat(np.arange(len(counts)), counts), np.concatenate(estimate.vertices)]
        )
        return cls(type(estimate), estimate.subject, 1 / estimate.tstep, len(counts), points)

    @property
    def names(self) -> list[str]:
        """A name for each point, such as ``"lh 841"``, that stands for a channel's."""
        surfaces = [] if self.kind is mne.VolSourceEstimate else ["lh", "rh"]
        spaces = surfaces + [f"volume {k}" for k in range(self.n_spaces - len(surfaces))]
        return [f"{spaces[space]} {vertex}" for space, vertex in self.points.tolist()]

    @property
    def order(self) -> np.ndarray:
        """The points in the rising order that a source estimate insists on."""
        return np.lexsort(self.points.T[::-1])

    def take(self, rows: np.ndarray) -> "Sources":
        """Narrow to some of the points."""
        return replace(self, points=self.points[rows])

    def make_estimate(self, maps: np.ndarray, tmin: float, stride: int) -> Any:
        """Wrap ``maps`` of shape (n_sources, n_windows), which lie ``stride`` samples apart."""
        spaces, vertices = self.points.T
        by_space = [np.sort(vertices[spaces == space]) for space in range(self.n_spaces)]
        return self.kind(maps[self.order], by_space, tmin, stride / self.sfreq, self.subject)
