"""Patient records: numbers, categories, booleans and gaps."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import JsonValue

from protolvq.dataset import stored
from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.objects import Dataset
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.stored import Document
from protolvq.dataset.values import name_of
from protolvq.errors import InvalidInputError
from protolvq.kinds.records.fields import Fields
from protolvq.kinds.records.schema import Schema
from protolvq.measures.description import Admitted, Description
from protolvq.measures.space import ModelNames
from protolvq.measures.tabular.cohort import TableCohort
from protolvq.measures.tabular.measure import Measure
from protolvq.measures.tabular.space import TableSpace, read_prototypes


def check_filled(rows: Floats, objects: Dataset, names: list[str]) -> None:
    if (empty := np.isnan(rows).all(axis=1)).any():
        raise InvalidInputError(
            f"records: row {name_of(objects.ids, int(empty.argmax()))} is empty: it has no value in any of the "
            f"{len(names)} fields in use. Fill it in, or leave it out."
        )


@dataclass(frozen=True, eq=False)
class RecordSpace(TableSpace[Fields]):
    """Rows hold numbers, the codes of `schema`'s categories, and NaN for gaps."""

    schema: Schema

    kind = "records"
    learned_from = "the standardised fields"

    def options(self) -> MeasureOptions:
        return MeasureOptions(categorical=self.schema.categorical)

    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        admitted = self.schema.admit(objects, self.method.encoding, self.method.relevances)
        check_filled(admitted.values, objects, self.names)
        return admitted

    def objects(self) -> list[JsonValue]:
        return [self.schema.record(row) for row in self.rows]

    def describe(self) -> Description:
        described, schema, spans = super().describe(), self.schema, self.method.encoding.spans.tolist()
        fields = list(zip(self.names, schema.categories, spans, strict=True))
        shared: dict[str, JsonValue] = {"categories": {name: [*known] for name, known, _ in fields if known}}
        if self.method.metric is not None:
            shared["ranges"] = {name: span for name, known, span in fields if known is None}
        return replace(described, shared=described.shared | shared)

    def write(self) -> Document:
        return super().write() | {"schema": self.schema.write()}

    @classmethod
    def read(cls, source: Document, n_prototypes: int, features: list[str] | None) -> Self:
        schema = Schema.read(source["schema"])
        stored.require(schema.names == features, "feature_names")
        method = Measure.read(source, Fields.read(source["encoding"], len(schema.names)), cls.kind)
        rows, classes = read_prototypes(source, n_prototypes, method)
        for column, known in zip(rows.T, schema.categories, strict=True):
            codes = column[~np.isnan(column)]
            stored.require(known is None or np.isin(codes, np.arange(len(known))).all(), "the prototypes' categories")
        return cls(schema.names, method, rows, classes, schema)


@dataclass(frozen=True, eq=False)
class RecordCohort(TableCohort[Fields]):
    """The codes in `values` only name the categories. Which of them become features is learned in each fold."""

    schema: Schema

    kind = "records"

    def encoding(self) -> Fields:
        return Fields.fit(self.values[self.rows], self.schema.is_category)

    def make_space(self, method: Measure[Fields], rows: Floats, classes: Ints) -> RecordSpace:
        return RecordSpace(self.names, method, rows, classes, self.schema)
