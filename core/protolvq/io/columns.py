"""The names of a table's columns, and the columns that have a role."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

from protolvq.dataset.ids import counts_rows, name_key
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.headers import holds_numbers, is_error_or_censored, names_an_id_column
from protolvq.io.numbers import is_number, is_text
from protolvq.io.row import Row

LABEL_NAMES = ("label", "labels", "class")
MOST_COLUMNS_LISTED = 40
"""A refusal names so many of a table's columns."""

# Fewer rising numbers are no sign of an axis.
_FEWEST_ON_AXIS = 6
_POINT_ON_AXIS = re.compile(r"\d+(\.\d*)?")
# A number such as 0.5 or -12,25, which is a measurement and no id.
_SMALL_FRACTION = re.compile(r"-?\d{1,2}[.,]\d+")

Columns = Mapping[str, str | None]
"""From a role, such as "label" or "group", to the name of its column.

None looks for the role's own name.
"""


def keys_of_words(names: Collection[str]) -> set[str]:
    """Give the keys of the names that are no numbers. Only those show a header."""
    return {name_key(name) for name in names if not is_number(name)}


def option_of(role: str) -> str:
    """Give the option of a request that names a role's column: `label_column`, say."""
    # Each of several columns of labels has a role such as "label:rater1".
    return f"{role.partition(':')[0]}_column"


def column_names(header: Sequence[str]) -> list[str]:
    """Call nameless columns by their numbers, from 1."""
    return [
        name or f"column {position}" for position, name in enumerate(header, start=1)
    ]


def is_numbered(name: str) -> bool:
    """Tell whether a column is called only by its number."""
    return name.removeprefix("column ").isdecimal()


def _find(header: Sequence[str], names: Collection[str]) -> int | None:
    """Find the column that has one of these names.

    An exact match wins; otherwise case and spacing do not matter, and "3" finds
    "column 3".
    """
    keys = {name_key(name) for name in names}
    keys |= {f"column {name}" for name in names if name.isdecimal()}
    found = [i for i, name in enumerate(header) if name in names]
    if not found:
        found = [i for i, name in enumerate(header) if name_key(name) in keys]
    if len(found) > 1:
        raise InvalidInputError(
            f"several columns could be meant: {listing(header[i] for i in found)}. "
            "Name or keep one."
        )
    return found[0] if found else None


def locate(
    header: Sequence[str], columns: Columns, *, required: bool
) -> dict[str, int]:
    """Give the place of each role's column, where the header has it.

    With `required`, a column that was named must be there.
    """
    places = {}
    for role, name in columns.items():
        usual_names = LABEL_NAMES if role == "label" else [role]
        place = _find(header, usual_names if name is None else [name])
        if place is not None:
            places[role] = place
        elif name is not None and required:
            raise InvalidInputError(
                f"{option_of(role)}: there is no column {quoted(name)}. "
                f"The columns are {listing(header, MOST_COLUMNS_LISTED)}."
            )
    return places


def header_cells(row: Row) -> list[str]:
    """Give a header's names, without the # that NumPy puts before them."""
    return [row.name.removeprefix("# "), *(cell.strip() for cell in row.cells[1:])]


def names_columns(
    row: list[str],
    roles: Collection[str],
    features: Collection[str] | None,
    body: Sequence[Row] = (),
    known_ids: Collection[str] = (),
) -> bool:
    """Tell whether a first row is a header, rather than an object.

    Text alone cannot tell, since features can be called by numbers, such as m/z values.

    Parameters
    ----------
    row : list of str
        The first row's cells.
    roles : collection of str
        The names, or numbers, of the columns that are expected to have a role.
    features : collection of str or None
        The names of the features that are expected, if any.
    body : sequence of Row
        Some of the rows below it.
    known_ids : collection of str
        The objects' ids, as far as they are known.
    """
    if _numbers_columns(row, roles) or _names_features(row, features):
        return True
    if _begins_with_id_heading(row, body, known_ids):
        return True
    if not keys_of_words(roles).isdisjoint(map(name_key, row)):
        return True
    if row[0] in known_ids:
        return not holds_numbers(row[1:]) and _has_a_heading(row, body)
    all_below_are_known = bool(body) and all(below.name in known_ids for below in body)
    if all_below_are_known and _is_axis(row[1:]):
        return True
    return _has_a_heading(row, body)


def _numbers_columns(row: list[str], roles: Collection[str]) -> bool:
    """Tell the header 0, 1, 2..., or 1, 2, 3... where a role is given by number."""
    starts = [0]
    if len(row) > 3 and any(map(str.isdecimal, roles)):
        starts.append(1)
    for start in starts:
        if row == [str(start + place) for place in range(len(row))]:
            return True
    return False


def _names_features(row: list[str], features: Collection[str] | None) -> bool:
    """Tell a row that holds every feature's name, unless those are whole numbers."""
    if features is None or all(map(str.isdecimal, features)):
        return False
    return set(features) <= set(row)


def _begins_with_id_heading(
    row: list[str], body: Sequence[Row], known_ids: Collection[str]
) -> bool:
    """Tell whether the first cell heads a column of ids, if only by being empty."""
    if not names_an_id_column(row[0]):
        return False
    if row[0] or not holds_numbers(row[1:]) or counts_rows(row[1:]):
        return True
    # An empty corner above measurements is a first row's missing value.
    first_column = [below.name for below in body]
    if any(cell in known_ids for cell in first_column):
        return True
    has_repeats = len(set(first_column)) < len(first_column)
    has_fractions = any(map(_SMALL_FRACTION.fullmatch, first_column))
    return not (has_repeats or has_fractions)


def _is_axis(cells: list[str]) -> bool:
    """Tell numbers that only rise, as masses or wavelengths do."""
    if len(cells) < _FEWEST_ON_AXIS or not all(map(_POINT_ON_AXIS.fullmatch, cells)):
        return False
    return all(low < high for low, high in pairwise(map(float, cells)))


def _has_a_heading(row: list[str], body: Sequence[Row]) -> bool:
    """Tell whether some cell is a word that can only be a column's name."""
    for place, cell in enumerate(row):
        may_be_an_id = place == 0 and len(row) > 1
        if may_be_an_id or not is_text(cell) or is_error_or_censored(cell):
            continue
        # A word that comes again in its own column is a class, and no name.
        column = (below.cells[place] for below in body if place < len(below.cells))
        if cell not in map(str.strip, column):
            return True
    return False
