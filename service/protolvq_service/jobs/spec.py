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
    folder = input_folder(job_id)
    is_small = spec.dtype == "json" or values.nbytes < CHUNK_BYTES
    if is_small:
        storage.put(f"{folder}/values.bin", b"".join(chunks(values)))
    else:
        storage.put(f"{folder}/values.bin", chunks(values))
    storage.put(f"{folder}/order.json", spec.model_dump_json().encode())


def load_spec(storage: Storage, job_id: str) -> tuple[TrainingSpec, np.ndarray]:
    """Read a job's input: what is asked, and the objects' values."""
    folder = input_folder(job_id)
    spec = TrainingSpec.model_validate_json(storage.get(f"{folder}/order.json"))
    key = f"{folder}/values.bin"
    if spec.dtype == "json":
        rows = [orjson.loads(line) for line in storage.get(key).splitlines()]
        objects = find_kind(spec.kind).from_rows(rows, spec.ids, spec.columns, None)
        return spec, objects.values
    # Read into the array a chunk at a time, so that the data is in memory only once.
    values = np.empty(spec.shape, spec.dtype)
    buffer = values.data.cast("B")
    for start in range(0, len(buffer), CHUNK_BYTES):
        chunk = buffer[start : start + CHUNK_BYTES]
        chunk[:] = storage.get(key, start, len(chunk))
    return spec, values
