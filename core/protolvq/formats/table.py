"""Tables with one row an object: feature vectors, metadata and lists of ids."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import chain
from os import PathLike
from pathlib import Path

import numpy as np

from protolvq.data.arrays import Floats
from protolvq.data.ids import check_names
from protolvq.data.source import NO_LIMITS, FileLimits
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.formats.columns import LABEL_NAMES, Columns, id_place, locate, name_key, names_columns, split_header
from protolvq.formats.headers import names_an_id_column, peek
from protolvq.formats.numbers import Numbers
from protolvq.formats.row import Row
from protolvq.formats.sheet import read_npy, read_sheet


@dataclass(frozen=True, eq=False)
class Table:
    """`text` holds the columns that were found, by role. `ids` and `feature_names` are None if the file has none."""

    ids: list[str] | None
    text: dict[str, list[str]]
    feature_names: list[str] | None = None
    values: Floats = field(default_factory=lambda: np.empty((0, 0)))


def numeric_array(array: np.ndarray, limits: FileLimits) -> Floats:
    if array.ndim != 2 or not array.size or array.dtype.kind not in "fiub":
        raise InvalidInputError(
            f"the .npy array is {array.dtype} of shape {array.shape}; it needs rows of real numbers."
        )
    limits.check_shape(*array.shape)
    return (
        array
        if array.dtype in (np.float32, np.float64)
        else array.astype(np.float64 if array.itemsize > 2 else np.float32)
    )


def _checked(rows: Iterator[Row], width: int, limits: FileLimits, *, may_end_early: bool) -> Iterator[Row]:
    for count, row in enumerate((row for row in rows if not row.is_comment), start=1):
        limits.check_shape(count, width - 4)
        if len(row.cells) > width or (row.width < width and not may_end_early):
            raise InvalidInputError(
                f"line {row.line}: row {quoted(row.name)} has {len(row.cells)} cells where {width} are expected, so "
                "the table is ragged. Give every row every column, and quote cells that hold the separator."
            )
        row.cells.extend([""] * (width - len(row.cells)))
        yield row


def read_vectors(
    path: str | PathLike[str],
    columns: Columns | None = None,
    *,
    id_column: str | None = None,
    features: Collection[str] | None = None,
    known_ids: Collection[str] = (),
    limits: FileLimits = NO_LIMITS,
) -> Table:
    """Every column without a role is a feature, unless `features` names the only ones wanted.

    `columns` defaults to a label column, if there is one. Missing cells are NaN.
    """
    path, columns = Path(path), {"label": None} if columns is None else columns
    if (array := read_npy(path)) is not None:
        return Table(None, {}, None, numeric_array(array, limits))
    rows, separator = read_sheet(path, limits)
    head, rest = peek(rows)
    expected = [*LABEL_NAMES, *filter(None, [id_column, *columns.values()])]
    header, (first, *body) = split_header(head, [*expected, *(features or ())])
    has_header = names_columns(header, expected, features)
    if not has_header:
        header, body = (
            [f"column {i + 1}" for i in range(max(len(row.cells) for row in [first, *body]))],
            [first, *body],
        )
    places = locate(header, columns, required=False) | locate(
        header, {"id": id_column} if id_column else {}, required=True
    )
    wanted = {name_key(name): name for name in features or ()}
    reserved = [*places.values(), *(i for i, name in enumerate(header) if name_key(name) in wanted)]
    if "id" not in places and (place := id_place(header, body, reserved, known_ids)) is not None:
        places["id"] = place
    # A nameless first column beside named ids is a data frame's row number.
    measured = [i for i, name in enumerate(header) if i not in places.values() and (name or i > 0)]
    if features is not None and has_header and (matching := [i for i in measured if name_key(header[i]) in wanted]):
        measured = matching
    if not measured or not body:
        raise InvalidInputError("no rows of features were found. A table has one row an object.")
    exact = set(features or ())
    names = [header[i] if header[i] in exact else wanted.get(name_key(header[i]), header[i]) for i in measured]
    check_names(names, "feature names")

    text: dict[str, list[str]] = {role: [] for role in places}
    lines: list[int] = []

    def describe(row: int, column: int) -> str:
        return f"line {lines[row]}: column {quoted(names[column])}" + (
            f" of {quoted(text['id'][row])}" if "id" in text else ""
        )

    numbers = Numbers(separator, describe, " If that column is no feature, name the features in feature_names.")
    for row in _checked(chain(body, rest), len(header), limits, may_end_early=False):
        lines.append(row.line)
        for role, place in places.items():
            text[role].append(row.cells[place].strip())
        numbers.add([row.cells[i] for i in measured])
    values = numbers.finish().reshape(len(lines), -1)
    return Table(text.pop("id", None), text, names if has_header else None, values)


def read_metadata(
    path: str | PathLike[str],
    columns: Columns | None = None,
    *,
    id_column: str | None = None,
    known_ids: Collection[str] = (),
    count: int | None = None,
    limits: FileLimits = NO_LIMITS,
) -> Table:
    """Text columns by role. `known_ids` and `count`, from the data, tell a first row from a header."""
    columns = {"label": None} if columns is None else columns
    head, rest = peek(read_sheet(Path(path), limits).rows)
    named = list(filter(None, [id_column, *columns.values()]))
    header, (first, *body) = split_header(head, [*LABEL_NAMES, *named])
    body += rest
    places = locate(header, {**columns, **({"id": id_column} if id_column else {})}, required=True)
    is_data = header[0] in known_ids or (len(body) + 1 == count and not names_an_id_column(header[0]))
    if not places and len(header) <= 2 and is_data:
        header, body = [f"column {i + 1}" for i in range(len(header))], [first, *body]
    body = list(_checked(iter(body), len(header), limits, may_end_early=True))
    if "id" not in places and len(header) > 1:
        place = id_place(header, body, list(places.values()), known_ids)
        if place is not None or (known_ids and 0 not in places.values()):
            places["id"] = place or 0
    others = [i for i in range(len(header)) if i not in places.values()]
    if "label" in columns and "label" not in places:
        if len(others) != 1:
            raise InvalidInputError(
                f"label_column: say which column holds the labels. The columns are {listing(header, 40)}."
            )
        places["label"] = others[0]
    text = {role: [row.cells[place].strip() for row in body] for role, place in places.items()}
    return Table(text.pop("id", None), text)


def read_ids(path: str | PathLike[str], count: int | None = None, *, limits: FileLimits = NO_LIMITS) -> list[str]:
    """One id a line. Of PLINK's two columns, family and individual, the second is the id."""
    rows = list(read_sheet(Path(path), limits, spaces_separate=False).rows)
    rows = [row for row in rows if not row.is_comment or len(rows) == count]
    if any(len(row.cells) > 2 for row in rows):
        raise InvalidInputError("the file of ids has more than two columns. Give one id a line.")
    ids = [row.cells[-1].strip() for row in rows]
    if ids and len(ids) != count and names_an_id_column(ids[0]):
        del ids[0]
    if count is not None and len(ids) != count:
        raise InvalidInputError(f"there are {len(ids)} ids for {count} rows. Give one id for each row.")
    return ids
