"""What the first rows of a file say about the rest."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from protolvq.dataset.cells import SPREADSHEET_ERROR
from protolvq.dataset.ids import suggests_ids
from protolvq.errors import InvalidInputError
from protolvq.io.numbers import is_missing, is_number
from protolvq.io.row import Row

HEAD_ROWS = 60
"""The layout of a file is told from so many first rows, its head."""
_KEPT_COMMENTS = 8
# A row is judged by so many cells at either end.
_CELLS_AT_EACH_END = 20

_ID_NAME = re.compile(
    r"#?(|(?i:id|(sample|patient|subject|object|record)[ _.-]?(id|name)?"
    r"|.+[ _.-]id|iid|name|index|unnamed: 0))"
    r"|.+[a-z]I[Dd]"
)
_SPOILT = re.compile(
    rf"{SPREADSHEET_ERROR.pattern}|[<>\u2264\u2265]=? ?([-\d.,]+|L?LO[DQ]|ULOQ)", re.I
)


def is_error_or_censored(cell: str) -> bool:
    """Tell a spreadsheet's error, or a value beyond a limit such as `<0.5`.

    Either stands where a number should.
    """
    return _SPOILT.fullmatch(cell.strip()) is not None


def names_all(row: Row, known_ids: Collection[str]) -> bool:
    """Tell whether a row holds every id that the caller expects, if it expects any."""
    if not known_ids:
        return False
    return set(known_ids) <= {cell.strip() for cell in row.cells}


def names_an_id_column(name: str) -> bool:
    """Tell the usual names of a column of ids, the empty one among them."""
    return _ID_NAME.fullmatch(name.strip()) is not None


def heads_ids(cell: str) -> bool:
    """Tell a cell that is the heading of a column of ids, and so no id itself."""
    if not cell.strip() or re.search(r"\d", cell.removeprefix("Unnamed: 0")):
        return False
    return names_an_id_column(cell) or suggests_ids(cell)


def holds_numbers(cells: list[str]) -> bool:
    """Tell whether most of the first and last cells are numbers, gaps aside.

    Most is enough, since one typing slip must not turn a row into a title.
    """
    first = cells[:_CELLS_AT_EACH_END]
    last = cells[_CELLS_AT_EACH_END:][-_CELLS_AT_EACH_END:]
    known = [cell for cell in first + last if not is_missing(cell)]
    n_numbers = sum(is_number(cell) or is_error_or_censored(cell) for cell in known)
    return 2 * n_numbers > len(known)


def peek(rows: Iterator[Row]) -> tuple[list[Row], Iterator[Row]]:
    """Give the first rows and the remaining ones, both without an empty left margin."""
    head = _take_head(rows)
    if not head:
        raise InvalidInputError("the file is empty.")
    margin = _left_margin(head)
    if margin:
        rows = _without_margin(chain(head, rows), margin)
        head = _take_head(rows)
    return head, rows


def _take_head(rows: Iterator[Row]) -> list[Row]:
    """Take the first rows.

    Of a long preamble of comments only the last few are kept, so that it cannot hide
    the table.
    """
    head = list(islice(rows, HEAD_ROWS))
    while len(head) == HEAD_ROWS and _begins_with_many_comments(head):
        head = head[_KEPT_COMMENTS:]
        head.extend(islice(rows, _KEPT_COMMENTS))
    return head


def _begins_with_many_comments(head: list[Row]) -> bool:
    return all(row.is_comment for row in head[: 2 * _KEPT_COMMENTS])


def _left_margin(head: list[Row]) -> int:
    """Count the empty columns on the left of a table."""
    indents = [_indent(row) for row in head if len(row.cells) > 1]
    if len(indents) < 2:
        return 0
    margin = min(indents)
    # An upper triangle without ids also starts empty, but further in on every row.
    return margin if indents[-1] == margin else 0


def _indent(row: Row) -> int:
    return next(place for place, cell in enumerate(row.cells) if cell.strip())


def _without_margin(rows: Iterable[Row], margin: int) -> Iterator[Row]:
    """Drop the first columns. A row that writes in them, as a title may, stays."""
    for row in rows:
        if "".join(row.cells[:margin]).strip():
            yield row
        else:
            yield Row(row.line, row.cells[margin:], row.width - margin)
