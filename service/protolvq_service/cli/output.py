"""Tables, CSV and summaries. Users' text stays text: never markup, a terminal code or a formula."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from protolvq.dataset.reading import Reading
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from protolvq_service.schemas.csv_text import Cell
from protolvq_service.schemas.replies import DryRun


def printable(text: str) -> str:
    return "".join(
        letter if letter.isprintable() else repr(letter)[1:-1] for letter in text
    )


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    def shown(cell: Cell) -> Text:
        return Text(
            ""
            if cell is None
            else f"{cell:.3f}"
            if isinstance(cell, float)
            else printable(str(cell))
        )

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(shown(name), overflow="fold")
    for row in rows:
        table.add_row(*map(shown, row))
    # In a pipe, a row stays on one line.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def emit(text: str, output: Path | None) -> None:
    """Write a result to a file, or else to standard output."""
    if output:
        # What is written here is about patients.
        output.touch(0o600)
        output.write_text(text, encoding="utf-8")
    else:
        sys.stdout.write(text)


def print_reading(reading: Reading | None, file: TextIO) -> None:
    """Say what was read, one fact per line."""
    for heading, text in reading.summary() if reading else ():
        print(f"{heading + ':':13}{printable(text)}", file=file)


def print_dry_run(found: DryRun, *, as_json: bool) -> None:
    if as_json:
        print(found.model_dump_json(indent=2))
    else:
        print_reading(found.reading, sys.stdout)
    warn(found.warnings)


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Give a function that moves a bar, which only a terminal shows."""
    with Progress(
        console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("queued", total=1)
        yield lambda fraction, stage: bar.update(
            task, completed=fraction, description=stage
        )
