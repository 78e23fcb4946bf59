"""Dissimilarities that the caller measured. Every model takes them, whatever it was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from protolvq.data.arrays import Floats, Ints
from protolvq.data.checks import Names, check_dissimilarities, check_training_matrix, name_of
from protolvq.data.ids import positions
from protolvq.data.leaks import matrix_warnings
from protolvq.data.objects import Labelling, Objects
from protolvq.data.options import MeasureOptions
from protolvq.data.rows import Rows, Wanted, in_wanted_order, numeric_objects
from protolvq.data.runtime import Runtime
from protolvq.data.source import Source
from protolvq.data.stored import Document
from protolvq.errors import InvalidInputError
from protolvq.spaces.base import ModelNames, Space
from protolvq.spaces.cohort import Cohort, Placed, gathered
from protolvq.spaces.description import Admitted
from protolvq.spaces.landmarks import LandmarkCohort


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


def _landmark_cohort(objects: Objects, labelling: Labelling, runtime: Runtime) -> Cohort:
    table, names = objects.values, objects.columns or []
    rows = positions(names, objects.names, "the landmarks, which are the columns of the matrix,", "its ids")
    largest = check_dissimilarities(table, objects.ids, names, runtime)
    square = table[rows]
    # Columns under the wrong names would make prototypes of the wrong objects.
    if (misplaced := square.diagonal() > table.min(axis=0)).mean() > 0.5 and not table.min(axis=0).any():
        raise InvalidInputError(
            f"columns: landmark {name_of(names, int(misplaced.argmax()))} is at 0 from another object, but not from "
            "itself, and so are most. Name the columns in the order in which they stand."
        )
    check_training_matrix(square, names)
    slots = np.full(len(table), -1)
    slots[rows] = np.arange(len(rows))
    return LandmarkCohort(table, np.arange(len(table)), *labelling, table, slots, largest).prepared(runtime)


class MatrixSpace(Space):
    """It has nothing to learn or to store."""

    kind = "dissimilarities"
    default_algorithm = "mroc-lvq"
    takes_options = ()
    is_table = is_pairwise = True

    @classmethod
    def from_rows(
        cls, rows: Rows, ids: list[str] | None, columns: Sequence[object] | None, wanted: Wanted | None
    ) -> Objects:
        return numeric_objects(cls.kind, rows, ids, columns, wanted)

    @classmethod
    def from_file(cls, source: Source) -> Objects:
        from protolvq.formats.objects import matrix_objects

        return matrix_objects(cls.kind, source)

    @classmethod
    def for_training(cls, objects: Objects, feature_names: list[str] | None) -> None:
        super().for_training(objects, feature_names)
        ids, columns = objects.ids, objects.columns
        if ids and columns and len(columns) < len(ids) and not set(ids).isdisjoint(columns):
            positions(columns, ids, "the landmarks, which are the columns of the matrix,", "its rows")
        elif ids and columns and ids != columns:
            shape = "" if len(ids) == len(columns) else " (which is not square; send features as vectors)"
            order = positions(ids, columns, f"the rows of the matrix{shape}", "its columns")
            positions(columns, ids, f"the columns of the matrix{shape}", "its rows")
            objects.values, objects.columns = objects.values[:, order], ids

    @classmethod
    def cautions(cls, objects: Objects) -> list[str]:
        return matrix_warnings(objects)

    @classmethod
    def feature_names(cls, objects: Objects) -> None:
        return None

    @classmethod
    def cohort(cls, objects: Objects, labelling: Labelling, options: MeasureOptions, runtime: Runtime) -> Cohort:
        if objects.columns and len(objects.columns) < len(objects.values):
            return _landmark_cohort(objects, labelling, runtime)
        return matrix_cohort(objects.values, *labelling, objects.ids, runtime)

    def wanted(self, names: ModelNames) -> Wanted:
        return Wanted(names.prototypes, f"the prototypes of {names.ref}")

    def columns_read(self, prototype_indices: Ints | None) -> Ints | None:
        return prototype_indices

    def admit(self, objects: Objects, names: ModelNames) -> Admitted:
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

    def write(self) -> Document:
        return {}

    @classmethod
    def read(cls, source: Document, n_prototypes: int, features: list[str] | None) -> Self:
        return cls()


MATRIX = MatrixSpace()
