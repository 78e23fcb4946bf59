"""A dictionary as a short table, for a terminal or a page."""

from collections.abc import Sequence
from typing import NamedTuple

from protolvq.dataset.dictionary import UNUSED_ROLES, Column

_MOST_COLUMNS = 60
_MOST_VALUES = 6


class DictionaryTable(NamedTuple):
    """One row for each of the first columns, and the number of further columns."""

    header: list[str]
    rows: list[list[str]]
    n_more: int


def dictionary_table(columns: Sequence[Column]) -> DictionaryTable:
    """Sum up each column. Without features or covariates, there are no rows."""
    header = ["column", "role", "holds", "gaps"]
    if not any(column.role in ("feature", "covariate") for column in columns):
        return DictionaryTable(header, [], 0)
    rows = [
        [column.name, column.role or "label", _holds(column), _gaps(column)]
        for column in columns[:_MOST_COLUMNS]
    ]
    return DictionaryTable(header, rows, len(columns) - len(rows))


def _holds(column: Column) -> str:
    if column.type is None or column.role in UNUSED_ROLES:
        return column.note or ""
    if column.type == "category":
        values = [value.in_full for value in column.values]
        more = ", ..." if len(values) > _MOST_VALUES else ""
        return ", ".join(values[:_MOST_VALUES]) + more
    ends = column.range or column.typical
    text = "numbers"
    if ends:
        text = f"{'' if column.range else 'mostly '}{ends[0]:g} to {ends[1]:g}"
    if column.unit:
        text += f" {column.unit}"
    if column.minimum is not None or column.maximum is not None:
        text += f" (possible: {column.bounds()})"
    return text


def _gaps(column: Column) -> str:
    count = str(column.gaps) if column.gaps else ""
    codes = f"({', '.join(column.missing[:_MOST_VALUES])})" if column.missing else ""
    return f"{count} {codes}".strip()
