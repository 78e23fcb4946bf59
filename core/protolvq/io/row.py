"""One row of text cells."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Joined:
    """Cells that still stand in one text, with the separator between them.

    Making a string of each would take most of a large matrix's time.
    """

    text: str
    separator: str
    count: int

    def __len__(self) -> int:
        return self.count


class Row:
    """A row of a file, in any format.

    Attributes
    ----------
    line : int
        Its number in the file, from 1.
    cells : list of str
        Without the empty ones at the end.
    width : int
        The number of cells, with those empty ones.
    is_object : bool
        Set where a row is known to be no comment, although it begins with #.
    """

    is_object = False

    def __init__(self, line: int, cells: list[str], width: int) -> None:
        self.line = line
        self.cells = cells
        self.width = width

    @property
    def name(self) -> str:
        """The first cell, without the space around it."""
        return self.cells[0].strip()

    @property
    def filled(self) -> int:
        """The number of cells that are not blank."""
        return sum(1 for cell in self.cells if cell.strip())

    @property
    def is_comment(self) -> bool:
        """Whether the row is a comment, or one of QIIME's `#q2:` directives."""
        name = self.name
        if self.is_object or not name.startswith("#"):
            return False
        if name == "#" or name.startswith(("# ", "##", "#q2:")):
            return True
        # `#SampleID` heads a table and `#12` can be an id, so a # right before a word
        # counts only on a line of its own.
        return len(self.cells) == 1

    def cell(self, place: int | None) -> str:
        """Give a cell without the space around it, or "" where there is none."""
        if place is None or place >= len(self.cells):
            return ""
        return self.cells[place].strip()

    def values(self, *, named: bool) -> list[str] | Joined:
        """Give the cells after the name, or all of them where rows are not `named`."""
        return self.cells[1:] if named else self.cells.copy()


class LongRow(Row):
    """A row that is split into its cells only when they are asked for."""

    def __init__(self, line: int, first: str, rest: Joined, width: int) -> None:
        self.line = line
        self.width = width
        self._first = first
        self._rest = rest

    @cached_property
    def cells(self) -> list[str]:  # type: ignore[override]
        """The cells, which are split on first use."""
        return [self._first, *self._rest.text.split(self._rest.separator)]

    @property
    def name(self) -> str:
        """The first cell, without the space around it."""
        return self._first.strip()

    def values(self, *, named: bool) -> list[str] | Joined:
        """Give the same cells as `Row.values`, without splitting them."""
        rest = self._rest
        if named:
            return rest
        text = self._first + rest.separator + rest.text
        return Joined(text, rest.separator, rest.count + 1)


def column_cells(rows: Iterable[Row], place: int) -> list[str]:
    """Give one column's cells, from the rows that reach so far."""
    return [row.cells[place].strip() for row in rows if place < len(row.cells)]


def trimmed(line: int, cells: list[str]) -> Row | None:
    """Make a row, less the empty cells at its end. None if every cell is empty."""
    width = len(cells)
    while cells and not cells[-1].strip():
        cells.pop()
    return Row(line, cells, width) if cells else None
