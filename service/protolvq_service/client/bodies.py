"""The client's data, from arrays, data frames, paths or plain values, as a request."""

import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from protolvq.dataset.frames import plain
from protolvq.kinds.arguments import as_arguments, is_large_table
from protolvq.kinds.table import KINDS


class Request(NamedTuple):
    """A body. With files it is sent as multipart."""

    fields: Mapping[str, object]
    files: Mapping[str, Path | bytes]


def as_json(fields: Mapping[str, object]) -> bytes:
    """Encode fields that may hold arrays."""
    return json.dumps(plain(fields)).encode()


def _zipped(folder: Path) -> bytes:
    with zipfile.ZipFile(
        buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        for file in sorted(each for each in folder.rglob("*") if each.is_file()):
            archive.write(file, file.relative_to(folder))
    return buffer.getvalue()


def build_request(given: Mapping[str, object], *, training: bool = False) -> Request:
    """Sort a method's keywords into fields and files."""
    fields, paths = as_arguments(given, training=training)
    files: dict[str, Path | bytes] = {
        name: _zipped(path) if path.is_dir() else path for name, path in paths.items()
    }
    for kind in KINDS:
        if is_large_table(kind, fields.get(kind)):
            np.save(buffer := io.BytesIO(), fields.pop(kind), allow_pickle=False)
            files[kind] = buffer.getvalue()
    return Request(fields, files)
