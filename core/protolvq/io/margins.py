"""Rows that stand in a table and are no objects: comments, QIIME's directives, units and closing totals."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from protolvq.dataset.cells import as_number
from protolvq.dataset.reading import Notes, counted
from protolvq.io.headers import HEAD_ROWS, holds_numbers, is_spoilt
from protolvq.io.numbers import is_number
from protolvq.io.row import Row

_NUMBERED_ID = re.compile(r"#\s*[^#\s]*\d\S*")
_INSDC_TERMS = (
    "not applicable",
    "missing",
    "not collected",
    "not provided",
    "restricted access",
)
_SUMMARY = re.compile(
    r"((grand|sub|column|overall)[ _-]?)?(totals?|sums?|means?|averages?|avg|medians?)( result)?|all"
    r"|summe|gesamt(summe)?|mittelwert|moyenne|totaal|totale|lod|missing data freq\.?|normalization",
    re.I,
)
# These could name a patient or a feature, so they count only beside one of the above.
_STATISTIC = re.compile(
    r"sd|sem?|st\.?d\.?(ev)?|std\.? ?dev\.?|standard deviation|min(imum)?|max(imum)?|count|n|cv",
    re.I,
)


_FAILED = re.compile(
    r"\W*(n\W*[adq]\W*|not .*|no .*|unk(nown)?|missing|pending|fail(ed)?|error|b?[dl]l|lo[dq])\W*",
    re.I,
)
_SECOND_HEADER = re.compile(
    r"\W*(units?|einheit|types?|descriptions?|(uniprot|gene|protein)[ _]?(id|name)?)\W*",
    re.I,
)


def with_comments_told(rows: Iterator[Row], notes: Notes) -> Iterator[Row]:
    """Tell ids such as `# 3` from comments. A whole row behind a # is an object if other ids begin with one too."""
    head = list(islice(rows, HEAD_ROWS))
    width = (
        Counter(row.width for row in head[len(head) // 2 :]).most_common(1)[0][0]
        if head
        else 0
    )

    def is_whole(row: Row) -> bool:
        if _NUMBERED_ID.fullmatch(row.name) and holds_numbers(row.cells[1:]):
            return True
        return (
            row.width == width < 2 * len(row.cells)
            and len(row.cells) > 1
            and not row.name.startswith("#q2:")
        )

    whole = [row for row in head if is_whole(row)]
    header = whole.pop(0) if whole and not holds_numbers(whole[0].cells[1:]) else None
    numbered = [row for row in whole if _NUMBERED_ID.fullmatch(row.name)]
    are_ids = any(not row.is_comment for row in numbered) or 2 * len(numbered) > len(
        whole
    )
    column_ids = {
        cell.strip() for row in head[:5] for cell in row.cells[1:] if "#" in cell
    }
    comments = struck_out = kept = others = 0
    for row in chain(head, rows):
        if not row.name.startswith("#") or row is header:
            others += 1
        elif row.name in column_ids:
            row.is_object = True
        elif (
            is_whole(row)
            and _NUMBERED_ID.fullmatch(row.name)
            and (are_ids or not row.is_comment)
        ):
            row.is_object = True
            kept += 1
        elif row.is_comment and is_whole(row) and (others or kept):
            struck_out += 1
        else:
            comments += row.is_comment
        yield row
    notes.leave_rows(comments, "of comments")
    notes.leave_rows(
        struck_out, "of values behind a #, taken as commented out", warn=True
    )
    if 0 < kept < others - 1:
        notes.warnings.append(
            f"In {counted(kept, 'row')} the id begins with #, unlike the others. They were read as objects; "
            "delete them if they were meant to be commented out."
        )


def with_declared_gaps(rows: Iterable[Row]) -> Iterator[Row]:
    """Empty the cells that QIIME's `#q2:missing` row declares to be missing."""
    places: list[int] = []
    for row in rows:
        if row.name.casefold() == "#q2:missing":
            places = [
                i
                for i, cell in enumerate(row.cells)
                if cell.strip().casefold() == "insdc:missing"
            ]
        elif gaps := {
            i
            for i in places
            if i < len(row.cells) and row.cells[i].strip().casefold() in _INSDC_TERMS
        }:
            row = Row(
                row.line,
                ["" if i in gaps else cell for i, cell in enumerate(row.cells)],
                row.width,
            )
        yield row


def _gives_units(row: Row, later: Row, keep: Collection[str]) -> bool:
    """Whether a row has no number at all, and words where a later row has numbers, and yet is no failed object."""
    pairs = zip(row.cells, later.cells, strict=False)
    words = [
        cell
        for cell, below in pairs
        if as_number(cell) is None and is_number(below) and not is_spoilt(cell)
    ]
    if row.name in keep or any(map(is_number, row.cells)):
        return False
    if _SECOND_HEADER.fullmatch(row.name) or (later.name and not row.name):
        return bool(words) or not "".join(row.cells[1:]).strip("- ")
    return len(words) > 1 and not (
        re.search(r"\d", row.name) or all(map(_FAILED.fullmatch, words))
    )


def without_units(body: list[Row], notes: Notes, keep: Collection[str]) -> list[Row]:
    """Leave out the rows of units or descriptions below a header, with a warning. `keep` holds real names."""
    count = next(
        (i for i, row in enumerate(body[:-1]) if not _gives_units(row, body[-1], keep)),
        max(len(body) - 1, 0),
    )
    notes.leave_rows(count, "of units or descriptions below the header", warn=True)
    return body[count:]


def _title(row: Row) -> str:
    first = row.name or next((cell.strip() for cell in row.cells if cell.strip()), "")
    return first.partition("(")[0].rstrip(": ")


def without_summaries(
    rows: Iterable[Row], notes: Notes, keep: Collection[str] = ()
) -> Iterator[Row]:
    """Leave out the closing rows that sum up the others, with a warning. `keep` holds real names."""
    held: list[Row] = []
    passed: set[str] = set()
    for position, row in enumerate(rows):
        title = _title(row)
        sums_up = (
            position > 1
            and title not in keep
            and (_SUMMARY.fullmatch(title) or _STATISTIC.fullmatch(title))
        )
        is_footnote = bool(held) and (row.is_comment or row.filled == 1)
        # A word that comes again is a class in the first column.
        if is_footnote or (
            sums_up and title not in passed and title not in map(_title, held)
        ):
            held.append(row)
        else:
            passed.update(map(_title, held), [title] * (position <= 1))
            yield from held
            yield row
            held = []
    if any(_SUMMARY.fullmatch(_title(row)) for row in held):
        count = sum(not row.is_comment for row in held)
        notes.leave_rows(
            count,
            f"summing up the table at its end (from line {held[0].line})",
            warn=True,
        )
    else:
        yield from held
