"""Signs that a square matrix holds something other than dissimilarities.

Most are read from a block: the square table among an even sample of the objects.
"""

import math

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.objects import Dataset
from protolvq.dataset.values import Names, check_dissimilarities, first_cell, name_of
from protolvq.errors import InvalidInputError
from protolvq.screening.leaks import label_codes, rank_area

_SAMPLED_OBJECTS = 128
# Training works in single precision, in units of the largest cell.
_WIDEST_RANGE = 1e9

# The fewest objects in which a triangle of zeros counts, and the similarity score does.
_FEWEST_FOR_ZERO_TRIANGLE = 5
_FEWEST_FOR_SCORE = 8
# Among fewer objects, one triangle may be the larger throughout by chance.
_FEWEST_FOR_ONE_SIDED = 8
# The fewest cells within and between classes that are compared.
_FEWEST_FOR_CLASSES = 12
# Among fewer objects than this, values from 75 to 100 suggest percent identity.
_SMALL_MATRIX = 20


def check_training_matrix(values: Floats, ids: Names = None) -> float:
    """Refuse a matrix that is not square, or holds no dissimilarities.

    Returns its largest value.
    """
    n_rows, n_columns = values.shape
    if n_rows != n_columns:
        check_dissimilarities(values, ids, None)
        raise InvalidInputError(
            f"dissimilarities: the matrix is not square: it has {n_rows} rows and "
            f"{n_columns} columns. Training needs every object against every object; "
            "send features as `vectors`."
        )
    _check_diagonal(values, ids)
    largest = check_dissimilarities(values, ids, ids)

    block = _sampled_block(values)
    _check_triangles_filled(values, block)
    _check_range(values, block, largest, ids)
    _check_one_measure(block)
    if _similarity_score(block) > 1 and _alike_rows_have_larger_cells(block):
        raise InvalidInputError(
            "dissimilarities: this looks like a matrix of similarities without its "
            "diagonal, since the objects that are most alike have the largest values "
            "between them. Convert it first: D = 100 - S for percent identity, "
            "D = 1 - S for similarities up to 1, or else D = max(S) - S."
        )
    return largest


def matrix_warnings(objects: Dataset) -> list[str]:
    """Warn of a training matrix that is far from symmetric, or may be similarities."""
    values = objects.values
    if values.shape[0] != values.shape[1]:
        return []
    block = _sampled_block(values)
    # A cell that is not finite is named by the check of the whole matrix.
    if not block.any() or not np.isfinite(block).all():
        return []

    if _asymmetry(block) > 0.5:
        return [
            "The matrix is far from symmetric. Measure new objects in the same "
            "direction: from the row's object to the column's."
        ]
    labels = label_codes(objects.text["label"])[_sampled_rows(len(values))]
    if (
        _looks_like_percent_identity(block)
        or _classes_repel(block, labels)
        or _similarity_score(block) > 1
    ):
        return [
            "The matrix may hold similarities, such as percent identity. A larger "
            "value must mean less alike. If it means more alike, convert the matrix "
            "first, as D = max(S) - S."
        ]
    return []


def has_zero_triangle(values: Floats) -> bool:
    """Tell whether one triangle holds nothing but zeros, and the other does not."""
    lower, upper = _triangles(_sampled_block(values))
    is_lower_filled = lower.any()
    if is_lower_filled == upper.any():
        return False
    # The sample shows which triangle it may be. All of that one is then searched.
    for i, row in enumerate(values):
        suspect = row[i + 1 :] if is_lower_filled else row[:i]
        if suspect.any():
            return False
    return True


def _sampled_rows(count: int) -> Ints:
    """Give the positions of some objects, evenly spread."""
    return np.arange(0, count, math.ceil(count / _SAMPLED_OBJECTS))


def _sampled_block(values: Floats) -> Floats:
    rows = _sampled_rows(len(values))
    return np.asarray(values[np.ix_(rows, rows)], np.float64)


def _triangles(block: Floats) -> tuple[Floats, Floats]:
    """Give the cells below the diagonal, and their mirror images."""
    below = np.tri(len(block), k=-1, dtype=bool)
    return block[below], block.T[below]


def _off_diagonal(block: Floats) -> Bools:
    return ~np.eye(len(block), dtype=bool)


def _with_zero_diagonal(block: Floats) -> Floats:
    return np.where(_off_diagonal(block), block, 0)


