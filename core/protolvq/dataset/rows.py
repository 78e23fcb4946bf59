"""Rows of numbers from JSON: arrays, or objects keyed by column name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.ids import check_names, positions
from protolvq.dataset.objects import Dataset, checked_names, numbered
from protolvq.dataset.values import name_of
from protolvq.errors import InvalidInputError, quoted

Rows = Sequence[object]
_NUMBER_TYPES = {float, int, type(None)}


class Wanted(NamedTuple):
    """The columns that a model reads.

    Attributes
    ----------
    names : list of str
        In the model's order.
    phrase : str
        What a refusal calls them, such as "the features of colon:2".
    optional : bool
        Whether an absent one counts as missing, and is not refused.
    """

    names: list[str]
    phrase: str
    optional: bool = False


def numeric_objects(
    kind: str,
    rows: Rows,
    ids: list[str] | None,
    columns: Sequence[object] | None,
    wanted: Wanted | None,
) -> Dataset:
    """Turn rows into a table of floats, in which null is NaN.

    Of keyed rows only the `wanted` cells are read. Without `wanted`, every row must
    have every key that any of them has.
    """
    if not rows or not isinstance(rows[0], dict):
        arrays = cast(Sequence[Sequence[float | None]], rows)
        values = _values_of_arrays(arrays, kind, ids)
        names = checked_names(columns, values.shape[1], "columns", "values per row")
        return Dataset(kind, values, ids, names)

    check_no_columns(columns)
    keyed_rows = cast(Sequence[Mapping[str, object]], rows)
    if wanted is None:
        every_key = dict.fromkeys(name for row in keyed_rows for name in row)
        wanted = Wanted(list(every_key), "the other rows")
    if not wanted.names:
        raise _no_values(kind)
    values = _values_of_keyed_rows(keyed_rows, kind, ids, wanted)
    return Dataset(kind, values, ids, wanted.names)


def check_no_columns(columns: Sequence[object] | None) -> None:
    """Refuse a request's `columns`, for rows that are keyed by name."""
    if columns is not None:
        raise InvalidInputError(
            "columns: it names the columns of arrays, and these rows carry their own "
            "names."
        )


def _no_values(kind: str) -> InvalidInputError:
    return InvalidInputError(
        f"{kind}: there are no values. Send one row for each object."
    )


def _values_of_arrays(
    rows: Sequence[Sequence[float | None]], kind: str, ids: list[str] | None
) -> Floats:
    if not rows or not any(rows):
        raise _no_values(kind)
    try:
        return np.array(rows, np.float64)
    except ValueError:
        lengths = np.array([len(row) for row in rows])
        # The median of an odd number of rows is a length that some row has.
        odd_count = len(lengths) if len(lengths) % 2 else len(lengths) - 1
        usual = int(np.median(lengths[:odd_count]))
        row = int((lengths != usual).argmax())
        raise InvalidInputError(
            f"{kind}: row {name_of(ids, row)} has {lengths[row]} values where others "
            f"have {usual}, so the rows are ragged. Give every row every column."
        ) from None


def _values_of_keyed_rows(
    rows: Sequence[Mapping[str, object]],
    kind: str,
    ids: list[str] | None,
    wanted: Wanted,
) -> Floats:
    table = _wanted_cells(rows, kind, ids, wanted)
    for position, cells in enumerate(table):
        if _NUMBER_TYPES.issuperset(map(type, cells)):
            continue
        for name, cell in zip(wanted.names, cells, strict=True):
            if type(cell) not in _NUMBER_TYPES:
                raise InvalidInputError(
                    f"{kind}: row {name_of(ids, position)}, column {quoted(name)} is "
                    f"{quoted(cell)}, which is not a number."
                )
    try:
        return np.array(table, np.float64)
    except OverflowError:
        raise InvalidInputError(
            f"{kind}: a whole number is too large to be a measurement."
        ) from None


def _wanted_cells(
    rows: Sequence[Mapping[str, object]],
    kind: str,
    ids: list[str] | None,
    wanted: Wanted,
) -> list[list[object]]:
    if wanted.optional:
        return [[row.get(name) for name in wanted.names] for row in rows]
    try:
        return [[row[name] for name in wanted.names] for row in rows]
    except KeyError as error:
        absent_key = error.args[0]
        position = next(i for i, row in enumerate(rows) if absent_key not in row)
        place = f"row {name_of(ids, position)} of {kind}"
        # This raises the refusal, which lists all that the row lacks.
        positions(wanted.names, list(rows[position]), wanted.phrase, place)
        raise


def in_wanted_order(objects: Dataset, wanted: Wanted) -> Floats:
    """Pick a model's columns by name, or take unnamed ones as they stand."""
    values = objects.values
    columns = objects.columns
    if columns is None:
        if values.shape[1] != len(wanted.names):
            raise InvalidInputError(
                f"{objects.kind}: the rows have {values.shape[1]} values, but "
                f"{wanted.phrase} are {len(wanted.names)}. "
                "Send one value for each, in order, or name the columns."
            )
        return np.ascontiguousarray(values, np.float64)

    if wanted.optional:
        absent = sorted(set(wanted.names) - set(columns))
        if absent:
            values = np.pad(values, [(0, 0), (0, len(absent))], constant_values=np.nan)
            columns = columns + absent
    if columns != wanted.names:
        offered_in = f"the columns of {objects.kind}"
        values = values[:, positions(wanted.names, columns, wanted.phrase, offered_in)]
    return np.ascontiguousarray(values, np.float64)


def with_feature_names(objects: Dataset, feature_names: list[str] | None) -> Dataset:
    """Name a table's columns.

    Where a file names its own, `feature_names` picks among them. Where nothing names
    them, they are numbered.
    """
    values = objects.values
    if objects.columns and feature_names:
        check_names(feature_names, "feature_names")
        offered_in = f"the {objects.kind} file"
        places = positions(feature_names, objects.columns, "feature_names", offered_in)
        values = values[:, places]
    width = values.shape[1]
    picked = checked_names(feature_names, width, "feature_names", "columns")
    columns = picked or objects.columns or numbered(width)
    return replace(objects, values=values, columns=columns, picked=picked)
