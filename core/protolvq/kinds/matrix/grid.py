"""Reads the rows of a matrix or a triangle, once its layout is known."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.numbers import Numbers
from protolvq.io.row import Row
from protolvq.io.source import Source
from protolvq.kinds.matrix.shapes import NamedMatrix, unfold_triangle


class _RowOutline(NamedTuple):
    """What is kept of a row beside its numbers.

    `length` counts its values up to the last that is not empty, and `width` all.
    """

    line: int
    name: str
    length: int
    width: int


def read_grid(
    rows: Iterable[Row],
    header: list[str] | None,
    separator: str | None,
    source: Source,
    *,
    named: bool,
) -> tuple[NamedMatrix, str]:
    """Give the matrix in these rows, and the name of its layout.

    With `named`, each row begins with its id.
    """
    flat, outlines = _parse_rows(rows, separator, source, named=named)
    lengths = [row.length for row in outlines]
    row_ids = [row.name for row in outlines] if named else None
    column_ids = header
    if header is not None and row_ids is not None:
        column_ids = _without_corner(header, row_ids, longest=max(lengths))

    if row_ids and column_ids and _is_printed_dist(row_ids, column_ids, lengths):
        row_ids = column_ids = [column_ids[0], *row_ids]
        lengths = [0, *lengths]
    if column_ids is None or column_ids == row_ids:
        square = unfold_triangle(flat, lengths, rows_named=named)
        if square is not None:
            return NamedMatrix(square, row_ids, row_ids), "a triangle, mirrored"

    values = _padded(flat, lengths, _column_count(outlines, column_ids))
    return NamedMatrix(values, row_ids, column_ids), "a matrix"


def _parse_rows(
    rows: Iterable[Row], separator: str | None, source: Source, *, named: bool
) -> tuple[Floats, list[_RowOutline]]:
    """Give all rows' values end to end, and an outline of each row."""
    outlines: list[_RowOutline] = []

    def describe(row: int, column: int) -> str:
        outline = outlines[row]
        return f"line {outline.line}: value {column + 1} of row {quoted(outline.name)}"

    numbers = Numbers(separator, describe, missing_values=source.missing_values)
    for row in rows:
        cells = row.values(named=named)
        width = row.width - 1 if named else row.width
        outlines.append(_RowOutline(row.line, row.name, len(cells), width))
        source.limits.check_shape(len(outlines), len(cells))
        numbers.add(cells)
    flat = numbers.finish()
    if not len(flat):
        raise InvalidInputError("the file holds no values.")
    return flat, outlines


def _without_corner(header: list[str], row_ids: list[str], longest: int) -> list[str]:
    """Give the columns' ids, without the header's cells above the rows' ids.

    `longest` is the most values that a row has.
    """
    # kmer-db's corner is two cells wide.
    n_rows = len(row_ids)
    last_cells = header[-n_rows:]
    if len(header) > n_rows >= longest and set(last_cells) == set(row_ids):
        return last_cells
    if not header[0]:
        return header[1:]
    # R's write.table leaves out the corner cell.
    lacks_corner = len(header) == longest or header[0] == row_ids[0]
    return header if lacks_corner else header[1:]


def _is_printed_dist(
    row_ids: list[str], column_ids: list[str], lengths: list[int]
) -> bool:
    """Tell R's `dist`, which is printed without its empty first row and last column."""
    is_lower_triangle = lengths == list(range(1, len(lengths) + 1))
    return len(row_ids) > 1 and row_ids[:-1] == column_ids[1:] and is_lower_triangle


def _column_count(rows: list[_RowOutline], column_ids: list[str] | None) -> int:
    """Count the matrix's columns, and refuse a row that has more or fewer cells."""
    count = max(row.length for row in rows) if column_ids is None else len(column_ids)
    for row in rows:
        if row.length > count or max(row.length, row.width) < count:
            raise InvalidInputError(
                f"line {row.line}: row {quoted(row.name)} has {row.length} values "
                f"where {count} are expected, so the matrix is ragged. Give every row "
                "a value for every column, and quote ids that hold the separator."
            )
    # The last column of a square matrix may be empty, as a lower triangle leaves it.
    is_one_short = column_ids is None and count == len(rows) - 1
    if is_one_short and all(row.width >= len(rows) for row in rows):
        return len(rows)
    return count


def _padded(flat: Floats, lengths: list[int], n_columns: int) -> Floats:
    """Give rows of these `lengths` as a matrix, with NaN where one ends early."""
    shape = (len(lengths), n_columns)
    if len(flat) == len(lengths) * n_columns:
        return flat.reshape(shape)
    values = np.full(shape, np.nan)
    is_given = np.arange(n_columns) < np.array(lengths)[:, None]
    values[is_given] = flat
    return values
