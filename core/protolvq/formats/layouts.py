"""Recognises a matrix's layout from its first rows. Ids can be numbers, and counts can look like ids."""

from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise

from protolvq.errors import InvalidInputError
from protolvq.formats.headers import HEAD_ROWS, holds_numbers, names_an_id_column
from protolvq.formats.numbers import is_number, is_text
from protolvq.formats.row import Row


def _names_all(row: Row, known_ids: Collection[str]) -> bool:
    return bool(known_ids) and set(known_ids) <= {cell.strip() for cell in row.cells}


def _numbered_pairs(body: list[Row]) -> bool:
    """Numeric ids show themselves by repeating, in as many rows as there are pairs."""
    pairs = {(row.name, row.cells[1].strip()) for row in body}
    firsts, seconds = map(set, zip(*pairs, strict=True))
    width = len(body[0].cells)
    if width not in (3, 5) or len(pairs) < len(body) or not all(map(str.isdigit, seconds)):
        return False
    if any(map(is_text, firsts)):
        return len(firsts) < len(body)
    count = len(firsts | seconds)
    whole = len(body) in (count**2, count * (count - 1), count * (count - 1) // 2, count * (count + 1) // 2)
    start_of_many = len(body) > HEAD_ROWS - 10 and min(len(firsts), len(seconds)) <= len(body) ** 0.5
    return all(map(str.isdigit, firsts)) and len(firsts) < len(body) > width and (whole or start_of_many)


def pair_rows(head: list[Row], known_ids: Collection[str]) -> list[Row] | None:
    """The rows from the first pair on, if the file has two id columns and then a value."""
    start = next((i for i, row in enumerate(head) if any(map(is_number, row.cells[2:3])) and not row.is_comment), None)
    if start is None or any(_names_all(row, known_ids) for row in head[: start + 1]):
        return None
    body = [row for row in head[start:] if not row.is_comment]
    if any(row.width < 3 or len(row.cells) < 2 for row in body):
        return None
    # One text cell could be a typing slip, or a header of ids.
    is_named = sum(is_text(row.cells[1]) for row in body) >= min(len(body), 2 + len(body) // 5)
    if not (is_named or _numbered_pairs(body)):
        return None
    # A first pair whose value is missing or garbled must not pass for a header.
    ids = {cell.strip() for row in body for cell in row.cells[:2]}
    return [row for row in head[:start] if len(row.cells) > 1 and ids & {row.name, row.cells[1].strip()}] + body


def declared_count(head: list[Row]) -> int | None:
    """The position of PHYLIP's line that holds only the number of objects."""
    for position, (row, following) in enumerate(pairwise(head)):
        if len(row.cells) <= 2 and row.filled == 1 and (count := row.cells[-1].strip()).isdecimal() and len(count) < 8:
            # A bare triangle of counts starts alike, but its second row has two numbers.
            return position if int(count) > 1 and (is_text(following.name) or len(following.cells) != 2) else None
        if holds_numbers(row.cells[1:]):
            break
    return None


def phylip_rows(rows: Iterable[Row], count: int) -> Iterator[Row]:
    """Tabs and spaces mix freely, and a long row may wrap onto lines without a name."""
    records: list[Row] = []
    for row in rows:
        cells = [word for cell in row.cells for word in cell.split()]
        if records and is_number(cells[0]) and not cells[0].isdecimal():
            records[-1].cells.extend(cells)
            continue
        words = next((i for i in range(1, len(cells)) if not is_text(cells[i])), len(cells))
        if records:
            yield records.pop()
        records.append(Row(row.line, [" ".join(cells[:words]), *cells[words:]], 0))
        count -= 1
    yield from records
    if count:
        raise InvalidInputError(
            f"the first line counts {abs(count)} {'more' if count > 0 else 'fewer'} objects than follow it."
        )


def _is_header_of_numbers(row: Row, below: list[Row], known_ids: Collection[str]) -> bool:
    names = [cell.strip() for cell in row.cells]
    if not below or len(set(names)) < len(names):
        return False
    if _names_all(row, known_ids) or (any(map(is_text, names[1:])) and {each.name for each in below} <= set(names)):
        return True
    if not is_number(row.name):
        starts_upper_triangle = not row.name and not below[0].name
        names_the_rows = {each.name for each in below} <= set(names[1:])
        return not starts_upper_triangle and (names_an_id_column(row.name) or names_the_rows)
    lacks_corner = all(len(each.cells) == len(names) + 1 for each in below) and len(names) > 1
    counts_columns = names == [str(position) for position in range(len(names))]
    return lacks_corner or (
        counts_columns and len(below) != len(names) - 1 and (len(names) > 3 or len(below) == len(names))
    )


def split_header(head: list[Row], known_ids: Collection[str]) -> tuple[list[str] | None, list[Row]]:
    """The header's cells, and the rows from the first object on. Titles above both are dropped."""
    start = next(
        (i for i, row in enumerate(head) if holds_numbers(row.cells[1:] or row.cells) and not row.is_comment),
        None,
    )
    if start is None:
        raise InvalidInputError("no rows of numbers were found. A matrix has one row an object.")
    body = [row for row in head[start:] if not row.is_comment]
    if _is_header_of_numbers(body[0], body[1:], known_ids):
        return [cell.strip() for cell in body[0].cells], body[1:]
    widest = max(len(row.cells) for row in body)
    above = [i for i in range(start) if head[i].filled >= max(2, widest - 2)]
    if not above:
        # The first row of a lower triangle is a bare id.
        opens_triangle = start > 0 and [len(row.cells) for row in body[:2]] == [2, 3] and is_text(body[0].name)
        return None, [head[start - 1], *body] if opens_triangle and len(head[start - 1].cells) == 1 else body
    # Rows between the header and the first numbers can be objects too: a bare id, or one with only NA.
    position = max(above, key=lambda i: (not head[i].is_comment and any(map(is_text, head[i].cells[1:])), i))
    header = [cell.strip().removeprefix("# ") for cell in head[position].cells]
    return header, [row for row in head[position + 1 : start] if len(row.cells) > 1 or row.name in header] + body


def rows_are_named(header: list[str] | None, rows: list[Row], known_ids: Collection[str]) -> bool:
    names, widest = {row.name for row in rows}, max((len(row.cells) for row in rows), default=0)
    if any(map(is_text, names)):
        return True
    if header is not None:
        listed_above = names <= set(header[1:]) and not is_number(header[0])
        return listed_above or widest > len(header) or names_an_id_column(header[0])
    one_column_over = len(names) == len(rows) == widest - 1 and all(len(row.cells) == widest for row in rows)
    return one_column_over and not known_ids and all(map(str.isdecimal, names))
