"""Checks on numbers from outside. Each refusal names the cell and the remedy."""

from collections.abc import Sequence

import numpy as np

from protolvq.data import symptoms
from protolvq.data.arrays import Bools, Floats
from protolvq.data.runtime import Runtime
from protolvq.errors import InvalidInputError, quoted

# Squares of scaled features, and sums of dissimilarities, must stay within float64.
LARGEST_FEATURE = 1e60
LARGEST_DISSIMILARITY = 1e300
# Training works in single precision, in units of the largest cell.
_WIDEST_RANGE = 1e9
_CELLS_PER_TASK = 1 << 22
# For so few, setting up a reduction costs more than a search.
_FEW_CELLS = 1024

Names = Sequence[str] | None


def name_of(names: Names, position: int) -> str:
    return quoted(position if names is None else names[position])


def _first_cell(values: Floats, bad: Bools, rows: Names, columns: Names) -> tuple[str, float]:
    row, column = divmod(int(bad.argmax()), bad.shape[1])
    return f"row {name_of(rows, row)}, column {name_of(columns, column)}", float(values[row, column])


def _extremes(values: Floats, runtime: Runtime | None) -> tuple[float, float]:
    """A minimum that is right if it is negative, and the maximum. Both are NaN if any cell is."""
    if values.size <= _FEW_CELLS:
        return values.item(values.argmin()), values.item(values.argmax())
    if values.size > _CELLS_PER_TASK:
        # Read as unsigned integers, floats keep their order and negative ones come last, so one read finds both.
        bits = (values.T if values.flags.f_contiguous else values).view(values.dtype.str.replace("f", "u"))
        parts = np.array_split(bits, min(len(bits), 2 * (values.size // _CELLS_PER_TASK)))
        last = np.array(max((runtime or Runtime()).map(np.max, parts)), bits.dtype).view(values.dtype)
        if last > 0:
            return 0.0, float(last)
    return float(values.min()), float(values.max())


def check_dissimilarities(
    values: Floats, rows: Names = None, columns: Names = None, runtime: Runtime | None = None
) -> float:
    """Refuse missing, infinite and negative cells. Returns the largest value."""
    smallest, largest = _extremes(values, runtime)
    if smallest >= 0 and largest <= LARGEST_DISSIMILARITY:
        return largest
    limit = min(LARGEST_DISSIMILARITY, float(np.finfo(values.dtype).max))
    cell, value = _first_cell(values, ~((values >= 0) & (values <= limit)), rows, columns)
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


def _check_structure(values: Floats, largest: float, ids: Names) -> None:
    block = symptoms.sampled_block(values)
    if len(values) >= 5 and (block > 0).mean() > 0.3 and symptoms.has_zero_triangle(values):
        raise InvalidInputError(
            "dissimilarities: one triangle of the matrix holds only zeros, so it was never filled in. "
            "Mirror the other one first: D + D.T."
        )
    if largest / _WIDEST_RANGE > (typical := symptoms.typical_value(block)) > 0:
        cell, _ = _first_cell(values, values == largest, ids, ids)
        raise InvalidInputError(
            f"dissimilarities: {cell} is {largest:g}, while most values are about {typical:.3g}. Beside it, all "
            "others would count as 0. If it stands for a failed comparison, measure that pair again, or give it a "
            "value near the largest real one."
        )
    if symptoms.likeness_to_similarities(block) > 1 and symptoms.alike_rows_have_larger_cells(block):
        raise InvalidInputError(
            "dissimilarities: this looks like a matrix of similarities without its diagonal, since the objects that "
            "are most alike have the largest values between them. Convert it first: D = 100 - S for percent "
            "identity, D = 1 - S for similarities up to 1, or else D = max(S) - S."
        )


def check_training_matrix(values: Floats, ids: Names = None, runtime: Runtime | None = None) -> float:
    """As `check_dissimilarities`, for a square matrix that must not hold similarities."""
    if values.shape[0] != values.shape[1]:
        check_dissimilarities(values, ids, None, runtime)
        raise InvalidInputError(
            f"dissimilarities: the matrix is not square: it has {values.shape[0]} rows and {values.shape[1]} "
            "columns. Training needs every object against every object; send features as `vectors`."
        )
    rows = np.arange(0, len(values), max(1, len(values) // 128))
    block, diagonal = values[rows], values[rows, rows]
    tops = (diagonal >= block.max(axis=1)) & (diagonal > block.min(axis=1))
    if tops.mean() > 0.5:
        raise InvalidInputError(
            "dissimilarities: this looks like a matrix of similarities, since the diagonal is the largest "
            f"value of most rows (row {name_of(ids, int(rows[tops.argmax()]))}, for one). Convert it first: "
            "D = 1 - S for similarities up to 1, or else D = max(S) - S."
        )
    largest = check_dissimilarities(values, ids, ids, runtime)
    _check_structure(values, largest, ids)
    return largest


def check_vectors(values: Floats, rows: Names = None, features: Names = None, *, allow_missing: bool) -> None:
    """Refuse infinite and huge cells, and missing ones unless they will be filled."""
    smallest, largest = _extremes(values, None)
    if smallest >= -LARGEST_FEATURE and largest <= LARGEST_FEATURE:
        return
    if not allow_missing and (missing := np.isnan(values)).any():
        cell, _ = _first_cell(values, missing, rows, features)
        raise InvalidInputError(
            f"vectors: {cell} is missing (NaN). Fill it in, or train with the option impute set to 'median'."
        )
    if (huge := np.abs(values, dtype=np.float64) > LARGEST_FEATURE).any():
        cell, value = _first_cell(values, huge, rows, features)
        raise InvalidInputError(
            f"vectors: {cell} is {value:g}, which is infinite or beyond {LARGEST_FEATURE:g}. Send a finite value."
        )
