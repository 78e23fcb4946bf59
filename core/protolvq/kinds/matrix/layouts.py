"""Recognises a matrix's layout from its first rows. Ids can be numbers, and counts can look like ids."""

import re
from collections.abc import Collection

from protolvq.errors import InvalidInputError
from protolvq.io.columns import header_cells
from protolvq.io.headers import holds_numbers, is_spoilt, names_all, names_an_id_column
from protolvq.io.numbers import is_number, is_text
from protolvq.io.row import Row

# Qiita names a sample by its study and a padded number, such as 10317.000001.
_STUDY_AND_NUMBER = re.compile(r"(\d{3,})\.\d{4,}")


def _is_header_of_numbers(
    row: Row, below: list[Row], known_ids: Collection[str]
) -> bool:
    names = [cell.strip() for cell in row.cells]
    if not below or len(set(names)) < len(names):
        return False
    if names_all(row, known_ids) or (
        any(map(is_text, names[1:])) and {each.name for each in below} <= set(names)
    ):
        return True
    if not is_number(row.name):
        starts_upper_triangle = not row.name and not below[0].name
        names_the_rows = {each.name for each in below} <= set(names[1:])
        return not starts_upper_triangle and (
            names_an_id_column(row.name) or names_the_rows
        )
    lacks_corner = (
        all(len(each.cells) == len(names) + 1 for each in below) and len(names) > 1
    )
    counts_columns = names == [str(position) for position in range(len(names))]
    return lacks_corner or (
        counts_columns
        and len(below) != len(names) - 1
        and (len(names) > 3 or len(below) == len(names))
    )


def split_header(
    head: list[Row], known_ids: Collection[str]
) -> tuple[list[str] | None, list[Row]]:
    """The header's cells, and the rows from the first object on. Titles above both are dropped."""
    start = next(
        (
            i
            for i, row in enumerate(head)
            if holds_numbers(row.cells[1:] or row.cells) and not row.is_comment
        ),
        None,
    )
    if start is None:
        raise InvalidInputError(
            "no rows of numbers were found. "
            "A matrix has one row per object, and a list of pairs begins each line with two ids."
        )
    body = [row for row in head[start:] if not row.is_comment]
    if _is_header_of_numbers(body[0], body[1:], known_ids):
        return [cell.strip() for cell in body[0].cells], body[1:]
    widest = max(len(row.cells) for row in body)
    known = {*known_ids, *(row.name for row in body)}
    above = [i for i in range(start) if head[i].filled >= max(2, widest - 2)]
    if not (above := [i for i in above if not _is_spoilt_row(head[i], known)]):
        early = [
            row
            for row in head[:start]
            if _is_spoilt_row(row, known) and not row.is_comment
        ]
        # The first row of a lower triangle is a bare id.
        opens_triangle = (
            start > 0
            and [len(row.cells) for row in body[:2]] == [2, 3]
            and is_text(body[0].name)
        )
        return None, [head[start - 1], *body] if opens_triangle and len(
            head[start - 1].cells
        ) == 1 else early + body
    position = max(
        above, key=lambda i: (_likeness_to_header(head[i], known, widest), -i)
    )
    header = header_cells(head[position])
    # Rows between the header and the first numbers are objects too: a bare id, or one without a single number.
    between = [row for row in head[position + 1 : start] if not row.is_comment]
    return header, [
        row for row in between if row.width > 1 or row.name in header
    ] + body


def _is_spoilt_row(row: Row, known: Collection[str]) -> bool:
    """Whether a row with few numbers is an object all the same, since no id is a fraction."""
    fractions = [
        cell for cell in row.cells[1:] if is_number(cell) and re.search(r"[.,]", cell)
    ]
    return (
        bool(fractions)
        and not names_an_id_column(row.name)
        and not any(cell.strip() in known for cell in row.cells[1:])
    )


def _likeness_to_header(
    row: Row, known: Collection[str], widest: int
) -> tuple[int, bool, bool, bool, bool]:
    names = [cell.strip() for cell in row.cells[1:]]
    return (
        len(set(names).intersection(known)),
        not row.is_comment,
        names_an_id_column(row.name),
        len(set(names)) == len(names) and any(map(is_text, names)),
        len(row.cells) >= widest,
    )


def _are_dotted_ids(rows: list[Row], object_ids: Collection[str]) -> bool:
    names = {row.name for row in rows}
    if len(names) < len(rows) or any(map(str.isdecimal, names)):
        return False
    studies = {match and match[1] for match in map(_STUDY_AND_NUMBER.fullmatch, names)}
    values = {cell.strip().partition(".")[0] for row in rows for cell in row.cells[1:]}
    is_qiita = (
        len(rows) > 2
        and None not in studies
        and 2 * len(studies) < len(rows)
        and studies.isdisjoint(values)
    )
    return is_qiita or all(name in object_ids for name in names)


def rows_are_named(
    header: list[str] | None,
    rows: list[Row],
    known_ids: Collection[str],
    object_ids: Collection[str],
) -> bool:
    """Tell whether the first column holds ids."""
    names, widest = (
        {row.name for row in rows},
        max((len(row.cells) for row in rows), default=0),
    )
    if any(is_text(name) and not is_spoilt(name) for name in names) or (
        rows and _are_dotted_ids(rows, object_ids)
    ):
        return True
    if header is not None:
        listed_above = names <= set(header[1:]) and not is_number(header[0])
        # One more column before the prototypes', of whole numbers that never repeat, holds the ids.
        is_spare = (
            is_text(header[0])
            and set(header[1:]) == set(known_ids)
            and header[0] not in known_ids
        )
        is_numbered = (
            is_spare and len(names) == len(rows) and all(map(str.isdecimal, names))
        )
        return (
            listed_above
            or is_numbered
            or widest > len(header)
            or names_an_id_column(header[0])
        )
    one_column_over = len(names) == len(rows) == widest - 1 and all(
        len(row.cells) == widest for row in rows
    )
    return one_column_over and not known_ids and all(map(str.isdecimal, names))
