"""scikit-learn estimators, which `protolvq` exports under the same names."""

from protolvq.estimators.fuzzy import FSNPC, SNPC
from protolvq.estimators.median import AutoLVQ, MedianGLVQ, MedianROCLVQ, SoftMedianLVQ

__all__ = ["FSNPC", "SNPC", "AutoLVQ", "MedianGLVQ", "MedianROCLVQ", "SoftMedianLVQ"]
