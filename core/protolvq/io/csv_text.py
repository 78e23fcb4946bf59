"""CSV in which users' text stays text, and never becomes a formula."""

import csv
import io
from collections.abc import Iterable, Sequence

Cell = str | float | bool | None

GUARD = "'"
"""A spreadsheet shows whatever follows this as text."""


def is_like_formula(text: str) -> bool:
    """Tell text that a spreadsheet would run as a formula."""
    starts_with_sign = text.lstrip().startswith(("=", "+", "-", "@"))
    return starts_with_sign or text.startswith(("\t", "\r"))


def _inert(cell: Cell) -> Cell:
    """Guard text that is like a formula, and spell a boolean as in JSON."""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, str) and is_like_formula(cell):
        return GUARD + cell
    return cell


def as_csv(header: Sequence[str] | None, rows: Iterable[Sequence[Cell]]) -> str:
    """Write a header, if there is one, and rows."""
    text = io.StringIO()
    # Quoting keeps a semicolon from starting a new cell where spreadsheets split on
    # those.
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    if header:
        writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, row) for row in rows)
    return text.getvalue()
