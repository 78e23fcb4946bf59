"""Dissimilarities that the caller measured. Every model takes them, whatever it was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.objects import Dataset
from protolvq.dataset.rows import Wanted, in_wanted_order
from protolvq.dataset.values import Names, check_dissimilarities
from protolvq.errors import InvalidInputError
from protolvq.kinds.matrix.structure import check_training_matrix
from protolvq.measures.description import Admitted
from protolvq.measures.landmarks import LandmarkCohort
from protolvq.measures.space import ModelNames, Space


def matrix_cohort(
    matrix: Floats,
    labels: Ints,
    classes: Sequence[str],
    groups: Ints | None = None,
    ids: Names = None,
) -> LandmarkCohort:
    """Check a square matrix, and make it a cohort in which every object is a landmark."""
    largest, rows = check_training_matrix(matrix, ids), np.arange(len(matrix))
    return LandmarkCohort(
        matrix, rows, labels, tuple(classes), groups, matrix, rows, largest
    )


@dataclass(frozen=True)
class MatrixSpace(Space, tag="matrix"):
    """It has nothing to learn or to store."""

    kind = "dissimilarities"
    is_pairwise = True

    def wanted(self, names: ModelNames) -> Wanted:
        return Wanted(names.prototypes, f"the prototypes of {names.ref}")

    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        if not names.pinned and (objects.columns is None or names.ids_generated):
            why = (
                "columns without names"
                if objects.columns is None
                else "this model's generated prototype ids"
            )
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
