"""A header in two rows: bands such as "Baseline", above the names of the fields.

    id   Baseline        Day 3           outcome
         CRP    albumin  CRP    lactate

A column is called by its lower cell, or by its upper one if it has no other. A name
that comes twice gets its band: Baseline CRP, albumin, Day 3 CRP, lactate.
"""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from protolvq.dataset.ids import name_key
from protolvq.errors import InvalidInputError, listing
from protolvq.io.headers import heads_ids, holds_numbers
from protolvq.io.margins import gives_units
from protolvq.io.numbers import is_number, is_text
from protolvq.io.row import Row

_UNIT = re.compile(
    r"\(.*\)|\[.*\]|%|[kmc]?[gm]|mmhg|years|days|(\w?(g|mol|eq)|\w?i?u|ml)/[\w/.²]+",
    re.I,
)


class _Heading(NamedTuple):
    """What stands above one column. `band` may begin further left."""

    upper: str
    lower: str
    band: str
    shares_band: bool


def joined_header(
    upper: Row, lower: Row, body: list[Row], expected: Collection[str]
) -> list[str] | None:
    """Give the names of the columns, if these two rows are a header together.

    `expected` holds the keys of names that the caller looks for.

    Raises
    ------
    InvalidInputError
        If the bands do not tell which of several columns with one name is which.
    """
    if not body or not _may_be_bands(upper):
        return None
    headings = _headings(upper, lower)
    is_upper_incomplete = any(
        heading.shares_band or (heading.lower and not heading.upper)
        for heading in headings[1:]
    )
    if not is_upper_incomplete or not _name_every_column(headings, body):
        return None
    if not _names_fields(lower, headings, body, expected):
        return None

    names = [_own_name(heading, expected) for heading in headings]
    # Above an empty corner there may be a title.
    is_corner_named = heads_ids(names[0]) or name_key(names[0]) in expected
    if not lower.name and not is_corner_named:
        names[0] = ""
    return _with_bands(names, headings, expected, upper.line)


def has_cell_again(row: Row, body: list[Row]) -> bool:
    """Tell whether some word of a row comes again in its column, as a class does."""
    for place, cell in enumerate(map(str.strip, row.cells)):
        if is_text(cell) and any(below.cell(place) == cell for below in body):
            return True
    return False


def _may_be_bands(row: Row) -> bool:
    if row.is_comment or row.filled < 2:
        return False
    return heads_ids(row.name) or not holds_numbers(row.cells)


def _headings(upper: Row, lower: Row) -> list[_Heading]:
    """Pair the cells. A band reaches to the next one, or is repeated in each column."""
    places = range(max(len(upper.cells), len(lower.cells)))
    bands = []
    band = ""
    for place in places:
        above = upper.cell(place)
        stands_alone = lower.cell(place) in ("", above)
        band = "" if stands_alone else above or band
        bands.append(band)
    n_columns = Counter(bands)
    return [
        _Heading(
            upper=upper.cell(place),
            lower=lower.cell(place),
            band=bands[place],
            shares_band=bool(bands[place]) and n_columns[bands[place]] > 1,
        )
        for place in places
    ]


def _name_every_column(headings: list[_Heading], body: list[Row]) -> bool:
    """Tell whether each column that holds values has a name, but for the first."""
    nameless = [
        place
        for place, heading in enumerate(headings)
        if place > 0 and not heading.upper and not heading.lower
    ]
    for row in body:
        if len(row.cells) > len(headings):
            return False
        if any(row.cell(place) for place in nameless):
            return False
    return True


def _names_fields(
    lower: Row, headings: list[_Heading], body: list[Row], expected: Collection[str]
) -> bool:
    """Tell the lower row of a header from an object below a header with gaps."""
    if lower.is_comment or has_cell_again(lower, body):
        return False
    if heads_ids(lower.name):
        return True
    merged = [each.upper for each in headings if each.upper == each.lower]
    if any(heads_ids(name) or name_key(name) in expected for name in merged):
        return True

    numbered = [heading for heading in headings if is_number(heading.lower)]
    if not lower.name and all(row.name for row in body):
        # Such as the days 0, 3 and 7.
        return all(each.shares_band and each.lower.isdecimal() for each in numbered)
    if numbered:
        return False
    if any(name_key(cell) in expected for cell in lower.cells[1:]):
        return True
    return any(gives_units(lower, row, keep=()) for row in body)


def _own_name(heading: _Heading, expected: Collection[str]) -> str:
    """Choose between a column's two cells."""
    if not heading.upper or not heading.lower or heading.shares_band:
        return heading.lower or heading.upper
    if name_key(heading.lower) in expected:
        return heading.lower
    if name_key(heading.upper) in expected or _UNIT.fullmatch(heading.lower):
        return heading.upper
    return heading.lower


def _with_bands(
    names: list[str], headings: list[_Heading], expected: Collection[str], line: int
) -> list[str]:
    """Put its band before each name that comes twice, or that is expected so."""
    repeated = _repeated(names)
    full_names = []
    for name, heading in zip(names, headings, strict=True):
        full_name = f"{heading.band} {name}"
        needs_band = name in repeated or name_key(full_name) in expected
        full_names.append(full_name if needs_band and heading.band else name)

    unclear = repeated.intersection(full_names) | _repeated(full_names)
    if unclear or _are_centred(names, headings):
        raise InvalidInputError(
            f"line {line}: the header has two rows, and the upper one does not tell "
            f"the columns called {listing(sorted(unclear or repeated))} apart. Begin "
            "each band above its first column, or give each column a name of its own."
        )
    return full_names


def _repeated(names: list[str]) -> set[str]:
    counts = Counter(filter(None, names))
    return {name for name, count in counts.items() if count > 1}


def _are_centred(names: list[str], headings: list[_Heading]) -> bool:
    """Tell bands whose text stands further right than their first column.

    One name then comes just before each of them, and nowhere else.
    """
    repeated = _repeated(names)
    before_bands = [
        names[place - 1]
        for place in range(1, len(names))
        if names[place] in repeated and headings[place].band != headings[place - 1].band
    ]
    if len(before_bands) < 2 or len(set(before_bands)) > 1:
        return False
    return names.count(before_bands[0]) == len(before_bands)
