"""A sheet's merged cells, whose value a workbook keeps only in the first of them."""

import re
from collections.abc import Iterable
from string import ascii_uppercase
from typing import NamedTuple

from protolvq.dataset.objects import as_text
from protolvq.errors import InvalidInputError
from protolvq.io.headers import HEAD_ROWS

Position = tuple[int, int]
"""A cell's row and column in its sheet, from 0."""


class _Merge(NamedTuple):
    """A merged cell: its name, such as B2:C2, and where it lies among the values."""

    name: str
    rows: range
    columns: range


def fill_merged_cells(
    values: list[list[object]],
    start: Position,
    corners: Iterable[tuple[Position, Position]],
) -> None:
    """Give a merged cell's value to each of its rows.

    A title or a band above the header stays in its first column. Below the header, a
    word such as "not done" also goes to each column that it spans.

    Parameters
    ----------
    values : list of list
        The sheet's rows, which are changed in place.
    start : tuple of int
        Where their first cell is in the sheet.
    corners : iterable
        The first and the last position of each merged cell.

    Raises
    ------
    InvalidInputError
        If a measurement spans several columns.
    """
    merges = [_placed(first, last, values, start) for first, last in corners]
    merges = [merge for merge in merges if merge.rows and merge.columns]
    if not merges:
        return
    n_merged = sum(len(merge.rows) * len(merge.columns) for merge in merges)
    if n_merged > len(values) * len(values[0]):
        raise InvalidInputError("the workbook is damaged: its merged cells overlap.")

    # A row that holds nothing of its own only makes the one above it taller.
    is_empty = [not _filled(row) for row in values]
    head = dict(enumerate(map(_filled, values[:HEAD_ROWS])))

    for merge in merges:
        value = values[merge.rows[0]][merge.columns[0]]
        columns = merge.columns[:1]
        if _spans_fields(merge, values, head):
            if re.search(r"\d", as_text(value)):
                raise InvalidInputError(
                    f"the merged cell {merge.name} holds one value for several "
                    "columns. Unmerge it, and put the value under its own heading."
                )
            columns = merge.columns
        for number in merge.rows:
            if not is_empty[number]:
                values[number][columns.start : columns.stop] = [value] * len(columns)


def _placed(
    first: Position, last: Position, values: list[list[object]], start: Position
) -> _Merge:
    """Find a merged cell among the values. One that begins outside them has no rows."""
    name = f"{_cell_name(first)}:{_cell_name(last)}"
    top = first[0] - start[0]
    left = first[1] - start[1]
    if top < 0 or left < 0:
        return _Merge(name, range(0), range(0))
    bottom = min(last[0] - start[0] + 1, len(values))
    right = min(last[1] - start[1] + 1, len(values[0]))
    return _Merge(name, range(top, bottom), range(left, right))


def _cell_name(position: Position) -> str:
    row, column = position
    letters = ""
    while column >= 0:
        column, letter = divmod(column, len(ascii_uppercase))
        letters = ascii_uppercase[letter] + letters
        column -= 1
    return f"{letters}{row + 1}"


def _filled(row: list[object]) -> set[int]:
    return {place for place, value in enumerate(row) if as_text(value).strip()}


def _spans_fields(
    merge: _Merge, values: list[list[object]], head: dict[int, set[int]]
) -> bool:
    """Tell a cell in an object's row that spans columns with headings of their own.

    `head` holds the filled columns of the first rows.
    """
    if len(merge.columns) == 1:
        return False
    top = merge.rows[0]
    row = values[top]
    filled = _filled(row)
    # What begins a row names it: a title, a footnote, or "Total".
    names_the_row = merge.columns[0] == min(filled, default=0)
    if names_the_row and isinstance(row[merge.columns[0]], str):
        return False

    # The header may take two rows, and lack a name for the first column.
    beside = filled - {0, *merge.columns}
    for number, headed in head.items():
        n_spanned = len(headed.intersection(merge.columns))
        with_bands = headed | head.get(number - 1, set())
        if number < top and n_spanned > 1 and beside <= with_bands:
            return True
    return False
