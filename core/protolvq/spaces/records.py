"""Patient records: numbers, categories, booleans and gaps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import JsonValue

from protolvq.data import stored
from protolvq.data.arrays import Floats, Ints
from protolvq.data.cells import blank_codes, record_objects
from protolvq.data.checks import name_of
from protolvq.data.objects import Labelling, Objects
from protolvq.data.options import MeasureOptions
from protolvq.data.rows import Rows, Wanted
from protolvq.data.runtime import Runtime
from protolvq.data.source import Source
from protolvq.data.stored import Document
from protolvq.errors import InvalidInputError
from protolvq.spaces.base import ModelNames
from protolvq.spaces.description import Admitted, Description
from protolvq.spaces.tabular.cohort import TableCohort
from protolvq.spaces.tabular.fields import Fields
from protolvq.spaces.tabular.measure import Measure
from protolvq.spaces.tabular.schema import Schema
from protolvq.spaces.tabular.space import TableSpace, read_prototypes
from protolvq.spaces.vectors import name_features


def _check_filled(rows: Floats, objects: Objects, names: list[str]) -> None:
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
    takes_options = ("metric", "categorical")
    has_text_cells = True
    learned_from = "the standardised fields"

    @classmethod
    def from_rows(
        cls, rows: Rows, ids: list[str] | None, columns: Sequence[object] | None, wanted: Wanted | None
    ) -> Objects:
        return record_objects(cls.kind, rows, ids, columns, wanted)

    @classmethod
    def from_file(cls, source: Source) -> Objects:
        from protolvq.formats.records import read_records

        return read_records(cls.kind, source)

    @classmethod
    def blank(cls, objects: Objects, codes: Sequence[str]) -> None:
        blank_codes(objects.values, codes)

    @classmethod
    def for_training(cls, objects: Objects, feature_names: list[str] | None) -> None:
        from protolvq.formats.screening import keep_measurements

        name_features(objects, feature_names)
        keep_measurements(objects)

    @classmethod
    def cautions(cls, objects: Objects) -> list[str]:
        from protolvq.formats.screening import field_warnings

        return field_warnings(objects, objects.text)

    @classmethod
    def cohort(
        cls, objects: Objects, labelling: Labelling, options: MeasureOptions, runtime: Runtime
    ) -> "RecordCohort":
        schema = Schema.of(objects, options.categorical or ())
        rows = schema.rows(objects)
        _check_filled(rows, objects, schema.names)
        return RecordCohort(rows, np.arange(len(rows)), *labelling, schema.names, options.metric, None, schema)

    def options(self) -> MeasureOptions:
        return MeasureOptions(categorical=self.schema.categorical)

    def admit(self, objects: Objects, names: ModelNames) -> Admitted:
        admitted = self.schema.admit(objects, self.method.encoding, self.method.relevances)
        _check_filled(admitted.values, objects, self.names)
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
