"""
Famous against scrambled faces in the Wakeman-Henson dataset
============================================================

This maps what a kernel SVM finds at the P100 and the N170, in one subject's EEG and magnetometers.
It needs that subject's recordings on disk. ``mne_eap.fetch_wakeman_henson(1)`` downloads them,
which is 5.3 GB. The data are from Wakeman and Henson (2015), doi:10.1038/sdata.2015.1.
"""

import matplotlib.pyplot as plt

from mne_eap import decode, find_intervals, load_wakeman_henson

epochs = load_wakeman_henson(1, download=False)

# %%
# Components lie between the minima of the global field power. For all 16 subjects, Zhang et al.
# (2024, doi:10.1016/j.eswa.2024.123993) chose 80-135 ms and 145-190 ms in this way. Compare this
# subject's with theirs, which are used below.

components = {"P100": (0.080, 0.135), "N170": (0.145, 0.190)}
for start, stop in find_intervals(epochs.average(), tmax=0.3):
    print(f"A component from {1e3 * start:.0f} to {1e3 * stop:.0f} ms")

# %%
# A picture is shown twice within its run, so each fold leaves out whole runs. Read a map only if
# its AUC is above chance.

figure, rows = plt.subplots(2, 4, width_ratios=[10, 1] * 2, figsize=(7, 5.5), layout="constrained")
for axes, kind in zip(rows, ("eeg", "mag"), strict=True):
    result = decode(
        epochs,
        contrast=("famous", "scrambled"),
        picks=kind,
        intervals=list(components.values()),
        groups=epochs.metadata["run"],
        cv=epochs.metadata["run"].nunique(),
    )
    for index, name in enumerate(components):
        pattern, pair = result.get_pattern(interval=index), axes[2 * index : 2 * index + 2]
        pattern.plot_topomap(pattern.times, axes=pair, show=False)
        pair[0].set_title(f"{name}, {kind}: AUC {result.scores[:, index].mean():.2f}")
figure.suptitle("Famous minus scrambled")
plt.show()
