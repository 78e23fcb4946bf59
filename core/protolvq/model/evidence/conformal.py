"""Prediction sets that hold the true class at a stated rate, for each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.folds import units_per_class
from protolvq.errors import listing
from protolvq.model.evidence.order_statistics import (
    count_units,
    kth_lowest,
    places_spared,
    units_for_average,
)
from protolvq.stored import Array, Probability, Stored


@dataclass(frozen=True, eq=False)
class PredictionSets(Stored):
    """A class is in an object's set where its responsibility reaches that class's entry of `floors`."""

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
        """Learn the floors from held-out objects. A class with too few of them is in every set."""
        floors = np.zeros(responsibilities.shape[1])
        for code in range(len(floors)):
            scores = responsibilities[labels == code, code]
            own_groups = None if groups is None else groups[labels == code]
            if rank := places_spared(count_units(len(scores), own_groups), coverage):
                floors[code] = kth_lowest(scores, own_groups, rank)
        return cls(coverage, floors)

    def members(self, responsibilities: Floats) -> Bools:
        """Give objects x classes, true where the class is in the object's set."""
        return np.asarray(responsibilities >= self.floors)

    def of(self, responsibilities: dict[str, float]) -> list[str]:
        """Give one answer's set, the likeliest class first. `responsibilities` is in the model's class order."""
        pairs = zip(responsibilities.items(), self.floors.tolist(), strict=True)
        return sorted(
            (name for (name, share), floor in pairs if share >= floor),
            key=lambda k: -responsibilities[k],
        )

    def shortfall(
        self, classes: Sequence[str], labels: Ints, groups: Ints | None
    ) -> str | None:
        """Name the classes that are too small ever to be ruled out."""
        needed, units = (
            units_for_average(self.coverage),
            units_per_class(labels, groups, len(classes)),
        )
        if not (
            small := [
                name
                for name, count in zip(classes, units, strict=True)
                if count < needed
            ]
        ):
            return None
        return (
            f"Every prediction set holds {listing(small)}: a coverage of {self.coverage} can rule out a class only "
            f"if it has at least {needed} {'objects' if groups is None else 'groups'}."
        )
