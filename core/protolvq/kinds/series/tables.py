"""Tables of series that have a header.

A wide table has a column for each point, and a row per series or per channel. A long
table has a row per point.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import product

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.ids import name_key
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Reading
from protolvq.errors import InvalidInputError, asking, choice, listing, question, quoted
from protolvq.io.columns import locate
from protolvq.io.numbers import Numbers, is_number, is_text
from protolvq.io.row import Row
from protolvq.io.source import Source
from protolvq.io.table import Grid, columns_read
from protolvq.kinds.series.columns import (
    has_point_columns,
    point_columns,
    unused_column_warnings,
)
from protolvq.kinds.series.stamps import is_clock, is_dated
from protolvq.kinds.series.timeline import Timeline, read_timeline
from protolvq.kinds.series.times import TimeColumn, numbers_in_words
from protolvq.kinds.series.timing import TimedSeries
from protolvq.kinds.series.traces import checked_series

_KIND = "series"
# The roles that only a table of series has, and the names that their columns go by.
_SERIES_ROLES = {
    "moment": re.compile(
        r"((elapsed|date)[ _]?)?(t|time([ _]?(stamp|point))?|step|zeit|temps|tiempo)"
        r"([ _][(\[]?(m?s|sec|min|h)[)\]]?)?"
        r"|(milli)?seconds|m?secs?|ms"
    ),
    "channel": re.compile("channel|lead"),
}
# These hold the times of a table that has no other column of times, nor of points.
_DATE_NAME = re.compile(
    r"((visit|sample|collection|measurement)[ _]?)?date|datum|fecha"
)
_PERIOD_NAME = re.compile(
    r"(minute|hour|day|week|month|year)s?|visit([ _]?(number|num|no))?"
)
_UNIT = (
    r"([mµμu]?s|m?secs?|(milli)?seconds?|mins?|minutes?|h|hrs?|hours?|d|days?|weeks?"
    r"|months?|years?)"
)
# Other words make a measurement of it, as in prothrombin_time or sleep_hours.
_ELAPSED_NAME = re.compile(
    rf"(t|time([ _]?(stamp|point))?|elapsed([ _]time)?)[\W_]+(in[ _])?{_UNIT}\W*"
    rf"|elapsed|(study|relative)[ _]?(time|{_UNIT})"
    rf"|(time|{_UNIT})[ _](since|from|after|post)[ _].+"
)
_DAY_NAME = re.compile(r"(study[ _]?)?day")
# A column with a number among this many first rows holds values.
_SAMPLED_ROWS = 60

_RowsById = dict[str, list[int]]


def table_objects(grid: Grid, source: Source) -> Dataset:
    """Read the rows under a header."""
    if not grid.rows:
        raise InvalidInputError(
            "there is a header, but no series. Give a row of numbers for each."
        )
    table = _Table(grid, source)
    if _is_long(table):
        return _from_long(table)
    return _from_wide(table)


def numeric_rows(
    rows: Iterable[tuple[int, list[str]]],
    separator: str | None,
    source: Source,
    names: Sequence[str] = (),
) -> list[Floats]:
    """Turn each row's cells into numbers, of which the missing ones are NaN.

    Each row comes with its line. That and the columns' `names` serve error messages.
    """
    lines: list[int] = []
    lengths = []

    def describe(row: int, column: int) -> str:
        cell = f"column {quoted(names[column])}" if names else f"value {column + 1}"
        return f"line {lines[row]}: {cell}"

    remedy = (
        " A series holds numbers only; a table of text and numbers is sent as records."
    )
    numbers = Numbers(separator, describe, remedy, missing_values=source.missing_values)
    for line, cells in rows:
        lines.append(line)
        lengths.append(len(cells))
        numbers.add(cells)
    return np.split(numbers.finish(), np.cumsum(lengths)[:-1])


class _Table:
    """A table of series, with the roles of its columns.

    Attributes
    ----------
    places : dict
        The column of each role that the table has, such as "id", "label" or "moment".
        That is when a point was measured. "time" is how long a patient was followed.
    text_roles : list of str
        Those roles whose text the request asks for, such as "label" and "group".
    free : list of int
        The columns without a role.
    ignored : list of int
        The columns that the dictionary leaves out.
    """

    def __init__(self, grid: Grid, source: Source) -> None:
        self.grid = grid
        self.header = grid.header
        self.body = grid.rows
        self.source = source

        requested = locate(grid.header, source.roles, required=False)
        self.text_roles = list(requested)

        # A column in the role of time may yet turn out to hold the points' times.
        time_keys = source.dictionary.name_keys("time")
        ignored_keys = source.unused_keys() - time_keys
        self.ignored = [
            place
            for place, name in enumerate(grid.header)
            if name_key(name) in ignored_keys and place not in requested.values()
        ]

        taken = [*requested.values(), *self.ignored]
        series_roles = _locate_series_roles(grid.header, taken)
        self.places = grid.roles(source, [*series_roles.values(), *self.ignored])
        for role, place in series_roles.items():
            if place != self.places.get("id"):
                self.places[role] = place

        # A nameless first column beside named ids is a data frame's row number.
        not_free = {*self.places.values(), *self.ignored}
        self.free = [
            place
            for place, name in enumerate(grid.header)
            if place not in not_free and (name or place > 0)
        ]
        if not source.is_for_old_model:
            self._locate_dates()
        follow_ups = [
            place for place in self.free if name_key(grid.header[place]) in time_keys
        ]
        self.ignored += follow_ups
        self.free = [place for place in self.free if place not in follow_ups]

    def _locate_dates(self) -> None:
        """Take a column of dates as the times, or as the dates of clock times."""
        if self.has("moment"):
            if is_clock(self.text("moment")[0]):
                self._assign("date", _DATE_NAME)
                self._assign_by_cells("date")
                self._assign("date", _DAY_NAME)
        elif len(self.free) > 1 and not has_point_columns(self.names(self.free)):
            self._assign("moment", _DATE_NAME, _ELAPSED_NAME, _PERIOD_NAME)
            self._assign_by_cells("moment")

    def _assign_by_cells(self, role: str) -> None:
        """Give a role that is still open to the free column whose dates move on.

        A date of birth or of admission stays the same throughout a series.
        """
        if self.has(role):
            return
        places = [place for place in self.free if self._holds_moving_dates(place)]
        if len(places) > 1:
            raise _which_dates(self.names(places), self.source)
        if places:
            self.places[role] = places[0]
            self.free.remove(places[0])

    def _holds_moving_dates(self, place: int) -> bool:
        cells = self.grid.column(place)
        sampled = list(filter(None, cells[:_SAMPLED_ROWS]))
        if 2 * sum(map(is_dated, sampled)) <= len(sampled):
            return False
        # Eight digits may be a date, but may as well be a measurement.
        if any(map(is_number, sampled)):
            return False
        all_dates = _texts_by_id(cells, self.rows_by_id()).values()
        return any(len(dates) > 1 for dates in all_dates)

    def _assign(self, role: str, *patterns: re.Pattern[str]) -> None:
        """Give an open role to the first free column that a pattern names."""
        if self.has(role):
            return
        for pattern, place in product(patterns, self.free):
            if pattern.fullmatch(name_key(self.header[place])):
                self.places[role] = place
                self.free.remove(place)
                return

    def has(self, role: str) -> bool:
        return role in self.places

    def text(self, role: str) -> list[str]:
        return self.grid.column(self.places[role])

    def names(self, places: Iterable[int]) -> list[str]:
        return [self.header[place] for place in places]

    def numbers(self, places: list[int]) -> Floats:
        """Give rows x these columns. A row that ends early has NaN in the rest."""
        padding = [""] * len(self.header)

        def picked(row: Row) -> list[str]:
            cells = row.cells + padding
            return [cells[place] for place in places]

        rows = ((row.line, picked(row)) for row in self.body)
        names = self.names(places)
        return np.array(numeric_rows(rows, self.grid.separator, self.source, names))

    def first_overlong_line(self) -> int | None:
        """Give the first line that has more cells than the header, if any has."""
        for row in self.body:
            if len(row.cells) > len(self.header):
                return row.line
        return None

    def rows_by_id(self) -> _RowsById:
        """Give each object's rows. Without ids, the table holds one object."""
        ids = self.text("id") if self.has("id") else ["0"] * len(self.body)
        rows: _RowsById = {}
        for row, name in enumerate(ids):
            rows.setdefault(name, []).append(row)
        return rows

    def rows_by_channel(
        self, name: str, rows: list[int], row_channels: list[str], channels: list[str]
    ) -> list[list[int]]:
        """Divide the rows of the object `name` among the channels.

        `row_channels` holds the channel of every row of the table.
        """
        by_channel = [
            [row for row in rows if row_channels[row] == channel]
            for channel in channels
        ]
        is_ragged = len(set(map(len, by_channel))) > 1
        is_repeated = not self.has("moment") and len(by_channel[0]) > 1
        if is_ragged or is_repeated:
            raise InvalidInputError(
                f"series {quoted(name)} lacks or repeats some of the channels "
                f"{listing(channels)}. Give each once."
            )
        return by_channel

    def dataset(
        self,
        traces: Iterable[Floats],
        *,
        used: list[int],
        layout: str,
        channels: list[str] | None = None,
        rows_by_id: _RowsById | None = None,
    ) -> Dataset:
        """Give series with their ids and labels, and with a note of what was read.

        `used` are the columns that held the points. `rows_by_id` is for layouts in
        which an object has several rows.
        """
        unused = sorted(set(self.free) - set(used))
        others = {
            self.header[place]: self.grid.column(place)
            for place in (*unused, *self.ignored)
        }
        text = {role: self.text(role) for role in self.text_roles}
        if rows_by_id is None:
            ids = self.text("id") if self.has("id") else None
        else:
            ids = list(rows_by_id) if self.has("id") else None
            others = _about_objects(others, rows_by_id)
            for role, cells in text.items():
                text[role] = _one_per_object(role, cells, rows_by_id)

        unused_names = self.names(unused)
        left_out = [
            f"the column {quoted(name)}, which is no point of a series"
            for name in unused_names
        ]
        left_out += [
            f"the column {quoted(name)}, which the dictionary leaves out"
            for name in self.names(self.ignored)
        ]
        reading = columns_read(
            self.header,
            self.places,
            layout=layout,
            value_columns=channels or [],
            left_out=left_out,
        )
        warnings = unused_column_warnings(unused_names) if self.source.training else []

        values = checked_series(traces, ids)
        self.source.limits.check_shape(len(values), 1)
        return Dataset(_KIND, values, ids, channels, text, warnings, reading, others)


