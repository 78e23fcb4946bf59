"""Tells a column of cells' type, its categories and its signs for a gap."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from protolvq.dataset.cells import (
    BOUND,
    Cell,
    has_unit,
    holds_numbers,
    plain_number,
)
from protolvq.dataset.decoding import (
    LEADING_ZERO,
    CellReader,
    Decoded,
    Misfit,
    Unlisted,
    value_key,
    without_booleans,
)
from protolvq.dataset.dictionary import Column, ColumnType, Value, values_as_text
from protolvq.dataset.missing import BLANKS, GAP_SIGNS, NO_NUMBER_WORDS
from protolvq.dataset.objects import as_text
from protolvq.dataset.values import Names, name_of
from protolvq.errors import Choice, Question, listing, question, quoted
from protolvq.screening.headings import names_codes
from protolvq.screening.observed import Observed, as_missing

# Up to so many different cells that do not fit a column may be codes for a gap.
MOST_CODES = 5
_POSITIVE_RESULT = re.compile(r".*[+\u00b1].*|pos(itiv\w*)?\.?", re.I)
# Genotypes such as AA, Aa and aa differ only in their case.
_HETEROZYGOUS = re.compile(
    "|".join(f"{a.upper()}{a}" for a in map(chr, range(97, 123)))
)

# Whole numbers look like codes if each comes again so often on average, and if so many
# possible values between two of them never occur.
_REPEATS_OF_A_CODE = 6
_SPACING_OF_CODES = 20
_MOST_SMALL_COUNT = 20


def with_usual_gaps(stated: Column) -> Column:
    """Let a column take the usual signs for a gap, unless the sender described it."""
    return stated if stated.is_described else stated.updated(usual_gaps=True)


def lists_all_codes(stated: Column) -> bool:
    """Tell an entry that leaves no doubt about a column's codes for a gap."""
    return stated.type is not None and not stated.usual_gaps


def _lower(cell: Cell) -> str:
    return as_text(cell).strip().casefold()


def typed(stated: Column, cells: Sequence[Cell]) -> Column:
    """Complete an entry with what is certain: its type, values and signs for a gap."""
    column = with_usual_gaps(stated)
    reader = CellReader(column)
    counts = Counter[Cell]()
    for cell, count in Counter(without_booleans(cells)).most_common():
        is_blank = _lower(cell) in BLANKS and not reader.listed(cell)
        if not is_blank and not reader.is_declared_gap(cell):
            counts[cell] = count

    are_booleans = all(isinstance(cell, bool | float | None) for cell in cells)
    is_closed = bool(column.values) and _stated_type(column) is not None
    column_type = "number" if are_booleans else None
    column_type = _stated_type(column) or column_type or _observed_type(column, counts)
    column = column.updated(type=column_type)
    if column_type == "number":
        return _as_numbers(column, counts)
    return _as_categories(column, counts, is_closed=is_closed)


def _stated_type(column: Column) -> ColumnType | None:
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
    are_genotypes = any(map(_HETEROZYGOUS.fullmatch, texts))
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


def type_questions(
    stated: Column, own: Column, read: ReadColumn, ids: Names
) -> list[Question]:
    """Ask about cells that do not fit a column, or that may mean something else.

    `own` is the part of what is `stated` that comes from the sender.
    """
    questions = [_misfit_question(stated, own, read, ids)]
    if read.observed.column.usual_gaps and not stated.values:
        questions += [_minus_question(stated, read), _none_question(stated, read)]
    if _stated_type(stated) is None and read.observed.is_number:
        questions.append(_codes_question(read))
    return [asked for asked in questions if asked is not None]


