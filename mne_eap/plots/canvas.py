"""What all the figures share. Importing pyplot is slow, and most runs draw nothing."""

import textwrap
from typing import TYPE_CHECKING, Any

import mne

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, ORANGE = PALETTE[:2]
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


def fold(text: str) -> str:
    """Break a long title or label, so that it fits a column."""
    return textwrap.fill(text, 38)