def _check_diagonal(values: Floats, ids: Names) -> None:
    """Refuse a matrix whose diagonal is the largest value of most rows."""
    stride = max(1, len(values) // _SAMPLED_OBJECTS)
    rows = np.arange(0, len(values), stride)
    sample = values[rows]
    diagonal = values[rows, rows]
    is_largest = (diagonal >= sample.max(axis=1)) & (diagonal > sample.min(axis=1))
    if is_largest.mean() > 0.5:
        example = name_of(ids, int(rows[is_largest.argmax()]))
        raise InvalidInputError(
            "dissimilarities: this looks like a matrix of similarities, since the "
            f"diagonal is the largest value of most rows (row {example}, for one). "
            "Convert it first: D = 1 - S for similarities up to 1, or else "
            "D = max(S) - S."
        )


def _check_triangles_filled(values: Floats, block: Floats) -> None:
    """Refuse a triangle of zeros, unless the matrix is tiny or nearly all zeros."""
    if len(values) < _FEWEST_FOR_ZERO_TRIANGLE:
        return
    positive_share = (block > 0).mean()
    if positive_share > 0.3 and has_zero_triangle(values):
        raise InvalidInputError(
            "dissimilarities: one triangle of the matrix holds only zeros, so it was "
            "never filled in. Mirror the other one first: D + D.T."
        )


def _check_one_measure(block: Floats) -> None:
    """Refuse a matrix in which one triangle is nearly always the larger.

    A row would then tell its place in the file, and files are often sorted by class.
    """
    if len(block) < _FEWEST_FOR_ONE_SIDED or not block.any():
        return
    lower, upper = _triangles(block)
    one_sided_share = max((lower > upper).mean(), (lower < upper).mean())
    if one_sided_share > 0.9 and _asymmetry(block) > 0.02:
        raise InvalidInputError(
            "dissimilarities: one triangle of the matrix is larger than the other "
            "throughout, so a model would learn the order of the rows. If they hold "
            "two measures, such as distances and their standard errors, mirror the "
            "one to use. If it is one measure that has a direction, shuffle the "
            "objects."
        )


def _check_range(values: Floats, block: Floats, largest: float, ids: Names) -> None:
    """Refuse a cell so large that the others would vanish beside it."""
    positive = np.sort(block[block > 0])
    if not len(positive):
        return
    # A large but ordinary cell, which a few wild ones do not move.
    typical = float(positive[len(positive) * 3 // 5])
    if largest / _WIDEST_RANGE > typical:
        cell, _ = first_cell(values, values == largest, ids, ids)
        raise InvalidInputError(
            f"dissimilarities: {cell} is {largest:g}, while most values are about "
            f"{typical:.3g}. Beside it, all others would count as 0. If it stands for "
            "a failed comparison, measure that pair again, or give it a value near the "
            "largest real one."
        )


def _similarity_score(block: Floats) -> float:
    """Measure, without the diagonal, how much a block looks like similarities.

    Two objects that are both close to a third are close to each other. Once each
    object's own level is taken out, the product around a triangle is therefore
    negative on average for dissimilarities, and positive for similarities.

    From a score of 1 on, chance is ruled out.
    """
    count = len(block)
    if count < _FEWEST_FOR_SCORE or not block.any():
        return 0.0
    scaled = block / block.max()
    centred = _u_centred(_with_zero_diagonal(scaled + scaled.T))
    norm = float(np.sqrt((centred**2).sum()))
    if norm < 1e-5 * count:
        return 0.0
    # The sum of the products around all triangles is the trace of the third power.
    trace = float(((centred @ centred) * centred).sum())
    skew = trace / norm**3
    skew_by_chance: float = max(0.05, 11 / count**1.5)
    return skew / skew_by_chance


def _u_centred(table: Floats) -> Floats:
    """Take each object's own level out of a symmetric table with a zero diagonal.

    This is U-centring (Székely and Rizzo 2014). With the rows' sums s, and for i != j::

        A[i, j] - (s[i] + s[j]) / (n - 2) + sum(s) / ((n - 1) * (n - 2))
    """
    n = len(table)
    sums = table.sum(axis=1)
    levels = (sums[:, None] + sums) / (n - 2)
    overall = sums.sum() / ((n - 1) * (n - 2))
    return _with_zero_diagonal(table - levels + overall)


def _alike_rows_have_larger_cells(block: Floats) -> bool:
    """Tell whether objects with nearly the same row tend to have a large value."""
    is_pair = _off_diagonal(block)
    table = _with_zero_diagonal(block / block.max())
    # The squared distances between rows, without the two objects' own columns.
    squares = table**2
    norms = squares.sum(axis=1)
    gaps = norms[:, None] + norms - 2 * table @ table.T
    gaps = gaps - squares - squares.T

    twins = np.where(is_pair, gaps, np.inf).argmin(axis=1)
    to_twin = table[np.arange(len(table)), twins]
    is_below_twin = (table < to_twin[:, None]) & is_pair
    return bool(is_below_twin.sum() > 0.6 * is_pair.sum())


def _asymmetry(block: Floats) -> float:
    """Give the mean gap between a cell and its mirror image, over the mean cell."""
    lower, upper = _triangles(block / block.max())
    size = max((lower + upper).sum() / 2, 1e-300)
    return float(np.abs(lower - upper).sum() / size)


def _looks_like_percent_identity(block: Floats) -> bool:
    cells = np.concatenate(_triangles(block))
    if len(block) >= _SMALL_MATRIX or len(cells) <= 2:
        return False
    return bool(cells.min() >= 75 and cells.max() <= 100)


def _classes_repel(block: Floats, labels: Ints) -> bool:
    """Tell whether values are larger within the classes than between them."""
    is_same_class = labels[:, None] == labels
    within = block[is_same_class & _off_diagonal(block)]
    between = block[~is_same_class]
    if min(len(within), len(between)) < _FEWEST_FOR_CLASSES:
        return False
    return rank_area(between, within) > 0.6 + 1 / len(block)
