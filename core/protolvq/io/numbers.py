"""Cells to numbers, in batches. A file has one decimal mark, and a doubtful one is never guessed."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protolvq.dataset.arrays import Floats
from protolvq.dataset.cells import GAPS
from protolvq.dataset.missing import MissingCodes
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.row import Joined

# Among numbers, "none" can be no category.
_MISSING = GAPS | {"none"}
_CELLS_PER_BATCH = 1 << 16
_GROUPING_SPACE = "[ '\u00a0\u2019\u202f]"
_LOOSE_NUMBER = re.compile(
    rf"[-+\u2212]?(inf(inity)?|[.,]?\d(\d|[.,]|{_GROUPING_SPACE}(?=\d{{3}}))*(e[-+]?\d+)?)",
    re.I,
)
# "1,234" is a fraction to some and a thousand to others.
_DOUBTFUL = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def is_number(cell: str) -> bool:
    return _LOOSE_NUMBER.fullmatch(cell.strip()) is not None


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in _MISSING


def is_text(cell: str) -> bool:
    return not (is_number(cell) or is_missing(cell))


def _grammar(decimal: str) -> str:
    group = r"\." if decimal == "," else ","
    whole = (
        rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|\d{{1,3}}({_GROUPING_SPACE}\d{{3}})+)"
    )
    return (
        rf"^[-+]?(inf|infinity|({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?)$"
    )


_WELL_FORMED = re.compile(f"{_grammar('.')}|{_grammar(',')}", re.I)


def is_well_formed(cell: str) -> bool:
    """Tell a number under either decimal mark from what only looks like one, such as the date 10.01.2024."""
    return _WELL_FORMED.fullmatch(cell.strip().replace("\u2212", "-")) is not None


def decimal_mark(cells: Collection[str]) -> str | None:
    """Give the one decimal mark under which all these cells are numbers, if there is just one."""
    marks = [
        mark
        for mark in ".,"
        if all(map(re.compile(_grammar(mark), re.I).fullmatch, cells))
    ]
    return marks[0] if len(marks) == 1 else None


def _first(mask: pa.Array) -> int:
    """-1 where none is true."""
    return int(pc.index(pc.fill_null(mask, False), True).as_py())


class Numbers:
    """Collects rows of cells. `describe(row, column)` names a cell for an error message."""

    def __init__(
        self,
        separator: str | None,
        describe: Callable[[int, int], str],
        remedy: str = "",
        *,
        missing_values: Sequence[str] = (),
    ) -> None:
        self._codes = MissingCodes(missing_values)
        self._separator, self._describe, self._remedy = separator, describe, remedy
        self._starts, self._converted = [0], 0
        self._loose: list[str] = []
        self._packed: list[pa.Array] = []
        self._cells: pa.Array = None
        # It grows in place, where joining a list of batches would hold every value twice.
        self._values = bytearray()
        self._decimal: str | None = None
        self._doubt: str | None = None

    def add(self, cells: list[str] | Joined) -> None:
        if isinstance(cells, Joined):
            self._pack()
            self._packed.append(
                pc.split_pattern(
                    pa.array([cells.text], pa.large_string()), cells.separator
                ).values
            )
        else:
            self._loose += cells
        self._starts.append(self._starts[-1] + len(cells))
        if self._starts[-1] - self._converted >= _CELLS_PER_BATCH:
            self._convert()

    def finish(self) -> Floats:
        """All rows' values, end to end. Missing ones are NaN."""
        self._convert()
        if self._doubt and self._decimal is None:
            raise InvalidInputError(self._doubt)
        return np.frombuffer(self._values, np.float64)

    def _cell(self, position: int) -> str:
        row = bisect_right(self._starts, self._converted + position) - 1
        place = self._describe(row, self._converted + position - self._starts[row])
        return f"{place} is {quoted(self._cells[position].as_py())}"

    def _pack(self) -> None:
        if self._loose or not self._packed:
            self._packed.append(pa.array(self._loose, pa.large_string()))
            self._loose = []

    def _convert(self) -> None:
        self._pack()
        self._cells = cells = pa.chunked_array(self._packed)
        values = self._plain(cells)
        values = self._spelled_otherwise(cells) if values is None else values
        self._values += self._codes.as_nan(values.to_numpy()).data
        self._converted += len(cells)
        self._packed = []

    def _plain(self, cells: pa.Array) -> pa.Array:
        if self._decimal == "," or (self._separator == ";" and self._decimal is None):
            return None
        try:
            values = cells.cast(pa.float64())
        except pa.ArrowInvalid:
            return None
        if self._decimal is None and _first(pc.match_substring(cells, ".")) >= 0:
            self._decimal = "."
        return values

    def _spelled_otherwise(self, cells: pa.Array) -> pa.Array:
        cells = pc.replace_substring(
            pc.utf8_lower(pc.utf8_trim_whitespace(cells)), "\u2212", "-"
        )
        cells = pc.if_else(
            pc.is_in(
                cells, pa.array([*_MISSING, *self._codes.words], pa.large_string())
            ),
            None,
            cells,
        )
        decimal = self._decimal or self._find_decimal(cells)
        if (
            bad := _first(pc.invert(pc.match_substring_regex(cells, _grammar(decimal))))
        ) >= 0:
            other_mark = is_number(self._cells[bad].as_py())
            mark = (
                f" Elsewhere this file's decimal mark is {decimal!r}."
                if other_mark
                else self._remedy
            )
            raise InvalidInputError(f"{self._cell(bad)}, which is not a number.{mark}")
        cells = pc.replace_substring_regex(
            cells, _GROUPING_SPACE + ("|," if decimal == "." else r"|\."), ""
        )
        return pc.replace_substring(cells, ",", ".").cast(pa.float64())

    def _find_decimal(self, cells: pa.Array) -> str:
        dot, comma = (pc.match_substring_regex(cells, _grammar(mark)) for mark in ".,")
        votes = {
            ".": pc.sum(pc.and_not(dot, comma)).as_py(),
            ",": pc.sum(pc.and_not(comma, dot)).as_py(),
        }
        doubtful = _first(pc.match_substring_regex(cells, _DOUBTFUL))
        usual = "," if self._separator == ";" else "."
        if any(votes.values()):
            self._decimal = max(votes, key=lambda mark: votes[mark])
            if self._doubt:
                raise InvalidInputError(self._doubt)
            return self._decimal
        unusual = pc.match_substring(cells, "." if usual == "," else ",")
        if (position := _first(pc.and_(unusual, pc.and_(dot, comma)))) >= 0:
            self._doubt = self._doubt or (
                f"{self._cell(position)}, which could be a fraction or a number of thousands. "
                "Save the file without thousands separators, as comma-separated text with decimal points."
            )
        elif doubtful >= 0:
            self._decimal = usual
        return usual
