"""Files of feature vectors."""

from collections.abc import Iterator
from dataclasses import replace

from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Notes
from protolvq.errors import InvalidInputError
from protolvq.io.columns import LABEL_NAMES, name_key, names_columns
from protolvq.io.exports import GEO, plain_table
from protolvq.io.margins import without_units
from protolvq.io.row import Row
from protolvq.io.sheet import is_numbered_by_pandas
from protolvq.io.source import Source
from protolvq.io.table import array_objects, note_titles, read_table
from protolvq.kinds.vectors.features import (
    has_objects_in_columns,
    objects_in_columns,
    objects_in_rows,
)


def read_features(kind: str, source: Source) -> Dataset:
    """Read the file of the field `kind` as a table of numbers."""
    if (found := array_objects(kind, source)) is not None:
        return found
    features, notes, layout = source.wanted or (), Notes(), ""
    roles = [*LABEL_NAMES, *filter(None, [source.id_column, *source.roles.values()])]

    def unwrap(rows: Iterator[Row]) -> Iterator[Row]:
        nonlocal layout
        layout, rows = plain_table(rows, features, notes)
        return rows

    names = {*source.known_ids, *features}
    grid, rest = read_table(
        source.files[kind],
        source.limits,
        notes,
        [*roles, *features],
        names=names,
        unwrap=unwrap,
    )
    is_headed = names_columns(
        grid.header, roles, source.wanted, grid.rows, source.known_ids
    )
    note_titles(grid := grid if is_headed else grid.headerless(), notes)
    if is_headed:
        real = {
            *names,
            *(
                row.name
                for row in grid.rows
                if name_key(row.name) in map(name_key, roles)
            ),
        }
        grid = replace(grid, rows=without_units(grid.rows, notes, real))
    is_turned = layout == GEO or has_objects_in_columns(grid, source)
    objects = (objects_in_columns if is_turned else objects_in_rows)(
        kind, grid, rest, source, notes
    )
    layout += (
        f" with one {'column' if is_turned else 'row'} per object"
        + " and no header" * (not is_headed)
    )
    return objects.noting(*notes, layout=layout, value_columns=objects.columns or [])


def read_file(source: Source, kind: str = "vectors") -> Dataset:
    """Read a table of numbers, and see to it that objects without ids cannot be mistaken."""
    if (objects := read_features(kind, source)).ids is not None:
        return objects
    if set(source.known_ids) >= set(objects.names) and is_numbered_by_pandas(
        source.files[kind]
    ):
        return replace(objects, ids=objects.names)
    if source.id_column_is_elsewhere:
        raise InvalidInputError(
            f"id_column: there is no column {source.id_column!r}, and no other holds the labels file's ids."
        )
    if (
        source.training
        or not objects.reading.left_out
        or source.files.keys() & {"ids", "labels"}
    ):
        return objects
    warning = (
        "No column of ids was found, so the rows are numbered from 0. If one of the unused columns holds the ids, "
        "name it in id_column (--id-column)."
    )
    return objects.noting([warning])
