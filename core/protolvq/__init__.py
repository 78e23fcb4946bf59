"""Prototype classifiers for dissimilarities, vectors and raw samples: estimators, and models without a service."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from protolvq.api import LoadedModel as LoadedModel
    from protolvq.api import compare as compare
    from protolvq.api import load as load
    from protolvq.api import train as train
    from protolvq.errors import DamagedModelError as DamagedModelError
    from protolvq.errors import InvalidInputError as InvalidInputError
    from protolvq.errors import ProtoLVQError as ProtoLVQError
    from protolvq.estimators import *  # noqa: F403

__version__ = "0.1.0"
_HOMES = dict.fromkeys(
    ("DamagedModelError", "InvalidInputError", "ProtoLVQError"), "protolvq.errors"
)
_HOMES |= dict.fromkeys(("LoadedModel", "compare", "load", "train"), "protolvq.api")


def __getattr__(name: str) -> object:
    # Loaded on first use, so that serving or loading a model imports neither numba nor scikit-learn.
    if name == "__all__":
        return sorted([*_HOMES, *import_module("protolvq.estimators").__all__])
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name[:1].isupper() and name in import_module("protolvq.estimators").__all__:
        return getattr(import_module("protolvq.estimators"), name)
    raise AttributeError(f"module 'protolvq' has no attribute {name!r}")
