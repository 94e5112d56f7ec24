"""
Motor imagery: an oscillation that a linear decoder misses
==========================================================

Imagining a movement suppresses the 8-30 Hz rhythm over the part of the motor cortex that would make
it. We decode whether a person imagined moving both hands or both feet, and map the rhythm.

The data are real: subject 1 of the PhysioNet EEG Motor Movement/Imagery dataset (Schalk et al.
2004, ODC-By 1.0). MNE downloads its three runs, which have 7.5 MB.
"""

# %%
# Filter the continuous recording, and cut it into 45 trials.
import matplotlib.pyplot as plt
import mne
import numpy as np
from mne.datasets import eegbci
from mne.decoding import CSP, SlidingEstimator, cross_val_multiscore
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mne_eap import decode

mne.set_log_level("warning")
files = eegbci.load_data(1, [6, 10, 14], update_path=False)
raw = mne.concatenate_raws([mne.io.read_raw_edf(file, preload=True) for file in files])
eegbci.standardize(raw)
raw.set_montage("colin27_1005").set_eeg_reference().filter(8, 30)
raw.annotations.rename({"T1": "hands", "T2": "feet"})
epochs = mne.Epochs(raw, event_id=["hands", "feet"], tmin=-1, tmax=4, baseline=None, preload=True)
runs = np.repeat([6, 10, 14], 15)

# %%
# The rhythm has a different phase in every trial, so both conditions have a mean near zero. A
# linear decoder on the voltages can only use the mean, and stays at chance.
linear = SlidingEstimator(make_pipeline(StandardScaler(), LogisticRegression()), "roc_auc")
X, y = epochs.get_data()[..., ::16], epochs.events[:, 2]
linear_scores = cross_val_multiscore(linear, X, y, groups=runs, cv=LeaveOneGroupOut()).mean(axis=0)

# %%
# What differs is the rhythm's power. ``features="covariance"`` gives the SVM the covariance of the
# channels in each window, which holds the power of every source. Sliding windows show when the
# conditions differ, and one long interval gives the cleanest maps. ``groups`` holds out whole runs.
options = {"contrast": ("feet", "hands"), "features": "covariance", "groups": runs, "cv": 3}
sliding = decode(epochs, window=0.75, step=0.125, **options)
whole = decode(epochs, intervals=[(0.5, 3.5)], **options)

# %%
# ``kind="spread"`` asks for the topography that is stronger in the condition named first, and
# ``component=1`` for the one that separates the conditions next best. They lie over the left and
# the right hand area: imagining the hands suppresses the rhythm there, so it is stronger when the
# feet are imagined.
maps = [whole.get_pattern(("feet", "hands"), kind="spread", component=k) for k in range(2)]

figure, (ax, *heads) = plt.subplots(
    1, 3, figsize=(8, 2.7), width_ratios=[2.3, 1, 1], layout="constrained"
)
ax.axhline(0.5, color="0.5", linestyle=":")
ax.plot(sliding.times, sliding.scores.mean(axis=0), linewidth=2.5, label="mne-eap, on covariances")
ax.plot(epochs.times[::16], linear_scores, color="0.55", label="Linear, on voltages")
ax.set(xlabel="Time from the cue (s)", ylabel="AUC", ylim=(0, 1.03))
ax.set_title("Imagined hands or feet, 8-30 Hz", fontsize="medium")
ax.legend(loc="lower right", ncols=2, frameon=False, fontsize="small", handlelength=1)
ax.spines[["top", "right"]].set_visible(False)
for head, evoked, name in zip(heads, maps, ("first", "second"), strict=True):
    values = 1e6 * evoked.data[:, 0]
    image, _ = mne.viz.plot_topomap(values, evoked.info, vlim=(-8, 8), axes=head, show=False)
    head.set_title(f"Stronger for feet,\n{name} map", fontsize="medium")
figure.colorbar(image, ax=heads, shrink=0.6, label="µV RMS")
credit = "Data: PhysioNet EEG Motor Movement/Imagery (Schalk et al. 2004, ODC-By 1.0), subject 1"
figure.supxlabel(credit, fontsize="x-small", color="0.4")

# %%
# The usual tool for this task is common spatial patterns (CSP) with a linear discriminant. It also
# works on power, and runs in the same folds if you pass it as the estimator.
csp = make_pipeline(CSP(4), LinearDiscriminantAnalysis())
rival = decode(epochs, estimator=csp, features="samples", intervals=[(0.5, 3.5)], groups=runs, cv=3)
print(f"AUC from 0.5 to 3.5 s: mne-eap {whole.scores.mean():.2f}, CSP {rival.scores.mean():.2f}")
plt.show()
