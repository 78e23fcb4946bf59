"""The cells of records: numbers, text, booleans and gaps. A value means the same in a file as in JSON."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import cast

import numpy as np

from protolvq.dataset.ids import check_names
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset, as_text, checked_names
from protolvq.dataset.rows import Rows, Wanted
from protolvq.dataset.values import LARGEST_FEATURE, name_of
from protolvq.errors import InvalidInputError, LimitExceededError, listing, quoted

Cell = str | bool | float | None
MOST_FIELDS = 20_000
MOST_CELLS = 50_000_000

BOUND = re.compile(r"^\s*([<>]=?|[\u2264\u2265])\s*")
"""What a laboratory writes before a value that is beyond its assay's range."""
SPREADSHEET_ERROR = re.compile(
    r"\s*#(DIV/0!|REF!|VALUE!|WERT!|NAME\?|NUM!|NULL!|NV|#+)\s*", re.I
)
"""What a spreadsheet shows for a formula that failed, or in a column that is too narrow."""
_WITH_UNIT = re.compile(
    r"[-+]?\d+(?:[.,]\d+)?(?: ?(%|[mk]?g|[mc]?m|ml|y|yrs?|mmhg)| ([^\d\s]{1,12}))", re.I
)
_MOST_DOSES = 10
_NUMBER = re.compile(
    r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.I | re.ASCII
)
# "none" is left out: it is a category as often as a gap.
GAPS = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?", "-", "."}
_TRUTHS = {
    "true": 1.0,
    "yes": 1.0,
    "checked": 1.0,
    "false": 0.0,
    "no": 0.0,
    "unchecked": 0.0,
}


def is_gap(cell: Cell) -> bool:
    """Whether a cell says that there is no value."""
    return cell is None or (isinstance(cell, str) and cell.strip().casefold() in GAPS)


def as_number(cell: Cell) -> float | None:
    """Read a cell of a numeric field. "<5" counts as 5 and "yes" as 1. A gap is NaN, and other text None."""
    if not isinstance(cell, str):
        return math.nan if cell is None else float(cell)
    text = BOUND.sub("", cell).strip().casefold()
    if _NUMBER.fullmatch(text):
        return float(text)
    return math.nan if text in GAPS or text == "none" else _TRUTHS.get(text)


def category_key(cell: Cell) -> str:
    """Give the form in which categories are compared: without regard to case, spacing or a number's spelling."""
    if not isinstance(cell, str):
        return as_text(None if cell is None else float(cell))
    text = " ".join(
        unicodedata.normalize("NFKC", cell).casefold().split()
    ).removesuffix(".")
    # Long codes have more digits than a float.
    return as_text(
        float(text)
        if len(text) <= 15 and _NUMBER.fullmatch(text)
        else _TRUTHS.get(text, text)
    )


def holds_numbers(column: Iterable[Cell]) -> bool:
    """Whether a field is numeric. Text among many different numbers is a slip, and among few a category."""
    distinct = {cell for cell in column if not is_gap(cell)}
    words = sum(
        isinstance(cell, str) and not _NUMBER.fullmatch(BOUND.sub("", cell).strip())
        for cell in distinct
    )
    # Bands such as "<40" and ">40" must stay apart.
    bounds = sum(isinstance(cell, str) and bool(BOUND.match(cell)) for cell in distinct)
    if words + bounds == 0 or len(distinct) - words - bounds > max(5, 2 * words):
        return True
    # Many values such as "80 kg" are measurements, which as categories would lose their order. A few may be doses.
    found = (
        _WITH_UNIT.fullmatch(cell.strip()) for cell in distinct if isinstance(cell, str)
    )
    units = Counter((match[1] or match[2]).casefold() for match in found if match)
    return max(units.values(), default=0) > max(_MOST_DOSES, len(distinct) / 2)


def blanked_cells(values: np.ndarray, codes: MissingCodes) -> np.ndarray:
    """Give a table of cells in which every declared code for a missing value is a gap."""
    return (
        np.array(codes.blanked(values.ravel().tolist(), None), object).reshape(
            values.shape
        )
        if codes
        else values
    )


