"""
Statistics and groups
=====================

Test one subject by permuting the labels, and a group by its clusters. The data are simulated.
"""

# %%
# The p-values are corrected over all windows, and the marks on the maps over all channels too. Use
# 1000 permutations or more for a paper.
import textwrap

import matplotlib.pyplot as plt

from mne_eap import GroupResult, decode, simulate_faces

subjects = [simulate_faces(160, sfreq=50.0, rng=seed)[0] for seed in range(8)]
options = {"contrast": ("face", "scrambled"), "verbose": False}
figure = decode(subjects[0], n_permutations=99, rng=0, **options).plot(show=False)

# %%
# Over subjects, the interval is Student's and the spans are clusters. In the grand average noise
# cancels, and an axis of spread, which has no sign, does not.
group = GroupResult([decode(epochs, **options) for epochs in subjects])
test = group.cluster_test(rng=0)
figure = group.plot(show=False)
test

# %%
# A result knows its settings, and can say them in a paragraph for a paper.
group

# %%
print(textwrap.fill(group.describe_methods(), 80))
plt.show()
