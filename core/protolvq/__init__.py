"""Prototype classifiers for dissimilarities, vectors and raw samples.

The package offers scikit-learn estimators, and `train` and `load` for whole models that
need no service.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from protolvq.api import LoadedModel as LoadedModel
    from protolvq.api import compare as compare
    from protolvq.api import dry_run as dry_run
    from protolvq.api import load as load
    from protolvq.api import train as train
    from protolvq.errors import DamagedModelError as DamagedModelError
    from protolvq.errors import InvalidInputError as InvalidInputError
    from protolvq.errors import ProtoLVQError as ProtoLVQError
    from protolvq.estimators import *  # noqa: F403

__version__ = "0.1.0"

# The public names, besides those of the estimators.
_MODULE_OF = {
    "DamagedModelError": "protolvq.errors",
    "InvalidInputError": "protolvq.errors",
    "ProtoLVQError": "protolvq.errors",
    "LoadedModel": "protolvq.api",
    "compare": "protolvq.api",
    "dry_run": "protolvq.api",
    "load": "protolvq.api",
    "train": "protolvq.api",
}


def __getattr__(name: str) -> object:
    """Import a public name on its first use.

    That way, serving or loading a model imports neither numba nor scikit-learn.
    """
    if name == "__all__":
        estimators = import_module("protolvq.estimators")
        return sorted([*_MODULE_OF, *estimators.__all__])
    if name in _MODULE_OF:
        return getattr(import_module(_MODULE_OF[name]), name)
    # Only the name of a class can be that of an estimator.
    if name[:1].isupper():
        estimators = import_module("protolvq.estimators")
        if name in estimators.__all__:
            return getattr(estimators, name)
    raise AttributeError(f"module 'protolvq' has no attribute {name!r}")
