"""PHYLIP's layout: a count, then each object's name and values.

Names may hold spaces, and an object's values may wrap over several lines.
"""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from itertools import chain, islice, pairwise
from typing import NamedTuple

from protolvq.errors import InvalidInputError
from protolvq.io.headers import HEAD_ROWS, holds_numbers
from protolvq.io.numbers import is_number, is_text
from protolvq.io.row import Row

_MOST_COUNT_DIGITS = 7
# How many words that could be values a name may have at its end.
_MOST_SPARE_WORDS = 2


class _Shape(Enum):
    """The part of the matrix that a file holds. Of equal fits, the first wins."""

    SQUARE = auto()
    LOWER = auto()
    LOWER_WITH_DIAGONAL = auto()
    UPPER = auto()
    UPPER_WITH_DIAGONAL = auto()

    def row_length(self, row: int, n_objects: int) -> int:
        """Count the values in a row."""
        match self:
            case _Shape.SQUARE:
                return n_objects
            case _Shape.LOWER:
                return row
            case _Shape.LOWER_WITH_DIAGONAL:
                return row + 1
            case _Shape.UPPER:
                return n_objects - row - 1
            case _Shape.UPPER_WITH_DIAGONAL:
                return n_objects - row

    def diagonal_place(self, row: int) -> int | None:
        """Tell which of a row's values is on the diagonal, if any is."""
        if self in (_Shape.SQUARE, _Shape.LOWER_WITH_DIAGONAL):
            return row
        return 0 if self is _Shape.UPPER_WITH_DIAGONAL else None


class _Misfit(NamedTuple):
    """How badly a shape explains the first lines. The weightiest sign comes first."""

    wrong_lengths: float
    has_repeated_names: bool
    has_uneven_diagonal: bool
    n_spaces_in_names: int


def find_count_row(head: list[Row]) -> int | None:
    """Give the position of the row that holds only the number of objects.

    None if the file has another layout.
    """
    for position, (row, following) in enumerate(pairwise(head)):
        if _is_lone_integer(row):
            # A bare triangle of counts starts alike. But its second row has just two
            # numbers, and its rows do not end in a diagonal of zeros.
            next_rows = head[position + 1 : position + 4]
            is_bare_triangle = (
                not is_text(following.name)
                and len(following.cells) == 2
                and not all(map(_ends_in_zero, next_rows))
            )
            count = int(row.cells[-1].strip())
            return position if count > 1 and not is_bare_triangle else None
        if holds_numbers(row.cells[1:]):
            break
    return None


def _is_lone_integer(row: Row) -> bool:
    """Tell a row that holds one whole number, perhaps after an empty cell."""
    if len(row.cells) > 2 or row.filled != 1:
        return False
    cell = row.cells[-1].strip()
    return cell.isdecimal() and len(cell) <= _MOST_COUNT_DIGITS


def _ends_in_zero(row: Row) -> bool:
    return not row.cells[-1].strip("0., ")


def phylip_rows(lines: Iterator[Row], count: int) -> Iterator[Row]:
    """Give one row for each of `count` objects: its name, and then its values.

    The lines are read as the square or triangle that explains the first ones best.
    """
    head = list(islice(lines, HEAD_ROWS))
    shape = min(_Shape, key=lambda shape: _misfit(head, count, shape))
    n_read = 0
    for row in _object_rows(chain(head, lines), count, shape):
        n_read += 1
        yield row
    if n_read != count:
        comparison = "more" if count > n_read else "fewer"
        raise InvalidInputError(
            f"the first line counts {abs(count - n_read)} {comparison} objects than "
            "follow it."
        )


def _misfit(head: list[Row], count: int, shape: _Shape) -> _Misfit:
    """Read the first lines as one shape, and judge the rows that result."""
    rows = list(_object_rows(head, count, shape))
    is_whole_file = len(head) < HEAD_ROWS
    if not is_whole_file and len(rows) > 1:
        # The last row may go on in the lines that follow.
        rows.pop()

    n_fitting = 0
    diagonal = set()
    for position, row in enumerate(rows):
        values = row.cells[1:]
        if len(values) != shape.row_length(position, count):
            continue
        n_fitting += 1
        place = shape.diagonal_place(position)
        if place is not None and place < len(values):
            diagonal.add(values[place].rstrip("0.,"))

    wrong_lengths = 1 - n_fitting / max(1, len(rows))
    if is_whole_file and len(rows) != count:
        wrong_lengths += 1
    names = [row.name for row in rows]
    n_spaces = sum(name.count(" ") for name in names)
    return _Misfit(
        wrong_lengths,
        has_repeated_names=len(set(names)) < len(names),
        has_uneven_diagonal=len(diagonal) > 1,
        n_spaces_in_names=n_spaces,
    )


def _object_rows(lines: Iterable[Row], count: int, shape: _Shape) -> Iterator[Row]:
    """Join the lines of each object, and split their words into a name and values."""
    position = 0
    first_line = 0
    words: list[str] = []
    for line in lines:
        line_words = " ".join(line.cells).split()
        if words:
            n_values = shape.row_length(position, count)
            n_next_values = shape.row_length(position + 1, count)
            if _continues(words, line_words, n_values, n_next_values):
                words += line_words
                continue
            yield _as_row(first_line, words, n_values)
            position += 1
        first_line = line.line
        words = line_words
    if words:
        yield _as_row(first_line, words, shape.row_length(position, count))


def _continues(
    words: list[str], line_words: list[str], n_values: int, n_next_values: int
) -> bool:
    """Tell whether a line holds further values of the object that has `words` so far.

    That object should have `n_values`, and the next one `n_next_values`.
    """
    if not is_number(line_words[0]):
        return False
    if len(words) - _name_length(words) < n_values:
        return True
    # A number in the name can hide that one value is still to come.
    is_lone_fraction = len(line_words) == 1 and not line_words[0].isdecimal()
    return is_lone_fraction and n_next_values > 0 and is_text(words[0])


def _name_length(words: list[str]) -> int:
    """Count the words before the first value.

    A number between two words, as in `Day 3 liver`, is no value.
    """
    has_inner_number = (
        len(words) > 2
        and is_text(words[0])
        and words[1].isdecimal()
        and is_text(words[2])
    )
    start = 3 if has_inner_number else 1
    for place in range(start, len(words)):
        if not is_text(words[place]):
            return place
    return len(words)


def _as_row(line: int, words: list[str], n_values: int) -> Row:
    """Make the first words one cell, the name.

    Words beyond the expected `n_values` belong to the name too, as in `Sample 1`.
    """
    length = _name_length(words)
    n_spare = len(words) - n_values - length
    if is_text(words[0]) and 0 < n_spare <= _MOST_SPARE_WORDS:
        later_words = words[1 : length + n_spare]
        if all(word.isdecimal() or is_text(word) for word in later_words):
            length += n_spare
    name = " ".join(words[:length])
    return Row(line, [name, *words[length:]], width=0)
