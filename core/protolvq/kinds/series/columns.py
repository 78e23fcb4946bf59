"""Finds the points of a series among the columns of a table or a data frame."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from protolvq.errors import InvalidInputError, listing

_FEWEST_POINTS = 3
# A name this long is not searched for a number.
_LONGEST_NAME = 100
_NUMBERED = re.compile(
    r"(?P<prefix>.*?)(?:(?<=\w)[ _.-]+)?"
    r"(?<!\d)(?P<number>-?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?)"
    r"(?P<suffix>\D*)"
)


class _NumberedColumn(NamedTuple):
    """The number in a column's name, and the column's place in the table."""

    number: float
    place: int


def point_columns(names: Sequence[str]) -> tuple[list[str] | None, list[list[int]]]:
    """Find the columns that are numbered like points, as in `II_1`, `II_2`.

    Returns
    -------
    channels : list of str or None
        The channels' names, if there are several.
    places : list of list of int
        For each channel, its columns in the order of time.
    """
    by_stem = _numbered_columns(names)
    n_points = max(map(len, by_stem.values()), default=0)
    # A stem with few columns, as in `site_1`, is no channel.
    channels = {
        stem: columns
        for stem, columns in by_stem.items()
        if 2 * len(columns) > n_points
    }
    n_columns = sum(map(len, channels.values()))
    if n_points < _FEWEST_POINTS or 2 * n_columns <= len(names):
        raise InvalidInputError(
            f"the columns {listing(names, 5)} are not numbered like the points of a "
            "series. Name them as in t1, t2, t3, or send a table of features as "
            "vectors or records."
        )
    short = [stem for stem, columns in channels.items() if len(columns) < n_points]
    if short:
        raise InvalidInputError(
            f"the channels {listing(short)} have fewer columns than others. "
            "Give each as many."
        )
    places = [_in_time_order(columns) for columns in channels.values()]
    if len(channels) > 1:
        return list(channels), places
    return None, places


def _numbered_columns(names: Sequence[str]) -> dict[str, list[_NumberedColumn]]:
    """Group the columns whose name holds a number by their stem: the rest of it."""
    by_stem: dict[str, list[_NumberedColumn]] = {}
    for place, name in enumerate(names):
        if len(name) >= _LONGEST_NAME:
            continue
        match = _NUMBERED.fullmatch(name.strip())
        if match:
            stem = match["prefix"] + match["suffix"]
            number = float(match["number"].replace(",", "."))
            by_stem.setdefault(stem, []).append(_NumberedColumn(number, place))
    return by_stem


def _in_time_order(columns: list[_NumberedColumn]) -> list[int]:
    """Give the places of one channel's columns, sorted by their numbers.

    Numbers that repeat, as in `t-1`, `t0`, `t1`, are no order, so the file's is kept.
    """
    numbers = {column.number for column in columns}
    if len(numbers) == len(columns):
        columns = sorted(columns)
    return [column.place for column in columns]


def unused_column_warnings(names: Sequence[object]) -> list[str]:
    """Warn of columns that were left out, if there are any."""
    if not names:
        return []
    return [f"Left out the columns {listing(names)}, which are no points of a series."]
