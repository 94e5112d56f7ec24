"""
From Epochs to kernel-SVM topomaps
==================================

Decode a simulated face experiment over time, and draw what the SVM found.
"""

# %%
# The simulated trials hold an ERP effect at 170 ms, and at 400 ms a response whose sign differs
# from trial to trial. Your own ``Epochs`` can take their place.
import matplotlib.pyplot as plt
from mne.decoding import cross_val_multiscore

from mne_eap import EAPSlidingEstimator, simulate_faces

epochs, _ = simulate_faces(rng=0)

# %%
# First ask when the conditions can be told apart. A pattern means something only there.
decoder = EAPSlidingEstimator(
    scoring="roc_auc", info=epochs.info, tmin=epochs.tmin, window=0.02, step=0.01, verbose=False
)
scores = cross_val_multiscore(decoder, epochs.get_data(), epochs.events[:, 2], cv=5)
decoder.fit(epochs)

figure, axes = plt.subplots(layout="constrained")
axes.plot(decoder.times_, scores.mean(axis=0), label="AUC")
axes.plot(decoder.times_, decoder.diagnostics_["shift_share"], ".", label="Shift share")
axes.axhline(0.5, color="grey", linestyle=":")
axes.set(xlabel="Time (s)", title="Simulated data")
axes.legend()

# %%
# The pattern is an ``Evoked`` in volts and tesla. At 170 ms the shift share is near 1, and the
# pattern is the difference wave. At 400 ms it is near 0: the difference wave is flat, and the
# pattern shows the axis along which face trials spread. Its sign there means nothing.
pattern = decoder.get_pattern(("face", "scrambled"))
for kind in ("eeg", "mag"):
    figure = pattern.plot_topomap([0.0, 0.17, 0.4], ch_type=kind, size=2, show=False)
    figure.suptitle(f"Simulated data, {kind}: {pattern.comment}")
plt.show()
