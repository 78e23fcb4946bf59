"""Files of feature vectors."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from protolvq.dataset.ids import name_key
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Notes
from protolvq.errors import InvalidInputError
from protolvq.io.columns import LABEL_NAMES, names_columns
from protolvq.io.exports import GEO, plain_table
from protolvq.io.margins import without_units
from protolvq.io.row import Row
from protolvq.io.sheet import is_numbered_by_pandas
from protolvq.io.source import Source
from protolvq.io.table import Grid, array_objects, note_titles, read_table
from protolvq.kinds.vectors.features import (
    has_objects_in_columns,
    objects_in_columns,
    objects_in_rows,
)


class _Table(NamedTuple):
    """A table with its first rows in `grid`, and the name of the format it came in."""

    grid: Grid
    rest: Iterator[Row]
    layout: str
    has_header: bool


def read_features(kind: str, source: Source) -> Dataset:
    """Read the file of the field `kind` as a table of numbers."""
    objects = array_objects(kind, source)
    if objects is not None:
        return objects

    notes = Notes()
    table = _open_table(kind, source, notes)
    if table.layout == GEO or has_objects_in_columns(table.grid, source):
        objects = objects_in_columns(kind, table.grid, table.rest, source, notes)
        layout = f"{table.layout} with one column per object"
    else:
        objects = objects_in_rows(kind, table.grid, table.rest, source, notes)
        layout = f"{table.layout} with one row per object"
    if not table.has_header:
        layout += " and no header"
    return objects.with_notes(
        *notes, layout=layout, value_columns=objects.columns or []
    )


def _open_table(kind: str, source: Source, notes: Notes) -> _Table:
    """Read a table's first rows, without a tool's wrapping, titles and units."""
    features = source.wanted or ()
    named_columns = filter(None, [source.id_column, *source.roles.values()])
    roles = [*LABEL_NAMES, *named_columns]
    names = {*source.known_ids, *features}
    layout = ""

    def unwrap(rows: Iterator[Row]) -> Iterator[Row]:
        nonlocal layout
        layout, rows = plain_table(rows, features, notes)
        return rows

    path = source.files[kind]
    expected = [*roles, *features]
    grid, rest = read_table(
        path, source.limits, notes, expected, names=names, unwrap=unwrap
    )
    has_header = names_columns(
        grid.header, roles, source.wanted, grid.rows, source.known_ids
    )
    if not has_header:
        grid = grid.headerless()
    note_titles(grid, notes)
    if has_header:
        # A row that bears the name of an object, a feature or a role holds no units.
        role_keys = {name_key(role) for role in roles}
        role_rows = {row.name for row in grid.rows if name_key(row.name) in role_keys}
        grid = replace(grid, rows=without_units(grid.rows, notes, names | role_rows))
    return _Table(grid, rest, layout, has_header)


def read_file(source: Source, kind: str = "vectors") -> Dataset:
    """Read a table of numbers, and see that objects without ids cannot be mistaken."""
    objects = read_features(kind, source)
    if objects.ids is not None:
        return objects

    positions_are_known = set(source.known_ids) >= set(objects.names)
    if positions_are_known and is_numbered_by_pandas(source.files[kind]):
        return replace(objects, ids=objects.names)
    if source.id_column_is_elsewhere:
        raise InvalidInputError(
            f"id_column: there is no column {source.id_column!r}, and no other holds "
            "the labels file's ids."
        )

    has_ids_elsewhere = "ids" in source.files or "labels" in source.files
    if source.training or not objects.reading.left_out or has_ids_elsewhere:
        return objects
    warning = (
        "No column of ids was found, so the rows are numbered from 0. If one of the "
        "unused columns holds the ids, name it in id_column (--id-column)."
    )
    return objects.with_notes([warning])
