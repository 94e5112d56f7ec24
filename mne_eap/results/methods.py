"""A result's settings as sentences for a paper. They make no claim about the outcome."""

from typing import Any

from ..io.bands import Band
from ..io.text import count, join
from .wording import describe_splitter, describe_steps, is_model, quote

Settings = dict[str, Any]

PAPER = "Zhang et al., 2024, doi:10.1016/j.eswa.2024.123993"
_WHITENED = "whitened by the Ledoit-Wolf covariance of the training trials, pooled over windows"


def describe_model(settings: Settings, what: str) -> list[str]:
    """Say how ``what`` was decoded."""
    machine, steps = describe_steps(settings["steps"], list(settings["tuned"]))
    if any(is_model(text) for values in settings["tuned"].values() for text in values):
        machine = "one of several models"
    sentences = [f"We decoded {what}, with {machine}.", *steps]
    if adaptive := settings.get("adaptive"):
        sentences += _describe_adaptive(adaptive)
    features = settings.get("features", "mean")
    if settings["pseudo_trials"]:
        sentences.append(
            f"Each example was the mean{' covariance' * (features == 'covariance')} of "
            f"{settings['pseudo_trials']} trials of one condition, drawn apart for training and "
            "for testing."
        )
    if features == "covariance":
        sentences.append(
            "Each trial's covariance was whitened by the shrunk mean covariance of the training "
            "trials and mapped to a tangent vector, M (M + I)^-1, in which pairs of channels were "
            "weighted by how much signal they share."
        )
    elif features == "samples" and (settings["whiten"] or settings.get("is_default")):
        sentences.append(
            "Before any other step, channels were whitened by the strongly shrunk covariance of "
            "the training trials, pooled over the window's samples."
        )
    elif settings["whiten"]:
        sentences.append(f"Before any other step, channels were {_WHITENED}.")
    if (inner := settings["inner_cv"]) is not None:
        grid = [
            f"{name.replace('_', ' ')} ({', '.join(values).replace('None', 'none')})"
            for name, values in settings["tuned"].items()
        ]
        sentences.append(f"Nested {describe_splitter(inner)} tuned {join(grid or ['it'])}.")
    if scaled := settings.get("grid_channels"):
        sentences.append("Those values of {} were multiplied by {} / n_features.".format(*scaled))
    return sentences


def describe_design(settings: Settings, classes: Any) -> list[str]:
    """Say what was done about subjects, confounds and another contrast to test on."""
    sentences = []
    if n_subjects := settings.get("n_subjects"):
        centred = "centred on their own mean response and " * settings["centred"]
        sentences.append(
            f"The trials of {count(n_subjects, 'subject')} were pooled, and no subject both "
            "trained and tested a model. "
            f"Each subject's trials were {centred}scaled to a common standard "
            "deviation in each channel, without the use of labels."
        )
    if (names := settings.get("confounds")) is not None:
        sentences.append(
            f"We removed the confounds{f' {quote(names)}' if names else ''} from the features by a "
            "linear regression on each fold's training trials, and from the model's outputs (for a "
            "classifier, their ranks) by one on its test trials; neither used the labels."
        )
    if others := settings.get("test_contrast"):
        sentences.append(
            f"The models were tested on {quote(others)}, in place of {quote(classes.tolist())}."
        )
    return sentences


def describe_filters(bands: list[Band] | None) -> list[str]:
    """Say how the epochs were filtered, and what that does to the time axis."""
    if not bands:
        return []
    shortest, longest = (f"{pick(band.duration for band in bands):.3g}" for pick in (min, max))
    lengths = longest if shortest == longest else f"{shortest} to {longest}"
    return [
        f"Epochs were filtered by MNE's default zero-phase FIR filter, {lengths} s long, which "
        "spreads an effect, and the padding at the epoch's ends, by up to half that length."
    ]


