"""Triangles and lists of pairs, unfolded into full matrices."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.numbers import Numbers
from protolvq.io.row import Row
from protolvq.io.source import Source
from protolvq.kinds.matrix.structure import has_zero_triangle

# What a cell counts towards the limit on a file's size.
_BYTES_PER_CELL = 4


class NamedMatrix(NamedTuple):
    """A matrix, with the ids of its rows and columns where it has any."""

    values: Floats
    row_ids: list[str] | None
    column_ids: list[str] | None


class _Pairs(NamedTuple):
    """A list of pairs, each with its value, its cell, and its line in the file.

    `rows` and `columns` are positions in `row_ids` and `column_ids`.
    """

    values: Floats
    rows: Ints
    columns: Ints
    lines: list[int]
    row_ids: list[str]
    column_ids: list[str]


def complete(values: Floats) -> Floats:
    """Fill in a square matrix: a missing triangle by mirroring, a diagonal with 0."""
    # Either would show in one of three corners, which spares a pass over the matrix.
    if len(values) < 2 or not np.isnan(values[[0, 0, -1], [0, -1, 0]]).any():
        return values
    is_missing = np.isnan(values)
    below = np.tri(len(values), k=-1, dtype=bool)
    if is_missing[below].all() or is_missing[below.T].all():
        values = np.where(is_missing, values.T, values)
    if is_missing.diagonal().all():
        values = np.where(np.eye(len(values), dtype=bool), 0, values)
    return values


def mirror_over_zeros(values: Floats) -> Floats | None:
    """Mirror a square matrix that has a triangle of zeros. None for any other."""
    if len(values) < 3 or not has_zero_triangle(values):
        return None
    mirrored: Floats = values + values.T
    np.fill_diagonal(mirrored, values.diagonal())
    return mirrored


def unfold_triangle(
    flat: Floats, lengths: list[int], *, rows_named: bool
) -> Floats | None:
    """Give the square matrix of which `flat` holds a triangle, row after row.

    None unless the rows' `lengths` are a triangle's.
    """
    steps = set(np.diff(lengths).tolist())
    if steps not in ({1}, {-1}) or min(lengths) > 1:
        return None
    is_lower = steps == {1}
    size = len(lengths)
    has_diagonal = min(lengths) == 1

    if has_diagonal and not rows_named:
        # Without names, the empty row of a triangle without a diagonal leaves no trace.
        # So the cells that would be the diagonal must be zeros, or missing.
        ends = np.cumsum(lengths)
        diagonal = flat[ends - 1] if is_lower else flat[ends - lengths]
        if np.nan_to_num(diagonal).any():
            has_diagonal = False
            size += 1

    lower = np.tri(size, k=0 if has_diagonal else -1, dtype=bool)
    values = np.full((size, size), np.nan)
    values[lower if is_lower else lower.T] = flat
    return complete(values)


def read_pairs(
    rows: Iterable[Row], value_place: int, separator: str | None, source: Source
) -> NamedMatrix:
    """Read rows that begin with two ids, and have a dissimilarity at `value_place`.

    The first id names a row, and the second a column. Where the pairs are those among
    one set of objects, one that is listed in one order only stands for both.
    """
    pairs = _parse_pairs(rows, value_place, separator, source)
    # In this order, the pairs of an upper triangle give the objects as they stood.
    all_ids = [pairs.row_ids[0], *pairs.column_ids, *pairs.row_ids]
    objects = list(dict.fromkeys(all_ids))
    is_rectangle = len(pairs.values) == len(pairs.row_ids) * len(pairs.column_ids)
    n_in_triangle = len(objects) * (len(objects) - 1) // 2
    is_square = not is_rectangle and len(pairs.values) >= n_in_triangle
    if is_square:
        pairs = _among(objects, pairs)

    shape = (len(pairs.row_ids), len(pairs.column_ids))
    source.limits.check_bytes(_BYTES_PER_CELL * shape[0] * shape[1])
    values = np.full(shape, np.nan)
    values[pairs.rows, pairs.columns] = pairs.values
    _check_repeats_agree(pairs, values)

    if is_square:
        is_listed = np.zeros(shape, bool)
        is_listed[pairs.rows, pairs.columns] = True
        values = np.where(is_listed, values, values.T)
        values[np.eye(len(values), dtype=bool) & ~is_listed] = 0
    return NamedMatrix(values, pairs.row_ids, pairs.column_ids)


def _parse_pairs(
    rows: Iterable[Row], value_place: int, separator: str | None, source: Source
) -> _Pairs:
    """Read each row's ids and value. Ids are numbered as they first appear."""
    row_of: dict[str, int] = {}
    column_of: dict[str, int] = {}
    lines: list[int] = []
    cells = []

    def describe(row: int, column: int) -> str:
        return f"line {lines[row]}: the dissimilarity"

    numbers = Numbers(separator, describe, missing_values=source.missing_values)
    for row in rows:
        # A row may end early, since it has lost its trailing empty cells.
        first_id, second_id = [*row.cells, ""][:2]
        value = row.cells[value_place] if value_place < len(row.cells) else ""
        row_place = row_of.setdefault(first_id.strip(), len(row_of))
        column_place = column_of.setdefault(second_id.strip(), len(column_of))
        lines.append(row.line)
        cells.append((row_place, column_place))
        source.limits.check_shape(len(row_of), len(column_of))
        numbers.add([value])

    values = numbers.finish()
    row_places, column_places = np.array(cells).T
    return _Pairs(
        values, row_places, column_places, lines, list(row_of), list(column_of)
    )


def _among(objects: list[str], pairs: _Pairs) -> _Pairs:
    """Give the same pairs as cells of a square matrix with these ids on both sides."""
    place_of = {name: place for place, name in enumerate(objects)}
    new_rows = np.array([place_of[name] for name in pairs.row_ids])
    new_columns = np.array([place_of[name] for name in pairs.column_ids])
    return pairs._replace(
        rows=new_rows[pairs.rows],
        columns=new_columns[pairs.columns],
        row_ids=objects,
        column_ids=objects,
    )


def _check_repeats_agree(pairs: _Pairs, matrix: Floats) -> None:
    """Refuse a pair whose value in the matrix was overwritten by another."""
    differs = matrix[pairs.rows, pairs.columns] != pairs.values
    is_overwritten = differs & ~np.isnan(pairs.values)
    if is_overwritten.any():
        pair = int(is_overwritten.argmax())
        first = quoted(pairs.row_ids[pairs.rows[pair]])
        second = quoted(pairs.column_ids[pairs.columns[pair]])
        raise InvalidInputError(
            f"line {pairs.lines[pair]}: the pair {first}, {second} appears again with "
            "another value. Keep one."
        )
