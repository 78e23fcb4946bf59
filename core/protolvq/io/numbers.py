"""Cells to numbers, in batches.

A file has one decimal mark, a point or a comma. The other one may group thousands.
Where the file leaves it open which is which, it is refused and never guessed.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protolvq.dataset.arrays import Floats
from protolvq.dataset.cells import BOUND, GROUPED_BY_SPACES, GROUPING_SPACE, MINUS_SIGN
from protolvq.dataset.missing import GAPS, MissingCodes
from protolvq.errors import InvalidInputError, choice, question, quoted
from protolvq.io.row import Joined

# Among numbers, "none" can be no category.
_MISSING = GAPS | {"none"}
_CELLS_PER_BATCH = 1 << 16

# Digits with any points and commas among them.
_LOOSE_NUMBER = re.compile(
    r"[-+\u2212]?(inf(inity)?"
    rf"|[.,]?\d(\d|[.,]|{GROUPING_SPACE}(?=\d{{3}}))*(e[-+]?\d+)?)",
    re.I,
)
# "1,234" is a fraction to some and a thousand to others.
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def _thousands_mark(decimal: str) -> str:
    """Give the pattern of the mark that is not the decimal one."""
    return r"\." if decimal == "," else ","


def _number_pattern(decimal: str) -> str:
    """Give the pattern of a number under a decimal mark, for `re` and for Arrow."""
    grouped_by_mark = rf"[1-9]\d{{0,2}}({_thousands_mark(decimal)}\d{{3}})+"
    whole = rf"(\d+|{grouped_by_mark}|{GROUPED_BY_SPACES})"
    mantissa = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)"
    return rf"^[-+]?(inf|infinity|{mantissa}(e[-+]?\d+)?)$"


_WELL_FORMED = re.compile(f"{_number_pattern('.')}|{_number_pattern(',')}", re.I)


def is_number(cell: str) -> bool:
    """Tell a cell that looks like a number, whether or not it is well formed."""
    return _LOOSE_NUMBER.fullmatch(cell.strip()) is not None


def is_missing(cell: str) -> bool:
    """Tell a cell that says, among numbers, that there is no value."""
    return cell.strip().casefold() in _MISSING


def is_text(cell: str) -> bool:
    """Tell a cell that is neither a number nor missing."""
    return not (is_number(cell) or is_missing(cell))


def is_well_formed(cell: str) -> bool:
    """Tell a number, under either decimal mark, from what only looks like one.

    The date 10.01.2024 is such a cell.
    """
    return _WELL_FORMED.fullmatch(cell.strip().replace(MINUS_SIGN, "-")) is not None


def decimal_mark(cells: Collection[str]) -> str | None:
    """Give the decimal mark under which all cells are numbers, if there is just one."""
    marks = []
    for mark in ".,":
        number = re.compile(_number_pattern(mark), re.I)
        if all(map(number.fullmatch, cells)):
            marks.append(mark)
    return marks[0] if len(marks) == 1 else None


def _first_true(mask: pa.Array) -> int | None:
    position = int(pc.index(pc.fill_null(mask, False), True).as_py())
    return None if position < 0 else position


class Numbers:
    """Collects rows of cells with `add`, and gives them as floats with `finish`.

    Parameters
    ----------
    separator : str or None
        The file's. Between semicolons the usual decimal mark is a comma.
    describe : callable
        `describe(row, column)` names a cell for a refusal. Both count from 0.
    remedy : str
        Appended to the refusal of a cell that is no number.
    missing_values : sequence of str
        Further codes for a missing cell.
    with_gaps : mapping, optional
        If it is given, a word gets the question whether it is a gap. These are the
        further options that the answer then needs.
    """

    def __init__(
        self,
        separator: str | None,
        describe: Callable[[int, int], str],
        remedy: str = "",
        *,
        missing_values: Sequence[str] = (),
        with_gaps: Mapping[str, object] | None = None,
    ) -> None:
        self._with_gaps = with_gaps
        self._usual_decimal = "," if separator == ";" else "."
        self._describe = describe
        self._remedy = remedy
        self._codes = MissingCodes(missing_values)

        # Where each row begins among all cells, and where the next one will.
        self._row_starts = [0]
        # The cells that await conversion: those in Arrow's arrays, then those in a
        # list.
        self._chunks: list[pa.Array] = []
        self._strings: list[str] = []
        # The cells that are being converted, as they were written.
        self._batch: pa.Array = None
        self._n_converted = 0
        # It grows in place, where joining a list of batches would hold every value
        # twice.
        self._values = bytearray()

        # None until some cell settles it.
        self._decimal: str | None = None
        # The refusal of the first cell that was read without knowing the mark.
        self._ambiguity: str | None = None

    def add(self, cells: list[str] | Joined) -> None:
        """Add a row. A bad cell may be refused now, or by a later call."""
        if isinstance(cells, Joined):
            self._pack_strings()
            line = pa.array([cells.text], pa.large_string())
            self._chunks.append(pc.split_pattern(line, cells.separator).values)
        else:
            self._strings += cells
        n_cells = self._row_starts[-1] + len(cells)
        self._row_starts.append(n_cells)
        if n_cells - self._n_converted >= _CELLS_PER_BATCH:
            self._convert_batch()

    def finish(self) -> Floats:
        """Give all rows' values, end to end. Missing ones are NaN."""
        self._convert_batch()
        if self._ambiguity and self._decimal is None:
            raise InvalidInputError(self._ambiguity)
        return np.frombuffer(self._values, np.float64)

    def _pack_strings(self) -> None:
        """Move the list of cells to a chunk. Even an empty batch needs one."""
        if self._strings or not self._chunks:
            self._chunks.append(pa.array(self._strings, pa.large_string()))
            self._strings = []

    def _convert_batch(self) -> None:
        self._pack_strings()
        self._batch = pa.chunked_array(self._chunks)
        values = self._read_plain(self._batch)
        if values is None:
            values = self._read_any_spelling(self._batch)
        self._values += self._codes.as_nan(values.to_numpy()).data
        self._n_converted += len(self._batch)
        self._chunks = []

    def _read_plain(self, cells: pa.Array) -> pa.Array | None:
        """Take the fast path, for cells that Arrow reads as they are. Else None."""
        if (self._decimal or self._usual_decimal) == ",":
            return None
        try:
            values = cells.cast(pa.float64())
        except pa.ArrowInvalid:
            return None
        if self._decimal is None:
            has_point = pc.match_substring(cells, ".")
            if _first_true(has_point) is not None:
                self._decimal = "."
        return values

    def _read_any_spelling(self, cells: pa.Array) -> pa.Array:
        """Read cells with gaps, spaces, decimal commas or grouped thousands."""
        cells = self._normalised(cells)
        decimal = self._decimal or self._find_decimal(cells)
        self._check_all_are_numbers(cells, decimal)
        grouping = f"{GROUPING_SPACE}|{_thousands_mark(decimal)}"
        cells = pc.replace_substring_regex(cells, grouping, "")
        return pc.replace_substring(cells, ",", ".").cast(pa.float64())

    def _normalised(self, cells: pa.Array) -> pa.Array:
        """Give the cells trimmed, in lower case, and with null for missing ones."""
        cells = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
        cells = pc.replace_substring(cells, MINUS_SIGN, "-")
        missing = pa.array([*_MISSING, *self._codes.words], pa.large_string())
        return pc.if_else(pc.is_in(cells, missing), None, cells)

    def _check_all_are_numbers(self, cells: pa.Array, decimal: str) -> None:
        fits = pc.match_substring_regex(cells, _number_pattern(decimal))
        position = _first_true(pc.invert(fits))
        if position is None:
            return
        cell = self._batch[position].as_py().strip()
        problem = f"{self._cell_in_words(position)}, which is not a number."
        if is_number(cell):
            mark = f"Elsewhere this file's decimal mark is {decimal!r}."
            raise InvalidInputError(f"{problem} {mark}")
        questions = []
        is_a_word = not BOUND.match(cell) and not any(map(str.isdigit, cell))
        if self._with_gaps is not None and is_a_word:
            unknown = f"{quoted(cell)} means unknown"
            as_gap = choice(unknown, missing_values=[cell], **self._with_gaps)
            text = f"Does {quoted(cell)} stand for a gap? If not, correct the file."
            questions.append(question(None, text, as_gap))
        raise InvalidInputError(problem + self._remedy, questions)

    def _find_decimal(self, cells: pa.Array) -> str:
        """Give the decimal mark to read this batch with, and settle it if possible."""
        fits_point = pc.match_substring_regex(cells, _number_pattern("."))
        fits_comma = pc.match_substring_regex(cells, _number_pattern(","))
        # A cell such as "0,5" is a number under one mark only, and votes for it.
        votes = {
            ".": pc.sum(pc.and_not(fits_point, fits_comma)).as_py(),
            ",": pc.sum(pc.and_not(fits_comma, fits_point)).as_py(),
        }
        if any(votes.values()):
            self._decimal = max(votes, key=lambda mark: votes[mark])
            # An earlier batch has already been converted without knowing the mark.
            if self._ambiguity:
                raise InvalidInputError(self._ambiguity)
            return self._decimal

        # No cell decides. One such as "1.234" is trusted if it has the usual mark.
        usual = self._usual_decimal
        has_other_mark = pc.match_substring(cells, "." if usual == "," else ",")
        fits_both = pc.and_(fits_point, fits_comma)
        position = _first_true(pc.and_(has_other_mark, fits_both))
        if position is None:
            is_ambiguous = pc.match_substring_regex(cells, _AMBIGUOUS)
            if _first_true(is_ambiguous) is not None:
                self._decimal = usual
        elif self._ambiguity is None:
            self._ambiguity = (
                f"{self._cell_in_words(position)}, which could be a fraction or a "
                "number of thousands. Save the file without thousands separators, as "
                "comma-separated text with decimal points."
            )
        return usual

    def _cell_in_words(self, position: int) -> str:
        """Say where a cell of the present batch stands, and what it holds."""
        among_all = self._n_converted + position
        row = bisect_right(self._row_starts, among_all) - 1
        column = among_all - self._row_starts[row]
        content = self._batch[position].as_py()
        return f"{self._describe(row, column)} is {quoted(content)}"
