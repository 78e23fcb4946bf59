"""Delimited text to rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice

from protolvq.dataset.ids import name_key
from protolvq.errors import InvalidInputError
from protolvq.io.row import Joined, LongRow, Row, trimmed

SPACES = " "
"""The separator that stands for any run of white space."""
# On a tie the earlier wins: a file with semicolons or tabs may also have decimal
# commas.
_SEPARATORS = ("\t", ";", "|", ",")

# The separator is chosen on so many lines.
_SAMPLED_LINES = 40
# The share of those that a separator must explain, or else the file is one column.
_LEAST_EXPLAINED = 0.3
# Spaces also stand inside ids and titles, so they must explain clearly more.
_LEAST_EXPLAINED_BY_SPACES = 0.4
_LEAD_OF_SPACES = 1.3

# A quotation mark that is still open after so many lines is never closed.
_MOST_LINES_PER_CELL = 50
# A line of more characters is kept in one piece, as a `LongRow`.
_LONG_LINE = 2000

# Excel's first line, which names the separator.
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?')
_QUOTED = re.compile(r'"[^"]*"')
# A quoted cell may span lines. A mark inside a cell, as in 5" or O"Neil, opens none.
_QUOTED_CELL = re.compile(r'"(?<![^\s,;|]")[^"]*+(?:""[^"]*+)*+"(?![^\s,;|])')


def _lines(text: str) -> Iterator[str]:
    """Give the lines one at a time, since a list would be another copy of the file."""
    start = 0
    while (end := text.find("\n", start)) >= 0:
        yield text[start:end]
        start = end + 1
    yield text[start:]


def find_separator(text: str, headings: Collection[str] = ()) -> str | None:
    """Choose the separator that best explains the first lines. None for one column.

    Where cells hold lists, such as 1|2|3, only the header can tell. So the separator
    that sets one of the `headings` apart is taken first.
    """
    declared = _DECLARED_SEPARATOR.fullmatch(next(_lines(text)))
    if declared:
        return declared[1] if declared[1] in _SEPARATORS else SPACES

    of_header = _separator_beside(headings, text) if headings else None
    if of_header:
        return of_header

    sample = _sample_lines(text)
    if not sample:
        return None
    scores = {}
    for separator in _SEPARATORS:
        widths = [line.count(separator) + 1 for line in sample]
        scores[separator] = _lines_explained(widths)
    top_score = max(scores.values()) or 1
    # Rounded, so that scores which are nearly equal tie.
    best = max(scores, key=lambda separator: round(scores[separator] / top_score, 2))

    score_of_spaces = _lines_explained([len(line.split()) for line in sample])
    spaces_lead = score_of_spaces > _LEAD_OF_SPACES * scores[best]
    if spaces_lead and score_of_spaces > _LEAST_EXPLAINED_BY_SPACES * len(sample):
        return SPACES
    return best if scores[best] >= _LEAST_EXPLAINED * len(sample) else None


def _separator_beside(headings: Collection[str], text: str) -> str | None:
    for line in islice(_lines(text), _SAMPLED_LINES):
        for separator in _SEPARATORS:
            cells = line.replace('"', "").split(separator)
            if len(cells) > 1 and any(name_key(cell) in headings for cell in cells):
                return separator
    return None


def _sample_lines(text: str) -> list[str]:
    """Give the first lines that hold cells, with a "q" in place of each quoted cell."""
    filled = (
        line
        for line in _lines(text)
        if line.strip(" \t,;|") and not line.startswith(("# ", "##", "!Series_"))
    )
    start = "\n".join(islice(filled, _SAMPLED_LINES + _MOST_LINES_PER_CELL))
    if not start:
        return []
    lines = _QUOTED_CELL.sub("q", start).split("\n")
    # QIIME takes any line that starts with # for a comment.
    uncommented = [line for line in lines if not line.startswith("#")]
    return (uncommented or lines)[:_SAMPLED_LINES]


def _lines_explained(widths: list[int]) -> float:
    """Score a separator by the number of cells into which it splits each line.

    In a table it explains the lines of the commonest width, and the others that it
    splits only break a tie. In a triangle, where no width prevails, it explains all
    that it splits, but less surely.
    """
    split = [width for width in widths if width > 1]
    n_of_commonest_width = max(Counter(split).values(), default=0)
    is_table = 2 * n_of_commonest_width > len(split)
    if is_table:
        return n_of_commonest_width + 0.01 * len(split)
    return 0.9 * len(split)


def split_lines(text: str, separator: str | None) -> Iterator[Row | None]:
    """Give a text's rows. None stands for an empty one."""
    # A single column is still split at tabs.
    delimiter = separator or "\t"
    numbered = enumerate(_lines(text), start=1)
    for number, line in numbered:
        if len(line) > _LONG_LINE and separator in _SEPARATORS:
            long_row = _long_row(number, line, delimiter)
            if long_row:
                yield long_row
                continue
        if line.startswith("```"):
            # The fence around a block of Markdown.
            yield None
        elif '"' in line and not line.startswith("# "):
            yield trimmed(number, _quoted_cells(number, line, numbered, delimiter))
        elif separator == SPACES:
            yield trimmed(number, line.split())
        elif number > 1 or not line.startswith("sep="):
            yield trimmed(number, line.split(delimiter))


def _long_row(number: int, line: str, separator: str) -> LongRow | None:
    """Keep a line in one piece. None unless it splits at every separator.

    R quotes the id, so the first cell may be quoted.
    """
    first, _, rest = line.partition(separator)
    if '"' in rest or ('"' in first and not _QUOTED.fullmatch(first)):
        return None
    filled = rest.rstrip(separator)
    last_cell = filled[filled.rfind(separator) + 1 :]
    if not last_cell.strip():
        return None
    cells = Joined(filled, separator, count=filled.count(separator) + 1)
    n_empty_at_end = len(rest) - len(filled)
    width = 1 + len(cells) + n_empty_at_end
    return LongRow(number, first.strip('"'), cells, width)


def _quoted_cells(
    number: int, line: str, later: Iterator[tuple[int, str]], separator: str
) -> list[str]:
    """Split a line that has quotation marks.

    While a quoted cell is open, further lines are taken from `later`. Its line breaks
    become spaces.
    """

    def lines() -> Iterator[str]:
        if separator == SPACES:
            yield line.strip().replace("\t", " ")
        else:
            yield line
        for _, later_line in islice(later, _MOST_LINES_PER_CELL):
            yield " " + later_line
        raise InvalidInputError(f"line {number}: a quotation mark is never closed.")

    try:
        return next(csv.reader(lines(), delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InvalidInputError(f"line {number}: {error}.") from None
