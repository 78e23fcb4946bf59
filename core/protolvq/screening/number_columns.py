"""Reads a training column of vectors, as `column_types.py` reads one of cells."""

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.dictionary import Column
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import as_text
from protolvq.errors import (
    InvalidInputError,
    quoted,
)
from protolvq.screening import column_types
from protolvq.screening.observed import Observed


def read_numbers(stated: Column, numbers: Floats) -> Observed:
    """Read a column of vectors, in which the usual signs for a gap are NaN already."""
    values: Floats = MissingCodes(stated.missing).as_nan(numbers).astype(np.float64)
    column = column_types.with_usual_gaps(stated)
    has_gap_signs = column.usual_gaps and bool(np.isnan(numbers).any())
    if stated.type == "category" or (stated.values and not column.usual_gaps):
        column = _as_two_categories(column, values)
    column = column_types.with_unknown_as_gap(column.updated(type="number"))
    values = MissingCodes(column.missing).as_nan(values)
    levels = np.unique(values[np.isfinite(values)])
    if not column.values and len(levels) <= 2:
        keys = [as_text(level) for level in levels.tolist()]
        column = column_types.with_two_codes(column, keys)
    is_complete = column_types.lists_all_codes(stated)
    return Observed(
        column, values, has_gap_signs=has_gap_signs, lists_all_codes=is_complete
    )


def _as_two_categories(column: Column, values: Floats) -> Column:
    """Bound a column of categories among vectors. Only two can pass for numbers."""
    codes = MissingCodes([value.code for value in column.values]).numbers
    codes -= MissingCodes(column.missing).numbers
    known = values[np.isfinite(values)]
    levels = sorted(codes) or np.unique(known).tolist()
    if column.type == "category" and len(levels) > 2:
        raise InvalidInputError(
            f"dictionary: {quoted(column.name)} has {len(levels)} categories, and "
            "vectors hold only numbers. Send the table as records (--kind records), or "
            "give the column the type number if its codes are in order."
        )
    if not levels or column.minimum is not None or column.maximum is not None:
        return column
    return column.updated(minimum=levels[0], maximum=levels[-1])
