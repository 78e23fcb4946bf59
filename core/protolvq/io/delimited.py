"""Delimited text to rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from protolvq.errors import InvalidInputError
from protolvq.io.row import Joined, LongRow, Row, trimmed

SPACES = " "
# On a tie the earlier wins: a file with semicolons or tabs may also have decimal commas.
_SEPARATORS = ("\t", ";", "|", ",")
_SAMPLED_LINES = 40
_MOST_LINES_PER_CELL = 50
_LONG_LINE = 2000
_QUOTED = re.compile(r'"[^"]*"')
# A quoted cell may span lines. A mark inside a cell, as in 5" or O"Neil, opens none.
_QUOTED_CELL = re.compile(r'"(?<![^\s,;|]")[^"]*+(?:""[^"]*+)*+"(?![^\s,;|])')


def _lines(text: str) -> Iterator[str]:
    """One at a time, since a list of them would be another copy of the file."""
    start = 0
    while (end := text.find("\n", start)) >= 0:
        yield text[start:end]
        start = end + 1
    yield text[start:]


def _consistency(widths: list[int]) -> float:
    """How many lines a separator explains: those of one width, or in a triangle all that it splits."""
    split = [width for width in widths if width > 1]
    commonest = Counter(split).most_common(1)[0][1] if split else 0
    return (
        commonest + 0.01 * len(split)
        if 2 * commonest > len(split)
        else 0.9 * len(split)
    )


def find_separator(text: str) -> str | None:
    """None for a single column."""
    if declared := re.fullmatch(r'"?sep=(.)"?', next(_lines(text))):
        return declared[1] if declared[1] in _SEPARATORS else SPACES
    filled = (
        line
        for line in _lines(text)
        if line.strip(" \t,;|") and not line.startswith(("# ", "##", "!Series_"))
    )
    lines = "\n".join(islice(filled, _SAMPLED_LINES + _MOST_LINES_PER_CELL))
    sample = _QUOTED_CELL.sub("q", lines).split("\n") if lines else []
    # QIIME takes any line that starts with # for a comment.
    sample = ([line for line in sample if not line.startswith("#")] or sample)[
        :_SAMPLED_LINES
    ]
    scores = {
        each: _consistency([line.count(each) + 1 for line in sample])
        for each in _SEPARATORS
    }
    best = max(
        scores, key=lambda each: round(scores[each] / (max(scores.values()) or 1), 2)
    )
    # Spaces also stand inside ids and titles, so they must explain clearly more.
    if _consistency([len(line.split()) for line in sample]) > max(
        1.3 * scores[best], 0.4 * len(sample)
    ):
        return SPACES
    return best if scores[best] >= 0.3 * len(sample) > 0 else None


def _quoted_record(
    number: int, line: str, later: Iterator[tuple[int, str]], separator: str
) -> list[str]:
    def lines() -> Iterator[str]:
        yield line.strip().replace("\t", " ") if separator == SPACES else line
        yield from (" " + text for _, text in islice(later, _MOST_LINES_PER_CELL))
        raise InvalidInputError(f"line {number}: a quotation mark is never closed.")

    try:
        return next(csv.reader(lines(), delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InvalidInputError(f"line {number}: {error}.") from None


def _long_row(number: int, line: str, separator: str) -> LongRow | None:
    """None unless the line splits at every separator. R quotes the id, so the first cell may be quoted."""
    first, _, rest = line.partition(separator)
    if '"' in rest or ('"' in first and not _QUOTED.fullmatch(first)):
        return None
    filled = rest.rstrip(separator)
    if not filled[filled.rfind(separator) + 1 :].strip():
        return None
    cells = Joined(filled, separator, filled.count(separator) + 1)
    return LongRow(
        number, first.strip('"'), cells, 1 + len(cells) + len(rest) - len(filled)
    )


def split_lines(text: str, separator: str | None) -> Iterator[Row | None]:
    """None stands for an empty row."""
    numbered = enumerate(_lines(text), start=1)
    for number, line in numbered:
        if (
            len(line) > _LONG_LINE
            and separator in _SEPARATORS
            and (row := _long_row(number, line, separator))
        ):
            yield row
        elif line.startswith("```"):
            yield None
        elif '"' in line and not line.startswith("# "):
            yield trimmed(
                number, _quoted_record(number, line, numbered, separator or "\t")
            )
        elif separator == SPACES:
            yield trimmed(number, line.split())
        elif number > 1 or not line.startswith("sep="):
            yield trimmed(number, line.split(separator or "\t"))
