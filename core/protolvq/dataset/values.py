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
    return quoted(position if names is None else names[position])


def first_cell(
    values: Floats, bad: Bools, rows: Names, columns: Names
) -> tuple[str, float]:
    row, column = divmod(int(bad.argmax()), bad.shape[1])
    return f"row {name_of(rows, row)}, column {name_of(columns, column)}", float(
        values[row, column]
    )


def check_dissimilarities(
    values: Floats, rows: Names = None, columns: Names = None
) -> float:
    """Refuse missing, infinite and negative cells. Returns the largest value."""
    if values.min() >= 0 and (largest := float(values.max())) <= LARGEST_DISSIMILARITY:
        return largest
    limit = min(LARGEST_DISSIMILARITY, float(np.finfo(values.dtype).max))
    cell, value = first_cell(
        values, ~((values >= 0) & (values <= limit)), rows, columns
    )
    if np.isnan(value):
        raise InvalidInputError(
            f"dissimilarities: {cell} is missing (NaN). Measure that pair, or leave the objects out; "
            "two empty samples often give NaN."
        )
    if value < 0:
        raise InvalidInputError(
            f"Negative values in data: dissimilarities {cell} is {value:g}. A dissimilarity is 0 or more; "
            "convert scores or correlations first, for example as 1 - r."
        )
    raise InvalidInputError(
        f"dissimilarities: {cell} is {value:g}, which is infinite or above {LARGEST_DISSIMILARITY:g}. "
        "Send a finite value."
    )


def check_vectors(
    values: Floats, rows: Names = None, features: Names = None, *, allow_missing: bool
) -> None:
    """Refuse infinite and huge cells, and missing ones unless they will be filled."""
    if (
        float(values.min()) >= -LARGEST_FEATURE
        and float(values.max()) <= LARGEST_FEATURE
    ):
        return
    if not allow_missing and (missing := np.isnan(values)).any():
        cell, _ = first_cell(values, missing, rows, features)
        raise InvalidInputError(
            f"vectors: {cell} is missing (NaN). Fill it in, or train with the option impute set to 'median'."
        )
    if (huge := np.abs(values, dtype=np.float64) > LARGEST_FEATURE).any():
        cell, value = first_cell(values, huge, rows, features)
        raise InvalidInputError(
            f"vectors: {cell} is {value:g}, which is infinite or beyond {LARGEST_FEATURE:g}. Send a finite value."
        )
