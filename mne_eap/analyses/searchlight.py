"""Cross-validated decoding in patches of sensors or sources."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.normalization import divide
from ..core.signs import follow_links, grid_links
from ..estimators.explanation import DIAGNOSTICS, Explanation
from ..estimators.inspection import has_channel_scaler
from ..io.patches import Patches, make_patches
from ..results.result import MeanPatterns, arrange, find_spreading
from ..results.searchlight import SearchlightResult
from .decode import complete
from .description import describe
from .permutations import null_scores
from .study import plan_study
from .survey import Piece, Survey
from .surveying import make_survey, run_survey

_N_NEIGHBOURS = 6  # that a patch may take its sign from; more add memory and nothing else


def searchlight(
    epochs: Any,
    y: ArrayLike | None = None,
    *,
    radius: float | None = None,
    adjacency: Any = None,
    patches: Any = None,
    src: Any = None,
    cv: Any = 5,
    **options: Any,
) -> SearchlightResult:
    """Cross-validate a kernel SVM on the patch around each channel, in each time window.

    With none of ``radius``, ``adjacency`` and ``patches``, a patch is a channel and its neighbours
    in MNE's adjacency for its type, or a source and its neighbours in ``src``.

    Parameters
    ----------
    epochs : mne.Epochs | mne.time_frequency.EpochsTFR | list of mne.SourceEstimate | array
        The trials, as for :func:`decode`.
    y : array, shape (n_trials,) | None
        The labels, or a regressor's target. None is the event names.
    radius : float | None
        The reach of a patch from its centre, in metres and in a straight line. A patch keeps to
        one channel type, or to one hemisphere or volume.
    adjacency : matrix | tuple of (matrix, list of str) | None
        Row ``k`` marks the neighbours of channel ``k``, over all the channels of the input or over
        those that are picked. With names, as ``mne.channels.find_ch_adjacency`` returns them, it
        is matched by name.
    patches : list of list | dict | None
        The channels of each patch: names, indices in the input, or an ``mne.Label``. Those that
        are not picked drop out. A dict's keys name the patches. The centre, where a score is drawn,
        is the channel that the key names, or else the patch's first. If there is a patch for each
        channel, which it holds, that is its centre.
    src : mne.SourceSpaces | None
        For source estimates, their source space.
    cv : int | splitter | iterable of (train, test)
        The folds, as for :func:`decode`.
    **options : dict
        Any other parameter of :func:`decode` but ``generalize``: for instance ``contrast``,
        ``estimator``, ``groups``, ``scoring``, ``n_permutations``, ``picks``, ``window``,
        ``step``, ``intervals``, ``n_jobs``, ``rng`` and ``verbose``.

    Returns
    -------
    lights : SearchlightResult
        Scores and patterns for each patch.
    """
    if options.get("generalize"):
        raise ValueError("A searchlight does not generalize. Pass a patch to decode as its picks.")
    study = plan_study(complete(epochs, y, cv=cv, **options))
    if has_channel_scaler(study.planner.model):
        raise ValueError(
            "A Scaler with an info expects all the channels, and each patch has only some. Use "
            "StandardScaler, which needs no Vectorizer."
        )
    layout, bands = study.train.layout, study.train.bands
    if bands[0].features.ndim > 1:
        raise ValueError(
            "A searchlight needs an array of trials by channels by times, or an EpochsTFR; these "
            f"trials have shape {layout.shape}."
        )
    laid = make_patches(layout, study.info, radius, adjacency, patches, src)
    common, whole = describe(study), study.planner.whole()
    rule = "regions" if patches is not None else "mne" if adjacency is None else "adjacency"
    common["settings"] |= (
        {"patches": rule, "radius": None}
        if radius is None
        else {"patches": "radius", "radius": float(radius)}
    )
    grid, n_metrics = (len(bands), len(study.seeds)), len(study.planner.scorers)
    scores = np.empty((n_metrics, len(study.folds), len(laid.members), *grid))
    mosaic = Mosaic(laid, len(layout.picks), (*grid, max(1, len(common["pairs"]))))
    outcomes: Counter[Any] = Counter()
    running = run_survey(
        _illuminate, study, make_survey(study, whole, False), laid.members, None, "Scanning"
    )
    for (band, own, block, _), (found, explanations, own_outcomes) in running:
        scores[:, :, own, band, block] = np.moveaxis(found, -1, 0)
        for patch, each in enumerate(explanations, own.start):
            mosaic.add(band, block, patch, each)
        outcomes += own_outcomes
    whole.trainer.report(outcomes)

    maps: Any = mosaic.no_pattern
    if maps is None:
        maps = mosaic.assemble(study.train.sign, layout.windows.intervals is None).arranged(layout)
    patterns = [] if mosaic.no_pattern else mosaic.of_patches()
    diagnostics = {} if mosaic.no_pattern else mosaic.diagnostics
    scores = scores.reshape(*scores.shape[:3], *layout.grid)
    return SearchlightResult(
        **common,
        all_scores=dict(zip(study.planner.scorers, scores, strict=True)),
        null_scores=null_scores(study, laid.members),
        diagnostics={key: arrange(each, layout) for key, each in diagnostics.items()},
        patches=laid.members,
        centres=laid.centres,
        names=laid.names,
        patch_patterns=[arrange(each, layout) for each in patterns],
        _maps=maps,
    )


def _illuminate(survey: Survey, piece: Piece, orders: None) -> tuple[Any, ...]:
    outcomes: Counter[Any] = Counter()
    patches = map(piece.of_patch, piece.patches)
    explanations = [Explanation.stack(survey.explain(each, outcomes)) for each in patches]
    return survey.score(piece, orders, outcomes)[0], explanations, outcomes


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

    def assemble(self, sign: int, sliding: bool) -> MeanPatterns:
        """Align the patches, and give each channel the mean of those that hold it.

        The map counts as one of spread where its strongest patch does.
        """
        channels, counts = np.unique(self._matrix.indices, return_counts=True)
        self.patterns *= sign
        strongest = self._align(sliding)[..., np.newaxis]
        sums = np.zeros_like(self._shift_sums)
        for patch, part in enumerate(self.of_patches()):
            sums[..., self._channels(patch)] += part
        return MeanPatterns(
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
