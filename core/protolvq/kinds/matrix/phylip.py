"""PHYLIP's layout: a count, then each object's name and values. Names may hold spaces, and rows may wrap."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, pairwise

from protolvq.errors import InvalidInputError
from protolvq.io.headers import HEAD_ROWS, holds_numbers
from protolvq.io.numbers import is_number, is_text
from protolvq.io.row import Row

Shape = Callable[[int, int], tuple[int, int | None]]
"""From a row's position and the number of objects, to the row's length and the place of its diagonal."""

_SHAPES: tuple[Shape, ...] = (
    lambda row, count: (count, row),
    lambda row, count: (row, None),
    lambda row, count: (row + 1, row),
    lambda row, count: (count - row - 1, None),
    lambda row, count: (count - row, 0),
)


def declared_count(head: list[Row]) -> int | None:
    """Give the position of the line that holds only the number of objects."""
    for position, (row, following) in enumerate(pairwise(head)):
        if (
            len(row.cells) <= 2
            and row.filled == 1
            and (count := row.cells[-1].strip()).isdecimal()
            and len(count) < 8
        ):
            # A bare triangle of counts starts alike, but its second row has two numbers, and no diagonal follows.
            has_diagonal = all(
                not each.cells[-1].strip("0., ")
                for each in head[position + 1 : position + 4]
            )
            is_named = (
                is_text(following.name) or len(following.cells) != 2 or has_diagonal
            )
            return position if int(count) > 1 and is_named else None
        if holds_numbers(row.cells[1:]):
            break
    return None


def _name_length(words: list[str]) -> int:
    """The words up to the first value. A number between two of them, as in `Day 3 liver`, is none."""
    start = (
        3
        if len(words) > 2
        and is_text(words[0])
        and words[1].isdecimal()
        and is_text(words[2])
        else 1
    )
    return next(
        (i for i in range(start, len(words)) if not is_text(words[i])), len(words)
    )


def _named(line: int, words: list[str], expected: int) -> Row:
    """Words beyond the expected values belong to the name, as in `Sample 1`."""
    length, spare = _name_length(words), len(words) - expected
    if (
        is_text(words[0])
        and length < spare <= length + 2
        and all(w.isdecimal() or is_text(w) for w in words[1:spare])
    ):
        length = spare
    return Row(line, [" ".join(words[:length]), *words[length:]], 0)


def _records(lines: Iterable[Row], count: int, shape: Shape) -> Iterator[Row]:
    position, start = 0, 0
    words: list[str] = []
    for row in lines:
        more = " ".join(row.cells).split()
        is_short = len(words) - _name_length(words) < shape(position, count)[0]
        # A number in the name can hide that one value is still to come.
        is_last_value = (
            len(more) == 1
            and not more[0].isdecimal()
            and shape(position + 1, count)[0] > 0
        )
        if (
            words
            and is_number(more[0])
            and (is_short or (is_last_value and is_text(words[0])))
        ):
            words += more
            continue
        if words:
            yield _named(start, words, shape(position, count)[0])
            position += 1
        start, words = row.line, more
    if words:
        yield _named(start, words, shape(position, count)[0])


def _misfit(head: list[Row], count: int, shape: Shape) -> tuple[float, bool, bool, int]:
    """Smaller is better: rows of the wrong length, repeated names, an uneven diagonal, words taken into names."""
    records = list(_records(head, count, shape))
    if len(head) == HEAD_ROWS:
        records = records[:-1] or records
    sizes = [shape(position, count) for position in range(len(records))]
    fitting = [
        (row, at)
        for row, (length, at) in zip(records, sizes, strict=True)
        if len(row.cells) == length + 1
    ]
    diagonal = {
        row.cells[1 + at].rstrip("0.,")
        for row, at in fitting
        if at is not None and at + 1 < len(row.cells)
    }
    names = [row.name for row in records]
    wrong = (
        1
        - len(fitting) / max(1, len(records))
        + (len(head) < HEAD_ROWS and len(records) != count)
    )
    return (
        wrong,
        len(set(names)) < len(names),
        len(diagonal) > 1,
        sum(name.count(" ") for name in names),
    )


def phylip_rows(lines: Iterator[Row], count: int) -> Iterator[Row]:
    """Give one row per object, by the square or triangle that best explains the first lines."""
    head = list(islice(lines, HEAD_ROWS))
    shape = min(_SHAPES, key=lambda shape: _misfit(head, count, shape))
    lacking = count
    for row in _records(chain(head, lines), count, shape):
        lacking -= 1
        yield row
    if lacking:
        raise InvalidInputError(
            f"the first line counts {abs(lacking)} {'more' if lacking > 0 else 'fewer'} objects than follow it."
        )
