"""Finds the points of a series among the columns of a table or a data frame."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.objects import Dataset
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.source import Source
from protolvq.kinds.series.stamps import STAMP_START
from protolvq.kinds.series.times import Axis, TimeColumn, numbers_in_words, stamp_times
from protolvq.kinds.series.timing import TimedSeries

_FEWEST_POINTS = 3
# A name this long is not searched for a number.
_LONGEST_NAME = 100
_NUMBERED = re.compile(
    r"(?P<prefix>.*?)(?:(?<=\w)[ _.-]+)?"
    r"(?<!\d)(?P<number>-?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?)"
    r"(?P<suffix>\D*)"
)
_STAMPED = re.compile(rf"(?P<stem>\D*?)[ _.-]*(?P<stamp>(?:{STAMP_START}).*)", re.I)


class PointColumns(NamedTuple):
    """The columns that hold a table's points.

    Attributes
    ----------
    channels : list of str or None
        The channels' names, if there are several.
    places : list of list of int
        For each channel, its columns.
    axis : Axis or None
        The time of each of a channel's columns, where the headings tell it.
    """

    channels: list[str] | None
    places: list[list[int]]
    axis: Axis | None

    def timed(self, objects: Dataset, traces: Sequence[Floats]) -> Dataset:
        """Add the headings' times to the objects that were made from `traces`."""
        axis = self.axis
        if axis is None:
            return objects
        times = [axis.times] * len(traces)
        return TimedSeries.of(objects, traces, times, axis.unit, axis.date_order)


class _NumberedColumn(NamedTuple):
    """The number in a column's name, and the column's place in the table."""

    number: float
    place: int


def point_columns(names: Sequence[str], source: Source) -> PointColumns:
    """Find the columns that are headed by times, or numbered as in `II_1`, `II_2`."""
    stamped = {} if source.is_for_old_model else _stamped(names)
    are_most = len(stamped) >= _FEWEST_POINTS and 2 * len(stamped) > len(names)
    # The days of one month, as in `Jan 5`, are numbered columns like any others.
    if are_most and numbers_in_words([names[place] for place in stamped]) is None:
        return _from_stamps(stamped, source)

    channels, places = _channels(_numbered_columns(names), names)
    times = numbers_in_words([names[place].strip() for place in places[0]])
    if times is None or len(np.unique(times)) < len(times):
        return PointColumns(channels, places, None)
    may_count = (np.diff(times) == 1).all()
    axis = Axis(times, "places" if may_count else "numbers")
    return PointColumns(channels, places, axis)


def has_point_columns(names: Sequence[str]) -> bool:
    """Tell whether most columns are headed by times or numbered like points."""
    numbered = _numbered_columns(names).values()
    n_numbered = sum(len(stem) for stem in numbered if len(stem) >= _FEWEST_POINTS)
    return 2 * max(n_numbered, len(_stamped(names))) > len(names)


def _stamped(names: Sequence[str]) -> dict[int, re.Match[str]]:
    """Find the headings that end in a date or a clock time, by their places."""
    matches = (_STAMPED.fullmatch(name.strip()[:_LONGEST_NAME]) for name in names)
    return {place: match for place, match in enumerate(matches) if match}


def _from_stamps(stamped: dict[int, re.Match[str]], source: Source) -> PointColumns:
    """Order the columns of each channel by the times that head them."""
    places = list(stamped)
    stems = np.array([match["stem"] for match in stamped.values()])
    runs = {
        stem: np.flatnonzero(stems == stem) for stem in dict.fromkeys(stems.tolist())
    }
    cells = [match["stamp"] for match in stamped.values()]
    column = TimeColumn(None, cells, lambda _: "the header", list(runs.values()))
    axis = stamp_times(column, source)

    times = axis.times
    first_times = np.sort(times[column.runs[0]])
    by_channel = []
    for run in column.runs:
        ordered = run[times[run].argsort()]
        is_repeat = np.diff(times[ordered]) == 0
        if is_repeat.any():
            repeated = cells[ordered[is_repeat.argmax()]]
            raise InvalidInputError(
                f"the header has the time {quoted(repeated)} twice. Give it once."
            )
        if not np.array_equal(times[ordered], first_times):
            raise InvalidInputError(
                f"the channels {listing(runs)} have different times. "
                "Give each a column for every time."
            )
        by_channel.append([places[position] for position in ordered])
    channels = list(runs) if len(runs) > 1 else None
    return PointColumns(channels, by_channel, axis._replace(times=first_times))


def _channels(
    by_stem: dict[str, list[_NumberedColumn]], names: Sequence[str]
) -> tuple[list[str] | None, list[list[int]]]:
    """Give the channels' names, if there are several, and each one's columns."""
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
