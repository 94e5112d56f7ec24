"""
Blocks, confounds and several subjects
======================================

A decoder uses anything that tells the conditions apart. This tutorial shows two ways in which that
can mislead, and how to test a model on people whom it has not seen.

The first part uses real data: subject 1 of the PhysioNet EEG Motor Movement/Imagery dataset (Schalk
et al. 2004, ODC-By 1.0; 7.5 MB). The other two use simulated data.
"""

# %%
# Conditions in blocks
# --------------------
# EEG drifts, so trials that are close in time resemble each other. Take only the rest periods of
# two runs, and pretend that each run is a condition. Ordinary cross-validation decodes them,
# although the subject did the same thing in both.
import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd
from mne.datasets import eegbci
from mne.decoding import CSP, cross_val_multiscore
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

from mne_eap import decode, plot_scores, simulate_faces

mne.set_log_level("warning")
files = eegbci.load_data(1, [6, 10, 14], update_path=False)
raw = mne.concatenate_raws([mne.io.read_raw_edf(file, preload=True) for file in files])
raw.filter(8, 30).annotations.rename({"T0": "rest", "T1": "hands", "T2": "feet"})
epochs = mne.Epochs(raw, None, ["rest", "hands", "feet"], 0.5, 3.5, baseline=None, preload=True)
epochs.metadata = pd.DataFrame({"run": np.repeat([6, 10, 14], 30)})

rest = epochs["rest"]["run != 10"]
csp = make_pipeline(CSP(4), LinearDiscriminantAnalysis())
auc = cross_val_multiscore(csp, rest.get_data(), rest.metadata["run"], scoring="roc_auc").mean()
print(f"Rest against rest: AUC {auc:.2f}")

# %%
# ``decode`` notices that the labels come in blocks. With one block for each condition, no test can
# tell an effect from drift, so it refuses.
options = {"features": "covariance", "intervals": [(0.5, 3.5)]}
try:
    decode(rest, y="run", **options)
except ValueError as error:
    print(error)

# %%
# Hands and feet were mixed within each run. ``groups`` tests every model on a run that it has not
# seen, so drift cannot help it.
result = decode(epochs, contrast=("hands", "feet"), groups="run", cv=3, **options)
print("AUC of each held-out run:", result.scores[:, 0].round(2))

# %%
# A confound
# ----------
# In these simulated trials, faces evoke a response at 170 ms. A button press evokes another at 500
# ms, and the subject pressed for 80% of the faces and 20% of the scrambled pictures. So the late
# response predicts the picture, although it has nothing to do with faces. ``confounds`` removes it
# within each fold.
faces, truth = simulate_faces(300, spread=0, sfreq=50.0, rng=0)
is_face = faces.events[:, 2] == faces.event_id["face"]
pressed = is_face ^ (np.random.default_rng(0).random(len(faces)) < 0.2)
wave = np.exp(-(((faces.times - 0.5) / 0.06) ** 2))
faces.get_data(copy=False)[pressed] += 2 * truth.distractor.data * wave
faces.metadata = pd.DataFrame({"pressed": pressed})

results = {"As recorded": decode(faces), "Without the press": decode(faces, confounds=["pressed"])}
figure = plot_scores(results, show=False)

# %%
# Several subjects
# ----------------
# With a dict of subjects, each fold holds out whole subjects. The score then says how well the
# effect carries over to a new person. These five subjects are simulated.
subjects = {f"sub-{k}": simulate_faces(60, sfreq=25.0, rng=k)[0] for k in range(1, 6)}
figure = decode(subjects, contrast=("face", "scrambled")).plot(ch_type="eeg", show=False)
plt.show()
