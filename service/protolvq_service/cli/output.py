"""Tables, CSV and summaries.

Users' text stays text: never markup, a terminal code or a formula.
"""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import TextIO

from protolvq.dataset.dictionary import Column
from protolvq.dataset.objects import as_text
from protolvq.dataset.reading import Reading
from protolvq.errors import InvalidInputError
from protolvq.io.csv_text import Cell
from pydantic import BaseModel
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from protolvq_service.schemas.csv_text import answer_cell
from protolvq_service.schemas.dictionary_table import dictionary_table
from protolvq_service.schemas.replies import Card, CardMarker, DryRun

# So wide that, in a pipe, a row stays on one line.
_PIPE_WIDTH = 10_000


def printable(text: str) -> str:
    """Write control characters as escapes, so that a terminal does not obey them."""
    return "".join(
        letter if letter.isprintable() else repr(letter)[1:-1] for letter in text
    )


def warn(warnings: Iterable[str]) -> None:
    """Print warnings to standard error."""
    for warning in warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)


def print_json(reply: BaseModel) -> None:
    """Print a reply as indented JSON."""
    print(reply.model_dump_json(indent=2))


def print_json_list(items: Iterable[BaseModel]) -> None:
    """Print several replies as one indented JSON array."""
    documents = [item.model_dump(mode="json") for item in items]
    print(json.dumps(documents, indent=2))


def _cell_text(cell: Cell) -> Text:
    if cell is None:
        return Text("")
    if isinstance(cell, float):
        return Text(f"{cell:.3f}")
    return Text(printable(str(cell)))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Print aligned columns, with three decimals for floats."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(_cell_text(name), overflow="fold")
    for row in rows:
        table.add_row(*map(_cell_text, row))
    width = None if sys.stdout.isatty() else _PIPE_WIDTH
    Console(width=width).print(table)


def emit(text: str, output: Path | None) -> None:
    """Write a result to a file, or else to standard output."""
    if output:
        # What is written here is about patients.
        output.touch(0o600)
        output.write_text(text, encoding="utf-8")
    else:
        sys.stdout.write(text)


def emit_bytes(content: bytes, output: Path) -> None:
    """Write a result that is no text, as privately as `emit` does."""
    output.touch(0o600)
    output.write_bytes(content)


def check_writable(*paths: Path | None) -> None:
    """Refuse files that could not be written, before the work that fills them."""
    given = [path for path in paths if path]
    for path in given:
        if not os.access(path.parent, os.W_OK):
            raise InvalidInputError(
                f"The folder {path.parent} does not exist, or cannot be written to."
            )
    if len({path.resolve() for path in given}) < len(given):
        raise InvalidInputError("Two results would go to one file. Name one for each.")


def print_card(card: Card, kind: str) -> None:
    """Print the `card` of `/prototypes`: the points, and each total's answer."""
    rows: list[list[Cell]] = []
    for marker in card["markers"]:
        name = marker["name"]
        if marker.get("unit"):
            name += f" ({marker['unit']})"
        bands = _bands(marker)
        if kind in ("records", "vectors"):
            bands.append(("missing", marker["missing"]))
        for place, (band, points) in enumerate(bands):
            rows.append([None if place else name, band, points])
    value = "share of the sample, 0 to 1" if kind == "abundances" else "value"
    print_table(["marker", value, "points"], rows)

    print()
    rows = []
    for each in card["totals"]:
        answer = answer_cell(each["label"], is_withheld=each["unclassified"])
        rows.append([each["total"], f"{each['probability']:.6f}", answer])
    print_table(["total", "risk", "answer"], rows)


def _bands(marker: CardMarker) -> list[tuple[str, int]]:
    """List the bands or categories of a card's marker, with their points."""
    if "categories" in marker:
        return list(marker["categories"].items())
    cuts = [as_text(cut) for cut in marker["cuts"]]
    between = [f"{low} to <{high}" for low, high in pairwise(cuts)]
    texts = [f"<{cuts[0]}", *between, f">={cuts[-1]}"] if cuts else ["any"]
    return list(zip(texts, marker["points"], strict=True))


def print_reading(reading: Reading | None, file: TextIO) -> None:
    """Say what was read, one fact per line."""
    if reading is None:
        return
    for heading, text in reading.summary():
        print(f"{heading + ':':13}{printable(text)}", file=file)


def print_dictionary(columns: Sequence[Column]) -> None:
    """Print the first columns of a table that has features or covariates."""
    table = dictionary_table(columns)
    if table.rows:
        print()
        print_table(table.header, table.rows)
    if table.n_more:
        print(f"and {table.n_more} more")


def print_dry_run(dry_run: DryRun, *, as_json: bool) -> None:
    """Say what training would read, and warn of what it would warn of."""
    if as_json:
        print_json(dry_run)
    else:
        print_reading(dry_run.reading, sys.stdout)
        print_dictionary(dry_run.dictionary)
    warn(dry_run.warnings)


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Give a function that moves a bar, which only a terminal shows."""
    console = Console(stderr=True)
    is_terminal = sys.stderr.isatty()
    with Progress(console=console, transient=True, disable=not is_terminal) as bar:
        task = bar.add_task("queued", total=1)

        def show(fraction: float, stage: str) -> None:
            bar.update(task, completed=fraction, description=stage)

        yield show
