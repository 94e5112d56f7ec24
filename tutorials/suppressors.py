"""
Suppressors and rival explainers
================================

A model uses channels that carry no effect, to cancel the noise in those that do. Explainers that
ask what the model relies on therefore give another map than that of the effect.
"""

# %%
# In the paper's second simulation, a distractor overlaps the signal at the back of the head.
import matplotlib.pyplot as plt

from mne_eap import KernelModel, compare_explainers, plot_importances, simulate_paper

epochs, truth = simulate_paper(2, rng=0)
X, weights, distractor = (
    each.crop(0.25, 0.35).get_data().mean(axis=-1)
    for each in (epochs, truth.spread, truth.distractor)
)
y = epochs.events[:, 2]
figure = plot_importances({"Signal": weights, "Distractor": distractor}, epochs.info, show=False)

# %%
# The gradient and permutation importance play down the channels where the signal is mixed with the
# distractor. Haufe's linear pattern is noise, as the means do not differ. Add ``"lime"`` and
# ``"shap"`` if you have those packages.
model = KernelModel().fit(X, y)
comparison = compare_explainers(model, X, y, ["eap", "haufe", "gradient", "permutation"], rng=0)
figure = comparison.plot(epochs.info, truth=weights, show=False)
for method, scores in comparison.score(weights).items():
    print(f"{method}: rank correlation {scores['rank_correlation']:.2f}")
plt.show()
