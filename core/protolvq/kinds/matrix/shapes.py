"""Triangles and lists of pairs, unfolded into full matrices."""

from collections.abc import Iterable, Sequence

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.numbers import Numbers
from protolvq.io.row import Row
from protolvq.io.source import FileLimits
from protolvq.kinds.matrix.structure import has_zero_triangle


def complete(values: Floats) -> Floats:
    """Mirror a square matrix that has only one triangle, and zero a diagonal that is missing throughout."""
    if len(values) < 2 or not np.isnan(values[[0, 0, -1], [0, -1, 0]]).any():
        return values
    missing = np.isnan(values)
    below = np.tri(len(values), k=-1, dtype=bool)
    if missing[below].all() or missing[below.T].all():
        values = np.where(missing, values.T, values)
    if missing.diagonal().all():
        values = np.where(np.eye(len(values), dtype=bool), 0, values)
    return values


def mirror_over_zeros(values: Floats) -> Floats | None:
    """Mirror a square matrix whose other triangle was filled with zeros. None if it is no such matrix."""
    if len(values) < 3 or not has_zero_triangle(values):
        return None
    mirrored: Floats = values + values.T
    np.fill_diagonal(mirrored, values.diagonal())
    return mirrored


def unfold_triangle(
    flat: Floats, lengths: list[int], *, rows_named: bool
) -> Floats | None:
    """None unless the rows' lengths are a triangle's. Without names, its empty row leaves no trace."""
    count, steps = len(lengths), set(np.diff(lengths).tolist())
    if steps not in ({1}, {-1}) or min(lengths) > 1:
        return None
    lower = steps == {1}
    has_diagonal = min(lengths) == 1
    if has_diagonal and not rows_named:
        ends = np.cumsum(lengths)
        has_diagonal = not np.nan_to_num(
            flat[ends - 1 if lower else ends - lengths]
        ).any()
        count += not has_diagonal
    inside = np.tri(count, k=0 if has_diagonal else -1, dtype=bool)
    values = np.full((count, count), np.nan)
    values[inside if lower else inside.T] = flat
    return complete(values)


def read_pairs(
    rows: Iterable[Row],
    place: int,
    separator: str | None,
    limits: FileLimits,
    missing_values: Sequence[str],
) -> tuple[list[str], list[str], Floats]:
    """Read rows that begin with an object and a prototype, and have their dissimilarity at `place`."""
    row_of: dict[str, int] = {}
    column_of: dict[str, int] = {}
    lines: list[int] = []
    places = []
    numbers = Numbers(
        separator,
        lambda row, _: f"line {lines[row]}: the dissimilarity",
        missing_values=missing_values,
    )
    for row in rows:
        first, second = [*row.cells, ""][:2]
        lines.append(row.line)
        places.append(
            (
                row_of.setdefault(first.strip(), len(row_of)),
                column_of.setdefault(second.strip(), len(column_of)),
            )
        )
        limits.check_shape(len(row_of), len(column_of))
        numbers.add(row.cells[place : place + 1] or [""])
    given, (at_row, at_column) = numbers.finish(), np.array(places).T
    row_ids, column_ids = list(row_of), list(column_of)
    everyone = {
        name: place
        for place, name in enumerate(dict.fromkeys([row_ids[0], *column_ids, *row_ids]))
    }
    is_rectangle = len(given) == len(row_ids) * len(column_ids)
    is_square = (
        not is_rectangle and len(given) >= len(everyone) * (len(everyone) - 1) // 2
    )
    if is_square:
        at_row, at_column = (
            np.array([everyone[name] for name in ids])[at]
            for ids, at in ((row_ids, at_row), (column_ids, at_column))
        )
        row_ids = column_ids = list(everyone)
    limits.check_bytes(4 * len(row_ids) * len(column_ids))
    values = np.full((len(row_ids), len(column_ids)), np.nan)
    values[at_row, at_column] = given
    if (clash := (values[at_row, at_column] != given) & ~np.isnan(given)).any():
        pair = int(clash.argmax())
        raise InvalidInputError(
            f"line {lines[pair]}: the pair {quoted(row_ids[at_row[pair]])}, {quoted(column_ids[at_column[pair]])} "
            "appears again with another value. Keep one."
        )
    if is_square:
        listed = np.zeros(values.shape, bool)
        listed[at_row, at_column] = True
        values = np.where(listed, values, values.T)
        values[np.eye(len(values), dtype=bool) & ~listed] = 0
    return row_ids, column_ids, values
