"""Out-of-fold predictions, kept with a model so that its cut can move without retraining."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from protolvq.data import stored
from protolvq.data.arrays import Bools, Floats, Ints
from protolvq.data.stored import Document
from protolvq.model.operating_point import OperatingPoint, choose_threshold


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

    def write(self) -> Document:
        """Give the stored form."""
        return {
            "fold_of": self.fold_of,
            "responsibilities": self.responsibilities,
            "outlier": self.outlier,
            "inner_scores": self.inner_scores,
            "baseline": self.baseline,
            "twins": self.twins,
        }

    @classmethod
    def read(cls, source: Document, size: int, n_classes: int) -> Self:
        """Check and open the stored form."""
        fold_of, inner = stored.integers(source, "fold_of", (size,), 0, size), source["inner_scores"]
        stored.require(len(inner) == (fold_of.max() + 1 if n_classes == 2 else 0), "inner_scores")
        return cls(
            fold_of=fold_of,
            responsibilities=stored.floats(source, "responsibilities", (size, n_classes), 0, 1),
            outlier=stored.floats(source, "outlier", (size,), 0, 1).astype(bool),
            inner_scores=[
                stored.floats({"inner_scores": scores}, "inner_scores", (int((fold_of != fold).sum()),), 0, 1)
                for fold, scores in enumerate(inner)
            ],
            baseline=stored.floats(source, "baseline", (size, n_classes), 0, 1),
            twins=int(stored.number(source, "twins", 0, size)),
        )


@dataclass(frozen=True, eq=False)
class DataMap:
    """A sample of training objects and all prototypes, placed in a plane."""

    points: Floats
    labels: Ints
    prototypes: Floats

    def write(self) -> Document:
        """Give the stored form."""
        return {"points": self.points, "labels": self.labels, "prototypes": self.prototypes}

    @classmethod
    def read(cls, source: Document, n_prototypes: int, n_classes: int) -> Self:
        """Check and open the stored form."""
        points = stored.floats(source, "points", (None, 2))
        labels = stored.integers(source, "labels", points.shape[:1], 0, n_classes - 1)
        return cls(points, labels, stored.floats(source, "prototypes", (n_prototypes, 2)))


@dataclass(frozen=True, eq=False)
class Evidence:
    """`scores` are out-of-fold positive responsibilities, where there are two classes and enough objects."""

    labels: Ints
    groups: Ints | None
    scores: Floats | None
    validation: Validation | None
    data_map: DataMap

    def write(self) -> Document:
        """Give the stored form."""
        return {
            "labels": self.labels,
            "groups": self.groups,
            "scores": self.scores,
            "validation": self.validation and self.validation.write(),
            "data_map": self.data_map.write(),
        }

    @classmethod
    def read(cls, source: Document, n_prototypes: int, n_classes: int) -> Self:
        """Check and open the stored form."""
        labels, validation = stored.integers(source, "labels", (None,), 0, n_classes - 1), source["validation"]
        return cls(
            labels=labels,
            groups=None
            if source["groups"] is None
            else stored.integers(source, "groups", labels.shape, 0, len(labels)),
            scores=None if source["scores"] is None else stored.floats(source, "scores", labels.shape, 0, 1),
            validation=None if validation is None else Validation.read(validation, len(labels), n_classes),
            data_map=DataMap.read(source["data_map"], n_prototypes, n_classes),
        )
