"""Measure covariances and waveforms on real recordings, beside pyRiemann, CSP and linear decoders.

MNE_EAP_TEST_DATA names the folder of recordings. The arguments name sections; the default is all.
"""

import mne
import numpy as np
from mne.decoding import CSP, Vectorizer
from page import DOC, header, row, write_sections
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from real_data import SOURCES, plant_oscillation, rhythms, subject
from recordings import cells, cosine, difference_wave, measure
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mne_eap import GroupResult, decode

TANGENT_SPACE = make_pipeline(Covariances("oas"), TangentSpace(), LogisticRegression())
CSP_LDA = make_pipeline(CSP(4, log=True), LinearDiscriminantAnalysis())
WINDOWS = {"3 s": [(0.5, 3.5)], "1 s": [(0.5, 1.5), (1.5, 2.5), (2.5, 3.5)]}
WHOLE = {"features": "covariance", "intervals": [(None, None)]}
TASKS = {"Motor": (1, ("left", "right")), "Hands and feet": (0, ("hands", "feet"))}


def split(y, seed):
    return list(StratifiedKFold(5, shuffle=True, random_state=seed).split(y, y))


def three_scores(X, y, info, seed):
    folds = split(y, seed)
    ours = decode(X, y, info=info, cv=folds, patterns=False, groups=np.arange(len(y)), **WHOLE)
    rivals = (TANGENT_SPACE, CSP_LDA)
    theirs = [cross_val_score(each, X, y, cv=folds, scoring="roc_auc").mean() for each in rivals]
    return [ours.scores.mean(), *theirs]


