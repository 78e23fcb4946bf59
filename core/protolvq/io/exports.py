"""What particular tools write around a plain table, taken off again."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain

from protolvq.dataset.reading import Notes
from protolvq.io.columns import name_key
from protolvq.io.headers import holds_numbers, peek
from protolvq.io.numbers import is_text
from protolvq.io.pairs import find_pairs
from protolvq.io.row import Row

GEO = "a GEO series matrix"
_ROW_NUMBER_NAMES = ("", "unnamed: 0", "x", "...1", "index", "row")


def _picked(rows: Iterable[Row], dropped: Collection[int]) -> Iterator[Row]:
    for row in rows:
        cells = [cell for i, cell in enumerate(row.cells) if i not in dropped]
        yield (
            row
            if row.is_comment or not cells
            else Row(row.line, cells, row.width - len(dropped))
        )


def _geo_table(rows: Iterable[Row], notes: Notes) -> Iterator[Row]:
    described = 0
    for row in rows:
        if row.name.startswith("!"):
            described += 1
        else:
            yield row
    notes.leave_rows(described, "describing the series")


def _olink_table(head: list[Row], rest: Iterator[Row], notes: Notes) -> Iterator[Row]:
    """Proteins have an OlinkID. The other columns are plates and quality flags."""
    names = [row.name for row in head]
    assays, codes = head[names.index("Assay")], head[names.index("OlinkID")]
    start = next(
        (
            i
            for i in range(names.index("OlinkID"), len(head))
            if holds_numbers(head[i].cells[1:21])
        ),
        len(head),
    )
    is_coded = [bool(cell.strip()) for cell in codes.cells] + [False] * len(
        assays.cells
    )
    others = {i: name.strip() for i, name in enumerate(assays.cells) if not is_coded[i]}
    early = [
        row
        for row in head[names.index("OlinkID") + 1 : start]
        if re.search(r"\d", row.name)
    ]
    notes.leave_rows(start - 1 - len(early), "describing the assays")
    notes.leave_columns(dict.fromkeys(others.values()), "no assay")
    return _picked(chain([assays], early, head[start:], rest), others)


def is_mothur_header(cells: list[str]) -> bool:
    """Tell the first row of mothur's shared file."""
    return [name_key(cell) for cell in cells[:3]] == ["label", "group", "numotus"]


def plain_table(
    rows: Iterator[Row], wanted: Collection[str], notes: Notes
) -> tuple[str, Iterator[Row]]:
    """Give the layout's name, and the rows of a table of features. Columns that are `wanted` always stay."""
    head, rest = peek(rows)
    names = [row.name for row in head[:12]]
    if names[0].startswith(("!Series_", "!Sample_", "!series_matrix")):
        return GEO, _geo_table(chain(head, rest), notes)
    if "Assay" in names and "OlinkID" in names:
        return "an Olink wide export", _olink_table(head, rest, notes)
    if is_mothur_header(head[0].cells):
        dropped = {
            i: name for i in (0, 2) if (name := head[0].cells[i].strip()) not in wanted
        }
        notes.leave_columns(dropped.values(), "mothur's own")
        return "a mothur shared file", _picked(chain(head, rest), dropped)
    return "a table", chain(head, rest)


def without_row_numbers(
    head: list[Row], rest: Iterator[Row], known_ids: Collection[str], notes: Notes
) -> tuple[list[Row], Iterator[Row]]:
    """Drop a column of row numbers before a matrix's or a pair's ids, as R, pandas and Clustal write it."""
    rows = [row for row in head if not row.is_comment]
    header = rows.pop(0) if rows and not re.fullmatch(r"\d+:?", rows[0].name) else None
    numbers = {row.name for row in rows}
    if not rows or len(numbers) < len(rows) or any(len(row.cells) < 3 for row in rows):
        return head, rest
    if not all(re.fullmatch(r"\d+:?", name) for name in numbers):
        return head, rest
    # R's write.table has no name for the row numbers.
    is_short = (
        header is not None
        and len(header.cells) == len(rows[0].cells) - 1
        and bool(header.name)
    )
    if not (
        rows[0].name.endswith(":")
        or is_short
        or (header and header.name.casefold() in _ROW_NUMBER_NAMES)
    ):
        return head, rest
    shifted = [
        *([] if header is None else [header] if is_short else _picked([header], [0])),
        *_picked(rows, [0]),
    ]
    has_ids = rows[0].name.endswith(":") or (
        len(rows) > 1 and all(is_text(row.cells[1]) for row in rows)
    )
    if not (has_ids or find_pairs(shifted, known_ids)) or (
        header and numbers <= set(map(str.strip, header.cells))
    ):
        return head, rest
    notes.left_out.append("the first column (row numbers)")
    return shifted, _picked(rest, [0])
