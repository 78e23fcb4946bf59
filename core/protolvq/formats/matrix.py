"""Dissimilarity matrices: square, triangular, rectangular or one pair a line; with or without ids."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from os import PathLike
from pathlib import Path

import numpy as np

from protolvq.arrays import Floats
from protolvq.errors import InvalidInputError, quoted
from protolvq.formats.headers import HEAD_ROWS, holds_numbers, names_an_id_column, peek
from protolvq.formats.numbers import Numbers, is_missing, is_number
from protolvq.formats.rows import NO_LIMITS, FileLimits, Row, read_npy, read_sheet
from protolvq.formats.shapes import complete, read_pairs, unfold_triangle
from protolvq.formats.table import numeric_array, read_ids
from protolvq.ids import check_names


@dataclass(frozen=True, eq=False)
class Matrix:
    """Ids are None where the file has none. Where rows and columns hold the same ids, they are in one order."""

    row_ids: list[str] | None
    column_ids: list[str] | None
    values: Floats
    from_pairs: bool = False


def _is_text(cell: str) -> bool:
    return not (is_number(cell) or is_missing(cell))


def _looks_like_pairs(body: list[Row]) -> bool:
    """Two id columns, then a value. Numeric ids show themselves by repeating in rows that are too many."""
    if any(row.width < 3 or len(row.cells) < 2 for row in body):
        return False
    if all(_is_text(row.cells[1]) for row in body):
        return any(is_number(cell) for row in body for cell in row.cells[2:3])
    pairs = {(row.name, row.cells[1].strip()) for row in body}
    firsts, seconds = map(set, zip(*pairs, strict=True))
    numbered = all(name.isdigit() for name in firsts | seconds) and len(pairs) == len(body) > len(body[0].cells)
    count = len(firsts | seconds)
    whole = len(body) in (count**2, count * (count - 1), count * (count - 1) // 2, count * (count + 1) // 2)
    repeats = min(len(firsts), len(seconds)) < len(body)
    return (
        numbered
        and repeats
        and len(body[0].cells) in (3, 5)
        and (whole or (len(body) > HEAD_ROWS - 10 and 1 in (len(firsts), len(seconds))))
    )


def _declared_count(head: list[Row]) -> int | None:
    """The position of PHYLIP's line that holds only the number of objects."""
    for position, (row, following) in enumerate(pairwise(head)):
        if len(row.cells) <= 2 and row.filled == 1 and (count := row.cells[-1].strip()).isdecimal() and len(count) < 8:
            # A bare triangle of counts starts alike, but its second row has two numbers.
            return position if int(count) > 1 and (_is_text(following.name) or len(following.cells) != 2) else None
        if holds_numbers(row.cells[1:]):
            break
    return None


def _phylip_rows(rows: Iterable[Row], count: int) -> Iterator[Row]:
    """Tabs and spaces mix freely, and a long row may wrap onto lines without a name."""
    records: list[Row] = []
    for row in rows:
        cells = [word for cell in row.cells for word in cell.split()]
        if records and _is_text(records[0].name) and is_number(cells[0]) and not cells[0].isdecimal():
            records[-1].cells.extend(cells)
            continue
        words = next((i for i in range(1, len(cells)) if not _is_text(cells[i])), len(cells))
        if records:
            yield records.pop()._replace(width=0)
        records.append(Row(row.line, [" ".join(cells[:words]), *cells[words:]], 0))
        count -= 1
    yield from records
    if count:
        raise InvalidInputError(
            f"the first line counts {abs(count)} {'more' if count > 0 else 'fewer'} objects than follow it."
        )


def _is_header_of_numbers(row: Row, below: list[Row], known_ids: Collection[str]) -> bool:
    """Ids can be numbers, so a header can look like data."""
    names = [cell.strip() for cell in row.cells]
    if not below or len(set(names)) < len(names):
        return False
    if not is_number(row.name):
        starts_upper_triangle = not row.name and not below[0].name
        own_rows = {each.name for each in below} <= set(names[1:])
        return not starts_upper_triangle and (
            names_an_id_column(row.name) or own_rows or bool(known_ids and set(known_ids) <= set(names))
        )
    one_short = all(len(each.cells) == len(names) + 1 for each in below)
    numbered = (
        len(names) > 1 and names == [str(position) for position in range(len(names))] and len(below) == len(names)
    )
    return one_short or numbered or bool(known_ids and set(known_ids) <= set(names) and max(map(len, known_ids)) > 2)


def _split_header(head: list[Row], known_ids: Collection[str]) -> tuple[list[str] | None, list[Row]]:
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
        opens_triangle = start > 0 and [len(row.cells) for row in body[:2]] == [2, 3] and _is_text(body[0].name)
        return None, [head[start - 1], *body] if opens_triangle and len(head[start - 1].cells) == 1 else body
    # Rows between the header and the first numbers can be objects too: a bare id, or one with only NA.
    position = max(above, key=lambda i: (not head[i].is_comment and any(map(_is_text, head[i].cells[1:])), i))
    header = [cell.strip().removeprefix("# ") for cell in head[position].cells]
    return header, [row for row in head[position + 1 : start] if len(row.cells) > 1 or row.name in header] + body


def _ragged(row: Row, found: int, expected: int) -> InvalidInputError:
    return InvalidInputError(
        f"line {row.line}: row {quoted(row.name)} has {found} values where {expected} are expected, so the matrix "
        "is ragged. Give every row a value for every column, and quote ids that hold the separator."
    )


