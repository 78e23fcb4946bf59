"""Files of series: the UCR layout, tables with a header, .ts files and .npy arrays."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.objects import Dataset, as_text
from protolvq.dataset.reading import Notes, Reading
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.columns import header_cells, name_key
from protolvq.io.headers import names_an_id_column
from protolvq.io.margins import without_units
from protolvq.io.numbers import is_number, is_text
from protolvq.io.row import Row
from protolvq.io.sheet import read_npy, read_text
from protolvq.io.source import Source
from protolvq.io.table import Grid, expected_names, note_titles, read_table
from protolvq.kinds.series.tables import numeric_rows, table_objects
from protolvq.kinds.series.traces import (
    MOST_CHANNELS,
    MOST_VALUES,
    check_size,
    checked_series,
)
from protolvq.measures.base import object_array

_KIND = "series"


def _from_array(array: np.ndarray, source: Source) -> Dataset:
    if array.ndim not in (1, 2, 3) or not array.size or array.dtype.kind not in "fiu":
        raise InvalidInputError(
            f"the .npy array is {array.dtype} of shape {array.shape}. "
            "Save numbers as objects x points, or objects x channels x points."
        )
    array = array if array.ndim == 3 else array.reshape(-1, 1, array.shape[-1])
    source.limits.check_shape(len(array), 1)
    check_size(array.shape[1], array.shape[2], quoted(0))
    values = checked_series(array.astype(np.float64), None)
    return Dataset(
        _KIND,
        values,
        None,
        None,
        reading=Reading(layout="an array of objects x channels x points"),
    )


def _from_ts(path: Path, source: Source) -> Dataset:
    """The format of the UEA archive: channels and then the label, with colons between them."""
    lines = [
        (number, line.strip())
        for number, line in enumerate(
            read_text(path, source.limits).splitlines(), start=1
        )
    ]
    tags = {
        " ".join(line.casefold().split()[:2])
        for _, line in lines
        if line.startswith("@")
    }
    if "@timestamps true" in tags:
        raise InvalidInputError(
            "the .ts file has time stamps. Resample the series evenly, and save them without."
        )
    records = [
        (number, line.split(":"))
        for number, line in lines
        if line and line[0] not in "#@%"
    ]
    source.limits.check_shape(len(records), 1)
    text = (
        {"label": [parts.pop().strip() for _, parts in records]}
        if "@classlabel true" in tags
        else {}
    )
    rows = ((number, part.split(",")) for number, parts in records for part in parts)
    channels, traces = iter(numeric_rows(rows, ",", source)), []
    for number, parts in records:
        own = [next(channels) for _ in parts]
        if len(set(map(len, own))) != 1:
            raise InvalidInputError(
                f"line {number}: the channels differ in length. Pad the shorter with ?."
            )
        traces.append(np.array(own))
    return Dataset(
        _KIND,
        checked_series(traces, None),
        None,
        None,
        text,
        reading=Reading(layout="a .ts file"),
    )


def _counts_evenly(cells: list[str]) -> bool:
    try:
        steps = np.diff([float(cell) for cell in cells])
    except ValueError:
        return False
    return len(steps) > 2 and steps[0] > 0 and bool(np.allclose(steps, steps[0]))


def _headed(grid: Grid, expected: Collection[str]) -> Grid:
    """Rows may differ in length, so a header may name only the first columns."""
    keys, first = set(map(name_key, expected)), grid.first

    def names_a_role(row: Row) -> bool:
        return names_an_id_column(row.name) or not keys.isdisjoint(
            map(name_key, row.cells)
        )

    def has_numbers(row: Row) -> bool:
        return any(map(is_number, row.cells[1:] or row.cells))

    if not any(map(has_numbers, (*grid.titles, first, *grid.rows))):
        raise InvalidInputError(
            "it holds no numbers. Give a row of numbers for each series."
        )
    bare = grid.headerless()
    is_top = bare.rows[0] is first
    if names_a_role(first) and first.name and (is_top or not has_numbers(first)):
        return grid
    if short := next(
        (row for row in grid.titles if row.filled > 1 and names_a_role(row)), None
    ):
        at, header = grid.above.index(short), header_cells(short)
        return replace(
            grid,
            header=header,
            above=grid.above[:at],
            rows=[*grid.above[at + 1 :], first, *grid.rows],
        )
    is_axis = names_a_role(first) or (bool(grid.rows) and _counts_evenly(first.cells))
    return grid if not has_numbers(first) or (is_top and is_axis) else bare


def _starts_with_labels(rows: list[Floats], source: Source) -> bool:
    """Whether a first column of whole numbers stands apart from the points after it."""
    first, rest = (
        np.array([row[0] for row in rows]),
        np.concatenate([row[1:9] for row in rows]),
    )
    distinct = len(np.unique(first))
    if not (np.isfinite(first) & (first == first.round())).all() or (
        source.training and distinct == 1
    ):
        return False
    if source.training and "labels" not in source.files and 2 * distinct <= len(rows):
        return True
    second = np.unique([row[1] for row in rows if len(row) > 1])
    return bool((rest[np.isfinite(rest)] % 1).any()) or 2 * distinct <= len(second)


def _headerless(rows: list[Row], separator: str | None, source: Source) -> Dataset:
    if all(len(row.cells) == 1 for row in rows):
        points = np.concatenate(
            numeric_rows(((row.line, row.cells) for row in rows), separator, source)
        )
        return Dataset(
            _KIND,
            checked_series([points[None]], None),
            None,
            None,
            reading=Reading(layout="one column"),
        )
    firsts, ids, text, skipped = [row.name for row in rows], None, {}, 0
    if len(set(firsts)) == len(rows) and (
        all(map(is_text, firsts)) or set(firsts).issubset(source.known_ids)
    ):
        ids, skipped = firsts, 1
    if all(len(row.cells) > skipped and is_text(row.cells[skipped]) for row in rows):
        text, skipped = (
            {"label": [row.cells[skipped].strip() for row in rows]},
            skipped + 1,
        )
    lines = numeric_rows(
        ((row.line, row.cells[skipped:]) for row in rows), separator, source
    )
    names = ids or [f"on line {row.line}" for row in rows]
    reading = Reading(
        layout="a row per series, without a header",
        id_column="column 1" if ids else None,
    )
    whole, rest = (
        object_array(line[None] for line in lines),
        object_array(line[None, 1:] for line in lines),
    )
    if text or not all(map(len, lines)):
        objects = Dataset(
            _KIND, checked_series(whole, names), ids, None, text, reading=reading
        )
        return objects.noting(label_column=f"column {skipped}")
    if not _starts_with_labels(lines, source):
        return Dataset(
            _KIND,
            checked_series(whole, names),
            ids,
            None,
            reading=reading,
            alternative=rest,
        )
    text = {"label": [as_text(float(line[0])) for line in lines]}
    objects = Dataset(
        _KIND,
        checked_series(rest, names),
        ids,
        None,
        text,
        reading=reading,
        alternative=whole,
    )
    warning = "The first column holds labels or row numbers, it seems, and was not read as a point."
    return objects.noting(
        [warning] * ("labels" in source.files),
        layout="the UCR layout",
        label_column=f"column {skipped + 1}",
    )


def _within_limits(
    rows: Iterable[Row], source: Source, *, are_objects: bool
) -> Iterator[Row]:
    for count, row in enumerate(rows, start=1):
        source.limits.check_shape(count if are_objects else 1, 1)
        if row.width > MOST_VALUES:
            check_size(1, row.width, f"on line {row.line}")
        if not row.is_comment:
            yield row


def read_file(source: Source) -> Dataset:
    """Read the file of series."""
    path = source.files[_KIND]
    if (array := read_npy(path)) is not None:
        return _from_array(array, source)
    notes, expected = (
        Notes(),
        [*expected_names(replace(source, wanted=None)), "time", "channel"],
    )
    grid, rest = read_table(
        path, source.limits, notes, expected, names=source.known_ids, is_ragged=True
    )
    if any(
        row.name.casefold().startswith(("@problemname", "@data"))
        for row in (*grid.above, grid.first, *grid.rows)
    ):
        return _from_ts(path, source)
    note_titles(grid := _headed(grid, expected), notes)
    is_headed = any(grid.header)
    body = without_units(grid.rows, notes, source.known_ids) if is_headed else grid.rows
    # A narrow table may have a row per point, and is counted once its objects are known.
    are_objects = (
        len(grid.header) > 2 * MOST_CHANNELS if is_headed else len(body[0].cells) > 1
    )
    grid = replace(
        grid,
        rows=list(_within_limits(chain(body, rest), source, are_objects=are_objects)),
    )
    return (
        table_objects(grid, source)
        if is_headed
        else _headerless(grid.rows, grid.separator, source)
    ).noting(*notes)
