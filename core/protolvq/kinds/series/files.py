"""Files of series: the UCR layout, tables with a header, .ts files and .npy arrays."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.ids import name_key
from protolvq.dataset.objects import Dataset, as_text
from protolvq.dataset.reading import Notes, Reading
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.columns import header_cells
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
# How many points of each row are compared with a first column that may hold labels.
_POINTS_SAMPLED = 8


def read_file(source: Source) -> Dataset:
    """Read the file of series, in whichever layout it has."""
    path = source.files[_KIND]
    array = read_npy(path)
    if array is not None:
        return _from_array(array, source)

    notes = Notes()
    expected = [*expected_names(replace(source, wanted=None)), "time", "channel"]
    grid, rest = read_table(
        path, source.limits, notes, expected, names=source.known_ids, is_ragged=True
    )
    if _is_ts(grid):
        return _from_ts(path, source)

    grid = _with_true_header(grid, expected)
    note_titles(grid, notes)
    if any(grid.header):
        objects = _from_table(grid, rest, source, notes)
    else:
        objects = _from_headerless(grid, rest, source)
    return objects.with_notes(*notes)


def _from_array(array: np.ndarray, source: Source) -> Dataset:
    if array.ndim not in (1, 2, 3) or not array.size or array.dtype.kind not in "fiu":
        raise InvalidInputError(
            f"the .npy array is {array.dtype} of shape {array.shape}. "
            "Save numbers as objects x points, or objects x channels x points."
        )
    if array.ndim < 3:
        array = array.reshape(-1, 1, array.shape[-1])
    n_objects, n_channels, n_points = array.shape
    source.limits.check_shape(n_objects, 1)
    check_size(n_channels, n_points, quoted(0))
    values = checked_series(array.astype(np.float64), None)
    reading = Reading(layout="an array of objects x channels x points")
    return Dataset(_KIND, values, ids=None, columns=None, reading=reading)


def _is_ts(grid: Grid) -> bool:
    """Tell a .ts file by the tags in its first rows."""
    names = (row.name.casefold() for row in (*grid.above, grid.first, *grid.rows))
    return any(name.startswith(("@problemname", "@data")) for name in names)


def _from_ts(path: Path, source: Source) -> Dataset:
    """Read the UEA archive's format: channels and then the label, between colons."""
    tags, records = _parse_ts(read_text(path, source.limits).splitlines())
    if "@timestamps true" in tags:
        raise InvalidInputError(
            "the .ts file has time stamps. Resample the series evenly, and save them "
            "without."
        )
    source.limits.check_shape(len(records), 1)

    text = {}
    if "@classlabel true" in tags:
        text["label"] = [fields[-1].strip() for fields in records.values()]
        records = {line: fields[:-1] for line, fields in records.items()}

    # All channels are converted together, since a file has one decimal mark.
    cells = (
        (line, field.split(",")) for line, fields in records.items() for field in fields
    )
    all_channels = iter(numeric_rows(cells, ",", source))
    traces = []
    for line, fields in records.items():
        channels = [next(all_channels) for _ in fields]
        if len({len(channel) for channel in channels}) != 1:
            raise InvalidInputError(
                f"line {line}: the channels differ in length. Pad the shorter with ?."
            )
        traces.append(np.array(channels))

    values = checked_series(traces, None)
    reading = Reading(layout="a .ts file")
    return Dataset(_KIND, values, ids=None, columns=None, text=text, reading=reading)


def _parse_ts(lines: Iterable[str]) -> tuple[set[str], dict[int, list[str]]]:
    """Give the tags, each with its first word, and each series' fields by its line."""
    tags = set()
    records = {}
    for number, line in enumerate(map(str.strip, lines), start=1):
        if line.startswith("@"):
            words = line.casefold().split()
            tags.add(" ".join(words[:2]))
        elif line and line[0] not in "#%":
            records[number] = line.split(":")
    return tags, records


def _with_true_header(grid: Grid, expected: Collection[str]) -> Grid:
    """Keep the header that the table reader found, take a row above it, or drop it."""
    expected_keys = set(map(name_key, expected))
    first = grid.first
    if not any(map(_has_numbers, (*grid.titles, first, *grid.rows))):
        raise InvalidInputError(
            "it holds no numbers. Give a row of numbers for each series."
        )

    headerless = grid.headerless()
    is_top_row = headerless.rows[0] is first
    names_a_role = _names_a_role(first, expected_keys)
    if names_a_role and first.name and (is_top_row or not _has_numbers(first)):
        return grid

    # Rows may differ in length, so a header may name only the first columns. It then
    # looks like a title above the table.
    for title in grid.titles:
        if title.filled > 1 and _names_a_role(title, expected_keys):
            return _headed_by(title, grid)

    is_time_axis = names_a_role or (bool(grid.rows) and _rises_evenly(first.cells))
    if not _has_numbers(first) or (is_top_row and is_time_axis):
        return grid
    return headerless


def _names_a_role(row: Row, expected_keys: set[str]) -> bool:
    """Tell whether a row names a column such as that of the ids, labels or times."""
    if names_an_id_column(row.name):
        return True
    return not expected_keys.isdisjoint(map(name_key, row.cells))


def _has_numbers(row: Row) -> bool:
    """Tell whether a row holds a number. Its first cell counts only if it is alone."""
    cells = row.cells[1:] or row.cells
    return any(map(is_number, cells))


def _rises_evenly(cells: list[str]) -> bool:
    """Tell whether cells are numbers that rise in equal steps, as times do."""
    try:
        steps = np.diff([float(cell) for cell in cells])
    except ValueError:
        return False
    return len(steps) > 2 and steps[0] > 0 and bool(np.allclose(steps, steps[0]))


