"""Takes off what particular tools write around a plain table."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain

from protolvq.dataset.ids import name_key
from protolvq.dataset.reading import Notes
from protolvq.io.headers import holds_numbers, peek
from protolvq.io.numbers import is_text
from protolvq.io.pairs import find_pairs
from protolvq.io.row import Row

GEO = "a GEO series matrix"

# A tool is recognised by the names of so many first rows.
_ROWS_TO_TELL = 12
# A row of Olink's is told from a description by so many cells after its name.
_CELLS_TO_TELL = 20
# The places of "label" and "numOtus" in mothur's shared file.
_MOTHUR_COLUMNS = (0, 2)

# Clustal writes a colon after a row's number.
_ROW_NUMBER = re.compile(r"\d+:?")
_ROW_NUMBER_NAMES = ("", "unnamed: 0", "x", "...1", "index", "row")


def plain_table(
    rows: Iterator[Row], wanted: Collection[str], notes: Notes
) -> tuple[str, Iterator[Row]]:
    """Give the layout's name, and the rows of a table of features.

    Columns that are `wanted` always stay.
    """
    head, rest = peek(rows)
    names = [row.name for row in head[:_ROWS_TO_TELL]]
    if names[0].startswith(("!Series_", "!Sample_", "!series_matrix")):
        return GEO, _geo_table(chain(head, rest), notes)
    if "Assay" in names and "OlinkID" in names:
        return "an Olink wide export", _olink_table(head, rest, notes)
    if is_mothur_header(head[0].cells):
        return "a mothur shared file", _mothur_table(head, rest, wanted, notes)
    return "a table", chain(head, rest)


def _without_columns(rows: Iterable[Row], places: Collection[int]) -> Iterator[Row]:
    """Drop columns. A comment stays whole, and so does a row that has no others."""
    for row in rows:
        cells = [cell for place, cell in enumerate(row.cells) if place not in places]
        if row.is_comment or not cells:
            yield row
        else:
            yield Row(row.line, cells, row.width - len(places))


def _geo_table(rows: Iterable[Row], notes: Notes) -> Iterator[Row]:
    n_descriptions = 0
    for row in rows:
        if row.name.startswith("!"):
            n_descriptions += 1
        else:
            yield row
    notes.leave_rows(n_descriptions, "describing the series")


def _olink_table(head: list[Row], rest: Iterator[Row], notes: Notes) -> Iterator[Row]:
    """Give the samples' rows, with the row "Assay" as their header.

    Proteins have an OlinkID. The other columns are plates and quality flags.
    """
    names = [row.name for row in head]
    header = head[names.index("Assay")]
    olink_id_row = names.index("OlinkID")

    first_numeric = len(head)
    for position in range(olink_id_row, len(head)):
        if holds_numbers(head[position].cells[1 : _CELLS_TO_TELL + 1]):
            first_numeric = position
            break
    # Above that, a row with a digit in its name is a sample that lacks its numbers.
    between = head[olink_id_row + 1 : first_numeric]
    early_samples = [row for row in between if re.search(r"\d", row.name)]
    n_descriptions = first_numeric - 1 - len(early_samples)
    notes.leave_rows(n_descriptions, "describing the assays")

    olink_ids = head[olink_id_row].cells
    with_id = {place for place, cell in enumerate(olink_ids) if cell.strip()}
    dropped = {
        place: name.strip()
        for place, name in enumerate(header.cells)
        if place not in with_id
    }
    notes.leave_columns(dict.fromkeys(dropped.values()), "no assay")
    rows = chain([header], early_samples, head[first_numeric:], rest)
    return _without_columns(rows, dropped)


def is_mothur_header(cells: list[str]) -> bool:
    """Tell the first row of mothur's shared file."""
    return [name_key(cell) for cell in cells[:3]] == ["label", "group", "numotus"]


def _mothur_table(
    head: list[Row], rest: Iterator[Row], wanted: Collection[str], notes: Notes
) -> Iterator[Row]:
    dropped = {}
    for place in _MOTHUR_COLUMNS:
        name = head[0].cells[place].strip()
        if name not in wanted:
            dropped[place] = name
    notes.leave_columns(dropped.values(), "mothur's own")
    return _without_columns(chain(head, rest), dropped)


def without_row_numbers(
    head: list[Row], rest: Iterator[Row], known_ids: Collection[str], notes: Notes
) -> tuple[list[Row], Iterator[Row]]:
    """Drop a column of row numbers before a matrix's or a pair's ids.

    R, pandas and Clustal write one. Other files are given back as they are.
    """
    shortened = _head_without_row_numbers(head, known_ids)
    if shortened is None:
        return head, rest
    notes.left_out.append("the first column (row numbers)")
    return shortened, _without_columns(rest, [0])


def _head_without_row_numbers(
    head: list[Row], known_ids: Collection[str]
) -> list[Row] | None:
    """Give the first rows less their numbers and comments. None without numbers."""
    rows = [row for row in head if not row.is_comment]
    header = None
    if rows and not _ROW_NUMBER.fullmatch(rows[0].name):
        header = rows.pop(0)
    if not _are_numbered(rows):
        return None

    is_clustal = rows[0].name.endswith(":")
    shortened = list(_without_columns(rows, [0]))
    if header is None:
        return shortened if is_clustal else None

    if header.name and len(header.cells) == len(rows[0].cells) - 1:
        # R's write.table has no name for the row numbers.
        shortened.insert(0, header)
    elif is_clustal or header.name.casefold() in _ROW_NUMBER_NAMES:
        shortened = [*_without_columns([header], [0]), *shortened]
    else:
        return None

    has_text_ids = len(rows) > 1 and all(is_text(row.cells[1]) for row in rows)
    if not (is_clustal or has_text_ids or find_pairs(shortened, known_ids)):
        return None
    # Numbers that also head the columns are the ids of a square matrix.
    column_names = {cell.strip() for cell in header.cells}
    if all(row.name in column_names for row in rows):
        return None
    return shortened


def _are_numbered(rows: list[Row]) -> bool:
    """Tell rows that each begin with a number of their own, before two more cells."""
    names = {row.name for row in rows}
    if not rows or len(names) < len(rows):
        return False
    if any(len(row.cells) < 3 for row in rows):
        return False
    return all(map(_ROW_NUMBER.fullmatch, names))
