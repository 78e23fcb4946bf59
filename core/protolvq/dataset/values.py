"""Checks on numbers from outside. Each refusal names the cell and the remedy."""

from collections.abc import Sequence

import numpy as np

from protolvq.dataset.arrays import Bools, Floats
from protolvq.errors import InvalidInputError, quoted

# Squares of scaled features, and sums of dissimilarities, must stay within float64.
LARGEST_FEATURE = 1e60
LARGEST_DISSIMILARITY = 1e300

Names = Sequence[str] | None


def name_of(names: Names, position: int) -> str:
    """Quote the name of a row or a column, or its position where there are no names."""
    return quoted(position if names is None else names[position])


def first_cell(
    values: Floats, bad: Bools, rows: Names, columns: Names
) -> tuple[str, float]:
    """Give the words for the first cell that is marked as `bad`, and its value."""
    row, column = divmod(int(bad.argmax()), bad.shape[1])
    place = f"row {name_of(rows, row)}, column {name_of(columns, column)}"
    return place, float(values[row, column])


def check_dissimilarities(
    values: Floats, rows: Names = None, columns: Names = None
) -> float:
    """Refuse missing, infinite and negative cells, and give the largest value."""
    # A NaN anywhere makes the minimum NaN, which fails this test too.
    if values.min() >= 0:
        largest = float(values.max())
        if largest <= LARGEST_DISSIMILARITY:
            return largest

    limit = min(LARGEST_DISSIMILARITY, float(np.finfo(values.dtype).max))
    is_bad = ~((values >= 0) & (values <= limit))
    cell, value = first_cell(values, is_bad, rows, columns)
    if np.isnan(value):
        raise InvalidInputError(
            f"dissimilarities: {cell} is missing (NaN). Measure that pair, or leave "
            "the objects out; two empty samples often give NaN."
        )
    if value < 0:
        raise InvalidInputError(
            f"Negative values in data: dissimilarities {cell} is {value:g}. "
            "A dissimilarity is 0 or more; "
            "convert scores or correlations first, for example as 1 - r."
        )
    raise InvalidInputError(
        f"dissimilarities: {cell} is {value:g}, which is infinite or above "
        f"{LARGEST_DISSIMILARITY:g}. Send a finite value."
    )


def check_vectors(
    values: Floats, rows: Names = None, features: Names = None, *, allow_missing: bool
) -> None:
    """Refuse infinite and huge cells, and missing ones unless they will be filled."""
    # A NaN anywhere makes the minimum NaN, which fails this test too.
    is_bounded_below = float(values.min()) >= -LARGEST_FEATURE
    if is_bounded_below and float(values.max()) <= LARGEST_FEATURE:
        return

    if not allow_missing:
        is_missing = np.isnan(values)
        if is_missing.any():
            cell, _ = first_cell(values, is_missing, rows, features)
            raise InvalidInputError(
                f"vectors: {cell} is missing (NaN). Fill it in, or train with the "
                "option impute set to 'median'."
            )
    is_huge = np.abs(values, dtype=np.float64) > LARGEST_FEATURE
    if is_huge.any():
        cell, value = first_cell(values, is_huge, rows, features)
        raise InvalidInputError(
            f"vectors: {cell} is {value:g}, which is infinite or beyond "
            f"{LARGEST_FEATURE:g}. Send a finite value."
        )
