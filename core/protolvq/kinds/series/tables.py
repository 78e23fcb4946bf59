"""Tables of series that have a header: a row per series, a row per channel, or a row per point."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Reading
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.columns import locate, name_key
from protolvq.io.numbers import Numbers, is_number, is_text
from protolvq.io.source import Source
from protolvq.io.table import Grid, columns_read
from protolvq.kinds.series.traces import checked_series, wide_columns

_KIND = "series"
_ROLE_NAMES = {
    "time": re.compile(
        r"((elapsed|date)[ _]?)?(t|time([ _]?(stamp|point))?|step|zeit|temps|tiempo)([ _][(\[]?(m?s|sec|min|h)[)\]]?)?"
        r"|(milli)?seconds|m?secs?|ms"
    ),
    "channel": re.compile("channel|lead"),
}
_SAMPLED_ROWS = 60


def numeric_rows(
    rows: Iterable[tuple[int, list[str]]],
    separator: str | None,
    source: Source,
    names: Sequence[str] = (),
) -> list[Floats]:
    """Turn each line's cells into numbers. Missing ones are NaN."""
    lines: list[int] = []
    lengths = []

    def describe(row: int, column: int) -> str:
        return f"line {lines[row]}: " + (
            f"column {quoted(names[column])}" if names else f"value {column + 1}"
        )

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
    """`places` holds the columns that have a role, and `free` the others."""

    def __init__(self, grid: Grid, source: Source) -> None:
        self.grid, self.header, self.body, self.source = (
            grid,
            grid.header,
            grid.rows,
            source,
        )
        keys = [name_key(name).strip("'") for name in grid.header]
        taken = locate(grid.header, source.roles, required=False)
        self.roles, own = list(taken), {}
        for role, names in _ROLE_NAMES.items():
            if found := [
                i
                for i, key in enumerate(keys)
                if names.fullmatch(key) and i not in taken.values()
            ]:
                own[role] = found[0]
        places = grid.roles(source, own.values())
        self.places = places = places | {
            role: place for role, place in own.items() if place != places.get("id")
        }
        # A nameless first column beside named ids is a data frame's row number.
        self.free = [
            i
            for i, name in enumerate(grid.header)
            if i not in places.values() and (name or i > 0)
        ]

    def text(self, role: str) -> list[str]:
        return self.grid.column(self.places[role])

    def numbers(self, places: list[int]) -> Floats:
        padding = [""] * len(self.header)
        rows = (
            (row.line, list(map((row.cells + padding).__getitem__, places)))
            for row in self.body
        )
        return np.array(
            numeric_rows(
                rows, self.grid.separator, self.source, [self.header[i] for i in places]
            )
        )

    def rows_by_id(self) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row, name in enumerate(
            self.text("id") if "id" in self.places else ["0"] * len(self.body)
        ):
            rows.setdefault(name, []).append(row)
        return rows

    def objects(
        self,
        traces: Iterable[Floats],
        rows: dict[str, list[int]] | None,
        channels: list[str] | None,
        used: list[int],
        layout: str,
    ) -> Dataset:
        """`rows` holds each object's rows, where it has several."""
        text = {role: self.text(role) for role in self.roles}
        ids = (
            None
            if "id" not in self.places
            else self.text("id")
            if rows is None
            else list(rows)
        )
        for role, cells in text.items() if rows else ():
            found = {
                name: {cells[row] for row in own} - {""}
                for name, own in (rows or {}).items()
            }
            if mixed := [name for name, each in found.items() if len(each) > 1]:
                raise InvalidInputError(
                    f"the rows of {listing(mixed)} differ in their {role}. Give each series an id."
                )
            text[role] = [min(each, default="") for each in found.values()]
        unused = [self.header[i] for i in sorted(set(self.free) - set(used))]
        left_out = [
            f"the column {quoted(name)}, which is no point of a series"
            for name in unused
        ]
        reading = columns_read(
            self.header,
            self.places,
            layout=layout,
            value_columns=channels or [],
            left_out=left_out,
        )
        warnings = (
            [
                f"Left out the columns {listing(unused)}, which are no points of a series."
            ]
            if unused
            else []
        )
        values = checked_series(traces, ids)
        self.source.limits.check_shape(len(values), 1)
        others = (
            {}
            if rows
            else {
                self.header[i]: self.grid.column(i) for i in set(self.free) - set(used)
            }
        )
        return Dataset(
            _KIND,
            values,
            ids,
            channels,
            text,
            warnings if self.source.training else [],
            reading,
            others,
        )

    def by_channel(
        self, name: str, rows: list[int], cells: list[str], channels: list[str]
    ) -> list[list[int]]:
        """An object's rows for each channel."""
        found = [[row for row in rows if cells[row] == channel] for channel in channels]
        if len(set(map(len, found))) > 1 or (
            "time" not in self.places and len(found[0]) > 1
        ):
            raise InvalidInputError(
                f"series {quoted(name)} lacks or repeats some of the channels {listing(channels)}. Give each once."
            )
        return found


