"""Reads records, and makes them a cohort."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.cells import blanked_cells, record_objects
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset, Labelling
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.rows import Rows, Wanted, with_feature_names
from protolvq.kinds.base import Kind
from protolvq.kinds.records.checks import FieldCheck
from protolvq.kinds.records.schema import Schema
from protolvq.measures.checks import Check
from protolvq.measures.families import panel_unless
from protolvq.measures.markers import Markers
from protolvq.measures.space import Space
from protolvq.measures.table import TableCohort, TableSpace

if TYPE_CHECKING:
    # A process that only predicts loads no detectors.
    from protolvq.screening.policy import Described, Statements


@dataclass(frozen=True, eq=False)
class RecordCohort(TableCohort):
    """Training records, as rows of numbers.

    The codes in `values` only name the categories. Which of them become markers is
    learned in each fold.
    """

    def fit_checks(self, space: Space | None) -> tuple[Check, ...]:
        assert isinstance(space, TableSpace)
        schema = cast(Schema, space.encoding)
        records = self.values[self.rows]
        return (FieldCheck.fit(Schema.kind, schema, records, space.reliance),)


class RecordKind(Kind):
    """Numbers, categories, booleans and gaps."""

    name = "records"
    takes_options = ("metric", "categorical")
    has_text_cells = True

    def from_rows(
        self,
        rows: Rows,
        ids: list[str] | None,
        columns: Sequence[object] | None,
        wanted: Wanted | None,
    ) -> Dataset:
        return record_objects(self.name, rows, ids, columns, wanted)

    def blanked(self, objects: Dataset, codes: MissingCodes) -> np.ndarray:
        return blanked_cells(objects.values, codes)

    def for_training(
        self, objects: Dataset, feature_names: list[str] | None, options: MeasureOptions
    ) -> Dataset:
        return with_feature_names(objects, feature_names)

    def describe(self, objects: Dataset, said: "Statements") -> "Described":
        from protolvq.screening.policy import describe_cells

        return describe_cells(objects, said)

    def screen(self, objects: Dataset) -> Dataset:
        from protolvq.screening.leaks import separation_warnings

        schema = Schema.of(objects)
        labels = objects.text["label"]
        warnings = separation_warnings(schema.rows(objects), schema.names, labels)
        return objects.with_notes(warnings)

    def sketch(self, objects: Dataset) -> Floats:
        """Give each record's position on every marker that a panel could hold."""
        schema = Schema.of(objects)
        rows = schema.rows(objects)
        columns, codes = schema.candidate_markers(rows)
        return Markers.fit(rows, columns, codes).positions(rows)

    def cohort(
        self, objects: Dataset, labelling: Labelling, options: MeasureOptions
    ) -> RecordCohort:
        schema = Schema.of(objects)
        rows = schema.admit(objects).values
        return RecordCohort(
            rows,
            np.arange(len(rows)),
            *labelling,
            metric="gower",
            table=schema,
            families=panel_unless(options.metric),
        )


KIND = RecordKind()
