"""A header and the rows below it, all of one width."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from protolvq.errors import InvalidInputError
from protolvq.io.contents import full_rows
from protolvq.io.row import Row
from protolvq.io.source import NO_LIMITS


@dataclass(frozen=True)
class Grid:
    """Every row has one cell for each name in `header`."""

    header: list[str]
    rows: list[Row]
    separator: str | None

    def column(self, place: int) -> list[str]:
        """Give one column's cells, without the space around them."""
        return [row.cells[place].strip() for row in self.rows]


def fill_grid(header: list[str], rows: Iterable[Row], separator: str | None, check: Callable[[int], None]) -> Grid:
    """Collect the rows that are no comments. `check` sees their growing number, so that it can refuse early."""
    kept: list[Row] = []
    for row in full_rows(rows, len(header), NO_LIMITS, may_end_early=False):
        kept.append(row)
        check(len(kept))
    if not kept:
        raise InvalidInputError("there are no rows below the header. Send a table with its values.")
    return Grid(header, kept, separator)


def refuse_sequences(head: list[Row], kind: str) -> None:
    """Refuse a FASTA file that was sent as a table."""
    if head[0].name.startswith(">"):
        raise InvalidInputError(f"this is FASTA, not a table of {kind}. Send a table, or send it as sequences.")
