"""Reads vectors, and makes them a cohort."""

from collections.abc import Sequence
from dataclasses import replace

from protolvq.dataset.leaks import feature_warnings
from protolvq.dataset.objects import Dataset, Labelling
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.rows import Rows, Wanted, name_features, numeric_objects
from protolvq.dataset.runtime import Runtime
from protolvq.io.source import Source
from protolvq.kinds.base import Kind
from protolvq.kinds.vectors.space import vector_cohort
from protolvq.measures.cohort import Cohort
from protolvq.measures.metrics import METRICS


class VectorKind(Kind):
    """Rows of numeric features."""

    name = "vectors"
    default_algorithm = "fsnpc-r"
    takes_options = ("metric", "standardize", "impute")
    is_table = True

    def from_rows(
        self, rows: Rows, ids: list[str] | None, columns: Sequence[object] | None, wanted: Wanted | None
    ) -> Dataset:
        return numeric_objects(self.name, rows, ids, columns, wanted)

    def from_file(self, source: Source) -> Dataset:
        from protolvq.kinds.vectors.files import vector_objects

        return vector_objects(self.name, source)

    def settle(self, options: MeasureOptions) -> MeasureOptions:
        metric = super().settle(options).metric or "euclidean"
        standardize = METRICS[metric].standardized if options.standardize is None else options.standardize
        return replace(options, metric=metric, standardize=standardize)

    def for_training(self, objects: Dataset, feature_names: list[str] | None) -> None:
        name_features(objects, feature_names)

    def cautions(self, objects: Dataset) -> list[str]:
        return feature_warnings(objects)

    def cohort(self, objects: Dataset, labelling: Labelling, options: MeasureOptions, runtime: Runtime) -> Cohort:
        return vector_cohort(
            objects.values,
            *labelling,
            objects.ids,
            objects.columns,
            metric=options.metric or "euclidean",
            standardize=bool(options.standardize),
            impute=options.impute is not None,
        )


KIND = VectorKind()