def _headed_by(title: Row, grid: Grid) -> Grid:
    """Make a row above the table its header, and all rows below that its body."""
    place = grid.above.index(title)
    return replace(
        grid,
        header=header_cells(title),
        above=grid.above[:place],
        rows=[*grid.above[place + 1 :], grid.first, *grid.rows],
    )


def _within_limits(
    rows: Iterable[Row], source: Source, *, are_objects: bool
) -> Iterator[Row]:
    """Give the rows that are no comments, and refuse too many or too long ones."""
    for count, row in enumerate(rows, start=1):
        source.limits.check_shape(count if are_objects else 1, 1)
        if row.width > MOST_VALUES:
            check_size(1, row.width, f"on line {row.line}")
        if not row.is_comment:
            yield row


def _from_table(
    grid: Grid, rest: Iterable[Row], source: Source, notes: Notes
) -> Dataset:
    """Read a table that has a header."""
    body = without_units(grid.rows, notes, source.known_ids)
    # A narrow table may have a row per point. It is counted once its objects are known.
    is_wide = len(grid.header) > 2 * MOST_CHANNELS
    rows = list(_within_limits(chain(body, rest), source, are_objects=is_wide))
    return table_objects(replace(grid, rows=rows), source)


def _from_headerless(grid: Grid, rest: Iterable[Row], source: Source) -> Dataset:
    """Read a table without a header: one series in one column, or a row per series."""
    are_objects = len(grid.rows[0].cells) > 1
    rows = list(_within_limits(chain(grid.rows, rest), source, are_objects=are_objects))
    if all(len(row.cells) == 1 for row in rows):
        return _from_one_column(rows, grid.separator, source)
    return _from_series_rows(rows, grid.separator, source)


def _from_one_column(rows: list[Row], separator: str | None, source: Source) -> Dataset:
    cells = ((row.line, row.cells) for row in rows)
    points = np.concatenate(numeric_rows(cells, separator, source))
    values = checked_series([points[None]], None)
    reading = Reading(layout="one column")
    return Dataset(_KIND, values, ids=None, columns=None, reading=reading)


def _from_series_rows(
    rows: list[Row], separator: str | None, source: Source
) -> Dataset:
    """Read rows that hold perhaps an id, perhaps a label, and then the points."""
    ids = _leading_ids(rows, source)
    n_leading = 0 if ids is None else 1
    text = {}
    if all(
        len(row.cells) > n_leading and is_text(row.cells[n_leading]) for row in rows
    ):
        text["label"] = [row.cells[n_leading].strip() for row in rows]
        n_leading += 1

    cells = ((row.line, row.cells[n_leading:]) for row in rows)
    numbers = numeric_rows(cells, separator, source)
    whole = object_array(row[None] for row in numbers)
    without_first = object_array(row[None, 1:] for row in numbers)

    names = ids or [f"on line {row.line}" for row in rows]
    reading = Reading(
        layout="a row per series, without a header",
        id_column="column 1" if ids else None,
    )

    def dataset(
        traces: np.ndarray,
        text: dict[str, list[str]],
        alternative: np.ndarray | None = None,
    ) -> Dataset:
        values = checked_series(traces, names)
        return Dataset(
            _KIND, values, ids, None, text, reading=reading, alternative=alternative
        )

    has_empty_row = any(len(row) == 0 for row in numbers)
    if text or has_empty_row:
        return dataset(whole, text).with_notes(label_column=f"column {n_leading}")

    # The first number is a point or a label. A trained model may overrule this guess.
    if not _starts_with_labels(numbers, source):
        return dataset(whole, {}, alternative=without_first)

    labels = [as_text(float(row[0])) for row in numbers]
    left_out = []
    if "labels" in source.files:
        if source.training and not _has_fractions(numbers):
            raise InvalidInputError(
                "its first column may hold labels, row numbers or the first points. "
                "Add a header, such as label,t1,t2 or t1,t2,t3."
            )
        left_out.append(
            "the first column of numbers, which are whole unlike the points"
        )
    objects = dataset(without_first, {"label": labels}, alternative=whole)
    return objects.with_notes(
        left_out=left_out,
        layout="the UCR layout",
        label_column=f"column {n_leading + 1}",
    )


def _leading_ids(rows: list[Row], source: Source) -> list[str] | None:
    """Give the first column, if its cells all differ and are text or known ids."""
    names = [row.name for row in rows]
    if len(set(names)) != len(names):
        return None
    if all(map(is_text, names)) or set(names).issubset(source.known_ids):
        return names
    return None


def _starts_with_labels(rows: list[Floats], source: Source) -> bool:
    """Tell whether a first column of whole numbers stands apart from the points."""
    first = np.array([row[0] for row in rows])
    is_whole = np.isfinite(first) & (first == first.round())
    if not is_whole.all():
        return False

    n_distinct = len(np.unique(first))
    if source.training:
        if n_distinct == 1:
            return False
        # Training needs labels. If no file brings them, repeated numbers will do.
        if "labels" not in source.files and 2 * n_distinct <= len(rows):
            return True

    if _has_fractions(rows):
        return True
    second = [row[1] for row in rows if len(row) > 1]
    return 2 * n_distinct <= len(np.unique(second))


def _has_fractions(rows: list[Floats]) -> bool:
    """Tell whether any of the numbers that follow the first in a row is not whole."""
    points = np.concatenate([row[1 : 1 + _POINTS_SAMPLED] for row in rows])
    return bool((points[np.isfinite(points)] % 1).any())
