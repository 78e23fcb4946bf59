"""Tells a column of cells' type, its categories and its signs for a gap."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np

from protolvq.dataset.cells import Cell, holds_numbers, plain_number
from protolvq.dataset.decoding import (
    LEADING_ZERO,
    CellReader,
    Decoded,
    Misfit,
    value_key,
    without_booleans,
)
from protolvq.dataset.dictionary import Column, ColumnType, Value
from protolvq.dataset.missing import BLANKS, GAP_SIGNS, NO_NUMBER_WORDS
from protolvq.dataset.objects import as_text
from protolvq.errors import listing
from protolvq.screening.headings import names_codes
from protolvq.screening.observed import Observed

_POSITIVE_RESULT = re.compile(r".*[+\u00b1].*|pos(itiv\w*)?\.?", re.I)
# Genotypes such as AA, Aa and aa differ only in their case.
_HETEROZYGOUS = {letter.upper() + letter for letter in ascii_lowercase}


def with_usual_gaps(stated: Column) -> Column:
    """Let a column take the usual signs for a gap, unless the sender described it."""
    return stated if stated.is_described else stated.updated(usual_gaps=True)


def without_clashes(column: Column, cells: Sequence[Cell]) -> Column:
    """Settle values such as 1=3|3=5+, where one's code is another's meaning.

    The other cells show whether the column holds codes or meanings.
    """
    codes = {value_key(value.code) for value in column.values}
    clashing = [
        value
        for value in column.values
        if value.meaning and value_key(value.meaning) in codes - {value_key(value.code)}
    ]
    if not clashing:
        return column
    meanings = {value_key(value.name) for value in column.values}
    keys = set(map(value_key, set(cells)))
    if keys & (meanings - codes) and not keys & (codes - meanings):
        names = tuple(Value(value.name) for value in column.values)
        return column.updated(type="category", values=names, minimum=None, maximum=None)
    values = [
        value.with_code_shown() if value in clashing else value
        for value in column.values
    ]
    return column.updated(values=tuple(values))


def lists_all_codes(stated: Column) -> bool:
    """Tell an entry that leaves no doubt about a column's codes for a gap."""
    # Beside listed grades, any other number is in doubt.
    return stated.type is not None and not stated.usual_gaps and not stated.values


def _lower(cell: Cell) -> str:
    return as_text(cell).strip().casefold()


def typed(stated: Column, cells: Sequence[Cell]) -> Column:
    """Complete an entry with what is certain: its type, values and signs for a gap."""
    column = with_usual_gaps(without_clashes(stated, cells))
    reader = CellReader(column)
    counts = Counter[Cell]()
    for cell, count in Counter(without_booleans(cells)).most_common():
        is_blank = _lower(cell) in BLANKS and not reader.listed(cell)
        if not is_blank and not reader.is_declared_gap(cell):
            counts[cell] = count

    column_type = stated_type(column)
    is_closed = bool(column.values) and column_type is not None
    if column_type is None:
        has_no_text = all(isinstance(cell, bool | float | None) for cell in cells)
        column_type = "number" if has_no_text else _observed_type(column, counts)
    column = column.updated(type=column_type)
    if column_type == "number":
        return _as_numbers(column, counts)
    return _as_categories(column, counts, is_closed=is_closed)


def stated_type(column: Column) -> ColumnType | None:
    """Give the type that an entry states, or implies by its bounds or values."""
    if column.type:
        return column.type
    if column.minimum is not None or column.maximum is not None:
        return "number"
    # Another program's dictionary may give a meaning to just one of many numbers.
    if column.values and not column.usual_gaps:
        return "category"
    return None


def _observed_type(column: Column, counts: Counter[Cell]) -> ColumnType:
    reader = CellReader(column)
    filled = []
    for cell in counts:
        value = reader.listed(cell)
        if value is not None:
            filled.append(value.code)
        elif _lower(cell) not in NO_NUMBER_WORDS:
            filled.append(as_text(cell))
    if counts and not filled:
        return "category"
    if names_codes(column.name) and any(map(LEADING_ZERO.fullmatch, filled)):
        return "category"
    return "number" if holds_numbers(filled) else "category"


def _with_found_gaps(column: Column, signs: Collection[str]) -> Column:
    """Add signs for a gap to an entry, and say so."""
    if not signs:
        return column
    missing = (*column.missing, *sorted(signs))
    return column.updated(missing=missing, note=f"{listing(sorted(signs))} is a gap")


