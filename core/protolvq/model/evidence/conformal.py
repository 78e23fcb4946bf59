"""Conformal prediction sets, which hold the true class at a stated rate.

The rate holds for each class by itself, so that a rare class is covered too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.folds import units_per_class
from protolvq.errors import listing
from protolvq.model.evidence.order_statistics import (
    conformal_rank,
    count_units,
    kth_lowest,
    units_for_conformal_rank,
)
from protolvq.stored import Array, Probability, Stored


@dataclass(frozen=True, eq=False)
class PredictionSets(Stored):
    """A class is in an object's set where its responsibility reaches its floor."""

    coverage: Probability
    floors: Annotated[Floats, Array("classes", 0, 1)]

    @classmethod
    def fit(
        cls,
        coverage: float,
        responsibilities: Floats,
        labels: Ints,
        groups: Ints | None,
    ) -> Self:
        """Learn the floors from held-out objects.

        A class with too few of them gets a floor of 0, and so is in every set.
        """
        n_classes = responsibilities.shape[1]
        floors = np.zeros(n_classes)
        for code in range(n_classes):
            in_class = labels == code
            scores = responsibilities[in_class, code]
            class_groups = None if groups is None else groups[in_class]
            rank = conformal_rank(count_units(len(scores), class_groups), coverage)
            if rank:
                floors[code] = kth_lowest(scores, class_groups, rank)
        return cls(coverage, floors)

    def members(self, responsibilities: Floats) -> Bools:
        """Give objects x classes, true where the class is in the object's set."""
        return np.asarray(responsibilities >= self.floors)

    def of(self, responsibilities: dict[str, float]) -> list[str]:
        """Give one answer's set, the likeliest class first.

        `responsibilities` must be in the order of the model's classes.
        """
        pairs = zip(responsibilities.items(), self.floors.tolist(), strict=True)
        members = [name for (name, share), floor in pairs if share >= floor]
        return sorted(members, key=lambda name: -responsibilities[name])

    def shortfall(
        self, classes: Sequence[str], labels: Ints, groups: Ints | None
    ) -> str | None:
        """Warn of the classes that are too small ever to be ruled out."""
        needed = units_for_conformal_rank(self.coverage)
        units = units_per_class(labels, groups, len(classes))
        by_class = zip(classes, units, strict=True)
        too_small = [name for name, count in by_class if count < needed]
        if not too_small:
            return None
        noun = "objects" if groups is None else "groups"
        return (
            f"Every prediction set holds {listing(too_small)}: a coverage of "
            f"{self.coverage} can rule out a class only if it has at least "
            f"{needed} {noun}."
        )
