"""scikit-learn estimators, which `protolvq` exports under the same names."""

from protolvq.estimators.card import CardLVQ
from protolvq.estimators.fuzzy import FSNPC, SNPC
from protolvq.estimators.glvq import GLVQ, GMLVQ, SNG, RelationalGLVQ
from protolvq.estimators.median import AutoLVQ, MedianGLVQ, MedianROCLVQ, SoftMedianLVQ
from protolvq.estimators.panel import PanelLVQ

__all__ = [
    "FSNPC",
    "GLVQ",
    "GMLVQ",
    "SNG",
    "SNPC",
    "AutoLVQ",
    "CardLVQ",
    "MedianGLVQ",
    "MedianROCLVQ",
    "PanelLVQ",
    "RelationalGLVQ",
    "SoftMedianLVQ",
]
