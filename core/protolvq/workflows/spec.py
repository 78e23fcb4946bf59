"""A checked training request. The service's queued jobs outlive upgrades, so this is a stored format.

Each version only adds fields and kinds of input to the one before.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
import orjson
from pydantic import BaseModel, JsonValue

from protolvq.dataset.cells import record_objects
from protolvq.dataset.objects import Dataset, Labelling
from protolvq.dataset.reading import Reading
from protolvq.kinds.inputs import KindName, find_kind
from protolvq.learn.covariates import covariate_table
from protolvq.learn.recipe import Recipe
from protolvq.measures.cohort import Cohort
from protolvq.prototypes.table import parse_params
from protolvq.workflows.requests import TrainOptions

CHUNK_BYTES = 8 << 20
StorageType = Literal["float32", "float64", "json"]


def storage_type(values: np.ndarray) -> StorageType:
    """Tell how values are stored: a table of floats as its bytes, and other objects as one line of JSON each."""
    return (
        "json"
        if values.dtype == object
        else "float32"
        if values.dtype == np.float32
        else "float64"
    )


def chunks(values: np.ndarray) -> Iterator[bytes]:
    """Give the stored bytes row by row, whatever the array's own order, and never all at once."""
    if (stored := storage_type(values)) == "json":
        return (
            orjson.dumps(each, lambda array: array.tolist(), orjson.OPT_APPEND_NEWLINE)
            for each in values
        )
    step = max(1, CHUNK_BYTES // values[0].nbytes)
    return (
        values[start : start + step].astype(stored, copy=False).tobytes()
        for start in range(0, len(values), step)
    )


class TrainingSpec(BaseModel):
    """`options` has every default filled in. `columns` are the values', and `feature_names` those the model keeps."""

    format_version: Literal[1, 2, 3] = 3
    kind: KindName
    shape: tuple[int, ...]
    dtype: StorageType
    ids: list[str]
    ids_generated: bool
    columns: list[str] | None = None
    feature_names: list[str] | None
    classes: list[str]
    positive: int
    labels: list[int]
    groups: list[int] | None
    covariate_names: list[str] | None = None
    covariates: list[list[JsonValue]] | None = None
    sites: list[str] | None = None
    masses: list[list[float]] | None = None
    picked: list[str] | None = None
    preparation: dict[str, JsonValue] | None = None
    unused_places: tuple[int, ...] = ()
    options: TrainOptions
    data_sha256: str = ""
    warnings: list[str] = []
    reading: Reading | None = None

    def recipe(self) -> Recipe:
        """Give the algorithm and its settings."""
        options = self.options
        assert options.algorithm is not None
        params = parse_params(options.algorithm, options.params)
        table = None
        if self.covariates is not None:
            cells = record_objects(
                "covariates", self.covariates, self.ids, self.covariate_names, None
            )
            table = covariate_table(cells, options.categorical)
        return Recipe(
            options.algorithm,
            params,
            self.positive,
            options.calibrate,
            options.unclassified_below,
            table,
        )

    def cohort(self, values: np.ndarray) -> Cohort:
        """Give the labelled objects, checked by their kind."""
        groups = None if self.groups is None else np.array(self.groups)
        cohort = find_kind(self.kind).cohort(
            Dataset(
                self.kind,
                values,
                self.ids,
                self.columns or self.feature_names,
                picked=self.picked,
                preparation=self.preparation,
            ),
            Labelling(np.array(self.labels), tuple(self.classes), groups),
            self.options.measure_options(),
        )
        return (
            cohort
            if self.masses is None
            else replace(cohort, masses_of_all=np.array(self.masses))
        )
