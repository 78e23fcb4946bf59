"""Recognises a list of pairs, and the column that holds its dissimilarities.

Each row of such a list has two ids, and then one or more values.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

from protolvq.dataset.reading import Notes
from protolvq.errors import InvalidInputError, asking, choice, listing, question, quoted
from protolvq.io.columns import column_names, locate
from protolvq.io.headers import HEAD_ROWS, holds_numbers, names_all
from protolvq.io.margins import without_summaries
from protolvq.io.numbers import is_number, is_text
from protolvq.io.row import Row
from protolvq.io.source import Source

# The place of the first column after the two of ids.
_FIRST_VALUE = 2
# The first pair is the first row that has a number among so many cells after the ids.
_VALUES_TO_TELL = 10
# A head with more pairs than this may be the start of a longer list.
_NEARLY_FULL_HEAD = HEAD_ROWS - 10
# `mash dist` writes two ids, the distance, a p-value and shared hashes as "456/1000".
_MASH_WIDTH = 5
_SHARED_HASHES = re.compile(r"\d+/\d+")

# A whole number, or one such as 10317.000001.
_NUMERIC_ID = re.compile(r"\d+|\d{3,}\.\d{4,}")

# These match the names of columns.
_DISTANCE = re.compile(r"dist(ances?)?(?![a-z])|dissim|divergence", re.I)
_PLAIN_VALUE = re.compile(r"d|value|snps?|snvs?|mismatches|diff(erence)?s?", re.I)
_UNCERTAINTY = re.compile(
    r"(?<![a-z])(se|sd|std|stderr|err|error|var|variance|ci|p|pval|pvalue)(?![a-z])",
    re.I,
)
_SIMILARITY = re.compile(
    r"(?<![a-z])(ani|aai|pident|identity|similarity|correlation|bitscore)(?![a-z])",
    re.I,
)


class Pairs(NamedTuple):
    """The first rows of a list of pairs, and the row that names its columns, if any."""

    header: list[str] | None
    rows: list[Row]


def find_pairs(head: list[Row], known_ids: Collection[str]) -> Pairs | None:
    """Give the pairs, if the file has two columns of ids and then values."""
    start = _first_row_with_value(head)
    if start is None:
        return None
    # A row with all the expected ids is the header of a matrix.
    if any(names_all(row, known_ids) for row in head[: start + 1]):
        return None
    above = head[:start]
    below = head[start:]
    body = [row for row in without_summaries(below, Notes()) if not row.is_comment]
    if any(row.width < 3 or len(row.cells) < 2 for row in body):
        return None

    # A first pair whose value is missing or garbled must not pass for a header.
    ids = {name for row in body for name in _ids_of(row)}
    early_pairs = [
        row for row in above if len(row.cells) > 1 and ids.intersection(_ids_of(row))
    ]
    header = _find_header([row for row in above if row not in early_pairs], body)

    is_announced = header is not None and _header_shows_pairs(header, body)
    if is_announced or _has_text_ids(body) or _has_numeric_ids(body):
        return Pairs(header, early_pairs + [row for row in below if not row.is_comment])
    return None


def _first_row_with_value(head: list[Row]) -> int | None:
    for position, row in enumerate(head):
        values = row.cells[_FIRST_VALUE : _FIRST_VALUE + _VALUES_TO_TELL]
        if any(map(is_number, values)) and not row.is_comment:
            return position
    return None


def _ids_of(row: Row) -> tuple[str, str]:
    return row.name, row.cells[1].strip()


def _find_header(above: list[Row], body: list[Row]) -> list[str] | None:
    """Give the last row above the pairs that is as wide, and has text over values."""
    fewest_cells = max(len(row.cells) for row in body)
    most_cells = max(row.width for row in body)
    for row in reversed(above):
        is_as_wide = fewest_cells <= len(row.cells) <= most_cells
        if is_as_wide and all(map(is_text, row.cells[_FIRST_VALUE:])):
            return [cell.strip() for cell in row.cells]
    return None


def _header_shows_pairs(header: list[str], body: list[Row]) -> bool:
    """Tell pairs by a header and a first column that repeats, whatever the ids are."""
    first_ids = {row.name for row in body}
    if len(first_ids) == len(body):
        return False
    if any(map(_DISTANCE.search, header[_FIRST_VALUE:])):
        return True
    has_three_names = len(header) == 3 and all(map(is_text, header))
    pairs = set(map(_ids_of, body))
    return has_three_names and len(body) > 3 and len(pairs) == len(body)


def _has_text_ids(body: list[Row]) -> bool:
    """Tell pairs by a second column of text, where a matrix would have numbers."""
    n_text = sum(is_text(row.cells[1]) for row in body)
    # One text cell could be a typing slip, or a header of ids.
    if n_text < min(len(body), 2 + len(body) // 5):
        return False
    cells = body[0].cells
    if len(cells) > _FIRST_VALUE and is_number(cells[_FIRST_VALUE]):
        return True
    first_ids = {row.name for row in body}
    second_ids = {row.cells[1].strip() for row in body}
    return len(first_ids) < len(body) or len(second_ids) < len(body)


def _has_numeric_ids(body: list[Row]) -> bool:
    """Tell pairs whose ids are numbers.

    Those show themselves by repeating, in as many rows as there are pairs.
    """
    n_rows = len(body)
    width = len(body[0].cells)
    pairs = set(map(_ids_of, body))
    first_ids = {first for first, _ in pairs}
    second_ids = {second for _, second in pairs}
    if width not in (3, _MASH_WIDTH):
        return False
    if len(pairs) < n_rows or len(first_ids) == n_rows:
        return False
    if not all(map(_NUMERIC_ID.fullmatch, second_ids)):
        return False
    if any(map(is_text, first_ids)):
        return True
    if n_rows <= width or not all(map(_NUMERIC_ID.fullmatch, first_ids)):
        return False

    # All pairs of n objects: in both orders or in one, with the diagonal or without.
    n = len(first_ids | second_ids)
    if n_rows in (n * n, n * (n - 1), n * (n + 1) // 2, n * (n - 1) // 2):
        return True
    # At the start of a longer list, one of the two columns has seen only a few ids.
    fewest_ids = min(len(first_ids), len(second_ids))
    return n_rows > _NEARLY_FULL_HEAD and fewest_ids * fewest_ids <= n_rows


def value_place(pairs: Pairs, source: Source, notes: Notes) -> tuple[int, str]:
    """Give the place and the name of the dissimilarities' column."""
    named = source.value_column
    usual = source.remembered_value_columns
    names = _column_names(pairs)
    if named is None:
        place = _choose_value_column(pairs, names, usual)
        _check_choice(names[place], pairs, source, notes)
    else:
        place = locate(names, {"value": named}, required=True)["value"]
        if place < _FIRST_VALUE:
            raise InvalidInputError(
                f"value_column: {quoted(named)} holds ids. "
                f"Name one of {listing(names[_FIRST_VALUE:])}."
            )
    unused = names[_FIRST_VALUE:place] + names[place + 1 :]
    notes.leave_columns(unused, "not the dissimilarity")
    return place, names[place]


