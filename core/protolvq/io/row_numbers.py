"""Takes off the row numbers that some tools write before a matrix's ids."""

import re
from collections.abc import Collection, Iterator

from protolvq.dataset.reading import Notes
from protolvq.io.layouts.layout import without_columns
from protolvq.io.numbers import is_text
from protolvq.io.pairs import find_pairs
from protolvq.io.row import Row

# Clustal writes a colon after a row's number.
_ROW_NUMBER = re.compile(r"\d+:?")
_ROW_NUMBER_NAMES = ("", "unnamed: 0", "x", "...1", "index", "row")


def without_row_numbers(
    head: list[Row], rest: Iterator[Row], known_ids: Collection[str], notes: Notes
) -> tuple[list[Row], Iterator[Row]]:
    """Drop a column of row numbers before a matrix's or a pair's ids.

    R, pandas and Clustal write one. Other files are given back as they are.
    """
    shortened = _head_without_row_numbers(head, known_ids)
    if shortened is None:
        return head, rest
    notes.left_out.append("the first column (row numbers)")
    return shortened, without_columns(rest, [0])


def _head_without_row_numbers(
    head: list[Row], known_ids: Collection[str]
) -> list[Row] | None:
    """Give the first rows less their numbers and comments. None without numbers."""
    rows = [row for row in head if not row.is_comment]
    header = None
    if rows and not _ROW_NUMBER.fullmatch(rows[0].name):
        header = rows.pop(0)
    if not _are_numbered(rows):
        return None

    is_clustal = rows[0].name.endswith(":")
    shortened = list(without_columns(rows, [0]))
    if header is None:
        return shortened if is_clustal else None

    if header.name and len(header.cells) == len(rows[0].cells) - 1:
        # R's write.table has no name for the row numbers.
        shortened.insert(0, header)
    elif is_clustal or header.name.casefold() in _ROW_NUMBER_NAMES:
        shortened = [*without_columns([header], [0]), *shortened]
    else:
        return None

    has_text_ids = len(rows) > 1 and all(is_text(row.cells[1]) for row in rows)
    if not (is_clustal or has_text_ids or find_pairs(shortened, known_ids)):
        return None
    # Numbers that also head the columns are the ids of a square matrix.
    column_names = {cell.strip() for cell in header.cells}
    if all(row.name in column_names for row in rows):
        return None
    return shortened


def _are_numbered(rows: list[Row]) -> bool:
    """Tell rows that each begin with a number of their own, before two more cells."""
    names = {row.name for row in rows}
    if not rows or len(names) < len(rows):
        return False
    if any(len(row.cells) < 3 for row in rows):
        return False
    return all(map(_ROW_NUMBER.fullmatch, names))
