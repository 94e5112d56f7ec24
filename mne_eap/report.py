"""Results in an ``mne.Report``."""

from contextlib import suppress
from html import escape
from typing import Any

import mne

from .comparison import ExplainerComparison
from .results.group import GroupResult
from .results.matrices import MatricesMixin, NoMatrix
from .results.presentation import ScoresMixin
from .results.subpatterns import SubpatternResult

_TAGS = ("mne-eap",)
_READING = (
    "Where the conditions differ in their means, the map is signed like a difference wave. Where "
    "one condition varies more from trial to trial, the map shows the topography of that "
    "variability, and its sign is arbitrary. Where the evidence is unclear, the map shows the "
    "difference in means. Interpret a map only where the score is above chance."
)
_READING_POWER = (
    "Each map shows the topography of activity that is stronger in one condition, scaled to the "
    "RMS of the excess. The sign of a map is arbitrary. Interpret a map only where the score is "
    "above chance, and note that one of the two conditions may have no such activity."
)


def add_to_report(report: mne.Report, result: Any, title: str = "Decoding", **options: Any) -> None:
    """Add a section with a result's figures, settings, software versions and methods paragraph.

    Parameters
    ----------
    report : mne.Report
        The report, which is modified in place.
    result : DecodingResult | SearchlightResult | GroupResult | other result
        The result to add, which can also be a :class:`SubpatternResult` or an
        :class:`ExplainerComparison`. For a group, the section also has tables of the subjects and
        of any cluster tests and latencies that were computed.
    title : str
        The title of the section. Use a different title for each result.
    **options : dict
        Keyword arguments for the result's ``plot`` method, such as ``times`` or ``alpha``.
    """
    import matplotlib.pyplot as plt

    if not isinstance(report, mne.Report):
        raise TypeError(f"report must be an mne.Report; got {type(report).__name__}.")
    if not isinstance(result, ScoresMixin | SubpatternResult | ExplainerComparison):
        raise TypeError(f"result must be a result of mne-eap; got {type(result).__name__}.")
    figures, caption, texts = {}, None, {"Settings": result._repr_html_()}
    if isinstance(result, GroupResult):
        style = {"index": False, "float_format": "{:.4g}".format, "border": 0, "justify": "left"}
        for name, table in result._tables().items():
            texts[name] = (
                table.to_html(classes="table table-sm", **style) if len(table) else "<p>None.</p>"
            )
    texts["Methods"] = f"<p>{escape(result.describe_methods())}</p>"
    if isinstance(result, ScoresMixin):
        summary = result._score_summary()
        if summary.has_course and not summary.n_value_axes:
            figures["Scores and maps"] = result.plot(show=False, **options)
            reading = _READING_POWER if summary.layout.features == "covariance" else _READING
            caption = reading if summary.patches is None else None
        if summary.test_times is not None and not summary.n_value_axes:
            alpha = options.get("alpha", 0.05)
            for freq, place in _name_freqs(result).items():
                figure = result.plot_generalization(freq=freq, alpha=alpha, show=False)
                figures["Generalization" + place] = figure
        if (
            isinstance(result, MatricesMixin)
            and result.classes is not None
            and len(result.classes) > 2
        ):
            figures |= _draw_matrices(result)
    else:
        figures["Maps"] = result.plot(show=False, **options)

    for name, figure in figures.items():
        # Figures are sized for a journal column, which is small on a screen.
        figure.set_dpi(170)
        report.add_figure(figure, name, caption=caption, tags=_TAGS, section=title)
        plt.close(figure)
        caption = None
    for name, html in texts.items():
        report.add_html(html, name, tags=_TAGS, section=title)


def _name_freqs(result: ScoresMixin) -> dict[Any, str]:
    """Return each valid ``freq`` argument of the plots, with a suffix for the figure's title."""
    layout = result._score_summary().layout
    if layout.bands:
        return {band.name: f" in {band.name}" for band in layout.bands}
    if layout.freqs is None:
        return {None: ""}
    return {freq: f" at {freq:.3g} Hz" for freq in layout.freqs.tolist()}


def _draw_matrices(result: MatricesMixin) -> dict[str, Any]:
    figures = {}
    for freq, place in _name_freqs(result).items():
        for name, draw in {
            "Dissimilarities": result.plot_rdm,
            "Confusions": result.plot_confusion,
        }.items():
            with suppress(NoMatrix):
                figures[name + place] = draw(freq=freq, show=False)
    return figures
