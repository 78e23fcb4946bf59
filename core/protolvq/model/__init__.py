"""The frozen model, its prediction rule and its stored form. Imports neither numba nor scikit-learn."""

from protolvq.model.rule import (
    DEFAULT_UNCLASSIFIED_BELOW,
    UNDECIDED_BELOW,
    Assignment,
    Calibration,
    Model,
    Predictions,
    Vote,
    class_mu,
    decide,
)

__all__ = [
    "DEFAULT_UNCLASSIFIED_BELOW",
    "UNDECIDED_BELOW",
    "Assignment",
    "Calibration",
    "Model",
    "Predictions",
    "Vote",
    "class_mu",
    "decide",
]
