"""Tells an object from a header, where one of its values was given as a column's name.

Naming a column shows that its row is the header. So someone who names the class
"case", from the first row of a file without a header, would lose that object.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from protolvq.dataset.ids import counts_rows, name_shape
from protolvq.errors import InvalidInputError, choice, listing, question
from protolvq.io.columns import is_axis, option_of
from protolvq.io.headers import heads_ids
from protolvq.io.numbers import is_number, is_text
from protolvq.io.row import Row, column_cells

# Of a wider row, so many first and last cells are looked at.
_CELLS_AT_EACH_END = 20


def _has_digits(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _is_a_heading(cell: str, below: list[str]) -> bool:
    """Tell a cell that cannot be one of the values below it."""
    if heads_ids(cell):
        return True
    if not is_text(cell) or cell in below:
        return False
    is_above_numbers = not any(map(is_text, below))
    is_above_codes = not _has_digits(cell) and all(map(_has_digits, below))
    return is_above_numbers or is_above_codes


def _is_a_value(cell: str, below: list[str]) -> bool:
    """Tell a cell that is like those below it."""
    if cell in below:
        return True
    if not is_text(cell):
        return any(map(is_number, below))
    if _has_digits(cell):
        return name_shape(cell) in map(name_shape, below)
    # Such as people's names.
    return len(set(below)) == len(below)


def holds_values(
    row: Sequence[str],
    body: Sequence[Row],
    places: Iterable[int] | None = None,
    known_ids: Collection[str] = (),
) -> bool:
    """Tell whether a first row is like the rows below it, and so no header.

    Most of its cells must be like those of their columns, and all at `places`, which
    are by default all.
    """
    measured = [cell for cell in row if is_number(cell)]
    numbers_columns = len(measured) > 1 and counts_rows(measured)
    if not body or numbers_columns or is_axis(measured):
        return False
    # Headings can be values too, as in "smoker,relapse".
    if not any(_has_digits(cell) or cell in known_ids for cell in row):
        return False

    all_places = range(len(row))
    ends = {*all_places[:_CELLS_AT_EACH_END], *all_places[-_CELLS_AT_EACH_END:]}
    needed = ends if places is None else set(places)
    columns = {place: column_cells(body, place) for place in ends | needed}
    if any(_is_a_heading(row[place], below) for place, below in columns.items()):
        return False
    values = {
        place for place, below in columns.items() if _is_a_value(row[place], below)
    }
    return needed <= values and 2 * len(values) > len(columns)


def object_as_header(header: Sequence[str], named: Mapping[str, int]) -> Exception:
    """Make the refusal of columns that were named by the first object's values.

    `named` gives the place of each such column, by its role.
    """
    values = listing(header[place] for place in named.values())
    numbers = {option_of(role): f"column {place + 1}" for role, place in named.items()}
    shown = ", ".join(numbers.values())
    by_number = choice(f"It has none: use {shown}", **numbers)
    text = "Does the file lack a header? If it has one, rename that column."
    return InvalidInputError(
        f"the first row, with {values}, looks like an object and not like a header. "
        f"Add a header, or name the column by its number: {shown}.",
        [question(None, text, by_number)],
    )
