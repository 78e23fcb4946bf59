"""The cells of a file of records, with its numbers parsed as JSON would hold them."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from protolvq.dataset.cells import BOUND, LONGEST_NUMBER, is_gap
from protolvq.dataset.decoding import LEADING_ZERO
from protolvq.dataset.ids import name_key
from protolvq.dataset.missing import NO_NUMBER_WORDS
from protolvq.dataset.objects import as_text
from protolvq.errors import quoted
from protolvq.io.numbers import Numbers, decimal_mark, is_well_formed
from protolvq.io.table import Grid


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
    category_keys = set(map(name_key, categorical))
    numeric = []
    for field, column in enumerate(values.T):
        name = grid.header[places[field]]
        is_category = name_key(name) in category_keys
        # Whether another sign is a gap is for the dictionary to say.
        blanks = {""} if is_category else {"", "NA"}
        filled = {cell for cell in set(column) if not is_gap(cell)}
        column[[cell in blanks for cell in column]] = None
        numbers = None if is_category else _numbers_among(filled)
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
    words = [
        cell for cell in cells - numbers.keys() if cell.lower() not in NO_NUMBER_WORDS
    ]
    if len(numbers) < len(words):
        return None
    return {cell: text for cell, text in numbers.items() if not _may_be_a_code(cell)}


def _may_be_a_code(cell: str) -> bool:
    """Tell digits that stay text, since a float would round them or drop a zero."""
    is_long = cell.isdigit() and len(cell) > LONGEST_NUMBER
    return is_long or LEADING_ZERO.fullmatch(cell) is not None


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
