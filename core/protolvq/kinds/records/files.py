"""A table of records, with one row per object: any table, such as an export from REDCap or Excel."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from protolvq.dataset.cells import BOUND, check_size, is_gap
from protolvq.dataset.ids import check_names, names_patients
from protolvq.dataset.objects import Dataset, as_text
from protolvq.dataset.reading import Notes
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.columns import locate, name_key
from protolvq.io.headers import holds_numbers, names_an_id_column
from protolvq.io.margins import without_units
from protolvq.io.numbers import Numbers, decimal_mark, is_number, is_well_formed
from protolvq.io.source import Source
from protolvq.io.table import Grid, expected_names, note_titles, read_table

_REDCAP_OWN = re.compile(
    r"redcap_\w+|complete\?|event name|repeat inst(rument|ance)|survey (identifier|timestamp)"
)
_LONGEST_NUMBER = 15


def _grid(kind: str, source: Source, notes: Notes) -> Grid:
    grid, rest = read_table(
        source.files[kind],
        source.limits,
        notes,
        expected := expected_names(source),
        names=source.known_ids,
    )
    note_titles(grid, notes)
    header = grid.header
    is_object = holds_numbers(header) or (
        header[0] in source.known_ids and any(map(is_number, header))
    )
    if (
        is_object
        and not set(expected) & set(header)
        and not names_an_id_column(header[0])
    ):
        raise InvalidInputError(
            f"the first row holds numbers, but {kind} need a header that names the fields. Add one, or send the file "
            "as vectors or series."
        )

    def check(count: int) -> None:
        source.limits.check_shape(count, len(header) - 4)
        check_size(count, len(header), kind)

    return replace(
        grid, rows=without_units(grid.rows, notes, source.known_ids)
    ).completed(rest, check)


def _roles(grid: Grid, source: Source, picked: list[int]) -> dict[str, int]:
    places, label = (
        grid.roles(source, picked),
        locate(grid.header, source.roles, required=False).get("label"),
    )
    if source.training and label in picked:
        raise InvalidInputError(
            f"{quoted(grid.header[label])} is the label column, so it cannot be a field as well."
        )
    keys = [name_key(name).replace(" ", "_") for name in grid.header]
    for place in (
        i
        for i, key in enumerate(keys)
        if key.endswith("repeat_instrument") and "label" in places
    ):
        if any(
            form and not label
            for form, label in zip(
                grid.column(place), grid.column(places["label"]), strict=True
            )
        ):
            raise InvalidInputError(
                f"some rows are further forms of a record, as {quoted(grid.header[place])} says, and have no label. "
                "Export one row for each record, or give every row its label."
            )
    if (
        "id" in places
        and len(set(cells := grid.column(places["id"]))) < len(cells)
        and set(cells).isdisjoint(source.known_ids)
    ):
        # A first column of text that repeats is a category, unless its name says otherwise.
        is_named = names_an_id_column(
            name := grid.header[places["id"]]
        ) or names_patients(name)
        if not source.id_column and not (
            is_named and source.training and "group" not in source.roles
        ):
            del places["id"]
    return places


def _bookkeeping(grid: Grid) -> list[int]:
    """Find the columns that REDCap adds to an export. A form's status is 0, 1 or 2."""
    keys = [name_key(name) for name in grid.header]
    own = [i for i, key in enumerate(keys) if _REDCAP_OWN.fullmatch(key)]
    forms = [
        i
        for i, key in enumerate(keys)
        if key.endswith("_complete") and (own or keys[0] == "record_id")
    ]
    return own + [i for i in forms if set(grid.column(i)) <= {"", "0", "1", "2"}]


def _cells(grid: Grid, places: list[int], as_text_only: Collection[str]) -> np.ndarray:
    """Give the columns' cells. Numbers follow the file's decimal mark, or their own column's where those differ."""
    values = np.array([grid.column(place) for place in places], object).T.copy()
    numeric: list[tuple[int, list[int]]] = []

    def describe(entries: list[int], entry: int, position: int) -> str:
        field, rows = numeric[entries[entry]]
        return f"line {grid.rows[rows[position]].line}: column {quoted(grid.header[places[field]])}"

    texts: list[list[str]] = []
    for field, column in enumerate(values.T):
        filled = {cell for cell in set(column) if not is_gap(cell)}
        bare = {
            cell: number
            for cell in filled
            if is_well_formed(number := BOUND.sub("", cell))
        }
        column[[cell not in filled for cell in column]] = None
        if (
            2 * len(bare) >= len(filled)
            and grid.header[places[field]] not in as_text_only
        ):
            # A float would round a long code.
            bare = {
                cell: text
                for cell, text in bare.items()
                if not text.isdigit() or len(text) <= _LONGEST_NUMBER
            }
            numeric.append(
                (field, [row for row, cell in enumerate(column) if cell in bare])
            )
            texts.append([bare[cell] for cell in column if cell in bare])
    marks = [decimal_mark(set(each)) for each in texts]
    marks = marks if {".", ","} <= set(marks) else [None] * len(marks)
    for mark in dict.fromkeys(marks):
        entries = [entry for entry, own in enumerate(marks) if own == mark]
        numbers = Numbers(
            grid.separator,
            partial(describe, entries),
            " If that column holds codes, name it in categorical.",
        )
        for entry in entries:
            numbers.add(texts[entry])
        parsed = iter(numbers.finish().tolist())
        for field, rows in (numeric[entry] for entry in entries):
            for row, number in zip(rows, parsed, strict=False):
                bound = BOUND.match(values[row, field])
                values[row, field] = (
                    bound[0] + as_text(number)
                    if bound
                    else number
                    if np.isfinite(number)
                    else str(number)
                )
    return values


def read_file(source: Source, kind: str = "records") -> Dataset:
    """Read the file of the field `kind`. Every column without a role is a field, unless `source.wanted` picks some."""
    grid = _grid(kind, source, notes := Notes())
    header = grid.header
    wanted = {name_key(name): name for name in source.wanted or ()}
    picked = [i for i, name in enumerate(header) if name_key(name) in wanted]
    places = _roles(grid, source, picked)
    spare = [i for i in range(len(header)) if i not in places.values()]
    own = _bookkeeping(grid)
    fields = picked if wanted else [i for i in spare if header[i] and i not in own]
    exact = set(source.wanted or ())
    names = [
        header[i] if header[i] in exact else wanted.get(name_key(header[i]), header[i])
        for i in fields
    ]
    if lacking := [name for name in source.wanted or () if name not in names]:
        raise InvalidInputError(
            f"there is no column {listing(lacking)}. The columns are {listing(header, 40)}. Correct the name, or add "
            "the column, with empty cells where a value is missing."
        )
    if not fields:
        raise InvalidInputError(
            f"there are no fields beside {listing(header)}. Give each field a column."
        )
    check_names(names, "the names of the columns")
    unused = [header[i] or f"column {i + 1}" for i in spare if i not in fields]
    notes.leave_columns(
        unused, "not asked for" if wanted else "nameless, or REDCap's own"
    )
    values, layout = (
        _cells(grid, fields, source.options.categorical or ()),
        "a table with one row per object",
    )
    return grid.dataset(
        kind, values, names, places, layout=layout, value_columns=names
    ).noting(*notes)
