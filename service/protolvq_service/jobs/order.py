"""A checked training request, as it waits in storage. Queued jobs outlive upgrades, so this is a stored format.

Version 2 only adds fields and kinds of input to version 1.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import orjson
from protolvq.dataset.cells import record_objects
from protolvq.dataset.objects import Dataset, Labelling
from protolvq.dataset.reading import Reading
from protolvq.dataset.runtime import Runtime
from protolvq.kinds.table import KindName, find_kind
from protolvq.learn.covariates import covariate_table
from protolvq.learn.recipe import Recipe
from protolvq.measures.cohort import Cohort
from protolvq.prototypes.table import parse_params
from pydantic import BaseModel, JsonValue

from protolvq_service.schemas.requests import TrainOptions
from protolvq_service.store.job_records import input_folder
from protolvq_service.store.storage import Storage

_CHUNK_BYTES = 8 << 20
StorageType = Literal["float32", "float64", "json"]


def storage_type(values: np.ndarray) -> StorageType:
    """Tell how values are stored: a table of floats as its bytes, and other objects as one line of JSON each."""
    return "json" if values.dtype == object else "float32" if values.dtype == np.float32 else "float64"


def chunks(values: np.ndarray) -> Iterator[bytes]:
    """Give the stored bytes row by row, whatever the array's own order, and never all at once."""
    if (stored := storage_type(values)) == "json":
        return (orjson.dumps(each, lambda array: array.tolist(), orjson.OPT_APPEND_NEWLINE) for each in values)
    step = max(1, _CHUNK_BYTES // values[0].nbytes)
    return (values[start : start + step].astype(stored, copy=False).tobytes() for start in range(0, len(values), step))


class Order(BaseModel):
    """`options` has every default filled in. `columns` are the values', and `feature_names` those the model keeps."""

    format_version: Literal[1, 2] = 2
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
            cells = record_objects("covariates", self.covariates, self.ids, self.covariate_names, None)
            table = covariate_table(cells, options.categorical)
        return Recipe(options.algorithm, params, self.positive, options.calibrate, options.unclassified_below, table)

    def cohort(self, values: np.ndarray, runtime: Runtime) -> Cohort:
        """Give the labelled objects, checked by their kind."""
        groups = None if self.groups is None else np.array(self.groups)
        return find_kind(self.kind).cohort(
            Dataset(self.kind, values, self.ids, self.columns or self.feature_names),
            Labelling(np.array(self.labels), tuple(self.classes), groups),
            self.options.measure_options(),
            runtime,
        )


def save_order(storage: Storage, job_id: str, order: Order, values: np.ndarray) -> None:
    """Store a job's input."""
    is_small = order.dtype == "json" or values.nbytes < _CHUNK_BYTES
    storage.put(f"{input_folder(job_id)}/values.bin", b"".join(chunks(values)) if is_small else chunks(values))
    storage.put(f"{input_folder(job_id)}/order.json", order.model_dump_json().encode())


def load_order(storage: Storage, job_id: str) -> tuple[Order, np.ndarray]:
    """Read a job's input."""
    order = Order.model_validate_json(storage.get(f"{input_folder(job_id)}/order.json"))
    key = f"{input_folder(job_id)}/values.bin"
    if order.dtype == "json":
        rows = [orjson.loads(line) for line in storage.get(key).splitlines()]
        return order, find_kind(order.kind).from_rows(rows, order.ids, order.columns, None).values
    values = np.empty(order.shape, order.dtype)
    target = values.data.cast("B")
    for start in range(0, len(target), _CHUNK_BYTES):
        part = target[start : start + _CHUNK_BYTES]
        part[:] = storage.get(key, start, len(part))
    return order, values
