"""
A shift and a spread
====================

Decode a simulated face experiment over time, and draw what the SVM found. Because the data are
simulated, the maps can be checked against the truth.
"""

# %%
# Faces evoke two responses here. The one at 170 ms is the same in every trial, so it *shifts* the
# mean. The one at 400 ms has a random sign, as activity that is not phase-locked has, so it cancels
# in the mean and only *spreads* the trials. Your own ``Epochs`` can take the place of these.
import matplotlib.pyplot as plt
import mne
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mne_eap import decode, plot_scores, simulate_faces

mne.set_log_level("warning")
epochs, truth = simulate_faces(400, sfreq=50.0, rng=0)
result = decode(epochs, contrast=("face", "scrambled"))
result

# %%
# The score says when the conditions can be told apart, and a pattern means something only there.
# Each map is labelled with the kind of effect that it shows.
figure = result.plot(show=False)

# %%
# A linear decoder needs the means to differ, so it finds only the first response.
ridge = make_pipeline(StandardScaler(), RidgeClassifier(alpha=1000))
linear = decode(epochs, contrast=("face", "scrambled"), estimator=ridge)
figure = plot_scores({"Kernel SVM": result, "Linear": linear}, show=False)

# %%
# The pattern is an ``Evoked`` in volts and tesla, so all of MNE's plots work on it. At 400 ms the
# difference wave is noise, but the pattern is the planted topography. A spread has no sign, so the
# map can come out inverted.
wave = mne.combine_evoked([epochs["face"].average(), epochs["scrambled"].average()], [1, -1])
maps = {"Difference wave": wave, "Pattern": result.get_pattern(), "Planted": truth.spread}

figure, axes = plt.subplots(1, 4, figsize=(7, 2.5), width_ratios=[9, 9, 9, 1], layout="constrained")
for ax, (name, evoked) in zip(axes, maps.items(), strict=False):
    evoked.plot_topomap(0.4, ch_type="eeg", vlim=(-10, 10), colorbar=False, axes=ax, show=False)
    ax.set_title(name)
figure.colorbar(axes[0].images[0], cax=axes[-1], label="µV")
figure.suptitle("Simulated data at 400 ms")
plt.show()
