"""The patterns of a searchlight's patches, and the whole-head map that they add up to."""

from collections.abc import Callable, Iterator

import numpy as np

from ..boundary.patches import Patches
from ..core.scaling import divide
from ..core.signs import follow_links, grid_links
from ..estimators.explanation import DIAGNOSTICS, Explanation
from ..results.result import Maps, find_spreading

_N_NEIGHBOURS = 6  # that a patch may take its sign from; more add memory and nothing else


class Mosaic:
    """Patterns with the patches laid end to end, as (n_bands, n_windows, n_pairs, n_members)."""

    def __init__(self, patches: Patches, n_channels: int, shape: tuple[int, int, int]) -> None:
        self._matrix = patches.matrix(n_channels)
        self.patterns = np.empty((*shape, self._matrix.nnz))
        self._shift_sums = np.zeros((*shape, n_channels))
        self.deviations = np.zeros((*shape[:2], n_channels))
        self.diagnostics: dict[str, np.ndarray] = {}  # (n_bands, n_windows, n_pairs, n_patches)
        self.no_pattern: str | None = None  # the reason

    def add(self, band: int, block: slice, patch: int, found: Explanation | str) -> None:
        """Note a patch's patterns, which are stacked over a block of windows."""
        if isinstance(found, str):
            self.no_pattern = found
            return
        members = slice(*self._matrix.indptr[patch : patch + 2])
        self.patterns[band, block, :, members] = found.patterns
        self._shift_sums[band, block][..., self._channels(patch)] += found.shifts
        self.deviations[band, block][:, self._channels(patch)] = found.deviations
        for key in DIAGNOSTICS:
            if key not in self.diagnostics:
                shape = (*self.patterns.shape[:3], self._matrix.shape[0])
                self.diagnostics[key] = np.empty(shape, found.diagnostics[key].dtype)
            self.diagnostics[key][band, block, :, patch] = found.diagnostics[key]

    def assemble(self, sign: int, sliding: bool) -> Maps:
        """Align the patches, and give each channel the mean of those that hold it.

        The map counts as one of spread where its strongest patch does.
        """
        channels, counts = np.unique(self._matrix.indices, return_counts=True)
        self.patterns *= sign
        strongest = self._align(sliding)[..., np.newaxis]
        sums = np.zeros_like(self._shift_sums)
        for patch, part in enumerate(self.of_patches()):
            sums[..., self._channels(patch)] += part
        return Maps(
            channels=channels,
            patterns=sums[..., channels] / counts,
            shifts=sign * self._shift_sums[..., channels] / counts,
            deviations=self.deviations[:, :, np.newaxis, channels],
            spreading=np.take_along_axis(find_spreading(self.diagnostics), strongest, -1)[..., 0],
        )

    def _align(self, sliding: bool) -> np.ndarray:
        """Turn unsigned patterns to agree in space and time; return the strongest patches."""
        strongest = np.empty(self.patterns.shape[:3], np.intp)
        scales = divide(np.ones(1), self.deviations.mean(axis=1, keepdims=True))
        sizes, neighbours = np.diff(self._matrix.indptr), self._neighbours()
        for pair in range(self.patterns.shape[2]):
            signed, shares = (
                self.diagnostics[key][:, :, pair] for key in ("signed", "shift_share")
            )
            parts = [each[:, :, pair] for each in self.of_patches()]

            def standard(patch: int, parts: list[np.ndarray] = parts) -> np.ndarray:
                return parts[patch] * scales[..., self._channels(patch)]

            powers = np.empty(signed.shape)
            for patch in range(len(parts)):
                powers[..., patch] = np.sum(standard(patch) ** 2, axis=-1)
            strongest[:, :, pair] = (powers / sizes).argmax(axis=-1)
            ends, links = zip(*self._link(standard, signed, neighbours, sliding), strict=True)
            votes = (np.sqrt(shares) * powers).ravel()
            signs = follow_links(np.hstack(ends), np.concatenate(links), signed.ravel(), votes)
            for part, own in zip(parts, signs.reshape(-1, len(parts)).T, strict=True):
                part *= own.reshape(*part.shape[:2], 1)
        return strongest

    def _link(
        self,
        standard: Callable[[int], np.ndarray],
        signed: np.ndarray,
        neighbours: list[list[int]],
        sliding: bool,
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each patch's links to itself at other times, and to its ``neighbours``."""
        nodes = np.arange(signed.size, dtype=np.int32).reshape(signed.shape)
        for patch, others in enumerate(neighbours):
            own, own_nodes = standard(patch), nodes[..., patch].ravel()
            in_time, likenesses = grid_links(own, range(1 + sliding))
            ends, links = [own_nodes[in_time]], [likenesses]
            for other in others:
                channels = self._channels(patch), self._channels(other)
                _, left, right = np.intersect1d(*channels, return_indices=True)
                ends.append(np.array([own_nodes, nodes[..., other].ravel()]))
                links.append(np.vecdot(own[..., left], standard(other)[..., right]).ravel())
            # A link between two patterns with signs of their own would change nothing.
            needed = ~signed.flat[np.hstack(ends)].all(axis=0)
            yield np.hstack(ends)[:, needed], np.concatenate(links)[needed]

    def of_patches(self) -> list[np.ndarray]:
        """Return each patch's part of ``patterns``."""
        return np.split(self.patterns, self._matrix.indptr[1:-1], axis=-1)

    def _channels(self, patch: int) -> np.ndarray:
        return self._matrix.indices[slice(*self._matrix.indptr[patch : patch + 2])]

    def _neighbours(self) -> list[list[int]]:
        """Pair each patch with those that it overlaps most; a pair stands under its first patch."""
        later: list[list[int]] = [[] for _ in range(self._matrix.shape[0])]
        transposed = self._matrix.T.tocsr()
        for patch in range(len(later)):
            overlaps = self._matrix[[patch]] @ transposed
            closest = np.lexsort((overlaps.indices, -overlaps.data))[: _N_NEIGHBOURS + 1]
            for other in overlaps.indices[closest].tolist():
                first, second = sorted((patch, other))
                if first != second and second not in later[first]:
                    later[first].append(second)
        return later
