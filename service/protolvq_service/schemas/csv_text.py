"""CSV in which users' text stays text, and never becomes a formula."""

import csv
import io
from collections.abc import Iterable, Sequence
from itertools import chain

from protolvq.answering.reply import Plain

Cell = str | float | bool | None


def _inert(cell: Cell) -> Cell:
    """A spreadsheet runs text that starts like a formula; an apostrophe in front keeps it text."""
    if isinstance(cell, bool):
        return str(cell).lower()
    is_risky = isinstance(cell, str) and (
        cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
    )
    return f"'{cell}" if is_risky else cell


def as_csv(header: Sequence[str] | None, rows: Iterable[Sequence[Cell]]) -> str:
    """Write a header, if there is one, and rows."""
    text = io.StringIO()
    # Quoting keeps a semicolon from starting a new cell where spreadsheets split on those.
    csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC).writerows(
        map(_inert, row) for row in chain([header] if header else [], rows)
    )
    return text.getvalue()


def prediction_rows(
    reply: Plain, *, in_full: bool = True
) -> tuple[list[str], list[list[Cell]]]:
    """Give a header and one row per object. New columns go last, since programs may count on positions."""
    classes = reply["classes"] if in_full or len(reply["classes"]) <= 3 else []

    def cells(each: Plain) -> dict[str, Cell]:
        row = {name: each[name] for name in ("id", "label", "score", "confidence")}
        row |= {f"p_{name}": each["responsibilities"][name] for name in classes}
        row["unclassified"] = each["unclassified" if in_full else "reason"]
        row["nearest_prototype"] = each["nearest_prototype"]
        if in_full:
            row |= {
                "reason": each["reason"],
                "model": reply["model"],
                "reason_detail": each["reason_detail"],
            }
        if "prediction_set" in each:
            row["prediction_set"] = " | ".join(each["prediction_set"])
        return row | {
            name: each[name]
            for name in ("settled", "next_prototype", "measured")
            if name in each
        }

    rows = [cells(each) for each in reply["predictions"]]
    return list(rows[0]), [list(row.values()) for row in rows]
