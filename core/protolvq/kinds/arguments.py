"""A Python caller's data, as the fields and files of a request. The client and `protolvq.load` share it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from protolvq.dataset import frames
from protolvq.errors import InvalidInputError
from protolvq.kinds.inputs import find_kind
from protolvq.kinds.table import KINDS

FILE_FIELDS = (*KINDS, "covariates", "labels", "ids")
_PER_OBJECT = ("labels", "groups", "subgroups", "sites", "weights")


class Arguments(NamedTuple):
    """`fields` may still hold arrays."""

    fields: dict[str, Any]
    files: dict[str, Path]


def _open_frame(fields: dict[str, Any], kind: str, *, training: bool) -> None:
    frame, space = fields[kind], find_kind(kind)
    rows, columns = frames.row_names(frame), frames.column_names(frame)
    if space.has_text_cells:
        fields[kind] = frames.keyed_rows(frame)
    else:
        fields[kind] = frames.numbers(frame, kind)
        if training and space.is_pairwise and len(frame) == len(frame.columns):
            rows = rows or columns
            columns = None if columns == rows else columns
        if columns is not None:
            fields.setdefault("columns", columns)
    if rows is not None:
        fields.setdefault("ids", rows)


def _index_holds_ids(indexed: Any, arguments: Arguments) -> bool:
    """Beside a bare array, a series or frame only has its order to go by."""
    if (index := frames.row_names(indexed)) is None:
        return False
    return bool(arguments.files) or not set(index).isdisjoint(
        map(str, frames.plain(arguments.fields.get("ids", [])))
    )


def _by_id(name: str, indexed: Any, values: list[Any]) -> dict[str, Any]:
    if not indexed.index.is_unique:
        raise InvalidInputError(f"{name}: the index repeats an id")
    return dict(zip(map(str, indexed.index), values, strict=True))


def _join_by_index(arguments: Arguments, *, always: bool) -> None:
    fields = arguments.fields
    for holder in (fields, fields.get("validation", {})):
        for name in _PER_OBJECT if isinstance(holder, dict) else ():
            series = holder.get(name)
            if frames.is_series(series) and (
                always or _index_holds_ids(series, arguments)
            ):
                holder[name] = _by_id(name, series, frames.plain(series))
    # A frame of labels has a column for each class.
    for name in (
        name for name in ("covariates", "labels") if frames.is_frame(fields.get(name))
    ):
        table = fields[name]
        is_indexed = hasattr(table, "isna") and (
            always or _index_holds_ids(table, arguments)
        )
        fields[name] = (
            _by_id(name, table, frames.keyed_rows(table))
            if is_indexed
            else frames.keyed_rows(table)
        )


def as_arguments(given: Mapping[str, object], *, training: bool = False) -> Arguments:
    """Sort keywords into fields and files. A frame's index and columns become ids and names."""
    fields: dict[str, Any] = {
        name: value for name, value in given.items() if value is not None
    }
    if isinstance(fields.get("validation"), Mapping):
        fields["validation"] = dict(fields["validation"])
    by_index = False
    for kind in KINDS:
        data = fields.get(kind)
        if frames.is_frame(data) or frames.is_series(data):
            by_index = "ids" not in fields and hasattr(data, "isna")
        if frames.is_frame(data):
            _open_frame(fields, kind, training=training)
        elif frames.is_series(data) and (rows := frames.row_names(data)):
            fields.setdefault("ids", rows)
        elif (path := frames.as_path(data)) and "ids" not in fields:
            from protolvq.kinds.matrix.files import ids_beside

            if beside := ids_beside(path):
                fields["ids"] = beside
    files = {
        name: path for name in FILE_FIELDS if (path := frames.as_path(fields.get(name)))
    }
    arguments = Arguments(
        {name: value for name, value in fields.items() if name not in files}, files
    )
    _join_by_index(arguments, always=by_index)
    return arguments


def is_large_table(kind: str, values: object) -> bool:
    """Tell an array that should travel as .npy, which is read some fifty times faster than JSON."""
    return (
        isinstance(values, np.ndarray)
        and values.size > 30_000
        and values.dtype.kind in "fiub"
        and find_kind(kind).is_table
    )
