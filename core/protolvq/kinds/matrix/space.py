"""Dissimilarities that the caller measured.

Every model takes them, whatever it was trained on.
"""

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
    """Check a square matrix, and make it a cohort whose objects are all landmarks."""
    largest = check_training_matrix(matrix, ids)
    rows = np.arange(len(matrix))
    return LandmarkCohort(
        values=matrix,
        rows=rows,
        labels=labels,
        classes=tuple(classes),
        groups=groups,
        table=matrix,
        slots=rows,
        largest=largest,
    )


@dataclass(frozen=True)
class MatrixSpace(Space, tag="matrix"):
    """Takes each object's dissimilarities to the prototypes. It stores nothing."""

    kind = "dissimilarities"
    is_pairwise = True

    def wanted(self, names: ModelNames) -> Wanted:
        return Wanted(names.prototypes, f"the prototypes of {names.ref}")

    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        if not names.pinned:
            _check_columns_outlast_version(objects, names)
        wanted = self.wanted(names)
        values = in_wanted_order(objects, wanted)
        check_dissimilarities(values, objects.ids, wanted.names)
        return Admitted(values, {}, [])

    def measure(self, values: np.ndarray) -> Floats:
        return values


def _check_columns_outlast_version(objects: Dataset, names: ModelNames) -> None:
    """Refuse columns that would mean other prototypes in a model's next version."""
    if objects.columns is None:
        columns = "columns without names"
    elif names.ids_generated:
        columns = "this model's generated prototype ids"
    else:
        return
    raise InvalidInputError(
        f"model: {columns} mean other prototypes after retraining, so they need a "
        "pinned version. Name the version whose /prototypes you measured against; the "
        f"present one is {names.ref}."
    )


MATRIX = MatrixSpace()
