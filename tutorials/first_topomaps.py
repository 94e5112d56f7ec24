"""
From Epochs to kernel-SVM topomaps
==================================

Decode a simulated face experiment over time, and draw what the SVM found.
"""

# %%
# The simulated trials hold an ERP effect at 170 ms, and at 400 ms a response whose sign differs
# from trial to trial. Your own ``Epochs`` can take their place.
import matplotlib.pyplot as plt

from mne_eap import decode, simulate_faces

epochs, _ = simulate_faces(sfreq=100.0, rng=0)
result = decode(epochs, contrast=("face", "scrambled"), verbose=False)
result

# %%
# The score says when the conditions can be told apart, and a pattern means something only there. At
# 170 ms it is the difference wave. At 400 ms it is the axis along which face trials spread, which
# has no sign.
figure = result.plot(show=False)

# %%
# The pattern is an ``Evoked`` in volts and tesla, so all of MNE's plots work on it.
pattern = result.get_pattern()
figure = pattern.plot(picks="eeg", titles="Simulated data: face - scrambled", show=False)

# %%
# Each window shows the part that carries its effect. ``kind`` asks for one part throughout, here
# the topography that varies more in face trials.
figure = result.get_pattern(kind="spread").plot_topomap([0.17, 0.4], ch_type="eeg", show=False)
figure.suptitle("Simulated data")
plt.show()
