"""A job's input, as it waits in storage."""

import numpy as np
import orjson
from protolvq.kinds.inputs import find_kind
from protolvq.workflows.order import CHUNK_BYTES, Order, chunks

from protolvq_service.store.job_records import input_folder
from protolvq_service.store.storage import Storage


def save_order(storage: Storage, job_id: str, order: Order, values: np.ndarray) -> None:
    """Store a job's input."""
    is_small = order.dtype == "json" or values.nbytes < CHUNK_BYTES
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
    for start in range(0, len(target), CHUNK_BYTES):
        part = target[start : start + CHUNK_BYTES]
        part[:] = storage.get(key, start, len(part))
    return order, values
