"""Leaves out the columns that a dictionary does not use, and lists what was found."""

from collections.abc import Sequence
from dataclasses import replace

from protolvq.dataset.decoding import with_coded_gaps
from protolvq.dataset.dictionary import UNUSED_ROLES, Column, Dictionary
from protolvq.dataset.objects import Dataset
from protolvq.errors import InvalidInputError, quoted

_MOST_COLUMNS_IN_WARNING = 40


def applied(table: Dataset, columns: Sequence[Column]) -> Dataset:
    """Leave out a table's unused columns, and list all that was found."""
    if not columns:
        return table
    unused = [column for column in columns if column.role in UNUSED_ROLES]
    if len(unused) == len(table.columns or ()):
        raise InvalidInputError(
            f"{table.kind}: no column can be used: {_with_reasons(unused)}. Send "
            "measurements, and turn dates into ages or durations. The role feature in "
            "the dictionary, or feature_names, keeps a column."
        )
    used = Dictionary(
        tuple(column for column in columns if column.role not in UNUSED_ROLES)
    )
    table = table.without_columns({column.name for column in unused})
    if table.values.dtype != object:
        values = with_coded_gaps(table.values, table.columns or [], used)
        table = replace(table, values=values)

    found = [f"in {quoted(entry.name)}, {entry.note}" for entry in used if entry.note]
    table = replace(table, dictionary=used).with_notes(found=found)
    if unused and table.reading.value_columns:
        table = table.with_notes(value_columns=table.columns)
    return noting_left_out(table, unused)


def noting_left_out(table: Dataset, unused: Sequence[Column]) -> Dataset:
    """Name each unused column with its reason. One that nobody named gets a warning."""
    left_out = [f"the column {_with_reasons([column])}" for column in unused]
    found = [column for column in unused if column.note]
    warnings = []
    if found:
        warnings.append(
            f"These columns of {table.kind} were left out: {_with_reasons(found)}."
        )
    return table.with_notes(warnings, left_out)


def _with_reasons(columns: Sequence[Column]) -> str:
    notes = [
        f"{quoted(column.name)} ({column.note or 'as the dictionary says'})"
        for column in columns[:_MOST_COLUMNS_IN_WARNING]
    ]
    n_others = len(columns) - len(notes)
    return ", ".join(notes) + (f" and {n_others} more" if n_others else "")
