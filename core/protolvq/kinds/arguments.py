"""A Python caller's data, as the fields and files of a request.

The client and `protolvq.load` share this module.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from protolvq.dataset import frames
from protolvq.errors import InvalidInputError
from protolvq.kinds.inputs import find_kind
from protolvq.kinds.table import KINDS

FILE_FIELDS = (*KINDS, "covariates", "labels", "ids", "dictionary")
# These fields hold one value for each object, so each may be a series.
_PER_OBJECT = ("labels", "groups", "subgroups", "sites", "weights", "times", "totals")
# An array of more cells travels as a file.
_MOST_CELLS_AS_JSON = 30_000


class Arguments(NamedTuple):
    """A request's fields, which may still hold arrays, and its files."""

    fields: dict[str, Any]
    files: dict[str, Path]


def as_arguments(given: Mapping[str, object], *, training: bool = False) -> Arguments:
    """Sort keywords into fields and files.

    A frame's index becomes the ids, and its columns the names of the features.
    """
    fields: dict[str, Any] = {
        name: value for name, value in given.items() if value is not None
    }
    if isinstance(fields.get("validation"), Mapping):
        # A copy, since its series are replaced below.
        fields["validation"] = dict(fields["validation"])

    ids_are_index = False
    for kind in KINDS:
        data = fields.get(kind)
        if frames.is_frame(data) or frames.is_series(data):
            ids_are_index = "ids" not in fields and _has_index(data)
        _unpack_objects(fields, kind, training=training)

    files: dict[str, Path] = {}
    _split_dictionary(fields, files)
    for name in FILE_FIELDS:
        path = frames.as_path(fields.get(name))
        if path is not None:
            files[name] = path
            del fields[name]

    arguments = Arguments(fields, files)
    _key_series_by_id(arguments, always=ids_are_index)
    _unpack_side_tables(arguments, always=ids_are_index)
    return arguments


def _split_dictionary(fields: dict[str, Any], files: dict[str, Path]) -> None:
    """Take a dictionary's file from among its entries, and make a frame entries."""
    given = fields.get("dictionary")
    if not isinstance(given, list | tuple):
        given = [given] if frames.is_frame(given) else None
    if given is None:
        return
    entries: list[object] = []
    for item in given:
        path = frames.as_path(item)
        if path is not None and "dictionary" not in files:
            files["dictionary"] = path
        else:
            entries += frames.keyed_rows(item) if frames.is_frame(item) else [item]
    fields["dictionary"] = entries


def is_large_table(kind: str, values: object) -> bool:
    """Tell whether an array should travel as .npy.

    That is read some fifty times faster than JSON.
    """
    return (
        isinstance(values, np.ndarray)
        and values.size > _MOST_CELLS_AS_JSON
        and values.dtype.kind in "fiub"
        and find_kind(kind).is_table
    )


def _has_index(data: object) -> bool:
    """Tell a frame or series of pandas from one of a library without an index."""
    return hasattr(data, "isna")


def _unpack_objects(fields: dict[str, Any], kind: str, *, training: bool) -> None:
    """Put into `fields` the ids and names that come with the objects of one kind."""
    data = fields.get(kind)
    if frames.is_frame(data):
        _unpack_frame(fields, kind, training=training)
        return
    if frames.is_series(data):
        ids = frames.row_names(data)
        if ids:
            fields.setdefault("ids", ids)
        return
    path = frames.as_path(data)
    if path is not None and "ids" not in fields:
        from protolvq.kinds.matrix.files import ids_beside

        ids_file = ids_beside(path)
        if ids_file:
            fields["ids"] = ids_file


def _unpack_frame(fields: dict[str, Any], kind: str, *, training: bool) -> None:
    """Replace a frame of objects by its cells, and fill in `ids` and `columns`."""
    frame = fields[kind]
    reader = find_kind(kind)
    ids = frames.row_names(frame)
    columns = frames.column_names(frame)
    # New vectors may hold the meanings of codes, which only a model can read.
    may_hold_words = kind == "vectors" and not training and columns is not None
    if reader.has_text_cells or (may_hold_words and frames.has_text(frame)):
        fields[kind] = frames.keyed_rows(frame)
    else:
        fields[kind] = frames.numbers(frame, kind)
        if training and reader.is_pairwise and len(frame) == len(frame.columns):
            # Both sides of a square matrix name the same objects.
            ids = ids or columns
            if columns == ids:
                columns = None
        if columns is not None:
            fields.setdefault("columns", columns)
    if ids is not None:
        fields.setdefault("ids", ids)


def _key_series_by_id(arguments: Arguments, *, always: bool) -> None:
    """Replace each series of labels, groups and the like by its values, keyed by id.

    Unless `always`, that is done only where the index seems to hold the objects' ids.
    """
    for holder in (arguments.fields, arguments.fields.get("validation", {})):
        if not isinstance(holder, dict):
            continue
        for name in _PER_OBJECT:
            series = holder.get(name)
            if not frames.is_series(series):
                continue
            if always or _index_holds_ids(series, arguments):
                holder[name] = _by_id(name, series, frames.plain(series))


def _unpack_side_tables(arguments: Arguments, *, always: bool) -> None:
    """Replace frames of covariates and labels by rows, keyed by id as series are."""
    fields = arguments.fields
    # A frame of labels has a column for each class.
    for name in ("covariates", "labels"):
        table = fields.get(name)
        if not frames.is_frame(table):
            continue
        if _has_index(table) and (always or _index_holds_ids(table, arguments)):
            fields[name] = _by_id(name, table, frames.keyed_rows(table))
        else:
            fields[name] = frames.keyed_rows(table)


def _index_holds_ids(indexed: Any, arguments: Arguments) -> bool:
    """Tell whether the index of a series or frame can be joined to the objects' ids.

    Beside a bare array, a series or frame only has its order to go by.
    """
    index = frames.row_names(indexed)
    if index is None:
        return False
    if arguments.files:
        return True
    ids = frames.plain(arguments.fields.get("ids", []))
    return not set(index).isdisjoint(map(str, ids))


def _by_id(name: str, indexed: Any, values: list[Any]) -> dict[str, Any]:
    """Key `values` by the index of the series or frame that they came from."""
    if not indexed.index.is_unique:
        raise InvalidInputError(f"{name}: the index repeats an id")
    return dict(zip(map(str, indexed.index), values, strict=True))
