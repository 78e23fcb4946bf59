"""Reads a column's cells as its entry in the dictionary says, and guesses nothing."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.cells import (
    BOOLEAN_WORDS,
    BOUND,
    LONGEST_NUMBER,
    SPREADSHEET_ERROR,
    Cell,
    plain_number,
)
from protolvq.dataset.dictionary import Column, Dictionary, Value, values_as_text
from protolvq.dataset.missing import BLANKS, GAP_SIGNS, NO_NUMBER_WORDS, MissingCodes
from protolvq.dataset.objects import Dataset, as_text
from protolvq.dataset.values import LARGEST_FEATURE
from protolvq.errors import InvalidInputError, quoted

LEADING_ZERO = re.compile(r"0\d+(\.\d+)?", re.ASCII)
"""A code such as 0389, which as a number would lose its zero."""
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?", re.ASCII)
_NUMBER_OF_ANSWER = {"no": "0", "yes": "1"}

NO_NUMBER = (
    "but the field holds finite numbers, written without a unit. Correct it or leave "
    "it empty."
)
NO_LIMIT = "which does not say what the limit is. Write the limit itself, such as <4."
_NO_GAP = "which its dictionary does not list as missing. Leave the cell empty."
AN_ERROR = "which is a spreadsheet's error. Correct it or leave it empty."


class Misfit(NamedTuple):
    """A cell that must be refused. `problem` follows the cell in a sentence."""

    problem: str


class Unlisted(NamedTuple):
    """A category that the column's `values` lack."""

    text: str


Decoded = float | str | Misfit | Unlisted | None
"""A number, the name of a category, what is wrong with the cell, or None for a gap."""


def value_key(cell: Cell) -> str:
    """Give the form in which a column's values are compared.

    It disregards case, spacing and the spelling of a number or of yes and no. But a
    leading zero counts, and 1 is not yes.
    """
    words = unicodedata.normalize("NFKC", as_text(cell)).casefold().split()
    text = " ".join(words)
    text = text.removesuffix(".") or text
    if text in BOOLEAN_WORDS:
        return "yes" if BOOLEAN_WORDS[text] else "no"
    is_number = len(text) <= LONGEST_NUMBER and _NUMBER.fullmatch(text)
    if is_number and not LEADING_ZERO.fullmatch(text):
        return as_text(float(text.replace(",", ".")))
    return text


def without_booleans(cells: Iterable[Cell]) -> list[Cell]:
    """Spell booleans as words, since in a set `True` would be taken for 1."""
    return [as_text(cell) if isinstance(cell, bool) else cell for cell in cells]


class CellReader:
    """Reads the cells of one column, whose `type` is known."""

    def __init__(self, column: Column) -> None:
        self.column = column
        self._is_number = column.type == "number"
        self._codes = MissingCodes(column.missing)
        # Parquet and NumPy write a missing number as NaN.
        self._gap_signs = BLANKS | {"nan"} if self._is_number else BLANKS
        if column.usual_gaps:
            self._gap_signs = NO_NUMBER_WORDS if self._is_number else GAP_SIGNS

        # A code wins over another value's meaning, and an exact spelling over both.
        with_meaning = [value for value in column.values if value.meaning]
        self._by_key = {value_key(value.meaning): value for value in with_meaning}
        self._by_key |= {value_key(value.code): value for value in column.values}
        self._by_spelling = {value.meaning: value for value in with_meaning}
        self._by_spelling |= {value.code: value for value in column.values}

        self._is_yes_or_no = self._holds_yes_or_no()
        self._by_other_spelling = self._other_spellings()

    def _holds_yes_or_no(self) -> bool:
        """Tell a column in which yes can only be 1, and no only 0."""
        numeric = [
            value
            for value in self.column.values
            if plain_number(value.code) is not None and value.code not in self._codes
        ]
        if not numeric:
            return not self._by_key.keys().isdisjoint(_NUMBER_OF_ANSWER)
        are_bits = all(value_key(value.code) in ("0", "1") for value in numeric)
        return are_bits and not any(value.meaning for value in numeric)

    def _other_spellings(self) -> dict[str, Value]:
        """Give the further keys that can mean only one of the values."""
        spellings = {}
        if self._is_yes_or_no:
            for answer, number in _NUMBER_OF_ANSWER.items():
                if answer in self._by_key:
                    spellings[number] = self._by_key[answer]
                elif number in self._by_key or self._is_number:
                    spellings[answer] = self._by_key.get(number, Value(number))
        # Codes that are all padded to one width, such as 01 to 12, may lose the zeros.
        if len({len(value.code) for value in self.column.values}) == 1:
            for value in self.column.values:
                if LEADING_ZERO.fullmatch(value.code):
                    spellings[as_text(float(value.code))] = value
        return spellings

    def listed(self, cell: Cell) -> Value | None:
        """Find the value whose code or meaning a cell holds."""
        if not self._by_key:
            return None
        exact = self._by_spelling.get(as_text(cell).strip())
        return exact or self._by_key.get(value_key(cell))

    def find(self, cell: Cell) -> Value | None:
        """Find a cell's value also under another spelling, such as 1 for yes."""
        return self.listed(cell) or self._by_other_spelling.get(value_key(cell))

    def is_declared_gap(self, cell: Cell) -> bool:
        """Tell a cell that holds one of the column's own codes for a gap."""
        if not self._codes:
            return False
        value = self.listed(cell)
        return cell in self._codes or (value is not None and value.code in self._codes)

    def read(self, cell: Cell) -> Decoded:
        """Read one cell."""
        if cell is None or self.is_declared_gap(cell):
            return None
        if self._is_number and isinstance(cell, float):
            return cell

        value = self.find(cell)
        text = as_text(cell).strip()
        if value is not None:
            return self._number(value.code) if self._is_number else value.name
        if text.casefold() in self._gap_signs:
            return None
        if self._is_number:
            return self._number(text)
        return self._unlisted(text)

    def read_all(self, cells: Sequence[Cell]) -> list[Decoded]:
        """Read many cells, each distinct one once."""
        if len(cells) == 1:
            return [self.read(cells[0])]
        cells = without_booleans(cells)
        decoded = {cell: self.read(cell) for cell in set(cells)}
        return [decoded[cell] for cell in cells]

    def _number(self, text: str) -> float | Misfit:
        number = plain_number(text)
        if number is not None and abs(number) <= LARGEST_FEATURE:
            return number
        if value_key(text) in _NUMBER_OF_ANSWER:
            return self._answer_among_codes()
        if text.casefold() in NO_NUMBER_WORDS:
            return Misfit(_NO_GAP)
        if number is None and BOUND.match(text):
            return Misfit(NO_LIMIT)
        return Misfit(NO_NUMBER)

    def _unlisted(self, text: str) -> Misfit | Unlisted:
        if SPREADSHEET_ERROR.fullmatch(text):
            return Misfit(AN_ERROR)
        has_words = not self._by_key.keys().isdisjoint(_NUMBER_OF_ANSWER)
        # Beside a 2, nothing shows that a 1 is yes. So the whole request is refused.
        if self._is_yes_or_no and has_words and plain_number(text) is not None:
            return Misfit(
                "but the field was yes or no in training, which only 1 and 0 can stand "
                "for. Write yes or no."
            )
        return Unlisted(text)

    def _answer_among_codes(self) -> Misfit:
        coding = "held numbers"
        if self.column.values:
            codes = values_as_text(self.column.values) or ""
            coding = f"was coded {codes.replace('|', ' and ')}"
        return Misfit(
            f"but the field {coding} in training, so a yes or a no cannot be placed. "
            "Write the code, or train with a dictionary that says what each one means."
        )


