"""Tables with one row an object: feature vectors, metadata and lists of ids."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from os import PathLike
from pathlib import Path

import numpy as np

from protolvq.arrays import Floats
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.formats.headers import names_an_id_column, peek
from protolvq.formats.numbers import Numbers, is_text
from protolvq.formats.rows import NO_LIMITS, FileLimits, Row, read_npy, read_sheet
from protolvq.ids import check_names

_LABEL_NAMES = ("label", "labels", "class")

Columns = Mapping[str, str | None]
"""From a role, such as "label" or "group", to the name of its column; None looks for the role's own name."""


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


def _key(name: str) -> str:
    return " ".join(name.casefold().lstrip("# ").split())


def _find(header: Sequence[str], names: Collection[str]) -> int | None:
    """An exact match wins; otherwise case and spacing do not matter."""
    keys = {_key(name) for name in names}
    found = [i for i, name in enumerate(header) if name in names] or [
        i for i, name in enumerate(header) if _key(name) in keys
    ]
    if len(found) > 1:
        raise InvalidInputError(
            f"several columns could be meant: {listing(header[i] for i in found)}. Name or keep one."
        )
    return found[0] if found else None


def _locate(header: Sequence[str], columns: Columns, *, required: bool) -> dict[str, int]:
    places = {}
    for role, name in columns.items():
        place = _find(header, [name] if name is not None else _LABEL_NAMES if role == "label" else [role])
        if place is not None:
            places[role] = place
        elif name is not None and required:
            raise InvalidInputError(
                f"{role}_column: there is no column {quoted(name)}. The columns are {listing(header, 40)}."
            )
    return places


def _split_header(head: list[Row], expected: Collection[str]) -> tuple[list[str], list[Row]]:
    """The first row that names an expected column, or else the first of full width, and the rows after it."""
    width = Counter(len(row.cells) for row in head[len(head) // 2 :]).most_common(1)[0][0]
    wide = [i for i, row in enumerate(head) if row.filled >= min(width, max(2, width - 1))]
    keys = {_key(name) for name in expected}
    plausible = wide[:3] or [0]
    naming = (
        i
        for i in plausible
        if any(_key(cell) in keys for cell in head[i].cells) or (head[i].name and names_an_id_column(head[i].name))
    )
    position = next(naming, next((i for i in wide if not head[i].is_comment), 0))
    header = [cell.strip().removeprefix("# ") for cell in head[position].cells]
    body = [row for row in head[position + 1 :] if not row.is_comment]
    # R's write.table leaves out the name of its column of ids.
    if (
        body
        and width == len(header) + 1
        and all(len(row.cells) <= width for row in body)
        and len({row.name for row in body}) == len(body)
        and head[position].width < width
    ):
        header.insert(0, "")
    return header, [head[position], *body]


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


def _id_place(header: list[str], body: list[Row], taken: Collection[int], known_ids: Collection[str]) -> int | None:
    free = [i for i in range(len(header)) if i not in taken]
    cells = {i: [row.cells[i].strip() for row in body if i < len(row.cells)] for i in free[:3] + free[3:][-20:]}
    if known_ids:
        # Small counts in a feature can pass for numeric ids, but unlike ids they repeat.
        overlap = {i: len(set(values).intersection(known_ids)) for i, values in cells.items()}
        best = max(
            overlap,
            key=lambda i: (overlap[i], names_an_id_column(header[i]) and bool(header[i])),
            default=None,
        )
        if best is not None and 2 * overlap[best] > min(len(body), len(known_ids)):
            return best
    named = [i for i in free if names_an_id_column(header[i]) and (header[i] or i == 0)]
    if named:
        return max(named, key=lambda i: (_key(header[i]) == "id", bool(header[i])))
    has_text = free[:1] == [0] and cells[0] and 2 * sum(map(is_text, cells[0])) > len(cells[0])
    return 0 if has_text else None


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
    expected = [*_LABEL_NAMES, *filter(None, [id_column, *columns.values()])]
    header, (first, *body) = _split_header(head, [*expected, *(features or ())])
    numbered = header == [str(position) for position in range(len(header))]
    names_features = features is not None and not all(map(str.isdecimal, features)) and set(features) <= set(header)
    names_role = _find(header[:1], expected) is not None or any(_key(name) in map(_key, expected) for name in header)
    is_data = not any(map(is_text, header[1:] or header)) and not names_an_id_column(header[0])
    has_header = numbered or names_features or names_role or not is_data
    if not has_header:
        header, body = (
            [f"column {i + 1}" for i in range(max(len(row.cells) for row in [first, *body]))],
            [first, *body],
        )
    places = _locate(header, columns, required=False) | _locate(
        header, {"id": id_column} if id_column else {}, required=True
    )
    wanted = {_key(name): name for name in features or ()}
    reserved = [*places.values(), *(i for i, name in enumerate(header) if _key(name) in wanted)]
    if "id" not in places and (place := _id_place(header, body, reserved, known_ids)) is not None:
        places["id"] = place
    # A nameless first column beside named ids is a data frame's row number.
    measured = [i for i, name in enumerate(header) if i not in places.values() and (name or i > 0)]
    if features is not None and has_header and (matching := [i for i in measured if _key(header[i]) in wanted]):
        measured = matching
    if not measured or not body:
        raise InvalidInputError("no rows of features were found. A table has one row an object.")
    exact = set(features or ())
    names = [header[i] if header[i] in exact else wanted.get(_key(header[i]), header[i]) for i in measured]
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
    header, (first, *body) = _split_header(head, [*_LABEL_NAMES, *named])
    body += rest
    places = _locate(header, {**columns, **({"id": id_column} if id_column else {})}, required=True)
    is_data = header[0] in known_ids or (len(body) + 1 == count and not names_an_id_column(header[0]))
    if not places and len(header) <= 2 and is_data:
        header, body = [f"column {i + 1}" for i in range(len(header))], [first, *body]
    body = list(_checked(iter(body), len(header), limits, may_end_early=True))
    if "id" not in places and len(header) > 1:
        place = _id_place(header, body, list(places.values()), known_ids)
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
