"""Objects that are rows of a table, such as abundances and records: their encoding, and a standard metric on them."""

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
    """The prototypes are the training objects with these `rows`."""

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
        return [
            self.encoding.levels(values, self.encoding.names.index(name))
            for name in markers
        ]

    def marker_names(self, names: ModelNames) -> list[str]:
        return self.encoding.names

    def _described(
        self, metric: str, measure: str, units: Floats | None = None
    ) -> Description:
        objects = {
            self.encoding.field: [self.encoding.as_object(row) for row in self.rows]
        }
        shared, names = self.encoding.shared(units), self.encoding.names
        if (reliance := self.reliance) is None:
            return Description(metric, measure, shared, objects)
        shared["relevances"] = {
            names[j]: float(reliance[j]) for j in np.flatnonzero(reliance)
        }
        return Description(
            metric,
            measure,
            shared,
            objects,
            np.tile(reliance, (len(self.rows), 1)),
            names,
        )

    def verify(self) -> None:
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
        return distances(
            self.encoding.comparable(rows, self.units, self.metric),
            self._points,
            self.metric,
        )

    def contrast(self, contest: Contest, names: ModelNames) -> Contrast:
        if contest.value is None or (split := METRICS[self.metric].terms) is None:
            return Contrast()
        point, columns = (
            self.encoding.comparable(contest.value, self.units, self.metric),
            self.encoding.names,
        )
        parts, equal = (
            split(point, self._points[[contest.own, contest.rival]]),
            np.full(len(columns), 1 / len(columns)),
        )
        return Contrast(
            leading_terms(columns, equal, parts[1] - parts[0], contest.most),
            PARTS_OF_THE_LEAD,
        )

    def describe(self) -> Description:
        return self._described(
            self.metric, f"The {self.metric} dissimilarity.", self.units
        )


@dataclass(frozen=True, eq=False)
class TableCohort(PointCohort):
    """Rows of a table. A panel reads them as they are, and the other algorithms through `metric`."""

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
        return MetricSpace(
            self.table, self.values[self.rows[prototypes]], self.metric, self._units
        )
