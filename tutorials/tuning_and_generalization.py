"""
Tuning and generalization
=========================

Tune the SVM without leaking the test trials, then ask whether one window's model works in another.
The data are simulated.
"""

# %%
# A search is just another estimator. Each fold tunes it on its own training trials, in each window.
import matplotlib.pyplot as plt

from mne_eap import decode, make_grid_search, simulate_faces

epochs, _ = simulate_faces(200, sfreq=50.0, rng=0)
search = make_grid_search(n_channels=172)
options = {"contrast": ("face", "scrambled"), "verbose": False}
tuned = decode(epochs, estimator=search, intervals=[(0.14, 0.2), (0.36, 0.44)], **options)
print("C for each fold and interval:", tuned.best_params["svc__C"].tolist())
figure = tuned.plot(show=False)

# %%
# With ``generalize``, each window's model is tested on every window. The two squares on the
# diagonal are the two effects. Take care with the vertical stripes. A model that learned only noise
# still ranks the trials, and a strong effect in the test window can agree with that ranking by
# chance. So a score off the diagonal does not by itself show that two windows share a pattern.
result = decode(epochs, generalize=True, n_permutations=39, rng=0, **options)
figure = result.plot_generalization(show=False)
plt.show()
