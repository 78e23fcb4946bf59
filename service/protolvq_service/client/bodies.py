"""The client's data, from arrays, data frames, paths or plain values, as a request."""

import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from protolvq.dataset.frames import plain
from protolvq.kinds.arguments import as_arguments
from protolvq.kinds.table import KINDS, find_kind

# Above this an array travels as .npy, which the service reads some fifty times faster than JSON.
_MOST_CELLS_AS_JSON = 30_000


class Request(NamedTuple):
    """A body. With files it is sent as multipart."""

    fields: Mapping[str, object]
    files: Mapping[str, Path | bytes]


def as_json(fields: Mapping[str, object]) -> bytes:
    """Encode fields that may hold arrays."""
    return json.dumps(plain(fields)).encode()


def build_request(given: Mapping[str, object], *, training: bool = False) -> Request:
    """Sort a method's keywords into fields and files."""
    fields, paths = as_arguments(given, training=training)
    files: dict[str, Path | bytes] = {**paths}
    for kind in KINDS:
        values = fields.get(kind)
        is_large = isinstance(values, np.ndarray) and values.size > _MOST_CELLS_AS_JSON and values.dtype.kind in "fiub"
        if is_large and find_kind(kind).is_table:
            np.save(buffer := io.BytesIO(), fields.pop(kind), allow_pickle=False)
            files[kind] = buffer.getvalue()
    return Request(fields, files)
