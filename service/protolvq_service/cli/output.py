"""Tables, CSV and summaries. Users' text stays text: never markup, a terminal code or a formula."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from protolvq.dataset.reading import Reading
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from protolvq_service.schemas.csv_text import Cell
from protolvq_service.schemas.replies import Prediction, Predictions


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    def shown(cell: Cell) -> Text:
        return Text("" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else printable(str(cell)))

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(shown(name), overflow="fold")
    for row in rows:
        table.add_row(*map(shown, row))
    # In a pipe, a row stays on one line.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def prediction_rows(reply: Predictions, *, in_full: bool) -> tuple[list[str], list[list[Cell]]]:
    """Give a header and one row per object. New columns go last, since programs may count on positions."""
    classes = reply.classes if in_full or len(reply.classes) <= 3 else []

    def cells(each: Prediction) -> dict[str, Cell]:
        row: dict[str, Cell] = {"id": each.id, "label": each.label, "score": each.score, "confidence": each.confidence}
        row |= {f"p_{name}": each.responsibilities[name] for name in classes}
        row |= {
            "unclassified": each.unclassified if in_full else each.reason,
            "nearest_prototype": each.nearest_prototype,
        }
        if in_full:
            row |= {"reason": each.reason, "model": reply.model, "reason_detail": each.reason_detail}
        if each.prediction_set is not None:
            row["prediction_set"] = " | ".join(each.prediction_set)
        if each.settled is not None:
            row |= {"settled": each.settled, "next_prototype": each.next_prototype, "measured": each.measured}
        return row

    rows = [cells(each) for each in reply.predictions]
    return list(rows[0]), [list(row.values()) for row in rows]


def emit(text: str, output: Path | None) -> None:
    """Write a result to a file, or else to standard output."""
    if output:
        output.write_text(text, encoding="utf-8")
    else:
        sys.stdout.write(text)


def print_reading(reading: Reading | None, file: TextIO) -> None:
    """Say what was read, one fact per line."""
    for heading, text in reading.summary() if reading else ():
        print(f"{heading + ':':13}{printable(text)}", file=file)
