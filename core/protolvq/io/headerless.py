"""Tells whether a file of labels begins with a header, or with its first object."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from protolvq.dataset.cells import as_number, category_key
from protolvq.dataset.ids import name_key, name_shape
from protolvq.dataset.labels import absent_labels
from protolvq.io.columns import keys_of_words
from protolvq.io.headers import heads_ids, names_an_id_column
from protolvq.io.numbers import is_number
from protolvq.io.row import Row, column_cells

# From so many rows on, a class is expected to occur more than once.
_FEWEST_TO_EXPECT_REPEATS = 10
_DIGITS = re.compile(r"\d+")


@dataclass(frozen=True)
class Clues:
    """What the caller knows of a file of labels. Any of it may be empty.

    Attributes
    ----------
    names : collection of str
        Names that its columns may have.
    ids : collection of str
        The ids of the data that it describes.
    count : int or None
        The number of objects in that data.
    classes : collection of str
        The classes that its labels are among.
    """

    names: Collection[str]
    ids: Collection[str]
    count: int | None
    classes: Collection[str]


def is_object(first: Row, body: list[Row], clues: Clues) -> bool:
    """Tell whether the first row describes an object, so that there is no header."""
    cells = [cell.strip() for cell in first.cells]
    if not keys_of_words(clues.names).isdisjoint(map(name_key, cells)):
        return False
    if _numbers_the_columns(cells, body, clues):
        return False
    if _begins_with_known_id(cells, clues.ids):
        return True
    if not cells[0]:
        # An empty corner, unless an object lacks its id.
        words = [cell for cell in cells if not is_number(cell)]
        return holds_classes(words, clues.classes)
    if names_an_id_column(cells[0]) or heads_ids(cells[0]):
        return False
    if all(len(row.cells) == 1 for row in [first, *body]):
        return _is_a_label(cells[0], body, clues)
    if not body or is_like_the_ids(first, body):
        return True
    if len(cells) > 2:
        return _is_a_wide_object(cells, body, clues)

    # That leaves a label and an id, in either order.
    is_not_needed = bool(clues.ids) or clues.count == len(body)
    if is_not_needed and _heads_numbers(cells[0], column_cells(body, 0)):
        return False
    if any(_is_known_label(cell, clues) for cell in cells):
        return True
    if _comes_again(cells, len(cells) - 1, body) or _comes_again(cells, 0, body):
        return True
    return _completes_varied_labels(body, clues)


def is_like_the_ids(row: Row, body: list[Row]) -> bool:
    """Tell a row whose first cell differs from one below only in its digits."""
    if not _DIGITS.search(row.name):
        return False
    pattern = name_shape(row.name)
    return any(name_shape(below.name) == pattern for below in body)


def holds_classes(column: list[str], classes: Collection[str]) -> bool:
    """Tell a column that has some of the classes, and else only labels yet to come."""
    labels = set(column) - absent_labels(column)
    keys = set(map(category_key, labels))
    return bool(keys) and keys <= set(map(category_key, classes))


def _numbers_the_columns(cells: list[str], body: list[Row], clues: Clues) -> bool:
    """Tell R's header V1, V2 and pandas' 0, 1. The latter could be an object."""
    places = range(len(cells))
    if len(cells) < 2:
        return False
    if cells == [f"V{place + 1}" for place in places]:
        return True
    if cells != [str(place) for place in places]:
        return False
    if clues.ids:
        return "0" not in clues.ids or "0" in column_cells(body, 0)
    if clues.count is not None:
        return clues.count == len(body)
    is_a_label = _is_known_label("1", clues) or _comes_again(cells, 1, body)
    return "0" in column_cells(body, 0) or not is_a_label


def _begins_with_known_id(cells: list[str], known_ids: Collection[str]) -> bool:
    """Tell a row that begins with a known id, also as PLINK's FID_IID or IID."""
    if cells[0] in known_ids or "_".join(cells[:2]) in known_ids:
        return True
    if len(cells) < 2 or cells[1] not in known_ids:
        return False
    # pandas heads an unnamed column of labels with 0.
    return len(cells) > 2 or not is_number(cells[1])


def _is_known_label(cell: str, clues: Clues) -> bool:
    """Tell a class, or a word such as "pending" or "NA"."""
    if cell and absent_labels([cell]):
        return True
    return holds_classes([cell], clues.classes)


def _comes_again(cells: list[str], place: int, body: list[Row]) -> bool:
    """Tell whether a cell is found again in its column, in any spelling."""
    below = set(column_cells(body, place))
    return bool(cells[place]) and category_key(cells[place]) in map(category_key, below)


def _is_a_label(cell: str, body: list[Row], clues: Clues) -> bool:
    """Tell whether the first cell of a file with one column is a label."""
    if _is_known_label(cell, clues) or _comes_again([cell], 0, body):
        return clues.count in (None, len(body) + 1)
    return _completes_varied_labels(body, clues)


def _completes_varied_labels(body: list[Row], clues: Clues) -> bool:
    """Tell whether a word that never comes again is the label that is lacking.

    It usually heads the column, even if a label is lacking below it. But among few
    rows, or many different labels, it may be a label too.
    """
    labels = {row.cells[-1].strip() for row in body}
    is_short = len(body) < _FEWEST_TO_EXPECT_REPEATS
    is_varied = 2 * len(labels) > len(body)
    return len(body) + 1 == clues.count and (is_short or is_varied)


def _is_a_wide_object(cells: list[str], body: list[Row], clues: Clues) -> bool:
    """Judge a row of several cells. A heading may be a class too, as "relapse" is."""
    if any(
        _heads_numbers(cell, column_cells(body, at)) for at, cell in enumerate(cells)
    ):
        return False
    if any(holds_classes([cell], clues.classes) for cell in cells):
        return True
    return any(_comes_again(cells, place, body) for place in range(len(cells)))


def _heads_numbers(cell: str, below: list[str]) -> bool:
    """Tell a word without digits, above cells that all have some."""
    if _DIGITS.search(cell) or as_number(cell) is not None or absent_labels([cell]):
        return False
    filled = set(below) - absent_labels(below)
    return bool(filled) and all(map(_DIGITS.search, filled))
