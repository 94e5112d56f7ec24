"""The base class of the results of cross-validated analyses."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple, Self

import mne
import numpy as np
from scipy import stats

from ..core.normalization import divide
from ..core.parts import has_shift, lacks_evidence
from ..core.statistics import corrected_p_values
from ..estimators.inspection import PatternError
from ..estimators.patterns import require_parts, require_pattern
from ..io.evoked import ContrastInfo, Measure, describe_contrast, name_kinds
from ..io.features import FeatureLayout
from ..io.hdf5 import stored
from ..io.pairs import Pair, read_pair
from ..io.text import (
    MOST_NAMED,
    count,
    describe_channels,
    describe_counts,
    describe_windows,
    join,
    name_classes,
    name_time,
)
from ..viz.figure import Topomaps, is_simulated, make_topomaps
from . import methods
from .presentation import ScoresMixin, ScoreSummary, describe_best
from .wording import name_metric, quote

_PROPORTIONS = [
    *("accuracy", "balanced_accuracy", "average_precision"),
    *(f"roc_auc{end}" for end in ("", "_ovo", "_ovr", "_ovo_weighted", "_ovr_weighted")),
    *(
        name + end
        for name in ("f1", "precision", "recall", "jaccard")
        for end in ("", "_macro", "_micro", "_weighted")
    ),
]
UNBOUNDED = (-np.inf, np.inf)
RANGES = dict.fromkeys(_PROPORTIONS, (0.0, 1.0)) | {
    "pearson": (-1.0, 1.0),
    "matthews_corrcoef": (-1.0, 1.0),
    "r2": (-np.inf, 1.0),
}
_LABELS = {"roc_auc": "AUC", "r2": "R²", "pearson": "Pearson's r"}


@stored("Maps")
class MeanPatterns(NamedTuple):
    """The mean pattern of a result, and the arrays needed to average it over subjects.

    A pattern has two parts. The shift is a difference between the conditions' means. An axis of
    spread is a topography whose trial-to-trial variance is larger in one class. Classes are in
    sorted order here.
    """

    channels: np.ndarray  # indices into the picked channels
    patterns: np.ndarray  # (n_channels, [n_samples, ][n_freqs, ][n_pairs, ]n_windows)
    shifts: np.ndarray  # same shape as patterns
    deviations: np.ndarray  # standard deviations, shaped as patterns without the pair axis
    # Which part patterns holds: 0 for the shift, -1 for the first class's axis of spread and 1 for
    # the second's. It has no channel axis. File formats 1 and 2 store its mean over the folds.
    spreading: np.ndarray
    # File formats 1 and 2 lack axes and evidence.
    axes: np.ndarray | None = None  # (2 * n_components, *patterns.shape), one per class
    evidence: np.ndarray | None = None  # (3, *spreading.shape): z-scores of the shift and both axes
    # The relative difference in variance from excess_variances, shaped as patterns. Searchlights
    # and file formats 1 to 4 lack it.
    excess: np.ndarray | None = None

    def make_topomaps(
        self, layout: FeatureLayout, about: ContrastInfo, masks: np.ndarray | None = None
    ) -> Topomaps:
        """Return the topomaps of one contrast, with their captions.

        ``masks`` stacks three masks of significant values: one for the patterns, then one for each
        class's axis of spread.
        """
        values, name, captions = (
            about.sign * self.patterns[about.pair],
            about.name,
            self._describe(about),
        )
        mask = None if masks is None else masks[0][about.pair]
        if self.axes is not None and self.evidence is not None and not has_shift(self.evidence):
            sides = [about.side, 1 - about.side]
            values, name = np.moveaxis(self.axes[sides][about.pair], 0, -1), "excess RMS"
            name += "" if about.is_of_classes else " for one unit of y"
            mask = None if masks is None else np.moveaxis(masks[1:][sides][about.pair], 0, -1)
            words = [f"stronger in {about.conditions[side]}" for side in sides]
            captions = np.broadcast_to(words, values.shape[1:])
        elif layout.features == "samples":
            unitless = divide(values, self.deviations.mean(axis=(1, -1), keepdims=True))
            peaks = np.sum(unitless**2, axis=0).argmax(axis=0)
            values, mask = (
                None if each is None else np.take_along_axis(each, peaks[None, None], 1)[:, 0]
                for each in (values, mask)
            )
            times = layout.tmin + (layout.windows.spans[:, 0] + peaks) / (layout.sfreq or 1)
            captions = np.char.mod("at %.0f\N{NO-BREAK SPACE}ms: ", 1e3 * times) + captions
        return make_topomaps(layout, values, name, mask=mask, captions=captions)

    def _describe(self, about: ContrastInfo) -> np.ndarray:
        """Return a caption for each window that says which part of the pattern is shown."""
        first, second = (f"varies more in {each}" for each in about.conditions)
        sides = np.rint(self.spreading[about.pair]).astype(int)
        words = np.array([first, "the mean differs", second])[sides + 1]
        if self.evidence is None:
            return words
        unclear = lacks_evidence(np.moveaxis(self.evidence[about.pair], 0, -1))
        return np.where(unclear, "unclear; mean shown", words)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Result(ScoresMixin):
    """Cross-validated scores, with the data description and settings that produced them."""

    all_scores: dict[str, np.ndarray]
    null_scores: np.ndarray | None
    chance: float | None
    diagnostics: dict[str, np.ndarray]
    folds: list[tuple[np.ndarray, np.ndarray]]
    classes: np.ndarray | None
    pairs: list[tuple[Any, Any]]
    settings: dict[str, Any]
    _scorer: str  # the name of the first metric, which can differ from its key in all_scores
    _layout: FeatureLayout
    _training_y: np.ndarray
    _maps: MeanPatterns | PatternError  # the error says why there are no patterns
    best_params: dict[str, np.ndarray] = field(default_factory=dict)
    _mapped: list[Pair] | None = None  # the pairs that have a pattern; None means all pairs
    # File format 1 lacks the fields below.
    _digest: str | None = None  # a checksum of the first metric's code, if it is a function
    _range: tuple[float, float] | None = None
    _n_independent: float | None = None  # the effective number of test trials
    _n_value_axes: int = 0  # trailing axes of scores, if the first metric returns an array

    @classmethod
    def _from_file(cls, **fields: Any) -> Self:
        if fields["_scorer"] == "r2":  # format 1 stores 0, but R² of noise lies below 0
            fields["chance"] = None
        if isinstance(fields["_maps"], str):  # an error is saved as its message
            fields["_maps"] = PatternError(fields["_maps"])
        return cls(**fields)

    def __repr__(self) -> str:
        what = "a continuous target" if self.classes is None else self._score_summary().title
        shape = " x ".join(map(str, self.scores.shape))
        best = describe_best(self._score_summary())
        return f"<{type(self).__name__} | {what}, {shape} scores, best {best}>"

    def confidence_interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Return an approximate confidence interval for each mean score.

        The folds share training trials, so a plain t interval over folds would be too narrow. The
        variance is therefore corrected as Nadeau and Bengio propose, using the ratio of test to
        training trials. For a bounded metric, the interval also has a minimum width that depends on
        the number of test trials, so it does not vanish when all folds agree, as at a perfect
        score. It is not corrected for multiple comparisons over windows.

        Parameters
        ----------
        level : float
            The confidence level, between 0 and 1.

        Returns
        -------
        low, high : ndarray
            The lower and upper limits, each shaped as ``scores`` without its first (fold) axis.
        """
        if not self._is_cross_validated:
            raise ValueError("A confidence interval needs a cross-validation of two folds or more.")
        overlap = float(np.mean([len(test) / len(train) for train, test in self.folds]))
        return student_interval(self.scores, level, self._limits, self._n_independent, overlap)

    def describe_methods(self) -> str:
        """Return a paragraph that describes the analysis, for the methods section of a paper."""
        trials = self._summary()["Trials"]
        sentences = self._describe_analysis(
            f"{self._describe_target()} in {trials} from {self._describe_features()}"
        )
        sentences += methods.describe_dependence(self.settings)
        sentences += self._describe_tests()
        return " ".join([*sentences, methods.describe_software(self.settings)])

    def _describe_target(self) -> str:
        if self.classes is None:
            return "a continuous target"
        if len(self.classes) > MOST_NAMED:
            return name_classes(self.classes)
        return f"the conditions {quote(self.classes.tolist())}"

    def _describe_tests(self) -> list[str]:
        return methods.describe_permutations(self.settings)

    def _describe_analysis(self, what: str) -> list[str]:
        sentences = [
            f"We decoded {what}.",
            f"The analysis covered {describe_windows(self._layout)}.",
        ]
        sentences += methods.describe_model(self.settings)
        sentences += methods.describe_filters(self._layout.bands)
        sentences += methods.describe_design(self.settings, self.classes)
        name, summary = next(iter(self.all_scores)), self._score_summary()
        metric = name_metric(self._scorer if self._scorer.isidentifier() else name)
        if self._scorer == "roc_auc" and len(self.pairs) > 1:
            metric += ", averaged over the pairs of classes"
        sentences.append(
            f"Performance was measured as {metric}, {methods.describe_folds(self.settings)}. All "
            "steps of the model were fitted on the training set only."
        )
        if (times := summary.test_times) is not None:
            first, last = (name_time(self._layout, time) for time in (times.min(), times.max()))
            sentences.append(
                "To assess temporal generalization, the model trained on each window was tested "
                f"on every window from {first} to {last}."
            )
        if isinstance(self._maps, MeanPatterns):
            has_parts = self._maps.axes is not None
            sentences.append(methods.describe_patterns(self.settings, has_parts))
        return sentences

    def _describe_features(self) -> str:
        return describe_channels(self._layout)

    def _summary(self) -> dict[str, str]:
        settings, trials = (
            self.settings,
            count(len(self._training_y), "simulated " * is_simulated(self.info) + "trial"),
        )
        if self.classes is not None:
            trials += f" ({describe_counts(self.classes, self._training_y)})"
        rows = {
            "Trials": trials,
            "Channels": self._describe_features(),
            "Windows": describe_windows(self._layout),
            "Estimator": settings["estimator"],
            "Adaptive choice": settings.get("adaptive")
            and f"whitened channels in {self.best_params['whiten'].mean():.0%} of the fits",
            "Scores": f"{join(list(self.all_scores))}, {methods.describe_folds(settings)}",
            "Design": " ".join(methods.describe_dependence(settings)),
            "Pseudo-trials": settings["pseudo_trials"] and f"means of {settings['pseudo_trials']}",
            "Noise": settings["whiten"] and "whitened",
            "Patterns": str(self._maps)
            if isinstance(self._maps, PatternError)
            else settings["method"] + self._describe_mapped(),
            "Best mean score": describe_best(self._score_summary()),
            "Permutations": str(settings["n_permutations"] or "none"),
            "Smallest p-value": self.p_values is not None
            and f"{self.p_values.min():.3g}, corrected",
            "Seed": settings["seed"] is not None and str(settings["seed"]),
            "Versions": ", ".join(f"{name} {each}" for name, each in settings["versions"].items()),
        }
        return {name: text for name, text in rows.items() if text}

    def _describe_mapped(self) -> str:
        n_mapped, n_pairs = len(self.mapped_pairs), len(self.pairs)
        return f", for {n_mapped} of the {n_pairs} pairs" * (n_mapped < n_pairs)

    def _score_summary(self) -> ScoreSummary:
        names = np.array(self.pairs[0]) if len(self.pairs) == 1 else self.classes
        return ScoreSummary(
            layout=self._layout,
            title="Continuous target" if names is None else name_classes(names),
            measure=self._measure,
            unit="fold",
            scores=self.all_scores,
            interval=self.confidence_interval() if self._is_cross_validated else None,
            p_values=self.p_values,
            patches=None,
            test_times=None,
            n_value_axes=self._n_value_axes,
        )

    def _significance(self, alpha: float) -> tuple[np.ndarray | None, str]:
        check_level(alpha, "alpha")
        marks = None if self.p_values is None else self._mask_significant(self.p_values, alpha)
        return marks, f"p ≤ {alpha:g}"

    @property
    def _is_cross_validated(self) -> bool:
        return self.settings["cv"] is not None and len(self.folds) > 1

    @property
    def scores(self) -> np.ndarray:
        """The scores for the first metric."""
        return next(iter(self.all_scores.values()))

    @property
    def p_values(self) -> np.ndarray | None:
        """The corrected p-value of each mean score, or None without a permutation test."""
        if self.null_scores is None:
            return None
        return corrected_p_values(self.scores.mean(axis=0), self.null_scores)

    @property
    def times(self) -> np.ndarray:
        """The centres of the windows, in seconds (in samples for an array without ``info``)."""
        return self._layout.windows.times

    @property
    def freqs(self) -> np.ndarray | None:
        """The frequencies of time-frequency input, or the centres of the bands, in Hz."""
        return self._layout.freqs

    @property
    def bands(self) -> dict[str, tuple[float, float]] | None:
        """The lower and upper edge of each band in Hz, by name and in the order of ``freqs``."""
        bands = self._layout.bands
        return None if bands is None else {band.name: (band.low, band.high) for band in bands}

    @property
    def info(self) -> mne.Info | None:
        """The measurement info of the channels that were decoded."""
        return self._layout.info

    @property
    def mapped_pairs(self) -> list[Pair]:
        """The pairs of classes that have a pattern, in the order of the patterns' pair axis."""
        return self.pairs if self._mapped is None else self._mapped

    @property
    def patterns(self) -> np.ndarray:
        """The pattern of each pair of classes, in the units of the input."""
        return self._explained.patterns

    @property
    def pattern_kinds(self) -> np.ndarray:
        """Whether each window's pattern is a ``"shift"`` (of means) or ``"spread"`` (variance)."""
        return name_kinds(self._explained.spreading)

    @property
    def _explained(self) -> MeanPatterns:
        return require_pattern(self._maps)

    @property
    def _measure(self) -> Measure:
        name = next(iter(self.all_scores))
        name = self._scorer if name == "score" and self._scorer.isidentifier() else name
        return Measure(_LABELS.get(name, name), self.chance)

    @property
    def _limits(self) -> tuple[float, float]:
        """The lowest and highest value that the first metric can take."""
        return self._range or ((0, 1) if self._scorer in _PROPORTIONS else UNBOUNDED)

    def _find_contrast(
        self, contrast: Any, kind: str | None = None, component: int = 0
    ) -> ContrastInfo:
        """Return the description of a contrast, with its index and sign in ``patterns``."""
        if kind is not None:
            require_parts(self.settings["method"])
        if contrast is None and len(self.pairs) == 1:
            contrast = self.pairs[0]
        classes = None if self.classes is None else np.sort(self.classes)
        about = describe_contrast(self._training_y, classes, contrast, kind)
        about = about.for_part(self._layout, kind, component)
        if classes is None:
            return about
        index, sign = self._find_pair(read_pair(classes, contrast))
        return about._replace(pair=np.s_[..., index, :] if len(classes) > 2 else ..., sign=sign)

    def _find_pair(self, pair: Pair) -> tuple[int, int]:
        """Return the index of a pair in ``patterns``, and -1 if it is stored reversed, else 1."""
        for sign, own in ((1, pair), (-1, pair[::-1])):
            if own in self.mapped_pairs:
                return self.mapped_pairs.index(own), sign
        require_pattern(self._maps)
        raise PatternError(
            f"There is no pattern for {pair}. Patterns were computed for {len(self.mapped_pairs)} "
            f"of the {len(self.pairs)} pairs, because the others were not requested or would take "
            f"too much memory. Pass patterns=[{pair}], or decode only these two conditions with "
            f"contrast={pair}."
        )

    def _mask_significant(self, p_values: np.ndarray | None, alpha: float) -> np.ndarray:
        if p_values is None or self.null_scores is None:
            raise ValueError("A mask needs a permutation test. Pass n_permutations, such as 1000.")
        check_level(alpha, "alpha")
        if (number := len(self.null_scores)) + 1 < 1 / alpha:
            raise ValueError(
                f"With {number} permutations no p-value can reach alpha={alpha:g}. Increase "
                "n_permutations or alpha."
            )
        return p_values <= alpha