def _describe_adaptive(adaptive: Settings) -> list[str]:
    plain, white = (
        f"C = {C:g}, gamma = {gamma:g} over the total variance"
        for C, gamma in zip(adaptive["C"], adaptive["gamma"], strict=True)
    )
    sentence = (
        f"Its channels were {_WHITENED} ({white}). Where a leave-one-out score on the training "
        f"trials favoured a nonlinear kernel, they were only standardised ({plain})."
    )
    return [sentence] + ["Classes were weighted inversely to their sizes."] * adaptive["balanced"]


def describe_folds(settings: Settings) -> str:
    """Say where the scores come from, starting with a preposition."""
    cv, repeats = settings["cv"], settings["n_repeats"]
    text = f"on {settings['n_test_trials']} separate test trials"
    if cv is not None:
        kinds = [
            "shuffled" if repeats > 1 else "unshuffled",
            *["stratified"] * settings["is_classifier"],
        ]
        text = "from " + f"{', '.join(kinds)} " * isinstance(cv, int) + describe_splitter(cv)
        groups = "subjects" if settings.get("n_subjects") else "groups of trials"
        text += f" over {settings['n_groups']} {groups}" * bool(settings["n_groups"])
    return text + f", repeated {repeats} times" * (repeats > 1)


def describe_dependence(settings: Settings) -> list[str]:
    """Say which trials were kept together, and what was assumed of their order."""
    sentences, trials = [], "trials" if settings["cv"] is not None else "test trials"
    if causes := settings.get("dependence"):
        kept = ", which no fold divided" * (settings["cv"] is not None)
        sentences.append(
            f"The {trials} formed {settings['n_units']} sets{kept}, because {join(causes)}."
        )
    if n_left_out := settings.get("n_left_out"):
        sentences.append(
            f"We left out {count(n_left_out, 'epoch')} that overlapped an earlier set."
        )
    if settings.get("looks_sorted"):
        sentences.append(
            f"The {trials} came sorted by condition, and were taken to have been recorded in "
            "random order."
        )
    return sentences


def describe_patterns(settings: Settings, has_parts: bool) -> str:
    """Say what the maps are. Those of formats 1 and 2 have no parts."""
    if settings["method"] == "paper":
        return f"Patterns are the pre-images of Algorithm 1 ({PAPER})."
    if settings.get("features") == "covariance":
        return (
            f"Maps are pre-images of the model's activation pattern in kernel space ({PAPER}): "
            "for each condition, the topography of the pattern's leading eigenvector, as the RMS "
            "of the activity that the condition has in excess."
        )
    if not has_parts:
        return (
            f"Patterns are pre-images of the activation pattern in kernel space ({PAPER}), found "
            "by mne-eap's deterministic search and scaled to the size of the effect along them."
        )
    return (
        f"Maps come from the model's activation pattern in kernel space ({PAPER}), scaled to the "
        "size of the effect. Each shows the shift of the mean (Haufe's pattern), unless the model "
        "was nonlinear and an axis of trial-to-trial variance separated held-out trials better."
    )


def describe_permutations(settings: Settings) -> list[str]:
    """Say how one subject was tested, if at all."""
    labels = "test labels" if settings["cv"] is None or settings.get("test_contrast") else "labels"
    if n_units := settings.get("n_units"):
        labels += f" of {n_units} whole sets of trials"
    sentence = (
        f"P-values of scores come from {settings['n_permutations']} permutations of the {labels}"
        f"{' within groups' * settings['permuted_in_groups']}, and are corrected for the "
        "family-wise error by the largest statistic of each permutation."
    )
    return [sentence] if settings["n_permutations"] else []


def describe_software(settings: Settings) -> str:
    """Name the versions."""
    versions = settings["versions"]
    return (
        f"The analysis used mne-eap {versions['mne-eap']}, MNE-Python {versions['mne']} and "
        f"scikit-learn {versions['scikit-learn']}."
    )