def _as_numbers(column: Column, counts: Counter[Cell]) -> Column:
    reader = CellReader(column)
    unlisted = [cell for cell in counts if not reader.listed(cell)]
    signs = set()
    if column.usual_gaps:
        signs = {as_text(cell) for cell in unlisted if _lower(cell) in NO_NUMBER_WORDS}
    column = with_unknown_as_gap(_with_found_gaps(column, signs))
    if column.values:
        return column
    keys = {value_key(cell) for cell in counts if as_text(cell) not in signs}
    return with_two_codes(column, keys)


def with_unknown_as_gap(column: Column) -> Column:
    """Take a code that means "unknown" for a gap, since it is no place on a scale."""
    words = NO_NUMBER_WORDS - BLANKS - {"none", "-"}
    codes = {value.code for value in column.values if _lower(value.meaning) in words}
    return _with_found_gaps(column, codes - set(column.missing))


def with_two_codes(column: Column, keys: Collection[str]) -> Column:
    """List the values of a column of numbers that has just two, given as their keys.

    They decide whether a new object's yes or no can be read.
    """
    if keys and set(keys) <= {"0", "1", "no", "yes"}:
        return column.updated(values=(Value("0"), Value("1")))
    if len(keys) == 2 and all(key.isdecimal() and len(key) == 1 for key in keys):
        return column.updated(values=tuple(map(Value, sorted(keys))))
    return column


def _as_categories(column: Column, counts: Counter[Cell], *, is_closed: bool) -> Column:
    """List the categories that occur, unless the entry's own list `is_closed`."""
    reader = CellReader(column)
    texts = [as_text(cell).strip() for cell in counts]
    signs = set()
    if column.usual_gaps:
        signs = {text for text in texts if text.casefold() in GAP_SIGNS}
        signs = {text for text in signs if not reader.listed(text)}
    others = [text for text in texts if text not in signs]
    if "-" in signs and not column.values and _minus_is_a_result(others):
        signs.remove("-")
        others.append("-")
    column = _with_found_gaps(column, signs)
    if is_closed:
        return column
    unlisted = [text for text in others if not reader.listed(text)]
    return column.updated(values=(*column.values, *_distinct_values(unlisted)))


def _minus_is_a_result(others: Collection[str]) -> bool:
    """Tell whether "-" stands beside a plus, or beside one mark such as "x"."""
    has_one_other = len(set(map(value_key, others))) == 1
    return has_one_other or any(map(_POSITIVE_RESULT.fullmatch, others))


def _distinct_values(texts: Sequence[str]) -> tuple[Value, ...]:
    """List categories, each in its first spelling. `texts` has the commonest first."""
    are_genotypes = not _HETEROZYGOUS.isdisjoint(texts)
    keys = {text: text if are_genotypes else value_key(text) for text in texts}
    numbers = {key for key in keys.values() if plain_number(key) is not None}
    if numbers <= {"0", "1"}:
        same = {"0": "no", "1": "yes"}
        keys = {text: same.get(key, key) for text, key in keys.items()}

    spellings: dict[str, str] = {}
    for text, key in keys.items():
        spellings.setdefault(key, text)
    values = [Value(spellings[key]) for key in sorted(spellings)]
    # A spreadsheet's error is refused, and so is no category.
    reader = CellReader(Column(name="any", type="category"))
    return tuple(
        value for value in values if not isinstance(reader.read(value.code), Misfit)
    )


class ReadColumn(NamedTuple):
    """A column, and what was made of each of its cells."""

    observed: Observed
    cells: Sequence[Cell]
    decoded: list[Decoded]


def read_column(stated: Column, cells: Sequence[Cell]) -> ReadColumn:
    """Read a column by what is certain about it. A cell that does not fit is a gap."""
    column = typed(stated, cells)
    decoded = CellReader(column).read_all(cells)
    categories = Counter(value for value in decoded if isinstance(value, str))
    places: dict[Decoded, float] = {
        name: place for place, name in enumerate(categories)
    }
    numbers = [
        value if isinstance(value, float) else places.get(value, np.nan)
        for value in decoded
    ]
    observed = Observed(
        column,
        np.array(numbers, np.float64),
        categories,
        has_gap_signs=column.usual_gaps and column.missing != stated.missing,
        lists_all_codes=lists_all_codes(stated),
    )
    return ReadColumn(observed, cells, decoded)