def with_coded_gaps(
    values: Floats, names: Sequence[str], dictionary: Dictionary
) -> Floats:
    """Give a table of numbers with NaN for each column's own codes for a gap."""
    if not dictionary.has_codes:
        return values
    blanked = values.copy()
    for place, name in enumerate(names):
        column = dictionary.get(name)
        if column is not None and column.missing:
            blanked[:, place] = MissingCodes(column.missing).as_nan(values[:, place])
    return blanked


def with_codes_for_words(
    rows: Sequence[Mapping[str, Any]], dictionary: Dictionary
) -> list[dict[str, Any]]:
    """Rewrite the meanings in keyed rows of numbers as their codes."""
    readers = {
        column.name: CellReader(column.updated(type="number"))
        for column in dictionary
        if column.values
    }
    rewritten = []
    for row in rows:
        row = dict(row)
        for name in readers.keys() & row.keys():
            if isinstance(row[name], str | bool):
                number = readers[name].read(row[name])
                row[name] = row[name] if isinstance(number, Misfit) else number
        rewritten.append(row)
    return rewritten


def class_names(cells: Sequence[str], column: Column) -> list[str]:
    """Spell labels, groups or sites by their meanings, and a code for a gap as ""."""
    reader = CellReader(column)
    names = {}
    for cell in set(cells):
        value = reader.listed(cell)
        if reader.is_declared_gap(cell):
            names[cell] = ""
        else:
            names[cell] = cell if value is None else value.name
    return [names[cell] for cell in cells]


def recoded_cells(cells: Sequence[Any], own: Column | None, model: Column) -> list[Any]:
    """Rewrite a file's `own` codes as the model's codes for the same meanings.

    A file from SPSS or Stata says what its codes mean, and may number them otherwise
    than training did.
    """
    if own is None:
        return list(cells)
    keys = [value_key(cell) for cell in cells]
    occurring = set(keys)
    reader = CellReader(model)
    codes = {
        value_key(value.code): _models_code(value, reader)
        for value in own.values
        if value.meaning and value_key(value.code) in occurring
    }
    return [codes.get(key, cell) for key, cell in zip(keys, cells, strict=True)]


def _models_code(value: Value, reader: CellReader) -> str:
    """Give the code that a model has for a value's meaning, or else the value's own."""
    by_code = reader.listed(value.code)
    if by_code is not None and by_code.meaning == value.with_code_shown().meaning:
        return by_code.code
    same = reader.find(value.meaning)
    if same is not None:
        # The meaning "3" may only have met the code 3, which means something else.
        is_its_code = value_key(same.code) == value_key(value.meaning)
        if not (same.meaning and is_its_code):
            return same.code
    if by_code is None or by_code.meaning in (None, value.meaning):
        return value.code
    name = reader.column.name
    raise InvalidInputError(
        f"In {quoted(name)}, the code {value.code} means {quoted(value.meaning)} "
        f"in this file, and {quoted(by_code.meaning)} in training. Label the values as "
        "training did; or, if both mean the same, send the bare codes as CSV."
    )


def recoded(objects: Dataset, own: Dictionary, model: Dictionary) -> Dataset:
    """Rewrite a table's codes, which its `own` dictionary explains, as a model's."""
    values = objects.values.copy()
    for place, name in enumerate(objects.columns or ()):
        column = model.get(name)
        if column is not None:
            cells = recoded_cells(values[:, place].tolist(), own.get(name), column)
            values[:, place] = np.array(cells, object)
    return replace(objects, values=values)
