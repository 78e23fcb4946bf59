"""Rows that stand in a table and are no objects.

These are comments, QIIME's directives, units below the header, and closing totals.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from protolvq.dataset.cells import as_number
from protolvq.dataset.reading import Notes, counted
from protolvq.io.headers import HEAD_ROWS, holds_numbers, is_error_or_censored
from protolvq.io.numbers import is_number
from protolvq.io.row import Row

# An id such as "#12", "# 3" or "#P7a".
_NUMBERED_ID = re.compile(r"#\s*[^#\s]*\d\S*")
# A header that names the rows' ids again, as a matrix's does, is among so many rows.
_ROWS_WITH_HEADER = 5

# The sequence archives' terms for a missing value.
_INSDC_TERMS = (
    "not applicable",
    "missing",
    "not collected",
    "not provided",
    "restricted access",
)

# What a laboratory writes in place of a result, such as "n.d." or "failed".
_NO_RESULT = re.compile(
    r"\W*(n\W*[adq]\W*|not .*|no .*|unk(nown)?|missing|pending|fail(ed)?|error"
    r"|b?[dl]l|lo[dq])\W*",
    re.I,
)
# The name of a row that says more about each column.
_SECOND_HEADER = re.compile(
    r"\W*(units?|einheit|types?|descriptions?"
    r"|(uniprot|gene|protein)[ _]?(id|name)?)\W*",
    re.I,
)

_SUMMARY = re.compile(
    r"((grand|sub|column|overall)[ _-]?)?(totals?|sums?|means?|averages?|avg|medians?)"
    r"( result)?|all|summe|gesamt(summe)?|mittelwert|moyenne|totaal|totale|lod"
    r"|missing data freq\.?|normalization",
    re.I,
)
# These could name a patient or a feature, so they count only beside one of the above.
_STATISTIC = re.compile(
    r"sd|sem?|st\.?d\.?(ev)?|std\.? ?dev\.?|standard deviation|min(imum)?|max(imum)?"
    r"|count|n|cv",
    re.I,
)
# So many first rows are never summaries: a header and one object.
_ROWS_BEFORE_SUMMARY = 2


def with_comments_told(rows: Iterator[Row], notes: Notes) -> Iterator[Row]:
    """Tell ids such as `# 3` from comments, and set `is_object` on their rows.

    A whole row behind a # is an object if other ids begin with one too. Every row is
    passed on, and the notes are written after the last.
    """
    head = list(islice(rows, HEAD_ROWS))
    width = _usual_width(head)
    whole_rows = [row for row in head if _is_whole(row, width)]
    header = None
    if whole_rows and not holds_numbers(whole_rows[0].cells[1:]):
        header = whole_rows.pop(0)
    ids_have_hash = _ids_begin_with_hash(whole_rows)
    column_ids = _column_names_with_hash(head)

    n_plain = 0
    n_hash_ids = 0
    n_commented_out = 0
    n_comments = 0
    for row in chain(head, rows):
        if not row.name.startswith("#") or row is header:
            n_plain += 1
        elif row.name in column_ids:
            row.is_object = True
        elif _has_hash_id(row, width, ids_have_hash=ids_have_hash):
            row.is_object = True
            n_hash_ids += 1
        elif row.is_comment:
            is_within_table = n_plain + n_hash_ids > 0
            if is_within_table and _is_whole(row, width):
                n_commented_out += 1
            else:
                n_comments += 1
        yield row

    notes.leave_rows(n_comments, "of comments")
    notes.leave_rows(
        n_commented_out, "of values behind a #, taken as commented out", warn=True
    )
    # One of the plain rows is the header.
    if 0 < n_hash_ids < n_plain - 1:
        notes.warnings.append(
            f"In {counted(n_hash_ids, 'row')} the id begins with #, unlike the others. "
            "They were read as objects; "
            "delete them if they were meant to be commented out."
        )


def _usual_width(head: list[Row]) -> int:
    """Give the commonest width in the second half of the head, below any titles."""
    if not head:
        return 0
    widths = Counter(row.width for row in head[len(head) // 2 :])
    width, _ = widths.most_common(1)[0]
    return width


def _is_whole(row: Row, width: int) -> bool:
    """Tell a row that has the cells of a table's row, whether or not behind a #."""
    if _NUMBERED_ID.fullmatch(row.name) and holds_numbers(row.cells[1:]):
        return True
    if row.width != width or row.name.startswith("#q2:"):
        return False
    # The width alone is not enough, since empty cells may pad a comment.
    return len(row.cells) > max(1, width / 2)


def _ids_begin_with_hash(whole_rows: list[Row]) -> bool:
    """Tell whether some id is plainly one such as `#12`, or most are like `# 3`."""
    numbered = [row for row in whole_rows if _NUMBERED_ID.fullmatch(row.name)]
    if any(not row.is_comment for row in numbered):
        return True
    return 2 * len(numbered) > len(whole_rows)


