"""Tells an object from a header, where one of its values was given as a column's name.

Naming a column shows that its row is the header. So someone who names the class
"case", from the first row of a file without a header, would lose that object.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from protolvq.dataset.cells import plain_number
from protolvq.dataset.ids import counts_rows, name_shape
from protolvq.errors import asking, choice, listing, question
from protolvq.io.columns import option_of
from protolvq.io.headers import heads_ids, is_error_or_censored
from protolvq.io.numbers import is_number, is_text
from protolvq.io.row import Row, column_cells

# Of a wider row, so many first and last cells are looked at.
_CELLS_AT_EACH_END = 20
# A number that lies so many ranges outside its column's is a name, such as a gene's.
_RANGES_TO_A_NAME = 3


def _has_digits(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _columns(row: Sequence[str], body: Sequence[Row]) -> list[tuple[str, list[str]]]:
    """Pair a row's first and last cells with those below them."""
    places = range(len(row))
    ends = {*places[:_CELLS_AT_EACH_END], *places[-_CELLS_AT_EACH_END:]}
    return [(row[place], column_cells(body, place)) for place in sorted(ends)]


def _is_a_heading(cell: str, below: list[str]) -> bool:
    """Tell a heading of ids, or a word above numbers."""
    if heads_ids(cell):
        return True
    is_a_word = is_text(cell) and not is_error_or_censored(cell)
    return is_a_word and any(map(is_number, below)) and not any(map(is_text, below))


def _is_far_outside(number: float, below: list[str]) -> bool:
    known = [value for value in map(plain_number, below) if value is not None]
    if not known:
        return False
    margin = _RANGES_TO_A_NAME * (max(known) - min(known))
    return not min(known) - margin <= number <= max(known) + margin


def _is_a_value(cell: str, below: list[str]) -> bool:
    """Tell a cell that is like those below it."""
    if cell in below:
        return True
    if not is_text(cell) or is_error_or_censored(cell):
        return any(map(is_number, below))
    return _has_digits(cell) and name_shape(cell) in map(name_shape, below)


def _is_surely_a_header(row: Sequence[str], body: Sequence[Row]) -> bool:
    columns = _columns(row, body)
    if not body or counts_rows(list(row)):
        return True
    if any(_is_a_heading(cell, below) for cell, below in columns):
        return True
    n_values = sum(_is_a_value(cell, below) for cell, below in columns)
    if 2 * n_values < len(columns):
        return True
    far_outside = []
    for cell, below in columns:
        number = plain_number(cell)
        if number is not None:
            far_outside.append(_is_far_outside(number, below))
    return 2 * sum(far_outside) > len(far_outside)


def may_be_an_object(
    row: Sequence[str],
    body: Sequence[Row],
    named: Iterable[int],
    known_ids: Collection[str],
) -> bool:
    """Tell whether a first row, whose cells at `named` were named, may be no header."""
    if _is_surely_a_header(row, body):
        return False
    if body[0].name in known_ids:
        # The other file tells which ids there are.
        return row[0] in known_ids
    # Headings can be values too, as in "smoker,relapse".
    if not any(map(_has_digits, row)):
        return False
    return any(_is_a_value(row[place], column_cells(body, place)) for place in named)


def is_surely_an_object(row: Sequence[str], body: Sequence[Row]) -> bool:
    """Tell a first row whose every cell is like those below it."""
    if _is_surely_a_header(row, body) or not any(map(_has_digits, row)):
        return False
    return all(_is_a_value(cell, below) for cell, below in _columns(row, body))


def header_or_object(
    header: Sequence[str], named: Mapping[str, int], *, has_dictionary: bool
) -> Exception:
    """Make the refusal that asks what the first row is.

    `named` gives the place of each column that was named, by its role. An entry in the
    dictionary says that a name is a heading, where the file `has_dictionary`.
    """
    names = [header[place] for place in named.values()]
    numbers = {option_of(role): f"column {place + 1}" for role, place in named.items()}
    choices = [choice(f"An object: use {', '.join(numbers.values())}", **numbers)]
    text = (
        f"The first row, with {listing(names)}, looks like an object. Is it that, or "
        "the header?"
    )
    if has_dictionary:
        described = [{"name": names[0], "type": "category"}]
        choices.append(choice("The header", dictionary=described))
    else:
        text += " If it is the header, rename that column."
    return asking(question(names[0], text, *choices))
