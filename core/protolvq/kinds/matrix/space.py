"""Dissimilarities that the caller measured. Every model takes them, whatever it was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.objects import Dataset
from protolvq.dataset.rows import Wanted, in_wanted_order
from protolvq.dataset.runtime import Runtime
from protolvq.dataset.values import Names, check_dissimilarities
from protolvq.errors import InvalidInputError
from protolvq.kinds.matrix.structure import check_training_matrix
from protolvq.measures.cohort import Cohort, Placed, gathered
from protolvq.measures.description import Admitted
from protolvq.measures.space import ModelNames, Space


@dataclass(frozen=True, eq=False)
class MatrixCohort(Cohort):
    """Objects given by a square matrix, whose largest value is `largest`."""

    largest: float

    kind = "dissimilarities"
    default_budget = 16

    @property
    def unit(self) -> float:
        return max(self.largest, 1e-300)

    def columns(self, objects: Ints, candidates: Ints) -> Floats:
        return gathered(self.values, self.rows[objects], self.rows[candidates], self.unit)

    def measure(self, model: Placed) -> Floats:
        space = model.space or MATRIX
        read = space.columns_read(model.prototype_indices)
        assert read is not None
        return space.measure(np.asarray(self.values[np.ix_(self.rows, read)], np.float64))

    def between(self, others: Self, objects: Ints) -> Floats:
        return np.asarray(self.values[np.ix_(others.rows[objects], self.rows)])


def matrix_cohort(
    matrix: Floats,
    labels: Ints,
    classes: Sequence[str],
    groups: Ints | None = None,
    ids: Names = None,
    runtime: Runtime | None = None,
) -> MatrixCohort:
    """Check a square matrix, and make it a cohort."""
    largest = check_training_matrix(matrix, ids, runtime)
    return MatrixCohort(matrix, np.arange(len(matrix)), labels, tuple(classes), groups, largest)


@dataclass(frozen=True)
class MatrixSpace(Space, tag="matrix"):
    """It has nothing to learn or to store."""

    kind = "dissimilarities"
    is_pairwise = True

    def wanted(self, names: ModelNames) -> Wanted:
        return Wanted(names.prototypes, f"the prototypes of {names.ref}")

    def columns_read(self, prototype_indices: Ints | None) -> Ints | None:
        return prototype_indices

    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        if not names.pinned and (objects.columns is None or names.ids_generated):
            why = "columns without names" if objects.columns is None else "this model's generated prototype ids"
            raise InvalidInputError(
                f"model: {why} mean other prototypes after retraining, so they need a pinned version. Name the "
                f"version whose /prototypes you measured against; the present one is {names.ref}."
            )
        wanted = self.wanted(names)
        values = in_wanted_order(objects, wanted)
        check_dissimilarities(values, objects.ids, wanted.names)
        return Admitted(values, {}, [])

    def measure(self, values: np.ndarray) -> Floats:
        return values


MATRIX = MatrixSpace()
