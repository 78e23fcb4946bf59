"""Spaces and cohorts of objects that are rows of a table, such as records."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, in_blocks
from protolvq.dataset.objects import Dataset
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.rows import Wanted
from protolvq.measures.description import (
    PARTS_OF_THE_LEAD,
    Admitted,
    Contest,
    Contrast,
    Description,
    leading_terms,
)
from protolvq.measures.encoding import Encoding
from protolvq.measures.metrics import METRICS, Metric, distances
from protolvq.measures.points import PointCohort
from protolvq.measures.space import ModelNames, Space
from protolvq.stored import Array

_CELLS_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False)
class TableSpace(Space):
    """A space whose prototypes are the training objects with these `rows`."""

    encoding: Encoding
    rows: Annotated[Floats, Array("prototypes features", -1e60, 1e60, gaps=True)]

    own_sizes = ("features",)

    @property
    def kind(self) -> str:  # type: ignore[override]
        return self.encoding.kind

    def wanted(self, names: ModelNames) -> Wanted:
        return self.encoding.wanted(names)

    def options(self) -> MeasureOptions:
        return self.encoding.options()

    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        return self.encoding.admit(objects, names)

    def cases(self) -> Floats:
        return self.rows

    @property
    def reliance(self) -> Floats | None:
        """How much each column matters, adding up to 1, where that was learned."""
        return None

    @abstractmethod
    def _measure(self, rows: Floats) -> Floats: ...

    @property
    def _cells_per_row(self) -> int:
        return len(self.encoding.names)

    def measure(self, values: Floats) -> Floats:
        return in_blocks(self._measure, values, _CELLS_AT_ONCE // self._cells_per_row)

    def levels(
        self, values: np.ndarray, markers: Sequence[str], names: ModelNames
    ) -> list[np.ndarray]:
        columns = [self.encoding.names.index(name) for name in markers]
        return [self.encoding.levels(values, column) for column in columns]

    def marker_names(self, names: ModelNames) -> list[str]:
        return self.encoding.names

    def _described(
        self, metric: str, measure: str, units: Floats | None = None
    ) -> Description:
        """Describe the prototypes' own objects, and any learned relevances."""
        objects = [self.encoding.as_object(row) for row in self.rows]
        per_prototype = {self.encoding.field: objects}
        shared = self.encoding.shared(units)
        reliance = self.reliance
        if reliance is None:
            return Description(metric, measure, shared, per_prototype)
        names = self.encoding.names
        used = np.flatnonzero(reliance)
        shared["relevances"] = {names[j]: float(reliance[j]) for j in used}
        relevances = np.tile(reliance, (len(self.rows), 1))
        return Description(metric, measure, shared, per_prototype, relevances, names)

    def verify(self) -> None:
        """Describe it once, which fails for rows that do not fit the encoding."""
        self.describe()


@dataclass(frozen=True, eq=False)
class MetricSpace(TableSpace, tag="metric"):
    """A standard metric. `units` are the encoding's."""

    metric: Metric
    units: Annotated[Floats, Array("_", 1e-100)]

    @cached_property
    def _points(self) -> Floats:
        return self.encoding.comparable(self.rows, self.units, self.metric)

    def _measure(self, rows: Floats) -> Floats:
        points = self.encoding.comparable(rows, self.units, self.metric)
        return distances(points, self._points, self.metric)

    def contrast(self, contest: Contest, names: ModelNames) -> Contrast:
        """Split the lead of the label's nearest prototype among the columns."""
        terms_of = METRICS[self.metric].terms
        if contest.value is None or terms_of is None:
            return Contrast()
        point = self.encoding.comparable(contest.value, self.units, self.metric)
        to_own, to_rival = terms_of(point, self._points[[contest.own, contest.rival]])
        columns = self.encoding.names
        relevances = np.full(len(columns), 1 / len(columns))
        features = leading_terms(columns, relevances, to_rival - to_own, contest.most)
        return Contrast(features, PARTS_OF_THE_LEAD, reveals_cases=True)

    def describe(self) -> Description:
        measure = f"The {self.metric} dissimilarity."
        return self._described(self.metric, measure, self.units)


@dataclass(frozen=True, eq=False)
class TableCohort(PointCohort):
    """Rows of a table.

    A panel reads them as they are, and the other algorithms through `metric`.
    """

    table: Encoding
    default_budget: int = field(default=32, kw_only=True)

    @property
    def encoding(self) -> Encoding:
        return self.table

    @cached_property
    def _units(self) -> Floats:
        return self.table.fit_units(self.values[self.rows])

    def points_of(self, rows: Ints) -> Floats:
        return self.table.comparable(self.values[rows], self._units, self.metric)

    def space(self, prototypes: Ints) -> Space:
        rows = self.values[self.rows[prototypes]]
        return MetricSpace(self.table, rows, self.metric, self._units)
