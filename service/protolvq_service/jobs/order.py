"""A checked training request, as it waits in storage. Queued jobs outlive upgrades, so this is a stored format."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from protolvq.arrays import Floats
from protolvq.cohort import Cohort
from protolvq.params import parse_params
from protolvq.training import Recipe, matrix_cohort, vector_cohort
from pydantic import BaseModel

from protolvq_service.schemas.requests import TrainOptions
from protolvq_service.store.job_records import input_folder
from protolvq_service.store.storage import Storage

_CHUNK_BYTES = 8 << 20


def chunks(values: Floats) -> Iterator[bytes]:
    """Row by row, whatever the array's own order, and never all at once."""
    step = max(1, _CHUNK_BYTES // values[0].nbytes)
    return (values[start : start + step].tobytes() for start in range(0, len(values), step))


class Order(BaseModel):
    """`options` has every default filled in."""

    format_version: Literal[1] = 1
    kind: Literal["dissimilarities", "vectors"]
    shape: tuple[int, int]
    dtype: Literal["float32", "float64"]
    ids: list[str]
    ids_generated: bool
    feature_names: list[str] | None
    classes: list[str]
    positive: int
    labels: list[int]
    groups: list[int] | None
    options: TrainOptions
    data_sha256: str = ""
    warnings: list[str] = []

    def recipe(self) -> Recipe:
        options = self.options
        assert options.algorithm is not None
        params = parse_params(options.algorithm, options.params)
        return Recipe(options.algorithm, params, self.positive, options.calibrate, options.unclassified_below)

    def cohort(self, values: Floats) -> Cohort:
        labels, groups = np.array(self.labels), None if self.groups is None else np.array(self.groups)
        if self.kind == "dissimilarities":
            return matrix_cohort(values, labels, self.classes, groups, self.ids)
        return vector_cohort(
            values,
            labels,
            self.classes,
            groups,
            self.ids,
            self.feature_names,
            metric=self.options.metric or "sqeuclidean",
            standardize=bool(self.options.standardize),
            impute=self.options.impute is not None,
        )


def save_order(storage: Storage, job_id: str, order: Order, values: Floats) -> None:
    storage.put(
        f"{input_folder(job_id)}/values.bin",
        values.tobytes() if values.nbytes < _CHUNK_BYTES else chunks(values),
    )
    storage.put(f"{input_folder(job_id)}/order.json", order.model_dump_json().encode())


def load_order(storage: Storage, job_id: str) -> tuple[Order, Floats]:
    order = Order.model_validate_json(storage.get(f"{input_folder(job_id)}/order.json"))
    values = np.empty(order.shape, order.dtype)
    target = values.data.cast("B")
    for start in range(0, len(target), _CHUNK_BYTES):
        part = target[start : start + _CHUNK_BYTES]
        part[:] = storage.get(f"{input_folder(job_id)}/values.bin", start, len(part))
    return order, values
