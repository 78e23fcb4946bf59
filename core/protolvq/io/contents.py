"""What a table's readers give, and the checks that they share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.reading import Reading
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.row import Row
from protolvq.io.source import FileLimits


@dataclass(frozen=True, eq=False)
class Table:
    """A table with one row per object.

    Attributes
    ----------
    ids : list of str or None
        None if the file has no column of ids.
    text : dict
        The columns that were found, by role, such as `text["label"]`.
    feature_names : list of str or None
        None if the file has no header, or was read as metadata.
    values : ndarray
        Objects x features. Missing cells are NaN.
    reading : Reading
        The layout, the columns that were used, and what was left out.
    warnings : list of str
        What the sender should check.
    others : dict
        Of metadata, the columns without a role, by name.
    """

    ids: list[str] | None
    text: dict[str, list[str]]
    feature_names: list[str] | None = None
    values: Floats = field(default_factory=lambda: np.empty((0, 0)))
    reading: Reading = field(default_factory=Reading)
    warnings: list[str] = field(default_factory=list)
    others: dict[str, list[str]] = field(default_factory=dict)


def numeric_array(array: np.ndarray, limits: FileLimits) -> Floats:
    """Check the array of a .npy file, and give it as floats."""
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


def full_rows(rows: Iterable[Row], width: int, limits: FileLimits, *, may_end_early: bool) -> Iterator[Row]:
    """Give the rows that are no comments, each with `width` cells, and refuse ragged ones."""
    for count, row in enumerate((row for row in rows if not row.is_comment), start=1):
        limits.check_shape(count, width - 4)
        if len(row.cells) > width or (row.width < width and not may_end_early):
            raise InvalidInputError(
                f"line {row.line}: row {quoted(row.name)} has {len(row.cells)} cells where {width} are expected, so "
                "the table is ragged. Give every row every column, and quote cells that hold the separator."
            )
        row.cells.extend([""] * (width - len(row.cells)))
        yield row