def _which_dates(names: list[str], source: Source) -> InvalidInputError:
    finding = f"The columns {listing(names)} all hold dates."
    if not source.training:
        # A request for answers takes no dictionary, so no choice could settle it.
        return InvalidInputError(
            f"{finding} Call the one that says when a point was measured 'time'."
        )
    text = f"{finding} Which says when a point was measured?"
    choices = []
    for name in names:
        others = [{"name": other, "role": "ignore"} for other in names if other != name]
        choices.append(choice(quoted(name), dictionary=others))
    return asking(question(names[0], text, *choices))


def _locate_series_roles(header: list[str], taken: Collection[int]) -> dict[str, int]:
    """Find the first column of times, and the first of channels, that is not taken."""
    keys = [name_key(name).strip("'") for name in header]
    places = {}
    for role, pattern in _SERIES_ROLES.items():
        for place, key in enumerate(keys):
            if pattern.fullmatch(key) and place not in taken:
                places[role] = place
                break
    return places


def _one_per_object(role: str, cells: list[str], rows_by_id: _RowsById) -> list[str]:
    """Give each object the one text that its rows hold. Empty cells do not count."""
    texts_by_id = _texts_by_id(cells, rows_by_id)
    mixed = [name for name, texts in texts_by_id.items() if len(texts) > 1]
    if mixed:
        raise InvalidInputError(
            f"the rows of {listing(mixed)} differ in their {role}. "
            f"Give each series an id, and spell its {role} in one way."
        )
    return [min(texts, default="") for texts in texts_by_id.values()]