def _wide(table: _Table) -> Dataset:
    header, body = table.header, table.body
    if any(len(row.cells) > len(header) for row in body):
        # The header names only the first columns, and each row goes on as far as its series does.
        start = max(table.places.values(), default=-1) + 1
        if table.free and table.free[0] < start:
            line = next(row.line for row in body if len(row.cells) > len(header))
            raise InvalidInputError(
                f"line {line} has more cells than the header. Put ids and labels first."
            )
        lines = numeric_rows(
            ((row.line, row.cells[start:]) for row in body),
            table.grid.separator,
            table.source,
        )
        return table.objects(
            (line[None] for line in lines), None, None, table.free, "a row per series"
        )
    channels, runs = wide_columns([header[i] for i in table.free])
    used = [table.free[i] for run in runs for i in run]
    values = table.numbers(used).reshape(len(body), len(runs), -1)
    if "channel" not in table.places or channels:
        return table.objects(
            values,
            None,
            channels,
            used,
            f"a row per series, with {len(runs)} x {len(runs[0])} columns of points",
        )
    rows, cells = table.rows_by_id(), table.text("channel")
    channels = list(dict.fromkeys(cells))
    traces = (
        values[np.ravel(table.by_channel(name, own, cells, channels)), 0]
        for name, own in rows.items()
    )
    return table.objects(traces, rows, channels, used, "a row per channel")


def _times(table: _Table) -> tuple[Floats, bool]:
    """Give each row's time, and whether the file has numbers for it. Clock times and local dates keep their order."""
    stamps = table.text("time") if "time" in table.places else [""]
    if 2 * sum(map(is_number, stamps)) > len(stamps):
        return table.numbers([table.places["time"]])[:, 0], True
    with suppress(ValueError, TypeError):
        first = datetime.fromisoformat(stamps[0])
        return np.array(
            [
                (datetime.fromisoformat(stamp) - first).total_seconds()
                for stamp in stamps
            ]
        ), False
    return np.arange(len(table.body), dtype=np.float64), False


def _long(table: _Table) -> Dataset:
    header, sample, rows = table.header, table.body[:_SAMPLED_ROWS], table.rows_by_id()
    used = [
        i
        for i in table.free
        if not all(i < len(row.cells) and is_text(row.cells[i]) for row in sample)
    ]
    if not used or ("channel" in table.places and len(used) > 1):
        raise InvalidInputError(
            "beside time, give a column for each channel, or the columns channel and value."
        )
    if long := [row.line for row in table.body if len(row.cells) > len(header)]:
        raise InvalidInputError(
            f"line {long[0]} has more cells than the header. Give every row every column."
        )
    values, (times, is_timed) = table.numbers(used), _times(table)
    if not (is_finite := np.isfinite(times)).all():
        raise InvalidInputError(
            f"line {table.body[is_finite.argmin()].line} has no time. Give each point one."
        )
    cells = table.text("channel") if "channel" in table.places else None
    channels = list(dict.fromkeys(cells or [header[i] for i in used]))
    traces, uneven = [], 0
    for name, own in rows.items():
        own.sort(key=times.__getitem__)
        places = np.array(
            [own] if cells is None else table.by_channel(name, own, cells, channels)
        )
        # Time stamps may be coarser than the sampling. That does no harm where the rows stand in order.
        if ((steps := np.diff(times[places])) == 0).any() and (
            is_timed or (np.diff(places) < 0).any()
        ):
            raise InvalidInputError(
                f"series {quoted(name)} has a time twice. Give each recording an id of its own."
            )
        uneven += bool(is_timed and steps.size and steps.max() > 1.5 * steps.min())
        traces.append(values[own].T if cells is None else values[places, 0])
    if "id" not in table.places and 2 * len(
        set(channels).intersection(table.source.known_ids)
    ) > len(channels):
        values = checked_series(traces[0][:, None], channels)
        return Dataset(
            _KIND, values, channels, None, reading=Reading(layout="a column per series")
        )
    objects = table.objects(
        traces, rows, channels if len(channels) > 1 else None, used, "a row per point"
    )
    return objects.noting(
        [
            f"{uneven} of the series have uneven times. Their points count as evenly spaced."
        ]
        * bool(uneven)
    )


def table_objects(grid: Grid, source: Source) -> Dataset:
    """Read the rows under a header."""
    if not grid.rows:
        raise InvalidInputError(
            "there is a header, but no series. Give a row of numbers for each."
        )
    table = _Table(grid, source)
    is_long = len(grid.header) == 1 or (
        "time" in table.places and 2 * len(table.rows_by_id()) <= len(grid.rows)
    )
    return _long(table) if is_long else _wide(table)
