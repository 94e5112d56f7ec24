"""
A study: tests, comparisons and latencies
=========================================

Decode each subject, test the group, compare two decoders, and estimate when an effect starts. The
eight subjects are simulated. Faces evoke a response at 170 ms, and another at 400 ms whose sign
differs from trial to trial.
"""

# %%
# A ``GroupResult`` joins the subjects' results. ``cluster_test`` tests the scores against chance,
# and ``pattern_test`` finds the channels on which the subjects' maps agree. The figure shows both.
# ``n_repeats`` shuffles the folds, so that slow drift cannot lift the score of noise above chance.
import textwrap

import matplotlib.pyplot as plt
import mne
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mne_eap import GroupResult, LeastSquaresSVC, decode, plot_scores, simulate_faces

mne.set_log_level("warning")
subjects = {f"sub-{k}": simulate_faces(120, sfreq=50.0, rng=k)[0] for k in range(1, 9)}
options = {"contrast": ("face", "scrambled"), "picks": "eeg", "n_repeats": 2, "rng": 0}
kernel = GroupResult({name: decode(epochs, **options) for name, epochs in subjects.items()})
test = kernel.cluster_test(rng=0)
kernel.pattern_test(rng=0)
figure = kernel.plot(show=False)
test.to_data_frame()

# %%
# Does the kernel find anything that a linear decoder does not? ``compare`` tests the difference in
# the same subjects. Coloured bars mark where each decoder is above chance, and the black bar where
# they differ.
lda = make_pipeline(StandardScaler(), LeastSquaresSVC(kernel="linear", C=10 / 70))
linear = GroupResult({k: decode(each, estimator=lda, **options) for k, each in subjects.items()})
linear.cluster_test(rng=0)
difference = kernel.compare(linear, paired=True, rng=0)
figure = plot_scores({"Kernel": kernel, "Linear": linear}, difference, show=False)

# %%
# The edge of a cluster is not an onset: it comes later the weaker the effect is.
# ``estimate_latencies`` fits the rise of the score instead, and resamples the subjects for its 95%
# intervals. ``tmax`` selects the first of the two waves. Times are in seconds.
kernel.estimate_latencies(tmax=0.26, rng=0).to_data_frame()

# %%
# The group remembers its tests, and describes them in a paragraph for a methods section.
print(textwrap.fill(kernel.describe_methods(), 90))
plt.show()
