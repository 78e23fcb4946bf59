"""What the first rows of a file say about the rest."""

import re
from collections.abc import Collection, Iterator
from itertools import chain, islice

from protolvq.dataset.cells import SPREADSHEET_ERROR
from protolvq.errors import InvalidInputError
from protolvq.io.numbers import is_missing, is_number
from protolvq.io.row import Row

HEAD_ROWS = 60
_KEPT_COMMENTS = 8
_ID_NAME = re.compile(
    r"#?(|(?i:id|(sample|patient|subject|object|record)[ _.-]?(id|name)?|.+[ _.-]id|iid|name|index|unnamed: 0))"
    r"|.+[a-z]I[Dd]"
)
_SPOILT = re.compile(
    rf"{SPREADSHEET_ERROR.pattern}|[<>\u2264\u2265]=? ?([-\d.,]+|L?LO[DQ]|ULOQ)", re.I
)


def is_spoilt(cell: str) -> bool:
    """Tell a spreadsheet's error, or a value beyond a limit such as `<0.5`. Either stands where a number should."""
    return _SPOILT.fullmatch(cell.strip()) is not None


def names_all(row: Row, known_ids: Collection[str]) -> bool:
    """Tell whether a row holds every id that the caller expects."""
    return bool(known_ids) and set(known_ids) <= {cell.strip() for cell in row.cells}


def names_an_id_column(name: str) -> bool:
    """Tell the usual names of a column of ids, the empty one among them."""
    return _ID_NAME.fullmatch(name.strip()) is not None


def holds_numbers(cells: list[str]) -> bool:
    """Whether most of the first cells are numbers. One typing slip must not turn a row into a title."""
    known = [cell for cell in cells[:20] + cells[20:][-20:] if not is_missing(cell)]
    return 2 * sum(is_number(cell) or is_spoilt(cell) for cell in known) > len(known)


def _first_rows(rows: Iterator[Row]) -> list[Row]:
    """Of a long preamble of comments only the last few are kept, so that it cannot hide the table."""
    head = list(islice(rows, HEAD_ROWS))
    while len(head) == HEAD_ROWS and all(
        row.is_comment for row in head[: _KEPT_COMMENTS * 2]
    ):
        head = head[_KEPT_COMMENTS:] + list(islice(rows, _KEPT_COMMENTS))
    return head


def peek(rows: Iterator[Row]) -> tuple[list[Row], Iterator[Row]]:
    """The first rows and the remaining ones, both without an empty left margin."""
    head = _first_rows(rows)
    if not head:
        raise InvalidInputError("the file is empty.")
    indents = [
        next(i for i, cell in enumerate(row.cells) if cell.strip())
        for row in head
        if len(row.cells) > 1
    ]
    # An upper triangle without ids also starts empty, but further in on every row.
    margin = min(indents) if len(indents) > 1 and indents[-1] == min(indents) else 0
    if margin:
        rows = (
            row
            if "".join(row.cells[:margin]).strip()
            else Row(row.line, row.cells[margin:], row.width - margin)
            for row in chain(head, rows)
        )
        head = _first_rows(rows)
    return head, rows
