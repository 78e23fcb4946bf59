"""Files of feature vectors."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from protolvq.dataset.ids import name_key, positions
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Notes
from protolvq.errors import InvalidInputError
from protolvq.io.columns import LABEL_NAMES, names_columns
from protolvq.io.layouts.headings import names_features
from protolvq.io.layouts.layout import Context
from protolvq.io.layouts.reader import (
    has_samples_in_columns,
    open_table,
    with_findings,
    with_only_features,
    with_only_samples,
)
from protolvq.io.margins import without_units
from protolvq.io.row import Row
from protolvq.io.sheet import is_numbered_by_pandas
from protolvq.io.source import Source
from protolvq.io.table import Grid, array_objects, note_titles
from protolvq.kinds.vectors.features import (
    has_objects_in_columns,
    objects_in_columns,
    objects_in_rows,
)


class _Table(NamedTuple):
    """A table with its first rows in `grid`."""

    grid: Grid
    rest: Iterator[Row]
    has_header: bool


def read_features(kind: str, source: Source) -> Dataset:
    """Read the file of the field `kind` as a table of numbers."""
    objects = array_objects(kind, source)
    if objects is not None:
        return objects

    context = Context(kind, source, Notes())
    table = _open_table(context)
    if _is_turned(table.grid, context):
        grid, rest = with_only_samples(table.grid, table.rest, context)
        objects = objects_in_columns(kind, grid, rest, context.source, context.notes)
        layout = f"{context.layout_name} with one column per object"
    else:
        grid, rest = with_only_features(table.grid, table.rest, context)
        objects = objects_in_rows(kind, grid, rest, context.source, context.notes)
        layout = f"{context.layout_name} with one row per object"
    if not table.has_header:
        layout += " and no header"
    objects = with_findings(objects, context, layout)
    return objects.with_notes(value_columns=objects.columns or [])


def _is_turned(grid: Grid, context: Context) -> bool:
    if has_samples_in_columns(grid, context):
        return True
    return context.layout is None and has_objects_in_columns(grid, context.source)


def _open_table(context: Context) -> _Table:
    """Read a table's first rows, without a tool's wrapping, titles and units."""
    source = context.source
    features = source.wanted or ()
    names = {*source.known_ids, *features}
    expected = [*_role_names(source), *features]
    grid, rest = open_table(context, source.limits, expected, names)

    # The layout may have found the labels.
    roles = _role_names(context.source)
    is_headed = context.layout is not None or names_features(grid.header[0])
    has_header = is_headed or names_columns(
        grid.header, roles, source.wanted, grid.rows, source.known_ids
    )
    if not has_header:
        grid = grid.headerless()
    note_titles(grid, context.notes)
    if has_header:
        # A row that bears the name of an object, a feature or a role holds no units.
        role_keys = {name_key(role) for role in roles}
        role_rows = {row.name for row in grid.rows if name_key(row.name) in role_keys}
        rows = without_units(grid.rows, context.notes, names | role_rows)
        grid = replace(grid, rows=rows)
    return _Table(grid, rest, has_header)


def _role_names(source: Source) -> list[str]:
    named_columns = filter(None, [source.id_column, *source.roles.values()])
    return [*LABEL_NAMES, *named_columns]


def read_file(source: Source, kind: str = "vectors") -> Dataset:
    """Read a table of numbers, and see that objects without ids cannot be mistaken."""
    objects = read_features(kind, source)
    if objects.ids is not None:
        _check_has_all_features(objects, source)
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


def _check_has_all_features(objects: Dataset, source: Source) -> None:
    """Refuse a file whose lines are not objects, if it lacks a model's feature.

    A batch tries a file's first lines by themselves. They must not pass for whole
    objects where the remaining features stand further down.
    """
    is_plain = objects.reading.layout.startswith("a table with one row per object")
    if source.training or is_plain or not (source.wanted and objects.columns):
        return
    positions(source.wanted, objects.columns, "the model's features", "the file")