def student_interval(
    scores: np.ndarray,
    level: float,
    limits: tuple[float, float],
    n_trials: float | None,
    overlap: float = 0.0,
    present: Any = True,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the t interval of the mean over the first axis, clipped to ``limits``.

    ``overlap`` is the ratio of test to training trials in Nadeau and Bengio's correction.
    ``n_trials`` is the effective number of test trials, which sets a minimum width. ``present``
    marks the scores to include.
    """
    check_level(level, "level")
    counts, mean = np.broadcast_to(present, scores.shape).sum(axis=0), scores.mean(0, where=present)
    freedom = np.where(counts > 1, counts - 1, np.nan)
    variance = np.sum((scores - mean) ** 2, axis=0, where=present) / freedom
    quantiles = stats.t.ppf((1 + level) / 2, np.arange(-1, len(scores)))[counts]
    margin = np.sqrt(variance * (1 / counts + overlap)) * quantiles
    low, high = mean - margin, mean + margin
    if n_trials is not None and np.isfinite(limits).all():
        # A kind of trial that makes up this share of the population can be missing from the sample
        # by chance, and could score at either limit. At perfect accuracy, allowing for such trials
        # gives the exact binomial interval.
        unseen = 1 - ((1 - level) / 2) ** (1 / n_trials)
        low = np.minimum(low, mean + unseen * (limits[0] - mean))
        high = np.maximum(high, mean + unseen * (limits[1] - mean))
    return np.clip(low, *limits), np.clip(high, *limits)


def check_level(level: Any, name: str) -> None:
    """Raise an error unless ``level`` lies between 0 and 1, which catches percentages."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise ValueError(f"{name} must lie between 0 and 1; got {level!r}.")


def arrange(values: np.ndarray, layout: FeatureLayout, has_pairs: bool) -> np.ndarray:
    """Reorder (n_freqs, n_windows, ..., n_pairs) to (..., [n_freqs, ][n_pairs, ]n_windows)."""
    values = np.moveaxis(values, (0, -1, 1), (-3, -2, -1))
    values = values[..., 0, :, :] if layout.freqs is None else values
    return values if has_pairs else values[..., 0, :]


def arrange_parts(values: np.ndarray, layout: FeatureLayout, has_pairs: bool) -> np.ndarray:
    """Apply ``arrange`` to each part of a pattern, and move the part axis from last to first."""
    return np.array([arrange(each, layout, has_pairs) for each in np.moveaxis(values, -1, 0)])
