"""The cells of records: numbers, text, booleans and gaps.

A value means the same in a file as in JSON.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import cast

import numpy as np

from protolvq.dataset.ids import check_names
from protolvq.dataset.missing import GAPS, MissingCodes
from protolvq.dataset.objects import Dataset, as_text, checked_names, numbered
from protolvq.dataset.rows import Rows, Wanted, check_no_columns
from protolvq.dataset.values import LARGEST_FEATURE, name_of
from protolvq.errors import InvalidInputError, LimitExceededError, listing, quoted

Cell = str | bool | float | None

MOST_FIELDS = 20_000
MOST_CELLS = 50_000_000

BOUND = re.compile(r"^\s*([<>]=?|[\u2264\u2265])\s*")
"""What a laboratory writes before a value that is beyond its assay's range."""
MINUS_SIGN = "\u2212"
"""What typesetting writes in place of a hyphen."""
SPREADSHEET_ERROR = re.compile(
    r"\s*#(DIV/0!|REF!|VALUE!|WERT!|NAME\?|NUM!|NULL!|NV|#+)\s*", re.I
)
"""What a spreadsheet shows for a failed formula, or in a column that is too narrow."""

_NUMBER = re.compile(
    r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.I | re.ASCII
)
# A number, and then a common unit (group 1) or any short word after a space (group 2).
_WITH_UNIT = re.compile(
    r"[-+]?\d+(?:[.,]\d+)?(?: ?(%|[mk]?g|[mc]?m|ml|y|yrs?|mmhg)| ([^\d\s]{1,12}))", re.I
)
BOOLEAN_WORDS = {
    "true": 1.0,
    "yes": 1.0,
    "checked": 1.0,
    "false": 0.0,
    "no": 0.0,
    "unchecked": 0.0,
}

LONGEST_NUMBER = 15
"""Longer codes have more digits than a float keeps."""
# Beside text, so few different numbers are taken for categories.
_MOST_NUMERIC_CATEGORIES = 5
# So few different values with one unit may be doses, which are categories.
_MOST_DOSES = 10
# From this `difflib` ratio on, a field's name is taken for a misspelling of another.
_MISSPELLING_SIMILARITY = 0.75
# The spaces and apostrophes that may group thousands under either decimal mark.
GROUPING_SPACE = "[ '\u00a0\u2019\u202f]"
GROUPED_BY_SPACES = rf"\d{{1,3}}({GROUPING_SPACE}\d{{3}})+"


def is_gap(cell: Cell) -> bool:
    """Tell whether a cell says that there is no value."""
    if isinstance(cell, str):
        return cell.strip().casefold() in GAPS
    return cell is None


def plain_number(text: str) -> float | None:
    """Read a number that is written as one. "<5" counts as 5."""
    bare = BOUND.sub("", text).strip()
    return float(bare) if _NUMBER.fullmatch(bare) else None


def as_number(cell: Cell) -> float | None:
    """Read a cell of a numeric field.

    "<5" counts as 5 and "yes" as 1. A gap gives NaN, and any other text None.
    """
    if cell is None:
        return math.nan
    if not isinstance(cell, str):
        return float(cell)
    text = BOUND.sub("", cell).strip().casefold()
    if _NUMBER.fullmatch(text):
        return float(text)
    if text in GAPS or text == "none":
        return math.nan
    return BOOLEAN_WORDS.get(text)


def category_key(cell: Cell) -> str:
    """Give the form in which categories are compared.

    It disregards case, spacing and the spelling of a number.
    """
    if cell is None:
        return ""
    if not isinstance(cell, str):
        return as_text(float(cell))
    words = unicodedata.normalize("NFKC", cell).casefold().split()
    text = " ".join(words).removesuffix(".")
    if len(text) <= LONGEST_NUMBER and _NUMBER.fullmatch(text):
        return as_text(float(text))
    return as_text(BOOLEAN_WORDS.get(text, text))


def holds_numbers(column: Iterable[Cell]) -> bool:
    """Tell whether a field is numeric, rather than categorical.

    Text among many different numbers is a slip, and among few a category.
    """
    distinct = {cell for cell in column if not is_gap(cell)}
    texts = [cell for cell in distinct if isinstance(cell, str)]
    without_bounds = (BOUND.sub("", text).strip() for text in texts)
    n_words = sum(not _NUMBER.fullmatch(text) for text in without_bounds)
    # Bands such as "<40" and ">40" must stay apart, so they do not count as numbers.
    n_bounds = sum(BOUND.match(text) is not None for text in texts)
    if n_words + n_bounds == 0:
        return True
    n_numbers = len(distinct) - n_words - n_bounds
    if n_numbers > max(_MOST_NUMERIC_CATEGORIES, 2 * n_words):
        return True
    # Many values such as "80 kg" are measurements, which as categories would lose their
    # order.
    return _count_with_one_unit(texts) > max(_MOST_DOSES, len(distinct) / 2)


def has_unit(text: str) -> bool:
    """Tell a number that is written with its unit, such as "80 kg"."""
    return _WITH_UNIT.fullmatch(text.strip()) is not None


