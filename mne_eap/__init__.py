"""Fast kernel-SVM decoding for MNE-Python, with activation patterns in sensor units."""

from .estimators.kernel_model import KernelModel
from .estimators.sliding import EAPSlidingEstimator
from .simulation.faces import GroundTruth, simulate_faces

__version__ = "0.1.0"
__all__ = ["EAPSlidingEstimator", "GroundTruth", "KernelModel", "simulate_faces"]