def _about_objects(
    columns: dict[str, list[str]], rows_by_id: _RowsById
) -> dict[str, list[str]]:
    """Keep the columns that hold one text for each object, as its site does."""
    kept = {}
    for name, cells in columns.items():
        all_texts = _texts_by_id(cells, rows_by_id).values()
        if all(len(texts) <= 1 for texts in all_texts):
            kept[name] = [min(texts, default="") for texts in all_texts]
    return kept


def _texts_by_id(cells: list[str], rows_by_id: _RowsById) -> dict[str, set[str]]:
    return {
        name: {cells[row] for row in rows} - {""} for name, rows in rows_by_id.items()
    }


def _is_long(table: _Table) -> bool:
    """Tell a table with a row per point: it has one column, or times and few ids."""
    if len(table.header) == 1:
        return True
    return table.has("moment") and 2 * len(table.rows_by_id()) <= len(table.body)


def _from_wide(table: _Table) -> Dataset:
    """Read a table with a column for each point."""
    overlong_line = table.first_overlong_line()
    if overlong_line is not None:
        return _from_short_header(table, overlong_line)

    points = point_columns(table.names(table.free), table.source)
    channels = points.channels
    used = [table.free[place] for places in points.places for place in places]
    # Rows x channels x points.
    values = table.numbers(used).reshape(len(table.body), len(points.places), -1)
    if table.has("channel") and not channels:
        objects, traces = _from_channel_rows(table, values, used)
    else:
        _, n_channels, n_points = values.shape
        layout = f"a row per series, with {n_channels} x {n_points} columns of points"
        traces = list(values)
        objects = table.dataset(traces, used=used, layout=layout, channels=channels)
    return points.timed(objects, traces)


