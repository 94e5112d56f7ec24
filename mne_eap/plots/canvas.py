"""What all the figures share. Importing pyplot is slow, and most runs draw nothing."""

from typing import TYPE_CHECKING, Any

import mne

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BLUE, ORANGE = "#0072B2", "#D55E00"  # from Okabe and Ito's palette for colour blindness
COLUMN = 3.5  # inches: one column of a journal
SMALL = "small"


def new_figure(width: float, height: float) -> "Figure":
    """Open a figure; the sizes are in inches."""
    import matplotlib.pyplot as plt

    return plt.figure(figsize=(width, height), layout="constrained")


def finish(axes: Any, show: bool) -> "Figure":
    """Return the figure that holds ``axes``, and show it unless the backend only writes files."""
    import matplotlib.pyplot as plt

    if show and plt.get_backend().lower() != "agg":
        plt.show()
    return axes.figure.figure  # the second step leaves a subfigure


def is_simulated(info: mne.Info | None) -> bool:
    """Whether the data come from one of the package's simulations."""
    return info is not None and info["description"] == "Simulated data"


def marked(title: str, info: mne.Info | None) -> str:
    """Add to a title that its data are simulated, if they are."""
    return f"{title} (simulated)" if is_simulated(info) else title
