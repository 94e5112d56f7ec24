"""
Representational similarity analysis
====================================

Representational similarity analysis (RSA) asks which conditions resemble each other. We measure how
well each pair of conditions can be decoded, and compare these dissimilarities with two hypotheses.

The data are real: subject 1 of the PhysioNet EEG Motor Movement/Imagery dataset (Schalk et al.
2004, ODC-By 1.0). MNE downloads its three runs, which have 7.5 MB.
"""

# %%
# The subject took turns to imagine moving the hands or the feet, and to rest. That makes four
# conditions, if each rest is named after the movement before it.
import matplotlib.pyplot as plt
import mne
import numpy as np
from mne.datasets import eegbci
from scipy.spatial.distance import pdist

from mne_eap import decode

mne.set_log_level("warning")
files = eegbci.load_data(1, [6, 10, 14], update_path=False)
raw = mne.concatenate_raws([mne.io.read_raw_edf(file, preload=True) for file in files])
raw.filter(8, 30)
events, _ = mne.events_from_annotations(raw, {"T0": 0, "T1": 1, "T2": 2})
previous, starts_a_run = np.roll(events[:, 2], 1), np.arange(len(events)) % 30 == 0
events[:, 2] = np.where(events[:, 2] == 0, previous + 2, events[:, 2])
names = {"hands": 1, "feet": 2, "rest after hands": 3, "rest after feet": 4}
epochs = mne.Epochs(raw, events[~starts_a_run], names, 0, 4, baseline=None, preload=True)

# %%
# With more than two conditions, ``decode`` fits an SVM to each pair. Their AUCs form a
# representational dissimilarity matrix (RDM) for each window, in the order of ``contrast``. Each
# fold holds out one run.
options = {"features": "covariance", "window": 1.0, "step": 0.25, "patterns": False}
runs = np.repeat([6, 10, 14], 29)
result = decode(epochs, contrast=list(names), groups=runs, cv=3, **options)
credit = "Data: PhysioNet EEG Motor Movement/Imagery (Schalk et al. 2004, ODC-By 1.0)"
figure = result.plot_rdm([0.5, 2.5], show=False)
figure.supxlabel(credit, fontsize="x-small")

# %%
# A hypothesis is an RDM too. ``pdist`` lists the pairs in the same order as ``get_rdm()``, so the
# two can be correlated in each window. For other measures and for statistics over subjects, give
# the same arrays to mne-rsa: ``mne_rsa.rsa(list(rdm), model)``. Six pairs in one subject only
# illustrate the method; a real study needs more of both.
rdm = result.get_rdm()  # 13 windows x 6 pairs
models = {
    "Imagined hands differ from all else": pdist([[1], [0], [0], [0]]),
    "Imagery differs from rest": pdist([[1], [1], [0], [0]]),
}
figure, ax = plt.subplots(figsize=(5.5, 3), layout="constrained")
for name, model in models.items():
    ax.plot(result.times, np.corrcoef(model, rdm)[0, 1:], label=name)
ax.axhline(0, color="0.5", linestyle=":")
ax.set(xlabel="Time from the cue (s)", ylabel="Correlation with the RDM", ylim=(-1, 1))
ax.legend(frameon=False, loc="lower right")
figure.supxlabel(credit, fontsize="x-small")
plt.show()
