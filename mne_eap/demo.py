"""The whole job on simulated data: decode, map, save."""

from pathlib import Path

import mne
import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from .analyses.decode import decode
from .simulation.faces import simulate_faces
from .simulation.trials import GroundTruth

_SENSORS = {"eeg": ("EEG", "µV", 1e6), "mag": ("Magnetometers", "fT", 1e15)}


def run_demo(folder: Path, overwrite: bool) -> None:
    """Write the pattern of a simulated face experiment, and a figure, to ``folder``."""
    pattern_file, figure_file = folder / "simulated-pattern-ave.fif", folder / "simulated.png"
    for path in (pattern_file, figure_file):
        if path.exists() and not overwrite:
            raise FileExistsError(f"{path} exists. Pass --overwrite, or another --out.")
    folder.mkdir(parents=True, exist_ok=True)

    with mne.use_log_level("warning"):
        print("Simulating 580 trials of EEG and MEG.", flush=True)
        epochs, truth = simulate_faces(sfreq=100.0, rng=0)
        print("Decoding. The first run compiles the engine, which takes a while.", flush=True)
        kernel = decode(epochs, contrast=("face", "scrambled"))
        pattern = kernel.get_pattern()
        pattern.comment += " (simulated)"

        print("Running a linear decoder, to compare.", flush=True)
        linear = decode(epochs, estimator=make_pipeline(StandardScaler(), RidgeClassifier()))
        results = {"RBF SVM": kernel, "Linear decoder (ridge)": linear}
        scores = {name: result.scores.mean(axis=0) for name, result in results.items()}
        pattern.save(pattern_file, overwrite=overwrite)
        _plot(scores, pattern, truth).savefig(figure_file, dpi=130)
    print(f"Wrote {pattern_file} and {figure_file}.")


def _plot(scores: dict[str, np.ndarray], pattern: mne.Evoked, truth: GroundTruth) -> Figure:
    """Draw the scores over time, above the found and the planted map of each effect."""
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    grid = figure.add_gridspec(2, 2, height_ratios=[2, 3])
    axes = figure.add_subfigure(grid[0, :]).subplots()
    for (name, course), colour in zip(scores.items(), ("#0072B2", "#E69F00"), strict=True):
        axes.plot(1e3 * pattern.times, course, colour, label=name)
    axes.axhline(0.5, color="grey", linestyle=":", label="Chance")
    axes.set(
        xlabel="Time (ms)", ylabel="AUC, 5 folds", title="Simulated data: face against scrambled"
    )
    axes.margins(x=0)
    axes.legend(frameon=False, loc="upper left")

    effects = {"ERP effect": truth.erp, "Effect of spread, which has no sign": truth.spread}
    for column, (name, planted) in enumerate(effects.items()):
        panel = figure.add_subfigure(grid[1, column])
        peak = np.abs(planted.data).max(axis=0).argmax()
        panel.suptitle(f"{name} ({1e3 * pattern.times[peak]:.0f} ms)")
        for row, (kind, (label, unit, scale)) in zip(
            panel.subplots(2, 2), _SENSORS.items(), strict=True
        ):
            maps = [scale * evoked.get_data(kind)[:, peak] for evoked in (pattern, planted)]
            info, limit = pattern.copy().pick(kind).info, np.abs(maps).max()
            for axes, values, title in zip(row, maps, ("found", "planted"), strict=True):
                image, _ = mne.viz.plot_topomap(
                    values, info, axes=axes, vlim=(-limit, limit), cmap="RdBu_r", show=False
                )
                axes.set_title(f"{label}, {title}", fontsize="medium")
            panel.colorbar(image, ax=row, label=unit, shrink=0.7)
    return figure
