"""
A pattern in source space
=========================

A pattern is in the units of the sensors, so it can be localised as a difference wave can, also
where there is no difference wave. The data and the spherical head are simulated.
"""

# %%
# First make an inverse operator for the magnetometers, on a grid of 1.2 cm.
import matplotlib.pyplot as plt
import mne
import numpy as np
from mne.minimum_norm import apply_inverse, apply_inverse_epochs, make_inverse_operator

from mne_eap import decode, searchlight, simulate_faces

mne.set_log_level("warning")
epochs, truth = simulate_faces(200, sfreq=50.0, rng=0)
sphere = mne.make_sphere_model("auto", "auto", epochs.info)
epochs.pick("mag").apply_baseline((None, 0))
src = mne.setup_volume_source_space(pos=12.0, sphere=sphere, exclude=20.0)
forward = mne.make_forward_solution(epochs.info, None, src, sphere)
inverse = make_inverse_operator(epochs.info, forward, mne.compute_covariance(epochs, tmax=0))

# %%
# Localise the pattern at 400 ms, where the conditions differ only in variance, and for comparison
# the planted field.
pattern = decode(epochs, contrast=("face", "scrambled")).get_pattern()
estimates = {
    name: apply_inverse(evoked.crop(0.4, 0.4), inverse, method="eLORETA")
    for name, evoked in (("Planted", truth.spread), ("Pattern", pattern))
}

# %%
# Sources can also be decoded directly. Here each source is a magnitude, which has no sign, so the
# difference in variance becomes a difference in the mean.
trials = apply_inverse_epochs(epochs.crop(0.4, 0.4), inverse, 1 / 9, "eLORETA")
lights = searchlight(trials, epochs.events[:, 2], src=inverse["src"], radius=0.013)
estimates["Searchlight"] = lights.get_scores()

places = 100 * inverse["src"][0]["rr"][inverse["src"][0]["vertno"]]
figure, axes = plt.subplots(1, 3, figsize=(8, 3.2), sharey=True, layout="constrained")
for ax, (name, estimate) in zip(axes, estimates.items(), strict=True):
    values = estimate.data[:, 0] * (1 if name == "Searchlight" else 1e9)
    order = np.argsort(values)  # the highest of each column is drawn last
    dots = ax.scatter(*places[order, :2].T, c=values[order], marker="s", s=110)
    figure.colorbar(dots, location="bottom", label="AUC" if name == "Searchlight" else "nAm")
    ax.set(title=name, xlabel="Left to right (cm)", aspect=1)
axes[0].set_ylabel("Back to front (cm)")
figure.suptitle("Simulated data at 400 ms, from above")
plt.show()
