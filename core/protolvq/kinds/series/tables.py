"""Tables of series that have a header.

A wide table has a column for each point, and a row per series or per channel. A long
table has a row per point.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.ids import name_key
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Reading
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.columns import locate
from protolvq.io.numbers import Numbers, is_number, is_text
from protolvq.io.row import Row
from protolvq.io.source import Source
from protolvq.io.table import Grid, columns_read
from protolvq.kinds.series.columns import point_columns, unused_column_warnings
from protolvq.kinds.series.traces import checked_series

_KIND = "series"
# The roles that only a table of series has, and the names that their columns go by.
_SERIES_ROLES = {
    "time": re.compile(
        r"((elapsed|date)[ _]?)?(t|time([ _]?(stamp|point))?|step|zeit|temps|tiempo)"
        r"([ _][(\[]?(m?s|sec|min|h)[)\]]?)?"
        r"|(milli)?seconds|m?secs?|ms"
    ),
    "channel": re.compile("channel|lead"),
}
# This many rows decide whether a column holds text.
_SAMPLED_ROWS = 60
# Times are uneven where the longest step is more than this multiple of the shortest.
_UNEVEN_RATIO = 1.5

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
        The column of each role that the table has, such as "id", "label" or "time".
    text_roles : list of str
        Those roles whose text the request asks for, such as "label" and "group".
    free : list of int
        The columns without a role.
    """

    def __init__(self, grid: Grid, source: Source) -> None:
        self.grid = grid
        self.header = grid.header
        self.body = grid.rows
        self.source = source

        requested = locate(grid.header, source.roles, required=False)
        self.text_roles = list(requested)

        series_roles = _locate_series_roles(grid.header, taken=requested.values())
        self.places = grid.roles(source, series_roles.values())
        for role, place in series_roles.items():
            if place != self.places.get("id"):
                self.places[role] = place

        # A nameless first column beside named ids is a data frame's row number.
        self.free = [
            place
            for place, name in enumerate(grid.header)
            if place not in self.places.values() and (name or place > 0)
        ]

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
        is_repeated = not self.has("time") and len(by_channel[0]) > 1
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
        unused = set(self.free) - set(used)
        text = {role: self.text(role) for role in self.text_roles}
        if rows_by_id is None:
            ids = self.text("id") if self.has("id") else None
            others = {self.header[place]: self.grid.column(place) for place in unused}
        else:
            ids = list(rows_by_id) if self.has("id") else None
            others = {}
            for role, cells in text.items():
                text[role] = _one_per_object(role, cells, rows_by_id)

        unused_names = self.names(sorted(unused))
        left_out = [
            f"the column {quoted(name)}, which is no point of a series"
            for name in unused_names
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
    texts_by_id = {
        name: {cells[row] for row in rows} - {""} for name, rows in rows_by_id.items()
    }
    mixed = [name for name, texts in texts_by_id.items() if len(texts) > 1]
    if mixed:
        raise InvalidInputError(
            f"the rows of {listing(mixed)} differ in their {role}. "
            "Give each series an id."
        )
    return [min(texts, default="") for texts in texts_by_id.values()]


def _is_long(table: _Table) -> bool:
    """Tell a table with a row per point: it has one column, or times and few ids."""
    if len(table.header) == 1:
        return True
    return table.has("time") and 2 * len(table.rows_by_id()) <= len(table.body)


def _from_wide(table: _Table) -> Dataset:
    """Read a table with a column for each point."""
    overlong_line = table.first_overlong_line()
    if overlong_line is not None:
        return _from_short_header(table, overlong_line)

    channels, by_channel = point_columns(table.names(table.free))
    used = [table.free[place] for places in by_channel for place in places]
    # Rows x channels x points.
    values = table.numbers(used).reshape(len(table.body), len(by_channel), -1)
    if table.has("channel") and not channels:
        return _from_channel_rows(table, values, used)

    _, n_channels, n_points = values.shape
    layout = f"a row per series, with {n_channels} x {n_points} columns of points"
    return table.dataset(values, used=used, layout=layout, channels=channels)


def _from_short_header(table: _Table, overlong_line: int) -> Dataset:
    """Read a row per series, under a header that names only the first columns."""
    start = max(table.places.values(), default=-1) + 1
    if table.free and table.free[0] < start:
        raise InvalidInputError(
            f"line {overlong_line} has more cells than the header. "
            "Put ids and labels first."
        )
    cells = ((row.line, row.cells[start:]) for row in table.body)
    numbers = numeric_rows(cells, table.grid.separator, table.source)
    traces = (points[None] for points in numbers)
    return table.dataset(traces, used=table.free, layout="a row per series")


def _from_channel_rows(table: _Table, values: Floats, used: list[int]) -> Dataset:
    """Read a row per channel. `values` is rows x 1 x points."""
    rows_by_id = table.rows_by_id()
    row_channels = table.text("channel")
    channels = list(dict.fromkeys(row_channels))

    def series_of(name: str) -> Floats:
        rows = table.rows_by_channel(name, rows_by_id[name], row_channels, channels)
        series: Floats = values[np.ravel(rows), 0]
        return series

    return table.dataset(
        map(series_of, rows_by_id),
        used=used,
        layout="a row per channel",
        channels=channels,
        rows_by_id=rows_by_id,
    )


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
    times, are_numeric = _times(table)
    _check_times_given(table, times)

    row_channels = table.text("channel") if table.has("channel") else None
    channels = list(dict.fromkeys(row_channels or table.names(used)))
    traces = []
    n_uneven = 0
    for name, rows in rows_by_id.items():
        rows.sort(key=times.__getitem__)
        if row_channels is None:
            places = np.array([rows])
            traces.append(values[rows].T)
        else:
            places = np.array(table.rows_by_channel(name, rows, row_channels, channels))
            traces.append(values[places, 0])
        steps = np.diff(times[places])
        _check_times_distinct(name, steps, places, are_numeric=are_numeric)
        if are_numeric and steps.size and steps.max() > _UNEVEN_RATIO * steps.min():
            n_uneven += 1

    if not table.has("id") and _are_mostly_ids(channels, table.source):
        # What looked like the channels of one series are series of one channel.
        series = checked_series(traces[0][:, None], channels)
        reading = Reading(layout="a column per series")
        return Dataset(_KIND, series, ids=channels, columns=None, reading=reading)

    objects = table.dataset(
        traces,
        used=used,
        layout="a row per point",
        channels=channels if len(channels) > 1 else None,
        rows_by_id=rows_by_id,
    )
    warnings = []
    if n_uneven:
        warnings.append(
            f"{n_uneven} of the series have uneven times. Their points count as evenly "
            "spaced."
        )
    return objects.with_notes(warnings)


def _value_columns(table: _Table) -> list[int]:
    """Find a long table's columns of values: those without a role, and not of text."""
    sample = table.body[:_SAMPLED_ROWS]

    def holds_text(place: int) -> bool:
        return all(
            place < len(row.cells) and is_text(row.cells[place]) for row in sample
        )

    places = [place for place in table.free if not holds_text(place)]
    if not places or (table.has("channel") and len(places) > 1):
        raise InvalidInputError(
            "beside time, give a column for each channel, or the columns channel and "
            "value."
        )
    return places


def _times(table: _Table) -> tuple[Floats, bool]:
    """Give each row's time, and whether the file has numbers for it.

    Rows whose times are neither numbers nor ISO time stamps, such as clock times and
    local dates, keep their order.
    """
    if table.has("time"):
        cells = table.text("time")
        if 2 * sum(map(is_number, cells)) > len(cells):
            return table.numbers([table.places["time"]])[:, 0], True
        with suppress(ValueError, TypeError):
            return _seconds_since_first(cells), False
    return np.arange(len(table.body), dtype=np.float64), False


def _seconds_since_first(stamps: list[str]) -> Floats:
    first = datetime.fromisoformat(stamps[0])
    elapsed = (datetime.fromisoformat(stamp) - first for stamp in stamps)
    return np.array([span.total_seconds() for span in elapsed])


def _check_times_given(table: _Table, times: Floats) -> None:
    is_finite = np.isfinite(times)
    if not is_finite.all():
        line = table.body[is_finite.argmin()].line
        raise InvalidInputError(f"line {line} has no time. Give each point one.")


def _check_times_distinct(
    name: str, steps: Floats, places: Ints, *, are_numeric: bool
) -> None:
    """Refuse a series that has a time twice.

    `places` holds the row of each of its channels x points, in the order of time, and
    `steps` the differences in time between them.
    """
    if not (steps == 0).any():
        return
    # Time stamps may be coarser than the sampling, which is harmless in ordered rows.
    is_out_of_order = (np.diff(places) < 0).any()
    if are_numeric or is_out_of_order:
        raise InvalidInputError(
            f"series {quoted(name)} has a time twice. "
            "Give each recording an id of its own."
        )


def _are_mostly_ids(names: list[str], source: Source) -> bool:
    known = set(names).intersection(source.known_ids)
    return 2 * len(known) > len(names)