def _from_short_header(table: _Table, overlong_line: int) -> Dataset:
    """Read a row per series, under a header that names only the first columns."""
    start = max(table.places.values(), default=-1) + 1
    if table.free and table.free[0] < start:
        raise InvalidInputError(
            f"line {overlong_line} has more cells than the header. "
            "Put ids and labels first."
        )

    def points_of(row: Row) -> list[str]:
        cells = enumerate(row.cells[start:], start)
        return [cell for place, cell in cells if place not in table.ignored]

    cells = ((row.line, points_of(row)) for row in table.body)
    numbers = numeric_rows(cells, table.grid.separator, table.source)
    traces = (points[None] for points in numbers)
    return table.dataset(traces, used=table.free, layout="a row per series")


def _from_channel_rows(
    table: _Table, values: Floats, used: list[int]
) -> tuple[Dataset, list[Floats]]:
    """Read a row per channel. `values` is rows x 1 x points.

    Also gives the series with the gaps at their ends.
    """
    rows_by_id = table.rows_by_id()
    row_channels = table.text("channel")
    channels = list(dict.fromkeys(row_channels))

    def series_of(name: str) -> Floats:
        rows = table.rows_by_channel(name, rows_by_id[name], row_channels, channels)
        series: Floats = values[np.ravel(rows), 0]
        return series

    traces = list(map(series_of, rows_by_id))
    objects = table.dataset(
        traces,
        used=used,
        layout="a row per channel",
        channels=channels,
        rows_by_id=rows_by_id,
    )
    return objects, traces


