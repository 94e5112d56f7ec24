"""Sentences for a methods section, made from a result's settings and never from its outcome."""

from typing import Any

from ..io.bands import Band
from ..io.text import count, join
from .wording import describe_splitter, describe_steps, is_model, quote

Settings = dict[str, Any]

PAPER = "Zhang et al., 2024, doi:10.1016/j.eswa.2024.123993"
_WHITENED = (
    "whitened using the covariance of the training trials, pooled over windows and regularised by "
    "Ledoit-Wolf shrinkage"
)


def describe_model(settings: Settings) -> list[str]:
    """Describe the model, its preprocessing and any hyperparameter search."""
    model, steps = describe_steps(settings["steps"], list(settings["tuned"]))
    if any(is_model(text) for values in settings["tuned"].values() for text in values):
        model = "one of several models"
    sentences = [f"Decoding was performed with {model}.", *steps]
    if adaptive := settings.get("adaptive"):
        sentences += _describe_adaptive(adaptive)
    features = settings.get("features", "mean")
    if settings["pseudo_trials"]:
        sentences.append(
            "Pseudo-trials were formed separately in the training and test sets, each as the "
            f"mean{' covariance' * (features == 'covariance')} of {settings['pseudo_trials']} "
            "trials of one condition."
        )
    if features == "covariance":
        sentences.append(
            "Each trial's covariance matrix was whitened using the regularised mean covariance of "
            "the training trials. The whitened matrix M was mapped to the tangent vector "
            "M (M + I)^-1, and the entry for each pair of channels was weighted by how much signal "
            "the two channels share."
        )
    elif features == "samples" and (settings["whiten"] or settings.get("is_default")):
        sentences.append(
            "Before any other step, channels were whitened using the strongly regularised "
            "covariance of the training trials, pooled over the samples of the window."
        )
    elif settings["whiten"]:
        sentences.append(f"Before any other step, channels were {_WHITENED}.")
    if (inner := settings["inner_cv"]) is not None:
        grid = [
            f"{name.replace('_', ' ')} ({', '.join(values).replace('None', 'none')})"
            for name, values in settings["tuned"].items()
        ]
        sentences.append(
            f"Nested {describe_splitter(inner)} was used to tune {join(grid or ['the model'])}."
        )
    if scaled := settings.get("grid_channels"):
        sentences.append(
            "The candidate values of {} were multiplied by {} and divided by the number of "
            "features.".format(*scaled)
        )
    return sentences


def describe_design(settings: Settings, classes: Any) -> list[str]:
    """Describe the pooling of subjects, the removal of confounds and cross-condition testing."""
    sentences = []
    if n_subjects := settings.get("n_subjects"):
        centred = "centred on their own mean response and " * settings["centred"]
        sentences.append(
            f"The trials of {count(n_subjects, 'subject')} were pooled, and no subject "
            "contributed to both the training and the test set of a fold. "
            f"Each subject's trials were {centred}scaled to a common standard "
            "deviation in each channel, without the use of labels."
        )
    if (names := settings.get("confounds")) is not None:
        sentences.append(
            f"The confounds{f' {quote(names)}' if names else ''} were removed from the features by "
            "a linear regression fitted on each fold's training set. They were also removed from "
            "the model's outputs (for a classifier, from the ranks of the outputs) by a second "
            "regression fitted on the test set. Neither regression used the labels."
        )
    if others := settings.get("test_contrast"):
        sentences.append(
            f"The models were trained on {quote(classes.tolist())} and tested on {quote(others)}."
        )
    return sentences


def describe_filters(bands: list[Band] | None) -> list[str]:
    """Describe the band-pass filters and the temporal smearing that they cause."""
    if not bands:
        return []
    shortest, longest = (f"{pick(band.duration for band in bands):.3g}" for pick in (min, max))
    lengths = longest if shortest == longest else f"{shortest} to {longest}"
    return [
        f"Epochs were filtered with MNE's default zero-phase FIR filter ({lengths} s long). The "
        "filter can smear effects, and edge artefacts from padding the epochs, by up to half its "
        "length in time."
    ]


