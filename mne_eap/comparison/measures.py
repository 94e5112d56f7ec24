"""How well an importance agrees with the truth."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score


def score_importance(
    importance: ArrayLike, weights: ArrayLike, relevant: ArrayLike | None = None
) -> dict[str, float]:
    """Return the two measures of Zhang et al. (2024), doi:10.1016/j.eswa.2024.123993.

    Parameters
    ----------
    importance : array, shape (n_features,)
        An explanation. Its sign and its scale do not matter.
    weights : array, shape (n_features,)
        The true topography, all in one unit.
    relevant : array of bool, shape (n_features,) | None
        The features that count as hits. None is those with at least half the largest absolute
        weight.

    Returns
    -------
    scores : dict
        ``"rank_correlation"``: Spearman's, between the absolute values. ``"roc_auc"``: how well
        the importance tells the relevant features from the others. An importance that is the same
        everywhere gets 0 and 0.5.
    """
    found, true = (np.abs(np.asarray(each, np.float64)) for each in (importance, weights))
    if found.ndim != 1 or found.shape != true.shape or not np.isfinite([found, true]).all():
        raise ValueError(
            "importance and weights must each hold one finite value for each feature; their shapes "
            f"are {found.shape} and {true.shape}."
        )
    hits = true >= true.max() / 2 if relevant is None else np.asarray(relevant)
    if hits.shape != true.shape or set(hits.tolist()) != {False, True} or not np.ptp(true):
        raise ValueError(
            "The weights must differ in size, and relevant must be a mask with some of the "
            f"{len(true)} features but not all. By default it marks those above half "
            "the largest weight."
        )
    correlation = spearmanr(found, true).statistic if np.ptp(found) else 0.0
    return {"rank_correlation": float(correlation), "roc_auc": float(roc_auc_score(hits, found))}
