"""Prototype classifiers for dissimilarities, vectors and raw samples: estimators, and models without a service."""

from importlib import import_module
from typing import TYPE_CHECKING

from protolvq._released import keep_importable

if TYPE_CHECKING:
    from protolvq.errors import DamagedModelError as DamagedModelError
    from protolvq.errors import InvalidInputError as InvalidInputError
    from protolvq.errors import ProtoLVQError as ProtoLVQError
    from protolvq.estimators import *  # noqa: F403
    from protolvq.model.offline import LoadedModel as LoadedModel
    from protolvq.model.offline import load as load

__version__ = "0.1.0"
_HOMES = dict.fromkeys(("DamagedModelError", "InvalidInputError", "ProtoLVQError"), "protolvq.errors")
_HOMES |= dict.fromkeys(("LoadedModel", "load"), "protolvq.model.offline")

keep_importable(
    __name__,
    {
        **{name: [f"data.{name}"] for name in ("arrays", "checks", "folds", "ids", "labels", "runtime")},
        **{name: [f"model.{name}"] for name in ("bundle", "document", "explanation", "single")},
        **{f"evaluation.{name}": [f"model.{name}"] for name in ("evidence", "operating_point")},
        **{name: [f"algorithms.{name}"] for name in ("budget", "fuzzy", "median")},
        "calibration": ["algorithms.calibration", "algorithms.candidates"],
        "cohort": ["spaces.cohort", "spaces.matrix", "spaces.vectors"],
        "params": ["algorithms.table"],
        "selection": ["training.selection", "algorithms.candidates"],
        "space": ["spaces.vectors"],
    },
)


def __getattr__(name: str) -> object:
    # Loaded on first use, so that serving or loading a model imports neither numba nor scikit-learn.
    if name == "__all__":
        return sorted([*_HOMES, *import_module("protolvq.estimators").__all__])
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name[:1].isupper() and name in import_module("protolvq.estimators").__all__:
        return getattr(import_module("protolvq.estimators"), name)
    raise AttributeError(f"module 'protolvq' has no attribute {name!r}")
