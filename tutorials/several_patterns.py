"""
Several patterns in one condition
=================================

If trials of one condition hold different topographies, a window's map is a blend of them. The data
are simulated.
"""

# %%
# Each face trial gets one of two topographies at 100 ms.
import matplotlib.pyplot as plt
import numpy as np

from mne_eap import decode, find_subpatterns, simulate_faces

_, truth = simulate_faces(2, sfreq=100.0, rng=0)
maps = np.array([truth.erp.copy().crop(0.17, 0.17).data, truth.spread.copy().crop(0.4, 0.4).data])
epochs, _ = simulate_faces(400, erp=0, spread=0, tmin=0.1, tmax=0.1, rng=0)
faces = np.flatnonzero(epochs.events[:, 2] == epochs.event_id["face"])
kinds = np.random.default_rng(0).integers(2, size=len(faces))
epochs.get_data(copy=False)[faces] += maps[kinds]

blend = decode(epochs, contrast=("face", "scrambled"), verbose=False).get_pattern()
figure = blend.plot_topomap(0.1, ch_type="eeg", size=2.5, time_format="", show=False)
figure.suptitle("The window's one map (simulated)")

# %%
# ``find_subpatterns`` takes them apart, and says which trials hold which.
parts = find_subpatterns(epochs, contrast=("face", "scrambled"), interval=0.1)
figure = parts.plot(show=False)
for group, trials in enumerate(parts.trials):
    counts = np.bincount(kinds[np.isin(faces, trials)], minlength=2)
    print(f"Group {group}: {counts[0]} and {counts[1]} trials of the two planted kinds")

# %%
# A single trial's explanation keeps what the patterns account for.
trial = epochs[parts.trials[0][0]]
figure, axes = plt.subplots(1, 4, figsize=(6, 2.5), width_ratios=[12, 1] * 2, layout="constrained")
for pair, name, evoked in zip(
    axes.reshape(2, 2),
    ("A trial", "Explained"),
    (trial.average(), parts.explain(trial)),
    strict=True,
):
    evoked.plot_topomap(0.1, ch_type="eeg", axes=pair, show=False)
    pair[0].set_title(f"{name} (simulated)")
plt.show()
