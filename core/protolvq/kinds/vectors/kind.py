"""Reads vectors, and makes them a cohort."""

from dataclasses import replace

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.missing import USUAL_CODES, undeclared_code
from protolvq.dataset.objects import Dataset, Labelling
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.rows import with_feature_names
from protolvq.errors import InvalidInputError, quoted
from protolvq.kinds.base import Kind
from protolvq.kinds.vectors import (
    projected as projected,  # Stored models name its class.
)
from protolvq.kinds.vectors.space import vector_cohort
from protolvq.measures.cohort import Cohort
from protolvq.measures.metrics import METRICS
from protolvq.measures.scaling import Scaling
from protolvq.screening.leaks import leaking_columns, leave_out, separation_warnings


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

    def screen(self, objects: Dataset) -> Dataset:
        labels = objects.text["label"]
        leaks = {}
        if not objects.picked:
            leaks = leaking_columns(objects.values, objects.columns or [], labels)
        objects = leave_out(objects, leaks)
        values = objects.values
        names = objects.columns or []
        warnings = separation_warnings(values, names, labels)
        lowest = np.fmin.reduce(values)
        highest = np.fmax.reduce(values)
        ends = np.isin(lowest, USUAL_CODES) | np.isin(highest, USUAL_CODES)
        for j in np.flatnonzero(ends):
            code = undeclared_code(values[:, j])
            if code is None:
                continue
            warning = (
                f"The feature {quoted(names[j])} holds {code:g}, far from its other "
                "values. If that is a code for a missing value, declare it in "
                f"missing_values (--missing-value={code:g})."
            )
            if abs(code) > 100 and not objects.picked:
                raise InvalidInputError(
                    f"{warning} If it is real, name the columns to use in "
                    "feature_names."
                )
            warnings.append(warning)
        return objects.with_notes(warnings)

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
        )


KIND = VectorKind()
