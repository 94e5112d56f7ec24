"""Fast kernel-SVM decoding for MNE-Python, with activation patterns in sensor units."""

from .analyses.decode import decode
from .analyses.intervals import find_intervals
from .analyses.searchlight import searchlight
from .analyses.subpatterns import find_subpatterns
from .comparison import ExplainerComparison, compare_explainers, score_importance
from .datasets import fetch_wakeman_henson, load_wakeman_henson
from .estimators.adaptive import AdaptiveSVC
from .estimators.kernel_model import KernelModel
from .estimators.least_squares import LeastSquaresSVC
from .estimators.search import make_grid_search
from .estimators.sliding import EAPGeneralizingEstimator, EAPSlidingEstimator
from .io.epochs import read_epochs
from .io.hdf5 import read_result
from .report import add_to_report
from .results.clusters import ClusterTest
from .results.decoding import DecodingResult
from .results.group import GroupResult
from .results.latencies import Latencies
from .results.overlay import plot_scores
from .results.searchlight import SearchlightResult
from .results.subpatterns import SubpatternResult
from .simulation.faces import simulate_faces
from .simulation.paper import simulate_paper
from .simulation.trials import GroundTruth
from .version import __version__
from .viz.topomaps import plot_importances

__all__ = [
    "AdaptiveSVC",
    "ClusterTest",
    "DecodingResult",
    "EAPGeneralizingEstimator",
    "EAPSlidingEstimator",
    "ExplainerComparison",
    "GroundTruth",
    "GroupResult",
    "KernelModel",
    "Latencies",
    "LeastSquaresSVC",
    "SearchlightResult",
    "SubpatternResult",
    "__version__",
    "add_to_report",
    "compare_explainers",
    "decode",
    "fetch_wakeman_henson",
    "find_intervals",
    "find_subpatterns",
    "load_wakeman_henson",
    "make_grid_search",
    "plot_importances",
    "plot_scores",
    "read_epochs",
    "read_result",
    "score_importance",
    "searchlight",
    "simulate_faces",
    "simulate_paper",
]