def _describe_adaptive(adaptive: Settings) -> list[str]:
    standardised, whitened = (
        f"C = {C:g}, gamma = {gamma:g} divided by the total variance"
        for C, gamma in zip(adaptive["C"], adaptive["gamma"], strict=True)
    )
    sentence = (
        f"The channels were {_WHITENED} ({whitened}). In windows and folds where a leave-one-out "
        "score on the training set favoured a nonlinear kernel, the channels were instead only "
        f"standardised ({standardised})."
    )
    return [sentence] + ["Classes were weighted inversely to their sizes."] * adaptive["balanced"]


def describe_folds(settings: Settings) -> str:
    """Describe the cross-validation or test set, as a phrase to follow the metric's name."""
    cv, repeats = settings["cv"], settings["n_repeats"]
    text = f"on {settings['n_test_trials']} separate test trials"
    if cv is not None:
        kinds = [
            "shuffled" if repeats > 1 else "unshuffled",
            *["stratified"] * settings["is_classifier"],
        ]
        text = "using " + f"{', '.join(kinds)} " * isinstance(cv, int) + describe_splitter(cv)
        groups = "subjects" if settings.get("n_subjects") else "groups of trials"
        text += f" over {settings['n_groups']} {groups}" * bool(settings["n_groups"])
    return text + f", repeated {repeats} times" * (repeats > 1)


def describe_dependence(settings: Settings) -> list[str]:
    """Describe which dependent trials were kept together, and any assumption on trial order."""
    sentences, trials = [], "trials" if settings["cv"] is not None else "test trials"
    if causes := settings.get("dependence"):
        sentences.append(
            f"The {trials} formed {settings['n_units']} sets that were treated as independent "
            f"units, because {join(causes)}."
        )
        if settings["cv"] is not None:
            sentences.append("No set was split between training and test data.")
    if n_left_out := settings.get("n_left_out"):
        sentences.append(
            f"We left out {count(n_left_out, 'epoch')} that overlapped an earlier set of trials."
        )
    if settings.get("looks_sorted"):
        sentences.append(
            f"The {trials} were stored sorted by condition, and were assumed to have been recorded "
            "in random order."
        )
    return sentences


def describe_patterns(settings: Settings, has_parts: bool) -> str:
    """Describe how the patterns were computed. ``has_parts`` is False for file formats 1 and 2."""
    if settings["method"] == "paper":
        return f"Patterns were computed as pre-images with Algorithm 1 ({PAPER})."
    if settings.get("features") == "covariance":
        return (
            "Patterns were computed as pre-images of the model's activation pattern in kernel "
            f"space ({PAPER}). The map of each condition shows the topography of that condition's "
            "leading eigenvector of the activation pattern, scaled to the RMS of the condition's "
            "excess activity."
        )
    if not has_parts:
        return (
            "Patterns were computed as pre-images of the activation pattern in kernel space "
            f"({PAPER}), using mne-eap's deterministic search. Each was scaled to the size of the "
            "effect in its direction."
        )
    return (
        f"Patterns were derived from the model's activation pattern in kernel space ({PAPER}) and "
        "scaled to the size of the effect. Each pattern shows the change in the mean signal "
        "(Haufe's pattern), unless the model was nonlinear and a change in trial-to-trial variance "
        "separated held-out trials better, in which case it shows the topography of that change."
    )


def describe_permutations(settings: Settings) -> list[str]:
    """Describe the single-subject permutation test, if one was run."""
    labels = "test labels" if settings["cv"] is None or settings.get("test_contrast") else "labels"
    if n_units := settings.get("n_units"):
        labels += f" of {n_units} whole sets of trials"
    sentence = (
        f"The scores were tested with {settings['n_permutations']} permutations of the {labels}"
        f"{' within groups' * settings['permuted_in_groups']}. The family-wise error rate was "
        "controlled using the maximum statistic of each permutation."
    )
    return [sentence] if settings["n_permutations"] else []


def describe_software(settings: Settings) -> str:
    """Name the software and its versions."""
    versions = settings["versions"]
    return (
        f"The analysis used mne-eap {versions['mne-eap']}, MNE-Python {versions['mne']} and "
        f"scikit-learn {versions['scikit-learn']}."
    )