def score_case(name, windows, seed):
    numbers = range(seed % 2, 5, 2) if name == "Motor" else [0]
    epochs = rhythms(name, numbers[seed // 2 % len(numbers)])
    parts = [epochs.get_data(tmin=start, tmax=stop) for start, stop in WINDOWS[windows]]
    return np.mean([three_scores(X, epochs.events[:, 2], epochs.info, seed) for X in parts], axis=0)


def scores():
    yield header("Recording", "Window", "mne-eap", "Tangent space", "CSP")
    for name, count, held_out in (
        ("Motor", 12, True),
        ("Motor", 12, False),
        ("Hands and feet", 4, True),
    ):
        for windows in WINDOWS:
            means = measure(count, score_case, name, windows, held_out=held_out).mean(axis=0)
            yield row(name + ", development subjects" * (not held_out), windows, *cells(means))


def decode_planted(X, y, info):
    return decode(X, y, info=info, groups=np.arange(len(y)), **WHOLE)


def planted_case(gain, duration, seed):
    X, y, truth, info = plant_oscillation(seed, gain, duration)
    ours = decode_planted(X, y, info).get_pattern(kind="spread").data[:, 0]
    csp = CSP(X.shape[1]).fit(X, y)
    powers = (csp.filters_ @ X).var(axis=2)
    theirs = csp.patterns_[np.argmax(powers[y == 1].mean(axis=0) / powers[y == 0].mean(axis=0))]
    size = np.linalg.norm(ours) / np.linalg.norm(truth)
    return abs(cosine(ours, truth)), abs(cosine(theirs, truth)), size


def planted_score_case(gain, duration, seed):
    X, y, _, info = plant_oscillation(seed, gain, duration)
    return three_scores(X, y, info, seed)


def planted():
    maps = ("Cosine", "Cosine of CSP", "Size over the truth")
    yield header("Window", "Gain", *maps, "AUC", "AUC of tangent space", "AUC of CSP")
    for duration, gain in ((3, 0.05), (3, 0.1), (3, 0.2), (1, 0.1), (1, 0.2)):
        means = measure(100, planted_case, gain, duration).mean(axis=0)
        aucs = measure(18, planted_score_case, gain, duration).mean(axis=0)
        yield row(f"{duration} s", gain, *cells(means[:2]), *cells([means[2], *aucs], 2))


def group_case(gain, seed):
    """Return the cosine and the size of a grand average, and the same of its subjects' maps."""
    sets = [plant_oscillation(seed + 2000 * k + 2 * k, gain, 3, seed % 200) for k in range(8)]
    results = [decode_planted(X, y, info) for X, y, _, info in sets]
    # Without an effect, the sizes are beside that of the weakest one in the table.
    truths = [plant_oscillation(seed + 2002 * k, gain or 0.05, 3, seed % 200)[2] for k in range(8)]
    truth = np.mean(truths, axis=0)
    maps = [each.get_pattern(kind="spread").data[:, 0] for each in (GroupResult(results), *results)]
    found = [
        (abs(cosine(each, truth)), np.linalg.norm(each) / np.linalg.norm(truth)) for each in maps
    ]
    return [*found[0], *np.mean(found[1:], axis=0)]


def groups():
    yield header("Gain", "Group's cosine", "Its size", "A subject's cosine", "Its size")
    for gain in (0, 0.05, 0.1):
        yield row(gain, *cells(measure(16, group_case, gain).mean(axis=0), 2))


def peaks():
    """Also draw the figure of these maps."""
    import matplotlib.pyplot as plt

    yield header("Recording", "AUC", "Stronger in", "Peak", "µV RMS there")
    figure, axes = plt.subplots(1, 4, figsize=(7, 2.3), layout="constrained")
    for (name, (number, contrast)), own in zip(TASKS.items(), axes.reshape(2, 2), strict=True):
        epochs = rhythms(name, number).copy()
        if name != "Motor":
            mne.datasets.eegbci.standardize(epochs)
            epochs.set_montage("colin27_1005")
        epochs.set_eeg_reference()
        result = decode(epochs, contrast=contrast, features="covariance", intervals=WINDOWS["3 s"])
        for pair, ax in zip((contrast, contrast[::-1]), own, strict=True):
            values = 1e6 * result.get_pattern(pair, kind="spread").data[:, 0]
            peak, title = np.abs(values).argmax(), f"{name}, subject {number + 1}"
            auc, size = f"{result.scores.mean():.2f}", f"{abs(values[peak]):.1f}"
            yield row(title, auc, pair[0], epochs.ch_names[peak], size)
            image, _ = mne.viz.plot_topomap(values, result.info, axes=ax, contours=0, show=False)
            ax.set_title(f"Subject {number + 1}\nstronger in {pair[0]}", fontsize="medium")
            figure.colorbar(image, ax=ax, shrink=0.45).ax.set_title("µV", fontsize="small")
    credit = "Data: Schalk et al. 2004, PhysioNet EEG Motor Movement/Imagery, ODC-By 1.0"
    figure.supxlabel(credit, fontsize="small")
    figure.savefig(DOC / "figures" / "motor.png", dpi=130)


def waveform_case(name, seed):
    (X, y, times, info), (start, stop) = subject(name, seed), SOURCES[name].span
    X, folds = X[..., (start <= times) & (times <= stop)], split(y, seed)
    result = decode(X, y, info=info, cv=folds, features="samples", groups=np.arange(len(y)))
    rival = make_pipeline(Vectorizer(), StandardScaler(), LogisticRegression(max_iter=1000))
    theirs = cross_val_score(rival, X, y, cv=folds, scoring="roc_auc").mean()
    scales = X.std(axis=(0, 2))[:, np.newaxis]
    ours, wave = (each / scales for each in (result.get_pattern().data, difference_wave(X, y)))
    size = np.linalg.norm(ours) / np.linalg.norm(wave)
    return result.scores.mean(), theirs, cosine(ours.ravel(), wave.ravel()), size


def waveforms():
    maps = ("Cosine with the difference wave", "Size over it")
    yield header("Recording", "AUC", "AUC of logistic regression", *maps)
    for name, count in (("Pictures", 32), ("N400", 6), ("Muse", 4), ("Motor", 12)):
        yield row(name, *cells(measure(count, waveform_case, name).mean(axis=0)))


def error_case(features, seed):
    rng = np.random.default_rng(seed)
    X, y, _, info = plant_oscillation(seed, 0, 2)
    picks = np.sort(rng.choice(X.shape[1], 12, replace=False))
    options = {"window": 0.5, "step": 0.5, "picks": picks, "n_permutations": 39, "rng": seed}
    result = decode(X, y, info=info, features=features, cv=3, **options)
    return result.scores.mean(), (result.p_values <= 0.05).any(), result.get_mask().any()


def errors():
    yield header("Features", "AUC", "Error of the scores", "Error of the pattern")
    for features in ("covariance", "samples"):
        yield row(features, *cells(measure(400, error_case, features).mean(axis=0)))


SECTIONS = {
    "oscillation-scores": scores,
    "peaks": peaks,
    "planted-oscillations": planted,
    "oscillation-groups": groups,
    "waveforms": waveforms,
    "window-errors": errors,
}

if __name__ == "__main__":
    mne.set_log_level("error")
    write_sections(SECTIONS)
