"""Out-of-fold predictions, kept with a model so that its cut can move without retraining."""

from dataclasses import dataclass

import numpy as np

from protolvq.arrays import Bools, Floats, Ints
from protolvq.evaluation.operating_point import OperatingPoint, choose_threshold


@dataclass(frozen=True, eq=False)
class Validation:
    """A row for each training object, predicted by the fold that left it out.

    `inner_scores[f]` holds, for two classes, the positive responsibilities of fold f's training objects
    from its own inner folds: what that fold chooses its threshold from.
    """

    fold_of: Ints
    responsibilities: Floats
    outlier: Bools
    inner_scores: list[Floats]
    baseline: Floats
    twins: int

    @property
    def folds(self) -> int:
        return int(self.fold_of.max()) + 1

    def thresholds(self, point: OperatingPoint | None, is_case: Bools) -> Floats:
        """Each object's threshold, from a fold that never saw it."""
        by_fold = [
            choose_threshold(point, scores, is_case[self.fold_of != fold])
            for fold, scores in enumerate(self.inner_scores)
        ]
        return np.array(by_fold)[self.fold_of]


@dataclass(frozen=True, eq=False)
class DataMap:
    """A sample of training objects and all prototypes, placed in a plane."""

    points: Floats
    labels: Ints
    prototypes: Floats


@dataclass(frozen=True, eq=False)
class Evidence:
    """`scores` are out-of-fold positive responsibilities, where there are two classes and enough objects."""

    labels: Ints
    groups: Ints | None
    scores: Floats | None
    validation: Validation | None
    data_map: DataMap
