"""Training on a few columns of the matrix.

They are those of the landmarks, which alone can become prototypes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.measures.cohort import Cohort, MeasuredCohort, Placed, gathered
from protolvq.measures.space import Space

SpaceOfRows = Callable[[Ints], Space]
"""From the prototypes' rows in the training data to their model's space."""


@dataclass(frozen=True, eq=False)
class LandmarkCohort(MeasuredCohort):
    """Objects whose dissimilarities to some of them are known.

    Attributes
    ----------
    table : ndarray
        All objects, also those of other folds, x landmarks.
    slots : ndarray
        Each object's column in `table`, or -1 if it is no landmark.
    largest : float
        The table's largest value.
    space_of : callable or None
        None where the caller measures.
    """

    table: Floats
    slots: Ints
    largest: float
    space_of: SpaceOfRows | None = None

    @cached_property
    def eligible(self) -> Bools:
        return np.asarray(self.slots[self.rows] >= 0) & self.is_known

    @property
    def unit(self) -> float:
        return max(self.largest, 1e-300)

    def prepared(self, runtime: object) -> Self:
        """Refuse a class without a landmark. There is nothing to learn."""
        _ = self.eligible_members
        return self

    def _slots_of(self, rows: Ints) -> Ints:
        slots = self.slots[rows]
        assert slots.min() >= 0, "only landmarks have columns"
        return slots

    def columns(self, objects: Ints, candidates: Ints) -> Floats:
        slots = self._slots_of(self.rows[candidates])
        return gathered(self.table, self.rows[objects], slots, self.unit)

    def measure(self, model: Placed) -> Floats:
        assert model.prototype_indices is not None
        slots = self._slots_of(model.prototype_indices)
        return np.asarray(self.table[np.ix_(self.rows, slots)], np.float64)

    def between(self, others: Cohort, objects: Ints) -> Floats:
        values: Floats = self.table[np.ix_(others.rows[objects], self.slots[self.rows])]
        values[:, ~self.eligible] = np.inf
        return values

    def space(self, prototypes: Ints) -> Space | None:
        return None if self.space_of is None else self.space_of(self.rows[prototypes])
