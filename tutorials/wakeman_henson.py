"""
Famous against scrambled faces in the Wakeman-Henson dataset
============================================================

Decode one subject's EEG and magnetometers over time, and map what the SVM finds at the P100 and the
N170. The first run of this script downloads two runs of the experiment, which have 1.8 GB. The
dataset is by Wakeman and Henson (2015), doi:10.1038/sdata.2015.1.
"""

# %%
# The loader filters each run, interpolates its bad channels and cuts it into epochs. Published
# lists of bad channels differ, so pass your own as ``bads`` if you have them.
import matplotlib.pyplot as plt
import mne

from mne_eap import decode, find_intervals, load_wakeman_henson

mne.set_log_level("warning")
epochs = load_wakeman_henson(1, runs=[1, 2], verbose=True)
is_simulated = epochs.info["description"] == "Simulated data"
credit = "SIMULATED data, not the recordings" if is_simulated else "Data: Wakeman and Henson 2015"

# %%
# Most pictures are shown twice within a run. So that no picture is in both the training and the
# test trials, each fold trains on one run and tests on the other.
options = {"contrast": ("famous", "scrambled"), "groups": "run", "cv": 2}
over_time = decode(epochs, window=0.02, step=0.01, **options)
figure = over_time.plot([0.17], show=False)
figure.supxlabel(credit, fontsize="small")

# %%
# A component lies between two minima of the global field power. From all 16 subjects, Zhang et al.
# (2024, doi:10.1016/j.eswa.2024.123993) chose 80-135 ms and 145-190 ms in this way.
#
# The picture appears 34.5 ms after its trigger, and time zero here is the picture. **The paper does
# not state whether its intervals allow for that delay.** If they count from the trigger, they are
# about 45-100 ms and 110-155 ms here, and the maps below show later activity than the paper's. So
# compare them with this subject's own components.
for start, stop in find_intervals(epochs.average(), tmax=0.3):
    print(f"A component from {1e3 * start:.0f} to {1e3 * stop:.0f} ms")

# %%
# Decode the mean over each of the paper's intervals. Read a map only if its AUC is above chance.
components = {"P100": (0.080, 0.135), "N170": (0.145, 0.190)}
figure, rows = plt.subplots(2, 4, width_ratios=[10, 1] * 2, figsize=(7, 5.5), layout="constrained")
for axes, kind in zip(rows, ("eeg", "mag"), strict=True):
    result = decode(epochs, picks=kind, intervals=list(components.values()), **options)
    for index, name in enumerate(components):
        pattern, pair = result.get_pattern(interval=index), axes[2 * index : 2 * index + 2]
        pattern.plot_topomap(pattern.times, axes=pair, show=False)
        pair[0].set_title(f"{name}, {kind}: AUC {result.scores[:, index].mean():.2f}")
figure.suptitle(f"Famous minus scrambled\n{credit}")
plt.show()