def _column_names_with_hash(head: list[Row]) -> set[str]:
    names: set[str] = set()
    for row in head[:_ROWS_WITH_HEADER]:
        names.update(cell.strip() for cell in row.cells[1:] if "#" in cell)
    return names


def _has_hash_id(row: Row, width: int, *, ids_have_hash: bool) -> bool:
    """Tell an object whose id begins with #."""
    if not (_NUMBERED_ID.fullmatch(row.name) and _is_whole(row, width)):
        return False
    return ids_have_hash or not row.is_comment


def with_declared_gaps(rows: Iterable[Row]) -> Iterator[Row]:
    """Empty the cells that QIIME's `#q2:missing` row declares to be missing."""
    insdc_columns: list[int] = []
    for row in rows:
        if row.name.casefold() == "#q2:missing":
            insdc_columns = [
                place
                for place, cell in enumerate(row.cells)
                if cell.strip().casefold() == "insdc:missing"
            ]
        elif insdc_columns:
            row = _without_insdc_terms(row, insdc_columns)
        yield row


def _without_insdc_terms(row: Row, places: list[int]) -> Row:
    gaps = set()
    for place in places:
        is_present = place < len(row.cells)
        if is_present and row.cells[place].strip().casefold() in _INSDC_TERMS:
            gaps.add(place)
    if not gaps:
        return row
    cells = ["" if place in gaps else cell for place, cell in enumerate(row.cells)]
    return Row(row.line, cells, row.width)


def without_units(body: list[Row], notes: Notes, keep: Collection[str]) -> list[Row]:
    """Leave out the rows of units or descriptions below a header, with a warning.

    `keep` holds real names, whose rows always stay.
    """
    count = 0
    for row in body[:-1]:
        if not gives_units(row, body[-1], keep):
            break
        count += 1
    notes.leave_rows(count, "of units or descriptions below the header", warn=True)
    return body[count:]


def gives_units(row: Row, later: Row, keep: Collection[str]) -> bool:
    """Tell a row that has no number at all, and words where a later row has numbers.

    An object whose measurements all failed looks like that too, and must not count.
    """
    if row.name in keep or any(map(is_number, row.cells)):
        return False
    words = [
        cell
        for cell, below in zip(row.cells, later.cells, strict=False)
        if as_number(cell) is None
        and is_number(below)
        and not is_error_or_censored(cell)
    ]
    lacks_an_id = bool(later.name) and not row.name
    if _SECOND_HEADER.fullmatch(row.name) or lacks_an_id:
        is_blank_or_dashes = not "".join(row.cells[1:]).strip("- ")
        return bool(words) or is_blank_or_dashes
    has_an_id = re.search(r"\d", row.name) is not None
    if len(words) < 2 or has_an_id:
        return False
    return not all(map(_NO_RESULT.fullmatch, words))


def without_summaries(
    rows: Iterable[Row], notes: Notes, keep: Collection[str] = ()
) -> Iterator[Row]:
    """Leave out the closing rows that sum up the others, with a warning.

    A row that is titled like a summary is held back, with the footnotes below it. If an
    ordinary row follows, they were not the end, and are passed on after all. `keep`
    holds real names, whose rows always stay.
    """
    held: list[Row] = []
    passed_titles: set[str] = set()
    for position, row in enumerate(rows):
        title = _title(row)
        if position < _ROWS_BEFORE_SUMMARY:
            passed_titles.add(title)
            yield row
            continue

        is_footnote = bool(held) and (row.is_comment or row.filled == 1)
        sums_up = title not in keep and _is_summary_title(title)
        # A word that comes again is a class in the first column.
        if sums_up and (title in passed_titles or title in map(_title, held)):
            sums_up = False
        if is_footnote or sums_up:
            held.append(row)
        else:
            passed_titles.update(map(_title, held))
            yield from held
            yield row
            held = []

    if any(_SUMMARY.fullmatch(_title(row)) for row in held):
        count = sum(not row.is_comment for row in held)
        why = f"summing up the table at its end (from line {held[0].line})"
        notes.leave_rows(count, why, warn=True)
    else:
        yield from held


def _is_summary_title(title: str) -> bool:
    return bool(_SUMMARY.fullmatch(title) or _STATISTIC.fullmatch(title))


def _title(row: Row) -> str:
    """Give a row's first filled cell, with "Mean (n=12):" as "Mean"."""
    first = row.name
    if not first:
        first = next(filter(None, map(str.strip, row.cells)), "")
    before_bracket = first.partition("(")[0]
    return before_bracket.rstrip(": ")
