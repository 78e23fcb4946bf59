"""Reads vectors, and makes them a cohort."""

from dataclasses import replace
from typing import TYPE_CHECKING

from protolvq.dataset.arrays import Floats
from protolvq.dataset.objects import Dataset, Labelling
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.rows import with_feature_names
from protolvq.kinds.base import Kind
from protolvq.kinds.vectors import (
    projected as projected,  # Stored models name its class.
)
from protolvq.kinds.vectors.space import vector_cohort
from protolvq.measures.cohort import Cohort
from protolvq.measures.metrics import METRICS
from protolvq.measures.scaling import Scaling

if TYPE_CHECKING:
    # A process that only predicts loads no detectors.
    from protolvq.screening.policy import Described, Statements


class VectorKind(Kind):
    """Rows of numeric features."""

    name = "vectors"
    takes_options = ("metric", "standardize", "impute")
    is_table = True

    def settle(self, options: MeasureOptions) -> MeasureOptions:
        metric = super().settle(options).metric or "euclidean"
        standardize = options.standardize
        if standardize is None:
            standardize = METRICS[metric].standardized
        return replace(options, metric=metric, standardize=standardize)

    def for_training(
        self, objects: Dataset, feature_names: list[str] | None, options: MeasureOptions
    ) -> Dataset:
        return with_feature_names(objects, feature_names)

    def describe(self, objects: Dataset, said: "Statements") -> "Described":
        from protolvq.screening.policy import describe_numbers

        return describe_numbers(objects, said)

    def screen(self, objects: Dataset) -> Dataset:
        from protolvq.screening.leaks import separation_warnings

        names = objects.columns or []
        labels = objects.text["label"]
        return objects.with_notes(separation_warnings(objects.values, names, labels))

    def sketch(self, objects: Dataset) -> Floats:
        """Give the vectors, imputed and standardised."""
        scaling = Scaling.fit(objects.values, standardize=True, impute=True)
        return scaling.apply(objects.values)

    def cohort(
        self, objects: Dataset, labelling: Labelling, options: MeasureOptions
    ) -> Cohort:
        return vector_cohort(
            objects.values,
            *labelling,
            ids=objects.ids,
            features=objects.columns,
            metric=options.metric or "euclidean",
            standardize=bool(options.standardize),
            impute=options.impute is not None,
            dictionary=objects.dictionary,
        )


KIND = VectorKind()
