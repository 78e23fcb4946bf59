"""Dissimilarity matrices: square, triangular, rectangular or one pair a line; with or without ids."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain
from os import PathLike
from pathlib import Path

import numpy as np

from protolvq.data.arrays import Floats
from protolvq.data.ids import check_names
from protolvq.data.source import NO_LIMITS, FileLimits
from protolvq.errors import InvalidInputError, quoted
from protolvq.formats import layouts
from protolvq.formats.headers import peek
from protolvq.formats.numbers import Numbers
from protolvq.formats.row import Row
from protolvq.formats.shapes import complete, read_pairs, unfold_triangle
from protolvq.formats.sheet import read_npy, read_sheet
from protolvq.formats.table import numeric_array, read_ids


@dataclass(frozen=True, eq=False)
class Matrix:
    """Ids are None where the file has none. Where rows and columns hold the same ids, they are in one order."""

    row_ids: list[str] | None
    column_ids: list[str] | None
    values: Floats
    from_pairs: bool = False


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
        cells = row.values(named=named)
        seen.append(Row(row.line, [row.name], row.width - named))
        lengths.append(len(cells))
        limits.check_shape(len(seen), len(cells))
        numbers.add(cells)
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
    if (position := layouts.declared_count(head)) is not None:
        body = chain((row for row in head[position + 1 :] if not row.is_comment), rest)
        found = _read_grid(layouts.phylip_rows(body, int(head[position].cells[-1])), None, True, separator, limits)
        return Matrix(found.row_ids, found.row_ids, found.values)
    if pairs := layouts.pair_rows(head, known_ids):
        return Matrix(*read_pairs(chain(pairs, rest), separator, limits), from_pairs=True)
    header, first_rows = layouts.split_header(head, known_ids)
    named = layouts.rows_are_named(header, first_rows, known_ids)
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
