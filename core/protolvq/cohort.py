"""Labelled training objects, given by a matrix or by vectors.

A fold is a list of rows into the same array, so no fold ever copies the matrix.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numba
import numpy as np

from protolvq.arrays import Bools, Floats, Ints
from protolvq.model import Model
from protolvq.space import Metric, Scaling, VectorSpace, distances

_LARGEST_CACHED_MATRIX = 1500


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _gather_columns(matrix: Floats, rows: Ints, columns: Ints, unit: float) -> Floats:
    """matrix[rows, columns].T / unit. Sixteen rows at a time fill whole cache lines of the result."""
    result = np.empty((len(columns), len(rows)), np.float32)
    # Unsigned indices spare numba's check for negative ones, a third of the time.
    rows, columns, factor = rows.astype(np.uint32), columns.astype(np.uint32), 1 / unit
    for start in range(0, len(rows), 16):
        strip = rows[start : start + 16]
        for c in range(len(columns)):
            line, column = result[c, start : start + 16], columns[c]
            for r in range(len(strip)):
                line[r] = matrix[strip[r], column] * factor
    return result


@dataclass(frozen=True, eq=False)
class Cohort(ABC):
    """`rows` point into `values`; `labels` and `groups` are codes, one for each row."""

    values: Floats
    rows: Ints
    labels: Ints
    classes: tuple[str, ...]
    groups: Ints | None

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def members(self) -> list[Ints]:
        """Each class's positions."""
        return [np.flatnonzero(self.labels == code) for code in range(len(self.classes))]

    @cached_property
    def class_sizes(self) -> Ints:
        return np.bincount(self.labels, minlength=len(self.classes))

    def subset(self, positions: Ints) -> Self:
        groups = None if self.groups is None else self.groups[positions]
        return replace(self, rows=self.rows[positions], labels=self.labels[positions], groups=groups)

    def related(self, objects: Ints, prototypes: Ints) -> Bools:
        """objects x prototypes: true where both are one object, or one patient."""
        identity = np.arange(len(self)) if self.groups is None else self.groups
        return np.asarray(identity[objects, None] == identity[prototypes])

    @property
    @abstractmethod
    def unit(self) -> float:
        """The dissimilarity that `columns` calls 1."""

    @abstractmethod
    def columns(self, objects: Ints, candidates: Ints) -> Floats:
        """candidates x objects, in float32 and free of the data's scale."""

    @abstractmethod
    def measure(self, model: Model) -> Floats:
        """Every object's dissimilarities to a model's prototypes, as /predict would receive them."""

    @abstractmethod
    def between(self, others: Self, objects: Ints) -> Floats:
        """From some objects of another part of the same data to all of these, in the data's units."""

    def space(self, prototypes: Ints) -> VectorSpace | None:
        """What lets a model with these objects as prototypes take vectors."""
        return None


@dataclass(frozen=True, eq=False)
class MatrixCohort(Cohort):
    largest: float

    @property
    def unit(self) -> float:
        return max(self.largest, 1e-300)

    def columns(self, objects: Ints, candidates: Ints) -> Floats:
        gathered: Floats = _gather_columns(self.values, self.rows[objects], self.rows[candidates], self.unit)
        return gathered

    def measure(self, model: Model) -> Floats:
        assert model.prototype_indices is not None
        return np.asarray(self.values[np.ix_(self.rows, model.prototype_indices)], np.float64)

    def between(self, others: Self, objects: Ints) -> Floats:
        return np.asarray(self.values[np.ix_(others.rows[objects], self.rows)])


@dataclass(frozen=True, eq=False)
class VectorCohort(Cohort):
    """Each subset learns its own imputation and scaling, so none leaks across folds."""

    metric: Metric
    standardize: bool
    impute: bool

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling.fit(self.values[self.rows], standardize=self.standardize, impute=self.impute)

    @cached_property
    def scaled(self) -> Floats:
        return self.scaling.apply(self.values[self.rows])

    @cached_property
    def unit(self) -> float:
        return float(distances(self.scaled[:1], self.scaled, self.metric).max()) or 1.0

    @cached_property
    def _matrix(self) -> Floats:
        return (distances(self.scaled, self.scaled, self.metric) / self.unit).astype(np.float32)

    def columns(self, objects: Ints, candidates: Ints) -> Floats:
        if len(self) <= _LARGEST_CACHED_MATRIX:
            gathered: Floats = _gather_columns(self._matrix, objects, candidates, 1.0)
            return gathered
        values = distances(self.scaled[candidates], self.scaled[objects], self.metric)
        values /= self.unit
        return values.astype(np.float32)

    def measure(self, model: Model) -> Floats:
        assert model.space is not None
        return model.space.measure(self.values[self.rows])

    def between(self, others: Self, objects: Ints) -> Floats:
        return distances(self.scaling.apply(self.values[others.rows[objects]]), self.scaled, self.metric)

    def space(self, prototypes: Ints) -> VectorSpace:
        return VectorSpace(self.metric, self.scaling, self.scaling.filled(self.values[self.rows[prototypes]]))
