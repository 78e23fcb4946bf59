"""The cells of a file of records, with its numbers parsed as JSON would hold them."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from protolvq.dataset.cells import BOUND, is_gap
from protolvq.dataset.objects import as_text
from protolvq.errors import quoted
from protolvq.io.numbers import Numbers, decimal_mark, is_well_formed
from protolvq.io.table import Grid

# More digits stay text, since a float would round a long code.
_LONGEST_NUMBER = 15


class _NumericField(NamedTuple):
    """A field of numbers: its place, the rows that hold one, and those as text.

    `texts` lack the sign of a bound, such as the < of <4.
    """

    place: int
    name: str
    rows: list[int]
    texts: list[str]


def read_cells(
    grid: Grid, places: list[int], categorical: Collection[str]
) -> np.ndarray:
    """Give rows x fields of floats, texts, and None for a gap.

    Numbers follow the file's decimal mark, or their own column's where those differ.
    """
    values = np.array([grid.column(place) for place in places], object).T.copy()
    numeric = []
    for field, column in enumerate(values.T):
        filled = {cell for cell in set(column) if not is_gap(cell)}
        column[[cell not in filled for cell in column]] = None
        name = grid.header[places[field]]
        numbers = None if name in categorical else _numbers_among(filled)
        if numbers is not None:
            rows = [row for row, cell in enumerate(column) if cell in numbers]
            texts = [numbers[cell] for cell in column if cell in numbers]
            numeric.append(_NumericField(field, name, rows, texts))

    for fields in _by_decimal_mark(numeric):
        _parse_numbers(grid, fields, values)
    return values


def _numbers_among(cells: set[str]) -> dict[str, str] | None:
    """Map those of a field's distinct cells that hold a number to its bare text.

    None where under half of them do, so that the field is one of text.
    """
    numbers = {}
    for cell in cells:
        text = BOUND.sub("", cell)
        if is_well_formed(text):
            numbers[cell] = text
    if 2 * len(numbers) < len(cells):
        return None
    return {
        cell: text
        for cell, text in numbers.items()
        if not text.isdigit() or len(text) <= _LONGEST_NUMBER
    }


def _by_decimal_mark(fields: list[_NumericField]) -> list[list[_NumericField]]:
    """Group the fields to parse together: all, unless their decimal marks differ."""
    marks = [decimal_mark(set(field.texts)) for field in fields]
    are_mixed = {".", ","} <= set(marks)
    groups: dict[str | None, list[_NumericField]] = {}
    for field, mark in zip(fields, marks, strict=True):
        groups.setdefault(mark if are_mixed else None, []).append(field)
    return list(groups.values())


def _parse_numbers(grid: Grid, fields: list[_NumericField], values: np.ndarray) -> None:
    """Replace these fields' numbers in `values`, all under one decimal mark."""

    def describe(entry: int, position: int) -> str:
        field = fields[entry]
        line = grid.rows[field.rows[position]].line
        return f"line {line}: column {quoted(field.name)}"

    remedy = " If that column holds codes, name it in categorical."
    numbers = Numbers(grid.separator, describe, remedy)
    for field in fields:
        numbers.add(field.texts)

    parsed = iter(numbers.finish().tolist())
    for field in fields:
        for row in field.rows:
            values[row, field.place] = _as_cell(next(parsed), values[row, field.place])


def _as_cell(number: float, written: str) -> float | str:
    """Give a number as JSON would hold it: as text if it is a bound or not finite."""
    bound = BOUND.match(written)
    if bound:
        return bound[0] + as_text(number)
    return number if np.isfinite(number) else str(number)