def _misfit_question(
    stated: Column, own: Column, read: ReadColumn, ids: Names
) -> Question | None:
    """Ask whether a few words among numbers, or unlisted categories, are gaps."""
    observed = read.observed
    rows = [
        row
        for row, value in enumerate(read.decoded)
        if isinstance(value, Misfit | Unlisted)
    ]
    words = list(dict.fromkeys(as_text(read.cells[row]).strip() for row in rows))
    # A value below a limit, or with its unit, is a measurement. Reading refuses it.
    are_measured = any(BOUND.match(word) or has_unit(word) for word in words)
    if not 0 < len(words) <= MOST_CODES or are_measured:
        return None

    first = read.decoded[rows[0]]
    problem = "which its dictionary does not list."
    if isinstance(first, Misfit):
        problem = first.problem.partition(". ")[0] + "."
    text = (
        f"In row {name_of(ids, rows[0])}, field {quoted(observed.name)} is "
        f"{quoted(words[0])}, {problem} Does {listing(words)} stand for a gap? "
        "If it is a slip, correct the file."
    )
    unknown = f"{listing(words)} means unknown"
    choices = [observed.says(unknown, missing=as_missing(words))]
    if observed.column.type == "number" and len(words) == 1 and not stated.values:
        choices.append(_means_zero(observed, words[0]))
    if isinstance(first, Unlisted) and not own.values:
        values = values_as_text([*stated.values, *map(Value, words)])
        choices.append(observed.says(f"{listing(words)} is a category", values=values))
    if stated.role is None:
        choices.append(observed.says("Leave the column out", role="ignore"))
    return question(observed.name, text, *choices)


def _means_zero(observed: Observed, word: str) -> Choice:
    values = values_as_text([Value("0", word)])
    return observed.says(f"{quoted(word)} means 0", values=values, usual_gaps=True)


def _minus_question(stated: Column, read: ReadColumn) -> Question | None:
    """Ask about "-" among categories, where gaps are also written in another way."""
    observed = read.observed
    column = observed.column
    if observed.is_number or "-" not in column.missing or "-" in stated.missing:
        return None
    n_gaps = len(observed.values) - len(observed.known)
    n_dashes = sum(_lower(cell) == "-" for cell in read.cells)
    if min(n_dashes, n_gaps - n_dashes) < MOST_CODES:
        return None
    text = (
        f"{quoted(observed.name)} has '-' in {n_dashes} rows, and other gaps in "
        f"{n_gaps - n_dashes}. Is '-' a result, such as negative or none?"
    )
    values = values_as_text([Value("-"), *column.values])
    return question(
        observed.name,
        text,
        observed.says("'-' is a result", values=values),
        observed.says("'-' means unknown", missing="-"),
    )


def _none_question(stated: Column, read: ReadColumn) -> Question | None:
    """Ask about "none" among small counts that have no 0."""
    observed = read.observed
    found = set(observed.column.missing) - set(stated.missing)
    words = sorted(word for word in found if word.casefold() == "none")
    levels = observed.levels
    if not words or not observed.is_whole or not len(levels):
        return None
    if levels[0] != 1 or levels[-1] > _MOST_SMALL_COUNT:
        return None
    text = (
        f"{quoted(observed.name)} counts from 1, and has {quoted(words[0])} too. Is "
        "that a count of 0?"
    )
    unknown = observed.says(f"{quoted(words[0])} means unknown", missing=words[0])
    return question(observed.name, text, _means_zero(observed, words[0]), unknown)


def _codes_question(read: ReadColumn) -> Question | None:
    """Ask whether numbers are codes, such as those of diagnoses."""
    observed = read.observed
    texts = {cell for cell in read.cells if isinstance(cell, str)}
    has_zeros = any(map(LEADING_ZERO.fullmatch, texts))
    if len(observed.levels) <= 2 or not (has_zeros or looks_coded(observed)):
        return None
    return codes_or_amounts(observed)


def codes_or_amounts(observed: Observed) -> Question:
    """Make the question whether a column's numbers are codes."""
    examples = ", ".join(as_text(float(level)) for level in observed.levels[:3])
    text = (
        f"{quoted(observed.name)} holds numbers such as {examples}. Are they codes, or "
        "amounts whose order matters?"
    )
    return question(
        observed.name,
        text,
        observed.says("They are codes", type="category"),
        observed.says("They are amounts", type="number", usual_gaps=True),
    )


def looks_coded(observed: Observed) -> bool:
    """Tell numbers that are named as codes, or are few, uneven and far apart."""
    if names_codes(observed.name):
        return True
    levels = observed.levels
    is_repetitive = len(observed.known) >= _REPEATS_OF_A_CODE * len(levels)
    if not (observed.is_whole and is_repetitive and 0 < levels[0] < levels[-1] < 1e15):
        return False
    codes = levels.astype(np.int64)
    # Titres double, and doses are round.
    are_titres = all(high % low == 0 for low, high in pairwise(codes.tolist()))
    if are_titres or (codes % 5 == 0).mean() > 0.75:
        return False
    spacing = np.median(np.diff(codes)) / np.gcd.reduce(codes)
    return len(codes) > MOST_CODES - 1 and bool(spacing > _SPACING_OF_CODES)
