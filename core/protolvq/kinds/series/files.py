"""Files of series: the UCR layout, tables with a header, .ts files and .npy arrays."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.objects import Dataset, as_text
from protolvq.dataset.reading import Notes, Reading
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.columns import name_key
from protolvq.io.headers import names_an_id_column, peek
from protolvq.io.margins import without_summaries, without_units
from protolvq.io.metadata import labelled_ids
from protolvq.io.numbers import is_number, is_text
from protolvq.io.row import Row
from protolvq.io.sheet import read_npy, read_sheet, read_text
from protolvq.io.source import Source
from protolvq.io.table import expected_names
from protolvq.kinds.series.tables import numeric_rows, table_objects
from protolvq.kinds.series.traces import MOST_CHANNELS, MOST_VALUES, Headerless, check_size, checked_series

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
    return Dataset(_KIND, values, None, None, reading=Reading(layout="an array of objects x channels x points"))


def _from_ts(path: Path, source: Source) -> Dataset:
    """The format of the UEA archive: channels and then the label, with colons between them."""
    lines = [(number, line.strip()) for number, line in enumerate(read_text(path, source.limits).splitlines(), start=1)]
    tags = {" ".join(line.casefold().split()[:2]) for _, line in lines if line.startswith("@")}
    if "@timestamps true" in tags:
        raise InvalidInputError("the .ts file has time stamps. Resample the series evenly, and save them without.")
    records = [(number, line.split(":")) for number, line in lines if line and line[0] not in "#@%"]
    source.limits.check_shape(len(records), 1)
    text = {"label": [parts.pop().strip() for _, parts in records]} if "@classlabel true" in tags else {}
    rows = ((number, part.split(",")) for number, parts in records for part in parts)
    channels, traces = iter(numeric_rows(rows, ",", source)), []
    for number, parts in records:
        own = [next(channels) for _ in parts]
        if len(set(map(len, own))) != 1:
            raise InvalidInputError(f"line {number}: the channels differ in length. Pad the shorter with ?.")
        traces.append(np.array(own))
    return Dataset(_KIND, checked_series(traces, None), None, None, text, reading=Reading(layout="a .ts file"))


def _counts_evenly(cells: list[str]) -> bool:
    try:
        steps = np.diff([float(cell) for cell in cells])
    except ValueError:
        return False
    return len(steps) > 2 and steps[0] > 0 and bool(np.allclose(steps, steps[0]))


def _split_header(head: list[Row], source: Source) -> tuple[list[str] | None, list[Row]]:
    """Rows may differ in length, so the header is told by its words, and no row of numbers is ever skipped."""
    keys = {name_key(name) for name in expected_names(replace(source, wanted=None))}

    def names_a_role(row: Row) -> bool:
        return names_an_id_column(row.name) or not keys.isdisjoint(map(name_key, row.cells))

    rows = [row for row in head if not row.is_comment]
    start = next((i for i, row in enumerate(rows) if any(map(is_number, row.cells[1:] or row.cells))), None)
    if start is None:
        is_fasta = any(row.name.startswith(">") for row in rows)
        raise InvalidInputError(
            "it holds no numbers. "
            + ("It looks like FASTA: send it as sequences." if is_fasta else "Give a row of numbers for each series.")
        )
    first = rows[start]
    above = [row for row in rows[:start] if row.filled > 1 or len(first.cells) == 1]
    header = next((row for row in above if names_a_role(row) or len(row.cells) >= len(first.cells) - 1), None)
    if header is None and (names_a_role(first) or (len(rows) > start + 1 and _counts_evenly(first.cells))):
        header = first
    if header is None:
        return None, rows[start:]
    names, body = [cell.strip() for cell in header.cells], rows[rows.index(header) + 1 :]
    # R's write.table leaves out the name of its column of ids.
    if body and all(row.width == header.width + 1 for row in body) and not names_an_id_column(names[0]):
        names.insert(0, "")
    return names, body


def _starts_with_labels(rows: list[Floats], source: Source) -> bool:
    """Whether a first column of whole numbers stands apart from the points after it."""
    first, rest = np.array([row[0] for row in rows]), np.concatenate([row[1:9] for row in rows])
    distinct = len(np.unique(first))
    if not (np.isfinite(first) & (first == first.round())).all() or (source.training and distinct == 1):
        return False
    if source.training and "labels" not in source.files and 2 * distinct <= len(rows):
        return True
    second = np.unique([row[1] for row in rows if len(row) > 1])
    return bool((rest[np.isfinite(rest)] % 1).any()) or 2 * distinct <= len(second)


def _headerless(rows: list[Row], separator: str | None, source: Source) -> Dataset:
    if all(len(row.cells) == 1 for row in rows):
        points = np.concatenate(numeric_rows(((row.line, row.cells) for row in rows), separator, source))
        return Dataset(_KIND, checked_series([points[None]], None), None, None, reading=Reading(layout="one column"))
    firsts, ids, text, skipped = [row.name for row in rows], None, {}, 0
    is_distinct, known = len(set(firsts)) == len(rows), labelled_ids(source)
    if is_distinct and (all(map(is_text, firsts)) or set(firsts).issubset(known)):
        ids, skipped = firsts, 1
    if all(len(row.cells) > skipped and is_text(row.cells[skipped]) for row in rows):
        text, skipped = {"label": [row.cells[skipped].strip() for row in rows]}, skipped + 1
    lines = numeric_rows(((row.line, row.cells[skipped:]) for row in rows), separator, source)
    names = ids or [f"on line {row.line}" for row in rows]
    reading = Reading(layout="a row per series, without a header", id_column="column 1" if ids else None)
    whole = [line[None] for line in lines]
    if text or not all(map(len, lines)):
        reading.label_column = f"column {skipped}"
        return Dataset(_KIND, checked_series(whole, names), ids, None, text, reading=reading)
    rest, warnings = [line[:, 1:] for line in whole], []
    if is_labelled := _starts_with_labels(lines, source):
        text = {"label": [as_text(float(line[0])) for line in lines]}
        reading.layout, reading.label_column = "the UCR layout", f"column {skipped + 1}"
        if "labels" in source.files:
            warnings.append("The first column holds labels or row numbers, it seems, and was not read as a point.")
    values = checked_series(rest if is_labelled else whole, names)
    return Headerless(_KIND, values, ids, None, text, warnings, reading, otherwise=whole if is_labelled else rest)


def _within_limits(rows: Iterable[Row], source: Source, *, are_objects: bool) -> Iterator[Row]:
    for count, row in enumerate(rows, start=1):
        source.limits.check_shape(count if are_objects else 1, 1)
        if row.width > MOST_VALUES:
            check_size(1, row.width, f"on line {row.line}")
        if not row.is_comment:
            yield row


def _from_sheet(path: Path, source: Source, notes: Notes) -> Dataset:
    rows, separator = read_sheet(path, source.limits, notes=notes)
    head, rest = peek(without_summaries(rows, notes, labelled_ids(source)))
    if any(row.name.casefold().startswith(("@problemname", "@data")) for row in head):
        return _from_ts(path, source)
    header, body = _split_header(head, source)
    body = body if header is None else without_units(body, notes)
    # A narrow table may have a row per point, and is counted once its objects are known.
    are_objects = len(body[0].cells) > 1 if header is None else len(header) > 2 * MOST_CHANNELS
    body = list(_within_limits(chain(body, rest), source, are_objects=are_objects))
    return _headerless(body, separator, source) if header is None else table_objects(header, body, separator, source)


def series_objects(source: Source) -> Dataset:
    """Read the file of the field `series`."""
    path, notes = source.files[_KIND], Notes()
    objects = _from_sheet(path, source, notes) if (array := read_npy(path)) is None else _from_array(array, source)
    notes.add_to(objects)
    return objects
