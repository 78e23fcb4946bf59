"""Tables, CSV and summaries. Users' text stays text: never markup, a terminal code or a formula."""

import csv
import io
import sys
from collections.abc import Iterable, Sequence

from protolvq.evaluation.report_types import Figure, Report
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from protolvq_service.schemas.replies import Predictions

Cell = str | float | bool | None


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


def _inert(cell: Cell) -> Cell:
    """A spreadsheet runs text that starts like a formula; an apostrophe in front keeps it text."""
    if isinstance(cell, bool):
        return str(cell).lower()
    is_risky = isinstance(cell, str) and (
        cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
    )
    return f"'{cell}" if is_risky else cell


def as_csv(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    text = io.StringIO()
    # Quoting keeps a semicolon from starting a new cell where spreadsheets split on those.
    csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC).writerows(
        map(_inert, row) for row in (header, *rows)
    )
    return text.getvalue()


def prediction_rows(reply: Predictions, *, in_full: bool) -> tuple[list[str], list[list[Cell]]]:
    classes = reply.classes if in_full or len(reply.classes) <= 3 else []
    header = [
        "id",
        "label",
        "score",
        "confidence",
        *(f"p_{name}" for name in classes),
        "unclassified",
        "nearest_prototype",
    ]
    rows: list[list[Cell]] = [
        [
            each.id,
            each.label,
            each.score,
            each.confidence,
            *(each.responsibilities[name] for name in classes),
            each.unclassified if in_full else each.reason,
            each.nearest_prototype,
            *([each.reason, reply.model] if in_full else []),
        ]
        for each in reply.predictions
    ]
    return header + (["reason", "model"] if in_full else []), rows


def _with_interval(figure: Figure) -> str:
    return "n/a" if figure.value is None else f"{figure.value:.3f} ({figure.low:.3f} to {figure.high:.3f})"


def print_headline(report: Report) -> None:
    source = f"{report.folds}-fold cross-validation" if report.folds else "external cohort"
    about = "mean over classes" if report.positive_class is None else f"positive: {printable(report.positive_class)}"
    print(f"{report.model}: {report.n} objects, {source}, {about}")
    figures = {"AUROC": report.auroc, "sensitivity": report.sensitivity, "specificity": report.specificity}
    figures |= {"accuracy": report.accuracy, "PPV": report.ppv, "NPV": report.npv}
    if stated := report.at_prevalence:
        figures |= {f"PPV at {stated.prevalence:g}": stated.ppv, f"NPV at {stated.prevalence:g}": stated.npv}
    if report.baseline:
        figures["kNN's AUROC"] = report.baseline.auroc
    for name, figure in figures.items():
        print(f"  {name:14}{_with_interval(figure)}")
    print(f"  {'unclassified':14}{report.unclassified_rate:.1%}")
    if report.subgroups:
        rows = [
            [name, str(part.n), *map(_with_interval, (part.auroc, part.sensitivity, part.specificity))]
            for name, part in report.subgroups.items()
        ]
        print_table(["subgroup", "n", "AUROC", "sensitivity", "specificity"], rows)
