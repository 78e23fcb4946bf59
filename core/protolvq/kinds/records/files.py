"""A table of records, with one row per object: any export from REDCap or Excel, say."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from protolvq.dataset.cells import check_size
from protolvq.dataset.ids import check_names, name_key, names_patients, suggests_ids
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Notes
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.columns import locate
from protolvq.io.headers import holds_numbers, names_an_id_column
from protolvq.io.layouts.layout import Context
from protolvq.io.layouts.reader import (
    has_samples_in_columns,
    open_table,
    with_findings,
    with_only_features,
    with_only_samples,
)
from protolvq.io.margins import without_units
from protolvq.io.numbers import is_number
from protolvq.io.row import Row
from protolvq.io.source import Source
from protolvq.io.table import Grid, expected_names, note_titles, read_table
from protolvq.kinds.records.cells import read_cells
from protolvq.kinds.vectors.features import as_wanted

_REDCAP_HEADING = re.compile(
    r"redcap_\w+|complete\?|event name|repeat inst(rument|ance)"
    r"|survey (identifier|timestamp)"
)
# This column of REDCap's names each record's site, and so is asked about.
_REDCAP_SITE = "redcap_data_access_group"
_FORM_STATUSES = {"", "0", "1", "2"}
# So many columns, such as those of ids and labels, do not count towards the limit.
_ROLE_COLUMNS = 4
# Text with so many different values, in this share of the rows, is no category.
_FEWEST_IDS = 5
_SHARE_DISTINCT = 0.8
_MOST_BATCHES = 10
# The heading that the ids get when a table is turned round.
_TURNED_IDS = "sample id"


def read_file(source: Source, kind: str = "records") -> Dataset:
    """Read the file of the field `kind`.

    Every column without a role is a field, unless `source.wanted` picks some.
    """
    notes = Notes()
    context = Context(kind, source, notes)
    grid, is_turned = _read_grid(context)
    source = context.source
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
    objects = grid.dataset(kind, values, names, places, value_columns=names)
    if is_turned:
        # In the file, the ids are the header and not a column.
        objects = objects.with_notes(id_column=None)
    side = "column" if is_turned else "row"
    layout = f"{context.layout_name} with one {side} per object"
    return with_findings(objects, context, layout)


def _read_grid(context: Context) -> tuple[Grid, bool]:
    """Read the whole table with a row for each object, and tell if it was turned."""
    source = context.source
    kind = context.kind
    expected = expected_names(source)
    # A tool's layout, and a pattern of samples, concern the objects' own file.
    holds_objects = kind == "records"
    if holds_objects:
        grid, rest = open_table(context, source.limits, expected, source.known_ids)
    else:
        path = source.files[kind]
        grid, rest = read_table(
            path, source.limits, context.notes, expected, names=source.known_ids
        )
    note_titles(grid, context.notes)
    if holds_objects and has_samples_in_columns(grid, context):
        return _turned(grid, rest, context), True
    if not context.layout and _is_an_object(grid.header, expected, source.known_ids):
        raise InvalidInputError(
            f"the first row holds numbers, but {kind} need a header that names the "
            "fields. Add one, or send the file as vectors or series."
        )
    grid, rest = with_only_features(grid, rest, context)
    width = len(grid.header)

    def check_row_count(count: int) -> None:
        source.limits.check_shape(count, width - _ROLE_COLUMNS)
        check_size(count, width, kind)

    rows = without_units(grid.rows, context.notes, source.known_ids)
    return replace(grid, rows=rows).completed(rest, check_row_count), False


def _turned(grid: Grid, rest: Iterable[Row], context: Context) -> Grid:
    """Read a table that has a column for each object, and turn it round."""
    grid, rest = with_only_samples(grid, rest, context)
    n_objects = len(grid.header) - 1

    def check_field_count(count: int) -> None:
        context.source.limits.check_shape(n_objects, count - _ROLE_COLUMNS)
        check_size(n_objects, count, context.kind)

    grid = replace(grid, header=[_TURNED_IDS, *grid.header[1:]])
    # A column of ids that the sender names is the labels file's.
    context.source = replace(context.source, id_column=_TURNED_IDS)
    return grid.completed(rest, check_field_count).transposed()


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

    A first column of text is a category if it repeats often, unless its name or the
    model says otherwise.
    """
    cells = grid.column(id_place)
    distinct = set(cells)
    if len(distinct) == len(cells):
        return False
    if source.id_column or not distinct.isdisjoint(source.known_ids):
        return False
    name = grid.header[id_place]
    is_as_before = name_key(name) == name_key(source.remembered_id_column or "")
    # A few values under a name such as `ward_id` are no ids.
    is_batch = len(distinct) <= min(_MOST_BATCHES, len(cells) / 3)
    if is_batch and not is_as_before and not names_patients(name, or_records=True):
        return True
    if is_as_before or names_an_id_column(name) or suggests_ids(name):
        # Once the groups are known, it may name the patients among whom they repeat.
        return "group" in source.roles or not any(cells)
    is_nearly_distinct = len(distinct) >= max(_FEWEST_IDS, _SHARE_DISTINCT * len(cells))
    return not is_nearly_distinct or "group" in source.roles


def _redcap_columns(grid: Grid) -> list[int]:
    """Find the columns that REDCap adds to an export, such as each form's status."""
    keys = [name_key(name) for name in grid.header]
    places = [i for i, key in enumerate(keys) if _REDCAP_HEADING.fullmatch(key)]
    is_redcap = bool(places) or keys[0] == "record_id"
    places = [place for place in places if keys[place] != _REDCAP_SITE]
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