def _column_names(pairs: Pairs) -> list[str]:
    if pairs.header:
        return column_names(pairs.header)
    widest = max(len(row.cells) for row in pairs.rows)
    return column_names([""] * max(3, widest))


def _names_the_value(name: str) -> bool:
    """Tell the name of a dissimilarity, but not that of its standard error."""
    if _UNCERTAINTY.search(name):
        return False
    return bool(_DISTANCE.search(name) or _PLAIN_VALUE.fullmatch(name))


def _choose_value_column(pairs: Pairs, names: list[str], usual: Collection[str]) -> int:
    """Find the column of dissimilarities, or ask where several could be it."""
    candidates = _numeric_columns(pairs, names, usual)
    if not candidates:
        return _FIRST_VALUE
    first = candidates[0]
    if len(candidates) == 1 or _is_mash(pairs, names):
        return first
    for place in candidates:
        if names[place] in usual:
            return place

    named_so = [place for place in candidates if _names_the_value(names[place])]
    if len(named_so) == 1:
        return named_so[0]
    rivals = [names[place] for place in named_so or candidates]
    text = (
        "The pairs have several columns that could hold the dissimilarity: "
        f"{listing(rivals)}. Which is it?"
    )
    choices = [choice(name, value_column=name) for name in rivals]
    raise asking(question(rivals[0], text, *choices))


def _numeric_columns(
    pairs: Pairs, names: list[str], usual: Collection[str]
) -> list[int]:
    places = []
    for place in range(_FIRST_VALUE, len(names)):
        name = names[place]
        cells = [row.cells[place] for row in pairs.rows if place < len(row.cells)]
        # A named column counts even if it is empty or spoilt, or another would silently
        # take its place.
        if holds_numbers(cells) or _names_the_value(name) or name in usual:
            places.append(place)
    return places


def _is_mash(pairs: Pairs, names: list[str]) -> bool:
    if len(names) != _MASH_WIDTH:
        return False
    return all(_SHARED_HASHES.fullmatch(row.cells[-1].strip()) for row in pairs.rows)


def _check_choice(name: str, pairs: Pairs, source: Source, notes: Notes) -> None:
    """Refuse a column of similarities, and ask about one that training did not use."""
    usual = source.remembered_value_columns
    if name in usual:
        return
    if _SIMILARITY.search(name) and not _DISTANCE.search(name):
        raise InvalidInputError(
            f"the column {quoted(name)} holds similarities, by its name. Convert them "
            "first, as 100 - S for percentages or 1 - S for shares. If they are "
            "dissimilarities, name the column in value_column."
        )
    if not pairs.header or not usual or _names_the_value(name):
        return
    if source.is_for_old_model:
        notes.warnings.append(
            f"The dissimilarities were read from {quoted(name)}; training used "
            f"{listing(usual)}."
        )
        return
    text = (
        f"Training read the dissimilarities from {listing(usual)}, which these pairs "
        f"lack. Does {quoted(name)} hold the same measure?"
    )
    raise asking(question(name, text, choice("Yes: read it", value_column=name)))
