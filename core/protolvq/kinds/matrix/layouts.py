"""Recognises a matrix's header, and its column of ids, from its first rows.

Ids can be numbers, and counts can look like ids. Throughout, `prototype_ids` are the
columns that a model expects, and are empty in training.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

from protolvq.errors import InvalidInputError
from protolvq.io.columns import header_cells
from protolvq.io.headers import (
    holds_numbers,
    is_error_or_censored,
    names_all,
    names_an_id_column,
)
from protolvq.io.numbers import is_number, is_text
from protolvq.io.row import Row

# Qiita names a sample by its study and a padded number, such as 10317.000001.
_STUDY_AND_NUMBER = re.compile(r"(\d{3,})\.\d{4,}")


class _HeaderSigns(NamedTuple):
    """What speaks for a row as the header. The weightiest sign comes first."""

    n_known_ids: int
    is_no_comment: bool
    names_id_column: bool
    has_distinct_names: bool
    is_full_width: bool


def split_header(
    head: list[Row], prototype_ids: Collection[str]
) -> tuple[list[str] | None, list[Row]]:
    """Give the header's cells, if there is one, and the rows from the first object on.

    Titles above both are dropped.
    """
    start = _first_row_of_numbers(head)
    above = head[:start]
    body = [row for row in head[start:] if not row.is_comment]
    if _is_header_of_numbers(body[0], body[1:], prototype_ids):
        return [cell.strip() for cell in body[0].cells], body[1:]

    known_ids = {*prototype_ids, *(row.name for row in body)}
    width = max(len(row.cells) for row in body)
    candidates = [
        row
        for row in above
        if row.filled >= max(2, width - 2) and not _is_spoilt_object(row, known_ids)
    ]
    if not candidates:
        return None, _objects_above(above, body, known_ids) + body

    header_row = max(candidates, key=lambda row: _header_signs(row, known_ids, width))
    header = header_cells(header_row)
    # Rows between the header and the first numbers are objects too: a bare id, or one
    # without a single number.
    between = [
        row
        for row in above[above.index(header_row) + 1 :]
        if not row.is_comment and (row.width > 1 or row.name in header)
    ]
    return header, between + body


def _first_row_of_numbers(head: list[Row]) -> int:
    for position, row in enumerate(head):
        # The first cell may be an id, unless it is the only one.
        cells = row.cells[1:] or row.cells
        if holds_numbers(cells) and not row.is_comment:
            return position
    raise InvalidInputError(
        "no rows of numbers were found. A matrix has one row per object, and a list of "
        "pairs begins each line with two ids."
    )


def _is_header_of_numbers(
    row: Row, below: list[Row], prototype_ids: Collection[str]
) -> bool:
    """Tell whether the first row of numbers is a header, whose ids are numbers."""
    names = [cell.strip() for cell in row.cells]
    if not below or len(set(names)) < len(names):
        return False
    if names_all(row, prototype_ids):
        return True
    row_names = {other.name for other in below}
    if any(map(is_text, names[1:])) and row_names <= set(names):
        return True

    if not is_number(row.name):
        starts_upper_triangle = not row.name and not below[0].name
        if starts_upper_triangle:
            return False
        return names_an_id_column(row.name) or row_names <= set(names[1:])

    are_rows_one_wider = all(len(other.cells) == len(names) + 1 for other in below)
    lacks_corner = are_rows_one_wider and len(names) > 1
    return lacks_corner or _numbers_the_columns(names, len(below))


def _numbers_the_columns(names: list[str], n_rows_below: int) -> bool:
    """Tell whether a row is 0, 1, 2 and so on, and is unlikely to be an object."""
    if names != [str(position) for position in range(len(names))]:
        return False
    if n_rows_below == len(names) - 1:
        # With this row as an object, the matrix is square.
        return False
    return len(names) > 3 or n_rows_below == len(names)


def _is_spoilt_object(row: Row, known_ids: Collection[str]) -> bool:
    """Tell whether a row with few numbers is an object, since no id is a fraction."""
    cells = row.cells[1:]
    has_fraction = any(is_number(cell) and re.search(r"[.,]", cell) for cell in cells)
    if not has_fraction or names_an_id_column(row.name):
        return False
    return not any(cell.strip() in known_ids for cell in cells)


def _objects_above(
    above: list[Row], body: list[Row], known_ids: Collection[str]
) -> list[Row]:
    """Find the objects above the first row of numbers, in a file without a header."""
    # The first row of a lower triangle is a bare id.
    first_lengths = [len(row.cells) for row in body[:2]]
    is_lower_triangle = first_lengths == [2, 3] and is_text(body[0].name)
    if is_lower_triangle and above and len(above[-1].cells) == 1:
        return [above[-1]]
    return [
        row for row in above if _is_spoilt_object(row, known_ids) and not row.is_comment
    ]


def _header_signs(row: Row, known_ids: Collection[str], width: int) -> _HeaderSigns:
    names = [cell.strip() for cell in row.cells[1:]]
    distinct = set(names)
    has_distinct_names = len(distinct) == len(names) and any(map(is_text, names))
    return _HeaderSigns(
        n_known_ids=len(distinct.intersection(known_ids)),
        is_no_comment=not row.is_comment,
        names_id_column=names_an_id_column(row.name),
        has_distinct_names=has_distinct_names,
        is_full_width=len(row.cells) >= width,
    )


def rows_are_named(
    header: list[str] | None,
    rows: list[Row],
    *,
    prototype_ids: Collection[str],
    object_ids: Collection[str],
) -> bool:
    """Tell whether the first column holds ids.

    `object_ids` are those that the labels or the request give.
    """
    names = {row.name for row in rows}
    if any(is_text(name) and not is_error_or_censored(name) for name in names):
        return True
    if rows and _are_dotted_ids(rows, object_ids):
        return True

    width = max((len(row.cells) for row in rows), default=0)
    are_distinct_integers = len(names) == len(rows) and all(map(str.isdecimal, names))
    if header is None:
        # The first column is one more than a square matrix has.
        is_full = all(len(row.cells) == width for row in rows)
        has_spare_column = is_full and width == len(rows) + 1
        return has_spare_column and are_distinct_integers and not prototype_ids

    corner, *column_ids = header
    if names <= set(column_ids) and not is_number(corner):
        return True
    # One more column before the prototypes' holds the ids, if it can.
    has_spare_column = (
        is_text(corner)
        and corner not in prototype_ids
        and set(column_ids) == set(prototype_ids)
    )
    if has_spare_column and are_distinct_integers:
        return True
    return width > len(header) or names_an_id_column(corner)


def _are_dotted_ids(rows: list[Row], object_ids: Collection[str]) -> bool:
    """Tell whether a first column that looks like fractions holds ids."""
    names = {row.name for row in rows}
    if len(names) < len(rows) or any(map(str.isdecimal, names)):
        return False
    return _are_qiita_ids(rows) or all(name in object_ids for name in names)


def _are_qiita_ids(rows: list[Row]) -> bool:
    """Tell whether rows are named by a few studies, with which no value begins."""
    studies = set()
    for row in rows:
        match = _STUDY_AND_NUMBER.fullmatch(row.name)
        if not match:
            return False
        studies.add(match[1])
    if len(rows) <= 2 or 2 * len(studies) >= len(rows):
        return False
    cells = (cell.strip() for row in rows for cell in row.cells[1:])
    whole_parts = {cell.partition(".")[0] for cell in cells}
    return studies.isdisjoint(whole_parts)