def _count_with_one_unit(texts: Collection[str]) -> int:
    """Count the texts that are a number with the commonest unit."""
    units = Counter[str]()
    for text in texts:
        match = _WITH_UNIT.fullmatch(text.strip())
        if match:
            unit = match[1] or match[2]
            units[unit.casefold()] += 1
    return max(units.values(), default=0)


def blanked_cells(values: np.ndarray, codes: MissingCodes) -> np.ndarray:
    """Give a table of cells with a gap for every declared code of a missing value."""
    if not codes:
        return values
    cells = codes.blanked(values.ravel().tolist(), blank=None)
    return np.array(cells, object).reshape(values.shape)


def check_size(n_rows: int, n_fields: int, kind: str) -> None:
    """Refuse more records than can be held cell by cell."""
    if n_fields > MOST_FIELDS or n_rows * n_fields > MOST_CELLS:
        raise LimitExceededError(
            f"{kind}: {n_rows} rows of {n_fields} fields are beyond the limit of "
            f"{MOST_FIELDS} fields and {MOST_CELLS} cells. Leave out fields, or send a "
            "table of numbers as vectors."
        )


def record_objects(
    kind: str,
    rows: Rows,
    ids: list[str] | None,
    columns: Sequence[object] | None,
    wanted: Wanted | None,
) -> Dataset:
    """Turn JSON rows into a table of cells.

    In keyed rows an absent field is a gap, and only the `wanted` fields are read.
    """
    if not any(rows):
        raise InvalidInputError(
            f"{kind}: there are no values. Send one record for each object."
        )
    if isinstance(rows[0], dict):
        check_no_columns(columns)
        keyed_rows = cast(Sequence[Mapping[str, object]], rows)
        return _keyed_records(keyed_rows, kind, ids, wanted)

    arrays = cast(Sequence[Sequence[object]], rows)
    width = len(arrays[0])
    names = checked_names(columns, width, "columns", "values per row")
    values = _cell_table(arrays, kind, ids, names or numbered(width))
    return Dataset(kind, values, ids, names)


def _keyed_records(
    rows: Sequence[Mapping[str, object]],
    kind: str,
    ids: list[str] | None,
    wanted: Wanted | None,
) -> Dataset:
    present = dict.fromkeys(name for row in rows for name in row)
    names = list(present) if wanted is None else wanted.names
    check_size(len(rows), len(names), kind)
    check_names(names, f"the fields of {kind}")
    if wanted is not None:
        _check_spelling(rows, kind, ids, wanted)
    arrays = [[row.get(name) for name in names] for row in rows]
    values = _cell_table(arrays, kind, ids, names)

    warnings = []
    absent = [name for name in names if name not in present]
    if absent:
        warnings.append(
            f"No row of {kind} has the field {listing(absent)}, so it counted as "
            "missing."
        )
    return Dataset(kind, values, ids, names, warnings=warnings)


def _check_spelling(
    rows: Sequence[Mapping[str, object]],
    kind: str,
    ids: list[str] | None,
    wanted: Wanted,
) -> None:
    """Refuse a field under a slightly different name, which would pass for a gap."""
    known = set(wanted.names)
    # Rows with the same keys need only one check.
    last_row_with = {frozenset(row): position for position, row in enumerate(rows)}
    for keys, position in last_row_with.items():
        unknown = {key.casefold(): key for key in keys - known}
        if not unknown:
            continue
        for name in sorted(known - keys):
            similar = get_close_matches(
                name.casefold(), unknown, n=1, cutoff=_MISSPELLING_SIMILARITY
            )
            if similar:
                raise InvalidInputError(
                    f"{kind}: row {name_of(ids, position)} lacks the field "
                    f"{quoted(name)}, but has {quoted(unknown[similar[0]])}. "
                    f"Rename it, or send {quoted(name)} as null if it is missing."
                )


def _cell_table(
    rows: Sequence[Sequence[object]], kind: str, ids: list[str] | None, names: list[str]
) -> np.ndarray:
    """Check rows of cells, and make them an objects x fields array."""
    check_size(len(rows), len(names), kind)
    values = np.empty((len(rows), len(names)), object)
    for position, row in enumerate(rows):
        if len(row) != len(names):
            raise InvalidInputError(
                f"{kind}: row {name_of(ids, position)} has {len(row)} values where the "
                f"first has {len(names)}, so the rows are ragged. Give every row every "
                "field, with null for a gap."
            )
        cells: list[Cell] = []
        try:
            cells.extend(map(_checked_cell, row))
        except TypeError as error:
            # `extend` has kept the cells before the bad one.
            field = names[len(cells)]
            place = f"row {name_of(ids, position)}, field {quoted(field)}"
            raise InvalidInputError(f"{kind}: {place} {error}.") from None
        values[position] = cells
    return values


def _checked_cell(cell: object) -> Cell:
    """Give a JSON value as a cell, or raise a TypeError that says what is wrong."""
    if cell is None or isinstance(cell, str | bool):
        return cell
    if not isinstance(cell, int | float):
        raise TypeError(
            "is not a number, text, a boolean or null. "
            "Give each value a field of its own"
        )
    if abs(cell) > LARGEST_FEATURE:
        raise TypeError(
            f"is infinite or beyond {LARGEST_FEATURE:g}. Send a finite value, or null"
        )
    return None if math.isnan(cell) else float(cell)
