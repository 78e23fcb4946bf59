"""Signs that a square matrix holds something other than dissimilarities. Each reads only a sample of it."""

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.objects import Dataset
from protolvq.dataset.values import Names, check_dissimilarities, first_cell, name_of
from protolvq.errors import InvalidInputError
from protolvq.screening.leaks import label_codes, rank_area

_SAMPLED = 128
_FEWEST_FOR_STRUCTURE = 8


def sampled_rows(count: int) -> Ints:
    """Give the positions of some objects, evenly spread."""
    return np.arange(0, count, -(-count // _SAMPLED))


def sampled_block(values: Floats) -> Floats:
    """Give the square table among some of the objects."""
    rows = sampled_rows(len(values))
    return np.asarray(values[np.ix_(rows, rows)], np.float64)


def triangles(block: Floats) -> tuple[Floats, Floats]:
    """Give the cells below the diagonal, and their mirror images."""
    below = np.tri(len(block), k=-1, dtype=bool)
    return block[below], block.T[below]


def has_zero_triangle(values: Floats) -> bool:
    """Tell whether one triangle holds nothing but zeros, and the other does not."""
    lower, upper = (bool(half.any()) for half in triangles(sampled_block(values)))
    if lower == upper:
        return False
    return not any(
        (row[i + 1 :] if lower else row[:i]).any() for i, row in enumerate(values)
    )


def likeness_to_similarities(block: Floats) -> float:
    """Measure, without the diagonal, how much a table looks like similarities. From 1 on, chance is ruled out.

    Two objects that are both close to a third are close to each other. Once each object's own level is taken out,
    the product around a triangle is therefore negative on average for dissimilarities, and positive for similarities.
    """
    count = len(block)
    if count < _FEWEST_FOR_STRUCTURE or not block.any():
        return 0.0
    apart = ~np.eye(count, dtype=bool)
    table = block / block.max()
    table = (table + table.T) * apart
    sums = table.sum(axis=1)
    rest = (
        table
        - (sums[:, None] + sums) / (count - 2)
        + sums.sum() / ((count - 1) * (count - 2))
    ) * apart
    size = float(np.sqrt((rest**2).sum()))
    if size < 1e-5 * count:
        return 0.0
    skew = float((rest @ rest * rest).sum()) / size**3
    return skew / max(0.05, 11 / count**1.5)


def alike_rows_have_larger_cells(block: Floats) -> bool:
    """Tell whether two objects with nearly the same row tend to have a large value between them."""
    apart = ~np.eye(len(block), dtype=bool)
    table = block / block.max() * apart
    squares = (table**2).sum(axis=1)
    # The two objects' own columns are left out of the gap between their rows.
    gaps = squares[:, None] + squares - 2 * table @ table.T - table**2 - table.T**2
    twins = np.where(apart, gaps, np.inf).argmin(axis=1)
    to_twin = table[np.arange(len(table)), twins]
    return bool(((table < to_twin[:, None]) & apart).sum() > 0.6 * apart.sum())


def typical_value(block: Floats) -> float:
    """Give a large but ordinary cell, which a few wild ones do not move. It is 0 if all are."""
    positive = np.sort(block[block > 0])
    return float(positive[len(positive) * 3 // 5]) if len(positive) else 0.0


# Training works in single precision, in units of the largest cell.
_WIDEST_RANGE = 1e9


def _check_structure(values: Floats, largest: float, ids: Names) -> None:
    block = sampled_block(values)
    if len(values) >= 5 and (block > 0).mean() > 0.3 and has_zero_triangle(values):
        raise InvalidInputError(
            "dissimilarities: one triangle of the matrix holds only zeros, so it was never filled in. "
            "Mirror the other one first: D + D.T."
        )
    if largest / _WIDEST_RANGE > (typical := typical_value(block)) > 0:
        cell, _ = first_cell(values, values == largest, ids, ids)
        raise InvalidInputError(
            f"dissimilarities: {cell} is {largest:g}, while most values are about {typical:.3g}. Beside it, all "
            "others would count as 0. If it stands for a failed comparison, measure that pair again, or give it a "
            "value near the largest real one."
        )
    if likeness_to_similarities(block) > 1 and alike_rows_have_larger_cells(block):
        raise InvalidInputError(
            "dissimilarities: this looks like a matrix of similarities without its diagonal, since the objects that "
            "are most alike have the largest values between them. Convert it first: D = 100 - S for percent "
            "identity, D = 1 - S for similarities up to 1, or else D = max(S) - S."
        )


def check_training_matrix(values: Floats, ids: Names = None) -> float:
    """As `check_dissimilarities`, for a square matrix that must not hold similarities."""
    if values.shape[0] != values.shape[1]:
        check_dissimilarities(values, ids, None)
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
    largest = check_dissimilarities(values, ids, ids)
    _check_structure(values, largest, ids)
    return largest


def _triangles_differ(block: Floats) -> bool:
    lower, upper = triangles(block / block.max())
    gap = np.abs(lower - upper).sum() / max((lower + upper).sum() / 2, 1e-300)
    one_sided = (
        len(lower) >= 10 and max((lower > upper).mean(), (lower < upper).mean()) > 0.9
    )
    return bool(gap > 0.5 or (one_sided and gap > 0.02))


def _classes_repel(block: Floats, codes: Ints) -> bool:
    """Whether objects have larger values with their own class than with the others."""
    apart = ~np.eye(len(block), dtype=bool)
    same = codes[:, None] == codes
    within, between = block[same & apart], block[~same]
    return min(len(within), len(between)) >= 12 and rank_area(
        between, within
    ) > 0.6 + 1 / len(block)


def matrix_warnings(objects: Dataset) -> list[str]:
    """Warn of a training matrix that may hold two measures, or similarities."""
    values = objects.values
    if values.shape[0] != values.shape[1] or not (block := sampled_block(values)).any():
        return []
    if not np.isfinite(block).all():
        # The check of the whole matrix names the cell.
        return []
    if _triangles_differ(block):
        return [
            "The matrix is far from symmetric: its two triangles differ grossly. If they hold two measures, such as "
            "distances and their standard errors, keep one triangle and empty the other. Otherwise the order of the "
            "rows can leak into the figures."
        ]
    cells = np.concatenate(triangles(block))
    like_percentages = (
        len(block) < 20 and len(cells) > 2 and 75 <= cells.min() <= cells.max() <= 100
    )
    codes = label_codes(objects.text["label"])[sampled_rows(len(values))]
    if (
        like_percentages
        or _classes_repel(block, codes)
        or likeness_to_similarities(block) > 1
    ):
        return [
            "The matrix may hold similarities, such as percent identity. A larger value must mean less alike. "
            "If it means more alike, convert the matrix first, as D = max(S) - S."
        ]
    return []
