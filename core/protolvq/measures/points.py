"""Training objects as points under a standard metric."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.measures.cohort import Cohort, MeasuredCohort, gathered
from protolvq.measures.metrics import Metric, distances

_LARGEST_CACHED_MATRIX = 2000


@dataclass(frozen=True, eq=False)
class PointCohort(MeasuredCohort):
    """Objects as points. Each subset learns its own scaling, so none leaks."""

    metric: Metric

    @abstractmethod
    def points_of(self, rows: Ints) -> Floats:
        """Give rows of `values` as points, scaled as these objects are."""

    @cached_property
    def scaled(self) -> Floats:
        """These objects' own points."""
        return self.points_of(self.rows)

    @cached_property
    def unit(self) -> float:
        from_first = distances(self.scaled[:1], self.scaled, self.metric)
        return float(from_first.max()) or 1.0

    def _measured(self, rows: Floats, columns: Floats) -> Floats:
        return (distances(rows, columns, self.metric) / self.unit).astype(np.float32)

    @cached_property
    def _matrix(self) -> Floats:
        return self._measured(self.scaled, self.scaled)

    def columns(self, objects: Ints, candidates: Ints) -> Floats:
        if len(self) <= _LARGEST_CACHED_MATRIX:
            return gathered(self._matrix, objects, candidates, 1.0)
        return self._measured(self.scaled[candidates], self.scaled[objects])

    def between(self, others: Cohort, objects: Ints) -> Floats:
        points = self.points_of(others.rows[objects])
        return distances(points, self.scaled, self.metric)
