"""How objects that are rows of a table, such as records, become rows of numbers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import JsonValue

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.objects import Dataset
from protolvq.dataset.options import DEFAULT_OPTIONS, MeasureOptions
from protolvq.dataset.rows import Wanted
from protolvq.measures.description import Admitted
from protolvq.measures.markers import NUMBER
from protolvq.measures.metrics import Metric
from protolvq.measures.space import ModelNames
from protolvq.stored import Each, Stored


@dataclass(frozen=True, eq=False)
class Encoding(Stored, ABC):
    """How one kind's objects become rows of numbers.

    A row has a column for each of `names`, and NaN for a gap.
    """

    names: Annotated[list[str], Each("features")]

    kind: ClassVar[str]
    field: ClassVar[str] = "object"
    """The field of `/prototypes` that holds a prototype's own values."""

    @abstractmethod
    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        """Refuse new objects that cannot be measured, and give the others' rows."""

    @abstractmethod
    def as_object(self, row: Floats) -> JsonValue:
        """Give a row as a request would."""

    def wanted(self, names: ModelNames) -> Wanted:
        """Give the columns that new objects need."""
        return Wanted(self.names, f"the features of {names.ref}")

    def options(self) -> MeasureOptions:
        """Tell a reader of new files what it must know."""
        return DEFAULT_OPTIONS

    def cell(self, row: Floats, column: int) -> JsonValue:
        """Give one value of a row as a request would."""
        return None if np.isnan(row[column]) else float(row[column])

    def categories_of(self, column: int) -> Sequence[JsonValue] | None:
        """Give a column's categories, in the order of their codes. None for numbers."""
        return None

    def levels(self, rows: Floats, column: int) -> np.ndarray:
        """Give a column as numbers, or as the names of categories."""
        return rows[:, column]

    def shared(self, units: Floats | None) -> dict[str, JsonValue]:
        """Give further fields of `/prototypes`. A standard metric has `units`."""
        return {}

    def candidate_markers(self, rows: Floats) -> tuple[Ints, Ints]:
        """Give the columns and codes of the markers that a panel may hold."""
        return np.arange(len(self.names)), np.full(len(self.names), NUMBER)

    def reliabilities(self, rows: Floats, columns: Ints) -> Floats:
        """Tell how precisely these columns are measured, relative to one another."""
        return np.ones(len(columns))

    def relatives(self, column: int) -> Collection[int]:
        """Give the columns that may be the same thing as this one, by another name."""
        return ()

    def narrowed(self, columns: Ints) -> "Encoding":
        """Give this encoding, cut down to what these columns need."""
        return self

    def fit_units(self, rows: Floats) -> Floats:
        """Learn the units that `comparable` divides by, such as each column's range."""
        return np.ones(1)

    def comparable(self, rows: Floats, units: Floats, metric: Metric) -> Floats:
        """Give rows in the form that a standard metric compares."""
        return rows / units
