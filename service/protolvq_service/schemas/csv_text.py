"""CSV in which users' text stays text, and never becomes a formula."""

import csv
import io
from collections.abc import Iterable, Sequence

Cell = str | float | bool | None


def _inert(cell: Cell) -> Cell:
    """A spreadsheet runs text that starts like a formula; an apostrophe in front keeps it text."""
    if isinstance(cell, bool):
        return str(cell).lower()
    is_risky = isinstance(cell, str) and (
        cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
    )
    return f"'{cell}" if is_risky else cell


def as_csv(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """Write a header and rows."""
    text = io.StringIO()
    # Quoting keeps a semicolon from starting a new cell where spreadsheets split on those.
    csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC).writerows(
        map(_inert, row) for row in (header, *rows)
    )
    return text.getvalue()
