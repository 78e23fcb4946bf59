"""Prototype classifiers for dissimilarities and vectors, as scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING

from protolvq.errors import InvalidInputError, ProtoLVQError

if TYPE_CHECKING:
    from protolvq.estimators import FSNPC, SNPC, AutoLVQ, MedianGLVQ, MedianROCLVQ, SoftMedianLVQ

__version__ = "0.1.0"
__all__ = [
    "FSNPC",
    "SNPC",
    "AutoLVQ",
    "InvalidInputError",
    "MedianGLVQ",
    "MedianROCLVQ",
    "ProtoLVQError",
    "SoftMedianLVQ",
]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that serving a model imports neither numba nor scikit-learn.
    if name in __all__:
        return getattr(import_module("protolvq.estimators"), name)
    raise AttributeError(f"module 'protolvq' has no attribute {name!r}")
