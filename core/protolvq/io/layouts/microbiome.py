"""The files of mothur, MetaPhlAn and Bracken."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from protolvq.dataset.ids import name_key
from protolvq.errors import InvalidInputError, listing
from protolvq.io.layouts.layout import (
    Context,
    headed,
    new_row,
    place_of,
    without_columns,
)
from protolvq.io.row import Row

# The places of "label" and "numOtus" in mothur's shared file.
_MOTHUR_COLUMNS = (0, 2)
_METAPHLAN_HEADING = re.compile(r"metaphlan\d?_analysis", re.I)
# The id of a sample that its report does not name.
_UNNAMED = "0"

_find_profile_header = headed("clade name", "relative abundance")


def find_mothur(head: list[Row], context: Context) -> int | None:
    """Recognise a shared file, by its first three headings."""
    for position, row in enumerate(head):
        if [name_key(cell) for cell in row.cells[:3]] == ["label", "group", "numotus"]:
            return position
    return None


def mothur_table(
    head: list[Row], rest: Iterator[Row], context: Context
) -> Iterator[Row]:
    """Leave out the distance and the number of OTUs, around the samples' names."""
    header = head[0]
    dropped = {}
    for place in _MOTHUR_COLUMNS:
        name = header.cell(place)
        if name not in context.wanted:
            dropped[place] = name
    context.notes.leave_columns(dropped.values(), "mothur's own")
    context.source = replace(context.source, remembered_id_column=header.cell(1))
    rows = _at_one_distance(chain(head[1:], rest))
    return without_columns(chain([header], rows), dropped)


def _at_one_distance(rows: Iterable[Row]) -> Iterator[Row]:
    """Pass the rows on, and refuse them once they are of a second distance."""
    distances = set()
    for row in rows:
        is_sample = not row.is_comment and row.cell(1)
        if is_sample:
            distances.add(row.name)
        if len(distances) > 1:
            raise InvalidInputError(
                "this mothur file holds the samples at several distances, such as "
                f"{listing(sorted(distances))}. Keep the rows of one."
            )
        yield row


def find_metaphlan_profile(head: list[Row], context: Context) -> int | None:
    """Recognise MetaPhlAn's output for one sample, with the remarks above it."""
    return None if _find_profile_header(head, context) is None else 0


def metaphlan_profile(
    head: list[Row], rest: Iterator[Row], context: Context
) -> Iterator[Row]:
    """Give the clades' shares, under the sample's name from above the header."""
    position = _find_profile_header(head, context) or 0
    sample = _UNNAMED
    for row in head[:position]:
        if name_key(row.name) == "sampleid":
            sample = row.cells[-1].strip()
            break
    rows = chain(head[position:], rest)
    return _two_columns(rows, "clade name", "relative abundance", sample)


def find_merged_metaphlan(head: list[Row], context: Context) -> int | None:
    """Recognise MetaPhlAn 2's merged table, which repeats each file's own heading."""
    for position, row in enumerate(head[1:]):
        has_header = len(head[position].cells) == len(row.cells)
        if has_header and _is_metaphlan_heading(row):
            return position
    return None


def merged_metaphlan(
    head: list[Row], rest: Iterator[Row], context: Context
) -> Iterator[Row]:
    """Leave out the row of those headings."""
    return chain((row for row in head if not _is_metaphlan_heading(row)), rest)


def _is_metaphlan_heading(row: Row) -> bool:
    cells = row.cells[1:]
    return bool(cells) and all(map(_METAPHLAN_HEADING.fullmatch, cells))


def bracken_report(
    head: list[Row], rest: Iterator[Row], context: Context
) -> Iterator[Row]:
    """Give the estimated reads of Bracken's report on one sample."""
    context.notes.left_out.append("Bracken's other columns, beside the estimated reads")
    return _two_columns(chain(head, rest), "name", "new est reads", _UNNAMED)


def _two_columns(
    rows: Iterator[Row], taxa: str, values: str, sample: str
) -> Iterator[Row]:
    """Give the columns of these two headings, as the table of one sample."""
    header = next(rows)
    places = [place_of(header.cells, taxa), place_of(header.cells, values)]
    yield new_row(header.line, ["taxon", sample])
    for row in rows:
        if not row.is_comment:
            yield new_row(row.line, [row.cell(place) for place in places])
