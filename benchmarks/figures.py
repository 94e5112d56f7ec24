"""Draw the figures of the README and the user guide, from real recordings.

MNE_EAP_TEST_DATA names the folder of recordings. The arguments name figures; the default is all.
"""

import os
import runpy
from functools import cache
from pathlib import Path

import matplotlib.pyplot as plt
import mne
import numpy as np
from page import DOC, choose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mne_eap import GroupResult, decode, plot_scores

DATA = Path(os.environ["MNE_EAP_TEST_DATA"])
COLOURS = ("#D55E00", "#0072B2")
CREDIT = {"fontsize": "x-small", "color": "0.4"}


@cache
def run_tutorial():
    os.environ["MNE_DATASETS_EEGBCI_PATH"] = str(DATA)
    return runpy.run_path(str(DOC.parent / "tutorials" / "motor_imagery.py"))


def motor_imagery():
    return run_tutorial()["figure"]


def draw_effect(part, title, epochs, contrast, channels, pattern):
    """Draw each condition's trials at one channel, or between two, and the pattern."""
    scale, unit = (1e6, "µV") if "eeg" in pattern else (1e15, "fT")
    left, right, head = part.subplots(1, 3, width_ratios=[3, 3, 2])
    right.sharey(left)
    for ax, name, colour in zip((left, right), contrast, COLOURS, strict=True):
        data = scale * np.subtract.reduce(epochs[name].get_data(channels), axis=1)
        ax.plot(epochs.times, data.T, color=colour, linewidth=0.7, alpha=0.5)
        ax.plot(epochs.times, data.mean(axis=0), color="black", linewidth=2)
        ax.set_title(name, fontsize="medium", color=colour)
        ax.set_xlabel("Time (s)")
        ax.spines[["top", "right"]].set_visible(False)
    left.set_ylabel(f"{' - '.join(channels)} ({unit})")
    right.tick_params(labelleft=False)
    style = {
        "mask": np.isin(pattern.ch_names, channels),
        "contours": 0,
        "sphere": 0.095,
        "show": False,
    }
    image, _ = mne.viz.plot_topomap(scale * pattern.data[:, 0], pattern.info, axes=head, **style)
    head.set_title("Pattern", fontsize="medium")
    part.colorbar(image, ax=head, shrink=0.6, label=unit)
    part.suptitle(title, fontweight="bold", x=0.01, ha="left")


def shift_and_spread():
    figure = plt.figure(figsize=(8, 5), layout="constrained")
    above, below = figure.subfigures(2)
    epochs = mne.read_epochs(DATA / "mne_sample_audvis-epo.fif").pick("mag", exclude="bads")
    contrast = ("auditory", "visual")
    pattern = decode(epochs, contrast=contrast, intervals=[(0.08, 0.11)]).get_pattern()
    title, epochs = "A shift: the means differ", epochs.crop(-0.05, 0.25)
    draw_effect(above, title, epochs, contrast, [pattern.get_peak()[0]], pattern)
    epochs, contrast = run_tutorial()["epochs"].copy().filter(10, 14), ("feet", "hands")
    result = decode(epochs, contrast=contrast, features="covariance", intervals=[(0.5, 3.5)])
    title, pattern = "A spread: the variances differ", result.get_pattern(kind="spread")
    draw_effect(below, title, epochs.crop(1.5, 2), contrast, ["C3", "CP5"], pattern)
    credit = (
        "Data: above, MNE-Python's sample recording (BSD-3); below, PhysioNet EEG Motor "
        "Movement/Imagery (Schalk et al. 2004, ODC-By 1.0), 10-14 Hz"
    )
    figure.supxlabel(credit, **CREDIT)
    return figure


def study():
    files = sorted(DATA.glob("uci_pictures/*-epo.fif"))
    subjects = [mne.read_epochs(file) for file in files]
    options = {"contrast": ("match", "nomatch"), "n_repeats": 2, "rng": 0}
    lda = make_pipeline(StandardScaler(), LinearDiscriminantAnalysis("lsqr", shrinkage="auto"))
    groups = {
        name: GroupResult([decode(each, estimator=model, **options) for each in subjects])
        for name, model in (("Default model", None), ("Shrinkage LDA", lda))
    }
    kernel, linear = groups.values()
    for group in kernel, linear:
        group.cluster_test(rng=0)
    kernel.pattern_test(rng=0)
    figure, (ax, head) = plt.subplots(
        1, 2, figsize=(7, 3), width_ratios=[2, 1], layout="compressed"
    )
    plot_scores(groups, kernel.compare(linear, paired=True, rng=0), axes=ax, show=False)
    pattern, peak = kernel.get_pattern(), np.abs(kernel.times - 0.25).argmin()
    style = {
        "mask": kernel.get_mask()[:, peak],
        "contours": 0,
        "sensors": False,
        "axes": head,
        "show": False,
    }
    image, _ = mne.viz.plot_topomap(1e6 * pattern.data[:, peak], pattern.info, **style)
    head.set_title(f"match - nomatch\n{1e3 * pattern.times[peak]:.0f} ms", fontsize="medium")
    figure.colorbar(image, ax=head, shrink=0.5, label="µV")
    credit = "Data: 16 subjects; Henri Begleiter, UCI EEG Database, doi:10.24432/C5TS3D, CC BY 4.0"
    figure.supxlabel(credit, **CREDIT)
    return figure


FIGURES = {"motor-imagery": motor_imagery, "shift-and-spread": shift_and_spread, "study": study}

if __name__ == "__main__":
    plt.switch_backend("agg")
    plt.show = lambda: None
    mne.set_log_level("warning")
    for name in choose(FIGURES):
        FIGURES[name]().savefig(DOC / "figures" / f"{name}.png", dpi=130, bbox_inches="tight")
