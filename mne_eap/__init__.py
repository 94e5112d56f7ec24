"""Fast kernel-SVM decoding for MNE-Python, with activation patterns in sensor units."""

from .analyses.clusters import ClusterTest
from .analyses.decode import decode
from .analyses.decoding_result import DecodingResult
from .analyses.group import GroupResult
from .analyses.searchlight import searchlight
from .analyses.searchlight_result import SearchlightResult
from .estimators.generalizing import EAPGeneralizingEstimator
from .estimators.grid import make_grid_search
from .estimators.kernel_model import KernelModel
from .estimators.sliding import EAPSlidingEstimator
from .simulation.faces import simulate_faces
from .simulation.paper import simulate_paper
from .simulation.trials import GroundTruth

__version__ = "0.1.0"
__all__ = [
    "ClusterTest",
    "DecodingResult",
    "EAPGeneralizingEstimator",
    "EAPSlidingEstimator",
    "GroundTruth",
    "GroupResult",
    "KernelModel",
    "SearchlightResult",
    "decode",
    "make_grid_search",
    "searchlight",
    "simulate_faces",
    "simulate_paper",
]
