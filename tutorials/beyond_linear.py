"""
An effect that a linear decoder misses
======================================

In these simulated data, faces evoke a response at 400 ms whose sign differs between trials, as that
of an oscillation does if it is not locked in phase. It cancels in the average.
"""

# %%
# A linear decoder needs the means to differ, so it finds only the ERP effect at 170 ms.
import matplotlib.pyplot as plt
import mne
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mne_eap import decode, simulate_faces

mne.set_log_level("warning")
epochs, truth = simulate_faces(400, sfreq=50.0, rng=0)
ridge = make_pipeline(StandardScaler(), RidgeClassifier(alpha=1000))
kernel = decode(epochs, contrast=("face", "scrambled"))
linear = decode(epochs, contrast=("face", "scrambled"), estimator=ridge)

figure, axes = plt.subplots(1, 2, figsize=(7, 2.6), sharey=True, layout="constrained")
for ax, result, name in zip(axes, (linear, kernel), ("Ridge", "Kernel SVM"), strict=True):
    result.plot(axes=ax, show=False)
    ax.set_title(f"{name}, simulated data")

# %%
# The difference wave at 400 ms is noise. The SVM's pattern is the planted topography, up to its
# sign.
wave = mne.combine_evoked([epochs["face"].average(), epochs["scrambled"].average()], [1, -1])
maps = {"Difference wave": wave, "Pattern": kernel.get_pattern(), "Planted": truth.spread}

figure, axes = plt.subplots(1, 4, figsize=(7, 2.5), width_ratios=[9, 9, 9, 1], layout="constrained")
for ax, (name, evoked) in zip(axes, maps.items(), strict=False):
    evoked.plot_topomap(0.4, ch_type="eeg", vlim=(-10, 10), colorbar=False, axes=ax, show=False)
    ax.set_title(name)
figure.colorbar(axes[0].images[0], cax=axes[-1], label="µV")
figure.suptitle("Simulated data at 400 ms")
plt.show()
