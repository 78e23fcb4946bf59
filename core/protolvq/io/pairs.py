"""Recognises a list of pairs, and the column that holds its dissimilarities."""

import re
from collections.abc import Collection
from typing import NamedTuple

from protolvq.dataset.reading import Notes
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.columns import column_names, locate
from protolvq.io.headers import HEAD_ROWS, holds_numbers, names_all
from protolvq.io.margins import without_summaries
from protolvq.io.numbers import is_number, is_text
from protolvq.io.row import Row

_NUMERIC_ID = re.compile(r"\d+|\d{3,}\.\d{4,}")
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


def _numbered_pairs(body: list[Row]) -> bool:
    """Numeric ids show themselves by repeating, in as many rows as there are pairs."""
    pairs = {(row.name, row.cells[1].strip()) for row in body}
    firsts, seconds = map(set, zip(*pairs, strict=True))
    width = len(body[0].cells)
    if (
        width not in (3, 5)
        or len(pairs) < len(body)
        or not all(map(_NUMERIC_ID.fullmatch, seconds))
    ):
        return False
    if any(map(is_text, firsts)):
        return len(firsts) < len(body)
    count = len(firsts | seconds)
    whole = len(body) in (
        count**2,
        count * (count - 1),
        count * (count - 1) // 2,
        count * (count + 1) // 2,
    )
    start_of_many = (
        len(body) > HEAD_ROWS - 10
        and min(len(firsts), len(seconds)) <= len(body) ** 0.5
    )
    return (
        all(map(_NUMERIC_ID.fullmatch, firsts))
        and len(firsts) < len(body) > width
        and (whole or start_of_many)
    )


def _header_of(above: list[Row], body: list[Row]) -> list[str] | None:
    width, widest = max(len(row.cells) for row in body), max(row.width for row in body)
    headers = [
        row
        for row in above
        if width <= len(row.cells) <= widest and all(map(is_text, row.cells[2:]))
    ]
    return [cell.strip() for cell in headers[-1].cells] if headers else None


def _fits_pairs(header: list[str], body: list[Row]) -> bool:
    """Whether a header and a first column that repeats show pairs, whatever the ids look like."""
    firsts, pairs = (
        {row.name for row in body},
        {(row.name, row.cells[1].strip()) for row in body},
    )
    has_three_names = len(header) == 3 < len(body) == len(pairs) and all(
        map(is_text, header)
    )
    return len(firsts) < len(body) and (
        has_three_names or any(map(_DISTANCE.search, header[2:]))
    )


def find_pairs(head: list[Row], known_ids: Collection[str]) -> Pairs | None:
    """Give the pairs, if the file has two columns of ids and then values."""
    start = next(
        (
            i
            for i, row in enumerate(head)
            if any(map(is_number, row.cells[2:12])) and not row.is_comment
        ),
        None,
    )
    if start is None or any(names_all(row, known_ids) for row in head[: start + 1]):
        return None
    body = [
        row for row in without_summaries(head[start:], Notes()) if not row.is_comment
    ]
    if any(row.width < 3 or len(row.cells) < 2 for row in body):
        return None
    # A first pair whose value is missing or garbled must not pass for a header.
    ids = {cell.strip() for row in body for cell in row.cells[:2]}
    early = [
        row
        for row in head[:start]
        if len(row.cells) > 1 and ids & {row.name, row.cells[1].strip()}
    ]
    header = _header_of([row for row in head[:start] if row not in early], body)
    # One text cell could be a typing slip, or a header of ids.
    is_named = sum(is_text(row.cells[1]) for row in body) >= min(
        len(body), 2 + len(body) // 5
    )
    repeats = min(len({row.cells[i].strip() for row in body}) for i in (0, 1)) < len(
        body
    )
    is_announced = header is not None and _fits_pairs(header, body)
    is_narrow = is_number(body[0].cells[2]) if len(body[0].cells) > 2 else False
    if is_announced or (is_named and (is_narrow or repeats)) or _numbered_pairs(body):
        return Pairs(
            header, early + [row for row in head[start:] if not row.is_comment]
        )
    return None


def _names_the_value(name: str) -> bool:
    return bool(
        _DISTANCE.search(name) or _PLAIN_VALUE.fullmatch(name)
    ) and not _UNCERTAINTY.search(name)


def _chosen(
    pairs: Pairs, names: list[str], usual: Collection[str], notes: Notes
) -> int:
    columns = {
        i: [row.cells[i] for row in pairs.rows if i < len(row.cells)]
        for i in range(2, len(names))
    }
    # A named column counts even if it is empty or spoilt, or another would silently take its place.
    numeric = [
        i
        for i, cells in columns.items()
        if holds_numbers(cells) or _names_the_value(names[i]) or names[i] in usual
    ]
    is_mash = len(names) == 5 and all(
        re.fullmatch(r"\d+/\d+", row.cells[-1].strip()) for row in pairs.rows
    )
    if len(numeric) < 2 or is_mash:
        return numeric[0] if numeric else 2
    if as_before := [i for i in numeric if names[i] in usual]:
        return as_before[0]
    if pairs.header is None:
        notes.warnings.append(
            f"The pairs have no header and several columns of numbers, of which {names[numeric[0]]} was read. "
            "If the dissimilarity is in another, give its number in value_column (--value-column)."
        )
        return numeric[0]
    meant = [i for i in numeric if _names_the_value(names[i])]
    if len(meant) != 1:
        raise InvalidInputError(
            f"the pairs have several columns that could hold the dissimilarity: "
            f"{listing(names[i] for i in meant or numeric)}. Name one in value_column (--value-column)."
        )
    return meant[0]


def value_place(
    pairs: Pairs, named: str | None, usual: Collection[str], notes: Notes
) -> tuple[int, str]:
    """Give the place and the name of the dissimilarities' column. `usual` holds the one that training used."""
    names = column_names(
        pairs.header or [""] * max(3, *(len(row.cells) for row in pairs.rows))
    )
    if named is None:
        place = _chosen(pairs, names, usual, notes)
        name = names[place]
        if (
            _SIMILARITY.search(name)
            and name not in usual
            and not _DISTANCE.search(name)
        ):
            raise InvalidInputError(
                f"the column {quoted(name)} holds similarities, by its name. Convert them first, as 100 - S for "
                "percentages or 1 - S for shares. If they are dissimilarities, name the column in value_column."
            )
        if pairs.header and usual and name not in usual and not _names_the_value(name):
            notes.warnings.append(
                f"The dissimilarities were read from {quoted(name)}; training used {listing(usual)}."
            )
    elif (place := locate(names, {"value": named}, required=True)["value"]) < 2:
        raise InvalidInputError(
            f"value_column: {quoted(named)} holds ids. Name one of {listing(names[2:])}."
        )
    notes.leave_columns(
        [name for i, name in enumerate(names) if i not in (0, 1, place)],
        "not the dissimilarity",
    )
    return place, names[place]
