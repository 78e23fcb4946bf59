"""A table of records, with one row per object: any table, such as an export from REDCap or Excel."""

import re
from collections.abc import Collection
from itertools import chain

import numpy as np

from protolvq.dataset.cells import BOUND, check_size, is_gap
from protolvq.dataset.ids import check_names
from protolvq.dataset.objects import Dataset, as_text
from protolvq.dataset.reading import Notes, Reading
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.columns import LABEL_NAMES, id_place, locate, name_key, split_header
from protolvq.io.grid import Grid, fill_grid, refuse_sequences
from protolvq.io.headers import holds_numbers, names_an_id_column, peek
from protolvq.io.margins import without_summaries, without_units
from protolvq.io.metadata import labelled_ids
from protolvq.io.numbers import MissingCodes, Numbers, is_well_formed
from protolvq.io.sheet import read_sheet
from protolvq.io.source import Source

_REDCAP_OWN = re.compile(r"redcap_\w+|complete\?|event name|repeat inst(rument|ance)|survey (identifier|timestamp)")
_LONGEST_NUMBER = 15


def _grid(kind: str, source: Source, known_ids: Collection[str], notes: Notes) -> Grid:
    rows, separator = read_sheet(source.files[kind], source.limits, notes=notes)
    head, rest = peek(without_summaries(rows, notes, known_ids))
    refuse_sequences(head, kind)
    expected = [*LABEL_NAMES, *filter(None, [source.id_column, *source.roles.values()]), *(source.wanted or ())]
    header, (first, *body) = split_header(head, expected)
    notes.leave_rows(sum(not row.is_comment for row in head[: head.index(first)]), "above the table")
    if holds_numbers(header) and not set(expected) & set(header) and not names_an_id_column(header[0]):
        raise InvalidInputError(
            f"the first row holds numbers, but {kind} need a header that names the fields. Add one, or send the file "
            "as vectors or series."
        )

    def check(count: int) -> None:
        source.limits.check_shape(count, len(header) - 4)
        check_size(count, len(header), kind)

    return fill_grid(header, chain(without_units(body, notes), rest), separator, check)


def _id_place(grid: Grid, source: Source, taken: Collection[int], known_ids: Collection[str]) -> int | None:
    header = grid.header
    # Where another file has the named column, this one may call its ids otherwise.
    if source.id_column and (named := locate(header, {"id": source.id_column}, required=not known_ids)):
        return named["id"]
    place = id_place(header, grid.rows, taken, known_ids, source.remembered_id_column)
    if place is None or len(set(cells := grid.column(place))) == len(cells) or set(cells) & set(known_ids):
        return place
    # A first column of text that repeats is a category, unless its name says otherwise.
    if names_an_id_column(header[place]) and source.training and "group" not in source.roles:
        raise InvalidInputError(
            f"the column {quoted(header[place])} repeats its ids. If a patient has several rows, name it in "
            "group_column. Otherwise name another column in id_column, or remove the repeats."
        )
    return None


def _bookkeeping(grid: Grid) -> list[int]:
    """Find the columns that REDCap adds to an export. A form's status is 0, 1 or 2."""
    keys = [name_key(name) for name in grid.header]
    own = [i for i, key in enumerate(keys) if _REDCAP_OWN.fullmatch(key)]
    forms = [i for i, key in enumerate(keys) if key.endswith("_complete") and (own or keys[0] == "record_id")]
    return own + [i for i in forms if set(grid.column(i)) <= {"", "0", "1", "2"}]


def _cells(grid: Grid, places: list[int], as_text_only: Collection[str]) -> np.ndarray:
    """Give the columns' cells. In columns that are mostly numbers, those follow the file's one decimal mark."""
    values = np.array([grid.column(place) for place in places], object).T.copy()
    numeric: list[tuple[int, list[int]]] = []

    def describe(entry: int, position: int) -> str:
        field, rows = numeric[entry]
        return f"line {grid.rows[rows[position]].line}: column {quoted(grid.header[places[field]])}"

    numbers = Numbers(grid.separator, describe, " If that column holds codes, name it in categorical.")
    for field, column in enumerate(values.T):
        filled = {cell for cell in set(column) if not is_gap(cell)}
        bare = {cell: number for cell in filled if is_well_formed(number := BOUND.sub("", cell))}
        column[[cell not in filled for cell in column]] = None
        if 2 * len(bare) >= len(filled) and grid.header[places[field]] not in as_text_only:
            # A float would round a long code.
            bare = {cell: text for cell, text in bare.items() if not text.isdigit() or len(text) <= _LONGEST_NUMBER}
            numeric.append((field, [row for row, cell in enumerate(column) if cell in bare]))
            numbers.add([bare[cell] for cell in column if cell in bare])
    parsed = iter(numbers.finish().tolist())
    for field, rows in numeric:
        for row, number in zip(rows, parsed, strict=False):
            bound = BOUND.match(values[row, field])
            values[row, field] = bound[0] + as_text(number) if bound else number if np.isfinite(number) else str(number)
    return values


def read_records(kind: str, source: Source, known_ids: Collection[str] = ()) -> Dataset:
    """Read the file of the field `kind`. Every column without a role is a field, unless `source.wanted` picks some."""
    known_ids, notes = set(known_ids or labelled_ids(source)), Notes()
    grid = _grid(kind, source, known_ids, notes)
    header = grid.header
    places = locate(header, source.roles, required=False)
    wanted = {name_key(name): name for name in source.wanted or ()}
    picked = [i for i, name in enumerate(header) if name_key(name) in wanted]
    if source.training and (label := places.get("label")) in picked:
        raise InvalidInputError(f"{quoted(header[label])} is the label column, so it cannot be a field as well.")
    if (place := _id_place(grid, source, [*places.values(), *picked], known_ids)) is not None:
        places["id"] = place
    spare = [i for i in range(len(header)) if i not in places.values()]
    own = _bookkeeping(grid)
    fields = picked if wanted else [i for i in spare if header[i] and i not in own]
    exact = set(source.wanted or ())
    names = [header[i] if header[i] in exact else wanted.get(name_key(header[i]), header[i]) for i in fields]
    if lacking := [name for name in source.wanted or () if name not in names]:
        raise InvalidInputError(
            f"there is no column {listing(lacking)}. The columns are {listing(header, 40)}. Correct the name, or add "
            "the column, with empty cells where a value is missing."
        )
    if not fields:
        raise InvalidInputError(f"there are no fields beside {listing(header)}. Give each field a column.")
    check_names(names, "the names of the columns")
    codes = MissingCodes(source.missing_values)
    text = {role: codes.blanked(grid.column(place)) for role, place in places.items() if role != "id"}
    reading = Reading(layout="a table with one row per object", value_columns=names)
    reading.id_column, reading.label_column, reading.group_column = (
        header[places[role]] if role in places else None for role in ("id", "label", "group")
    )
    unused = [header[i] or f"column {i + 1}" for i in spare if i not in fields]
    notes.leave_columns(unused, "not asked for" if wanted else "nameless, or REDCap's own")
    ids = grid.column(places["id"]) if "id" in places else None
    objects = Dataset(kind, _cells(grid, fields, source.options.categorical or ()), ids, names, text, reading=reading)
    notes.add_to(objects)
    return objects
