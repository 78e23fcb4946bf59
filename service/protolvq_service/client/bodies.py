"""The client's data, from arrays, data frames, paths or plain values, as a request."""

import io
import json
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from protolvq.dataset.frames import is_frame, is_series, plain
from protolvq.io.archives import name_as_text
from protolvq.io.id_column import are_row_numbers
from protolvq.kinds.arguments import as_arguments, is_large_table
from protolvq.kinds.table import KINDS


class Request(NamedTuple):
    """A body. With files it is sent as multipart."""

    fields: Mapping[str, object]
    files: Mapping[str, Path | bytes]


def as_json(fields: Mapping[str, object]) -> bytes:
    """Encode fields that may hold arrays."""
    return json.dumps(plain(fields)).encode()


def build_request(given: Mapping[str, object], *, training: bool = False) -> Request:
    """Sort a method's keywords into fields and files.

    A folder travels as a zip archive, and a large array as a .npy file.
    """
    fields, paths = as_arguments(given, training=training)
    files: dict[str, Path | bytes] = {
        name: _zipped(path) if path.is_dir() else path for name, path in paths.items()
    }
    for kind in KINDS:
        if is_large_table(kind, fields.get(kind)):
            buffer = io.BytesIO()
            np.save(buffer, fields.pop(kind), allow_pickle=False)
            files[kind] = buffer.getvalue()
    return Request(fields, files)


def index_numbers_rows(data: Any) -> bool | None:
    """Tell whether a pandas index holds row numbers. None for data without one."""
    if not (is_frame(data) or is_series(data)) or not hasattr(data, "isna"):
        return None
    index = data.index
    # pandas numbers rows with integers, so an index of texts was set on purpose.
    is_set = index.name is None and index.dtype.kind not in "iu"
    heading = None if is_set else str(index.name or "")
    return are_row_numbers(list(map(str, index)), heading)


def prediction_request(model: str, options: Mapping[str, object]) -> Request:
    """Make the body of a prediction. Only the client sees what an index is called."""
    given = {"model": model, **options}
    is_said = given.get("ids") is not None or given.get("row_numbers") is not None
    for kind in KINDS:
        if given.get(kind) is not None and not is_said:
            given["row_numbers"] = index_numbers_rows(given[kind])
    return build_request(given)


def ids_request(ids: Iterable[str | int]) -> Request:
    """Make a body that lists ids. A string is one id, and not a list of letters."""
    listed = [ids] if isinstance(ids, str) else list(ids)
    return Request({"ids": listed}, files={})


def _zipped(folder: Path) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in sorted(folder.rglob("*")):
            name = name_as_text(path.relative_to(folder).as_posix())
            if path.is_file():
                archive.write(path, name)
            elif path.is_symlink():
                # It is not followed, and the service then names it as left out.
                archive.writestr(name, b"")
    return buffer.getvalue()
