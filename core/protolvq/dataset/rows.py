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
    """The columns that a model reads, and a phrase for them such as "the features of colon:2".

    Where they are `optional`, an absent one counts as missing.
    """

    names: list[str]
    phrase: str
    optional: bool = False


def _rectangular(
    rows: Sequence[Sequence[float | None]], kind: str, ids: list[str] | None
) -> Floats:
    if not rows or not any(rows):
        raise InvalidInputError(
            f"{kind}: there are no values. Send one row for each object."
        )
    try:
        return np.array(rows, np.float64)
    except ValueError:
        lengths = np.array([len(row) for row in rows])
        usual = int(np.median(lengths[: len(lengths) - 1 | 1]))
        row = int((lengths != usual).argmax())
        raise InvalidInputError(
            f"{kind}: row {name_of(ids, row)} has {lengths[row]} values where others have {usual}, so the rows "
            "are ragged. Give every row every column."
        ) from None


def _keyed(
    rows: Sequence[Mapping[str, object]],
    kind: str,
    ids: list[str] | None,
    wanted: Wanted,
) -> Floats:
    try:
        cells = [
            [row.get(name) if wanted.optional else row[name] for name in wanted.names]
            for row in rows
        ]
    except KeyError as error:
        lacking = next(i for i, row in enumerate(rows) if error.args[0] not in row)
        positions(
            wanted.names,
            list(rows[lacking]),
            wanted.phrase,
            f"row {name_of(ids, lacking)} of {kind}",
        )
        raise
    for position, row in enumerate(cells):
        if not _NUMBER_TYPES.issuperset(map(type, row)):
            column = next(
                i for i, cell in enumerate(row) if type(cell) not in _NUMBER_TYPES
            )
            raise InvalidInputError(
                f"{kind}: row {name_of(ids, position)}, column {quoted(wanted.names[column])} is "
                f"{quoted(row[column])}, which is not a number."
            )
    try:
        return np.array(cells, np.float64)
    except OverflowError:
        raise InvalidInputError(
            f"{kind}: a whole number is too large to be a measurement."
        ) from None


def numeric_objects(
    kind: str,
    rows: Rows,
    ids: list[str] | None,
    columns: Sequence[object] | None,
    wanted: Wanted | None,
) -> Dataset:
    """Turn rows into a table of floats, in which null is NaN. Of keyed rows only the `wanted` cells are read."""
    if not rows or not isinstance(rows[0], dict):
        values = _rectangular(cast(Sequence[Sequence[float | None]], rows), kind, ids)
        return Dataset(
            kind,
            values,
            ids,
            checked_names(columns, values.shape[1], "columns", "values per row"),
        )
    if columns is not None:
        raise InvalidInputError(
            "columns: it names the columns of arrays, and these rows carry their own names."
        )
    keyed = cast(Sequence[Mapping[str, object]], rows)
    wanted = wanted or Wanted(
        list(dict.fromkeys(name for row in keyed for name in row)), "the other rows"
    )
    if not wanted.names:
        raise InvalidInputError(
            f"{kind}: there are no values. Send one row for each object."
        )
    return Dataset(kind, _keyed(keyed, kind, ids, wanted), ids, wanted.names)


def in_wanted_order(objects: Dataset, wanted: Wanted) -> Floats:
    """Pick a model's columns by name, or take unnamed ones as they stand."""
    values, kind = objects.values, objects.kind
    if objects.columns is None and values.shape[1] != len(wanted.names):
        raise InvalidInputError(
            f"{kind}: the rows have {values.shape[1]} values, but {wanted.phrase} are {len(wanted.names)}. "
            "Send one value for each, in order, or name the columns."
        )
    columns = objects.columns
    if (
        columns is not None
        and wanted.optional
        and (absent := sorted(set(wanted.names) - set(columns)))
    ):
        values, columns = (
            np.pad(values, [(0, 0), (0, len(absent))], constant_values=np.nan),
            columns + absent,
        )
    if columns is not None and columns != wanted.names:
        values = values[
            :, positions(wanted.names, columns, wanted.phrase, f"the columns of {kind}")
        ]
    return np.ascontiguousarray(values, np.float64)


def with_feature_names(objects: Dataset, feature_names: list[str] | None) -> Dataset:
    """Name a table's columns. Where a file names its own, `feature_names` picks among them."""
    values = objects.values
    if objects.columns and feature_names:
        check_names(feature_names, "feature_names")
        values = values[
            :,
            positions(
                feature_names,
                objects.columns,
                "feature_names",
                f"the {objects.kind} file",
            ),
        ]
    given = checked_names(feature_names, values.shape[1], "feature_names", "columns")
    return replace(
        objects,
        values=values,
        columns=given or objects.columns or numbered(values.shape[1]),
        picked=given,
    )
