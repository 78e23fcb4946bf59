"""Reads dissimilarities, and makes them a cohort."""

from dataclasses import replace

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.ids import positions
from protolvq.dataset.objects import Dataset, Labelling
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.values import check_dissimilarities, name_of
from protolvq.errors import InvalidInputError
from protolvq.kinds.base import Kind
from protolvq.kinds.matrix.space import matrix_cohort
from protolvq.kinds.matrix.structure import check_training_matrix, matrix_warnings
from protolvq.measures.cohort import Cohort
from protolvq.measures.landmarks import LandmarkCohort
from protolvq.runtime.context import Runtime


def _landmark_cohort(objects: Dataset, labelling: Labelling) -> Cohort:
    table, names = objects.values, objects.columns or []
    rows = positions(
        names,
        objects.names,
        "the landmarks, which are the columns of the matrix,",
        "its ids",
    )
    largest = check_dissimilarities(table, objects.ids, names)
    square = table[rows]
    # Columns under the wrong names would make prototypes of the wrong objects.
    if (
        misplaced := square.diagonal() > table.min(axis=0)
    ).mean() > 0.5 and not table.min(axis=0).any():
        raise InvalidInputError(
            f"columns: landmark {name_of(names, int(misplaced.argmax()))} is at 0 from another object, but not from "
            "itself, and so are most. Name the columns in the order in which they stand."
        )
    check_training_matrix(square, names)
    slots = np.full(len(table), -1)
    slots[rows] = np.arange(len(rows))
    return LandmarkCohort(
        table, np.arange(len(table)), *labelling, table, slots, largest
    ).prepared(Runtime())


class MatrixKind(Kind):
    """A square matrix, or the columns of some landmarks."""

    name = "dissimilarities"
    takes_options = ()
    is_table = is_pairwise = True

    def for_training(
        self, objects: Dataset, feature_names: list[str] | None, options: MeasureOptions
    ) -> Dataset:
        super().for_training(objects, feature_names, options)
        ids, columns = objects.ids, objects.columns
        if (
            ids
            and columns
            and len(columns) < len(ids)
            and not set(ids).isdisjoint(columns)
        ):
            positions(
                columns,
                ids,
                "the landmarks, which are the columns of the matrix,",
                "its rows",
            )
        elif ids and columns and ids != columns:
            shape = (
                ""
                if len(ids) == len(columns)
                else " (which is not square; send features as vectors)"
            )
            order = positions(
                ids, columns, f"the rows of the matrix{shape}", "its columns"
            )
            positions(columns, ids, f"the columns of the matrix{shape}", "its rows")
            return replace(objects, values=objects.values[:, order], columns=ids)
        return objects

    def screen(self, objects: Dataset) -> Dataset:
        return objects.noting(matrix_warnings(objects))

    def sketch(self, objects: Dataset) -> Floats:
        """An object's row: a square matrix is the table of distances itself."""
        return objects.values

    def feature_names(self, objects: Dataset) -> None:
        return None

    def cohort(
        self, objects: Dataset, labelling: Labelling, options: MeasureOptions
    ) -> Cohort:
        if objects.columns and len(objects.columns) < len(objects.values):
            return _landmark_cohort(objects, labelling)
        return matrix_cohort(objects.values, *labelling, objects.ids)


KIND = MatrixKind()
