"""One row of text cells."""

from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Joined:
    """Cells that still stand in one text. Making a string of each would take most of a large matrix's time."""

    text: str
    separator: str
    count: int

    def __len__(self) -> int:
        return self.count


class Row:
    """`cells` has lost its trailing empty ones; `width` still counts them. `is_object` overrules a leading #."""

    is_object = False

    def __init__(self, line: int, cells: list[str], width: int) -> None:
        self.line, self.cells, self.width = line, cells, width

    @property
    def name(self) -> str:
        return self.cells[0].strip()

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())

    @property
    def is_comment(self) -> bool:
        """`#SampleID` heads a table and `#12` can be an id, so a bare # counts only on a line of its own."""
        name = self.name
        if self.is_object or not name.startswith("#"):
            return False
        return (
            name[1:2] in ("", " ", "#")
            or name.startswith("#q2:")
            or len(self.cells) == 1
        )

    def values(self, *, named: bool) -> list[str] | Joined:
        """The cells after the name, or all where rows have none."""
        return self.cells[named:]


class LongRow(Row):
    """Split only when its cells are asked for."""

    def __init__(self, line: int, first: str, rest: Joined, width: int) -> None:
        self.line, self._first, self._rest, self.width = line, first, rest, width

    @cached_property
    def cells(self) -> list[str]:  # type: ignore[override]
        return [self._first, *self._rest.text.split(self._rest.separator)]

    @property
    def name(self) -> str:
        return self._first.strip()

    def values(self, *, named: bool) -> list[str] | Joined:
        rest = self._rest
        return (
            rest
            if named
            else Joined(
                self._first + rest.separator + rest.text, rest.separator, rest.count + 1
            )
        )


def trimmed(line: int, cells: list[str]) -> Row | None:
    """None if every cell is empty."""
    width = len(cells)
    while cells and not cells[-1].strip():
        cells.pop()
    return Row(line, cells, width) if cells else None
