"""A job's input, as it waits in storage."""

import numpy as np
import orjson
from protolvq.kinds.inputs import find_kind
from protolvq.workflows.spec import CHUNK_BYTES, TrainingSpec, chunks

from protolvq_service.store.job_records import input_folder
from protolvq_service.store.storage import Storage


def save_spec(
    storage: Storage, job_id: str, spec: TrainingSpec, values: np.ndarray
) -> None:
    """Store a job's input."""
    is_small = spec.dtype == "json" or values.nbytes < CHUNK_BYTES
    storage.put(
        f"{input_folder(job_id)}/values.bin",
        b"".join(chunks(values)) if is_small else chunks(values),
    )
    storage.put(f"{input_folder(job_id)}/order.json", spec.model_dump_json().encode())


def load_spec(storage: Storage, job_id: str) -> tuple[TrainingSpec, np.ndarray]:
    """Read a job's input."""
    spec = TrainingSpec.model_validate_json(
        storage.get(f"{input_folder(job_id)}/order.json")
    )
    key = f"{input_folder(job_id)}/values.bin"
    if spec.dtype == "json":
        rows = [orjson.loads(line) for line in storage.get(key).splitlines()]
        return spec, find_kind(spec.kind).from_rows(
            rows, spec.ids, spec.columns, None
        ).values
    values = np.empty(spec.shape, spec.dtype)
    target = values.data.cast("B")
    for start in range(0, len(target), CHUNK_BYTES):
        part = target[start : start + CHUNK_BYTES]
        part[:] = storage.get(key, start, len(part))
    return spec, values