def _from_long(table: _Table) -> Dataset:
    """Read a row per point, with a column for each channel or one that names it."""
    rows_by_id = table.rows_by_id()
    used = _value_columns(table)
    overlong_line = table.first_overlong_line()
    if overlong_line is not None:
        raise InvalidInputError(
            f"line {overlong_line} has more cells than the header. "
            "Give every row every column."
        )
    values = table.numbers(used)
    row_channels = table.text("channel") if table.has("channel") else None
    channels = list(dict.fromkeys(row_channels or table.names(used)))

    def rows_of(name: str) -> Ints:
        rows = rows_by_id[name]
        if row_channels is None:
            return np.array([rows])
        return np.array(table.rows_by_channel(name, rows, row_channels, channels))

    timeline = _timeline(table, {name: rows_of(name) for name in rows_by_id})
    if row_channels is None:
        traces = [values[rows[0]].T for rows in timeline.rows]
    else:
        traces = [values[rows, 0] for rows in timeline.rows]

    times = timeline.times
    if not table.has("id") and _are_mostly_ids(channels, table.source):
        # What looked like the channels of one series are series of one channel.
        traces = list(traces[0][:, None])
        times = [*times] * len(traces)
        series = checked_series(traces, channels)
        reading = Reading(layout="a column per series")
        objects = Dataset(_KIND, series, ids=channels, columns=None, reading=reading)
    else:
        objects = table.dataset(
            traces,
            used=used,
            layout="a row per point",
            channels=channels if len(channels) > 1 else None,
            rows_by_id=rows_by_id,
        )
    objects = objects.with_notes(timeline.warnings)
    if not times:
        return objects
    return TimedSeries.of(objects, traces, times, timeline.unit, timeline.date_order)


def _timeline(table: _Table, rows: dict[str, Ints]) -> Timeline:
    """Order each series' channels x rows by the table's times, if it has any."""
    if not table.has("moment"):
        return Timeline(list(rows.values()))
    place = table.places["moment"]
    cells = table.text("moment")
    dates = table.text("date") if table.has("date") else []
    # One date for a whole series may be that of its start, and says nothing more.
    if dates and any(
        len({dates[row] for row in own.flat}) > 1 for own in rows.values()
    ):
        if _DAY_NAME.fullmatch(name_key(table.header[table.places["date"]])):
            dates = _as_days_passed(dates)
        pairs = zip(dates, cells, strict=True)
        cells = [f"{day} {clock}" if clock else "" for day, clock in pairs]
    column = TimeColumn(
        name=table.header[table.places.get("date", place)],
        cells=cells,
        where=lambda row: f"line {table.body[row].line}",
        runs=[run for own in rows.values() for run in own],
    )
    return read_timeline(
        column, rows, lambda: table.numbers([place])[:, 0], table.source
    )


def _as_days_passed(cells: list[str]) -> list[str]:
    """Write numbered days as they stand before a clock time. Dates stay as they are."""
    days = numbers_in_words(cells)
    if days is None or (days % 1).any():
        return cells
    return [f"{day:.0f} days" for day in days - days.min()]


def _value_columns(table: _Table) -> list[int]:
    """Find a long table's columns of values: those without a role, and not of text."""
    codes = MissingCodes(table.source.missing_values)

    def holds_text(place: int) -> bool:
        cells = table.grid.column(place)
        if any(map(is_number, cells[:_SAMPLED_ROWS])):
            return False
        # A channel may begin with a long stretch of words such as "lead off".
        n_words = sum(is_text(cell) and cell not in codes for cell in cells)
        return n_words > sum(map(is_number, cells))

    places = [place for place in table.free if not holds_text(place)]
    if not places or (table.has("channel") and len(places) > 1):
        raise InvalidInputError(
            "beside time, give a column for each channel, or the columns channel and "
            "value."
        )
    return places


def _are_mostly_ids(names: list[str], source: Source) -> bool:
    known = set(names).intersection(source.known_ids)
    return 2 * len(known) > len(names)
