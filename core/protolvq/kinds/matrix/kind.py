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

_LANDMARKS = "the landmarks, which are the columns of the matrix,"


class MatrixKind(Kind):
    """A square matrix, or the columns of some landmarks."""

    name = "dissimilarities"
    takes_options = ()
    is_table = True
    is_pairwise = True

    def for_training(
        self, objects: Dataset, feature_names: list[str] | None, options: MeasureOptions
    ) -> Dataset:
        """Check that the columns name rows, and give a square matrix one order."""
        # This refuses `feature_names`.
        super().for_training(objects, feature_names, options)
        ids = objects.ids
        columns = objects.columns
        if not ids or not columns or ids == columns:
            return objects

        # `positions` refuses any name that the other side lacks.
        are_landmarks = len(columns) < len(ids) and not set(ids).isdisjoint(columns)
        if are_landmarks:
            positions(columns, ids, _LANDMARKS, "its rows")
            return objects
        hint = ""
        if len(ids) != len(columns):
            hint = " (which is not square; send features as vectors)"
        order = positions(ids, columns, f"the rows of the matrix{hint}", "its columns")
        positions(columns, ids, f"the columns of the matrix{hint}", "its rows")
        return replace(objects, values=objects.values[:, order], columns=ids)

    def screen(self, objects: Dataset) -> Dataset:
        return objects.with_notes(matrix_warnings(objects))

    def sketch(self, objects: Dataset) -> Floats:
        """Give each object's row. A square matrix is the table of distances itself."""
        return objects.values

    def feature_names(self, objects: Dataset) -> None:
        return None

    def cohort(
        self, objects: Dataset, labelling: Labelling, options: MeasureOptions
    ) -> Cohort:
        if objects.columns and len(objects.columns) < len(objects.values):
            return _landmark_cohort(objects, objects.columns, labelling)
        return matrix_cohort(objects.values, *labelling, ids=objects.ids)


def _landmark_cohort(
    objects: Dataset, landmarks: list[str], labelling: Labelling
) -> Cohort:
    """Check a table of objects x landmarks, and make it a cohort."""
    table = objects.values
    landmark_rows = positions(landmarks, objects.names, _LANDMARKS, "its ids")
    largest = check_dissimilarities(table, objects.ids, landmarks)
    among_landmarks = table[landmark_rows]
    _check_column_order(table, among_landmarks.diagonal(), landmarks)
    check_training_matrix(among_landmarks, landmarks)

    slots = np.full(len(table), -1)
    slots[landmark_rows] = np.arange(len(landmark_rows))
    cohort = LandmarkCohort(
        table,
        np.arange(len(table)),
        *labelling,
        table=table,
        slots=slots,
        largest=largest,
    )
    return cohort.prepared(Runtime())


def _check_column_order(table: Floats, to_itself: Floats, landmarks: list[str]) -> None:
    """Refuse columns that all hold a 0, but mostly not in their own landmark's row.

    Columns under the wrong names would make prototypes of the wrong objects.
    """
    smallest = table.min(axis=0)
    is_misplaced = to_itself > smallest
    if is_misplaced.mean() > 0.5 and not smallest.any():
        name = name_of(landmarks, int(is_misplaced.argmax()))
        raise InvalidInputError(
            f"columns: landmark {name} is at 0 from another object, but not from "
            "itself, and so are most. Name the columns in the order in which they "
            "stand."
        )


KIND = MatrixKind()
