"""Reads records, and makes them a cohort."""

from collections.abc import Sequence

import numpy as np

from protolvq.dataset.cells import blank_codes, record_objects
from protolvq.dataset.objects import Dataset, Labelling
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.rows import Rows, Wanted, name_features
from protolvq.dataset.runtime import Runtime
from protolvq.io.source import Source
from protolvq.kinds.base import Kind
from protolvq.kinds.records.schema import Schema
from protolvq.kinds.records.space import RecordCohort, check_filled


class RecordKind(Kind):
    """Numbers, categories, booleans and gaps."""

    name = "records"
    takes_options = ("metric", "categorical")
    has_text_cells = True

    def from_rows(
        self, rows: Rows, ids: list[str] | None, columns: Sequence[object] | None, wanted: Wanted | None
    ) -> Dataset:
        return record_objects(self.name, rows, ids, columns, wanted)

    def from_file(self, source: Source) -> Dataset:
        from protolvq.kinds.records.files import read_records

        return read_records(self.name, source)

    def blank(self, objects: Dataset, codes: Sequence[str]) -> None:
        blank_codes(objects.values, codes)

    def for_training(self, objects: Dataset, feature_names: list[str] | None) -> None:
        from protolvq.kinds.records.screening import keep_measurements

        name_features(objects, feature_names)
        keep_measurements(objects)

    def cautions(self, objects: Dataset) -> list[str]:
        from protolvq.kinds.records.screening import field_warnings

        return field_warnings(objects, objects.text)

    def cohort(self, objects: Dataset, labelling: Labelling, options: MeasureOptions, runtime: Runtime) -> RecordCohort:
        schema = Schema.of(objects, options.categorical or ())
        rows = schema.rows(objects)
        check_filled(rows, objects, schema.names)
        return RecordCohort(rows, np.arange(len(rows)), *labelling, schema.names, options.metric, None, schema)


KIND = RecordKind()
