"""A table of records, with one row per object: any export from REDCap or Excel, say."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from protolvq.dataset.cells import check_size
from protolvq.dataset.ids import check_names, name_key, names_patients
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Notes
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.columns import locate
from protolvq.io.headers import holds_numbers, names_an_id_column
from protolvq.io.margins import without_units
from protolvq.io.numbers import is_number
from protolvq.io.source import Source
from protolvq.io.table import Grid, expected_names, note_titles, read_table
from protolvq.kinds.records.cells import read_cells
from protolvq.kinds.vectors.features import as_wanted

_REDCAP_HEADING = re.compile(
    r"redcap_\w+|complete\?|event name|repeat inst(rument|ance)"
    r"|survey (identifier|timestamp)"
)
_FORM_STATUSES = {"", "0", "1", "2"}
# So many columns, such as those of ids and labels, do not count towards the limit.
_ROLE_COLUMNS = 4


def read_file(source: Source, kind: str = "records") -> Dataset:
    """Read the file of the field `kind`.

    Every column without a role is a field, unless `source.wanted` picks some.
    """
    notes = Notes()
    grid = _read_grid(kind, source, notes)
    header = grid.header
    wanted = source.wanted or ()
    wanted_keys = {name_key(name) for name in wanted}
    picked = [i for i, name in enumerate(header) if name_key(name) in wanted_keys]
    places = _roles(grid, source, picked)
    spare = [i for i in range(len(header)) if i not in places.values()]

    if wanted:
        fields = picked
        why_unused = "not asked for"
    else:
        bookkeeping = _redcap_columns(grid)
        fields = [i for i in spare if header[i] and i not in bookkeeping]
        why_unused = "nameless, or REDCap's own"
    names = _field_names(header, fields, wanted)
    unused = [header[i] or f"column {i + 1}" for i in spare if i not in fields]
    notes.leave_columns(unused, why_unused)

    values = read_cells(grid, fields, categorical=source.options.categorical or ())
    layout = "a table with one row per object"
    objects = grid.dataset(
        kind, values, names, places, layout=layout, value_columns=names
    )
    return objects.with_notes(*notes)


def _read_grid(kind: str, source: Source, notes: Notes) -> Grid:
    """Read the whole table, which must have a header."""
    expected = expected_names(source)
    grid, rest = read_table(
        source.files[kind], source.limits, notes, expected, names=source.known_ids
    )
    note_titles(grid, notes)
    header = grid.header
    if _is_an_object(header, expected, source.known_ids):
        raise InvalidInputError(
            f"the first row holds numbers, but {kind} need a header that names the "
            "fields. Add one, or send the file as vectors or series."
        )

    def check_row_count(count: int) -> None:
        source.limits.check_shape(count, len(header) - _ROLE_COLUMNS)
        check_size(count, len(header), kind)

    rows = without_units(grid.rows, notes, source.known_ids)
    return replace(grid, rows=rows).completed(rest, check_row_count)


def _is_an_object(
    first_row: list[str], expected: Collection[str], known_ids: Collection[str]
) -> bool:
    """Tell whether the row that was taken for the header holds an object's values."""
    if set(expected) & set(first_row) or names_an_id_column(first_row[0]):
        return False
    if holds_numbers(first_row):
        return True
    return first_row[0] in known_ids and any(map(is_number, first_row))


def _roles(grid: Grid, source: Source, picked: list[int]) -> dict[str, int]:
    """Find the columns of ids, labels and groups. `picked` are the wanted fields."""
    places = grid.roles(source, picked)
    label_place = locate(grid.header, source.roles, required=False).get("label")
    if source.training and label_place in picked:
        raise InvalidInputError(
            f"{quoted(grid.header[label_place])} is the label column, so it cannot be "
            "a field as well."
        )
    if "label" in places:
        _refuse_unlabelled_forms(grid, places["label"])
    if "id" in places and _is_a_category(grid, places["id"], source):
        del places["id"]
    return places


def _refuse_unlabelled_forms(grid: Grid, label_place: int) -> None:
    """Refuse the rows without a label that REDCap adds for a repeating instrument."""
    for place, name in enumerate(grid.header):
        if not name_key(name).replace(" ", "_").endswith("repeat_instrument"):
            continue
        pairs = zip(grid.column(place), grid.column(label_place), strict=True)
        if any(form and not label for form, label in pairs):
            raise InvalidInputError(
                f"some rows are further forms of a record, as {quoted(name)} says, and "
                "have no label. Export one row for each record, or give every row its "
                "label."
            )


def _is_a_category(grid: Grid, id_place: int, source: Source) -> bool:
    """Tell whether the column that was taken for the ids is a field after all.

    A first column of text that repeats is a category, unless its name says otherwise.
    """
    cells = grid.column(id_place)
    distinct = set(cells)
    if len(distinct) == len(cells):
        return False
    if source.id_column or not distinct.isdisjoint(source.known_ids):
        return False
    name = grid.header[id_place]
    is_named_as_ids = names_an_id_column(name) or names_patients(name)
    ids_may_repeat = source.training and "group" not in source.roles
    return not (is_named_as_ids and ids_may_repeat)


def _redcap_columns(grid: Grid) -> list[int]:
    """Find the columns that REDCap adds to an export, such as each form's status."""
    keys = [name_key(name) for name in grid.header]
    places = [i for i, key in enumerate(keys) if _REDCAP_HEADING.fullmatch(key)]
    is_redcap = bool(places) or keys[0] == "record_id"
    if not is_redcap:
        return []
    for place, key in enumerate(keys):
        if key.endswith("_complete") and set(grid.column(place)) <= _FORM_STATUSES:
            places.append(place)
    return places


def _field_names(
    header: list[str], fields: list[int], wanted: Sequence[str]
) -> list[str]:
    """Name the fields as they are wanted, and refuse a table that lacks some."""
    names = as_wanted([header[place] for place in fields], wanted)
    lacking = [name for name in wanted if name not in names]
    if lacking:
        raise InvalidInputError(
            f"there is no column {listing(lacking)}. The columns are "
            f"{listing(header, 40)}. Correct the name, or add the column, with empty "
            "cells where a value is missing."
        )
    if not fields:
        raise InvalidInputError(
            f"there are no fields beside {listing(header)}. Give each field a column."
        )
    check_names(names, "the names of the columns")
    return names