def check_size(n_rows: int, n_fields: int, kind: str) -> None:
    """Refuse more records than can be held cell by cell."""
    if n_fields > MOST_FIELDS or n_rows * n_fields > MOST_CELLS:
        raise LimitExceededError(
            f"{kind}: {n_rows} rows of {n_fields} fields are beyond the limit of {MOST_FIELDS} fields and "
            f"{MOST_CELLS} cells. Leave out fields, or send a table of numbers as vectors."
        )


def _checked_cell(cell: object) -> Cell:
    if cell is None or isinstance(cell, str | bool):
        return cell
    if not isinstance(cell, int | float):
        raise TypeError(
            "is not a number, text, a boolean or null. Give each value a field of its own"
        )
    if abs(cell) > LARGEST_FEATURE:
        raise TypeError(
            f"is infinite or beyond {LARGEST_FEATURE:g}. Send a finite value, or null"
        )
    return None if math.isnan(cell) else float(cell)


def cell_table(
    rows: Sequence[Sequence[object]], kind: str, ids: list[str] | None, names: list[str]
) -> np.ndarray:
    """Check rows of cells, and make them a table."""
    check_size(len(rows), len(names), kind)
    values = np.empty((len(rows), len(names)), object)
    for position, row in enumerate(rows):
        if len(row) != len(names):
            raise InvalidInputError(
                f"{kind}: row {name_of(ids, position)} has {len(row)} values where the first has {len(names)}, so the "
                "rows are ragged. Give every row every field, with null for a gap."
            )
        cells: list[Cell] = []
        try:
            cells.extend(map(_checked_cell, row))
        except TypeError as error:
            place = f"row {name_of(ids, position)}, field {quoted(names[len(cells)])}"
            raise InvalidInputError(f"{kind}: {place} {error}.") from None
        values[position] = cells
    return values


def _check_spelling(
    rows: Sequence[Mapping[str, object]],
    kind: str,
    ids: list[str] | None,
    wanted: Wanted,
) -> None:
    """Refuse a field under a slightly different name, which would otherwise pass for a gap."""
    known = set(wanted.names)
    for keys, position in {
        frozenset(row): position for position, row in enumerate(rows)
    }.items():
        others = {key.casefold(): key for key in keys - known}
        for name in sorted(known - keys) if others else ():
            if close := get_close_matches(name.casefold(), others, 1, 0.75):
                raise InvalidInputError(
                    f"{kind}: row {name_of(ids, position)} lacks the field {quoted(name)}, but has "
                    f"{quoted(others[close[0]])}. Rename it, or send {quoted(name)} as null if it is missing."
                )


def record_objects(
    kind: str,
    rows: Rows,
    ids: list[str] | None,
    columns: Sequence[object] | None,
    wanted: Wanted | None,
) -> Dataset:
    """Turn JSON rows into a table of cells. In keyed rows an absent field is a gap, and only `wanted` ones are read."""
    if not any(rows):
        raise InvalidInputError(
            f"{kind}: there are no values. Send one record for each object."
        )
    if not isinstance(rows[0], dict):
        arrays = cast(Sequence[Sequence[object]], rows)
        given = checked_names(columns, len(arrays[0]), "columns", "values per row")
        return Dataset(
            kind,
            cell_table(arrays, kind, ids, given or [*map(str, range(len(arrays[0])))]),
            ids,
            given,
        )
    if columns is not None:
        raise InvalidInputError(
            "columns: it names the columns of arrays, and these rows carry their own names."
        )
    keyed = cast(Sequence[Mapping[str, object]], rows)
    present = dict.fromkeys(name for row in keyed for name in row)
    names = list(present) if wanted is None else wanted.names
    check_size(len(keyed), len(names), kind)
    check_names(names, f"the fields of {kind}")
    if wanted is not None:
        _check_spelling(keyed, kind, ids, wanted)
    values = cell_table(
        [[row.get(name) for name in names] for row in keyed], kind, ids, names
    )
    absent = [name for name in names if name not in present]
    warnings = (
        [f"No row of {kind} has the field {listing(absent)}, so it counted as missing."]
        if absent
        else []
    )
    return Dataset(kind, values, ids, names, warnings=warnings)