def _read_grid(
    rows: Iterable[Row], header: list[str] | None, named: bool, separator: str | None, limits: FileLimits
) -> Matrix:
    seen: list[Row] = []
    lengths: list[int] = []
    numbers = Numbers(
        separator,
        lambda row, column: f"line {seen[row].line}: value {column + 1} of row {quoted(seen[row].name)}",
    )
    for row in rows:
        seen.append(Row(row.line, row.cells[:1], row.width - named))
        lengths.append(len(row.cells) - named)
        limits.check_shape(len(seen), lengths[-1])
        numbers.add(row.cells[named:])
    flat = numbers.finish()
    if not len(flat):
        raise InvalidInputError("the file holds no values.")
    row_ids = [row.name for row in seen] if named else None
    column_ids = header
    if header is not None and named:
        # R's write.table leaves out the corner cell.
        has_corner = not header[0] or (len(header) != max(lengths) and header[0] != seen[0].name)
        column_ids = header[1:] if has_corner else header
    if (
        row_ids
        and column_ids
        and row_ids[:-1] == column_ids[1:]
        and len(row_ids) > 1
        and lengths == list(range(1, len(lengths) + 1))
    ):
        # R prints a `dist` object without its empty first row and last column.
        row_ids = column_ids = [column_ids[0], *row_ids]
        seen, lengths = [seen[0], *seen], [0, *lengths]
    if column_ids is None or column_ids == row_ids:
        values = unfold_triangle(flat, lengths, rows_named=named)
        if values is not None:
            return Matrix(row_ids, row_ids, values)

    expected = len(column_ids) if column_ids is not None else max(lengths)
    for row, length in zip(seen, lengths, strict=True):
        if length > expected or max(length, row.width) < expected:
            raise _ragged(row, length, expected)
    if column_ids is None and min(row.width for row in seen) >= len(seen) == expected + 1:
        expected += 1
    if len(flat) == len(seen) * expected:
        return Matrix(row_ids, column_ids, flat.reshape(len(seen), expected))
    values = np.full((len(seen), expected), np.nan)
    values[np.arange(expected) < np.array(lengths)[:, None]] = flat
    return Matrix(row_ids, column_ids, values)


def _read_rows(path: Path, limits: FileLimits, known_ids: Collection[str]) -> Matrix:
    rows, separator = read_sheet(path, limits)
    head, rest = peek(rows)
    rest = (row for row in rest if not row.is_comment)
    if (position := _declared_count(head)) is not None:
        body = chain((row for row in head[position + 1 :] if not row.is_comment), rest)
        found = _read_grid(_phylip_rows(body, int(head[position].cells[-1])), None, True, separator, limits)
        return Matrix(found.row_ids, found.row_ids, found.values)
    start = next(
        (i for i, row in enumerate(head) if any(map(is_number, row.cells[2:3])) and not row.is_comment),
        len(head),
    )
    pairs = [row for row in head[start:] if not row.is_comment]
    if (
        pairs
        and not any(set(known_ids) <= {cell.strip() for cell in row.cells} for row in head[: start + 1] if known_ids)
        and _looks_like_pairs(pairs)
    ):
        return Matrix(*read_pairs(chain(pairs, rest), separator, limits), from_pairs=True)
    header, first_rows = _split_header(head, known_ids)
    widest = max(len(row.cells) for row in first_rows)
    named = any(_is_text(row.name) for row in first_rows)
    if header is not None:
        own_ids = {row.name for row in first_rows} <= set(header[1:]) and not is_number(header[0])
        named = named or own_ids or widest > len(header) or names_an_id_column(header[0])
    elif len(first_rows) == widest - 1 and len({row.name for row in first_rows}) == len(first_rows) and not known_ids:
        named = named or all(row.name.isdecimal() and len(row.cells) == widest for row in first_rows)
    return _read_grid(chain(first_rows, rest), header, named, separator, limits)


def read_matrix(
    path: str | PathLike[str],
    ids: str | PathLike[str] | None = None,
    *,
    limits: FileLimits = NO_LIMITS,
    known_ids: Collection[str] = (),
) -> Matrix:
    """Read text (also gzipped), xlsx, Parquet or .npy. Missing cells are NaN.

    `ids` is a file that names the rows of a bare matrix; PLINK's `NAME.id` beside it is found by itself.
    `known_ids` are columns that the caller expects, which tells a header of numeric ids from data.
    """
    path = Path(path)
    array = read_npy(path)
    found = _read_rows(path, limits, known_ids) if array is None else Matrix(None, None, numeric_array(array, limits))
    row_ids, column_ids, values = found.row_ids, found.column_ids, found.values
    beside = path.with_name(path.name + ".id")
    if row_ids is None and column_ids is None and (ids is not None or beside.exists()):
        row_ids = read_ids(ids or beside, len(values), limits=limits)
    for names, field in ((row_ids, "row ids"), (column_ids, "column ids")):
        check_names(names or [], field)
    # Against known prototypes, a table is square only by chance, and its rows are not its columns.
    if values.shape[0] == values.shape[1] and not known_ids:
        row_ids, column_ids = row_ids or column_ids, column_ids or row_ids
    if row_ids and column_ids and row_ids != column_ids and set(row_ids) == set(column_ids):
        position_of = {name: position for position, name in enumerate(column_ids)}
        column_ids, values = row_ids, values[:, [position_of[name] for name in row_ids]]
    if values.shape[0] == values.shape[1] and row_ids == column_ids and (row_ids or not known_ids):
        values = complete(values)
    return Matrix(row_ids, column_ids, values, found.from_pairs)
