"""
A searchlight
=============

Decode from the patch around each sensor, to see where the information is. The data are simulated.
"""

# %%
# The radius is in metres. The curve is the best patch of each window, so it lies above chance even
# in noise; the permutation test allows for that.
import matplotlib.pyplot as plt

from mne_eap import searchlight, simulate_faces

epochs, _ = simulate_faces(160, sfreq=25.0, tmin=0, tmax=0.6, rng=0)
options = {"contrast": ("face", "scrambled"), "picks": "eeg", "verbose": False}
lights = searchlight(epochs, radius=0.05, n_permutations=39, rng=0, **options)
figure = lights.plot(show=False)

# %%
# A score belongs to a whole patch, so that map is wider than the effect. The patches' patterns,
# joined over the head, show the effect itself.
figure = lights.get_pattern().plot_topomap([0.16, 0.4], size=1.5, show=False)
figure.suptitle("Simulated data")
plt.show()
